//! The instructions that work on lane masks, for each wave size.

use wavesmith_isa::{Opcode, Target};

use crate::register::Reg;

pub struct MaskOps {
    pub dwords: u8,
    pub exec: Reg,
    pub vcc: Reg,
    pub mov: Opcode,
    pub select: Opcode,
    pub and: Opcode,
    pub or: Opcode,
    pub xor: Opcode,
    pub and_not: Opcode,
    pub or_not: Opcode,
    pub differs: Opcode,
    pub first_one: Opcode,
    pub clear_bit: Opcode,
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
    select: Opcode::SCselectB32,
    and: Opcode::SAndB32,
    or: Opcode::SOrB32,
    xor: Opcode::SXorB32,
    and_not: Opcode::SAndn2B32,
    or_not: Opcode::SOrn2B32,
    differs: Opcode::SCmpLgU32,
    first_one: Opcode::SFf1I32B32,
    clear_bit: Opcode::SBitset0B32,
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
    select: Opcode::SCselectB64,
    and: Opcode::SAndB64,
    or: Opcode::SOrB64,
    xor: Opcode::SXorB64,
    and_not: Opcode::SAndn2B64,
    or_not: Opcode::SOrn2B64,
    differs: Opcode::SCmpLgU64,
    first_one: Opcode::SFf1I32B64,
    clear_bit: Opcode::SBitset0B64,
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
