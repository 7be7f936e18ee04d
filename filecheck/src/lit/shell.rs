//! Runs the `RUN:` lines of one test in a temporary folder.
//!
//! The commands of a pipeline run in turn, joined by files. A pipeline fails if any of its commands does.

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Instant;

use wait_timeout::ChildExt;

use super::Configuration;
use super::script::RunLine;
use super::syntax::{self, Command, Redirection, Stream};

/// How much of a line's output the log keeps.
const MAX_LOGGED_BYTES: u64 = 1 << 16;

pub(super) struct Shell<'a> {
    configuration: &'a Configuration,
    /// `%s`, `%t` and the like, each with its value. A name comes before any other that is a prefix of it.
    path_substitutions: Vec<(&'static str, String)>,
    /// The current working directory.
    folder: PathBuf,
    /// The changes to the environment. `None` removes the variable.
    environment: Vec<(String, Option<String>)>,
    pub(super) log: String,
    start: Instant,
    pub(super) has_timed_out: bool,
    /// The temporary folder, which is deleted when the shell is dropped.
    _scratch: tempfile::TempDir,
}

struct Streams {
    input: Option<File>,
    output: File,
    errors: File,
}

/// Which exit statuses count as success, once the command's leading `not`s are applied.
#[derive(Clone, Copy)]
enum Expectation {
    Success,
    Failure,
    Crash,
}

impl Expectation {
    fn accepts(self, status: ExitStatus) -> bool {
        /// What a Rust program exits with when it panics.
        const PANIC: i32 = 101;
        let has_crashed = status.code().is_none_or(|code| code == PANIC);
        match self {
            Expectation::Success => status.success(),
            Expectation::Failure => !status.success() && !has_crashed,
            Expectation::Crash => has_crashed,
        }
    }
}

/// The first `limit` bytes of a file, as text.
fn contents(mut file: File, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limit).read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into())
}

impl<'a> Shell<'a> {
    pub(super) fn new(test: &Path, configuration: &'a Configuration) -> io::Result<Shell<'a>> {
        let test = std::path::absolute(test)?;
        let scratch = tempfile::tempdir()?;
        let name = test.file_name().unwrap_or_default();
        let test_folder = test.parent().unwrap_or(&test);
        let temporary = scratch.path().join(name).with_added_extension("tmp");
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut path_substitutions = vec![("%%", "%".into()), ("%basename_t", text(name.as_ref()))];
        path_substitutions.push(("%{pathsep}", if cfg!(windows) { ";" } else { ":" }.into()));
        let paths = [&test, test_folder, test_folder, &temporary, scratch.path()];
        path_substitutions.extend(["%s", "%S", "%p", "%t", "%T"].into_iter().zip(paths.map(text)));
        let with_slashes = paths.map(|path| text(path).replace(std::path::MAIN_SEPARATOR, "/"));
        path_substitutions.extend(["%/s", "%/S", "%/p", "%/t", "%/T"].into_iter().zip(with_slashes));
        let folder = scratch.path().into();
        Ok(Shell {
            configuration,
            path_substitutions,
            folder,
            environment: Vec::new(),
            log: String::new(),
            start: Instant::now(),
            has_timed_out: false,
            _scratch: scratch,
        })
    }

    /// Replaces `%s`, `%t` and the other path substitutions.
    fn expand(&self, mut word: &str) -> String {
        let mut expanded = String::new();
        while let Some(start) = word.find('%') {
            let found = self.path_substitutions.iter().find(|(name, _)| word[start..].starts_with(name));
            let (name, value) = found.map_or(("%", "%"), |(name, value)| (name, value.as_str()));
            expanded.extend([&word[..start], value]);
            word = &word[start + name.len()..];
        }
        expanded + word
    }

    /// Runs a line, and returns whether it succeeded. A malformed line is an error.
    pub(super) fn run_line(&mut self, line: &RunLine) -> Result<bool, String> {
        let at_line = |cause: String| format!("line {}: {cause}", line.number);
        self.log += &format!("RUN at line {}: {}\n", line.number, self.expand(&line.text));
        let mut succeeds = true;
        for pipeline in syntax::parse(&line.text).map_err(at_line)? {
            if pipeline.condition.allows(succeeds) {
                let output;
                (succeeds, output) =
                    self.pipe(&pipeline.commands, MAX_LOGGED_BYTES).map_err(|error| at_line(error.to_string()))?;
                self.log += &output;
            }
        }
        Ok(succeeds)
    }

    /// Runs a pipeline. Returns whether all its commands succeeded, and up to `limit` bytes of the last one's output.
    pub(super) fn pipe(&mut self, commands: &[Command], limit: u64) -> io::Result<(bool, String)> {
        let (mut succeeds, mut input) = (true, None);
        for command in commands {
            let mut output = tempfile::tempfile()?;
            let errors = tempfile::tempfile()?;
            let streams = Streams { input, output: output.try_clone()?, errors: errors.try_clone()? };
            let result = self.redirect(command, streams).and_then(|streams| self.execute(command, streams));
            self.log += &contents(errors, MAX_LOGGED_BYTES)?;
            if let Err(cause) = result {
                self.log += &format!("error: {}: {cause}\n", command.words[0]);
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

    /// Runs one command. If it counts as failed, the error says why.
    fn execute(&mut self, command: &Command, streams: Streams) -> io::Result<()> {
        let expanded: Vec<String> = command.words.iter().map(|word| self.expand(word)).collect();
        let words: Vec<&str> = expanded.iter().map(String::as_str).collect();
        let mut words = &words[..];
        let mut expectation = Expectation::Success;
        let mut environment = self.environment.clone();
        let assignment =
            |word: &str| word.split_once('=').map(|(name, value)| (name.to_owned(), Some(value.to_owned())));
        loop {
            words = match words {
                ["not", "--crash", rest @ ..] => {
                    expectation = Expectation::Crash;
                    rest
                }
                ["not" | "!", rest @ ..] => {
                    expectation = if let Expectation::Success = expectation {
                        Expectation::Failure
                    } else {
                        Expectation::Success
                    };
                    rest
                }
                // This is the option of `env` that removes a variable.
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
                return if expectation.accepts(status) { Ok(()) } else { Err(io::Error::other(status.to_string())) };
            }
        }
        Ok(())
    }

    fn spawn(
        &mut self,
        program: &str,
        arguments: &[&str],
        environment: &[(String, Option<String>)],
        streams: Streams,
    ) -> io::Result<ExitStatus> {
        let plain_program: [OsString; 1] =
            [if program.contains('/') { self.folder.join(program).into() } else { program.into() }];
        let configured = self.configuration.tools.iter().rfind(|(name, _)| name == program);
        let tool = configured.map_or(&plain_program[..], |(_, tool)| tool);
        let mut process = std::process::Command::new(&tool[0]);
        process.args(&tool[1..]).args(arguments).current_dir(&self.folder);
        for (name, value) in environment {
            match value {
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
        process.stdin(streams.input.map_or(Stdio::null(), Stdio::from)).stdout(streams.output).stderr(streams.errors);
        let mut child = process.spawn().map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?;
        let Some(limit) = self.configuration.time_limit else { return child.wait() };
        if let Some(status) = child.wait_timeout(limit.saturating_sub(self.start.elapsed()))? {
            return Ok(status);
        }
        self.has_timed_out = true;
        child.kill()?;
        child.wait()?;
        Err(io::Error::other(format!("the test has taken more than {} s", limit.as_secs_f64())))
    }
}
