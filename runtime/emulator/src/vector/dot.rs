//! Dot products. The sources arrive as they are in their registers.

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Element, Modifiers, ValueType};

use super::alu::{Alu, LaneLoop, Rows, transform};
use super::minifloat::{Fp8Variant, decode, encode, flushed};
use super::number::{Float, with_chosen_nan};

#[derive(Clone, Copy, PartialEq)]
enum Signedness {
    Signed,
    Unsigned,
}

/// What becomes of denormal sources.
#[derive(Clone, Copy, PartialEq)]
enum Denormals {
    Kept,
    Flushed,
}

/// Arranges the two halves of packed source `index` as `op_sel`, `op_sel_hi`, `neg_lo` and `neg_hi` say.
pub fn arrange(rows: &mut Rows, value_type: ValueType, modifiers: &Modifiers, index: usize) {
    let bit = |mask: u8| u32::from(mask >> index & 1);
    let low = 16 * bit(modifiers.op_sel);
    let high = 16 * bit(modifiers.op_sel_hi);
    let signs = if value_type.is_float() { bit(modifiers.neg) << 15 | bit(modifiers.neg_hi) << 31 } else { 0 };
    transform(rows, |a: u32| (a >> low & 0xffff | a >> high << 16) ^ signs);
}

/// Computes a dot product of integers. `signed` says whether the elements of each factor are signed, and then whether
/// the sum is.
fn mixed_integers(alu: &mut Alu, bits: u32, signed: [bool; 3]) {
    let (clamp, unused) = (alu.clamp, 32 - bits);
    let (least, greatest) = if signed[2] { (i32::MIN.into(), i32::MAX.into()) } else { (0, u32::MAX.into()) };
    let extend = |source: usize, all: u32, unused: u32| {
        if signed[source] { i64::from(all as i32 >> unused) } else { i64::from(all >> unused) }
    };
    alu.ternary(|a: u32, b: u32, c: u32| {
        let product = |index: u32| extend(0, a << (index * bits), unused) * extend(1, b << (index * bits), unused);
        let sum = extend(2, c, 0) + (0..32 / bits).map(product).sum::<i64>();
        (if clamp { sum.clamp(least, greatest) } else { sum }) as u32
    });
}

fn integers(alu: &mut Alu, bits: u32, signedness: Signedness) {
    mixed_integers(alu, bits, [signedness == Signedness::Signed; 3]);
}

/// Computes a dot product whose `neg` bits, which arrive in `truth_table`, say which factors are signed.
fn integers_of_chosen_signs(alu: &mut Alu, bits: u32) {
    mixed_integers(alu, bits, [alu.truth_table & 1 != 0, alu.truth_table & 2 != 0, true]);
}

fn eight_bit_floats(alu: &mut Alu, left: Element, right: Element) {
    alu.ternary(|a: u32, b: u32, c: f32| {
        let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
        let products =
            pairs.map(|(a, b)| decode(left, a.into(), Fp8Variant::Ocp) * decode(right, b.into(), Fp8Variant::Ocp));
        with_chosen_nan(f32::rounded(products.fold(c.to_f64(), |sum, product| sum + product)), [c])
    });
}

/// Computes a dot product whose addend and result have the type of its factors. With bf16 there are no denormals.
fn narrow_floats(alu: &mut Alu, element: Element) {
    let kept = |bits: u64| if element == Element::Bf16 { flushed(element, bits) } else { bits };
    let half = |all: u32, low: u32| decode(element, kept(u64::from(all >> low & 0xffff)), Fp8Variant::Ocp);
    alu.ternary(|a: u32, b: u32, c: u32| {
        let sum = half(a, 0) * half(b, 0) + half(a, 16) * half(b, 16) + half(c, 0);
        kept(encode(element, with_chosen_nan(sum, []), Fp8Variant::Ocp)) as u32
    });
}

fn floats(alu: &mut Alu, element: Element, denormals: Denormals) {
    let half = |all: u32, low: u32| {
        let bits = u64::from(all >> low & 0xffff);
        let bits = if denormals == Denormals::Flushed { flushed(element, bits) } else { bits };
        decode(element, bits, Fp8Variant::Ocp)
    };
    alu.ternary(|a: u32, b: u32, c: f32| {
        let sum = half(a, 0) * half(b, 0) + half(a, 16) * half(b, 16) + c.to_f64();
        with_chosen_nan(f32::rounded(sum), [c])
    });
}

/// The loop of a dot product. `flushes` says that denormal 16-bit sources count as zero.
pub fn lane_loop(opcode: Opcode, flushes: bool) -> LaneLoop {
    match opcode {
        VDot2F32F16 | VDot2cF32F16 if flushes => |alu| floats(alu, Element::F16, Denormals::Flushed),
        VDot2F32F16 | VDot2cF32F16 => |alu| floats(alu, Element::F16, Denormals::Kept),
        VDot2F32Bf16 | VDot2cF32Bf16 if flushes => |alu| floats(alu, Element::Bf16, Denormals::Flushed),
        VDot2F32Bf16 | VDot2cF32Bf16 => |alu| floats(alu, Element::Bf16, Denormals::Kept),
        VDot2I32I16 | VDot2cI32I16 => |alu| integers(alu, 16, Signedness::Signed),
        VDot2U32U16 => |alu| integers(alu, 16, Signedness::Unsigned),
        VDot4I32I8 | VDot4cI32I8 => |alu| integers(alu, 8, Signedness::Signed),
        VDot4U32U8 => |alu| integers(alu, 8, Signedness::Unsigned),
        VDot8U32U4 => |alu| integers(alu, 4, Signedness::Unsigned),
        VDot4I32Iu8 => |alu| integers_of_chosen_signs(alu, 8),
        VDot8I32Iu4 => |alu| integers_of_chosen_signs(alu, 4),
        VDot2F16F16 => |alu| narrow_floats(alu, Element::F16),
        VDot2Bf16Bf16 => |alu| narrow_floats(alu, Element::Bf16),
        VDot4F32Fp8Fp8 => |alu| eight_bit_floats(alu, Element::Fp8, Element::Fp8),
        VDot4F32Fp8Bf8 => |alu| eight_bit_floats(alu, Element::Fp8, Element::Bf8),
        VDot4F32Bf8Fp8 => |alu| eight_bit_floats(alu, Element::Bf8, Element::Fp8),
        VDot4F32Bf8Bf8 => |alu| eight_bit_floats(alu, Element::Bf8, Element::Bf8),
        // Only the products of signed 4-bit integers are left.
        _ => |alu| integers(alu, 4, Signedness::Signed),
    }
}
