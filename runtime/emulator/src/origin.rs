//! Where poison came from, so that a report can say so.
//!
//! A register, or a dword of LDS or scratch, has one origin for all its lanes and bits: that of the latest poison.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A register that was never written, by its index.
    Register(u16),
    /// A byte that was never written, by its offset.
    Lds(u32),
    Scratch(u32),
    /// A byte of a new allocation, by its address.
    Global(u64),
    /// A variable that our compiler knew to be uninitialised.
    Variable,
    /// What a load has read in a race, which matters only if the value does.
    Race,
    /// Bits that an instruction leaves undefined.
    Instruction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub source: Source,
    /// The address of the instruction that first read the source.
    pub instruction: u64,
    /// Whether arithmetic has been done on the value since. Padding is only ever moved.
    pub is_computed: bool,
    /// Whether the source is a short gap between bytes that were written, as padding is.
    pub is_gap: bool,
}

impl Origin {
    pub fn new(source: Source, instruction: u64) -> Self {
        Self { source, instruction, is_computed: false, is_gap: false }
    }

    /// Whether the value is zero in the emulator, and often on hardware too. Many programs get by on that.
    pub fn is_zero_by_luck(self) -> bool {
        matches!(self.source, Source::Global(_) | Source::Variable)
    }
}

/// The origins of numbered dwords. It takes memory only as far as there are any.
#[derive(Clone, Default)]
pub struct Origins(Vec<Option<Origin>>);

impl Origins {
    pub fn get(&self, index: usize) -> Option<Origin> {
        *self.0.get(index)?
    }

    pub fn set(&mut self, indices: Range<usize>, origin: Option<Origin>) {
        if self.0.len() < indices.end {
            self.0.resize(indices.end, None);
        }
        self.0[indices].fill(origin);
    }
}
