//! Floating-point operations when the mode rounds upward, downward or towards zero.

use rustc_apfloat::ieee::{Double, Half as SoftHalf, Quad, Single};
use rustc_apfloat::{Float as SoftFloat, FloatConvert, Round};
use wavesmith_isa::Flags;
use wavesmith_isa::Opcode::{self, *};

use super::alu::{Alu, LaneLoop};
use super::division;
use super::number::{Float, Half, with_chosen_nan};

/// The directions that the mode register numbers from 1.
const DIRECTIONS: [Round; 3] = [Round::TowardPositive, Round::TowardNegative, Round::TowardZero];

/// A format, with its counterpart that can round in any direction.
trait Directed: Float {
    type Soft: SoftFloat;

    fn soft(self) -> Self::Soft {
        Self::Soft::from_bits(self.bits().into())
    }

    fn of_soft(soft: Self::Soft) -> Self {
        Self::of_bits(soft.to_bits() as u64)
    }

    fn sum(self, other: Self, round: Round) -> Self {
        Self::of_soft(self.soft().add_r(other.soft(), round).value)
    }

    fn difference(self, other: Self, round: Round) -> Self {
        Self::of_soft(self.soft().sub_r(other.soft(), round).value)
    }

    fn product(self, other: Self, round: Round) -> Self {
        Self::of_soft(self.soft().mul_r(other.soft(), round).value)
    }

    fn fused_in(self, factor: Self, addend: Self, round: Round) -> Self {
        Self::of_soft(self.soft().mul_add_r(factor.soft(), addend.soft(), round).value)
    }

    /// An unfused multiply-add, which rounds twice and flushes denormals.
    fn unfused(self, factor: Self, addend: Self, round: Round) -> Self {
        self.flushed().product(factor.flushed(), round).flushed().sum(addend.flushed(), round).flushed()
    }

    fn scaled(self, exponent: i32, round: Round) -> Self {
        Self::of_soft(self.soft().scalbn_r(exponent, round))
    }
}

impl Directed for Half {
    type Soft = SoftHalf;
}

impl Directed for f32 {
    type Soft = Single;
}

impl Directed for f64 {
    type Soft = Double;
}

fn binary<T: Float>(alu: &mut Alu, round: Round, function: fn(T, T, Round) -> T) {
    alu.binary(|a: T, b: T| with_chosen_nan(function(a, b, round), [a, b]));
}

fn ternary<T: Float>(alu: &mut Alu, round: Round, function: fn(T, T, T, Round) -> T) {
    alu.ternary(|a: T, b: T, c: T| with_chosen_nan(function(a, b, c, round), [a, b, c]));
}

/// Rounds a value that an f64 holds exactly.
fn narrowed<T: Directed>(value: f64, round: Round) -> T
where
    Double: FloatConvert<T::Soft>,
{
    if value.is_nan() { T::rounded(value) } else { T::of_soft(value.soft().convert_r(round, &mut false).value) }
}

/// Runs an operation in the mode with this number, which is not that for nearest. `usual` is its loop for that mode,
/// which also serves if the result is exact or only an approximation. Returns false if the operation is not emulated.
pub fn run(alu: &mut Alu, opcode: Opcode, mode: u8, usual: LaneLoop) -> bool {
    let round = DIRECTIONS[usize::from(mode) - 1];
    match opcode {
        VAddF16 => binary(alu, round, Half::sum),
        VAddF32 => binary(alu, round, f32::sum),
        VAddF64 => binary(alu, round, f64::sum),
        VSubF16 => binary(alu, round, Half::difference),
        VSubF32 => binary(alu, round, f32::difference),
        VSubrevF16 => binary(alu, round, |a: Half, b, round| b.difference(a, round)),
        VSubrevF32 => binary(alu, round, |a: f32, b, round| b.difference(a, round)),
        VMulF16 => binary(alu, round, Half::product),
        VMulF32 => binary(alu, round, f32::product),
        VMulF64 => binary(alu, round, f64::product),
        VFmaF16 | VFmaLegacyF16 | VFmacF16 | VFmaakF16 | VFmamkF16 => ternary(alu, round, Half::fused_in),
        VFmaF32 | VFmacF32 | VFmaakF32 | VFmamkF32 => ternary(alu, round, f32::fused_in),
        VFmaF64 | VFmacF64 => ternary(alu, round, f64::fused_in),
        VMadF16 | VMadLegacyF16 | VMacF16 | VMadakF16 | VMadmkF16 => ternary(alu, round, Half::unfused),
        VMadF32 | VMacF32 | VMadakF32 | VMadmkF32 => ternary(alu, round, f32::unfused),
        VDivFmasF32 => alu.with_mask(|a: f32, b, c, rescales| (finish_division(a, b, c, rescales, round), false)),
        VDivFmasF64 => alu.with_mask(|a: f64, b, c, rescales| (finish_division(a, b, c, rescales, round), false)),
        VLdexpF16 => alu.binary(|a: Half, exponent: i16| a.scaled(exponent.into(), round)),
        VLdexpF32 => alu.binary(|a: f32, exponent: i32| a.scaled(exponent, round)),
        VLdexpF64 => alu.binary(|a: f64, exponent: i32| a.scaled(exponent, round)),
        VCvtF16F32 => alu.unary(|a: f32| narrowed::<Half>(a.into(), round)),
        VCvtF16U16 => alu.unary(|a: u16| narrowed::<Half>(a.into(), round)),
        VCvtF16I16 => alu.unary(|a: i16| narrowed::<Half>(a.into(), round)),
        VCvtF32F64 => alu.unary(|a: f64| narrowed::<f32>(a, round)),
        VCvtF32U32 => alu.unary(|a: u32| narrowed::<f32>(a.into(), round)),
        VCvtF32I32 => alu.unary(|a: i32| narrowed::<f32>(a.into(), round)),
        VMulLegacyF32 | VMulLegacyF32Long | VMadLegacyF32 | VMacLegacyF32 | VFmaLegacyF32 | VFmacLegacyF32
        | VCvtPkF16F32 => return false,
        _ if opcode.has(Flags::DOT) => return false,
        _ => usual(alu),
    }
    true
}

/// `v_div_fmas`, which rounds once, after it has undone the scaling of `v_div_scale`. An f128 has the range for that,
/// and rounding twice in one direction does no harm.
fn finish_division<T: Directed>(a: T, b: T, c: T, rescales: bool, round: Round) -> T
where
    T::Soft: FloatConvert<Quad>,
    Quad: FloatConvert<T::Soft>,
{
    let [first, second, addend] = [a, b, c].map(|value| -> Quad { value.soft().convert(&mut false).value });
    let exponent = if rescales { division::rescaling(c) } else { 0 };
    let wide = first.mul_add_r(second, addend, round).value.scalbn(exponent);
    with_chosen_nan(T::of_soft(wide.convert_r(round, &mut false).value), [a, b, c])
}
