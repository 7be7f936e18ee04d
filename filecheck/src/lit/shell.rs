//! Runs the lines of one test, in a folder of its own that goes away afterwards.
//!
//! The commands of a pipeline run in turn, joined by files. A pipeline fails if any of its commands does.

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use super::Configuration;
use super::script::RunLine;
use super::syntax::{self, Command, Redirection, Stream};

/// How much of a line's output the log keeps.
const MAX_LOGGED_BYTES: u64 = 1 << 16;

pub(super) struct Shell<'a> {
    configuration: &'a Configuration,
    /// A longer name comes before one that starts it.
    paths: Vec<(&'static str, String)>,
    folder: PathBuf,
    /// A value to set, or none to remove the variable.
    environment: Vec<(String, Option<String>)>,
    pub(super) log: String,
    _scratch: tempfile::TempDir,
}

struct Streams {
    input: Option<File>,
    output: File,
    errors: File,
}

/// Which results of a command count as success, after its `not`s.
#[derive(Clone, Copy)]
enum Wanted {
    Success,
    Failure,
    Crash,
}

impl Wanted {
    fn accepts(self, status: ExitStatus) -> bool {
        /// What a Rust program exits with when it panics.
        const PANIC: i32 = 101;
        let has_crashed = status.code().is_none_or(|code| code == PANIC);
        match self {
            Wanted::Success => status.success(),
            Wanted::Failure => !status.success() && !has_crashed,
            Wanted::Crash => has_crashed,
        }
    }
}

fn contents(mut file: File, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limit).read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into())
}

