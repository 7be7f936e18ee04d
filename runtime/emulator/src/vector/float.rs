//! Floating-point operations of the vector ALU. Each table gives the loops of one group of opcodes.
//!
//! The caller flushes denormals as the mode says. Instructions that flush in every mode do so here.

use std::f64::consts::TAU;

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Element, Generation};

use super::alu::{Alu, LaneLoop};
use super::bfloat;
use super::integer::pair;
use super::minifloat::{self, Fp8Variant};
use super::number::{Float, Half, frexp, scaled, with_chosen_nan};
use super::{division, min_max};

pub fn lane_loop(opcode: Opcode, generation: Generation) -> Option<LaneLoop> {
    let sines = if generation >= Generation::Gfx10 { sines::<true> } else { sines::<false> };
    [
        arithmetic,
        conversions,
        min_max::lane_loop,
        rounding_and_exponents,
        approximations,
        sines,
        packing,
        bfloat::lane_loop,
    ]
    .iter()
    .find_map(|table| table(opcode))
}

#[inline]
fn unary<T: Float>(alu: &mut Alu, function: impl Fn(f64) -> f64) {
    alu.unary(|a: T| if a.is_not_a_number() { a.quietened() } else { T::rounded(function(a.to_f64())) });
}

#[inline]
fn binary<T: Float>(alu: &mut Alu, function: impl Fn(f64, f64) -> f64) {
    alu.binary(
        #[inline(always)]
        |a: T, b: T| with_chosen_nan(T::rounded(function(a.to_f64(), b.to_f64())), [a, b]),
    );
}

#[inline]
fn ternary<T: Float>(alu: &mut Alu, function: impl Fn(T, T, T) -> T) {
    alu.ternary(
        #[inline(always)]
        |a, b, c| with_chosen_nan(function(a, b, c), [a, b, c]),
    );
}

fn finish_division<T: Float>(alu: &mut Alu) {
    alu.with_mask(
        #[inline(always)]
        |a, b, c, rescale| (with_chosen_nan(division::finish::<T>(a, b, c, rescale), [a, b, c]), false),
    );
}

/// An unfused multiply-add, which rounds twice and flushes denormals.
#[inline(always)]
fn multiply_add<T: Float>(a: T, b: T, c: T) -> T {
    let product = T::rounded(a.flushed().to_f64() * b.flushed().to_f64()).flushed();
    T::rounded(product.to_f64() + c.flushed().to_f64()).flushed()
}

/// The legacy product, in which zero times anything is zero.
fn legacy_product(a: f32, b: f32) -> f32 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

fn arithmetic(opcode: Opcode) -> Option<LaneLoop> {
    Some(match opcode {
        VAddF16 => |alu| binary::<Half>(alu, |a, b| a + b),
        VAddF32 => |alu| binary::<f32>(alu, |a, b| a + b),
        VAddF64 => |alu| binary::<f64>(alu, |a, b| a + b),
        VSubF16 => |alu| binary::<Half>(alu, |a, b| a - b),
        VSubF32 => |alu| binary::<f32>(alu, |a, b| a - b),
        VSubrevF16 => |alu| binary::<Half>(alu, |a, b| b - a),
        VSubrevF32 => |alu| binary::<f32>(alu, |a, b| b - a),
        VMulF16 => |alu| binary::<Half>(alu, |a, b| a * b),
        VMulF32 => |alu| binary::<f32>(alu, |a, b| a * b),
        VMulF64 => |alu| binary::<f64>(alu, |a, b| a * b),
        VMulLegacyF32 | VMulLegacyF32Long => |alu| alu.binary(|a, b| with_chosen_nan(legacy_product(a, b), [a, b])),
        VFmaF16 | VFmaLegacyF16 | VFmacF16 | VFmaakF16 | VFmamkF16 => |alu| ternary(alu, Half::fused),
        VFmaF32 | VFmacF32 | VFmaakF32 | VFmamkF32 => |alu| ternary(alu, f32::fused),
        VFmaF64 | VFmacF64 => |alu| ternary(alu, f64::fused),
        VMadF16 | VMadLegacyF16 | VMacF16 | VMadakF16 | VMadmkF16 => |alu| ternary(alu, multiply_add::<Half>),
        VMadF32 | VMacF32 | VMadakF32 | VMadmkF32 => |alu| ternary(alu, multiply_add::<f32>),
        VMadLegacyF32 | VMacLegacyF32 => {
            |alu| ternary(alu, |a: f32, b: f32, c| multiply_add(legacy_product(a.flushed(), b.flushed()), 1.0, c))
        }
        VFmaLegacyF32 | VFmacLegacyF32 => {
            |alu| ternary(alu, |a: f32, b: f32, c| if a == 0.0 || b == 0.0 { c } else { a.fused(b, c) })
        }
        VDivScaleF32 => |alu| alu.with_mask(|a, b, c, _| division::scale::<f32>(a, b, c)),
        VDivScaleF64 => |alu| alu.with_mask(|a, b, c, _| division::scale::<f64>(a, b, c)),
        VDivFmasF32 => finish_division::<f32>,
        VDivFmasF64 => finish_division::<f64>,
        VDivFixupF16 | VDivFixupLegacyF16 => |alu| alu.ternary(division::fix_up::<Half>),
        VDivFixupF32 => |alu| alu.ternary(division::fix_up::<f32>),
        VDivFixupF64 => |alu| alu.ternary(division::fix_up::<f64>),
        VTrigPreopF64 => |alu| alu.binary(division::two_over_pi_segment),
        VCubeidF32 => |alu| alu.ternary(|x, y, z| cube_face(x, y, z)[0]),
        VCubescF32 => |alu| alu.ternary(|x, y, z| cube_face(x, y, z)[1]),
        VCubetcF32 => |alu| alu.ternary(|x, y, z| cube_face(x, y, z)[2]),
        VCubemaF32 => |alu| alu.ternary(|x, y, z| cube_face(x, y, z)[3]),
        _ => return None,
    })
}

