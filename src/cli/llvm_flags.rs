//! Rewrites flags from LLVM's spelling, with one dash, to the spelling that clap parses, and drops those that mean
//! nothing here.

use std::ffi::OsString;

use super::print_message;

/// The flags that only tune LLVM's internals, and cannot change what a program means. One that needs a value ends in
/// `=`.
const TUNING: &str = include_str!("llvm_tuning.txt");
/// The flags that ask for a report on LLVM's own passes, in the same notation.
const REPORTS: &str = "debug-pass= debug-pass-manager pass-remarks= pass-remarks-analysis= pass-remarks-filter= \
    pass-remarks-format= pass-remarks-missed= pass-remarks-output= print-regusage stats amdgpu-dump-hsa-metadata";

/// The names in a list of flags, each with whether it needs a value.
fn flags_in(list: &str) -> impl Iterator<Item = (&str, bool)> {
    list.split_ascii_whitespace().map(|entry| (entry.trim_end_matches('='), entry.ends_with('=')))
}

/// The names of the flags that are accepted and do nothing.
pub fn ignored_names() -> impl Iterator<Item = &'static str> {
    flags_in(TUNING).chain(flags_in(REPORTS)).map(|(name, _)| name)
}

/// Flags whose value may start with a dash even when it is a separate argument.
const TAKE_ANY_VALUE: [&str; 2] = ["implicit-check-not", "mattr"];

/// Gives each long flag two dashes, and drops the ignored ones. `short` has the letters of the one-letter flags.
pub fn normalise(arguments: impl IntoIterator<Item = OsString>, short: &str, has_passes: bool) -> Vec<OsString> {
    let mut arguments = arguments.into_iter();
    let mut normal = Vec::new();
    while let Some(argument) = arguments.next() {
        let flag = argument.to_str().and_then(|text| text.strip_prefix("--").or(text.strip_prefix('-')));
        let Some(flag) = flag.filter(|flag| flag.starts_with(|first: char| first.is_ascii_alphabetic())) else {
            normal.push(argument);
            continue;
        };
        let name = flag.split('=').next().unwrap_or(flag);
        let find_in = |list| flags_in(list).find(|&(listed, _)| listed == name && has_passes);
        let report = find_in(REPORTS);
        if let Some((_, takes_value)) = report.or_else(|| find_in(TUNING)) {
            if report.is_some() {
                print_message(&format!("warning: -{name} reports on LLVM's own passes, and does nothing here"));
            }
            let has_separate_value = takes_value && name == flag;
            if has_separate_value {
                arguments.next();
            }
            continue;
        }
        // A one-letter flag may have its value attached: a definition after `-D`, a folder after `-I`, or a number as in `-O2`.
        let is_short = short.contains(&name[..1])
            && (name.starts_with(['D', 'I'])
                || matches!(name, "Os" | "Oz")
                || name[1..].bytes().all(|letter| letter.is_ascii_digit()));
        normal.push(format!("{}{flag}", if is_short { "-" } else { "--" }).into());
        if TAKE_ANY_VALUE.contains(&flag) {
            normal.extend(arguments.next());
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    #[test]
    fn long_flags_get_two_dashes_and_ignored_ones_go() {
        let given = ["-mcpu=gfx900", "-O0", "--o", "-", "-global-isel-abort", "2", "-global-isel=1", "-j2", "in.ll"];
        assert_eq!(
            super::normalise(given.map(Into::into), "Ooj", true),
            ["--mcpu=gfx900", "-O0", "-o", "-", "-j2", "in.ll"]
        );
    }
}
