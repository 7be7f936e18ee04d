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
    /// The redirections, each with the name of its file, which is empty if it joins two streams.
    pub(super) redirections: Vec<(Redirection, String)>,
}

/// When a pipeline runs, by the operator before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Condition {
    /// It is the first, or follows `;`.
    Always,
    /// It follows `&&`.
    AfterSuccess,
    /// It follows `||`.
    AfterFailure,
}

impl Condition {
    pub(super) fn allows(self, previous_succeeded: bool) -> bool {
        match self {
            Self::Always => true,
            Self::AfterSuccess => previous_succeeded,
            Self::AfterFailure => !previous_succeeded,
        }
    }
}

#[derive(Debug)]
pub(super) struct Pipeline {
    pub(super) condition: Condition,
    pub(super) commands: Vec<Command>,
}

/// The redirection operators. An operator comes before any other that is a prefix of it.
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
const CONNECTORS: [(&str, Condition); 3] =
    [("&&", Condition::AfterSuccess), ("||", Condition::AfterFailure), (";", Condition::Always)];

pub(super) fn parse(mut text: &str) -> Result<Vec<Pipeline>, String> {
    let mut pipelines = Vec::new();
    let mut condition = Condition::Always;
    while !text.trim().is_empty() || condition != Condition::Always {
        let mut commands = vec![command(&mut text)?];
        while !text.starts_with("||") && eat(&mut text, "|") {
            commands.push(command(&mut text)?);
        }
        pipelines.push(Pipeline { condition, commands });
        condition = match CONNECTORS.iter().find(|(operator, _)| eat(&mut text, operator)) {
            Some(&(_, next)) => next,
            None if text.is_empty() => Condition::Always,
            None => return Err("running a command in the background is not supported".into()),
        };
    }
    Ok(pipelines)
}

fn command(text: &mut &str) -> Result<Command, String> {
    let mut command = Command::default();
    loop {
        *text = text.trim_start();
        if let Some(&(operator, redirection)) = REDIRECTIONS.iter().find(|(operator, _)| eat(text, operator)) {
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
    let mut characters = start.chars();
    let mut word = String::new();
    let mut quote = None;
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
