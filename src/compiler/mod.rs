//! The compiler driver. It turns IR, OpenCL C, HIP, relocatable objects and archives into a code object or a bundle.

mod archives;
mod clang;
mod includes;
mod libraries;
mod objects;
mod opened_files;
mod sources;

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use wavesmith_backend_gcn::{in_mode_of_module, lowering_target};
use wavesmith_isa::metadata::ValueKind;
use wavesmith_isa::{CodeObjectVersion, Processor};
use wavesmith_mc::ReadFile;
use wavesmith_mc::features::apply_features;
use wavesmith_midend::{Hooks, PassEvent};
use wavesmith_runtime::{Bundle, CodeObject};

use crate::source::Language;
use crate::{Device, Error, FileType, Module, Options, SizeGoal, Source, Target};
use archives::Input;
pub(crate) use archives::{archive_members, is_archive};
pub use clang::Clang;
pub(crate) use clang::KEEP_NAMES;

#[cfg(feature = "cli")]
pub(crate) use clang::wave_size_macros;
pub(crate) use includes::file_reader;
#[cfg(feature = "cli")]
pub(crate) use libraries::has_device_libraries;
pub(crate) use objects::Objects;
pub(crate) use opened_files::OpenedFiles;
pub(crate) use sources::Sources;
#[cfg(feature = "cli")]
pub(crate) use sources::choose_target;

/// The options of `wavesmith compile`. One `Compiler` may serve any number of compilations, on any number of threads.
#[derive(Clone, Debug)]
pub struct Compiler {
    /// The targets to compile for. Several make a bundle; with none, the sources must name the processor.
    pub targets: Vec<Target>,
    /// The optimisation level, from 0 to 3. The default is 2.
    pub level: u8,
    /// How much code size matters beside speed, as `-Os` and `-Oz` say.
    pub size_goal: Option<SizeGoal>,
    /// Target features as `--mattr` takes them, such as `+wavefrontsize64`.
    pub features: Vec<String>,
    pub output: FileType,
    /// Whether the IR's debug information is written: its lines, and its types and variables if it has any.
    pub line_table: bool,
    /// Whether the code is for a checked run on the emulator, so that optimisation must not hide the program's bugs.
    pub for_checks: bool,
    /// Libraries of IR. Only the definitions that the sources need are linked.
    pub libraries: Vec<PathBuf>,
    /// The folder of ROCm's device libraries, if it is not in a usual place.
    pub device_libraries: Option<PathBuf>,
    /// The library functions to replace by their fast but inexact `native_` forms, or `all`.
    pub use_native: Vec<String>,
    /// Whether every product in the sources may be fused into a sum, and not only those that the IR marks.
    pub fuses_all_products: bool,
    pub clang: Clang,
    /// Whether no product in the sources may be fused into a sum.
    pub(crate) fuses_no_products: bool,
    /// The version for the inputs that name none.
    pub(crate) code_object_version: Option<CodeObjectVersion>,
    /// Whether the kernels are the only functions that anything outside the sources calls.
    pub(crate) internalizes: bool,
    /// The target to use if neither `targets` nor the sources name a processor.
    pub(crate) default_target: Option<Target>,
    /// Whether to leak the module instead of dropping it, which saves time in a process that is about to end.
    pub(crate) leaks_module: bool,
    /// Where to list the libraries and headers that are read, so that no output replaces one.
    pub(crate) opened_files: Option<OpenedFiles>,
}

/// The result of a compilation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    pub bytes: Vec<u8>,
    /// Clang's warnings, if there are any.
    pub warnings: String,
}

/// A linked and optimised module.
pub(crate) struct OptimisedModule<'a> {
    pub module: Module,
    pub options: Options<'a>,
    /// A note to add to any error from code generation.
    note: Option<&'static str>,
    read_file: Arc<ReadFile>,
}

