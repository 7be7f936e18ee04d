//! `licm`: hoists each loop-invariant instruction out of as many loops as it can.
//!
//! A load is hoisted if nothing in the loop may write its memory, and it either cannot fault or was sure to run anyway.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Block, Body, Declarations, Inst, Instruction, Linkage, Op};

use super::{LoopEdges, simplified_loops};
use crate::analysis::{AliasAnalysis, Effects, Footprint, Location, Loop, LoopNest};
use crate::context::FunctionContext;
use crate::optimise::drop_position_dependent_facts;

/// In a loop with more writes than this, only loads of constant memory move.
const MAX_WRITES: usize = 64;
/// No instruction leaves more loops than this at once, which keeps the pass linear.
const MAX_LOOPS: usize = 32;
const DISPATCH_PACKET_BYTES: u64 = 64;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let Some(nest) = simplified_loops(ctx).filter(|_| !ctx.has_attribute("strictfp")) else { return false };
    let (module, body) = (ctx.module, &mut *ctx.body);
    let aliases = AliasAnalysis::new(module, ctx.function, body);
    let writes = writes_of_loops(&aliases, body, &nest);
    let mut is_changed = false;
    for &block in &nest.order {
        let Some(innermost) = nest.innermost_loop(block) else { continue };
        // The header runs whenever the loop is entered, up to the first call that might not return.
        let mut is_sure_to_run = nest.loops[innermost].header == block;
        let mut insts = std::mem::take(&mut body[block].insts);
        insts.retain(|&inst| {
            let instruction = &body[inst];
            is_sure_to_run &=
                !matches!(instruction.op, Op::Call(_) | Op::Intrinsic(..)) || !instruction.has_side_effects();
            let read = match instruction.op {
                Op::Load(_) if let Footprint::At(location) = aliases.reads(body, instruction) => Some(location),
                _ if Effects::of(module, instruction).may_speculate() && !is_source_modifier(instruction) => None,
                _ => return true,
            };
            let may_hoist_from = |&loop_id: &Loop| {
                let is_outside = |used: Inst| !nest.contains(loop_id, body[used].parent);
                instruction.operands.iter().filter_map(|operand| operand.as_inst()).all(is_outside)
                    && read.as_ref().is_none_or(|read| {
                        let is_safe = is_sure_to_run && loop_id == innermost || cannot_fault(module, body, read);
                        let is_unclobbered =
                            |writes: &Vec<Footprint>| !writes.iter().any(|write| aliases.may_touch(body, write, read));
                        is_safe && (aliases.is_invariant(read) || writes[loop_id].as_ref().is_some_and(is_unclobbered))
                    })
            };
            let around = std::iter::successors(Some(innermost), |&loop_id| nest.loops[loop_id].parent);
            let Some(outermost) = around.take(MAX_LOOPS).take_while(may_hoist_from).last() else { return true };
            drop_position_dependent_facts(module, &mut body[inst]);
            move_to_end(body, inst, LoopEdges::of(&nest, outermost).preheader);
            is_changed = true;
            false
        });
        body[block].insts = insts;
    }
    is_changed
}

/// Whether an instruction becomes a source modifier of its users. It is free there, and hoisting it would cost a
/// register.
fn is_source_modifier(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::FNeg | Op::Intrinsic(Intrinsic::Fabs, _))
}

fn move_to_end(body: &mut Body, inst: Inst, block: Block) {
    let end = body[block].insts.len() - 1;
    body[inst].parent = block;
    body[block].insts.insert(end, inst);
}

/// The footprints of each loop's writes, or `None` if there are more than [`MAX_WRITES`].
fn writes_of_loops(
    aliases: &AliasAnalysis<'_>,
    body: &Body,
    nest: &LoopNest,
) -> SecondaryMap<Loop, Option<Vec<Footprint>>> {
    let mut writes: SecondaryMap<Loop, Option<Vec<Footprint>>> = SecondaryMap::with_default(Some(Vec::new()));
    for inst in body.all_insts().filter(|&inst| body[inst].has_side_effects()) {
        let Some(innermost) = nest.innermost_loop(body[inst].parent) else { continue };
        let footprint = aliases.writes(body, &body[inst]);
        let mut around = Some(innermost).filter(|_| !matches!(footprint, Footprint::Nothing));
        // If a loop has too many writes, so have the loops around it.
        while let Some(loop_id) = around
            && let Some(list) = &mut writes[loop_id]
        {
            if list.len() == MAX_WRITES {
                writes[loop_id] = None;
            } else {
                list.push(footprint.clone());
            }
            around = nest.loops[loop_id].parent;
        }
    }
    writes
}

/// Whether a location lies within an object that is always there: a global variable, or the dispatch packet.
fn cannot_fault(module: &Declarations, body: &Body, location: &Location) -> bool {
    let object = location.address.object;
    let size = match (module.as_global(object).map(|global| &module[global]), body.definition(object)) {
        (Some(global), _) if global.as_variable().is_some() && global.linkage != Linkage::ExternWeak => {
            module.alloc_size(global.value_type)
        }
        (_, Some(source)) if source.intrinsic() == Some(Intrinsic::AmdgcnDispatchPtr) => DISPATCH_PACKET_BYTES,
        _ => return false,
    };
    location.address.constant_offset().zip(location.size).is_some_and(|(offset, length)| offset + length <= size)
}
