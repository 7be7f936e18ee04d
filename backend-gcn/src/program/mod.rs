//! What code generation knows of the module as a whole.
//!
//! A [`Program`] is built once, after the callable functions have been lowered, and is then shared by the threads that
//! compile the functions. It has the call graph, and for each callable function the implicit inputs that it needs for
//! itself and for all that it calls.

mod attributes;
mod budget;
mod calls;
mod gds;
mod linkage;

pub use attributes::Clustering;
use std::sync::Arc;

use cranelift_entity::{EntitySet, SecondaryMap};
use wavesmith_frontend::ir::{
    Body, CallingConvention, Declarations, Global, GlobalId, GlobalKind, Instruction, Op, Symbol, address_space,
};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_isa::{CodeObjectVersion, Features, Target};
use wavesmith_mc::System;
use wavesmith_midend::KernelArgumentLayout;

use crate::abi::{HIDDEN_ARGUMENT_ALIGNMENT, InputSet, Needs, Preserved};
use crate::features;
use crate::module_assembly::ModuleAssembly;
use crate::options::OutputFlags;
use crate::source_lines::SourceLines;
use gds::GdsLayout;

pub use calls::{argument_attributes, callee, copied_by_value, inline_assembly, is_graphics_call};
pub use linkage::{binds_locally, has_exact_definition, is_emitted};

/// The calls that one function makes.
#[derive(Clone, Default)]
pub struct Calls {
    /// The callees that this module defines, sorted and without repeats.
    pub direct: Vec<GlobalId>,
    /// Whether it calls through a pointer.
    pub has_indirect: bool,
    /// Whether it calls a function that this module only declares.
    pub has_external: bool,
    /// The registers that all its callees preserve.
    pub preserved: Preserved,
}

impl Calls {
    /// Whether any callee's code is unknown.
    pub fn has_unknown_callee(&self) -> bool {
        self.has_indirect || self.has_external
    }

    fn is_empty(&self) -> bool {
        self.direct.is_empty() && !self.has_unknown_callee()
    }
}

/// What is known of one function before it is compiled.
#[derive(Clone, Default)]
struct FunctionSummary {
    calls: Calls,
    /// The inputs that a callable function, or anything that it calls, reads. Instruction selection finds a kernel's.
    needed_inputs: InputSet,
    /// The size of a kernel's explicit arguments.
    explicit_argument_bytes: u32,
    /// The offset in dwords at which each of a kernel's preloadable arguments ends.
    preload_ends: Vec<u32>,
}

pub struct Program<'a> {
    pub module: &'a Declarations,
    /// The target, with the modes that any function's attributes ask for.
    pub target: Target,
    pub system: System,
    pub version: CodeObjectVersion,
    /// The union of the needs of all callable functions.
    pub needs_of_callables: Needs,
    /// The functions that may be called through a pointer.
    pub address_taken: EntitySet<GlobalId>,
    /// Whether the module has an LDS variable whose size is set at launch.
    pub uses_dynamic_lds: bool,
    pub gds: GdsLayout,
    /// The source files of the line table. There are none unless one is wanted.
    pub source_lines: SourceLines,
    /// Whether an ELF file gets the annotations for the emulator's checks.
    pub has_annotations: bool,
    pub assembly: Arc<ModuleAssembly>,
    pub output: OutputFlags,
    /// Whether the options put every kernel in threadgroup split mode, whatever its attributes say.
    splits_every_kernel: bool,
    /// Whether the options give every function `+enable-flat-scratch`.
    all_ask_for_flat_scratch: bool,
    /// Whether the constraints of any inline assembly name AGPRs.
    assembly_names_agprs: bool,
    summaries: SecondaryMap<GlobalId, FunctionSummary>,
}

