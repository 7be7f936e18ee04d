//! `amdgpu-atomic-optimizer`: does one atomic operation for the whole wave where every lane has the same address, since
//! the lanes would otherwise take turns there.
//!
//! The first active lane applies the combined operand. Each lane then computes the old value that it would have seen if
//! the lanes had gone in order. Floats are left alone, since their combined sum is one that no order of the lanes
//! gives.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::address_space::{GLOBAL, LOCAL};
use wavesmith_frontend::ir::{
    BinaryOp, Block, Body, Cfg, Declarations, Inst, Instruction, IntPredicate, Op, RmwOp, Type, Value, low_bits,
};

use super::wave_reduce::Scan;
use super::{Expander, expand_each};
use crate::Target;
use crate::analysis::{Uniformity, has_whole_wave_values};
use crate::context::FunctionContext;
use crate::rewrite::Outcome;

const LANES_IN_ROW: u32 = 16;
/// The DPP control `row_shr`, to which the distance is added.
const ROW_SHIFT_RIGHT: u32 = 0x110;
/// The DPP mask that turns on all rows, or all banks.
const ALL_FOUR: u32 = 0xf;

#[derive(Clone, Copy, PartialEq)]
enum Operands {
    Uniform,
    Divergent,
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>, target: &Target) -> Result<()> {
    let (module, body) = (ctx.module, &*ctx.body);
    let candidates: Vec<Inst> = body.all_insts().filter(|&inst| is_candidate(module, body, &body[inst])).collect();
    if candidates.is_empty() || has_whole_wave_values(body) {
        return Ok(());
    }
    let (cfg, Some(nest)) = (ctx.analyses.cfg(body), ctx.analyses.loops(body)) else { return Ok(()) };
    let uniformity = Uniformity::new(module, ctx.function, body, &nest);
    // Lanes may leave a loop with different values of what is uniform inside it.
    let is_uniform_in = |value: Value, block: Block| {
        let defining_loop = body.definition(value).and_then(|definition| nest.innermost_loop(definition.parent));
        uniformity.is_uniform(value) && defining_loop.is_none_or(|id| nest.contains(id, block))
    };
    let mut chosen: SecondaryMap<Inst, Option<Operands>> = SecondaryMap::new();
    for inst in candidates {
        let Instruction { parent, ref operands, .. } = body[inst];
        if is_uniform_in(operands[0], parent) && !likely_runs_one_lane(module, body, &cfg, parent) {
            chosen[inst] =
                Some(if is_uniform_in(operands[1], parent) { Operands::Uniform } else { Operands::Divergent });
        }
    }
    expand_each(
        ctx,
        target,
        |_, instruction| matches!(instruction.op, Op::AtomicRmw(..)),
        |expander, inst| Ok(chosen[inst].map_or(Outcome::Keep, |operands| expander.combine_lanes(inst, operands))),
    )
}

fn is_candidate(module: &Declarations, body: &Body, instruction: &Instruction) -> bool {
    use RmwOp::*;
    let Op::AtomicRmw(Add | Sub | And | Or | Xor | Min | Max | UMin | UMax, access) = instruction.op else {
        return false;
    };
    !access.volatile
        && matches!(instruction.ty, Type::I32 | Type::I64)
        && matches!(module.address_space(body.value_type(module, instruction.operands[0])), Some(GLOBAL | LOCAL))
}

/// Whether a block is guarded by a test that the work-item's id or the lane's number is some one value.
fn likely_runs_one_lane(module: &Declarations, body: &Body, cfg: &Cfg, block: Block) -> bool {
    let &[guard] = cfg.predecessors(block) else { return false };
    let branch = &body[body.terminator(guard)];
    let Some(test) = branch.operands.first().and_then(|&condition| body.definition(condition)) else { return false };
    let equality = if branch.blocks[0] == block { IntPredicate::Eq } else { IntPredicate::Ne };
    if test.op != Op::ICmp(equality) || module.int_value(test.operands[1]).is_none() {
        return false;
    }
    // An `and` takes the number of a lane or a warp from the id.
    let masked = body.definition(test.operands[0]).filter(|tested| tested.op == Op::Binary(BinaryOp::And));
    let is_wide_mask =
        |and: &&Instruction| module.int_value(and.operands[1]).is_some_and(|mask| mask.trailing_ones() >= 4);
    let tested = masked.filter(is_wide_mask).map_or(test.operands[0], |and| and.operands[0]);
    let source = body.definition(tested).and_then(Instruction::intrinsic);
    matches!(source, Some(AmdgcnWorkitemIdX | AmdgcnMbcntLo | AmdgcnMbcntHi))
}

