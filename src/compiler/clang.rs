//! Runs an installed clang to translate OpenCL C and HIP to IR. Clang neither optimises nor links.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use wavesmith_isa::{CodeObjectVersion, Features};
use wavesmith_midend::MathMode;

use super::OpenedFiles;
use crate::source::Language;
use crate::{Error, Source, Target};

/// The versions of `clang-N` to look for. The newest is tried first, and plain `clang` last.
const VERSIONS: std::ops::RangeInclusive<u32> = 14..=22;

/// The keywords, such as `__global__`, that must be defined as macros where HIP's headers are not installed.
const BARE_HIP_KEYWORDS: [&str; 5] = ["global", "device", "host", "shared", "constant"];

/// The flag that makes clang print each header that it includes, after one dot for each level of nesting.
const LIST_HEADERS: &str = "-H";

/// The flag that makes clang keep the names of local variables, by which the emulator's reports call private arrays.
pub(crate) const KEEP_NAMES: &str = "-fno-discard-value-names";

/// How OpenCL C and HIP are turned into IR.
#[derive(Clone, Debug, Default)]
pub struct Clang {
    /// Whether the IR gets debug locations.
    pub source_lines: bool,
    /// Whether the IR gets all debug information, with types and variables.
    pub debug_info: bool,
    pub defines: Vec<OsString>,
    pub includes: Vec<OsString>,
    /// Further flags for clang. Those that relax floating-point math also configure the device libraries.
    pub flags: Vec<String>,
    /// The clang to run. The default is the first on `PATH` of `clang-22` to `clang-14`, then `clang`.
    pub program: Option<PathBuf>,
}

