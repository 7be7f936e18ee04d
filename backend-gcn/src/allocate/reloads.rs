//! Decides, where registers are to spare, which spilled dwords stay in one between two accesses, which writes then need
//! no store, and how early each reload can start.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesmith_isa::Opcode;

use super::coalesce::Groups;
use crate::mir::{Access, Bank, Function, Op, Reg, Tuple};

/// No dword is kept across more instructions than this, which keeps the planning linear.
const LONGEST_GAP: usize = 384;
/// How many instructions before its reader a load from memory should start.
const LEAD: usize = 40;

/// What to do for one spilled dword at one instruction.
#[derive(Clone, Copy, Default)]
pub struct Step {
    /// It is still in the register in which it was last read or written.
    pub is_held: bool,
    /// The next access counts on its register.
    pub is_kept: bool,
    pub needs_no_store: bool,
    /// How many instructions earlier it may be loaded.
    pub lead: u8,
}

/// By the instruction's number in the function, and the unit of the group's root.
pub type Plan = FxHashMap<(u32, u32), Step>;

struct Touch {
    index: usize,
    unit: u32,
    reads: bool,
    writes: bool,
    /// The touch of the same dword before, if the lanes are the same there.
    earlier: Option<usize>,
    /// The first instruction with the same lanes.
    stretch: usize,
    step: Step,
}

pub fn plan(
    function: &Function,
    bank: Bank,
    groups: &Groups,
    is_victim: &SecondaryMap<Tuple, bool>,
    room: &mut [i32],
) -> Plan {
    let mut touches = find_touches(function, bank, groups, is_victim);
    touches.iter().for_each(|touch| room[touch.index] -= 1);
    let gap = |touch: &Touch| Some(touches[touch.earlier.filter(|_| touch.reads)?].index + 1..touch.index);
    let mut gaps: Vec<_> = (0..touches.len()).filter_map(|at| Some((gap(&touches[at])?, at))).collect();
    gaps.retain(|(gap, _)| gap.len() <= LONGEST_GAP);
    gaps.sort_by_key(|(gap, _)| gap.len());
    for (gap, at) in gaps {
        if room[gap.clone()].iter().all(|&free| free > 0) {
            room[gap].iter_mut().for_each(|free| *free -= 1);
            touches[at].step.is_held = true;
        }
    }
    // Whether memory is ever asked for what a touch leaves in its dword.
    let mut is_wanted: Vec<bool> = touches.iter().map(|touch| !dies_at(groups, touch)).collect();
    for at in (0..touches.len()).rev() {
        touches[at].step.needs_no_store = !is_wanted[at];
        if let Touch { earlier: Some(earlier), reads, writes, step, .. } = touches[at] {
            is_wanted[earlier] = reads && (!step.is_held || !writes && is_wanted[at]);
            touches[earlier].step.is_kept = step.is_held;
        }
    }
    for at in (0..touches.len()).filter(|_| bank == Bank::Vector) {
        let touch = &touches[at];
        if touch.reads && !touch.step.is_held {
            let first = touch.earlier.map_or(touch.stretch, |earlier| touches[earlier].index + 1);
            let before = room[first..touch.index].iter_mut().rev().take(LEAD).take_while(|free| **free > 0);
            touches[at].step.lead = before.map(|free| *free -= 1).count() as u8;
        }
    }
    touches.iter().map(|touch| ((touch.index as u32, touch.unit), touch.step)).collect()
}

fn dies_at(groups: &Groups, touch: &Touch) -> bool {
    let (segments, read) = (groups.segments(touch.unit), 2 * touch.index as u32);
    let segment = segments.get(segments.partition_point(|segment| segment.end <= read));
    !touch.writes && segment.is_some_and(|segment| segment.end == read + 1)
}

/// The units of the roots that stand for a register, if it is spilled.
pub fn root_units(groups: &Groups, is_victim: &SecondaryMap<Tuple, bool>, reg: Reg) -> Option<Reg> {
    let (root, offset) = reg.is_virtual().then(|| groups.locate(reg)).filter(|&(root, _)| is_victim[root])?;
    Some(groups.registers[root].reg.part(offset, reg.dwords))
}

fn find_touches(function: &Function, bank: Bank, groups: &Groups, is_victim: &SecondaryMap<Tuple, bool>) -> Vec<Touch> {
    let mut touches: Vec<Touch> = Vec::new();
    let mut latest: FxHashMap<u32, usize> = FxHashMap::default();
    let root = |reg: Reg| root_units(groups, is_victim, reg).filter(|_| reg.bank == bank);
    let mut index = 0;
    for block in function.blocks.values() {
        let mut stretch = index;
        for inst in &block.insts {
            let stays_in_place = inst.as_copy().is_some_and(|(to, from)| root(to) == root(from));
            let mut accesses: SmallVec<[(Reg, Access); 4]> = SmallVec::new();
            if !stays_in_place && !matches!(inst.op, Op::Undefine | Op::Keep) {
                function.visit_registers(inst, |reg, access| accesses.extend(root(reg).map(|reg| (reg, access))));
            }
            for (unit, access) in accesses.iter().flat_map(|&(reg, access)| reg.units().map(move |unit| (unit, access)))
            {
                let earlier = latest.get(&unit).copied().filter(|&earlier| touches[earlier].index >= stretch);
                match earlier.filter(|&earlier| touches[earlier].index == index) {
                    Some(same) => {
                        touches[same].reads |= access.reads();
                        touches[same].writes |= access.writes();
                    }
                    None => {
                        latest.insert(unit, touches.len());
                        let (reads, writes) = (access.reads(), access.writes());
                        touches.push(Touch { index, unit, reads, writes, earlier, stretch, step: Step::default() });
                    }
                }
            }
            index += 1;
            // No reload may rise above a written wait, which a GWS instruction needs right behind it.
            let is_barrier = matches!(inst.op, Op::Entry | Op::Call | Op::InlineAssembly | Op::Real(Opcode::SWaitcnt));
            if inst.writes_exec() || is_barrier {
                stretch = index;
            }
        }
    }
    touches
}
