//! Folds calls with constant arguments. A value that the specification fixes is always folded. Any other is folded only
//! under fast math, since its last bits may differ from the library's.

use std::f64::consts::{E, FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use wavesmith_frontend::ir::{Access, Flags, Value};

use super::folder::CallFolder;

/// The arguments for which a function's result is fixed, each with that result.
#[rustfmt::skip]
fn exact_values(name: &str) -> &'static [(f64, f64)] {
    match name {
        "acos" => &[(0.0, FRAC_PI_2), (-0.0, FRAC_PI_2), (1.0, 0.0), (-1.0, PI)],
        "acosh" => &[(1.0, 0.0)],
        "acospi" => &[(0.0, 0.5), (-0.0, 0.5), (1.0, 0.0), (-1.0, 1.0)],
        "asin" => &[(0.0, 0.0), (-0.0, -0.0), (1.0, FRAC_PI_2), (-1.0, -FRAC_PI_2)],
        "asinpi" => &[(0.0, 0.0), (-0.0, -0.0), (1.0, 0.5), (-1.0, -0.5)],
        "atan" => &[(0.0, 0.0), (-0.0, -0.0), (1.0, FRAC_PI_4), (-1.0, -FRAC_PI_4)],
        "atanpi" => &[(0.0, 0.0), (-0.0, -0.0), (1.0, 0.25), (-1.0, -0.25)],
        "cbrt" => &[(0.0, 0.0), (-0.0, -0.0), (1.0, 1.0), (-1.0, -1.0)],
        "cos" | "cosh" | "cospi" | "erfc" => &[(0.0, 1.0), (-0.0, 1.0)],
        "exp" => &[(0.0, 1.0), (-0.0, 1.0), (1.0, E)],
        "exp2" => &[(0.0, 1.0), (-0.0, 1.0), (1.0, 2.0)],
        "exp10" => &[(0.0, 1.0), (-0.0, 1.0), (1.0, 10.0)],
        "log" => &[(1.0, 0.0), (E, 1.0)],
        "log2" => &[(1.0, 0.0), (2.0, 1.0)],
        "log10" => &[(1.0, 0.0), (10.0, 1.0)],
        "rsqrt" => &[(1.0, 1.0), (2.0, FRAC_1_SQRT_2)],
        "sqrt" => &[(0.0, 0.0), (1.0, 1.0), (2.0, SQRT_2)],
        "tgamma" => &[(1.0, 1.0), (2.0, 1.0), (3.0, 2.0), (4.0, 6.0)],
        "asinh" | "atanh" | "erf" | "expm1" | "sin" | "sinh" | "sinpi" | "tan" | "tanh" | "tanpi" => {
            &[(0.0, 0.0), (-0.0, -0.0)]
        }
        _ => &[],
    }
}

/// `sin(pi * x)`. The argument is reduced exactly, so that multiples of one half give exact results.
fn sinpi(x: f64) -> f64 {
    let turn = x.abs() % 2.0;
    let half_turn = turn % 1.0;
    let magnitude = libm::sin(PI * half_turn.min(1.0 - half_turn));
    if (turn > 1.0) != x.is_sign_negative() { -magnitude } else { magnitude }
}

fn cospi(x: f64) -> f64 {
    let turn = x.abs() % 2.0;
    sinpi(0.5 - turn.min(2.0 - turn))
}

fn powr(x: f64, y: f64) -> f64 {
    let is_undefined = (x == 0.0 || x.is_infinite()) && y == 0.0 || x == 1.0 && y.is_infinite();
    if x < 0.0 || x.is_nan() || y.is_nan() || is_undefined { f64::NAN } else { libm::pow(x.abs(), y) }
}

fn rootn(x: f64, n: f64) -> f64 {
    let magnitude = libm::pow(x.abs(), 1.0 / n);
    if n % 2.0 != 0.0 {
        magnitude.copysign(x)
    } else if n == 0.0 || x < 0.0 {
        f64::NAN
    } else {
        magnitude
    }
}

