//! The assembler's last step: applies the fixups, writes the kernel descriptors, and makes the symbol table.

use cranelift_entity::PrimaryMap;
use wavesmith_isa::KernelDescriptor;
use wavesmith_isa::elf::{
    R_AMDGPU_ABS32, R_AMDGPU_ABS32_LO, R_AMDGPU_ABS64, R_AMDGPU_REL16, R_AMDGPU_REL32, R_AMDGPU_REL64, SCRATCH_SYMBOLS,
};
use wavesmith_isa::parse::{Expression, Scope, Specifier, SyntaxError, Value};

use super::symbols::Definition;
use super::{Assembler, DescriptorBlock, Fixup, FixupKind, Result};
use crate::object::{Binding, Object, Relocation, SectionId, Symbol, SymbolId, SymbolKind, Visibility};

/// For each symbol, the error to give if it must be defined and is not.
pub type UndefinedErrors = PrimaryMap<SymbolId, SyntaxError>;

/// The object's symbols, made as they are needed.
#[derive(Default)]
struct OutputSymbols {
    /// For each of the assembler's symbols, its id in the object once it has one.
    ids: Vec<Option<SymbolId>>,
    symbols: PrimaryMap<SymbolId, Symbol>,
    undefined_errors: UndefinedErrors,
}

/// Checks that a number, signed or not, fits in `width` bytes.
pub fn check_fits(number: i64, width: usize, written: &Expression) -> Result<()> {
    if width < 8 && !(-1 << (8 * width - 1)..1 << (8 * width)).contains(&number) {
        return written.error(format!("{number} does not fit in {width} bytes"));
    }
    Ok(())
}

impl Assembler {
    pub(super) fn finish(&mut self) -> Result<(Object, UndefinedErrors)> {
        if !self.has_target {
            return Err(SyntaxError {
                offset: 0,
                message: "no processor is named: give --mcpu, or start with .amdgcn_target".to_owned(),
            });
        }
        let processor = self.symbols.target.processor;
        if processor.generic_version != 0 && self.version < wavesmith_isa::CodeObjectVersion::V6 {
            return Err(SyntaxError {
                offset: 0,
                message: format!("{} needs .amdhsa_code_object_version 6", processor.name),
            });
        }
        self.symbols.resolve()?;
        let mut output = OutputSymbols { ids: vec![None; self.symbols.entries.len()], ..OutputSymbols::default() };
        for descriptor in std::mem::take(&mut self.descriptors) {
            self.write_descriptor(&descriptor, &mut output)?;
        }
        // A listing leaves its fixups to whoever assembles it.
        let has_fixups = self.listing.is_none();
        for fixup in std::mem::take(&mut self.fixups).iter().filter(|_| has_fixups) {
            self.apply(fixup, &mut output)?;
        }
        for (symbol, entry) in (0..).zip(&self.symbols.entries) {
            if !entry.name.is_empty() && !entry.name.starts_with(".L") && self.location(symbol).is_some() {
                self.export(symbol, &mut output)?;
            }
        }
        let flags = if self.names_processor { self.symbols.target.elf_flags() } else { 0 };
        let abi_version = self.version.abi_version();
        let (sections, metadata) = (std::mem::take(&mut self.sections), self.metadata.take());
        Ok((Object { flags, abi_version, sections, symbols: output.symbols, metadata }, output.undefined_errors))
    }

    /// The section and offset of a label, or of the address that a symbol is set to.
    fn location(&self, symbol: u32) -> Option<(SectionId, u64)> {
        let Value { symbol: Some((label, Specifier::None)), number } = self.symbols.value(symbol) else { return None };
        // The name of a section stands for its start.
        if let Some(&section) = self.symbols.undefined_name(label).and_then(|name| self.sections_by_name.get(name)) {
            return Some((section, number as u64));
        }
        let (section, offset) = self.symbols.place(label)?;
        Some((SectionId::from_u32(section), offset.wrapping_add_signed(number)))
    }