impl<'a> Shell<'a> {
    pub(super) fn new(test: &Path, configuration: &'a Configuration) -> io::Result<Shell<'a>> {
        let (test, scratch) = (std::path::absolute(test)?, tempfile::tempdir()?);
        let name = test.file_name().unwrap_or_default();
        let (home, temporary) = (test.parent().unwrap_or(&test), scratch.path().join(name).with_added_extension("tmp"));
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut paths = vec![("%%", "%".into()), ("%basename_t", text(name.as_ref()))];
        paths.push(("%{pathsep}", if cfg!(windows) { ";" } else { ":" }.into()));
        let places = [&test, home, home, &temporary, scratch.path()];
        paths.extend(["%s", "%S", "%p", "%t", "%T"].into_iter().zip(places.map(text)));
        let with_slashes = places.map(|path| text(path).replace(std::path::MAIN_SEPARATOR, "/"));
        paths.extend(["%/s", "%/S", "%/p", "%/t", "%/T"].into_iter().zip(with_slashes));
        let folder = scratch.path().into();
        Ok(Shell { configuration, paths, folder, environment: Vec::new(), log: String::new(), _scratch: scratch })
    }

    fn expand(&self, mut word: &str) -> String {
        let mut expanded = String::new();
        while let Some(start) = word.find('%') {
            let found = self.paths.iter().find(|path| word[start..].starts_with(path.0));
            let (name, value) = found.map_or(("%", "%"), |path| (path.0, path.1.as_str()));
            expanded.extend([&word[..start], value]);
            word = &word[start + name.len()..];
        }
        expanded + word
    }

    /// Whether the line succeeds. The error is for one that is malformed.
    pub(super) fn run_line(&mut self, line: &RunLine) -> Result<bool, String> {
        let at_line = |why: String| format!("line {}: {why}", line.number);
        self.log += &format!("RUN at line {}: {}\n", line.number, self.expand(&line.text));
        let mut succeeds = true;
        for pipeline in syntax::parse(&line.text).map_err(at_line)? {
            if pipeline.only_after.is_none_or(|wanted| wanted == succeeds) {
                let output;
                (succeeds, output) =
                    self.pipe(&pipeline.commands, MAX_LOGGED_BYTES).map_err(|error| at_line(error.to_string()))?;
                self.log += &output;
            }
        }
        Ok(succeeds)
    }

    /// Whether all the commands succeed, and up to `limit` bytes of the last one's output.
    pub(super) fn pipe(&mut self, commands: &[Command], limit: u64) -> io::Result<(bool, String)> {
        let (mut succeeds, mut input) = (true, None);
        for command in commands {
            let (mut output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
            let streams = Streams { input, output: output.try_clone()?, errors: errors.try_clone()? };
            let result = self.redirect(command, streams).and_then(|streams| self.execute(command, streams));
            self.log += &contents(errors, MAX_LOGGED_BYTES)?;
            if let Err(why) = result {
                self.log += &format!("error: {}: {why}\n", command.words[0]);
                succeeds = false;
            }
            output.rewind()?;
            input = Some(output);
        }
        Ok((succeeds, input.map_or(Ok(String::new()), |output| contents(output, limit))?))
    }

    fn redirect(&self, command: &Command, mut streams: Streams) -> io::Result<Streams> {
        for (redirection, name) in &command.redirections {
            let path = self.folder.join(self.expand(name));
            let open = |options: &mut OpenOptions| match name.as_str() {
                "/dev/null" => tempfile::tempfile(),
                _ => options
                    .open(&path)
                    .map_err(|error| io::Error::other(format!("cannot open {}: {error}", path.display()))),
            };
            match *redirection {
                Redirection::Read => streams.input = Some(open(File::options().read(true))?),
                Redirection::ErrorsToOutput => streams.errors = streams.output.try_clone()?,
                Redirection::OutputToErrors => streams.output = streams.errors.try_clone()?,
                Redirection::Write(stream) | Redirection::Append(stream) => {
                    let appends = matches!(redirection, Redirection::Append(_));
                    let file = open(File::options().create(true).write(true).append(appends).truncate(!appends))?;
                    if stream != Stream::Errors {
                        streams.output = file.try_clone()?;
                    }
                    if stream != Stream::Output {
                        streams.errors = file;
                    }
                }
            }
        }
        Ok(streams)
    }

    /// The error says why the command counts as failed.
    fn execute(&mut self, command: &Command, streams: Streams) -> io::Result<()> {
        let expanded: Vec<String> = command.words.iter().map(|word| self.expand(word)).collect();
        let words: Vec<&str> = expanded.iter().map(String::as_str).collect();
        let (mut words, mut wanted, mut environment) = (&words[..], Wanted::Success, self.environment.clone());
        let assignment =
            |word: &str| word.split_once('=').map(|(name, value)| (name.to_owned(), Some(value.to_owned())));
        loop {
            words = match words {
                ["not", "--crash", rest @ ..] => {
                    wanted = Wanted::Crash;
                    rest
                }
                ["not" | "!", rest @ ..] => {
                    wanted = if let Wanted::Success = wanted { Wanted::Failure } else { Wanted::Success };
                    rest
                }
                ["-u", name, rest @ ..] => {
                    environment.push((name.to_string(), None));
                    rest
                }
                [word, rest @ ..] if *word == "env" || word.contains('=') && !word.starts_with(['/', '.']) => {
                    environment.extend(assignment(word));
                    rest
                }
                _ => break,
            };
        }
        match words {
            [] => return Err(io::Error::other("it needs a command")),
            [":", ..] => {}
            ["export", assignments @ ..] => {
                self.environment.extend(assignments.iter().filter_map(|word| assignment(word)))
            }
            ["cd", folder] => self.folder = self.folder.join(folder).canonicalize()?,
            [program, arguments @ ..] => {
                let status = self.spawn(program, arguments, &environment, streams)?;
                return if wanted.accepts(status) { Ok(()) } else { Err(io::Error::other(status.to_string())) };
            }
        }
        Ok(())
    }

    fn spawn(
        &self,
        program: &str,
        arguments: &[&str],
        environment: &[(String, Option<String>)],
        streams: Streams,
    ) -> io::Result<ExitStatus> {
        let own: [OsString; 1] =
            [if program.contains('/') { self.folder.join(program).into() } else { program.into() }];
        let tool = self.configuration.tools.iter().rfind(|tool| tool.0 == program).map_or(&own[..], |tool| &tool.1);
        let mut process = std::process::Command::new(&tool[0]);
        process.args(&tool[1..]).args(arguments).current_dir(&self.folder);
        for (name, value) in environment {
            match value {
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
        process.stdin(streams.input.map_or(Stdio::null(), Stdio::from)).stdout(streams.output).stderr(streams.errors);
        process.status().map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))
    }
}
