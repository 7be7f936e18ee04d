//! Finds where to print debug records. LLVM's hold from where they stand, so each is printed as early as its operand allows.

use cranelift_entity::SecondaryMap;

use crate::ir::{Body, DebugRecord, Declarations, Inst, Op, ValueKind};

/// The records to print before each instruction. An operand that no longer describes its variable is taken out.
pub(super) fn place_records(context: &Declarations, body: &Body) -> SecondaryMap<Inst, Vec<DebugRecord>> {
    let mut placed: SecondaryMap<Inst, Vec<DebugRecord>> = SecondaryMap::new();
    // The versions of LLVM that have typed pointers read no records.
    if body.debug_records.is_empty() || context.typed_pointers {
        return placed;
    }
    // For each instruction, the next one that is no phi.
    let mut followers: SecondaryMap<Inst, Option<Inst>> = SecondaryMap::new();
    for &block in &body.layout {
        let mut follower = None;
        for &inst in body[block].insts.iter().rev() {
            followers[inst] = follower;
            follower = if body[inst].op == Op::Phi { follower } else { Some(inst) };
        }
    }
    let Some(&first) = body[body.entry()].insts.first() else { return placed };
    for record in &body.debug_records {
        let operand = record.operand.filter(|&operand| context.same_type(body.value_type(context, operand), record.ty));
        let place = operand.and_then(|operand| match operand.kind() {
            ValueKind::Inst(inst) => followers[inst],
            ValueKind::Argument(_) => Some(first),
            ValueKind::Constant(constant) => context.is_plain_constant(constant).then_some(first),
        });
        placed[place.unwrap_or(first)].push(DebugRecord { operand: place.and(operand), ..*record });
    }
    placed
}
