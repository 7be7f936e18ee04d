//! The few scalar values that one vector instruction can read.

use wavesmith_isa::{Opcode, Target};

use super::operand::Operand;

pub struct ConstantBus {
    values: [Operand; 2],
    width: usize,
}

impl ConstantBus {
    pub fn new(opcode: Opcode, target: &Target) -> ConstantBus {
        ConstantBus { values: [Operand::Off; 2], width: opcode.constant_bus_width(target) }
    }

    pub fn has_room(&self) -> bool {
        self.values[self.width - 1] == Operand::Off
    }

    /// Whether it has the value or could have it. No instruction holds two literals.
    pub fn takes(&self, value: Operand) -> bool {
        let is_second_literal = matches!((self.values[0], value), (Operand::Literal(_), Operand::Literal(_)));
        self.values.contains(&value) || self.has_room() && !is_second_literal
    }

    /// Says whether the value is now among those read.
    pub fn take(&mut self, value: Operand) -> bool {
        let is_taken = self.takes(value);
        if is_taken && !self.values.contains(&value) {
            self.values[usize::from(self.values[0] != Operand::Off)] = value;
        }
        is_taken
    }
}
