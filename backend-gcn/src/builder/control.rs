//! Blocks, branches and phis, and the control flow into which a single operation can expand: a loop or a
//! waterfall loop.
//!
//! Blocks are built in layout order. A branch names a label, and a phi's inputs may be given before the phi exists.
//! [`Builder::finish`] resolves both.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use wavesmith_isa::Opcode;

use super::Builder;
use super::compare::{Comparison, Relation};
use super::integer::Logic;
use super::part::{Part, Parts, TRUE, any_vector};
use crate::mir::{Bank, BlockId, Function, Inst, Operand, Phi, Purpose, Reg, Tuple};

/// A finished block with at most this many instructions is copied to a buffer of its exact size, and the buffer in
/// which it was built serves the next block. A longer block keeps its buffer.
const LONGEST_COPIED_BLOCK: usize = 512;

/// Stands for a block that need not have been started yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(BlockId);

/// One input of a phi, which `finish` hands to it.
pub(super) struct PhiInput {
    /// The phi's result.
    phi: Tuple,
    predecessor: BlockId,
    value: Operand,
}

/// A loop that has been begun and must be passed to [`Builder::end_loop`].
#[derive(Clone, Copy)]
#[must_use]
pub struct OpenLoop {
    header: Label,
    exit: Label,
}

/// A waterfall loop that has been begun and must be passed to [`Builder::end_waterfall`].
#[must_use]
pub struct OpenWaterfall {
    /// The lanes that were on before the loop.
    entry_exec: Reg,
    /// The lanes that had not yet run the body when the current iteration began.
    remaining_lanes: Reg,
    open_loop: OpenLoop,
}

impl Builder {
    pub fn new_label(&mut self) -> Label {
        // `start_block` replaces the placeholder.
        Label(self.labels.push(BlockId::from_u32(0)))
    }

    /// Ends the current block, if there is one, and starts the block that `label` stands for.
    pub fn start_block(&mut self, label: Label) {
        self.end_block();
        self.start_exec_region();
        self.labels[label.0] = self.function.blocks.next_key();
    }

    fn end_block(&mut self) {
        if self.block.insts.is_empty() {
            debug_assert!(self.function.blocks.is_empty(), "every block ends in a branch or a return");
            return;
        }
        let mut finished = std::mem::take(&mut self.block);
        if finished.insts.len() <= LONGEST_COPIED_BLOCK {
            let exact_copy = finished.insts.clone();
            self.block.insts = std::mem::replace(&mut finished.insts, exact_copy);
            self.block.insts.clear();
        }
        self.function.blocks.push(finished);
    }

    pub fn branch(&mut self, opcode: Opcode, label: Label) {
        self.push(Inst::branch(opcode, label.0));
    }

    /// Adds a phi to the current block. Its inputs may be added before or after.
    pub fn add_phi(&mut self, result: Reg) {
        self.block.phis.push(Phi { result, inputs: Default::default() });
    }

    /// Gives the phi that defines `result` its input from the current block.
    pub fn add_phi_input(&mut self, result: Reg, value: Operand) {
        let phi = self.function.registers.tuple_of(result.first);
        self.phi_inputs.push(PhiInput { phi, predecessor: self.function.blocks.next_key(), value });
    }

    /// Makes an operand of the parts that is a legal input for the phi that defines `result`.
    pub fn legalise_phi_input(&mut self, result: Reg, parts: &[Part]) -> Operand {
        match *parts {
            _ if parts.iter().all(|&part| part == Part::Undef) => Operand::Off,
            // An AGPR cannot be set to a literal.
            [Part::Const(bits)] if result.bank != Bank::Accumulator || bits == 0 => Operand::dword(bits, &self.target),
            _ => self.materialise_unshared(parts, result.bank).into(),
        }
    }

