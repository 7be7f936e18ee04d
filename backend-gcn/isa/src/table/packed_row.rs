//! A row of the instruction table as it is stored, without pointers.
//!
//! In a position-independent program the loader must adjust each pointer in a table, which copies the table's pages
//! at every start. So a row holds its operands itself, and its mnemonic as a range of one string.

use super::{Opcode, OpcodeInfo, operands};
use crate::{Family, Features, Flags, Format, OperandInfo, Semantics};

const MAX_DEFS: usize = 2;
const MAX_USES: usize = 5;

#[derive(Clone, Copy)]
struct OperandList<const CAPACITY: usize> {
    operands: [OperandInfo; CAPACITY],
    length: u8,
}

impl<const CAPACITY: usize> OperandList<CAPACITY> {
    const fn new(given: &[OperandInfo]) -> Self {
        // `B32` only fills the unused places.
        let mut operands = [operands::B32; CAPACITY];
        operands.split_at_mut(given.len()).0.copy_from_slice(given);
        Self { operands, length: given.len() as u8 }
    }

    #[inline(always)]
    fn as_slice(&self) -> &[OperandInfo] {
        &self.operands[..usize::from(self.length).min(CAPACITY)]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct PackedRow {
    mnemonic_start: u32,
    mnemonic_end: u32,
    format: Format,
    defs: OperandList<MAX_DEFS>,
    uses: OperandList<MAX_USES>,
    flags: Flags,
    commuted: Option<Opcode>,
    semantics: Semantics,
    numbers: [u16; Family::COUNT],
    needs: Features,
}

impl PackedRow {
    const fn new(row: &OpcodeInfo, mnemonic_start: u32) -> Self {
        Self {
            mnemonic_start,
            mnemonic_end: mnemonic_start + row.mnemonic.len() as u32,
            format: row.format,
            defs: OperandList::new(row.defs),
            uses: OperandList::new(row.uses),
            flags: row.flags,
            commuted: row.commuted,
            semantics: row.semantics,
            numbers: row.numbers,
            needs: row.needs,
        }
    }

    pub(crate) const fn pack<const COUNT: usize>(rows: &[OpcodeInfo; COUNT]) -> [Self; COUNT] {
        let mut packed = [Self::new(&rows[0], 0); COUNT];
        let mut index = 1;
        while index < COUNT {
            packed[index] = Self::new(&rows[index], packed[index - 1].mnemonic_end);
            index += 1;
        }
        packed
    }

    /// Expands the row. `mnemonics` holds the mnemonics of all rows, joined. Nothing here can panic, so the compiler
    /// drops the fields that a caller does not read.
    #[inline(always)]
    pub(crate) fn unpack(&'static self, mnemonics: &'static str) -> OpcodeInfo {
        OpcodeInfo {
            mnemonic: mnemonics.get(self.mnemonic_start as usize..self.mnemonic_end as usize).unwrap_or_default(),
            format: self.format,
            defs: self.defs.as_slice(),
            uses: self.uses.as_slice(),
            flags: self.flags,
            commuted: self.commuted,
            semantics: self.semantics,
            numbers: self.numbers,
            needs: self.needs,
        }
    }
}
