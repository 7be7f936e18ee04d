//! Takes an IEEE float apart into integers, and rounds such integers back into one.

use wavesmith_frontend::intrinsic::Intrinsic::{Ctlz, Smax, Umin};
use wavesmith_frontend::ir::IntPredicate::{Eq, Ne, Sge, Ugt};
use wavesmith_frontend::ir::{Context, FloatKind, Signedness, Type, Value};

use crate::expand::Expander;

/// The layout of an IEEE binary format.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub ty: Type,
    pub bits: u32,
    pub fraction_bits: u32,
    /// The integer type to compute in. It has at least four bits more than the significand.
    pub word: Type,
}

impl Format {
    pub fn of(context: &Context, ty: Type) -> Option<Format> {
        let kind = context.float_kind(ty)?;
        let fraction_bits = match kind {
            FloatKind::Half => 10,
            FloatKind::BFloat => 7,
            FloatKind::Float => 23,
            FloatKind::Double => 52,
            FloatKind::Fp128 => 112,
            FloatKind::X86Fp80 | FloatKind::PpcFp128 => return None,
        };
        Some(Format { ty, bits: kind.bits(), fraction_bits, word: context.int_type(kind.bits().max(32)) })
    }

    /// The exponent field of an infinity.
    fn top_exponent(self) -> u32 {
        (1 << (self.bits - 1 - self.fraction_bits)) - 1
    }

    fn bias(self) -> u32 {
        self.top_exponent() / 2
    }
}

/// A rounding mode, which may be known only at run time. If no flag is set, it is towards zero.
#[derive(Clone, Copy)]
pub(in crate::expand) struct Rounding {
    pub is_nearest: Value,
    pub is_upward: Value,
    pub is_downward: Value,
}

impl Rounding {
    pub const NEAREST: Rounding = Rounding { is_nearest: Value::TRUE, ..Rounding::TOWARD_ZERO };
    pub const UPWARD: Rounding = Rounding { is_upward: Value::TRUE, ..Rounding::TOWARD_ZERO };
    pub const DOWNWARD: Rounding = Rounding { is_downward: Value::TRUE, ..Rounding::TOWARD_ZERO };
    pub const TOWARD_ZERO: Rounding =
        Rounding { is_nearest: Value::FALSE, is_upward: Value::FALSE, is_downward: Value::FALSE };
}

/// `significand * 2^exponent` with a sign, unless it is an infinity or a NaN. A NaN may have `is_infinite` set too.
#[derive(Clone, Copy)]
pub(super) struct Number {
    pub is_negative: Value,
    /// An unsigned integer of any width from 32 bits up. If it is inexact, its lowest bit is set.
    pub significand: Value,
    /// An `i32`.
    pub exponent: Value,
    pub is_infinite: Value,
    pub is_nan: Value,
}

impl Expander<'_, '_> {
    pub(super) fn bits_of(&mut self, value: Value, format: Format) -> Value {
        let bits = self.builder.bitcast(value, self.module.int_type(format.bits));
        self.zext(bits, format.word)
    }

    pub(super) fn float_of(&mut self, bits: Value, format: Format) -> Value {
        let bits = self.zext(bits, self.module.int_type(format.bits));
        self.bitcast(bits, format.ty)
    }

    pub(super) fn sign_bit(&self, format: Format) -> Value {
        self.bit_range(format.word, format.bits - 1..format.bits)
    }

    pub(super) fn infinity_bits(&self, format: Format) -> Value {
        self.bit_range(format.word, format.fraction_bits..format.bits - 1)
    }

    /// The bits of a float without its sign, and whether it is negative.
    pub(super) fn magnitude_and_sign(&mut self, value: Value, format: Format) -> (Value, Value) {
        let bits = self.bits_of(value, format);
        let magnitude = self.builder.and(bits, self.bit_range(format.word, 0..format.bits - 1));
        (magnitude, self.icmp(Ne, bits, magnitude))
    }

    pub(super) fn unpack(&mut self, value: Value, format: Format) -> Number {
        let (magnitude, is_negative) = self.magnitude_and_sign(value, format);
        let field = self.lshr_imm(magnitude, format.fraction_bits.into());
        let field = self.zext(field, Type::I32);
        // A denormal has the exponent of the least normal number. Taking all but one off the field leaves the hidden bit.
        let field = self.builder.apply(Smax, &[field, self.builder.i32(1)]);
        let excess = self.add_imm(field, u32::MAX.into());
        let excess = self.zext(excess, format.word);
        let excess = self.shl_imm(excess, format.fraction_bits.into());
        let infinity = self.infinity_bits(format);
        Number {
            is_negative,
            significand: self.sub(magnitude, excess),
            exponent: self.builder.sub(field, self.builder.i32(format.bias() + format.fraction_bits)),
            is_infinite: self.icmp(Eq, magnitude, infinity),
            is_nan: self.icmp(Ugt, magnitude, infinity),
        }
    }