impl Language {
    /// Whether `flag` should be passed for this language. A `-std` flag belongs to one language, and clang refuses or
    /// misreads a source in the other.
    fn accepts_flag(self, flag: &str) -> bool {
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

/// Defines the size of a wave as older clangs did, since HIP's headers before version 7 need it.
pub(crate) fn wave_size_macros(size: u32) -> impl Iterator<Item = OsString> {
    let names = ["__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__"];
    names.into_iter().flat_map(move |name| [format!("-U{name}").into(), format!("-D{name}={size}").into()])
}

impl Clang {
    /// The relaxations of floating-point math that the flags allow. OpenCL C also allows a less exact `sqrt`
    /// than IR and HIP do.
    pub(crate) fn math_mode(&self, is_opencl: bool) -> MathMode {
        let mut mode = if is_opencl { MathMode::APPROXIMATE_SQRT } else { MathMode::empty() };
        for flag in &self.flags {
            let (modes, is_allowed) = match flag.as_str() {
                "-cl-fast-relaxed-math" | "-ffast-math" => (MathMode::UNSAFE | MathMode::FINITE, true),
                "-fno-fast-math" => (MathMode::UNSAFE | MathMode::FINITE, false),
                "-cl-unsafe-math-optimizations" | "-funsafe-math-optimizations" => (MathMode::UNSAFE, true),
                "-fno-unsafe-math-optimizations" => (MathMode::UNSAFE, false),
                "-cl-finite-math-only" | "-ffinite-math-only" => (MathMode::FINITE, true),
                "-fno-finite-math-only" | "-fhonor-nans" | "-fhonor-infinities" => (MathMode::FINITE, false),
                "-cl-denorms-are-zero" | "-fgpu-flush-denormals-to-zero" => (MathMode::FLUSH, true),
                "-fno-gpu-flush-denormals-to-zero" => (MathMode::FLUSH, false),
                "-cl-fp32-correctly-rounded-divide-sqrt" => (MathMode::APPROXIMATE_SQRT, false),
                _ => continue,
            };
            mode.set(modes, is_allowed);
        }
        mode
    }

    /// The command line that makes clang write the unoptimised IR of `path` to standard output.
    fn arguments(
        &self,
        path: &Path,
        language: Language,
        target: Target,
        version: CodeObjectVersion,
        opened_files: Option<&OpenedFiles>,
    ) -> Vec<OsString> {
        let words = match language {
            Language::OpenCl => format!("-x cl --target=amdgcn-amd-amdhsa -mcpu={target}"),
            Language::Hip => format!("-x hip --cuda-device-only -fuse-cuid=none --offload-arch={target}"),
        };
        // At -O0 clang would mark every function as not to be optimised.
        let common = "-O2 -Xclang -disable-llvm-passes -nogpulib -emit-llvm -S -o -";
        let mut arguments: Vec<OsString> = words.split(' ').chain(common.split(' ')).map(Into::into).collect();
        arguments.push(format!("-mcode-object-version={}", version as u8).into());
        if language == Language::Hip {
            arguments.extend(wave_size_macros(target.wave_size()));
        }
        for (flag, values) in [("-D", &self.defines), ("-I", &self.includes)] {
            arguments.extend(values.iter().flat_map(|value| [flag.into(), value.clone()]));
        }
        if target.has(Features::WAVE_MODES) {
            arguments.extend((target.wave_size() == 64).then(|| "-mwavefrontsize64".into()));
            arguments.extend((!target.processor.is_wgp_mode()).then(|| "-mcumode".into()));
        }
        arguments.extend(self.source_lines.then(|| "-gline-tables-only".into()));
        arguments.extend(self.debug_info.then(|| "-g".into()));
        arguments.extend(self.flags.iter().filter(|flag| language.accepts_flag(flag)).map(Into::into));
        arguments.extend(opened_files.map(|_| LIST_HEADERS.into()));
        // Clang would take a name that starts with `-` for a flag, and one that starts with `@` for a response file.
        let is_unambiguous = !path.to_string_lossy().starts_with(['-', '@']);
        arguments.push(if is_unambiguous { path.into() } else { Path::new(".").join(path).into() });
        arguments
    }

    /// Translates a file to IR. Clang's warnings are added to `warnings`, and the headers it read to `opened_files`.
    pub(crate) fn translate(
        &self,
        path: &Path,
        language: Language,
        target: Target,
        version: CodeObjectVersion,
        warnings: &mut String,
        opened_files: Option<&OpenedFiles>,
    ) -> Result<Source, Error> {
        let arguments = self.arguments(path, language, target, version, opened_files);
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
            (true, text) => *warnings += &format!("{text}\n"),
            (false, "") => {
                return Err(Error::refusal(format_args!("clang failed on {}: {}", path.display(), output.status)));
            }
            (false, errors) => return Err(Error::from_clang(errors, &path.display().to_string())),
        }
        Ok(Source::new(&format!("<IR of {}>", path.display()), output.stdout))
    }

    fn run(&self, arguments: &[OsString], source: &Path) -> Result<Output, Error> {
        let hint = ", or name one with --clang";
        self.start(source.display(), hint, |command| command.args(arguments).output())
    }

    /// Calls `run` on a command for the first clang that is installed. If none is, the message names the `user` of
    /// clang, and ends in the `hint`.
    pub(crate) fn start<T>(
        &self,
        user: impl Display,
        hint: &str,
        run: impl Fn(&mut Command) -> io::Result<T>,
    ) -> Result<T, Error> {
        let default_names =
            VERSIONS.rev().map(|version| format!("clang-{version}")).chain(["clang".into()]).map(PathBuf::from);
        let candidates = match &self.program {
            Some(program) => vec![program.clone()],
            None => default_names.collect(),
        };
        for program in candidates {
            match run(&mut Command::new(&program)) {
                Err(error) if error.kind() == ErrorKind::NotFound && self.program.is_none() => {}
                Err(error) => return Err(Error::refusal(format_args!("cannot run {}: {error}", program.display()))),
                Ok(output) => return Ok(output),
            }
        }
        Err(Error::refusal(format_args!("{user} needs clang, and none is on PATH; install it{hint}")))
    }
}

#[cfg(test)]
mod tests {
    use crate::source::Language::{Hip, OpenCl};

    #[test]
    fn a_standard_goes_to_its_own_language() {
        for flag in ["-cl-std=CL2.0", "-std=cl1.2", "-std=CLC++"] {
            assert!(OpenCl.accepts_flag(flag) && !Hip.accepts_flag(flag), "{flag}");
        }
        assert!(Hip.accepts_flag("-std=c++17") && !OpenCl.accepts_flag("-std=c++17"));
        assert!(Hip.accepts_flag("-Wall") && OpenCl.accepts_flag("-Wall"));
    }
}
