//! Writes a command's outputs without losing data. A file appears whole or not at all, keeps the mode of the one that
//! it replaces, and replaces neither another output nor an input of another kind.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::NamedTempFile;

use super::Failure;
use super::io::{cannot_write, is_standard_stream};

/// The most symbolic links that are followed, as on Linux.
const MAX_SYMBOLIC_LINKS: usize = 40;

/// What a file holds. An output may replace an input of its own kind, which is an edit in place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Ir,
    RawArray,
    NpyArray,
    /// Anything that no command edits in place.
    Other,
}

/// The files that a command has read.
#[derive(Default)]
pub struct Inputs(Vec<(PathBuf, FileKind)>);

impl Inputs {
    /// Inputs that no output may replace.
    pub fn of(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self(paths.into_iter().map(|path| (path.into(), FileKind::Other)).collect())
    }

    pub fn add(&mut self, path: impl Into<PathBuf>, kind: FileKind) {
        self.0.push((path.into(), kind));
    }
}

/// Writes an output's contents, which may be too large to hold in memory.
pub type Contents<'a> = Box<dyn Fn(&mut dyn Write) -> io::Result<()> + 'a>;

pub struct Output<'a> {
    pub path: &'a Path,
    pub kind: FileKind,
    pub contents: Contents<'a>,
}

impl<'a> Output<'a> {
    pub fn new(path: &'a Path, bytes: &'a [u8]) -> Self {
        Self { path, kind: FileKind::Other, contents: Box::new(move |out| out.write_all(bytes)) }
    }

    fn write_to(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        (self.contents)(&mut out)?;
        out.flush()
    }
}

/// Where an output's path leads.
enum Destination {
    Stdout,
    Stderr,
    /// A device, a pipe, or a file that the process was given open. It is added to, and never replaced.
    Stream,
    /// A regular file or a new one, by its path without symbolic links.
    File(PathBuf),
}

impl Destination {
    /// Resolves a path. Links are followed one at a time, since the last may name a file that does not exist yet, or
    /// may be an entry of `/dev/fd`.
    fn of(path: &Path) -> io::Result<Self> {
        if is_standard_stream(path) {
            return Ok(Self::Stdout);
        }
        let descriptors = fs::canonicalize("/dev/fd").ok();
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_SYMBOLIC_LINKS {
            let names_a_folder = path.to_string_lossy().ends_with(std::path::is_separator);
            let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), names_a_folder) else {
                return Err(io::ErrorKind::IsADirectory.into());
            };
            let folder = fs::canonicalize(folder)?;
            if Some(&folder) == descriptors.as_ref() {
                return Ok(match name.to_str() {
                    Some("1") => Self::Stdout,
                    Some("2") => Self::Stderr,
                    _ => Self::Stream,
                });
            }
            match fs::read_link(&path) {
                Ok(target) => path = folder.join(target),
                Err(_) if path.metadata().is_ok_and(|metadata| !metadata.is_file()) => return Ok(Self::Stream),
                Err(_) => return Ok(Self::File(folder.join(name))),
            }
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }

    /// The regular file that the output would write, if it is one.
    fn identity(&self, path: &Path) -> Option<Identity> {
        match self {
            Self::Stdout => Identity::of_handle(Handle::stdout()),
            Self::Stderr => Identity::of_handle(Handle::stderr()),
            Self::Stream => Identity::of_path(path),
            Self::File(resolved) => Identity::of_path(resolved).or_else(|| Some(Identity::Unopened(resolved.clone()))),
        }
    }
}

/// The identity of a regular file, which is equal for all its names.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Open(Handle),
    /// A file that does not exist yet, or cannot be read.
    Unopened(PathBuf),
}

impl Identity {
    fn of_handle(handle: io::Result<Handle>) -> Option<Self> {
        let is_regular = |handle: &Handle| handle.as_file().metadata().is_ok_and(|metadata| metadata.is_file());
        handle.ok().filter(is_regular).map(Self::Open)
    }

