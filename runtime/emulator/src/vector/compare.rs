//! Vector comparisons. A condition is the set of relations for which it holds.

use wavesmith_isa::{NumberKind, Opcode, Predicate, Semantics};

use super::alu::{Alu, Lane, LaneLoop};
use super::number::{Float, Half};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

#[derive(Clone, Copy)]
pub struct Comparison {
    pub relations: u8,
    pub lane_loop: LaneLoop,
    pub is_class: bool,
    pub operand_bits: u32,
}

impl Comparison {
    /// Describes a vector comparison, or a scalar comparison of floats. The scalar ALU compares integers by itself.
    pub fn of(opcode: Opcode) -> Option<Self> {
        use NumberKind::*;
        let Semantics::Compare(wavesmith_isa::Comparison { predicate, kind, bits }) = opcode.semantics() else {
            return None;
        };
        if kind != Float && opcode.format().is_scalar_alu() {
            return None;
        }
        let is_class = predicate == Predicate::Class;
        let lane_loop: LaneLoop = match (kind, bits) {
            (Float, 16) if is_class => classify::<Half>,
            (Float, 32) if is_class => classify::<f32>,
            (Float, _) if is_class => classify::<f64>,
            (Float, 16) => |alu| compare_by(alu, Half::to_f64),
            (Float, 32) => compare::<f32>,
            (Float, _) => compare::<f64>,
            (Signed, 16) => compare::<i16>,
            (Signed, 32) => compare::<i32>,
            (Signed, _) => compare::<i64>,
            (Unsigned, 16) => compare::<u16>,
            (Unsigned, 32) => compare::<u32>,
            (Unsigned, _) => compare::<u64>,
        };
        Some(Self { relations: relations(predicate), lane_loop, is_class, operand_bits: bits.into() })
    }
}

fn relations(predicate: Predicate) -> u8 {
    use Predicate::*;
    match predicate {
        False | Class => 0,
        Lt => LESS,
        Eq => EQUAL,
        Le => LESS | EQUAL,
        Gt => GREATER,
        Lg | Ne => LESS | GREATER,
        Ge => GREATER | EQUAL,
        O => LESS | EQUAL | GREATER,
        U => UNORDERED,
        Nge => UNORDERED | LESS,
        Nlg => UNORDERED | EQUAL,
        Ngt => UNORDERED | LESS | EQUAL,
        Nle => UNORDERED | GREATER,
        Neq => UNORDERED | LESS | GREATER,
        Nlt => UNORDERED | GREATER | EQUAL,
        True => UNORDERED | LESS | EQUAL | GREATER,
    }
}

fn compare<T: Lane + PartialOrd>(alu: &mut Alu) {
    compare_by(alu, |value: T| value);
}

/// Compares with one loop for each relation. That is faster than one loop for all, since most conditions, or their
/// opposites, have only one relation.
#[inline(always)]
fn compare_by<T: Lane, K: PartialOrd>(alu: &mut Alu, key: impl Fn(T) -> K) {
    let is_opposite = alu.truth_table & UNORDERED != 0;
    let relations = if is_opposite { !alu.truth_table } else { alu.truth_table };
    let mut mask = 0;
    if relations & EQUAL != 0 {
        alu.test(|a, b| key(a) == key(b));
        mask = alu.mask_out;
    }
    // The sources are swapped after each round, so the second tests `b < a` and then restores them.
    for relation in [LESS, GREATER] {
        if relations & relation != 0 {
            alu.test(|a, b| key(a) < key(b));
            mask |= alu.mask_out;
        }
        alu.sources.swap(0, 1);
    }
    alu.mask_out = if is_opposite { !mask } else { mask };
}

/// Executes `v_cmp_class`. The mask's bits are signalling and quiet NaN, then the classes from minus infinity up
/// through the zeros to plus infinity.
fn classify<T: Float>(alu: &mut Alu) {
    alu.test(|value: T, mask: u32| {
        // The magnitudes 0 to 3 are zero, denormal, normal and infinite.
        let magnitude = match value.exponent() {
            0 => u32::from(value.is_denormal()),
            exponent => 2 + u32::from(exponent == T::TOP_EXPONENT),
        };
        let class = match (value.is_not_a_number(), value.is_negative()) {
            (true, _) => u32::from(!value.is_signalling()),
            (false, true) => 5 - magnitude,
            (false, false) => 6 + magnitude,
        };
        mask >> class & 1 != 0
    });
}
