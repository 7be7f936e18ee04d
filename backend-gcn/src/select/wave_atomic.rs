//! One atomic for a whole wave, where every lane has the same address and the same operand.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Access, Inst, Instruction, IntPredicate, Op, RmwOp, Value};
use wavesmith_isa::Opcode::{self, *};

use super::Selector;
use super::memory::{Path, Place};
use crate::builder::{Comparison, Logic, Part, Relation, TRUE, ZERO, any_vector};
use crate::mir::Bank;

/// Whether lanes that would queue at one address can go as one.
pub fn suits_whole_wave(op: RmwOp, value: &[Part], place: Place, access: Access) -> bool {
    use RmwOp::*;
    matches!(op, Add | Sub | And | Or | Min | Max | UMin | UMax)
        && matches!(place.path, Path::Global | Path::Local)
        && !access.volatile
        && value.len() == 1
        && !any_vector(&[value[0], place.address.base[0], place.address.base[1]])
        && place.address.index.is_none()
}

impl Selector<'_> {
    /// Whether the block seems to be for one lane of a wave: it runs where some id is zero.
    pub(super) fn is_one_lane(&self) -> bool {
        let tests_for_zero = |call: Inst| {
            let test = self.body.definition(self.body[call].operands[0]);
            let is_id = |value: Value| {
                let called = self.body.definition(value).and_then(Instruction::intrinsic);
                matches!(called, Some(Intrinsic::AmdgcnWorkitemIdX | Intrinsic::AmdgcnMbcntHi))
            };
            let is_zero = |value: Value| self.module.int_value(value) == Some(0);
            test.is_some_and(|test| {
                test.op == Op::ICmp(IntPredicate::Eq) && is_id(test.operands[0]) && is_zero(test.operands[1])
            })
        };
        self.regions[self.block].guard.is_some_and(tests_for_zero)
    }

    /// The first lane acts for all. Each gets what it would have seen, had they gone in order.
    pub(super) fn whole_wave_atomic(
        &mut self,
        (op, opcode): (RmwOp, Opcode),
        returns: bool,
        value: Part,
        place: Place,
        access: Access,
    ) -> Result<Part> {
        let (masks, build) = (self.build.masks, &mut self.build);
        let active = build.active_only(TRUE);
        let active = &build.mask_bits(active)[..usize::from(masks.dwords)];
        let count_below =
            |below: Part, (&lanes, opcode): (&Part, Opcode)| build.vector(opcode, &[lanes.into(), below.into()]);
        let rank = active.iter().zip([VMbcntLoU32B32, VMbcntHiU32B32]).fold(ZERO, count_below);
        build.with_zeros(rank, 26);
        let is_first = build.vector_compare(Comparison::dwords(Relation::EQUAL, rank, ZERO));
        let times = if matches!(op, RmwOp::Add | RmwOp::Sub) { build.count_ones(active) } else { Part::Const(1) };
        let total = build.multiply(value, times);

        let first_lane_only = build.begin_masked(is_first);
        let data = build.tuple(&[total], Bank::Vector);
        let old = self.atomic(opcode, returns, &[data], place, access)?[0];
        let build = &mut self.build;
        let old = build.first_lane(old);
        build.end_masked(first_lane_only);

        let by_others = build.multiply(rank, value);
        let after_first = match op {
            RmwOp::Add => return Ok(build.add(old, by_others)),
            RmwOp::Sub => return Ok(build.subtract(old, by_others)),
            RmwOp::And => build.logic(Logic::And, old, value),
            RmwOp::Or => build.logic(Logic::Or, old, value),
            _ => {
                build.extreme(matches!(op, RmwOp::Min | RmwOp::Max), matches!(op, RmwOp::Max | RmwOp::UMax), old, value)
            }
        };
        Ok(build.select_dword(is_first, old, after_first))
    }
}
