//! The orderings between instructions that their registers do not show: memory dependences, scheduling boundaries and
//! the waits of the memory model. A pass that moves instructions before register allocation must respect them.

use wavesmith_isa::{Flags, Format, Modifiers};
use wavesmith_midend::MemoryClass;

use super::inst::{Inst, Op, Purpose};
use super::memory::MemoryOperand;
use super::operand::Operand;
use crate::abi::{FRAME_POINTER, STACK_POINTER};
use crate::load_store::LoadStore;
use crate::register::Reg;

/// The bits of the immediate of an [`Op::OrderingWait`]. Each names a kind of access that must have completed.
pub struct WaitMask;

impl WaitMask {
    pub const VECTOR_LOADS: u16 = 1;
    pub const VECTOR_STORES: u16 = 2;
    /// Accesses to LDS, and scalar memory accesses too.
    pub const LDS: u16 = 4;
}

// The address spaces that an instruction may reach, as bits.
const GLOBAL: u8 = 1;
const LOCAL: u8 = 2;
const PRIVATE: u8 = 4;

/// What is known of the bytes that a load or a store touches, for alias queries.
#[derive(Clone, Copy)]
pub struct Footprint {
    address_spaces: u8,
    pub writes: bool,
    class: MemoryClass,
    /// The size and the encoding, which are known only for a plain load or store.
    pub load_store: Option<LoadStore>,
    base: Base,
    /// The instruction's immediate offset in bytes.
    pub offset: i32,
}

/// All that decides an instruction's address, except for its immediate offset.
#[derive(Clone, Copy, PartialEq)]
struct Base {
    operands: [Operand; 5],
    modifiers: Modifiers,
}

impl Footprint {
    /// The footprint of a load or a store. An atomic has none, since it is a scheduling boundary.
    pub fn of(inst: &Inst) -> Option<Footprint> {
        let opcode = inst.opcode().filter(|opcode| opcode.has(Flags::LOAD | Flags::STORE))?;
        let is_copy = opcode.is_asynchronous_copy();
        let address_spaces = match opcode.format() {
            _ if is_copy => GLOBAL | LOCAL,
            Format::Ds => LOCAL,
            Format::Flat => GLOBAL | LOCAL | PRIVATE,
            Format::Scratch => PRIVATE,
            Format::Mubuf if inst.scratch_resource().is_some() => PRIVATE,
            _ => GLOBAL,
        };
        let mut base = Base { operands: inst.uses, modifiers: Modifiers { offset: 0, ..inst.modifiers } };
        if let Some(data) = MemoryOperand::Data.position(opcode) {
            // Without its data, a store has its operands where a load has them.
            base.operands[data] = Operand::Off;
            base.operands[data..].rotate_left(1);
        }
        // The scalar cache does not see stores, so selection uses it only for memory that has not been written.
        let mut class = inst.memory.class;
        class.is_unclobbered |= opcode.format() == Format::Smem;
        Some(Footprint {
            address_spaces,
            writes: is_copy || opcode.has(Flags::STORE),
            class,
            load_store: LoadStore::of(opcode),
            base,
            offset: inst.modifiers.offset,
        })
    }

    /// Whether this is a load of memory that never changes, which may move past any store.
    pub fn is_invariant(&self) -> bool {
        self.class.is_invariant && !self.writes
    }

    /// Whether both are plain accesses whose addresses differ only in their immediate offsets.
    pub fn has_base_of(&self, other: &Footprint) -> bool {
        match (self.load_store, other.load_store) {
            (Some(own), Some(theirs)) => own.encoding == theirs.encoding && self.base == other.base,
            _ => false,
        }
    }

    /// The offset just past the last byte of a plain access.
    pub fn end(&self) -> i32 {
        self.offset + self.load_store.map_or(0, |load_store| load_store.bytes.into())
    }

    /// Whether this access must stay before `later`, which now follows it.
    pub fn must_precede(&self, later: &Footprint) -> bool {
        let both_read = !self.writes && !later.writes;
        let later_reads_unwritten_memory = !later.writes && (later.class.is_invariant || later.class.is_unclobbered);
        if both_read || self.is_invariant() || later_reads_unwritten_memory {
            return false;
        }
        if self.address_spaces & later.address_spaces == 0 || self.class.is_apart_from(later.class) {
            return false;
        }
        let ranges_overlap = self.offset < later.end() && later.offset < self.end();
        ranges_overlap || !self.has_base_of(later)
    }
}

impl Inst {
    /// Whether no memory access may move across this instruction before register allocation.
    pub fn is_scheduling_boundary(&self) -> bool {
        let effects = Flags::ATOMIC | Flags::BRANCH | Flags::SIDE_EFFECTS | Flags::WRITES_EXEC | Flags::TO_LDS;
        self.flags().intersects(effects)
            || self.op == Op::InlineAssembly
            || self.purpose == Purpose::Ordered
            || self.has_physical_operand()
    }

    /// The resource of a buffer access to scratch. Before register allocation, no other resource is physical.
    pub fn scratch_resource(&self) -> Option<Reg> {
        self.opcode().filter(|opcode| opcode.format() == Format::Mubuf && opcode.has(Flags::LOAD | Flags::STORE))?;
        self.memory_operand(MemoryOperand::Resource).reg().filter(|reg| !reg.is_virtual())
    }

    /// Whether the instruction names a physical register, as the copies around a call do. Moving it would stretch that
    /// register's live range. `m0` and the stack's registers are exempt.
    pub fn has_physical_operand(&self) -> bool {
        let is_stack_register =
            |reg: Reg| [STACK_POINTER, FRAME_POINTER].contains(&reg) || self.scratch_resource() == Some(reg);
        self.def_registers().any(|reg| !reg.is_virtual() && reg != Reg::M0)
            || self.use_registers().any(|reg| !reg.is_virtual() && reg.is_allocatable() && !is_stack_register(reg))
    }
}
