//! Code generation for AMD GPUs: from a verified module to assembly text, an object or a code object.

mod abi;
mod allocate;
mod build;
mod call_order;
mod clean;
mod constants;
mod emit;
mod features;
mod finish;
mod mir;
mod needs;
mod pipeline;
mod program;
mod resources;
mod schedule;
mod select;
mod source_lines;
mod target;
mod transfer;
mod verify;

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;
use wavesmith_frontend::ir::{Body, GlobalId, Module};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_isa::Target;
use wavesmith_midend::analysis::call_graph_heights;
use wavesmith_midend::{Hooks, LoweredFunction};

pub use features::in_mode_of_module;
pub use target::{lowering_target, target_of_module};

use call_order::Clobbers;
use emit::{Compiled, Listing, Unit};
use pipeline::{PassContext, Runner};
use program::Program;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    Assembly,
    /// Relocatable, for a linker.
    Object,
    /// A `.hsaco` that loads as it is.
    CodeObject,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub target: Target,
    pub file_type: FileType,
    /// False for `-O0`.
    pub optimise: bool,
    /// Whether to write a line table for the debug locations.
    pub line_table: bool,
    /// One of [`pass_names`]. The output is then the text of the code after that pass.
    pub stop_after: Option<&'a str>,
    pub hooks: Hooks<'a>,
}

impl Options<'_> {
    pub fn new(target: Target, file_type: FileType) -> Self {
        Options { target, file_type, optimise: true, line_table: false, stop_after: None, hooks: Hooks::default() }
    }

    fn lowering(&self) -> wavesmith_midend::Target {
        wavesmith_midend::Target { optimise: self.optimise, ..lowering_target(&self.target) }
    }
}

/// The passes of code generation, in order: those on IR, then those on machine code.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    wavesmith_midend::pass_names().chain(pipeline::pass_names())
}

/// A function that waits to be compiled.
struct Job<'a> {
    /// Its place in the output.
    number: usize,
    id: GlobalId,
    body: &'a mut Body,
    lowered: Option<LoweredFunction>,
}

