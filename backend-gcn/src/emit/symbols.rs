//! The symbols of a module's globals: their names, their spelling in assembly text, and their ELF attributes.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use wavesmith_frontend::ir::{self, Declarations, GlobalId, Linkage};
use wavesmith_mc::object::{Binding, Symbol, SymbolKind, Visibility};

use crate::program::is_emitted;

/// In LLVM IR, a name that starts with this character is not mangled.
const VERBATIM_MARK: char = '\u{1}';

/// The name of a global's symbol, mangled as LLVM does for ELF.
pub fn symbol_name(module: &Declarations, id: GlobalId) -> Cow<'_, str> {
    let name = module.name(id);
    if let Some(verbatim) = name.strip_prefix(VERBATIM_MARK) {
        return verbatim.into();
    }
    let private_prefix = if module[id].linkage == Linkage::Private { ".L" } else { "" };
    let unnamed_prefix = if module[id].numbered { "__unnamed_" } else { "" };
    if private_prefix.is_empty() && unnamed_prefix.is_empty() {
        name.into()
    } else {
        format!("{private_prefix}{unnamed_prefix}{name}").into()
    }
}

/// A name as assembly text. It is put in quotes unless it is an identifier.
pub fn quoted(name: &str) -> impl Display {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.' | '$');
    let is_identifier =
        name.chars().all(is_plain) && name.starts_with(|first: char| !first.is_ascii_digit()) && name != ".";
    fmt::from_fn(move |out| if is_identifier { out.write_str(name) } else { write!(out, "{}", string_literal(name)) })
}

/// Any text in double quotes, with the escapes that the assembler reads.
pub fn string_literal(text: &str) -> impl Display {
    fmt::from_fn(move |out| {
        out.write_char('"')?;
        for letter in text.chars() {
            match letter {
                '"' | '\\' => write!(out, "\\{letter}")?,
                '\n' => out.write_str("\\n")?,
                _ => out.write_char(letter)?,
            }
        }
        out.write_char('"')
    })
}

/// A global's symbol, as yet without a place or a size.
pub fn symbol_of(module: &Declarations, id: GlobalId) -> Symbol {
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
    let kind = if !is_emitted(global) {
        SymbolKind::Untyped
    } else if module.as_function_type(global.value_type).is_some() {
        SymbolKind::Function
    } else {
        SymbolKind::Data
    };
    Symbol { name: symbol_name(module, id).into_owned(), kind, binding, visibility, place: None, size: 0 }
}
