//! Vector comparisons. A condition is the set of relations for which it holds.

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
    /// From a mnemonic such as `v_cmpx_nlt_f32`, or that of a scalar comparison of floats.
    pub fn named(mnemonic: &str) -> Option<Self> {
        let prefix = if mnemonic.ends_with("_f16") || mnemonic.ends_with("_f32") { "s_cmp" } else { "v_cmp" };
        let mut parts = mnemonic.strip_prefix("v_cmp").or(mnemonic.strip_prefix(prefix))?.split('_').skip(1);
        let (condition, type_name) = (parts.next()?, parts.next()?);
        let is_class = condition == "class";
        let lane_loop: LaneLoop = match (type_name, is_class) {
            ("f16", true) => classify::<Half>,
            ("f32", true) => classify::<f32>,
            ("f64", true) => classify::<f64>,
            ("f16", _) => |alu| compare_by(alu, Half::wide),
            ("f32", _) => compare::<f32>,
            ("f64", _) => compare::<f64>,
            ("i16", _) => compare::<i16>,
            ("u16", _) => compare::<u16>,
            ("i32", _) => compare::<i32>,
            ("u32", _) => compare::<u32>,
            ("i64", _) => compare::<i64>,
            _ => compare::<u64>,
        };
        Some(Self { relations: relations(condition), lane_loop, is_class, operand_bits: type_name[1..].parse().ok()? })
    }
}

fn relations(condition: &str) -> u8 {
    match condition {
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" | "t" => LESS | EQUAL | GREATER,
        "u" => UNORDERED,
        "tru" => LESS | EQUAL | GREATER | UNORDERED,
        _ => condition.strip_prefix('n').map_or(0, |opposite| !relations(opposite)),
    }
}

fn compare<T: Lane + PartialOrd>(alu: &mut Alu) {
    compare_by(alu, |value: T| value);
}

/// A loop for each relation is faster than one for all, as most conditions, or their opposites, have only one.
#[inline(always)]
fn compare_by<T: Lane, K: PartialOrd>(alu: &mut Alu, key: impl Fn(T) -> K) {
    let is_opposite = alu.truth_table & UNORDERED != 0;
    let (relations, mut mask) = (if is_opposite { !alu.truth_table } else { alu.truth_table }, 0);
    if relations & EQUAL != 0 {
        alu.test(|a, b| key(a) == key(b));
        mask = alu.mask_out;
    }
    for relation in [LESS, GREATER] {
        if relations & relation != 0 {
            alu.test(|a, b| key(a) < key(b));
            mask |= alu.mask_out;
        }
        alu.sources.swap(0, 1);
    }
    alu.mask_out = if is_opposite { !mask } else { mask };
}

/// The mask's bits: signalling and quiet NaN, then from minus infinity up through the zeros to plus infinity.
fn classify<T: Float>(alu: &mut Alu) {
    alu.test(|value: T, mask: u32| {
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
