//! Writes a tree as YAML, laid out as `llc` lays it out. Any string reads back as the same string.

use std::fmt::{self, Write};

use rmpv::Value;

/// Short keys are padded to this width.
const KEY_WIDTH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Radix {
    Decimal,
    Hexadecimal,
}

pub(super) fn write_document(out: &mut impl Write, root: &Value, radix: Radix) -> fmt::Result {
    out.write_str("---\n")?;
    write_value(out, root, 0, radix)?;
    out.write_str("...\n")
}

/// Writes a value from the current column on. Its further lines are indented by `indent` spaces.
fn write_value(out: &mut impl Write, value: &Value, indent: usize, radix: Radix) -> fmt::Result {
    let indent_of = |index: usize| if index == 0 { 0 } else { indent };
    match value {
        Value::Map(entries) if entries.is_empty() => out.write_str("{}\n"),
        Value::Map(entries) => entries.iter().enumerate().try_for_each(|(index, (key, value))| {
            let key = key_text(key, radix)?;
            write!(out, "{:1$}{key}:", "", indent_of(index))?;
            match value {
                Value::Array(items) if !items.is_empty() => write!(out, "\n{:1$}", "", indent + 2)?,
                Value::Map(entries) if !entries.is_empty() => write!(out, "\n{:1$}", "", indent + 2)?,
                _ => write!(out, "{:1$}", "", KEY_WIDTH.saturating_sub(key.len()).max(1))?,
            }
            write_value(out, value, indent + 2, radix)
        }),
        Value::Array(items) if !items.is_empty() => items.iter().enumerate().try_for_each(|(index, item)| {
            write!(out, "{:1$}- ", "", indent_of(index))?;
            write_value(out, item, indent + 2, radix)
        }),
        Value::String(text) => {
            write_string(out, text.as_str().unwrap_or_default())?;
            out.write_char('\n')
        }
        _ if let (Some(number @ 1..), Radix::Hexadecimal) = (value.as_u64(), radix) => writeln!(out, "{number:#x}"),
        scalar => writeln!(out, "{scalar}"),
    }
}

/// A key that starts with a dot is a field's name, and needs no quotes.
fn key_text(key: &Value, radix: Radix) -> Result<String, fmt::Error> {
    let is_field = |name: &str| {
        name.starts_with('.')
            && name[1..].chars().all(|letter| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_')
    };
    let mut text = String::new();
    match key.as_str() {
        Some(name) if is_field(name) => text.push_str(name),
        _ => write_value(&mut text, key, 0, radix)?,
    }
    Ok(text.trim_end().to_owned())
}

fn write_string(out: &mut impl Write, text: &str) -> fmt::Result {
    let is_any_of = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_number = text.trim().parse::<f64>().is_ok()
        || ["0x", "0X", "0b", "0B", "0o"].iter().any(|prefix| text.trim_start_matches(['-', '+']).starts_with(prefix))
            && !text.contains('(');
    let looks_typed = is_number || text.is_empty() || is_any_of(&["true", "false"]);
    if looks_typed || is_any_of(&["y", "n", "yes", "no", "on", "off"]) {
        out.write_str("!str ")?;
    }
    // The assembler's lexer sees the text first, and would take these for comments or an open string.
    let needs_escape = |character: char| !(' '..='~').contains(&character) || ";\"".contains(character);
    if text.contains(needs_escape) || text.contains("/*") || text.contains("//") {
        out.write_char('"')?;
        for character in text.chars() {
            match u32::from(character) {
                _ if !needs_escape(character) && !"\\/".contains(character) => out.write_char(character)?,
                code @ ..0x80 => write!(out, "\\x{code:02X}")?,
                code => write!(out, "\\U{code:08X}")?,
            }
        }
        return out.write_char('"');
    }
    let is_plain = text.chars().all(|character| character.is_ascii_alphanumeric() || "_-^., ".contains(character))
        && !text.starts_with(['-', ',', ' ', '.'])
        && !text.ends_with(' ');
    if is_plain && !looks_typed && !is_any_of(&["null"]) {
        out.write_str(text)
    } else {
        write!(out, "'{}'", text.replace('\'', "''"))
    }
}
