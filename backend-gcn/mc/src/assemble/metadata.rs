//! Reads the directives that hold HSA's metadata and PAL's.

use rmpv::Value;
use wavesmith_isa::metadata::{Metadata, PalMetadata};
use wavesmith_isa::parse::{Cursor, Expression, Scope};
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::Result;

const MAX_NESTING: usize = 16;

/// Reads from after `.amdgpu_metadata` to after its end.
pub fn read_block(cursor: &mut Cursor) -> Result<Vec<u8>> {
    let start = *cursor;
    let bytes = read_yaml(cursor, ".end_amdgpu_metadata")?;
    Metadata::from_message_pack(&bytes).or_else(|cause| start.error(cause.to_string()))?;
    Ok(bytes)
}

/// Reads from after `.amdgpu_pal_metadata` to after its end.
pub fn read_pal_block(cursor: &mut Cursor) -> Result<PalMetadata> {
    let start = *cursor;
    let metadata = PalMetadata::from_message_pack(&read_yaml(cursor, ".end_amdgpu_pal_metadata")?);
    let metadata = metadata.and_then(PalMetadata::with_numbered_registers);
    metadata
        .map_or_else(|| start.error("PAL's metadata is a map, and the keys of its registers start with numbers"), Ok)
}

/// Reads the registers and values after `.amd_amdgpu_pal_metadata`.
pub fn read_pal_pairs(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<PalMetadata> {
    let mut metadata = PalMetadata::of_pairs();
    while !cursor.is_at_end_of_line() {
        let register = Expression::constant(cursor, scope)?;
        if !cursor.eat(",") {
            return cursor.error("expected the register's value");
        }
        metadata.set_bits(register as u32, Expression::constant(cursor, scope)? as u32);
        cursor.eat(",");
    }
    Ok(metadata)
}

/// Converts the YAML up to the directive `end` to MessagePack.
fn read_yaml(cursor: &mut Cursor, end: &str) -> Result<Vec<u8>> {
    let start = *cursor;
    let mut text = String::new();
    // The lines keep their indents, and lose the assembler's comments.
    while !cursor.eat(end) {
        text.push_str(&cursor.take_statement());
        let Some(line) = cursor.rest().strip_prefix('\n') else { return start.error(format!("{end} is missing")) };
        text.push('\n');
        text.push_str(&line[..line.len() - line.trim_start_matches([' ', '\t']).len()]);
        cursor.advance(1);
    }
    let mut bytes = Vec::new();
    let tree = tree_of(text.trim_end()).or_else(|cause| start.error(format!("in the metadata: {cause}")))?;
    rmpv::encode::write_value(&mut bytes, &tree).or_else(|cause| start.error(cause.to_string()))?;
    Ok(bytes)
}

/// Parses YAML into a tree. It works from the parser's events, so that deep nesting and aliases cannot exhaust the
/// stack or memory.
fn tree_of(text: &str) -> std::result::Result<Value, String> {
    let mut parser = Parser::new_from_str(text);
    let mut open: Vec<Vec<Value>> = vec![Vec::new()];
    loop {
        let value = match parser.next_token().map_err(|fault| fault.to_string())?.0 {
            Event::StreamEnd | Event::DocumentEnd => {
                return open.concat().pop().ok_or_else(|| "it is empty".to_owned());
            }
            Event::Alias(_) => return Err("an alias is not supported".to_owned()),
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() > MAX_NESTING => {
                return Err(format!("nesting more than {MAX_NESTING} deep is not supported"));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceEnd => Value::Array(open.pop().unwrap_or_default()),
            Event::MappingEnd => {
                let items = open.pop().unwrap_or_default();
                let mut entries: Vec<_> =
                    items.as_chunks().0.iter().map(|[key, value]| (key.clone(), value.clone())).collect();
                entries.sort_by(|a, b| a.0.as_str().cmp(&b.0.as_str()));
                Value::Map(entries)
            }
            Event::Scalar(text, TScalarStyle::Plain, _, None) => match yaml_rust2::Yaml::from_str(&text) {
                yaml_rust2::Yaml::Integer(number) => number.into(),
                yaml_rust2::Yaml::Boolean(truth) => truth.into(),
                // A hash may be too great for a signed number.
                _ if let Some(Ok(number)) = text.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16)) => {
                    number.into()
                }
                _ => text.into(),
            },
            Event::Scalar(text, ..) => text.into(),
            _ => continue,
        };
        if let Some(items) = open.last_mut() {
            items.push(value);
        }
    }
}
