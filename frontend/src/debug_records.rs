//! Turns the debug records that a reader has met in a function into [`DebugRecord`]s, which have no position.
//!
//! The records of a variable that agree become one. If two disagree about some byte, the variable is optimised out.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Body, CastOp, Context, DebugRecord, Metadata, Op, RecordKind, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WrittenKind {
    Declare,
    Value,
    Assign,
}

impl WrittenKind {
    /// The kind for what follows `#dbg_` or `llvm.dbg.`, or `None` for a record that is dropped.
    pub(crate) fn named(name: &str) -> Option<WrittenKind> {
        match name {
            "declare" => Some(WrittenKind::Declare),
            "value" => Some(WrittenKind::Value),
            "assign" => Some(WrittenKind::Assign),
            _ => None,
        }
    }
}

/// An operand as it is written. A `Local` is looked up only at the function's end: a placeholder for one that is
/// defined later would renumber the instructions, and so could change the code.
#[derive(Clone, Copy)]
pub(crate) enum WrittenOperand<Local> {
    Node(Metadata),
    Constant(Value),
    Local(Local),
}

/// A record or a call of `llvm.dbg.*`.
pub(crate) struct WrittenRecord<Local> {
    pub kind: WrittenKind,
    /// The value, the variable and the expression. An assignment goes on with its id, an address and its expression.
    pub operands: Vec<WrittenOperand<Local>>,
    pub location: Option<Metadata>,
}

/// Gives `body` its records. `resolve` finds the value that a local stands for.
pub(crate) fn add_records<Local: Copy>(
    context: &Context,
    body: &mut Body,
    written: &[WrittenRecord<Local>],
    mut resolve: impl FnMut(Local) -> Option<Value>,
) {
    let has_assignments = written.iter().any(|record| record.kind == WrittenKind::Assign);
    let performed = if has_assignments { take_assignment_ids(context, body) } else { FxHashSet::default() };
    let mut convert = |record: &WrittenRecord<Local>| {
        let node = |index: usize| match record.operands.get(index) {
            Some(&WrittenOperand::Node(node)) => Some(node),
            _ => None,
        };
        let mut value = |index: usize| match *record.operands.get(index)? {
            WrittenOperand::Local(local) => resolve(local),
            WrittenOperand::Constant(value) => Some(value).filter(|_| is_plain(context, value)),
            WrittenOperand::Node(_) => None,
        };
        let (variable, location) = (node(1)?, record.location?);
        let (kind, operand, expression) = match record.kind {
            WrittenKind::Declare => (RecordKind::Address, value(0), node(2)?),
            WrittenKind::Assign
                if let Some(address) = value(4).filter(|_| node(3).is_some_and(|id| performed.contains(&id))) =>
            {
                // The assignment still writes memory. Only the one that stands for the `alloca` has anything to add.
                let is_alloca = matches!(body.definition(address)?.op, Op::Alloca(..));
                let is_direct = context.debug_expression(node(5)?)?.is_direct();
                (is_alloca && is_direct).then_some((RecordKind::Address, Some(address), node(2)?))?
            }
            WrittenKind::Value | WrittenKind::Assign => (RecordKind::Value, value(0), node(2)?),
        };
        let operand = if kind == RecordKind::Address { operand.map(|address| uncast(body, address)) } else { operand };
        let ty = operand.map_or(Type::VOID, |operand| body.value_type(context, operand));
        Some(DebugRecord { kind, operand, ty, variable, expression, location })
    };
    let records = written.iter().filter_map(&mut convert);
    let records: Vec<_> = records.filter(|record| context.debug_kind(record.variable) == "DILocalVariable").collect();
    body.debug_records = merge_by_variable(context, records);
}

fn is_plain(context: &Context, value: Value) -> bool {
    value.as_constant().is_some_and(|constant| context.is_plain_constant(constant))
}

/// The pointer before a cast to another address space. The cast itself may soon be dead.
fn uncast(body: &Body, address: Value) -> Value {
    let cast = body.definition(address).filter(|definition| definition.op == Op::Cast(CastOp::AddrSpaceCast));
    cast.map_or(address, |cast| cast.operands[0])
}

/// Takes the `!DIAssignID`s off the instructions, where they would make equal ones differ.
fn take_assignment_ids(context: &Context, body: &mut Body) -> FxHashSet<Metadata> {
    let kind = context.symbol("DIAssignID");
    let mut ids = FxHashSet::default();
    for instruction in body.insts.values_mut() {
        ids.extend(context.attachment(instruction.metadata, kind));
        instruction.metadata = context.without_attachment(instruction.metadata, kind);
    }
    ids
}

fn merge_by_variable(context: &Context, records: Vec<DebugRecord>) -> Vec<DebugRecord> {
    let mut indices = FxHashMap::default();
    let mut groups: Vec<Vec<DebugRecord>> = Vec::new();
    for record in records {
        let key = (record.variable, context.debug_field(record.location, "inlinedAt"));
        let index = *indices.entry(key).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[index].push(record);
    }
    let merge = |group: Vec<DebugRecord>| {
        let unknown = || vec![DebugRecord { operand: None, expression: context.fragment_expression(None), ..group[0] }];
        disjoint_records(context, &group).unwrap_or_else(unknown)
    };
    groups.into_iter().flat_map(merge).collect()
}

/// One record for each fragment of a variable. A fragment that has different records gets no operand. Returns `None` if
/// different fragments overlap, or an expression is not understood.
fn disjoint_records(context: &Context, group: &[DebugRecord]) -> Option<Vec<DebugRecord>> {
    let with_meaning = |record: &DebugRecord| Some((context.debug_expression(record.expression)?, *record));
    let mut records: Vec<_> = group.iter().map(with_meaning).collect::<Option<_>>()?;
    let bytes = |fragment: &Option<Range<u64>>| fragment.clone().unwrap_or(0..u64::MAX);
    records.sort_by_key(|(expression, _)| bytes(&expression.fragment).start);
    let mut merged = Vec::new();
    let mut end = 0;
    for same_bytes in records.chunk_by(|(one, _), (next, _)| one.fragment == next.fragment) {
        let (expression, first) = &same_bytes[0];
        let covered = bytes(&expression.fragment);
        if covered.start < std::mem::replace(&mut end, covered.end) {
            return None;
        }
        let all_agree = same_bytes.iter().all(|(other, record)| {
            (record.kind, record.operand) == (first.kind, first.operand)
                && (other.offset, &other.indirections) == (expression.offset, &expression.indirections)
        });
        // A value that is read through a pointer is right only where LLVM's record stood.
        let holds = all_agree && (first.kind == RecordKind::Address || expression.is_direct());
        merged.push(DebugRecord { operand: first.operand.filter(|_| holds), ..*first });
    }
    Some(merged)
}
