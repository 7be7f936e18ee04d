//! `dse`: deletes writes that are overwritten on every path before anything can read them, and shortens fills and
//! copies whose ends are.
//!
//! Walks backwards with a bounded list of the ranges that will be overwritten. Nothing is carried round a loop.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::{Block, Body, Context, Inst, Op, Type, Value};

use super::slots::transfer_align;
use crate::analysis::{AliasAnalysis, Footprint, InstSet, Location};
use crate::context::FunctionContext;
use crate::rewrite::Outcome;

const MAX_OVERWRITES: usize = 32;

#[derive(Clone)]
struct Write {
    location: Location,
    /// A mask that is not constant. Its lanes divide the location equally.
    mask: Option<Value>,
    /// The bytes that it may write, and is sure to if it has no such mask.
    ranges: SmallVec<[Range<i64>; 1]>,
    /// A read before it is known to miss it only by its type or scope, which says nothing of other writes there.
    relies_on_metadata: bool,
}

impl Write {
    fn may_hide(&self, earlier: &Location) -> bool {
        !self.relies_on_metadata || self.location.has_metadata_of(earlier)
    }
}

/// What is sure to happen before any read.
#[derive(Clone, Default)]
struct Future {
    writes: Vec<Write>,
    /// The `alloca`s whose lives end.
    ending: Vec<Location>,
}

impl Future {
    /// The parts of `range`, in the bytes of `location`, that nothing overwrites: from the first to the last.
    fn surviving(&self, location: &Location, mut range: Range<i64>) -> Range<i64> {
        let mut covers: SmallVec<[Range<i64>; 8]> = SmallVec::new();
        for later in self.writes.iter().filter(|later| later.mask.is_none() && later.may_hide(location)) {
            let distance =
                location.address.distance_to(&later.location.address).and_then(|bytes| i32::try_from(bytes).ok());
            let Some(distance) = distance.map(i64::from) else { continue };
            covers.extend(later.ranges.iter().map(|range| range.start + distance..range.end + distance));
        }
        covers.sort_unstable_by_key(|cover| cover.start);
        covers
            .iter()
            .for_each(|cover| range.start = if cover.contains(&range.start) { cover.end } else { range.start });
        covers.sort_unstable_by_key(|cover| -cover.end);
        covers
            .iter()
            .for_each(|cover| range.end = if cover.contains(&(range.end - 1)) { cover.start } else { range.end });
        range
    }

    fn ends(&self, location: &Location) -> bool {
        self.ending.iter().any(|ending| ending.address.object == location.address.object)
    }

    fn overwrites(&self, write: &Write) -> bool {
        let location = &write.location;
        let is_twin = |later: &Write| {
            (later.mask, later.location.size, &later.location.address) == (write.mask, location.size, &location.address)
        };
        self.ends(location)
            || write.mask.is_some() && self.writes.iter().any(|later| is_twin(later) && later.may_hide(location))
            || write.ranges.iter().all(|range| self.surviving(location, range.clone()).is_empty())
    }

