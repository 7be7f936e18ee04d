//! The registers of one bank that a function may use.

use std::ops::Range;

use wavesmith_isa::Features;

use super::set::Set;
use crate::abi;
use crate::mir::{Bank, Function, Reg};

pub struct RegisterFile {
    pub bank: Bank,
    count: u32,
    /// Those that may hold a value: at all, and across a call.
    usable: [Set; 2],
    /// Those that cost no saving in a callable function, which pays for each callee-saved one with a save and a restore.
    free: Set,
    /// So many never lower the occupancy, and are not reported as a cost.
    harmless: u32,
    /// As much of VCC as a mask takes.
    vcc: Reg,
}

/// How many VGPRs an image instruction may count beyond the end of its data. So many stay free at the top of the file.
fn counted_margin(function: &Function) -> u32 {
    let has_bug = function.target.features.intersects(Features::GATHER_D16_BUG | Features::STORE_D16_BUG);
    if has_bug && function.insts().any(|inst| function.counted_data(inst).is_some()) { 2 } else { 0 }
}

impl RegisterFile {
    pub fn new(function: &Function, bank: Bank) -> RegisterFile {
        let (count, reserved) = match bank {
            Bank::Scalar => (function.budget.sgprs, abi::reserved_sgprs(function)),
            Bank::Vector => (function.budget.vgprs.saturating_sub(counted_margin(function)), Vec::new()),
            Bank::Accumulator => (function.budget.agprs, Vec::new()),
        };
        let target = &function.target;
        let harmless = match (bank, target.processor.max_sgprs_at(function.budget.waves)) {
            (Bank::Scalar, most) => most.unwrap_or(u32::MAX) - target.reserved_sgprs(true, true),
            _ => 0,
        };
        let first = Reg::physical(bank, 0, 1).first;
        let all = Set::multiples(1, count) & !Set::of(reserved.into_iter());
        let those = |is_wanted: bool, test: &dyn Fn(u32) -> bool| {
            all & Set::of((0..if is_wanted { count } else { 0 }).filter(|number| test(first + number)))
        };
        let clobbered = those(function.frame.has_calls, &|unit| function.call_clobbers.contains(unit));
        let free = those(function.kernel.is_none(), &|unit| !abi::is_callee_saved(unit));
        RegisterFile { bank, count, usable: [all, all & !clobbered], free, harmless, vcc: function.masks().vcc }
    }

    pub fn units(&self) -> Range<u32> {
        let first = Reg::physical(self.bank, 0, 1).first;
        first..first + self.count
    }

    /// Whether a value may live in the register. VCC may hold one, though it is in no slot.
    pub fn can_hold(&self, unit: u32, across_call: bool) -> bool {
        let is_vcc = self.vcc.units().contains(&unit);
        is_vcc && !across_call || self.usable[usize::from(across_call)].contains(unit.wrapping_sub(self.units().start))
    }

    pub fn capacity(&self, across_call: bool) -> u32 {
        self.usable[usize::from(across_call)].len()
    }

    /// Using fewer registers than this gains nothing, where `live` dwords must be held at once.
    pub fn ample(&self, live: u32) -> u32 {
        live.max(self.harmless)
    }

    /// The bases at which a tuple may lie: those that cost no saving, then all.
    pub fn bases(&self, dwords: u8, alignment: u8, across_call: bool) -> [Set; 2] {
        let usable = self.usable[usize::from(across_call)];
        [usable & self.free, usable].map(|set| set.starts_of_runs(dwords) & Set::multiples(alignment, self.count))
    }

    /// The numbers of disjoint places for a tuple, best first.
    pub fn slots(&self, dwords: u8, across_call: bool) -> Vec<u32> {
        let [free, all] = self.bases(dwords, 1, across_call);
        let stride = u32::from(if dwords <= 2 { dwords } else { dwords.next_multiple_of(4) });
        let (mut slots, mut costly, mut base) = (Vec::with_capacity(self.count as usize), Vec::new(), 0);
        while base < self.count {
            let fits = all.contains(base);
            let is_free = free.contains(base) || free == Set::default();
            if is_free { &mut slots } else { &mut costly }.extend(fits.then_some(base));
            base += if fits { stride } else { stride.min(4) };
        }
        slots.append(&mut costly);
        slots
    }
}
