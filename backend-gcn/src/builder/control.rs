//! Blocks, branches and phis, and the loops and masked regions that single operations expand to.

use cranelift_entity::SecondaryMap;
use smallvec::smallvec;
use wavesmith_isa::Opcode;

use super::Builder;
use super::boolean::{Comparison, Logic, Relation};
use super::part::{Part, Parts, TRUE, any_vector};
use crate::mir::{Bank, BlockId, Function, Inst, Operand, Phi, Purpose, Reg, Tuple};

/// A block with more instructions than this keeps the buffer that it was built in.
const SHORT_BLOCK: usize = 512;

/// A place to branch to, which need not exist yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(BlockId);

/// A loop that has been begun and not yet ended.
#[derive(Clone, Copy)]
pub struct OpenLoop {
    header: Label,
    exit: Label,
}

/// An open loop over the distinct values of a divergent operand.
pub struct Waterfall {
    /// The lanes that were on before the loop, and those that had yet to run when this iteration began.
    on_entry: Reg,
    remaining: Reg,
    open_loop: OpenLoop,
}

/// An open region that only some of the active lanes run.
pub struct MaskedRegion {
    saved_exec: Reg,
    join: Label,
}

impl Builder {
    pub fn new_label(&mut self) -> Label {
        Label(self.labels.push(BlockId::from_u32(0)))
    }

    /// Ends the current block, if it has begun, and starts one at the label.
    pub fn start_block(&mut self, label: Label) {
        self.end_block();
        self.forget_available();
        self.labels[label.0] = self.function.blocks.next_key();
    }

    fn end_block(&mut self) {
        if self.current.insts.is_empty() {
            return;
        }
        let mut block = std::mem::take(&mut self.current);
        if block.insts.len() <= SHORT_BLOCK {
            // The block gets a copy of the exact size, and the buffer serves the next one.
            let exact = block.insts.clone();
            self.current.insts = std::mem::replace(&mut block.insts, exact);
            self.current.insts.clear();
        }
        self.function.blocks.push(block);
    }

    pub fn branch(&mut self, opcode: Opcode, label: Label) {
        self.push(Inst::branch(opcode, label.0));
    }

    /// Starts the current block with a phi. Its inputs may be given before or after.
    pub fn add_phi(&mut self, result: Reg) {
        self.current.phis.push(Phi { result, inputs: Default::default() });
    }

    /// Gives a phi its input from the current block.
    pub fn add_phi_input(&mut self, result: Reg, input: Operand) {
        let phi = self.function.registers.tuple_of(result.first);
        self.phi_inputs.push((phi, self.function.blocks.next_key(), input));
    }

    /// The parts in a form that a phi with this result can take.
    pub fn phi_input(&mut self, result: Reg, parts: &[Part]) -> Operand {
        match *parts {
            _ if parts.iter().all(|&part| part == Part::Undef) => Operand::Off,
            [Part::Const(bits)] if result.bank != Bank::Accumulator || bits == 0 => Operand::dword(bits, &self.target),
            _ => self.gather(parts, result.bank).into(),
        }
    }

    /// Resolves the labels, hands the phis their inputs, and returns the function.
    pub fn finish(mut self) -> Function {
        self.end_block();
        let mut inputs: SecondaryMap<Tuple, smallvec::SmallVec<_>> = SecondaryMap::new();
        for (phi, predecessor, input) in self.phi_inputs {
            inputs[phi].push((predecessor, input));
        }
        for block in self.function.blocks.values_mut() {
            for phi in &mut block.phis {
                phi.inputs = std::mem::take(&mut inputs[self.function.registers.tuple_of(phi.result.first)]);
            }
            let start = block.branches_start();
            for inst in &mut block.insts[start..] {
                if let Operand::Block(target) = &mut inst.uses[0] {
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

    pub fn begin_loop(&mut self) -> OpenLoop {
        let open_loop = OpenLoop { header: self.new_label(), exit: self.new_label() };
        self.branch(Opcode::SBranch, open_loop.header);
        self.start_block(open_loop.header);
        open_loop
    }

    /// Ends a loop, which repeats if `branch` is taken.
    pub fn end_loop(&mut self, branch: Opcode, open_loop: OpenLoop) {
        self.branch(branch, open_loop.header);
        self.branch(Opcode::SBranch, open_loop.exit);
        self.start_block(open_loop.exit);
    }

    /// Turns off the lanes in which `condition` is false and starts a block for the others. The lanes that were
    /// turned off go on at `resume`. Returns the lanes that were on before.
    fn narrow_to(&mut self, condition: Part, resume: Label) -> Reg {
        let (saved, condition, body) = (self.mask_register(), self.mask(condition), self.new_label());
        let narrow = Inst::new(self.masks.and_save_exec, &[saved.into()], &[condition]);
        self.push(narrow.with_purpose(Purpose::NarrowExec));
        self.branch(Opcode::SBranch, body);
        self.current.lane_successors = Some(smallvec![resume.0, body.0]);
        self.start_block(body);
        saved
    }

    /// Begins code for just the lanes in which `condition` holds. There must be one, since no branch skips the code.
    pub fn begin_masked(&mut self, condition: Part) -> MaskedRegion {
        let join = self.new_label();
        MaskedRegion { saved_exec: self.narrow_to(condition, join), join }
    }

    pub fn end_masked(&mut self, region: MaskedRegion) {
        self.branch(Opcode::SBranch, region.join);
        self.start_block(region.join);
        let exec = self.masks.exec.into();
        let restore = Inst::new(self.masks.or, &[exec], &[exec, region.saved_exec.into()]);
        self.push(restore.with_purpose(Purpose::RestoreExec));
    }

    /// Begins a waterfall loop, whose body runs once for each value that the lanes hold in `dwords`, with just the
    /// lanes that hold it. Returns that value as scalars. Scalar dwords need no loop.
    pub fn begin_waterfall(&mut self, dwords: &[Part]) -> (Parts, Option<Waterfall>) {
        if !any_vector(dwords) {
            return (dwords.into(), None);
        }
        let on_entry = self.copy_of(self.masks.exec);
        let open_loop = self.begin_loop();
        let scalars = Part::all(self.tuple(dwords, Bank::Scalar));
        let mut same = TRUE;
        for (&dword, &scalar) in dwords.iter().zip(&scalars).filter(|(dword, _)| dword.is_vector()) {
            let equal = self.vector_compare(Comparison::dwords(Relation::EQUAL, scalar, dword));
            same = self.mask_logic(Logic::And, same, equal);
        }
        let remaining = self.narrow_to(same, open_loop.header);
        (scalars, Some(Waterfall { on_entry, remaining, open_loop }))
    }

    pub fn end_waterfall(&mut self, waterfall: Option<Waterfall>) {
        let Some(Waterfall { on_entry, remaining, open_loop }) = waterfall else { return };
        let exec = self.masks.exec;
        let narrow = Inst::new(self.masks.xor, &[exec.into()], &[exec.into(), remaining.into()]);
        self.push(narrow.with_purpose(Purpose::NarrowExec));
        // The wave goes round again, but each lane that has run the body is done.
        self.current.lane_successors = Some(smallvec![open_loop.exit.0]);
        self.end_loop(Opcode::SCbranchExecnz, open_loop);
        self.push(Inst::copy(exec, on_entry).with_purpose(Purpose::RestoreExec));
    }
}
