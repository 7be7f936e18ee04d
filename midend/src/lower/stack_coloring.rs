//! `stack-coloring`: lets variables whose lifetimes never overlap share scratch.
//!
//! A variable may be live from each `lifetime.start` to the next `lifetime.end`, and two variables interfere if one
//! starts while the other may be live. Largest first, each variable takes the lowest offset at which it overlaps none
//! that it interferes with. They all become parts of one `alloca`, so later passes know that they may overlap.

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{LifetimeEnd, LifetimeStart};
use wavesmith_frontend::ir::{Align, Block, Body, Declarations, Inst, Op, Type, address_space};

use crate::Target;
use crate::analysis::Address;
use crate::context::FunctionContext;
use crate::control_flow::fold::taken_successors;
use crate::rewrite::{Outcome, rewrite};

/// The most blocks and markers visited in one function. The variables that are left then keep their own `alloca`s.
const MAX_WORK: usize = 4_000_000;
/// For a checked run, variables of up to this size in all keep their own memory, where one cannot pass for another.
const MAX_UNSHARED_BYTES: u64 = 4096;
/// Scratch is accessed fastest in whole dwords.
const MIN_ALIGNMENT: Align = Align::DWORD;

/// The index of a [`Variable`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot(u32);
entity_impl!(Slot);

struct Variable {
    alloca: Inst,
    size: u64,
    align: Align,
    /// The block of each `lifetime.start`, and its index among that block's markers.
    starts: Vec<(Block, usize)>,
    /// Some marker covers only a part of the variable.
    has_partial_marker: bool,
}

/// A `lifetime.start` or `lifetime.end`.
#[derive(Clone, Copy)]
struct Marker {
    slot: Slot,
    is_start: bool,
}

#[derive(Default)]
struct Lifetimes {
    variables: PrimaryMap<Slot, Variable>,
    markers: SecondaryMap<Block, Vec<Marker>>,
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>, target: &Target) -> Result<()> {
    let (module, body) = (ctx.module, &mut *ctx.body);
    let Some(lifetimes) = Lifetimes::of(module, body) else { return Ok(()) };
    let offsets = lifetimes.assign_offsets(module, body);
    let variables = || offsets.iter().map(|&(slot, offset)| (&lifetimes.variables[slot], offset));
    let size = variables().map(|(variable, offset)| offset + variable.size).max().unwrap_or(0);
    let unshared_size: u64 = variables().map(|(variable, _)| variable.size).sum();
    if size >= unshared_size || module.for_checks && unshared_size <= MAX_UNSHARED_BYTES {
        return Ok(());
    }
    let align = variables().map(|(variable, _)| variable.align).max().unwrap_or_default();
    let mut offset_of: SecondaryMap<Inst, Option<u64>> = SecondaryMap::new();
    for (variable, offset) in variables() {
        offset_of[variable.alloca] = Some(offset);
    }
    if target.optimise {
        // The scheduler may mix the code of one variable's scope with the stores to the next that shares its memory.
        body.forget_debug_operands(|_, operand| operand.as_inst().is_some_and(|alloca| offset_of[alloca].is_some()));
    }
    let mut merged_alloca = None;
    rewrite(
        module,
        body,
        |_, instruction| matches!(instruction.op, Op::Alloca(..)) || is_marker(instruction.op),
        |builder, inst| {
            if is_marker(builder.body[inst].op) {
                return Ok(Outcome::Remove);
            }
            let Some(offset) = offset_of[inst] else { return Ok(Outcome::Keep) };
            let whole = *merged_alloca.get_or_insert_with(|| {
                let op = Op::Alloca(module.array_type(Type::I8, size), align);
                builder.emit(op, module.pointer_type(address_space::PRIVATE), &[builder.i32(1)])
            });
            Ok(Outcome::Replace(builder.offset_pointer(whole, builder.int(Type::I32, offset))))
        },
    )
}

fn is_marker(op: Op) -> bool {
    matches!(op, Op::Intrinsic(LifetimeStart | LifetimeEnd, _))
}

