//! Turns each IR phi into machine phis: one for each lane mask, dword or 64-bit element.
//!
//! A VGPR phi needs no more than that, since each lane arrives along one edge. An SGPR has one value for the wave,
//! which runs both sides of a divergent branch. So a lane mask is merged under `exec` with what the other lanes have
//! brought, and a uniform value that skips a region must also be carried through it.

use smallvec::SmallVec;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, Value};

use super::Selector;
use crate::builder::{Part, Parts};
use crate::mir::{Bank, Operand, Reg};

/// One of the machine phis for an IR phi.
#[derive(Clone, Copy)]
pub struct MachinePhi {
    result: Reg,
    is_mask: bool,
    /// For a divergent mask at the exit of a divergent loop: a phi in the loop's header, which holds the bits of the
    /// lanes that left in earlier iterations.
    left_earlier: Option<Reg>,
}

impl Selector<'_> {
    /// The machine phis for an IR phi. They are made when its block or any predecessor first needs them.
    fn machine_phis(&mut self, phi: ir::Inst) -> Result<SmallVec<[MachinePhi; 4]>> {
        if self.machine_phis[phi].is_empty() {
            let bank = if !self.survey.is_vector(phi) {
                Bank::Scalar
            } else if self.survey.accumulates(phi) {
                self.matrix_bank
            } else {
                Bank::Vector
            };
            for leaf in self.leaves(self.body[phi].ty)? {
                let is_mask = leaf.shape.bits == 1;
                let dwords = if leaf.shape.bits == 64 { 2 } else { 1 };
                for _ in 0..leaf.shape.words() / usize::from(dwords) {
                    let result = if is_mask { self.build.mask_register() } else { self.build.register(bank, dwords) };
                    self.machine_phis[phi].push(MachinePhi { result, is_mask, left_earlier: None });
                }
            }
        }
        Ok(self.machine_phis[phi][..].into())
    }

    /// Starts the current block with its phis.
    pub(super) fn define_phis(&mut self, block: ir::Block) -> Result<()> {
        for &phi in self.body.phis(block) {
            self.position = self.body[phi].position;
            let mut words = Parts::new();
            for MachinePhi { result, is_mask, .. } in self.machine_phis(phi)? {
                self.build.add_phi(result);
                if is_mask {
                    words.push(Part::Mask { unit: result.first, uniform: !self.survey.is_vector(phi) });
                } else {
                    words.extend(Part::all(result));
                }
            }
            let parts = self.parts_of(self.body[phi].ty, &words)?;
            self.results[phi] = self.store_parts(&parts);
        }
        if let Some((exit, _)) = self.regions[block].exit {
            for result in self.masks_of_lanes_that_left(exit)? {
                self.build.add_phi(result);
            }
        }
        Ok(())
    }

    /// The header phis that collect the divergent masks of a divergent loop's exit.
    fn masks_of_lanes_that_left(&mut self, exit: ir::Block) -> Result<Vec<Reg>> {
        let mut results = Vec::new();
        for &phi in self.body.phis(exit) {
            if !self.survey.is_vector(phi) {
                continue;
            }
            self.machine_phis(phi)?;
            for machine_phi in self.machine_phis[phi].iter_mut().filter(|machine_phi| machine_phi.is_mask) {
                results.push(*machine_phi.left_earlier.get_or_insert_with(|| self.build.mask_register()));
            }
        }
        Ok(results)
    }

    /// Gives the phis of a successor their inputs from the current block.
    pub(super) fn feed_phis(&mut self, successor: ir::Block) -> Result<()> {
        for &phi in self.body.phis(successor) {
            self.feed_phi(phi, successor)?;
        }
        if let Some((exit, latch)) = self.regions[successor].exit
            && latch != self.block
        {
            for result in self.masks_of_lanes_that_left(exit)? {
                self.build.add_phi_input(result, Operand::Off);
            }
        }
        Ok(())
    }

    /// A phi's value from one predecessor, as it lies in the registers of its machine phis.
    fn incoming_words(&mut self, phi: ir::Inst, predecessor: ir::Block) -> Result<Parts> {
        let mut value: Value = self.survey.incoming(self.body, phi, predecessor);
        if self.module.is_undefined(value) {
            value = self.module.poison(self.body[phi].ty).into();
        }
        let parts = self.value(value)?;
        self.words_of(self.body[phi].ty, &parts)
    }

    fn feed_phi(&mut self, phi: ir::Inst, successor: ir::Block) -> Result<()> {
        let (is_divergent, machine_phis) = (self.survey.is_vector(phi), self.machine_phis(phi)?);
        let mut words = self.incoming_words(phi, self.block)?;
        // If this block ends a region, these are the words of the lanes that skipped it.
        let has_scalars = !is_divergent || machine_phis.iter().any(|machine_phi| machine_phi.is_mask);
        let skipped = match self.regions[successor].joins {
            Some(opener) if opener != self.block && has_scalars => Some(self.incoming_words(phi, opener)?),
            _ => None,
        };
        if let Some(skipped) = skipped.as_ref().filter(|_| !is_divergent) {
            for (word, &skipped) in words.iter_mut().zip(skipped).filter(|(_, skipped)| **skipped != Part::Undef) {
                *word = skipped;
            }
        }

        let mut next = 0;
        for MachinePhi { result, is_mask, left_earlier } in machine_phis {
            let start = next;
            next += if is_mask { 1 } else { usize::from(result.dwords) };
            if !is_mask {
                let input = self.build.phi_input(result, &words[start..next]);
                self.build.add_phi_input(result, input);
                continue;
            }
            let mask = match (&skipped, left_earlier) {
                (Some(skipped), _) if is_divergent => self.build.merge_masks(skipped[start], words[start]),
                (_, Some(left_earlier)) => self.build.merge_masks(Part::lanes(left_earlier), words[start]),
                _ => words[start],
            };
            let input = if mask == Part::Undef && is_divergent { Operand::Off } else { self.build.mask(mask) };
            for result in [result].into_iter().chain(left_earlier) {
                self.build.add_phi_input(result, input);
            }
        }
        Ok(())
    }
}
