//! The scalar ALU's arithmetic, as pure functions of the operands.

use wavesmith_isa::{
    Flags, Format, Instruction, NumberKind, Opcode, Opcode::*, OperandInfo, Register, Semantics, Target,
};

use crate::registers::{Source, real_register, written_exec};
use crate::row::whole_quads;
use crate::shadow::{PoisonFill, Shadowed, is_mostly_poison};

/// What an instruction can read. An operand of 32 bits is zero-extended.
#[derive(Clone, Copy)]
struct Inputs {
    first: u64,
    /// The second source or, for instructions that have none, `exec` or the immediate.
    second: u64,
    destination: u64,
    scc: bool,
    /// The widths of the result and of the first source.
    bits: u32,
    source_bits: u32,
}

/// The result, and SCC for those that write it.
pub type Outputs = (u64, bool);

/// A scalar instruction's operands sorted by their role.
pub struct ScalarOperation {
    opcode: Opcode,
    pub flags: Flags,
    /// The first source, the second source, and the destination's old value.
    pub sources: [Source; 3],
    pub destination: Option<Register>,
    /// The part of `exec` that the instruction writes, if it does so implicitly.
    pub exec: Register,
    bits: u32,
    source_bits: u32,
}

impl ScalarOperation {
    /// Gives `None` for an instruction that is not arithmetic.
    pub fn new(instruction: &Instruction, target: &Target) -> Option<Self> {
        let (opcode, info, immediate) =
            (instruction.opcode, instruction.opcode.info(), instruction.modifiers.immediate);
        let source = |at: usize| info.uses.get(at).map(|slot| Source::new(instruction.uses[at], slot.value_type));
        let exec = written_exec(instruction, target);
        let implicit_second = match info.format {
            _ if opcode.has(Flags::WRITES_EXEC) => Source::Register(exec),
            // An unsigned comparison does not sign-extend its immediate.
            Format::Sopk if matches!(info.semantics, Semantics::Compare(comparison) if comparison.kind == NumberKind::Unsigned) => {
                Source::Constant(immediate.into())
            }
            _ => Source::Constant(immediate as i16 as u32 as u64),
        };
        let destination = real_register(instruction.defs[0]);
        let old = destination.filter(|_| opcode.has(Flags::READS_DESTINATION)).map(Source::Register);
        let bits = |slots: &[OperandInfo]| if slots.first().is_some_and(|slot| slot.dwords > 1) { 64 } else { 32 };
        let zero = Source::Constant(0);
        let operation = Self {
            opcode,
            flags: info.flags,
            sources: [source(0).unwrap_or(zero), source(1).unwrap_or(implicit_second), old.unwrap_or(zero)],
            destination,
            exec,
            bits: bits(info.defs),
            source_bits: bits(info.uses),
        };
        operation.try_with([Shadowed::default(); 4], PoisonFill::Actual).map(|_| operation)
    }

    /// Computes the outputs from the three sources and SCC.
    #[inline(always)]
    pub fn evaluate(&self, [first, second, destination, scc]: [u64; 4]) -> Option<Outputs> {
        let Self { bits, source_bits, .. } = *self;
        compute(self.opcode, Inputs { first, second, destination, scc: scc != 0, bits, source_bits })
    }

    #[inline(never)]
    fn try_with(&self, operands: [Shadowed<u64>; 4], fill: PoisonFill) -> Option<Outputs> {
        self.evaluate(operands.map(|operand| fill.of(operand)))
    }

    /// Finds the poison of the result and of SCC.
    #[cold]
    pub fn find_poison(&self, operands: [Shadowed<u64>; 4], (result, scc): Outputs) -> Outputs {
        let is_comparison = matches!(self.opcode.semantics(), Semantics::Compare(_));
        let is_unsure =
            is_comparison && operands.iter().any(|operand| is_mostly_poison(operand.poison, self.source_bits));
        let others = PoisonFill::OTHERS.into_iter().filter_map(|fill| self.try_with(operands, fill));
        others.fold((0, is_unsure), |poison, other| (poison.0 | other.0 ^ result, poison.1 | other.1 ^ scc))
    }
}

#[inline(always)]
fn compute(opcode: Opcode, inputs: Inputs) -> Option<Outputs> {
    if let Some(result) = bitwise(opcode, inputs) {
        Some((result, result != 0))
    } else if let Some(holds) = comparison(opcode, inputs) {
        Some((0, holds))
    } else {
        arithmetic(opcode, inputs)
    }
}

