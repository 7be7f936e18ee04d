//! A module as assembly text, in llc's style.

use std::fmt::{self, Formatter, Result};

use wavesmith_frontend::ir::{GlobalId, Linkage};

use super::globals::{self, Variable, quoted, string_literal, symbol_name};
use super::kernel::Kernel;
use super::listing::COMMENT_COLUMN;
use super::{CodeEnd, EmittedFunction, TEXT, Unit};
use crate::constants::AddressFixup;
use crate::program::is_emitted;
use wavesmith_mc::object::{Binding, FunctionFacts, SectionKind, SymbolKind, Visibility};

impl Unit<'_> {
    pub fn assembly(&self) -> String {
        fmt::from_fn(|out| self.write_module(out)).to_string()
    }

    fn write_module(&self, out: &mut Formatter) -> Result {
        let module = self.program.module;
        writeln!(out, "\t.amdgcn_target \"{}\"", self.metadata.target)?;
        writeln!(out, "\t.amdhsa_code_object_version {}", self.program.version as u32)?;
        for (number, path) in (1..).zip(&self.program.source_lines.files) {
            writeln!(out, "\t.file\t{number} {}", string_literal(path))?;
        }
        for (number, function) in self.functions.iter().enumerate() {
            self.write_function(out, number, function)?;
        }
        if let Some(end) = CodeEnd::of(&self.program.target) {
            let (alignment, word) = (end.cache_line_bytes.ilog2(), end.word);
            for section in self.code_sections() {
                switch_to_code(out, section)?;
                writeln!(out, "\t.p2alignl {alignment}, {word}\n\t.fill {}, 4, {word}", end.words())?;
            }
        }
        self.variables.iter().try_for_each(|variable| self.write_variable(out, variable))?;
        for alias in &self.aliases {
            self.write_symbol(out, alias.id)?;
            let (name, base) = (symbol_name(module, alias.id), symbol_name(module, alias.base));
            writeln!(out, "\t.set {}, {}{:+}", quoted(&name), quoted(&base), alias.offset as i64)?;
        }
        for (id, global) in module.globals.iter().filter(|(_, global)| !is_emitted(global)) {
            let is_declared = global.as_function().is_some() || global.as_variable().is_some();
            if is_declared && (global.linkage == Linkage::ExternWeak || crate::program::binds_locally(global)) {
                self.write_symbol(out, id)?;
            }
        }
        self.write_facts(out)?;
        writeln!(out, "\t.section\t\".note.GNU-stack\",\"\",@progbits\n\t.amdgpu_metadata")?;
        self.metadata.write_yaml(out)?;
        writeln!(out, "\n\t.end_amdgpu_metadata")
    }

    fn write_facts(&self, out: &mut Formatter) -> Result {
        let all = self.facts();
        if !all.is_empty() {
            writeln!(out, "\t.section\t{},\"\",@progbits\n\t.p2align\t3, 0x0", FunctionFacts::SECTION)?;
        }
        for (function, facts) in all {
            let (name, bytes) =
                (symbol_name(self.program.module, function), facts.last_bytes().map(|byte| byte.to_string()));
            writeln!(out, "\t.quad\t{}\n\t.long\t{}\n\t.byte\t{}", quoted(&name), facts.frame_bytes, bytes.join(", "))?;
        }
        Ok(())
    }

    fn write_symbol(&self, out: &mut Formatter, id: GlobalId) -> Result {
        let symbol = globals::symbol(self.program.module, id);
        let name = quoted(&symbol.name);
        match symbol.visibility {
            Visibility::Hidden => writeln!(out, "\t.hidden\t{name}")?,
            // The assembler protects a kernel's code by itself, and gives its descriptor what is written here.
            Visibility::Protected if self.program.module[id].visibility != Default::default() => {
                writeln!(out, "\t.protected\t{name}")?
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

    fn write_function(&self, out: &mut Formatter, number: usize, function: &EmittedFunction) -> Result {
        let id = function.compiled.id;
        let name = quoted(&symbol_name(self.program.module, id)).to_string();
        let alignment = format!(".p2align\t{}", function.alignment(self.program).ilog2());
        // A CR would end a comment.
        let in_comment = name.replace('\r', "\\r");
        switch_to_code(out, function.section)?;
        writeln!(out, "\t{alignment:26}; -- Begin function {in_comment}")?;
        self.write_symbol(out, id)?;
        let label = format!("{name}: ");
        write!(out, "{label:COMMENT_COLUMN$}; @{in_comment}\n{}", function.compiled.code.text)?;
        if let Some(kernel) = &function.kernel {
            writeln!(out, "\t.section\t.rodata,\"a\",@progbits\n\t.p2align\t6, 0x0\n\t.amdhsa_kernel {name}")?;
            kernel.descriptor.write_directives(out, &self.program.target, self.program.version)?;
            writeln!(out, "\t.end_amdhsa_kernel")?;
            switch_to_code(out, function.section)?;
        }
        writeln!(out, ".Lfunc_end{number}:\n\t.size\t{name}, .Lfunc_end{number}-{name}")?;
        writeln!(out, "{:COMMENT_COLUMN$}; -- End function", "")?;
        self.write_resources(out, function)
    }

    fn write_resources(&self, out: &mut Formatter, function: &EmittedFunction) -> Result {
        let (usage, kernel) = (function.usage, function.kernel.as_ref());
        let own_sgprs = || usage.sgprs + self.program.target.reserved_sgprs(usage.uses_vcc, false);
        writeln!(out, "; {} info:", if kernel.is_some() { "Kernel" } else { "Function" })?;
        writeln!(out, "; codeLenInByte = {}", function.compiled.code.size)?;
        writeln!(out, "; TotalNumSgprs: {}", kernel.map_or_else(own_sgprs, |kernel| kernel.metadata.sgpr_count))?;
        writeln!(out, "; NumVgprs: {}", usage.vgprs)?;
        if self.program.target.has(wavesmith_isa::Features::AGPRS) {
            let total = self.program.target.processor.vector_registers(usage.vgprs, usage.agprs);
            writeln!(out, "; NumAgprs: {}\n; TotalNumVgprs: {total}", usage.agprs)?;
        }
        writeln!(
            out,
            "; ScratchSize: {}",
            kernel.map_or(usage.stack_bytes, |kernel| kernel.descriptor.private_segment_fixed_size)
        )?;
        kernel.map_or(Ok(()), |kernel| self.write_kernel_resources(out, function.compiled.id, kernel))
    }

    fn write_kernel_resources(
        &self,
        out: &mut Formatter,
        id: GlobalId,
        Kernel { descriptor, metadata }: &Kernel,
    ) -> Result {
        let (target, processor) = (&self.program.target, self.program.target.processor);
        let occupancy = processor
            .occupancy_with_vgprs(metadata.vgpr_count)
            .min(processor.occupancy_with_sgprs(metadata.sgpr_count))
            .min(self.program.occupancy_with_lds(id, metadata.group_segment_fixed_size));
        writeln!(out, "; FloatMode: {}", descriptor.float_mode.to_register() & 0xff)?;
        writeln!(out, "; IeeeMode: {}", u32::from(descriptor.float_mode.ieee))?;
        writeln!(out, "; LDSByteSize: {} bytes/workgroup (compile time only)", metadata.group_segment_fixed_size)?;
        let figures = [
            ("SGPRBlocks", descriptor.resources_1(target) >> 6 & 15),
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
        figures.iter().try_for_each(|(name, value)| writeln!(out, "; {name}: {value}"))
    }

    fn write_variable(&self, out: &mut Formatter, variable: &Variable) -> Result {
        let module = self.program.module;
        let flags = match variable.section.1 {
            SectionKind::Zeroed => "\"aw\",@nobits",
            SectionKind::Writable => "\"aw\",@progbits",
            SectionKind::ReadOnly | SectionKind::Code => "\"a\",@progbits",
            SectionKind::Debug => "\"\",@progbits",
        };
        writeln!(out, "\t.section\t{},{flags}", quoted(&variable.section.0))?;
        self.write_symbol(out, variable.id)?;
        let name = symbol_name(module, variable.id);
        writeln!(out, "\t.p2align\t{}, 0x0\n{}:", variable.alignment.ilog2(), quoted(&name))?;
        let mut written = 0;
        for &AddressFixup { offset, symbol: target, addend } in &variable.image.addresses {
            write_bytes(out, &variable.image.bytes[written..offset as usize])?;
            write!(out, "\t.quad\t{}", quoted(&symbol_name(module, target)))?;
            if addend == 0 { writeln!(out) } else { writeln!(out, "{addend:+}") }?;
            written = offset as usize + 8;
        }
        write_bytes(out, &variable.image.bytes[written..])?;
        if variable.section.1 == SectionKind::Zeroed {
            writeln!(out, "\t.zero\t{}", variable.size)?;
        }
        writeln!(out, "\t.size\t{}, {}\n", quoted(&name), variable.size)
    }
}

fn switch_to_code(out: &mut Formatter, section: &str) -> Result {
    if section == TEXT {
        writeln!(out, "\t.text")
    } else {
        writeln!(out, "\t.section\t{},\"ax\",@progbits", quoted(section))
    }
}

fn write_bytes(out: &mut Formatter, bytes: &[u8]) -> Result {
    let (dwords, rest) = bytes.as_chunks::<4>();
    for run in dwords.chunk_by(|a, b| *a == [0; 4] && *b == [0; 4]) {
        match run {
            [dword] => writeln!(out, "\t.long\t{}", u32::from_le_bytes(*dword))?,
            zeros => writeln!(out, "\t.zero\t{}", 4 * zeros.len())?,
        }
    }
    rest.iter().try_for_each(|byte| writeln!(out, "\t.byte\t{byte}"))
}
