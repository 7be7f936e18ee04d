//! Writes a report as JSON.

use serde_json::{Value, json};

use super::{KernelReport, Origin, Report, Resource};

fn origin(origin: &Origin) -> Value {
    json!({"instruction": origin.instruction, "place": origin.place})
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
