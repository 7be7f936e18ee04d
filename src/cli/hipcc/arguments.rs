//! Sorts hipcc's arguments into inputs, the flags that say what to make, and those that go to clang as they are.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::cli::Failure;

/// Clang's flags whose value is the next argument.
const FLAGS_WITH_VALUES: &str = "-o -x -I -D -U -L -l -B -F -T -u -e -z -include -imacros -include-pch -isystem -iquote \
    -idirafter -iprefix -iwithprefix -iwithprefixbefore -isysroot -cxx-isystem -MF -MT -MQ -MJ -Xclang -Xlinker \
    -Xassembler -Xpreprocessor -Xarch_host -Xarch_device -Xoffload-linker -mllvm -target -rpath --sysroot --param \
    --serialize-diagnostics";
/// The endings of the files that hipcc takes for HIP.
const HIP_ENDINGS: [&str; 7] = ["hip", "cu", "cpp", "cxx", "cc", "c++", "C"];
/// The endings of the other files that clang compiles, and their languages.
const HOST_ENDINGS: [(&str, &str); 3] = [("c", "c"), ("s", "assembler"), ("S", "assembler-with-cpp")];
/// How deep response files may name each other.
const MAX_NESTING: u32 = 16;

/// How far to go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// No device code is generated, so clang does all: preprocessing, checking, IR, or only the host's half.
    ClangAlone,
    Assembly,
    Object,
    #[default]
    Program,
}

#[derive(Debug, PartialEq, Eq)]
pub struct SourceFile {
    pub path: PathBuf,
    /// The language, as `-x` names it.
    pub language: String,
}

impl SourceFile {
    pub fn is_hip(&self) -> bool {
        self.language == "hip"
    }
}

/// An argument whose place among the others matters to the linker.
#[derive(Debug, PartialEq, Eq)]
pub enum Item {
    /// A flag, and its value if that is another argument.
    Flag(Vec<OsString>),
    Source(SourceFile),
    LinkerInput(PathBuf),
}

#[derive(Debug, Default)]
pub struct Arguments {
    pub items: Vec<Item>,
    pub output: Option<PathBuf>,
    pub goal: Goal,
    pub architectures: Vec<String>,
    /// Whether device code is linked across files, as `-fgpu-rdc` asks.
    pub is_relocatable: bool,
    pub is_device_only: bool,
    pub for_checks: bool,
}

fn expand_response_files(words: Vec<OsString>, depth: u32) -> Result<Vec<OsString>, Failure> {
    let mut expanded = Vec::new();
    for word in words {
        let Some(path) = word.to_str().and_then(|word| word.strip_prefix('@')) else {
            expanded.push(word);
            continue;
        };
        let refuse = |cause: &dyn std::fmt::Display| Failure::input(format_args!("{path}: {cause}"));
        let text = std::fs::read_to_string(path).map_err(|error| refuse(&error))?;
        let text = text.trim_start_matches('\u{feff}').replace('\r', "");
        let inner = shlex::split(&text).ok_or_else(|| refuse(&"a quotation does not end"))?;
        if depth == MAX_NESTING {
            return Err(refuse(&"response files name each other without end"));
        }
        expanded.extend(expand_response_files(inner.into_iter().map(Into::into).collect(), depth + 1)?);
    }
    Ok(expanded)
}

/// Classifies an input. `language` is that of the last `-x`.
fn input(path: PathBuf, language: Option<&str>) -> Item {
    let ending = path.extension().and_then(OsStr::to_str).unwrap_or_default();
    let by_ending = HOST_ENDINGS.iter().find(|row| row.0 == ending).map(|row| row.1);
    match language.or(by_ending).or(HIP_ENDINGS.contains(&ending).then_some("hip")) {
        Some("cu" | "cuda") => Item::Source(SourceFile { path, language: "hip".into() }),
        Some(language) => Item::Source(SourceFile { path, language: language.into() }),
        None => Item::LinkerInput(path),
    }
}

