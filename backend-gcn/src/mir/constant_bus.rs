//! The constant bus, over which a vector ALU instruction reads SGPRs and literals.
//!
//! It carries one value on GCN and two on RDNA. A value that is read twice counts once, and inline constants are free.

use wavesmith_isa::{Opcode, Target};

use super::operand::Operand;

/// The values that one instruction reads over the constant bus, collected while its operands are legalised.
pub struct ConstantBus {
    /// The distinct values so far. The unused slots are `Off`.
    values: [Operand; 2],
    /// How many values the instruction may read.
    limit: usize,
}

impl ConstantBus {
    pub fn new(opcode: Opcode, target: &Target) -> ConstantBus {
        ConstantBus { values: [Operand::Off; 2], limit: opcode.constant_bus_width(target) }
    }

    /// Whether the instruction can read one more distinct value.
    pub fn has_room(&self) -> bool {
        self.values[self.limit - 1] == Operand::Off
    }

    /// Whether `value` is already on the bus or could be added. An instruction can encode only one literal.
    pub fn can_add(&self, value: Operand) -> bool {
        let is_second_literal = matches!((self.values[0], value), (Operand::Literal(_), Operand::Literal(_)));
        self.values.contains(&value) || (self.has_room() && !is_second_literal)
    }

    /// Adds `value` if that is possible, and returns whether it is now on the bus.
    pub fn try_add(&mut self, value: Operand) -> bool {
        if !self.can_add(value) {
            return false;
        }
        if !self.values.contains(&value) {
            let free_slot = if self.values[0] == Operand::Off { 0 } else { 1 };
            self.values[free_slot] = value;
        }
        true
    }
}
