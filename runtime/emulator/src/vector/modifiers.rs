//! What happens to operands on their way into the vector ALU and out of it.

use wavesmith_isa::{FloatMode, Modifiers, OutputModifier, SdwaSelect, SdwaUnused, ValueType};

use super::alu::{Rows, transform};
use super::number::{Float, Half};

// The bits of a denormal mode.
const KEEPS_INPUTS: u8 = 1;
const KEEPS_RESULTS: u8 = 2;

/// The lowest bit and the width of a part of a dword.
fn field(select: SdwaSelect) -> (u32, u32) {
    match select {
        SdwaSelect::Dword => (0, 32),
        SdwaSelect::Word0 => (0, 16),
        SdwaSelect::Word1 => (16, 16),
        byte => (8 * byte as u32, 8),
    }
}

/// Moves a part of each lane to its bottom, and extends it.
#[inline(always)]
pub fn extract(rows: &mut Rows, select: SdwaSelect, signed: bool) {
    let (low, width) = field(select);
    let (up, down) = (32 - low - width, 32 - width);
    if signed { transform(rows, |a: i32| a << up >> down) } else { transform(rows, |a: u32| a << up >> down) }
}

/// Moves the bottom of each lane into a part of it.
pub fn insert(rows: &mut Rows, select: SdwaSelect, unused: SdwaUnused) {
    let (low, width) = field(select);
    let (up, down) = (32 - width, 32 - low - width);
    match unused {
        SdwaUnused::SignExtend => transform(rows, |a: i32| a << up >> down),
        SdwaUnused::Pad | SdwaUnused::Preserve => transform(rows, |a: u32| a << up >> down),
    }
}

/// The bits of a dword that lie outside a part.
pub fn outside(select: SdwaSelect) -> u32 {
    let (low, width) = field(select);
    !(u32::MAX >> (32 - width) << low)
}

/// Applies `abs`, then `neg`, then the mode's flushing if there is a mode.
#[inline(always)]
pub fn prepare_source(rows: &mut Rows, value_type: ValueType, abs: bool, neg: bool, mode: Option<&FloatMode>) {
    #[inline(always)]
    fn prepare<T: Float>(rows: &mut Rows, abs: bool, neg: bool, denormals: Option<u8>) {
        if abs || neg {
            let cleared = T::SIGN * u64::from(abs);
            let flipped = T::SIGN * u64::from(neg);
            transform(rows, |a: T| T::of_bits(a.bits() & !cleared ^ flipped));
        }
        if denormals.is_some_and(|mode| mode & KEEPS_INPUTS == 0) {
            transform(rows, T::flushed);
        }
    }
    match value_type {
        ValueType::F16 | ValueType::PackedF16 => prepare::<Half>(rows, abs, neg, mode.map(|mode| mode.denormal_16_64)),
        ValueType::Bf16 | ValueType::PackedBf16 => prepare::<Half>(rows, abs, neg, None),
        ValueType::F32 | ValueType::PackedF32 => prepare::<f32>(rows, abs, neg, mode.map(|mode| mode.denormal_32)),
        ValueType::F64 => prepare::<f64>(rows, abs, neg, mode.map(|mode| mode.denormal_16_64)),
        _ => {}
    }
}

/// Applies `omod`, the mode's flushing and `clamp` to a floating-point result.
#[inline(always)]
pub fn finish_result(rows: &mut Rows, value_type: ValueType, modifiers: &Modifiers, mode: &FloatMode) {
    match value_type {
        ValueType::F16 | ValueType::PackedF16 => finish::<Half>(rows, modifiers, mode, mode.denormal_16_64),
        ValueType::F32 | ValueType::PackedF32 => finish::<f32>(rows, modifiers, mode, mode.denormal_32),
        ValueType::F64 => finish::<f64>(rows, modifiers, mode, mode.denormal_16_64),
        _ => {}
    }
}

#[inline(always)]
fn finish<T: Float>(rows: &mut Rows, modifiers: &Modifiers, mode: &FloatMode, denormals: u8) {
    if denormals & KEEPS_RESULTS == 0 {
        // The hardware ignores `omod` in IEEE mode, and wherever it keeps denormals.
        if modifiers.omod != OutputModifier::None && !mode.ieee {
            let factor = [1.0, 2.0, 4.0, 0.5][modifiers.omod as usize];
            // Adding zero turns -0 into +0.
            transform(rows, |a: T| T::rounded(a.to_f64() * factor + 0.0));
        }
        transform(rows, T::flushed);
    }
    if modifiers.clamp {
        transform(rows, |a: T| match a.to_f64() {
            value if value.is_nan() && !mode.dx10_clamp => a,
            value => T::rounded(if value > 0.0 { value.min(1.0) } else { 0.0 }),
        });
    }
}
