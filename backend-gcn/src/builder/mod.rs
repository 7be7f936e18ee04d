//! Builds machine code from [`Part`]s, knowing nothing of IR.
//!
//! An operation whose operands are all scalar uses the scalar unit if it can. Operands are moved
//! only as far as the encodings demand, constants fold, and a block computes nothing twice.

mod bits;
mod boolean;
mod control;
mod integer;
mod operands;
mod packed;
mod part;
mod strides;
mod wide;

use std::hash::{Hash, Hasher};

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::Metadata;
use wavesmith_isa::{Flags, Opcode, Target};

pub use boolean::{Comparison, Logic, Relation};
pub use control::Label;
pub use integer::Shift;
pub use part::*;

use crate::mir::{Bank, Block, BlockId, Function, Inst, MaskOps, MemoryFacts, Op, Operand, Reg, Tuple, TupleKind};

/// A move is repeated rather than kept alive across more instructions than this.
const MOVE_REUSE_DISTANCE: u32 = 48;

/// More results than this that can no longer be reused are dropped, so that the table stays in the cache.
const STALE_RESULTS: usize = 48;

/// What is certain of a register's dword.
#[derive(Clone, Copy, Default)]
struct Known {
    leading_zeros: u8,
    trailing_zeros: u8,
    /// How many bits below the top one equal it.
    sign_copies: u8,
    /// The width of the float that starts here, if it is no signalling NaN.
    quiet_bits: u8,
    /// A mask whose inactive lanes are clear during this stretch.
    clear_during: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    /// The opcode, its sources, and its other modifiers.
    Operation(Opcode, [Source; 3], u8),
    Move(Bank, u8, [Part; 4]),
    Address(Op, u32),
}

/// Takes only what mostly tells keys apart.
impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Key::Operation(opcode, [first, second, third], _) => {
                (opcode, first.parts[0], second.parts[0], second.parts[1], third.parts[0]).hash(state)
            }
            Key::Move(_, _, [first, second, third, fourth]) => (first, second, third, fourth).hash(state),
            Key::Address(_, symbol) => symbol.hash(state),
        }
    }
}

#[derive(Clone, Copy)]
struct Available {
    stretch: u32,
    last_use: u32,
    defs: [Reg; 2],
}

pub struct Builder {
    pub function: Function,
    pub target: Target,
    pub masks: &'static MaskOps,
    /// The first instruction asked for that the processor lacks.
    pub missing: Option<Opcode>,
    /// The debug location of what is being built.
    pub location: Metadata,
    /// Of the memory that it touches.
    pub memory: MemoryFacts,
    current: Block,
    lane_scratch: Option<Reg>,
    is_whole_wave: bool,
    /// What `m0` holds, and during which stretch.
    m0: Option<(Part, u32)>,
    /// The block that each label stands for.
    labels: PrimaryMap<BlockId, BlockId>,
    /// The result of a phi, one of its predecessors, and the value that comes from there.
    phi_inputs: Vec<(Tuple, BlockId, Operand)>,
    known: Vec<Known>,
    /// Numbers, from 1, the stretches of code within which `exec` is fixed and results are reused.
    stretch: u32,
    available: FxHashMap<Key, Available>,
    strides: strides::Strides,
}

impl Builder {
    pub fn new(function: Function) -> Builder {
        Builder {
            target: function.target,
            masks: function.masks(),
            missing: None,
            location: Metadata::EMPTY_TUPLE,
            memory: MemoryFacts::default(),
            lane_scratch: None,
            is_whole_wave: false,
            m0: None,
            current: Block::default(),
            labels: PrimaryMap::new(),
            phi_inputs: Vec::new(),
            known: vec![Known::default(); function.registers.unit_count()],
            stretch: 1,
            available: FxHashMap::default(),
            strides: Default::default(),
            function,
        }
    }

    pub fn has(&self, opcode: Opcode) -> bool {
        opcode.exists_on(&self.target)
    }

    #[inline]
    pub fn push(&mut self, inst: Inst) {
        if let Some(opcode) = inst.opcode().filter(|&opcode| !self.has(opcode)) {
            self.missing.get_or_insert(opcode);
        }
        if inst.defs[0] == Reg::M0.into() {
            self.m0 = None;
        }
        let accesses_memory = inst.flags().intersects(Flags::LOAD | Flags::STORE);
        let memory = if accesses_memory { self.memory } else { inst.memory };
        self.current.insts.push(Inst { location: self.location, memory, ..inst });
    }

    pub fn emit(&mut self, opcode: Opcode, defs: &[Operand], uses: &[Operand]) {
        self.push(Inst::new(opcode, defs, uses));
    }

    pub fn register(&mut self, bank: Bank, dwords: u8) -> Reg {
        let kind = if self.is_whole_wave && bank != Bank::Scalar { TupleKind::WholeWave } else { TupleKind::Ordinary };
        let reg = self.function.registers.create_as(kind, bank, dwords);
        self.known.resize(self.function.registers.unit_count(), Known::default());
        reg
    }

    pub fn whole_wave_register(&mut self, dwords: u8) -> Reg {
        let reg = self.function.registers.create_as(TupleKind::Reserved, Bank::Vector, dwords);
        self.known.resize(self.function.registers.unit_count(), Known::default());
        reg
    }

    /// While this is on, new vector registers are whole-wave temporaries.
    pub fn set_whole_wave(&mut self, on: bool) {
        self.is_whole_wave = on;
    }

    /// A vector part in a register that keeps the value of each lane that is on now, whichever are turned off later.
    pub fn whole_wave_copy(&mut self, part: Part) -> Part {
        let part = self.plain(part);
        if !part.is_vector() {
            return part;
        }
        let was_whole_wave = std::mem::replace(&mut self.is_whole_wave, true);
        let copy = self.register(Bank::Vector, 1);
        self.is_whole_wave = was_whole_wave;
        self.assign(copy, &[part]);
        Part::of(copy)
    }

