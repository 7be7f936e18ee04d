//! Writes a report as text, and the differences between two reports.

use std::collections::HashMap;
use std::fmt::{self, Write};

use wavesmith_runtime::demangled;

use super::{InstructionCost, KernelReport, LiveValue, Origin, Report, Run, Spill, SpillSite, SpillStorage};

/// Longer lists are cut here; JSON and the page have them whole.
const MAX_LIST_ENTRIES: usize = 12;
/// How many source lines are named for the stores of a spilled value, and for its reloads.
const MAX_SPILL_PLACES: usize = 4;

/// Replaces control characters, so that a name cannot move the cursor or start a line.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&printable(&self.instruction))?;
        self.place.iter().try_for_each(|place| write!(out, "  ({})", printable(place)))
    }
}

fn describe_value(origin: Option<&Origin>) -> String {
    origin.map_or("what the kernel starts with, such as work-item ids".into(), Origin::to_string)
}

impl LiveValue {
    pub(super) fn describe(&self) -> String {
        describe_value(self.origin.as_ref())
    }
}

/// A phrase such as "8 reloads at scan.cl:12, scan.cl:20".
fn describe_sites(noun: &str, sites: &[SpillSite]) -> String {
    let mut places = Vec::new();
    for place in sites.iter().filter_map(|site| site.place.as_deref()) {
        if places.len() <= MAX_SPILL_PLACES && !places.contains(&place) {
            places.push(place);
        }
    }
    if let Some(last) = places.get_mut(MAX_SPILL_PLACES) {
        *last = "...";
    }
    let plural = if sites.len() == 1 { "" } else { "s" };
    let at = if places.is_empty() { "" } else { " at " };
    printable(&format!("{} {noun}{plural}{at}{}", sites.len(), places.join(", ")))
}

impl Spill {
    pub(super) fn describe(&self) -> String {
        describe_value(self.origin.as_ref())
    }

    pub(super) fn describe_sites(&self) -> String {
        let storage = match self.storage {
            SpillStorage::Scratch => "VGPRs to scratch",
            SpillStorage::Lanes => "SGPRs to lanes of VGPRs",
        };
        format!("{storage}: {}; {}", describe_sites("store", &self.stores), describe_sites("reload", &self.reloads))
    }
}

fn describe_instruction(each: &InstructionCost) -> String {
    let place = each.place.as_ref().map(|place| format!("  ({place})")).unwrap_or_default();
    printable(&format!("{}{place}", each.instruction))
}

fn write_run(out: &mut impl Write, run: &Run) -> fmt::Result {
    writeln!(out, "  {:20}{}", "run", run.describe())?;
    let lines: Vec<_> = run.lines.iter().filter(|line| line.cost.cycles.stalled() > 0).collect();
    write_list(out, "stalls by source line", &lines, |line| {
        let percent = run.stall_percent(&line.cost.cycles);
        format!("{percent:4.1}%  {}: {}", printable(&line.place), line.cost.describe_stalls())
    })?;
    write_list(out, "stalls by instruction", &run.longest_stalls(), |each| {
        let percent = run.stall_percent(&each.cost.cycles);
        format!("{percent:4.1}%  {}: {}", describe_instruction(each), each.cost.describe_stalls())
    })?;
    write_list(out, "bank conflicts and uncoalesced accesses", &run.poor_accesses(), |each| {
        format!("{}\n      {}", describe_instruction(each), each.cost.describe_accesses().unwrap_or_default())
    })
}

impl KernelReport {
    /// A sentence such as "4 of 10 waves a SIMD, with 0 bytes of dynamic LDS; limited by VGPRs (3 fewer would allow
    /// more waves)".
    pub(super) fn describe_occupancy(&self) -> String {
        let waves = self.occupancy;
        let max_waves = self.greatest_occupancy;
        let lds = self.dynamic_lds_bytes;
        let mut text = format!("{waves} of {max_waves} waves a SIMD, with {lds} bytes of dynamic LDS");
        for (index, limit) in self.limits.iter().enumerate() {
            text += if index == 0 { "; limited by " } else { " and by " };
            text += limit.resource.name();
            text.extend(limit.excess.map(|excess| format!(" ({excess} fewer would allow more waves)")));
        }
        text
    }
}

fn write_list<T>(out: &mut impl Write, title: &str, entries: &[T], describe: impl Fn(&T) -> String) -> fmt::Result {
    if !entries.is_empty() {
        writeln!(out, "  {title}:")?;
    }
    for entry in entries.iter().take(MAX_LIST_ENTRIES) {
        writeln!(out, "    {}", describe(entry))?;
    }
    match entries.len().saturating_sub(MAX_LIST_ENTRIES) {
        0 => Ok(()),
        rest => writeln!(out, "    and {rest} more"),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{} for {}", printable(&self.name), self.target)?;
        for kernel in &self.kernels {
            writeln!(out, "\nkernel {}", printable(&demangled(&kernel.name)))?;
            for (key, name, value) in kernel.figures() {
                match key {
                    "occupancy" => writeln!(out, "  {name:20}{}", kernel.describe_occupancy())?,
                    "scratch_bytes" if kernel.has_dynamic_stack => {
                        writeln!(out, "  {name:20}{value}, and a stack with no known bound")?
                    }
                    _ => writeln!(out, "  {name:20}{value}")?,
                }
            }
            write_list(out, "live at the peak", &kernel.live_at_peak, |value| {
                format!("{:3}  {}", value.registers, value.describe())
            })?;
            write_list(out, "spilled", &kernel.spills, |spill| {
                let source =
                    spill.source.as_ref().map(|text| format!("\n         {}", printable(text))).unwrap_or_default();
                format!("{:3}  {}{source}\n         {}", spill.registers, spill.describe(), spill.describe_sites())
            })?;
            write_list(out, "divergent branches", &kernel.divergent_branches, |each| {
                format!("{}\n      {}: {}", each.branch, each.reason, each.cause)
            })?;
            if let Some(run) = &kernel.run {
                write_run(out, run)?;
            }
        }
        Ok(())
    }
}

impl Report {
    /// What has changed since an earlier build, kernel by kernel.
    pub fn diff(&self, earlier: &Report) -> String {
        let mut before: HashMap<&str, _> =
            earlier.kernels.iter().map(|kernel| (kernel.name.as_str(), kernel)).collect();
        let [old_name, new_name] = [earlier, self].map(|report| printable(&report.name));
        let mut text = format!("{old_name} for {} -> {new_name} for {}\n", earlier.target, self.target);
        for kernel in &self.kernels {
            let changes = before.remove(kernel.name.as_str()).map(|old| {
                let changed = old.figures().into_iter().zip(kernel.figures()).filter(|(old, new)| old != new);
                let line = |((_, name, old), (_, _, new))| {
                    format!("\n  {name:20}{old} -> {new} ({:+})", i64::from(new) - i64::from(old))
                };
                changed.map(line).collect::<String>()
            });
            let changes =
                changes.as_deref().map_or(" new", |changes| if changes.is_empty() { " the same" } else { changes });
            text += &format!("kernel {}:{changes}\n", printable(&demangled(&kernel.name)));
        }
        let gone = earlier.kernels.iter().filter(|kernel| before.contains_key(kernel.name.as_str()));
        text.extend(gone.map(|kernel| format!("kernel {}: gone\n", printable(&demangled(&kernel.name)))));
        text
    }
}
