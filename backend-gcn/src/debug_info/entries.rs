//! Turns debug metadata into DWARF entries: types, namespaces, and what the source says of functions and variables.
//!
//! An entry is made when something first refers to its node, and gets its attributes and children later from a
//! worklist, because the references are cyclic and their chains may be long.

use gimli::constants::*;
use gimli::write::{AttributeValue, DwarfUnit, FileId, UnitEntryId};
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{Declarations, Metadata, debug_keyword_value};
use wavesmith_mc::object::add_line_file;

use super::expression::Expression;
use super::function::declaration_order;
use crate::source_lines::SourceLines;

/// An entry that would nest deeper becomes a child of the unit, since DWARF's readers and gimli recurse on the depth.
const MAX_DEPTH: usize = 100;

const DW_AT_LLVM_ADDRESS_SPACE: DwAt = DwAt(0x3e10);

/// The tag of each kind of node that has no `tag:` field, or may leave it out.
const DEFAULT_TAGS: [(&str, DwTag); 12] = [
    ("DIBasicType", DW_TAG_base_type),
    ("DISubroutineType", DW_TAG_subroutine_type),
    ("DIStringType", DW_TAG_string_type),
    ("DISubrange", DW_TAG_subrange_type),
    ("DIEnumerator", DW_TAG_enumerator),
    ("DINamespace", DW_TAG_namespace),
    ("DISubprogram", DW_TAG_subprogram),
    ("DILexicalBlock", DW_TAG_lexical_block),
    ("DIGlobalVariable", DW_TAG_variable),
    ("DILocalVariable", DW_TAG_variable),
    ("DITemplateTypeParameter", DW_TAG_template_type_parameter),
    ("DITemplateValueParameter", DW_TAG_template_value_parameter),
];

/// The fields that refer to another node's entry.
const REFERENCES: [(&str, DwAt); 6] = [
    ("type", DW_AT_type),
    ("baseType", DW_AT_type),
    ("containingType", DW_AT_containing_type),
    ("vtableHolder", DW_AT_containing_type),
    ("declaration", DW_AT_specification),
    ("entity", DW_AT_import),
];

/// The flags that become an attribute of their own.
const FLAGS: [(&str, DwAt); 8] = [
    ("DIFlagFwdDecl", DW_AT_declaration),
    ("DIFlagArtificial", DW_AT_artificial),
    ("DIFlagExplicit", DW_AT_explicit),
    ("DIFlagPrototyped", DW_AT_prototyped),
    ("DIFlagVector", DW_AT_GNU_vector),
    ("DIFlagExportSymbols", DW_AT_export_symbols),
    ("DIFlagNoReturn", DW_AT_noreturn),
    ("DIFlagEnumClass", DW_AT_enum_class),
];

/// The accessibility for each value of the flags' two low bits, from 1 on.
const ACCESSIBILITIES: [DwAccess; 3] = [DW_ACCESS_private, DW_ACCESS_protected, DW_ACCESS_public];

pub struct Entries<'a> {
    module: &'a Declarations,
    pub dwarf: DwarfUnit,
    /// The line table's files, to which those that only declarations lie in are added.
    pub source_lines: SourceLines,
    file_ids: Vec<FileId>,
    /// The entry of each node that others can refer to, and its depth.
    by_node: FxHashMap<Metadata, (UnitEntryId, usize)>,
    /// The entries that have no attributes yet.
    unfilled: Vec<(Metadata, UnitEntryId)>,
}

impl<'a> Entries<'a> {
    pub fn new(module: &'a Declarations, dwarf: DwarfUnit, source_lines: SourceLines) -> Entries<'a> {
        Entries {
            module,
            dwarf,
            source_lines,
            file_ids: Vec::new(),
            by_node: FxHashMap::default(),
            unfilled: Vec::new(),
        }
    }

    pub fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(attribute, value);
    }

