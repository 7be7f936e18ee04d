//! Which instructions may change places: what is known of the memory that each touches, and what never moves.

use wavesmith_isa::{Flags, Format, Modifiers, Opcode};
use wavesmith_midend::MemoryClass;

use super::inst::{Inst, Op, Purpose};
use super::operand::Operand;
use crate::abi::{FRAME_POINTER, SCRATCH_RESOURCE, STACK_POINTER};
use crate::register::Reg;
use crate::transfer::{self, Transfer};

/// The kinds of access that an [`Op::OrderingWait`] waits for, as bits.
pub struct Accesses;

impl Accesses {
    pub const VECTOR_LOADS: u16 = 1;
    pub const VECTOR_STORES: u16 = 2;
    /// With scalar memory, where one counter has both.
    pub const LDS: u16 = 4;
}

const GLOBAL: u8 = 1;
const LOCAL: u8 = 2;
const PRIVATE: u8 = 4;

/// The bytes that a load or a store may touch.
#[derive(Clone, Copy)]
pub struct Footprint {
    spaces: u8,
    pub writes: bool,
    class: MemoryClass,
    /// Present for the plain loads and stores, whose extent is known.
    pub transfer: Option<Transfer>,
    /// The operands that give the address, and the modifiers but for the offset.
    base: ([Operand; 5], Modifiers),
    pub offset: i32,
}

impl Footprint {
    pub fn of(inst: &Inst) -> Option<Footprint> {
        let opcode = inst.opcode().filter(|opcode| opcode.has(Flags::LOAD | Flags::STORE))?;
        let spaces = match opcode.format() {
            Format::Ds => LOCAL,
            Format::Flat => GLOBAL | LOCAL | PRIVATE,
            Format::Scratch => PRIVATE,
            Format::Mubuf if inst.uses.contains(&SCRATCH_RESOURCE.into()) => PRIVATE,
            _ => GLOBAL,
        };
        let (transfer, mut address) = (transfer::describe(opcode), inst.uses);
        if let Some(data) = transfer.and_then(Transfer::data_position) {
            address[data] = Operand::Off;
        }
        let mut class = inst.memory.class;
        class.is_unclobbered |= opcode.format() == Format::Smem;
        Some(Footprint {
            spaces,
            writes: opcode.has(Flags::STORE),
            class,
            transfer,
            base: (address, Modifiers { offset: 0, ..inst.modifiers }),
            offset: inst.modifiers.offset,
        })
    }

    pub fn is_invariant(&self) -> bool {
        self.class.is_invariant && !self.writes
    }

    pub fn has_base_of(&self, other: &Footprint) -> bool {
        let encoding = |footprint: &Footprint| footprint.transfer.map(|transfer| transfer.encoding);
        self.transfer.is_some() && encoding(self) == encoding(other) && self.base == other.base
    }

    pub fn end(&self) -> i32 {
        self.offset + self.transfer.map_or(0, |transfer| transfer.bytes.into())
    }

    /// Whether this access must stay before one that follows it.
    pub fn must_precede(&self, later: &Footprint) -> bool {
        let is_free = !self.writes && !later.writes
            || self.is_invariant()
            || !later.writes && (later.class.is_invariant || later.class.is_unclobbered)
            || self.spaces & later.spaces == 0
            || self.class.is_apart_from(later.class);
        !is_free && (!self.has_base_of(later) || self.offset < later.end() && later.offset < self.end())
    }
}

impl Inst {
    /// Whether nothing may move across it, before registers are allocated.
    pub fn is_fixed(&self) -> bool {
        let effects = Flags::ATOMIC | Flags::BRANCH | Flags::SIDE_EFFECTS | Flags::WRITES_EXEC | Flags::TO_LDS;
        let is_frame = |reg: Reg| [SCRATCH_RESOURCE, STACK_POINTER, FRAME_POINTER].contains(&reg);
        self.flags().intersects(effects)
            || self.op == Op::InlineAssembly
            || self.is(Opcode::SEndpgm)
            || self.purpose == Purpose::Ordered
            || self.def_registers().any(|reg| !reg.is_virtual() && reg != Reg::M0)
            || self.use_registers().any(|reg| !reg.is_virtual() && reg.is_allocatable() && !is_frame(reg))
    }
}

/// A scratch load into `data`, or a store from it, at the sum of a lane's offset, a wave's base and a constant.
pub fn scratch_access(opcode: Opcode, data: Reg, lane_offset: Option<Reg>, base: Option<Reg>, offset: i32) -> Inst {
    let [address, scalar] = [lane_offset, base].map(|reg| reg.map_or(Operand::Off, Operand::from));
    let (data, loads) = (Operand::from(data), !opcode.info().defs.is_empty());
    if opcode.format() == Format::Scratch {
        let inst = if loads {
            Inst::new(opcode, &[data], &[address, scalar])
        } else {
            Inst::new(opcode, &[], &[address, data, scalar])
        };
        return inst.with_offset(offset);
    }
    let uses = [data, address, SCRATCH_RESOURCE.into(), base.map_or(Operand::integer(0), Operand::from)];
    let mut inst = if loads { Inst::new(opcode, &uses[..1], &uses[1..]) } else { Inst::new(opcode, &[], &uses) };
    inst.modifiers.offen = lane_offset.is_some();
    inst.with_offset(offset)
}