    /// Resolves the labels, gives the phis their inputs, and returns the finished function.
    pub fn finish(mut self) -> Function {
        self.end_block();
        let mut inputs: SecondaryMap<Tuple, SmallVec<_>> = SecondaryMap::new();
        for PhiInput { phi, predecessor, value } in self.phi_inputs {
            inputs[phi].push((predecessor, value));
        }
        for block in self.function.blocks.values_mut() {
            for phi in &mut block.phis {
                phi.inputs = std::mem::take(&mut inputs[self.function.registers.tuple_of(phi.result.first)]);
            }
            let branches_start = block.branches_start();
            for branch in &mut block.insts[branches_start..] {
                if let Operand::Block(target) = &mut branch.uses[0] {
                    *target = self.labels[*target];
                }
            }
            for successor in block.lane_successors.iter_mut().flatten() {
                *successor = self.labels[*successor];
            }
        }
        self.function.link_blocks();
        self.function
    }

    /// Starts a loop, whose header becomes the current block.
    pub fn begin_loop(&mut self) -> OpenLoop {
        let open_loop = OpenLoop { header: self.new_label(), exit: self.new_label() };
        self.branch(Opcode::SBranch, open_loop.header);
        self.start_block(open_loop.header);
        open_loop
    }

    /// Ends a loop with the conditional branch that repeats it. The loop's exit becomes the current block.
    pub fn end_loop(&mut self, repeat_branch: Opcode, open_loop: OpenLoop) {
        self.branch(repeat_branch, open_loop.header);
        self.branch(Opcode::SBranch, open_loop.exit);
        self.start_block(open_loop.exit);
    }

    /// Turns off the lanes in which `condition` is false, and starts a block for the others. The lanes that were turned
    /// off wait for the block `resume`. Returns the old `exec`.
    fn narrow_exec(&mut self, condition: Part, resume: Label) -> Reg {
        let (saved_exec, body) = (self.new_mask_register(), self.new_label());
        let narrow = Inst::new(self.masks.and_save_exec, &[saved_exec.into()], &[self.mask_operand(condition)]);
        self.push(narrow.with_purpose(Purpose::NarrowExec));
        self.branch(Opcode::SBranch, body);
        self.block.lane_successors = Some(smallvec![resume.0, body.0]);
        self.start_block(body);
        saved_exec
    }

    /// Starts a waterfall loop, for an operand that must be scalar but may differ between lanes. The body runs once for
    /// each distinct value of `dwords`, with just the lanes that hold it. Returns that value as scalar parts. If the
    /// dwords are scalar already, there is no loop.
    pub fn begin_waterfall(&mut self, dwords: &[Part]) -> (Parts, Option<OpenWaterfall>) {
        if !any_vector(dwords) {
            return (dwords.into(), None);
        }
        let entry_exec = self.copy_of(self.masks.exec);
        let open_loop = self.begin_loop();
        let first_lane_value = Part::all(self.materialise(dwords, Bank::Scalar));
        let mut has_same_value = TRUE;
        for (&dword, &scalar) in dwords.iter().zip(&first_lane_value) {
            if dword.is_vector() {
                let is_equal = self.vector_compare(Comparison::unsigned_32(Relation::EQUAL, scalar, dword));
                has_same_value = self.mask_logic(Logic::And, has_same_value, is_equal);
            }
        }
        let remaining_lanes = self.narrow_exec(has_same_value, open_loop.header);
        (first_lane_value, Some(OpenWaterfall { entry_exec, remaining_lanes, open_loop }))
    }

    pub fn end_waterfall(&mut self, waterfall: Option<OpenWaterfall>) {
        let Some(OpenWaterfall { entry_exec, remaining_lanes, open_loop }) = waterfall else { return };
        let exec = self.masks.exec;
        let narrow = Inst::new(self.masks.xor, &[exec.into()], &[exec.into(), remaining_lanes.into()]);
        self.push(narrow.with_purpose(Purpose::NarrowExec));
        // The wave goes round again, but a lane that has run the body goes only to the exit.
        self.block.lane_successors = Some(smallvec![open_loop.exit.0]);
        self.end_loop(Opcode::SCbranchExecnz, open_loop);
        self.push(Inst::copy(exec, entry_exec).with_purpose(Purpose::RestoreExec));
    }
}
