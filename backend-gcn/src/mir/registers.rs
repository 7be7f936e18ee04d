//! The table of a function's virtual registers.

use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};
use wavesmith_isa::{Features, Target};

use crate::register::{Bank, FIRST_VIRTUAL, Reg};

/// A virtual register: dwords that are allocated side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tuple(u32);
entity_impl!(Tuple);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TupleKind {
    Ordinary,
    /// The variable that replaces a phi. Each predecessor writes it, and the phi's block reads it.
    Phi,
    /// A vector value that matters in inactive lanes too. It is never spilled, split, coalesced or folded.
    WholeWave,
    /// A whole-wave VGPR that keeps its register for the whole function, since its lanes are written one at a time.
    /// It is not in SSA form.
    Reserved,
}

#[derive(Clone, Debug)]
pub struct TupleData {
    /// All of the tuple's units.
    pub reg: Reg,
    pub kind: TupleKind,
}

impl TupleData {
    pub fn is_whole_wave(&self) -> bool {
        matches!(self.kind, TupleKind::WholeWave | TupleKind::Reserved)
    }
}

#[derive(Clone, Default)]
pub struct Registers {
    tuples: PrimaryMap<Tuple, TupleData>,
    /// The tuple that each virtual unit belongs to.
    owners: Vec<Tuple>,
    /// Whether any tuple is a whole-wave one. Most functions have none, and so need no lookups.
    has_whole_wave: bool,
    /// Whether tuples of VGPRs and AGPRs must start at an even register.
    aligns_vectors: bool,
}

impl Registers {
    pub fn new(target: &Target) -> Registers {
        Registers { aligns_vectors: target.has(Features::ALIGNED_TUPLES), ..Registers::default() }
    }

    pub fn create(&mut self, bank: Bank, dwords: u8) -> Reg {
        self.create_as(TupleKind::Ordinary, bank, dwords)
    }

    pub fn create_as(&mut self, kind: TupleKind, bank: Bank, dwords: u8) -> Reg {
        let data = TupleData { reg: Reg { first: self.unit_count() as u32, dwords, bank }, kind };
        let reg = data.reg;
        self.has_whole_wave |= data.is_whole_wave();
        let tuple = self.tuples.push(data);
        self.owners.extend(std::iter::repeat_n(tuple, dwords.into()));
        reg
    }

    /// Creates a register of the same bank and width as `model`, which is a whole-wave one if `model` is.
    pub fn create_like(&mut self, model: Reg) -> Reg {
        let kind = if self.is_whole_wave(model.first) { TupleKind::WholeWave } else { TupleKind::Ordinary };
        self.create_as(kind, model.bank, model.dwords)
    }

    /// The number of units, the physical ones included.
    pub fn unit_count(&self) -> usize {
        FIRST_VIRTUAL as usize + self.owners.len()
    }

    pub fn tuple_of(&self, unit: u32) -> Tuple {
        self.owners[(unit - FIRST_VIRTUAL) as usize]
    }

    /// The tuple of a unit, or `None` if the unit is physical.
    pub fn try_tuple_of(&self, unit: u32) -> Option<Tuple> {
        (unit >= FIRST_VIRTUAL).then(|| self.tuple_of(unit))
    }

    /// The tuple that a virtual register is part of.
    pub fn data(&self, reg: Reg) -> &TupleData {
        &self.tuples[self.tuple_of(reg.first)]
    }

    /// How many dwords into its tuple a virtual register starts.
    pub fn offset_in_tuple(&self, reg: Reg) -> u8 {
        (reg.first - self.data(reg).reg.first) as u8
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Tuple, &TupleData)> {
        self.tuples.iter()
    }

    pub fn has_whole_wave(&self) -> bool {
        self.has_whole_wave
    }

    pub fn is_whole_wave(&self, unit: u32) -> bool {
        self.has_whole_wave && self.try_tuple_of(unit).is_some_and(|tuple| self[tuple].is_whole_wave())
    }

    pub fn is_reserved(&self, unit: u32) -> bool {
        self.is_whole_wave(unit) && self[self.tuple_of(unit)].kind == TupleKind::Reserved
    }

    /// The number that the first physical register of such an operand must be a multiple of.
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
