//! Finds the accesses through buffer fat pointers whose offsets cannot be negative.
//!
//! Only those may be merged. The later dwords of a wide access that starts below its buffer are out of range, where
//! separate accesses would wrap around into the buffer. A module may say that it does not mind.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic::AmdgcnMakeBufferRsrc;
use wavesmith_frontend::ir::{Inst, Op, Type, Value, address_space};

use crate::analysis::{GepOffset, KnownBits, KnownBitsAnalysis};
use crate::context::FunctionContext;

/// Whether an access that is partly out of bounds may be treated as wholly so. LLVM 22 has a feature for that, and
/// later versions a module flag.
fn has_relaxed_bounds(ctx: &FunctionContext<'_>) -> bool {
    const RELAXED: u64 = 1;
    let mode = ctx.module.module_flag("amdgpu.buffer.oob.mode").and_then(|mode| ctx.module.metadata_int(mode));
    let features = ctx.module.function_attribute(ctx.function, "target-features").unwrap_or_default();
    let last_sign = features.rsplit(',').find_map(|feature| feature.strip_suffix("relaxed-buffer-oob-mode"));
    mode == Some(RELAXED) || last_sign == Some("+")
}

/// Calls `found` with each such access. The blocks must come after their dominators.
pub(super) fn find_non_negative(ctx: &FunctionContext<'_>, mut found: impl FnMut(Inst)) {
    let (module, body) = (ctx.module, &*ctx.body);
    let is_fat_pointer = |ty: Type| module.address_space(ty) == Some(address_space::BUFFER_FAT_POINTER);
    if !body.all_insts().any(|inst| is_fat_pointer(body[inst].ty)) {
        return;
    }
    if has_relaxed_bounds(ctx) {
        return body.all_insts().filter(|&inst| body[inst].memory_access().is_some()).for_each(found);
    }
    let analysis = KnownBitsAnalysis { module, function: ctx.function, body };
    let mut known: SecondaryMap<Inst, KnownBits> = SecondaryMap::new();
    // The highest offset of each pointer that is never negative.
    let mut highest: SecondaryMap<Inst, Option<i32>> = SecondaryMap::new();
    for inst in body.all_insts() {
        let instruction = &body[inst];
        let width_of = |value: Value| module.int_bits(body.value_type(module, value)).filter(|&width| width <= 64);
        let bits_of = |value: Value| match (value.as_inst(), module.int_value(value).zip(width_of(value))) {
            (Some(definition), _) => known[definition],
            (None, constant) => constant.map_or(KnownBits::default(), |(bits, width)| KnownBits::exactly(bits, width)),
        };
        let highest_of = |pointer: Value| highest[pointer.as_inst()?];
        let add_step = |base: Value, offset: GepOffset| {
            let start = highest_of(base)?.checked_add(i32::try_from(offset.bytes).ok().filter(|&bytes| bytes >= 0)?)?;
            offset.terms.into_iter().try_fold(start, |sum, (index, stride)| {
                let (bits, width) = (bits_of(index), width_of(index)?);
                let most = bits.is_non_negative(width).then(|| bits.unsigned_max(width))?;
                sum.checked_add(i32::try_from(most.checked_mul(stride)?).ok()?)
            })
        };
        if instruction.memory_access().is_some_and(|(pointer, _)| highest_of(pointer).is_some()) {
            found(inst);
        } else if let Some(width) = width_of(inst.into()) {
            known[inst] = analysis.of_operation(instruction.into(), width, bits_of).0;
        } else if is_fat_pointer(instruction.ty) {
            highest[inst] = match (instruction.op, &instruction.operands[..]) {
                (Op::Intrinsic(AmdgcnMakeBufferRsrc, _), _) => Some(0),
                (Op::GetElementPtr(source), [base, indices @ ..]) => {
                    add_step(*base, GepOffset::new(module, source, indices))
                }
                _ => None,
            };
        }
    }
}
