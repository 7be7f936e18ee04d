//! Finds ROCm's device libraries, and links libraries in.

use std::path::{Path, PathBuf};

use crate::{Error, Module, Source};
use wavesmith_frontend::link::{Library, link_libraries, undefined_globals};
use wavesmith_midend::{Hooks, PassOptions, is_compiler_provided, library_call_passes, library_names, run_pipeline};

use super::{Compiler, Sources};

/// The math library, by which a folder is recognised.
const MATH: &str = "ocml.bc";
/// The `oclc_*` files are left out: `amdgpu-device-libs` defines their constants.
const FILES: [&str; 4] = [MATH, "ockl.bc", "opencl.bc", "hip.bc"];

const VARIABLES: [&str; 4] = ["ROCM_PATH", "HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH", "CONDA_PREFIX"];
const PREFIXES: [&str; 3] = ["/opt/rocm", "/usr/local", "/usr"];
/// Where ROCm, conda, Debian and Fedora put the libraries under a prefix.
const FOLDERS: [&str; 8] = [
    "",
    "amdgcn/bitcode",
    "lib/amdgcn/bitcode",
    "lib64/amdgcn/bitcode",
    "lib/*-linux-gnu/amdgcn/bitcode",
    "lib/llvm*/lib/clang/*/amdgcn/bitcode",
    "lib/llvm*/lib/clang/*/lib/amdgcn/bitcode",
    "lib64/rocm/llvm/lib/clang/*/amdgcn/bitcode",
];

const NOT_FOUND: &str = "ROCm's device libraries were not found; install the package rocm-device-libs, or \
    name their folder with --device-libs or ROCM_PATH";

fn find_under(prefix: &Path) -> Option<PathBuf> {
    let escaped = PathBuf::from(glob::Pattern::escape(&prefix.to_string_lossy()));
    let find = |folder: &&str| match folder.contains('*') {
        true => glob::glob(escaped.join(folder).join(MATH).to_str()?).ok()?.flatten().last()?.parent().map(Into::into),
        false => Some(prefix.join(folder)).filter(|folder| folder.join(MATH).is_file()),
    };
    FOLDERS.iter().find_map(find)
}

/// The files of the device libraries; none if they are not installed.
fn find_device_libraries(given: Option<&Path>) -> Result<Vec<PathBuf>, Error> {
    let folder =
        match given {
            Some(given) => Some(find_under(given).ok_or_else(|| {
                Error::refusal(format_args!("--device-libs: there is no {MATH} in {}", given.display()))
            })?),
            None => {
                let named = VARIABLES.iter().filter_map(std::env::var_os).filter(|prefix| !prefix.is_empty());
                named.chain(PREFIXES.map(Into::into)).find_map(|prefix| find_under(prefix.as_ref()))
            }
        };
    Ok(folder.iter().flat_map(|folder| FILES.map(|name| folder.join(name))).filter(|path| path.is_file()).collect())
}

/// What a module uses and does not define.
struct Undefined {
    has_any: bool,
    /// Functions that only a library can give.
    has_functions: bool,
}

impl Undefined {
    fn in_module(module: &Module) -> Undefined {
        let (declarations, undefined) = (&module.declarations, undefined_globals(module));
        let is_lacking =
            |&id: &_| declarations[id].as_function().is_some() && !is_compiler_provided(declarations.name(id));
        Undefined { has_any: !undefined.is_empty(), has_functions: undefined.iter().any(is_lacking) }
    }
}

fn link(module: &mut Module, paths: &[PathBuf]) -> Result<(), Error> {
    if paths.is_empty() {
        return Ok(());
    }
    let inputs: Vec<Source> = paths.iter().map(|path| Source::read(path)).collect::<Result<_, _>>()?;
    let open = |index: usize| Library::open(&inputs[index].bytes).map_err(|fault| inputs[index].blame(&fault));
    let mut libraries: Vec<Library> = (0..inputs.len()).map(open).collect::<Result<_, _>>()?;
    link_libraries(module, &mut libraries, library_names).map_err(|error| inputs[error.library].blame(&error.fault))
}

impl Compiler {
    /// Folds library calls, links what is still called, and fixes the libraries' options. Gives a note for any later error.
    pub(super) fn link_libraries(
        &self,
        module: &mut Module,
        target: &wavesmith_midend::Target,
        sources: &Sources,
    ) -> Result<Option<&'static str>, Error> {
        let undefined = Undefined::in_module(module);
        let is_wanted = undefined.has_functions || self.device_libraries.is_some();
        let installed = if is_wanted { find_device_libraries(self.device_libraries.as_deref())? } else { Vec::new() };
        let pass_options = PassOptions {
            prelink: !installed.is_empty(),
            use_native: self.use_native.clone(),
            math: self.clang.math_mode(sources.are_opencl),
            keeps_library_calls: false,
            defined_builtins_are_foreign: true,
        };
        let run = |passes: &[&str], module: &mut Module| {
            run_pipeline(passes, module, target, &pass_options, &Hooks::default())
                .map_err(|fault| sources.blame(&fault))
        };
        if undefined.has_functions {
            run(library_call_passes(self.level, &pass_options), module)?;
        }
        let paths = [&self.libraries[..], if undefined.has_functions { &installed[..] } else { &[] }].concat();
        link(module, &paths)?;
        if let Some(opened_files) = &self.opened_files {
            opened_files.add(paths);
        }
        if undefined.has_any || !pass_options.math.is_empty() {
            run(&["amdgpu-device-libs"], module)?;
        }
        let is_still_lacking =
            installed.is_empty() && undefined.has_functions && Undefined::in_module(module).has_functions;
        Ok(is_still_lacking.then_some(NOT_FOUND))
    }
}
