//! What a memory instruction does, whichever memory it does it to.

use wavesmith_isa::{Family, Format, Opcode, RegisterPart, Semantics, Target};

use super::atomic::Atomic;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Load {
        bytes: u32,
        signed: bool,
        part: RegisterPart,
    },
    Store {
        bytes: u32,
        part: RegisterPart,
    },
    Atomic {
        operation: Atomic,
        bytes: u32,
    },
    /// A load or store that converts channels, through a buffer's or an image's format.
    Formatted {
        channels: usize,
        part: RegisterPart,
    },
    /// The instruction has a routine of its own, or is not supported.
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}

impl Direction {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Load => "read",
            Self::Store => "write",
        }
    }
}

impl Action {
    /// The direction of a load or store of whole dwords.
    pub fn moves_dwords(self) -> Option<Direction> {
        match self {
            Self::Load { bytes: 4.., .. } => Some(Direction::Load),
            Self::Store { bytes: 4.., .. } => Some(Direction::Store),
            _ => None,
        }
    }

    pub fn of(opcode: Opcode, target: &Target) -> Self {
        match opcode.semantics() {
            Semantics::Load { bytes, signed, part } => Self::Load { bytes: bytes.into(), signed, part },
            Semantics::Store { bytes, part } => Self::Store { bytes: bytes.into(), part },
            Semantics::Formatted { channels, part } => Self::Formatted { channels: channels.into(), part },
            Semantics::Atomic { operation, bytes } => {
                let flushes_denormals =
                    opcode.format() != Format::Ds && matches!(target.family(), Family::Gfx9 | Family::Gfx90a);
                Self::Atomic { operation: Atomic { operation, flushes_denormals }, bytes: bytes.into() }
            }
            _ => Self::Other,
        }
    }
}
