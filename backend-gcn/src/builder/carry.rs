//! Sums and differences of dwords that take a carry and give one.

use wavesmith_isa::Opcode::*;

use super::Builder;
use super::cse::Expression;
use super::part::{Part, Source, ZERO, any_vector};
use crate::mir::{Bank, Purpose, Reg};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Carrying {
    Add,
    Subtract,
}

impl Builder {
    /// Returns the word and its carry. The carries are lane masks, and the incoming one may be the constant zero.
    pub fn with_carry(&mut self, operation: Carrying, left: Part, right: Part, carry: Part) -> (Part, Part) {
        let (scalar_opcode, vector_opcode) = match (operation, carry) {
            (Carrying::Add, ZERO) => (SAddU32, VAddCoU32),
            (Carrying::Add, _) => (SAddcU32, VAddcCoU32),
            (Carrying::Subtract, ZERO) => (SSubU32, VSubCoU32),
            (Carrying::Subtract, _) => (SSubbU32, VSubbCoU32),
        };
        // A scalar shift between the instructions would clobber SCC.
        let [left, right] = [left, right].map(|part| self.apply_shift(part));
        let sources: [Source; 3] = [left.into(), right.into(), carry.into()];
        if any_vector(&[left, right, carry]) {
            let [word, carry_out] = self.valu_defs(vector_opcode, &sources[..vector_opcode.info().uses.len()]);
            return (Part::of(word), Part::divergent_mask(carry_out));
        }
        let [word, carry_out] = self.reuse_or_emit(Expression::alu(scalar_opcode, &sources), |builder| {
            let (mut inst, word) = (builder.legalise_salu(scalar_opcode, &sources[..2]), builder.new_sgpr());
            inst.defs[0] = word.into();
            if carry != ZERO {
                builder.set_scc_from_mask(carry);
            }
            builder.push(inst.with_purpose(Purpose::Condition));
            let Part::Mask { unit, .. } = builder.mask_from_scc() else { unreachable!("SCC becomes a mask") };
            [word, Reg { first: unit, dwords: builder.masks.dwords, bank: Bank::Scalar }]
        });
        (Part::of(word), Part::Mask { unit: carry_out.first, uniform: true })
    }
}
