//! Finds ROCm's device libraries, and links libraries in.

use std::path::{Path, PathBuf};

use wavesmith_frontend::link::{Library, link_libraries, undefined_globals};
use wavesmith_midend::{
    Hooks, PassOptions, has_opencl_printf, is_compiler_provided, is_library_wrapper, library_call_passes,
    library_names, run_pipeline,
};

use super::archives::is_archive;
use super::{Compiler, Objects, Sources};
use crate::{CodeObject, Error, Module, Source};

/// A folder that holds this file is taken to be that of the device libraries.
const MATH_LIBRARY: &str = "ocml.bc";
/// The libraries to link. The `oclc_*` files are left out, because the pass `amdgpu-device-libs` defines their
/// constants.
const FILES: [&str; 4] = [MATH_LIBRARY, "ockl.bc", "opencl.bc", "hip.bc"];

/// The environment variables that may name an installation prefix. They are tried before [`PREFIXES`].
const PREFIX_VARIABLES: [&str; 4] = ["ROCM_PATH", "HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH", "CONDA_PREFIX"];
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

/// The folder of the device libraries under an installation prefix.
fn find_under(prefix: &Path) -> Option<PathBuf> {
    let escaped = PathBuf::from(glob::Pattern::escape(&prefix.to_string_lossy()));
    let find = |folder: &&str| {
        if !folder.contains('*') {
            return Some(prefix.join(folder)).filter(|folder| folder.join(MATH_LIBRARY).is_file());
        }
        let pattern = escaped.join(folder).join(MATH_LIBRARY);
        let last_match = glob::glob(pattern.to_str()?).ok()?.flatten().last()?;
        last_match.parent().map(Into::into)
    };
    FOLDERS.iter().find_map(find)
}

#[cfg(feature = "cli")]
pub fn has_device_libraries(prefix: &Path) -> bool {
    find_under(prefix).is_some()
}

/// The files of the device libraries. The list is empty if they are not installed.
fn find_device_libraries(given: Option<&Path>) -> Result<Vec<PathBuf>, Error> {
    let folder = match given {
        Some(given) => Some(find_under(given).ok_or_else(|| {
            Error::refusal(format_args!("--device-libs: there is no {MATH_LIBRARY} in {}", given.display()))
        })?),
        None => {
            let named = PREFIX_VARIABLES.iter().filter_map(std::env::var_os).filter(|prefix| !prefix.is_empty());
            named.chain(PREFIXES.map(Into::into)).find_map(|prefix| find_under(prefix.as_ref()))
        }
    };
    Ok(folder.iter().flat_map(|folder| FILES.map(|name| folder.join(name))).filter(|path| path.is_file()).collect())
}

/// What a module uses and does not define.
struct Undefined {
    has_any: bool,
    /// Whether it calls functions that only a library can define.
    has_functions: bool,
}

impl Undefined {
    fn in_module(module: &Module) -> Undefined {
        let declarations = &module.declarations;
        let undefined = undefined_globals(module);
        let needs_library =
            |&id: &_| declarations[id].as_function().is_some() && !is_compiler_provided(declarations.name(id));
        Undefined { has_any: !undefined.is_empty(), has_functions: undefined.iter().any(needs_library) }
    }
}

fn link(module: &mut Module, paths: &[PathBuf], exported: &[&str]) -> Result<(), Error> {
    if paths.is_empty() {
        return Ok(());
    }
    let inputs: Vec<Source> = paths.iter().map(|path| Source::read(path)).collect::<Result<_, _>>()?;
    if let Some(input) = inputs.iter().find(|input| is_archive(&input.bytes) || CodeObject::is_elf(&input.bytes)) {
        let name = &input.name;
        return Err(Error::refusal(format_args!("--link takes IR; give the archive or object {name} as an input")));
    }
    let open =
        |index: usize| Library::open(&inputs[index].bytes).map_err(|diagnostic| inputs[index].locate(&diagnostic));
    let mut libraries: Vec<Library> = (0..inputs.len()).map(open).collect::<Result<_, _>>()?;
    let is_opencl = has_opencl_printf(&module.declarations);
    let names_of = |name: &str| if is_opencl || name != "printf" { library_names(name) } else { vec![name.to_owned()] };
    link_libraries(module, &mut libraries, exported, names_of)
        .map_err(|error| inputs[error.library].locate(&error.fault))
}

impl Compiler {
    /// Folds library calls, links the functions that the module or the objects still call, and defines the libraries' control constants.
    ///
    /// If the device libraries were needed and not found, the result is a note to add to any later error.
    pub(super) fn link_libraries(
        &self,
        module: &mut Module,
        target: &wavesmith_midend::Target,
        sources: &Sources,
        objects: &Objects,
    ) -> Result<Option<&'static str>, Error> {
        let mut exported = objects.unresolved_names();
        let declarations = &module.declarations;
        exported.retain(|name| {
            declarations
                .find_global(name)
                .is_none_or(|id| !declarations[id].is_definition() || declarations[id].linkage.is_local())
        });
        let undefined = if exported.is_empty() {
            Undefined::in_module(module)
        } else {
            Undefined { has_any: true, has_functions: true }
        };
        let is_wanted = undefined.has_functions || self.device_libraries.is_some();
        let installed = if is_wanted { find_device_libraries(self.device_libraries.as_deref())? } else { Vec::new() };
        let pass_options = PassOptions {
            prelink: !installed.is_empty(),
            use_native: self.use_native.clone(),
            math: self.clang.math_mode(sources.is_all_opencl),
            keeps_library_calls: false,
            defined_builtins_are_foreign: true,
        };
        let run = |passes: &[&str], module: &mut Module| {
            run_pipeline(passes, module, target, &pass_options, &Hooks::default())
                .map_err(|diagnostic| sources.locate(&diagnostic))
        };
        if undefined.has_functions {
            run(library_call_passes(self.level, &pass_options), module)?;
        } else if self.level > 0 && module.declarations.defined_functions().any(|id| is_library_wrapper(module, id)) {
            run(&["amdgpu-simplifylib"], module)?;
        }
        let paths = [&self.libraries[..], if undefined.has_functions { &installed[..] } else { &[] }].concat();
        link(module, &paths, &exported)?;
        if let Some(opened_files) = &self.opened_files {
            opened_files.add(paths);
        }
        if undefined.has_any || !pass_options.math.is_empty() {
            run(&["amdgpu-device-libs"], module)?;
        }
        let is_unresolved =
            installed.is_empty() && undefined.has_functions && Undefined::in_module(module).has_functions;
        Ok(is_unresolved.then_some(NOT_FOUND))
    }
}