impl Expander<'_, '_> {
    fn combine_lanes(&mut self, inst: Inst, operands: Operands) -> Outcome {
        let atomic = self.body[inst].clone();
        let Op::AtomicRmw(op, _) = atomic.op else { unreachable!("only an atomicrmw is chosen") };
        let (operand, fold) = (atomic.operands[1], self.fold_of(op, atomic.ty));
        let (is_used, is_native) = (self.is_used(inst), self.has_instruction(inst, &atomic, op));
        if operands == Operands::Divergent && is_native && (atomic.ty != Type::I32 || !self.target.row_shifts) {
            return Outcome::Keep;
        }
        let active = self.active_lanes();
        let lower_lanes = self.count_lower_lanes(active);
        let finish = |this: &mut Self, scan: Scan| {
            let is_first = this.icmp_imm(IntPredicate::Eq, lower_lanes, 0);
            let [old] =
                this.emit_if(is_first, [this.poison(atomic.ty)], |this| [this.repeat(&atomic, scan.total, is_used)]);
            let old = if is_used { this.apply(AmdgcnReadfirstlane, &[old]) } else { return old };
            this.emit(if op == RmwOp::Sub { Op::Binary(BinaryOp::Sub) } else { fold.0 }, atomic.ty, &[old, scan.before])
        };
        let result = if operands == Operands::Uniform {
            let scan = self.scan_uniform(op, fold.1, operand, active, lower_lanes);
            finish(self, scan)
        } else if !is_native {
            // In a loop of `cmpxchg` each lane's turn is a trip to memory, so even a scan of one lane at a time is
            // faster.
            let scan = self.scan_over_wave(fold, operand);
            finish(self, scan)
        } else {
            // A scan by DPP needs every lane. Those of a wave that is not full take their turns.
            let is_full = self.icmp_imm(IntPredicate::Eq, active, u64::MAX);
            let [combined] = self.emit_if(is_full, [self.poison(atomic.ty)], |this| {
                let scan = this.scan_full_wave(fold, operand, lower_lanes);
                [finish(this, scan)]
            });
            let is_partial = self.not(is_full);
            self.emit_if(is_partial, [combined], |this| [this.repeat(&atomic, operand, is_used)])[0]
        };
        Outcome::Replace(result)
    }

    /// Emits the atomic with another operand. An unused result is given as poison, so that it stays unused.
    fn repeat(&mut self, atomic: &Instruction, operand: Value, is_used: bool) -> Value {
        let copy = self.append(atomic.op, atomic.ty, &[atomic.operands[0], operand]);
        self.body[copy].metadata = atomic.metadata;
        if is_used { copy.into() } else { self.poison(atomic.ty) }
    }

    /// The operation that combines two operands of an atomic, and its identity.
    fn fold_of(&self, op: RmwOp, ty: Type) -> (Op, Value) {
        let call = |intrinsic| Op::Intrinsic(intrinsic, Default::default());
        let greatest_signed = low_bits(self.module.bit_size(ty) as u32 - 1);
        let (step, identity) = match op {
            RmwOp::Add | RmwOp::Sub => (Op::Binary(BinaryOp::Add), 0),
            RmwOp::And => (Op::Binary(BinaryOp::And), u64::MAX),
            RmwOp::Or => (Op::Binary(BinaryOp::Or), 0),
            RmwOp::Xor => (Op::Binary(BinaryOp::Xor), 0),
            RmwOp::Min => (call(Smin), greatest_signed),
            RmwOp::Max => (call(Smax), greatest_signed + 1),
            RmwOp::UMin => (call(Umin), u64::MAX),
            RmwOp::UMax => (call(Umax), 0),
            _ => unreachable!("the lanes of this operation are not combined"),
        };
        (step, self.int(ty, identity))
    }

    fn scan_uniform(&mut self, op: RmwOp, identity: Value, operand: Value, active: Value, lower_lanes: Value) -> Scan {
        if !matches!(op, RmwOp::Add | RmwOp::Sub | RmwOp::Xor) {
            // The other operations are idempotent.
            let is_first = self.icmp_imm(IntPredicate::Eq, lower_lanes, 0);
            return Scan { total: operand, before: self.select(is_first, identity, operand) };
        }
        let all_lanes = self.apply(Ctpop, &[active]);
        let [total, before] = [all_lanes, lower_lanes].map(|lanes| {
            let repeats = if op == RmwOp::Xor { self.and_imm(lanes, 1) } else { lanes };
            let repeats = self.zext(repeats, self.type_of(operand));
            self.mul(operand, repeats)
        });
        Scan { total, before }
    }

    /// Scans each row with DPP, and joins the rows on the scalar unit. All lanes must be active.
    fn scan_full_wave(&mut self, (step, identity): (Op, Value), operand: Value, lane: Value) -> Scan {
        let shift = |this: &mut Self, value: Value, distance: u32| {
            let [control, all] = [ROW_SHIFT_RIGHT + distance, ALL_FOUR].map(|bits| this.i32(bits));
            this.apply(AmdgcnUpdateDpp, &[identity, value, control, all, all, Value::FALSE])
        };
        let mut inclusive = operand;
        for distance in [1, 2, 4, 8] {
            let lower = shift(self, inclusive, distance);
            inclusive = self.emit(step, Type::I32, &[inclusive, lower]);
        }
        let (mut total, mut lower_rows) = (identity, identity);
        for first_lane in (0..self.target.wave_size).step_by(LANES_IN_ROW as usize) {
            let last_lane = self.i32(first_lane + LANES_IN_ROW - 1);
            let row = self.apply(AmdgcnReadlane, &[inclusive, last_lane]);
            if first_lane == 0 {
                total = row;
                continue;
            }
            let is_in_or_above = self.icmp_imm(IntPredicate::Uge, lane, first_lane.into());
            lower_rows = self.select(is_in_or_above, total, lower_rows);
            total = self.emit(step, Type::I32, &[total, row]);
        }
        let within_row = shift(self, inclusive, 1);
        Scan { total, before: self.emit(step, Type::I32, &[lower_rows, within_row]) }
    }
}
