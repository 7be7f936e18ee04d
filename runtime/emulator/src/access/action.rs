//! What a memory instruction does, whatever memory it does it to. Read from the mnemonic, whose words are regular.

use wavesmith_isa::{Family, Flags, Format, Opcode, Target};

use super::atomic::Atomic;

/// Which part of a register a load or store of up to 16 bits uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Whole,
    LowHalf,
    HighHalf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Load {
        bytes: u32,
        signed: bool,
        part: Part,
    },
    Store {
        bytes: u32,
        part: Part,
    },
    Atomic {
        operation: Atomic,
        bytes: u32,
    },
    /// A load or store that converts channels, through a buffer's or an image's format.
    Formatted {
        channels: usize,
        part: Part,
    },
    /// Has a routine of its own, or none.
    Other,
}

impl Action {
    /// For a load or store of whole dwords, whether it is a load.
    pub fn moves_dwords(self) -> Option<bool> {
        match self {
            Self::Load { bytes: 4.., .. } => Some(true),
            Self::Store { bytes: 4.., .. } => Some(false),
            _ => None,
        }
    }

    pub fn of(opcode: Opcode, target: &Target) -> Self {
        let words: Vec<&str> = opcode.info().mnemonic.split('_').collect();
        let has = |word: &str| words.contains(&word);
        let part = match (has("d16"), has("hi")) {
            (false, _) => Part::Whole,
            (true, false) => Part::LowHalf,
            (true, true) => Part::HighHalf,
        };
        let (bytes, signed) = words.iter().find_map(|word| element(word)).unwrap_or((4, false));
        if has("format") {
            Self::Formatted { channels: words[words.len() - 1].len(), part }
        } else if has("src2")
            || has("block")
            || has("ordered")
            || opcode.has(Flags::LOADS_MATRIX)
            || has("scratch") && opcode.format() == Format::Smem
        {
            Self::Other
        } else if opcode.has(Flags::LOAD) {
            Self::Load { bytes, signed, part }
        } else if opcode.has(Flags::STORE) {
            Self::Store { bytes, part }
        } else {
            let is_float = has("f32") || has("f64") || has("flt");
            let flushes = opcode.format() != Format::Ds && matches!(target.family(), Family::Gfx9 | Family::Gfx90a);
            let (operation, bytes) = match words.iter().find_map(|word| Atomic::named(word, signed, is_float)) {
                Some(_) if has("pk") => (Some(Atomic::PackedAdd { is_bfloat: has("bf16") }), 4),
                Some(_) if has("clamp") => (Some(Atomic::SaturatingSubtract), 4),
                Some(Atomic::FloatAdd) if bytes == 4 && flushes => (Some(Atomic::FlushingAdd), 4),
                other => (other, bytes),
            };
            operation
                .filter(|_| opcode.has(Flags::ATOMIC))
                .map_or(Self::Other, |operation| Self::Atomic { operation, bytes })
        }
    }
}

/// The size in bytes that a word of a mnemonic names, and whether it is signed.
fn element(word: &str) -> Option<(u32, bool)> {
    Some(match word {
        "byte" | "ubyte" | "sbyte" => (1, word == "sbyte"),
        "short" | "ushort" | "sshort" => (2, word == "sshort"),
        "x2" => (8, false),
        _ => match word.strip_prefix("dwordx") {
            Some(count) => (4 * count.parse::<u32>().ok()?, false),
            None => (word.strip_prefix(['b', 'u', 'i', 'f'])?.parse::<u32>().ok()? / 8, word.starts_with('i')),
        },
    })
}
