//! Converts the YAML of an `.amdgpu_metadata` block to MessagePack.

use rmpv::Value;
use wavesmith_isa::metadata::Metadata;
use wavesmith_isa::parse::Cursor;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::Result;

const END: &str = ".end_amdgpu_metadata";
const MAX_NESTING: usize = 16;

/// Reads from after `.amdgpu_metadata` to after its end.
pub fn read_block(cursor: &mut Cursor) -> Result<Vec<u8>> {
    let start = *cursor;
    let mut text = String::new();
    // The lines keep their indents, and lose the assembler's comments.
    while !cursor.eat(END) {
        text.push_str(&cursor.take_statement());
        let Some(line) = cursor.rest().strip_prefix('\n') else { return start.error(format!("{END} is missing")) };
        text.push('\n');
        text.push_str(&line[..line.len() - line.trim_start_matches([' ', '\t']).len()]);
        cursor.advance(1);
    }
    let mut bytes = Vec::new();
    let tree = tree_of(text.trim_end()).or_else(|cause| start.error(format!("in the metadata: {cause}")))?;
    rmpv::encode::write_value(&mut bytes, &tree).or_else(|cause| start.error(cause.to_string()))?;
    Metadata::from_message_pack(&bytes).or_else(|cause| start.error(cause.to_string()))?;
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
