//! The operands of machine instructions.

use cranelift_entity::entity_impl;
use wavesmith_frontend::ir::GlobalId;
use wavesmith_isa::{self as isa, InlineConstant};

use crate::register::{Bank, Reg};

/// A block's position in the layout.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "bb.");

/// Names a list of registers, for an instruction with more operands than fit in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ListId(u32);
entity_impl!(ListId);

/// Names one of a function's statements of inline assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AssemblyId(u32);
entity_impl!(AssemblyId);

/// A def or a use. It is kept small, so a list of registers or a statement of assembly is an index into a table of the
/// function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Default)]
pub enum Operand {
    /// No operand. As the input of a phi, an undefined value.
    #[default]
    Off,
    Reg(Reg),
    Inline(InlineConstant),
    Literal(u32),
    Block(BlockId),
    List(ListId),
    Symbol(GlobalId),
    Assembly(AssemblyId),
    /// A dword of spill storage. It occurs only while a bank is being allocated.
    SpillSlot(u32),
}

impl Operand {
    pub fn integer(value: i32) -> Operand {
        isa::Operand::integer(value).into()
    }

    /// The shortest operand that gives these 32 bits.
    pub fn dword(bits: u32, target: &isa::Target) -> Operand {
        target.inline_constant(bits.into(), isa::ValueType::B32).map_or(Operand::Literal(bits), Operand::from)
    }

    pub fn reg(self) -> Option<Reg> {
        match self {
            Operand::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    pub fn is_vgpr(self) -> bool {
        self.reg().is_some_and(|reg| reg.bank == Bank::Vector)
    }

    pub fn is_constant(self) -> bool {
        matches!(self, Operand::Inline(_) | Operand::Literal(_))
    }

    /// The ISA's form of a physical register or a constant. Any other operand is `Off` there.
    #[inline(always)]
    pub(super) fn physical(self) -> isa::Operand {
        match self {
            Operand::Reg(reg) => isa::Operand::Register(reg.register()),
            Operand::Inline(constant) => isa::Operand::Inline(constant),
            Operand::Literal(bits) => isa::Operand::Literal(bits),
            _ => isa::Operand::Off,
        }
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Operand {
        Operand::Reg(reg)
    }
}

impl From<isa::Operand> for Operand {
    fn from(operand: isa::Operand) -> Operand {
        match operand {
            isa::Operand::Off => Operand::Off,
            isa::Operand::Register(register) => Operand::Reg(Reg::fixed(register)),
            isa::Operand::Inline(constant) => Operand::Inline(constant),
            // Only inline assembly has a wide literal. It is encoded from its text, and no pass reads its constants.
            isa::Operand::Literal(bits) | isa::Operand::Literal64([bits, _]) => Operand::Literal(bits),
        }
    }
}