impl OptimisedModule<'_> {
    pub fn generate(&mut self, sources: &Sources) -> Result<Vec<u8>, Error> {
        let bytes = crate::generate(&mut self.module, &Options { read_file: Some(&self.read_file), ..self.options });
        bytes.map_err(|diagnostic| with_optional_note(sources.locate(&diagnostic), self.note))
    }
}

impl Default for Compiler {
    fn default() -> Self {
        Self {
            targets: Vec::new(),
            level: 2,
            size_goal: None,
            fuses_no_products: false,
            code_object_version: None,
            features: Vec::new(),
            output: FileType::CodeObject,
            line_table: false,
            for_checks: false,
            libraries: Vec::new(),
            device_libraries: None,
            use_native: Vec::new(),
            fuses_all_products: false,
            clang: Clang::default(),
            internalizes: false,
            default_target: None,
            leaks_module: false,
            opened_files: None,
        }
    }
}

fn with_optional_note(error: Error, note: Option<&str>) -> Error {
    match note {
        Some(note) => error.with_note(note),
        None => error,
    }
}

fn no_processor(name: &str) -> Error {
    Error::refusal(format_args!("{name} names no processor; give --mcpu one of {}", Processor::choices()))
}

/// The target with the features of `--mattr` applied.
pub(crate) fn with_features(mut target: Target, features: &[String]) -> Result<Target, Error> {
    apply_features(&mut target, &features.join(",")).map_err(Error::Refused)?;
    Ok(target)
}

/// ROCm 5 loads no newer version than 5, and generic processors exist only from version 6 on.
pub(crate) fn default_code_object_version(target: Target) -> CodeObjectVersion {
    if target.processor.generic_version > 0 { CodeObjectVersion::V6 } else { CodeObjectVersion::V5 }
}

/// Where the size of dynamic LDS lies among the hidden arguments, in the versions that have it.
fn dynamic_lds_size_field() -> Range<u64> {
    let mut arguments = CodeObjectVersion::V5.hidden_arguments().iter();
    let field = arguments.find(|each| each.kind == ValueKind::HiddenDynamicLdsSize).expect("version 5 has it");
    field.offset.into()..(field.offset + field.size).into()
}

/// Runs a step that is not a pass, and reports its time to the hooks as if it were one.
pub(crate) fn timed<T>(hooks: Hooks, step: &'static str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    let event = PassEvent { pass: step, elapsed: start.elapsed(), function: None, print: &String::new };
    if let Some(after_pass) = hooks.after_pass {
        after_pass(&event);
    }
    result
}

impl Compiler {
    /// `mcpu` is a target such as `gfx1100` or `gfx90a:xnack-`, several with commas between them, or empty.
    pub fn new(mcpu: &str) -> Result<Self, Error> {
        Ok(Self { targets: mcpu.split_terminator(',').map(str::parse).collect::<Result<_, _>>()?, ..Self::default() })
    }

    /// The options for code that is to run on `device`.
    pub fn for_device(device: &Device) -> Self {
        Self { targets: vec![device.target()], for_checks: device.has_checks(), ..Self::default() }
    }

    /// Links the sources, optimises them and generates code.
    pub fn compile(&self, sources: &[Source]) -> Result<Compiled, Error> {
        Error::catch(|| self.compile_with(sources, Hooks::default()))
    }

    pub(crate) fn compile_with(&self, sources: &[Source], hooks: Hooks) -> Result<Compiled, Error> {
        let mut warnings = String::new();
        let mut build = |target| self.build(sources, target, hooks, &mut warnings);
        let bytes = match self.targets[..] {
            [] | [_] => build(self.targets.first().copied())?,
            _ if self.output != FileType::CodeObject => return Err(Error::refusal("a bundle holds only code objects")),
            _ => {
                let entry = |&target| {
                    build(Some(target)).map_err(|error| error.with_note(format_args!("while compiling for {target}")))
                };
                Bundle::write(&self.targets.iter().map(entry).collect::<Result<Vec<_>, _>>()?)?
            }
        };
        Ok(Compiled { bytes, warnings })
    }

