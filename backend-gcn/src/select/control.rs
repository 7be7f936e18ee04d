//! Branches, and the changes of `exec` that the control-flow intrinsics stand for. LLVM does this part in
//! `si-lower-control-flow`.
//!
//! ```text
//! llvm.amdgcn.if      saved = exec; exec &= condition           s_cbranch_execz past the `then` side
//! llvm.amdgcn.else    saved = exec; exec |= waiting  ...  exec ^= saved;  s_cbranch_execz past the `else` side
//! llvm.amdgcn.loop    exec &= !exited                           s_cbranch_execnz to the header
//! llvm.amdgcn.end.cf  exec |= saved
//! ```
//!
//! Wherever such a call stands in its block, lanes are turned on at the block's start and turned off at its end. What
//! lies between is the block's body, in which the inputs of its successors' phis are computed too.

use cranelift_entity::SecondaryMap;
use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{self, Body, Instruction, Op, Value};
use wavesmith_isa::Opcode;

use super::Selector;
use crate::builder::{Label, Logic, Part, Parts};
use crate::mir::{Inst, Operand, Purpose, Reg};

/// A loop that lanes leave in different iterations.
#[derive(Clone, Copy)]
pub(super) struct DivergentLoop {
    pub latch: ir::Block,
    pub exit: ir::Block,
}

/// What a block does in divergent control flow.
#[derive(Clone, Copy, Default)]
pub(super) struct BlockRole {
    /// The `end.cf` or `else` call that turns lanes on at the block's start.
    restoring_call: Option<ir::Inst>,
    /// The `if`, `else` or `loop` call on which the block branches.
    branching_call: Option<ir::Inst>,
    /// If the block is where the lanes that skip an `if` or an `else` wait, the block with that branch.
    pub skipping_predecessor: Option<ir::Block>,
    /// The divergent loop of which the block is the header.
    pub divergent_loop: Option<DivergentLoop>,
    /// The register in which the block's `if` or `else` saves lanes. It is made when it is first needed.
    saved_mask: Option<Reg>,
    /// Whether selection has reached the block. A branch to such a block is a back edge.
    is_started: bool,
}

impl BlockRole {
    /// Whether the block has an `else` call, which both turns lanes on and branches.
    fn is_else(&self) -> bool {
        self.restoring_call.is_some() && self.restoring_call == self.branching_call
    }
}

pub(super) fn find_block_roles(body: &Body) -> SecondaryMap<ir::Block, BlockRole> {
    let mut roles = SecondaryMap::<ir::Block, BlockRole>::new();
    for call in body.all_insts() {
        let Some(intrinsic) = body[call].intrinsic() else { continue };
        let block = body[call].parent;
        if matches!(intrinsic, Intrinsic::AmdgcnEndCf | Intrinsic::AmdgcnElse) {
            roles[block].restoring_call.get_or_insert(call);
        }
        match (intrinsic, body.successors(block)) {
            (Intrinsic::AmdgcnIf | Intrinsic::AmdgcnElse, &[_, join]) => roles[join].skipping_predecessor = Some(block),
            (Intrinsic::AmdgcnLoop, &[exit, header]) => {
                roles[header].divergent_loop = Some(DivergentLoop { latch: block, exit });
            }
            _ => continue,
        }
        roles[block].branching_call = Some(call);
    }
    roles
}

