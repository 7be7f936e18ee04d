//! The registers of one bank that a function may use.

use wavesmith_isa::Features;

use super::register_set::RegisterSet;
use crate::mir::{Bank, Function, Reg};

/// How many VGPRs an image instruction may count beyond the end of its data, on processors with a D16 bug.
const OVERCOUNTED_VGPRS: u32 = 2;

#[derive(Clone, Copy)]
pub struct RegisterFile {
    pub bank: Bank,
    /// The registers that may hold a value.
    pub usable: RegisterSet,
    /// Those of the usable registers that the function's calls leave alone.
    pub preserved: RegisterSet,
    /// Those of the usable registers that the function itself must save and restore if it changes them.
    pub callee_saved: RegisterSet,
}

impl RegisterFile {
    pub fn new(function: &Function, bank: Bank) -> RegisterFile {
        let usable = match bank {
            Bank::Scalar => RegisterSet::below(function.budget.sgprs) & !RegisterSet::of(function.reserved_sgprs()),
            Bank::Vector => RegisterSet::below(function.budget.vgprs.saturating_sub(overcounted_vgprs(function))),
            Bank::Accumulator => RegisterSet::below(function.budget.agprs),
        };
        let first = Reg::physical(bank, 0, 1).first;
        let those = |test: &dyn Fn(u32) -> bool| RegisterSet::of(usable.iter().filter(|number| test(first + number)));
        let mut file = RegisterFile { bank, usable, preserved: usable, callee_saved: RegisterSet::EMPTY };
        if function.frame.has_calls {
            file.preserved = those(&|unit| !function.call_clobbers.contains(unit));
        }
        if !function.is_entry_function() {
            file.callee_saved = those(&|unit| function.convention.preserved().contains(unit));
        }
        file
    }

    pub fn without(self, registers: RegisterSet) -> RegisterFile {
        let [usable, preserved, callee_saved] =
            [self.usable, self.preserved, self.callee_saved].map(|set| set & !registers);
        RegisterFile { bank: self.bank, usable, preserved, callee_saved }
    }

    pub fn register(&self, number: u32, dwords: u8) -> Reg {
        Reg::physical(self.bank, number, dwords)
    }

    /// The number of a physical unit, if it is one of the usable registers.
    pub fn number_of(&self, unit: u32) -> Option<u32> {
        unit.checked_sub(self.register(0, 1).first).filter(|&number| self.usable.contains(number))
    }

    /// The usable registers that are physical operands of the function's instructions.
    pub fn named_by_operands(&self, function: &Function) -> RegisterSet {
        let mut named = RegisterSet::EMPTY;
        for inst in function.insts() {
            function.visit_registers(inst, |reg, _| {
                if reg.bank == self.bank && !reg.is_virtual() {
                    reg.units().filter_map(|unit| self.number_of(unit)).for_each(|number| named.insert(number));
                }
            });
        }
        named
    }

    /// The registers for a value that is, or is not, live across a call.
    pub fn for_value(&self, crosses_call: bool) -> RegisterSet {
        if crosses_call { self.preserved } else { self.usable }
    }

    /// The registers at which a tuple may start: first those where it takes no callee-saved one, then all of them.
    pub fn bases(&self, dwords: u8, alignment: u8, crosses_call: bool) -> [RegisterSet; 2] {
        let allowed = self.for_value(crosses_call);
        [allowed & !self.callee_saved, allowed].map(|set| set.bases(dwords, alignment))
    }

    /// Divides the file into disjoint places for tuples of one width, and returns the first register of each. Those
    /// that need no saving come first. These are not spill slots.
    pub fn slots(&self, dwords: u8, alignment: u8, crosses_call: bool) -> Vec<u32> {
        let mut slots = Vec::new();
        let mut free = self.for_value(crosses_call);
        for allowed in [!self.callee_saved, !RegisterSet::EMPTY] {
            let mut next = 0;
            for base in (free & allowed).bases(dwords, alignment).iter() {
                if base >= next {
                    slots.push(base);
                    next = base + u32::from(dwords);
                    (base..next).for_each(|number| free.remove(number));
                }
            }
        }
        slots
    }
}

/// The VGPRs that must stay free at the top of the file.
fn overcounted_vgprs(function: &Function) -> u32 {
    let has_bug = function.target.features.intersects(Features::GATHER_D16_BUG | Features::STORE_D16_BUG);
    if has_bug && function.insts().any(|inst| function.counted_data(inst).is_some()) { OVERCOUNTED_VGPRS } else { 0 }
}
