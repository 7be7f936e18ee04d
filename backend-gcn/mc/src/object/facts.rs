//! What a linker cannot tell from a function's code. Our relocatable objects state it in a section that is not loaded.

use wavesmith_isa::elf::R_AMDGPU_ABS64;

use super::{Relocation, Section, SymbolId};

#[derive(Clone, Copy)]
pub struct FunctionFacts {
    /// The size of the function's own frame, with the arguments that it passes on the stack.
    pub frame_bytes: u32,
    /// Whether it uses an LDS variable, whose address only its own module's kernels have set aside.
    pub uses_lds: bool,
    pub wave_size: u8,
    /// Whether it is for WGP mode or threadgroup split mode, in which a work-group has several first-level caches.
    pub spans_compute_units: bool,
    /// Whether its module takes its address, so that any call through a pointer may reach it.
    pub is_address_taken: bool,
}

impl FunctionFacts {
    pub const SECTION: &str = ".wavesmith.functions";
    /// The size of a record, which is the function's address, as a relocation, and then the fields.
    pub const SIZE: usize = 16;

    pub fn append_to(self, section: &mut Section, function: SymbolId) {
        let offset = section.align(8);
        section.relocations.push(Relocation { offset, kind: R_AMDGPU_ABS64, symbol: function, addend: 0 });
        section.append_zeros(8);
        section.append(&self.frame_bytes.to_le_bytes());
        section.append(&self.last_bytes());
    }

    /// The bytes of the fields that follow `frame_bytes`.
    pub fn last_bytes(self) -> [u8; 4] {
        [self.uses_lds.into(), self.wave_size, self.spans_compute_units.into(), self.is_address_taken.into()]
    }

    pub fn from_bytes(record: &[u8; Self::SIZE]) -> FunctionFacts {
        let (words, _) = record.as_chunks();
        let [uses_lds, wave_size, spans_compute_units, is_address_taken] = words[3];
        let frame_bytes = u32::from_le_bytes(words[2]);
        FunctionFacts {
            frame_bytes,
            uses_lds: uses_lds != 0,
            wave_size,
            spans_compute_units: spans_compute_units != 0,
            is_address_taken: is_address_taken != 0,
        }
    }
}
