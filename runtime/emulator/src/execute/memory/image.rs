//! MIMG instructions on untiled images of one level: loads, stores, atomics, sizes and plain sampling.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Addresses, Flags, Generation, Instruction, Operand, Register};
use wavesmith_loader::unified_format_shift;

use super::buffer::descriptor;
use crate::access::texel::{self, Texel, TexelFormat};
use crate::access::{Action, Location};
use crate::execute::Executor;
use crate::fault::{Checked, FaultKind, fault, not_supported};
use crate::shadow::Shadowed;

struct Image {
    base: u64,
    format: TexelFormat,
    /// The size along each axis. The layers of an array are its last axis.
    size: [i64; 3],
    pitch: i64,
    /// How many axes are filtered.
    dimensions: usize,
    /// How many axes have a coordinate: the filtered ones, and an array's layer.
    coordinates: usize,
}

impl Image {
    /// Decodes an image resource. It holds each size, and the pitch, minus one.
    fn new(words: [u32; 8], generation: Generation) -> Checked<Self> {
        let height = words[2] >> 14 & 0x3fff;
        let depth = words[4] & 0x1fff;
        let (width, pitch, format) = if generation >= Generation::Gfx10 {
            let width = words[1] >> 30 | (words[2] & 0xfff) << 2;
            let format = words[1] >> unified_format_shift(generation);
            // A 1D or 2D image (resource type 8 or 9) may have a pitch in the place of the depth.
            let pitch = if words[3] >> 28 <= 9 { width.max(words[4] & 0x3fff) } else { width };
            (width, pitch, TexelFormat::unified(format & 0xff, generation, Some(words[3])))
        } else {
            let format = TexelFormat::new(words[1] >> 20 & 63, words[1] >> 26 & 15, Some(words[3]));
            (words[2] & 0x3fff, words[4] >> 13 & 0xffff, format)
        };
        let (dimensions, coordinates, size) = match words[3] >> 28 {
            // These are the resource types 1D, 2D, 3D, 1D array and 2D array.
            8 => (1, 1, [width, 0, 0]),
            9 => (2, 2, [width, height, 0]),
            10 => (3, 3, [width, height, depth]),
            12 => (1, 2, [width, depth, 0]),
            13 => (2, 3, [width, height, depth]),
            kind => return not_supported(format_args!("an image of type {kind}")),
        };
        if words[3] >> 12 & 0x1fff != 0 {
            return not_supported("a tiled or mipmapped image");
        }
        Ok(Self {
            base: (u64::from(words[1] & 0xff) << 32 | u64::from(words[0])) << 8,
            format: format?,
            size: size.map(|last| i64::from(last) + 1),
            pitch: i64::from(pitch) + 1,
            dimensions,
            coordinates,
        })
    }

    fn locate(&self, position: [i64; 3]) -> Location {
        if !(0..3).all(|axis| (0..self.size[axis]).contains(&position[axis])) {
            return Location::Nowhere;
        }
        let index = (position[2] * self.size[1] + position[1]) * self.pitch + position[0];
        Location::Global(self.base + index as u64 * u64::from(self.format.bytes()))
    }
}

/// Brings a texel's index into the image, as a sampler's clamp mode says; one left outside reads the border.
fn apply_clamp_mode(index: i64, size: i64, mode: u32) -> Checked<i64> {
    let mirrored = index.rem_euclid(2 * size);
    Ok(match mode {
        // The modes are wrap, mirror, clamp to the last texel and clamp to the border.
        0 => index.rem_euclid(size),
        1 => mirrored.min(2 * size - 1 - mirrored),
        2 => index.clamp(0, size - 1),
        6 => index,
        _ => return not_supported(format_args!("clamp mode {mode}")),
    })
}

