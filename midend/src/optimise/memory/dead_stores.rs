//! `dse`: deletes writes that are overwritten on every path before anything can read them, and shortens a `memset` or
//! `memcpy` whose start or end is overwritten.
//!
//! The pass walks backwards with a bounded list of the ranges that will be overwritten. Nothing is carried over a back
//! edge.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::{Block, Body, Context, Inst, Op, Type, Value};

use super::alloca_uses::transfer_align;
use crate::analysis::{AliasAnalysis, Footprint, InstSet, Location};
use crate::context::FunctionContext;
use crate::rewrite::Outcome;

/// The most later writes that are remembered.
const MAX_OVERWRITES: usize = 32;

#[derive(Clone)]
struct Write {
    location: Location,
    /// The mask of a masked store, if it is not a constant.
    mask: Option<Value>,
    /// The byte ranges of the location that are written. They are certain unless there is a `mask`.
    ranges: SmallVec<[Range<i64>; 1]>,
    /// Only TBAA or scopes show that a read before this write does not alias it. That says nothing of an earlier write
    /// with other metadata.
    relies_on_metadata: bool,
}

impl Write {
    /// Whether this write can make an earlier one to the same bytes dead.
    fn may_kill(&self, earlier: &Location) -> bool {
        !self.relies_on_metadata || self.location.has_metadata_of(earlier)
    }
}

/// The writes that are sure to happen after some point, before anything reads their memory.
#[derive(Clone, Default)]
struct LaterWrites {
    writes: Vec<Write>,
    /// The `alloca`s whose lifetime is sure to end before they are read.
    dying_allocas: Vec<Location>,
}

impl LaterWrites {
    /// Trims from both ends of `range`, which is in the bytes of `location`, what the later writes overwrite.
    fn surviving(&self, location: &Location, mut range: Range<i64>) -> Range<i64> {
        let mut overwritten: SmallVec<[Range<i64>; 8]> = SmallVec::new();
        for later in self.writes.iter().filter(|later| later.mask.is_none() && later.may_kill(location)) {
            let distance =
                location.address.distance_to(&later.location.address).and_then(|bytes| i32::try_from(bytes).ok());
            let Some(distance) = distance.map(i64::from) else { continue };
            overwritten.extend(later.ranges.iter().map(|range| range.start + distance..range.end + distance));
        }
        overwritten.sort_unstable_by_key(|part| part.start);
        for part in &overwritten {
            if part.contains(&range.start) {
                range.start = part.end;
            }
        }
        overwritten.sort_unstable_by_key(|part| -part.end);
        for part in &overwritten {
            if part.contains(&(range.end - 1)) {
                range.end = part.start;
            }
        }
        range
    }

    fn is_dying(&self, location: &Location) -> bool {
        self.dying_allocas.iter().any(|alloca| alloca.address.object == location.address.object)
    }

    /// Whether `write` is dead, because later writes cover all of it or its `alloca` dies first.
    fn overwrites(&self, write: &Write) -> bool {
        let location = &write.location;
        let is_same_masked_store = |later: &Write| {
            (later.mask, later.location.size, &later.location.address) == (write.mask, location.size, &location.address)
        };
        self.is_dying(location)
            || write.mask.is_some()
                && self.writes.iter().any(|later| is_same_masked_store(later) && later.may_kill(location))
            || write.ranges.iter().all(|range| self.surviving(location, range.clone()).is_empty())
    }

    /// Keeps only what also holds on another path.
    fn intersect(&mut self, other: &LaterWrites) {
        self.writes.retain(|write| other.overwrites(write));
        if other.writes.iter().any(|write| write.relies_on_metadata) {
            for write in &mut self.writes {
                write.relies_on_metadata = true;
            }
        }
        self.dying_allocas.retain(|alloca| other.is_dying(alloca));
    }
}

