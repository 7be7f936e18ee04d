//! `sroa`: replaces each `alloca` that is accessed only at constant offsets by SSA values.
//!
//! Three steps make more of them so, or make them needless: [`read_in_place`] for copies of constants,
//! [`pointer_choices`] for pointers that pass through `select`s and phis, and [`aggregate_values`] for the structs that
//! are values already.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Body, Builder, ConstantKind, Declarations, Inst, Instruction, Op};

use super::alloca_uses::{Alloca, AllocaUses, UseKind, expand_block_accesses, is_memory_operation};
use super::debug_records::{OnlyStore, describe_promoted};
use super::partition::{Partition, TypedAccess};
use super::uninitialised::Uninitialised;
use super::{aggregate_values, pointer_choices, pointer_phis, read_in_place};
use crate::context::FunctionContext;
use crate::dead_code;
use crate::optimise::ssa::Variables;
use crate::rewrite::Outcome;

/// The most rounds of each step. An `alloca` whose address is held in another can be promoted only after that one.
const MAX_ROUNDS: usize = 8;
/// The most variables that a `lifetime.start` resets to `undef`.
const MAX_RESET: usize = 64;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let has_promoted = repeat(ctx, |ctx| {
        let analysis = AllocaUses::new(ctx.module, ctx.body);
        read_in_place::run(ctx, &analysis) || promote(ctx, &analysis) || pointer_choices::run(ctx, &analysis)
    });
    if has_promoted {
        pointer_phis::run(ctx.module, ctx.body);
    }
    repeat(ctx, aggregate_values::run) || has_promoted
}

/// Only promotes, and leaves the control-flow graph as it is.
pub(crate) fn promote_variables(ctx: &mut FunctionContext<'_>) -> bool {
    repeat(ctx, |ctx| promote(ctx, &AllocaUses::new(ctx.module, ctx.body)))
}

/// Repeats a step while it changes something. Returns whether it ever did.
fn repeat(ctx: &mut FunctionContext<'_>, step: impl Fn(&mut FunctionContext<'_>) -> bool) -> bool {
    (0..MAX_ROUNDS).take_while(|_| step(ctx)).count() > 0
}

fn is_candidate(alloca: &&Alloca) -> bool {
    alloca.are_all_uses_known() && alloca.has_fixed_layout()
}

/// What becomes of an instruction that uses a promoted `alloca`.
#[derive(Clone)]
enum Action {
    /// It loads or stores at this offset, in the partition of this index.
    Access {
        partition: usize,
        offset: u64,
    },
    /// It is the `alloca` of the partitions of these indices, or marks their lifetime.
    Lifetime(std::ops::Range<usize>),
    OutOfBounds,
}

/// The variables that will replace the `alloca`s.
struct Plan {
    variables: Variables,
    partitions: Vec<Partition>,
    actions: SecondaryMap<Inst, Option<Action>>,
    /// For each `alloca`, the stores that tell a debugger its contents.
    only_stores: SecondaryMap<Inst, Vec<OnlyStore>>,
}

/// Runs one round of promotion. Returns whether it changed anything.
fn promote(ctx: &mut FunctionContext<'_>, analysis: &AllocaUses) -> bool {
    let context = ctx.module;
    if context.for_checks && keep_overruns(ctx.body, analysis) {
        return true;
    }
    let has_expanded =
        expand_block_accesses(ctx, analysis.allocas.iter().filter(is_candidate).map(|alloca| (alloca, alloca.ty)));
    let fresh = has_expanded.then(|| AllocaUses::new(context, ctx.body));
    let mut plan = Plan {
        variables: Variables::new(ctx.body),
        partitions: Vec::new(),
        actions: SecondaryMap::new(),
        only_stores: SecondaryMap::new(),
    };
    let mut has_promotable = false;
    for alloca in fresh.as_ref().unwrap_or(analysis).allocas.iter().filter(is_candidate) {
        has_promotable |= plan.add(context, ctx.body, alloca).is_some();
    }
    if !has_promotable {
        return has_expanded;
    }
    let is_wanted = |instruction: &Instruction| {
        is_memory_operation(instruction) || context.for_checks && matches!(instruction.op, Op::Alloca(..))
    };
    describe_promoted(context, ctx.body, &plan.only_stores);
    ctx.edit(is_wanted, |builder, inst| plan.rewrite(builder, inst));
    plan.variables.promote(ctx);
    dead_code::sweep(ctx.body);
    true
}

