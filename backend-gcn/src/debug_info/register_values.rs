//! Finds which register holds each dword of a variable where, by forward dataflow over the finished code.
//!
//! A tagged instruction puts its value in a register, a move copies it, and any other write ends it. A register holds a
//! value at a block's start only if it does on every edge, those of the lanes included. So each active lane has run the
//! instruction that put it there.

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_isa::{Form, Opcode};

use super::code::{PlacedCode, Step};
use crate::mir::{Bank, BlockId, FIRST_VIRTUAL, Function, Inst, Purpose, Reg};

/// For each unit that a variable names, the code in which a physical dword holds it, in order and without overlap.
pub type ValueRanges = FxHashMap<u32, Vec<(Range<u32>, Reg)>>;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Contents {
    reg: Reg,
    /// The unit that the value had in SSA form.
    value: u32,
    /// The loop depth at which the register was written. Lanes leave a loop in different iterations, so the register
    /// says nothing after it.
    loop_depth: u32,
}

/// The contents of the physical units that have any.
type State = BTreeMap<u32, Contents>;

pub fn find_value_ranges(code: &PlacedCode) -> ValueRanges {
    let function = code.function;
    let wanted: FxHashSet<u32> = function.debug.units().collect();
    if wanted.is_empty() || code.has_islands {
        return ValueRanges::default();
    }
    let mut flow = Dataflow { function, wanted, at_end: SecondaryMap::new() };
    let mut is_changing = true;
    while std::mem::take(&mut is_changing) {
        for block in function.blocks.keys() {
            let Some(mut state) = flow.at_start(block) else { continue };
            for step in code.steps_of(block) {
                flow.execute(block, step, &mut state, |_| {});
            }
            is_changing |= flow.at_end[block].as_ref() != Some(&state);
            flow.at_end[block] = Some(state);
        }
    }
    let mut ranges = ValueRanges::default();
    for block in function.blocks.keys() {
        flow.add_ranges(block, code.steps_of(block), &mut ranges);
    }
    for ranges in ranges.values_mut() {
        make_disjoint(ranges);
    }
    ranges
}

struct Dataflow<'a> {
    function: &'a Function,
    wanted: FxHashSet<u32>,
    /// The state after each block that has been reached.
    at_end: SecondaryMap<BlockId, Option<State>>,
}

