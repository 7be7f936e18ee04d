//! Register operands, virtual and physical, as runs of dword-sized register units.
//!
//! The units below [`FIRST_VIRTUAL`] are the hardware's, in the ISA's numbering. A virtual tuple takes consecutive
//! units above it, so a sub-register is just a shorter run.

use std::ops::Range;

use wavesmith_isa::Register;

/// The first unit that belongs to a virtual register.
pub const FIRST_VIRTUAL: u32 = Register::END as u32;

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    /// The SGPRs, with special registers such as VCC and `exec`.
    Scalar,
    /// The VGPRs.
    Vector,
    /// The AGPRs. Matrix instructions and moves can name them, and in a unified register file memory instructions too.
    Accumulator,
}

impl Bank {
    pub const ALL: [Bank; 3] = [Bank::Scalar, Bank::Vector, Bank::Accumulator];
}

/// A run of consecutive register units in one bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    /// The number of the first unit.
    pub first: u32,
    pub dwords: u8,
    pub bank: Bank,
}

impl Reg {
    pub const M0: Reg = Reg::fixed(Register::M0);

    /// The operand for a physical register of the ISA.
    pub const fn fixed(register: Register) -> Reg {
        let bank = if register.is_vgpr() {
            Bank::Vector
        } else if register.is_agpr() {
            Bank::Accumulator
        } else {
            Bank::Scalar
        };
        Reg { first: register.index as u32, dwords: register.dwords, bank }
    }

    pub const fn physical(bank: Bank, number: u32, dwords: u8) -> Reg {
        Reg::fixed(match bank {
            Bank::Scalar => Register::sgpr(number as u16, dwords),
            Bank::Vector => Register::vgpr(number as u16, dwords),
            Bank::Accumulator => Register::agpr(number as u16, dwords),
        })
    }

    pub const fn sgpr(number: u32, dwords: u8) -> Reg {
        Reg::physical(Bank::Scalar, number, dwords)
    }

    pub const fn vgpr(number: u32, dwords: u8) -> Reg {
        Reg::physical(Bank::Vector, number, dwords)
    }

    /// The first `dwords` of VCC: one for a wave of 32, or two for the whole register.
    pub const fn vcc(dwords: u8) -> Reg {
        Reg::fixed(Register::VCC).part(0, dwords)
    }

    /// The first `dwords` of `exec`: one for a wave of 32, or two for the whole register.
    pub const fn exec(dwords: u8) -> Reg {
        Reg::fixed(Register::EXEC).part(0, dwords)
    }

    /// The sub-register that starts `offset` dwords into this one.
    pub const fn part(self, offset: u8, dwords: u8) -> Reg {
        Reg { first: self.first + offset as u32, dwords, bank: self.bank }
    }

    pub fn units(self) -> Range<u32> {
        self.first..self.first + u32::from(self.dwords)
    }

    pub fn each_dword(self) -> impl DoubleEndedIterator<Item = Reg> + ExactSizeIterator {
        (0..self.dwords).map(move |offset| self.part(offset, 1))
    }

    pub fn is_virtual(self) -> bool {
        self.first >= FIRST_VIRTUAL
    }

    /// Whether the register allocator tracks this register. It ignores special ones such as `exec` and `m0`.
    pub fn is_allocatable(self) -> bool {
        self.is_virtual() || self.bank != Bank::Scalar || self.register().is_sgpr() || self.overlaps(Reg::vcc(2))
    }

    pub fn overlaps(self, other: Reg) -> bool {
        self.first < other.units().end && other.first < self.units().end
    }

    /// The number of a physical register within its bank: 3 for `v3`.
    pub fn number(self) -> u32 {
        self.first - Reg::physical(self.bank, 0, 1).first
    }

    /// The ISA's name for a physical register.
    pub fn register(self) -> Register {
        Register::new(self.first as u16, self.dwords)
    }
}
