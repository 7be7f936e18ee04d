//! Where selection has put the function's source variables. No pass looks at this, so it cannot change the code.
//!
//! A variable's dwords are named by their virtual registers in SSA form. The instructions that define those then get a
//! [`ValueTag`], by which the values are found again in the finished code.

use std::num::NonZeroU16;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavesmith_frontend::ir::{DebugScope, Metadata};
use wavesmith_isa::dwarf::AddressSpace;

use super::operand::BlockId;
use crate::register::Reg;

/// Up to 32 bits of a value.
#[derive(Clone, Copy)]
pub enum Dword {
    Constant(u32),
    /// The bytes of a register unit from `byte` on. A physical unit stands for what it held at the function's entry.
    Unit {
        unit: u32,
        byte: u8,
    },
}

#[derive(Clone)]
pub enum Place {
    Value(Dword),
    Memory(Box<MemoryPlace>),
}

#[derive(Clone)]
pub struct MemoryPlace {
    /// The dwords of the pointer. There are none if it is the start of the frame.
    pub base: SmallVec<[Dword; 2]>,
    /// The pointer's address space, and what is added to it. Each further entry is for a pointer that is loaded from
    /// the place that the entries before it give.
    pub steps: SmallVec<[(AddressSpace, i64); 1]>,
}

#[derive(Clone)]
pub struct Variable {
    /// The `!DILocalVariable`.
    pub node: Metadata,
    pub scope: DebugScope,
    /// The variable's size in bytes.
    pub size: u64,
    /// The bytes whose place is known, in order and without overlap.
    pub pieces: Vec<(Range<u64>, Place)>,
}

impl Place {
    pub fn dwords(&self) -> &[Dword] {
        match self {
            Place::Value(dword) => std::slice::from_ref(dword),
            Place::Memory(memory) => &memory.base,
        }
    }

    pub fn dwords_mut(&mut self) -> &mut [Dword] {
        match self {
            Place::Value(dword) => std::slice::from_mut(dword),
            Place::Memory(memory) => &mut memory.base,
        }
    }
}

/// Marks an instruction whose first def is part of a variable. It is small because every instruction has room for one.
#[derive(Clone, Copy, Debug)]
pub struct ValueTag(NonZeroU16);

#[derive(Clone, Default)]
pub struct DebugVariables {
    pub variables: Vec<Variable>,
    /// The virtual register that the instruction with each tag defined.
    tagged: Vec<Reg>,
    /// The predecessors of each block in both CFGs, from when the registers were allocated. Later the branches no longer
    /// show every way by which a lane can miss a block.
    pub predecessors: SecondaryMap<BlockId, SmallVec<[BlockId; 2]>>,
}

impl DebugVariables {
    /// A tag for the instruction that defines `reg`, if there is one left.
    pub fn add_tag(&mut self, reg: Reg) -> Option<ValueTag> {
        let tag = NonZeroU16::new(u16::try_from(self.tagged.len() + 1).ok()?)?;
        self.tagged.push(reg);
        Some(ValueTag(tag))
    }

    pub fn tagged_register(&self, tag: ValueTag) -> Reg {
        self.tagged[usize::from(tag.0.get()) - 1]
    }

    /// The register units that the variables are made of.
    pub fn units(&self) -> impl Iterator<Item = u32> {
        let places = self.variables.iter().flat_map(|variable| &variable.pieces).map(|(_, place)| place);
        places.flat_map(Place::dwords).filter_map(|dword| match *dword {
            Dword::Unit { unit, .. } => Some(unit),
            Dword::Constant(_) => None,
        })
    }
}
