//! Checks that no function attribute is silently ignored. If one changes llc's descriptor, metadata or section, it must
//! change ours in the same way, or we must refuse it. The names come from LLVM's own lists, so a new one is found
//! without a change here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use object::{Object, ObjectSection, ObjectSymbol};
use rayon::prelude::*;
use wavesmith_isa::Target;

use crate::tools::{self, llvm, output};
use crate::{Options, descriptors};

const USAGE: &str = "/usr/share/doc/llvm-22-doc/html/_sources/AMDGPUUsage.rst.txt";
const PROCESSORS: [&str; 2] = ["gfx90a", "gfx1100"];
/// Each string attribute is tried with each of these. llc refuses those that make no sense.
const VALUES: [&str; 8] = ["", "true", "false", "16", "64,128", "2,2,2", "preserve-sign", "positive-zero"];
/// Attributes that are in neither `Attributes.td` nor `AMDGPUUsage`.
const OTHERS: [&str; 5] =
    ["section \".text.own\"", "\"device-init\"", "\"device-fini\"", "\"runtime-handle\"=\"h\"", "align 1024"];
/// The target features that are tried in `target-features`, both on and off.
const MODES: [&str; 8] = [
    "cumode",
    "enable-flat-scratch",
    "precise-memory",
    "tgsplit",
    "trap-handler",
    "unaligned-access-mode",
    "wavefrontsize32",
    "wavefrontsize64",
];

/// The properties of a compiled kernel, by name.
type Facts = BTreeMap<String, String>;

fn quoted_after<'a>(line: &'a str, marker: &str) -> Option<&'a str> {
    line.split_once(marker)?.1.strip_prefix('"')?.split('"').next()
}

/// All the attributes to try, each as it is written after a function's parameters.
fn attributes() -> Result<BTreeSet<String>> {
    let headers = output(llvm("llvm-config").arg("--includedir"))?;
    let table = Path::new(headers.trim()).join("llvm/IR/Attributes.td");
    let read = |path: &Path| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
    let table = read(&table)?;
    let usage = read(USAGE.as_ref())?;
    let flags = table.lines().filter(|line| line.contains("FnAttr")).filter_map(|line| quoted_after(line, "EnumAttr<"));
    let generic =
        table.lines().filter_map(|line| quoted_after(line, "StrBoolAttr<").or(quoted_after(line, "StrAttr<")));
    let of_target =
        usage.lines().filter_map(|line| quoted_after(line, "     ")).filter(|name| name.starts_with("amdgpu-"));
    let strings = generic.chain(of_target).chain(["uniform-work-group-size"]);
    let mut all: BTreeSet<String> = flags.chain(OTHERS).map(str::to_owned).collect();
    all.extend(strings.flat_map(|name| VALUES.map(|value| format!("\"{name}\"=\"{value}\""))));
    all.extend(MODES.iter().flat_map(|mode| ['+', '-'].map(|sign| format!("\"target-features\"=\"{sign}{mode}\""))));
    Ok(all)
}

