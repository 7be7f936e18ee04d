//! Prints the debug sections as data directives. The line table is left to the assembler, which makes it of `.loc`.

use std::fmt::{Formatter, Result};

use gimli::SectionId;
use gimli::write::{Relocation, RelocationTarget};
use wavesmith_frontend::ir::GlobalId;
use wavesmith_mc::object::DebugSection;

use super::symbols::string_literal;

const BYTES_PER_LINE: usize = 24;

/// `name_of` gives the label or the symbol for the start of a function or a variable.
pub fn write_debug_sections(
    out: &mut Formatter,
    sections: &[DebugSection],
    name_of: impl Fn(GlobalId) -> String,
) -> Result {
    for section in sections {
        let flags = if section.id == SectionId::DebugStr { "\"MS\",@progbits,1" } else { "\"\",@progbits" };
        writeln!(out, "\t.section\t{},{flags}\n{}:", section.id.name(), start_label(section.id))?;
        match section.id {
            SectionId::DebugLine => {}
            SectionId::DebugStr => write_strings(out, section.bytes())?,
            _ => write_data(out, section, &name_of)?,
        }
    }
    Ok(())
}

fn start_label(section: SectionId) -> String {
    format!(".L{}_start", section.name().trim_start_matches('.'))
}

/// Each string has a label with its offset, since a linker may merge and reorder them.
fn write_strings(out: &mut Formatter, bytes: &[u8]) -> Result {
    let mut offset = 0;
    for string in bytes.split_inclusive(|&byte| byte == 0) {
        let text = String::from_utf8_lossy(&string[..string.len() - 1]);
        writeln!(out, ".Linfo_string{offset}:\n\t.asciz\t{}", string_literal(&text))?;
        offset += string.len();
    }
    Ok(())
}

fn write_data(out: &mut Formatter, section: &DebugSection, name_of: impl Fn(GlobalId) -> String) -> Result {
    let mut written = 0;
    for &Relocation { offset, size, target, addend, .. } in &section.relocations {
        write_bytes(out, &section.bytes()[written..offset])?;
        let value = match target {
            RelocationTarget::Symbol(number) => format!("{}{addend:+}", name_of(GlobalId::from_u32(number as u32))),
            RelocationTarget::Section(SectionId::DebugStr) => format!(".Linfo_string{addend}"),
            RelocationTarget::Section(id) => format!("{}{addend:+}", start_label(id)),
        };
        writeln!(out, "\t{}\t{value}", if size == 8 { ".quad" } else { ".long" })?;
        written = offset + usize::from(size);
    }
    write_bytes(out, &section.bytes()[written..])
}

fn write_bytes(out: &mut Formatter, bytes: &[u8]) -> Result {
    for line in bytes.chunks(BYTES_PER_LINE) {
        writeln!(out, "\t.byte\t{}", line.iter().map(u8::to_string).collect::<Vec<_>>().join(","))?;
    }
    Ok(())
}