/// The face that a direction points at, the two coordinates on it, and twice the major axis.
fn cube_face(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}

/// The conversions. Rust's casts to integers truncate, saturate and make NaN zero, as the hardware does.
fn conversions(opcode: Opcode) -> Option<LaneLoop> {
    Some(match opcode {
        VCvtF16F32 => |alu| alu.unary(|a: f32| Half::rounded(a.to_f64())),
        VCvtF32F16 => |alu| alu.unary(|a: Half| f32::rounded(a.to_f64())),
        VCvtF32Bf16 => |alu| alu.unary(|a: u32| a << 16),
        VCvtF32F64 => |alu| alu.unary(f32::rounded),
        VCvtF64F32 => |alu| alu.unary(f32::to_f64),
        VCvtF16U16 => |alu| alu.unary(|a: u16| Half::rounded(a.into())),
        VCvtF16I16 => |alu| alu.unary(|a: i16| Half::rounded(a.into())),
        VCvtF32U32 => |alu| alu.unary(|a: u32| a as f32),
        VCvtF32I32 => |alu| alu.unary(|a: i32| a as f32),
        VCvtF64U32 => |alu| alu.unary(|a: u32| f64::from(a)),
        VCvtF64I32 => |alu| alu.unary(|a: i32| f64::from(a)),
        VCvtU16F16 => |alu| alu.unary(|a: Half| a.to_f64() as u16),
        VCvtI16F16 => |alu| alu.unary(|a: Half| a.to_f64() as i16),
        VCvtU32F32 => |alu| alu.unary(|a: f32| a as u32),
        VCvtI32F32 => |alu| alu.unary(|a: f32| a as i32),
        VCvtU32F64 => |alu| alu.unary(|a: f64| a as u32),
        VCvtI32F64 => |alu| alu.unary(|a: f64| a as i32),
        VCvtFlrI32F32 => |alu| alu.unary(|a: f32| a.floor() as i32),
        VCvtRpiI32F32 => |alu| alu.unary(|a: f32| (a.to_f64() + 0.5).floor() as i32),
        VCvtOffF32I4 => |alu| alu.unary(|a: i32| (a << 28 >> 28) as f32 / 16.0),
        VCvtF32Ubyte0 => |alu| alu.unary(|a: u32| f32::from(a as u8)),
        VCvtF32Ubyte1 => |alu| alu.unary(|a: u32| f32::from((a >> 8) as u8)),
        VCvtF32Ubyte2 => |alu| alu.unary(|a: u32| f32::from((a >> 16) as u8)),
        VCvtF32Ubyte3 => |alu| alu.unary(|a: u32| f32::from((a >> 24) as u8)),
        _ => return None,
    })
}

/// The fractional part, which stays below one even for a tiny negative value.
fn fraction<T: Float>(value: f64) -> f64 {
    let below_one = T::of_bits(T::rounded(1.0).bits() - 1).to_f64();
    let fraction = value - value.floor();
    if fraction > below_one { below_one } else { fraction }
}

