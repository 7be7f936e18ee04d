//! Compiles a module: lowers its IR, runs each function through the machine pipeline, and emits the result.
//!
//! Functions are compiled in parallel on rayon's current pool. When optimising, callees go before their callers, so
//! that a caller knows which registers its calls clobber. The output does not depend on the number of threads.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;
use wavesmith_frontend::ir::{Body, GlobalId, Module};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_mc::{OutputKind, System};
use wavesmith_midend::analysis::call_graph_heights;
use wavesmith_midend::{HOW_TO_REPORT, Hooks, LoweredFunction, PassContext, PassManager, PassSelection};

use crate::abi::{CallingConvention, Clobbers};
use crate::emit::{CompiledFunction, FunctionCode, Listing, ModuleOutput};
use crate::error::PassError;
use crate::mir::text::{FunctionText, Names};
use crate::mir::{Budget, Function};
use crate::mir_file::{self, BoundFile, MirFile};
use crate::module_assembly::ModuleAssembly;
use crate::options::{FileType, Options};
use crate::pipeline::{self, MachineContext, PASSES, SELECTION};
use crate::program::{self, Program};
use crate::regalloc::{Allocator, Effort, Workspace};
use crate::resources::ResourceUsage;
use crate::target::lowering_target;
use crate::verify::{Stage, Verifier};
use crate::wave_limits::wave_limits;
use crate::{clobbers, relocations, select};

/// The name under which the time for encoding or printing a function is reported.
const EMISSION: &str = "emit";

/// The passes of code generation, in order: those on IR, then those on machine code.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    wavesmith_midend::pass_names().chain(pipeline::pass_names())
}

/// Compiles a verified module.
pub fn generate(module: &mut Module, options: &Options) -> Result<Vec<u8>> {
    let lowering = prepare(module, options)?;
    if let Some(last) = options.stop_after.filter(|&last| wavesmith_midend::pass_names().any(|name| name == last)) {
        wavesmith_midend::lower_through(last, module, &lowering, &options.hooks)?;
        return Ok(wavesmith_frontend::print_module(module).into_bytes());
    }
    compile_module(module, &lowering, options, None)
}

/// Runs the selected machine passes on the functions of a `.mir` file, whose IR `module` has been read from. A function
/// that the file has no machine code for is compiled from its IR. The selection overrides `options.stop_after`.
pub fn resume(module: &mut Module, file: &MirFile, selection: PassSelection, options: &Options) -> Result<Vec<u8>> {
    let machine_pass = |name: &str| {
        let refusal = || Diagnostic::new(Position::NONE, format!("'{name}' does not run on machine IR"));
        pipeline::pass_names().position(|known| known == name).ok_or_else(refusal)
    };
    let (selection, last_pass, stop_after) = match selection {
        PassSelection::Only(pass) => {
            let refusal =
                || Diagnostic::new(Position::NONE, format!("'{pass}' makes machine IR, and cannot run on it"));
            let previous = machine_pass(pass)?.checked_sub(1).and_then(|index| pipeline::pass_names().nth(index));
            (selection, previous.ok_or_else(refusal)?, Some(pass))
        }
        PassSelection::Range { start_after, stop_after } => {
            let last_pass = start_after.unwrap_or(file.last_pass);
            [last_pass].into_iter().chain(stop_after).try_for_each(|name| machine_pass(name).map(drop))?;
            (PassSelection::Range { start_after: Some(last_pass), stop_after }, last_pass, stop_after)
        }
    };
    let options = &Options { stop_after, ..*options };
    let manager = manager(options, selection)?;
    let lowering = prepare(module, options)?;
    compile_module(module, &lowering, options, Some(Resumption { file, last_pass, manager }))
}

/// Checks that the module suits the target, and returns the facts that lowering needs.
fn prepare(module: &mut Module, options: &Options) -> Result<wavesmith_midend::Target> {
    let processor = options.target.processor;
    if let Some(triple) = module.declarations.triple.as_deref().filter(|triple| !triple.is_empty()) {
        wavesmith_mc::check_triple_suits(triple, processor)
            .map_err(|message| Diagnostic::new(Position::NONE, message))?;
    }
    if processor.generic_version > 0 {
        module.declarations.default_code_object_version(600);
    }
    if program::system_of(&module.declarations) != System::Hsa {
        relocations::declare_symbols(module);
    }
    let calls_constructors = !options.output.omits_constructor_kernels;
    Ok(wavesmith_midend::Target { optimise: options.optimise, calls_constructors, ..lowering_target(&options.target) })
}

