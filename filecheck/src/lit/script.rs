//! Parses the lit directives of a test file.
//!
//! The substitutions that stand for paths are left to the shell. It makes them after it has split the words, so that a
//! path stays one word whatever is in it.

use std::collections::HashSet;

use super::Configuration;
use super::condition::evaluate;

const KEYWORDS: [&str; 7] = ["RUN:", "XFAIL:", "REQUIRES:", "UNSUPPORTED:", "REDEFINE:", "DEFINE:", "END."];
/// The limit on an expanded line. Substitutions that use each other can double its length at each step.
const MAX_LINE_BYTES: usize = 1 << 20;

pub(super) struct RunLine {
    pub(super) number: usize,
    pub(super) text: String,
}

#[derive(Default)]
pub(super) struct Script {
    pub(super) lines: Vec<RunLine>,
    /// The reason why the test does not apply here, if it does not.
    pub(super) unsupported: Option<String>,
    pub(super) expects_failure: bool,
}

struct Directive {
    line_number: usize,
    keyword: &'static str,
    text: String,
}

/// The directives of a test. A line that ends in a backslash is joined with the next.
fn directives(source: &str) -> Result<Vec<Directive>, String> {
    let mut directives: Vec<Directive> = Vec::new();
    let is_outside_word = |character: char| !character.is_ascii_alphanumeric() && character != '_' && character != '-';
    let prefix_lists = source.split("check-prefix").skip(1).filter_map(|rest| rest.lines().next());
    let prefixes: HashSet<&str> = prefix_lists.flat_map(|list| list.split(is_outside_word)).collect();
    for (number, line) in (1..).zip(source.lines().flat_map(|line| line.split('\r'))) {
        let found = KEYWORDS.iter().filter_map(|&keyword| Some((line.find(keyword)?, keyword))).min();
        let Some((start, keyword)) = found else { continue };
        // A prefix of FileCheck, such as `OVERRUN`, may end in a keyword.
        let word = line[..start + keyword.len() - 1].rsplit(is_outside_word).next().unwrap_or_default();
        if word.len() >= keyword.len() && prefixes.contains(word) {
            continue;
        }
        let text = expand_line_numbers(line[start + keyword.len()..].trim(), number);
        match directives.last_mut().filter(|last| last.text.ends_with('\\')) {
            _ if keyword == "END." && text.is_empty() => break,
            _ if keyword == "END." => {}
            Some(last) if last.keyword == keyword => {
                let without_backslash = &last.text[..last.text.len() - 1];
                last.text = format!("{} {text}", without_backslash.trim_end());
            }
            _ => directives.push(Directive { line_number: number, keyword, text }),
        }
    }
    match directives.iter().find(|directive| directive.text.ends_with('\\')) {
        Some(Directive { line_number, keyword, .. }) => {
            Err(format!("line {line_number}: a '{keyword}' ends in '\\', but none continues it"))
        }
        None => Ok(directives),
    }
}

/// Expands `%(line)`, `%(line+N)` and `%(line-N)`.
fn expand_line_numbers(text: &str, number: usize) -> String {
    let mut parts = text.split("%(line");
    let first = parts.next().unwrap_or("").to_owned();
    parts.fold(first, |done, part| {
        let expanded = part.split_once(')').and_then(|(offset, rest)| {
            let offset = if offset.is_empty() { 0 } else { offset.replace(' ', "").parse().ok()? };
            Some(format!("{}{rest}", number.checked_add_signed(offset)?))
        });
        done + &expanded.unwrap_or_else(|| format!("%(line{part}"))
    })
}

/// Splits `%{ inside %} rest`, where the braces nest.
fn split_braced(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start().strip_prefix("%{")?;
    let mut depth = 0usize;
    for (offset, _) in text.match_indices('%') {
        match &text.as_bytes()[offset + 1..] {
            [b'{', b' ', ..] => depth += 1,
            [b'}', ..] if depth == 0 => return Some((&text[..offset], &text[offset + 2..])),
            [b'}', ..] => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Expands `%if condition %{ then %} %else %{ otherwise %}`.
fn expand_conditionals(mut text: String, features: &[String]) -> Result<String, String> {
    while let Some((before, rest)) = text.split_once("%if ") {
        let malformed = || "an '%if' needs '%{' and '%}'".to_owned();
        let (condition, rest) = rest.split_at(rest.find("%{").ok_or_else(malformed)?);
        let (then, rest) = split_braced(rest).ok_or_else(malformed)?;
        let (otherwise, rest) =
            rest.trim_start().strip_prefix("%else").map_or(Some(("", rest)), split_braced).ok_or_else(malformed)?;
        text = format!("{before}{}{rest}", if evaluate(condition, features)? { then } else { otherwise });
    }
    Ok(text)
}

impl Script {
    pub(super) fn parse(source: &str, configuration: &Configuration) -> Result<Script, String> {
        let mut script = Script::default();
        let mut substitutions = configuration.substitutions.clone();
        for Directive { line_number: number, keyword, text } in directives(source)? {
            let added = script.add(number, keyword, text, &mut substitutions, &configuration.features);
            added.map_err(|cause| format!("line {number}: {cause}"))?;
        }
        if script.lines.is_empty() { Err("the test has no 'RUN:' line".into()) } else { Ok(script) }
    }

    fn add(
        &mut self,
        number: usize,
        keyword: &str,
        mut text: String,
        substitutions: &mut Vec<(String, String)>,
        features: &[String],
    ) -> Result<(), String> {
        match keyword {
            "RUN:" => {
                // The newest substitution is applied first, so that a definition may use older ones.
                for (name, value) in substitutions.iter().rev() {
                    if text.matches(name).count().saturating_mul(value.len()) + text.len() > MAX_LINE_BYTES {
                        return Err(format!("the line expands to more than {MAX_LINE_BYTES} bytes"));
                    }
                    text = text.replace(name, value);
                }
                self.lines.push(RunLine { number, text: expand_conditionals(text, features)? });
            }
            "DEFINE:" | "REDEFINE:" => {
                let definition = text.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
                let definition = definition.filter(|(name, _)| name.starts_with("%{") && name.ends_with('}'));
                let (name, value) = definition.ok_or("expected '%{name} = value'")?;
                match (substitutions.iter_mut().find(|(known, _)| known == name), keyword) {
                    (None, "DEFINE:") => substitutions.push((name.into(), value.into())),
                    (Some((_, old_value)), "REDEFINE:") => *old_value = value.into(),
                    (None, _) => return Err(format!("'{name}' is not defined yet")),
                    (Some(_), _) => return Err(format!("'{name}' is already defined")),
                }
            }
            _ => {
                for condition in text.split(',').map(str::trim).filter(|condition| !condition.is_empty()) {
                    let is_true = (keyword == "XFAIL:" && condition == "*") || evaluate(condition, features)?;
                    match (keyword, is_true) {
                        ("XFAIL:", true) => self.expects_failure = true,
                        ("REQUIRES:", false) | ("UNSUPPORTED:", true) => {
                            self.unsupported = Some(format!("{keyword} {condition}"))
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }
}
