//! From finished functions to assembly text or an object.

mod assembly;
mod globals;
mod kernel;
mod listing;
mod object;
mod reach;
mod relative;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use wavesmith_frontend::ir::GlobalId;
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_isa::metadata::Metadata;

pub use globals::{quoted, symbol_name};
pub use listing::{Code, Listing};

use crate::mir::Function;
use crate::program::Program;
use crate::resources::{self, Usage};
use globals::{Alias, Variable};
use kernel::Kernel;
use wavesmith_mc::object::{CodeEnd, FunctionFacts};
use wavesmith_midend::{KernelArgumentLayout, LdsLayout};

/// The section of the functions that name none.
const TEXT: &str = ".text";

/// A function after its own passes. Its instructions are now in `code`.
pub struct Compiled {
    pub id: GlobalId,
    pub function: Function,
    pub usage: Usage,
    pub clobbers: crate::abi::Clobbers,
    pub code: Code,
    pub arguments: KernelArgumentLayout,
    pub argument_names: Vec<Option<String>>,
}

struct EmittedFunction<'a> {
    compiled: &'a Compiled,
    /// With its callees'.
    usage: Usage,
    kernel: Option<Kernel>,
    section: &'a str,
}

impl EmittedFunction<'_> {
    fn alignment(&self, program: &Program) -> u64 {
        let least = if self.kernel.is_some() { wavesmith_isa::KernelDescriptor::ENTRY_ALIGNMENT } else { 4 };
        program.module[self.compiled.id].align.map_or(least, |align| align.bytes().max(least))
    }
}

/// All that goes into the output, in either form.
pub struct Unit<'a> {
    program: &'a Program<'a>,
    functions: Vec<EmittedFunction<'a>>,
    variables: Vec<Variable>,
    aliases: Vec<Alias>,
    metadata: Metadata,
    lds: &'a LdsLayout,
}

impl<'a> Unit<'a> {
    pub fn new(program: &'a Program<'a>, compiled: &'a [Compiled], lds: &'a LdsLayout) -> Result<Unit<'a>> {
        let own: Vec<_> = compiled.iter().map(|each| (each.id, each.usage, &each.function)).collect();
        let usages = resources::sum_over_calls(program, &own);
        let mut metadata = Metadata::new(&program.target, program.version);
        metadata.printf = kernel::printf_formats(program.module);
        let (mut functions, mut room) = (Vec::new(), globals::Room::WHOLE);
        let describe = |compiled: &Compiled| {
            let (inputs, id) = (compiled.function.kernel_inputs()?, compiled.id);
            Some(Kernel::describe(program, compiled, inputs, usages[id], lds.size(id)))
        };
        for (compiled, kernel) in compiled.iter().zip(compiled.par_iter().map(describe).collect::<Vec<_>>()) {
            let kernel = kernel.transpose()?;
            metadata.kernels.extend(kernel.as_ref().map(|kernel| kernel.metadata.clone()));
            let section = program.module[compiled.id].section.map(|name| program.module.text(name));
            let section = section.filter(|name| !name.is_empty()).unwrap_or(TEXT);
            let function = EmittedFunction { compiled, usage: usages[compiled.id], kernel, section };
            room.take(0, function.alignment(program), program.module[compiled.id].position)?;
            functions.push(function);
        }
        let variables = globals::variables(program, &mut room)?;
        let unit = Unit { program, functions, variables, aliases: globals::aliases(program)?, metadata, lds };
        unit.check_code_sections()?;
        Ok(unit)
    }

    /// What a linker needs to know of each callable function.
    fn facts(&self) -> Vec<(GlobalId, FunctionFacts)> {
        let (target, lds_users) = (self.program.target, self.lds.users());
        let facts_of = |compiled: &Compiled| FunctionFacts {
            frame_bytes: compiled.usage.stack_bytes.saturating_add(compiled.function.frame.outgoing_size),
            uses_lds: lds_users.contains(&compiled.id),
            wave_size: target.wave_size() as u8,
            spans_compute_units: target.work_groups_span_compute_units(),
            is_address_taken: self.program.address_taken.contains(compiled.id),
        };
        let callable = self.functions.iter().filter(|function| function.kernel.is_none());
        callable.map(|function| (function.compiled.id, facts_of(function.compiled))).collect()
    }

    /// The sections that hold code, `.text` first.
    fn code_sections(&self) -> Vec<&'a str> {
        let mut seen = FxHashSet::default();
        let all = [TEXT].into_iter().chain(self.functions.iter().map(|function| function.section));
        all.filter(|&name| seen.insert(name)).collect()
    }

    fn check_code_sections(&self) -> Result<()> {
        let mut data: FxHashSet<&str> = self.variables.iter().map(|variable| &*variable.section.0).collect();
        data.extend([".rodata", ".data", ".bss", ".got", ".note", FunctionFacts::SECTION]);
        data.remove(TEXT);
        let is_for_data = |name: &str| data.contains(name) || name.starts_with(".debug_");
        let Some(function) = self.functions.iter().find(|function| is_for_data(function.section)) else {
            return Ok(());
        };
        let what = format!("code in the section '{}', which holds data,", function.section);
        Err(Diagnostic::unsupported(self.program.module[function.compiled.id].position, what))
    }
}
