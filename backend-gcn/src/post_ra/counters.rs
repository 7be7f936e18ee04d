//! Which counter each memory instruction raises on each generation, and how a wait for them is spelled.

use wavesmith_isa::{Counter, Flags, Format, Generation, Opcode, Register, WaitCounts};

use crate::mir::{Inst, Reg, WaitMask};

/// What has no counter of its own on a generation shares one of the first two.
const KINDS: [Counter; ALL_COUNTERS] =
    [Counter::Load, Counter::Lds, Counter::Export, Counter::Store, Counter::Scalar, Counter::Sample];
pub const VECTOR_MEMORY: usize = 0;
pub const LGKM: usize = 1;
/// On gfx6 this counts stores that have yet to read their data.
pub const EXPORT: usize = 2;
pub const STORES: usize = 3;
const SCALAR_MEMORY: usize = 4;
const SAMPLES: usize = 5;
pub const GCN_COUNTERS: usize = 3;
pub const ALL_COUNTERS: usize = 6;

/// The instructions that wait for one counter.
const SINGLE_WAITS: [Opcode; ALL_COUNTERS] = {
    use Opcode::*;
    [SWaitLoadcnt, SWaitDscnt, SWaitExpcnt, SWaitStorecnt, SWaitKmcnt, SWaitSamplecnt]
};
/// Those that wait for LDS and one more.
const JOINT_WAITS: [(Opcode, usize); 2] =
    [(Opcode::SWaitLoadcntDscnt, VECTOR_MEMORY), (Opcode::SWaitStorecntDscnt, STORES)];

/// The greatest count that a wait can name; naming it does not wait.
pub fn limit(counter: usize, generation: Generation) -> u32 {
    KINDS[counter].limit(generation).into()
}

fn counter_for(kind: usize, generation: Generation) -> usize {
    match kind {
        STORES if generation < Generation::Gfx10 => VECTOR_MEMORY,
        SAMPLES if generation < Generation::Gfx12 => VECTOR_MEMORY,
        SCALAR_MEMORY if generation < Generation::Gfx12 => LGKM,
        _ => kind,
    }
}

/// The counters that an instruction raises, and whether it may overtake others on them.
#[inline]
pub fn counters_of(inst: &Inst, generation: Generation) -> ([bool; ALL_COUNTERS], bool) {
    use Opcode::*;
    let mut raises = [false; ALL_COUNTERS];
    let Some(opcode) = inst.opcode() else { return (raises, false) };
    let (format, stores) = (opcode.format(), opcode.has(Flags::STORE | Flags::ATOMIC));
    let kind = match opcode {
        _ if format.is_vector_alu() => return (raises, false),
        _ if format == Format::Ds => LGKM,
        _ if format == Format::Smem => SCALAR_MEMORY,
        SSendmsg | SSendmsghalt | SSendmsgRtnB32 | SSendmsgRtnB64 => SCALAR_MEMORY,
        BufferWbl2 | GlobalWb => STORES,
        GlobalInv => VECTOR_MEMORY,
        _ if stores && inst.defs[0].reg().is_none() => STORES,
        _ if opcode.takes_sampler() => SAMPLES,
        _ if stores || opcode.has(Flags::LOAD) => VECTOR_MEMORY,
        // The older invalidations are not counted.
        _ => return (raises, false),
    };
    raises[counter_for(kind, generation)] = true;
    raises[LGKM] |= format == Format::Flat;
    raises[EXPORT] = generation == Generation::Gfx6 && stores && format != Format::Ds;
    (raises, kind == SCALAR_MEMORY || format == Format::Flat)
}

