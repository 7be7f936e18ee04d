//! Removes the instructions and phis that nothing with an effect depends on. It marks from the effects backwards, so
//! dead cycles of phis go too.

use wavesmith_isa::Flags;

use crate::mir::{FIRST_VIRTUAL, Function, Inst, Phi, Reg};

const NONE: u32 = u32::MAX;

/// A phi or an instruction. They are numbered together, in layout order.
#[derive(Clone, Copy)]
enum Definition<'a> {
    Phi(&'a Phi),
    Inst(&'a Inst),
}

pub fn remove_dead_code(function: &mut Function) {
    let mut is_live = find_live(function).into_iter();
    for block in function.blocks.values_mut() {
        block.phis.retain(|_| is_live.next() == Some(true));
        block.insts.retain(|_| is_live.next() == Some(true));
    }
}

fn find_live(function: &Function) -> Vec<bool> {
    let mut definitions = Vec::with_capacity(function.size());
    for block in function.blocks.values() {
        definitions.extend(block.phis.iter().map(Definition::Phi));
        definitions.extend(block.insts.iter().map(Definition::Inst));
    }
    let mut definition_of = vec![NONE; function.registers.unit_count()];
    // For each reader of SCC, the instruction that sets it.
    let mut condition_of = vec![NONE; definitions.len()];
    let mut last_condition = NONE;
    let mut worklist = Vec::new();
    for (index, &definition) in (0..).zip(&definitions) {
        let mut define = |reg: Reg| {
            // A reserved register has several writers, and all of them stay.
            if function.registers.is_reserved(reg.first) {
                worklist.push(index);
            }
            for unit in reg.units().filter(|&unit| unit >= FIRST_VIRTUAL) {
                definition_of[unit as usize] = index;
            }
        };
        let inst = match definition {
            Definition::Phi(phi) => {
                define(phi.result);
                continue;
            }
            Definition::Inst(inst) => inst,
        };
        function.visit_operands(&inst.defs, define);
        if inst.flags().contains(Flags::READS_SCC) {
            condition_of[index as usize] = last_condition;
        }
        if inst.flags().contains(Flags::WRITES_SCC) {
            last_condition = index;
        }
        if inst.has_effects() {
            worklist.push(index);
        }
    }

    let mut is_live = vec![false; definitions.len()];
    while let Some(index) = worklist.pop() {
        if index == NONE || std::mem::replace(&mut is_live[index as usize], true) {
            continue;
        }
        worklist.push(condition_of[index as usize]);
        let mark = |reg: Reg| worklist.extend(reg.units().map(|unit| definition_of[unit as usize]));
        match definitions[index as usize] {
            Definition::Phi(phi) => phi.inputs.iter().filter_map(|(_, input)| input.reg()).for_each(mark),
            Definition::Inst(inst) => function.visit_operands(&inst.uses, mark),
        }
    }
    is_live
}