/// Computes the moves, and the instructions whose SCC is a carry, an overflow or a choice.
#[inline(always)]
fn arithmetic(opcode: Opcode, Inputs { first, second, destination, scc, .. }: Inputs) -> Option<Outputs> {
    let signed_first = i64::from(first as i32);
    let signed_second = i64::from(second as i32);
    let carrying = |wide: u64| (wide & 0xffff_ffff, wide >> 32 != 0);
    let overflowing = |wide: i64| (u64::from(wide as u32), i32::try_from(wide).is_err());
    let choosing = |takes_first: bool| (if takes_first { first } else { second }, takes_first);
    Some(match opcode {
        SMovB32 | SMovB64 => (first, false),
        SMovkI32 => (second, false),
        SCmovB32 | SCmovB64 => (if scc { first } else { destination }, false),
        SCmovkI32 => (if scc { second } else { destination }, false),
        SCselectB32 | SCselectB64 => choosing(scc),
        SAddU32 | SAddcU32 => carrying(first + second + u64::from(scc)),
        SSubU32 | SSubbU32 => carrying(first.wrapping_sub(second + u64::from(scc))),
        SAddI32 => overflowing(signed_first + signed_second),
        SSubI32 => overflowing(signed_first - signed_second),
        SAddkI32 => overflowing(i64::from(destination as i32) + signed_second),
        SAddNcU64 => (first.wrapping_add(second), false),
        SSubNcU64 => (first.wrapping_sub(second), false),
        SMulU64 => (first.wrapping_mul(second), false),
        SMulI32 => carrying(first * second),
        SMulkI32 => carrying(destination * second),
        SMulHiU32 => carrying((first * second) >> 32),
        SMulHiI32 => overflowing((signed_first * signed_second) >> 32),
        SLshl1AddU32 => carrying((first << 1) + second),
        SLshl2AddU32 => carrying((first << 2) + second),
        SLshl3AddU32 => carrying((first << 3) + second),
        SLshl4AddU32 => carrying((first << 4) + second),
        SMinI32 => choosing(signed_first < signed_second),
        SMinU32 => choosing(first < second),
        SMaxI32 => choosing(signed_first > signed_second),
        SMaxU32 => choosing(first > second),
        _ => return None,
    })
}

