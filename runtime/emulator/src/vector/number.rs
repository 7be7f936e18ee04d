//! The three floating-point formats behind one trait.
//!
//! Most operations are computed in f64 and rounded once more. For f16 and f32 that gives the correctly rounded sum,
//! product, quotient and square root, as f64 has more than twice their digits.

use half::f16;

use super::alu::{Lane, Rows};
use crate::row::Row;

/// The bits of an f16.
#[derive(Clone, Copy)]
pub struct Half(pub u16);

impl Lane for Half {
    const DWORDS: usize = 1;

    #[inline(always)]
    fn get(rows: &[Row], lane: usize) -> Self {
        Self(u16::get(rows, lane))
    }

    #[inline(always)]
    fn put(self, rows: &mut Rows, lane: usize) {
        self.0.put(rows, lane);
    }
}

pub trait Float: Lane {
    const BITS: u32;
    const FRACTION_BITS: u32;
    const SIGN: u64 = 1 << (Self::BITS - 1);
    const QUIET: u64 = 1 << (Self::FRACTION_BITS - 1);
    /// The exponent field of infinity.
    const TOP_EXPONENT: i32 = (1 << (Self::BITS - 1 - Self::FRACTION_BITS)) - 1;
    const BIAS: i32 = Self::TOP_EXPONENT / 2;

    fn bits(self) -> u64;
    fn of_bits(bits: u64) -> Self;
    fn to_f64(self) -> f64;
    /// Rounds to nearest even.
    fn rounded(value: f64) -> Self;
    fn fused(self, factor: Self, addend: Self) -> Self;

    /// The biased exponent field.
    #[inline]
    fn exponent(self) -> i32 {
        (self.bits() >> Self::FRACTION_BITS) as i32 & Self::TOP_EXPONENT
    }

    #[inline]
    fn is_negative(self) -> bool {
        self.bits() & Self::SIGN != 0
    }

    #[inline]
    fn is_denormal(self) -> bool {
        self.exponent() == 0 && self.bits() & !Self::SIGN != 0
    }

    #[inline]
    fn is_not_a_number(self) -> bool {
        self.bits() & !Self::SIGN > (Self::TOP_EXPONENT as u64) << Self::FRACTION_BITS
    }

    #[inline]
    fn is_signalling(self) -> bool {
        self.is_not_a_number() && self.bits() & Self::QUIET == 0
    }

    #[inline]
    fn quietened(self) -> Self {
        Self::of_bits(self.bits() | Self::QUIET)
    }

    #[inline]
    fn flushed(self) -> Self {
        if self.exponent() == 0 { Self::of_bits(self.bits() & Self::SIGN) } else { self }
    }
}

impl Float for Half {
    const BITS: u32 = 16;
    const FRACTION_BITS: u32 = 10;

    #[inline]
    fn bits(self) -> u64 {
        self.0.into()
    }

    #[inline]
    fn of_bits(bits: u64) -> Self {
        Self(bits as u16)
    }

    #[inline]
    fn to_f64(self) -> f64 {
        f16::from_bits(self.0).to_f64()
    }

    /// Rounds by way of an f32 that is rounded to odd, so that the second rounding sees that the first was inexact.
    #[inline]
    fn rounded(value: f64) -> Self {
        let single = value as f32;
        let bits = single.to_bits();
        let error = value.abs() - f64::from(single.abs());
        let odd = if error > 0.0 {
            bits | 1
        } else if error < 0.0 {
            (bits - 1) | 1
        } else {
            bits
        };
        Self(f16::from_f32(f32::from_bits(odd)).to_bits())
    }

    #[inline]
    fn fused(self, factor: Self, addend: Self) -> Self {
        Self::rounded(self.to_f64() * factor.to_f64() + addend.to_f64())
    }
}

macro_rules! native_float {
    ($type:ty, $bits:ty) => {
        impl Float for $type {
            const BITS: u32 = <$bits>::BITS;
            const FRACTION_BITS: u32 = <$type>::MANTISSA_DIGITS - 1;

            #[inline]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline]
            fn of_bits(bits: u64) -> Self {
                Self::from_bits(bits as $bits)
            }

            #[inline]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline]
            fn rounded(value: f64) -> Self {
                value as Self
            }

            #[inline]
            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }

            #[inline]
            fn is_not_a_number(self) -> bool {
                self.is_nan()
            }
        }
    };
}

native_float!(f32, u32);
native_float!(f64, u64);

/// If `result` is a NaN, gives the first source that is one, quietened, or else the negative one with no payload.
/// Which the host gives depends on its instructions, and on the order in which the compiler gives them operands.
#[inline(always)]
pub fn with_chosen_nan<T: Float, const N: usize>(result: T, sources: [T; N]) -> T {
    let mut nan = T::of_bits(T::SIGN | (T::TOP_EXPONENT as u64) << T::FRACTION_BITS);
    for index in (0..N).rev() {
        nan = if sources[index].is_not_a_number() { sources[index] } else { nan };
    }
    if result.is_not_a_number() { nan.quietened() } else { result }
}

/// Two to the power `exponent`, which must lie from -1022 to 1023.
pub fn power_of_two(exponent: i32) -> f64 {
    debug_assert!((-1022..=1023).contains(&exponent));
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// Splits a value as `frexp` does, into a fraction in [0.5, 1) and an exponent. Zero, infinity and NaN stay as they
/// are, with the exponent zero.
pub fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let (normal, lift) = if value.is_subnormal() { (value * power_of_two(64), 64) } else { (value, 0) };
    (f64::from_bits(normal.to_bits() & !(0x7ff << 52) | 1022 << 52), normal.exponent() - 1022 - lift)
}

/// `value` times a power of two, rounded once.
pub fn scaled(value: f64, exponent: i32) -> f64 {
    let (fraction, own) = frexp(value);
    // Beyond this range every result overflows or is zero. Each half of it is a valid exponent.
    let total = own.saturating_add(exponent).clamp(-2000, 2000);
    fraction * power_of_two(total / 2) * power_of_two(total - total / 2)
}
