//! `-fgpu-rdc`: a host object carries its device half as bitcode, and the halves become one code object at the link.
//!
//! The sections and the symbols are those of clang's own driver, so its objects and ours can be mixed.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use super::arguments::Arguments;
use crate::cli::Failure;
use crate::compiler::{archive_members, is_archive};
use crate::{Source, Target};

/// The start of the name of a section that holds bitcode. A target id follows, after one or two dashes.
const SECTION_PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa-";
/// The starts of the names by which a host half refers to the bundle, and to the handle under which it is registered.
const BUNDLE_SYMBOL: &str = "__hip_fatbin";
const HANDLE_SYMBOL: &str = "__hip_gpubin_handle";
const NO_EXECUTABLE_STACK: &str = ".section .note.GNU-stack,\"\",@progbits\n";

/// A string for the assembler, with each byte that could end it escaped.
fn quoted(bytes: &[u8]) -> String {
    let escaped = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() || b"_-+:/.".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("\\{byte:03o}")
        }
    };
    format!("\"{}\"", bytes.iter().map(escaped).collect::<String>())
}

fn include(path: &Path) -> String {
    format!(".incbin {}\n", quoted(path.as_os_str().as_encoded_bytes()))
}

/// Assembly text for an object that carries each target's bitcode, in sections that a final link leaves out.
pub fn carrier(halves: &[(Target, PathBuf)]) -> String {
    let section = |(target, path): &(Target, PathBuf)| {
        format!(".section \"{SECTION_PREFIX}-{target}\",\"e\",@progbits\n{}", include(path))
    };
    halves.iter().map(section).collect::<String>() + NO_EXECUTABLE_STACK
}

/// What the objects of a link carry for the device, and what they want back.
#[derive(Default)]
pub struct DeviceHalves {
    /// Each module, with the target id that it is for.
    pub modules: Vec<(String, Source)>,
    undefined_symbols: BTreeSet<String>,
}

impl DeviceHalves {
    /// Reads the objects, and the archives that the arguments name or that `-l` finds in the folders of `-L`.
    pub fn gather(arguments: &Arguments, compiled: &[PathBuf]) -> Result<Self, Failure> {
        let named = arguments.linker_inputs().map(PathBuf::from);
        let libraries = arguments.values("-l").filter_map(|name| {
            let name = name.to_string_lossy();
            let file = name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), Into::into);
            arguments.values("-L").map(|folder| folder.join(&file)).find(|path| path.is_file())
        });
        let mut halves = Self::default();
        let mut seen = BTreeSet::new();
        for path in compiled.iter().cloned().chain(named).chain(libraries) {
            if seen.insert(path.canonicalize().unwrap_or(path.clone())) {
                halves.add_file(&path)?;
            }
        }
        Ok(halves)
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Failure> {
        let file = Source::read(path)?;
        for object in if is_archive(&file.bytes) { archive_members(&file, None)? } else { vec![file] } {
            self.add_object(&object.name, &object.bytes);
        }
        Ok(())
    }

    /// Adds what an object carries. Anything else is for the host's linker to judge.
    fn add_object(&mut self, name: &str, bytes: &[u8]) {
        let Ok(object) = ElfFile64::<Endianness>::parse(bytes) else { return };
        for section in object.sections() {
            if let Some(target) = section.name().ok().and_then(|name| name.strip_prefix(SECTION_PREFIX)) {
                let module = Source::new(name, section.data().unwrap_or_default());
                self.modules.push((target.trim_start_matches('-').into(), module));
            }
        }
        let undefined = object.symbols().filter(ObjectSymbol::is_undefined).filter_map(|symbol| symbol.name().ok());
        let wanted = undefined.filter(|name| name.starts_with(BUNDLE_SYMBOL) || name.starts_with(HANDLE_SYMBOL));
        self.undefined_symbols.extend(wanted.map(Into::into));
    }

    /// Assembly text that defines every name for the bundle, and for its one handle.
    pub fn definitions(&self, bundle: &Path) -> String {
        let labels = |prefix: &str| {
            let mut text = String::new();
            for name in self.undefined_symbols.iter().filter(|name| name.starts_with(prefix)) {
                let name = quoted(name.as_bytes());
                writeln!(text, ".globl {name}\n.hidden {name}\n{name}:").expect("a string takes any text");
            }
            text
        };
        let handle = format!(".bss\n.p2align 3\n{}.zero 8\n", labels(HANDLE_SYMBOL));
        let bundle =
            format!(".section .hip_fatbin,\"a\",@progbits\n.p2align 12\n{}{}", labels(BUNDLE_SYMBOL), include(bundle));
        handle + &bundle + NO_EXECUTABLE_STACK
    }
}
