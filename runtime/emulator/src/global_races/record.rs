//! One access of a dword, packed into 64 bits.

const BYTES_MASK: u64 = 0xf;
const HARMLESS: u64 = 1 << 4;
const ATOMIC: u64 = 1 << 5;
const INSTRUCTION_SHIFT: u32 = 6;
const INSTRUCTION_BITS: u32 = 20;
const STEP_SHIFT: u32 = INSTRUCTION_SHIFT + INSTRUCTION_BITS;
const STEP_BITS: u32 = 17;
const WAVE_SHIFT: u32 = STEP_SHIFT + STEP_BITS;

/// From the lowest bit up: the bytes, two flags, the instruction, the group's step, and the wave's number in the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record(pub u64);

impl Record {
    /// No access has this record, since steps count from one.
    pub const NONE: Self = Self(0);

    /// A bit for each byte of the dword that was accessed.
    #[inline(always)]
    pub fn bytes(self) -> u32 {
        (self.0 & BYTES_MASK) as u32
    }

    /// The record with more bytes.
    #[inline(always)]
    pub fn with_bytes(self, bytes: u32) -> Self {
        Self(self.0 | u64::from(bytes))
    }

    /// Whether a write races with no read, since the reader may have seen the same value without it.
    #[inline(always)]
    pub fn is_harmless(self) -> bool {
        self.0 & HARMLESS != 0
    }

    #[inline(always)]
    pub fn as_harmless(self) -> Self {
        Self(self.0 | HARMLESS)
    }

    #[inline(always)]
    pub fn is_atomic(self) -> bool {
        self.0 & ATOMIC != 0
    }

    #[inline(always)]
    pub fn with_atomic(self, is_atomic: bool) -> Self {
        if is_atomic { Self(self.0 | ATOMIC) } else { self }
    }

    #[inline(always)]
    pub fn step(self) -> u32 {
        (self.0 >> STEP_SHIFT) as u32 % (1 << STEP_BITS)
    }

    /// Whether both are of one wave, in one step.
    #[inline(always)]
    pub fn is_simultaneous(self, other: Self) -> bool {
        (self.0 ^ other.0) >> STEP_SHIFT == 0
    }
}

/// How the records of a launch name instructions and waves.
pub struct Layout {
    /// The lowest address that can be named. The kernel's entry lies in the middle of those.
    first_instruction: u64,
    /// The bits of a wave's index in its group.
    wave_bits: u32,
}

impl Layout {
    pub fn new(entry: u64, group_waves: u32) -> Self {
        let first_instruction = entry.wrapping_sub(2 << INSTRUCTION_BITS);
        Self { first_instruction, wave_bits: group_waves.next_power_of_two().ilog2() }
    }

    /// A record with no bytes, unless a field is too great for it.
    #[inline]
    pub fn record(&self, group: u64, wave: u32, step: u32, instruction: u64) -> Option<Record> {
        let word = instruction.wrapping_sub(self.first_instruction) / 4;
        let fits = word >> INSTRUCTION_BITS == 0 && step >> STEP_BITS == 0;
        let fits = fits && group >> (u64::BITS - WAVE_SHIFT - self.wave_bits) == 0;
        let number = group << self.wave_bits | u64::from(wave);
        fits.then_some(Record(number << WAVE_SHIFT | u64::from(step) << STEP_SHIFT | word << INSTRUCTION_SHIFT))
    }

    /// The index of a record's work-group, and of its wave there.
    #[inline(always)]
    pub fn wave_of(&self, record: Record) -> (u64, u32) {
        let number = record.0 >> WAVE_SHIFT;
        (number >> self.wave_bits, number as u32 & ((1 << self.wave_bits) - 1))
    }

    pub fn instruction_of(&self, record: Record) -> u64 {
        self.first_instruction.wrapping_add(4 * ((record.0 >> INSTRUCTION_SHIFT) % (1 << INSTRUCTION_BITS)))
    }
}

#[test]
fn a_record_keeps_its_fields_or_is_refused() {
    let layout = Layout::new(0x1000, 3);
    let record = layout.record(0x7_ffff, 2, 0x1_ffff, 0x800).unwrap().with_bytes(6).with_atomic(true);
    assert_eq!(
        (layout.wave_of(record), record.step(), layout.instruction_of(record)),
        ((0x7_ffff, 2), 0x1_ffff, 0x800)
    );
    assert_eq!((record.bytes(), record.is_atomic(), record.is_harmless()), (6, true, false));
    let too_great = [(1 << 19, 1, 0x1000), (0, 1 << 17, 0x1000), (0, 1, 0x20_1000)];
    assert_eq!(too_great.map(|(group, step, instruction)| layout.record(group, 0, step, instruction)), [None; 3]);
}
