//! Maps an IR instruction back to a line of the user's input. Only the inputs are shown: a file that the debug
//! information merely names is never read.

use std::path::Path;

use wavesmith_frontend::ir::{Declarations, Instruction, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceLine {
    /// An index into [`SourceMap::files`].
    pub file: usize,
    /// The line's index, counted from 0.
    pub line: usize,
}

impl SourceLine {
    /// The attribute that links an element of the page to this line.
    pub fn attribute(self) -> String {
        format!(" data-source=\"{}-{}\"", self.file, self.line)
    }
}

pub struct File {
    pub name: String,
    pub lines: Vec<String>,
    /// For a file of IR, the position at which each line starts, followed by that of the file's end. It is empty for
    /// other files.
    starts: Vec<usize>,
}

#[derive(Default)]
pub struct SourceMap {
    pub files: Vec<File>,
}

impl SourceMap {
    /// Adds a file. `position` is that of its first byte in the module, if the file is IR.
    pub fn add(&mut self, name: &str, bytes: &[u8], position: Option<usize>) {
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let mut starts = Vec::new();
        if let Some(mut start) = position {
            starts.push(start);
            for line in lines.clone() {
                start += line.len();
                starts.push(start);
            }
        }
        let lines = lines
            .map(|line| String::from_utf8_lossy(line).trim_end().trim_start_matches('\u{feff}').to_owned())
            .collect();
        self.files.push(File { name: name.to_owned(), lines, starts });
    }

    /// The line that debug information names by a path and a number, if it is in an input other than IR.
    pub fn find(&self, path: &str, number: u32) -> Option<SourceLine> {
        let path = Path::new(path);
        let sources = || self.files.iter().enumerate().filter(|(_, file)| file.starts.is_empty());
        // Clang may spell a folder in another way, so the name alone is the second choice.
        let whole = sources().find(|(_, file)| path.ends_with(file.name.trim_start_matches("./")));
        let (file, found) =
            whole.or_else(|| sources().find(|(_, file)| path.file_name() == Path::new(&file.name).file_name()))?;
        let line = (number as usize).checked_sub(1).filter(|&line| line < found.lines.len())?;
        Some(SourceLine { file, line })
    }

    /// The line that an instruction came from: by its debug location if that is in an input, and otherwise by its
    /// position in the IR.
    pub fn source_line_of(&self, module: &Declarations, instruction: &Instruction) -> Option<SourceLine> {
        let in_source = |node| {
            let location = module.debug_location(node)?;
            self.find(&module.debug_file_path(location.file), location.line)
        };
        let in_ir = |(index, file): (usize, &File)| {
            let offset = instruction.position.offset()?;
            Some(SourceLine {
                file: index,
                line: file.starts.partition_point(|&start| start <= offset).checked_sub(1)?,
            })
        };
        let locations = module
            .attachment(instruction.metadata, Symbol::DBG)
            .into_iter()
            .flat_map(|node| module.inlining_chain(node));
        let mut places = locations.filter_map(in_source).chain(self.files.iter().enumerate().filter_map(in_ir));
        places.find(|place| place.line < self.files[place.file].lines.len())
    }

    /// The text of a line, unless it is IR.
    pub fn source_text(&self, place: SourceLine) -> Option<&str> {
        let file = &self.files[place.file];
        file.starts.is_empty().then(|| file.lines[place.line].trim())
    }

    /// Formats a line as `saxpy.cl:4`.
    pub fn describe(&self, place: SourceLine) -> String {
        format!("{}:{}", self.files[place.file].name, place.line + 1)
    }
}
