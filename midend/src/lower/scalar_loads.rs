//! Finds the loads that may go through the scalar cache, which does not see vector stores: those at a uniform address
//! whose memory nothing can have written since the launch.
//!
//! Needs structured control flow, in which a path of the graph leads from whatever the wave ran earlier.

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
    // Loads that are scalar unless a write can come before their block.
    let mut undecided = Vec::new();
    let mut after_write: Vec<Block> = Vec::new();
    for &block in &body.layout {
        let mut is_written = false;
        for &inst in &body[block].insts {
            let instruction = &body[inst];
            match instruction.op {
                Op::Load(access) if access.is_simple() => {
                    let address = instruction.operands[0];
                    match module.address_space(body.value_type(module, address)) {
                        _ if uniformity.is_divergent(inst) => {}
                        Some(address_space::CONSTANT | address_space::CONSTANT_32BIT) => _ = scalar_loads.insert(inst),
                        Some(address_space::GLOBAL) if is_never_written(ctx, kernel_arguments, instruction) => {
                            _ = scalar_loads.insert(inst)
                        }
                        Some(address_space::GLOBAL) if !is_written => undecided.push(inst),
                        _ => {}
                    }
                }
                _ => is_written = is_written || may_change_global_memory(module, body, instruction),
            }
        }
        if is_written {
            after_write.extend(body.successors(block));
        }
    }
    if module[ctx.function].is_kernel() && !undecided.is_empty() {
        let mut is_clobbered = SecondaryMap::<Block, bool>::new();
        while let Some(block) = after_write.pop() {
            if !std::mem::replace(&mut is_clobbered[block], true) {
                after_write.extend(body.successors(block));
            }
        }
        undecided
            .into_iter()
            .filter(|&load| !is_clobbered[body[load].parent])
            .for_each(|load| _ = scalar_loads.insert(load));
    }
    scalar_loads
}

/// Acquiring counts, as it shows what others have written.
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

fn is_never_written(ctx: &FunctionContext<'_>, kernel_arguments: &KernelArgumentLayout, load: &Instruction) -> bool {
    let module = ctx.module;
    if module
        .attachments(load.metadata)
        .iter()
        .any(|entry| matches!(entry.0, Symbol::INVARIANT_LOAD | Symbol::NO_CLOBBER))
    {
        return true;
    }
    let object = underlying_object(module, ctx.body, load.operands[0]);
    if let Some(global) = module.as_global(object) {
        return module[global].as_variable().is_some_and(|variable| variable.is_constant);
    }
    kernel_arguments.arguments.iter().position(|argument| argument.value == Some(object)).is_some_and(|index| {
        let has = |name| module.has_attribute(module.function(ctx.function).attributes.parameter(index), name);
        has(Symbol::NOALIAS) && (has(Symbol::READONLY) || has(Symbol::READNONE))
    })
}