impl Dataflow<'_> {
    fn at_start(&self, block: BlockId) -> Option<State> {
        let at_entry: Option<State> = (block.as_u32() == 0).then(|| {
            let inputs = self.wanted.iter().filter(|&&unit| unit < FIRST_VIRTUAL);
            let inputs = inputs.map(|&unit| Reg::fixed(wavesmith_isa::Register::new(unit as u16, 1)));
            let inputs = inputs.filter(|&reg| is_tracked(reg));
            inputs.map(|reg| (reg.first, Contents { reg, value: reg.first, loop_depth: 0 })).collect()
        });
        let predecessors = self.function.debug.predecessors[block].iter();
        let mut incoming = at_entry.iter().chain(predecessors.filter_map(|&from| self.at_end[from].as_ref()));
        let mut state = incoming.next()?.clone();
        for other in incoming {
            state.retain(|unit, contents| other.get(unit) == Some(contents));
        }
        state.retain(|_, contents| contents.loop_depth <= self.function.blocks[block].loop_depth);
        Some(state)
    }

    /// Applies a step. `on_change` is called for each unit that it writes, with what that held.
    fn execute(
        &self,
        block: BlockId,
        step: &Step,
        state: &mut State,
        mut on_change: impl FnMut((u32, Option<Contents>)),
    ) {
        let loop_depth = self.function.blocks[block].loop_depth;
        // The halves of a pair both read before either writes.
        let results: Vec<_> = step.insts.iter().flat_map(|inst| self.results_of(inst, state)).collect();
        for inst in step.insts {
            let mut written = Vec::new();
            let statement = inst.assembly().map_or(&[][..], |id| &self.function.assemblies[id].insts);
            for each in statement.iter().chain([inst]) {
                self.function.visit_writes(each, |reg, _| written.extend(reg.units()));
            }
            if inst.is(Opcode::SSwappcB64) {
                written.extend(state.keys().filter(|&&unit| self.function.call_clobbers.contains(unit)));
            }
            for unit in written {
                on_change((unit, state.remove(&unit)));
            }
        }
        state.extend(results.into_iter().map(|(reg, value)| (reg.first, Contents { reg, value, loop_depth })));
    }

    /// The dwords that an instruction gives a wanted value, each with that value.
    fn results_of(&self, inst: &Inst, state: &State) -> Vec<(Reg, u32)> {
        let Some(result) = inst.defs[0].reg().filter(|&reg| is_tracked(reg)) else { return Vec::new() };
        let defined = inst.value_tag.map(|tag| self.function.debug.tagged_register(tag));
        let source = moved_register(inst).filter(|_| defined.is_none());
        let Some(origin) = defined.or(source).filter(|reg| reg.dwords == result.dwords) else { return Vec::new() };
        let value_of = |unit| match defined {
            Some(_) => self.wanted.get(&unit).copied(),
            None => state.get(&unit).map(|contents| contents.value),
        };
        result.each_dword().zip(origin.units()).filter_map(|(reg, unit)| Some((reg, value_of(unit)?))).collect()
    }

    fn add_ranges(&self, block: BlockId, steps: &[Step], ranges: &mut ValueRanges) {
        let (Some(mut state), Some(first), Some(last)) = (self.at_start(block), steps.first(), steps.last()) else {
            return;
        };
        // Where each unit that the block has written got its contents.
        let mut starts = FxHashMap::default();
        let mut add = |Contents { reg, value, .. }, start: Option<u32>, end| {
            ranges.entry(value).or_default().push((start.unwrap_or(first.bytes.start)..end, reg));
        };
        for step in steps {
            // A wave that stops within a sequence, or in a callee, may have overwritten the register already.
            let is_atomic = step.insts[0].opcode().is_some_and(|opcode| opcode != Opcode::SSwappcB64);
            let end = if is_atomic { step.bytes.end } else { step.bytes.start };
            self.execute(block, step, &mut state, |(unit, old)| {
                let start = starts.insert(unit, step.bytes.end);
                if let Some(old) = old {
                    add(old, start, end);
                }
            });
        }
        for (unit, contents) in state {
            add(contents, starts.get(&unit).copied(), last.bytes.end);
        }
    }
}

/// Whether every write of the register is an operand of its instruction, which is not so for VCC or `exec`.
fn is_tracked(reg: Reg) -> bool {
    reg.bank != Bank::Scalar || reg.register().is_sgpr()
}

fn moved_register(inst: &Inst) -> Option<Reg> {
    use Opcode::*;
    let moves = [SMovB32, SMovB64, VMovB32, VMovB64, VAccvgprReadB32, VAccvgprWriteB32, VAccvgprMovB32];
    let is_plain = inst.form == Form::Native && inst.purpose != Purpose::Indexed;
    inst.uses[0].reg().filter(|_| is_plain && moves.into_iter().any(|opcode| inst.is(opcode)))
}

/// Where several registers hold a value, this keeps the one that has held it longest. It joins adjacent ranges too.
fn make_disjoint(ranges: &mut Vec<(Range<u32>, Reg)>) {
    ranges.sort_by_key(|(bytes, reg)| (bytes.start, reg.first));
    for (bytes, reg) in std::mem::take(ranges) {
        match ranges.last_mut() {
            Some((last, _)) if bytes.end <= last.end => {}
            Some((last, same)) if *same == reg && bytes.start <= last.end => last.end = bytes.end,
            Some((last, _)) if bytes.start < last.end => {
                let start = last.end;
                ranges.push((start..bytes.end, reg));
            }
            _ if bytes.is_empty() => {}
            _ => ranges.push((bytes, reg)),
        }
    }
}
