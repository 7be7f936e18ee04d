//! The element types of matrices and conversions, to and from their bits.

use wavesmith_isa::{Element, Features, Target};

use super::number::{Float, Half, power_of_two};

/// The two families of 8-bit float formats. Elements of other widths are the same in both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fp8Variant {
    /// The formats of gfx942, which are finite and have one NaN in place of negative zero.
    Fnuz,
    /// The formats of the Open Compute Project.
    Ocp,
}

impl Fp8Variant {
    pub fn of(target: &Target) -> Self {
        if target.has(Features::FP8_IS_OCP) { Self::Ocp } else { Self::Fnuz }
    }
}

/// Which codes of a format are infinities and NaNs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Specials {
    /// The top exponent is infinity and NaN.
    Ieee,
    /// All ones is NaN, and there is no infinity.
    TopIsNan,
    /// Negative zero is NaN, and there is no infinity.
    NegativeZeroIsNan,
    None,
}

/// A float of fewer than 16 bits, or bf16.
#[derive(Clone, Copy)]
struct Minifloat {
    bits: u32,
    fraction_bits: u32,
    bias: i32,
    specials: Specials,
}

impl Minifloat {
    fn of(element: Element, variant: Fp8Variant) -> Self {
        let (fraction_bits, bias, specials) = match element {
            Element::Fp8 if variant == Fp8Variant::Ocp => (3, 7, Specials::TopIsNan),
            Element::Bf8 if variant == Fp8Variant::Ocp => (2, 15, Specials::Ieee),
            Element::Fp8 => (3, 8, Specials::NegativeZeroIsNan),
            Element::Bf8 => (2, 16, Specials::NegativeZeroIsNan),
            Element::Fp6 => (3, 1, Specials::None),
            Element::Bf6 => (2, 3, Specials::None),
            Element::Fp4 => (1, 1, Specials::None),
            // This is bf16.
            _ => (7, 127, Specials::Ieee),
        };
        Self { bits: element.bits(), fraction_bits, bias, specials }
    }

    fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The code of the greatest number.
    fn greatest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign() - (1 << self.fraction_bits) - 1,
            Specials::TopIsNan => self.sign() - 2,
            Specials::NegativeZeroIsNan | Specials::None => self.sign() - 1,
        }
    }

    fn decode(self, bits: u64) -> f64 {
        let code = bits & (self.sign() - 1);
        let exponent = code >> self.fraction_bits;
        let fraction = code & ((1 << self.fraction_bits) - 1);
        let magnitude = match self.specials {
            Specials::NegativeZeroIsNan if bits == self.sign() => f64::NAN,
            Specials::Ieee if code == self.greatest() + 1 => f64::INFINITY,
            _ if code > self.greatest() => f64::NAN,
            _ => {
                let digits = fraction | u64::from(exponent > 0) << self.fraction_bits;
                digits as f64 * power_of_two(exponent.max(1) as i32 - self.bias - self.fraction_bits as i32)
            }
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    /// Rounds to nearest even. Too great a value becomes infinity, else NaN, else the greatest number.
    fn encode(self, value: f64) -> u64 {
        // The upper bound is beyond every format's range, and keeps `power_of_two` within its own.
        let exponent = (value.exponent() - f64::BIAS).clamp(1 - self.bias, 200);
        let digits = (value.abs() * power_of_two(self.fraction_bits as i32 - exponent)).round_ties_even() as u64;
        let code = digits.saturating_add(((exponent + self.bias - 1) as u64) << self.fraction_bits);
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        let is_beyond = code > self.greatest() || value.is_nan();
        match self.specials {
            Specials::NegativeZeroIsNan if is_beyond => self.sign(),
            Specials::NegativeZeroIsNan if code == 0 => 0,
            Specials::Ieee if value.is_nan() => sign | (self.greatest() + 1) | 1 << (self.fraction_bits - 1),
            Specials::Ieee | Specials::TopIsNan if is_beyond => sign | (self.greatest() + 1),
            _ if is_beyond => sign | self.greatest(),
            _ => sign | code,
        }
    }
}

/// Decodes an element.
pub fn decode(element: Element, bits: u64, variant: Fp8Variant) -> f64 {
    match element {
        Element::F64 => f64::from_bits(bits),
        Element::F32 => f32::from_bits(bits as u32).into(),
        // Xf32 keeps only the top ten bits of an f32's fraction.
        Element::Xf32 => f32::from_bits(bits as u32 & !0x1fff).into(),
        Element::F16 => Half(bits as u16).to_f64(),
        Element::I32 => (bits as i32).into(),
        Element::I8 => (bits as i8).into(),
        _ => Minifloat::of(element, variant).decode(bits),
    }
}

/// Encodes an element. An integer that does not fit wraps.
pub fn encode(element: Element, value: f64, variant: Fp8Variant) -> u64 {
    match element {
        Element::F64 => value.to_bits(),
        Element::F32 | Element::Xf32 => (value as f32).to_bits().into(),
        Element::F16 => Half::rounded(value).bits(),
        Element::I32 | Element::I8 => value as i64 as u64 & ((1 << element.bits()) - 1),
        _ => Minifloat::of(element, variant).encode(value),
    }
}

/// Clamps a finite value to the range of a float of 16 bits or fewer.
pub fn clamped(element: Element, value: f64, variant: Fp8Variant) -> f64 {
    let format = Minifloat::of(element, variant);
    let greatest = if element == Element::F16 { half::f16::MAX.to_f64() } else { format.decode(format.greatest()) };
    if value.is_finite() && element.bits() <= 16 { value.clamp(-greatest, greatest) } else { value }
}

/// Flushes a denormal 16-bit float to zero.
pub fn flushed(element: Element, bits: u64) -> u64 {
    let exponent = if element == Element::F16 { 0x7c00 } else { 0x7f80 };
    if bits & exponent == 0 { bits & 0x8000 } else { bits }
}

/// The power of two that eight bits of exponent stand for.
pub fn scale(exponent: u64) -> f64 {
    if exponent == 255 { f64::NAN } else { power_of_two(exponent as i32 - 127) }
}
