//! Keeps SGPRs in the lanes of reserved whole-wave VGPRs, and once those run out, in lanes of scratch memory.

use wavesmith_isa::Opcode;

use super::file::RegisterFile;
use crate::load_store::{self, Direction};
use crate::mir::{Bank, Function, Inst, Operand, Reg, TupleKind};

/// SGPR spills leave this many VGPRs to other values, or three quarters of them if that is fewer.
const VGPRS_LEFT: u32 = 32;

/// How many SGPRs may be spilled to lanes of VGPRs.
pub fn lane_capacity(function: &Function) -> u32 {
    let vgprs = if function.frame.has_calls {
        // The VGPRs must survive the calls, and so must other values.
        RegisterFile::new(function, Bank::Vector).preserved.len() / 2
    } else {
        function.budget.vgprs.saturating_sub(VGPRS_LEFT).max(function.budget.vgprs / 4)
    };
    vgprs * function.target.wave_size()
}

/// The VGPRs that hold SGPRs. Their lanes are numbered across them all.
#[derive(Default)]
pub struct SgprLanes {
    vgprs: Vec<Reg>,
    taken: u32,
}

impl SgprLanes {
    /// Takes some more lanes, and returns the number of the first.
    pub fn take(&mut self, function: &mut Function, count: u32) -> u32 {
        self.taken += count;
        while self.vgprs.len() as u32 * function.target.wave_size() < self.taken {
            self.vgprs.push(function.registers.create_as(TupleKind::Reserved, Bank::Vector, 1));
        }
        self.taken - count
    }

    /// The VGPR that has a lane, and the lane's number there.
    pub fn locate(&self, function: &Function, lane: u32) -> (Reg, u32) {
        let wave_size = function.target.wave_size();
        (self.vgprs[(lane / wave_size) as usize], lane % wave_size)
    }
}

/// Reads an SGPR from a lane of a VGPR, or writes it there. Either ignores `exec`.
pub fn transfer_lane(direction: Direction, sgpr: Reg, vgpr: Reg, lane: u32) -> Inst {
    let lane = Operand::integer(lane as i32);
    match direction {
        Direction::Load => Inst::new(Opcode::VReadlaneB32, &[sgpr.into()], &[vgpr.into(), lane]),
        Direction::Store => Inst::new(Opcode::VWritelaneB32, &[vgpr.into()], &[sgpr.into(), lane]),
    }
}

/// Dwords of the frame whose lanes hold SGPRs, and the registers through which those are reached.
pub struct ScratchLanes {
    frame_offset: u32,
    saved_exec: Reg,
    /// Reserved VGPRs for the values on their way, and for an offset that the instruction cannot hold.
    data: Reg,
    address: Reg,
}

impl ScratchLanes {
    pub fn new(function: &mut Function, count: u32, saved_exec: Reg) -> ScratchLanes {
        let bytes = 4 * count.div_ceil(function.target.wave_size());
        let [data, address] = [(); 2].map(|()| function.registers.create_as(TupleKind::Reserved, Bank::Vector, 1));
        ScratchLanes { frame_offset: function.frame.allocate(bytes.into(), 4), saved_exec, data, address }
    }

    /// Moves SGPRs to or from their lanes, which must all lie in one dword of the frame. The code turns on just those
    /// lanes for the access, and leaves SCC alone.
    pub fn transfer(&self, function: &Function, direction: Direction, sgprs: &[(Reg, u32)]) -> Vec<Inst> {
        let (target, exec, wave_size) = (&function.target, function.masks().exec, function.target.wave_size());
        let opcode = load_store::scratch_dword(target, direction);
        let offset = self.frame_offset.saturating_add(sgprs[0].1 / wave_size * 4);
        let lanes = sgprs.iter().fold(0u64, |lanes, (_, lane)| lanes | 1 << (lane % wave_size));

        let mut access = vec![Inst::copy(self.saved_exec, exec)];
        access.extend(
            exec.each_dword().zip([0, 32]).map(|(half, shift)| Inst::constant(half, (lanes >> shift) as u32, target)),
        );
        if opcode.offset_range(target).contains(&(offset as i32)) {
            access.push(function.scratch_access(opcode, self.data, None, function.frame_base(), offset as i32));
        } else {
            access.extend(function.far_frame_access(opcode, self.data, self.address, offset));
        }
        access.push(Inst::copy(exec, self.saved_exec));

        let lane_moves = sgprs.iter().map(|&(sgpr, lane)| transfer_lane(direction, sgpr, self.data, lane % wave_size));
        match direction {
            Direction::Load => access.into_iter().chain(lane_moves).collect(),
            Direction::Store => lane_moves.chain(access).collect(),
        }
    }
}
