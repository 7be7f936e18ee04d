//! OpenCL C and HIP, which an installed clang turns into IR. It optimises nothing and links nothing.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use super::OpenedFiles;
use crate::{Error, Source, Target};
use wavesmith_isa::{CodeObjectVersion, Features};
use wavesmith_midend::MathMode;

/// Versioned names are tried newest first, and then the plain one.
const VERSIONS: std::ops::RangeInclusive<u32> = 14..=22;

/// What a HIP source needs where HIP's headers are not installed.
const BARE_HIP_KEYWORDS: [&str; 5] = ["global", "device", "host", "shared", "constant"];

/// Has clang name each header that it includes among its messages, after a dot for each level of nesting.
const LIST_HEADERS: &str = "-H";

/// How OpenCL C and HIP are turned into IR.
#[derive(Clone, Debug, Default)]
pub struct Clang {
    /// Whether the IR gets debug locations.
    pub source_lines: bool,
    pub defines: Vec<OsString>,
    pub includes: Vec<OsString>,
    /// The `-cl-*` options among them steer the device libraries too.
    pub flags: Vec<String>,
    /// The default is the newest on `PATH`.
    pub program: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    OpenCl,
    Hip,
}

impl Language {
    pub fn of(path: &Path) -> Option<Language> {
        match path.extension()?.to_str()? {
            "cl" => Some(Language::OpenCl),
            "hip" => Some(Language::Hip),
            _ => None,
        }
    }

    /// A standard is that of one language, and clang refuses or misreads a source in the other.
    fn takes(self, flag: &str) -> bool {
        let standard = flag.strip_prefix("-cl-std=").or(flag.strip_prefix("-std="));
        let is_opencl = |standard: &str| flag.starts_with("-cl-") || standard.to_ascii_lowercase().starts_with("cl");
        standard.is_none_or(|standard| is_opencl(standard) == (self == Language::OpenCl))
    }
}

/// The header that a line from [`LIST_HEADERS`] names. Clang escapes the name as in a C string.
fn listed_header(line: &str) -> Option<PathBuf> {
    let name = line.strip_prefix('.')?.trim_start_matches('.').strip_prefix(' ')?.trim_end_matches(['\r', '\n']);
    Some(name.replace("\\\"", "\"").replace("\\\\", "\\").into())
}

impl Clang {
    /// What the `-cl-*` options allow everywhere. OpenCL C asks less of `sqrt` than IR and HIP do.
    pub(crate) fn math_mode(&self, is_opencl: bool) -> MathMode {
        let mode_of = |flag: &String| match flag.as_str() {
            "-cl-fast-relaxed-math" => MathMode::UNSAFE | MathMode::FINITE,
            "-cl-unsafe-math-optimizations" => MathMode::UNSAFE,
            "-cl-finite-math-only" => MathMode::FINITE,
            "-cl-denorms-are-zero" => MathMode::FLUSH,
            _ => MathMode::empty(),
        };
        let mut mode: MathMode = self.flags.iter().map(mode_of).collect();
        let wants_exact_sqrt = self.flags.iter().any(|flag| flag == "-cl-fp32-correctly-rounded-divide-sqrt");
        mode.set(MathMode::APPROXIMATE_SQRT, is_opencl && !wants_exact_sqrt);
        mode
    }

    pub(crate) fn translate(
        &self,
        path: &Path,
        language: Language,
        target: Target,
        version: CodeObjectVersion,
        warnings: &mut String,
        opened_files: Option<&OpenedFiles>,
    ) -> Result<Source, Error> {
        let words = match language {
            Language::OpenCl => format!("-x cl --target=amdgcn-amd-amdhsa -mcpu={target}"),
            Language::Hip => format!("-x hip --cuda-device-only -fuse-cuid=none --offload-arch={target}"),
        };
        // At -O0 clang would mark every function as not to be optimised.
        let common = "-O2 -Xclang -disable-llvm-passes -nogpulib -emit-llvm -S -o -";
        let mut arguments: Vec<OsString> = words.split(' ').chain(common.split(' ')).map(Into::into).collect();
        arguments.push(format!("-mcode-object-version={}", version as u8).into());
        for (flag, values) in [("-D", &self.defines), ("-I", &self.includes)] {
            arguments.extend(values.iter().flat_map(|value| [flag.into(), value.clone()]));
        }
        if target.has(Features::WAVE_MODES) {
            arguments.extend((target.wave_size() == 64).then(|| "-mwavefrontsize64".into()));
            arguments.extend((!target.processor.is_wgp_mode()).then(|| "-mcumode".into()));
        }
        arguments.extend(self.source_lines.then(|| "-gline-tables-only".into()));
        arguments.extend(self.flags.iter().filter(|flag| language.takes(flag)).map(Into::into));
        arguments.extend(opened_files.map(|_| LIST_HEADERS.into()));
        // A name that starts with a dash or an at sign would be taken for something else.
        let is_plain = !path.to_string_lossy().starts_with(['-', '@']);
        arguments.push(if is_plain { path.into() } else { Path::new(".").join(path).into() });
        let mut output = self.run(&arguments, path)?;
        if language == Language::Hip && String::from_utf8_lossy(&output.stderr).contains("cannot find HIP runtime") {
            let keywords = BARE_HIP_KEYWORDS.map(|word| format!("-D__{word}__=__attribute__(({word}))").into());
            output = self.run(&[&["-nogpuinc".into()], &keywords[..], &arguments].concat(), path)?;
            if !output.status.success() {
                output.stderr.extend(b"note: HIP's headers were not found; set ROCM_PATH to where they are installed");
            }
        }
        let mut messages = String::new();
        let shows_headers = self.flags.iter().any(|flag| flag == LIST_HEADERS);
        for line in String::from_utf8_lossy(&output.stderr).split_inclusive('\n') {
            let header = listed_header(line);
            if header.is_none() || shows_headers {
                messages += line;
            }
            if let Some(opened_files) = opened_files {
                opened_files.add(header);
            }
        }
        match (output.status.success(), messages.trim_end()) {
            (true, "") => {}
            (true, said) => *warnings += &format!("{said}\n"),
            (false, "") => {
                return Err(Error::refusal(format_args!("clang failed on {}: {}", path.display(), output.status)));
            }
            (false, errors) => return Err(Error::Located(errors.into())),
        }
        Ok(Source::new(&format!("<IR of {}>", path.display()), output.stdout))
    }

    fn run(&self, arguments: &[OsString], source: &Path) -> Result<Output, Error> {
        let usual = VERSIONS.rev().map(|version| format!("clang-{version}")).chain(["clang".into()]).map(PathBuf::from);
        for program in self.program.clone().map_or_else(|| usual.collect(), |program| vec![program]) {
            match Command::new(&program).args(arguments).output() {
                Err(error) if error.kind() == ErrorKind::NotFound && self.program.is_none() => {}
                Err(error) => return Err(Error::refusal(format_args!("cannot run {}: {error}", program.display()))),
                Ok(output) => return Ok(output),
            }
        }
        let source = source.display();
        Err(Error::refusal(format_args!(
            "{source} needs clang, and none is on PATH; install it, or name one with --clang"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::Language::{Hip, OpenCl};

    #[test]
    fn a_standard_goes_to_its_own_language() {
        for flag in ["-cl-std=CL2.0", "-std=cl1.2", "-std=CLC++"] {
            assert!(OpenCl.takes(flag) && !Hip.takes(flag), "{flag}");
        }
        assert!(Hip.takes("-std=c++17") && !OpenCl.takes("-std=c++17"));
        assert!(Hip.takes("-Wall") && OpenCl.takes("-Wall"));
    }
}
