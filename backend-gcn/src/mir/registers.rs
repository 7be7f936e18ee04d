//! Registers, virtual and physical, as runs of dword-sized units.
//!
//! The units below [`FIRST_VIRTUAL`] are the hardware's, in the ISA's numbering. A virtual tuple
//! takes consecutive units above it, so a part of a tuple is just a shorter run.

use std::fmt;
use std::ops::{Index, IndexMut, Range};

use cranelift_entity::{PrimaryMap, entity_impl};
use wavesmith_isa::{Features, Register, Target};

pub const FIRST_VIRTUAL: u32 = Register::END as u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Scalar,
    Vector,
    /// The AGPRs, which only matrix instructions and moves touch.
    Accumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    pub first: u32,
    pub dwords: u8,
    pub bank: Bank,
}

impl Reg {
    pub const M0: Reg = Reg::fixed(Register::M0);

    pub const fn fixed(register: Register) -> Reg {
        let bank = match (register.is_vgpr(), register.is_agpr()) {
            (true, _) => Bank::Vector,
            (_, true) => Bank::Accumulator,
            _ => Bank::Scalar,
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

    pub const fn vcc(dwords: u8) -> Reg {
        Reg::fixed(Register::VCC).part(0, dwords)
    }

    pub const fn exec(dwords: u8) -> Reg {
        Reg::fixed(Register::EXEC).part(0, dwords)
    }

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

    /// Whether allocation tracks it: false for `exec`, `m0` and their kin.
    pub fn is_allocatable(self) -> bool {
        self.is_virtual() || self.bank != Bank::Scalar || self.register().is_sgpr() || self.overlaps(Reg::vcc(2))
    }

    pub fn overlaps(self, other: Reg) -> bool {
        self.first < other.units().end && other.first < self.units().end
    }

    /// The ISA's name for a physical register.
    pub fn register(self) -> Register {
        Register::new(self.first as u16, self.dwords)
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some(number) = self.first.checked_sub(FIRST_VIRTUAL) else { return self.register().fmt(out) };
        let bank = ['s', 'v', 'a'][self.bank as usize];
        match self.dwords {
            1 => write!(out, "%{bank}{number}"),
            dwords => write!(out, "%{bank}[{number}:{}]", number + u32::from(dwords) - 1),
        }
    }
}

/// A virtual register: dwords that are allocated side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tuple(u32);
entity_impl!(Tuple);

#[derive(Clone, Debug)]
pub struct TupleData {
    pub reg: Reg,
    /// Written in each predecessor of a block, and read where that block starts.
    pub is_phi: bool,
    /// A lane mask whose instructions are shorter when it is in VCC.
    pub wants_vcc: bool,
    /// Written in lanes that the program has switched off, so it is never spilled, joined to another or folded.
    pub whole_wave: bool,
    /// A whole-wave VGPR that keeps its register for the whole function, since its inactive lanes outlive any write.
    pub is_reserved: bool,
    /// Lives only from a reload to its reader, or from a writer to its spill.
    pub is_spill_temporary: bool,
    /// The constant that it always holds, which is cheaper to make again than to spill.
    pub constant: Option<u32>,
}

impl TupleData {
    pub fn can_spill(&self) -> bool {
        !self.whole_wave && !self.is_spill_temporary
    }
}

#[derive(Clone, Default)]
pub struct Registers {
    tuples: PrimaryMap<Tuple, TupleData>,
    /// The tuple of each virtual unit.
    owners: Vec<Tuple>,
    reserved: Vec<Reg>,
    has_whole_wave: bool,
    aligns_vectors: bool,
}

impl Registers {
    pub fn new(target: &Target) -> Registers {
        Registers { aligns_vectors: target.has(Features::ALIGNED_TUPLES), ..Registers::default() }
    }

    pub fn create(&mut self, bank: Bank, dwords: u8) -> Reg {
        let reg = Reg { first: self.unit_count() as u32, dwords, bank };
        let tuple = self.tuples.push(TupleData {
            reg,
            is_phi: false,
            wants_vcc: false,
            whole_wave: false,
            is_reserved: false,
            is_spill_temporary: false,
            constant: None,
        });
        self.owners.extend(std::iter::repeat_n(tuple, dwords.into()));
        reg
    }

    /// A whole-wave VGPR that is reserved for the whole function.
    pub fn create_whole_wave(&mut self, dwords: u8) -> Reg {
        let reg = self.create_whole_wave_temporary(Bank::Vector, dwords);
        self.data_mut(reg).is_reserved = true;
        self.reserved.push(reg);
        reg
    }

    /// A whole-wave register that lives only from its writes to its reads.
    pub fn create_whole_wave_temporary(&mut self, bank: Bank, dwords: u8) -> Reg {
        let reg = self.create(bank, dwords);
        self.data_mut(reg).whole_wave = true;
        self.has_whole_wave = true;
        reg
    }

    /// The number of units, the physical ones included.
    pub fn unit_count(&self) -> usize {
        FIRST_VIRTUAL as usize + self.owners.len()
    }

    pub fn tuple_of(&self, unit: u32) -> Tuple {
        self.owners[(unit - FIRST_VIRTUAL) as usize]
    }

    pub fn try_tuple_of(&self, unit: u32) -> Option<Tuple> {
        (unit >= FIRST_VIRTUAL).then(|| self.tuple_of(unit))
    }

    /// The tuple that a virtual register is part of.
    pub fn data(&self, reg: Reg) -> &TupleData {
        &self.tuples[self.tuple_of(reg.first)]
    }

    pub fn data_mut(&mut self, reg: Reg) -> &mut TupleData {
        let tuple = self.tuple_of(reg.first);
        &mut self.tuples[tuple]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Tuple, &TupleData)> {
        self.tuples.iter()
    }

    pub fn is_whole_wave(&self, unit: u32) -> bool {
        self.has_whole_wave && self.try_tuple_of(unit).is_some_and(|tuple| self[tuple].whole_wave)
    }

    pub fn is_reserved(&self, unit: u32) -> bool {
        self.is_whole_wave(unit) && self[self.tuple_of(unit)].is_reserved
    }

    pub fn reserved_units(&self) -> impl Iterator<Item = u32> {
        self.reserved.iter().flat_map(|reg| reg.units())
    }

    /// The multiple at which a run of this shape must start.
    pub fn alignment(&self, reg: Reg) -> u8 {
        match reg.bank {
            Bank::Scalar => reg.dwords.next_power_of_two().min(4),
            _ if self.aligns_vectors => reg.dwords.min(2),
            _ => 1,
        }
    }

    /// Whether a run of virtual units lies in one tuple, at an offset where it can be an operand.
    pub fn is_operand(&self, reg: Reg) -> bool {
        let whole = self.data(reg).reg;
        reg.units().end <= whole.units().end && (reg.first - whole.first).is_multiple_of(self.alignment(reg).into())
    }
}

impl Index<Tuple> for Registers {
    type Output = TupleData;

    fn index(&self, tuple: Tuple) -> &TupleData {
        &self.tuples[tuple]
    }
}

impl IndexMut<Tuple> for Registers {
    fn index_mut(&mut self, tuple: Tuple) -> &mut TupleData {
        &mut self.tuples[tuple]
    }
}
