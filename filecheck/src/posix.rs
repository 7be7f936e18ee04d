//! Translates POSIX extended regular expressions, in which checks are written, to the syntax of the `regex` crate.
//!
//! As in LLVM, `.` and `[^...]` never match a newline. Groups do not capture.

use std::fmt::Write;

/// The greatest count in `{m,n}`, which is POSIX's `RE_DUP_MAX`.
const MAX_REPEAT: u32 = 255;
const CLASSES: [&str; 12] =
    ["alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "xdigit"];

type Translated<T> = Result<T, &'static str>;

fn next_char(text: &mut &str) -> Option<char> {
    let mut characters = text.chars();
    characters.next().inspect(|_| *text = characters.as_str())
}

/// Consumes `prefix` if `text` starts with it, and returns whether it did.
pub(crate) fn eat(text: &mut &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

fn push_literal(out: &mut String, character: char) {
    _ = write!(out, "\\x{{{:x}}}", u32::from(character));
}

pub(crate) fn translate(mut text: &str) -> Translated<String> {
    const NO_OPERAND: &str = "a repetition has nothing to repeat";
    const EMPTY: &str = "an alternative is empty";
    let (mut out, mut depth) = (String::new(), 0usize);
    // Whether the alternative has anything in it yet, and whether its last item can be repeated.
    let (mut is_empty, mut can_repeat) = (true, false);
    while let Some(character) = next_char(&mut text) {
        let was_empty = std::mem::replace(&mut is_empty, false);
        let could_repeat = std::mem::replace(&mut can_repeat, true);
        let is_bound = character == '{' && text.starts_with(|next: char| next.is_ascii_digit());
        match character {
            '*' | '+' | '?' | '{' if character != '{' || is_bound => {
                if !could_repeat {
                    return Err(NO_OPERAND);
                }
                out += &if is_bound { bound(&mut text)? } else { character.into() };
                can_repeat = false;
            }
            // An empty group becomes one that matches only the empty string, and that can be repeated.
            '(' if eat(&mut text, ")") => out += "(?:a{0})",
            '(' => {
                depth += 1;
                is_empty = true;
                can_repeat = false;
                out += "(?:";
            }
            '|' | ')' if was_empty => return Err(EMPTY),
            '|' => {
                (is_empty, can_repeat) = (true, false);
                out.push('|');
            }
            ')' => {
                depth = depth.checked_sub(1).ok_or("the parentheses are not balanced")?;
                out.push(')');
            }
            '^' | '$' | '.' => {
                can_repeat = character != '^';
                out.push(character);
            }
            // `[[:<:]]` and `[[:>:]]` match the start and the end of a word.
            '[' if eat(&mut text, "[:<:]]") => out += r"\b(?=\w)",
            '[' if eat(&mut text, "[:>:]]") => out += r"\b(?!\w)",
            '[' => bracket(&mut text, &mut out)?,
            '\\' => push_literal(&mut out, next_char(&mut text).ok_or("it ends in a backslash")?),
            _ => push_literal(&mut out, character),
        }
    }
    match (depth, is_empty) {
        (0, false) => Ok(out),
        (0, true) => Err(EMPTY),
        _ => Err("the parentheses are not balanced"),
    }
}

/// Translates what follows the `{` of a bounded repetition.
fn bound(text: &mut &str) -> Translated<String> {
    let (inside, rest) = text.split_once('}').ok_or("the braces are not balanced")?;
    *text = rest;
    let (min, max) = inside.split_once(',').unwrap_or((inside, inside));
    let count = |digits: &str| digits.parse::<u32>().ok().filter(|&count| count <= MAX_REPEAT);
    let is_valid = count(min).is_some() && (max.is_empty() || count(max) >= count(min));
    if is_valid { Ok(format!("{{{inside}}}")) } else { Err("a repetition's count is not valid") }
}

/// Translates what follows the `[` of a bracket expression, in which a backslash is an ordinary character.
fn bracket(text: &mut &str, out: &mut String) -> Translated<()> {
    const UNBALANCED: &str = "the brackets are not balanced";
    *out += if eat(text, "^") { "[^\\n" } else { "[" };
    // A `]` at the very start is a member, and does not close the bracket.
    let mut is_first = true;
    while std::mem::take(&mut is_first) || !eat(text, "]") {
        if eat(text, "[:") {
            let (class, rest) = text.split_once(":]").ok_or(UNBALANCED)?;
            if !CLASSES.contains(&class) {
                return Err("there is no such class of characters");
            }
            *text = rest;
            _ = write!(out, "[:{class}:]");
            continue;
        }
        let first = next_char(text).ok_or(UNBALANCED)?;
        push_literal(out, first);
        if !text.starts_with("-]") && eat(text, "-") {
            out.push('-');
            push_literal(
                out,
                next_char(text).filter(|&last| last >= first).ok_or("a range of characters is not valid")?,
            );
        }
    }
    out.push(']');
    Ok(())
}