    pub fn is_whole_wave(&self) -> bool {
        self.is_whole_wave
    }

    /// One whole-wave VGPR for the function's short sequences to share.
    pub fn lane_scratch(&mut self) -> Reg {
        let scratch = self.lane_scratch.unwrap_or_else(|| self.whole_wave_register(1));
        *self.lane_scratch.insert(scratch)
    }

    pub fn mask_register(&mut self) -> Reg {
        self.register(Bank::Scalar, self.masks.dwords)
    }

    /// A new register that holds what `from` holds now.
    pub fn copy_of(&mut self, from: Reg) -> Reg {
        let to = self.register(from.bank, from.dwords);
        self.push(Inst::copy(to, from));
        to
    }

    pub fn set_m0(&mut self, value: Part) {
        if self.m0 != Some((value, self.stretch)) {
            self.assign(Reg::M0, &[value]);
            self.m0 = Some((value, self.stretch));
        }
    }

    pub fn list(&mut self, registers: Vec<Reg>) -> Operand {
        Operand::List(self.function.lists.push(registers))
    }

    /// The address of a symbol, or of its entry in the global offset table.
    pub fn symbol_address(&mut self, op: Op, symbol: wavesmith_frontend::ir::GlobalId) -> Reg {
        self.cached(Key::Address(op, symbol.as_u32()), |builder| {
            let address = builder.register(Bank::Scalar, 2);
            builder.push(Inst::pseudo(op, &[address.into()], &[Operand::Symbol(symbol)]));
            if op == Op::Address {
                return [address; 2];
            }
            let loaded = builder.register(Bank::Scalar, 2);
            builder.emit(Opcode::SLoadDwordx2, &[loaded.into()], &[address.into()]);
            [loaded; 2]
        })[0]
    }

    /// Stops what has been computed from being reused: across a call, making it again is cheaper than keeping it.
    pub fn forget_available(&mut self) {
        self.stretch += 1;
        if self.available.len() > STALE_RESULTS {
            self.available.clear();
            self.available.shrink_to(4 * STALE_RESULTS);
        }
    }

    fn cached(&mut self, key: Key, make: impl FnOnce(&mut Builder) -> [Reg; 2]) -> [Reg; 2] {
        let (stretch, now) = (self.stretch, self.current.insts.len() as u32);
        if let Some(available) = self.available.get_mut(&key)
            && available.stretch == stretch
            && (matches!(key, Key::Operation(..)) || now - available.last_use <= MOVE_REUSE_DISTANCE)
        {
            available.last_use = now;
            return available.defs;
        }
        let defs = make(self);
        self.available.insert(key, Available { stretch, last_use: now, defs });
        defs
    }

    pub fn leading_zeros(&self, part: Part) -> u32 {
        match part {
            Part::Bits { unit, shift, .. } => (u32::from(self.known[unit as usize].leading_zeros + shift)).min(32),
            _ => part.constant().map_or(0, u32::leading_zeros),
        }
    }

    pub fn trailing_zeros(&self, part: Part) -> u32 {
        match part {
            Part::Bits { unit, shift, .. } => self.known[unit as usize].trailing_zeros.saturating_sub(shift).into(),
            _ => part.constant().map_or(0, u32::trailing_zeros),
        }
    }

    fn with_trailing_zeros(&mut self, part: Part, count: u32) {
        if let Part::Bits { unit, shift: 0, .. } = part {
            let known = &mut self.known[unit as usize].trailing_zeros;
            *known = (*known).max(count.min(32) as u8);
        }
    }

    /// How many of the top bits are equal; at least 1.
    pub fn sign_bits(&self, part: Part) -> u32 {
        let copies = match part {
            Part::Bits { unit, shift: 0, .. } => self.known[unit as usize].sign_copies.into(),
            Part::Const(bits) => bits.leading_ones().saturating_sub(1),
            _ => 0,
        };
        self.leading_zeros(part).max(copies + 1)
    }

    /// Records that the top `count` bits of a part just computed are zero.
    pub fn with_zeros(&mut self, part: Part, count: u32) -> Part {
        if let Part::Bits { unit, shift: 0, .. } = part {
            let known = &mut self.known[unit as usize].leading_zeros;
            *known = (*known).max(count.min(32) as u8);
        }
        part
    }

    pub fn with_sign_bits(&mut self, part: Part, count: u32) -> Part {
        if let Part::Bits { unit, shift: 0, .. } = part {
            let known = &mut self.known[unit as usize].sign_copies;
            *known = (*known).max(count.clamp(1, 32) as u8 - 1);
        }
        part
    }

    fn mark_quiet(&mut self, part: Part, bits: u8) {
        if let Part::Bits { unit, shift: 0, .. } = part {
            self.known[unit as usize].quiet_bits = bits;
        }
    }

    /// Whether a float of this many bits is certainly no signalling NaN.
    pub fn is_quiet(&self, parts: Pair, bits: u32) -> bool {
        match (parts[0], wide_constant(parts)) {
            (_, Some(value)) if bits == 64 => !f64::from_bits(value).is_nan(),
            (Part::Const(value), _) if bits == 32 => !f32::from_bits(value).is_nan(),
            (Part::Const(value), _) if bits == 16 => value & 0x7fff <= 0x7c00,
            (Part::Bits { unit, shift: 0, .. }, _) => {
                let is_whole = bits < 64 || parts[1] == Part::Bits { unit: unit + 1, bank: Bank::Vector, shift: 0 };
                is_whole && u32::from(self.known[unit as usize].quiet_bits) == bits
            }
            _ => false,
        }
    }
}
