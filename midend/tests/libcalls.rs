//! Runs each fold of a library call, folded and not, on the values where the specification has special cases.

use wavesmith_frontend::ir::Module;
use wavesmith_frontend::{parse, print_function};
use wavesmith_midend::interpret::{Datum, Interpreter};
use wavesmith_midend::{Hooks, PassOptions, Target, run_pipeline};

const INFINITY: f32 = f32::INFINITY;
const VALUES: [f32; 14] = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 3.0, -3.0, 2.5, INFINITY, -INFINITY, f32::NAN];
const FLAGS: [&str; 9] = ["", "nnan", "ninf", "nsz", "afn", "nnan nsz", "ninf nsz", "afn nnan ninf", "fast"];

fn literal(value: f32) -> String {
    format!("float 0x{:016X}", f64::from(value).to_bits())
}

/// `@f(x, y)` before and after the pass, and whether the pass changed it.
fn fold(body: &str) -> ([Module; 2], bool) {
    let text =
        format!("define float @f(float %x, float %y) {{ {body} ret float %r }}\n{}", include_str!("libcalls.ll"));
    let mut modules = [(); 2].map(|()| parse(text.as_bytes()).unwrap_or_else(|fault| panic!("{fault}: {body}")));
    let hooks = Hooks { verify: true, ..Hooks::default() };
    run_pipeline(&["amdgpu-simplifylib"], &mut modules[1], &Target::default(), &PassOptions::default(), &hooks)
        .unwrap();
    let [before, after] = modules.each_ref().map(|module| {
        let function = module.declarations.find_global("f").unwrap();
        print_function(&module.declarations, function, &module.bodies[function])
    });
    (modules, before != after)
}

/// `None` for poison.
fn run(module: &Module, x: f32, y: f32) -> Option<f32> {
    let (function, arguments) =
        (module.declarations.find_global("f")?, [x, y].map(|value| Datum::Bits(value.to_bits().into())));
    let result = Interpreter::new(module).unwrap().call(function, 0, &arguments).unwrap();
    result.bits().map(|bits| f32::from_bits(bits as u32))
}

fn agree(found: f32, wanted: f32) -> bool {
    let is_close = wanted.is_normal() && (found / wanted - 1.0).abs() < 1e-4;
    is_close || found.to_bits() == wanted.to_bits() || found.is_nan() && wanted.is_nan()
}

/// Runs `body` with each set of flags in the place of `FLAGS`. Gives the sets with which it folds.
fn check(body: &str, constants: &[f32]) -> Vec<&'static str> {
    let seconds = if body.contains("%y") { &VALUES[..] } else { &[1.0] };
    let check = |flags: &&str| {
        let ([plain, folded], is_changed) = fold(&body.replace("FLAGS", flags));
        let has = |flag| flags.contains(flag) || *flags == "fast";
        for (x, y) in VALUES.into_iter().flat_map(|x| seconds.iter().map(move |&y| (x, y))) {
            let (Some(wanted), found) = (run(&plain, x, y), run(&folded, x, y)) else { continue };
            let is_waived = |value: &f32| value.is_nan() && has("nnan") || value.is_infinite() && has("ninf");
            // With nsz the sign of a zero, given or returned, may be either.
            let other = [x, -x].map(|x| run(&plain, x, y).filter(|_| x == 0.0));
            let is_right =
                |found| agree(found, wanted) || has("nsz") && (found == wanted || other.contains(&Some(found)));
            let is_excused = [x, y, wanted].iter().chain(constants).any(is_waived);
            assert!(
                is_excused || found.is_some_and(is_right),
                "{flags} {body}: ({x}, {y}) gives {found:?}, not {wanted}"
            );
        }
        is_changed
    };
    FLAGS.into_iter().filter(check).collect()
}

fn call(function: &str, arguments: &str) -> String {
    format!("%r = call FLAGS float @{function}({arguments})")
}

#[test]
fn powers_and_roots_with_a_constant_exponent() {
    for exponent in VALUES.into_iter().chain([11.0, -12.0, 13.0, 14.0, 1e10]) {
        for function in ["_Z3powff", "_Z4powrff"] {
            let folded = check(&call(function, &format!("float %x, {}", literal(exponent))), &[exponent]);
            assert!(folded.contains(&"fast") || !exponent.is_finite(), "{function} to the power {exponent}");
        }
    }
    for exponent in -14..=14 {
        let arguments = format!("float %x, i32 {exponent}");
        assert_eq!(check(&call("_Z4pownfi", &arguments), &[]).contains(&""), (-1..=2).contains(&exponent));
        let folded = check(&call("_Z5rootnfi", &arguments), &[]);
        assert_eq!(folded.contains(&""), [1, -1, 3].contains(&exponent));
        assert_eq!(folded.contains(&"nsz"), [1, -1, 2, 3].contains(&exponent));
        assert_eq!(folded.contains(&"ninf"), [1, -1, -2, 3].contains(&exponent));
    }
}

