//! Vector instructions that move values between lanes or registers, and compute nothing.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Instruction, ValueType};

use crate::execute::Executor;
use crate::fault::Checked;
use crate::registers::Registers;
use crate::row::{LANES, lanes};
use crate::shadow::Shadowed;

// The bits of `op_sel` that stand for `fi` and `bound_ctrl`.
const FETCH_INACTIVE: u8 = 1;
const BOUND_CONTROL: u8 = 2;

/// Swaps the first register's lanes that have the bit `distance` with the second's that do not. With no distance, it
/// swaps all lanes. A lane whose partner is inactive is left alone, unless `fi` or `bound_ctrl` says otherwise.
fn swap(registers: &mut Registers, instruction: &Instruction, distance: usize) {
    let exec = registers.exec();
    let options = instruction.modifiers.op_sel;
    let old =
        instruction.defs.map(|register| std::array::from_fn::<_, LANES, _>(|lane| registers.lane(register, lane)));
    for (side, lane) in (0..2).flat_map(|side| lanes(exec).map(move |lane| (side, lane))) {
        let partner = lane ^ distance;
        if distance != 0 && (lane & distance == 0) == (side == 0) {
            continue;
        }
        if exec >> partner & 1 != 0 || options & FETCH_INACTIVE != 0 {
            registers.set_lane(instruction.defs[side], lane, old[1 - side][partner]);
        } else if options & BOUND_CONTROL != 0 {
            registers.set_lane(instruction.defs[side], lane, Shadowed::default());
        }
    }
}

fn swap_halves(registers: &mut Registers, instruction: &Instruction) {
    let [first, second] = instruction.defs;
    let op_sel = usize::from(instruction.modifiers.op_sel);
    let halves = [(first, 16 * (op_sel >> 3)), (second, 16 * (op_sel & 1))];
    for lane in lanes(registers.exec()) {
        let old = halves.map(|(register, low)| registers.field(register, lane, low, 16));
        for ((register, low), data) in halves.into_iter().zip(old.into_iter().rev()) {
            registers.set_field(register, lane, low, 16, data);
        }
    }
}

/// Executes `v_permlane16` and its variants, where each lane reads a lane of its own row of 16, or of the next row.
/// Four bits say which: they come from two scalars that serve every row, or from a VGPR. `fi` and `bound_ctrl` are as
/// for DPP.
fn permute_rows(registers: &mut Registers, instruction: &Instruction) {
    let exec = registers.exec();
    let options = instruction.modifiers.op_sel;
    let [source, low_selects, high_selects, ..] = instruction.uses;
    let other_row = if matches!(instruction.opcode, VPermlanex16B32 | VPermlanex16VarB32) { 16 } else { 0 };
    let old = std::array::from_fn::<_, LANES, _>(|lane| registers.lane(source, lane));
    for lane in lanes(exec) {
        let select = if low_selects.is_vgpr() {
            registers.field(low_selects, lane, 0, 4)
        } else {
            let selects = registers.uniform([low_selects, high_selects][lane / 8 % 2], ValueType::B32);
            selects.map(|bits| bits >> (4 * (lane % 8)) & 15)
        };
        let partner = lane & !15 ^ other_row | select.value as usize;
        let data = if select.poison != 0 {
            Shadowed { poison: u128::MAX, ..old[partner] }
        } else if exec >> partner & 1 != 0 || options & FETCH_INACTIVE != 0 {
            old[partner]
        } else if options & BOUND_CONTROL != 0 {
            Shadowed::default()
        } else {
            continue;
        };
        registers.set_lane(instruction.defs[0], lane, data);
    }
}

impl Executor<'_, '_> {
    pub(super) fn move_between_lanes(&mut self, instruction: &Instruction) -> Checked {
        let [destination, _] = instruction.defs;
        let [source, select, ..] = instruction.uses;
        let registers = &mut self.wave.registers;
        let wave_size = registers.wave_size();
        let selected = || registers.uniform(select, ValueType::B32).map(|bits| bits as usize % wave_size);
        match instruction.opcode {
            VReadfirstlaneB32 => {
                let data = registers.lane(source, registers.exec().trailing_zeros() as usize % LANES);
                self.set_result(instruction, data.map(|bits| bits as u64));
            }
            VReadlaneB32 => {
                let selected = selected();
                let mut data = registers.lane(source, selected.value).map(|bits| bits as u64);
                data.poison |= if selected.poison == 0 { 0 } else { u64::MAX };
                self.set_result(instruction, data);
            }
            VWritelaneB32 => {
                let data = registers.uniform(source, ValueType::B32).map(u128::from);
                let lane = selected().defined("the lane to write")?;
                registers.set_lane(destination, lane, data);
            }
            VSwapB32 | VSwaprelB32 => swap(registers, instruction, 0),
            VSwapB16 => swap_halves(registers, instruction),
            VPermlane16B32 | VPermlanex16B32 | VPermlane16VarB32 | VPermlanex16VarB32 => {
                permute_rows(registers, instruction)
            }
            VPermlane64B32 if wave_size == LANES => {
                let old = std::array::from_fn::<_, LANES, _>(|lane| registers.lane(source, lane));
                for lane in lanes(registers.exec()) {
                    registers.set_lane(destination, lane, old[lane ^ 32]);
                }
            }
            VPermlane16SwapB32 => swap(registers, instruction, 16),
            VPermlane32SwapB32 => swap(registers, instruction, 32),
            // The rest do nothing: `v_nop` and its like, and `v_permlane64_b32` in wave32.
            _ => {}
        }
        Ok(())
    }
}
