//! The operations of atomic instructions.

use wavesmith_isa::Element;

use crate::vector::{Float, minifloat};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Atomic {
    Swap,
    /// The first operand is the new value, the second the one to compare with.
    CompareSwap,
    /// Before gfx11, LDS takes them the other way round.
    CompareStore,
    Add,
    Subtract,
    ReverseSubtract,
    SaturatingSubtract,
    /// Does nothing where the result would be negative.
    ConditionalSubtract,
    Increment,
    Decrement,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    And,
    Or,
    Xor,
    MaskOr,
    Wrap,
    FloatAdd,
    /// Knows no denormals.
    FlushingAdd,
    PackedAdd {
        is_bfloat: bool,
    },
    FloatCompareSwap,
    FloatMin,
    FloatMax,
    FloatCompareStore,
}

impl Atomic {
    pub fn named(word: &str, signed: bool, is_float: bool) -> Option<Self> {
        Some(match word {
            "swap" | "wrxchg" | "wrxchg2" | "wrxchg2st64" => Self::Swap,
            "fcmpswap" => Self::FloatCompareSwap,
            "fmin" => Self::FloatMin,
            "fmax" => Self::FloatMax,
            "cmpstore" if is_float => Self::FloatCompareSwap,
            "csub" => Self::SaturatingSubtract,
            "cond" => Self::ConditionalSubtract,
            "cmpswap" | "cmpstore" => Self::CompareSwap,
            "cmpst" if is_float => Self::FloatCompareStore,
            "cmpst" => Self::CompareStore,
            "add" if is_float => Self::FloatAdd,
            "add" => Self::Add,
            "sub" => Self::Subtract,
            "rsub" => Self::ReverseSubtract,
            "inc" => Self::Increment,
            "dec" => Self::Decrement,
            "min" if is_float => Self::FloatMin,
            "max" if is_float => Self::FloatMax,
            "min" if signed => Self::SignedMin,
            "max" if signed => Self::SignedMax,
            "smin" => Self::SignedMin,
            "smax" => Self::SignedMax,
            "min" | "umin" => Self::UnsignedMin,
            "max" | "umax" => Self::UnsignedMax,
            "and" => Self::And,
            "or" => Self::Or,
            "xor" => Self::Xor,
            "mskor" => Self::MaskOr,
            "wrap" => Self::Wrap,
            _ => return None,
        })
    }

    /// The new value of `bytes` bytes; any bits above them are to be dropped.
    pub fn apply(self, bytes: u32, old: u64, first: u64, second: u64) -> u64 {
        let signed = |bits: u64| (bits << (64 - 8 * bytes)) as i64;
        let float = |bits: u64| if bytes == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
        let replaced_if = |condition: bool, new: u64| if condition { new } else { old };
        let beats = |order: std::cmp::Ordering| {
            !float(first).is_nan() && (float(old).is_nan() || float(first).total_cmp(&float(old)) == order)
        };
        match self {
            Self::Swap => first,
            Self::CompareSwap => replaced_if(old == second, first),
            Self::CompareStore => replaced_if(old == first, second),
            Self::Add => old.wrapping_add(first),
            Self::Subtract => old.wrapping_sub(first),
            Self::ReverseSubtract => first.wrapping_sub(old),
            Self::SaturatingSubtract => old.saturating_sub(first),
            Self::ConditionalSubtract => old.checked_sub(first).unwrap_or(old),
            Self::Increment if old >= first => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > first => first,
            Self::Decrement => old - 1,
            Self::SignedMin => replaced_if(signed(first) < signed(old), first),
            Self::SignedMax => replaced_if(signed(first) > signed(old), first),
            Self::UnsignedMin => old.min(first),
            Self::UnsignedMax => old.max(first),
            Self::And => old & first,
            Self::Or => old | first,
            Self::Xor => old ^ first,
            Self::MaskOr => old & !first | second,
            Self::Wrap => old.checked_sub(first).unwrap_or(old.wrapping_add(second)),
            Self::FloatAdd if bytes == 8 => (float(old) + float(first)).to_bits(),
            Self::FlushingAdd => (f32::of_bits(old).flushed() + f32::of_bits(first).flushed()).flushed().bits(),
            Self::PackedAdd { is_bfloat } => {
                let element = if is_bfloat { Element::Bf16 } else { Element::F16 };
                let half = |bits: u64, low: u32| minifloat::decode(element, bits >> low & 0xffff, false);
                [0, 16]
                    .map(|low| minifloat::encode(element, half(old, low) + half(first, low), false) << low)
                    .iter()
                    .sum()
            }
            Self::FloatCompareSwap => replaced_if(float(old) == float(second), first),
            Self::FloatAdd => ((float(old) + float(first)) as f32).to_bits().into(),
            Self::FloatMin => replaced_if(beats(std::cmp::Ordering::Less), first),
            Self::FloatMax => replaced_if(beats(std::cmp::Ordering::Greater), first),
            Self::FloatCompareStore => replaced_if(float(old) == float(first), second),
        }
    }
}
