//! Register pressure, and how many waves it lets a SIMD hold.

use std::ops::{Add, AddAssign, Index, IndexMut};

use wavesmith_isa::Features;

use crate::abi;
use crate::mir::{Bank, Function};

/// A number of dwords in each bank: SGPRs, VGPRs and AGPRs, in that order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pressure(pub [i32; 3]);

impl Pressure {
    pub fn max(self, other: Pressure) -> Pressure {
        Pressure(std::array::from_fn(|bank| self.0[bank].max(other.0[bank])))
    }

    /// The highest count in each bank.
    pub fn highest(all: &[Pressure]) -> Pressure {
        all.iter().copied().fold(Pressure::default(), Pressure::max)
    }

    /// Whether each bank that `added` raises stays within its limit.
    pub fn has_room(self, added: Pressure, limit: Pressure) -> bool {
        (0..3).all(|bank| added.0[bank] <= 0 || self.0[bank] + added.0[bank] <= limit.0[bank])
    }
}

impl Add for Pressure {
    type Output = Pressure;

    fn add(self, other: Pressure) -> Pressure {
        Pressure(std::array::from_fn(|bank| self.0[bank] + other.0[bank]))
    }
}

impl AddAssign for Pressure {
    fn add_assign(&mut self, other: Pressure) {
        *self = *self + other;
    }
}

impl Index<Bank> for Pressure {
    type Output = i32;

    fn index(&self, bank: Bank) -> &i32 {
        &self.0[bank as usize]
    }
}

impl IndexMut<Bank> for Pressure {
    fn index_mut(&mut self, bank: Bank) -> &mut i32 {
        &mut self.0[bank as usize]
    }
}

/// The waves that a SIMD can hold if the function's values take so many registers.
pub fn occupancy(function: &Function, pressure: Pressure) -> u32 {
    let (processor, [sgprs, vgprs, agprs]) = (function.target.processor, pressure.0.map(|count| count as u32));
    let all_sgprs = sgprs + function.reserved_sgprs().len() as u32 + function.target.reserved_sgprs(true, true);
    let by_vgprs = processor.occupancy_with_vgprs(processor.vector_registers(vgprs, agprs));
    function.budget.waves.min(by_vgprs).min(processor.occupancy_with_sgprs(all_sgprs))
}

/// The highest pressure in each bank that still allows `waves` waves. `pressure` is what the function needs anyway, and
/// must allow that many.
///
/// In a callable function the callee-saved registers have a cost of their own, so the limit stays below them if it can.
pub fn free_limit(function: &Function, pressure: Pressure, waves: u32) -> Pressure {
    let (target, budget) = (&function.target, function.budget);
    let [sgprs, vgprs, agprs] = pressure.0.map(|count| count as u32);
    let (special, reserved) = (target.reserved_sgprs(true, true), function.reserved_sgprs().len() as u32);

    let shared_with_agprs = if target.has(Features::UNIFIED_REGISTER_FILE) { agprs } else { 0 };
    let mut most_vgprs = target.processor.max_vgprs_at(waves).saturating_sub(shared_with_agprs).min(budget.vgprs);
    let mut most_sgprs =
        target.processor.max_sgprs_at(waves).map_or(budget.sgprs, |all| budget.sgprs.min(all - special));
    if !function.is_entry_function() && vgprs <= abi::FIRST_PRESERVED_VGPR {
        most_vgprs = most_vgprs.min(abi::FIRST_PRESERVED_VGPR);
    }
    if !function.is_entry_function() && sgprs + reserved <= abi::FRAME_POINTER.first {
        most_sgprs = most_sgprs.min(abi::FRAME_POINTER.first);
    }
    Pressure([most_sgprs.saturating_sub(reserved), most_vgprs, budget.agprs].map(|count| count as i32))
}
