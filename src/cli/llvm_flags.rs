//! Rewrites flags from LLVM's spelling, with one dash, to the spelling that clap parses.

use std::ffi::OsString;

/// What `llc` and `opt` both take.
#[derive(clap::Args)]
pub struct TargetFlags {
    /// The processor [default: the module's, else the generic one]
    #[arg(long, value_name = "CPU")]
    pub mcpu: Option<String>,
    /// Takes the place of the module's triple
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The same, if there is no -mtriple
    #[arg(long, value_name = "ARCH")]
    march: Option<String>,
    /// Target features, such as +xnack, -sramecc or -packed-fp32-ops
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    pub mattr: Vec<String>,
}

impl TargetFlags {
    pub fn triple(&self) -> Option<&String> {
        self.mtriple.as_ref().or(self.march.as_ref())
    }
}

/// The flags that only tune LLVM's internals, and cannot change what a program means. Each comes with whether it takes
/// a value.
const IGNORED: &[(&str, bool)] = &[
    ("aa-pipeline", true),
    ("amdgpu-atomic-optimizations", false),
    ("amdgpu-atomic-optimizer-strategy", true),
    ("amdgpu-codegenprepare-break-large-phis", false),
    ("amdgpu-codegenprepare-widen-constant-loads", false),
    ("amdgpu-dpp-combine", false),
    ("amdgpu-early-ifcvt", false),
    ("amdgpu-enable-delay-alu", false),
    ("amdgpu-enable-ocl-mangling-mismatch-workaround", false),
    ("amdgpu-enable-rewrite-partial-reg-uses", false),
    ("amdgpu-enable-vopd", false),
    ("amdgpu-function-calls", false),
    ("amdgpu-load-store-vectorizer", false),
    ("amdgpu-opt-exec-mask-pre-ra", false),
    ("amdgpu-promote-alloca-to-vector-limit", true),
    ("amdgpu-scalar-ir-passes", false),
    ("amdgpu-scalarize-global-loads", false),
    ("amdgpu-sdwa-peephole", false),
    ("amdgpu-spill-sgpr-to-vgpr", false),
    ("amdgpu-sroa", false),
    ("asm-verbose", false),
    ("disable-block-placement", false),
    ("disable-promote-alloca-to-lds", false),
    ("disable-promote-alloca-to-vector", false),
    ("disable-verify", false),
    ("enable-amdgpu-aa", false),
    ("enable-ipra", false),
    ("enable-misched", false),
    ("enable-new-pm", false),
    ("enable-post-misched", false),
    ("fast-isel", false),
    ("global-isel", false),
    ("global-isel-abort", true),
    ("inline-threshold", true),
    ("new-reg-bank-select", false),
    ("opaque-pointers", false),
    ("simplifycfg-require-and-preserve-domtree", false),
    ("unroll-threshold", true),
    ("verify-coalescing", false),
    ("verify-dom-info", false),
    ("verify-misched", false),
    ("verify-regalloc", false),
];

/// Flags whose value may start with a dash even when it is a separate argument.
const TAKE_ANY_VALUE: [&str; 2] = ["implicit-check-not", "mattr"];

/// Gives each long flag two dashes, and drops the ignored ones. `short` has the letters of the one-letter flags.
pub fn normalise(arguments: impl IntoIterator<Item = OsString>, short: &str) -> Vec<OsString> {
    let mut arguments = arguments.into_iter();
    let mut normal = Vec::new();
    while let Some(argument) = arguments.next() {
        let flag = argument.to_str().and_then(|text| text.strip_prefix("--").or(text.strip_prefix('-')));
        let Some(flag) = flag.filter(|flag| flag.starts_with(|first: char| first.is_ascii_alphabetic())) else {
            normal.push(argument);
            continue;
        };
        let name = flag.split('=').next().unwrap_or(flag);
        if let Some(&(_, takes_value)) = IGNORED.iter().find(|(ignored, _)| *ignored == name) {
            let has_separate_value = takes_value && name == flag;
            if has_separate_value {
                arguments.next();
            }
            continue;
        }
        // A one-letter flag may have its value attached: a definition after `-D`, a folder after `-I`, or a number as in `-O2`.
        let is_short = short.contains(&name[..1])
            && (name.starts_with(['D', 'I']) || name[1..].bytes().all(|letter| letter.is_ascii_digit()));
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
        assert_eq!(super::normalise(given.map(Into::into), "Ooj"), ["--mcpu=gfx900", "-O0", "-o", "-", "-j2", "in.ll"]);
    }
}