    /// Sets an attribute to a string, unless that is empty.
    pub fn set_string(&mut self, entry: UnitEntryId, attribute: DwAt, text: &str) {
        if !text.is_empty() {
            let string = self.dwarf.strings.add(text.replace('\0', "\u{fffd}"));
            self.set(entry, attribute, AttributeValue::StringRef(string));
        }
    }

    /// The line table's files so far, by their numbers.
    pub fn file_ids(&mut self) -> &[FileId] {
        let new = &self.source_lines.files[self.file_ids.len()..];
        self.file_ids.extend(new.iter().map(|path| add_line_file(&mut self.dwarf.unit.line_program, path)));
        &self.file_ids
    }

    pub fn file_index(&mut self, file: Metadata) -> AttributeValue {
        let number = self.source_lines.add_file(self.module, file);
        AttributeValue::FileIndex(Some(self.file_ids()[number as usize]))
    }

    /// The tag of a node's entry, or `None` if it gets none.
    pub fn tag_of(&self, node: Metadata) -> Option<DwTag> {
        let (module, kind) = (self.module, self.module.debug_kind(node));
        if kind == "DILocalVariable" && module.debug_number(node, "arg").is_some_and(|number| number > 0) {
            return Some(DW_TAG_formal_parameter);
        }
        match module.debug_number(node, "tag").and_then(|tag| u16::try_from(tag).ok()) {
            Some(tag @ 1..) => Some(DwTag(tag)),
            _ => DEFAULT_TAGS.iter().find(|&&(known, _)| known == kind).map(|&(_, tag)| tag),
        }
    }

    /// The entry of a node. If it is new, so are those of the scopes around it.
    pub fn entry(&mut self, node: Metadata) -> Option<UnitEntryId> {
        self.tag_of(node)?;
        let scopes = std::iter::successors(Some(node), |&inner| self.parent_of(inner)).take(MAX_DEPTH);
        let new: Vec<Metadata> = scopes.take_while(|scope| !self.by_node.contains_key(scope)).collect();
        for node in new.into_iter().rev() {
            let parent = self.parent_of(node).and_then(|parent| self.by_node.get(&parent).copied());
            self.add_shared(node, parent);
        }
        self.by_node.get(&node).map(|&(entry, _)| entry)
    }

    /// The node whose entry a node's entry lies in, unless that is the unit.
    fn parent_of(&self, node: Metadata) -> Option<Metadata> {
        let module = self.module;
        let scope = module.debug_field(node, "scope")?;
        let scope =
            if module.debug_kind(scope) == "DILexicalBlockFile" { module.lexical_scopes(node).next()? } else { scope };
        // The definition of a member stands outside its class, and one function's code is no part of another's.
        let is_definition = module.debug_field(node, "declaration").is_some() || self.is_defined_function(node);
        self.tag_of(scope).filter(|&tag| !is_definition || tag == DW_TAG_namespace).map(|_| scope)
    }

    fn add_shared(&mut self, node: Metadata, parent: Option<(UnitEntryId, usize)>) {
        let (parent, depth) = parent.filter(|&(_, depth)| depth < MAX_DEPTH).unwrap_or((self.dwarf.unit.root(), 0));
        if !self.by_node.contains_key(&node)
            && let Some(entry) = self.add_child(parent, node)
        {
            self.by_node.insert(node, (entry, depth + 1));
        }
    }

    /// Adds an entry that nothing refers to. Equal nodes of that kind, such as enumerators, are shared among parents.
    fn add_child(&mut self, parent: UnitEntryId, node: Metadata) -> Option<UnitEntryId> {
        let entry = self.dwarf.unit.add(parent, self.tag_of(node)?);
        self.unfilled.push((node, entry));
        Some(entry)
    }

    /// Makes the entries of a subprogram's variables, with its parameters in order.
    pub fn add_variables(&mut self, mut variables: Vec<Metadata>) {
        variables.sort_by_cached_key(|&variable| declaration_order(self.module, variable));
        for variable in variables {
            self.entry(variable);
        }
    }