/// Evaluates a builtin with the `libm` crate rather than the host's functions, so that every host writes the same
/// bytes.
fn value_of(name: &str, arguments: &[f64]) -> Option<f64> {
    Some(match (name, arguments) {
        ("acos", &[x]) => libm::acos(x),
        ("acosh", &[x]) => {
            if x < 1.0 {
                f64::NAN
            } else {
                libm::acosh(x)
            }
        }
        ("acospi", &[x]) => libm::acos(x) / PI,
        ("asin", &[x]) => libm::asin(x),
        ("asinh", &[x]) => libm::asinh(x),
        ("asinpi", &[x]) => libm::asin(x) / PI,
        ("atan", &[x]) => libm::atan(x),
        ("atanh", &[x]) => libm::atanh(x),
        ("atanpi", &[x]) => libm::atan(x) / PI,
        ("cbrt", &[x]) => libm::cbrt(x),
        ("cos", &[x]) => libm::cos(x),
        ("cosh", &[x]) => libm::cosh(x),
        ("cospi", &[x]) => cospi(x),
        ("exp", &[x]) => libm::exp(x),
        ("exp2", &[x]) => libm::exp2(x),
        ("exp10", &[x]) => libm::exp10(x),
        ("log", &[x]) => libm::log(x),
        ("log2", &[x]) => libm::log2(x),
        ("log10", &[x]) => libm::log10(x),
        ("rsqrt", &[x]) => 1.0 / x.sqrt(),
        ("sin", &[x]) => libm::sin(x),
        ("sinh", &[x]) => libm::sinh(x),
        ("sinpi", &[x]) => sinpi(x),
        ("tan", &[x]) => libm::tan(x),
        ("tanh", &[x]) => libm::tanh(x),
        ("tanpi", &[x]) => sinpi(x) / cospi(x),
        ("pow" | "pown", &[x, y]) => libm::pow(x, y),
        ("powr", &[x, y]) => powr(x, y),
        ("rootn", &[x, n]) => rootn(x, n),
        _ => return None,
    })
    // Hosts differ in the sign of the NaN that they make.
    .map(|value| if value.is_nan() { f64::NAN } else { value })
}

impl CallFolder<'_, '_, '_> {
    pub(super) fn evaluate(&mut self) -> Option<Value> {
        let arguments = self.arguments();
        let is_fast = self.allows(Flags::FAST);
        match (self.builtin.name.as_str(), &arguments[..]) {
            _ if self.is_strict() => None,
            ("sincos", &[x, pointer])
                if is_fast && self.context.address_space(self.builder.type_of(pointer)).is_some() =>
            {
                let sine = self.compute("sin", &[x])?;
                let cosine = self.compute("cos", &[x])?;
                self.builder.store(cosine, pointer, Access::aligned(self.context.align_of(self.call.ty)));
                Some(sine)
            }
            (name, _) if is_fast => self.look_up(name, &arguments).or_else(|| self.compute(name, &arguments)),
            (name, _) => self.look_up(name, &arguments),
        }
    }

    /// The result from [`exact_values`], if every element of the argument is listed there.
    fn look_up(&self, name: &str, arguments: &[Value]) -> Option<Value> {
        let &[argument] = arguments else { return None };
        let rounded = |number| self.context.float(self.element_type(), number);
        let result = |element: Option<f64>| {
            let element = rounded(element?);
            exact_values(name).iter().find(|&&(argument, _)| rounded(argument) == element).map(|&(_, result)| result)
        };
        let results: Vec<f64> = self.elements(argument)?.into_iter().map(result).collect::<Option<_>>()?;
        Some(self.numbers(results.into_iter()))
    }

    /// The result from [`value_of`], if the arguments are constants.
    fn compute(&self, name: &str, arguments: &[Value]) -> Option<Value> {
        let arguments: Vec<_> = arguments.iter().map(|&argument| self.elements(argument)).collect::<Option<_>>()?;
        let result = |index: usize| {
            value_of(name, &arguments.iter().map(|elements| *elements.get(index)?).collect::<Option<Vec<_>>>()?)
        };
        let results: Vec<f64> = (0..arguments[0].len()).map(result).collect::<Option<_>>()?;
        Some(self.numbers(results.into_iter()))
    }
}
