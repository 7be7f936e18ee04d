//! Gathers all that goes into a module's output, whether that is assembly text or an ELF file.
//!
//! It needs every function compiled. It sums their resources over the call graph, describes each kernel, and collects
//! the variables. The checks that both forms of output need are made here.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use wavesmith_frontend::ir::GlobalId;
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_isa::KernelDescriptor;
use wavesmith_isa::metadata::{Metadata, PalMetadata};
use wavesmith_mc::System;
use wavesmith_mc::object::FunctionFacts;
use wavesmith_midend::LdsLayout;

use super::compiled::CompiledFunction;
use super::kernel::{Kernel, printf_formats};
use super::pal;
use super::settings::Settings;
use super::symbols::symbol_name;
use super::variables::{Alias, FileSizeBudget, Variable, collect_aliases, collect_variables, own_section};
use crate::abi::CallingConvention;
use crate::debug_info::DebugInfo;
use crate::program::Program;
use crate::resources::{self, FunctionResources, ResourceUsage};

/// The section of the functions that name none.
pub(super) const TEXT_SECTION: &str = ".text";

/// The alignment of every instruction, and so the least of a function.
const INSTRUCTION_ALIGNMENT: u64 = 4;

/// A compiled function, with all that only the whole module can tell of it.
pub(super) struct OutputFunction<'a> {
    pub compiled: &'a CompiledFunction,
    /// The resources that the function uses together with its callees.
    pub total_usage: ResourceUsage,
    /// The descriptor and the metadata, if the function is a kernel.
    pub kernel: Option<Kernel>,
    /// What a graphics driver needs to know, under its triple.
    pub settings: Option<Settings>,
    pub section: &'a str,
    pub alignment: u64,
}

impl<'a> OutputFunction<'a> {
    fn new(
        program: &Program<'a>,
        compiled: &'a CompiledFunction,
        total_usage: ResourceUsage,
        lds: &LdsLayout,
    ) -> Result<OutputFunction<'a>> {
        let (kernel, least_alignment) = match &compiled.function.convention {
            CallingConvention::Kernel(inputs) => {
                let kernel = Kernel::describe(program, compiled, inputs, total_usage, lds.size(compiled.id))?;
                (Some(kernel), KernelDescriptor::ENTRY_ALIGNMENT)
            }
            convention if convention.follows_other_code() => (None, INSTRUCTION_ALIGNMENT),
            _ => (None, KernelDescriptor::ENTRY_ALIGNMENT),
        };
        let describe = || Settings::of(program, compiled, kernel.as_ref(), total_usage, lds.size(compiled.id));
        let settings = (program.system != System::Hsa).then(describe);
        let global = &program.module[compiled.id];
        let named_section = global.section.map(|name| program.module.text(name)).filter(|name| !name.is_empty());
        let alignment = global.align.map_or(least_alignment, |align| align.bytes().max(least_alignment));
        let own = || program.output.function_sections.then(|| own_section(program.module, TEXT_SECTION, compiled.id));
        let section = named_section.or_else(own).unwrap_or(TEXT_SECTION);
        Ok(OutputFunction { compiled, total_usage, kernel, settings, section, alignment })
    }

    /// The words before a kernel's code, which only Mesa has.
    pub fn header(&self, system: System) -> Option<[u32; 64]> {
        Some(self.settings.as_ref()?.kernel_header(self.kernel.as_ref()?)).filter(|_| system == System::Mesa)
    }

    /// The function's part of the section that Mesa reads.
    pub fn config_words(&self, system: System) -> Option<Vec<u32>> {
        self.settings.as_ref().filter(|_| system != System::Pal).map(Settings::config_words)
    }
}

pub struct ModuleOutput<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) functions: Vec<OutputFunction<'a>>,
    pub(super) variables: Vec<Variable<'a>>,
    pub(super) aliases: Vec<Alias>,
    pub(super) metadata: Metadata,
    pub(super) pal: Option<PalMetadata>,
    pub(super) debug_info: DebugInfo,
    lds: &'a LdsLayout,
}