    pub(super) fn is_zero_number(&mut self, number: Number) -> Value {
        self.icmp_imm(Eq, number.significand, 0)
    }

    /// The same number with a significand of type `ty`, whose top bit is set unless it is zero.
    pub(super) fn normalise(&mut self, number: Number, ty: Type) -> Number {
        let significand = self.zext(number.significand, ty);
        // With the lowest bit set, a zero is not shifted by its whole width.
        let non_zero = self.or_imm(significand, 1);
        let zeros = self.count_bits(Ctlz, non_zero);
        let zeros = self.zext(zeros, Type::I32);
        let distance = self.zext(zeros, ty);
        Number { significand: self.shl(significand, distance), exponent: self.sub(number.exponent, zeros), ..number }
    }

    /// Shifts right by any unsigned `i32`, and sets the lowest bit if a set bit is lost.
    pub(super) fn shift_right_sticky(&mut self, value: Value, distance: Value) -> Value {
        let ty = self.type_of(value);
        let distance = self.builder.apply(Umin, &[distance, self.builder.i32(self.bit_width(value) - 1)]);
        let distance = self.zext(distance, ty);
        let shifted = self.lshr(value, distance);
        let restored = self.shl(shifted, distance);
        let is_inexact = self.icmp(Ne, restored, value);
        let sticky = self.zext(is_inexact, ty);
        self.or(shifted, sticky)
    }

    /// Whether a directed mode takes a number of this sign away from zero.
    fn rounds_outward(&mut self, is_negative: Value, rounding: Rounding) -> Value {
        self.select(is_negative, rounding.is_downward, rounding.is_upward)
    }

    /// Rounds off the two lowest bits of a magnitude: the one that is worth a half, and the sticky one.
    pub(super) fn round_off(&mut self, quarters: Value, is_negative: Value, rounding: Rounding) -> Value {
        let low = self.zext(quarters, Type::I32);
        let rest = self.and_imm(low, 3);
        let parity = self.lshr_imm(low, 2);
        let parity = self.and_imm(parity, 1);
        let biased = self.add(rest, parity);
        let is_nearer_above = self.icmp_imm(Ugt, biased, 2);
        let is_inexact = self.icmp_imm(Ne, rest, 0);
        let is_outward = self.rounds_outward(is_negative, rounding);
        let is_pushed_out = self.and(is_inexact, is_outward);
        let steps_up = self.select(rounding.is_nearest, is_nearer_above, is_pushed_out);
        let step = self.builder.resize(steps_up, self.builder.type_of(quarters), Signedness::Unsigned);
        let whole = self.lshr_imm(quarters, 2);
        self.add(whole, step)
    }

    /// The float that a number rounds to.
    pub(super) fn pack(&mut self, number: Number, format: Format, rounding: Rounding) -> Value {
        let width = self.bit_width(number.significand).max(format.bits);
        let is_zero = self.is_zero_number(number);
        let Number { significand, exponent, .. } = self.normalise(number, self.module.int_type(width));
        let field = self.add_imm(exponent, (width - 1 + format.bias()).into());
        let normal_field = self.builder.apply(Smax, &[field, self.builder.i32(1)]);
        let underflow = self.sub(normal_field, field);
        let distance = self.add_imm(underflow, (width - format.fraction_bits - 3).into());
        let quarters = self.shift_right_sticky(significand, distance);
        let quarters = self.zext(quarters, format.word);
        let rounded = self.round_off(quarters, number.is_negative, rounding);
        // The hidden bit adds one to the field, and so does a carry out of the rounding.
        let below = self.add_imm(normal_field, u32::MAX.into());
        let below = self.zext(below, format.word);
        let below = self.shl_imm(below, format.fraction_bits.into());
        let finite = self.add(below, rounded);

        let infinity = self.infinity_bits(format);
        let greatest = self.builder.sub(infinity, self.builder.int(format.word, 1));
        let is_outward = self.rounds_outward(number.is_negative, rounding);
        let reaches_infinity = self.or(rounding.is_nearest, is_outward);
        let overflowed = self.select(reaches_infinity, infinity, greatest);
        let overflows = self.icmp_imm(Sge, field, format.top_exponent().into());
        let quiet_nan = self.bit_range(format.word, format.fraction_bits - 1..format.bits - 1);
        let zero = self.int(format.word, 0);
        let special_cases =
            [(overflows, overflowed), (is_zero, zero), (number.is_infinite, infinity), (number.is_nan, quiet_nan)];
        let mut magnitude = finite;
        for (applies, special) in special_cases {
            magnitude = self.select(applies, special, magnitude);
        }
        self.with_sign(magnitude, number.is_negative, format)
    }

    pub(super) fn with_sign(&mut self, magnitude: Value, is_negative: Value, format: Format) -> Value {
        let sign = self.builder.select(is_negative, self.sign_bit(format), self.builder.int(format.word, 0));
        let bits = self.or(magnitude, sign);
        self.float_of(bits, format)
    }
}
