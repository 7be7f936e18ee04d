//! The text after a directive: fixed parts, `{{regular expressions}}` and `[[variables]]`.

use std::collections::{HashMap, HashSet};

use super::numeric::{Block, Format};
use crate::posix::{self, eat};

#[derive(Default)]
pub(super) struct Variables {
    pub(super) strings: HashMap<String, String>,
    /// A number that is too large is an error only where it is used.
    pub(super) numbers: HashMap<String, Result<i128, String>>,
    /// Each numeric variable's format, and the line that defined it last.
    pub(super) declared_numbers: HashMap<String, (Format, Option<usize>)>,
    declared_strings: HashSet<String>,
}

/// Takes a name, with its `$` or `@`.
pub(super) fn variable_name<'a>(text: &mut &'a str) -> Option<&'a str> {
    let bare = text.strip_prefix(['$', '@']).unwrap_or(text);
    let length = bare.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    (length > 0 && !bare.starts_with(|first: char| first.is_ascii_digit())).then_some(())?;
    let (name, rest) = text.split_at(text.len() - bare.len() + length);
    *text = rest;
    Some(name)
}

fn check_name(name: &str) -> Result<(), String> {
    let is_valid = variable_name(&mut &*name) == Some(name) && !name.starts_with('@');
    if is_valid { Ok(()) } else { Err(format!("'{name}' is not a valid name for a variable")) }
}

impl Variables {
    pub(super) fn declare_number(&mut self, name: &str, format: Format, line: Option<usize>) -> Result<(), String> {
        check_name(name)?;
        match self.declared_numbers.insert(name.into(), (format, line)) {
            _ if self.declared_strings.contains(name) => Err(format!("'{name}' is already a string variable")),
            Some((earlier, _)) if earlier != format => Err(format!("'{name}' was defined with another format")),
            _ => Ok(()),
        }
    }

    fn declare_string(&mut self, name: &str) -> Result<(), String> {
        check_name(name)?;
        self.declared_strings.insert(name.into());
        if self.declared_numbers.contains_key(name) {
            Err(format!("'{name}' is already a numeric variable"))
        } else {
            Ok(())
        }
    }

    /// A `-D` option.
    pub(super) fn define(&mut self, definition: &str) -> Result<(), String> {
        let (name, value) = definition.split_once('=').ok_or("it has no '='")?;
        if let Some(name) = name.strip_prefix('#') {
            let block = Block::parse(&format!("{name}:{value}"), None, self)?;
            let (name, expression) = block.defines.zip(block.expression).ok_or("it has no value")?;
            self.numbers.insert(name, Ok(expression.evaluate(self)?));
        } else {
            self.declare_string(name)?;
            self.strings.insert(name.into(), value.into());
        }
        Ok(())
    }

    pub(super) fn forget_locals(&mut self) {
        self.strings.retain(|name, _| name.starts_with('$'));
        self.numbers.retain(|name, _| name.starts_with('$'));
    }
}

#[derive(Clone)]
pub(super) enum Piece {
    Text(String),
    /// In the `regex` crate's syntax.
    Regex(String),
    /// A name and a regular expression.
    Define(String, String),
    Use(String),
    /// With the text that it was written as.
    Number(Block, String),
}

/// On failure, gives the offset in `text` and the message.
pub(super) fn parse(text: &str, line: Option<usize>, variables: &mut Variables) -> Result<Vec<Piece>, (usize, String)> {
    let (mut rest, mut pieces) = (text, Vec::new());
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        pieces.push(piece(&mut rest, line, variables).map_err(|message| (offset, message))?);
    }
    Ok(pieces)
}

fn regex(text: &str) -> Result<String, String> {
    posix::translate(text).map_err(|why| format!("invalid regex: {why}"))
}

fn piece(text: &mut &str, line: Option<usize>, variables: &mut Variables) -> Result<Piece, String> {
    if eat(text, "{{") {
        let (inside, rest) = text.split_once("}}").ok_or("'{{' has no '}}'")?;
        *text = rest;
        return regex(inside).map(Piece::Regex);
    }
    if !text.starts_with("[[[") && eat(text, "[[") {
        let (inside, rest) = text.split_at(variable_end(text)?);
        *text = &rest[2..];
        return variable(inside, line, variables);
    }
    let opens = text.as_bytes().windows(2).skip(1).position(|pair| pair == b"{{" || pair == b"[[");
    let (fixed, rest) = text.split_at(opens.map_or(text.len(), |before| before + 1));
    *text = rest;
    Ok(Piece::Text(fixed.into()))
}

/// The first `]]` that closes no bracket of a regular expression.
fn variable_end(text: &str) -> Result<usize, String> {
    let (bytes, mut offset, mut depth) = (text.as_bytes(), 0, 0usize);
    while let Some(&byte) = bytes.get(offset) {
        match byte {
            b']' if depth == 0 && bytes.get(offset + 1) == Some(&b']') => return Ok(offset),
            b']' => depth = depth.checked_sub(1).ok_or("a ']' in a variable closes nothing")?,
            b'[' => depth += 1,
            b'\\' => offset += 1,
            _ => {}
        }
        offset += 1;
    }
    Err("'[[' has no ']]'".into())
}

fn variable(text: &str, line: Option<usize>, variables: &mut Variables) -> Result<Piece, String> {
    let is_line_offset = |rest: &str| {
        rest.is_empty() || rest.starts_with(['+', '-']) && rest[1..].bytes().all(|byte| byte.is_ascii_digit())
    };
    let old_form = text.strip_prefix("@LINE").is_some_and(is_line_offset).then_some(text);
    if let Some(numeric) = text.strip_prefix('#').or(old_form) {
        return Block::parse(numeric, line, variables).map(|block| Piece::Number(block, numeric.into()));
    }
    match text.split_once(':') {
        Some((name, "")) => variables.declare_string(name).map(|()| Piece::Define(name.into(), String::new())),
        Some((name, body)) => {
            variables.declare_string(name).and_then(|()| Ok(Piece::Define(name.into(), regex(body)?)))
        }
        None => check_name(text).map(|()| Piece::Use(text.into())),
    }
}