    /// Adds a symbol to the object's symbol table, unless it is there already.
    fn export(&self, symbol: u32, output: &mut OutputSymbols) -> Result<SymbolId> {
        if let Some(id) = output.ids[symbol as usize] {
            return Ok(id);
        }
        let entry = &self.symbols.entries[symbol as usize];
        let place = self.location(symbol);
        let undefined =
            SyntaxError { offset: entry.text_offset, message: format!("undefined symbol '{}'", entry.name) };
        let is_label = entry.name.is_empty() || entry.name.starts_with(".L");
        if place.is_none() && (is_label || !matches!(entry.definition, Definition::None)) {
            return Err(undefined);
        }
        output.undefined_errors.push(undefined);
        let id = output.symbols.push(Symbol {
            name: entry.name.clone(),
            kind: entry.kind,
            binding: entry.binding.unwrap_or(if place.is_some() { Binding::Local } else { Binding::Global }),
            visibility: entry.visibility,
            place,
            size: entry.size.as_ref().map_or(Ok(0), |size| size.number(&self.symbols))? as u64,
        });
        Ok(*output.ids[symbol as usize].insert(id))
    }

    /// Fills in a fixup's field, or leaves a relocation for it.
    fn apply(&mut self, fixup: &Fixup, output: &mut OutputSymbols) -> Result<()> {
        let Fixup { section, offset, field, ref value } = *fixup;
        let Value { symbol, number } = value.evaluate(&self.symbols)?;
        let width = match field {
            FixupKind::Data(width) | FixupKind::Literal(width) => width,
            FixupKind::Branch(_) => 2,
            FixupKind::Explicit(kind, size) => return self.add_explicit_relocation(fixup, kind, size, output),
        };
        let Some((symbol, specifier)) = symbol else { return self.fill_in(fixup, number, width) };
        let distance = self.location(symbol).filter(|place| place.0 == section && specifier == Specifier::None);
        let distance = distance.map(|(_, place)| number.wrapping_add(place.wrapping_sub(offset) as i64));
        let is_local = self.symbols.entries[symbol as usize].binding.is_none_or(|binding| binding == Binding::Local);
        let kind = match (specifier, field, distance) {
            (_, FixupKind::Branch(branch), Some(distance)) => return self.fill_in_branch(fixup, branch, distance),
            (_, FixupKind::Branch(_), None) if self.location(symbol).is_none() && is_local => {
                let name = &self.symbols.entries[symbol as usize].name;
                return value.error(format!("the label '{name}' is not defined"));
            }
            (_, FixupKind::Branch(_), None) => {
                // Until it is linked, the branch leads to itself.
                self.fill_in(fixup, -1, width)?;
                R_AMDGPU_REL16
            }
            (_, FixupKind::Literal(_), Some(distance)) if is_local => return self.fill_in(fixup, distance, width),
            (_, FixupKind::Data(..4), _) => return value.error("an address needs 4 or 8 bytes"),
            (Specifier::Relocation(kind), FixupKind::Literal(8), _) => kind,
            (Specifier::Relocation(kind), ..) if matches!(kind, R_AMDGPU_ABS64 | R_AMDGPU_REL64) != (width == 8) => {
                return value.error("this kind of relocation has another size");
            }
            (Specifier::Relocation(kind), ..) => kind,
            (_, FixupKind::Data(8), _) => R_AMDGPU_ABS64,
            (_, FixupKind::Data(_), _) => R_AMDGPU_ABS32,
            _ if SCRATCH_SYMBOLS.contains(&self.symbols.entries[symbol as usize].name.as_str()) => R_AMDGPU_ABS32_LO,
            (_, FixupKind::Literal(8), _) => R_AMDGPU_REL64,
            _ => R_AMDGPU_REL32,
        };
        let symbol = self.export(symbol, output)?;
        self.sections[section].relocations.push(Relocation { offset, kind, symbol, addend: number });
        Ok(())
    }

    fn fill_in(&mut self, fixup: &Fixup, number: i64, width: usize) -> Result<()> {
        check_fits(number, width, &fixup.value)?;
        let field = &mut self.sections[fixup.section].bytes[fixup.offset as usize..][..width];
        field.copy_from_slice(&number.to_le_bytes()[..width]);
        Ok(())
    }

    /// Fills in a branch whose target lies `distance` bytes from its start.
    fn fill_in_branch(&mut self, fixup: &Fixup, branch: usize, distance: i64) -> Result<()> {
        // A branch counts dwords from the next instruction.
        let dwords = distance / 4 - 1;
        if distance % 4 != 0 || i16::try_from(dwords).is_err() {
            return fixup.value.error("the label is out of this branch's reach");
        }
        if dwords == 63 && self.symbols.target.has(wavesmith_isa::Features::BRANCH_63_BUG) {
            self.padded_branches.insert(branch);
        }
        self.fill_in(fixup, dwords, 2)
    }

