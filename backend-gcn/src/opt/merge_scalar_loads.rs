//! Merges a block's scalar loads of neighbouring dwords into wide ones.
//!
//! Such memory never changes, so a load may move up to the first of its group. A merged load
//! covers only what lies between its members, so it reads nothing beyond their object.

use wavesmith_isa::Opcode;

use crate::mir::{Bank, Function, Inst, Operand, Reg};
use crate::transfer::SCALAR_LOADS;

/// Loads further apart than this many instructions stay apart, or their results would wait in SGPRs.
const REACH: usize = 96;

#[derive(Clone, Copy)]
struct Load {
    index: usize,
    base: Reg,
    result: Reg,
    /// In dwords.
    start: i32,
}

impl Load {
    fn end(&self) -> i32 {
        self.start + i32::from(self.result.dwords)
    }
}

pub fn merge_scalar_loads(function: &mut Function) {
    for id in function.blocks.keys() {
        let mut loads: Vec<Load> =
            function.blocks[id].insts.iter().enumerate().filter_map(|(index, inst)| as_load(index, inst)).collect();
        if loads.len() < 2 {
            continue;
        }
        loads.sort_by_key(|load| (load.base.first, load.index / REACH, load.start));
        let mut merged = Vec::new();
        for mut near in loads.chunk_by(|a, b| (a.base, a.index / REACH) == (b.base, b.index / REACH)) {
            while !near.is_empty() {
                let (opcode, count) = widest_group(near).unwrap_or((Opcode::SLoadDword, 1));
                let (group, rest) = near.split_at(count);
                near = rest;
                if count > 1 {
                    merged.push(merge(function, id, opcode, group));
                }
            }
        }
        merged.sort_by_key(|&(index, _)| index);
        function.blocks[id].insert_all(&merged);
    }
}

fn as_load(index: usize, inst: &Inst) -> Option<Load> {
    let is_plain = SCALAR_LOADS.contains(&inst.opcode()?) && inst.uses[1] == Operand::Off && !inst.has_effects();
    is_plain.then_some(Load {
        index,
        base: inst.uses[0].reg()?,
        result: inst.defs[0].reg()?,
        start: inst.modifiers.offset / 4,
    })
}

/// The widest load that the first few fill to its end and by more than half, each at an aligned place.
fn widest_group(loads: &[Load]) -> Option<(Opcode, usize)> {
    let start = loads[0].start;
    SCALAR_LOADS.into_iter().find_map(|opcode| {
        let width = i32::from(opcode.info().defs[0].dwords);
        let fits = |load: &&Load| {
            load.end() <= start + width && (load.start - start) % i32::from(load.result.dwords.min(4)) == 0
        };
        let group = &loads[..loads.iter().take_while(fits).count()];
        let used = group.iter().fold(0u32, |used, load| used | ((1 << load.result.dwords) - 1) << (load.start - start));
        (group.len() > 1 && used >> (width - 1) == 1 && 2 * used.count_ones() as i32 > width)
            .then_some((opcode, group.len()))
    })
}

/// Turns the group into copies, and returns the load that must come before the first of them.
fn merge(function: &mut Function, block: crate::mir::BlockId, opcode: Opcode, group: &[Load]) -> (usize, Inst) {
    let (first, wide) = (group[0], function.registers.create(Bank::Scalar, opcode.info().defs[0].dwords));
    let mut memory = function.blocks[block].insts[first.index].memory;
    for load in group {
        memory.class = memory.class.shared_with(function.blocks[block].insts[load.index].memory.class);
        let source = wide.part((load.start - first.start) as u8, load.result.dwords);
        function.blocks[block].insts[load.index] = Inst::copy(load.result, source);
    }
    let earliest = group.iter().map(|load| load.index).min().unwrap_or(first.index);
    (earliest, Inst { memory, ..Inst::new(opcode, &[wide.into()], &[first.base.into()]).with_offset(4 * first.start) })
}
