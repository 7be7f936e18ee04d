//! OpenCL's types, their values as piglit writes them, and comparison within a tolerance.

use anyhow::{Context, Result, bail};
use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub is_float: bool,
    pub element_bytes: usize,
    pub elements: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    Absolute(f64),
    /// Units in the last place.
    Units(u64),
}

impl Type {
    pub fn named(name: &str) -> Result<Self> {
        let scalar = name.trim_end_matches(|character: char| character.is_ascii_digit());
        let (is_float, element_bytes) = match scalar {
            "char" | "uchar" => (false, 1),
            "short" | "ushort" => (false, 2),
            "int" | "uint" => (false, 4),
            "long" | "ulong" => (false, 8),
            "half" => (true, 2),
            "float" => (true, 4),
            "double" => (true, 8),
            _ => bail!("unknown type {name}"),
        };
        Ok(Self { is_float, element_bytes, elements: name[scalar.len()..].parse().unwrap_or(1) })
    }

    /// A vector of three takes the room of four.
    pub fn bytes(self) -> usize {
        self.element_bytes * self.elements.next_power_of_two()
    }

    /// The byte offset of element `index` in an array of values of this type.
    pub fn offset_of(self, index: usize) -> usize {
        index / self.elements * self.bytes() + index % self.elements * self.element_bytes
    }

    /// Parses an element, and returns its bits.
    pub fn parse(self, text: &str) -> Result<u64> {
        let lower = text.to_lowercase();
        let is_negative = lower.starts_with('-');
        let digits = lower.trim_start_matches(['-', '+']);
        let bits = match (self.is_float, digits.strip_prefix("0x")) {
            (false, Some(hexadecimal)) => u64::from_str_radix(hexadecimal, 16)?,
            (false, None) if digits.starts_with('0') => u64::from_str_radix(digits, 8)?,
            (false, None) => digits.parse()?,
            (true, Some(hexadecimal)) => self.float_bits(hexadecimal_float(hexadecimal).context("bad hexadecimal")?),
            (true, None) => self.float_bits(digits.parse()?),
        };
        let negated = if self.is_float { bits | self.sign() } else { bits.wrapping_neg() };
        Ok(if is_negative { negated } else { bits } & self.mask())
    }

    fn sign(self) -> u64 {
        1 << (8 * self.element_bytes - 1)
    }

    fn mask(self) -> u64 {
        self.sign() | (self.sign() - 1)
    }

    fn float_bits(self, value: f64) -> u64 {
        match self.element_bytes {
            2 => f16::from_f64(value).to_bits().into(),
            4 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    fn float_value(self, bits: u64) -> f64 {
        match self.element_bytes {
            2 => f16::from_bits(bits as u16).into(),
            4 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub fn show(self, bits: u64) -> String {
        if self.is_float { format!("{:e} ({bits:#x})", self.float_value(bits)) } else { format!("{bits:#x}") }
    }

    /// Whether two elements are equal within the tolerance. As in piglit, all NaNs are equal, and so are both zeros.
    pub fn matches(self, actual: u64, expected: u64, tolerance: Tolerance) -> bool {
        if !self.is_float {
            let distance =
                (actual.wrapping_sub(expected) & self.mask()).min(expected.wrapping_sub(actual) & self.mask());
            return distance == 0 || matches!(tolerance, Tolerance::Absolute(limit) if distance as f64 <= limit);
        }
        let actual_value = self.float_value(actual);
        let expected_value = self.float_value(expected);
        let rank = |bits: u64| (bits & !self.sign()) as i64 * if bits & self.sign() == 0 { 1 } else { -1 };
        match tolerance {
            _ if expected_value.is_nan() => actual_value.is_nan(),
            _ if !expected_value.is_finite() || !actual_value.is_finite() => actual == expected,
            Tolerance::Absolute(limit) => (actual_value - expected_value).abs() <= limit,
            Tolerance::Units(limit) => rank(actual).abs_diff(rank(expected)) <= limit,
        }
    }
}

/// Parses the part of a hexadecimal float that follows `0x`.
fn hexadecimal_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p').unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let significand = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()? as f64;
    let exponent = exponent.parse::<i32>().ok()? - 4 * fraction.len() as i32;
    Some(significand * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_c_reads_them() {
        let bits = |name, text| Type::named(name).unwrap().parse(text).unwrap();
        assert_eq!([bits("char", "-2"), bits("uint4", "0XFF"), bits("int", "010")], [0xfe, 0xff, 8]);
        assert_eq!(
            [bits("float", "-0x1.8p1"), bits("half", "-inf"), bits("double", "0x1p-1074")],
            [0xc040_0000, 0xfc00, 1]
        );
    }

    #[test]
    fn tolerances_have_limits() {
        let float = Type::named("float").unwrap();
        let one = u64::from(1f32.to_bits());
        assert!(float.matches(one + 2, one, Tolerance::Units(2)));
        assert!(!float.matches(one + 3, one, Tolerance::Units(2)));
        assert!(!float.matches(one + 1, one, Tolerance::Absolute(0.0)));
        assert!(!float.matches(f32::NAN.to_bits().into(), one, Tolerance::Units(u64::MAX)));
        assert!(!Type::named("long").unwrap().matches(1 << 63, 0, Tolerance::Absolute(0.0)));
    }
}