    fn intersect(&mut self, other: &Future) {
        self.writes.retain(|write| other.overwrites(write));
        if other.writes.iter().any(|write| write.relies_on_metadata) {
            self.writes.iter_mut().for_each(|write| write.relies_on_metadata = true);
        }
        self.ending.retain(|ending| other.ends(ending));
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T) {
    list.drain(..usize::from(list.len() == MAX_OVERWRITES));
    list.push(item);
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let (context, body) = (ctx.module, &*ctx.body);
    let aliases = AliasAnalysis::new(context, ctx.function, body);
    let mut futures: SecondaryMap<Block, Future> = SecondaryMap::new();
    let (mut dead, mut is_changed) = (InstSet::default(), false);
    let mut shortened: SecondaryMap<Inst, Option<Range<i64>>> = SecondaryMap::new();
    let allocas = body[body.entry()].insts.iter().filter(|&&inst| matches!(body[inst].op, Op::Alloca(..)));
    let frame: Vec<_> = allocas.take(MAX_OVERWRITES).map(|&alloca| aliases.whole_object(body, alloca)).collect();
    for &block in body.layout.iter().rev() {
        // A successor that comes earlier has an empty future so far.
        let mut successors = body.successors(block).iter().map(|&next| &futures[next]);
        let mut future = successors.next().cloned().unwrap_or(Future { writes: Vec::new(), ending: frame.clone() });
        successors.for_each(|other| future.intersect(other));
        for &inst in body[block].insts.iter().rev() {
            let instruction = &body[inst];
            match (instruction.intrinsic(), aliases.writes(body, instruction)) {
                (Some(LifetimeEnd), Footprint::At(object)) if instruction.operands.len() == 1 => {
                    let is_alloca =
                        body.definition(instruction.operands[0]).is_some_and(|it| matches!(it.op, Op::Alloca(..)));
                    is_alloca.then(|| push_bounded(&mut future.ending, object));
                }
                (_, Footprint::At(location)) if let Some(write) = describe(context, body, inst, &location) => {
                    if future.overwrites(&write) {
                        is_changed |= dead.insert(inst);
                        continue;
                    }
                    if let Some(kept) = shorten(context, body, inst, &future, &write) {
                        (shortened[inst], is_changed) = (Some(kept), true);
                    }
                    push_bounded(&mut future.writes, write);
                }
                _ => {}
            }
            let read = aliases.reads(body, instruction);
            if !matches!(read, Footprint::Nothing) {
                future.writes.retain_mut(|write| {
                    let is_near = aliases.may_touch(body, &read, &write.location.without_metadata());
                    write.relies_on_metadata |= is_near;
                    !is_near || !aliases.may_touch(body, &read, &write.location)
                });
                future.ending.retain(|object| !aliases.may_touch(body, &read, object));
            }
        }
        futures[block] = future;
    }
    if is_changed {
        apply(ctx, &dead, &shortened);
    }
    is_changed
}

fn describe(context: &Context, body: &Body, inst: Inst, location: &Location) -> Option<Write> {
    let size = location.size? as i64;
    let mut write = Write {
        location: location.clone(),
        mask: None,
        ranges: SmallVec::from_elem(0..size, 1),
        relies_on_metadata: false,
    };
    if body[inst].intrinsic() == Some(MaskedStore) {
        let (ty, mask) = (body.value_type(context, body[inst].operands[0]), *body[inst].arguments(context).last()?);
        let (lanes, bits) = (context.member_count(ty), context.bit_size(context.scalar_type(ty)));
        (lanes > 0 && bits.is_multiple_of(8)).then_some(())?;
        let lane = |lane| context.int_value(context.constant_member(mask.as_constant()?, lane)?.into());
        match (0..lanes).map(lane).collect::<Option<Vec<_>>>() {
            None => write.mask = Some(mask),
            Some(flags) => {
                let starts = (0..size).step_by(bits as usize / 8).zip(flags).filter(|lane| lane.1 == 1);
                write.ranges = starts.map(|(start, _)| start..start + bits as i64 / 8).collect();
            }
        }
    }
    Some(write)
}

/// The bytes of a fill or copy that must stay, if they are fewer. Its pointers keep their alignment.
fn shorten(context: &Context, body: &Body, inst: Inst, future: &Future, write: &Write) -> Option<Range<i64>> {
    matches!(body[inst].intrinsic(), Some(Memset | Memcpy)).then_some(())?;
    let align = transfer_align(context, &body[inst], 0).max(transfer_align(context, &body[inst], 1));
    let whole = write.ranges[0].clone();
    let kept = future.surviving(&write.location, whole.clone());
    let kept = kept.start & -(align.bytes() as i64)..whole.end.min(align.round_up(kept.end as u64) as i64);
    (kept != whole).then_some(kept)
}

fn apply(ctx: &mut FunctionContext<'_>, dead: &InstSet, shortened: &SecondaryMap<Inst, Option<Range<i64>>>) {
    ctx.edit(super::slots::is_memory_operation, |builder, inst| {
        if let Some(kept) = &shortened[inst] {
            let pointers = if builder.body[inst].intrinsic() == Some(Memset) { 1 } else { 2 };
            for index in 0..pointers {
                let (pointer, offset) = (builder.body[inst].operands[index], builder.int(Type::I64, kept.start as u64));
                builder.body[inst].operands[index] = builder.offset_pointer(pointer, offset);
            }
            builder.body[inst].operands[2] =
                builder.int_like(builder.body[inst].operands[2], (kept.end - kept.start) as u64);
        }
        if dead.contains(inst) { Outcome::Remove } else { Outcome::Keep }
    });
}
