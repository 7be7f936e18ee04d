//! A callable function's prologue and epilogue.
//!
//! The prologue saves whole-wave VGPRs, then inactive lanes, then SGPRs in lanes of those VGPRs. It then moves the
//! stack pointer, and saves the active lanes of callee-saved registers. The epilogue undoes this in the opposite order.
//! VCC holds nothing at a function's boundaries, so both keep `exec` there while they change it.

use wavesmith_isa::{Features, Opcode, Target};

use crate::abi::{self, FRAME_POINTER, PROLOGUE_TEMPORARY, STACK_POINTER};
use crate::load_store::{Direction, scratch_dword, stack_scale};
use crate::mir::{Bank, FIRST_VIRTUAL, Function, Inst, Operand, Purpose, Reg, SavedLanes};

/// Memory instructions cannot reach a separate file of AGPRs, so those are saved and restored through this VGPR.
const AGPR_TEMPORARY: Reg = Reg::vgpr(0, 1);

/// A VGPR or an AGPR, and the offset in the frame at which it is saved.
#[derive(Clone, Copy)]
struct SaveSlot {
    reg: Reg,
    offset: u32,
}

/// The VGPRs and AGPRs that the function must restore, by the lanes that it must restore.
pub struct SavedVectorRegisters {
    /// The VGPRs that are reserved for whole-wave values.
    all_lanes: Vec<SaveSlot>,
    /// The callee-saved registers that the function writes.
    active_lanes: Vec<SaveSlot>,
    /// The registers that the function writes without regard to `exec`. The VGPRs come before the AGPRs.
    inactive_lanes: Vec<SaveSlot>,
}

impl SavedVectorRegisters {
    /// Finds the registers to save, and gives each a slot in the function's frame.
    pub fn allocate(function: &mut Function) -> SavedVectorRegisters {
        let all_lanes = function.frame.whole_wave_vgprs.clone();
        let mut active_lanes = written_callee_saved_registers(function);
        active_lanes.retain(|reg| !all_lanes.contains(reg));
        let mut inactive_lanes = function.frame.overwritten_in_every_lane.clone();
        let needs_temporary = inactive_lanes.iter().any(|&reg| !memory_reaches(reg, &function.target));
        if needs_temporary && !inactive_lanes.contains(&AGPR_TEMPORARY) {
            inactive_lanes.insert(0, AGPR_TEMPORARY);
        }
        let mut with_slots = |registers: Vec<Reg>| {
            registers.into_iter().map(|reg| SaveSlot { reg, offset: function.frame.allocate(4, 4) }).collect()
        };
        let saved = SavedVectorRegisters {
            inactive_lanes: with_slots(inactive_lanes),
            active_lanes: with_slots(active_lanes),
            all_lanes: with_slots(all_lanes),
        };
        let kinds = [(&saved.all_lanes, SavedLanes::All), (&saved.active_lanes, SavedLanes::Active)];
        let slots =
            kinds.into_iter().flat_map(|(slots, lanes)| slots.iter().map(move |slot| (slot.reg, slot.offset, lanes)));
        function.frame.saved_vector_registers = Some(slots.collect());
        saved
    }
}

/// The callee-saved VGPRs and AGPRs that the function writes, as single dwords.
fn written_callee_saved_registers(function: &Function) -> Vec<Reg> {
    let mut is_written = [false; FIRST_VIRTUAL as usize];
    for inst in function.insts() {
        function.visit_writes(inst, |reg, _| {
            for unit in reg.units() {
                is_written[unit as usize] = true;
            }
        });
    }
    let processor = function.target.processor;
    let vgprs = (0..processor.vgprs)
        .map(|number| Reg::vgpr(number, 1))
        .filter(|reg| function.convention.preserved().contains(reg.first));
    let saves_agprs = function.target.has(Features::UNIFIED_REGISTER_FILE);
    let agpr_numbers = if saves_agprs { abi::FIRST_PRESERVED_AGPR..processor.agprs } else { 0..0 };
    let agprs = agpr_numbers.map(|number| Reg::physical(Bank::Accumulator, number, 1));
    vgprs.chain(agprs).filter(|reg| is_written[reg.first as usize]).collect()
}

/// Whether a load or a store can have the register as its data.
fn memory_reaches(reg: Reg, target: &Target) -> bool {
    reg.bank == Bank::Vector || target.has(Features::UNIFIED_REGISTER_FILE)
}

pub fn prologue(function: &Function, saved: &SavedVectorRegisters) -> Vec<Inst> {
    let mut code = SaveCode { function, direction: Direction::Store, insts: Vec::new() };
    code.transfer_all_lanes(&saved.all_lanes);
    code.transfer_inactive_lanes(&saved.inactive_lanes);
    for &(sgpr, vgpr, lane) in &function.frame.saved_sgprs {
        code.push_with_constant(Opcode::VWritelaneB32, vgpr, sgpr, lane);
    }
    if function.frame.uses_stack_pointer() {
        let scale = stack_scale(&function.target);
        code.insts.push(Inst::copy(FRAME_POINTER, STACK_POINTER));
        code.push_with_constant(Opcode::SAddI32, STACK_POINTER, STACK_POINTER, function.frame.size * scale);
        let alignment = function.frame.stack_alignment();
        if alignment > abi::STACK_ALIGNMENT {
            code.push_with_constant(Opcode::SAndB32, STACK_POINTER, STACK_POINTER, (alignment * scale).wrapping_neg());
        }
    }
    code.transfer_active_lanes(&saved.active_lanes);
    code.insts
}

