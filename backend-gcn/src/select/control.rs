//! Branches, and the changes of `exec` that the control-flow intrinsics stand for.
//!
//! A join first restores `exec`. A block with a divergent branch ends by narrowing `exec`, then branches. What lies
//! between is the block's body, where the inputs of its successors' phis are computed too.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{self, Instruction, Op, Value};
use wavesmith_isa::Opcode;

use super::Selector;
use crate::builder::{Label, Logic, Part, Parts};
use crate::mir::{Inst, Operand, Purpose, Reg};

/// A block's part in divergent control flow.
#[derive(Clone, Copy, Default)]
pub struct Region {
    /// The `if`, `else` or `loop` call on which it branches.
    pub closing: Option<ir::Inst>,
    /// The `end.cf` or `else` call with which it starts.
    pub opening: Option<ir::Inst>,
    /// For a join, the block whose skipped lanes arrive here.
    pub joins: Option<ir::Block>,
    /// For the header of a divergent loop, the loop's exit and its latch.
    pub exit: Option<(ir::Block, ir::Block)>,
    /// The mask that its `if` or `else` saves.
    saved: Option<Reg>,
    /// For the first block of a region, the `if` call that opens it.
    pub guard: Option<ir::Inst>,
    is_begun: bool,
}

fn narrowing(opcode: Opcode, def: Operand, uses: &[Operand]) -> Inst {
    Inst::new(opcode, &[def], uses).with_purpose(Purpose::NarrowExec)
}

