//! `sroa`: replaces each `alloca` that is only accessed at constant offsets by SSA values.
//!
//! Accesses that overlap form a group. If they are all alike the group is one variable. Otherwise it is cut into equal
//! pieces, none wider than an element of any access, so that poison in one element never spreads to another.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Access, Builder, ConstantKind, Context, Inst, Op, Type, Value};

use super::slots::{Slot, Slots, UseKind, expand_blocks, is_memory_operation, is_plain, reinterpret};
use crate::context::FunctionContext;
use crate::dead_code;
use crate::optimise::ssa::Variables;
use crate::rewrite::Outcome;

/// Each round frees the slots whose addresses were kept in those of the round before.
const MAX_ROUNDS: usize = 6;
/// The most variables that the start of a lifetime resets.
const MAX_RESET: usize = 64;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    (0..MAX_ROUNDS).take_while(|_| promote(ctx)).count() > 0
}

fn is_candidate(slot: &&Slot) -> bool {
    slot.is_understood && !slot.has_variable_index()
}

struct Plan {
    variables: Variables,
    /// Each variable's address and type.
    pieces: Vec<(Value, Type)>,
    /// The pieces that each access covers.
    covered: SecondaryMap<Inst, Option<Range<usize>>>,
}

fn promote(ctx: &mut FunctionContext<'_>) -> bool {
    let context = ctx.module;
    let mut survey = Slots::new(context, ctx.body);
    let has_expanded = expand_blocks(ctx, survey.slots.iter().filter(is_candidate).map(|slot| (slot, slot.ty)));
    if has_expanded {
        survey = Slots::new(context, ctx.body);
    }
    let mut plan = Plan { variables: Variables::new(ctx.body), pieces: Vec::new(), covered: SecondaryMap::new() };
    if survey.slots.iter().filter(is_candidate).filter(|slot| plan.add(context, slot).is_some()).count() == 0 {
        return has_expanded;
    }
    ctx.edit(is_memory_operation, |builder, inst| match plan.covered[inst].clone() {
        Some(range) => access_pieces(builder, inst, &plan.pieces[range]),
        None => Outcome::Keep,
    });
    plan.variables.promote(ctx);
    dead_code::sweep(ctx.body);
    true
}

impl Plan {
    /// Cuts a slot into variables, unless it overlays types that cannot be cut.
    fn add(&mut self, context: &Context, slot: &Slot) -> Option<()> {
        let mut accesses: Vec<(u64, Type, Inst)> = Vec::with_capacity(slot.uses.len());
        for each in &slot.uses {
            match each.kind {
                UseKind::Typed(ty) => accesses.push((each.place.offset as u64, ty, each.inst)),
                UseKind::Lifetime => {}
                _ => return None,
            }
        }
        accesses.sort_by_key(|access| access.0);
        let mut end = 0;
        let groups = accesses.chunk_by(|access, next| {
            end = end.max(access.0 + context.store_size(access.1));
            next.0 < end
        });
        let groups: Vec<_> = groups.map(|group| Some((group, piece_type(context, group)?))).collect::<Option<_>>()?;
        let first_of_slot = self.pieces.len();
        for (group, piece) in groups {
            let (start, size, first) = (group[0].0, context.store_size(piece), self.pieces.len());
            for &(offset, ty, inst) in group {
                let index = |offset| first + ((offset - start) / size) as usize;
                let range = index(offset)..index(offset + context.store_size(ty));
                while self.pieces.len() < range.end {
                    self.pieces.push((self.variables.add(piece), piece));
                }
                self.covered[inst] = Some(range);
            }
        }
        for marker in slot.uses.iter().filter(|each| each.kind == UseKind::Lifetime) {
            let is_whole = marker.place.offset == 0 && self.pieces.len() - first_of_slot <= MAX_RESET;
            self.covered[marker.inst] = Some(if is_whole { first_of_slot..self.pieces.len() } else { 0..0 });
        }
        Some(())
    }
}

fn piece_type(context: &Context, group: &[(u64, Type, Inst)]) -> Option<Type> {
    let (start, first, _) = group[0];
    if group.iter().all(|&(offset, ty, _)| offset == start && context.same_type(ty, first)) {
        return Some(first);
    }
    let elements = || group.iter().map(|access| context.scalar_type(access.1));
    let sizes =
        elements().map(|element| context.store_size(element)).chain(group.iter().map(|access| access.0 - start));
    let size = 1 << sizes.fold(8, |all, size| all | size).trailing_zeros();
    let is_cuttable = |ty| is_plain(context, ty) || context.int_bits(ty).is_some_and(|bits| bits % 8 == 0);
    let natural = elements().find(|&element| context.store_size(element) == size);
    group.iter().all(|access| is_cuttable(access.1)).then(|| natural.unwrap_or(context.int_type(8 * size as u32)))
}

fn access_pieces(builder: &mut Builder<'_>, inst: Inst, pieces: &[(Value, Type)]) -> Outcome {
    let (context, instruction) = (builder.context, &builder.body[inst]);
    let vector = || context.vector_type(pieces[0].1, pieces.len() as u32);
    match instruction.op {
        Op::Load(_) => {
            let ty = instruction.ty;
            let mut read = |&(variable, ty): &(Value, Type)| builder.load(ty, variable, Access::default());
            let whole = match pieces {
                [only] => read(only),
                _ => {
                    let members: Vec<Value> = pieces.iter().map(read).collect();
                    builder.assemble(vector(), &members)
                }
            };
            return Outcome::Replace(reinterpret(builder, whole, ty));
        }
        Op::Store(_) => {
            let value = instruction.operands[0];
            let whole = reinterpret(builder, value, if let [only] = pieces { only.1 } else { vector() });
            for (index, &(variable, _)) in (0..).zip(pieces) {
                let member = if pieces.len() == 1 { whole } else { builder.extract(whole, index) };
                builder.store(member, variable, Access::default());
            }
        }
        // Forgetting the old contents spares a variable declared in a loop its phis. The older form of the marker
        // gives a size, which may be of a part only.
        Op::Intrinsic(Intrinsic::LifetimeStart, _) if instruction.operands.len() == 1 => {
            for &(variable, ty) in pieces {
                builder.store(context.constant(ty, ConstantKind::Undef).into(), variable, Access::default());
            }
        }
        _ => {}
    }
    Outcome::Remove
}
