//! Decodes each generation's wait instructions, and says which wait counter counts an access.

use wavesmith_isa::{Counter, Dependencies, Flags, Generation, Instruction, Opcode, WaitCounts};

pub const COUNTERS: [Counter; 6] =
    [Counter::Load, Counter::Store, Counter::Sample, Counter::Export, Counter::Lds, Counter::Scalar];

/// For each [`Counter`], how many operations may still be outstanding. Where the hardware counts two kinds together, as
/// `lgkmcnt` does, both are set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Wait([u8; COUNTERS.len()]);

impl Wait {
    const NOTHING: Self = Self([u8::MAX; _]);
    pub const EVERYTHING: Self = Self([0; _]);

    /// Decodes a wait. Gives `None` for any other instruction, and for a wait that takes its count from a register.
    #[inline]
    pub fn of(instruction: &Instruction, generation: Generation) -> Option<Self> {
        use {Counter::*, Opcode::*};
        let [low, high] = instruction.modifiers.immediate.to_le_bytes();
        let of_counts = |counts: &[(Counter, u8)]| {
            let mut wait = Self::NOTHING;
            for &(counter, count) in counts {
                let limit = counter.limit(generation);
                wait.0[counter as usize] = if count & limit < limit { count & limit } else { u8::MAX };
            }
            wait
        };
        Some(match instruction.opcode {
            SWaitcnt if generation < Generation::Gfx12 => {
                let WaitCounts { vector_memory, export, lgkm } =
                    WaitCounts::unpack(instruction.modifiers.immediate, generation);
                of_counts(&[(Load, vector_memory), (Export, export), (Lds, lgkm), (Scalar, lgkm)])
            }
            SWaitcnt | SWaitIdle => Self::EVERYTHING,
            _ if instruction.use_registers().any(|register| !register.is_null()) => return None,
            SWaitcntVmcnt | SWaitLoadcnt => of_counts(&[(Load, low)]),
            SWaitcntVscnt | SWaitStorecnt => of_counts(&[(Store, low)]),
            SWaitcntExpcnt | SWaitExpcnt => of_counts(&[(Export, low)]),
            SWaitcntLgkmcnt => of_counts(&[(Lds, low), (Scalar, low)]),
            SWaitSamplecnt => of_counts(&[(Sample, low)]),
            SWaitDscnt => of_counts(&[(Lds, low)]),
            SWaitKmcnt => of_counts(&[(Scalar, low)]),
            SWaitLoadcntDscnt => of_counts(&[(Load, high), (Lds, low)]),
            SWaitStorecntDscnt => of_counts(&[(Store, high), (Lds, low)]),
            SWaitBvhcnt => Self::NOTHING,
            _ => return None,
        })
    }

    /// The wait that an interpolation has in itself.
    pub fn for_exports(count: u8, generation: Generation) -> Self {
        let mut wait = Self::NOTHING;
        if count < Counter::Export.limit(generation) {
            wait.0[Counter::Export as usize] = count;
        }
        wait
    }

    /// The count that is waited for, or `None` if the wait ignores this counter.
    #[inline]
    pub fn count(self, counter: Counter) -> Option<u8> {
        Some(self.0[counter as usize]).filter(|&count| count != u8::MAX)
    }
}

/// One of the [`Dependencies`] of `s_waitcnt_depctr`, which gfx12 spells `s_wait_alu`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u16)]
pub enum Dependency {
    ScalarWrites = Dependencies::SCALAR_WRITES.bits(),
    VectorWritesOfVcc = Dependencies::VECTOR_WRITES_OF_VCC.bits(),
    VectorMemoryReads = Dependencies::VECTOR_MEMORY_READS.bits(),
    VectorWritesOfSgprs = Dependencies::VECTOR_WRITES_OF_SGPRS.bits(),
    VectorWritesOfVgprs = Dependencies::VECTOR_WRITES_OF_VGPRS.bits(),
}

impl Dependency {
    /// Whether the instruction waits until this counter is empty.
    pub fn is_awaited_by(self, instruction: &Instruction) -> bool {
        match instruction.opcode {
            Opcode::SWaitcntDepctr => instruction.modifiers.immediate & self as u16 == 0,
            opcode => opcode == Opcode::SWaitIdle,
        }
    }

    /// The text of the instruction that waits until this counter is empty, for a report.
    pub fn wait(self, generation: Generation) -> String {
        let field = match self {
            Self::ScalarWrites => "sa_sdst",
            Self::VectorWritesOfVcc => "va_vcc",
            Self::VectorMemoryReads => "vm_vsrc",
            Self::VectorWritesOfSgprs => "va_sdst",
            Self::VectorWritesOfVgprs => "va_vdst",
        };
        format!("{} depctr_{field}(0)", if generation >= Generation::Gfx12 { "s_wait_alu" } else { "s_waitcnt_depctr" })
    }
}

/// The wait counter of a vector memory instruction. A flat one counts as an access of LDS too.
#[inline]
pub fn vector_counter(instruction: &Instruction, generation: Generation) -> Counter {
    let opcode = instruction.opcode;
    match generation {
        _ if generation < Generation::Gfx10 => Counter::Load,
        Generation::Gfx12 if opcode.takes_sampler() => Counter::Sample,
        _ if opcode.has(Flags::LOAD) || opcode == Opcode::GlobalInv || !instruction.defs[0].is_off() => Counter::Load,
        _ => Counter::Store,
    }
}
