//! What kernels use and why: registers, occupancy, pressure, spills, divergence and stalls, as values, text, JSON or a
//! page.

mod charts;
mod code;
mod explain;
mod html;
mod json;
mod listing;
mod occupancy;
mod run;
mod run_html;
mod sources;
mod spills;
mod text;

use wavesmith_runtime::{AccessCosts, CodeObject, Kernel, Timing, WaveCycles};

use crate::{Error, Target};
use code::Code;
use explain::Explanation;
pub use occupancy::{Limit, Resource};
use sources::SourceLine;
pub use spills::SpillStorage;

/// The kernels of one code object. `Display` gives the text of `wavesmith report`.
pub struct Report {
    pub name: String,
    pub target: Target,
    pub kernels: Vec<KernelReport>,
    explanation: Option<Explanation>,
    code_object: CodeObject,
}

pub struct KernelReport {
    pub name: String,
    /// The VGPRs, including the AGPRs on processors where both share one register file.
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub lds_bytes: u32,
    /// The scratch memory of each work-item.
    pub scratch_bytes: u32,
    pub has_dynamic_stack: bool,
    pub spilled_vgprs: u32,
    pub spilled_sgprs: u32,
    /// The kernel's own instructions, without those of the functions that it calls.
    pub instructions: u32,
    pub wave_size: u32,
    /// The work-group size that the occupancy is computed for. It is the largest allowed, unless
    /// [`Report::assume_launch`] sets it.
    pub work_group_size: u32,
    /// The dynamic LDS that the occupancy is computed for. It is zero, unless [`Report::assume_launch`] sets it.
    pub dynamic_lds_bytes: u32,
    /// How many of the kernel's waves fit on a SIMD.
    pub occupancy: u32,
    /// How many waves a SIMD of this processor can hold at most.
    pub greatest_occupancy: u32,
    /// The resources that keep the occupancy below that maximum.
    pub limits: Vec<Limit>,
    /// The most vector registers that are live at once.
    pub peak_pressure: u32,
    /// The values in the vector registers at the peak, the largest first. It is empty unless the report was made from
    /// IR.
    pub live_at_peak: Vec<LiveValue>,
    /// The branches on which lanes may disagree. It is empty unless the report was made from IR.
    pub divergent_branches: Vec<DivergentBranch>,
    /// The values that are spilled, those in scratch and the largest first. It is empty unless the report was made
    /// from IR.
    pub spills: Vec<Spill>,
    /// The launch that [`Report::add_run`] has added.
    pub run: Option<Run>,
    code: Code,
    kernel: Kernel,
}

