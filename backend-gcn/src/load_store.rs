//! The opcodes of plain loads and stores, by encoding and size, and the encoding that each processor uses for global
//! memory and for scratch.
//!
//! A plain load or store moves consecutive bytes at one address. Atomics, `ds_read2`, `d16` loads, loads into LDS and
//! accesses through a format are not plain.

use std::ops::RangeInclusive;

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, Flags, Format, Target};

/// A family of vector memory or LDS instructions. The discriminant is its column in the tables of this module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Global,
    Flat,
    Ds,
    Buffer,
    Scratch,
}

/// One operation's opcode in each [`Encoding`].
type Row = [Opcode; 5];

/// The sizes in bytes that one instruction can move, widest first. `LOADS` and `STORES` have a row for each.
pub const SIZES: [u64; 6] = [16, 12, 8, 4, 2, 1];
const LOADS: [Row; 6] = [
    [GlobalLoadDwordx4, FlatLoadDwordx4, DsReadB128, BufferLoadDwordx4, ScratchLoadDwordx4],
    [GlobalLoadDwordx3, FlatLoadDwordx3, DsReadB96, BufferLoadDwordx3, ScratchLoadDwordx3],
    [GlobalLoadDwordx2, FlatLoadDwordx2, DsReadB64, BufferLoadDwordx2, ScratchLoadDwordx2],
    [GlobalLoadDword, FlatLoadDword, DsReadB32, BufferLoadDword, ScratchLoadDword],
    [GlobalLoadUshort, FlatLoadUshort, DsReadU16, BufferLoadUshort, ScratchLoadUshort],
    [GlobalLoadUbyte, FlatLoadUbyte, DsReadU8, BufferLoadUbyte, ScratchLoadUbyte],
];
const STORES: [Row; 6] = [
    [GlobalStoreDwordx4, FlatStoreDwordx4, DsWriteB128, BufferStoreDwordx4, ScratchStoreDwordx4],
    [GlobalStoreDwordx3, FlatStoreDwordx3, DsWriteB96, BufferStoreDwordx3, ScratchStoreDwordx3],
    [GlobalStoreDwordx2, FlatStoreDwordx2, DsWriteB64, BufferStoreDwordx2, ScratchStoreDwordx2],
    [GlobalStoreDword, FlatStoreDword, DsWriteB32, BufferStoreDword, ScratchStoreDword],
    [GlobalStoreShort, FlatStoreShort, DsWriteB16, BufferStoreShort, ScratchStoreShort],
    [GlobalStoreByte, FlatStoreByte, DsWriteB8, BufferStoreByte, ScratchStoreByte],
];
/// The loads that sign-extend one byte, and those that sign-extend two.
const SIGNED_LOADS: [Row; 2] = [
    [GlobalLoadSbyte, FlatLoadSbyte, DsReadI8, BufferLoadSbyte, ScratchLoadSbyte],
    [GlobalLoadSshort, FlatLoadSshort, DsReadI16, BufferLoadSshort, ScratchLoadSshort],
];
/// The stores that take one byte from the high half of a register, and those that take two.
const HIGH_HALF_STORES: [Row; 2] = [
    [GlobalStoreByteD16Hi, FlatStoreByteD16Hi, DsWriteB8D16Hi, BufferStoreByteD16Hi, ScratchStoreByteD16Hi],
    [GlobalStoreShortD16Hi, FlatStoreShortD16Hi, DsWriteB16D16Hi, BufferStoreShortD16Hi, ScratchStoreShortD16Hi],
];
/// The scalar loads, widest first.
pub const SCALAR_LOADS: [Opcode; 6] = [SLoadDwordx16, SLoadDwordx8, SLoadDwordx4, SLoadB96, SLoadDwordx2, SLoadDword];

/// The scalar loads that a processor has, widest first.
pub fn scalar_loads(target: &Target) -> impl Iterator<Item = Opcode> {
    SCALAR_LOADS.into_iter().filter(|load| load.exists_on(target))
}

/// Whether an access reads memory or writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}

/// What a plain load or store does.
#[derive(Clone, Copy)]
pub struct LoadStore {
    pub encoding: Encoding,
    pub direction: Direction,
    pub bytes: u8,
    /// Whether it is a store that takes its data from the high half of the register.
    pub stores_high_half: bool,
}

