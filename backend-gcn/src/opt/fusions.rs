//! Pairs of operations that are one instruction.

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Modifiers, ValueType};

use super::combine::{Combiner, constant};
use crate::mir::{Bank, Inst, MaskOps, Op, Operand};

/// A source of the fused instruction: the inner one's first or second, the outer one's other source, or a constant.
#[derive(Clone, Copy)]
enum Pick {
    First,
    Second,
    Other,
    Integer(i32),
}

use Pick::*;

/// The inner instruction, the fused one, and its sources.
type Fusion = (Opcode, Opcode, &'static [Pick]);

const IN_ORDER: &[Pick] = &[First, Second, Other];
const REVERSED: &[Pick] = &[Second, First, Other];

/// For an instruction whose two sources commute.
fn fusions(outer: Opcode) -> &'static [Fusion] {
    match outer {
        VAddU32 => &[
            (VMulU32U24, VMadU32U24, IN_ORDER),
            (VMulI32I24, VMadI32I24, IN_ORDER),
            (VLshlrevB32, VLshlAddU32, REVERSED),
            (VAddU32, VAdd3U32, IN_ORDER),
            (VXorB32, VXadU32, IN_ORDER),
        ],
        VAddCoU32 => &[(VMulU32U24, VMadU32U24, IN_ORDER), (VMulI32I24, VMadI32I24, IN_ORDER)],
        VOrB32 => &[
            (VLshlrevB32, VLshlOrB32, REVERSED),
            (VAndB32, VAndOrB32, IN_ORDER),
            (VOrB32, VOr3B32, IN_ORDER),
            (VNotB32, VBfiB32, &[First, Other, Integer(-1)]),
        ],
        VAndB32 => &[(VNotB32, VBfiB32, &[First, Integer(0), Other])],
        VXorB32 => &[(VNotB32, VXnorB32, &[First, Other]), (VXorB32, VXor3B32, IN_ORDER)],
        VMinI32 => &[(VMinI32, VMin3I32, IN_ORDER), (VMaxI32, VMaxminI32, IN_ORDER)],
        VMinU32 => &[(VMinU32, VMin3U32, IN_ORDER), (VMaxU32, VMaxminU32, IN_ORDER)],
        VMinF32 => &[(VMinF32, VMin3F32, IN_ORDER), (VMaxF32, VMaxminF32, IN_ORDER)],
        VMaxI32 => &[(VMaxI32, VMax3I32, IN_ORDER), (VMinI32, VMinmaxI32, IN_ORDER)],
        VMaxU32 => &[(VMaxU32, VMax3U32, IN_ORDER), (VMinU32, VMinmaxU32, IN_ORDER)],
        VMaxF32 => &[(VMaxF32, VMax3F32, IN_ORDER), (VMinF32, VMinmaxF32, IN_ORDER)],
        SAndB32 => &[(SNotB32, SAndn2B32, &[Other, First])],
        SOrB32 => &[(SNotB32, SOrn2B32, &[Other, First])],
        SXorB32 => &[(SNotB32, SXnorB32, &[Other, First])],
        _ => &[],
    }
}

/// Each operation with the one that gives its complement.
const COMPLEMENTS: [(Opcode, Opcode); 7] = [
    (SAndB32, SNandB32),
    (SOrB32, SNorB32),
    (SXorB32, SXnorB32),
    (SAndB64, SNandB64),
    (SOrB64, SNorB64),
    (SXorB64, SXnorB64),
    (VXorB32, VXnorB32),
];

fn both_ways(sources: &[Operand]) -> [(Operand, Operand); 2] {
    [(sources[0], sources[1]), (sources[1], sources[0])]
}