    /// Gives all entries their attributes and children.
    pub fn finish(&mut self) {
        while let Some((node, entry)) = self.unfilled.pop() {
            let tag = self.dwarf.unit.get(entry).tag();
            if tag != DW_TAG_lexical_block {
                self.set_common_attributes(node, entry, tag);
                self.set_own_attributes(node, entry, tag);
            }
            // Only a node that has one entry gets children, so that a cycle of them ends.
            if let Some(&(_, depth)) = self.by_node.get(&node).filter(|&&(shared, _)| shared == entry) {
                self.add_children(node, entry, depth);
            }
        }
    }

    fn has_flag(&self, node: Metadata, field: &str, flag: &str) -> bool {
        let bit = debug_keyword_value(flag).expect("the front end knows the flag");
        self.module.debug_number(node, field).is_some_and(|flags| flags & i128::from(bit) != 0)
    }

    /// Whether a subprogram's flag is set, which before LLVM 8 was a field of its own.
    fn has_subprogram_flag(&self, node: Metadata, flag: &str, old_field: &str) -> bool {
        self.has_flag(node, "spFlags", flag) || self.unsigned(node, old_field) == Some(1)
    }

    fn is_defined_function(&self, node: Metadata) -> bool {
        let has_unit = || self.module.debug_field(node, "unit").is_some();
        self.module.is_subprogram(node)
            && (self.has_subprogram_flag(node, "DISPFlagDefinition", "isDefinition") || has_unit())
    }

    fn unsigned(&self, node: Metadata, label: &str) -> Option<u64> {
        self.module.debug_number(node, label)?.try_into().ok()
    }

    fn set_number(&mut self, entry: UnitEntryId, attribute: DwAt, number: Option<u64>) {
        if let Some(number) = number {
            self.set(entry, attribute, AttributeValue::Udata(number));
        }
    }

    fn set_flag(&mut self, entry: UnitEntryId, attribute: DwAt, is_set: bool) {
        if is_set {
            self.set(entry, attribute, AttributeValue::FlagPresent);
        }
    }

    fn set_reference(&mut self, entry: UnitEntryId, attribute: DwAt, node: Option<Metadata>) {
        if let Some(target) = node.and_then(|node| self.entry(node)) {
            self.set(entry, attribute, AttributeValue::UnitRef(target));
        }
    }

    fn set_common_attributes(&mut self, node: Metadata, entry: UnitEntryId, tag: DwTag) {
        let module = self.module;
        self.set_string(entry, DW_AT_name, &module.debug_string(node, "name"));
        if self.dwarf.unit.get(entry).get(DW_AT_linkage_name).is_none() {
            self.set_string(entry, DW_AT_linkage_name, &module.debug_string(node, "linkageName"));
        }
        if let Some((file, line @ 1..)) = module.debug_field(node, "file").zip(self.unsigned(node, "line")) {
            let file = self.file_index(file);
            self.set(entry, DW_AT_decl_file, file);
            self.set_number(entry, DW_AT_decl_line, Some(line));
        }
        // A subprogram's `type` is its signature, of which only the result is its type in DWARF.
        for (label, attribute) in
            REFERENCES.into_iter().filter(|&(label, _)| (tag, label) != (DW_TAG_subprogram, "type"))
        {
            self.set_reference(entry, attribute, module.debug_field(node, label));
        }
        let Some(flags @ 1..) = self.unsigned(node, "flags") else { return };
        for (flag, attribute) in FLAGS {
            self.set_flag(entry, attribute, self.has_flag(node, "flags", flag));
        }
        if let Some(index) = (flags as usize & 3).checked_sub(1) {
            self.set(entry, DW_AT_accessibility, AttributeValue::Accessibility(ACCESSIBILITIES[index]));
        }
    }

