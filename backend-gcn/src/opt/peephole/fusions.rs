//! Fuses two or three ALU operations into one instruction, such as `v_add3_u32`, `v_bfi_b32` or `s_andn2_b32`.
//!
//! The *outer* instruction is the one being visited, and an *inner* one defines one of its sources. The regular cases
//! are rows of a table, and the others have a function each.

use smallvec::SmallVec;
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Modifiers, ValueType};

use super::{Combiner, integer_constant};
use crate::mir::{Bank, ConstantBus, Inst, MaskOps, Operand};

/// Where a source of a fused instruction comes from.
#[derive(Clone, Copy)]
enum FusedSource {
    /// The inner instruction's first source.
    Inner0,
    /// The inner instruction's second source.
    Inner1,
    /// The outer instruction's source that is not the inner result.
    Other,
    Integer(i32),
}

use FusedSource::*;

/// A row of the table: the inner opcode, the fused opcode, and the fused instruction's sources.
type Fusion = (Opcode, Opcode, &'static [FusedSource]);

const IN_ORDER: &[FusedSource] = &[Inner0, Inner1, Other];
/// The sources for an inner `v_lshlrev_b32`, which has the count first.
const INNER_SWAPPED: &[FusedSource] = &[Inner1, Inner0, Other];

/// The fusions for an outer opcode, best first. Every outer operation here is commutative.
fn fusions_into(outer: Opcode) -> &'static [Fusion] {
    match outer {
        VAddU32 => &[
            (VMulU32U24, VMadU32U24, IN_ORDER),
            (VMulI32I24, VMadI32I24, IN_ORDER),
            (VLshlrevB32, VLshlAddU32, INNER_SWAPPED),
            (VAddU32, VAdd3U32, IN_ORDER),
            (VXorB32, VXadU32, IN_ORDER),
        ],
        VAddCoU32 => &[(VMulU32U24, VMadU32U24, IN_ORDER), (VMulI32I24, VMadI32I24, IN_ORDER)],
        VOrB32 => &[
            (VLshlrevB32, VLshlOrB32, INNER_SWAPPED),
            (VAndB32, VAndOrB32, IN_ORDER),
            (VOrB32, VOr3B32, IN_ORDER),
            (VNotB32, VBfiB32, &[Inner0, Other, Integer(-1)]),
        ],
        VAndB32 => &[(VNotB32, VBfiB32, &[Inner0, Integer(0), Other])],
        VXorB32 => &[(VNotB32, VXnorB32, &[Inner0, Other]), (VXorB32, VXor3B32, IN_ORDER)],
        VMinI32 => &[(VMinI32, VMin3I32, IN_ORDER), (VMaxI32, VMaxminI32, IN_ORDER)],
        VMinU32 => &[(VMinU32, VMin3U32, IN_ORDER), (VMaxU32, VMaxminU32, IN_ORDER)],
        VMinF32 => &[(VMinF32, VMin3F32, IN_ORDER), (VMaxF32, VMaxminF32, IN_ORDER)],
        VMaxI32 => &[(VMaxI32, VMax3I32, IN_ORDER), (VMinI32, VMinmaxI32, IN_ORDER)],
        VMaxU32 => &[(VMaxU32, VMax3U32, IN_ORDER), (VMinU32, VMinmaxU32, IN_ORDER)],
        VMaxF32 => &[(VMaxF32, VMax3F32, IN_ORDER), (VMinF32, VMinmaxF32, IN_ORDER)],
        SAndB32 => &[(SNotB32, SAndn2B32, &[Other, Inner0])],
        SOrB32 => &[(SNotB32, SOrn2B32, &[Other, Inner0])],
        SXorB32 => &[(SNotB32, SXnorB32, &[Other, Inner0])],
        _ => &[],
    }
}