/// Makes each access past the end of an `alloca` volatile, so that no pass drops it. Returns whether there was one.
fn keep_overruns(body: &mut Body, analysis: &AllocaUses) -> bool {
    let mut has_overrun = false;
    for usage in analysis.allocas.iter().flat_map(|alloca| &alloca.uses) {
        if let (UseKind::OutOfBounds, Op::Load(access) | Op::Store(access)) = (usage.kind, &mut body[usage.inst].op) {
            access.volatile = true;
            has_overrun = true;
        }
    }
    has_overrun
}

/// The store among the accesses to a partition, if there is just one.
fn only_store(context: &Declarations, body: &Body, accesses: &[TypedAccess]) -> Option<OnlyStore> {
    let mut stores = accesses.iter().filter(|access| matches!(body[access.inst].op, Op::Store(_)));
    let store = stores.next().filter(|_| stores.next().is_none())?;
    let bytes = store.offset..store.offset + context.store_size(store.ty);
    Some(OnlyStore { bytes, value: body[store.inst].operands[0] })
}

impl Plan {
    /// Splits an `alloca` into variables. Returns `None`, and adds nothing, if it overlays types that cannot be split.
    fn add(&mut self, context: &Declarations, body: &Body, alloca: &Alloca) -> Option<()> {
        let mut accesses: Vec<TypedAccess> = Vec::with_capacity(alloca.uses.len());
        for usage in &alloca.uses {
            match usage.kind {
                UseKind::Typed(ty) => {
                    accesses.push(TypedAccess { offset: usage.pointer.offset as u64, ty, inst: usage.inst });
                }
                UseKind::Lifetime | UseKind::OutOfBounds => {}
                _ => return None,
            }
        }
        accesses.sort_by_key(|access| access.offset);
        let mut end = 0;
        let overlapping = accesses.chunk_by(|access, next| {
            end = end.max(access.offset + context.store_size(access.ty));
            next.offset < end
        });
        let partitions: Vec<_> = overlapping
            .map(|accesses| Some((accesses, Partition::new(context, body, accesses)?)))
            .collect::<Option<_>>()?;
        let first = self.partitions.len();
        let contents = Uninitialised::of(context, body, alloca);
        let initial = |bytes| contents.of_bytes(context, alloca.ty, bytes);
        for (accesses, mut partition) in partitions {
            partition.add_variables(context, accesses, &mut self.variables, initial);
            for access in accesses {
                self.actions[access.inst] =
                    Some(Action::Access { partition: self.partitions.len(), offset: access.offset });
            }
            self.partitions.push(partition);
            if !body.debug_records.is_empty() {
                self.only_stores[alloca.alloca].extend(only_store(context, body, accesses));
            }
        }
        let is_small = self.partitions[first..].iter().map(Partition::variable_count).sum::<usize>() <= MAX_RESET;
        self.actions[alloca.alloca] = Some(Action::Lifetime(first..self.partitions.len()));
        for usage in &alloca.uses {
            let marked = if usage.pointer.offset == 0 && is_small { first..self.partitions.len() } else { 0..0 };
            match usage.kind {
                UseKind::Lifetime => self.actions[usage.inst] = Some(Action::Lifetime(marked)),
                UseKind::OutOfBounds => self.actions[usage.inst] = Some(Action::OutOfBounds),
                _ => {}
            }
        }
        Some(())
    }

    /// Rewrites a load, a store or the start of a lifetime as accesses to variables.
    fn rewrite(&self, builder: &mut Builder<'_>, inst: Inst) -> Outcome {
        let Some(action) = &self.actions[inst] else { return Outcome::Keep };
        let instruction = &builder.body[inst];
        let ty = instruction.ty;
        match (action, instruction.op) {
            (&Action::Access { partition, offset }, Op::Load(_)) => {
                return Outcome::Replace(self.partitions[partition].load(builder, offset, ty));
            }
            (&Action::Access { partition, offset }, _) => {
                self.partitions[partition].store(builder, offset, instruction.operands[0]);
            }
            (Action::OutOfBounds, Op::Load(_)) => {
                return Outcome::Replace(builder.context.constant(ty, ConstantKind::Undef).into());
            }
            // Resetting to `undef` means that a variable declared in a loop needs no phi in the loop's header. The
            // older form of the marker has a size, which may cover only a part, so it resets nothing.
            (Action::Lifetime(marked), op @ (Op::Alloca(..) | Op::Intrinsic(Intrinsic::LifetimeStart, _)))
                if instruction.operands.len() == 1 =>
            {
                for partition in &self.partitions[marked.clone()] {
                    partition.reset(builder);
                }
                if matches!(op, Op::Alloca(..)) {
                    return Outcome::Keep;
                }
            }
            _ => {}
        }
        Outcome::Remove
    }
}