impl LoadStore {
    /// Describes an opcode, or returns `None` if it is not a plain load or store.
    pub fn of(opcode: Opcode) -> Option<LoadStore> {
        let encoding = Encoding::ALL.into_iter().find(|encoding| encoding.format() == opcode.format())?;
        let row_in = |table: &[Row]| table.iter().position(|row| row[encoding as usize] == opcode);
        let (direction, ordinary_rows, sub_dword_rows) = if opcode.has(Flags::STORE) {
            (Direction::Store, &STORES, &HIGH_HALF_STORES)
        } else {
            (Direction::Load, &LOADS, &SIGNED_LOADS)
        };
        if let Some(row) = row_in(ordinary_rows) {
            return Some(LoadStore { encoding, direction, bytes: SIZES[row] as u8, stores_high_half: false });
        }
        // These tables have the row for one byte first, and then that for two.
        let bytes = row_in(sub_dword_rows)? as u8 + 1;
        Some(LoadStore { encoding, direction, bytes, stores_high_half: direction == Direction::Store })
    }
}

impl Encoding {
    const ALL: [Encoding; 5] = [Encoding::Global, Encoding::Flat, Encoding::Ds, Encoding::Buffer, Encoding::Scratch];

    /// The encoding with which the processor reaches global memory.
    pub fn of_global(target: &Target) -> Encoding {
        if target.has(Features::FLAT_SEGMENTS) {
            Encoding::Global
        } else if target.has(Features::FLAT) {
            Encoding::Flat
        } else {
            Encoding::Buffer
        }
    }

    /// The encoding with which the processor reaches scratch.
    pub fn of_scratch(target: &Target) -> Encoding {
        if target.uses_scratch_instructions() { Encoding::Scratch } else { Encoding::Buffer }
    }

    pub fn format(self) -> Format {
        match self {
            Encoding::Global => Format::Global,
            Encoding::Flat => Format::Flat,
            Encoding::Ds => Format::Ds,
            Encoding::Buffer => Format::Mubuf,
            Encoding::Scratch => Format::Scratch,
        }
    }

    /// The opcode that moves this many bytes, whether or not the processor has it. A short load zero-extends.
    pub fn opcode(self, direction: Direction, bytes: u64) -> Option<Opcode> {
        let table = if direction == Direction::Store { &STORES } else { &LOADS };
        let row = SIZES.iter().position(|&size| size == bytes)?;
        Some(table[row][self as usize])
    }

    /// The load that sign-extends one byte or two.
    pub fn signed_load(self, bytes: u64) -> Opcode {
        SIGNED_LOADS[bytes as usize - 1][self as usize]
    }

    /// The store that takes one byte or two from the high half of a register.
    pub fn high_half_store(self, bytes: u64) -> Opcode {
        HIGH_HALF_STORES[bytes as usize - 1][self as usize]
    }
}

/// The immediate offsets that the opcode can encode and that the hardware does not ignore.
pub fn usable_offsets(opcode: Opcode, target: &Target) -> RangeInclusive<i32> {
    let is_ignored = opcode.format() == Format::Flat && target.has(Features::FLAT_OFFSET_BUG);
    let range = if is_ignored { 0..=0 } else { opcode.offset_range(target) };
    // Before scratch was architected, a negative offset could fault or read the wrong dword.
    let is_unsigned = opcode.format() == Format::Scratch && !target.has(Features::ARCHITECTED_FLAT_SCRATCH);
    if is_unsigned { 0..=*range.end() } else { range }
}

/// Whether an access to the stack must have exactly one of a vector and a scalar address.
pub fn takes_one_stack_address(target: &Target) -> bool {
    target.uses_scratch_instructions() && !target.has(Features::SCRATCH_ANY_ADDRESS)
}

/// Whether an access of several dwords that may reach LDS must be aligned to its whole size.
pub fn needs_aligned_lds(target: &Target) -> bool {
    target.has(Features::MISALIGNED_LDS_BUG) && target.processor.is_wgp_mode()
}

/// How far the stack pointer moves for one byte of each lane's stack. With buffer instructions the stack pointer
/// counts the bytes of the whole wave.
pub fn stack_scale(target: &Target) -> u32 {
    if Encoding::of_scratch(target) == Encoding::Scratch { 1 } else { target.wave_size() }
}

/// The opcode that loads or stores one dword of scratch.
pub fn scratch_dword(target: &Target, direction: Direction) -> Opcode {
    Encoding::of_scratch(target).opcode(direction, 4).expect("the tables have a row for four bytes")
}
