//! The padding after the last function of a code object.

use wavesmith_isa::{Family, Fetch, Instruction, Opcode, Target};

use super::Section;

/// The padding that must follow the last function on processors that prefetch instructions.
pub struct CodeEnd {
    /// The encoding of the instruction that fills the padding.
    pub word: u32,
    pub cache_line_bytes: u32,
    cache_lines: u32,
}

impl CodeEnd {
    pub fn of(target: &Target) -> Option<CodeEnd> {
        let Fetch { line_bytes: cache_line_bytes, prefetched_lines, .. } = target.processor.speeds.fetch;
        let (opcode, cache_lines) = match target.family() {
            Family::Gfx90a | Family::Gfx940 => (Opcode::SNop, prefetched_lines),
            _ if target.has_rdna_pipeline() => (Opcode::SCodeEnd, 3),
            _ => return None,
        };
        let mut bytes = Vec::new();
        Instruction::new(opcode, &[], &[]).encode(target).ok()?.append_to(&mut bytes);
        Some(CodeEnd { word: u32::from_le_bytes(*bytes.first_chunk()?), cache_line_bytes, cache_lines })
    }

    pub fn append_to(&self, code: &mut Section) {
        let line = u64::from(self.cache_line_bytes);
        let to_next_line = (code.size.next_multiple_of(line) - code.size) / 4;
        code.append_copies(&self.word.to_le_bytes(), to_next_line as usize + self.words() as usize);
        code.alignment = code.alignment.max(line);
    }

    /// How many dwords of padding follow once the code is aligned to a cache line.
    pub fn words(&self) -> u32 {
        self.cache_lines * self.cache_line_bytes / 4
    }
}
