//! POSIX extended regular expressions, which checks are written in, turned into the `regex` crate's syntax.
//!
//! As in LLVM, `.` and `[^...]` never match a newline. Groups do not capture.

use std::fmt::Write;

const MAX_REPEAT: u32 = 255;
const CLASSES: [&str; 12] =
    ["alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "xdigit"];

type Translated<T> = Result<T, &'static str>;

fn take(text: &mut &str) -> Option<char> {
    let mut characters = text.chars();
    characters.next().inspect(|_| *text = characters.as_str())
}

pub(crate) fn eat(text: &mut &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

fn literal(out: &mut String, character: char) {
    _ = write!(out, "\\x{{{:x}}}", u32::from(character));
}

pub(crate) fn translate(mut text: &str) -> Translated<String> {
    const NO_OPERAND: &str = "a repetition has nothing to repeat";
    const EMPTY: &str = "an alternative is empty";
    let (mut out, mut depth) = (String::new(), 0usize);
    // Whether the alternative has anything in it yet, and whether its last item can be repeated.
    let (mut is_empty, mut can_repeat) = (true, false);
    while let Some(character) = take(&mut text) {
        let was_empty = std::mem::replace(&mut is_empty, false);
        let could_repeat = std::mem::replace(&mut can_repeat, true);
        let is_bound = character == '{' && text.starts_with(|next: char| next.is_ascii_digit());
        match character {
            '*' | '+' | '?' | '{' if character != '{' || is_bound => {
                could_repeat.then_some(()).ok_or(NO_OPERAND)?;
                out += &if is_bound { bound(&mut text)? } else { character.into() };
                can_repeat = false;
            }
            '(' if eat(&mut text, ")") => out += "(?:a{0})",
            '(' => {
                (depth, is_empty, can_repeat) = (depth + 1, true, false);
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
            '[' if eat(&mut text, "[:<:]]") => out += r"\b(?=\w)",
            '[' if eat(&mut text, "[:>:]]") => out += r"\b(?!\w)",
            '[' => bracket(&mut text, &mut out)?,
            '\\' => literal(&mut out, take(&mut text).ok_or("it ends in a backslash")?),
            _ => literal(&mut out, character),
        }
    }
    match (depth, is_empty) {
        (0, false) => Ok(out),
        (0, true) => Err(EMPTY),
        _ => Err("the parentheses are not balanced"),
    }
}

fn bound(text: &mut &str) -> Translated<String> {
    let (inside, rest) = text.split_once('}').ok_or("the braces are not balanced")?;
    *text = rest;
    let (least, most) = inside.split_once(',').unwrap_or((inside, inside));
    let count = |digits: &str| digits.parse::<u32>().ok().filter(|&count| count <= MAX_REPEAT);
    let is_valid = count(least).is_some() && (most.is_empty() || count(most) >= count(least));
    if is_valid { Ok(format!("{{{inside}}}")) } else { Err("a repetition's count is not valid") }
}

/// What follows a `[`. A backslash in it is a character like any other.
fn bracket(text: &mut &str, out: &mut String) -> Translated<()> {
    const UNBALANCED: &str = "the brackets are not balanced";
    *out += if eat(text, "^") { "[^\\n" } else { "[" };
    let mut is_first = true;
    while std::mem::take(&mut is_first) || !eat(text, "]") {
        if eat(text, "[:") {
            let (class, rest) = text.split_once(":]").ok_or(UNBALANCED)?;
            CLASSES.contains(&class).then_some(()).ok_or("there is no such class of characters")?;
            *text = rest;
            _ = write!(out, "[:{class}:]");
            continue;
        }
        let first = take(text).ok_or(UNBALANCED)?;
        literal(out, first);
        if !text.starts_with("-]") && eat(text, "-") {
            out.push('-');
            literal(out, take(text).filter(|&last| last >= first).ok_or("a range of characters is not valid")?);
        }
    }
    out.push(']');
    Ok(())
}
