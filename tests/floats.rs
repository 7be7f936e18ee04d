//! Holds `fp128`, the directed rounding modes and `pow` of doubles against a software implementation, on the emulator.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use wavesmith::{Argument, Compiler, Device, Launch, Source};

const CASES: usize = 256;
/// The modes, by their numbers for `llvm.set.rounding`.
const MODES: [Round; 4] = [Round::TowardZero, Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative];
const NEAREST: usize = 1;

/// Runs `body` on each case. It makes `%r` of `%a`, `%b` and `%c`, which have the type `from`.
fn run(from: &str, to: &str, mode: usize, body: &str, cases: &[[u128; 3]]) -> Vec<u128> {
    let loads: String = (0..3)
        .zip(["a", "b", "c"])
        .map(|(index, name)| {
            format!(
                "%p{name} = getelementptr [3 x i128], ptr addrspace(1) %in, i32 %id, i32 {index}
                 %{name} = load {from}, ptr addrspace(1) %p{name}\n"
            )
        })
        .collect();
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) strictfp {{
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           {loads}
           call void @llvm.set.rounding(i32 {mode})
           {body}
           call void @llvm.set.rounding(i32 {NEAREST})
           %q = getelementptr i128, ptr addrspace(1) %out, i32 %id
           store {to} %r, ptr addrspace(1) %q
           ret void
         }}"
    );
    let device = Device::emulator();
    let compiler = Compiler::new(["gfx900", "gfx1201", "gfx942", "gfx701"][mode]).unwrap();
    let program = device.load(&compiler.compile(&[Source::new("test", ir)]).unwrap().bytes).unwrap();
    let input = device.upload(cases.as_flattened()).unwrap();
    let out = device.zeroed::<u128>(cases.len()).unwrap();
    let launch = Launch { work_group: vec![cases.len() as u32], ..Launch::new(&[cases.len() as u32]) };
    program.launch(None, &launch, &[Argument::buffer(&input), Argument::buffer(&out)]).unwrap();
    out.read().unwrap()
}

/// Floats that favour the ends of the range, runs of equal bits, and neighbours of each other.
fn floats<F: Float>() -> Vec<[u128; 3]> {
    let mut random = fastrand::Rng::with_seed(F::BITS as u64);
    let fraction_bits = F::PRECISION as u32 - 1;
    let top = (1u128 << (F::BITS - F::PRECISION)) - 1;
    let mut one = |near: Option<u128>| {
        let spread = random.u128(..=2 * u128::from(fraction_bits));
        let exponent = match (random.u32(..10), near) {
            (0, _) => 0,
            (1, _) => top.saturating_sub(random.u128(..3)),
            (2, _) => random.u128(..=top),
            (3, _) => spread,
            (4..7, Some(near)) => (near >> fraction_bits & top) + random.u128(..2),
            _ => (top / 2 + spread).saturating_sub(fraction_bits.into()),
        };
        let fraction = match random.u32(..6) {
            0 => 0,
            1 => u128::MAX >> random.u32(128 - fraction_bits..128),
            2 => u128::MAX << random.u32(..fraction_bits),
            3 => near.unwrap_or(0) ^ random.u128(..4),
            _ => random.u128(..),
        };
        random.u128(..2) << (F::BITS - 1) | exponent.min(top) << fraction_bits | fraction & ((1 << fraction_bits) - 1)
    };
    let case = |_| {
        let first = one(None);
        [first, one(Some(first)), one(Some(first))]
    };
    (0..CASES).map(case).collect()
}

fn integers(bits: u32) -> Vec<[u128; 3]> {
    let mut random = fastrand::Rng::with_seed(bits.into());
    let mut one = || (random.i128(..) >> random.u32(128 - bits..128) << random.u32(..bits / 2)) as u128;
    (0..CASES).map(|_| [one() & u128::MAX >> (128 - bits); 3]).collect()
}

/// Checks an operation whose result is a float. Any NaN stands for any other.
fn check<R: Float>(types: [&str; 2], mode: usize, body: &str, cases: &[[u128; 3]], expect: impl Fn([u128; 3]) -> R) {
    for (case, found) in cases.iter().zip(run(types[0], types[1], mode, body, cases)) {
        let expected = expect(*case);
        let agrees = found == expected.to_bits() || expected.is_nan() && R::from_bits(found).is_nan();
        assert!(agrees, "{body} in mode {mode} on {case:x?}: {found:x}, not {:x}", expected.to_bits());
    }
}

