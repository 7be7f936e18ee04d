//! Expands constrained floating point, and the intrinsics that read and set the rounding mode.
//!
//! The machine rounds as its mode register says and raises no traps, so most constrained operations are the plain ones.
//! Where the mode may change, their operands and results are pinned, so that no later pass folds them or moves them.

use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::IntPredicate::{Eq, Ult};
use wavesmith_frontend::ir::{BinaryOp, Body, CastOp, Instruction, Op, Type, Value};
use wavesmith_frontend::{Diagnostic, Result};

use super::soft_float::Rounding;
use super::{Expander, needs_expansion};

/// The immediate of `s_getreg` for the mode register's lowest four bits: the rounding of `float`, and then that of
/// `half` and `double`. Each is 0 for nearest, 1 for upward, 2 for downward and 3 for towards zero.
const ROUNDING_FIELDS: u32 = 1 | 3 << 11;
/// The values of `llvm.get.rounding` that are C's, and the first of those that stand for two different modes.
const STANDARD_MODES: u64 = 4;
const FIRST_MIXED_MODE: u64 = 8;

/// The value of `llvm.get.rounding` for the two fields, with the gap after C's values closed.
fn dense_mode_number(fields: u64) -> u64 {
    let (single, double) = (fields & 3, fields >> 2);
    if single == double { (single + 1) % 4 } else { STANDARD_MODES + 3 * single + double - u64::from(double > single) }
}

/// Whether the rounding mode may change while a function runs.
pub(super) fn may_change_rounding(body: &Body) -> bool {
    let changes = |op| matches!(op, Op::Call(_) | Op::Intrinsic(SetRounding | SetFpenv | SetFpmode | AmdgcnSSetreg, _));
    body.all_insts().any(|inst| changes(body[inst].op))
}

impl Expander<'_, '_> {
    /// Picks one of sixteen values of four bits.
    fn look_up_nibble(&mut self, table: u64, index: Value) -> Value {
        let distance = self.shl_imm(index, 2);
        let distance = self.and_imm(distance, 63);
        let distance = self.zext(distance, Type::I64);
        let entry = self.builder.lshr(self.builder.int(Type::I64, table), distance);
        let entry = self.zext(entry, Type::I32);
        self.and_imm(entry, 15)
    }

    fn rounding_fields(&mut self) -> Value {
        self.builder.intrinsic(AmdgcnSGetreg, Type::I32, &[self.builder.i32(ROUNDING_FIELDS)])
    }

    pub(super) fn get_rounding(&mut self) -> Value {
        let fields = self.rounding_fields();
        let dense = self.look_up_nibble((0..16).map(|fields| dense_mode_number(fields) << (4 * fields)).sum(), fields);
        let is_standard = self.icmp_imm(Ult, dense, STANDARD_MODES);
        let mixed = self.add_imm(dense, FIRST_MIXED_MODE - STANDARD_MODES);
        self.select(is_standard, dense, mixed)
    }

    pub(super) fn set_rounding(&mut self, mode: Value) {
        let closed_up = self.builder.sub(mode, self.builder.int(Type::I32, FIRST_MIXED_MODE - STANDARD_MODES));
        let dense = self.apply(Umin, &[mode, closed_up]);
        let fields = self.look_up_nibble((0..16).map(|fields| fields << (4 * dense_mode_number(fields))).sum(), dense);
        self.builder.intrinsic(AmdgcnSSetreg, Type::VOID, &[self.builder.i32(ROUNDING_FIELDS), fields]);
    }

    /// The mode in which results of this type are rounded now.
    fn current_rounding(&mut self, ty: Type) -> Rounding {
        let fields = self.rounding_fields();
        let field =
            if matches!(ty, Type::FLOAT | Type::BFLOAT) { self.and_imm(fields, 3) } else { self.lshr_imm(fields, 2) };
        let [is_nearest, is_upward, is_downward] = [0, 1, 2].map(|mode| self.icmp_imm(Eq, field, mode));
        Rounding { is_nearest, is_upward, is_downward }
    }

    pub(super) fn constrained(&mut self, operation: &str, call: &Instruction) -> Result<Value> {
        let module = self.module;
        let arguments = call.arguments(module);
        let (operands, notes) =
            arguments.split_at(arguments.iter().take_while(|&&value| self.type_of(value) != Type::METADATA).count());
        let op = self.plain_operation(operation, call.ty, operands, notes)?;
        let stated_mode = notes.iter().filter_map(|&note| self.text_of(note)).find(|note| note.starts_with("round."));
        match stated_mode {
            None => self.elementwise(op, call.ty, operands),
            Some("round.tonearest") if !self.may_change_rounding => self.elementwise(op, call.ty, operands),
            Some("round.tonearestaway") => Err(Diagnostic::unsupported(self.position, "rounding ties away from zero")),
            Some(mode) => self.each_element(call.ty, operands, |this, ty, operands| {
                this.in_current_mode(op, ty, operands, mode == "round.tonearest")
            }),
        }
    }

    fn pinned(&mut self, value: Value) -> Value {
        if self.type_of(value).is_common() && self.bit_width(value) > 1 { self.apply(Pinned, &[value]) } else { value }
    }

    fn in_current_mode(&mut self, op: Op, ty: Type, operands: &[Value], is_nearest: bool) -> Result<Value> {
        let operands: Vec<Value> = operands.iter().map(|&operand| self.pinned(operand)).collect();
        let plain = self.scalar(op, ty, &operands)?;
        let plain = self.pinned(plain);
        if is_nearest || self.obeys_mode(op, ty, &operands) {
            return Ok(plain);
        }
        let rounding =
            self.current_rounding(if self.module.float_kind(ty).is_some() { ty } else { self.type_of(operands[0]) });
        let is_directed = self.not(rounding.is_nearest);
        // The elementary functions have no such expansion. They are approximations in any mode.
        let [result] =
            self.emit_if(is_directed, [plain], |this| [this.soft_float(op, ty, &operands, rounding).unwrap_or(plain)]);
        Ok(result)
    }

    /// Whether an operation is one instruction, which rounds as the mode says.
    fn obeys_mode(&self, op: Op, ty: Type, operands: &[Value]) -> bool {
        let is_rounded_once = matches!(
            op,
            Op::Binary(BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul)
                | Op::Cast(CastOp::FpTrunc | CastOp::SiToFp | CastOp::UiToFp)
                | Op::Intrinsic(Fma | Fmuladd | Ldexp, _)
        );
        let is_native = matches!(ty, Type::FLOAT | Type::DOUBLE)
            || ty == Type::HALF && self.target.half_arithmetic && matches!(op, Op::Binary(_));
        is_rounded_once
            && is_native
            && !needs_expansion(self.module, self.target, self.body, &Instruction::new(op, ty, operands))
    }
}
