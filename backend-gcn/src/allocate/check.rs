//! Checks an assignment by running it symbolically: each read must find its own value.
//!
//! It uses neither the live ranges nor the groups, so a fault in those shows here.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

use crate::abi;
use crate::mir::{Bank, BlockId, FIRST_VIRTUAL, Function, Inst, Op, Reg};

/// For each physical unit, the names of the value that it holds on every path.
type State = Vec<SmallVec<[u32; 4]>>;

pub fn check(function: &Function, bank: Bank, physical: &[u32]) -> Result<(), String> {
    let checker = Checker { function, bank, physical, names: names(function, bank) };
    let mut on_entry: SecondaryMap<BlockId, Option<State>> = SecondaryMap::new();
    let mut stale: std::collections::BTreeSet<BlockId> = function.blocks.keys().take(1).collect();
    while let Some(id) = stale.pop_first() {
        let mut state = on_entry[id].clone().unwrap_or_else(|| vec![SmallVec::new(); FIRST_VIRTUAL as usize]);
        // Knowledge only shrinks, so a read that fails now would also fail at the fixed point.
        let mut undefined: Vec<Reg> = Vec::new();
        for inst in &function.blocks[id].insts {
            // What is undefined is in its register whatever that holds, until it is written.
            function.visit_writes(inst, |reg, _| undefined.retain(|each| !each.overlaps(reg)));
            undefined.extend(inst.defs[0].reg().filter(|&reg| inst.op == Op::Undefine && checker.is_tracked(reg)));
            checker
                .step(inst, &mut state)
                .map_err(|reg| format!("{reg} is not in its register at `{}` in {id}", function.display(inst)))?;
            for unit in undefined.iter().filter(|reg| reg.is_virtual()).flat_map(|reg| reg.units()) {
                let (held, name) = (&mut state[checker.place(unit)], checker.names[unit as usize]);
                if !held.contains(&name) {
                    held.push(name);
                }
            }
        }
        for successor in function.blocks[id].branch_targets() {
            let changed = match &mut on_entry[successor] {
                Some(known) => intersect(known, &state),
                unknown => unknown.replace(state.clone()).is_none(),
            };
            if changed {
                stale.insert(successor);
            }
        }
    }
    Ok(())
}

fn intersect(known: &mut State, other: &State) -> bool {
    let mut changed = false;
    for (known, other) in known.iter_mut().zip(other) {
        let before = known.len();
        known.retain(|name| other.contains(name));
        changed |= known.len() != before;
    }
    changed
}

/// Each unit's name: its own, or that of the unit of which it is only ever a copy.
fn names(function: &Function, bank: Bank) -> Vec<u32> {
    let mut writes = vec![0u32; function.registers.unit_count()];
    for inst in function.insts() {
        function.visit_writes(inst, |reg, _| reg.units().for_each(|unit| writes[unit as usize] += 1));
    }
    let mut names: Vec<u32> = (0..writes.len() as u32).collect();
    for (to, from) in function.insts().filter_map(Inst::as_copy) {
        if to.bank == bank && from.bank == bank && to.is_virtual() && from.is_virtual() {
            for (to, from) in to.units().zip(from.units()) {
                if writes[to as usize] == 1 && writes[from as usize] == 1 {
                    names[to as usize] = names[from as usize];
                }
            }
        }
    }
    names
}

struct Checker<'a> {
    function: &'a Function,
    bank: Bank,
    physical: &'a [u32],
    names: Vec<u32>,
}

impl Checker<'_> {
    fn is_tracked(&self, reg: Reg) -> bool {
        let is_reserved = || !reg.is_virtual() && abi::reserved_sgprs(self.function).contains(&reg.first);
        reg.bank == self.bank
            && reg.is_allocatable()
            && !self.function.registers.is_reserved(reg.first)
            && !is_reserved()
    }

    fn place(&self, unit: u32) -> usize {
        self.physical[unit as usize] as usize
    }

    fn check_reads(&self, inst: &Inst, state: &State) -> Result<(), Reg> {
        let mut result = Ok(());
        self.function.visit_reads(inst, |reg| {
            let holds =
                |unit| state.get(self.place(unit)).is_some_and(|held| held.contains(&self.names[unit as usize]));
            if self.is_tracked(reg) && !reg.units().all(holds) {
                result = Err(reg);
            }
        });
        result
    }

    fn step(&self, inst: &Inst, state: &mut State) -> Result<(), Reg> {
        self.check_reads(inst, state)?;
        if inst.op == Op::Call {
            let clobbered =
                state.iter_mut().enumerate().filter(|&(unit, _)| self.function.call_clobbers.contains(unit as u32));
            clobbered.for_each(|(_, held)| held.clear());
        }
        let source = inst.as_copy().map(|(_, from)| from).filter(|&from| self.is_tracked(from));
        self.function.visit_writes(inst, |reg, _| {
            if reg.bank != self.bank || !reg.is_allocatable() {
                return;
            }
            for (index, unit) in reg.units().enumerate() {
                let (name, source) = (self.names[unit as usize], source.map(|from| from.first + index as u32));
                let held = &mut state[self.place(unit)];
                // Writing a register with the value that it has leaves its other names true.
                if inst.op != Op::Undefine && !source.is_some_and(|source| held.contains(&self.names[source as usize]))
                {
                    *held = source.map_or(smallvec![], |source| smallvec![self.names[source as usize]]);
                }
                if !held.contains(&name) {
                    held.push(name);
                }
            }
        });
        if self.function.is_early_clobber(inst) {
            self.check_reads(inst, state)?;
        }
        Ok(())
    }
}