/// Computes the instructions whose SCC, if they write it, says that the result is not zero.
#[inline(always)]
fn bitwise(opcode: Opcode, Inputs { first, second, destination, bits, source_bits, .. }: Inputs) -> Option<u64> {
    let shift = second as u32 & (bits - 1);
    let signed = (first << (64 - source_bits)) as i64 >> (64 - source_bits);
    let low_bits = |count: u32| u64::MAX.checked_shl(count).map_or(u64::MAX, |high| !high);
    let position = |found: u32| if found < source_bits { u64::from(found) } else { u64::MAX };
    let field_width = (second as u32 >> 16 & 127).min(64);
    let quads = || (0..16).filter(|quad| first >> (4 * quad) & 15 != 0);
    let result = match opcode {
        SAndB32 | SAndB64 | SAndSaveexecB32 | SAndSaveexecB64 => first & second,
        SOrB32 | SOrB64 | SOrSaveexecB32 | SOrSaveexecB64 => first | second,
        SXorB32 | SXorB64 | SXorSaveexecB32 | SXorSaveexecB64 => first ^ second,
        SAndn2B32 | SAndn2B64 | SAndn2SaveexecB32 | SAndn2SaveexecB64 | SAndn2WrexecB32 | SAndn2WrexecB64 => {
            first & !second
        }
        SOrn2B32 | SOrn2B64 | SOrn2SaveexecB32 | SOrn2SaveexecB64 => first | !second,
        SAndn1SaveexecB32 | SAndn1SaveexecB64 | SAndn1WrexecB32 | SAndn1WrexecB64 => !first & second,
        SOrn1SaveexecB32 | SOrn1SaveexecB64 => !first | second,
        SNandB32 | SNandB64 | SNandSaveexecB32 | SNandSaveexecB64 => !(first & second),
        SNorB32 | SNorB64 | SNorSaveexecB32 | SNorSaveexecB64 => !(first | second),
        SXnorB32 | SXnorB64 | SXnorSaveexecB32 | SXnorSaveexecB64 => !(first ^ second),
        SNotB32 | SNotB64 => !first,
        SLshlB32 | SLshlB64 => first << shift,
        SLshrB32 | SLshrB64 => first >> shift,
        SAshrI32 | SAshrI64 => (signed >> shift) as u64,
        SBfmB32 | SBfmB64 => low_bits(first as u32 & (bits - 1)) << shift,
        SBfeU32 | SBfeU64 => first >> shift & low_bits(field_width),
        SBfeI32 | SBfeI64 if field_width == 0 => 0,
        SBfeI32 | SBfeI64 => (signed >> shift << (64 - field_width) >> (64 - field_width)) as u64,
        SAbsI32 => signed.unsigned_abs(),
        SAbsdiffI32 => (first as i32).wrapping_sub(second as i32).unsigned_abs().into(),
        SPackLlB32B16 => first & 0xffff | second << 16,
        SPackLhB32B16 => first & 0xffff | second & 0xffff_0000,
        SPackHlB32B16 => first >> 16 | second << 16,
        SPackHhB32B16 => first >> 16 | second & 0xffff_0000,
        SBrevB32 | SBrevB64 => first.reverse_bits() >> (64 - bits),
        SBcnt0I32B32 | SBcnt0I32B64 => (source_bits - first.count_ones()).into(),
        SBcnt1I32B32 | SBcnt1I32B64 => first.count_ones().into(),
        SFf0I32B32 | SFf0I32B64 => position(first.trailing_ones()),
        SFf1I32B32 | SFf1I32B64 => position(first.trailing_zeros()),
        SFlbitI32B32 | SFlbitI32B64 => position(first.leading_zeros() - (64 - source_bits)),
        SFlbitI32 | SFlbitI32I64 => position((signed ^ signed >> 63).leading_zeros() - (64 - source_bits)),
        SSextI32I8 => first as i8 as u64,
        SSextI32I16 => first as i16 as u64,
        SBitset0B32 | SBitset0B64 => destination & !(1 << (first as u32 & (bits - 1))),
        SBitset1B32 | SBitset1B64 => destination | 1 << (first as u32 & (bits - 1)),
        SWqmB32 | SWqmB64 => whole_quads(first),
        SQuadmaskB32 | SQuadmaskB64 => quads().map(|quad| 1 << quad).sum(),
        SBitreplicateB64B32 => (0..32).map(|bit| (3 * (first >> bit & 1)) << (2 * bit)).sum(),
        _ => return None,
    };
    Some(result & low_bits(bits))
}

#[inline(always)]
fn comparison(opcode: Opcode, Inputs { first, second, .. }: Inputs) -> Option<bool> {
    let signed = (first as i32).cmp(&(second as i32));
    let unsigned = first.cmp(&second);
    Some(match opcode {
        SCmpEqI32 | SCmpkEqI32 => signed.is_eq(),
        SCmpLgI32 | SCmpkLgI32 => signed.is_ne(),
        SCmpGtI32 | SCmpkGtI32 => signed.is_gt(),
        SCmpGeI32 | SCmpkGeI32 => signed.is_ge(),
        SCmpLtI32 | SCmpkLtI32 => signed.is_lt(),
        SCmpLeI32 | SCmpkLeI32 => signed.is_le(),
        SCmpEqU32 | SCmpkEqU32 | SCmpEqU64 => unsigned.is_eq(),
        SCmpLgU32 | SCmpkLgU32 | SCmpLgU64 => unsigned.is_ne(),
        SCmpGtU32 | SCmpkGtU32 => unsigned.is_gt(),
        SCmpGeU32 | SCmpkGeU32 => unsigned.is_ge(),
        SCmpLtU32 | SCmpkLtU32 => unsigned.is_lt(),
        SCmpLeU32 | SCmpkLeU32 => unsigned.is_le(),
        SBitcmp0B32 => first >> (second & 31) & 1 == 0,
        SBitcmp1B32 => first >> (second & 31) & 1 == 1,
        SBitcmp0B64 => first >> (second & 63) & 1 == 0,
        SBitcmp1B64 => first >> (second & 63) & 1 == 1,
        _ => return None,
    })
}
