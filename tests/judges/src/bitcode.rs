//! Checks that reading bitcode gives the same module as reading the text that `llvm-dis` makes of it.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;
use wavesmith_frontend::{parse, print_module, verify};

use crate::corpus::DEFAULT_SETS;
use crate::tools::{self, llvm, output};
use crate::{Options, llvm_tests};

/// LLVM upgrades this attribute when it reads bitcode, so such a file is first passed through `opt` once.
const UPGRADED_ON_READING: &str = "amdgpu-unsafe-fp-atomics";

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Same,
    /// Debug information is cut down on purpose, so it is enough that `llvm-as` takes what we print.
    Readable,
    /// `llvm-as` refuses the file, or we refuse its text too.
    NotCompared,
}

pub fn judge(options: &Options) -> Result<bool> {
    let mut paths = Vec::new();
    for set in options.selection.sets_or(&DEFAULT_SETS) {
        paths.extend(options.selection.modules(set)?.into_iter().map(|module| module.ir));
    }
    paths.extend(llvm_tests::files(&options.selection, "", &["ll"])?);
    let folder = tools::work_directory("bitcode")?;
    let judge = |(index, path): (usize, &PathBuf)| {
        compare(path, &folder.join(index.to_string()))
            .inspect_err(|error| println!("{}: {error:#}", path.display()))
            .ok()
    };
    let verdicts: Vec<Option<Verdict>> = paths.par_iter().enumerate().map(judge).collect();
    let count = |wanted| verdicts.iter().filter(|&&verdict| verdict == wanted).count();
    let [same, readable, not_compared, wrong] =
        [Some(Verdict::Same), Some(Verdict::Readable), Some(Verdict::NotCompared), None].map(count);
    println!(
        "bitcode: {same} read as their text, {readable} with line tables only, {wrong} differ, {not_compared} not compared"
    );
    Ok(wrong == 0 && same > 0)
}

pub fn reprint(source: &[u8]) -> Result<String> {
    let module = parse(source)?;
    verify(&module)?;
    Ok(print_module(&module))
}

/// The lines of a module, normalised for what `llvm-dis` changes: it orders types and comdats by first use, and fills
/// in the header.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let is_header = |line: &str| line.starts_with("target datalayout") || line.starts_with("source_filename");
    let kept = text.lines().filter(|line| !line.is_empty() && !is_header(line));
    let (mut unordered, rest): (Vec<_>, Vec<_>) = kept.partition(|line| line.starts_with(['%', '$']));
    unordered.sort_unstable();
    unordered.into_iter().chain(rest).chain(["the end"])
}

fn compare(path: &Path, stem: &Path) -> Result<Verdict> {
    let [bitcode, printed] = ["bc", "ll"].map(|extension| stem.with_extension(extension));
    if output(llvm("llvm-as").arg(path).arg("-o").arg(&bitcode)).is_err() {
        return Ok(Verdict::NotCompared);
    }
    if std::fs::read_to_string(path).is_ok_and(|text| text.contains(UPGRADED_ON_READING)) {
        output(llvm("opt").arg(&bitcode).arg("-o").arg(&bitcode))?;
    }
    let text = output(llvm("llvm-dis").arg(&bitcode).args(["-o", "-"]));
    let Ok(expected) = text.and_then(|text| reprint(text.as_bytes())) else { return Ok(Verdict::NotCompared) };
    let found = reprint(&std::fs::read(&bitcode)?)?;
    let verdict = if expected.contains("!DI") || expected.contains("!GenericDINode") {
        std::fs::write(&printed, found)?;
        output(llvm("llvm-as").arg(&printed).arg("--disable-output"))?;
        Verdict::Readable
    } else if let Some((found, expected)) =
        lines(&found).zip(lines(&expected)).find(|(found, expected)| found != expected)
    {
        bail!("\n  bitcode: {found:.300}\n  text:    {expected:.300}");
    } else {
        Verdict::Same
    };
    std::fs::remove_file(bitcode)?;
    Ok(verdict)
}
