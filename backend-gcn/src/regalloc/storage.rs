//! Gives spill slots their storage, and turns the copies to and from them into instructions.
//!
//! SGPRs go to lanes of VGPRs and then to scratch, AGPRs go to VGPRs, and VGPRs go to unused AGPRs and then to scratch.

use std::cmp::Reverse;

use super::file::RegisterFile;
use super::register_set::RegisterSet;
use super::sgpr_lanes::{ScratchLanes, SgprLanes, lane_capacity, transfer_lane};
use crate::analysis::matrix_regions::matrix_regions;
use crate::load_store::{self, Direction};
use crate::mir::{Bank, Function, Inst, Op, Operand, Purpose, Reg, TupleKind};

/// The most spill slots that assignment and splitting may add to the spiller's.
pub const MOST_LATE_SLOTS: u32 = 64;

/// The register that spill code needs if there are very many slots: SGPRs to save `exec` in, or a VGPR for an offset
/// that the instruction cannot hold. It is the highest that no physical operand names, and if possible one that calls
/// clobber anyway.
pub fn temporary(function: &Function, file: &RegisterFile) -> Option<Reg> {
    let dwords = match file.bank {
        Bank::Scalar => function.masks().dwords,
        Bank::Vector => 1,
        Bank::Accumulator => return None,
    };
    let free = file.usable & !file.named_by_operands(function);
    let base = [free & !file.preserved, free].into_iter().find_map(|set| set.bases(dwords, dwords).highest());
    base.map(|base| file.register(base, dwords))
}

/// Whether spill code may need [`temporary`], if the spiller makes this many slots.
pub fn needs_temporary(function: &Function, bank: Bank, slot_count: u32) -> bool {
    let slots = slot_count + MOST_LATE_SLOTS;
    match bank {
        Bank::Scalar => slots > lane_capacity(function),
        Bank::Vector => {
            let offsets = load_store::scratch_dword(&function.target, Direction::Store).offset_range(&function.target);
            u64::from(function.frame.size) + 4 * u64::from(slots) > *offsets.end() as u64
        }
        Bank::Accumulator => false,
    }
}

pub fn registers_of(temporary: Option<Reg>) -> RegisterSet {
    temporary.map_or(RegisterSet::EMPTY, |reg| RegisterSet::run(reg.number(), reg.dwords))
}

/// A copy between a register and a spill slot.
#[derive(Clone, Copy)]
struct SlotAccess {
    direction: Direction,
    register: Reg,
    slot: u32,
}

impl SlotAccess {
    fn of(inst: &Inst) -> Option<SlotAccess> {
        match (inst.op, inst.defs[0], inst.uses[0]) {
            (Op::Copy, Operand::SpillSlot(slot), Operand::Reg(register)) => {
                Some(SlotAccess { direction: Direction::Store, register, slot })
            }
            (Op::Copy, Operand::Reg(register), Operand::SpillSlot(slot)) => {
                Some(SlotAccess { direction: Direction::Load, register, slot })
            }
            _ => None,
        }
    }

    /// The same access, with a register of another bank in place of the slot.
    fn through(self, holder: Reg) -> Inst {
        match self.direction {
            Direction::Load => Inst::copy(self.register, holder),
            Direction::Store => Inst::copy(holder, self.register),
        }
    }
}

/// Replaces the accesses to slots. `lower` is given each run of neighbouring accesses for which `belong_together` holds.
fn lower_accesses(
    function: &mut Function,
    belong_together: impl Fn(SlotAccess, SlotAccess) -> bool,
    lower: impl Fn(&Function, &[SlotAccess]) -> Vec<Inst>,
) {
    for id in function.blocks.keys() {
        let insts = std::mem::take(&mut function.blocks[id].insts);
        let mut lowered = Vec::with_capacity(insts.len());
        let are_together =
            |a: &Inst, b: &Inst| SlotAccess::of(a).zip(SlotAccess::of(b)).is_some_and(|(a, b)| belong_together(a, b));
        for run in insts.chunk_by(are_together) {
            let accesses: Vec<SlotAccess> = run.iter().filter_map(SlotAccess::of).collect();
            match accesses.first().map(|access| access.direction) {
                Some(direction) => {
                    let purpose = if direction == Direction::Store { Purpose::Spill } else { Purpose::Reload };
                    lowered.extend(lower(function, &accesses).into_iter().map(|inst| inst.with_purpose(purpose)));
                }
                // An `Op::Undefine` of a slot needs no code.
                None if matches!(run[0].defs[0], Operand::SpillSlot(_)) => {}
                None => lowered.extend(run),
            }
        }
        function.blocks[id].insts = lowered;
    }
}