impl<'a> Program<'a> {
    /// Summarises the functions that will be emitted. The bodies of the callable ones must be lowered already.
    pub fn new(
        module: &'a Declarations,
        bodies: &[(GlobalId, &mut Body)],
        target: Target,
        lowering: &wavesmith_midend::Target,
        address_taken: EntitySet<GlobalId>,
    ) -> Result<Program<'a>> {
        let is_dynamic_lds = |global: &Global| {
            global.as_variable().is_some()
                && global.address_space == address_space::LOCAL
                && module.alloc_size(global.value_type) == 0
        };
        let mut program = Program {
            module,
            system: system_of(module),
            version: code_object_version(module, &target)?,
            target: features::with_features_of_functions(target, module)?,
            needs_of_callables: Needs::default(),
            address_taken,
            uses_dynamic_lds: module.globals.values().any(is_dynamic_lds),
            gds: GdsLayout::default(),
            source_lines: SourceLines::default(),
            has_annotations: false,
            assembly: Arc::default(),
            output: OutputFlags::default(),
            splits_every_kernel: target.splits_work_groups,
            all_ask_for_flat_scratch: target.asks_for_flat_scratch,
            assembly_names_agprs: false,
            summaries: SecondaryMap::new(),
        };
        program.target.has_flat_stack = program.target.asks_for_flat_scratch && program.system == System::Hsa;
        program.gds = program.lay_out_gds()?;
        for &(id, ref body) in bodies {
            features::check_wave_size(module, id, &target)?;
            program.summaries[id].calls = program.find_calls(body);
            if program.calls(id).has_external {
                program.check_stack_convention(id)?;
            }
            if module[id].is_kernel() {
                program.summarise_kernel_arguments(id, &KernelArgumentLayout::new(module, id, lowering)?);
            } else if !module[id].is_entry_point() {
                program.summarise_needs(id, body);
            }
        }
        program.propagate_inputs_to_callers(bodies.iter().map(|&(id, _)| id).collect());
        Ok(program)
    }

    /// Returns the calls in a body, and notes whether its inline assembly names AGPRs.
    fn find_calls(&mut self, body: &Body) -> Calls {
        let module = self.module;
        let mut calls = Calls::default();
        for instruction in body.all_insts().map(|inst| &body[inst]) {
            if let Some(assembly) = inline_assembly(module, instruction) {
                let names_agpr =
                    |constraint: &str| constraint.trim_start_matches(['=', '&', '~', '{']).starts_with('a');
                self.assembly_names_agprs |= module.text(assembly.constraints).split(',').any(names_agpr);
            } else if matches!(instruction.op, Op::Call(_)) {
                let preserved =
                    if is_graphics_call(module, instruction) { Preserved::GRAPHICS } else { Preserved::COMPUTE };
                calls.preserved = calls.preserved.intersection(preserved);
                match callee(module, instruction) {
                    Some(callee) if is_emitted(&module[callee]) => calls.direct.push(callee),
                    Some(_) => calls.has_external = true,
                    None => calls.has_indirect = true,
                }
            }
        }
        calls.direct.sort_unstable();
        calls.direct.dedup();
        calls
    }

    /// The arguments that can be preloaded are the leading ones that are marked `inreg`.
    fn summarise_kernel_arguments(&mut self, kernel: GlobalId, layout: &KernelArgumentLayout) {
        let summary = &mut self.summaries[kernel];
        summary.explicit_argument_bytes = layout.size;
        if !self.target.has(Features::KERNARG_PRELOAD) {
            return;
        }
        for (index, argument) in layout.arguments.iter().enumerate() {
            let attributes = self.module.function(kernel).attributes.parameter(index);
            if argument.is_by_reference || !self.module.has_attribute(attributes, Symbol::INREG) {
                break;
            }
            summary.preload_ends.push((argument.offset + argument.size).div_ceil(4));
        }
    }

    fn summarise_needs(&mut self, callable: GlobalId, body: &Body) {
        let mut needs = Needs::default();
        for inst in body.all_insts() {
            self.add_needs(&mut needs, body, &body[inst]);
        }
        self.summaries[callable].needed_inputs = needs.inputs;
        self.needs_of_callables = self.needs_of_callables.union(needs);
    }

    /// Adds the inputs of each callee to those of its callable callers, until nothing changes.
    fn propagate_inputs_to_callers(&mut self, functions: Vec<GlobalId>) {
        let mut callers: SecondaryMap<GlobalId, Vec<GlobalId>> = SecondaryMap::new();
        for &caller in functions.iter().filter(|&&id| !self.module[id].is_entry_point()) {
            for &callee in &self.calls(caller).direct {
                callers[callee].push(caller);
            }
        }
        let mut worklist = functions;
        while let Some(callee) = worklist.pop() {
            for &caller in &callers[callee] {
                let needed = self.needed_inputs(caller).union(self.needed_inputs(callee));
                if needed != self.needed_inputs(caller) {
                    self.summaries[caller].needed_inputs = needed;
                    worklist.push(caller);
                }
            }
        }
    }

    /// Whether debug information is wanted, and the IR has some.
    pub fn has_debug_info(&self) -> bool {
        !self.source_lines.files.is_empty()
    }

    pub fn calls(&self, function: GlobalId) -> &Calls {
        &self.summaries[function].calls
    }

    /// Adds what an instruction of a lowered function needs. A call needs the inputs that it passes on.
    #[inline]
    pub fn add_needs(&self, needs: &mut Needs, body: &Body, instruction: &Instruction) {
        if !matches!(instruction.op, Op::Call(_)) {
            needs.add_instruction(self.module, &self.target, self.version, body, instruction);
        } else if inline_assembly(self.module, instruction).is_none() {
            needs.inputs = needs.inputs.union(self.inputs_of_call(instruction));
        }
    }

    /// The inputs that a callable function, or anything that it calls, reads.
    pub fn needed_inputs(&self, callable: GlobalId) -> InputSet {
        self.summaries[callable].needed_inputs
    }

    /// The inputs that a function's attributes allow it to read.
    pub fn declared_inputs(&self, function: GlobalId) -> InputSet {
        InputSet::not_ruled_out(|attribute| self.module.function_attribute(function, attribute).is_some())
    }

    /// The inputs whose registers a callable function's `inreg` arguments must leave alone. A call through a pointer
    /// cannot know which inputs its callee needs, so a function whose address is taken reserves them all.
    pub fn reserved_inputs(&self, callable: GlobalId) -> InputSet {
        if self.address_taken.contains(callable) {
            return InputSet::ALL;
        }
        self.declared_inputs(callable).union(self.needed_inputs(callable))
    }

    /// The inputs that a call must pass on. A callee that a linker may replace gets all that it declares.
    pub fn inputs_of_call(&self, call: &Instruction) -> InputSet {
        if is_graphics_call(self.module, call) {
            return InputSet::default();
        }
        let Some(callee) = callee(self.module, call) else { return InputSet::ALL };
        if has_exact_definition(&self.module[callee]) {
            self.needed_inputs(callee)
        } else {
            self.declared_inputs(callee).union(self.needed_inputs(callee))
        }
    }

    /// Whether a kernel runs in threadgroup split mode, by the options or by its own attributes.
    pub fn splits_work_groups(&self, kernel: GlobalId) -> bool {
        let asks_for_it = || features::feature_state(self.module, kernel, "tgsplit") == Some(true);
        self.splits_every_kernel || self.target.splits_work_groups && asks_for_it()
    }

    pub fn explicit_argument_bytes(&self, kernel: GlobalId) -> u32 {
        self.summaries[kernel].explicit_argument_bytes
    }

    /// The offset in dwords at which each of a kernel's preloadable arguments ends.
    pub fn preload_ends(&self, kernel: GlobalId) -> &[u32] {
        &self.summaries[kernel].preload_ends
    }

    /// The offset in a kernel's argument segment at which the hidden arguments start.
    pub fn implicit_arguments_offset(&self, kernel: GlobalId) -> u32 {
        self.explicit_argument_bytes(kernel).next_multiple_of(HIDDEN_ARGUMENT_ALIGNMENT)
    }

    /// Refuses a function that other objects could not call.
    pub fn check_exported_functions(&self) -> Result<()> {
        let module = self.module;
        let is_exported = |&id: &GlobalId| !module[id].is_entry_point() && !module[id].linkage.is_local();
        module.defined_functions().filter(is_exported).try_for_each(|id| self.check_stack_convention(id))
    }

    /// Refuses a function that calls another object's, or that another object may call, if it reaches its stack in
    /// another way than `+enable-flat-scratch` says. All functions of a module use one way, and only such a call can tell.
    fn check_stack_convention(&self, function: GlobalId) -> Result<()> {
        let asks = self.all_ask_for_flat_scratch
            || features::feature_state(self.module, function, "enable-flat-scratch") == Some(true);
        let asked = Target { has_flat_stack: asks, ..self.target };
        if asked.uses_scratch_instructions() == self.target.uses_scratch_instructions() {
            return Ok(());
        }
        let what = "a call between objects where '+enable-flat-scratch' is for graphics, or for only some functions,";
        Err(Diagnostic::unsupported(self.module[function].position, what))
    }

    /// Refuses a global that has no address in a code object. `position` is where its address is used.
    pub fn check_addressable(&self, id: GlobalId, position: Position) -> Result<()> {
        let global = &self.module[id];
        let what = match global.address_space {
            address_space::LOCAL | address_space::REGION | address_space::PRIVATE => {
                "the address of this variable as a constant"
            }
            _ if global.thread_local.is_some() => "a thread-local variable",
            _ if matches!(global.kind, GlobalKind::IFunc(_)) => "an ifunc",
            _ => return Ok(()),
        };
        Err(Diagnostic::unsupported(position, format!("{what} ('{}')", self.module.name(id))))
    }
}

