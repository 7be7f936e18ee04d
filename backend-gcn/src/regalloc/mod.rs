//! Register allocation, one bank at a time. The VGPRs come last, since the other banks spill to them.
//!
//! For each bank, every step runs once:
//!
//! 1. [`coalesce`] computes live intervals and joins the ends of copies into ranges.
//! 2. If more dwords are live than there are registers, [`spill`] splits ranges until they fit.
//! 3. [`assign`] gives the ranges registers, with regalloc2.
//! 4. If tuples have left some range without registers, [`split`] makes room for it with moves.
//! 5. [`storage`] turns the copies to and from spill slots into instructions.

mod accesses;
mod assign;
mod check;
mod coalesce;
mod constraints;
mod edits;
mod file;
mod intervals;
mod pressure;
mod register_set;
mod sgpr_lanes;
mod spill;
mod split;
mod storage;
mod timeline;
mod whole_wave;

use crate::abi;
use crate::analysis::occupancy::{Pressure, free_limit, occupancy};
use crate::error::PassError;
use crate::mir::{Bank, Function, Inst, Op, Operand, Reg};
use accesses::{Class, ClassFilter};
pub use assign::Workspace;
use assign::{Assigner, Assignment, Placement};
use coalesce::LiveRanges;
use edits::BlockOrigins;
use file::RegisterFile;
use pressure::{Demand, PressureCurve};
use register_set::RegisterSet;
use sgpr_lanes::SgprLanes;
use whole_wave::WholeWave;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// For `-O0`: first fit instead of regalloc2, and no moves for the sake of occupancy.
    Quick,
    Full,
}

pub struct Allocator<'a> {
    pub workspace: &'a mut Workspace,
    pub effort: Effort,
    /// Whether to run [`check`] on each bank.
    pub verify: bool,
}

/// The spill slots that a bank's code uses once its registers are physical.
struct Slots {
    count: u32,
    /// The register that was set aside for spill code, if any.
    temporary: Option<Reg>,
}