pub fn epilogue(function: &Function, saved: &SavedVectorRegisters) -> Vec<Inst> {
    let mut code = SaveCode { function, direction: Direction::Load, insts: Vec::new() };
    code.transfer_active_lanes(&saved.active_lanes);
    if function.frame.uses_stack_pointer() {
        code.insts.push(Inst::copy(STACK_POINTER, FRAME_POINTER));
    }
    for &(sgpr, vgpr, lane) in &function.frame.saved_sgprs {
        code.push_with_constant(Opcode::VReadlaneB32, sgpr, vgpr, lane);
    }
    code.transfer_inactive_lanes(&saved.inactive_lanes);
    code.transfer_all_lanes(&saved.all_lanes);
    code.insts
}

/// A prologue or an epilogue under construction. Its transfers are stores in the former, and loads in the latter.
struct SaveCode<'a> {
    function: &'a Function,
    direction: Direction,
    insts: Vec<Inst>,
}

impl SaveCode<'_> {
    fn push_with_constant(&mut self, opcode: Opcode, result: Reg, source: Reg, constant: u32) {
        self.insts.push(Inst::new(opcode, &[result.into()], &[source.into(), Operand::integer(constant as i32)]));
    }

    fn transfer_active_lanes(&mut self, slots: &[SaveSlot]) {
        self.transfer(slots, self.function.frame_base().expect("a callable function has a frame base"));
    }

    /// Transfers every lane. The stack pointer must be the caller's, which is where the frame starts.
    fn transfer_all_lanes(&mut self, slots: &[SaveSlot]) {
        if slots.is_empty() {
            return;
        }
        let masks = self.function.masks();
        // This saves `exec` in VCC, and turns every lane on.
        self.insts.push(Inst::new(masks.or_save_exec, &[masks.vcc.into()], &[Operand::integer(-1)]));
        self.transfer(slots, STACK_POINTER);
        self.insts.push(Inst::copy(masks.exec, masks.vcc));
    }

    /// Like `transfer_all_lanes`, but it leaves the active lanes alone, since they may hold the function's results.
    fn transfer_inactive_lanes(&mut self, slots: &[SaveSlot]) {
        if slots.is_empty() {
            return;
        }
        let masks = self.function.masks();
        let is_direct = |slot: &SaveSlot| memory_reaches(slot.reg, &self.function.target);
        debug_assert!(slots.is_sorted_by_key(|slot| !is_direct(slot)));
        let (direct, through_temporary) = slots.split_at(slots.partition_point(is_direct));
        // This saves `exec` in VCC, and inverts it.
        self.insts.push(Inst::new(masks.xor_save_exec, &[masks.vcc.into()], &[Operand::integer(-1)]));
        // The temporary is among the direct ones, so it is saved before its use and restored after it.
        match self.direction {
            Direction::Store => {
                self.transfer(direct, STACK_POINTER);
                for &slot in through_temporary {
                    self.insts.push(Inst::copy(AGPR_TEMPORARY, slot.reg));
                    self.transfer(&[SaveSlot { reg: AGPR_TEMPORARY, ..slot }], STACK_POINTER);
                }
            }
            Direction::Load => {
                for &slot in through_temporary {
                    self.transfer(&[SaveSlot { reg: AGPR_TEMPORARY, ..slot }], STACK_POINTER);
                    self.insts.push(Inst::copy(slot.reg, AGPR_TEMPORARY));
                }
                self.transfer(direct, STACK_POINTER);
            }
        }
        self.insts.push(Inst::copy(masks.exec, masks.vcc));
    }

    /// Transfers the lanes that are on. The slots are in ascending order, and `frame_base` points to the frame's start.
    fn transfer(&mut self, slots: &[SaveSlot], frame_base: Reg) {
        let (Some(first), Some(last)) = (slots.first(), slots.last()) else { return };
        let target = &self.function.target;
        let opcode = scratch_dword(target, self.direction);
        let purpose = if self.direction == Direction::Store { Purpose::Spill } else { Purpose::Reload };
        // If an instruction's offset cannot reach the last slot, a temporary base points to the first.
        let is_in_range = opcode.offset_range(target).contains(&(last.offset as i32));
        let (base, base_offset) = if is_in_range { (frame_base, 0) } else { (PROLOGUE_TEMPORARY, first.offset) };
        if !is_in_range {
            self.push_with_constant(Opcode::SAddI32, base, frame_base, base_offset * stack_scale(target));
        }
        for slot in slots {
            let offset = (slot.offset - base_offset) as i32;
            self.insts
                .push(self.function.scratch_access(opcode, slot.reg, None, Some(base), offset).with_purpose(purpose));
        }
    }
}