impl<'a> ModuleOutput<'a> {
    pub fn new(program: &'a Program<'a>, compiled: &'a [CompiledFunction], lds: &'a LdsLayout) -> Result<Self> {
        let resources_of =
            |each: &'a CompiledFunction| FunctionResources { id: each.id, function: &each.function, usage: each.usage };
        let total_usages = resources::sum_over_calls(program, &compiled.iter().map(resources_of).collect::<Vec<_>>());
        // The results are collected first, so that the error reported does not depend on the threads.
        let described: Vec<Result<OutputFunction>> =
            compiled.par_iter().map(|each| OutputFunction::new(program, each, total_usages[each.id], lds)).collect();

        let mut metadata = Metadata::new(&program.target, program.version);
        metadata.printf = printf_formats(program.module);
        metadata.kernels.clone_from(&program.assembly.kernels);
        let mut budget = FileSizeBudget::FULL;
        let mut functions = Vec::with_capacity(compiled.len());
        for function in described {
            let function = function?;
            // Only the padding before a function is charged, and not its code.
            budget.charge(0, function.alignment, program.module[function.compiled.id].position)?;
            if let Some(kernel) = &function.kernel {
                metadata.kernels.push(kernel.metadata.clone());
            }
            functions.push(function);
        }
        let variables = collect_variables(program, &mut budget)?;
        let aliases = collect_aliases(program)?;
        let described: Vec<_> = compiled.iter().filter_map(|each| each.code.debug_info.as_ref()).collect();
        let debug_info = DebugInfo::new(program, &described, &variables.iter().map(|each| each.id).collect(), lds)?;
        let pal = (program.system == System::Pal).then(|| pal_metadata(program, &functions)).transpose()?;
        let output = ModuleOutput { program, functions, variables, aliases, metadata, pal, debug_info, lds };
        output.check_code_is_not_in_data_sections()?;
        Ok(output)
    }

    /// What our linker needs to know of each callable function, to finish the kernels that call it.
    pub(super) fn linker_facts(&self) -> Vec<(GlobalId, FunctionFacts)> {
        let target = self.program.target;
        let lds_users = self.lds.users();
        let facts_of = |compiled: &CompiledFunction| FunctionFacts {
            frame_bytes: compiled.usage.stack_bytes.saturating_add(compiled.function.frame.outgoing_size),
            uses_lds: lds_users.contains(&compiled.id),
            wave_size: target.wave_size() as u8,
            spans_compute_units: target.work_groups_span_compute_units(),
            is_address_taken: self.program.address_taken.contains(compiled.id),
        };
        let all = self.functions.iter().map(|function| function.compiled);
        let callable =
            all.filter(|compiled| !compiled.function.is_entry_function() && self.program.system == System::Hsa);
        callable.map(|compiled| (compiled.id, facts_of(compiled))).collect()
    }

    /// Whether the output has HSA's descriptors and metadata. Kernels keep them under a triple that names no system.
    pub(super) fn describes_kernels_for_hsa(&self) -> bool {
        self.program.system == System::Hsa
            || self.program.system == System::Unnamed && !self.metadata.kernels.is_empty()
    }

    /// The triple and the processor, as a graphics driver reads them.
    pub(super) fn target_name(&self) -> String {
        self.program.system.target_name(&self.program.target)
    }

    /// The sections that hold code, each once and `.text` first.
    pub(super) fn code_sections(&self) -> Vec<&'a str> {
        let mut seen = FxHashSet::default();
        let all = std::iter::once(TEXT_SECTION).chain(self.functions.iter().map(|function| function.section));
        all.filter(|&name| seen.insert(name)).collect()
    }

    fn check_code_is_not_in_data_sections(&self) -> Result<()> {
        let mut data_sections: FxHashSet<&str> = self.variables.iter().map(|variable| variable.section).collect();
        data_sections.extend([".rodata", ".data", ".bss", ".got", ".note", FunctionFacts::SECTION]);
        data_sections.remove(TEXT_SECTION);
        for function in &self.functions {
            if data_sections.contains(function.section) || function.section.starts_with(".debug_") {
                let what = format!("code in the section '{}', which holds data,", function.section);
                return Err(Diagnostic::unsupported(self.program.module[function.compiled.id].position, what));
            }
        }
        Ok(())
    }
}

fn pal_metadata(program: &Program, functions: &[OutputFunction]) -> Result<PalMetadata> {
    let (mut metadata, target) = (pal::read(program.module)?, &program.target);
    for OutputFunction { compiled, settings, total_usage, .. } in functions {
        let (name, convention) = (symbol_name(program.module, compiled.id), &compiled.function.convention);
        let settings = settings.as_ref().expect("every function has settings under PAL");
        if !convention.follows_other_code() {
            pal::add_entry_point(&mut metadata, &name, settings, total_usage.agprs, target);
        } else if convention.is_graphics() {
            pal::add_function(&mut metadata, &name, settings, compiled.usage.stack_bytes, target);
        }
    }
    Ok(metadata)
}