#[test]
fn powers_with_an_exponent_that_varies() {
    let integer = "%n = call i32 @llvm.fptosi.sat.i32.f32(float %y)";
    for body in [
        call("_Z4powrff", "float %x, float %y"),
        format!("{integer} {}", call("_Z4pownfi", "float %x, i32 %n")),
        format!("{integer} %e = sitofp i32 %n to float {}", call("_Z3powff", "float %x, float %e")),
        format!("%e = call float @llvm.floor.f32(float %y) {}", call("_Z3powff", "float %x, float %e")),
        format!("%b = call float @llvm.fabs.f32(float %x) {}", call("_Z3powff", "float %b, float %y")),
        format!("%b = call float @llvm.fabs.f32(float %x) {}", call("_Z3powff", "float %b, float 2.5")),
        call("_Z3powff", "float 3.0, float %y"),
        call("_Z3powff", "float 1.0, float %y"),
        format!("{integer} {}", call("_Z4pownfi", "float -2.0, i32 %n")),
    ] {
        assert!(check(&body, &[]).contains(&"fast"), "{body}");
    }
    assert_eq!(check(&call("_Z3powff", "float %x, float %y"), &[]), [""; 0]);
}

#[test]
fn other_folds() {
    for constant in [0.0, -0.0, 1.0] {
        let written = literal(constant);
        assert!(!check(&call("_Z3fmafff", &format!("{written}, float %x, float %y")), &[]).is_empty());
        assert!(!check(&call("_Z3fmafff", &format!("float %x, float %y, {written}")), &[]).is_empty());
    }
    assert_eq!(check(&call("_Z13native_divideff", "float %x, float 3.0"), &[]), FLAGS);
    let both = "%s = call FLAGS float @_Z3sinf(float %x) %c = call float @_Z3cosf(float %x) %r = fdiv float %s, %c";
    assert_eq!(check(both, &[]), FLAGS);
}

/// The constant that a call folds to, if it does.
fn evaluate(flags: &str, name: &str, codes: &str, arguments: &str) -> Option<f32> {
    let symbol = format!("@_Z{}{name}{codes}", name.len());
    let types = if codes == "f" {
        "float"
    } else if codes == "ff" {
        "float, float"
    } else {
        "float, i32"
    };
    let text = format!(
        "declare float {symbol}({types})
         define float @f(float %x, float %y) {{ %r = call {flags} float {symbol}({arguments}) ret float %r }}"
    );
    let mut module = parse(text.as_bytes()).unwrap();
    run_pipeline(&["amdgpu-simplifylib"], &mut module, &Target::default(), &PassOptions::default(), &Hooks::default())
        .unwrap();
    let function = module.declarations.find_global("f")?;
    (module.bodies[function].all_insts().count() == 1).then(|| run(&module, 0.0, 0.0))?
}

#[test]
fn constant_arguments() {
    use std::f64::consts::PI;
    type Reference = fn(f64) -> f64;
    #[rustfmt::skip]
    let references: [(&str, Reference); 23] = [
        ("acos", f64::acos), ("acosh", f64::acosh), ("acospi", |x| x.acos() / PI), ("asin", f64::asin),
        ("asinh", f64::asinh), ("asinpi", |x| x.asin() / PI), ("atan", f64::atan), ("atanh", f64::atanh),
        ("atanpi", |x| x.atan() / PI), ("cbrt", f64::cbrt), ("cos", f64::cos), ("cosh", f64::cosh), ("exp", f64::exp),
        ("exp2", f64::exp2), ("exp10", |x| 10f64.powf(x)), ("log", f64::ln), ("log2", f64::log2), ("log10", f64::log10),
        ("rsqrt", |x| x.sqrt().recip()), ("sin", f64::sin), ("sinh", f64::sinh), ("tan", f64::tan), ("tanh", f64::tanh),
    ];
    for (name, reference) in references {
        for x in VALUES {
            let [plain, fast] = ["", "fast"].map(|flags| evaluate(flags, name, "f", &literal(x)));
            let wanted = reference(x.into()) as f32;
            assert!(agree(fast.unwrap(), wanted) && plain.is_none_or(|plain| agree(plain, wanted)), "{name}({x})");
            assert!(plain.is_none() || x != 2.5);
        }
    }
    #[rustfmt::skip]
    let turns = [
        ("sinpi", 1.0, 0.0), ("sinpi", -3.0, -0.0), ("sinpi", 1.5, -1.0), ("cospi", -1.5, 0.0), ("cospi", 3.0, -1.0),
        ("tanpi", 1.0, -0.0), ("tanpi", -1.0, 0.0), ("tanpi", 0.5, INFINITY), ("tanpi", 1.5, -INFINITY),
    ];
    for (name, x, wanted) in turns {
        assert!(agree(evaluate("fast", name, "f", &literal(x)).unwrap(), wanted), "{name}({x})");
    }
    for x in VALUES {
        let floats = VALUES.into_iter().flat_map(|y| ["pow", "powr"].map(|name| (name, "ff", literal(y))));
        let integers = (-3..=3).flat_map(|n| ["pown", "rootn"].map(|name| (name, "fi", format!("i32 {n}"))));
        for (name, codes, second) in floats.chain(integers) {
            let arguments = format!("{}, {second}", literal(x));
            let plain = fold(&format!("%r = call float @_Z{}{name}{codes}({arguments}) nobuiltin", name.len())).0;
            let wanted = run(&plain[0], 0.0, 0.0).unwrap();
            assert!(agree(evaluate("fast", name, codes, &arguments).unwrap(), wanted), "{name}({arguments})");
        }
    }
}