/// Each scalar logical operation, with the one that gives the inverse of its result.
const SCALAR_INVERSES: &[(Opcode, Opcode)] = &[
    (SAndB32, SNandB32),
    (SOrB32, SNorB32),
    (SXorB32, SXnorB32),
    (SAndB64, SNandB64),
    (SOrB64, SNorB64),
    (SXorB64, SXnorB64),
];
/// The only vector logical operation whose inverse has an opcode.
const VECTOR_INVERSES: &[(Opcode, Opcode)] = &[(VXorB32, VXnorB32)];

/// The truth tables of the three sources of `v_bitop3_b32`. Applying a function to them gives its own truth table.
const SOURCE_TRUTH_TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];

/// The first two sources in both orders, for matching a commutative operation.
fn both_orders(sources: &[Operand]) -> [(Operand, Operand); 2] {
    [(sources[0], sources[1]), (sources[1], sources[0])]
}

/// The truth table of a logical instruction's result, given those of its sources.
fn truth_table_of(inst: &Inst, [a, b, c]: [u8; 3]) -> Option<u8> {
    match inst.opcode()? {
        VAndB32 => Some(a & b),
        VOrB32 => Some(a | b),
        VXorB32 => Some(a ^ b),
        VNotB32 => Some(!a),
        VBfiB32 => Some((a & b) | (!a & c)),
        VBitop3B32 => {
            let mut table = 0;
            for row in 0..8 {
                let bit = |source: u8| (source >> row) & 1;
                let entry = (bit(a) << 2) | (bit(b) << 1) | bit(c);
                table |= ((inst.modifiers.immediate as u8 >> entry) & 1) << row;
            }
            Some(table)
        }
        _ => None,
    }
}

