//! `find-scalar-loads`: finds the loads that may go through the scalar cache. That cache does not see vector stores, so
//! a load qualifies if its address is uniform and nothing can have written its memory since the launch.
//!
//! The control flow must be structured. Only then does a path in the graph lead to a block from everything that the
//! wave has run before it.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Properties;
use wavesmith_frontend::ir::{Block, Body, Declarations, Instruction, Op, Symbol, address_space};

use super::kernel_arguments::KernelArgumentLayout;
use crate::analysis::{InstSet, Uniformity, underlying_object};
use crate::context::FunctionContext;

pub(crate) fn run(
    ctx: &FunctionContext<'_>,
    uniformity: &Uniformity,
    kernel_arguments: &KernelArgumentLayout,
) -> InstSet {
    let (module, body) = (ctx.module, &*ctx.body);
    let mut scalar_loads = InstSet::default();
    // These loads are scalar unless a write can come before their block.
    let mut undecided = Vec::new();
    let mut blocks_after_write: Vec<Block> = Vec::new();
    for &block in &body.layout {
        let mut is_written = false;
        for &inst in &body[block].insts {
            let instruction = &body[inst];
            match instruction.op {
                Op::Load(access) if access.is_simple() => {
                    let address = instruction.operands[0];
                    match module.address_space(body.value_type(module, address)) {
                        _ if uniformity.is_divergent(inst) => {}
                        Some(address_space::CONSTANT | address_space::CONSTANT_32BIT) => {
                            scalar_loads.insert(inst);
                        }
                        Some(address_space::GLOBAL) if is_never_written(ctx, kernel_arguments, instruction) => {
                            scalar_loads.insert(inst);
                        }
                        Some(address_space::GLOBAL) if !is_written => undecided.push(inst),
                        _ => {}
                    }
                }
                _ => is_written = is_written || may_change_global_memory(module, body, instruction),
            }
        }
        if is_written {
            blocks_after_write.extend(body.successors(block));
        }
    }
    // In any other function, a caller may have written the memory already.
    if module[ctx.function].is_kernel() && !undecided.is_empty() {
        let mut is_clobbered = SecondaryMap::<Block, bool>::new();
        while let Some(block) = blocks_after_write.pop() {
            if !is_clobbered[block] {
                is_clobbered[block] = true;
                blocks_after_write.extend(body.successors(block));
            }
        }
        for load in undecided.into_iter().filter(|&load| !is_clobbered[body[load].parent]) {
            scalar_loads.insert(load);
        }
    }
    scalar_loads
}

/// Whether a later load of global memory may see something new. An acquire counts, since it makes other waves' writes
/// visible.
fn may_change_global_memory(module: &Declarations, body: &Body, instruction: &Instruction) -> bool {
    match (instruction.op, instruction.memory_access()) {
        (Op::Call(_) | Op::Fence(..) | Op::VaArg, _) => true,
        (Op::Intrinsic(intrinsic, _), _) => intrinsic.has(Properties::WRITES_MEMORY),
        (_, Some((_, access))) if access.ordering.is_some_and(|ordering| ordering.acquires()) => true,
        (Op::Load(_), _) | (_, None) => false,
        (_, Some((address, _))) => !matches!(
            module.address_space(body.value_type(module, address)),
            Some(address_space::LOCAL | address_space::PRIVATE)
        ),
    }
}

/// Whether the load's metadata or its underlying object shows that nothing writes its memory.
fn is_never_written(ctx: &FunctionContext<'_>, kernel_arguments: &KernelArgumentLayout, load: &Instruction) -> bool {
    let module = ctx.module;
    let has_metadata = |kind| module.attachment(load.metadata, kind).is_some();
    if has_metadata(Symbol::INVARIANT_LOAD) || has_metadata(Symbol::NO_CLOBBER) {
        return true;
    }
    let object = underlying_object(module, ctx.body, load.operands[0]);
    if let Some(global) = module.as_global(object) {
        return module[global].as_variable().is_some_and(|variable| variable.is_constant);
    }
    let Some(index) = kernel_arguments.arguments.iter().position(|argument| argument.value == Some(object)) else {
        return false;
    };
    let has = |name| module.has_attribute(module.function(ctx.function).attributes.parameter(index), name);
    has(Symbol::NOALIAS) && (has(Symbol::READONLY) || has(Symbol::READNONE))
}
