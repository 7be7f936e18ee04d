//! Phis, as a register that each predecessor writes and the block then copies.
//!
//! A VGPR write touches only the lanes on that edge, so it needs no more than that. An SGPR has
//! one value for the wave, which runs both sides of a divergent branch: a mask is merged under
//! `exec`, and a uniform value that skips a region must also be carried through it.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, Value};

use super::Selector;
use crate::build::{Part, Parts};
use crate::mir::{Bank, Inst, Op, Reg};

impl Selector<'_> {
    /// A phi's registers: one for each mask, word or 64-bit element, with whether it is a mask.
    fn registers_of(&mut self, phi: ir::Inst) -> Result<smallvec::SmallVec<[(Reg, bool); 4]>> {
        let bank = match self.survey.is_vector(phi) {
            true if self.survey.accumulates(phi) => self.matrix_bank,
            true => Bank::Vector,
            false => Bank::Scalar,
        };
        let mut registers = smallvec::SmallVec::new();
        for leaf in self.leaves(self.body[phi].ty)? {
            let (is_mask, dwords) = (leaf.shape.bits == 1, if leaf.shape.bits == 64 { 2 } else { 1 });
            for _ in 0..leaf.shape.words() / usize::from(dwords) {
                if registers.len() == self.phi_registers[phi].len() {
                    let reg = if is_mask { self.build.mask_register() } else { self.build.register(bank, dwords) };
                    self.build.function.registers.data_mut(reg).is_phi = true;
                    self.phi_registers[phi].push(reg);
                }
                registers.push((self.phi_registers[phi][registers.len()], is_mask));
            }
        }
        Ok(registers)
    }

    /// Defines the block's phis of one bank.
    pub(super) fn read_phis(&mut self, block: ir::Block, vector: bool) -> Result<()> {
        for &phi in self.body.phis(block) {
            if self.survey.is_vector(phi) != vector {
                continue;
            }
            self.position = self.body[phi].position;
            let mut words = Parts::new();
            for (reg, is_mask) in self.registers_of(phi)? {
                let copy = self.build.copy_of(reg);
                match is_mask {
                    true => words.push(Part::Mask { unit: copy.first, uniform: !vector }),
                    false => words.extend(Part::all(copy)),
                }
            }
            let parts = self.parts_of(self.body[phi].ty, &words)?;
            self.results[phi] = self.store_parts(&parts);
        }
        Ok(())
    }

    fn incoming_words(&mut self, phi: ir::Inst, value: Value) -> Result<Parts> {
        let value = if self.module.is_undefined(value) { self.module.poison(self.body[phi].ty).into() } else { value };
        let parts = self.value(value)?;
        self.words_of(self.body[phi].ty, &parts)
    }

    /// Writes the phis of a successor of the current block.
    pub(super) fn write_phis(&mut self, successor: ir::Block) -> Result<()> {
        // Registers that hold this block's own phis are read before anything can want to overwrite them.
        let reads_own_phi = |this: &Self, phi: ir::Inst| {
            let definition = this.incoming(phi, this.block).as_inst().map(|inst| &this.body[inst]);
            definition.is_some_and(|source| source.op == ir::Op::Phi && source.parent == successor)
        };
        for first in [true, false] {
            for &phi in self.body.phis(successor) {
                if reads_own_phi(self, phi) == first {
                    self.write_phi(phi, successor)?;
                }
            }
        }
        if let Some((exit, _)) = self.regions[successor].exit.filter(|&(_, latch)| latch != self.block) {
            for &phi in self.body.phis(exit) {
                for (reg, _) in self.registers_of(phi)?.into_iter().filter(|&(_, is_mask)| is_mask) {
                    self.build.push(Inst::pseudo(Op::Undefine, &[reg.into()], &[]));
                }
            }
        }
        Ok(())
    }

    fn incoming(&self, phi: ir::Inst, predecessor: ir::Block) -> Value {
        self.survey.incoming(self.body, phi, predecessor)
    }

    fn write_phi(&mut self, phi: ir::Inst, successor: ir::Block) -> Result<()> {
        let (is_vector, registers) = (self.survey.is_vector(phi), self.registers_of(phi)?);
        let mut words = self.incoming_words(phi, self.incoming(phi, self.block))?;
        let opener = self.regions[successor].joins.filter(|&opener| opener != self.block);
        let needs_skipped = !is_vector || registers.iter().any(|&(_, is_mask)| is_mask);
        let skipped = match opener.filter(|_| needs_skipped) {
            Some(opener) => Some(self.incoming_words(phi, self.incoming(phi, opener))?),
            None => None,
        };
        let leaves_loop = self.regions[self.block].closing.is_some()
            && self.regions[successor].joins.is_none()
            && self.regions[successor].opening.is_some();
        let mut next = 0;
        for (reg, is_mask) in registers {
            let own = next..next + if is_mask { 1 } else { usize::from(reg.dwords) };
            next = own.end;
            if let Some(skipped) = skipped.as_ref().filter(|_| !is_vector) {
                own.clone()
                    .filter(|&index| skipped[index] != Part::Undef)
                    .for_each(|index| words[index] = skipped[index]);
            }
            if !is_mask {
                self.build.assign(reg, &words[own]);
                continue;
            }
            let mask = match &skipped {
                Some(skipped) if is_vector => self.build.merge_masks(skipped[own.start], words[own.start]),
                None if is_vector && leaves_loop => self.build.merge_masks(Part::lanes(reg), words[own.start]),
                _ => words[own.start],
            };
            match mask {
                Part::Undef if is_vector => self.build.push(Inst::pseudo(Op::Undefine, &[reg.into()], &[])),
                _ => self.build.assign_mask(reg, mask),
            }
        }
        Ok(())
    }
}
