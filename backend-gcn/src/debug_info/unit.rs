//! Writes a module's debug information as one compile unit, whatever number of sources was linked into it. The
//! assembler makes one line table of `.loc` directives, and two units cannot share that.

use std::ops::Range;

use gimli::constants::*;
use gimli::write::{self, Address, AttributeValue, DwarfUnit, FrameDescriptionEntry, FrameTable, UnitEntryId};
use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_frontend::ir::{Declarations, GlobalId, Metadata, Symbol};
use wavesmith_frontend::{Diagnostic, Position};
use wavesmith_isa::dwarf::AddressSpace;
use wavesmith_mc::object::{DWARF_ENCODING, DebugSection, ObjectError, add_line_sequence, new_line_program};
use wavesmith_midend::LdsLayout;

use super::entries::Entries;
use super::expression::Expression;
use super::function::{FunctionDebugInfo, Scope};
use super::locations::LocationList;
use crate::program::Program;

const DW_AT_LLVM_LANES: DwAt = DwAt(0x3e11);

/// A module's debug sections.
#[derive(Default)]
pub struct DebugInfo {
    /// The number of a symbol in their relocations is a [`GlobalId`].
    pub sections: Vec<DebugSection>,
    /// The path of each file of the line table.
    pub files: Vec<String>,
}

impl DebugInfo {
    /// `stored` has the variables that the output gives memory and a symbol.
    pub fn new(
        program: &Program,
        functions: &[&FunctionDebugInfo],
        stored: &FxHashSet<GlobalId>,
        lds: &LdsLayout,
    ) -> wavesmith_frontend::Result<Self> {
        let Some(first_file) = program.source_lines.files.first() else { return Ok(DebugInfo::default()) };
        let module = program.module;
        let mut dwarf = DwarfUnit::new(DWARF_ENCODING);
        dwarf.unit.line_program = new_line_program(DWARF_ENCODING, first_file);
        let mut writer = UnitWriter {
            module,
            entries: Entries::new(module, dwarf, program.source_lines.clone()),
            abstract_subprograms: abstract_subprograms(module, functions),
            wave_size: program.target.wave_size(),
        };
        let functions: Vec<_> = functions.iter().copied().filter(|function| function.size > 0).collect();
        let units = compile_units(module, &functions);
        writer.describe_unit(units.first().copied(), first_file, &functions);
        writer.add_source_variables(&functions);
        for function in &functions {
            writer.add_function(function);
        }
        writer.add_globals(&functions, stored, lds);
        for unit in units {
            writer.add_declarations(unit);
        }
        writer.entries.finish();

        let Entries { mut dwarf, source_lines, .. } = writer.entries;
        match DebugSection::write_all(&mut dwarf, &frame_table(&functions)) {
            Ok(sections) => Ok(DebugInfo { sections, files: source_lines.files }),
            Err(ObjectError::Other(message)) => Err(Diagnostic::new(Position::NONE, message)),
            Err(ObjectError::Undefined(_)) => unreachable!("the symbols are not resolved yet"),
        }
    }
}

fn address(symbol: GlobalId, offset: u32) -> Address {
    Address::Symbol { symbol: symbol.as_u32() as usize, addend: offset.into() }
}

/// The `!DICompileUnit`s of the module and of its functions, each once. A library's are not in the module's list.
fn compile_units(module: &Declarations, functions: &[&FunctionDebugInfo]) -> Vec<Metadata> {
    let scopes = functions.iter().flat_map(|function| &function.scopes);
    let of_functions = scopes.filter_map(|scope| module.debug_field(scope.id.node, "unit"));
    let mut seen = FxHashSet::default();
    module
        .find_named_metadata("llvm.dbg.cu")
        .iter()
        .copied()
        .chain(of_functions)
        .filter(|&unit| seen.insert(unit))
        .collect()
}

/// The subprograms that have been inlined, or have several copies. Their entries say only what the source does, and
/// each copy has an entry that refers to those.
fn abstract_subprograms(module: &Declarations, functions: &[&FunctionDebugInfo]) -> FxHashSet<Metadata> {
    let mut seen = FxHashSet::default();
    let scopes = functions.iter().flat_map(|function| &function.scopes).map(|scope| scope.id);
    let copies =
        scopes.filter(|id| module.is_subprogram(id.node) && (id.inlined_at.is_some() || !seen.insert(id.node)));
    copies.map(|id| id.node).collect()
}

fn frame_table(functions: &[&FunctionDebugInfo]) -> FrameTable {
    let mut table = FrameTable::default();
    for function in functions {
        let Some(frame) = &function.frame else { continue };
        let mut entry = FrameDescriptionEntry::new(address(function.id, 0), function.size);
        for (offset, rule) in &frame.rules {
            entry.add_instruction(*offset, rule.clone());
        }
        let common = table.add_cie(frame.common.clone());
        table.add_fde(common, entry);
    }
    table
}

struct UnitWriter<'a> {
    module: &'a Declarations,
    entries: Entries<'a>,
    abstract_subprograms: FxHashSet<Metadata>,
    wave_size: u32,
}