pub fn judge(options: &Options) -> Result<bool> {
    let binary = tools::wavesmith()?;
    let folder = tools::work_directory("attributes")?;
    let (all, mut is_right) = (attributes()?, true);
    for processor in &PROCESSORS[..if options.selection.sample { 1 } else { PROCESSORS.len() }] {
        let probe =
            |number, attribute: &str| Probe::new(&folder.join(format!("{processor}-{number}")), processor, attribute);
        let plain = probe(0, "")?;
        let ours_plain = plain.facts(Command::new(&binary).arg("llc"))?;
        let theirs_plain = plain.facts(&mut llvm("llc"))?;
        let verdict = |(number, attribute): (usize, &String)| -> Result<Verdict> {
            let probe = probe(number + 1, attribute)?;
            let Ok(theirs) = probe.facts(&mut llvm("llc")) else { return Ok(Verdict::NoEffect) };
            let keys = theirs.keys().chain(theirs_plain.keys());
            let changed: BTreeSet<&String> = keys.filter(|&key| theirs.get(key) != theirs_plain.get(key)).collect();
            if changed.is_empty() {
                return Ok(Verdict::NoEffect);
            }
            let ours = match probe.facts(Command::new(&binary).arg("llc")) {
                Err(error) if tools::is_refusal(&error) => return Ok(Verdict::Refused),
                result => result?,
            };
            Ok(match changed.into_iter().find(|&key| ours.get(key) != theirs.get(key)) {
                Some(key) => {
                    let [plain, ours, theirs] = [&ours_plain, &ours, &theirs].map(|facts| facts.get(key));
                    Verdict::Wrong(format!("{attribute} takes {key} from {plain:?} to {ours:?}, not {theirs:?}"))
                }
                None => Verdict::Honoured,
            })
        };
        let verdicts: Vec<Verdict> =
            Vec::from_iter(all.iter().enumerate()).into_par_iter().map(verdict).collect::<Result<_>>()?;
        for verdict in &verdicts {
            if let Verdict::Wrong(cause) = verdict {
                println!("WRONG {processor}: {cause}");
                is_right = false;
            }
        }
        let count = |wanted: Verdict| verdicts.iter().filter(|&verdict| *verdict == wanted).count();
        let [honoured, refused, without_effect] = [Verdict::Honoured, Verdict::Refused, Verdict::NoEffect].map(count);
        println!(
            "attributes, {processor}: of {}, {honoured} are honoured, {refused} refused, and {without_effect} have no effect in llc",
            all.len()
        );
        is_right &= honoured > 0;
    }
    Ok(is_right)
}

#[derive(PartialEq)]
enum Verdict {
    NoEffect,
    Honoured,
    Refused,
    Wrong(String),
}

/// A small kernel with one attribute.
struct Probe {
    stem: std::path::PathBuf,
    target: Target,
}

impl Probe {
    fn new(stem: &Path, processor: &str, attribute: &str) -> Result<Probe> {
        let text = format!(
            "target triple = \"amdgcn-amd-amdhsa\"
            define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x) \"amdgpu-no-flat-scratch-init\" {attribute} {{
              %square = fmul float %x, %x
              store float %square, ptr addrspace(1) %out
              ret void
            }}
            !llvm.module.flags = !{{!0}}
            !0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 600}}"
        );
        std::fs::write(stem.with_extension("ll"), text)?;
        Ok(Probe { stem: stem.to_owned(), target: processor.parse()? })
    }

    /// Compiles the kernel, and returns all that the object says about it except its register counts.
    fn facts(&self, llc: &mut Command) -> Result<Facts> {
        let path = self.stem.with_extension("o");
        let flags = [&format!("-mcpu={}", self.target), "-filetype=obj", "-o"];
        output(llc.args(flags).arg(&path).arg(self.stem.with_extension("ll")))?;
        let mut facts = descriptors::facts(&path, &self.target)?;
        let bytes = std::fs::read(&path)?;
        let file = object::File::parse(bytes.as_slice())?;
        let section =
            file.symbol_by_name("k").and_then(|symbol| symbol.section_index()).context("the kernel has no code")?;
        let section = file.section_by_index(section)?;
        // For `hot` and `cold`, llc only hints to a linker where within `.text` the code should go.
        let name = section.name()?.trim_end_matches(".hot.").trim_end_matches(".unlikely.");
        facts.insert("the section".to_owned(), format!("{name}, aligned to {}", section.align()));
        let notes = output(llvm("llvm-readelf").arg("--notes").arg(&path))?;
        for (key, value) in notes.lines().filter_map(|line| line.split_once(':')) {
            let key = key.trim_start_matches([' ', '-']);
            if key.starts_with('.') && !key.ends_with("_count") {
                *facts.entry(key.to_owned()).or_default() += &format!("{} ", value.trim());
            }
        }
        Ok(facts)
    }
}
