//! The operations of atomic instructions.

use wavesmith_isa::{AtomicOp, Element};

use crate::vector::Float;
use crate::vector::minifloat::{self, Fp8Variant};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Atomic {
    pub operation: AtomicOp,
    /// Whether an addition of f32 flushes denormals, as it does in the vector memory of gfx908 and gfx90a.
    pub flushes_denormals: bool,
}

impl Atomic {
    /// Computes the new value of `bytes` bytes from the old one and the instruction's two data operands. The caller
    /// drops any bits above those bytes.
    pub fn apply(self, bytes: u32, old: u64, first: u64, second: u64) -> u64 {
        let signed = |bits: u64| (bits << (64 - 8 * bytes)) as i64;
        let float = |bits: u64| if bytes == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
        let replaced_if = |condition: bool, new: u64| if condition { new } else { old };
        let beats = |order: std::cmp::Ordering| {
            !float(first).is_nan() && (float(old).is_nan() || float(first).total_cmp(&float(old)) == order)
        };
        match self.operation {
            AtomicOp::Swap => first,
            AtomicOp::CompareSwap => replaced_if(old == second, first),
            AtomicOp::CompareStore => replaced_if(old == first, second),
            AtomicOp::Add => old.wrapping_add(first),
            AtomicOp::Subtract => old.wrapping_sub(first),
            AtomicOp::ReverseSubtract => first.wrapping_sub(old),
            AtomicOp::SaturatingSubtract => old.saturating_sub(first),
            AtomicOp::ConditionalSubtract => old.checked_sub(first).unwrap_or(old),
            AtomicOp::Increment if old >= first => 0,
            AtomicOp::Increment => old + 1,
            AtomicOp::Decrement if old == 0 || old > first => first,
            AtomicOp::Decrement => old - 1,
            AtomicOp::SignedMin => replaced_if(signed(first) < signed(old), first),
            AtomicOp::SignedMax => replaced_if(signed(first) > signed(old), first),
            AtomicOp::UnsignedMin => old.min(first),
            AtomicOp::UnsignedMax => old.max(first),
            AtomicOp::And => old & first,
            AtomicOp::Or => old | first,
            AtomicOp::Xor => old ^ first,
            AtomicOp::MaskOr => old & !first | second,
            AtomicOp::Wrap => old.checked_sub(first).unwrap_or(old.wrapping_add(second)),
            AtomicOp::FloatAdd if bytes == 8 => (float(old) + float(first)).to_bits(),
            AtomicOp::FloatAdd if self.flushes_denormals => {
                (f32::of_bits(old).flushed() + f32::of_bits(first).flushed()).flushed().bits()
            }
            AtomicOp::PackedAddF16 | AtomicOp::PackedAddBf16 => {
                let element = if self.operation == AtomicOp::PackedAddBf16 { Element::Bf16 } else { Element::F16 };
                let half = |bits: u64, low: u32| minifloat::decode(element, bits >> low & 0xffff, Fp8Variant::Ocp);
                let sum =
                    |low: u32| minifloat::encode(element, half(old, low) + half(first, low), Fp8Variant::Ocp) << low;
                sum(0) | sum(16)
            }
            AtomicOp::FloatCompareSwap => replaced_if(float(old) == float(second), first),
            AtomicOp::FloatAdd => ((float(old) + float(first)) as f32).to_bits().into(),
            AtomicOp::FloatMin => replaced_if(beats(std::cmp::Ordering::Less), first),
            AtomicOp::FloatMax => replaced_if(beats(std::cmp::Ordering::Greater), first),
            AtomicOp::FloatCompareStore => replaced_if(float(old) == float(first), second),
        }
    }
}