fn rounding_and_exponents(opcode: Opcode) -> Option<LaneLoop> {
    Some(match opcode {
        VFloorF16 => |alu| unary::<Half>(alu, f64::floor),
        VFloorF32 => |alu| unary::<f32>(alu, f64::floor),
        VFloorF64 => |alu| unary::<f64>(alu, f64::floor),
        VCeilF16 => |alu| unary::<Half>(alu, f64::ceil),
        VCeilF32 => |alu| unary::<f32>(alu, f64::ceil),
        VCeilF64 => |alu| unary::<f64>(alu, f64::ceil),
        VTruncF16 => |alu| unary::<Half>(alu, f64::trunc),
        VTruncF32 => |alu| unary::<f32>(alu, f64::trunc),
        VTruncF64 => |alu| unary::<f64>(alu, f64::trunc),
        VRndneF16 => |alu| unary::<Half>(alu, f64::round_ties_even),
        VRndneF32 => |alu| unary::<f32>(alu, f64::round_ties_even),
        VRndneF64 => |alu| unary::<f64>(alu, f64::round_ties_even),
        VFractF16 => |alu| unary::<Half>(alu, fraction::<Half>),
        VFractF32 => |alu| unary::<f32>(alu, fraction::<f32>),
        VFractF64 => |alu| unary::<f64>(alu, fraction::<f64>),
        VFrexpMantF16 => |alu| unary::<Half>(alu, |a| frexp(a).0),
        VFrexpMantF32 => |alu| unary::<f32>(alu, |a| frexp(a).0),
        VFrexpMantF64 => |alu| unary::<f64>(alu, |a| frexp(a).0),
        VFrexpExpI16F16 => |alu| alu.unary(|a: Half| frexp(a.to_f64()).1 as i16),
        VFrexpExpI32F32 => |alu| alu.unary(|a: f32| frexp(a.to_f64()).1),
        VFrexpExpI32F64 => |alu| alu.unary(|a: f64| frexp(a).1),
        VLdexpF16 => |alu| alu.binary(|a: Half, exponent: i16| Half::rounded(scaled(a.to_f64(), exponent.into()))),
        VLdexpF32 => |alu| alu.binary(|a: f32, exponent: i32| f32::rounded(scaled(a.to_f64(), exponent))),
        VLdexpF64 => |alu| alu.binary(scaled),
        _ => return None,
    })
}

/// Computes an f32 approximation, which flushes denormals. It is correctly rounded here; hardware may be one ULP off.
fn approximate_f32(alu: &mut Alu, function: impl Fn(f64) -> f64) {
    alu.unary(|a: f32| f32::rounded(function(a.flushed().to_f64())).flushed());
}

/// Computes an f64 approximation. Those are promised only to 2^29 ULPs, so the result loses its low bits, and code that
/// does not refine it is found out.
fn approximate_f64(alu: &mut Alu, function: impl Fn(f64) -> f64) {
    unary::<f64>(alu, |a| {
        let exact = function(a);
        if exact.is_normal() { f64::from_bits(exact.to_bits() >> 26 << 26) } else { exact }
    });
}

/// The sine of `turns` plus `phase`, exact at the quarter turns. Without the full range, as on GCN, more than 256 turns
/// count as none.
fn sine(turns: f64, phase: f64, has_full_range: bool) -> f64 {
    let is_large = turns.abs() > 256.0 && turns.is_finite();
    let turns = if !is_large {
        turns
    } else if has_full_range {
        turns.fract()
    } else {
        0.0
    };
    if turns == 0.0 && phase == 0.0 {
        return turns;
    }
    let angle = turns + phase - (turns + phase).round();
    (TAU * if angle.abs() > 0.25 { 0.5f64.copysign(angle) - angle } else { angle }).sin()
}

#[inline]
fn inverse_root(value: f64) -> f64 {
    1.0 / value.sqrt()
}

/// Replaces an infinity with `other`. The clamping and legacy variants of gfx6 and gfx7 give the greatest number, or
/// zero, there.
fn or_for_infinity(value: f64, other: f64) -> f64 {
    if value.is_infinite() { other.copysign(value) } else { value }
}

fn approximate_finite_f64(alu: &mut Alu, function: fn(f64) -> f64) {
    approximate_f64(alu, function);
    super::alu::transform(alu.result, |a: f64| or_for_infinity(a, f64::MAX));
}

