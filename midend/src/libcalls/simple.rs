//! Builtins that are an intrinsic, or one operation.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{BinaryOp, Flags, Op, Type, Value};

use super::folder::Folder;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Only moves bits, so it suits even `strictfp`.
    Sign,
    /// An instruction or a few, for every type.
    Short,
    /// A long expansion that `double` lacks. Worth it only when there are flags for it to use.
    Long,
}

/// The intrinsic, its kind and its number of arguments.
fn equivalent(name: &str) -> Option<(Intrinsic, Kind, usize)> {
    Some(match name {
        "fabs" => (Intrinsic::Fabs, Kind::Sign, 1),
        "copysign" => (Intrinsic::Copysign, Kind::Sign, 2),
        "floor" => (Intrinsic::Floor, Kind::Short, 1),
        "ceil" => (Intrinsic::Ceil, Kind::Short, 1),
        "trunc" => (Intrinsic::Trunc, Kind::Short, 1),
        "rint" => (Intrinsic::Rint, Kind::Short, 1),
        "round" => (Intrinsic::Round, Kind::Short, 1),
        "sqrt" => (Intrinsic::Sqrt, Kind::Short, 1),
        "fmin" => (Intrinsic::Minnum, Kind::Short, 2),
        "fmax" => (Intrinsic::Maxnum, Kind::Short, 2),
        "ldexp" => (Intrinsic::Ldexp, Kind::Short, 2),
        "fma" => (Intrinsic::Fma, Kind::Short, 3),
        "mad" => (Intrinsic::Fmuladd, Kind::Short, 3),
        "exp" => (Intrinsic::Exp, Kind::Long, 1),
        "exp2" => (Intrinsic::Exp2, Kind::Long, 1),
        "log" => (Intrinsic::Log, Kind::Long, 1),
        "log2" => (Intrinsic::Log2, Kind::Long, 1),
        "log10" => (Intrinsic::Log10, Kind::Long, 1),
        _ => return None,
    })
}

impl Folder<'_, '_, '_> {
    pub(super) fn simple(&mut self) -> Option<Value> {
        let arguments = self.arguments();
        let is_uniform = arguments.iter().all(|&argument| self.builder.type_of(argument) == self.call.ty);
        let arithmetic = match (self.builtin.prefix.is_empty(), self.builtin.name.as_str(), &arguments[..]) {
            _ if self.is_strict() || !is_uniform => None,
            (true, "fma" | "mad", &[left, right, addend]) => self.multiply_add(left, right, addend),
            (false, "recip", &[divisor]) => self.constant_reciprocal(divisor),
            (false, "divide", &[dividend, divisor]) => {
                self.constant_reciprocal(divisor).map(|factor| self.multiply(dividend, factor, "__div2mul"))
            }
            _ => None,
        };
        arithmetic.or_else(|| self.as_intrinsic(&arguments))
    }

    /// These functions are approximate, but a reciprocal that overflows or is denormal would be too far off.
    fn constant_reciprocal(&self, divisor: Value) -> Option<Value> {
        let is_tame =
            self.element_type() == Type::FLOAT && self.all_lanes(divisor, |lane| ((1.0 / lane) as f32).is_normal());
        let lanes = self.lanes(divisor).filter(|_| is_tame)?;
        Some(self.numbers(lanes.into_iter().map(|lane| 1.0 / lane.unwrap_or(1.0))))
    }

    fn multiply_add(&mut self, left: Value, right: Value, addend: Value) -> Option<Value> {
        let is = |value, number: f64| self.splat_of(value) == Some(number);
        let adds_nothing = self
            .splat_of(addend)
            .is_some_and(|zero| zero == 0.0 && (zero.is_sign_negative() || self.allows(Flags::NSZ)));
        if (is(left, 0.0) || is(right, 0.0)) && self.allows(Flags::NNAN | Flags::NSZ) {
            Some(addend)
        } else if is(left, 1.0) || is(right, 1.0) {
            let other = if is(left, 1.0) { right } else { left };
            Some(self.emit(Op::Binary(BinaryOp::FAdd), &[other, addend], "fmaadd"))
        } else {
            adds_nothing.then(|| self.multiply(left, right, "fmamul"))
        }
    }

    fn as_intrinsic(&mut self, arguments: &[Value]) -> Option<Value> {
        let (intrinsic, kind, count) = equivalent(&self.builtin.name)?;
        let is_worthwhile = match (kind, self.element_type()) {
            (Kind::Sign, _) => true,
            _ if self.is_strict() => false,
            (Kind::Short, _) => true,
            (Kind::Long, Type::DOUBLE) => false,
            (Kind::Long, Type::FLOAT) if self.caller_has("minsize") => self.flags.contains(Flags::AFN),
            (Kind::Long, _) => self.flags != Flags::NONE,
        };
        let last_type = match intrinsic {
            Intrinsic::Ldexp => self.context.with_scalar_type(self.call.ty, Type::I32),
            _ => self.call.ty,
        };
        let (&last, others) = arguments.split_last()?;
        let fits = count == arguments.len()
            && others.iter().all(|&other| self.builder.type_of(other) == self.call.ty)
            && [last_type, self.context.scalar_type(last_type)].contains(&self.builder.type_of(last));
        if !is_worthwhile || !fits || !self.builtin.prefix.is_empty() || self.call_has("noinline") {
            return None;
        }
        let last = match self.builder.type_of(last) == last_type {
            true => last,
            false => self.builder.assemble(last_type, &vec![last; self.context.member_count(last_type) as usize]),
        };
        let result = self.intrinsic(intrinsic, &[others, &[last]].concat(), "");
        Some(self.in_place_of_call(result))
    }
}