    /// Sets the attributes that depend on the tag.
    #[allow(non_upper_case_globals, reason = "the tags have DWARF's spelling")]
    fn set_own_attributes(&mut self, node: Metadata, entry: UnitEntryId, tag: DwTag) {
        let module = self.module;
        let bits = self.unsigned(node, "size");
        self.set_number(entry, DW_AT_alignment, self.unsigned(node, "align").map(|bits| bits / 8).filter(|&n| n > 0));
        match tag {
            DW_TAG_member | DW_TAG_variable if self.has_flag(node, "flags", "DIFlagStaticMember") => {
                self.set_flag(entry, DW_AT_external, true);
                self.set_flag(entry, DW_AT_declaration, true);
                self.set_constant(entry, DW_AT_const_value, module.debug_number(node, "extraData"), node);
            }
            DW_TAG_member if self.has_flag(node, "flags", "DIFlagBitField") => {
                self.set_number(entry, DW_AT_bit_size, bits);
                self.set_number(entry, DW_AT_data_bit_offset, self.unsigned(node, "offset").or(Some(0)));
            }
            // The place of a virtual base is in the object's table, which is not described.
            DW_TAG_inheritance if self.has_flag(node, "flags", "DIFlagVirtual") => {
                self.set(entry, DW_AT_virtuality, AttributeValue::Virtuality(DW_VIRTUALITY_virtual));
            }
            DW_TAG_member | DW_TAG_inheritance => {
                let is_first = module.debug_field(node, "offset").is_none();
                let offset = if is_first { Some(0) } else { self.unsigned(node, "offset") };
                self.set_number(entry, DW_AT_data_member_location, offset.map(|bits| bits / 8));
            }
            DW_TAG_variable if module.debug_kind(node) == "DIGlobalVariable" => {
                self.set_flag(entry, DW_AT_external, self.unsigned(node, "isLocal") != Some(1));
                self.set_flag(entry, DW_AT_declaration, self.unsigned(node, "isDefinition") == Some(0));
            }
            DW_TAG_subprogram => {
                self.set_flag(entry, DW_AT_external, !self.has_subprogram_flag(node, "DISPFlagLocalToUnit", "isLocal"));
                self.set_flag(entry, DW_AT_declaration, !self.is_defined_function(node));
                if let Some(virtuality @ 1..) = self.unsigned(node, "spFlags").map(|flags| flags as u8 & 3) {
                    self.set(entry, DW_AT_virtuality, AttributeValue::Virtuality(DwVirtuality(virtuality)));
                    let slot = Expression::default()
                        .op(DW_OP_constu)
                        .unsigned(self.unsigned(node, "virtualIndex").unwrap_or(0));
                    self.set(entry, DW_AT_vtable_elem_location, AttributeValue::Exprloc(slot.into()));
                }
            }
            DW_TAG_subrange_type => {
                for (label, attribute) in
                    [("count", DW_AT_count), ("lowerBound", DW_AT_lower_bound), ("upperBound", DW_AT_upper_bound)]
                {
                    // A count of -1 is unknown.
                    let number = module.debug_number(node, label).filter(|&number| label != "count" || number >= 0);
                    self.set_constant(entry, attribute, number, node);
                }
            }
            DW_TAG_enumerator | DW_TAG_template_value_parameter => {
                self.set_constant(entry, DW_AT_const_value, module.debug_number(node, "value"), node);
            }
            DW_TAG_namespace => {
                self.set_flag(entry, DW_AT_export_symbols, self.unsigned(node, "exportSymbols") == Some(1))
            }
            DW_TAG_ptr_to_member_type => {
                self.set_reference(entry, DW_AT_containing_type, module.debug_field(node, "extraData"))
            }
            DW_TAG_structure_type | DW_TAG_class_type | DW_TAG_union_type => {
                let is_defined = !self.has_flag(node, "flags", "DIFlagFwdDecl");
                self.set_number(entry, DW_AT_byte_size, is_defined.then(|| bits.unwrap_or(0).div_ceil(8)));
            }
            DW_TAG_variant_part => {}
            _ => {
                self.set_number(entry, DW_AT_byte_size, bits.map(|bits| bits.div_ceil(8)));
                if let Some(encoding) = self.unsigned(node, "encoding") {
                    self.set(entry, DW_AT_encoding, AttributeValue::Encoding(DwAte(encoding as u8)));
                }
                // LLVM writes the first attribute, and its extensions define the second.
                for attribute in [DW_AT_address_class, DW_AT_LLVM_ADDRESS_SPACE] {
                    self.set_number(entry, attribute, self.unsigned(node, "dwarfAddressSpace"));
                }
            }
        }
    }

