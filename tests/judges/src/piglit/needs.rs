//! Decides whether the path that a wave took needs one of its waits or `s_nop`s. This shares no logic with the
//! emulator's checks, and when in doubt it says that the instruction is needed.

use wavesmith_isa::{Flags, Form, Format, Generation, Instruction, Opcode, Register, WaitCounts};

/// The reason why an instruction is needed, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    None,
    /// A store could be replayed with a load before it.
    StoreInClause,
    /// An access could be unfinished at a barrier or a cache invalidation.
    MemoryOrder,
    /// A clause could not be replayed, since it would overwrite one of its own operands.
    Replay,
    /// Two instructions would be closer together than a hazard allows.
    WaitState,
    /// A register would be read or overwritten before a load has written it.
    Result,
}

/// What goes wrong on `path` without the instruction at `site`.
pub fn need_of(site: u64, path: &[(u64, Instruction)]) -> Need {
    let mut rest = Vec::new();
    let (mut gaps, mut is_wait) = (Vec::new(), false);
    for &(address, instruction) in path {
        if address == site {
            gaps.push(rest.len());
            is_wait = instruction.opcode == Opcode::SWaitcnt;
        } else {
            rest.push(instruction);
        }
    }
    // Any instruction is a wait state, and ends a clause.
    let at_gaps = gaps
        .iter()
        .map(|&gap| rest.split_at(gap))
        .map(|(before, after)| clause_need(before, after).max(wait_state_need(before, after)));
    at_gaps.fold(if is_wait { counter_need(&rest) } else { Need::None }, Need::max)
}

fn reads(instruction: &Instruction) -> impl Iterator<Item = Register> {
    let implicit = [(Flags::READS_VCC, Register::VCC), (Flags::READS_M0, Register::M0)];
    instruction
        .use_registers()
        .chain(implicit.into_iter().filter(|&(flag, _)| instruction.opcode.has(flag)).map(|(_, register)| register))
}

fn feeds(writer: &Instruction, reader: &Instruction) -> bool {
    writer.def_registers().any(|written| reads(reader).any(|read| read.overlaps(written)))
}

fn overwrites(first: &Instruction, second: &Instruction) -> bool {
    first.def_registers().any(|written| second.def_registers().any(|again| again.overlaps(written)))
}

/// What goes wrong on a path for lack of a wait. It keeps a queue of the accesses that may be in flight for `vmcnt`,
/// and one for `lgkmcnt`.
fn counter_need(path: &[Instruction]) -> Need {
    let mut vector = Vec::<&Instruction>::new();
    let mut lgkm = Vec::<&Instruction>::new();
    let mut need = Need::None;
    let is_in_order = |access: &Instruction| !matches!(access.opcode.format(), Format::Smem | Format::Flat);
    let knows_lds_aperture = path.iter().flat_map(reads).any(|read| read.index == Register::SHARED_BASE.index);
    for next in path {
        let format = next.opcode.format();
        for (queue, joins) in [(&vector, format.is_vector_memory()), (&lgkm, format == Format::Ds)] {
            let lands_later = |old: &Instruction| joins && is_in_order(old) && is_in_order(next);
            if queue.iter().any(|old| feeds(old, next) || overwrites(old, next) && !lands_later(old)) {
                return Need::Result;
            }
        }
        // A work-group's waves share one vector cache, in order, so the memory model asks a barrier to wait only for LDS.
        let misses_barrier =
            next.opcode == Opcode::SBarrier && lgkm.iter().any(|access| access.opcode.format() != Format::Smem);
        if misses_barrier
            || matches!(next.opcode, Opcode::BufferWbinvl1 | Opcode::BufferWbinvl1Sc | Opcode::BufferWbinvl1Vol)
                && !vector.is_empty()
        {
            need = Need::MemoryOrder;
        }
        if next.opcode == Opcode::SWaitcnt {
            let counts = WaitCounts::unpack(next.modifiers.immediate, Generation::Gfx9);
            let limits = WaitCounts::limits(Generation::Gfx9);
            for (queue, count, limit) in
                [(&mut vector, counts.vector_memory, limits.vector_memory), (&mut lgkm, counts.lgkm, limits.lgkm)]
            {
                if count == 0 || count < limit && queue.iter().all(|access| is_in_order(access)) {
                    queue.drain(..queue.len().saturating_sub(count.into()));
                }
            }
        } else if next.opcode.has(Flags::LOAD | Flags::STORE | Flags::ATOMIC) || format == Format::Ds {
            vector.extend(format.is_vector_memory().then_some(next));
            lgkm.extend(
                (matches!(format, Format::Smem | Format::Ds) || format == Format::Flat && knows_lds_aperture)
                    .then_some(next),
            );
        }
    }
    need
}

