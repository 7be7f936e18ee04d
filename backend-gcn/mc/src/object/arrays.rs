//! The arrays of constructors and destructors, `.init_array` and `.fini_array`.
//!
//! An object has a section for each priority, such as `.init_array.00101`. A code object has them joined in the order of
//! their priorities, between two symbols through which the kernels `amdgcn.device.init` and `fini` find them.

use cranelift_entity::SecondaryMap;
use object::elf;

use super::{Object, Relocation, Section, SectionId, SectionKind, SymbolId, Visibility};

/// The priority of a section whose name gives none, which comes after all others.
const DEFAULT_PRIORITY: u64 = 1 << 16;

/// The symbol whose address names the file when C++ registers the destructor of a static object.
pub const DSO_HANDLE: &str = "__dso_handle";

#[derive(PartialEq, Eq)]
pub struct FunctionArray {
    name: &'static str,
    pub section_type: elf::SectionType,
    /// The symbols for its start and its end.
    bounds: [&'static str; 2],
}

static ARRAYS: [FunctionArray; 2] = [
    FunctionArray {
        name: ".init_array",
        section_type: elf::SHT_INIT_ARRAY,
        bounds: ["__init_array_start", "__init_array_end"],
    },
    FunctionArray {
        name: ".fini_array",
        section_type: elf::SHT_FINI_ARRAY,
        bounds: ["__fini_array_start", "__fini_array_end"],
    },
];

impl FunctionArray {
    /// The array that a section is a part of.
    pub fn of_section(section: &Section) -> Option<&'static FunctionArray> {
        let is_part = |rest: &str| section.kind == SectionKind::Writable && (rest.is_empty() || rest.starts_with('.'));
        ARRAYS.iter().find(|array| section.name.strip_prefix(array.name).is_some_and(is_part))
    }

    /// The array whose start or end a symbol of this name stands for.
    pub fn bounded_by(symbol: &str) -> Option<&'static FunctionArray> {
        ARRAYS.iter().find(|array| array.bounds.contains(&symbol))
    }
}

fn priority(section: &Section) -> u64 {
    section.name.rsplit('.').next().and_then(|number| number.parse().ok()).unwrap_or(DEFAULT_PRIORITY)
}

impl Object {
    /// Defines [`DSO_HANDLE`] if it is used and no input has it. Any address in the file serves.
    pub(super) fn define_dso_handle(&mut self) {
        let is_wanted = |&id: &SymbolId| self.symbols[id].place.is_none() && self.symbols[id].name == DSO_HANDLE;
        let Some(id) = self.symbols.keys().find(is_wanted) else { return };
        let mut section = Section::new(".rodata.dso_handle", SectionKind::ReadOnly);
        section.append(&[0]);
        self.symbols[id].place = Some((self.sections.push(section), 0));
        self.symbols[id].visibility = Visibility::Hidden;
    }

    /// Joins the parts of each array, and defines the symbols at its ends if they are used. The parts are left empty.
    pub(super) fn join_function_arrays(&mut self) {
        for array in &ARRAYS {
            let is_part = |&id: &SectionId| FunctionArray::of_section(&self.sections[id]) == Some(array);
            let mut parts: Vec<SectionId> = self.sections.keys().filter(is_part).collect();
            if parts.is_empty() && !self.symbols.values().any(|symbol| array.bounds.contains(&symbol.name.as_str())) {
                continue;
            }
            parts.sort_by_key(|&id| priority(&self.sections[id]));
            let mut joined = Section::new(array.name, SectionKind::Writable);
            let mut starts = SecondaryMap::<SectionId, Option<u64>>::new();
            for id in parts {
                let part = std::mem::replace(&mut self.sections[id], Section::new("", SectionKind::Writable));
                let start = *starts[id].insert(joined.align(part.alignment));
                joined.append(&part.bytes);
                joined
                    .relocations
                    .extend(part.relocations.iter().map(|&each| Relocation { offset: start + each.offset, ..each }));
            }
            let size = joined.size;
            let joined = self.sections.push(joined);
            for symbol in self.symbols.values_mut() {
                if let Some((section, offset)) = symbol.place {
                    symbol.place = starts[section].map(|start| (joined, start.wrapping_add(offset))).or(symbol.place);
                } else if let Some((_, offset)) =
                    array.bounds.iter().zip([0, size]).find(|bound| *bound.0 == symbol.name)
                {
                    symbol.place = Some((joined, offset));
                    symbol.visibility = Visibility::Hidden;
                }
            }
        }
    }
}