fn manager<'a>(options: &Options<'a>, selection: PassSelection) -> Result<PassManager<'a>> {
    PassManager::new(options.hooks).optimising(options.optimise).select(selection, pipeline::pass_names())
}

/// How to go on with the functions that a file has machine code for.
struct Resumption<'a> {
    file: &'a MirFile<'a>,
    /// The pass that the code is taken to have been through last. It is verified as that pass's output.
    last_pass: &'a str,
    manager: PassManager<'a>,
}

/// A function that waits to be compiled.
struct Job<'a> {
    /// The function's position in the output.
    number: usize,
    id: GlobalId,
    body: &'a mut Body,
    /// What lowering found, if the function has been lowered already.
    lowered: Option<LoweredFunction>,
}

fn compile_module(
    module: &mut Module,
    lowering: &wavesmith_midend::Target,
    options: &Options,
    resumption: Option<Resumption>,
) -> Result<Vec<u8>> {
    let mir_header =
        options.stop_after.map(|last| wavesmith_frontend::print_module(module) + &mir_file::separator(last));
    let lowered_module = wavesmith_midend::lower_module(module, lowering, &options.hooks)?;
    let has_callables = module.declarations.defined_functions().any(|id| !module.declarations[id].is_kernel());
    let address_taken =
        if has_callables { wavesmith_frontend::link::address_taken(module) } else { Default::default() };
    let (declarations, mut bodies) = module.split();
    bodies.retain(|&(id, _)| program::is_emitted(&declarations[id]));
    let lower = |id, body: &mut Body| {
        wavesmith_midend::lower_function(declarations, &lowered_module, id, body, lowering, &options.hooks)
    };
    // Callers must know what their callees' lowered code needs. Nothing calls a kernel, so it can wait for its turn.
    let lower_callable =
        |(id, body): &mut (GlobalId, &mut Body)| (!declarations[*id].is_kernel()).then(|| lower(*id, body));
    let callables: Vec<_> = bodies.par_iter_mut().map(lower_callable).collect();
    let callables: Vec<Option<LoweredFunction>> =
        callables.into_iter().map(Option::transpose).collect::<Result<_>>()?;
    let mut program = Program::new(declarations, &bodies, options.target, lowering, address_taken)?;
    program.has_annotations = options.annotations;
    program.assembly = Arc::new(ModuleAssembly::read(declarations, program.target, options.read_file.cloned())?);
    program.output = options.output;
    if options.file_type != FileType::CodeObject {
        program.check_exported_functions()?;
    }
    if options.line_table {
        for (_, body) in &bodies {
            program.source_lines.add_files_of(declarations, body);
        }
    }

    let compiler = FunctionCompiler {
        program: &program,
        wave_limits: wave_limits(&program, bodies.iter().map(|&(id, _)| id), |id| lowered_module.lds.size(id)),
        options,
        manager: manager(options, PassSelection::Range { start_after: None, stop_after: options.stop_after })?,
        resumption: resumption.map(|resumption| Ok((resumption.file.bind(declarations)?, resumption))).transpose()?,
    };
    let jobs = bodies.into_iter().zip(callables).enumerate();
    let jobs = jobs.map(|(number, ((id, body), lowered))| Job { number, id, body, lowered }).collect();
    let compiled = compiler.compile_all(jobs, lower)?;

    if let Some(header) = mir_header {
        return Ok(compiled.iter().fold(header, |text, function| text + "\n" + &function.code.text).into_bytes());
    }
    let output = ModuleOutput::new(&program, &compiled, &lowered_module.lds)?;
    let assemble = |kind| program.assembly.assemble_module(&output.assembly(), program.target, kind);
    match options.file_type {
        FileType::Assembly => Ok(output.assembly().into_bytes()),
        FileType::CodeObject if program.system != System::Hsa => {
            let message = "a graphics driver takes a relocatable object, not a code object: use llc -filetype=obj";
            Err(Diagnostic::new(Position::NONE, message))
        }
        _ if program.system != System::Hsa && program.assembly.has_contents => {
            Err(Diagnostic::unsupported(Position::NONE, "module-level assembly in an object for a graphics driver"))
        }
        _ if program.system != System::Hsa => output.driver_object(),
        FileType::Object if program.assembly.has_contents => assemble(OutputKind::Relocatable),
        FileType::CodeObject if program.assembly.has_contents => assemble(OutputKind::Loadable),
        FileType::Object => output.relocatable_object(),
        FileType::CodeObject => output.code_object(),
    }
}

