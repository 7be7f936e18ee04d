//! Keeps the debug records of variables in memory true, when SROA promotes that memory or a pass drops writes to it.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use wavesmith_frontend::ir::{Body, Context, DebugRecord, Inst, RecordKind, Value};

use crate::analysis::underlying_object;

/// A store that is the only one to its bytes of a promoted `alloca`.
#[derive(Clone)]
pub(super) struct OnlyStore {
    pub bytes: Range<u64>,
    pub value: Value,
}

/// Describes the variables of promoted `alloca`s by the values that were stored in them.
pub(super) fn describe_promoted(context: &Context, body: &mut Body, stores: &SecondaryMap<Inst, Vec<OnlyStore>>) {
    for record in std::mem::take(&mut body.debug_records) {
        let alloca = record.operand.and_then(Value::as_inst).filter(|_| record.kind == RecordKind::Address);
        let pieces = alloca.and_then(|alloca| pieces_of(context, body, &record, &stores[alloca]));
        match pieces.filter(|pieces| !pieces.is_empty()) {
            Some(pieces) => body.debug_records.extend(pieces),
            None => body.debug_records.push(record),
        }
    }
}

fn pieces_of(context: &Context, body: &Body, record: &DebugRecord, stores: &[OnlyStore]) -> Option<Vec<DebugRecord>> {
    stores.first()?;
    let expression = context.debug_expression(record.expression).filter(|expression| expression.is_direct())?;
    let whole = 0..context.debug_variable_size(record.variable)?;
    let described = expression.fragment.unwrap_or(whole.clone());
    let piece = |store: &OnlyStore| {
        let bytes = described.start + store.bytes.start..described.start + store.bytes.end;
        (bytes.end <= described.end).then(|| DebugRecord {
            kind: RecordKind::Value,
            operand: Some(store.value),
            ty: body.value_type(context, store.value),
            expression: context.fragment_expression(Some(bytes).filter(|bytes| *bytes != whole)),
            ..*record
        })
    };
    Some(stores.iter().filter_map(piece).collect())
}

/// Marks as optimised out the variables that the `pointers` point into, since their memory will be out of date.
pub(crate) fn forget_memory(context: &Context, body: &mut Body, pointers: impl IntoIterator<Item = Value>) {
    if body.debug_records.is_empty() {
        return;
    }
    let objects: FxHashSet<_> = pointers.into_iter().map(|pointer| underlying_object(context, body, pointer)).collect();
    let mut records = std::mem::take(&mut body.debug_records);
    for record in records.iter_mut().filter(|record| record.kind == RecordKind::Address) {
        record.operand.take_if(|address| objects.contains(&underlying_object(context, body, *address)));
    }
    body.debug_records = records;
}
