//! The helpers for correctly rounded division and for range reduction.
//!
//! `v_div_scale` moves the operands away from overflow and underflow, `v_div_fmas` undoes that in the last step of
//! the iteration, and `v_div_fixup` supplies the special cases and the sign.

use super::number::{Float, power_of_two, scaled};

/// The power of two by which operands are scaled.
fn scale_step<T: Float>() -> i32 {
    if T::BITS == 64 { 128 } else { 64 }
}

/// Computes `v_div_scale`. It scales `value`, which is one of the other two operands; the flag says that the quotient
/// will need scaling back.
pub fn scale<T: Float>(value: T, denominator: T, numerator: T) -> (T, bool) {
    let divisor = denominator.to_f64();
    let dividend = numerator.to_f64();
    if divisor == 0.0 || dividend == 0.0 {
        return (T::rounded(f64::NAN), false);
    }
    let is_tiny = |quotient: f64| T::rounded(quotient).exponent() == 0;
    // The thresholds and the cases below are those of the ISA manual's definition of the instruction.
    let near_overflow = if T::BITS == 64 { 768 } else { 96 };
    // These are the exponents of the scale step for the denominator and the numerator.
    let steps = match (is_tiny(1.0 / divisor), is_tiny(dividend / divisor)) {
        _ if numerator.exponent() - denominator.exponent() >= near_overflow => (1, 0),
        _ if denominator.is_denormal() => (1, 1),
        (true, true) => (-1, 0),
        (true, false) => (-1, -1),
        (false, true) => (0, 1),
        _ if numerator.exponent() <= T::FRACTION_BITS as i32 + i32::from(T::BITS == 64) => (1, 1),
        _ => (0, 0),
    };
    let step = if value.to_f64() == divisor { steps.0 } else { steps.1 };
    (T::rounded(value.to_f64() * power_of_two(step * scale_step::<T>())), steps.0 != steps.1)
}

/// Computes `v_div_fmas`: a fused multiply-add, scaled back if `rescale`, with one rounding. The size of `quotient`
/// tells which way to scale.
pub fn finish<T: Float>(remainder: T, reciprocal: T, quotient: T, rescale: bool) -> T {
    let sum = remainder.fused(reciprocal, quotient);
    if !rescale {
        return sum;
    }
    let step = scale_step::<T>();
    if quotient.exponent() > T::BIAS {
        return T::rounded(sum.to_f64() * power_of_two(step));
    }
    // Rounding twice errs only where the first lands halfway between two denormals; its own error breaks that tie.
    let result = T::rounded(sum.to_f64() * power_of_two(-step));
    let dropped = sum.to_f64() - result.to_f64() * power_of_two(step);
    let first_error = remainder.to_f64().mul_add(reciprocal.to_f64(), quotient.to_f64() - sum.to_f64());
    let least = T::of_bits(1).to_f64();
    let is_tie = 2.0 * dropped.abs() == least * power_of_two(step);
    if is_tie && first_error != 0.0 && (first_error < 0.0) == (dropped < 0.0) {
        return T::rounded(result.to_f64() + least.copysign(dropped));
    }
    result
}

/// The power of two by which `v_div_fmas` scales a quotient back.
pub fn rescaling<T: Float>(quotient: T) -> i32 {
    if quotient.exponent() > T::BIAS { scale_step::<T>() } else { -scale_step::<T>() }
}

/// Computes `v_div_fixup`.
pub fn fix_up<T: Float>(quotient: T, denominator: T, numerator: T) -> T {
    let divisor = denominator.to_f64().abs();
    let dividend = numerator.to_f64().abs();
    let underflows = numerator.exponent() - denominator.exponent() < -(T::BIAS + T::FRACTION_BITS as i32);
    let magnitude = if dividend.is_nan() {
        return numerator.quietened();
    } else if divisor.is_nan() {
        return denominator.quietened();
    } else if dividend == divisor && (dividend == 0.0 || dividend.is_infinite()) {
        return T::rounded(f64::NEG_INFINITY).quietened();
    } else if divisor == 0.0 || dividend.is_infinite() {
        f64::INFINITY
    } else if divisor.is_infinite() || dividend == 0.0 || underflows {
        0.0
    } else if quotient.exponent() == T::TOP_EXPONENT {
        f64::INFINITY
    } else {
        quotient.to_f64().abs()
    };
    T::rounded(if denominator.is_negative() != numerator.is_negative() { -magnitude } else { magnitude })
}

/// The binary fraction of 2/π, highest word first. The hardware holds its first 1201 bits.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_6bab,
];

/// `v_trig_preop_f64`: 53 bits of 2/π, from where they begin to matter to the product with `value`.
pub fn two_over_pi_segment(value: f64, segment: u32) -> f64 {
    // The biased exponents 1077 and 1968 are those of the ISA manual's definition. From the second on, the result is
    // scaled up so that it does not underflow.
    let skipped = 53 * (segment & 31) as i32 + (value.exponent() - 1077).max(0);
    let bit = |index: i32| if index < 1201 { TWO_OVER_PI[index as usize / 64] >> (63 - index % 64) & 1 } else { 0 };
    let digits = (skipped..skipped + 53).fold(0, |digits, index| digits << 1 | bit(index));
    scaled(digits as f64, -53 - skipped + if value.exponent() >= 1968 { 128 } else { 0 })
}