    fn of_path(path: &Path) -> Option<Self> {
        // Opening a pipe would wait for its other end.
        if path.is_file() { Self::of_handle(Handle::from_path(path)) } else { None }
    }
}

/// The path for a message, or `stream` if the path is `-`.
fn display_name(path: &Path, stream: &str) -> String {
    if is_standard_stream(path) { stream.to_owned() } else { path.display().to_string() }
}

/// Refuses outputs that would destroy an input or each other. [`write_outputs`] does this too; a command whose work
/// is long calls it first.
pub fn check_outputs(inputs: &Inputs, outputs: &[(&Path, FileKind)]) -> Result<(), Failure> {
    let mut written = HashMap::new();
    for &(path, kind) in outputs {
        let destination = Destination::of(path).map_err(|error| cannot_write(path, error))?;
        let Some(identity) = destination.identity(path) else { continue };
        let replaces = matches!(destination, Destination::File(_));
        if let Some((earlier, _, earlier_replaces)) = written.insert(identity, (path, kind, replaces))
            && (replaces || earlier_replaces)
        {
            let [earlier, path] = [earlier, path].map(|path| display_name(path, "<stdout>"));
            return Err(Failure::usage(format_args!("the outputs {earlier} and {path} are the same file")));
        }
    }
    for (input, input_kind) in &inputs.0 {
        let identity =
            if is_standard_stream(input) { Identity::of_handle(Handle::stdin()) } else { Identity::of_path(input) };
        if let Some(&(path, kind, _)) = identity.and_then(|identity| written.get(&identity))
            && (kind != *input_kind || kind == FileKind::Other)
        {
            let path = display_name(path, "<stdout>");
            let input = display_name(input, "<stdin>");
            return Err(Failure::usage(format_args!("the output {path} would overwrite the input {input}")));
        }
    }
    Ok(())
}

/// Writes each output, and replaces no file until all are written.
pub fn write_outputs(inputs: &Inputs, outputs: &[Output]) -> Result<(), Failure> {
    check_outputs(inputs, &outputs.iter().map(|output| (output.path, output.kind)).collect::<Vec<_>>())?;
    let mut staged = Vec::new();
    let mut streamed = Vec::new();
    for output in outputs {
        let failure = |error| cannot_write(output.path, error);
        match Destination::of(output.path).map_err(failure)? {
            Destination::File(path) => staged.push((stage(&path, output).map_err(failure)?, path)),
            stream => streamed.push((stream, output)),
        }
    }
    let result = streamed.into_iter().try_for_each(|(stream, output)| {
        let written = match stream {
            Destination::Stdout => output.write_to(io::stdout().lock()),
            Destination::Stderr => output.write_to(io::stderr().lock()),
            _ => File::options().append(true).open(output.path).and_then(|file| output.write_to(file)),
        };
        written.map_err(|error| cannot_write(display_name(output.path, "<stdout>").as_ref(), error))
    });
    if matches!(result, Ok(()) | Err(Failure::ClosedPipe)) {
        for (file, path) in staged {
            file.persist(&path).map_err(|failure| cannot_write(&path, failure.error))?;
        }
    }
    result
}

/// Writes the output to a temporary file beside `path`.
fn stage(path: &Path, output: &Output) -> io::Result<NamedTempFile> {
    // `tempfile` would make the file private, so it is created here with the default permissions.
    let file = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), |name| File::create_new(name))?;
    if let Ok(replaced) = path.metadata() {
        keep_owner(file.as_file(), &replaced);
        file.as_file().set_permissions(replaced.permissions())?;
    }
    output.write_to(file.as_file())?;
    Ok(file)
}

/// Tries to give `file` the owner and group of the file that it replaces. Only root may always do that, so failure is
/// no error.
#[cfg(unix)]
fn keep_owner(file: &File, replaced: &fs::Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};
    _ = fchown(file, None, Some(replaced.gid()));
    _ = fchown(file, Some(replaced.uid()), None);
}

#[cfg(not(unix))]
fn keep_owner(_: &File, _: &fs::Metadata) {}
