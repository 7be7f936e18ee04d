//! What one encoding or one line of assembly holds. The rare large forms are here so that an `Instruction` stays small.

use crate::validate::require;
use crate::{Addresses, Format, Generation, Illegal, IllegalInstruction, Instruction, Operand, Target, vopd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bundle {
    Single(Instruction),
    /// Both are in their native form, and both read before either writes.
    Dual([Instruction; 2]),
    /// An image instruction whose address is not a tuple. Its own address operand is `Off`.
    Scattered(Instruction, Addresses),
}

impl Bundle {
    /// An image instruction with this address. gfx12 has one encoding for both kinds, so there a tuple stays a tuple.
    pub fn with_addresses(mut instruction: Instruction, addresses: Addresses, target: &Target) -> Self {
        let position = instruction.image_address_position();
        let is_tuple = addresses.numbers().len() == 1
            || target.generation() >= Generation::Gfx12 && addresses.are_consecutive_from(0);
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

    /// Every register that is named.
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
                instruction.check_scattering(addresses, target).map_err(|cause| instruction.illegal(target, cause))?;
                instruction.gathered(addresses).validate(target)
            }
        }
    }
}

impl Instruction {
    /// With a tuple of the same length in place of the scattered address.
    pub(crate) fn gathered(mut self, addresses: &Addresses) -> Self {
        self.uses[self.image_address_position()] = Operand::vgpr(0, addresses.numbers().len() as u8);
        self
    }

    fn check_scattering(&self, addresses: &Addresses, target: &Target) -> Result<(), Illegal> {
        let (position, fields) = (self.image_address_position(), self.opcode.address_fields(target.generation()));
        let is_possible = self.opcode.format() == Format::Mimg && fields > 1 && addresses.numbers().len() > 1;
        require(is_possible && self.uses[position].is_off(), Illegal::Use(position, "cannot be a list of registers"))?;
        require(addresses.are_consecutive_from(fields - 1), Illegal::Use(position, "lists too many separate registers"))
    }
}
