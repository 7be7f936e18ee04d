//! Turns each IR phi into machine phis: one for each lane mask, dword or 64-bit element.
//!
//! A VGPR phi needs no more than that, since each lane arrives along one edge. An SGPR has one value for the wave,
//! which runs both sides of a divergent branch. So at the end of a side that some lanes have skipped:
//!
//! - a divergent lane mask is merged under `exec` with the value for the lanes that skipped it, as in LLVM's
//!   `si-i1-copies`;
//! - a uniform phi takes the value from the skipping edge, if that is defined. Bank selection ensures that such a phi
//!   has no two different defined inputs.

use smallvec::SmallVec;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir;

use super::Selector;
use crate::builder::{Part, Parts};
use crate::mir::{Operand, Reg};

/// One of the machine phis for an IR phi.
#[derive(Clone, Copy)]
pub(super) struct MachinePhi {
    result: Reg,
    is_mask: bool,
    /// For a divergent mask in the exit block of a divergent loop: the result of a further phi in the loop's header,
    /// which holds the bits of the lanes that left in earlier iterations.
    exited_lanes: Option<Reg>,
}

impl Selector<'_> {
    /// The machine phis for an IR phi. They are made when its block or any predecessor first needs them.
    fn machine_phis(&mut self, phi: ir::Inst) -> Result<SmallVec<[MachinePhi; 4]>> {
        if self.machine_phis[phi].is_empty() {
            let bank = self.banks.bank_of_phi(phi);
            for leaf in self.leaves(self.body[phi].ty)? {
                let is_mask = leaf.shape.bits == 1;
                let dwords = if leaf.shape.bits == 64 { 2 } else { 1 };
                for _ in 0..leaf.shape.register_count() / usize::from(dwords) {
                    let result = if is_mask {
                        self.builder.new_mask_register()
                    } else {
                        self.builder.new_register(bank, dwords)
                    };
                    self.machine_phis[phi].push(MachinePhi { result, is_mask, exited_lanes: None });
                }
            }
        }
        Ok(self.machine_phis[phi][..].into())
    }

    /// Adds the machine phis of the block that has just been started.
    pub(super) fn select_phis(&mut self, block: ir::Block) -> Result<()> {
        for &phi in self.body.phis(block) {
            self.position = self.body[phi].position;
            let mut registers = Parts::new();
            for MachinePhi { result, is_mask, .. } in self.machine_phis(phi)? {
                self.builder.add_phi(result);
                if is_mask {
                    registers.push(Part::Mask { unit: result.first, uniform: !self.banks.is_vector(phi) });
                } else {
                    registers.extend(Part::all(result));
                }
            }
            let parts = self.unpack_from_registers(self.body[phi].ty, &registers)?;
            self.values.set(phi.into(), &parts);
            self.add_whole_wave_phi(phi)?;
        }
        if let Some(divergent_loop) = self.block_roles[block].divergent_loop {
            for result in self.exited_lane_masks(divergent_loop.exit)? {
                self.builder.add_phi(result);
            }
        }
        Ok(())
    }

    /// The `exited_lanes` registers of all the phis in a divergent loop's exit block. They are made on first use.
    fn exited_lane_masks(&mut self, exit: ir::Block) -> Result<Vec<Reg>> {
        let mut results = Vec::new();
        for &phi in self.body.phis(exit) {
            if !self.banks.is_vector(phi) {
                continue;
            }
            self.machine_phis(phi)?;
            for machine_phi in self.machine_phis[phi].iter_mut().filter(|machine_phi| machine_phi.is_mask) {
                results.push(*machine_phi.exited_lanes.get_or_insert_with(|| self.builder.new_mask_register()));
            }
        }
        Ok(results)
    }

    /// Gives the phis of a successor their inputs from the current block.
    pub(super) fn add_phi_inputs(&mut self, successor: ir::Block) -> Result<()> {
        for &phi in self.body.phis(successor) {
            self.add_inputs_of_phi(phi, successor)?;
            self.add_whole_wave_phi_input(phi)?;
        }
        // On entry to a loop, no lane has left it yet.
        if let Some(divergent_loop) = self.block_roles[successor].divergent_loop
            && divergent_loop.latch != self.block
        {
            for result in self.exited_lane_masks(divergent_loop.exit)? {
                self.builder.add_phi_input(result, Operand::Off);
            }
        }
        Ok(())
    }

    /// A phi's input from one predecessor, in the register layout.
    fn phi_input_registers(&mut self, phi: ir::Inst, predecessor: ir::Block) -> Result<Parts> {
        let ty = self.body[phi].ty;
        let mut input = self.summary.phi_input(self.body, phi, predecessor);
        // An `undef` input would be materialised as zero, but a phi can leave it undefined.
        if self.module.is_undefined(input) {
            input = self.module.poison(ty).into();
        }
        let parts = self.parts_of(input)?;
        self.pack_for_registers(ty, &parts)
    }

    fn add_inputs_of_phi(&mut self, phi: ir::Inst, successor: ir::Block) -> Result<()> {
        let is_divergent = self.banks.is_vector(phi);
        let machine_phis = self.machine_phis(phi)?;
        let mut inputs = self.phi_input_registers(phi, self.block)?;

        // If this block ends one side of a divergent branch, SGPR phis also need the input of the lanes that skipped
        // it.
        let has_sgpr_phis = !is_divergent || machine_phis.iter().any(|machine_phi| machine_phi.is_mask);
        let skipping_inputs = match self.block_roles[successor].skipping_predecessor {
            Some(branch) if branch != self.block && has_sgpr_phis => Some(self.phi_input_registers(phi, branch)?),
            _ => None,
        };
        if !is_divergent {
            for (input, &skipping) in inputs.iter_mut().zip(skipping_inputs.iter().flatten()) {
                if skipping != Part::Undef {
                    *input = skipping;
                }
            }
        }

        let mut index = 0;
        for MachinePhi { result, is_mask, exited_lanes } in machine_phis {
            if !is_mask {
                let dwords = usize::from(result.dwords);
                let input = self.builder.legalise_phi_input(result, &inputs[index..][..dwords]);
                self.builder.add_phi_input(result, input);
                index += dwords;
                continue;
            }
            let mask = match (&skipping_inputs, exited_lanes) {
                (Some(skipping), _) if is_divergent => self.builder.merge_masks(skipping[index], inputs[index]),
                (_, Some(exited)) => self.builder.merge_masks(Part::divergent_mask(exited), inputs[index]),
                _ => inputs[index],
            };
            // A uniform mask must be all zeros or all ones, even where its value does not matter.
            let input =
                if mask == Part::Undef && is_divergent { Operand::Off } else { self.builder.mask_operand(mask) };
            self.builder.add_phi_input(result, input);
            if let Some(exited) = exited_lanes {
                self.builder.add_phi_input(exited, input);
            }
            index += 1;
        }
        Ok(())
    }
}