impl UnitWriter<'_> {
    /// Describes the unit as the first source's, and adds the line table.
    fn describe_unit(&mut self, unit: Option<Metadata>, first_file: &str, functions: &[&FunctionDebugInfo]) {
        let (module, entries) = (self.module, &mut self.entries);
        let root = entries.dwarf.unit.root();
        entries.set_string(root, DW_AT_name, first_file);
        if let Some((unit, file)) = unit.and_then(|unit| Some((unit, module.debug_field(unit, "file")?))) {
            entries.set_string(root, DW_AT_name, &module.debug_string(file, "filename"));
            entries.set_string(root, DW_AT_comp_dir, &module.debug_string(file, "directory"));
            entries.set_string(root, DW_AT_producer, &module.debug_string(unit, "producer"));
            if let Some(language) = module.debug_number(unit, "language").and_then(|number| number.try_into().ok()) {
                entries.set(root, DW_AT_language, AttributeValue::Language(DwLang(language)));
            }
        }
        let files = entries.file_ids().to_vec();
        let mut ranges = Vec::new();
        for function in functions {
            let (begin, length) = (address(function.id, 0), function.size.into());
            add_line_sequence(&mut entries.dwarf.unit.line_program, &files, begin, length, &function.lines);
            ranges.push(write::Range::StartLength { begin, length });
        }
        let ranges = entries.dwarf.unit.ranges.add(write::RangeList(ranges));
        entries.set(root, DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        entries.set(root, DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    }

    /// Adds the entries for what the source says of the local variables. Some have no record left in any copy.
    fn add_source_variables(&mut self, functions: &[&FunctionDebugInfo]) {
        let module = self.module;
        let scopes = || functions.iter().flat_map(|function| &function.scopes);
        let mut with_code = FxHashSet::default();
        let nodes: Vec<_> = scopes().map(|scope| scope.id.node).filter(|&node| with_code.insert(node)).collect();
        let retained = nodes.into_iter().flat_map(|node| module.debug_list(node, "retainedNodes")).copied();
        let has_code =
            |&node: &Metadata| module.lexical_scopes(node).next().is_some_and(|scope| with_code.contains(&scope));
        let recorded = scopes().flat_map(|scope| &scope.variables).map(|&(node, _)| node);
        self.entries.add_variables(retained.filter(has_code).chain(recorded).collect());
    }

    fn add_function(&mut self, function: &FunctionDebugInfo) {
        let Some(own) = function.scopes.first() else { return };
        let is_copy = self.abstract_subprograms.contains(&own.id.node);
        let mut scope_entries = Vec::with_capacity(function.scopes.len());
        for scope in &function.scopes {
            let parent = scope.parent.map_or(self.entries.dwarf.unit.root(), |parent| scope_entries[parent]);
            let is_copy = is_copy || scope.id.inlined_at.is_some();
            let entry = self.add_scope(function.id, scope, parent, is_copy);
            for (node, locations) in &scope.variables {
                let tag = self.entries.tag_of(*node).unwrap_or(DW_TAG_variable);
                let variable = self.instance(*node, tag, entry, is_copy);
                self.set_location(variable, DW_AT_location, function, locations);
            }
            scope_entries.push(entry);
        }
        let entry = scope_entries[0];
        if self.module.debug_string(own.id.node, "name") != self.module.name(function.id) {
            self.entries.set_string(entry, DW_AT_linkage_name, self.module.name(function.id));
        }
        self.entries.set(entry, DW_AT_LLVM_LANES, AttributeValue::Udata(self.wave_size.into()));
        if let Some(frame) = &function.frame {
            self.set_location(entry, DW_AT_frame_base, function, &frame.base);
        }
    }

    /// The entry that describes a node's code or storage. A copy gets a new one, and the only instance shares the node's.
    fn instance(&mut self, node: Metadata, tag: DwTag, parent: UnitEntryId, is_copy: bool) -> UnitEntryId {
        let origin = self.entries.entry(node);
        if let Some(origin) = origin.filter(|_| !is_copy) {
            return origin;
        }
        let entry = self.entries.dwarf.unit.add(parent, tag);
        if let Some(origin) = origin {
            self.entries.set(entry, DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
            if self.module.is_subprogram(node) {
                self.entries.set(origin, DW_AT_inline, AttributeValue::Inline(DW_INL_inlined));
            }
        }
        entry
    }

    fn add_scope(&mut self, function: GlobalId, scope: &Scope, parent: UnitEntryId, is_copy: bool) -> UnitEntryId {
        let call = scope.id.inlined_at.filter(|_| self.module.is_subprogram(scope.id.node));
        let tag = match (call, scope.parent) {
            (Some(_), _) => DW_TAG_inlined_subroutine,
            (None, Some(_)) => DW_TAG_lexical_block,
            (None, None) => DW_TAG_subprogram,
        };
        let entry = self.instance(scope.id.node, tag, parent, is_copy);
        self.set_extent(entry, function, &scope.ranges);
        if let Some(site) = call.and_then(|call| self.module.debug_location(call)) {
            let file = self.entries.file_index(site.file);
            self.entries.set(entry, DW_AT_call_file, file);
            self.entries.set(entry, DW_AT_call_line, AttributeValue::Udata(site.line.into()));
            self.entries.set(entry, DW_AT_call_column, AttributeValue::Udata(site.column.into()));
        }
        entry
    }

    fn set_extent(&mut self, entry: UnitEntryId, function: GlobalId, ranges: &[Range<u32>]) {
        if let [only] = ranges {
            self.entries.set(entry, DW_AT_low_pc, AttributeValue::Address(address(function, only.start)));
            self.entries.set(entry, DW_AT_high_pc, AttributeValue::Udata(only.len() as u64));
            return;
        }
        let base = write::Range::BaseAddress { address: address(function, 0) };
        let pairs =
            ranges.iter().map(|bytes| write::Range::OffsetPair { begin: bytes.start.into(), end: bytes.end.into() });
        let list = self.entries.dwarf.unit.ranges.add(write::RangeList([base].into_iter().chain(pairs).collect()));
        self.entries.set(entry, DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    /// Sets a location that holds within a function. An entry without one is optimised out.
    fn set_location(&mut self, entry: UnitEntryId, attribute: DwAt, function: &FunctionDebugInfo, list: &LocationList) {
        match &list[..] {
            [] => {}
            [(bytes, only)] if *bytes == (0..function.size) => {
                self.entries.set(entry, attribute, AttributeValue::Exprloc(only.clone().into()));
            }
            _ => self.set_location_list(entry, attribute, list_in(function.id, list).collect()),
        }
    }

    fn set_location_list(&mut self, entry: UnitEntryId, attribute: DwAt, list: Vec<write::Location>) {
        let list = self.entries.dwarf.unit.locations.add(write::LocationList(list));
        self.entries.set(entry, attribute, AttributeValue::LocationListRef(list));
    }

    /// Adds the global variables that have storage. The address of one in LDS depends on the kernel that runs, so it has a
    /// location only in the functions that use it.
    fn add_globals(&mut self, functions: &[&FunctionDebugInfo], stored: &FxHashSet<GlobalId>, lds: &LdsLayout) {
        let module = self.module;
        let sizes: FxHashMap<GlobalId, u32> = functions.iter().map(|function| (function.id, function.size)).collect();
        let mut in_lds: Vec<_> = lds.fixed_addresses().collect();
        in_lds.sort_unstable();
        let mut lds_lists: FxHashMap<GlobalId, Vec<write::Location>> = FxHashMap::default();
        for (function, variable, start) in in_lds {
            let Some(&size) = sizes.get(&function) else { continue };
            let location = Expression::default().constant(start.into()).in_space(AddressSpace::Local);
            lds_lists.entry(variable).or_default().extend(list_in(function, &vec![(0..size, location)]));
        }
        for (id, global) in module.globals.iter().filter(|(_, global)| global.as_variable().is_some()) {
            for &(_, node) in module.attachments(global.metadata).iter().filter(|&&(kind, _)| kind == Symbol::DBG) {
                let Some((entry, _)) = self.global_entry(node) else { continue };
                let expression = module.debug_field(node, "expr").and_then(|node| module.debug_expression(node));
                if !expression.is_some_and(|expression| expression.is_direct() && expression.fragment.is_none()) {
                    continue;
                }
                if let Some(list) = lds_lists.get(&id) {
                    self.set_location_list(entry, DW_AT_location, list.clone());
                } else if stored.contains(&id) {
                    let mut location = write::Expression::new();
                    location.op_addr(address(id, 0));
                    self.entries.set(entry, DW_AT_location, AttributeValue::Exprloc(location));
                }
            }
        }
    }

    /// The entry and the node of the variable of a `!DIGlobalVariableExpression`.
    fn global_entry(&mut self, node: Metadata) -> Option<(UnitEntryId, Metadata)> {
        let variable = self.module.debug_field(node, "var")?;
        Some((self.entries.entry(variable)?, variable))
    }

    /// Adds what a unit lists because no code may refer to it.
    fn add_declarations(&mut self, unit: Metadata) {
        let module = self.module;
        for &global in module.debug_list(unit, "globals") {
            let Some((entry, variable)) = self.global_entry(global) else { continue };
            let constant = module.debug_field(global, "expr").and_then(|node| module.debug_constant(node));
            self.entries.set_constant(entry, DW_AT_const_value, constant.map(|bits| (bits as i64).into()), variable);
        }
        for &node in ["enums", "retainedTypes", "imports"].into_iter().flat_map(|label| module.debug_list(unit, label))
        {
            self.entries.entry(node);
        }
    }
}

fn list_in(function: GlobalId, list: &LocationList) -> impl Iterator<Item = write::Location> {
    let pairs = list.iter().map(|(bytes, location)| write::Location::OffsetPair {
        begin: bytes.start.into(),
        end: bytes.end.into(),
        data: location.clone().into(),
    });
    [write::Location::BaseAddress { address: address(function, 0) }].into_iter().chain(pairs)
}