impl Arguments {
    pub fn parse(words: Vec<OsString>) -> Result<Self, Failure> {
        let mut parsed = Self::default();
        let mut language: Option<String> = None;
        let mut words = expand_response_files(words, 0)?.into_iter();
        while let Some(word) = words.next() {
            let name = word.to_string_lossy().into_owned();
            if !name.starts_with('-') || name == "-" {
                parsed.items.push(input(word.into(), language.as_deref()));
                continue;
            }
            let mut flag = vec![word];
            if FLAGS_WITH_VALUES.split(' ').any(|known| known == name) {
                flag.push(words.next().ok_or_else(|| Failure::usage(format_args!("{name} needs a value")))?);
            }
            if let Some(value) = value_of(&flag, "-x") {
                language = Some(value.to_string_lossy().into_owned()).filter(|language| language != "none");
            } else if let Some(value) = value_of(&flag, "-o") {
                parsed.output = Some(value.into());
            } else if !parsed.take_own_flag(&name) {
                parsed.items.push(Item::Flag(flag));
            }
        }
        Ok(parsed)
    }

    /// Acts on a flag that says what to make, and says whether it is to be kept from clang.
    fn take_own_flag(&mut self, flag: &str) -> bool {
        match flag.split_once('=').unwrap_or((flag, "")) {
            ("--offload-arch" | "--amdgpu-target" | "--cuda-gpu-arch", list) => {
                for name in list.split(',') {
                    if !self.architectures.iter().any(|known| known == name) {
                        self.architectures.push(name.into());
                    }
                }
            }
            ("--no-offload-arch", name) => self.architectures.retain(|known| known != name && name != "all"),
            ("-fgpu-rdc", _) => self.is_relocatable = true,
            ("-fno-gpu-rdc", _) => self.is_relocatable = false,
            ("--genco" | "--cuda-device-only" | "--offload-device-only", _) => self.is_device_only = true,
            ("--for-checks", _) => self.for_checks = true,
            ("--hip-link", _) => {}
            ("-c", _) => self.goal = self.goal.min(Goal::Object),
            ("-S", _) => self.goal = self.goal.min(Goal::Assembly),
            ("-E" | "-M" | "-MM" | "-fsyntax-only" | "-emit-llvm" | "--cuda-host-only" | "--offload-host-only", _) => {
                self.goal = Goal::ClangAlone;
                return false;
            }
            _ => return false,
        }
        // Where clang does all, it needs these two as well.
        !matches!(flag, "-c" | "-S")
    }

    pub fn flags(&self) -> impl DoubleEndedIterator<Item = &[OsString]> {
        self.items.iter().filter_map(|item| if let Item::Flag(flag) = item { Some(&flag[..]) } else { None })
    }

    pub fn sources(&self) -> impl Iterator<Item = &SourceFile> {
        self.items.iter().filter_map(|item| if let Item::Source(source) = item { Some(source) } else { None })
    }

    pub fn linker_inputs(&self) -> impl Iterator<Item = &Path> {
        self.items
            .iter()
            .filter_map(|item| if let Item::LinkerInput(path) = item { Some(path.as_path()) } else { None })
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.sources().map(|source| source.path.as_path()).chain(self.linker_inputs())
    }

    /// The flags for the device's half that are one word, with those that `-Xarch_device` passes.
    pub fn device_flags(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.flags().filter_map(|flag| match flag {
            [only] => only.to_str(),
            [first, second] if first == "-Xarch_device" => second.to_str(),
            _ => None,
        })
    }

    /// The values of a flag, whether they are joined to it or follow it.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Path> {
        self.flags().filter_map(move |flag| value_of(flag, name)).map(Path::new)
    }
}

fn value_of<'a>(flag: &'a [OsString], name: &str) -> Option<&'a OsStr> {
    match flag {
        [first, value] if first == name => Some(value),
        [joined] => joined.to_str()?.strip_prefix(name).map(OsStr::new),
        _ => None,
    }
}

#[test]
fn inputs_are_told_from_the_values_of_flags() {
    let line =
        "a.cu -include b.cpp -x c++ c.hip -xnone d.c e.o -oout --offload-arch=gfx90a,gfx1100 --offload-arch=gfx90a";
    let parsed = Arguments::parse(line.split(' ').map(Into::into).collect()).unwrap();
    let sources: Vec<_> = parsed.sources().map(|source| (source.path.to_str().unwrap(), &*source.language)).collect();
    assert_eq!(sources, [("a.cu", "hip"), ("c.hip", "c++"), ("d.c", "c")]);
    assert_eq!(parsed.items.last(), Some(&Item::LinkerInput("e.o".into())));
    assert_eq!((parsed.output, parsed.goal), (Some("out".into()), Goal::Program));
    assert_eq!(parsed.architectures, ["gfx90a", "gfx1100"]);
}
