//! Register allocation, on code that has left SSA form.
//!
//! The SGPRs go first, then the AGPRs, and the VGPRs last, since the other banks spill to them. [`bank`] allocates one of
//! them, and [`storage`] then turns its copies to and from spill slots into instructions.
//!
//! | Term | Meaning |
//! |---|---|
//! | unit | one dword of a register, virtual or physical, as [`Reg`] numbers them |
//! | tuple | a virtual register, whose units are allocated side by side |
//! | position | a program point, like LLVM's `SlotIndex`; see [`accesses`] |
//! | segment | the positions during which a unit holds one value |
//! | range | a group of tuples that the coalescer has joined, and that share registers |
//! | root | the widest tuple of a range, which stands for it |
//! | number | a physical register's index in its bank, as 3 is for `v3` |
//! | base | the number of a tuple's first register |
//! | home | the physical registers that a range has for its whole life |

mod accesses;
mod allowance;
mod assign;
mod bank;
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

use wavesmith_isa::Register;

use crate::abi;
use crate::error::PassError;
use crate::mir::{Bank, Function, Reg};
use crate::value_tags;
pub use assign::Workspace;
pub use bank::{Allocator, Effort};
use register_set::RegisterSet;
use sgpr_lanes::SgprLanes;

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
        value_tags::keep_edges(function);
        // From here on only the wave's edges matter.
        for block in function.blocks.values_mut() {
            block.lane_successors = None;
        }
        function.link_blocks();
        function.frame.overwritten_in_every_lane.sort_unstable_by_key(|reg| reg.first);
        function.frame.overwritten_in_every_lane.dedup();
        Ok(())
    }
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
        // A callee with another convention changes registers that this one preserves.
        let sgprs = 0..function.target.processor.sgprs.min(Register::SGPR_END.into());
        sgprs.filter(|&unit| function.call_clobbers.contains(unit)).for_each(|unit| mark(Reg::sgpr(unit, 1)));
    }
    if function.frame.uses_stack_pointer() {
        mark(abi::FRAME_POINTER);
    }
    let preserved = function.convention.preserved();
    let must_be_saved = |&unit: &u32| preserved.contains(unit) || abi::RETURN_ADDRESS.units().contains(&unit);
    for unit in changed.iter().filter(must_be_saved).filter(|&unit| unit != abi::STACK_POINTER.first) {
        let lane = lanes.take(function, 1);
        let (vgpr, lane) = lanes.locate(function, lane);
        function.frame.saved_sgprs.push((Reg::sgpr(unit, 1), vgpr, lane));
    }
}
