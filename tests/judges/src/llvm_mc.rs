//! Assembles the files of LLVM 17's `MC/` tests with `llvm-mc` and with `wavesmith llvm-mc`, and compares the objects.
//!
//! Each file is assembled for HSA with the processor and the features of each of its RUN lines. A file counts if
//! `llvm-mc` takes it with some of these. It agrees if we do for all that `llvm-mc` takes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags, elf};
use rayon::prelude::*;

use crate::tools::{self, llvm, output};
use crate::{Options, llvm_tests};

/// The share of the files that must agree, in per cent.
const REQUIRED_SHARE: usize = 98;
/// The flags of a RUN line that are kept.
const KEPT_FLAGS: [&str; 3] = ["-mcpu=", "-mattr=", "-amdhsa-code-object-version="];

pub fn judge(options: &Options) -> Result<bool> {
    let binary = tools::wavesmith()?;
    let files = llvm_tests::more_files(&options.selection, "MC", &["s"])?;
    let verdicts: Vec<_> =
        files.par_iter().filter_map(|file| Some((file, check(&binary, file).transpose()?))).collect();
    let mut agreed = 0;
    for (file, verdict) in &verdicts {
        match verdict {
            Ok(()) => agreed += 1,
            Err(error) => println!("DIFFERS {}: {error:#}", file.display()),
        }
    }
    println!("llvm-mc: {agreed} of {} files give the same bytes", verdicts.len());
    Ok(agreed > 0 && 100 * agreed >= REQUIRED_SHARE * verdicts.len())
}

/// Compares the objects for each RUN line. The result is `None` if the file does not count.
fn check(binary: &Path, file: &Path) -> Result<Option<()>> {
    let text = String::from_utf8_lossy(&std::fs::read(file)?).into_owned();
    let folder = tempfile::tempdir()?;
    let [ours, theirs] = ["ours.o", "theirs.o"].map(|name| folder.path().join(name));
    let mut verdict = None;
    for flags in flags_of_run_lines(&text) {
        let assemble = |command: &mut Command, object: &Path| {
            command.args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj"]).args(&flags);
            output(command.arg("-I").arg(file.with_file_name("")).arg(file).arg("-o").arg(object))
        };
        if assemble(&mut llvm("llvm-mc"), &theirs).is_ok() {
            let compared = assemble(Command::new(binary).arg("llvm-mc"), &ours).and_then(|_| compare(&ours, &theirs));
            verdict = Some(compared.with_context(|| flags.join(" "))?);
        }
    }
    Ok(verdict)
}

fn flags_of_run_lines(text: &str) -> BTreeSet<Vec<&str>> {
    let commands =
        text.lines().filter_map(|line| line.split_once("RUN:")?.1.split_once("llvm-mc")?.1.split('|').next());
    let is_kept =
        |word: &&str| KEPT_FLAGS.iter().any(|flag| word.starts_with(flag) || word.starts_with(&format!("-{flag}")));
    commands.map(|command| command.split_whitespace().filter(is_kept).collect()).collect()
}

fn compare(ours: &Path, theirs: &Path) -> Result<()> {
    let [ours, theirs] = [contents(ours)?, contents(theirs)?];
    for part in ours.keys().chain(theirs.keys()) {
        ensure!(ours.get(part) == theirs.get(part), "{part} differs");
    }
    Ok(())
}

/// What an object means to a linker: its target, and its loaded sections with their relocations and global symbols.
fn contents(path: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
    let bytes = std::fs::read(path)?;
    let file = object::File::parse(bytes.as_slice())?;
    let mut parts = BTreeMap::from([("the header".to_owned(), format!("{:?}", file.flags()).into_bytes())]);
    let place = |symbol: &object::Symbol, addend: i64| -> Option<String> {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        Some(format!("{}+{}", section.name().ok()?, symbol.address() as i64 + addend))
    };
    for section in file.sections().filter(|section| section.size() > 0) {
        if !matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(elf::SHF_ALLOC)) {
            continue;
        }
        let name = section.name()?;
        parts.insert(name.to_owned(), section.data()?.to_vec());
        parts.insert(format!("the header of {name}"), format!("{} {:?}", section.size(), section.flags()).into_bytes());
        for (offset, relocation) in section.relocations() {
            let addend = relocation.addend();
            // A local symbol may be named by its section instead.
            let target = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    let symbol = file.symbol_by_index(index)?;
                    let local = place(&symbol, addend).filter(|_| symbol.is_local());
                    local.unwrap_or(format!("{}+{addend}", symbol.name()?))
                }
                _ => format!("+{addend}"),
            };
            parts.insert(format!("the relocation {:?} of {name}+{offset} to {target}", relocation.flags()), Vec::new());
        }
    }
    for symbol in file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined()) {
        let facts = format!("{:?} {} {:?}", place(&symbol, 0), symbol.size(), symbol.flags());
        parts.insert(format!("the symbol '{}'", symbol.name()?), facts.into_bytes());
    }
    Ok(parts)
}
