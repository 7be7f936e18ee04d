//! The registers and the stack that a function needs, alone and with all that it calls.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::GlobalId;
use wavesmith_isa::Features;
use wavesmith_midend::analysis::strongly_connected_components;

use crate::mir::{Bank, Function, Reg};
use crate::program::Program;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// One more than the highest numbered SGPR.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
    pub uses_scratch: bool,
    /// The depth of the stack is not known until the kernel runs.
    pub has_dynamic_stack: bool,
    pub stack_bytes: u32,
}

impl Usage {
    pub fn of(function: &Function) -> Usage {
        let mut usage = Usage {
            uses_scratch: function.uses_scratch(),
            has_dynamic_stack: function.frame.has_dynamic_allocation,
            stack_bytes: function.frame.size,
            uses_vcc: function.jumps_through_vcc(),
            ..Usage::default()
        };
        let mut count = |reg: Reg| {
            let end = u32::from(reg.register().number()) + u32::from(reg.dwords);
            match reg.bank {
                Bank::Vector => usage.vgprs = usage.vgprs.max(end),
                Bank::Accumulator => usage.agprs = usage.agprs.max(end),
                Bank::Scalar if reg.register().is_sgpr() => usage.sgprs = usage.sgprs.max(end),
                Bank::Scalar => usage.uses_vcc |= reg.overlaps(Reg::vcc(2)),
            }
        };
        for inst in function.insts_with_assembly() {
            function.visit_registers(inst, |reg, _| count(reg));
            function.counted_data(inst).into_iter().for_each(&mut count);
        }
        if let Some(inputs) = function.kernel_inputs() {
            let has_wave_offset = usage.uses_scratch && !function.target.has(Features::ARCHITECTED_FLAT_SCRATCH);
            let is_packed = function.target.has(Features::PACKED_WORK_ITEM_IDS);
            usage.sgprs = usage.sgprs.max(inputs.wave_offset.first + u32::from(has_wave_offset));
            usage.vgprs = usage.vgprs.max(if is_packed { 1 } else { inputs.work_item_ids });
        }
        usage
    }

    /// Adds what a callee needs, but for its stack.
    fn with_callee(self, callee: Usage) -> Usage {
        Usage {
            sgprs: self.sgprs.max(callee.sgprs),
            vgprs: self.vgprs.max(callee.vgprs),
            agprs: self.agprs.max(callee.agprs),
            uses_vcc: self.uses_vcc || callee.uses_vcc,
            has_dynamic_stack: self.has_dynamic_stack || callee.has_dynamic_stack,
            ..self
        }
    }
}

/// Each function's usage together with its callees'. `own` also gives its register budget and outgoing arguments.
pub fn sum_over_calls(program: &Program, own: &[(GlobalId, Usage, &Function)]) -> SecondaryMap<GlobalId, Usage> {
    let callable = own.iter().filter(|(_, _, function)| !function.is_entry_function());
    let any_callee = callable.fold(Usage::default(), |all, &(_, usage, _)| all.with_callee(usage));
    let has_external_calls = own.iter().any(|&(id, ..)| program.calls(id).external);
    let mut total: SecondaryMap<GlobalId, Usage> = SecondaryMap::new();
    let mut outgoing: SecondaryMap<GlobalId, u32> = SecondaryMap::new();
    for &(id, mut usage, function) in own {
        let calls = program.calls(id);
        if calls.indirect || calls.external {
            usage = usage.with_callee(Usage { has_dynamic_stack: true, uses_vcc: true, ..any_callee });
        }
        // Code from elsewhere may use every register that this function could have.
        if calls.external || calls.indirect && has_external_calls {
            usage = usage.with_callee(Usage {
                sgprs: match program.target.has(Features::SGPR_INIT_BUG) {
                    true => function.budget.sgprs,
                    false => program.target.processor.sgprs,
                },
                vgprs: function.budget.vgprs,
                agprs: function.budget.agprs,
                ..usage
            });
        }
        (total[id], outgoing[id]) = (usage, function.frame.outgoing_size);
    }

    let callees = |id: GlobalId| program.calls(id).direct.iter().copied();
    for component in strongly_connected_components(own.iter().map(|&(id, ..)| id), callees) {
        let frames = || component.iter().map(|&id| total[id].stack_bytes);
        let (largest, round) = (frames().max().unwrap_or(0), frames().fold(0, u32::saturating_add));
        let is_recursive = component.len() > 1 || callees(component[0]).any(|callee| callee == component[0]);
        let mut shared = Usage { has_dynamic_stack: is_recursive, ..Usage::default() };
        for &id in &component {
            shared = shared.with_callee(total[id]);
            total[id].stack_bytes = 0;
        }
        let mut deepest = 0;
        for &id in &component {
            shared = callees(id).fold(shared, |usage, callee| usage.with_callee(total[callee]));
            deepest = callees(id).map(|callee| total[callee].stack_bytes).fold(deepest.max(outgoing[id]), u32::max);
        }
        // A recursion gets room for one round of its functions. That is only a guess, so it is kept within the limit.
        let frames = round.min(program.target.processor.scratch_limit() / 2).max(largest);
        for &id in &component {
            total[id] = Usage { stack_bytes: frames.saturating_add(deepest), ..total[id].with_callee(shared) };
        }
    }
    total
}