/// Whether the runs of memory instructions on the two sides of a gap may be replayed as one.
fn clause_need(before: &[Instruction], after: &[Instruction]) -> Need {
    let kind = |instruction: &Instruction| {
        let format = instruction.opcode.format();
        (format == Format::Smem || format.is_vector_memory()).then_some(format == Format::Smem)
    };
    let Some(own) = after.first().and_then(kind) else { return Need::None };
    let first: Vec<_> = before.iter().rev().take_while(|each| kind(each) == Some(own)).collect();
    let second: Vec<_> = after.iter().take_while(|each| kind(each) == Some(own)).collect();
    let run: Vec<_> = first.iter().rev().chain(&second).copied().collect();
    // As in LLVM, a run can be replayed only once something has followed a load in it.
    let follows_a_load = run[..run.len() - 1].iter().any(|each| each.def_registers().next().is_some());
    let loads = || first.iter().filter(|each| each.def_registers().next().is_some());
    let stores = second.iter().filter(|each| each.opcode.has(Flags::STORE | Flags::ATOMIC));
    if first.is_empty() || !follows_a_load {
        Need::None
    } else if run.iter().any(|writer| run.iter().any(|reader| feeds(writer, reader))) {
        Need::Replay
    } else if stores.into_iter().any(|store| loads().any(|load| !are_apart(load, store))) {
        Need::StoreInClause
    } else {
        Need::None
    }
}

/// Whether a store cannot change what a load reads. For this processor llc uses buffers only for scratch.
fn are_apart(load: &Instruction, store: &Instruction) -> bool {
    const WIDEST_ACCESS: u32 = 16;
    match [load, store].map(|each| each.opcode.format()) {
        [Format::Mubuf, Format::Global] | [Format::Global, Format::Mubuf] => true,
        [Format::Mubuf, Format::Mubuf] => {
            load.uses[..3] == store.uses[1..4]
                && load.modifiers.offset.abs_diff(store.modifiers.offset) >= WIDEST_ACCESS
        }
        _ => false,
    }
}

/// Whether a pair of instructions across a gap is closer than it may be.
fn wait_state_need(before: &[Instruction], after: &[Instruction]) -> Need {
    const MAX_WAIT_STATES: usize = 5;
    let states = |between: &[Instruction]| -> u32 {
        between
            .iter()
            .map(|each| if each.opcode == Opcode::SNop { u32::from(each.modifiers.immediate) + 1 } else { 1 })
            .sum()
    };
    let is_close = |first: usize, second: usize| {
        states(&before[first + 1..]) + states(&after[..second]) < required_wait_states(&before[first], &after[second])
    };
    let is_needed = (before.len().saturating_sub(MAX_WAIT_STATES)..before.len())
        .any(|first| (0..after.len().min(MAX_WAIT_STATES)).any(|second| is_close(first, second)));
    if is_needed { Need::WaitState } else { Need::None }
}

/// An upper bound on the wait states that the Vega ISA manual requires between two instructions.
fn required_wait_states(first: &Instruction, second: &Instruction) -> u32 {
    let [from, to] = [first, second].map(|each| each.opcode.format());
    let reads_mask_or_lane = matches!(
        second.opcode,
        Opcode::VReadlaneB32
            | Opcode::VReadfirstlaneB32
            | Opcode::VWritelaneB32
            | Opcode::VDivFmasF32
            | Opcode::VDivFmasF64
    );
    let is_setreg = |opcode| matches!(opcode, Opcode::SSetregB32 | Opcode::SSetregImm32B32);
    let is_scalar_result =
        |read: Register| !read.is_vgpr() && first.def_registers().any(|written| written.overlaps(read));
    let overwrites_data = || {
        second.def_registers().any(|written| {
            first.use_registers().any(|data| data.is_vgpr() && data.dwords > 2 && data.overlaps(written))
        })
    };
    if from.is_vector_alu() {
        let reads_zero_flag = reads(second).any(|read| [Register::VCCZ, Register::EXECZ].contains(&read));
        if second.form == Form::Dpp || reads_zero_flag || to.is_vector_memory() && reads(second).any(is_scalar_result) {
            5
        } else if reads_mask_or_lane && reads(second).any(is_scalar_result) {
            4
        } else {
            0
        }
    } else if (is_setreg(first.opcode) || first.opcode == Opcode::SSetvskip)
        && (is_setreg(second.opcode) || second.opcode == Opcode::SGetregB32)
    {
        2
    } else {
        let passes_m0 =
            is_scalar_result(Register::M0) && (to == Format::Ds || reads(second).any(|read| read == Register::M0));
        (passes_m0 || from.is_vector_memory() && to.is_vector_alu() && overwrites_data()).into()
    }
}
