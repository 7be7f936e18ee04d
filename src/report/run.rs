//! Adds a timed launch to a report: its modelled cycles, by instruction and by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use wavesmith_runtime::{AccessCosts, CodeObject, Profile, Statistics, Timing, WaveCycles};

use super::code::Code;
use super::sources::SourceLine;
use super::{Cost, InstructionCost, LineCost, Report, Run};
use crate::Error;

impl Cost {
    fn add(&mut self, other: &Cost) {
        self.executions += other.executions;
        self.cycles += other.cycles;
        self.accesses += other.accesses;
    }

    /// The causes of the stalls that have at least a hundredth of them, each with its share.
    pub(super) fn describe_stalls(&self) -> String {
        let stalls = self.cycles.by_size().into_iter().filter(|&(cause, _)| cause != wavesmith_runtime::Cause::Issuing);
        let shares = stalls.map(|(cause, cycles)| (cause.name(), 100 * cycles / self.cycles.stalled()));
        let shown = shares.filter(|&(_, percent)| percent > 0).map(|(name, percent)| format!("{name} {percent}%"));
        shown.collect::<Vec<_>>().join(", ")
    }

    /// What is wrong with the addresses, if anything is.
    pub(super) fn describe_accesses(&self) -> Option<String> {
        let AccessCosts { bank_conflict_cycles, cache_lines, excess_cache_lines } = self.accesses;
        let mut faults = Vec::new();
        if bank_conflict_cycles > 0 {
            faults.push(format!("bank conflicts: {bank_conflict_cycles} more cycles of LDS"));
        }
        if excess_cache_lines > 0 {
            let needed = cache_lines - excess_cache_lines;
            faults.push(format!("uncoalesced: {cache_lines} cache lines where {needed} would do"));
        }
        (!faults.is_empty()).then(|| faults.join("; "))
    }
}

impl Run {
    /// The percentage of the waves' time for which something has stalled them.
    pub(super) fn stall_percent(&self, cycles: &WaveCycles) -> f64 {
        100.0 * cycles.stalled() as f64 / self.cycles.total().max(1) as f64
    }

    /// The instructions that have stalled, the longest first.
    pub(super) fn longest_stalls(&self) -> Vec<&InstructionCost> {
        let mut stalled: Vec<_> = self.instructions.iter().filter(|each| each.cost.cycles.stalled() > 0).collect();
        stalled.sort_by_key(|each| Reverse(each.cost.cycles.stalled()));
        stalled
    }

    /// The instructions with bank conflicts or uncoalesced accesses, the worst first. A line of the cache takes a
    /// cycle, as a conflict does.
    pub(super) fn poor_accesses(&self) -> Vec<&InstructionCost> {
        let waste =
            |each: &InstructionCost| each.cost.accesses.bank_conflict_cycles + each.cost.accesses.excess_cache_lines;
        let mut poor: Vec<_> = self.instructions.iter().filter(|each| waste(each) > 0).collect();
        poor.sort_by_key(|each| Reverse(waste(each)));
        poor
    }

    /// A sentence with the launch's cycles, and how busy each unit was.
    pub(super) fn describe(&self) -> String {
        let Timing { cycles, resident_waves, .. } = self.timing;
        let busy = self.timing.units().map(|(name, busy)| format!("{name} {}%", 100 * busy / cycles.max(1))).join(", ");
        let waves = self.waves;
        format!("{cycles} modelled cycles on one compute unit; waves: {waves}, {resident_waves} at once; busy: {busy}")
    }
}

/// Sums the instructions of each source line, the longest stall first.
fn by_line(instructions: &[InstructionCost]) -> Vec<LineCost> {
    let mut lines = BTreeMap::new();
    for each in instructions {
        let Some(place) = &each.place else { continue };
        let new = || LineCost { place: place.clone(), cost: Cost::default(), source_line: each.source_line };
        lines.entry(place).or_insert_with(new).cost.add(&each.cost);
    }
    let mut lines: Vec<_> = lines.into_values().collect();
    lines.sort_by_key(|line| Reverse(line.cost.cycles.stalled()));
    lines
}

impl Report {
    /// The code that the report is about, which [`Report::add_run`] takes a launch of.
    pub fn code_object(&self) -> &CodeObject {
        &self.code_object
    }

    /// Adds a timed launch of one of the kernels, which is named as for [`CodeObject::kernel`].
    pub fn add_run(&mut self, kernel: Option<&str>, statistics: Statistics, profile: &Profile) -> Result<(), Error> {
        let Self { code_object, kernels, explanation, .. } = self;
        let kernel = code_object.kernel(kernel)?;
        let timing = statistics.timing.ok_or_else(|| Error::refusal("the launch was not timed"))?;
        let entry = kernels.iter_mut().find(|entry| entry.name == kernel.metadata.name);
        let entry = entry.ok_or_else(|| Error::refusal("the kernel is not in the report"))?;
        // The code that is tied to the IR comes from a second compilation, which an irreducible loop can make differ.
        let launched = Code::of(code_object, kernel, |_| None);
        if !launched.lines.iter().map(|line| &line.text).eq(entry.code.lines.iter().map(|line| &line.text)) {
            entry.code = launched;
        }
        let (start, _) = code_object.code_of(kernel);
        let lines = &entry.code.lines;
        let mut instructions = Vec::new();
        for each in &profile.instructions {
            let line = lines.binary_search_by_key(&each.address.wrapping_sub(start), |line| line.address).ok();
            let charged = line.map(|line| &lines[entry.code.held_back_by(line)]);
            let address = charged.map_or(each.address, |line| start + line.address);
            let frames = code_object.line_table.frames(address);
            let innermost = code_object.line_table.location(address);
            let mut locations = innermost.iter().chain(frames.iter().filter_map(|frame| frame.location.as_ref()));
            let source_line: Option<SourceLine> = explanation.as_ref().and_then(|explanation| {
                let by_ir = charged.and_then(|line| explanation.listing.lines[line.origin?].place);
                by_ir.or_else(|| locations.find_map(|location| explanation.sources.find(&location.file, location.line)))
            });
            let in_input = explanation.as_ref().zip(source_line).map(|(known, line)| known.sources.describe(line));
            instructions.push(InstructionCost {
                address: each.address,
                instruction: line.map_or(&each.description, |line| &lines[line].text).clone(),
                place: in_input.or_else(|| innermost.map(|location| format!("{}:{}", location.file, location.line))),
                cost: Cost { executions: each.executions, cycles: each.cycles, accesses: each.accesses },
                line,
                source_line,
            });
        }
        let lines = by_line(&instructions);
        entry.run = Some(Run { timing, waves: statistics.waves, cycles: profile.cycles(), instructions, lines });
        Ok(())
    }
}
