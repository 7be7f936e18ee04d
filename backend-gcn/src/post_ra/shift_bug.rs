//! Works around `Features::SHIFT_64_BUG`: a 64-bit shift may misread a count that is in the wave's last VGPR.
//!
//! The count is swapped into a low register for the duration of the shift, so no free register is needed.

use wavesmith_isa::{Features, Opcode};

use crate::mir::{Bank, Function, Inst, Operand, Reg};

/// The bug needs the count to be the last of a block of this many VGPRs, with no block after it.
const VGPR_BLOCK: u32 = 8;

/// The VGPRs below this number are searched for a place for the count. A shift's own operands cannot fill them all.
const SEARCHED_VGPRS: u32 = 6;

#[derive(Clone, Copy)]
pub struct ShiftBug {
    /// The highest VGPR that the function uses, which ends a block of [`VGPR_BLOCK`].
    last_vgpr: Reg,
}

impl ShiftBug {
    /// Returns `None` if no shift in the function can meet the bug.
    pub fn of(function: &Function) -> Option<ShiftBug> {
        if !function.target.has(Features::SHIFT_64_BUG) {
            return None;
        }
        let vgprs = function.registers_used(Bank::Vector);
        (vgprs > 0 && vgprs.is_multiple_of(VGPR_BLOCK)).then(|| ShiftBug { last_vgpr: Reg::vgpr(vgprs - 1, 1) })
    }

    pub fn affects(&self, inst: &Inst) -> bool {
        matches!(inst.opcode(), Some(Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64))
            && inst.uses[0] == self.last_vgpr.into()
    }

    /// Appends the shift, on other registers, between the swaps that move its operands there and back.
    pub fn work_around(&self, mut shift: Inst, output: &mut Vec<Inst>) {
        let operands: Vec<Reg> = shift.def_registers().chain(shift.use_registers()).collect();
        let moved = self.registers_to_move(&operands);
        let alignment = moved.dwords.min(2).into();
        let mut candidates = (0..SEARCHED_VGPRS).step_by(alignment).map(|number| Reg::vgpr(number, moved.dwords));
        let place = candidates
            .find(|&place| !operands.iter().any(|reg| reg.overlaps(place)))
            .expect("a shift has at most two pairs of registers");
        for operand in shift.defs.iter_mut().chain(&mut shift.uses) {
            if let Operand::Reg(reg) = operand
                && reg.overlaps(moved)
            {
                *reg = place.part((reg.first - moved.first) as u8, reg.dwords);
            }
        }
        let swap = |(one, other): (Reg, Reg)| Inst::new(Opcode::VSwapB32, &[one.into(), other.into()], &[]);
        let swaps: Vec<Inst> = moved.each_dword().zip(place.each_dword()).map(swap).collect();
        output.extend(&swaps);
        output.push(shift);
        output.extend(&swaps);
    }

    /// The count, together with each operand that overlaps it directly or through the other operand.
    fn registers_to_move(&self, operands: &[Reg]) -> Reg {
        let mut moved = self.last_vgpr;
        while let Some(lower) = operands.iter().find(|reg| reg.overlaps(moved) && reg.first < moved.first) {
            moved = lower.part(0, (moved.units().end - lower.first) as u8);
        }
        moved
    }
}