/// What an [`Op::OrderingWait`](crate::mir::Op) asks for; `u32::MAX` asks for nothing.
pub fn ordering_counts<const COUNTERS: usize>(accesses: u16, generation: Generation) -> [u32; COUNTERS] {
    let kinds = [
        (VECTOR_MEMORY, WaitMask::VECTOR_LOADS),
        (SAMPLES, WaitMask::VECTOR_LOADS),
        (STORES, WaitMask::VECTOR_STORES),
        (LGKM, WaitMask::LDS),
        (SCALAR_MEMORY, WaitMask::LDS),
    ];
    let mut counts = [u32::MAX; COUNTERS];
    kinds.iter().filter(|row| accesses & row.1 != 0).for_each(|row| counts[counter_for(row.0, generation)] = 0);
    counts
}

/// What an instruction waits for, if it is a wait.
#[inline]
pub fn counts_of<const COUNTERS: usize>(inst: &Inst, generation: Generation) -> Option<[u32; COUNTERS]> {
    let (opcode, immediate) = (inst.opcode()?, inst.modifiers.immediate);
    let mut counts = [u16::MAX; ALL_COUNTERS];
    match opcode {
        Opcode::SWaitcnt if generation < Generation::Gfx12 => {
            let WaitCounts { vector_memory, lgkm, export } = WaitCounts::unpack(immediate, generation);
            [counts[VECTOR_MEMORY], counts[LGKM], counts[EXPORT]] = [vector_memory, lgkm, export].map(u16::from);
        }
        _ if COUNTERS == GCN_COUNTERS => return None,
        Opcode::SWaitcntVscnt if inst.uses[0] == Reg::fixed(Register::NULL).into() => counts[STORES] = immediate,
        _ if opcode.format() != Format::Sopp => return None,
        _ if let Some(&(_, counter)) = JOINT_WAITS.iter().find(|row| row.0 == opcode) => {
            (counts[counter], counts[LGKM]) = (immediate >> 8 & 63, immediate & 63);
        }
        _ => counts[SINGLE_WAITS.iter().position(|&wait| wait == opcode)?] = immediate,
    }
    let count = |index: usize| Some(u32::from(counts[index])).filter(|&count| count < limit(index, generation));
    Some(std::array::from_fn(|index| count(index).unwrap_or(u32::MAX)))
}

/// Gives the opcode and the immediate of each instruction that the wait takes.
pub fn spell(counts: &[u32], generation: Generation, mut emit: impl FnMut(Opcode, u16)) {
    const NONE: u8 = u8::MAX;
    let mut counts: [u8; ALL_COUNTERS] =
        std::array::from_fn(|index| counts.get(index).map_or(NONE, |&count| count.min(NONE.into()) as u8));
    if generation < Generation::Gfx12 {
        let shared = WaitCounts { vector_memory: counts[VECTOR_MEMORY], lgkm: counts[LGKM], export: counts[EXPORT] };
        if shared != WaitCounts::NONE {
            emit(Opcode::SWaitcnt, shared.pack(generation));
        }
        if counts[STORES] != NONE {
            emit(Opcode::SWaitcntVscnt, counts[STORES].into());
        }
        return;
    }
    if let Some(&(opcode, counter)) = JOINT_WAITS.iter().find(|row| counts[row.1].max(counts[LGKM]) != NONE) {
        emit(opcode, Counter::pack_with_lds(counts[counter], counts[LGKM]));
        (counts[counter], counts[LGKM]) = (NONE, NONE);
    }
    SINGLE_WAITS.into_iter().zip(counts).filter(|row| row.1 != NONE).for_each(|row| emit(row.0, row.1.into()));
}

/// With which a callable function starts. Its caller may be another compiler's, and may have traced rays.
pub fn waits_on_entry(generation: Generation) -> Vec<Inst> {
    let counts: [u32; ALL_COUNTERS] = std::array::from_fn(|index| if index == STORES { u32::MAX } else { 0 });
    let mut waits = Vec::new();
    spell(&counts, generation, |opcode, immediate| waits.push(Inst::immediate(opcode, immediate)));
    waits.extend((generation >= Generation::Gfx12).then(|| Inst::immediate(Opcode::SWaitBvhcnt, 0)));
    waits
}
