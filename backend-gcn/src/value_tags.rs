//! The steps on machine IR that let the values of variables be found after register allocation.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::mir::debug::Dword;
use crate::mir::{Cfg, Function, Op};

/// Names each dword of a variable by the source of the copies that it came through, since copies are coalesced away. It
/// needs SSA form.
pub fn look_through_copies(function: &mut Function) {
    if function.debug.units().next().is_none() {
        return;
    }
    let mut sources = FxHashMap::default();
    // The physical units that no longer hold what they did at the entry.
    let mut overwritten = FxHashSet::default();
    for (index, block) in function.blocks.values().enumerate() {
        for inst in block.insts.iter().filter(|inst| inst.op != Op::Entry) {
            if let Some((to, from)) = inst.as_copy().filter(|(to, _)| to.is_virtual()) {
                for (to, from) in to.units().zip(from.each_dword()) {
                    if from.is_virtual() || index == 0 && !overwritten.contains(&from.first) {
                        sources.insert(to, sources.get(&from.first).copied().unwrap_or(from.first));
                    }
                }
            }
            function.visit_writes(inst, |reg, _| overwritten.extend(reg.units().filter(|_| !reg.is_virtual())));
        }
    }
    let pieces = function.debug.variables.iter_mut().flat_map(|variable| &mut variable.pieces);
    for dword in pieces.flat_map(|(_, place)| place.dwords_mut()) {
        if let Dword::Unit { unit, .. } = dword {
            *unit = sources.get(unit).copied().unwrap_or(*unit);
        }
    }
}

/// Tags the instructions that define the variables' dwords. It runs last in SSA form, when no pass will merge or replace
/// them any more.
pub fn tag_definitions(function: &mut Function) {
    look_through_copies(function);
    let mut wanted: FxHashSet<u32> = function.debug.units().collect();
    wanted.retain(|&unit| !function.registers.is_reserved(unit));
    if wanted.is_empty() {
        return;
    }
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if let Some(result) = inst.defs[0].reg().filter(|reg| reg.is_virtual() && inst.opcode().is_some())
            && result.units().any(|unit| wanted.contains(&unit))
        {
            inst.value_tag = function.debug.add_tag(result);
        }
    }
}

/// Notes the edges of both CFGs, before those of the lanes are dropped.
pub fn keep_edges(function: &mut Function) {
    if function.debug.units().next().is_none() {
        return;
    }
    for (id, block) in function.blocks.iter() {
        for successor in Cfg::BOTH.into_iter().flat_map(|cfg| block.successors(cfg)) {
            function.debug.predecessors[successor].push(id);
        }
    }
}
