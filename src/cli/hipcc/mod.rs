//! `wavesmith hipcc`: builds HIP programs as hipcc does.
//!
//! For each source and target, clang gives the device's half as unoptimised IR, and Wavesmith compiles it. Clang then
//! compiles the host's half around the bundle of code objects, and links.

mod arguments;
mod relocatable;

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wavesmith_runtime::{Bundle, Gpu, environment};

use super::compile::parse_target;
use super::output::{Inputs, Output, write_outputs};
use super::{Failure, print_message, threads};
use crate::compiler::{KEEP_NAMES, default_code_object_version, has_device_libraries, wave_size_macros};
use crate::{Clang, Compiler, FileType, Source, Target};
use arguments::{Arguments, Goal, Item, SourceFile};
use relocatable::DeviceHalves;

/// The names of a link to this program that make it run this command. CMake refuses a HIP compiler named hipcc.
pub const LINK_NAMES: [&str; 2] = ["hipcc", "wavesmith-hip"];

/// The flags that make clang link the HIP library, and have the program find it again.
const LINK_FLAGS: &str = "--hip-link -frtlib-add-rpath";

const CLANG_HINT: &str = ", or name its folder in HIP_CLANG_PATH";

const HELP: &str = "\
It takes clang's flags, and these of hipcc:
  --offload-arch=CPU[,CPU...]  the processors [default: WAVESMITH_MCPU, the machine's GPUs, or gfx900]
  -fgpu-rdc                    link device code across files
  --genco                      write only a bundle of code objects, for hipModuleLoad
  --for-checks                 keep uninitialised variables and overruns visible to the emulator's checks
  --rocm-path=DIR              where HIP is installed [default: ROCM_PATH, or the usual places]

Example:
  wavesmith hipcc --offload-arch=gfx1100 -g saxpy.hip -o saxpy";

#[derive(clap::Args)]
#[command(after_help = HELP, disable_version_flag = true)]
pub struct Options {
    /// Sources, objects, libraries and flags
    #[arg(value_name = "ARG", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let arguments = Arguments::parse(options.arguments.clone())?;
    if let Some(output) =
        arguments.output.as_deref().filter(|output| arguments.inputs().any(|input| is_same(input, output)))
    {
        return Err(Failure::input(format_args!("{} is an input, and the output would replace it", output.display())));
    }
    let program = std::env::var_os("HIP_CLANG_PATH").map(|folder| Path::new(&folder).join("clang"));
    let clang = Clang { program, flags: arguments.device_flags().map(Into::into).collect(), ..Clang::default() };
    let folder = tempfile::tempdir().map_err(|error| Failure::input(format_args!("cannot make a folder: {error}")))?;
    let build = Build { targets: targets(&arguments)?, arguments, clang, folder };
    if build.arguments.goal == Goal::ClangAlone || build.arguments.inputs().next().is_none() {
        return build.leave_to_clang();
    }
    threads::start(None)?;
    if build.arguments.goal == Goal::Program && !build.arguments.is_device_only {
        return build.link();
    }
    if let Some(path) = build.arguments.linker_inputs().next() {
        let cause =
            format!("{} is not a source, so it is of no use unless linking; -x names a language", path.display());
        if build.arguments.sources().next().is_none() {
            return Err(Failure::input(cause));
        }
        print_message(&format!("warning: {cause}"));
    }
    if build.arguments.output.is_some() && build.arguments.sources().count() > 1 {
        return Err(Failure::usage("-o names one file, and each source would make its own"));
    }
    let ending = if build.arguments.goal == Goal::Assembly { "s" } else { "o" };
    build.arguments.sources().enumerate().try_for_each(|(index, source)| {
        let beside = || Path::new(source.path.file_name().unwrap_or_default()).with_extension(ending);
        build.compile(index, source, &build.arguments.output.clone().unwrap_or_else(beside), &[])
    })
}

fn is_same(first: &Path, second: &Path) -> bool {
    first.is_file() && same_file::is_same_file(first, second).unwrap_or(false)
}

fn targets(arguments: &Arguments) -> Result<Vec<Target>, Failure> {
    let installed = || Gpu::list().unwrap_or_default().into_iter().map(|gpu| gpu.target_id).collect::<Vec<_>>();
    let mut names = arguments.architectures.clone();
    if names.is_empty() || names == ["native"] {
        let inherited = std::env::var(environment::PROCESSORS).unwrap_or_default();
        names = if inherited.is_empty() { installed() } else { inherited.split(',').map(Into::into).collect() };
    }
    if names.is_empty() {
        names.push(environment::DEFAULT_PROCESSOR.into());
    }
    names.sort();
    names.dedup();
    names.iter().map(|name| parse_target(name)).collect()
}

fn words(line: &str) -> impl Iterator<Item = OsString> {
    line.split(' ').map(Into::into)
}

fn input_and_output(source: &SourceFile, output: &Path) -> [OsString; 5] {
    ["-x".into(), (&source.language).into(), (&source.path).into(), "-o".into(), output.into()]
}

struct Build {
    arguments: Arguments,
    targets: Vec<Target>,
    clang: Clang,
    /// The folder of the files between the steps.
    folder: TempDir,
}

impl Build {
    /// Runs clang, which prints its own messages. Each step is given flags that are meant for another.
    fn run_clang(&self, arguments: impl IntoIterator<Item = OsString>) -> Result<(), Failure> {
        let arguments: Vec<OsString> = words("--driver-mode=g++ -Qunused-arguments").chain(arguments).collect();
        let status = self.clang.start("hipcc", CLANG_HINT, |command| command.args(&arguments).status())?;
        match status.code() {
            Some(0) => Ok(()),
            Some(code) => Err(Failure::Exit(code as u8)),
            None => Err(Failure::input(format_args!("clang failed: {status}"))),
        }
    }

    /// The user's flags for compiling, after hipcc's default level. Each step says for itself how far it goes.
    fn flags(&self, is_wanted: impl Fn(&OsStr) -> bool) -> impl Iterator<Item = OsString> {
        let flags =
            self.arguments.flags().filter(move |flag| flag[0] != "-c" && flag[0] != "-S" && is_wanted(&flag[0]));
        words("-O3").chain(flags.flatten().cloned()).chain(self.arguments.is_relocatable.then(|| "-fgpu-rdc".into()))
    }

    fn wave_size(&self, target: Target) -> u32 {
        let last = self.arguments.device_flags().rfind(|flag| flag.ends_with("wavefrontsize64"));
        if last == Some("-mwavefrontsize64") { 64 } else { target.wave_size() }
    }

    fn write_temporary(&self, name: &str, bytes: &[u8]) -> Result<PathBuf, Failure> {
        let path = self.folder.path().join(name);
        std::fs::write(&path, bytes).map_err(|error| Failure::input(format_args!("{}: {error}", path.display())))?;
        Ok(path)
    }

    /// Prints the line by which build scripts learn HIP's version from hipcc, if clang finds HIP.
    fn print_hip_version(&self) -> Result<(), Failure> {
        let flags: Vec<OsString> = self.flags(|flag| flag != "--version").chain(words("-v")).collect();
        let output = self.clang.start("hipcc", CLANG_HINT, |command| command.args(&flags).output())?;
        let messages = String::from_utf8_lossy(&output.stderr);
        let found =
            messages.lines().find_map(|line| line.strip_prefix("Found HIP installation: ")?.rsplit_once("version "));
        let text = found.map(|(_, version)| format!("HIP version: {version}\n")).unwrap_or_default();
        write_outputs(&Inputs::of(self.arguments.inputs()), &[Output::new(Path::new("-"), text.as_bytes())])
    }

    fn leave_to_clang(&self) -> Result<(), Failure> {
        if self.arguments.flags().any(|flag| flag[0] == "--version") {
            self.print_hip_version()?;
        }
        let mut line: Vec<OsString> = words("-O3 -nogpulib").collect();
        // CMake links its probes with `--cuda-host-only`.
        if self.arguments.inputs().next().is_some() {
            line.extend(words(LINK_FLAGS));
        }
        line.extend(wave_size_macros(self.wave_size(self.targets[0])));
        line.extend(self.targets.iter().map(|target| format!("--offload-arch={target}").into()));
        line.extend(self.arguments.is_device_only.then(|| "--cuda-device-only".into()));
        line.extend(self.arguments.is_relocatable.then(|| "-fgpu-rdc".into()));
        for item in &self.arguments.items {
            match item {
                Item::Flag(flag) => line.extend(flag.iter().cloned()),
                Item::Source(source) => line.extend(["-x".into(), (&source.language).into(), (&source.path).into()]),
                Item::LinkerInput(path) => line.extend(words("-x none").chain([path.into()])),
            }
        }
        line.extend(self.arguments.output.iter().flat_map(|path| ["-o".into(), path.into()]));
        self.run_clang(line)
    }

    /// Compiles the source with this index to an object or to assembly. `more_flags` go to the host's half.
    fn compile(
        &self,
        index: usize,
        source: &SourceFile,
        output: &Path,
        more_flags: &[OsString],
    ) -> Result<(), Failure> {
        let is_assembly = self.arguments.goal == Goal::Assembly;
        let stop = if is_assembly { "-S" } else { "-c" };
        let mut host: Vec<OsString> =
            self.flags(|_| true).chain(more_flags.iter().cloned()).chain(words(stop)).collect();
        if !source.is_hip() {
            // A standard of C++ is an error for any other language.
            host.retain(|flag| source.language.contains("++") || !flag.to_string_lossy().starts_with("-std=c++"));
            return self.run_clang(host.into_iter().chain(input_and_output(source, output)));
        }
        if source.path == Path::new("-") {
            return Err(Failure::usage("a HIP source is read several times, so it cannot be standard input"));
        }
        // The halves name a file's static variables by this id, which must differ from any other file's.
        let mut hasher = DefaultHasher::new();
        (source.path.canonicalize().ok(), &self.arguments.output, self.flags(|_| true).collect::<Vec<_>>())
            .hash(&mut hasher);
        let unit_id = OsString::from(format!("-cuid={:x}", hasher.finish()));
        let translate = |&target: &Target| Ok((target, self.translate(index, source, target, &unit_id)?));
        let halves = self.targets.iter().map(translate).collect::<Result<Vec<_>, Failure>>()?;
        let read = |(target, path): &(Target, PathBuf)| {
            Ok((*target, vec![Source::new(&source.path.to_string_lossy(), Source::read(path)?.bytes)]))
        };
        let modules = || halves.iter().map(read).collect::<Result<Vec<_>, Failure>>();
        if self.arguments.is_device_only {
            let bytes = self.generate(&modules()?, is_assembly)?;
            return write_outputs(&Inputs::of([source.path.clone()]), &[Output::new(output, &bytes)]);
        }
        host.extend(words("--cuda-host-only -nogpulib").chain(wave_size_macros(64)));
        // The driver of clang 19 drops the id when it compiles only the host's half.
        host.extend([unit_id.clone(), "-Xclang".into(), unit_id]);
        if !self.arguments.is_relocatable {
            let bundle = self.write_temporary(&format!("{index}.hipfb"), &self.generate(&modules()?, false)?)?;
            host.extend(words("-Xclang -fcuda-include-gpubinary -Xclang").chain([bundle.into()]));
        }
        self.run_clang(host.into_iter().chain(input_and_output(source, output)))?;
        if self.arguments.is_relocatable && !is_assembly { self.add_halves(output, &halves) } else { Ok(()) }
    }

    /// Has clang write the device's half of a source as bitcode, and gives the file.
    fn translate(
        &self,
        index: usize,
        source: &SourceFile,
        target: Target,
        unit_id: &OsStr,
    ) -> Result<PathBuf, Failure> {
        let path = self.folder.path().join(format!("{index}-{target}.bc"));
        // Only the host's half writes a dependency file, as in clang's own driver.
        let is_wanted =
            |flag: &OsStr| !flag.to_string_lossy().starts_with("-M") && !flag.to_string_lossy().starts_with("-Wp,-M");
        let mut line: Vec<OsString> = self.flags(is_wanted).collect();
        line.extend(words(
            "--cuda-device-only --no-gpu-bundle-output -nogpulib -emit-llvm -c -Xclang -disable-llvm-passes",
        ));
        line.extend([format!("--offload-arch={target}").into(), unit_id.into()]);
        line.extend(wave_size_macros(self.wave_size(target)));
        line.extend(self.arguments.for_checks.then(|| KEEP_NAMES.into()));
        let version = default_code_object_version(target) as u8;
        line.insert(0, format!("-mcode-object-version={version}").into());
        self.run_clang(line.into_iter().chain(input_and_output(source, &path)))?;
        Ok(path)
    }

    /// Compiles each target's modules, and gives the bundle, or else the assembly text.
    fn generate(&self, modules: &[(Target, Vec<Source>)], is_assembly: bool) -> Result<Vec<u8>, Failure> {
        let level = match self.arguments.device_flags().rev().find_map(|flag| flag.strip_prefix("-O")) {
            Some("0") => 0,
            Some("" | "1" | "g") => 1,
            Some("2" | "s" | "z") => 2,
            _ => 3,
        };
        let places = ["--rocm-device-lib-path=", "--hip-device-lib-path=", "--rocm-path="];
        let device_libraries =
            places.iter().flat_map(|flag| self.arguments.values(flag)).find(|path| has_device_libraries(path));
        let compile = |(target, sources): &(Target, Vec<Source>)| {
            let compiler = Compiler {
                targets: vec![*target],
                level,
                output: if is_assembly { FileType::Assembly } else { FileType::CodeObject },
                line_table: true,
                for_checks: self.arguments.for_checks,
                internalizes: true,
                device_libraries: device_libraries.map(Into::into),
                clang: self.clang.clone(),
                ..Compiler::default()
            };
            let compiled = compiler.compile(sources);
            Ok(compiled.map_err(|error| error.with_note(format_args!("while compiling for {target}")))?.bytes)
        };
        let compiled = modules.iter().map(compile).collect::<Result<Vec<_>, Failure>>()?;
        Ok(if is_assembly { compiled.concat() } else { Bundle::write(&compiled)? })
    }

    /// Adds each target's bitcode to a host object.
    fn add_halves(&self, object: &Path, halves: &[(Target, PathBuf)]) -> Result<(), Failure> {
        let host = self.write_temporary("host.o", &Source::read(object)?.bytes)?;
        let carrier = self.write_temporary("halves.s", relocatable::carrier(halves).as_bytes())?;
        self.run_clang(words("-r -nostdlib -o").chain([object.into(), host.into(), carrier.into()]))
    }

    /// Compiles the sources, and links them and the other inputs with the HIP library.
    fn link(&self) -> Result<(), Failure> {
        let output = self.arguments.output.clone().unwrap_or("a.out".into());
        // The object is a temporary file, so a dependency file is named after the program.
        let mut dependency_flags: Vec<OsString> = Vec::new();
        if self.arguments.flags().any(|flag| flag[0] == "-MD" || flag[0] == "-MMD") {
            let is_given = |name: &str| self.arguments.values(name).next().is_some();
            if !is_given("-MF") {
                dependency_flags.extend(["-MF".into(), output.with_extension("d").into()]);
            }
            if !is_given("-MT") && !is_given("-MQ") {
                dependency_flags.extend(["-MQ".into(), (&output).into()]);
            }
        }
        let mut line: Vec<OsString> = Vec::new();
        let mut objects = Vec::new();
        for item in &self.arguments.items {
            match item {
                Item::Flag(flag) => line.extend(flag.iter().cloned()),
                Item::LinkerInput(path) => line.push(path.into()),
                Item::Source(source) => {
                    let object = self.folder.path().join(format!("{}.o", objects.len()));
                    self.compile(objects.len(), source, &object, &dependency_flags)?;
                    line.push((&object).into());
                    objects.push(object);
                }
            }
        }
        if self.arguments.is_relocatable {
            line.extend(self.link_device_halves(&objects)?.map(Into::into));
        }
        self.run_clang(line.into_iter().chain(words(LINK_FLAGS)).chain(["-o".into(), output.into()]))
    }

    /// Compiles the bitcode that the inputs carry, if there is any. Gives an object that holds the bundle.
    fn link_device_halves(&self, objects: &[PathBuf]) -> Result<Option<PathBuf>, Failure> {
        let mut halves = DeviceHalves::gather(&self.arguments, objects)?;
        let mut modules: Vec<(Target, Vec<Source>)> = Vec::new();
        for (name, module) in std::mem::take(&mut halves.modules) {
            let target = parse_target(&name)?;
            match modules.iter_mut().find(|known| known.0 == target) {
                Some((_, sources)) => sources.push(module),
                None => modules.push((target, vec![module])),
            }
        }
        if modules.is_empty() {
            return Ok(None);
        }
        if !self.arguments.architectures.is_empty() {
            if let Some(missing) = self.targets.iter().find(|&&target| modules.iter().all(|known| known.0 != target)) {
                return Err(Failure::input(format_args!("no input has device code for {missing}")));
            }
            modules.retain(|known| self.targets.contains(&known.0));
        }
        let bundle = self.write_temporary("linked.hipfb", &self.generate(&modules, false)?)?;
        let text = self.write_temporary("linked.s", halves.definitions(&bundle).as_bytes())?;
        let object = text.with_extension("o");
        self.run_clang(words("-c -o").chain([(&object).into(), text.into()]))?;
        Ok(Some(object))
    }
}
