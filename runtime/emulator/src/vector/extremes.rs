//! Minima, maxima and medians of floats.

use wavesmith_isa::Opcode::{self, *};

use super::alu::{Alu, LaneLoop, NanRule};
use super::number::{Float, Half};

/// -0 is below +0.
#[inline(always)]
fn extreme<T: Float>(a: T, b: T, greatest: bool, rule: NanRule) -> T {
    match () {
        _ if rule == NanRule::Ieee && a.is_signalling() => a.quietened(),
        _ if rule == NanRule::Ieee && b.is_signalling() => b.quietened(),
        _ if a.is_not_a_number() && rule == NanRule::Number && b.is_not_a_number() => a.quietened(),
        _ if a.is_not_a_number() => b,
        _ if b.is_not_a_number() => a,
        _ if a.wide().total_cmp(&b.wide()).is_gt() == greatest => a,
        _ => b,
    }
}

/// Any NaN wins, quietened.
fn strict_extreme<T: Float>(a: T, b: T, greatest: bool) -> T {
    let nan = [a, b].into_iter().find(|value| value.is_not_a_number());
    nan.map_or_else(|| extreme(a, b, greatest, NanRule::Plain), T::quietened)
}

const LEAST: bool = false;
const GREATEST: bool = true;

fn extreme_of_two<T: Float, const WHICH: bool>(alu: &mut Alu) {
    let rule = alu.nan_rule;
    alu.binary(move |a: T, b| extreme(a, b, WHICH, rule));
}

/// `FIRST` is taken of the first two sources, and `THEN` of that and the third.
fn extreme_of_three<T: Float, const FIRST: bool, const THEN: bool>(alu: &mut Alu) {
    let rule = alu.nan_rule;
    alu.ternary(move |a: T, b, c| extreme(extreme(a, b, FIRST, rule), c, THEN, rule));
}

fn strict_of_two<T: Float, const WHICH: bool>(alu: &mut Alu) {
    alu.binary(|a: T, b| strict_extreme(a, b, WHICH));
}

fn strict_of_three<T: Float, const FIRST: bool, const THEN: bool>(alu: &mut Alu) {
    alu.ternary(|a: T, b, c| strict_extreme(strict_extreme(a, b, FIRST), c, THEN));
}

fn median<T: Float>(alu: &mut Alu) {
    let rule = alu.nan_rule;
    let (least, greatest) = (|a, b| extreme(a, b, LEAST, rule), |a, b| extreme(a, b, GREATEST, rule));
    alu.ternary(|a: T, b, c| match [a, b, c].iter().any(|value| value.is_not_a_number()) {
        true => least(least(a, b), c),
        false => greatest(least(a, b), least(greatest(a, b), c)),
    });
}

pub fn lane_loop(opcode: Opcode) -> Option<LaneLoop> {
    Some(match opcode {
        VMinF16 => extreme_of_two::<Half, LEAST>,
        VMinF32 => extreme_of_two::<f32, LEAST>,
        VMinF64 => extreme_of_two::<f64, LEAST>,
        VMaxF16 => extreme_of_two::<Half, GREATEST>,
        VMaxF32 => extreme_of_two::<f32, GREATEST>,
        VMaxF64 => extreme_of_two::<f64, GREATEST>,
        VMin3F16 => extreme_of_three::<Half, LEAST, LEAST>,
        VMin3F32 => extreme_of_three::<f32, LEAST, LEAST>,
        VMax3F16 => extreme_of_three::<Half, GREATEST, GREATEST>,
        VMax3F32 => extreme_of_three::<f32, GREATEST, GREATEST>,
        VMinmaxF16 => extreme_of_three::<Half, LEAST, GREATEST>,
        VMinmaxF32 => extreme_of_three::<f32, LEAST, GREATEST>,
        VMaxminF16 => extreme_of_three::<Half, GREATEST, LEAST>,
        VMaxminF32 => extreme_of_three::<f32, GREATEST, LEAST>,
        VMinimumF16 => strict_of_two::<Half, LEAST>,
        VMinimumF32 => strict_of_two::<f32, LEAST>,
        VMinimumF64 => strict_of_two::<f64, LEAST>,
        VMaximumF16 => strict_of_two::<Half, GREATEST>,
        VMaximumF32 => strict_of_two::<f32, GREATEST>,
        VMaximumF64 => strict_of_two::<f64, GREATEST>,
        VMinimum3F16 => strict_of_three::<Half, LEAST, LEAST>,
        VMinimum3F32 => strict_of_three::<f32, LEAST, LEAST>,
        VMaximum3F16 => strict_of_three::<Half, GREATEST, GREATEST>,
        VMaximum3F32 => strict_of_three::<f32, GREATEST, GREATEST>,
        VMinimummaximumF16 => strict_of_three::<Half, LEAST, GREATEST>,
        VMinimummaximumF32 => strict_of_three::<f32, LEAST, GREATEST>,
        VMaximumminimumF16 => strict_of_three::<Half, GREATEST, LEAST>,
        VMaximumminimumF32 => strict_of_three::<f32, GREATEST, LEAST>,
        VMinLegacyF32 => |alu| alu.binary(|a: f32, b: f32| if a < b { a } else { b }),
        VMaxLegacyF32 => |alu| alu.binary(|a: f32, b: f32| if a > b { a } else { b }),
        VMed3F16 => median::<Half>,
        VMed3F32 => median::<f32>,
        _ => return None,
    })
}
