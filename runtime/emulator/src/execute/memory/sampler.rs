//! Samples, gathers and queries of the level of detail. An image has one level, so that level only chooses the filter.

use wavesmith_isa::{Flags, ImageOperands, Instruction, Opcode};

use super::image_address::{AddressLayout, Field};
use crate::access::Location;
use crate::access::image::Image;
use crate::access::texel::Texel;
use crate::execute::Executor;
use crate::fault::{Checked, not_supported};

/// A sampler's descriptor.
#[derive(Clone, Copy)]
pub struct Sampler(pub [u32; 4]);

impl Sampler {
    fn counts_texels(self) -> bool {
        self.0[0] >> 15 & 1 != 0
    }

    /// Whether the filters for magnifying and for minifying are linear.
    fn linear_filters(self) -> [bool; 2] {
        [20, 22].map(|bit| self.0[2] >> bit & 1 != 0)
    }

    /// Whether `depth` passes the comparison, whose bits allow less, equal and greater.
    fn passes(self, depth: f32, texel: f32) -> bool {
        let allowed = self.0[0] >> 12 & 7;
        depth.partial_cmp(&texel).map_or(allowed & 5 == 5, |order| allowed >> (order as i32 + 1) & 1 != 0)
    }

    /// Brings a texel's index into the image; one left outside reads the border.
    fn clamp(self, axis: usize, index: i64, size: i64) -> Checked<i64> {
        let mirrored = index.rem_euclid(2 * size);
        Ok(match self.0[0] >> (3 * axis) & 7 {
            // The modes are wrap, mirror, clamp to the last texel and clamp to the border.
            0 => index.rem_euclid(size),
            1 => mirrored.min(2 * size - 1 - mirrored),
            2 => index.clamp(0, size - 1),
            6 => index,
            mode => return not_supported(format_args!("clamp mode {mode}")),
        })
    }
}

/// What the lanes of one instruction share.
pub struct Sampling<'a> {
    pub instruction: &'a Instruction,
    pub image: &'a Image,
    pub sampler: Sampler,
    pub address: &'a AddressLayout,
}

impl Sampling<'_> {
    /// How many texels a unit of a coordinate is.
    fn scale(&self, axis: usize) -> f32 {
        if self.instruction.modifiers.unorm || self.sampler.counts_texels() {
            1.0
        } else {
            self.image.size[axis] as f32
        }
    }
}

/// For each axis, the two neighbours and the weight of the second.
type Footprint = [([i64; 2], f64); 3];

impl Executor<'_, '_> {
    /// One lane's result. A gather gives one channel of each of four texels.
    pub(super) fn sample(&mut self, sampling: &Sampling<'_>, lane: usize) -> Checked<Texel> {
        let Sampling { instruction: &Instruction { opcode, modifiers, .. }, image, sampler, address } = *sampling;
        if opcode == Opcode::ImageGetLod {
            // The first result is clamped to the image's levels, and the second is not.
            return Ok([0, self.level_of_detail(sampling, lane)?.to_bits(), 0, 0]);
        }
        let depth =
            address.depth.map(|field| address.float(&self.wave.registers, field, lane, "the depth")).transpose()?;
        if opcode.has(Flags::GATHER) {
            let footprint = self.footprint(sampling, lane, true)?;
            let channel = modifiers.dmask.trailing_zeros() as usize % 4;
            let mut texels = [0; 4];
            for (texel, corner) in texels.iter_mut().zip([2, 3, 1, 0]) {
                *texel = self.fetch(sampling, &footprint, corner, depth)[channel];
            }
            return Ok(texels);
        }
        let [magnifies_linearly, minifies_linearly] = sampler.linear_filters();
        let minifies = magnifies_linearly != minifies_linearly && self.level_of_detail(sampling, lane)? > 0.0;
        let is_linear = if minifies { minifies_linearly } else { magnifies_linearly } && !image.format.is_integer();
        let footprint = self.footprint(sampling, lane, is_linear)?;
        if !is_linear {
            return Ok(self.fetch(sampling, &footprint, 0, depth));
        }
        let mut sum = [0.0; 4];
        for corner in 0..8 {
            let share = |axis: usize| [1.0 - footprint[axis].1, footprint[axis].1][corner >> axis & 1];
            let weight: f64 = (0..3).map(share).product();
            if weight != 0.0 {
                for (sum, bits) in sum.iter_mut().zip(self.fetch(sampling, &footprint, corner, depth)) {
                    *sum += weight * f64::from(f32::from_bits(bits));
                }
            }
        }
        Ok(sum.map(|channel| (channel as f32).to_bits()))
    }

