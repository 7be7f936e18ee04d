//! Writes a report as JSON.

use serde_json::{Value, json};
use wavesmith_runtime::{Cause, WaveCycles, demangled};

use super::{Cost, KernelReport, Origin, Report, Resource, Run, Spill, SpillSite, SpillStorage};

fn origin(origin: &Origin) -> Value {
    json!({"instruction": origin.instruction, "place": origin.place})
}

fn spill(spill: &Spill) -> Value {
    let site = |site: &SpillSite| json!({"offset": site.offset, "place": site.place});
    json!({
        "registers": spill.registers,
        "storage": match spill.storage {
            SpillStorage::Scratch => "scratch",
            SpillStorage::Lanes => "lanes",
        },
        "origin": spill.origin.as_ref().map(origin),
        "source": spill.source,
        "stores": spill.stores.iter().map(site).collect::<Value>(),
        "reloads": spill.reloads.iter().map(site).collect::<Value>(),
    })
}

fn causes(cycles: &WaveCycles) -> Value {
    Cause::ALL.into_iter().map(|cause| (cause.name(), cycles[cause])).collect()
}

/// Adds the figures of a cost to the object that says what has it.
fn with_cost(mut object: Value, cost: &Cost) -> Value {
    object["executions"] = cost.executions.into();
    object["cycles"] = causes(&cost.cycles);
    object["bank_conflict_cycles"] = cost.accesses.bank_conflict_cycles.into();
    object["cache_lines"] = cost.accesses.cache_lines.into();
    object["excess_cache_lines"] = cost.accesses.excess_cache_lines.into();
    object
}

fn run(run: &Run) -> Value {
    let instructions = run.instructions.iter().map(|each| {
        with_cost(json!({"address": each.address, "instruction": each.instruction, "place": each.place}), &each.cost)
    });
    json!({
        "modelled_cycles": run.timing.cycles,
        "waves": run.waves,
        "busy_cycles": Value::from_iter(run.timing.units()),
        "cycles": causes(&run.cycles),
        "lines": run.lines.iter().map(|line| with_cost(json!({"place": line.place}), &line.cost)).collect::<Value>(),
        "instructions": instructions.collect::<Value>(),
    })
}

fn kernel(kernel: &KernelReport) -> Value {
    let key = |resource| match resource {
        Resource::Vgprs => "vgprs",
        Resource::Sgprs => "sgprs",
        Resource::Lds => "lds_bytes",
        Resource::WorkGroupSize => "work_group_size",
    };
    let limits = kernel.limits.iter().map(|limit| json!({"resource": key(limit.resource), "excess": limit.excess}));
    let live = kernel
        .live_at_peak
        .iter()
        .map(|value| json!({"registers": value.registers, "origin": value.origin.as_ref().map(origin)}));
    let branches = kernel.divergent_branches.iter();
    let branches = branches
        .map(|each| json!({"branch": origin(&each.branch), "reason": each.reason, "cause": origin(&each.cause)}));
    let mut object = json!({
        "name": kernel.name,
        "demangled_name": demangled(&kernel.name),
        "spills": kernel.spills.iter().map(spill).collect::<Value>(),
        "run": kernel.run.as_ref().map(run),
        "has_dynamic_stack": kernel.has_dynamic_stack,
        "dynamic_lds_bytes": kernel.dynamic_lds_bytes,
        "greatest_occupancy": kernel.greatest_occupancy,
        "limits": limits.collect::<Value>(),
        "live_at_peak": live.collect::<Value>(),
        "divergent_branches": branches.collect::<Value>(),
    });
    for (key, _, value) in kernel.figures() {
        object[key] = value.into();
    }
    object
}

impl Report {
    /// The report as JSON, whose keys are the names of the fields.
    pub fn to_json(&self) -> String {
        let kernels: Value = self.kernels.iter().map(kernel).collect();
        format!("{:#}\n", json!({"name": self.name, "target": self.target.to_string(), "kernels": kernels}))
    }
}
