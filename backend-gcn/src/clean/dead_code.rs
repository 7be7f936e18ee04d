//! Removes instructions that nothing with an effect depends on, cycles of phis included.

use wavesmith_isa::Flags;

use crate::mir::{FIRST_VIRTUAL, Function, Inst};

const NONE: u32 = u32::MAX;

pub fn remove_dead_code(function: &mut Function) {
    let mut live = find_live(function).into_iter();
    for block in function.blocks.values_mut() {
        block.insts.retain(|_| live.next() == Some(true));
    }
}

fn find_live(function: &Function) -> Vec<bool> {
    let insts: Vec<&Inst> = function.insts().collect();
    // For each unit, a linked list of (writer, earlier entry).
    let mut last_write = vec![NONE; function.registers.unit_count()];
    let mut writes: Vec<(u32, u32)> = Vec::with_capacity(last_write.len());
    let mut condition_from = vec![NONE; insts.len()];
    let mut last_condition = NONE;
    let mut worklist = Vec::new();
    for (index, inst) in (0..).zip(&insts) {
        function.visit_writes(inst, |reg, _| {
            for unit in reg.units().filter(|&unit| unit >= FIRST_VIRTUAL) {
                writes.push((index, std::mem::replace(&mut last_write[unit as usize], writes.len() as u32)));
            }
        });
        let flags = inst.flags();
        if flags.contains(Flags::READS_SCC) {
            condition_from[index as usize] = last_condition;
        }
        if flags.contains(Flags::WRITES_SCC) {
            last_condition = index;
        }
        if inst.has_effects() {
            worklist.push(index);
        }
    }
    let mut live = vec![false; insts.len()];
    while let Some(index) = worklist.pop() {
        if index == NONE || std::mem::replace(&mut live[index as usize], true) {
            continue;
        }
        worklist.push(condition_from[index as usize]);
        function.visit_reads(insts[index as usize], |reg| {
            for unit in reg.units() {
                let mut entry = std::mem::replace(&mut last_write[unit as usize], NONE);
                while let Some(&(writer, earlier)) = writes.get(entry as usize) {
                    worklist.push(writer);
                    entry = earlier;
                }
            }
        });
    }
    live
}
