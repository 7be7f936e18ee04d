//! The names of kernels and functions, as C++ and Rust programmers write them.

use cpp_demangle::{DemangleOptions, Symbol};
use wavesmith_isa::nearest;

const SPELLINGS: usize = 5;

fn demangled_with(name: &str, options: &DemangleOptions) -> String {
    // Rust's older mangling is C++'s, with a hash as the last part of the path.
    let is_rust = name.starts_with("_R") || name.len() > 20 && name.as_bytes()[name.len() - 20..].starts_with(b"17h");
    let rust = || rustc_demangle::try_demangle(name).ok().filter(|_| is_rust).map(|name| format!("{name:#}"));
    // Without the test, a kernel named `f` would be read as the type `float`.
    let cpp = || name.starts_with("_Z").then(|| Symbol::new(name).ok()?.demangle_with_options(options).ok())?;
    rust().or_else(cpp).unwrap_or_else(|| name.to_owned())
}

/// A name with its parameters, such as `scale<float>(float*, int)`. One that is not mangled stays as it is.
pub fn demangled(name: &str) -> String {
    demangled_with(name, &DemangleOptions::new().no_return_type())
}

/// A name without its parameters, such as `scale<float>`.
pub fn without_parameters(name: &str) -> String {
    demangled_with(name, &DemangleOptions::new().no_return_type().no_params())
}

/// A name up to its first template arguments, such as `ns::scale`.
pub(crate) fn without_templates(name: &str) -> String {
    without_parameters(name).split('<').next().unwrap_or_default().to_owned()
}

/// The ways in which a user may write a mangled name, the most exact first. None has any spaces.
fn spellings(name: &str) -> [String; SPELLINGS] {
    let with_result = demangled_with(name, &DemangleOptions::new());
    let (short, path) = (without_parameters(name), without_templates(name));
    let last = path.rsplit("::").next().unwrap_or_default().to_owned();
    [with_result, demangled(name), short, path, last].map(|spelling| spelling.replace(' ', ""))
}

/// The index of the kernel that a user means by `name`, or with no name of the only kernel.
pub(crate) fn choose_kernel(kernels: &[&str], name: Option<&str>) -> Result<usize, String> {
    let list =
        |indices: &[usize]| indices.iter().map(|&index| demangled(kernels[index])).collect::<Vec<_>>().join(", ");
    let all = || list(&(0..kernels.len()).collect::<Vec<_>>());
    let name = match (name, kernels.len()) {
        (_, 0) => return Err("the code object has no kernels".into()),
        (None, 1) => return Ok(0),
        (None, _) => return Err(format!("there are several kernels; name one of {}", all())),
        (Some(name), _) => name,
    };
    if let Some(index) = kernels.iter().position(|&kernel| kernel == name) {
        return Ok(index);
    }
    let wanted = name.replace(' ', "");
    let spelled: Vec<_> = kernels.iter().map(|kernel| spellings(kernel)).collect();
    let meant_in = |way: usize| (0..kernels.len()).filter(|&index| spelled[index][way] == wanted).collect::<Vec<_>>();
    for meant in (0..SPELLINGS).map(meant_in) {
        match meant[..] {
            [] => {}
            [first, ..] if meant.iter().all(|&index| kernels[index] == kernels[first]) => return Ok(first),
            _ => return Err(format!("'{name}' may be any of {}", list(&meant))),
        }
    }
    let short: Vec<_> = kernels.iter().map(|kernel| without_parameters(kernel)).collect();
    let near = nearest(name, short.iter().map(String::as_str));
    let hint = near.map(|near| format!("did you mean '{near}'? ")).unwrap_or_default();
    Err(format!("no kernel is named '{name}'; {hint}the kernels are {}", all()))
}

#[test]
fn a_kernel_is_found_by_as_much_of_its_name_as_tells_it_apart() {
    let kernels = ["_ZN2ns5scaleIfEEvPT_i", "_ZN2ns5scaleIdEEvPT_i", "_Z3addPf", "add2"];
    let choose = |name| choose_kernel(&kernels, Some(name));
    let names = ["ns::scale<double>", "void ns::scale<float>(float *, int)", "add", "add(float*)", "add2", "_Z3addPf"];
    assert_eq!(names.map(choose), [1, 0, 2, 2, 3, 2].map(Ok));
    let both = "'scale' may be any of ns::scale<float>(float*, int), ns::scale<double>(double*, int)";
    assert_eq!(choose("scale"), Err(both.into()));
}

#[test]
fn names_of_both_languages_are_demangled() {
    assert_eq!(demangled("_ZN2ns5scaleIfEEvPT_i"), "ns::scale<float>(float*, int)");
    assert_eq!(without_parameters("_ZN2ns5scaleIfEEvPT_i"), "ns::scale<float>");
    assert_eq!(demangled("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
    assert_eq!(demangled("_RNvCs1234_7mycrate3foo"), "mycrate::foo");
    assert_eq!(["f", "_Zbroken"].map(demangled), ["f", "_Zbroken"]);
}
