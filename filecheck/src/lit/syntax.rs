//! The part of the shell's syntax that `RUN:` lines use: quotes, pipes, redirections, `&&`, `||` and `;`.

use crate::posix::eat;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stream {
    Output,
    Errors,
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Redirection {
    Read,
    Write(Stream),
    Append(Stream),
    ErrorsToOutput,
    OutputToErrors,
}

#[derive(Debug, Default)]
pub(super) struct Command {
    pub(super) words: Vec<String>,
    /// Each with its file, if it names one.
    pub(super) redirections: Vec<(Redirection, String)>,
}

#[derive(Debug, Default)]
pub(super) struct Pipeline {
    /// Runs only if whether the one before succeeded is this.
    pub(super) only_after: Option<bool>,
    pub(super) commands: Vec<Command>,
}

/// A longer operator comes before one that starts it.
const REDIRECTIONS: [(&str, Redirection); 12] = [
    ("2>&1", Redirection::ErrorsToOutput),
    ("1>&2", Redirection::OutputToErrors),
    (">&2", Redirection::OutputToErrors),
    ("2>>", Redirection::Append(Stream::Errors)),
    ("2>", Redirection::Write(Stream::Errors)),
    ("1>>", Redirection::Append(Stream::Output)),
    ("1>", Redirection::Write(Stream::Output)),
    ("&>", Redirection::Write(Stream::Both)),
    (">&", Redirection::Write(Stream::Both)),
    (">>", Redirection::Append(Stream::Output)),
    (">", Redirection::Write(Stream::Output)),
    ("<", Redirection::Read),
];
const CONNECTORS: [(&str, Option<bool>); 3] = [("&&", Some(true)), ("||", Some(false)), (";", None)];

pub(super) fn parse(mut text: &str) -> Result<Vec<Pipeline>, String> {
    let (mut pipelines, mut only_after) = (Vec::new(), None);
    while !text.trim().is_empty() || only_after.is_some() {
        let mut commands = vec![command(&mut text)?];
        while !text.starts_with("||") && eat(&mut text, "|") {
            commands.push(command(&mut text)?);
        }
        pipelines.push(Pipeline { only_after, commands });
        only_after = match CONNECTORS.iter().find(|row| eat(&mut text, row.0)) {
            Some(connector) => connector.1,
            None if text.is_empty() => None,
            None => return Err("running a command in the background is not supported".into()),
        };
    }
    Ok(pipelines)
}

fn command(text: &mut &str) -> Result<Command, String> {
    let mut command = Command::default();
    loop {
        *text = text.trim_start();
        if let Some(&(operator, redirection)) = REDIRECTIONS.iter().find(|row| eat(text, row.0)) {
            let file = match redirection {
                Redirection::ErrorsToOutput | Redirection::OutputToErrors => String::new(),
                _ => word(text)?.ok_or_else(|| format!("'{operator}' needs a file"))?,
            };
            command.redirections.push((redirection, file));
        } else if let Some(word) = word(text)? {
            command.words.push(word);
        } else {
            return if command.words.is_empty() { Err("a command is missing".into()) } else { Ok(command) };
        }
    }
}

fn word(text: &mut &str) -> Result<Option<String>, String> {
    let start = text.trim_start();
    let (mut characters, mut word, mut quote) = (start.chars(), String::new(), None);
    *text = start;
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, _) if character.is_whitespace() || "|&;<>".contains(character) => break,
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, '\\') => word.extend(characters.next()),
            (Some('"'), '\\') if characters.as_str().starts_with(['"', '\\']) => word.extend(characters.next()),
            _ => word.push(character),
        }
        *text = characters.as_str();
    }
    if quote.is_some() { Err("a quote is not closed".into()) } else { Ok((text.len() < start.len()).then_some(word)) }
}
