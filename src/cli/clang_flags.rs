//! Rewrites clang's everyday flags as options of `compile`, `run` and `report`.

use std::ffi::OsString;

/// How the flags begin that go to clang as they are.
const PASSED_ON: [&str; 18] = [
    "-cl-",
    "-std=",
    "--std=",
    "-W",
    "-f",
    "-m",
    "-U",
    "-M",
    "-include",
    "-isystem",
    "-iquote",
    "-isysroot",
    "--sysroot=",
    "-nostdinc",
    "-pedantic",
    "-nogpu",
    "--rocm-",
    "--hip-",
];
/// The flags that go to clang with the argument after them.
const WITH_VALUES: [&str; 12] = [
    "-U",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-isysroot",
    "-Xclang",
    "-mllvm",
    "-MF",
    "-MT",
    "-MQ",
];
/// Our options whose value may look like a flag.
const OWN_WITH_VALUES: [&str; 5] = ["--clang-flag", "--mattr", "-o", "-D", "-I"];
/// The flags that ask for what is done anyway.
const IMPLIED: [&str; 7] =
    ["-pipe", "-pthread", "-Qunused-arguments", "-shared", "-nostdlib", "--cuda-device-only", "--offload-device-only"];

/// How the flags begin that ask for full debug information. It has one format, whichever they name.
const DEBUG_LEVELS: [&str; 4] = ["-g2", "-g3", "-ggdb", "-gdwarf"];

/// Whether a word with one dash is a single flag, and not our one-letter flags run together or with a value.
fn is_one_long_flag(flag: &str) -> bool {
    let name = flag.strip_prefix('-').unwrap_or_default();
    name.len() > 1
        && name.starts_with(|first: char| first.is_ascii_alphabetic() && !"oODIxj".contains(first))
        && !name.chars().all(|letter| "cSg".contains(letter))
}

/// Our own spelling of a flag that means something to Wavesmith too.
fn own_spelling(flag: &str) -> Option<Vec<String>> {
    let words: &[&str] = match flag.split_once('=').unwrap_or((flag, "")) {
        ("-mcpu" | "--offload-arch", "") => &["--mcpu"],
        ("-mcpu" | "--offload-arch", processors) => &["--mcpu", processors],
        ("-mcode-object-version", version) => &["--code-object-version", version],
        ("--rocm-device-lib-path", folder) => &["--device-libs", folder],
        ("-O", "") => &["-O1"],
        ("-O4", "") => &["-O3"],
        ("-Ofast", "") => &["-O3", "--clang-flag=-ffast-math"],
        ("-g0" | "-ggdb0", "") => &["--no-debug-info"],
        ("-g1" | "-ggdb1" | "-gmlt" | "-gline-tables-only", "") => &["-g", "--clang-flag=-gline-tables-only"],
        _ if DEBUG_LEVELS.iter().any(|start| flag.starts_with(start)) => &["-g"],
        ("-mwavefrontsize64", "") => &["--mattr=+wavefrontsize64"],
        ("-mno-wavefrontsize64", "") => &["--mattr=-wavefrontsize64"],
        ("-mcumode", "") => &["--mattr=+cumode"],
        ("-mno-cumode", "") => &["--mattr=-cumode"],
        ("-mtgsplit", "") => &["--mattr=+tgsplit"],
        _ if IMPLIED.contains(&flag) => &[],
        _ => return None,
    };
    Some(words.iter().map(|&word| word.to_owned()).collect())
}

pub fn normalise(arguments: Vec<OsString>) -> Vec<OsString> {
    let for_clang = |word: &OsString| [OsString::from("--clang-flag"), word.clone()];
    let mut arguments = arguments.into_iter();
    let mut normal = Vec::new();
    while let Some(argument) = arguments.next() {
        let flag = argument.to_str().unwrap_or_default();
        if flag == "--" {
            normal.push(argument);
            normal.extend(arguments.by_ref());
        } else if OWN_WITH_VALUES.contains(&flag) {
            normal.push(argument);
            normal.extend(arguments.next());
        } else if flag == "-target" {
            normal.push("--target".into());
        } else if let Some(words) = own_spelling(flag) {
            normal.extend(words.into_iter().map(Into::into));
        } else if WITH_VALUES.contains(&flag) {
            normal.extend(for_clang(&argument));
            normal.extend(arguments.next().iter().flat_map(for_clang));
        } else if flag == "-w" || PASSED_ON.iter().any(|start| flag.starts_with(start)) {
            normal.extend(for_clang(&argument));
        } else if is_one_long_flag(flag) {
            // With a second dash, an error names the whole flag and not one of its letters.
            normal.push(format!("-{flag}").into());
        } else {
            normal.push(argument);
        }
    }
    normal
}