impl Combiner<'_> {
    pub(super) fn fuse(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        if inst.modifiers != Modifiers::default() || self.reads_of(inst.defs[1]) > 0 {
            return None;
        }
        let masks = MaskOps::of(&self.target);
        let special = match opcode {
            VAndB32 | VOrB32 | VXorB32 | VNotB32 | VAddU32 => {
                self.blend(inst, opcode).or_else(|| self.truth_table(inst, opcode))
            }
            VMinI32 | VMinU32 | VMinF32 | VMaxI32 | VMaxU32 => self.clamp(inst, opcode),
            VLshlrevB32 => self
                .sole_sources(inst.uses[1], VAddU32)
                .and_then(|[a, b, _]| self.rewrite(inst, VAddLshlU32, &[a, b, inst.uses[0]])),
            VLshlAddU64 | SAddI32 => self.add_shifted(inst, opcode),
            VFmaF32 | VMadF32 => self.take_literal(inst, opcode),
            SMaxI32 => both_ways(&inst.uses).into_iter().find_map(|(value, other)| {
                self.sources(other, SSubI32).filter(|sources| sources[..2] == [Operand::integer(0), value])?;
                self.rewrite(inst, SAbsI32, &[value])
            }),
            _ if opcode == masks.and || opcode == masks.or => {
                both_ways(&inst.uses).into_iter().find_map(|(other, inverse)| {
                    let [mask, ..] =
                        self.sole_sources(inverse, masks.xor).filter(|sources| sources[1] == Operand::integer(-1))?;
                    self.rewrite(inst, if opcode == masks.and { masks.and_not } else { masks.or_not }, &[other, mask])
                })
            }
            _ => None,
        };
        special
            .or_else(|| self.complement(inst, opcode))
            .or_else(|| self.by_table(inst, opcode))
            .or_else(|| self.add_product(inst, opcode))
    }

    fn by_table(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        for &(inner, fused, order) in fusions(opcode) {
            for (folded, other) in both_ways(&inst.uses) {
                // Reading past a complement never costs anything, and may free it in the end.
                let is_free = matches!(inner, VNotB32 | SNotB32) || self.reads_of(folded) == 1;
                let Some([first, second, _]) = self.sources(folded, inner).filter(|_| is_free) else { continue };
                let mut sources = [Operand::Off; 3];
                for (source, pick) in sources.iter_mut().zip(order) {
                    *source = match *pick {
                        First => first,
                        Second => second,
                        Other => other,
                        Integer(value) => Operand::integer(value),
                    };
                }
                if let Some(fused) = self.rewrite(inst, fused, &sources[..order.len()]) {
                    return Some(fused);
                }
            }
        }
        None
    }

    fn complement(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        if !matches!(opcode, SNotB32 | VNotB32)
            && (opcode, inst.uses[1]) != (MaskOps::of(&self.target).xor, Operand::integer(-1))
        {
            return None;
        }
        let is_alike = |row: &&(Opcode, Opcode)| row.0.format().is_vector_alu() == (opcode == VNotB32);
        COMPLEMENTS.iter().filter(is_alike).find_map(|&(inner, fused)| {
            let sources = self.sole_sources(inst.uses[0], inner)?;
            self.rewrite(inst, fused, &sources[..2])
        })
    }

    /// The ways of writing "the bits of one value where a mask is set, and of another elsewhere".
    fn blend(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        if matches!(opcode, VAndB32 | VNotB32) {
            return None;
        }
        for (masked, rest) in both_ways(&inst.uses) {
            let Some(factors) = self.sole_sources(masked, VAndB32) else { continue };
            for (mask, value) in both_ways(&factors) {
                // (ones ^ rest) & mask ^ rest
                if let Some(differing) = self.sources(value, VXorB32).filter(|_| opcode == VXorB32)
                    && let Some((ones, _)) = both_ways(&differing).into_iter().find(|&(_, same)| same == rest)
                {
                    return self.rewrite(inst, VBfiB32, &[mask, ones, rest]);
                }
                // value & mask | zeros & ~mask
                if let Some([same, none, zeros]) = self.sources(rest, VBfiB32)
                    && (same, none) == (mask, Operand::integer(0))
                {
                    return self.rewrite(inst, VBfiB32, &[mask, value, zeros]);
                }
                // The majority: mask & value | third & (mask | value)
                let is_either = |operand| {
                    let either = self.sole_sources(operand, VOrB32).or_else(|| self.sole_sources(operand, VXorB32));
                    either.is_some_and(|either| both_ways(&either).contains(&(mask, value)))
                };
                let others = self.sole_sources(rest, VAndB32).filter(|_| opcode == VOrB32);
                let third =
                    others.and_then(|others| both_ways(&others).into_iter().find(|&(_, either)| is_either(either)));
                let is_vgpr = |operand: Operand| operand.reg().is_some_and(|reg| reg.bank == Bank::Vector);
                if let Some((third, _)) = third.filter(|&(third, _)| [third, mask, value].into_iter().all(is_vgpr)) {
                    let differ = self.new_register(Bank::Vector, 1).into();
                    self.insert(Inst::new(VXorB32, &[differ], &[mask, value]));
                    return self.rewrite(inst, VBfiB32, &[differ, third, value]);
                }
            }
        }
        None
    }

    /// Any two logical operations on three values at most.
    fn truth_table(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        const COLUMNS: [u8; 3] = [0xf0, 0xcc, 0xaa];
        let evaluate = |inst: &Inst, [a, b, c]: [u8; 3]| match inst.opcode()? {
            VAndB32 => Some(a & b),
            VOrB32 => Some(a | b),
            VXorB32 => Some(a ^ b),
            VNotB32 => Some(!a),
            VBfiB32 => Some(a & b | !a & c),
            VBitop3B32 => Some((0..8).fold(0, |table, row| {
                let entry = [a, b, c].iter().fold(0, |entry, column| entry << 1 | column >> row & 1);
                table | (inst.modifiers.immediate as u8 >> entry & 1) << row
            })),
            _ => None,
        };
        if opcode == VAddU32 || !VBitop3B32.exists_on(&self.target) {
            return None;
        }
        (0..2).find_map(|side| {
            let (_, &inner) = self.definition(inst.uses[side]).filter(|_| self.reads_of(inst.uses[side]) == 1)?;
            let mut leaves = smallvec::SmallVec::<[Operand; 4]>::new();
            let mut column = |operand: Operand| {
                if operand != Operand::Off && !leaves.contains(&operand) {
                    leaves.push(operand);
                }
                leaves.iter().zip(COLUMNS).find(|(leaf, _)| **leaf == operand).map_or(0, |(_, column)| column)
            };
            let mut columns = [0; 3];
            columns[side] = evaluate(&inner, [0, 1, 2].map(|index| column(inner.uses[index])))?;
            columns[1 - side] = column(inst.uses[1 - side]);
            let table = evaluate(inst, columns).filter(|_| leaves.len() <= 3)?;
            leaves.resize(3, leaves[0]);
            let mut fused = self.rewrite(inst, VBitop3B32, &leaves)?;
            fused.modifiers.immediate = table.into();
            Some(fused)
        })
    }

    /// A minimum of a maximum, with constant bounds in order. A quiet NaN gives the lower bound either way.
    fn clamp(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let (inner, median) = match opcode {
            VMinI32 => (VMaxI32, VMed3I32),
            VMaxI32 => (VMinI32, VMed3I32),
            VMinU32 => (VMaxU32, VMed3U32),
            VMaxU32 => (VMinU32, VMed3U32),
            _ => (VMaxF32, VMed3F32),
        };
        let number = |operand: Operand| {
            let bits = match operand {
                Operand::Inline(inline) => inline.bits(ValueType::F32) as u32,
                other => constant(other)?,
            };
            Some(match median {
                VMed3I32 => f64::from(bits as i32),
                VMed3U32 => f64::from(bits),
                _ => f32::from_bits(bits).into(),
            })
        };
        let [first, value, _] = self.sole_sources(inst.uses[1], inner)?;
        let [low, high] =
            if matches!(opcode, VMaxI32 | VMaxU32) { [inst.uses[0], first] } else { [first, inst.uses[0]] };
        (number(low)? < number(high)? && (median != VMed3F32 || self.is_quiet(value))).then_some(())?;
        self.rewrite(inst, median, &[value, low, high])
    }

    /// Whether a float instruction gave the operand, which is therefore no signalling NaN.
    fn is_quiet(&self, operand: Operand) -> bool {
        self.definition(operand).is_some_and(|(opcode, _)| opcode.info().defs[0].value_type == ValueType::F32)
    }

    fn add_shifted(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        if opcode == VLshlAddU64 {
            let terms = [inst.uses[0], inst.uses[2]];
            return both_ways(&terms).into_iter().filter(|_| inst.uses[1] == Operand::integer(0)).find_map(
                |(shifted, other)| {
                    let [count, value, _] = self
                        .sources(shifted, VLshlrevB64)
                        .filter(|sources| matches!(constant(sources[0]), Some(1..=4)))?;
                    self.rewrite(inst, opcode, &[value, count, other])
                },
            );
        }
        both_ways(&inst.uses).into_iter().find_map(|(shifted, other)| {
            let [value, count, _] = self.sole_sources(shifted, SLshlB32)?;
            let fused = [SLshl1AddU32, SLshl2AddU32, SLshl3AddU32, SLshl4AddU32]
                .get(constant(count)?.wrapping_sub(1) as usize)?;
            self.rewrite(inst, *fused, &[value, other])
        })
    }

    /// The low half of a 64-bit multiply-add, to which the high half of its addend does not matter.
    fn add_product(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let (result, terms) = (inst.defs[0].reg()?, both_ways(&inst.uses));
        let ([a, b, _], addend) = terms.into_iter().filter(|_| opcode == VAddU32).find_map(|(product, addend)| {
            Some((self.sole_sources(product, VMulLoU32)?, addend.reg().filter(|reg| reg.bank == Bank::Vector)?))
        })?;
        let [pair, sum] = [(); 2].map(|()| self.new_register(Bank::Vector, 2));
        let carry = self.new_register(Bank::Scalar, MaskOps::of(&self.target).dwords);
        self.insert(Inst::copy(pair.part(0, 1), addend));
        self.insert(Inst::pseudo(Op::Undefine, &[pair.part(1, 1).into()], &[]));
        self.insert(Inst {
            location: inst.location,
            ..Inst::new(VMadU64U32, &[sum.into(), carry.into()], &[a, b, pair.into()])
        });
        Some(Inst::copy(result, sum.part(0, 1)))
    }

    /// A multiply-add that holds its constant itself.
    fn take_literal(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let [as_factor, as_addend] = if opcode == VFmaF32 { [VFmamkF32, VFmaakF32] } else { [VMadmkF32, VMadakF32] };
        let is_vgpr = |at: usize| inst.uses[at].reg().is_some_and(|reg| reg.bank == Bank::Vector);
        let at = (0..3).find(|&at| !is_vgpr(at)).filter(|&at| (at + 1..3).all(is_vgpr))?;
        let source = self.sources(inst.uses[at], SMovB32).map_or(inst.uses[at], |sources| sources[0]);
        let literal @ Operand::Literal(_) = source else { return None };
        let (fused, sources) = match at {
            2 => (as_addend, [inst.uses[0], inst.uses[1], literal]),
            _ => (as_factor, [inst.uses[1 - at], literal, inst.uses[2]]),
        };
        fused.exists_on(&self.target).then(|| Inst::new(fused, &inst.defs[..1], &sources))
    }
}