fn constrained(operation: &str, from: &str, to: &str, operands: usize) -> String {
    let operands: String = ["a", "b", "c"][..operands].iter().map(|name| format!("{from} %{name}, ")).collect();
    let notes = r#"metadata !"round.dynamic", metadata !"fpexcept.ignore""#;
    format!("%r = call {to} @llvm.experimental.constrained.{operation}({operands}{notes})")
}

/// The square root of a positive number, by bisection on the bits. The sign of `guess² - x` is exact.
fn root<F: Float>(x: F, round: Round) -> F {
    if x.is_zero() || x.is_negative() || !x.is_finite() {
        return if x.is_zero() || !x.is_negative() { x } else { F::NAN };
    }
    // Scaling keeps the differences away from underflow.
    let half_exponent = x.ilogb() / 2;
    let x = x.scalbn(-2 * half_exponent);
    let excess = |bits: u128| F::from_bits(bits).mul_add_r(F::from_bits(bits), -x, Round::TowardPositive).value;
    let (mut low, mut high) = (0, F::largest().to_bits());
    while high - low > 1 {
        let middle = low + (high - low) / 2;
        *(if excess(middle) > F::ZERO { &mut high } else { &mut low }) = middle;
    }
    let is_exact = F::from_bits(low).mul_add_r(F::from_bits(low), -x, Round::TowardNegative).value.is_zero();
    let rounds_up = match round {
        Round::TowardPositive => !is_exact,
        Round::NearestTiesToEven => !is_exact && is_below(low, high, x),
        _ => false,
    };
    F::from_bits(if rounds_up { high } else { low }).scalbn(half_exponent)
}

/// Whether the product of two floats is less than `x`.
fn is_below<F: Float>(first: u128, second: u128, x: F) -> bool {
    F::from_bits(first).mul_add_r(F::from_bits(second), -x, Round::TowardNegative).value < F::ZERO
}

fn check_arithmetic<F: Float>(ty: &str) {
    let cases = floats::<F>();
    for (mode, round) in MODES.into_iter().enumerate() {
        let check = |operation: &str, operands: usize, expect: &dyn Fn([F; 3]) -> F| {
            check([ty, ty], mode, &constrained(operation, ty, ty, operands), &cases, |case| {
                expect(case.map(F::from_bits))
            });
        };
        check("fadd", 2, &|[a, b, _]| a.add_r(b, round).value);
        check("fsub", 2, &|[a, b, _]| a.sub_r(b, round).value);
        check("fmul", 2, &|[a, b, _]| a.mul_r(b, round).value);
        check("fdiv", 2, &|[a, b, _]| a.div_r(b, round).value);
        check("frem", 2, &|[a, b, _]| a.c_fmod(b).value);
        check("sqrt", 1, &|[a, ..]| root(a, round));
        check("rint", 1, &|[a, ..]| a.round_to_integral(round).value);
        check("fma", 3, &|[a, b, c]| a.mul_add_r(b, c, round).value);
        for bits in [32, 64, 128] {
            let from = format!("i{bits}");
            let check = |operation: &str, expect: &dyn Fn(u128) -> F| {
                let body = constrained(operation, &from, ty, 1);
                self::check([&from, ty], mode, &body, &integers(bits), |[a, ..]| expect(a));
            };
            check("uitofp", &|a| F::from_u128_r(a, round).value);
            check("sitofp", &|a| F::from_i128_r((a as i128) << (128 - bits) >> (128 - bits), round).value);
        }
    }
}

#[test]
fn arithmetic_is_rounded_in_every_mode() {
    check_arithmetic::<Half>("half");
    check_arithmetic::<BFloat>("bfloat");
    check_arithmetic::<Single>("float");
    check_arithmetic::<Double>("double");
}

#[test]
fn fp128_is_rounded_in_every_mode() {
    check_arithmetic::<Quad>("fp128");
}

