//! The arithmetic on bf16 that CDNA 5 has. It keeps denormals and rounds to nearest, whatever the mode.

use wavesmith_isa::{Element, Opcode};

use super::alu::{Alu, LaneLoop};
use super::minifloat::{self, Fp8Variant};

fn value(bits: u16) -> f64 {
    f32::from_bits(u32::from(bits) << 16).into()
}

pub fn rounded(value: f64) -> u16 {
    minifloat::encode(Element::Bf16, value, Fp8Variant::Ocp) as u16
}

pub fn unary(alu: &mut Alu, function: impl Fn(f64) -> f64) {
    alu.unary(|a| rounded(function(value(a))));
}

fn binary(alu: &mut Alu, function: impl Fn(f64, f64) -> f64) {
    alu.binary(|a, b| rounded(function(value(a), value(b))));
}

/// `a * b + c`, rounded to odd, so that rounding it again gives what one rounding would.
fn fused(a: f64, b: f64, c: f64) -> f64 {
    // The product of two bf16 is exact, and so is the error of the sum.
    let (product, sum) = (a * b, a * b + c);
    let error = if product.abs() > c.abs() { c - (sum - product) } else { product - (sum - c) };
    if error == 0.0 || !sum.is_finite() || sum.to_bits() & 1 != 0 {
        sum
    } else if error > 0.0 {
        sum.next_up()
    } else {
        sum.next_down()
    }
}

/// The lesser of two numbers, where -0 is below +0 and a NaN loses.
fn least(a: f64, b: f64) -> f64 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_le() { a } else { b }
}

pub fn lane_loop(opcode: Opcode) -> Option<LaneLoop> {
    use Opcode::*;
    Some(match opcode {
        VPkAddBf16 => |alu| binary(alu, |a, b| a + b),
        VPkMulBf16 => |alu| binary(alu, |a, b| a * b),
        VPkMinBf16 => |alu| binary(alu, least),
        VPkMaxBf16 => |alu| binary(alu, |a, b| -least(-a, -b)),
        VPkFmaBf16 => |alu| alu.ternary(|a, b, c| rounded(fused(value(a), value(b), value(c)))),
        VRcpBf16 => |alu| unary(alu, f64::recip),
        VSqrtBf16 => |alu| unary(alu, f64::sqrt),
        VRsqBf16 => |alu| unary(alu, |a| a.sqrt().recip()),
        VLogBf16 => |alu| unary(alu, f64::log2),
        VExpBf16 => |alu| unary(alu, f64::exp2),
        VTanhBf16 => |alu| unary(alu, f64::tanh),
        _ => return None,
    })
}