impl Executor<'_, '_> {
    pub(super) fn access_image(
        &mut self,
        instruction: &Instruction,
        scattered: Option<Addresses>,
        action: Action,
    ) -> Checked {
        let Instruction { opcode, modifiers, defs: [destination, _], .. } = *instruction;
        if self.wave.registers.exec() == 0 {
            return Ok(());
        }
        if modifiers.a16 {
            return not_supported("a 16-bit image address");
        }
        let [data, address, resource, sampler] = match instruction.uses {
            [address, resource, sampler, ..] if opcode.has(Flags::LOAD) => [Operand::Off, address, resource, sampler],
            [uses @ .., _] => uses,
        };
        let generation = self.dispatch.code.target.generation();
        let image = Image::new(descriptor(&self.wave.registers, resource)?, generation)?;
        let sampler = descriptor(&self.wave.registers, sampler)?;
        let format = &image.format;
        let half_spacing = self.channel_spacing(modifiers.d16);
        let count = match opcode {
            ImageGetResinfo => 0,
            _ if generation >= Generation::Gfx10 => image.coordinates.min(modifiers.dimension.coordinates().into()),
            _ => image.coordinates,
        };
        let addresses = match scattered {
            Some(addresses) => {
                addresses.numbers()[..count].iter().map(|&number| Register::vgpr(number.into(), 1)).collect()
            }
            None => self.address_tuple(address, count)?,
        };
        self.for_each_lane(|executor, lane| {
            let mut coordinates = [0; 3];
            for (coordinate, &register) in coordinates.iter_mut().zip(&addresses) {
                *coordinate = executor.wave.registers.element(register, 0, lane).defined("the image coordinate")?;
            }
            let location = image.locate(coordinates.map(|bits| i64::from(bits as i32)));
            let data = executor.wave.registers.lane(data, lane);
            let texel = match (opcode, action) {
                (ImageLoad | ImageLoadMip, _) => format.decode(executor.read(location, format.bytes()).value),
                (ImageSample | ImageSampleL | ImageSampleLz, _) => {
                    executor.sample(&image, sampler, coordinates.map(f32::from_bits), modifiers.unorm)?
                }
                (ImageGetResinfo, _) => [image.size[0], image.size[1], image.size[2], 1].map(|size| size as u32),
                (ImageStore | ImageStoreMip, _) => {
                    let texel = texel::from_registers(format, data.value, modifiers.dmask, half_spacing);
                    executor.write(location, format.bytes(), Shadowed::clean(format.encode(texel)));
                    return Ok(());
                }
                (_, Action::Atomic { operation, .. }) => {
                    let old = executor.update(location, operation, format.bytes().clamp(4, 8), data);
                    executor.wave.registers.set_lane(destination, lane, old);
                    return Ok(());
                }
                _ => return not_supported(opcode.info().mnemonic),
            };
            let result = texel::to_registers(format, texel, modifiers.dmask, half_spacing);
            executor.wave.registers.set_lane(destination, lane, Shadowed::clean(result));
            Ok(())
        })
    }

    /// The registers of an address that is a tuple. GCN's encoding names only the first, and the image's type says how
    /// many follow.
    fn address_tuple(&self, address: Operand, count: usize) -> Checked<Vec<Register>> {
        let address = Register::new(address.register().map_or(Register::FIRST_VGPR, |first| first.index), count as u8);
        if u32::from(address.end() - Register::FIRST_VGPR) > self.dispatch.vgprs {
            let message = format_args!("{address} is beyond the VGPRs that the descriptor asks for");
            return fault(FaultKind::RegisterBeyondCount, message);
        }
        Ok((0..address.dwords).map(|offset| address.part(offset, 1)).collect())
    }

    fn sample(&mut self, image: &Image, sampler: [u32; 4], coordinates: [f32; 3], in_texels: bool) -> Checked<Texel> {
        // The two bits are the sampler's `FORCE_UNNORMALIZED`, and the low one of its `XY_MAG_FILTER`.
        let in_texels = in_texels || sampler[0] >> 15 & 1 != 0;
        let is_linear = sampler[2] >> 20 & 1 != 0 && !image.format.is_integer();
        // For each axis, the two neighbours and the weight of the second.
        let mut axes = [([0; 2], 0.0); 3];
        for (axis, (neighbours, weight)) in axes.iter_mut().enumerate().take(image.coordinates) {
            let coordinate = coordinates[axis];
            let size = image.size[axis];
            if axis >= image.dimensions {
                neighbours[0] = (coordinate.round_ties_even() as i64).clamp(0, size - 1);
                continue;
            }
            // The hardware keeps eight bits of a position's fraction.
            let position = f64::from(if in_texels { coordinate } else { coordinate * size as f32 });
            let position = (position * 256.0).round() / 256.0 - if is_linear { 0.5 } else { 0.0 };
            let first = i64::from(position.floor() as i32);
            let mode = sampler[0] >> (3 * axis) & 7;
            *neighbours = [apply_clamp_mode(first, size, mode)?, apply_clamp_mode(first + 1, size, mode)?];
            *weight = if is_linear { position - position.floor() } else { 0.0 };
        }
        let mut sum = [0.0; 4];
        for corner in 0..8 {
            let side = |axis: usize| corner >> axis & 1;
            let weight: f64 = (0..3).map(|axis| [1.0 - axes[axis].1, axes[axis].1][side(axis)]).product();
            if weight == 0.0 {
                continue;
            }
            let texel =
                self.texel_or_border(image, [0, 1, 2].map(|axis| axes[axis].0[side(axis)]), sampler[3] >> 30)?;
            if !is_linear {
                return Ok(texel);
            }
            for (sum, bits) in sum.iter_mut().zip(texel) {
                *sum += weight * f64::from(f32::from_bits(bits));
            }
        }
        Ok(sum.map(|channel| (channel as f32).to_bits()))
    }

    /// Reads a texel, or outside the image the sampler's `border` colour: 0 is transparent black, 1 opaque black and 2
    /// opaque white.
    fn texel_or_border(&mut self, image: &Image, position: [i64; 3], border: u32) -> Checked<Texel> {
        let format = &image.format;
        Ok(match (image.locate(position), border) {
            (Location::Nowhere, 1) => [0, 0, 0, format.one()],
            (Location::Nowhere, 2) => [format.one(); 4],
            (location, _) => format.decode(self.read(location, format.bytes()).value),
        })
    }
}
