//! Recomputes cheap address arithmetic next to its readers, in functions that would otherwise spill VGPRs.
//!
//! An optimiser hoists each `base + constant` out of a loop, where it then takes a register throughout. Recomputing it
//! frees that register if its sources are live anyway, or if several such values share one base. This needs SSA form,
//! so it runs before the spiller, which rematerialises only constants.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_isa::{Form, Opcode};

use crate::analysis::occupancy::Pressure;
use crate::mir::{Bank, BlockId, Cfg, Function, Inst, Operand, Reg};

/// The full-rate integer instructions that addresses are made with.
const CHEAP_OPCODES: &[Opcode] = {
    use Opcode::*;
    &[
        VAddU32,
        VSubU32,
        VSubrevU32,
        VAdd3U32,
        VAndB32,
        VOrB32,
        VXorB32,
        VOr3B32,
        VAndOrB32,
        VLshlrevB32,
        VLshrrevB32,
        VAshrrevI32,
        VBfeU32,
        VLshlAddU32,
        VAddLshlU32,
        VLshlOrB32,
        VMulU32U24,
        VMadU32U24,
    ]
};

/// A recomputed value serves the readers that follow within this many instructions.
const REUSE_DISTANCE: usize = 8;

/// Each value costs a walk over the blocks that it is live in, so this limit keeps the pass linear.
const MOST_VALUES: usize = 256;

/// A value that could be recomputed.
#[derive(Clone, Copy)]
struct Candidate {
    inst: Inst,
    result: Reg,
    block: BlockId,
}

/// Where a dword is defined and needed. Blocks are given by their positions in the layout.
#[derive(Clone, Copy, Default)]
struct Lifetime {
    defined_in: usize,
    /// The last block that reads the dword, or the end of a loop that reads it and does not define it.
    needed_until: usize,
    /// Whether some reader needs the original value, so that it must not be recomputed.
    must_stay: bool,
}

/// `peaks` has the highest pressure in each block, and is kept up to date.
pub fn rematerialise(function: &mut Function, peaks: &mut [Pressure], limit: Pressure) {
    if Pressure::highest(peaks)[Bank::Vector] <= limit[Bank::Vector] || function.sets_exec_explicitly() {
        return;
    }
    let lifetimes = lifetimes(function, |block| peaks[block.index()][Bank::Vector] > limit[Bank::Vector]);
    let lifetime = |reg: Reg| lifetimes[reg.first as usize];
    let blocks_of = |value: &Candidate| value.block.index() + 1..=lifetime(value.result).needed_until;

    // Recomputing a value may prolong the life of one source, its base. The values are grouped by their base's unit,
    // and those that prolong nothing are under `None`.
    let mut groups: BTreeMap<Option<u32>, Vec<Candidate>> = BTreeMap::new();
    for value in candidates(function, &lifetimes).into_iter().take(MOST_VALUES) {
        let ends_earlier = |source: &Reg| lifetime(*source).needed_until < lifetime(value.result).needed_until;
        let mut prolonged = value.inst.use_registers().filter(|reg| reg.bank == Bank::Vector).filter(ends_earlier);
        if let (base, None) = (prolonged.next(), prolonged.next()) {
            groups.entry(base.map(|reg| reg.first)).or_default().push(value);
        }
    }

    let mut chosen: FxHashMap<Reg, Candidate> = FxHashMap::default();
    for (base, mut group) in groups {
        let is_overfull = |peaks: &[Pressure], blocks: RangeInclusive<usize>| {
            peaks[blocks].iter().any(|peak| peak[Bank::Vector] > limit[Bank::Vector])
        };
        group.retain(|value| is_overfull(peaks, blocks_of(value)));
        // The base takes the place of the value that lives longest, so only the others free a register.
        group.sort_by_key(|value| std::cmp::Reverse(lifetime(value.result).needed_until));
        let cost_of_base = usize::from(base.is_some());
        for value in group.iter().skip(cost_of_base) {
            if is_overfull(peaks, blocks_of(value)) {
                peaks[blocks_of(value)].iter_mut().for_each(|peak| peak[Bank::Vector] -= 1);
                chosen.extend(group[..cost_of_base].iter().chain([value]).map(|&value| (value.result, value)));
            }
        }
    }
    if !chosen.is_empty() {
        recompute_at_readers(function, &chosen);
    }
}

