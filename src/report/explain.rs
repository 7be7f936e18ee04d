//! The parts of a report that need the IR: which values are live, and why branches diverge.
//!
//! The figures come from an ordinary compilation. A second compilation, in which each IR instruction has its own line
//! of the listing as its debug location, ties the machine code to the IR.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use wavesmith_frontend::ir::GlobalId;
use wavesmith_midend::analysis::LoopNest;
use wavesmith_midend::{Hooks, PassEvent, run_pass};
use wavesmith_runtime::CodeObject;

use super::code::Code;
use super::listing::Listing;
use super::sources::SourceMap;
use super::{DivergentBranch, KernelReport, LiveValue, Origin, Report, Spill, SpillSite, spills};
use crate::compiler::{Objects, OptimisedModule, Sources, is_archive};
use crate::{Compiler, Error, FileType, Source, Target, bundles};

/// At most this many bytes of dumps after passes are kept.
const MAX_PASS_DUMP_BYTES: usize = 32 << 20;

/// The name of each pass that changed a function, with the function's text after it.
type PassDumps = Vec<(&'static str, String)>;

pub struct Explanation {
    pub sources: SourceMap,
    pub listing: Listing,
    /// The dumps of each kernel, by its name.
    pub passes: HashMap<String, PassDumps>,
}

#[derive(Default)]
struct PassRecord {
    of_functions: HashMap<GlobalId, PassDumps>,
    bytes: usize,
}

impl PassRecord {
    fn record(&mut self, event: &PassEvent) {
        let Some(function) = event.function.filter(|_| self.bytes < MAX_PASS_DUMP_BYTES) else { return };
        let passes = self.of_functions.entry(function).or_default();
        let text = (event.print)();
        if !text.is_empty() && passes.last().is_none_or(|last| last.1 != text) {
            self.bytes += text.len();
            passes.push((event.pass, text));
        }
    }
}

impl Compiler {
    /// Compiles for one target, and explains the kernels. A code object, a bundle or relocatable objects give only
    /// the figures. `keeps_passes` is for [`Report::to_html`], and takes many times as long.
    pub fn report(&self, sources: &[Source], keeps_passes: bool) -> Result<Report, Error> {
        if self.targets.len() > 1 {
            return Err(Error::refusal("a report is for one processor"));
        }
        let target = self.targets.first().copied();
        if let [only] = sources {
            let entry = bundles::sole_entry(only, target, self.default_target.unwrap_or_else(crate::default_target))?;
            let code = entry.as_ref().unwrap_or(only);
            if CodeObject::is_elf(&code.bytes) && !wavesmith_mc::is_relocatable(&code.bytes) {
                bundles::check_processor(code, target)?;
                return Report::of_code_object(&code.name, &code.bytes);
            }
        }
        let mut compiler = Self { output: FileType::CodeObject, line_table: true, ..self.clone() };
        compiler.clang.source_lines = true;
        compiler.clang.flags.push("-fno-discard-value-names".into());
        let name = sources.iter().map(|source| source.name.as_str()).collect::<Vec<_>>().join(", ");
        if sources.iter().any(|source| CodeObject::is_elf(&source.bytes) || is_archive(&source.bytes)) {
            return Report::of_code_object(&name, &compiler.compile(sources)?.bytes);
        }
        Error::catch(|| compiler.explain(&name, sources, target, keeps_passes))
    }

    fn explain(
        &self,
        name: &str,
        given: &[Source],
        target: Option<Target>,
        keeps_passes: bool,
    ) -> Result<Report, Error> {
        let objects = Objects::default();
        let sources = self.translate(given.iter(), target, &objects, &mut String::new())?;
        let record = Mutex::new(PassRecord::default());
        let after_pass = |event: &PassEvent| record.lock().unwrap_or_else(PoisonError::into_inner).record(event);
        let hooks = Hooks { verify: false, after_pass: keeps_passes.then_some(&after_pass) };
        let mut plain = self.optimise(&sources, target, &objects, hooks)?;
        let mut report = Report::of_code_object(name, &plain.generate(&sources)?)?;
        let of_functions = std::mem::take(&mut record.lock().unwrap_or_else(PoisonError::into_inner).of_functions);
        let named = |(id, passes)| (plain.module.declarations.name(id).to_owned(), passes);
        let passes = of_functions.into_iter().map(named).collect();

        let mut annotated = self.optimise(&sources, target, &objects, Hooks::default())?;
        make_reducible(&mut annotated).map_err(|diagnostic| sources.locate(&diagnostic))?;
        let map = source_map(given, &sources);
        let explanation = Explanation { listing: Listing::annotate(&mut annotated.module, &map), sources: map, passes };
        let code_object = CodeObject::parse(&annotated.generate(&sources)?)?;
        let rows = code_object.line_rows();
        let origin_of = |address| {
            let row = rows[..rows.partition_point(|row| row.0 <= address)].last()?;
            let &(_, line) = row;
            // The line table counts from 1, and has 0 for code without a location.
            (line as usize).checked_sub(1).filter(|&line| line < explanation.listing.lines.len())
        };
        for (entry, kernel) in report.kernels.iter_mut().zip(&code_object.kernels) {
            entry.code = Code::of(&code_object, kernel, origin_of);
            explanation.explain_kernel(entry);
            entry.spills = explanation.spills(&entry.code, &code_object, code_object.code_of(kernel).0);
        }
        report.explanation = Some(explanation);
        Ok(report)
    }
}

/// Makes the control flow reducible, since the divergence analysis needs every loop to have one entry.
fn make_reducible(optimised: &mut OptimisedModule) -> wavesmith_frontend::Result<()> {
    let is_reducible = |body: &_| LoopNest::new(body).is_some_and(|nest| nest.order.len() == body.layout.len());
    if optimised.module.split().1.iter().all(|(_, body)| is_reducible(body)) {
        return Ok(());
    }
    let target = wavesmith_backend_gcn::lowering_target(&optimised.options.target);
    let mut passes = ["remove-unreachable", "lower-switch", "fix-irreducible"].into_iter();
    passes.try_for_each(|pass| run_pass(pass, &mut optimised.module, &target, &Hooks::default()))
}

fn source_map(given: &[Source], sources: &Sources) -> SourceMap {
    let mut map = SourceMap::default();
    for (source, (position, read)) in given.iter().zip(sources.positioned()) {
        // For OpenCL C and HIP the report shows the source, not the IR that clang made. Bitcode has no lines to show.
        match source.path_for_clang.as_ref().map(std::fs::read) {
            Some(text) => map.add(&source.name, &text.unwrap_or_default(), None),
            // A zero byte tells bitcode from text.
            None if read.bytes.contains(&0) => {}
            None => map.add(&source.name, &read.bytes, Some(position)),
        }
    }
    map
}

impl Explanation {
    /// Describes the instruction at this line of the listing.
    fn origin(&self, line: usize) -> Origin {
        let listed = &self.listing.lines[line];
        let instruction = listed.text.split_whitespace().collect::<Vec<_>>().join(" ");
        Origin { instruction, place: listed.place.map(|place| self.sources.describe(place)), line }
    }

    /// The values that the kernel at the address `start` spills.
    fn spills(&self, code: &Code, code_object: &CodeObject, start: u64) -> Vec<Spill> {
        let site = |&index: &usize| {
            let line = &code.lines[index];
            let place = line.origin.and_then(|origin| self.listing.lines[origin].place);
            SpillSite { offset: line.address, place: place.map(|place| self.sources.describe(place)) }
        };
        let mut all = Vec::new();
        for ((storage, value), found) in spills::find(code, |offset| code_object.annotations.at(start + offset)) {
            all.push(Spill {
                registers: found.dwords(),
                storage,
                origin: value.map(|line| self.origin(line)),
                source: value
                    .and_then(|line| self.sources.source_text(self.listing.lines[line].place?))
                    .map(Into::into),
                stores: found.stores.iter().map(site).collect(),
                reloads: found.reloads.iter().map(site).collect(),
            });
        }
        all.sort_by_key(|spill| (spill.storage, std::cmp::Reverse((spill.registers, spill.reloads.len()))));
        all
    }

    /// Fills in the kernel's `live_at_peak` and `divergent_branches`.
    fn explain_kernel(&self, kernel: &mut KernelReport) {
        let code = &kernel.code;
        let mut counts = BTreeMap::new();
        for writer in code.peak().map(|line| code.writers(line)).unwrap_or_default() {
            *counts.entry(writer.and_then(|line| code.lines[line].origin)).or_insert(0) += 1;
        }
        let live = |(line, registers): (Option<usize>, u32)| LiveValue {
            registers,
            origin: line.map(|line| self.origin(line)),
        };
        kernel.live_at_peak = counts.into_iter().map(live).collect();
        kernel.live_at_peak.sort_by_key(|value| std::cmp::Reverse(value.registers));
        let branches =
            self.listing.kernels.get(&kernel.name).into_iter().flat_map(|function| &function.divergent_branches);
        let explain = |branch: &super::listing::Branch| DivergentBranch {
            branch: self.origin(branch.line),
            reason: branch.reason.clone(),
            cause: self.origin(branch.cause_line),
        };
        kernel.divergent_branches = branches.map(explain).collect();
    }
}