    fn add_explicit_relocation(
        &mut self,
        fixup: &Fixup,
        kind: u32,
        size: u64,
        output: &mut OutputSymbols,
    ) -> Result<()> {
        let Fixup { section, offset, ref value, .. } = *fixup;
        if offset.saturating_add(size) > self.sections[section].bytes.len() as u64 {
            return value.error("this relocation lies outside its section");
        }
        let Value { symbol, number: addend } = value.evaluate(&self.symbols)?;
        let symbol = match symbol {
            Some((symbol, _)) => self.export(symbol, output)?,
            // A relocation against a number names a symbol like ELF's null one.
            None => {
                output
                    .undefined_errors
                    .push(SyntaxError { offset: value.offset, message: "expected a symbol".to_owned() });
                let (kind, binding, visibility) = (SymbolKind::Untyped, Binding::Local, Visibility::Default);
                output.symbols.push(Symbol { name: String::new(), kind, binding, visibility, place: None, size: 0 })
            }
        };
        self.sections[section].relocations.push(Relocation { offset, kind, symbol, addend });
        Ok(())
    }

    fn write_descriptor(&mut self, block: &DescriptorBlock, output: &mut OutputSymbols) -> Result<()> {
        let refuse = |message: String| Err(SyntaxError { offset: block.text_offset, message });
        let target = self.symbols.target;
        let mut descriptor = KernelDescriptor::before_directives(&target);
        let mut user_sgprs = None;
        let is_unified = target.has(wavesmith_isa::Features::UNIFIED_REGISTER_FILE);
        for (name, value) in &block.directives {
            match (name.as_str(), value.number(&self.symbols)?) {
                ("user_sgpr_count", count) => user_sgprs = Some(count),
                (_, number) => descriptor
                    .apply_directive(name, number, &target)
                    .or_else(|cause| value.error(format!(".amdhsa_{name}: {cause}")))?,
            }
        }
        let required: &[&str] = if is_unified {
            &["next_free_vgpr", "next_free_sgpr", "accum_offset"]
        } else {
            &["next_free_vgpr", "next_free_sgpr"]
        };
        let is_given = |name: &str| block.directives.iter().any(|(given, _)| given == name);
        if let Some(missing) = required.iter().find(|name| !is_given(name)) {
            return refuse(format!("a kernel needs .amdhsa_{missing}"));
        }
        // A count above that of the enabled values asks for padding; see `Features::USER_SGPR_INIT_BUG`.
        if let Some(count) = user_sgprs {
            descriptor.unused_user_sgprs = count.saturating_sub(descriptor.user_sgpr_count().into()).clamp(0, 32) as u8;
        }
        descriptor.check(&target).or_else(|cause| refuse(cause.to_owned()))?;
        if user_sgprs.is_some_and(|count| count != descriptor.user_sgpr_count().into()) {
            return refuse(".amdhsa_user_sgpr_count is less than the values that are enabled need".to_owned());
        }

        // The descriptor takes the kernel's binding and visibility. The kernel's code becomes protected, so that no
        // other definition can take its place.
        let kernel = &mut self.symbols.entries[block.kernel as usize];
        let binding = kernel.binding;
        let visibility = kernel.visibility;
        kernel.visibility = if visibility == Visibility::Default { Visibility::Protected } else { visibility };
        let code = self.export(block.kernel, output)?;
        let own = self.export(block.symbol, output)?;
        let symbol = &mut output.symbols[own];
        symbol.kind = SymbolKind::Data;
        symbol.size = KernelDescriptor::SIZE as u64;
        symbol.visibility = visibility;
        symbol.binding = binding.unwrap_or(Binding::Local);
        let Some((section, start)) = symbol.place else { return Ok(()) };
        let section = &mut self.sections[section];
        let field = KernelDescriptor::ENTRY_OFFSET_FIELD as u64;
        section.bytes[start as usize..][..KernelDescriptor::SIZE]
            .copy_from_slice(&descriptor.to_bytes(&self.symbols.target, self.version));
        section.relocations.push(Relocation {
            offset: start + field,
            kind: R_AMDGPU_REL64,
            symbol: code,
            // The entry offset counts from the start of the descriptor, but the relocation counts from the field.
            addend: field as i64,
        });
        Ok(())
    }
}