impl Lifetimes {
    /// Collects the variables and their markers. Returns `None` if there is nothing to share, or if some marker's
    /// variable is unknown.
    fn of(module: &Declarations, body: &Body) -> Option<Lifetimes> {
        let mut lifetimes = Lifetimes::default();
        let mut slot_of: SecondaryMap<Inst, Option<Slot>> = SecondaryMap::new();
        for &alloca in &body[body.entry()].insts {
            if let Op::Alloca(ty, align) = body[alloca].op
                && let Some(count) = module.int_value(body[alloca].operands[0])
                && let Ok(size) = u32::try_from(module.alloc_size(ty).saturating_mul(count))
                && module.address_space(body[alloca].ty) == Some(address_space::PRIVATE)
            {
                let size = size.into();
                let align = align.max(MIN_ALIGNMENT);
                let variable = Variable { alloca, size, align, starts: Vec::new(), has_partial_marker: false };
                slot_of[alloca] = Some(lifetimes.variables.push(variable));
            }
        }
        if lifetimes.variables.len() <= 1 {
            return None;
        }
        for marker in body.all_insts().map(|inst| &body[inst]).filter(|instruction| is_marker(instruction.op)) {
            // The older form of the marker gives a size before the pointer.
            let (&pointer, size) = marker.arguments(module).split_last()?;
            let address = Address::of(module, body, pointer);
            if module.is_undefined(address.object) {
                continue;
            }
            let object = address.object.as_inst().filter(|&object| matches!(body[object].op, Op::Alloca(..)))?;
            let Some(slot) = slot_of[object] else { continue };
            let variable = &mut lifetimes.variables[slot];
            let is_whole = size.iter().all(|&size| module.int_value(size) >= Some(variable.size));
            variable.has_partial_marker |= !is_whole || address.constant_offset() != Some(0);
            let markers = &mut lifetimes.markers[marker.parent];
            let is_start = marker.intrinsic() == Some(LifetimeStart);
            if is_start {
                variable.starts.push((marker.parent, markers.len()));
            }
            markers.push(Marker { slot, is_start });
        }
        Some(lifetimes)
    }

    /// The variables that may share memory, each with its offset.
    fn assign_offsets(&self, module: &Declarations, body: &Body) -> Vec<(Slot, u64)> {
        let is_shareable = |variable: &Variable| !variable.starts.is_empty() && !variable.has_partial_marker;
        let mut slots: Vec<Slot> = self.variables.keys().filter(|&slot| is_shareable(&self.variables[slot])).collect();
        slots.sort_by_key(|&slot| Reverse(self.variables[slot].size));
        let neighbours = self.interference(module, body, &mut slots);
        let mut offsets: SecondaryMap<Slot, Option<u64>> = SecondaryMap::new();
        let mut placed = Vec::with_capacity(slots.len());
        for slot in slots {
            let range_of = |&other: &Slot| offsets[other].map(|start| (start, start + self.variables[other].size));
            let mut taken: Vec<(u64, u64)> = neighbours[slot].iter().filter_map(range_of).collect();
            taken.sort_unstable();
            let Variable { size, align, .. } = self.variables[slot];
            let mut offset = 0;
            for (start, end) in taken {
                if start < offset + size {
                    offset = offset.max(align.round_up(end));
                }
            }
            offsets[slot] = Some(offset);
            placed.push((slot, offset));
        }
        placed
    }

    /// Builds the interference graph by following each variable from its starts to its ends. The variables that are not
    /// reached within [`MAX_WORK`] are removed from `slots`.
    fn interference(&self, module: &Declarations, body: &Body, slots: &mut Vec<Slot>) -> SecondaryMap<Slot, Vec<Slot>> {
        let mut neighbours: SecondaryMap<Slot, Vec<Slot>> = SecondaryMap::new();
        let mut last_visitor: SecondaryMap<Block, Option<Slot>> = SecondaryMap::new();
        let mut work = 0;
        slots.retain(|&slot| {
            if work > MAX_WORK {
                return false;
            }
            let mut pending: Vec<_> = self.variables[slot].starts.iter().map(|&(block, at)| (block, at + 1)).collect();
            while let Some((block, first)) = pending.pop() {
                let markers = &self.markers[block][first..];
                // A second start of the variable has a walk of its own.
                let length = markers.iter().take_while(|marker| marker.slot != slot).count();
                for marker in markers[..length].iter().filter(|marker| marker.is_start) {
                    neighbours[slot].push(marker.slot);
                    neighbours[marker.slot].push(slot);
                }
                work += 1 + length;
                if length == markers.len() {
                    let unseen = taken_successors(module, body, block)
                        .iter()
                        .filter(|&&next| last_visitor[next].replace(slot) != Some(slot));
                    pending.extend(unseen.map(|&next| (next, 0)));
                }
            }
            true
        });
        neighbours
    }
}