pub fn lower_sgpr_slots(function: &mut Function, slot_count: u32, temporary: Option<Reg>, lanes: &mut SgprLanes) {
    let (in_lanes, wave_size) = (slot_count.min(lane_capacity(function)), function.target.wave_size());
    let first_lane = lanes.take(function, in_lanes);
    let scratch = (slot_count > in_lanes).then(|| {
        ScratchLanes::new(function, slot_count - in_lanes, temporary.expect("SGPRs were set aside to save exec in"))
    });
    function.frame.spilled_sgprs += slot_count;
    let frame_dword = |access: SlotAccess| Some((access.direction, access.slot.checked_sub(in_lanes)? / wave_size));
    let belong_together = |a, b| frame_dword(a).is_some() && frame_dword(a) == frame_dword(b);
    lower_accesses(function, belong_together, |function, accesses| {
        let SlotAccess { direction, register, slot } = accesses[0];
        match scratch.as_ref().filter(|_| slot >= in_lanes) {
            Some(scratch) => {
                let sgprs: Vec<(Reg, u32)> =
                    accesses.iter().map(|access| (access.register, access.slot - in_lanes)).collect();
                scratch.transfer(function, direction, &sgprs)
            }
            None => {
                let (vgpr, lane) = lanes.locate(function, first_lane + slot);
                vec![transfer_lane(direction, register, vgpr, lane)]
            }
        }
    });
}

pub fn lower_agpr_slots(function: &mut Function, slot_count: u32) {
    // Each slot becomes a VGPR. Waiting lanes may have a value in it while it looks dead, and a matrix instruction
    // would overwrite that. So if one writes VGPRs, the slots keep their registers for the whole function.
    let writes_vgprs = |inst: &Inst| {
        let mut found = false;
        function.visit_operands(&inst.defs, |reg| found |= reg.bank == Bank::Vector);
        found
    };
    let is_at_risk = matrix_regions(function).iter().any(|region| region.matrix_insts(function).any(writes_vgprs));
    let kind = if is_at_risk { TupleKind::Reserved } else { TupleKind::Ordinary };
    let vgprs: Vec<Reg> = (0..slot_count).map(|_| function.registers.create_as(kind, Bank::Vector, 1)).collect();
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        for operand in [&mut inst.defs[0], &mut inst.uses[0]] {
            if let Operand::SpillSlot(slot) = *operand {
                *operand = vgprs[slot as usize].into();
            }
        }
    }
}

/// Where a VGPR's slot is.
#[derive(Clone, Copy)]
enum VgprStorage {
    Agpr(Reg),
    FrameOffset(u32),
}

pub fn lower_vgpr_slots(function: &mut Function, slot_count: u32, temporary: Option<Reg>) {
    let storage = vgpr_storage(function, slot_count);
    lower_accesses(
        function,
        |_, _| false,
        |function, accesses| {
            let (access, target) = (accesses[0], &function.target);
            let offset = match storage[access.slot as usize] {
                VgprStorage::Agpr(agpr) => return vec![access.through(agpr)],
                VgprStorage::FrameOffset(offset) => offset,
            };
            let (opcode, base) = (load_store::scratch_dword(target, access.direction), function.frame_base());
            if opcode.offset_range(target).contains(&(offset as i32)) {
                return vec![function.scratch_access(opcode, access.register, None, base, offset as i32)];
            }
            let address = temporary.expect("a VGPR was set aside for far offsets");
            function.far_frame_access(opcode, access.register, address, offset)
        },
    );
}

/// The busiest slots get the AGPRs that hold nothing. Only a kernel without calls is sure to have those to itself.
fn vgpr_storage(function: &mut Function, slot_count: u32) -> Vec<VgprStorage> {
    let mut agprs = vec![None; slot_count as usize];
    if function.is_entry_function() && !function.frame.has_calls && function.budget.agprs > 0 {
        let mut weights = vec![0u64; slot_count as usize];
        for block in function.blocks.values() {
            for access in block.insts.iter().filter_map(SlotAccess::of) {
                weights[access.slot as usize] += block.frequency();
            }
        }
        let mut slots: Vec<usize> = (0..weights.len()).collect();
        slots.sort_by_key(|&slot| Reverse(weights[slot]));
        for (slot, number) in slots.into_iter().zip(function.registers_used(Bank::Accumulator)..function.budget.agprs) {
            agprs[slot] = Some(Reg::physical(Bank::Accumulator, number, 1));
        }
    }
    let in_frame = |function: &mut Function| {
        function.frame.spilled_vgprs += 1;
        VgprStorage::FrameOffset(function.frame.allocate(4, 4))
    };
    agprs.into_iter().map(|agpr| agpr.map_or_else(|| in_frame(function), VgprStorage::Agpr)).collect()
}
