//! Bundles: what one encoding, or one line of assembly, holds.
//!
//! VOPD pairs and NSA address lists are rare and large, so they are kept out of `Instruction`.

use crate::validate::require;
use crate::{Addresses, Format, Generation, Illegal, IllegalInstruction, Instruction, Operand, Target, vopd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bundle {
    Single(Instruction),
    /// A VOPD pair. Both instructions are in their native form, or for VOPD3 in the e64 form, and both read before
    /// either writes. `v_dual_bitop2_b32` is `v_bitop3_b32` with zero as its third source.
    Dual([Instruction; 2]),
    /// An image instruction with non-sequential addresses (NSA). Its own address operand is `Off`.
    Scattered(Instruction, Addresses),
}

impl Bundle {
    /// Gives an image instruction these addresses. They become a tuple if there is only one, or if they are consecutive
    /// on gfx12, which encodes a tuple as it does a list.
    pub fn with_addresses(mut instruction: Instruction, addresses: Addresses, target: &Target) -> Self {
        let position = instruction.image_address_position();
        let is_tuple =
            addresses.numbers().len() == 1 || target.generation() >= Generation::Gfx12 && addresses.are_tuples(&[0]);
        if let (true, numbers @ [first, ..]) = (is_tuple, addresses.numbers()) {
            instruction.uses[position] = Operand::vgpr((*first).into(), numbers.len() as u8);
            return Self::Single(instruction);
        }
        instruction.uses[position] = Operand::Off;
        Self::Scattered(instruction, addresses)
    }

    pub fn instructions(&self) -> &[Instruction] {
        match self {
            Self::Single(instruction) | Self::Scattered(instruction, _) => std::slice::from_ref(instruction),
            Self::Dual(pair) => pair,
        }
    }

    /// Every register that the bundle names explicitly.
    pub fn registers(&self) -> impl Iterator<Item = crate::Register> {
        let scattered = if let Self::Scattered(_, addresses) = self { addresses.numbers() } else { &[] };
        let named = self.instructions().iter().flat_map(|each| each.def_registers().chain(each.use_registers()));
        named.chain(scattered.iter().map(|&number| crate::Register::vgpr(number.into(), 1)))
    }

    pub fn validate(&self, target: &Target) -> Result<(), IllegalInstruction> {
        match self {
            Self::Single(instruction) => instruction.validate(target),
            Self::Dual(pair) => vopd::validate(pair, target),
            Self::Scattered(instruction, addresses) => {
                instruction.check_nsa(addresses, target).map_err(|cause| instruction.illegal(target, cause))?;
                instruction.with_tuple_address(addresses).validate(target)
            }
        }
    }
}

impl Instruction {
    /// The instruction with a tuple of the same length in place of its NSA addresses, for validation.
    pub(crate) fn with_tuple_address(mut self, addresses: &Addresses) -> Self {
        self.uses[self.image_address_position()] = Operand::vgpr(0, addresses.numbers().len() as u8);
        self
    }

    fn check_nsa(&self, addresses: &Addresses, target: &Target) -> Result<(), Illegal> {
        let position = self.image_address_position();
        let starts = self.opcode.address_field_starts(target.generation());
        let is_possible = self.opcode.format() == Format::Mimg && starts.len() > 1 && addresses.numbers().len() > 1;
        require(is_possible && self.uses[position].is_off(), Illegal::Use(position, "cannot be a list of registers"))?;
        require(addresses.are_tuples(starts), Illegal::Use(position, "lists too many separate registers"))
    }
}
