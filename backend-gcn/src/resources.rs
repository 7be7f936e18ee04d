//! Counts the registers and the stack that a function uses, like LLVM's `AMDGPUResourceUsageAnalysis`.
//!
//! It needs finished functions. A kernel's descriptor must provide for all that the kernel may call, so the counts are
//! summed over the call graph. Where the depth of the stack cannot be known, the sum says that the stack is dynamic.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::GlobalId;
use wavesmith_isa::Features;
use wavesmith_midend::analysis::strongly_connected_components;

use crate::abi::CallingConvention;
use crate::mir::{Bank, Function, Reg};
use crate::program::Program;

/// Each count of registers is one more than the highest number that is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResourceUsage {
    /// The numbered SGPRs, without VCC and the other reserved ones.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
    /// Whether the depth of the stack is unknown until the kernel runs.
    pub has_dynamic_stack: bool,
    /// The known part of the stack, in bytes for one lane.
    pub stack_bytes: u32,
}

impl ResourceUsage {
    /// The resources that a finished function uses itself, without its callees.
    pub fn of(function: &Function) -> ResourceUsage {
        let mut usage = ResourceUsage {
            has_dynamic_stack: function.frame.has_dynamic_allocation,
            stack_bytes: function.frame.size,
            uses_vcc: function.jumps_through_vcc(),
            ..ResourceUsage::default()
        };
        for inst in function.insts_with_assembly() {
            function.visit_registers(inst, |reg, _| usage.add_register(reg));
            if let Some(data) = function.counted_data(inst) {
                usage.add_register(data);
            }
        }
        // The registers that the hardware fills must exist, even if no instruction reads them.
        if let Some(inputs) = function.kernel_inputs() {
            let target = &function.target;
            let has_wave_offset = function.uses_scratch() && !target.has(Features::ARCHITECTED_FLAT_SCRATCH);
            let id_vgprs = if target.has(Features::PACKED_WORK_ITEM_IDS) { 1 } else { inputs.work_item_ids };
            // The wave's offset is the last input, so its number is the count of the SGPRs before it.
            usage.sgprs = usage.sgprs.max(inputs.wave_offset.first + u32::from(has_wave_offset));
            usage.vgprs = usage.vgprs.max(id_vgprs);
        }
        if let CallingConvention::Shader(inputs) = &function.convention {
            usage.sgprs = usage.sgprs.max(inputs.sgprs);
            usage.vgprs = usage.vgprs.max(inputs.vgprs);
        }
        // A result that stays where it arrived, or is undefined, is named by no instruction.
        usage.sgprs = usage.sgprs.max(function.frame.result_registers[0]);
        usage.vgprs = usage.vgprs.max(function.frame.result_registers[1]);
        usage
    }

    fn add_register(&mut self, reg: Reg) {
        debug_assert!(!reg.is_virtual());
        let end = reg.number() + u32::from(reg.dwords);
        match reg.bank {
            Bank::Vector => self.vgprs = self.vgprs.max(end),
            Bank::Accumulator => self.agprs = self.agprs.max(end),
            Bank::Scalar if reg.register().is_sgpr() => self.sgprs = self.sgprs.max(end),
            Bank::Scalar => self.uses_vcc |= reg.overlaps(Reg::vcc(2)),
        }
    }

    /// Adds all that a callee uses except its `stack_bytes`, which depend on the path through the call graph.
    fn add_callee(&mut self, callee: ResourceUsage) {
        self.sgprs = self.sgprs.max(callee.sgprs);
        self.vgprs = self.vgprs.max(callee.vgprs);
        self.agprs = self.agprs.max(callee.agprs);
        self.uses_vcc |= callee.uses_vcc;
        self.has_dynamic_stack |= callee.has_dynamic_stack;
    }
}

/// A finished function, with the resources that it uses itself.
pub struct FunctionResources<'a> {
    pub id: GlobalId,
    pub function: &'a Function,
    pub usage: ResourceUsage,
}

/// Returns the resources that each of the module's functions uses together with all that it may call.
pub fn sum_over_calls(program: &Program, functions: &[FunctionResources]) -> SecondaryMap<GlobalId, ResourceUsage> {
    let mut totals = with_unknown_callees(program, functions);
    let mut outgoing_bytes: SecondaryMap<GlobalId, u32> = SecondaryMap::new();
    for each in functions {
        outgoing_bytes[each.id] = each.function.frame.outgoing_size;
    }
    let callees = |id: GlobalId| program.calls(id).direct.iter().copied();
    // The components come callees first. The functions of one can all reach each other, and so get the same total.
    for component in strongly_connected_components(functions.iter().map(|each| each.id), callees) {
        let is_recursive = component.len() > 1 || callees(component[0]).any(|callee| callee == component[0]);
        let mut total = ResourceUsage { has_dynamic_stack: is_recursive, ..ResourceUsage::default() };
        let mut largest_frame = 0;
        let mut sum_of_frames: u32 = 0;
        for &id in &component {
            total.add_callee(totals[id]);
            // The frame is taken out, so that the next loop does not count it again as a callee's.
            let frame = std::mem::take(&mut totals[id].stack_bytes);
            largest_frame = largest_frame.max(frame);
            sum_of_frames = sum_of_frames.saturating_add(frame);
        }
        let mut deepest_call = 0;
        for &id in &component {
            deepest_call = deepest_call.max(outgoing_bytes[id]);
            for callee in callees(id) {
                total.add_callee(totals[callee]);
                deepest_call = deepest_call.max(totals[callee].stack_bytes);
            }
        }
        // A recursion gets room for one frame of each of its functions. That is only a guess, so it is kept well within
        // the limit.
        let frames = sum_of_frames.min(program.target.processor.scratch_limit() / 2).max(largest_frame);
        total.stack_bytes = frames.saturating_add(deepest_call);
        for &id in &component {
            totals[id] = total;
        }
    }
    totals
}

/// Each function's own usage, with what its indirect and external calls may use added.
fn with_unknown_callees(program: &Program, functions: &[FunctionResources]) -> SecondaryMap<GlobalId, ResourceUsage> {
    let mut unknown_callee = ResourceUsage { has_dynamic_stack: true, uses_vcc: true, ..ResourceUsage::default() };
    for callable in functions.iter().filter(|each| !each.function.is_entry_function()) {
        unknown_callee.add_callee(callable.usage);
    }
    let module_calls_external_code = functions.iter().any(|each| program.calls(each.id).has_external);
    let mut usages: SecondaryMap<GlobalId, ResourceUsage> = SecondaryMap::new();
    for &FunctionResources { id, function, mut usage } in functions {
        if program.calls(id).has_unknown_callee() {
            usage.add_callee(unknown_callee);
            // Code from another module may use every register that this function could have.
            if module_calls_external_code {
                let budget = function.budget;
                let has_fixed_sgprs = program.target.has(Features::SGPR_INIT_BUG);
                let sgprs = if has_fixed_sgprs { budget.sgprs } else { program.target.processor.sgprs };
                usage.add_callee(ResourceUsage { sgprs, vgprs: budget.vgprs, agprs: budget.agprs, ..usage });
            }
        }
        usages[id] = usage;
    }
    usages
}