impl Selector<'_> {
    pub(super) fn label(&mut self, block: ir::Block) -> Label {
        *self.labels[block].get_or_insert_with(|| self.build.new_label())
    }

    pub(super) fn plan_regions(&mut self) {
        for inst in self.body.all_insts() {
            let Some(intrinsic) = self.body[inst].intrinsic() else { continue };
            let block = self.body[inst].parent;
            if matches!(intrinsic, Intrinsic::AmdgcnEndCf | Intrinsic::AmdgcnElse) {
                self.regions[block].opening.get_or_insert(inst);
            }
            match (intrinsic, self.body.successors(block)) {
                (Intrinsic::AmdgcnIf | Intrinsic::AmdgcnElse, &[_, join]) => self.regions[join].joins = Some(block),
                (Intrinsic::AmdgcnLoop, &[exit, header]) => self.regions[header].exit = Some((exit, block)),
                _ => continue,
            }
            self.regions[block].closing = Some(inst);
            if intrinsic == Intrinsic::AmdgcnIf {
                self.regions[self.body.successors(block)[0]].guard = Some(inst);
            }
        }
    }

    /// An integer that holds a saved mask, as an operand.
    fn saved_mask(&mut self, value: Value) -> Result<Operand> {
        let bits = self.element(value, 0)?;
        let mask = self.build.mask_from_bits(bits);
        Ok(self.build.mask(mask))
    }

    pub(super) fn open_block(&mut self, block: ir::Block) -> Result<()> {
        self.regions[block].is_begun = true;
        self.define_phis(block)?;
        if let Some(opening) = self.regions[block].opening {
            let (masks, waiting) = (self.build.masks, self.saved_mask(self.body[opening].operands[0])?);
            if self.regions[block].closing == Some(opening) {
                let saved = *self.regions[block].saved.insert(self.build.mask_register());
                let restore = Inst::new(masks.or_save_exec, &[saved.into()], &[waiting]);
                self.build.push(restore.with_purpose(Purpose::RestoreExec));
            } else {
                let opener = self.regions[block].joins.and_then(|opener| self.regions[opener].closing);
                let saved_all = opener.is_some_and(|call| self.body[call].intrinsic() == Some(Intrinsic::AmdgcnIf));
                let restore = Inst::new(masks.or, &[masks.exec.into()], &[masks.exec.into(), waiting]);
                self.build.push(restore.with_purpose(if saved_all { Purpose::Rejoin } else { Purpose::RestoreExec }));
            }
        }
        Ok(())
    }

    /// The results of a control-flow intrinsic. Its instructions stand at the block's two ends.
    pub(super) fn control_intrinsic(
        &mut self,
        inst: ir::Inst,
        intrinsic: Intrinsic,
        instruction: &Instruction,
    ) -> Result<Parts> {
        let region = &mut self.regions[self.block];
        let dwords = usize::from(self.build.masks.dwords);
        match intrinsic {
            Intrinsic::AmdgcnEndCf if region.opening == Some(inst) => Ok(Parts::new()),
            Intrinsic::AmdgcnLoop if region.closing == Some(inst) => Ok(smallvec![Part::Undef]),
            Intrinsic::AmdgcnIf | Intrinsic::AmdgcnElse if region.closing == Some(inst) => {
                let saved = *region.saved.get_or_insert_with(|| self.build.mask_register());
                Ok([Part::Undef].into_iter().chain(Part::all(saved)).collect())
            }
            Intrinsic::AmdgcnIfBreak => {
                let (leaving, left) =
                    (self.dword(instruction.operands[0], 0)?, self.element(instruction.operands[1], 0)?);
                let (leaving, left) = (self.build.active_only(leaving), self.build.mask_from_bits(left));
                let all = self.build.mask_logic(Logic::Or, leaving, left);
                Ok(self.build.mask_bits(all)[..dwords].into())
            }
            _ => self.unsupported(format!("'{}' outside the control flow that it marks", intrinsic.base_name())),
        }
    }

    pub(super) fn close_block(&mut self, terminator: &Instruction) -> Result<()> {
        match (terminator.op, &terminator.blocks[..]) {
            (Op::Ret, _) => self.return_value(terminator.operands.first().copied())?,
            (Op::Unreachable, _) => self.build.emit(Opcode::SEndpgm, &[], &[]),
            (Op::CondBr, &[taken, otherwise]) if let Some(exit) = self.uniform_loop_exit(taken, otherwise) => {
                let (header, edge) = (if exit == taken { otherwise } else { taken }, self.build.new_label());
                self.feed_phis(header)?;
                let [taken, otherwise] =
                    [taken, otherwise].map(|block| if block == exit { edge } else { self.label(block) });
                self.branch_uniformly(terminator.operands[0], taken, otherwise)?;
                self.build.start_block(edge);
                self.feed_phis(exit)?;
                let exit = self.label(exit);
                self.build.branch(Opcode::SBranch, exit);
            }
            (Op::CondBr, &[taken, otherwise]) if taken != otherwise => {
                self.feed_phis(taken)?;
                self.feed_phis(otherwise)?;
                let (taken, otherwise) = (self.label(taken), self.label(otherwise));
                match self.regions[self.block].closing {
                    Some(closing) => {
                        let skip = self.narrow_exec(closing, terminator.blocks[1])?;
                        self.build.branch(skip, otherwise);
                        self.build.branch(Opcode::SBranch, taken);
                    }
                    None => self.branch_uniformly(terminator.operands[0], taken, otherwise)?,
                }
            }
            (Op::Br | Op::CondBr, &[target, ..]) => {
                self.feed_phis(target)?;
                let target = self.label(target);
                self.build.branch(Opcode::SBranch, target);
            }
            _ => return self.unsupported_operation(terminator),
        }
        Ok(())
    }

    /// The successor of a uniform latch that leaves its loop, if it has phis: their copies belong on the way out.
    fn uniform_loop_exit(&self, taken: ir::Block, otherwise: ir::Block) -> Option<ir::Block> {
        let exit = match [taken, otherwise].map(|block| self.regions[block].is_begun) {
            [true, false] => otherwise,
            [false, true] => taken,
            _ => return None,
        };
        (self.regions[self.block].closing.is_none() && !self.body.phis(exit).is_empty()).then_some(exit)
    }

    fn branch_uniformly(&mut self, condition: Value, taken: Label, otherwise: Label) -> Result<()> {
        match self.scalar_condition(condition, 0)? {
            Some(compare) => self.build.push(compare),
            None => {
                let mask = self.dword(condition, 0)?;
                self.build.test(mask);
            }
        }
        self.build.branch(Opcode::SCbranchScc1, taken);
        self.build.branch(Opcode::SBranch, otherwise);
        Ok(())
    }

    /// Leaves on the lanes that go on, and returns the branch to the second successor.
    fn narrow_exec(&mut self, closing: ir::Inst, second: ir::Block) -> Result<Opcode> {
        let (masks, operand) = (self.build.masks, self.body[closing].operands[0]);
        let exec = Operand::Reg(masks.exec);
        let Some(saved) = self.regions[self.block].saved.map(Operand::from) else {
            let left = self.saved_mask(operand)?;
            self.build.push(narrowing(masks.and_not, exec, &[exec, left]));
            return Ok(Opcode::SCbranchExecnz);
        };
        if self.body[closing].intrinsic() == Some(Intrinsic::AmdgcnElse) {
            self.build.push(narrowing(masks.xor, exec, &[exec, saved]));
            return Ok(Opcode::SCbranchExecz);
        }
        let condition = self.dword(operand, 0)?;
        let condition = self.build.mask(condition);
        // A join may turn on all the lanes that were on here; an `else` needs just those that skipped.
        let join = self.regions[second];
        if join.opening.is_some() && join.opening == join.closing {
            let all = Operand::Reg(self.build.mask_register());
            self.build.push(narrowing(masks.and_save_exec, all, &[condition]));
            self.build.emit(masks.xor, &[saved], &[exec, all]);
        } else {
            self.build.push(narrowing(masks.and_save_exec, saved, &[condition]));
        }
        Ok(Opcode::SCbranchExecz)
    }
}