struct FunctionCompiler<'a> {
    program: &'a Program<'a>,
    wave_limits: SecondaryMap<GlobalId, u32>,
    options: &'a Options<'a>,
    /// Runs the passes for the functions that are compiled from IR.
    manager: PassManager<'a>,
    resumption: Option<(BoundFile<'a>, Resumption<'a>)>,
}

impl FunctionCompiler<'_> {
    /// Returns the functions in the order of their numbers, or the error of the first that has one.
    fn compile_all(
        &self,
        mut jobs: Vec<Job>,
        lower: impl Fn(GlobalId, &mut Body) -> Result<LoweredFunction> + Sync,
    ) -> Result<Vec<CompiledFunction>> {
        let heights =
            call_graph_heights(jobs.iter().map(|job| job.id), |id| self.program.calls(id).direct.iter().copied());
        let height = |job: &Job| if self.options.optimise { heights[job.id] } else { 0 };
        jobs.sort_by_key(height);
        let mut results = Vec::with_capacity(jobs.len());
        let mut known_clobbers: SecondaryMap<GlobalId, Option<Clobbers>> = SecondaryMap::new();
        for jobs in jobs.chunk_by_mut(|one, other| height(one) == height(other)) {
            let first = results.len();
            results.par_extend(jobs.par_iter_mut().map_init(Workspace::default, |workspace, job| {
                let mut body = std::mem::take(job.body);
                let lowered = job.lowered.take().map_or_else(|| lower(job.id, &mut body), Ok);
                let call_clobbers = clobbers::clobbers_of_callees(self.program, job.id, &known_clobbers);
                (job.number, lowered.and_then(|lowered| self.compile(job, body, lowered, call_clobbers, workspace)))
            }));
            for compiled in results[first..].iter().flat_map(|(_, result)| result) {
                known_clobbers[compiled.id] = Some(compiled.clobbers);
            }
        }
        results.sort_by_key(|&(number, _)| number);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn compile(
        &self,
        &Job { id, number, .. }: &Job,
        body: Body,
        lowered: LoweredFunction,
        call_clobbers: Clobbers,
        workspace: &mut Workspace,
    ) -> Result<CompiledFunction> {
        let (program, options) = (self.program, self.options);
        let uses_text = options.stop_after.is_some() || options.hooks.after_pass.is_some() || self.resumption.is_some();
        let effort = if options.optimise { Effort::Full } else { Effort::Quick };
        let mut context = MachineContext {
            function: Function::new(program.target, CallingConvention::Callable, Budget::default()),
            names: if uses_text {
                Names::new(program.module, id, &body)
            } else {
                Names::without_locations(program.module, id)
            },
            allocator: Allocator { workspace, effort, verify: options.hooks.verify },
            verifier: Verifier::default(),
        };
        let with_module_facts = |mut function: Function| {
            function.budget.waves = self.wave_limits[id];
            function.budget.aimed_waves = function.budget.waves;
            Function { number, call_clobbers, for_checks: program.module.for_checks, ..function }
        };
        let from_text =
            self.resumption.as_ref().and_then(|(file, resumption)| Some((file, resumption, *file.functions.get(&id)?)));
        let manager = if let Some((file, resumption, text)) = from_text {
            context.function = with_module_facts(select::prepare(program, id, &body, &lowered)?);
            read_function(&mut context, text, file, resumption.last_pass)?;
            &resumption.manager
        } else {
            self.manager.run_step(SELECTION, Stage::Ssa, &mut context, |context| {
                context.function = with_module_facts(select::select(program, id, &body, &lowered)?);
                Ok(())
            })?;
            &self.manager
        };
        let name_of = |name| Some(body.name(name).to_owned()).filter(|name| !name.is_empty());
        let argument_names = body.arguments.iter().map(|argument| name_of(argument.name)).collect();
        let arguments = lowered.kernel_arguments.clone();
        drop((body, lowered));

        let finished = manager.run_all(PASSES, &mut context).and_then(|_| self.finish(&mut context));
        let (code, usage, clobbers) = finished.map_err(|error| match from_text {
            Some((_, _, text)) => blame_text(error, text),
            None => error,
        })?;
        let mut function = context.function;
        (function.blocks, function.registers, function.assemblies, function.debug) = Default::default();
        Ok(CompiledFunction { id, function, usage, clobbers, code, arguments, argument_names })
    }

    /// Emits a function, or prints its machine IR if the pipeline was cut short.
    fn finish(&self, context: &mut MachineContext) -> Result<(FunctionCode, ResourceUsage, Clobbers)> {
        let (program, options) = (self.program, self.options);
        let has_callers = options.optimise && !context.function.is_entry_function();
        if let Some(last_pass) = options.stop_after {
            let code = FunctionCode { text: context.print(), ..FunctionCode::default() };
            // The remaining passes run too, only to learn what the function clobbers. Its callers then get the same
            // registers as they would without `-stop-after`.
            let rest = PassSelection::Range { start_after: Some(last_pass), stop_after: None };
            let rest = PassManager::new(Hooks::default()).select(rest, pipeline::pass_names())?;
            let is_finished = has_callers && rest.run_all(PASSES, context).is_ok();
            let clobbers = if is_finished { clobbers::clobbers_of(&context.function) } else { Clobbers::ANY };
            return Ok((code, ResourceUsage::default(), clobbers));
        }
        // Emission changes nothing, so the code need not be verified again.
        let manager = PassManager::new(Hooks { verify: false, ..options.hooks });
        let code = manager.run_step(EMISSION, Stage::Timed, context, |context| {
            let code = Listing::of(&context.function, program).and_then(|listing| {
                let code = match options.file_type {
                    FileType::Assembly => listing.print(program.module, options.output)?,
                    _ if program.assembly.has_contents => listing.print(program.module, options.output)?,
                    FileType::Object | FileType::CodeObject => listing.encode(program.module)?,
                };
                let describe = || listing.debug_info(program.module, context.names.function);
                Ok(FunctionCode { debug_info: program.has_debug_info().then(describe), ..code })
            });
            code.map_err(|error| context.report(EMISSION, error))
        })?;
        let function = &context.function;
        let clobbers = if has_callers { clobbers::clobbers_of(function) } else { Clobbers::ANY };
        Ok((code, ResourceUsage::of(function), clobbers))
    }
}

