//! Parses the pattern of a directive into fixed text, `{{regular expressions}}` and `[[variables]]`.

use super::numeric::NumericBlock;
use super::variables::{Variables, check_name};
use crate::posix::{self, eat};

#[derive(Clone)]
pub(super) enum Piece {
    Text(String),
    /// A regular expression, already in the syntax of the `regex` crate.
    Regex(String),
    /// `[[name:regex]]`, which defines a string variable.
    Define(String, String),
    /// `[[name]]`, which uses a string variable.
    Use(String),
    /// `[[#...]]`, with its text for messages.
    Number(NumericBlock, String),
}

/// Parses a pattern. An error comes with its offset in `text`.
pub(super) fn parse(text: &str, line: Option<usize>, variables: &mut Variables) -> Result<Vec<Piece>, (usize, String)> {
    let (mut rest, mut pieces) = (text, Vec::new());
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        pieces.push(piece(&mut rest, line, variables).map_err(|message| (offset, message))?);
    }
    Ok(pieces)
}

fn regex(text: &str) -> Result<String, String> {
    posix::translate(text).map_err(|cause| format!("invalid regex: {cause}"))
}

fn piece(text: &mut &str, line: Option<usize>, variables: &mut Variables) -> Result<Piece, String> {
    if eat(text, "{{") {
        let (inside, rest) = text.split_once("}}").ok_or("'{{' has no '}}'")?;
        *text = rest;
        return regex(inside).map(Piece::Regex);
    }
    // In `[[[`, the first bracket is fixed text and the variable starts after it.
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

/// The offset of the `]]` that ends a variable. Brackets in the variable's regular expression are skipped.
fn variable_end(text: &str) -> Result<usize, String> {
    let bytes = text.as_bytes();
    let mut offset = 0;
    let mut depth = 0usize;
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
    // `[[@LINE+1]]` is the older spelling of `[[#@LINE+1]]`.
    let legacy_form = text.strip_prefix("@LINE").is_some_and(is_line_offset).then_some(text);
    if let Some(numeric) = text.strip_prefix('#').or(legacy_form) {
        return NumericBlock::parse(numeric, line, variables).map(|block| Piece::Number(block, numeric.into()));
    }
    match text.split_once(':') {
        Some((name, body)) => {
            variables.declare_string(name)?;
            let body = if body.is_empty() { String::new() } else { regex(body)? };
            Ok(Piece::Define(name.into(), body))
        }
        None => check_name(text).map(|()| Piece::Use(text.into())),
    }
}

/// Defines a variable from a `-D` option: `NAME=text`, or `#NAME=expression`.
pub(super) fn define_variable(definition: &str, variables: &mut Variables) -> Result<(), String> {
    let (name, value) = definition.split_once('=').ok_or("it has no '='")?;
    if let Some(name) = name.strip_prefix('#') {
        let block = NumericBlock::parse(&format!("{name}:{value}"), None, variables)?;
        let (name, expression) = block.defines.zip(block.expression).ok_or("it has no value")?;
        variables.numbers.insert(name, Ok(expression.evaluate(variables)?));
    } else {
        variables.declare_string(name)?;
        variables.strings.insert(name.into(), value.into());
    }
    Ok(())
}