fn approximations(opcode: Opcode) -> Option<LaneLoop> {
    const GREATEST: f64 = f32::MAX as f64;
    Some(match opcode {
        VRcpF16 => |alu| unary::<Half>(alu, f64::recip),
        VRcpF32 | VRcpIflagF32 => |alu| approximate_f32(alu, f64::recip),
        VRcpF64 => |alu| approximate_f64(alu, f64::recip),
        VSqrtF16 => |alu| unary::<Half>(alu, f64::sqrt),
        VSqrtF32 => |alu| approximate_f32(alu, f64::sqrt),
        VSqrtF64 => |alu| approximate_f64(alu, f64::sqrt),
        VRsqF16 => |alu| unary::<Half>(alu, inverse_root),
        VRsqF32 => |alu| approximate_f32(alu, inverse_root),
        VRsqF64 => |alu| approximate_f64(alu, inverse_root),
        VTanhF16 => |alu| unary::<Half>(alu, f64::tanh),
        VTanhF32 => |alu| unary::<f32>(alu, f64::tanh),
        VExpF16 => |alu| unary::<Half>(alu, f64::exp2),
        VExpF32 | VExpLegacyF32 => |alu| approximate_f32(alu, f64::exp2),
        VLogF16 => |alu| unary::<Half>(alu, f64::log2),
        VLogF32 | VLogLegacyF32 => |alu| approximate_f32(alu, f64::log2),
        VRcpClampF32 => |alu| approximate_f32(alu, |a| or_for_infinity(a.recip(), GREATEST)),
        VRsqClampF32 => |alu| approximate_f32(alu, |a| or_for_infinity(inverse_root(a), GREATEST)),
        VLogClampF32 => |alu| approximate_f32(alu, |a| if a == 0.0 { -GREATEST } else { a.log2() }),
        VRcpLegacyF32 => |alu| approximate_f32(alu, |a| or_for_infinity(a.recip(), 0.0)),
        VRsqLegacyF32 => |alu| approximate_f32(alu, |a| or_for_infinity(inverse_root(a), 0.0)),
        VRcpClampF64 => |alu| approximate_finite_f64(alu, f64::recip),
        VRsqClampF64 => |alu| approximate_finite_f64(alu, inverse_root),
        _ => return None,
    })
}

fn sines<const HAS_FULL_RANGE: bool>(opcode: Opcode) -> Option<LaneLoop> {
    Some(match opcode {
        VSinBf16 => |alu| bfloat::unary(alu, |a| sine(a, 0.0, HAS_FULL_RANGE)),
        VCosBf16 => |alu| bfloat::unary(alu, |a| sine(a, 0.25, HAS_FULL_RANGE)),
        VSinF16 => |alu| unary::<Half>(alu, |a| sine(a, 0.0, HAS_FULL_RANGE)),
        VSinF32 => |alu| unary::<f32>(alu, |a| sine(a, 0.0, HAS_FULL_RANGE)),
        VCosF16 => |alu| unary::<Half>(alu, |a| sine(a, 0.25, HAS_FULL_RANGE)),
        VCosF32 => |alu| unary::<f32>(alu, |a| sine(a, 0.25, HAS_FULL_RANGE)),
        _ => return None,
    })
}

/// Converts to f16, rounding toward zero.
fn toward_zero(value: f32) -> u16 {
    let nearest = Half::rounded(value.to_f64());
    nearest.0 - u16::from(nearest.to_f64().abs() > value.to_f64().abs())
}

fn to_unorm16(value: f64) -> u16 {
    (value * 65535.0).round_ties_even() as u16
}

fn to_snorm16(value: f64) -> u16 {
    (value.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

fn narrowed_pair(alu: &mut Alu, element: Element) {
    let narrow = |value: f32| minifloat::encode(element, value.to_f64(), Fp8Variant::Ocp) as u16;
    alu.binary(|a, b| pair(narrow(a), narrow(b)));
}

fn packing(opcode: Opcode) -> Option<LaneLoop> {
    Some(match opcode {
        VCvtPkrtzF16F32 => |alu| alu.binary(|a, b| pair(toward_zero(a), toward_zero(b))),
        VCvtPkI16F32 => |alu| alu.binary(|a: f32, b: f32| pair(a as i16 as u16, b as i16 as u16)),
        VCvtPkU16F32 => |alu| alu.binary(|a: f32, b: f32| pair(a as u16, b as u16)),
        VCvtPkF16F32 => |alu| narrowed_pair(alu, Element::F16),
        VCvtPkBf16F32 => |alu| narrowed_pair(alu, Element::Bf16),
        VCvtNormU16F16 => |alu| alu.unary(|a: Half| to_unorm16(a.to_f64())),
        VCvtNormI16F16 => |alu| alu.unary(|a: Half| to_snorm16(a.to_f64())),
        VCvtPknormU16F16 => |alu| alu.binary(|a: Half, b: Half| pair(to_unorm16(a.to_f64()), to_unorm16(b.to_f64()))),
        VCvtPknormI16F16 => |alu| alu.binary(|a: Half, b: Half| pair(to_snorm16(a.to_f64()), to_snorm16(b.to_f64()))),
        VCvtPknormU16F32 => |alu| alu.binary(|a: f32, b: f32| pair(to_unorm16(a.to_f64()), to_unorm16(b.to_f64()))),
        VCvtPknormI16F32 => |alu| alu.binary(|a: f32, b: f32| pair(to_snorm16(a.to_f64()), to_snorm16(b.to_f64()))),
        VCvtPkU8F32 | VCvtPkaccumU8F32 => |alu| {
            alu.ternary(|a: f32, byte: u32, others: u32| {
                let shift = 8 * (byte & 3);
                others & !(0xff << shift) | u32::from(a.round_ties_even() as u8) << shift
            })
        },
        _ => return None,
    })
}
