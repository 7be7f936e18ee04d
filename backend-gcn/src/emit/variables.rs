//! Collects the variables and the aliases that a module defines, for either form of output.
//!
//! Each variable gets its section and its bytes, and each alias its final target. Whatever a code object cannot hold is
//! refused here, at the global's position.

use wavesmith_frontend::ir::{ConstantKind, Declarations, GlobalId, GlobalKind, address_space};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_mc::object::{MAX_ALIGNMENT, MAX_STORED_BYTES, MAX_ZEROED_BYTES, SectionKind};

use crate::constants::{self, ConstantBytes, RelocatableValue};
use crate::program::{Program, is_emitted};

pub struct Variable<'a> {
    pub id: GlobalId,
    pub section: &'a str,
    pub section_kind: SectionKind,
    pub alignment: u64,
    pub size: u64,
    /// The initial contents. They are empty in a zeroed section.
    pub contents: ConstantBytes,
}

/// How many more bytes of data and padding the output file may hold.
pub struct FileSizeBudget(u64);

impl FileSizeBudget {
    pub const FULL: FileSizeBudget = FileSizeBudget(MAX_STORED_BYTES);

    /// Charges an object's size, and the most padding that its alignment could need.
    pub fn charge(&mut self, size: u64, alignment: u64, position: Position) -> Result<()> {
        if alignment > MAX_ALIGNMENT {
            return Err(Diagnostic::unsupported(position, format!("an alignment of more than {MAX_ALIGNMENT} bytes")));
        }
        let Some(left) = self.0.checked_sub(size.saturating_add(alignment - 1)) else {
            let what = format!("a module with more than {MAX_STORED_BYTES} bytes of data and padding");
            return Err(Diagnostic::unsupported(position, what));
        };
        self.0 = left;
        Ok(())
    }
}

/// The variables that take space in the code object, in the module's order.
pub fn collect_variables<'a>(program: &Program<'a>, budget: &mut FileSizeBudget) -> Result<Vec<Variable<'a>>> {
    let module = program.module;
    let mut variables = Vec::new();
    for id in module.globals.keys().filter(|&id| is_emitted(&module[id])) {
        variables.extend(lay_out_variable(program, id, budget)?);
    }
    Ok(variables)
}

/// Returns `None` for a global that is no variable, or takes no space in the code object.
fn lay_out_variable<'a>(
    program: &Program<'a>,
    id: GlobalId,
    budget: &mut FileSizeBudget,
) -> Result<Option<Variable<'a>>> {
    let module = program.module;
    let global = &module[id];
    let Some(variable) = global.as_variable() else { return Ok(None) };
    let Some(initializer) = variable.initializer else { return Ok(None) };
    let name = module.name(id);
    let named_section = global.section.map(|section| module.text(section));
    let size = module.alloc_size(global.value_type);
    let is_for_compiler = name.starts_with("llvm.") || named_section == Some("llvm.metadata");
    if is_for_compiler || matches!(global.address_space, address_space::LOCAL | address_space::REGION) {
        return Ok(None);
    }
    program.check_addressable(id, global.position)?;
    if size > MAX_ZEROED_BYTES {
        let what = format!("a variable of more than {MAX_ZEROED_BYTES} bytes");
        return Err(Diagnostic::unsupported(global.position, what));
    }

    let may_start_as_zeros = module.is_zero(initializer.into())
        || matches!(module.constant_data(initializer).kind, ConstantKind::Undef | ConstantKind::Poison);
    let is_in_bss =
        may_start_as_zeros && !variable.is_constant && named_section.is_none() && !program.output.stores_zeros;
    let alignment = global.align.unwrap_or(module.align_of(global.value_type)).bytes();
    budget.charge(if is_in_bss { 0 } else { size }, alignment, global.position)?;
    let contents =
        if is_in_bss { ConstantBytes::default() } else { ConstantBytes::of(module, initializer, global.position)? };
    for address in &contents.addresses {
        program.check_addressable(address.symbol, global.position)?;
    }
    let (default_section, section_kind) = if is_in_bss {
        (".bss", SectionKind::Zeroed)
    } else if !variable.is_constant {
        (".data", SectionKind::Writable)
    } else if contents.addresses.is_empty() {
        (".rodata", SectionKind::ReadOnly)
    } else {
        // The loader writes the addresses.
        (".data.rel.ro", SectionKind::Writable)
    };
    let default_section =
        if program.output.data_sections { own_section(module, default_section, id) } else { default_section };
    Ok(Some(Variable {
        id,
        section: named_section.unwrap_or(default_section),
        section_kind,
        alignment,
        size,
        contents,
    }))
}

/// The name of the section that holds just this global, of those that would share `section`.
pub(super) fn own_section<'a>(module: &'a Declarations, section: &str, id: GlobalId) -> &'a str {
    module.text(module.symbol(&format!("{section}.{}", module.name(id))))
}

pub struct Alias {
    pub id: GlobalId,
    /// The function or the variable that the alias points into, through any other aliases.
    pub base: GlobalId,
    pub offset: u64,
}

pub fn collect_aliases(program: &Program) -> Result<Vec<Alias>> {
    let module = program.module;
    let mut aliases = Vec::new();
    for (id, global) in module.globals.iter().filter(|(_, global)| matches!(global.kind, GlobalKind::Alias(_))) {
        let alias = resolve_alias(module, id)?;
        program.check_addressable(alias.base, global.position)?;
        aliases.push(alias);
    }
    Ok(aliases)
}

fn resolve_alias(module: &Declarations, id: GlobalId) -> Result<Alias> {
    let position = module[id].position;
    let mut alias = Alias { id, base: id, offset: 0 };
    // A chain of more aliases than there are globals is a cycle.
    for _ in 0..module.globals.len() {
        let GlobalKind::Alias(aliasee) = module[alias.base].kind else { break };
        let RelocatableValue { symbol: Some(base), offset } = constants::evaluate(module, aliasee, position)? else {
            break;
        };
        alias.base = base;
        alias.offset = alias.offset.wrapping_add(offset);
    }
    if matches!(module[alias.base].kind, GlobalKind::Alias(_)) || !is_emitted(&module[alias.base]) {
        return Err(Diagnostic::new(position, "an alias must lead to a definition"));
    }
    Ok(alias)
}