/// The verifier does not know every rule that the passes rely on. So where a pass fails on a function that was read as
/// text, that text is the likeliest cause, and the error points at it.
fn blame_text(error: Diagnostic, text: &FunctionText) -> Diagnostic {
    let Some(failure) = error.message.strip_suffix(HOW_TO_REPORT) else { return error };
    let failure = failure.trim_start_matches("internal ").trim_end();
    Diagnostic::new(
        text.position,
        format!("{} breaks a rule of machine IR, or a pass was skipped: {failure}", text.symbol),
    )
}

/// Parses and verifies a function. Whatever is wrong with it is the file's fault, and no internal error.
fn read_function(context: &mut MachineContext, text: &FunctionText, file: &BoundFile, last_pass: &str) -> Result<()> {
    text.parse(&mut context.function, &context.names, &file.symbols)?;
    let invalid = |cause: String| {
        let message = format!("{} is not valid after '{last_pass}': {cause}", text.symbol);
        Diagnostic::new(text.position, message)
    };
    match wavesmith_midend::catch_panic(|| context.resume_after(last_pass)).map_err(invalid)? {
        Ok(()) => Ok(()),
        Err(PassError::Input(fault)) => Err(fault),
        Err(PassError::Internal(cause) | PassError::Limit(cause)) => Err(invalid(cause)),
    }
}