    /// Sets an attribute to an integer that has the type of `typed`. IR's constants have no sign of their own.
    pub fn set_constant(&mut self, entry: UnitEntryId, attribute: DwAt, number: Option<i128>, typed: Metadata) {
        let Some(mut number) = number else { return };
        let basic = self
            .module
            .debug_type_chain(typed)
            .find_map(|ty| self.unsigned(ty, "encoding").zip(self.unsigned(ty, "size")));
        if let Some((encoding, bits @ ..128)) = basic
            && !matches!(DwAte(encoding as u8), gimli::DW_ATE_signed | gimli::DW_ATE_signed_char)
        {
            number &= (1 << bits) - 1;
        }
        let value = match (u64::try_from(number), i64::try_from(number)) {
            (Ok(number), _) => AttributeValue::Udata(number),
            (_, Ok(number)) => AttributeValue::Sdata(number),
            _ => AttributeValue::Block(number.to_le_bytes().into()),
        };
        self.set(entry, attribute, value);
    }

    fn add_children(&mut self, node: Metadata, entry: UnitEntryId, depth: usize) {
        let module = self.module;
        for &parameter in module.debug_list(node, "templateParams") {
            let child = self.add_child(entry, parameter);
            // The value of a parameter pack is the list of its parameters.
            for (pack, &member) in child.into_iter().cycle().zip(module.debug_list(parameter, "value")) {
                self.add_child(pack, member);
            }
        }
        let signature = if module.is_subprogram(node) { module.debug_field(node, "type") } else { Some(node) };
        if let Some((&result, parameters)) = signature.and_then(|ty| module.debug_list(ty, "types").split_first()) {
            self.set_reference(entry, DW_AT_type, Some(result));
            // A definition's parameters are its variables.
            if !self.is_defined_function(node) {
                self.add_parameter_types(entry, parameters);
            }
        }
        if self.dwarf.unit.get(entry).tag() == DW_TAG_variant_part {
            return self.add_variants(node, entry);
        }
        for &element in module.debug_list(node, "elements") {
            let is_static = self.has_flag(element, "flags", "DIFlagStaticMember");
            if self.is_defined_function(element) {
                continue;
            } else if is_static || matches!(module.debug_kind(element), "DISubprogram" | "DICompositeType") {
                self.add_shared(element, Some((entry, depth)));
            } else {
                self.add_child(entry, element);
            }
        }
    }

    fn add_parameter_types(&mut self, function: UnitEntryId, types: &[Metadata]) {
        for &ty in types {
            // A null stands for `...`.
            let tag = if self.tag_of(ty).is_some() { DW_TAG_formal_parameter } else { DW_TAG_unspecified_parameters };
            let parameter = self.dwarf.unit.add(function, tag);
            self.set_reference(parameter, DW_AT_type, Some(ty));
            self.set_flag(parameter, DW_AT_artificial, self.has_flag(ty, "flags", "DIFlagArtificial"));
        }
    }

    /// Adds the alternatives of a tagged union. Each is a member, whose `extraData` is the tag that selects it.
    fn add_variants(&mut self, node: Metadata, entry: UnitEntryId) {
        let module = self.module;
        let discriminator = module.debug_field(node, "discriminator");
        if let Some(member) = discriminator.and_then(|member| self.add_child(entry, member)) {
            self.set(entry, DW_AT_discr, AttributeValue::UnitRef(member));
        }
        for &member in module.debug_list(node, "elements") {
            let variant = self.dwarf.unit.add(entry, DW_TAG_variant);
            let value = module.debug_number(member, "extraData");
            self.set_constant(variant, DW_AT_discr_value, value, discriminator.unwrap_or(member));
            self.add_child(variant, member);
        }
    }
}
