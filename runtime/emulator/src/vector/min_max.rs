//! Minima, maxima and medians of floats.

use wavesmith_isa::Opcode::{self, *};

use super::alu::{Alu, LaneLoop, NanRule};
use super::number::{Float, Half};

/// The minimum, or the maximum if `max`. Negative zero counts as less than positive zero.
#[inline(always)]
fn min_or_max<T: Float>(a: T, b: T, max: bool, rule: NanRule) -> T {
    if rule == NanRule::Ieee && a.is_signalling() {
        a.quietened()
    } else if rule == NanRule::Ieee && b.is_signalling() {
        b.quietened()
    } else if a.is_not_a_number() && rule == NanRule::Number && b.is_not_a_number() {
        a.quietened()
    } else if a.is_not_a_number() {
        b
    } else if b.is_not_a_number() || a.to_f64().total_cmp(&b.to_f64()).is_gt() == max {
        a
    } else {
        b
    }
}

/// The `minimum` or `maximum` of IEEE 754-2019, in which any NaN wins, quietened.
fn ieee_min_or_max<T: Float>(a: T, b: T, max: bool) -> T {
    let nan = [a, b].into_iter().find(|value| value.is_not_a_number());
    nan.map_or_else(|| min_or_max(a, b, max, NanRule::Plain), T::quietened)
}

const MIN: bool = false;
const MAX: bool = true;

fn of_two<T: Float, const WHICH: bool>(alu: &mut Alu) {
    let rule = alu.nan_rule;
    alu.binary(move |a: T, b| min_or_max(a, b, WHICH, rule));
}

/// Applies `FIRST` to the first two sources, and `THEN` to that result and the third.
fn of_three<T: Float, const FIRST: bool, const THEN: bool>(alu: &mut Alu) {
    let rule = alu.nan_rule;
    alu.ternary(move |a: T, b, c| min_or_max(min_or_max(a, b, FIRST, rule), c, THEN, rule));
}

fn ieee_of_two<T: Float, const WHICH: bool>(alu: &mut Alu) {
    alu.binary(|a: T, b| ieee_min_or_max(a, b, WHICH));
}

fn ieee_of_three<T: Float, const FIRST: bool, const THEN: bool>(alu: &mut Alu) {
    alu.ternary(|a: T, b, c| ieee_min_or_max(ieee_min_or_max(a, b, FIRST), c, THEN));
}

fn median<T: Float>(alu: &mut Alu) {
    let rule = alu.nan_rule;
    let min = |a, b| min_or_max(a, b, MIN, rule);
    let max = |a, b| min_or_max(a, b, MAX, rule);
    alu.ternary(|a: T, b, c| {
        if [a, b, c].iter().any(|value| value.is_not_a_number()) {
            min(min(a, b), c)
        } else {
            max(min(a, b), min(max(a, b), c))
        }
    });
}

pub fn lane_loop(opcode: Opcode) -> Option<LaneLoop> {
    Some(match opcode {
        VMinF16 => of_two::<Half, MIN>,
        VMinF32 => of_two::<f32, MIN>,
        VMinF64 => of_two::<f64, MIN>,
        VMaxF16 => of_two::<Half, MAX>,
        VMaxF32 => of_two::<f32, MAX>,
        VMaxF64 => of_two::<f64, MAX>,
        VMin3F16 => of_three::<Half, MIN, MIN>,
        VMin3F32 => of_three::<f32, MIN, MIN>,
        VMax3F16 => of_three::<Half, MAX, MAX>,
        VMax3F32 => of_three::<f32, MAX, MAX>,
        VMinmaxF16 => of_three::<Half, MIN, MAX>,
        VMinmaxF32 => of_three::<f32, MIN, MAX>,
        VMaxminF16 => of_three::<Half, MAX, MIN>,
        VMaxminF32 => of_three::<f32, MAX, MIN>,
        VMinimumF16 => ieee_of_two::<Half, MIN>,
        VMinimumF32 => ieee_of_two::<f32, MIN>,
        VMinimumF64 => ieee_of_two::<f64, MIN>,
        VMaximumF16 => ieee_of_two::<Half, MAX>,
        VMaximumF32 => ieee_of_two::<f32, MAX>,
        VMaximumF64 => ieee_of_two::<f64, MAX>,
        VMinimum3F16 => ieee_of_three::<Half, MIN, MIN>,
        VMinimum3F32 => ieee_of_three::<f32, MIN, MIN>,
        VMaximum3F16 => ieee_of_three::<Half, MAX, MAX>,
        VMaximum3F32 => ieee_of_three::<f32, MAX, MAX>,
        VMinimummaximumF16 => ieee_of_three::<Half, MIN, MAX>,
        VMinimummaximumF32 => ieee_of_three::<f32, MIN, MAX>,
        VMaximumminimumF16 => ieee_of_three::<Half, MAX, MIN>,
        VMaximumminimumF32 => ieee_of_three::<f32, MAX, MIN>,
        VMinLegacyF32 => |alu| alu.binary(|a: f32, b: f32| if a < b { a } else { b }),
        VMaxLegacyF32 => |alu| alu.binary(|a: f32, b: f32| if a > b { a } else { b }),
        VMed3F16 => median::<Half>,
        VMed3F32 => median::<f32>,
        _ => return None,
    })
}