impl Combiner<'_> {
    pub(super) fn fuse(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let has_used_carry = self.use_count(inst.defs[1]) > 0;
        if inst.modifiers != Modifiers::default() || has_used_carry {
            return None;
        }
        let masks = MaskOps::of(&self.target);
        let special_case = match opcode {
            VAddU32 => self.fuse_bit_select(inst, opcode),
            VOrB32 | VXorB32 => self.fuse_bit_select(inst, opcode).or_else(|| self.fuse_bitop3(inst)),
            VAndB32 | VNotB32 => self.fuse_bitop3(inst),
            VMinI32 | VMinU32 | VMinF32 | VMaxI32 | VMaxU32 => self.fuse_clamp(inst, opcode),
            VLshlrevB32 => self.fuse_shift_of_sum(inst),
            VLshlAddU64 => self.fuse_shift_into_add_64(inst),
            SAddI32 => self.fuse_shift_into_scalar_add(inst),
            VFmaF32 => self.fuse_literal_into_mad(inst, VFmamkF32, VFmaakF32),
            VMadF32 => self.fuse_literal_into_mad(inst, VMadmkF32, VMadakF32),
            SMaxI32 => self.fuse_absolute_value(inst),
            _ if opcode == masks.and => self.fuse_inverted_mask(inst, masks.and_not),
            _ if opcode == masks.or => self.fuse_inverted_mask(inst, masks.or_not),
            _ => None,
        };
        special_case
            .or_else(|| self.fuse_inverted_result(inst, opcode))
            .or_else(|| self.fuse_by_table(inst, opcode))
            .or_else(|| self.fuse_full_multiply_add(inst, opcode))
    }

    fn fuse_by_table(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        for &(inner, fused, fused_sources) in fusions_into(opcode) {
            for (inner_result, other) in both_orders(&inst.uses) {
                // Folding a `not` costs nothing even if it has other uses, and those may all be folded too.
                if !matches!(inner, VNotB32 | SNotB32) && self.use_count(inner_result) != 1 {
                    continue;
                }
                let Some(inner_sources) = self.match_def(inner_result, inner) else { continue };
                let operand = |source: &FusedSource| match *source {
                    Inner0 => inner_sources[0],
                    Inner1 => inner_sources[1],
                    Other => other,
                    Integer(value) => Operand::integer(value),
                };
                let sources: SmallVec<[Operand; 3]> = fused_sources.iter().map(operand).collect();
                if let Some(fused) = self.try_replace(inst, fused, &sources) {
                    return Some(fused);
                }
            }
        }
        None
    }

    /// Turns `!(a op b)` into `nand`, `nor` or `xnor`. A lane mask is inverted by an `xor` with -1.
    fn fuse_inverted_result(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let inverses = match opcode {
            VNotB32 => VECTOR_INVERSES,
            SNotB32 => SCALAR_INVERSES,
            _ if opcode == MaskOps::of(&self.target).xor && inst.uses[1] == Operand::integer(-1) => SCALAR_INVERSES,
            _ => return None,
        };
        inverses.iter().find_map(|&(inner, inverse)| {
            let [a, b, _] = self.match_one_use(inst.uses[0], inner)?;
            self.try_replace(inst, inverse, &[a, b])
        })
    }

    /// Turns `a & !b` or `a | !b` on lane masks into `fused`, which is `s_andn2` or `s_orn2`.
    fn fuse_inverted_mask(&mut self, inst: &Inst, fused: Opcode) -> Option<Inst> {
        both_orders(&inst.uses).into_iter().find_map(|(a, inverted)| {
            let [b, flipped_bits, _] = self.match_one_use(inverted, MaskOps::of(&self.target).xor)?;
            if flipped_bits == Operand::integer(-1) { self.try_replace(inst, fused, &[a, b]) } else { None }
        })
    }

    /// Turns `max(x, 0 - x)` into `s_abs_i32`.
    fn fuse_absolute_value(&mut self, inst: &Inst) -> Option<Inst> {
        both_orders(&inst.uses).into_iter().find_map(|(value, other)| {
            let [minuend, subtrahend, _] = self.match_def(other, SSubI32)?;
            let is_negation = minuend == Operand::integer(0) && subtrahend == value;
            if is_negation { self.try_replace(inst, SAbsI32, &[value]) } else { None }
        })
    }

    /// Matches the idioms for `v_bfi_b32`, which takes the bits of one value where a mask is set and those of another
    /// elsewhere. `opcode` is an `or`, an `xor` or an addition.
    fn fuse_bit_select(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        for (masked, other) in both_orders(&inst.uses) {
            let Some(and_sources) = self.match_one_use(masked, VAndB32) else { continue };
            for (mask, value) in both_orders(&and_sources) {
                // ((if_set ^ other) & mask) ^ other
                if opcode == VXorB32
                    && let Some(xor_sources) = self.match_def(value, VXorB32)
                    && let Some((if_set, _)) = both_orders(&xor_sources).into_iter().find(|&(_, each)| each == other)
                {
                    return self.try_replace(inst, VBfiB32, &[mask, if_set, other]);
                }
                // (value & mask) | (if_clear & !mask), whose second term has already become a `v_bfi_b32`
                if let Some([inner_mask, if_set, if_clear]) = self.match_def(other, VBfiB32)
                    && inner_mask == mask
                    && if_set == Operand::integer(0)
                {
                    return self.try_replace(inst, VBfiB32, &[mask, value, if_clear]);
                }
                // The majority of three values is the third where the first two differ, and else either of those.
                if opcode == VOrB32
                    && let Some(third) = self.match_majority_term(other, mask, value)
                {
                    let difference = self.new_register(Bank::Vector, 1).into();
                    self.insert(Inst::new(VXorB32, &[difference], &[mask, value]));
                    return self.try_replace(inst, VBfiB32, &[difference, third, value]);
                }
            }
        }
        None
    }

    /// Matches `c & (a | b)` or `c & (a ^ b)` on VGPRs, and returns `c`. With `a & b` this term makes the majority
    /// function of SHA-2.
    fn match_majority_term(&self, term: Operand, a: Operand, b: Operand) -> Option<Operand> {
        let is_a_or_b = |operand| {
            let sources = self.match_one_use(operand, VOrB32).or_else(|| self.match_one_use(operand, VXorB32));
            sources.is_some_and(|sources| both_orders(&sources).contains(&(a, b)))
        };
        let and_sources = self.match_one_use(term, VAndB32)?;
        let (c, _) = both_orders(&and_sources).into_iter().find(|&(_, other)| is_a_or_b(other))?;
        [a, b, c].into_iter().all(Operand::is_vgpr).then_some(c)
    }

    /// Turns two logical operations on at most three distinct values into `v_bitop3_b32`.
    fn fuse_bitop3(&mut self, inst: &Inst) -> Option<Inst> {
        if !VBitop3B32.exists_on(&self.target) {
            return None;
        }
        (0..2).find_map(|side| {
            let (_, &inner) = self.definition(inst.uses[side]).filter(|_| self.use_count(inst.uses[side]) == 1)?;
            let other = inst.uses[1 - side];
            let mut sources = SmallVec::<[Operand; 4]>::new();
            for operand in [inner.uses[0], inner.uses[1], inner.uses[2], other] {
                if operand != Operand::Off && !sources.contains(&operand) {
                    sources.push(operand);
                }
            }
            if sources.len() > 3 {
                return None;
            }
            let table_of = |operand: Operand| {
                let position = sources.iter().position(|&source| source == operand);
                position.map_or(0, |position| SOURCE_TRUTH_TABLES[position])
            };
            let mut outer_sources = [0; 3];
            outer_sources[side] = truth_table_of(&inner, [0, 1, 2].map(|index| table_of(inner.uses[index])))?;
            outer_sources[1 - side] = table_of(other);
            let table = truth_table_of(inst, outer_sources)?;

            // The table does not depend on the sources that only fill up the three.
            sources.resize(3, sources[0]);
            let mut fused = self.try_replace(inst, VBitop3B32, &sources)?;
            fused.modifiers.immediate = table.into();
            Some(fused)
        })
    }

    /// Turns a minimum and a maximum that clamp a value between two constants into `v_med3`. For floats only
    /// `min(max(x, low), high)` qualifies, since that gives `low` for a quiet NaN, as the median does.
    fn fuse_clamp(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let (inner, median) = match opcode {
            VMinI32 => (VMaxI32, VMed3I32),
            VMaxI32 => (VMinI32, VMed3I32),
            VMinU32 => (VMaxU32, VMed3U32),
            VMaxU32 => (VMinU32, VMed3U32),
            VMinF32 => (VMaxF32, VMed3F32),
            _ => return None,
        };
        // An `f64` holds every value of the three types exactly.
        let numeric_value = |bound: Operand| {
            let bits = match bound {
                Operand::Inline(inline) => inline.bits(ValueType::F32) as u32,
                _ => integer_constant(bound)?,
            };
            Some(match median {
                VMed3I32 => f64::from(bits as i32),
                VMed3U32 => f64::from(bits),
                _ => f64::from(f32::from_bits(bits)),
            })
        };
        // Selection puts a constant in the first source.
        let outer_bound = inst.uses[0];
        let [inner_bound, value, _] = self.match_one_use(inst.uses[1], inner)?;
        let outer_is_maximum = matches!(opcode, VMaxI32 | VMaxU32);
        let (low, high) = if outer_is_maximum { (outer_bound, inner_bound) } else { (inner_bound, outer_bound) };
        let bounds_are_ordered = numeric_value(low)? < numeric_value(high)?;
        if !bounds_are_ordered || (median == VMed3F32 && !self.is_never_signalling_nan(value)) {
            return None;
        }
        self.try_replace(inst, median, &[value, low, high])
    }

    /// Whether an operand is the result of `f32` arithmetic, which makes every NaN quiet.
    fn is_never_signalling_nan(&self, operand: Operand) -> bool {
        self.definition(operand).is_some_and(|(opcode, _)| opcode.info().defs[0].value_type == ValueType::F32)
    }

    /// Turns `(a + b) << count` into `v_add_lshl_u32`.
    fn fuse_shift_of_sum(&mut self, inst: &Inst) -> Option<Inst> {
        let [count, sum, ..] = inst.uses;
        let [a, b, _] = self.match_one_use(sum, VAddU32)?;
        self.try_replace(inst, VAddLshlU32, &[a, b, count])
    }

    /// Folds a shift into a `v_lshl_add_u64` that so far only adds. The instruction can shift by at most 4.
    fn fuse_shift_into_add_64(&mut self, inst: &Inst) -> Option<Inst> {
        let [first, own_count, second, ..] = inst.uses;
        if own_count != Operand::integer(0) {
            return None;
        }
        both_orders(&[first, second]).into_iter().find_map(|(shifted, other)| {
            let [count, value, _] = self.match_def(shifted, VLshlrevB64)?;
            let count_fits = matches!(integer_constant(count), Some(1..=4));
            if count_fits { self.try_replace(inst, VLshlAddU64, &[value, count, other]) } else { None }
        })
    }

    /// Turns `(a << count) + b` into `s_lshl1_add_u32` or one of its kin.
    fn fuse_shift_into_scalar_add(&mut self, inst: &Inst) -> Option<Inst> {
        both_orders(&inst.uses).into_iter().find_map(|(shifted, other)| {
            let [value, count, _] = self.match_one_use(shifted, SLshlB32)?;
            let fused = match integer_constant(count)? {
                1 => SLshl1AddU32,
                2 => SLshl2AddU32,
                3 => SLshl3AddU32,
                4 => SLshl4AddU32,
                _ => return None,
            };
            self.try_replace(inst, fused, &[value, other])
        })
    }

    /// Turns a full 32-bit `a * b + c` into the low half of a `v_mad_u64_u32`, since no 32-bit instruction does that.
    /// The high half of the addend does not affect the low half of the result, so it stays undefined.
    fn fuse_full_multiply_add(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        if opcode != VAddU32 {
            return None;
        }
        let ([a, b, _], addend) = both_orders(&inst.uses)
            .into_iter()
            .find_map(|(product, addend)| Some((self.match_one_use(product, VMulLoU32)?, addend.reg()?)))?;
        let mut bus = ConstantBus::new(VMadU64U32, &self.target);
        let mut on_bus = [a, b, addend.into()]
            .into_iter()
            .filter(|&source| !source.is_vgpr() && !matches!(source, Operand::Inline(_)));
        // The addend becomes part of a new pair, so it shares no place on the bus with a factor.
        if addend.bank != Bank::Vector && [a, b].contains(&addend.into()) || !on_bus.all(|source| bus.try_add(source)) {
            return None;
        }
        let wide_addend = self.new_register(addend.bank, 2);
        let wide_result = self.new_register(Bank::Vector, 2);
        let carry = self.new_register(Bank::Scalar, MaskOps::of(&self.target).dwords);
        self.insert(Inst::copy(wide_addend.part(0, 1), addend));
        self.insert(Inst::undefine(wide_addend.part(1, 1)));
        let multiply_add = Inst::new(VMadU64U32, &[wide_result.into(), carry.into()], &[a, b, wide_addend.into()]);
        self.insert(Inst { location: inst.location, ..multiply_add });
        Some(Inst::copy(inst.defs[0], wide_result.part(0, 1)))
    }

    /// Turns a multiply-add of two VGPRs and a literal into the VOP2 form that encodes the literal, which is
    /// `literal_factor` or `literal_addend`. That frees the SGPR which held the literal.
    fn fuse_literal_into_mad(&mut self, inst: &Inst, literal_factor: Opcode, literal_addend: Opcode) -> Option<Inst> {
        let literal_in = |operand: Operand| {
            Some(self.look_through_scalar_move(operand)).filter(|source| matches!(source, Operand::Literal(_)))
        };
        let [a, b, c, ..] = inst.uses;
        let (fused, sources) = match [a, b, c].map(Operand::is_vgpr) {
            [false, true, true] => (literal_factor, [b, literal_in(a)?, c]),
            [true, false, true] => (literal_factor, [a, literal_in(b)?, c]),
            [true, true, false] => (literal_addend, [a, b, literal_in(c)?]),
            _ => return None,
        };
        fused.exists_on(&self.target).then(|| Inst::new(fused, &inst.defs[..1], &sources))
    }
}
