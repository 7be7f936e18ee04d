//! The opcodes and registers for lane masks, which have 32 bits in wave32 and 64 in wave64.

use wavesmith_isa::{Opcode, Target};

use crate::register::Reg;

/// The scalar operations on lane masks for one wave size, like LLVM's `LaneMaskConstants`.
pub struct MaskOps {
    /// The width of a lane mask.
    pub dwords: u8,
    pub exec: Reg,
    pub vcc: Reg,
    pub mov: Opcode,
    /// `s_cselect`, which chooses between two masks by SCC.
    pub select: Opcode,
    pub and: Opcode,
    pub or: Opcode,
    pub xor: Opcode,
    /// `s_andn2`, which computes `a & !b`.
    pub and_not: Opcode,
    /// `s_orn2`, which computes `a | !b`.
    pub or_not: Opcode,
    /// `s_cmp_lg`. Processors before gfx8 lack its 64-bit form.
    pub compare_not_equal: Opcode,
    /// `s_ff1`, which gives the number of the lowest lane that is set.
    pub find_first_lane: Opcode,
    /// `s_bitset0`, which clears one lane's bit.
    pub clear_lane: Opcode,
    /// `s_wqm`, which sets all four bits of each quad that has any.
    pub whole_quads: Opcode,
    // Each of these returns the old `exec`, and combines its source with it to give the new one.
    pub and_save_exec: Opcode,
    pub or_save_exec: Opcode,
    pub xor_save_exec: Opcode,
    pub and_not_save_exec: Opcode,
}

static WAVE_32: MaskOps = MaskOps {
    dwords: 1,
    exec: Reg::exec(1),
    vcc: Reg::vcc(1),
    mov: Opcode::SMovB32,
    whole_quads: Opcode::SWqmB32,
    select: Opcode::SCselectB32,
    and: Opcode::SAndB32,
    or: Opcode::SOrB32,
    xor: Opcode::SXorB32,
    and_not: Opcode::SAndn2B32,
    or_not: Opcode::SOrn2B32,
    compare_not_equal: Opcode::SCmpLgU32,
    find_first_lane: Opcode::SFf1I32B32,
    clear_lane: Opcode::SBitset0B32,
    and_save_exec: Opcode::SAndSaveexecB32,
    or_save_exec: Opcode::SOrSaveexecB32,
    xor_save_exec: Opcode::SXorSaveexecB32,
    and_not_save_exec: Opcode::SAndn2SaveexecB32,
};

static WAVE_64: MaskOps = MaskOps {
    dwords: 2,
    exec: Reg::exec(2),
    vcc: Reg::vcc(2),
    mov: Opcode::SMovB64,
    whole_quads: Opcode::SWqmB64,
    select: Opcode::SCselectB64,
    and: Opcode::SAndB64,
    or: Opcode::SOrB64,
    xor: Opcode::SXorB64,
    and_not: Opcode::SAndn2B64,
    or_not: Opcode::SOrn2B64,
    compare_not_equal: Opcode::SCmpLgU64,
    find_first_lane: Opcode::SFf1I32B64,
    clear_lane: Opcode::SBitset0B64,
    and_save_exec: Opcode::SAndSaveexecB64,
    or_save_exec: Opcode::SOrSaveexecB64,
    xor_save_exec: Opcode::SXorSaveexecB64,
    and_not_save_exec: Opcode::SAndn2SaveexecB64,
};

impl MaskOps {
    pub fn of(target: &Target) -> &'static MaskOps {
        if target.wave_size() == 32 { &WAVE_32 } else { &WAVE_64 }
    }
}
