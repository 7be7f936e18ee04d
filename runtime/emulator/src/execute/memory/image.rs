//! Executes MIMG instructions: loads, stores, atomics, sizes and samples.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Addresses, Flags, Instruction, Operand};

use super::buffer::descriptor;
use super::image_address::AddressLayout;
use super::sampler::{Sampler, Sampling};
use crate::access::image::Image;
use crate::access::{Action, texel};
use crate::execute::Executor;
use crate::fault::{Checked, FaultKind, not_supported};
use crate::row::Row;
use crate::shadow::Shadowed;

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
        let [data, _, resource, sampler] = match instruction.uses {
            [address, resource, sampler, ..] if opcode.has(Flags::LOAD) => [Operand::Off, address, resource, sampler],
            [uses @ .., _] => uses,
        };
        let generation = self.dispatch.code.target.generation();
        let image = &Image::new(descriptor(&self.wave.registers, resource)?, generation)?;
        let sampler = Sampler(descriptor(&self.wave.registers, sampler)?);
        let format = &image.format;
        let half_spacing = self.channel_spacing(modifiers.d16);
        let address = &AddressLayout::new(instruction, scattered, image, generation, self.dispatch.vgprs)?;
        let channels = if opcode.has(Flags::GATHER) { 15 } else { modifiers.dmask };
        // A result may overwrite the coordinates that the other lanes of its quad read.
        let mut results = Vec::new();
        self.for_each_lane(|executor, lane| {
            if opcode.takes_sampler() {
                let result = match executor.sample(&Sampling { instruction, image, sampler, address }, lane) {
                    // A helper lane may sample with junk, which does no harm unless its result is used.
                    Err(fault) if fault.kind == FaultKind::Poison && executor.dispatch.shader.is_some() => {
                        Shadowed { value: 0, poison: u128::MAX }
                    }
                    texel => Shadowed::clean(texel::to_registers(format, texel?, channels, half_spacing)),
                };
                results.push((lane, result));
                return Ok(());
            }
            let mut position = [0; 3];
            for (index, &field) in position.iter_mut().zip(&address.coordinates) {
                let bits = address.integer(&executor.wave.registers, field, lane).defined("the image coordinate")?;
                *index = i64::from(bits as i32);
            }
            let location = image.locate(position);
            let data = executor.wave.registers.lane(data, lane);
            let texel = match (opcode, action) {
                (ImageLoad | ImageLoadMip, _) => format.decode(executor.read(location, format.bytes()).value),
                (ImageGetResinfo, _) => [image.size[0], image.size[1], image.size[2], 1].map(|size| size as u32),
                (ImageStore | ImageStoreMip, _) => {
                    let texel = texel::from_registers(format, data.value, modifiers.dmask, half_spacing);
                    executor.write(location, format.bytes(), Shadowed::clean(format.encode(texel)));
                    return Ok(());
                }
                (_, Action::Atomic { operation, .. }) => {
                    results.push((lane, executor.update(location, operation, format.bytes().clamp(4, 8), data)));
                    return Ok(());
                }
                _ => return not_supported(opcode.info().mnemonic),
            };
            results.push((lane, Shadowed::clean(texel::to_registers(format, texel, channels, half_spacing))));
            Ok(())
        })?;
        let destination = self.report_residency(instruction, destination);
        for (lane, result) in results {
            self.wave.registers.set_lane(destination, lane, result);
        }
        Ok(())
    }

    /// Gives a load that asks for a status the answer that its data is there, and returns the registers of that data.
    pub(super) fn report_residency(&mut self, instruction: &Instruction, destination: Operand) -> Operand {
        let Some(all) = destination.register().filter(|_| !instruction.resource_flags().is_empty()) else {
            return destination;
        };
        let exec = self.wave.registers.exec();
        self.wave.registers.rows_to_define(all.part(all.dwords - 1, 1), exec)[0].merge(&Row::ZERO, exec);
        all.part(0, all.dwords - 1).into()
    }
}