/// The system that a module's output is for. Kernels under a triple that names none are taken to be HSA's.
pub fn system_of(module: &Declarations) -> System {
    let is_graphics =
        |id| module[id].stage().is_some() || module.function(id).convention == CallingConvention::AMDGPU_GFX;
    match System::of_triple(module.triple.as_deref().unwrap_or_default()) {
        System::Unnamed if !module.defined_functions().any(is_graphics) => System::Hsa,
        system => system,
    }
}

/// The code object version that the module asks for, if it is one that we can write for the target.
fn code_object_version(module: &Declarations, target: &Target) -> Result<CodeObjectVersion> {
    // The module flag holds a hundred times the version.
    let number = module.code_object_version() / 100;
    // The flag belongs to HSA, so under a triple that does not name HSA any version will do.
    let is_free = module.triple.as_ref().is_some_and(|triple| System::of_triple(triple) != System::Hsa);
    let asked = u32::try_from(number).ok().and_then(CodeObjectVersion::from_number);
    let Some(version) = asked.or(is_free.then_some(CodeObjectVersion::V6)) else {
        return Err(Diagnostic::unsupported(Position::NONE, format!("code object version {number}")));
    };
    if target.processor.generic_version > 0 && version < CodeObjectVersion::V6 {
        let message = format!("{} needs code object version 6, not {number}", target.processor.name);
        return Err(Diagnostic::new(Position::NONE, message));
    }
    Ok(version)
}
