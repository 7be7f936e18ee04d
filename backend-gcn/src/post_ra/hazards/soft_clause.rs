//! Soft clauses: runs of consecutive memory instructions of one kind.
//!
//! With XNACK, a page fault makes the hardware replay the whole clause. So no instruction in a clause may overwrite a
//! source of the clause, and no store may follow a load, which would then see that store. Any other instruction ends a
//! clause.

use wavesmith_isa::{Flags, Format, Opcode, Register};

use crate::mir::{Inst, Reg};

/// The kinds of memory instruction that form clauses.
#[derive(Clone, Copy, PartialEq)]
pub enum ClauseKind {
    Scalar,
    Vector,
}

impl ClauseKind {
    pub const ALL: [ClauseKind; 2] = [ClauseKind::Scalar, ClauseKind::Vector];

    pub fn of(opcode: Opcode) -> Option<ClauseKind> {
        match opcode.format() {
            Format::Smem => Some(ClauseKind::Scalar),
            format => format.is_vector_memory().then_some(ClauseKind::Vector),
        }
    }
}

/// A set of physical register units.
#[derive(Clone, Copy, Default, PartialEq)]
struct UnitSet([u64; Register::END as usize / 64]);

impl UnitSet {
    fn insert(&mut self, reg: Reg) {
        for unit in reg.units() {
            self.0[unit as usize / 64] |= 1 << (unit % 64);
        }
    }

    fn union(self, other: UnitSet) -> UnitSet {
        UnitSet(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn intersects(self, other: UnitSet) -> bool {
        self.0.iter().zip(other.0).any(|(one, other)| one & other != 0)
    }
}

/// The registers that some instructions read and write explicitly.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct RegisterAccesses {
    read: UnitSet,
    written: UnitSet,
}

impl RegisterAccesses {
    pub fn of(inst: &Inst) -> RegisterAccesses {
        let mut accesses = RegisterAccesses::default();
        accesses.add(inst);
        accesses
    }

    pub fn add(&mut self, inst: &Inst) {
        for reg in inst.use_registers() {
            self.read.insert(reg);
        }
        for reg in inst.def_registers() {
            self.written.insert(reg);
        }
    }

    pub fn union(self, other: RegisterAccesses) -> RegisterAccesses {
        RegisterAccesses { read: self.read.union(other.read), written: self.written.union(other.written) }
    }

    /// Whether either side writes a register that the other reads or writes.
    pub fn conflicts_with(self, other: RegisterAccesses) -> bool {
        self.written.intersects(other.read.union(other.written)) || self.read.intersects(other.written)
    }
}

/// Whether a clause with these accesses could still be replayed with `next` added to it.
pub fn can_extend(clause: RegisterAccesses, next: &Inst) -> bool {
    let has_load = clause.written != UnitSet::default();
    if has_load && next.flags().intersects(Flags::STORE | Flags::ATOMIC) {
        return false;
    }
    let extended = clause.union(RegisterAccesses::of(next));
    !extended.read.intersects(extended.written)
}