/// The lifetime of each unit. `is_overfull` says whether a block needs more VGPRs than there are.
fn lifetimes(function: &Function, is_overfull: impl Fn(BlockId) -> bool) -> Vec<Lifetime> {
    let mut lifetimes = vec![Lifetime::default(); function.registers.unit_count()];
    // The loops around the present block, outermost first.
    let mut open_loops: Vec<RangeInclusive<usize>> = Vec::new();
    for (id, block) in function.blocks.iter() {
        while open_loops.pop_if(|blocks| *blocks.end() < id.index()).is_some() {}
        open_loops.extend(block.loop_end(Cfg::Wave).map(|last| id.index()..=last.index()));
        for unit in block.phis.iter().flat_map(|phi| phi.result.units()) {
            lifetimes[unit as usize].defined_in = id.index();
        }
        // A loop that has registers to spare should not pay for a shortage elsewhere.
        let should_not_grow = block.loop_depth > 0 && !is_overfull(id);
        for inst in &block.insts {
            let needs_original = should_not_grow || function.reaches_inactive_lanes(inst);
            function.visit_reads(inst, |reg| {
                for lifetime in &mut lifetimes[reg.units().start as usize..reg.units().end as usize] {
                    let defining_loops = open_loops.partition_point(|blocks| *blocks.start() <= lifetime.defined_in);
                    let end = open_loops.get(defining_loops).map_or(id.index(), |blocks| *blocks.end());
                    lifetime.needed_until = lifetime.needed_until.max(end);
                    lifetime.must_stay |= needs_original && lifetime.defined_in != id.index();
                }
            });
            function.visit_operands(&inst.defs, |reg| {
                reg.units().for_each(|unit| lifetimes[unit as usize].defined_in = id.index());
            });
        }
    }
    function.visit_phi_inputs(|reg, _| reg.units().for_each(|unit| lifetimes[unit as usize].must_stay = true));
    lifetimes
}

/// The cheap values that later blocks read, but for those that are the source of another.
fn candidates(function: &Function, lifetimes: &[Lifetime]) -> Vec<Candidate> {
    let registers = &function.registers;
    let is_ordinary = |reg: Reg| reg.is_virtual() && !registers.is_whole_wave(reg.first);
    // An SGPR from the first block has the same value wherever a lane goes. One from a loop has not.
    let is_stable =
        |reg: Reg| is_ordinary(reg) && (reg.bank != Bank::Scalar || lifetimes[reg.first as usize].defined_in == 0);
    let mut candidates = Vec::new();
    for (block, data) in function.blocks.iter() {
        for &inst in &data.insts {
            let [Operand::Reg(result), Operand::Off] = inst.defs else { continue };
            let is_cheap =
                inst.opcode().is_some_and(|opcode| CHEAP_OPCODES.contains(&opcode)) && inst.form != Form::Dpp;
            if !is_cheap || !is_ordinary(result) || registers.data(result).reg != result {
                continue;
            }
            let lifetime = lifetimes[result.first as usize];
            if lifetime.needed_until > block.index() && !lifetime.must_stay && inst.use_registers().all(is_stable) {
                candidates.push(Candidate { inst, result, block });
            }
        }
    }
    let sources: FxHashSet<Reg> = candidates.iter().flat_map(|value| value.inst.use_registers()).collect();
    candidates.retain(|value| !sources.contains(&value.result));
    candidates
}

/// Gives the readers in other blocks copies of each value's instruction, and drops the originals that lose all readers.
fn recompute_at_readers(function: &mut Function, chosen: &FxHashMap<Reg, Candidate>) {
    for id in function.blocks.keys() {
        let mut additions: Vec<(usize, Inst)> = Vec::new();
        // For each value, the register that has it in this block, and the index of its latest reader.
        let mut nearby: FxHashMap<Reg, (Reg, usize)> = FxHashMap::default();
        let mut read_here: FxHashSet<Reg> = FxHashSet::default();
        for index in 0..function.blocks[id].insts.len() {
            let mut values: Vec<&Candidate> = Vec::new();
            function.visit_reads(&function.blocks[id].insts[index], |reg| values.extend(chosen.get(&reg)));
            for value in values {
                if value.block == id {
                    read_here.insert(value.result);
                    continue;
                }
                let recent = nearby.get(&value.result).filter(|&&(_, reader)| index - reader <= REUSE_DISTANCE);
                let copy = recent.map(|&(copy, _)| copy).unwrap_or_else(|| {
                    let copy = function.registers.create(Bank::Vector, 1);
                    let location = function.blocks[id].insts[index].location;
                    additions.push((index, Inst { defs: [copy.into(), Operand::Off], location, ..value.inst }));
                    copy
                });
                nearby.insert(value.result, (copy, index));
                function.map_operands(id, index, |reg, _| if reg == value.result { copy } else { reg });
            }
        }
        let block = &mut function.blocks[id];
        block.insert_all(&additions);
        let is_unread = |reg: Reg| chosen.contains_key(&reg) && !read_here.contains(&reg);
        block.insts.retain(|inst| !inst.defs[0].reg().is_some_and(is_unread));
    }
}