    /// Compiles and links all the inputs for one target.
    fn build(
        &self,
        inputs: &[Source],
        target: Option<Target>,
        hooks: Hooks,
        warnings: &mut String,
    ) -> Result<Vec<u8>, Error> {
        let (sources, objects) = self.gather(inputs, target, warnings)?;
        if !objects.is_empty() && self.output != FileType::CodeObject {
            return Err(Error::refusal("objects can only be linked into a code object"));
        }
        let compile = || {
            let mut optimised = self.optimise(&sources, target, &objects, hooks)?;
            let bytes = optimised.generate(&sources);
            if self.leaks_module {
                std::mem::forget(optimised);
            }
            bytes
        };
        if objects.is_empty() {
            return compile();
        }
        let compiled = if !sources.inputs.is_empty() {
            Some(Source::new(&sources.names(), compile()?))
        } else if !objects.unresolved_names().is_empty() {
            Some(Source::new("the libraries", compile()?))
        } else {
            None
        };
        let target = target.map(|target| with_features(target, &self.features)).transpose()?;
        timed(hooks, "link", || objects.link(compiled, target))
    }

    /// Sorts the inputs, and the members that they need from archives, into IR and objects.
    fn gather<'a>(
        &self,
        given: &'a [Source],
        target: Option<Target>,
        warnings: &mut String,
    ) -> Result<(Sources<'a>, Objects), Error> {
        let mut inputs = Vec::new();
        for source in given {
            let name = &source.name;
            if is_archive(&source.bytes) {
                inputs.push(Input::Archive(archive_members(source, self.opened_files.as_ref())?));
            } else if CodeObject::is_elf(&source.bytes) || crate::bundles::read(source)?.is_empty() {
                inputs.push(Input::File(Cow::Borrowed(source)));
            } else {
                return Err(Error::refusal(format_args!(
                    "{name} is a bundle, which cannot be linked; give what it was made of"
                )));
            }
        }
        let is_source = |source: &&Source| !CodeObject::is_elf(&source.bytes) && !is_archive(&source.bytes);
        let mut samples = Objects::default();
        if given.iter().any(|source| source.language().is_some()) {
            // Clang is given the objects' target and version. If there are none, an archive's first object stands in.
            given
                .iter()
                .filter(|source| CodeObject::is_elf(&source.bytes))
                .try_for_each(|object| samples.add(object))?;
            let members =
                inputs.iter().flat_map(|input| if let Input::Archive(members) = input { &members[..] } else { &[] });
            let first = members.into_iter().find(|member| wavesmith_mc::is_relocatable(&member.bytes));
            first.filter(|_| samples.is_empty()).map(|member| samples.add(member)).transpose()?;
        }
        let mut sources = self.translate(given.iter().filter(is_source), target, &samples, warnings)?;
        let places = inputs.iter_mut().zip(given).filter(|(_, source)| is_source(source));
        for ((input, _), translated) in places.zip(sources.inputs.drain(..)) {
            *input = Input::File(translated);
        }
        let mut objects = Objects::default();
        for file in archives::resolve(inputs)? {
            if CodeObject::is_elf(&file.bytes) {
                objects.add(&file)?;
            } else {
                objects.mark_source_position();
                sources.inputs.push(file);
            }
        }
        sources.is_all_opencl &=
            sources.inputs.len() == given.iter().filter(is_source).count() && !sources.inputs.is_empty();
        Ok((sources, objects))
    }

    /// Translates the OpenCL C and HIP sources to IR, and passes the others through.
    pub(crate) fn translate<'a>(
        &self,
        given: impl Iterator<Item = &'a Source> + Clone,
        target: Option<Target>,
        objects: &Objects,
        warnings: &mut String,
    ) -> Result<Sources<'a>, Error> {
        let is_all_opencl = given.clone().all(|source| source.language() == Some(Language::OpenCl));
        let mut clang = self.clang.clone();
        clang.flags.extend(self.for_checks.then(|| KEEP_NAMES.into()));
        // Source files are translated for what the IR beside them was made for.
        let has_source_files = given.clone().any(|source| source.language().is_some());
        let ir = given.clone().filter(|source| has_source_files && source.language().is_none());
        let (target_of_ir, version_of_ir) = sources::requirements_of(ir)?;
        let read = |source: &'a Source| {
            let Some((path, language)) = source.path_for_clang.as_ref().zip(source.language()) else {
                return Ok(Cow::Borrowed(source));
            };
            let target = target
                .or(objects.target())
                .or(target_of_ir)
                .or(self.default_target)
                .ok_or_else(|| no_processor(&source.name))?;
            let target = with_features(target, &self.features)?;
            let version = self.code_object_version.or(objects.version()).or(version_of_ir);
            let version = version.unwrap_or(default_code_object_version(target));
            clang.translate(path, language, target, version, warnings, self.opened_files.as_ref()).map(Cow::Owned)
        };
        Ok(Sources { inputs: given.map(read).collect::<Result<_, _>>()?, is_all_opencl })
    }

    /// Reads, links and optimises the sources. If there are objects, the module will be compiled to one more object.
    pub(crate) fn optimise<'a>(
        &self,
        sources: &Sources,
        target: Option<Target>,
        objects: &Objects,
        hooks: Hooks<'a>,
    ) -> Result<OptimisedModule<'a>, Error> {
        if self.level > 3 {
            return Err(Error::refusal(format_args!("there is no level {}; they are 0 to 3", self.level)));
        }
        let (mut module, target) = timed(hooks, "read", || sources.read(target))?;
        let fallback =
            objects.target().map(|target| in_mode_of_module(target, &module.declarations)).or(self.default_target);
        let target = target.or(fallback).ok_or_else(|| no_processor(&sources.names()))?;
        if let Some(version) = self.code_object_version {
            module.declarations.default_code_object_version(100 * version as u64);
        }
        objects.prepare(&mut module);
        if !self.line_table {
            for body in module.bodies.values_mut() {
                body.debug_records.clear();
            }
        }
        module.declarations.for_checks = self.for_checks;
        if self.fuses_all_products {
            wavesmith_midend::allow_contraction(&mut module);
        } else if self.fuses_no_products {
            wavesmith_midend::forbid_contraction(&mut module);
        }
        let target = with_features(target, &self.features)?;
        let lowering = lowering_target(&target);
        let note = timed(hooks, "link", || self.link_libraries(&mut module, &lowering, sources, objects))?;
        // The definitions that the objects use must stay visible, so their linkage is set after internalising.
        let kept = objects.definitions_to_keep(&module);
        wavesmith_midend::internalize_kernel_bodies(&mut module);
        if self.internalizes {
            wavesmith_midend::internalize_functions(&mut module);
        }
        if objects.is_empty() && self.output != FileType::Object {
            wavesmith_midend::internalize_inline_definitions(&mut module);
        }
        for (id, linkage) in kept {
            module.declarations.globals[id].linkage = linkage;
        }
        if let Some(goal) = self.size_goal {
            wavesmith_midend::overrides::optimise_for_size(&mut module, goal);
        }
        wavesmith_midend::optimise(&mut module, self.level, &lowering, &hooks)
            .map_err(|diagnostic| with_optional_note(sources.locate(&diagnostic), note))?;
        wavesmith_midend::omit_unread_dynamic_lds_size(&mut module, dynamic_lds_size_field());
        let defaults = Options::new(target, if objects.is_empty() { self.output } else { FileType::Object });
        Ok(OptimisedModule {
            module,
            options: Options { optimise: self.level > 0, line_table: self.line_table, hooks, ..defaults },
            note,
            read_file: file_reader(
                self.clang.includes.iter().map(Into::into).collect(),
                self.opened_files.clone().unwrap_or_default(),
            ),
        })
    }
}