fn check_conversions<Wide: FloatConvert<Narrow>, Narrow: FloatConvert<Wide>>(wide: &str, narrow: &str) {
    let widen = |bits| -> Wide { Narrow::from_bits(bits).convert(&mut false).value };
    let body = format!("%r = fpext {narrow} %a to {wide}");
    check([narrow, wide], NEAREST, &body, &floats::<Narrow>(), |[a, ..]| widen(a));
    // Most of these lie at or just beside a tie, and some are out of range.
    let near = floats::<Narrow>().into_iter().zip(floats::<Wide>()).map(|([a, b, _], [noise, far, _])| {
        let tie = widen(a).to_bits() | 1 << (Wide::PRECISION - Narrow::PRECISION - 1);
        [[tie, tie - 1, tie + 1, widen(b).to_bits(), far][(noise % 5) as usize]; 3]
    });
    let cases: Vec<_> = near.collect();
    for (mode, round) in MODES.into_iter().enumerate() {
        let expect = |[a, ..]: [u128; 3]| -> Narrow { Wide::from_bits(a).convert_r(round, &mut false).value };
        check([wide, narrow], mode, &constrained("fptrunc", wide, narrow, 1), &cases, expect);
    }
}

#[test]
fn conversions_are_rounded_in_every_mode() {
    check_conversions::<Quad, Double>("fp128", "double");
    check_conversions::<Quad, Single>("fp128", "float");
    check_conversions::<Quad, Half>("fp128", "half");
    check_conversions::<Double, Single>("double", "float");
    check_conversions::<Double, Half>("double", "half");
    check_conversions::<Single, Half>("float", "half");
    check_conversions::<Single, BFloat>("float", "bfloat");
}

#[test]
fn fp128_compares_rounds_to_integers_and_is_classified() {
    let cases = floats::<Quad>();
    let directions = [
        ("floor", Round::TowardNegative),
        ("ceil", Round::TowardPositive),
        ("trunc", Round::TowardZero),
        ("round", Round::NearestTiesToAway),
    ];
    for (name, round) in directions {
        let expect = |[a, ..]: [u128; 3]| Quad::from_bits(a).round_to_integral(round).value;
        check(["fp128"; 2], NEAREST, &format!("%r = call fp128 @llvm.{name}(fp128 %a)"), &cases, expect);
    }
    let body = "%r = call fp128 @llvm.minimum(fp128 %a, fp128 %b)";
    check(["fp128"; 2], NEAREST, body, &cases, |[a, b, _]| Quad::from_bits(a).minimum(Quad::from_bits(b)));
    let check = |to: &str, body: &str, expect: &dyn Fn([Quad; 3]) -> u128| {
        let expected: Vec<u128> = cases.iter().map(|case| expect(case.map(Quad::from_bits))).collect();
        assert!(run("fp128", to, NEAREST, body, &cases) == expected, "{body}");
    };
    check("i1", "%r = fcmp olt fp128 %a, %b", &|[a, b, _]| (a < b).into());
    check("i1", "%r = fcmp une fp128 %a, %b", &|[a, b, _]| (a != b).into());
    check("i128", "%r = call i128 @llvm.fptosi.sat(fp128 %a)", &|[a, ..]| a.to_i128(128).value as u128);
    check("i32", "%r = call i32 @llvm.fptoui.sat(fp128 %a)", &|[a, ..]| a.to_u128(32).value);
    // The mask has the quiet NaNs, the negative denormals and positive infinity.
    let is_in_class =
        |a: Quad| a.is_nan() && !a.is_signaling() || a.is_denormal() && a.is_negative() || a.is_pos_infinity();
    check("i1", "%r = call i1 @llvm.is.fpclass(fp128 %a, i32 530)", &|[a, ..]| is_in_class(a).into());
}

#[test]
fn pow_of_doubles_is_within_two_ulps() {
    let mut random = fastrand::Rng::with_seed(0);
    let mut cases = floats::<Double>();
    for case in &mut cases[..CASES / 2] {
        // The result lies anywhere in the range, so the logarithm's error is multiplied by up to a thousand.
        let base = ((random.f64() - 0.5) * 2f64.powi(random.i32(-20..10))).exp();
        let exponent = (random.f64() - 0.5) * 1480.0 / base.ln();
        *case = [base, exponent, 0.0].map(|value| value.to_bits().into());
    }
    let body = "%r = call double @llvm.pow(double %a, double %b)";
    for (case, found) in cases.iter().zip(run("double", "double", NEAREST, body, &cases)) {
        // A signalling NaN may or may not be quietened before C's special cases apply.
        let [a, b, _] = case.map(|bits| f64::from_bits(bits as u64)).map(|x| if x.is_nan() { f64::NAN } else { x });
        let (found, expected) = (f64::from_bits(found as u64), a.powf(b));
        let is_near = found.to_bits().abs_diff(expected.to_bits()) <= 2;
        assert!(is_near || found.is_nan() && expected.is_nan(), "{a:e} to the {b:e}: {found:e}, not {expected:e}");
    }
}