/// Compiles the functions in parallel, on rayon's current pool. The output does not depend on its size.
pub fn generate(module: &mut Module, options: &Options) -> Result<Vec<u8>> {
    let target = options.target;
    let triple = module.declarations.triple.as_deref().filter(|triple| !triple.is_empty());
    let suits = |triple| wavesmith_mc::check_triple_suits(triple, target.processor);
    triple.map(suits).transpose().map_err(|message| Diagnostic::new(Position::NONE, message))?;
    if target.processor.generic_version > 0 {
        module.declarations.default_code_object_version(600);
    }
    let lowering = options.lowering();
    if let Some(last) = options.stop_after.filter(|&last| wavesmith_midend::pass_names().any(|name| name == last)) {
        wavesmith_midend::lower_through(last, module, &lowering, &options.hooks)?;
        return Ok(wavesmith_frontend::print_module(module).into_bytes());
    }
    let lowered = wavesmith_midend::lower_module(module, &lowering, &options.hooks)?;
    let has_callables = module.declarations.defined_functions().any(|id| !module.declarations[id].is_kernel());
    let address_taken =
        if has_callables { wavesmith_frontend::link::address_taken(module) } else { Default::default() };
    let (declarations, mut bodies) = module.split();
    bodies.retain(|&(id, _)| program::is_emitted(&declarations[id]));
    let lower = |id, body: &mut Body| {
        wavesmith_midend::lower_function(declarations, &lowered, id, body, &lowering, &options.hooks)
    };
    // Callers must know what their callees' lowered code needs. Nothing calls a kernel, so it can wait for its turn.
    let lower_callable =
        |(id, body): &mut (GlobalId, &mut Body)| (!declarations[*id].is_kernel()).then(|| lower(*id, body));
    let callables: Vec<_> = bodies.par_iter_mut().map(lower_callable).collect();
    let callables: Vec<Option<LoweredFunction>> =
        callables.into_iter().map(Option::transpose).collect::<Result<_>>()?;
    let mut program = Program::new(declarations, &bodies, target, &lowering, address_taken)?;
    if options.line_table {
        bodies.iter().for_each(|(_, body)| program.source_lines.add_files_of(declarations, body));
    }
    let levels = call_graph_heights(bodies.iter().map(|&(id, _)| id), |id| program.calls(id).direct.iter().copied());
    let jobs = bodies.into_iter().zip(callables).enumerate();
    let mut jobs: Vec<Job> = jobs.map(|(number, ((id, body), lowered))| Job { number, id, body, lowered }).collect();
    let level = |job: &Job| if options.optimise { levels[job.id] } else { 0 };
    jobs.sort_by_key(level);
    let (mut compiled, mut finished) = (Vec::with_capacity(jobs.len()), SecondaryMap::new());
    for jobs in jobs.chunk_by_mut(|one, other| level(one) == level(other)) {
        let start = compiled.len();
        compiled.par_extend(jobs.par_iter_mut().map_init(PassContext::default, |context, job| {
            let (number, id, mut body) = (job.number, job.id, std::mem::take(job.body));
            let (lds_bytes, clobbers) = (lowered.lds.size(id), Clobbers::of_callees(&program, id, &finished));
            let runner = Runner { program: &program, id, number, lds_bytes, clobbers, hooks: &options.hooks };
            let lowered = job.lowered.take().map_or_else(|| lower(id, &mut body), Ok);
            (number, lowered.and_then(|lowered| compile_function(&runner, body, lowered, options, context)))
        }));
        compiled[start..]
            .iter()
            .flat_map(|(_, result)| result)
            .for_each(|each| finished[each.id] = Some(each.clobbers));
    }
    compiled.sort_by_key(|&(number, _)| number);
    let compiled: Vec<Compiled> = compiled.into_iter().map(|(_, result)| result).collect::<Result<_>>()?;
    if options.stop_after.is_some() {
        return Ok(compiled.iter().flat_map(|each| each.code.text.bytes()).collect());
    }
    let unit = Unit::new(&program, &compiled, &lowered.lds)?;
    match options.file_type {
        FileType::Assembly => Ok(unit.assembly().into_bytes()),
        file_type => unit.object(file_type == FileType::CodeObject),
    }
}

fn compile_function(
    runner: &Runner,
    body: Body,
    lowered: LoweredFunction,
    options: &Options,
    context: &mut PassContext,
) -> Result<Compiled> {
    const EMISSION: &str = "emit";
    let (module, id) = (runner.program.module, runner.id);
    let name_of = |name| Some(body.name(name).to_owned()).filter(|name| !name.is_empty());
    let argument_names = body.arguments.iter().map(|argument| name_of(argument.name)).collect();
    let arguments = lowered.kernel_arguments.clone();
    let mut function = runner.compile(body, lowered, options, context)?;
    if options.stop_after.is_some() {
        let code = emit::Code { text: runner.dump(&function), ..Default::default() };
        let (usage, clobbers) = (Default::default(), Clobbers::ANY);
        return Ok(Compiled { id, function, usage, clobbers, code, arguments, argument_names });
    }
    let start = runner.start();
    let code = runner.guarded(EMISSION, || {
        let code = Listing::of(&function, runner.program).and_then(|listing| match options.file_type {
            FileType::Assembly => listing.print(module),
            _ => listing.encode(module),
        });
        code.map_err(|error| runner.report(EMISSION, error))
    })?;
    runner.announce(EMISSION, start, &String::new);
    let usage = resources::Usage::of(&function);
    let clobbers = if options.optimise && function.kernel.is_none() { Clobbers::of(&function) } else { Clobbers::ANY };
    (function.blocks, function.registers, function.assemblies) = Default::default();
    Ok(Compiled { id, function, usage, clobbers, code, arguments, argument_names })
}