/// An instruction of the optimised IR, and the `file:line` of the input that it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub instruction: String,
    pub place: Option<String>,
    /// The instruction's line in the listing of the optimised IR.
    line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveValue {
    pub registers: u32,
    /// What the registers were last written for; `None` for what the kernel starts with, such as work-item ids.
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DivergentBranch {
    pub branch: Origin,
    pub reason: String,
    pub cause: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spill {
    /// How many dwords of the storage the value takes.
    pub registers: u32,
    pub storage: SpillStorage,
    /// What the registers were last written for; `None` for what the kernel starts with.
    pub origin: Option<Origin>,
    /// The text of the origin's line, if the input is not IR. It names variables that the IR no longer does.
    pub source: Option<String>,
    pub stores: Vec<SpillSite>,
    pub reloads: Vec<SpillSite>,
}

/// An instruction that stores or reloads a spilled value, or a part of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpillSite {
    /// The bytes from the kernel's start.
    pub offset: u64,
    /// The `file:line` of the code that it stands in.
    pub place: Option<String>,
}

/// What the timing model says of one launch. No figure was measured on a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub timing: Timing,
    pub waves: u64,
    /// The time of all waves, by cause.
    pub cycles: WaveCycles,
    /// The instructions that were executed, also those of called functions, by address.
    pub instructions: Vec<InstructionCost>,
    /// The source lines, the longest stall first. It is empty if the code has no line table.
    pub lines: Vec<LineCost>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub executions: u64,
    pub cycles: WaveCycles,
    pub accesses: AccessCosts,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstructionCost {
    /// The address in the code object.
    pub address: u64,
    pub instruction: String,
    pub place: Option<String>,
    pub cost: Cost,
    /// The index among the kernel's own instructions.
    line: Option<usize>,
    source_line: Option<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineCost {
    pub place: String,
    pub cost: Cost,
    source_line: Option<SourceLine>,
}

impl Report {
    /// Recomputes each kernel's occupancy for a launch. A work-group size that is too large for a kernel is reduced to
    /// its maximum.
    pub fn assume_launch(&mut self, work_group_size: Option<u32>, dynamic_lds_bytes: u32) {
        for kernel_report in &mut self.kernels {
            let greatest = occupancy::max_work_group_size(&kernel_report.kernel);
            let size = work_group_size.map_or(greatest, |size| size.clamp(1, greatest));
            kernel_report.work_group_size = size;
            kernel_report.dynamic_lds_bytes = dynamic_lds_bytes;
            (kernel_report.occupancy, kernel_report.limits) =
                occupancy::occupancy(&kernel_report.kernel, size, dynamic_lds_bytes);
        }
    }

    fn of_code_object(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let code_object = CodeObject::parse(bytes).map_err(|error| Error::refusal(format_args!("{name}: {error}")))?;
        let kernels = code_object.kernels.iter().map(|kernel| KernelReport::new(&code_object, kernel)).collect();
        Ok(Self { name: name.to_owned(), target: code_object.target, kernels, explanation: None, code_object })
    }
}

impl KernelReport {
    fn new(code_object: &CodeObject, kernel: &Kernel) -> Self {
        let metadata = &kernel.metadata;
        let code = Code::of(code_object, kernel, |_| None);
        let work_group_size = occupancy::max_work_group_size(kernel);
        let (occupancy, limits) = occupancy::occupancy(kernel, work_group_size, 0);
        Self {
            name: metadata.name.clone(),
            vgprs: metadata.vgpr_count,
            agprs: metadata.agpr_count.unwrap_or(0),
            sgprs: metadata.sgpr_count,
            lds_bytes: metadata.group_segment_fixed_size,
            scratch_bytes: metadata.private_segment_fixed_size,
            has_dynamic_stack: metadata.uses_dynamic_stack == Some(true),
            spilled_vgprs: metadata.vgpr_spill_count,
            spilled_sgprs: metadata.sgpr_spill_count,
            instructions: code.lines.len() as u32,
            wave_size: kernel.target.wave_size(),
            work_group_size,
            dynamic_lds_bytes: 0,
            kernel: kernel.clone(),
            occupancy,
            greatest_occupancy: kernel.target.processor.max_waves_per_simd,
            limits,
            peak_pressure: code.peak().map_or(0, |line| code.lines[line].pressure.vector),
            live_at_peak: Vec::new(),
            divergent_branches: Vec::new(),
            spills: Vec::new(),
            run: None,
            code,
        }
    }

    /// The report's counts, each as its key in JSON, its label, and its value.
    fn figures(&self) -> [(&'static str, &'static str, u32); 12] {
        [
            ("vgprs", "VGPRs", self.vgprs),
            ("agprs", "AGPRs", self.agprs),
            ("sgprs", "SGPRs", self.sgprs),
            ("lds_bytes", "LDS bytes", self.lds_bytes),
            ("scratch_bytes", "scratch bytes", self.scratch_bytes),
            ("spilled_vgprs", "spilled VGPRs", self.spilled_vgprs),
            ("spilled_sgprs", "spilled SGPRs", self.spilled_sgprs),
            ("instructions", "instructions", self.instructions),
            ("peak_pressure", "VGPRs live at once", self.peak_pressure),
            ("wave_size", "wave size", self.wave_size),
            ("work_group_size", "work-group size", self.work_group_size),
            ("occupancy", "occupancy", self.occupancy),
        ]
    }
}
