//! Debug sections: has gimli write them, and adds them to an object with their relocations.

use gimli::LittleEndian;
use gimli::write::{self, DwarfUnit, EndianVec, FrameTable, RelocateWriter, RelocationTarget, Sections};
use rustc_hash::FxHashMap;
use wavesmith_isa::elf::{R_AMDGPU_ABS32, R_AMDGPU_ABS64};

use super::{
    Binding, Object, ObjectError, Relocation, Section, SectionId, SectionKind, Symbol, SymbolId, SymbolKind, Visibility,
};

/// A DWARF section whose addresses are still open.
#[derive(Clone)]
pub struct DebugSection {
    pub id: gimli::SectionId,
    bytes: EndianVec<LittleEndian>,
    /// The fields that hold an address or an offset into a section, in order.
    pub relocations: Vec<write::Relocation>,
}

impl RelocateWriter for DebugSection {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        self.relocations.push(relocation);
    }
}

impl DebugSection {
    /// Writes a unit and the call frames, and returns the sections that are not empty.
    pub fn write_all(unit: &mut DwarfUnit, frames: &FrameTable) -> Result<Vec<DebugSection>, ObjectError> {
        let id = gimli::SectionId::DebugInfo;
        let mut sections = Sections::new(DebugSection { id, bytes: EndianVec::new(LittleEndian), relocations: vec![] });
        unit.write(&mut sections)
            .and_then(|()| frames.write_debug_frame(&mut sections.debug_frame))
            .map_err(|error| ObjectError::Other(format!("the debug information cannot be written: {error}")))?;
        let mut written = Vec::new();
        sections.for_each_mut(|id, section| {
            if !section.bytes().is_empty() {
                section.relocations.sort_by_key(|relocation| relocation.offset);
                written.push(DebugSection { id, ..section.clone() });
            }
            Ok::<(), ObjectError>(())
        })?;
        Ok(written)
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.slice()
    }
}

impl Object {
    /// Appends each section to the object's section of that name. `anchor` gives the place of each symbol number that
    /// the sections use, as a symbol of the object and an offset from it.
    pub fn add_debug_sections(&mut self, sections: &[DebugSection], anchor: impl Fn(usize) -> (SymbolId, u64)) {
        let mut starts = FxHashMap::default();
        for written in sections {
            let name = written.id.name();
            let id = self.debug_section(name);
            let id = id.unwrap_or_else(|| self.sections.push(Section::new(name, SectionKind::Debug)));
            starts.insert(written.id, (id, self.section_symbol(id), self.sections[id].size));
            self.sections[id].append(written.bytes());
        }
        for written in sections {
            let (id, _, start) = starts[&written.id];
            for relocation in &written.relocations {
                let (symbol, base) = match relocation.target {
                    RelocationTarget::Symbol(number) => anchor(number),
                    RelocationTarget::Section(target) => (starts[&target].1, starts[&target].2),
                };
                self.sections[id].relocations.push(Relocation {
                    offset: start + relocation.offset as u64,
                    kind: if relocation.size == 8 { R_AMDGPU_ABS64 } else { R_AMDGPU_ABS32 },
                    symbol,
                    addend: relocation.addend + base as i64,
                });
            }
        }
    }

    pub(crate) fn debug_section(&self, name: &str) -> Option<SectionId> {
        self.sections.iter().find(|(_, each)| each.name == name && each.kind == SectionKind::Debug).map(|(id, _)| id)
    }

    /// Adds a symbol for the start of a section.
    pub fn section_symbol(&mut self, section: SectionId) -> SymbolId {
        self.symbols.push(Symbol {
            name: String::new(),
            kind: SymbolKind::Section,
            binding: Binding::Local,
            visibility: Visibility::Default,
            place: Some((section, 0)),
            size: 0,
        })
    }
}
