//! Runs AMD's hand-written kernels from the package `amd-aiter` with the checks on. None may have an error, but for
//! its known bugs, and each must agree with a reference in f64.

mod attention;
mod experts;
pub mod gemms;
mod known_bugs;
pub mod package;
pub mod problem;
mod rows;
mod tensor;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use wavesmith_runtime::{CodeObject, Emulator, Error, Fault, Kernel, Severity};

use crate::Options;
use problem::{Call, Problem};
use tensor::Element;

/// The length of the rows of a matrix product, which is a few rounds of every kernel's loop.
const DEPTH: usize = 768;

struct Family {
    name: &'static str,
    /// Whether a code object, by its path in the package, is one of the family.
    has: fn(&str) -> bool,
    prepare: fn(&mut Problem, &str, &Kernel) -> Result<Call>,
}

const FAMILIES: &[Family] = &[
    Family {
        name: "matrix products",
        has: |file| ["/bf16gemm/", "/i8gemm/", "/f4gemm/"].iter().any(|folder| file.contains(folder)),
        prepare: |problem, file, kernel| gemms::prepare(problem, file, kernel, DEPTH),
    },
    Family {
        name: "flash attention",
        has: |file| file.contains("/fmha_v3_fwd/") && !file.contains("MI308"),
        prepare: |problem, file, _| attention::flash(problem, file),
    },
    Family {
        name: "paged attention",
        has: |file| file.contains("/pa/") && !file.contains("gqa10"),
        prepare: |problem, file, _| attention::paged(problem, file),
    },
    Family {
        name: "latent attention",
        has: |file| file.contains("/mla/") && file.contains("a16w16") && !file.contains("_ps"),
        prepare: |problem, file, _| attention::latent(problem, file),
    },
    Family {
        name: "mixtures of experts",
        has: |file| {
            let is_plain = ["_vs_silu_1tg_32x", "_vs_gelu_1tg_32x"].iter().any(|variant| file.contains(variant));
            is_plain && file.contains("/fmoe_bf16_pertoken") && Element::quantised(file).is_some()
        },
        prepare: |problem, file, _| experts::prepare(problem, file),
    },
    Family {
        name: "top of softmax",
        has: |file| file.contains("/topksoftmax/"),
        prepare: |problem, file, _| rows::top_of_softmax(problem, file),
    },
    Family {
        name: "layer normalisation",
        has: |file| file.contains("/layer_norm"),
        prepare: |problem, file, _| rows::layer_norm(problem, file),
    },
];

/// Runs a kernel and checks its results. Returns its reports, of which only those of a known bug are errors.
fn run(family: &Family, folder: &Path, file: &str) -> Result<Vec<Fault>> {
    let code = CodeObject::parse(&std::fs::read(folder.join(file))?)?;
    let mut problem = Problem::new(Emulator::default());
    let call = (family.prepare)(&mut problem, file, code.kernel(None)?)?;
    let reports = match problem.run(code, &call) {
        Ok(outcome) => outcome.reports,
        Err(Error::Fault(mut first)) => [std::mem::take(&mut first.others), vec![*first]].concat(),
        Err(error) => return Err(error.into()),
    };
    let bug = known_bugs::of(file);
    let errors = || reports.iter().filter(|fault| fault.severity == Severity::Error);
    if let Some(error) = errors().find(|error| bug.is_none_or(|bug| !bug.kinds.contains(&error.kind))) {
        bail!("{error}");
    }
    ensure!(bug.is_none() || errors().next().is_some(), "its known bug is not reported");
    if !bug.is_some_and(|bug| bug.spoils_results) {
        problem.check()?;
    }
    Ok(reports)
}

pub fn judge(options: &Options) -> Result<bool> {
    let folder = package::code_objects()?;
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(&folder).sort_by_file_name() {
        let file = entry?.path().strip_prefix(&folder)?.display().to_string();
        files.extend(file.ends_with(".co").then_some(file));
    }
    let (mut total, mut clean, mut wrong) = (0, 0, 0);
    // How many kernels have each known bug, and a warning of each check.
    let mut findings = BTreeMap::<String, usize>::new();
    for family in FAMILIES {
        let members = files.iter().filter(|file| (family.has)(file)).collect();
        let members = options.selection.narrow(members, |file| file.to_string());
        let results: Vec<_> = members.par_iter().map(|file| run(family, &folder, file)).collect();
        let mut clean_members = 0;
        for (file, result) in members.iter().zip(results) {
            let Ok(reports) = result.inspect_err(|error| println!("WRONG {file}: {error:#}")) else {
                wrong += 1;
                continue;
            };
            let bug = known_bugs::of(file);
            clean_members += usize::from(bug.is_none());
            let warnings = reports.iter().filter(|fault| fault.severity == Severity::Warning);
            let checks: BTreeSet<_> = warnings.map(|fault| format!("warnings of {}", fault.kind.name())).collect();
            for finding in checks.into_iter().chain(bug.map(|bug| format!("a known bug: {}", bug.what))) {
                *findings.entry(finding).or_default() += 1;
            }
            // One who asks for particular kernels wants to read their reports.
            for fault in reports.iter().filter(|_| options.selection.filter.is_some()) {
                println!("{file}: {}: {fault}", fault.severity.name());
            }
        }
        println!("{}: {clean_members} of {} are right and have no error", family.name, members.len());
        total += members.len();
        clean += clean_members;
    }
    for (finding, kernels) in findings {
        println!("{kernels:4} have {finding}");
    }
    let known = total - clean - wrong;
    println!("AMD's hand-written kernels: {clean} of {total} are right and have no error, and {known} have known bugs");
    Ok(wrong == 0)
}