impl Allocator<'_> {
    pub fn allocate_sgprs(&mut self, function: &mut Function) -> Result<(), PassError> {
        let slots = self.allocate_bank(function, Bank::Scalar)?;
        let mut lanes = SgprLanes::default();
        if slots.count > 0 {
            storage::lower_sgpr_slots(function, slots.count, slots.temporary, &mut lanes);
        }
        if !function.is_entry_function() {
            reserve_lanes_for_saved_sgprs(function, &mut lanes);
        }
        Ok(())
    }

    /// Allocates the AGPRs and the VGPRs.
    pub fn allocate_vgprs(&mut self, function: &mut Function) -> Result<(), PassError> {
        if function.registers.iter().any(|(_, data)| data.reg.bank == Bank::Accumulator) {
            constraints::route_agpr_copies(function, |function, to| function.registers.is_whole_wave(to.first));
            let slots = self.allocate_bank(function, Bank::Accumulator)?;
            storage::lower_agpr_slots(function, slots.count);
            constraints::route_agpr_copies(function, |_, _| true);
        }
        let widened = constraints::widen_even_operands(function);
        let slots = self.allocate_bank(function, Bank::Vector)?;
        widened.narrow(function);
        if slots.count > 0 {
            storage::lower_vgpr_slots(function, slots.count, slots.temporary);
        }
        // From here on only the wave's edges matter.
        for block in function.blocks.values_mut() {
            block.lane_successors = None;
        }
        function.link_blocks();
        function.frame.overwritten_in_every_lane.sort_unstable_by_key(|reg| reg.first);
        function.frame.overwritten_in_every_lane.dedup();
        Ok(())
    }

    fn allocate_bank(&mut self, function: &mut Function, bank: Bank) -> Result<Slots, PassError> {
        let whole_file = RegisterFile::new(function, bank);
        let does_not_fit = || {
            let kind = ["SGPRs", "VGPRs", "AGPRs"][bank as usize];
            PassError::Limit(format!(
                "it does not fit in {} {kind}",
                whole_file.usable.highest().map_or(0, |last| last + 1)
            ))
        };
        let whole_wave = WholeWave::reserve(function, &whole_file).ok_or_else(does_not_fit)?;
        let mut file = whole_file.without(whole_wave.registers());
        let original = self.verify.then(|| function.clone());
        let mut origins = BlockOrigins::of(function);

        let mut ranges = LiveRanges::compute(function, bank);
        let mut peak = PressureCurve::of(&ranges.accesses, &ranges.intervals, &file).peak;
        let mut slots = Slots { count: 0, temporary: None };
        let always_needs_temporary = storage::needs_temporary(function, bank, 0);
        let capacity = Demand::capacity_of(&file);
        if always_needs_temporary || !peak.fits_in(capacity) {
            let temporary = storage::temporary(function, &file);
            let without_temporary = file.without(storage::registers_of(temporary));
            let capacity = Demand::capacity_of(&without_temporary);
            if !peak.fits_in(capacity) {
                let limit = Demand { anywhere: capacity.anywhere.saturating_sub(spill_margin(bank)), ..capacity };
                slots.count = spill::spill(function, &mut origins, ranges, &file, limit);
                ranges = LiveRanges::compute(function, bank);
                peak = PressureCurve::of(&ranges.accesses, &ranges.intervals, &file).peak;
            }
            if storage::needs_temporary(function, bank, slots.count) {
                (file, slots.temporary) = (without_temporary, Some(temporary.ok_or_else(does_not_fit)?));
            }
        }

        let mut preferred = file.usable;
        if self.effort == Effort::Full && bank != Bank::Accumulator {
            preferred = preferred & free_registers(function, &whole_file, peak, whole_wave.registers().len());
        }
        let preferred_file = file.without(!preferred);
        let assigner = Assigner::new(function, &ranges, &preferred_file);
        let Assignment { placement, is_complete, mut edits } = match self.effort {
            Effort::Quick => assigner.by_first_fit(),
            Effort::Full => {
                assigner.with_regalloc2(peak.anywhere, &mut slots.count, self.workspace).map_err(PassError::Internal)?
            }
        };
        if !is_complete {
            edits = split::split_ranges(function, &ranges, &placement, &file, preferred, &mut slots.count)
                .map_err(|_| does_not_fit())?;
        }
        rewrite_to_homes(function, &ranges, &placement, &file);
        edits.apply(function, &mut origins);
        if let Some(original) = original {
            check::check(&original, function, &origins, bank).map_err(PassError::Internal)?;
        }
        drop_markers(function, bank);
        if !function.is_entry_function() && bank != Bank::Scalar {
            note_matrix_results(function, bank);
        }
        whole_wave.assign(function, &whole_file.without(storage::registers_of(slots.temporary)));
        Ok(slots)
    }
}

/// The registers of the file that can hold the peak without lowering the occupancy any further. `set_aside` more hold
/// whole-wave values.
fn free_registers(function: &Function, file: &RegisterFile, peak: Demand, set_aside: u32) -> RegisterSet {
    // The count of usable registers up to the highest that is needed anyway.
    let count_through =
        |number: Option<u32>| number.map_or(0, |number| (file.usable & RegisterSet::below(number + 1)).len());
    let mut needed = peak.anywhere + set_aside;
    if !function.is_entry_function() || function.frame.has_calls {
        needed = needed.max(count_through(file.named_by_operands(function).highest()));
    }
    if function.frame.has_calls {
        let by_callees =
            file.usable.iter().filter(|&number| function.call_clobbers.touches(file.register(number, 1).first)).last();
        let last_preserved = file.preserved.iter().take((peak.across_call + set_aside) as usize).last();
        needed = needed.max(count_through(by_callees.max(last_preserved)));
    }
    let mut pressure = Pressure::default();
    pressure[file.bank] = needed as i32;
    if file.bank == Bank::Vector && function.target.processor.agprs > 0 {
        pressure[Bank::Accumulator] = function.registers_used(Bank::Accumulator) as i32;
    }
    let mut waves = occupancy(function, pressure);
    if file.bank == Bank::Scalar {
        waves = waves.min(function.budget.aimed_waves);
    }
    let count = free_limit(function, pressure, waves)[file.bank] as usize;
    let within_limit = RegisterSet::of(file.usable.iter().take(count));
    // The whole-wave values will need the highest of those that survive calls.
    let for_whole_wave = within_limit & file.preserved;
    within_limit & !RegisterSet::of(for_whole_wave.iter().skip(for_whole_wave.len().saturating_sub(set_aside) as usize))
}

