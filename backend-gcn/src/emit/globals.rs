//! Symbols, variables and aliases, as both forms of output need them.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use wavesmith_frontend::ir::{self, ConstantKind, Declarations, GlobalId, GlobalKind, Linkage, address_space};
use wavesmith_frontend::{Diagnostic, Position, Result};

use crate::constants::{self, ConstantBytes, RelocatableValue};
use crate::program::{Program, is_emitted};
use wavesmith_mc::object::{
    Binding, MAX_ALIGNMENT, MAX_STORED_BYTES, MAX_ZEROED_BYTES, SectionKind, Symbol, SymbolKind, Visibility,
};

pub fn symbol_name(module: &Declarations, id: GlobalId) -> Cow<'_, str> {
    let name = module.name(id);
    match (name.strip_prefix('\u{1}'), module[id].numbered, module[id].linkage == Linkage::Private) {
        (Some(verbatim), ..) => verbatim.into(),
        (None, false, false) => name.into(),
        (None, numbered, private) => {
            format!("{}{}{name}", if private { ".L" } else { "" }, if numbered { "__unnamed_" } else { "" }).into()
        }
    }
}

/// A name as assembly text, in quotes unless it can stand alone.
pub fn quoted(name: &str) -> impl Display {
    fmt::from_fn(move |out| {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.' | '$');
        if name.chars().all(is_plain) && name.starts_with(|first: char| !first.is_ascii_digit()) && name != "." {
            return out.write_str(name);
        }
        write!(out, "{}", string_literal(name))
    })
}

pub fn string_literal(text: &str) -> impl Display {
    fmt::from_fn(move |out| {
        out.write_char('"')?;
        for letter in text.chars() {
            match letter {
                '"' | '\\' => write!(out, "\\{letter}"),
                '\n' => out.write_str("\\n"),
                _ => out.write_char(letter),
            }?;
        }
        out.write_char('"')
    })
}

/// A global's symbol, not yet placed.
pub fn symbol(module: &Declarations, id: GlobalId) -> Symbol {
    let global = &module[id];
    let binding = match global.linkage {
        Linkage::Private | Linkage::Internal => Binding::Local,
        Linkage::External | Linkage::Appending | Linkage::AvailableExternally => Binding::Global,
        _ => Binding::Weak,
    };
    let visibility = match global.visibility {
        // A kernel's descriptor holds the distance to its code, so no other definition may take its place.
        ir::Visibility::Default if global.is_kernel() && binding != Binding::Local => Visibility::Protected,
        ir::Visibility::Default => Visibility::Default,
        ir::Visibility::Hidden => Visibility::Hidden,
        ir::Visibility::Protected => Visibility::Protected,
    };
    let kind = match module.as_function_type(global.value_type) {
        _ if !is_emitted(global) => SymbolKind::Untyped,
        Some(_) => SymbolKind::Function,
        None => SymbolKind::Data,
    };
    Symbol { name: symbol_name(module, id).into_owned(), kind, binding, visibility, place: None, size: 0 }
}

pub struct Variable {
    pub id: GlobalId,
    pub section: (String, SectionKind),
    pub alignment: u64,
    pub size: u64,
    /// Empty in a zeroed section.
    pub image: ConstantBytes,
}

/// What is left of the data and padding that the file may hold.
pub struct Room(u64);

impl Room {
    pub const WHOLE: Room = Room(MAX_STORED_BYTES);

    pub fn take(&mut self, size: u64, alignment: u64, position: Position) -> Result<()> {
        if alignment > MAX_ALIGNMENT {
            return Err(Diagnostic::unsupported(position, format!("an alignment of more than {MAX_ALIGNMENT} bytes")));
        }
        let refuse = || {
            Diagnostic::unsupported(
                position,
                format!("a module with more than {MAX_STORED_BYTES} bytes of data and padding"),
            )
        };
        self.0 = self.0.checked_sub(size.saturating_add(alignment - 1)).ok_or_else(refuse)?;
        Ok(())
    }
}

pub fn variables(program: &Program, room: &mut Room) -> Result<Vec<Variable>> {
    let module = program.module;
    if module.module_asm.iter().any(|text| !text.trim().is_empty()) {
        return Err(Diagnostic::unsupported(Position::NONE, "module-level assembly"));
    }
    let mut variables = Vec::new();
    for (id, global) in module.globals.iter().filter(|(_, global)| is_emitted(global)) {
        let Some((variable, initializer)) =
            global.as_variable().and_then(|variable| Some((variable, variable.initializer?)))
        else {
            continue;
        };
        let (name, section) = (module.name(id), global.section.map(|section| module.text(section)));
        let (size, alignment) =
            (module.alloc_size(global.value_type), global.align.unwrap_or(module.align_of(global.value_type)).bytes());
        if matches!(name, "llvm.global_ctors" | "llvm.global_dtors") && size > 0 {
            return Err(Diagnostic::unsupported(global.position, "a global constructor or destructor"));
        }
        if name.starts_with("llvm.")
            || section == Some("llvm.metadata")
            || matches!(global.address_space, address_space::LOCAL | address_space::REGION)
        {
            continue;
        }
        program.check_addressable(id, global.position)?;
        let is_blank = matches!(module.constant_data(initializer).kind, ConstantKind::Undef | ConstantKind::Poison)
            || module.is_zero(initializer.into());
        let is_zeroed = is_blank && !variable.is_constant && section.is_none();
        if size > MAX_ZEROED_BYTES {
            return Err(Diagnostic::unsupported(
                global.position,
                format!("a variable of more than {MAX_ZEROED_BYTES} bytes"),
            ));
        }
        room.take(if is_zeroed { 0 } else { size }, alignment, global.position)?;
        let image =
            if is_zeroed { ConstantBytes::default() } else { ConstantBytes::of(module, initializer, global.position)? };
        image.addresses.iter().try_for_each(|address| program.check_addressable(address.symbol, global.position))?;
        let (usual, kind) = match variable.is_constant {
            _ if is_zeroed => (".bss", SectionKind::Zeroed),
            true if image.addresses.is_empty() => (".rodata", SectionKind::ReadOnly),
            true => (".data.rel.ro", SectionKind::Writable),
            false => (".data", SectionKind::Writable),
        };
        variables.push(Variable { id, section: (section.unwrap_or(usual).to_owned(), kind), alignment, size, image });
    }
    Ok(variables)
}

pub struct Alias {
    pub id: GlobalId,
    /// A function or a variable.
    pub base: GlobalId,
    pub offset: u64,
}

pub fn aliases(program: &Program) -> Result<Vec<Alias>> {
    let module = program.module;
    let mut aliases = Vec::new();
    for (id, global) in module.globals.iter().filter(|(_, global)| matches!(global.kind, GlobalKind::Alias(_))) {
        let mut alias = Alias { id, base: id, offset: 0 };
        for _ in 0..module.globals.len() {
            let GlobalKind::Alias(aliasee) = module[alias.base].kind else { break };
            let RelocatableValue { symbol: Some(base), offset } =
                constants::evaluate(module, aliasee, global.position)?
            else {
                break;
            };
            (alias.base, alias.offset) = (base, alias.offset.wrapping_add(offset));
        }
        if matches!(module[alias.base].kind, GlobalKind::Alias(_)) || !is_emitted(&module[alias.base]) {
            return Err(Diagnostic::new(global.position, "an alias must lead to a definition"));
        }
        program.check_addressable(alias.base, global.position)?;
        aliases.push(alias);
    }
    Ok(aliases)
}
