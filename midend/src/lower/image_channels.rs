//! `shrink-image-loads`: takes the channels that nothing reads out of the mask of an image load or sample. The result
//! then needs fewer registers, and less of the texture unit's bandwidth.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::{Intrinsic, ResourceOperation};
use wavesmith_frontend::ir::{Body, Declarations, Inst, Instruction, Op, Type, low_bits};

use crate::context::FunctionContext;

const CHANNELS: u64 = 4;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> Result<()> {
    let (module, body) = (ctx.module, &mut *ctx.body);
    let loads: Vec<Inst> = body.all_insts().filter(|&inst| has_channel_mask(module, &body[inst])).collect();
    if loads.is_empty() {
        return Ok(());
    }
    let readers = find_readers(module, body);
    // The channels are about to move within the results.
    let is_shrunk: FxHashSet<_> = loads.iter().copied().collect();
    body.forget_debug_operands(|_, operand| operand.as_inst().is_some_and(|inst| is_shrunk.contains(&inst)));
    for load in loads {
        let Readers { mut elements, extracts, has_others } = readers[load].clone();
        // Only an `extractelement` can follow an element to a lower place.
        if has_others {
            elements = low_bits(u64::BITS - elements.leading_zeros());
        }
        // The result has the mask's channels in order, without gaps.
        let mask = module.int_value(body[load].operands[0]).expect("the verifier has checked that it is a constant");
        let channels = (0..CHANNELS).filter(|channel| mask >> channel & 1 == 1);
        let kept: u64 = channels.enumerate().map(|(element, channel)| (elements >> element & 1) << channel).sum();
        if kept.count_ones() != elements.count_ones() || kept == 0 {
            continue;
        }
        body[load].operands[0] = module.int(Type::I32, kept).into();
        for (extract, element) in extracts {
            let earlier = elements & ((1 << element) - 1);
            body[extract].operands[1] = module.int(Type::I32, earlier.count_ones().into()).into();
        }
    }
    Ok(())
}

/// What reads a short vector.
#[derive(Clone, Default)]
struct Readers {
    /// A bit for each element that may be read.
    elements: u64,
    /// Each `extractelement`, with its element.
    extracts: Vec<(Inst, u64)>,
    has_others: bool,
}

fn find_readers(module: &Declarations, body: &Body) -> SecondaryMap<Inst, Readers> {
    let all = low_bits(CHANNELS as u32);
    let mut readers: SecondaryMap<Inst, Readers> = SecondaryMap::new();
    let mut uses: SecondaryMap<Inst, u32> = SecondaryMap::new();
    for used in body.all_insts().flat_map(|inst| &body[inst].operands).filter_map(|operand| operand.as_inst()) {
        uses[used] += 1;
    }
    // Users mostly come after their operands. `uses` counts those that the walk has yet to see.
    for &user in body.layout.iter().rev().flat_map(|&block| body[block].insts.iter().rev()) {
        let Instruction { op, ref operands, .. } = body[user];
        let element = operands.last().and_then(|&index| module.int_value(index)).filter(|&element| element < CHANNELS);
        let passed_on = if uses[user] == 0 { readers[user].elements } else { all };
        for (position, used) in
            operands.iter().enumerate().filter_map(|(position, value)| Some((position, value.as_inst()?)))
        {
            uses[used] -= 1;
            let readers = &mut readers[used];
            match (op, position, element) {
                (Op::ExtractElement, 0, Some(element)) => {
                    readers.elements |= 1 << element;
                    readers.extracts.push((user, element));
                    continue;
                }
                (Op::InsertElement, 0, Some(element)) => readers.elements |= passed_on & !(1 << element),
                _ => readers.elements = all,
            }
            readers.has_others = true;
        }
    }
    readers
}

/// Whether an instruction reads a vector of channels from an image. A gather does not: its mask names one
/// channel, and its elements are texels.
fn has_channel_mask(module: &Declarations, instruction: &Instruction) -> bool {
    let Some(Intrinsic::Image(image)) = instruction.intrinsic() else { return false };
    matches!(image.operation, ResourceOperation::Load | ResourceOperation::Sample)
        && module.vector_length(instruction.ty).is_some()
}