/// Adds an item, and forgets the oldest if the list is full.
fn push_bounded<T>(list: &mut Vec<T>, item: T) {
    if list.len() == MAX_OVERWRITES {
        list.remove(0);
    }
    list.push(item);
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let (context, body) = (ctx.module, &*ctx.body);
    let aliases = AliasAnalysis::new(context, ctx.function, body).with_captures(body);
    let mut at_block_start: SecondaryMap<Block, LaterWrites> = SecondaryMap::new();
    let mut dead = InstSet::default();
    let mut changed_objects = Vec::new();
    let mut shortened: SecondaryMap<Inst, Option<Range<i64>>> = SecondaryMap::new();
    let allocas = body[body.entry()].insts.iter().filter(|&&inst| matches!(body[inst].op, Op::Alloca(..)));
    let entry_allocas: Vec<_> =
        allocas.take(MAX_OVERWRITES).map(|&alloca| aliases.whole_object(body, alloca)).collect();
    for &block in body.layout.iter().rev() {
        // The target of a back edge is not visited yet, so nothing is known there. At a return, every `alloca` dies.
        let mut successors = body.successors(block).iter().map(|&next| &at_block_start[next]);
        let mut later_writes = successors
            .next()
            .cloned()
            .unwrap_or(LaterWrites { writes: Vec::new(), dying_allocas: entry_allocas.clone() });
        for other in successors {
            later_writes.intersect(other);
        }
        for &inst in body[block].insts.iter().rev() {
            let instruction = &body[inst];
            match (instruction.intrinsic(), aliases.writes(body, instruction)) {
                (Some(LifetimeEnd), Footprint::At(object)) if instruction.operands.len() == 1 => {
                    let is_alloca = body
                        .definition(instruction.operands[0])
                        .is_some_and(|definition| matches!(definition.op, Op::Alloca(..)));
                    if is_alloca {
                        push_bounded(&mut later_writes.dying_allocas, object);
                    }
                }
                (_, Footprint::At(location)) if let Some(write) = describe_write(context, body, inst, &location) => {
                    if later_writes.overwrites(&write) {
                        dead.insert(inst);
                        changed_objects.push(location.address.object);
                        continue;
                    }
                    if let Some(kept) = shorten(context, body, inst, &later_writes, &write) {
                        shortened[inst] = Some(kept);
                        changed_objects.push(location.address.object);
                    }
                    push_bounded(&mut later_writes.writes, write);
                }
                _ => {}
            }
            let read = aliases.reads(body, instruction);
            if !matches!(read, Footprint::Nothing) {
                later_writes.writes.retain_mut(|write| {
                    let may_overlap = aliases.may_touch(body, &read, &write.location.without_metadata());
                    write.relies_on_metadata |= may_overlap;
                    !may_overlap || !aliases.may_touch(body, &read, &write.location)
                });
                later_writes.dying_allocas.retain(|object| !aliases.may_touch(body, &read, object));
            }
        }
        at_block_start[block] = later_writes;
    }
    let is_changed = !changed_objects.is_empty();
    if is_changed {
        super::debug_records::forget_memory(context, ctx.body, changed_objects);
        apply(ctx, &dead, &shortened);
    }
    is_changed
}

/// The bytes that `inst` writes at `location`, or `None` if they are not known.
fn describe_write(context: &Context, body: &Body, inst: Inst, location: &Location) -> Option<Write> {
    let size = location.size? as i64;
    let mut write = Write {
        location: location.clone().without_source_line(context),
        mask: None,
        ranges: SmallVec::from_elem(0..size, 1),
        relies_on_metadata: false,
    };
    if body[inst].intrinsic() == Some(MaskedStore) {
        let ty = body.value_type(context, body[inst].operands[0]);
        let mask = *body[inst].arguments(context).last()?;
        let element_count = context.member_count(ty);
        let bits = context.bit_size(context.scalar_type(ty));
        if element_count == 0 || !bits.is_multiple_of(8) {
            return None;
        }
        let mask_bit = |index| context.int_value(context.constant_member(mask.as_constant()?, index)?.into());
        match (0..element_count).map(mask_bit).collect::<Option<Vec<_>>>() {
            None => write.mask = Some(mask),
            Some(flags) => {
                let starts = (0..size).step_by(bits as usize / 8).zip(flags).filter(|&(_, flag)| flag == 1);
                write.ranges = starts.map(|(start, _)| start..start + bits as i64 / 8).collect();
            }
        }
    }
    Some(write)
}

/// The bytes of a `memset` or `memcpy` that must stay, if they are fewer than all. The pointers keep their alignment.
fn shorten(
    context: &Context,
    body: &Body,
    inst: Inst,
    later_writes: &LaterWrites,
    write: &Write,
) -> Option<Range<i64>> {
    if !matches!(body[inst].intrinsic(), Some(Memset | Memcpy)) {
        return None;
    }
    let align = transfer_align(context, &body[inst], 0).max(transfer_align(context, &body[inst], 1));
    let whole = write.ranges[0].clone();
    let kept = later_writes.surviving(&write.location, whole.clone());
    // The range is widened to multiples of the alignment.
    let kept = kept.start & -(align.bytes() as i64)..whole.end.min(align.round_up(kept.end as u64) as i64);
    (kept != whole).then_some(kept)
}

/// Deletes the `dead` writes, and cuts each `shortened` transfer down to the bytes that it keeps.
fn apply(ctx: &mut FunctionContext<'_>, dead: &InstSet, shortened: &SecondaryMap<Inst, Option<Range<i64>>>) {
    ctx.edit(super::alloca_uses::is_memory_operation, |builder, inst| {
        if let Some(kept) = &shortened[inst] {
            let pointers = if builder.body[inst].intrinsic() == Some(Memset) { 1 } else { 2 };
            for index in 0..pointers {
                let pointer = builder.body[inst].operands[index];
                let offset = builder.int(Type::I64, kept.start as u64);
                builder.body[inst].operands[index] = builder.offset_pointer(pointer, offset);
            }
            builder.body[inst].operands[2] =
                builder.int_like(builder.body[inst].operands[2], (kept.end - kept.start) as u64);
        }
        if dead.contains(inst) { Outcome::Remove } else { Outcome::Keep }
    });
}
