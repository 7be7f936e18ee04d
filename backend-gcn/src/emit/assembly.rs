//! Writes a module as assembly text.
//!
//! It needs the functions printed. It surrounds them with the directives and the comments that `llc` writes, so that
//! LLVM's assembler reads the text, and checks that were written for `llc` match it.

use std::fmt::{self, Formatter, Result};

use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{self, GlobalId, Linkage};
use wavesmith_isa::elf::CONFIG_SECTION;
use wavesmith_isa::{Features, KernelDescriptor};
use wavesmith_mc::object::{Binding, CodeEnd, FunctionFacts, SectionKind, SymbolKind, Visibility};

use super::debug_sections::write_debug_sections;
use super::kernel::Kernel;
use super::module::{ModuleOutput, OutputFunction, TEXT_SECTION};
use super::print::COMMENT_COLUMN;
use super::symbols::{quoted, string_literal, symbol_name, symbol_of};
use super::variables::{Alias, Variable};
use crate::constants::AddressFixup;
use crate::program::{binds_locally, is_emitted};

/// The size of an address in a variable's contents.
const ADDRESS_BYTES: usize = 8;

impl ModuleOutput<'_> {
    pub fn assembly(&self) -> String {
        fmt::from_fn(|out| self.write_module(out)).to_string()
    }

    fn write_module(&self, out: &mut Formatter) -> Result {
        if self.describes_kernels_for_hsa() {
            writeln!(out, "\t.amdgcn_target \"{}\"", self.metadata.target)?;
            writeln!(out, "\t.amdhsa_code_object_version {}", self.program.version as u32)?;
        } else if self.pal.is_some() {
            writeln!(out, "\t.amdgcn_target \"{}\"", self.target_name())?;
        }
        for (number, path) in (1..).zip(&self.debug_info.files) {
            writeln!(out, "\t.file\t{number} {}", string_literal(path))?;
        }
        if !self.program.assembly.text.is_empty() {
            writeln!(out, "\t; Start of file scope inline assembly\n{}", self.program.assembly.text)?;
            writeln!(out, "\t; End of file scope inline assembly")?;
        }
        for (number, function) in self.functions.iter().enumerate() {
            self.write_function(out, number, function)?;
        }
        self.write_code_padding(out)?;
        for variable in &self.variables {
            self.write_variable(out, variable)?;
        }
        for alias in &self.aliases {
            self.write_alias(out, alias)?;
        }
        self.write_declarations(out)?;
        self.write_linker_facts(out)?;
        self.write_debug_info(out)?;
        writeln!(out, "\t.section\t\".note.GNU-stack\",\"\",@progbits")?;
        if !self.describes_kernels_for_hsa() {
            writeln!(out, "\t.amd_amdgpu_isa \"{}\"", self.target_name())?;
            return self.pal.iter().try_for_each(|metadata| metadata.write_directive(out));
        }
        writeln!(out, "\t.amdgpu_metadata")?;
        self.metadata.write_yaml(out)?;
        writeln!(out, "\n\t.end_amdgpu_metadata")
    }

    /// Pads the end of each section of code, on the processors that prefetch instructions beyond it.
    fn write_code_padding(&self, out: &mut Formatter) -> Result {
        let Some(padding) = CodeEnd::of(&self.program.target) else { return Ok(()) };
        for section in self.code_sections() {
            switch_to_code_section(out, section)?;
            writeln!(out, "\t.p2alignl {}, {}", padding.cache_line_bytes.ilog2(), padding.word)?;
            writeln!(out, "\t.fill {}, 4, {}", padding.words(), padding.word)?;
        }
        Ok(())
    }

    fn write_alias(&self, out: &mut Formatter, alias: &Alias) -> Result {
        self.write_symbol_attributes(out, alias.id)?;
        let [name, base] = [alias.id, alias.base].map(|id| symbol_name(self.program.module, id));
        writeln!(out, "\t.set {}, {}{:+}", quoted(&name), quoted(&base), alias.offset as i64)
    }

    /// Writes the attributes of those undefined symbols for which the assembler's defaults would be wrong.
    fn write_declarations(&self, out: &mut Formatter) -> Result {
        for (id, global) in self.program.module.globals.iter().filter(|(_, global)| !is_emitted(global)) {
            let has_symbol = global.as_function().is_some() || global.as_variable().is_some();
            if has_symbol && (global.linkage == Linkage::ExternWeak || binds_locally(global)) {
                self.write_symbol_attributes(out, id)?;
            }
        }
        Ok(())
    }

    /// A function is named by a label, since its symbol may resolve to another definition.
    fn write_debug_info(&self, out: &mut Formatter) -> Result {
        let numbers: FxHashMap<GlobalId, usize> = self.functions.iter().map(|each| each.compiled.id).zip(0..).collect();
        write_debug_sections(out, &self.debug_info.sections, |id| match numbers.get(&id) {
            Some(number) => format!(".Lfunc_begin{number}"),
            None => quoted(&symbol_name(self.program.module, id)).to_string(),
        })
    }

    fn write_linker_facts(&self, out: &mut Formatter) -> Result {
        let all_facts = self.linker_facts();
        if !all_facts.is_empty() {
            writeln!(out, "\t.section\t{},\"\",@progbits\n\t.p2align\t3, 0x0", FunctionFacts::SECTION)?;
        }
        for (function, facts) in all_facts {
            writeln!(out, "\t.quad\t{}", quoted(&symbol_name(self.program.module, function)))?;
            writeln!(out, "\t.long\t{}", facts.frame_bytes)?;
            writeln!(out, "\t.byte\t{}", facts.last_bytes().map(|byte| byte.to_string()).join(", "))?;
        }
        Ok(())
    }

    /// Writes the directives for a symbol's visibility, binding and type.
    fn write_symbol_attributes(&self, out: &mut Formatter, id: GlobalId) -> Result {
        let symbol = symbol_of(self.program.module, id);
        let name = quoted(&symbol.name);
        match symbol.visibility {
            Visibility::Hidden => writeln!(out, "\t.hidden\t{name}")?,
            // The assembler protects a kernel's code by itself, and gives its descriptor what is written here.
            Visibility::Protected if self.program.module[id].visibility != ir::Visibility::Default => {
                writeln!(out, "\t.protected\t{name}")?;
            }
            _ => {}
        }
        match symbol.binding {
            Binding::Global => writeln!(out, "\t.globl\t{name}")?,
            Binding::Weak => writeln!(out, "\t.weak\t{name}")?,
            Binding::Local => {}
        }
        match symbol.kind {
            SymbolKind::Function => writeln!(out, "\t.type\t{name},@function"),
            SymbolKind::Data => writeln!(out, "\t.type\t{name},@object"),
            SymbolKind::Untyped | SymbolKind::Section => Ok(()),
        }
    }

    fn write_function(&self, out: &mut Formatter, number: usize, function: &OutputFunction) -> Result {
        let id = function.compiled.id;
        let name = quoted(&symbol_name(self.program.module, id)).to_string();
        // A carriage return would end a comment.
        let name_in_comment = name.replace('\r', "\\r");
        let alignment = format!(".p2align\t{}", function.alignment.ilog2());
        let label = format!("{name}: ");
        if let Some(words) = function.config_words(self.program.system) {
            writeln!(out, "\t.section\t{CONFIG_SECTION},\"\",@progbits")?;
            words.iter().try_for_each(|word| writeln!(out, "\t.long\t{word}"))?;
        }
        switch_to_code_section(out, function.section)?;
        writeln!(out, "\t{alignment:26}; -- Begin function {name_in_comment}")?;
        self.write_symbol_attributes(out, id)?;
        writeln!(out, "{label:COMMENT_COLUMN$}; @{name_in_comment}")?;
        if let Some(header) = function.header(self.program.system) {
            writeln!(out, "\t; amd_kernel_code_t")?;
            write_bytes(out, header.map(u32::to_le_bytes).as_flattened())?;
        }
        if self.program.has_debug_info() {
            writeln!(out, ".Lfunc_begin{number}:")?;
        }
        out.write_str(&function.compiled.code.text)?;
        if let Some(kernel) = function.kernel.as_ref().filter(|_| self.describes_kernels_for_hsa()) {
            writeln!(out, "\t.section\t.rodata,\"a\",@progbits")?;
            writeln!(out, "\t.p2align\t{}, 0x0", KernelDescriptor::SIZE.ilog2())?;
            writeln!(out, "\t.amdhsa_kernel {name}")?;
            kernel.descriptor.write_directives(out, &self.program.target, self.program.version)?;
            writeln!(out, "\t.end_amdhsa_kernel")?;
            switch_to_code_section(out, function.section)?;
        }
        writeln!(out, ".Lfunc_end{number}:\n\t.size\t{name}, .Lfunc_end{number}-{name}")?;
        writeln!(out, "{:COMMENT_COLUMN$}; -- End function", "")?;
        self.write_resource_comments(out, function)
    }

    /// Writes the comments in which `llc` reports a function's size, registers and scratch.
    fn write_resource_comments(&self, out: &mut Formatter, function: &OutputFunction) -> Result {
        let target = &self.program.target;
        let usage = function.total_usage;
        let (heading, sgprs, scratch_bytes) = match &function.kernel {
            Some(kernel) => ("Kernel", kernel.metadata.sgpr_count, kernel.descriptor.private_segment_fixed_size),
            None => ("Function", usage.sgprs + target.reserved_sgprs(usage.uses_vcc, false), usage.stack_bytes),
        };
        writeln!(out, "; {heading} info:")?;
        writeln!(out, "; codeLenInByte = {}", function.compiled.code.size)?;
        writeln!(out, "; TotalNumSgprs: {sgprs}")?;
        writeln!(out, "; NumVgprs: {}", usage.vgprs)?;
        if target.has(Features::AGPRS) {
            writeln!(out, "; NumAgprs: {}", usage.agprs)?;
            writeln!(out, "; TotalNumVgprs: {}", target.processor.vector_registers(usage.vgprs, usage.agprs))?;
        }
        writeln!(out, "; ScratchSize: {scratch_bytes}")?;
        if let Some(kernel) = &function.kernel {
            self.write_kernel_comments(out, function.compiled.id, kernel)?;
        }
        Ok(())
    }

    fn write_kernel_comments(&self, out: &mut Formatter, id: GlobalId, kernel: &Kernel) -> Result {
        let Kernel { descriptor, metadata } = kernel;
        let target = &self.program.target;
        let processor = target.processor;
        let occupancy = processor
            .occupancy_with_vgprs(metadata.vgpr_count)
            .min(processor.occupancy_with_sgprs(metadata.sgpr_count))
            .min(self.program.occupancy_with_lds(id, metadata.group_segment_fixed_size));
        // These are the rounding and denormal fields of `MODE`, and `GRANULATED_WAVEFRONT_SGPR_COUNT`.
        let float_mode = descriptor.float_mode.to_register() & 0xff;
        let sgpr_blocks = descriptor.resources_1(target) >> 6 & 0xf;
        writeln!(out, "; FloatMode: {float_mode}")?;
        writeln!(out, "; IeeeMode: {}", u32::from(descriptor.float_mode.ieee))?;
        writeln!(out, "; LDSByteSize: {} bytes/workgroup (compile time only)", metadata.group_segment_fixed_size)?;
        let figures = [
            ("SGPRBlocks", sgpr_blocks),
            ("VGPRBlocks", descriptor.allocated_vgprs(target) / processor.vgpr_granule - 1),
            ("NumSGPRsForWavesPerEU", metadata.sgpr_count),
            ("NumVGPRsForWavesPerEU", metadata.vgpr_count),
            ("Occupancy", occupancy),
            ("COMPUTE_PGM_RSRC2:SCRATCH_EN", descriptor.private_segment_wavefront_offset.into()),
            ("COMPUTE_PGM_RSRC2:USER_SGPR", descriptor.user_sgpr_count()),
            ("COMPUTE_PGM_RSRC2:TGID_X_EN", descriptor.workgroup_id[0].into()),
            ("COMPUTE_PGM_RSRC2:TGID_Y_EN", descriptor.workgroup_id[1].into()),
            ("COMPUTE_PGM_RSRC2:TGID_Z_EN", descriptor.workgroup_id[2].into()),
            ("COMPUTE_PGM_RSRC2:TIDIG_COMP_CNT", descriptor.workitem_id.into()),
        ];
        for (name, value) in figures {
            writeln!(out, "; {name}: {value}")?;
        }
        Ok(())
    }

    fn write_variable(&self, out: &mut Formatter, variable: &Variable) -> Result {
        let module = self.program.module;
        let name = symbol_name(module, variable.id);
        let section_flags = match variable.section_kind {
            SectionKind::Zeroed => "\"aw\",@nobits",
            SectionKind::Writable => "\"aw\",@progbits",
            SectionKind::ReadOnly | SectionKind::Code => "\"a\",@progbits",
            SectionKind::Debug => "\"\",@progbits",
        };
        writeln!(out, "\t.section\t{},{section_flags}", quoted(variable.section))?;
        self.write_symbol_attributes(out, variable.id)?;
        writeln!(out, "\t.p2align\t{}, 0x0\n{}:", variable.alignment.ilog2(), quoted(&name))?;
        let mut written = 0;
        for &AddressFixup { offset, symbol, addend } in &variable.contents.addresses {
            write_bytes(out, &variable.contents.bytes[written..offset as usize])?;
            write!(out, "\t.quad\t{}", quoted(&symbol_name(module, symbol)))?;
            if addend != 0 {
                write!(out, "{addend:+}")?;
            }
            writeln!(out)?;
            written = offset as usize + ADDRESS_BYTES;
        }
        write_bytes(out, &variable.contents.bytes[written..])?;
        if variable.section_kind == SectionKind::Zeroed {
            writeln!(out, "\t.zero\t{}", variable.size)?;
        }
        writeln!(out, "\t.size\t{}, {}\n", quoted(&name), variable.size)
    }
}

fn switch_to_code_section(out: &mut Formatter, section: &str) -> Result {
    if section == TEXT_SECTION {
        writeln!(out, "\t.text")
    } else {
        writeln!(out, "\t.section\t{},\"ax\",@progbits", quoted(section))
    }
}

/// Writes data as dwords, with one directive for each run of zeros, and then any bytes that are left.
fn write_bytes(out: &mut Formatter, bytes: &[u8]) -> Result {
    let (dwords, rest) = bytes.as_chunks::<4>();
    for run in dwords.chunk_by(|one, next| *one == [0; 4] && *next == [0; 4]) {
        match run {
            [dword] => writeln!(out, "\t.long\t{}", u32::from_le_bytes(*dword))?,
            zeros => writeln!(out, "\t.zero\t{}", 4 * zeros.len())?,
        }
    }
    for byte in rest {
        writeln!(out, "\t.byte\t{byte}")?;
    }
    Ok(())
}