impl Selector<'_> {
    /// The builder's label for an IR block. It is made on first use.
    pub(super) fn label(&mut self, block: ir::Block) -> Label {
        *self.labels[block].get_or_insert_with(|| self.builder.new_label())
    }

    /// The operand for a lane mask that the IR holds as an integer.
    fn mask_operand_of_integer(&mut self, integer: Value) -> Result<Operand> {
        let bits = self.pair_of(integer)?;
        let mask = self.builder.mask_from_integer(bits);
        Ok(self.builder.mask_operand(mask))
    }

    /// The register in which the current block's `if` or `else` saves lanes.
    fn saved_mask(&mut self) -> Reg {
        *self.block_roles[self.block].saved_mask.get_or_insert_with(|| self.builder.new_mask_register())
    }

    /// Emits what precedes a block's body: its phis, and the instruction that turns its waiting lanes on.
    pub(super) fn begin_block(&mut self, block: ir::Block) -> Result<()> {
        self.block_roles[block].is_started = true;
        self.select_phis(block)?;
        let role = self.block_roles[block];
        let Some(call) = role.restoring_call else { return Ok(()) };
        let masks = self.builder.masks;
        let waiting_lanes = self.mask_operand_of_integer(self.body[call].operands[0])?;
        let restore = if role.is_else() {
            Inst::new(masks.or_save_exec, &[self.saved_mask().into()], &[waiting_lanes])
                .with_purpose(Purpose::RestoreExec)
        } else {
            // An `if` without an `else` saves all of its lanes, not only those that skip.
            let branch = role.skipping_predecessor.and_then(|block| self.block_roles[block].branching_call);
            let joins_plain_if = branch.is_some_and(|call| self.body[call].intrinsic() == Some(Intrinsic::AmdgcnIf));
            let purpose = if joins_plain_if { Purpose::Rejoin } else { Purpose::RestoreExec };
            Inst::new(masks.or, &[masks.exec.into()], &[masks.exec.into(), waiting_lanes]).with_purpose(purpose)
        };
        self.builder.push(restore);
        Ok(())
    }

    /// Gives the results of a control-flow intrinsic, whose changes of `exec` are emitted at the ends of the block. The
    /// condition that it returns stays undefined, since only the branch reads it.
    pub(super) fn select_control_flow_intrinsic(
        &mut self,
        call: ir::Inst,
        intrinsic: Intrinsic,
        operands: &[Value],
    ) -> Result<Parts> {
        let role = self.block_roles[self.block];
        match intrinsic {
            Intrinsic::AmdgcnEndCf if role.restoring_call == Some(call) => Ok(Parts::new()),
            Intrinsic::AmdgcnLoop if role.branching_call == Some(call) => Ok(smallvec![Part::Undef]),
            Intrinsic::AmdgcnIf | Intrinsic::AmdgcnElse if role.branching_call == Some(call) => {
                Ok([Part::Undef].into_iter().chain(Part::all(self.saved_mask())).collect())
            }
            Intrinsic::AmdgcnIfBreak => {
                let (condition, exited_before) = (self.part_of(operands[0])?, self.pair_of(operands[1])?);
                let exiting = self.builder.clear_inactive_lanes(condition);
                let exited_before = self.builder.mask_from_integer(exited_before);
                let exited = self.builder.mask_logic(Logic::Or, exiting, exited_before);
                Ok(self.builder.mask_to_integer(exited)[..usize::from(self.builder.masks.dwords)].into())
            }
            _ => self.unsupported(format!("'{}' outside the control flow that it marks", intrinsic.base_name())),
        }
    }

    pub(super) fn select_terminator(&mut self, terminator: &Instruction) -> Result<()> {
        match (terminator.op, &terminator.blocks[..]) {
            (Op::Ret, _) => self.select_return(terminator.operands.first().copied()),
            (Op::Unreachable, _) if std::mem::take(&mut self.calls.follows_tail_call) => Ok(()),
            (Op::Unreachable, _) => {
                self.builder.emit(Opcode::SEndpgm, &[], &[]);
                Ok(())
            }
            (Op::CondBr, &[if_true, if_false]) if if_true != if_false => {
                match self.block_roles[self.block].branching_call {
                    Some(call) => self.select_divergent_branch(call, if_true, if_false),
                    None => self.select_uniform_branch(terminator.operands[0], if_true, if_false),
                }
            }
            (Op::Br | Op::CondBr, &[target, ..]) => self.jump_to(target),
            _ => self.unsupported_operation(terminator),
        }
    }

    fn jump_to(&mut self, target: ir::Block) -> Result<()> {
        self.add_phi_inputs(target)?;
        let label = self.label(target);
        self.builder.branch(Opcode::SBranch, label);
        Ok(())
    }

    fn select_uniform_branch(&mut self, condition: Value, if_true: ir::Block, if_false: ir::Block) -> Result<()> {
        // An edge from a latch to a loop exit with phis is split, so that their inputs are not made in every iteration.
        let loop_exit = match [if_true, if_false].map(|block| self.block_roles[block].is_started) {
            [true, false] => Some(if_false),
            [false, true] => Some(if_true),
            _ => None,
        };
        let split_target = loop_exit.filter(|&exit| !self.body.phis(exit).is_empty());
        let split_edge = split_target.map(|exit| (exit, self.builder.new_label()));
        let mut label_of_edge = |successor: ir::Block| match split_edge {
            Some((exit, edge_block)) if exit == successor => Ok(edge_block),
            _ => self.add_phi_inputs(successor).map(|()| self.label(successor)),
        };
        let (true_label, false_label) = (label_of_edge(if_true)?, label_of_edge(if_false)?);

        match self.repeat_scalar_compare(condition, 0)? {
            Some(compare) => self.builder.push(compare),
            None => {
                let mask = self.part_of(condition)?;
                self.builder.set_scc_from_mask(mask);
            }
        }
        self.builder.branch(Opcode::SCbranchScc1, true_label);
        self.builder.branch(Opcode::SBranch, false_label);

        if let Some((exit, edge_block)) = split_edge {
            self.builder.start_block(edge_block);
            self.jump_to(exit)?;
        }
        Ok(())
    }

    /// Selects the branch on an `if`, `else` or `loop` call. The first successor is the side to enter or the loop's
    /// exit, and the second is the join or the loop's header.
    fn select_divergent_branch(&mut self, call: ir::Inst, first: ir::Block, second: ir::Block) -> Result<()> {
        self.add_phi_inputs(first)?;
        self.add_phi_inputs(second)?;
        let (masks, operand) = (self.builder.masks, self.body[call].operands[0]);
        let exec = Operand::Reg(masks.exec);
        let narrow = |opcode, def, uses: &[Operand]| Inst::new(opcode, &[def], uses).with_purpose(Purpose::NarrowExec);
        let branch_to_second = match self.body[call].intrinsic() {
            Some(Intrinsic::AmdgcnLoop) => {
                let exited = self.mask_operand_of_integer(operand)?;
                self.builder.push(narrow(masks.and_not, exec, &[exec, exited]));
                Opcode::SCbranchExecnz
            }
            Some(Intrinsic::AmdgcnElse) => {
                let then_lanes = self.saved_mask().into();
                self.builder.push(narrow(masks.xor, exec, &[exec, then_lanes]));
                Opcode::SCbranchExecz
            }
            _ => {
                let condition = self.part_of(operand)?;
                let (condition, saved) = (self.builder.mask_operand(condition), self.saved_mask().into());
                if self.block_roles[second].is_else() {
                    // An `else` needs exactly the lanes that skip, while a join may turn on all that were on here.
                    let all_lanes = self.builder.new_mask_register().into();
                    self.builder.push(narrow(masks.and_save_exec, all_lanes, &[condition]));
                    self.builder.emit(masks.xor, &[saved], &[exec, all_lanes]);
                } else {
                    self.builder.push(narrow(masks.and_save_exec, saved, &[condition]));
                }
                Opcode::SCbranchExecz
            }
        };
        let (first, second) = (self.label(first), self.label(second));
        self.builder.branch(branch_to_second, second);
        self.builder.branch(Opcode::SBranch, first);
        Ok(())
    }
}
