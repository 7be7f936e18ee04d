//! The instructions that load and store, by size and encoding, and the way in which a processor reaches scratch.

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, Flags, Format, Target};

/// A family of memory instructions. The discriminant is its column in the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Global,
    Flat,
    Local,
    Buffer,
    Scratch,
}

type Row = [Opcode; 5];

/// The sizes in bytes that one instruction can move, in the order of the rows.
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
/// For a byte, then a short.
const SIGNED_LOADS: [Row; 2] = [
    [GlobalLoadSbyte, FlatLoadSbyte, DsReadI8, BufferLoadSbyte, ScratchLoadSbyte],
    [GlobalLoadSshort, FlatLoadSshort, DsReadI16, BufferLoadSshort, ScratchLoadSshort],
];
const HIGH_STORES: [Row; 2] = [
    [GlobalStoreByteD16Hi, FlatStoreByteD16Hi, DsWriteB8D16Hi, BufferStoreByteD16Hi, ScratchStoreByteD16Hi],
    [GlobalStoreShortD16Hi, FlatStoreShortD16Hi, DsWriteB16D16Hi, BufferStoreShortD16Hi, ScratchStoreShortD16Hi],
];
pub const SCALAR_LOADS: [Opcode; 5] = [SLoadDwordx16, SLoadDwordx8, SLoadDwordx4, SLoadDwordx2, SLoadDword];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}

/// A plain load or store.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub encoding: Encoding,
    pub direction: Direction,
    pub bytes: u8,
    /// A store from the high half of its register.
    pub is_high: bool,
}

impl Transfer {
    /// Which of a store's uses is its data.
    pub fn data_position(self) -> Option<usize> {
        (self.direction == Direction::Store).then_some(usize::from(self.encoding != Encoding::Buffer))
    }
}

pub fn describe(opcode: Opcode) -> Option<Transfer> {
    let encoding = match opcode.format() {
        Format::Global => Encoding::Global,
        Format::Flat => Encoding::Flat,
        Format::Ds => Encoding::Local,
        Format::Mubuf => Encoding::Buffer,
        Format::Scratch => Encoding::Scratch,
        _ => return None,
    };
    let (direction, whole, narrow) = match opcode.has(Flags::STORE) {
        true => (Direction::Store, &STORES, &HIGH_STORES),
        false => (Direction::Load, &LOADS, &SIGNED_LOADS),
    };
    let is_high = HIGH_STORES.iter().any(|row| row[encoding as usize] == opcode);
    let mut rows = whole.iter().zip(SIZES).chain(narrow.iter().zip(1..));
    rows.find(|(row, _)| row[encoding as usize] == opcode).map(|(_, bytes)| Transfer {
        encoding,
        direction,
        bytes: bytes as u8,
        is_high,
    })
}

impl Encoding {
    pub fn of_global(target: &Target) -> Encoding {
        match (target.has(Features::FLAT_SEGMENTS), target.has(Features::FLAT)) {
            (true, _) => Encoding::Global,
            (_, true) => Encoding::Flat,
            _ => Encoding::Buffer,
        }
    }

    pub fn of_scratch(target: &Target) -> Encoding {
        if target.has(Features::ARCHITECTED_FLAT_SCRATCH) { Encoding::Scratch } else { Encoding::Buffer }
    }

    /// The instruction that moves this many bytes, whether or not the processor has it.
    pub fn opcode(self, direction: Direction, bytes: u64) -> Option<Opcode> {
        let table = if direction == Direction::Store { &STORES } else { &LOADS };
        SIZES.iter().position(|&size| size == bytes).map(|row| table[row][self as usize])
    }

    /// Of one byte or two.
    pub fn signed_load(self, bytes: u64) -> Opcode {
        SIGNED_LOADS[bytes as usize - 1][self as usize]
    }

    /// Of one byte or two, from the high half of a register.
    pub fn high_store(self, bytes: u64) -> Opcode {
        HIGH_STORES[bytes as usize - 1][self as usize]
    }
}

/// The offsets that the instruction holds and the hardware heeds.
pub fn usable_offsets(opcode: Opcode, target: &Target) -> std::ops::RangeInclusive<i32> {
    let is_ignored = opcode.format() == Format::Flat && target.has(Features::FLAT_OFFSET_BUG);
    if is_ignored { 0..=0 } else { opcode.offset_range(target) }
}

/// Whether several dwords that may lie in LDS must be aligned to their whole size.
pub fn needs_aligned_lds(target: &Target) -> bool {
    target.has(Features::MISALIGNED_LDS_BUG) && target.processor.is_wgp_mode()
}

/// How far the stack pointer moves for one byte of each lane's stack.
pub fn stack_scale(target: &Target) -> u32 {
    if Encoding::of_scratch(target) == Encoding::Scratch { 1 } else { target.wave_size() }
}

/// The instruction that moves one dword of scratch.
pub fn scratch_dword(target: &Target, direction: Direction) -> Opcode {
    Encoding::of_scratch(target).opcode(direction, 4).expect("a dword has a row")
}