/// How many registers the spiller leaves free, so that tuples find room with few moves.
fn spill_margin(bank: Bank) -> u32 {
    if bank == Bank::Scalar { 2 } else { 1 }
}

/// Rewrites the operands that are still virtual to the homes of their ranges.
fn rewrite_to_homes(function: &mut Function, ranges: &LiveRanges, placement: &Placement, file: &RegisterFile) {
    let registers = std::mem::take(&mut function.registers);
    function.map_registers(|reg| {
        if !reg.is_virtual() || reg.bank != file.bank || registers.is_whole_wave(reg.first) {
            return reg;
        }
        // A range with no home is still named only by markers, and by copies within it. Any register will do there.
        let anywhere = || Reg { first: file.register(file.usable.lowest().unwrap_or(0), 1).first, ..reg };
        placement.home(&registers, ranges.in_root(reg)).unwrap_or_else(anywhere)
    });
    function.registers = registers;
}

/// Drops the copies that have become needless, and the instructions that only marked the bank's live ranges.
fn drop_markers(function: &mut Function, bank: Bank) {
    let is_allocated = |operand: Operand| operand.reg().is_some_and(|reg| reg.bank == bank && !reg.is_virtual());
    let is_needless = |inst: &Inst| match inst.op {
        Op::Copy => inst.defs[0] == inst.uses[0],
        Op::Undefine => is_allocated(inst.defs[0]),
        Op::Keep => is_allocated(inst.uses[0]) || inst.uses[0] == Operand::Off,
        _ => false,
    };
    for block in function.blocks.values_mut() {
        block.insts.retain(|inst| !is_needless(inst));
    }
}

/// Records the registers that matrix instructions write, since a callable function must preserve their inactive lanes.
fn note_matrix_results(function: &mut Function, bank: Bank) {
    let mut results = Vec::new();
    let filter = ClassFilter::new(function, Class::Ordinary(bank));
    for inst in function.insts().filter(|inst| function.is_matrix(inst)) {
        function.visit_operands(&inst.defs, |reg| results.extend(reg.each_dword().filter(|_| filter.contains(reg))));
    }
    function.frame.overwritten_in_every_lane.extend(results);
}

/// Gives a lane to each SGPR that a callable function changes and must preserve.
fn reserve_lanes_for_saved_sgprs(function: &mut Function, lanes: &mut SgprLanes) {
    let mut changed = RegisterSet::EMPTY;
    let mut mark = |reg: Reg| changed |= RegisterSet::run(reg.first, reg.dwords);
    for inst in function.insts() {
        function.visit_writes(inst, |reg, _| {
            if reg.bank == Bank::Scalar && reg.register().is_sgpr() {
                mark(reg);
            }
        });
    }
    if function.frame.has_calls {
        mark(abi::RETURN_ADDRESS);
    }
    if function.frame.uses_stack_pointer() {
        mark(abi::FRAME_POINTER);
    }
    let must_be_saved = |&unit: &u32| abi::is_callee_saved(unit) || abi::RETURN_ADDRESS.units().contains(&unit);
    for unit in changed.iter().filter(must_be_saved).filter(|&unit| unit != abi::STACK_POINTER.first) {
        let lane = lanes.take(function, 1);
        let (vgpr, lane) = lanes.locate(function, lane);
        function.frame.saved_sgprs.push((Reg::sgpr(unit, 1), vgpr, lane));
    }
}