    /// The logarithm of the longer step in texels to a neighbouring pixel. Unless the instruction has gradients, they
    /// come from the first three lanes of the quad, whether those are on or not.
    fn level_of_detail(&self, sampling: &Sampling<'_>, lane: usize) -> Checked<f32> {
        let Sampling { instruction, image, address, .. } = *sampling;
        let read = |field: Field, lane: usize| address.float(&self.wave.registers, field, lane, "the level of detail");
        if instruction.opcode.image_operands().contains(ImageOperands::LEVEL_ZERO) {
            return Ok(0.0);
        }
        if let Some(level) = address.level {
            return read(level, lane);
        }
        let (first, mut longest) = (lane / 4 * 4, 0.0f32);
        for (direction, gradients) in address.gradients.iter().enumerate() {
            let mut square = 0.0;
            for (axis, &coordinate) in address.coordinates.iter().enumerate().take(image.dimensions) {
                let step = match gradients.get(axis) {
                    Some(&gradient) => read(gradient, lane)?,
                    None => read(coordinate, first + 1 + direction)? - read(coordinate, first)?,
                };
                square += (step * sampling.scale(axis)).powi(2);
            }
            longest = longest.max(square);
        }
        let level = longest.log2() / 2.0 + address.bias.map_or(Ok(0.0), |bias| read(bias, lane))?;
        address.least_level.map_or(Ok(level), |least| Ok(level.max(read(least, lane)?)))
    }

    fn footprint(&self, sampling: &Sampling<'_>, lane: usize, is_linear: bool) -> Checked<Footprint> {
        let Sampling { image, sampler, address, .. } = *sampling;
        let registers = &self.wave.registers;
        let offsets =
            address.offsets.map_or(Ok(0), |field| address.integer(registers, field, lane).defined("the offset"))?;
        let mut footprint = Footprint::default();
        for (axis, ((neighbours, weight), &field)) in footprint.iter_mut().zip(&address.coordinates).enumerate() {
            let (coordinate, size) = (address.float(registers, field, lane, "the image coordinate")?, image.size[axis]);
            if axis >= image.dimensions {
                neighbours[0] = (coordinate.round_ties_even() as i64).clamp(0, size - 1);
                continue;
            }
            // The hardware keeps eight bits of a position's fraction.
            let position = f64::from(coordinate * sampling.scale(axis));
            let position = (position * 256.0).round() / 256.0 - if is_linear { 0.5 } else { 0.0 };
            // Each axis has a signed offset of six bits, in a byte of its own.
            let offset = ((offsets >> (8 * axis)) as i8) << 2 >> 2;
            let first = i64::from(position.floor() as i32) + i64::from(offset);
            *neighbours = [sampler.clamp(axis, first, size)?, sampler.clamp(axis, first + 1, size)?];
            *weight = if is_linear { position - position.floor() } else { 0.0 };
        }
        Ok(footprint)
    }

    /// Reads the texel at a corner, which has a bit for each axis, and compares it with any `depth`. Outside the image
    /// that is the sampler's border colour: transparent black, opaque black or opaque white.
    fn fetch(&mut self, sampling: &Sampling<'_>, footprint: &Footprint, corner: usize, depth: Option<f32>) -> Texel {
        let Sampling { image, sampler, .. } = *sampling;
        let format = &image.format;
        let position = [0, 1, 2].map(|axis| footprint[axis].0[corner >> axis & 1]);
        let texel = match (image.locate(position), sampler.0[3] >> 30) {
            (Location::Nowhere, 1) => [0, 0, 0, format.one()],
            (Location::Nowhere, 2) => [format.one(); 4],
            (location, _) => format.decode(self.read(location, format.bytes()).value),
        };
        depth.map_or(texel, |depth| [f32::from(sampler.passes(depth, f32::from_bits(texel[0]))).to_bits(); 4])
    }
}
