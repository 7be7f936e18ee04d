//! A wave's registers, with their poison.

use std::ops::Range;

use wavesmith_isa::{Generation, Instruction, Operand, Register, Target, ValueType};

use super::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::origin::{Origin, Origins};
use crate::row::{LANES, Row, lanes};
use crate::shadow::{JUNK, Shadowed};

/// The size of the scalar registers, with a spare dword so that reading any of them as a pair needs no bounds check.
const SCALAR_BYTES: usize = 4 * (Register::SCALAR_END as usize + 1);
const JUNK_SCALARS: [u8; SCALAR_BYTES] = {
    let (mut bytes, mut index) = ([0; _], 0);
    while index < SCALAR_BYTES {
        bytes[index] = JUNK.to_le_bytes()[index % 4];
        index += 1;
    }
    bytes
};

/// An operand with its constant worked out.
#[derive(Clone, Copy)]
pub enum Source {
    Constant(u64),
    Register(Register),
}

impl Source {
    /// Resolves an operand. An absent one is zero, as `null` is.
    #[inline]
    pub fn new(operand: Operand, value_type: ValueType) -> Self {
        Self::Constant(match (operand, value_type) {
            (Operand::Register(register), _) if !register.is_null() => return Self::Register(register),
            (Operand::Register(_) | Operand::Off, _) => 0,
            (Operand::Inline(constant), _) => constant.bits(value_type),
            (Operand::Literal(bits), ValueType::F64) => u64::from(bits) << 32,
            (Operand::Literal(bits), ValueType::I64) => i64::from(bits as i32) as u64,
            (Operand::Literal(bits), _) => bits.into(),
            (Operand::Literal64(_), _) => operand.wide_bits().unwrap_or_default(),
        })
    }
}

/// The register that an operand names, unless that is `null`.
#[inline]
pub fn real_register(operand: Operand) -> Option<Register> {
    operand.register().filter(|register| !register.is_null())
}

/// A register's name, for a report. What GCN calls `flat_scratch` and `xnack_mask` are numbered SGPRs on RDNA.
pub fn register_name(register: Register, generation: Generation) -> String {
    match register.dwords {
        _ if register.is_sgpr() || register.index >= generation.sgpr_end() => register.to_string(),
        1 => format!("s{}", register.index),
        _ => format!("s[{}:{}]", register.index, register.end() - 1),
    }
}

pub struct Registers {
    /// A bit for each lane of the wave. In wave32 the high halves of `exec` and `vcc` are ordinary registers.
    all_lanes: u64,
    /// The scalar registers. They are held as bytes, so that a pair is read or written at once.
    scalar: Shadowed<[u8; SCALAR_BYTES]>,
    /// The scalar condition code, in the lowest bit.
    pub scc: Shadowed<u64>,
    /// The VGPRs, then the AGPRs.
    vector: Vec<Row>,
    /// For each vector register, the lanes that hold any poison.
    poisoned_lanes: Vec<u64>,
    /// The poisoned bits of those lanes. A register with no row here is all poison in them.
    vector_poison: Vec<Row>,
    first_agpr: usize,
    /// The origin of each register's poison, by the register's index. One that was never written has none.
    pub origins: Origins,
    /// Whether poison has been written since this was last cleared.
    pub has_new_poison: bool,
}

impl Registers {
    /// Makes registers that all hold junk.
    pub fn new(vgprs: u32, agprs: u32, wave_size: u32, tracks_poison: bool) -> Self {
        let poison = if tracks_poison { u64::MAX } else { 0 };
        let count = (vgprs + agprs) as usize;
        Self {
            all_lanes: u64::MAX >> (64 - wave_size),
            scalar: Shadowed { value: JUNK_SCALARS, poison: [poison as u8; _] },
            scc: Shadowed { value: 1, poison: poison & 1 },
            vector: vec![Row([JUNK; LANES]); count],
            poisoned_lanes: vec![poison; count],
            vector_poison: Vec::new(),
            first_agpr: vgprs as usize,
            origins: Origins::default(),
            has_new_poison: false,
        }
    }

    /// The execution mask. It is never poison, because that is reported and then forgotten.
    #[inline]
    pub fn exec(&self) -> u64 {
        self.lane_mask(Register::EXEC).value
    }

    /// The part of `exec` or `vcc` that the wave's lanes use.
    #[inline(always)]
    pub fn lane_mask(&self, pair: Register) -> Shadowed<u64> {
        self.pair(pair.index.into()).map(|bits| bits & self.all_lanes)
    }

    #[inline]
    pub fn wave_size(&self) -> usize {
        self.all_lanes.count_ones() as usize
    }

    #[inline(always)]
    fn scalar_bytes<const BYTES: usize>(&self, index: usize) -> Shadowed<[u8; BYTES]> {
        let read = |all: &[u8; SCALAR_BYTES]| *all[4 * index..].first_chunk().expect("the register is a scalar one");
        Shadowed { value: read(&self.scalar.value), poison: read(&self.scalar.poison) }
    }

    #[inline(always)]
    fn set_scalar_bytes<const BYTES: usize>(&mut self, index: usize, data: Shadowed<[u8; BYTES]>) {
        self.scalar.value[4 * index..][..BYTES].copy_from_slice(&data.value);
        self.scalar.poison[4 * index..][..BYTES].copy_from_slice(&data.poison);
        self.has_new_poison |= data.poison != [0; BYTES];
    }

    #[inline(always)]
    pub fn dword(&self, index: usize) -> Shadowed<u32> {
        self.scalar_bytes(index).map(u32::from_le_bytes)
    }

    #[inline(always)]
    pub fn set_dword(&mut self, index: usize, data: Shadowed<u32>) {
        self.set_scalar_bytes(index, data.map(u32::to_le_bytes));
    }

    #[inline(always)]
    fn pair(&self, index: usize) -> Shadowed<u64> {
        self.scalar_bytes(index).map(u64::from_le_bytes)
    }

    /// The first one or two dwords of any register but a VGPR.
    #[inline(always)]
    pub fn scalar(&self, register: Register) -> Shadowed<u64> {
        match (register.index, register.dwords) {
            (index @ ..Register::SCALAR_END, 1) => self.dword(index.into()).map(u64::from),
            (index @ ..Register::SCALAR_END, _) => self.pair(index.into()),
            _ => self.read_only(register),
        }
    }

    /// Reads a source that names no storage of its own: an aperture, `vccz`, `execz` or `scc`.
    #[cold]
    fn read_only(&self, register: Register) -> Shadowed<u64> {
        let is = |other: Register| register.index == other.index;
        let all = if is(Register::SHARED_BASE) {
            Shadowed::clean(SHARED_APERTURE)
        } else if is(Register::SHARED_LIMIT) {
            Shadowed::clean(SHARED_APERTURE | 0xffff_ffff)
        } else if is(Register::PRIVATE_BASE) {
            Shadowed::clean(PRIVATE_APERTURE)
        } else if is(Register::PRIVATE_LIMIT) {
            Shadowed::clean(PRIVATE_APERTURE | 0xffff_ffff)
        } else if is(Register::FLAT_SCRATCH_BASE) {
            Shadowed::clean(crate::FLAT_SCRATCH_BASE)
        } else if is(Register::FLAT_SCRATCH_BASE_HIGH) {
            Shadowed::clean(crate::FLAT_SCRATCH_BASE >> 32)
        } else if is(Register::VCCZ) {
            self.is_zero(Register::VCC)
        } else if is(Register::EXECZ) {
            self.is_zero(Register::EXEC)
        } else {
            self.scc
        };
        all.map(|bits| if register.dwords == 1 { bits & 0xffff_ffff } else { bits })
    }

    /// Whether a lane mask is zero. The answer is not poison if any defined bit of the mask is set.
    #[inline]
    pub fn is_zero(&self, pair: Register) -> Shadowed<u64> {
        let Shadowed { value, poison } = self.lane_mask(pair);
        Shadowed { value: (value == 0).into(), poison: (poison != 0 && value & !poison == 0).into() }
    }

    #[inline(always)]
    pub fn set_scalar(&mut self, register: Register, data: Shadowed<u64>) {
        match register.dwords {
            ..=1 => self.set_dword(register.index.into(), data.map(|bits| bits as u32)),
            _ => self.set_scalar_bytes(register.index.into(), data.map(u64::to_le_bytes)),
        }
    }

    /// An operand that is the same in every lane; an absent one is zero.
    #[inline]
    pub fn uniform(&self, operand: Operand, value_type: ValueType) -> Shadowed<u64> {
        self.source(Source::new(operand, value_type))
    }

    /// Reads any source but a vector register.
    #[inline(always)]
    pub fn source(&self, source: Source) -> Shadowed<u64> {
        match source {
            Source::Constant(bits) => Shadowed::clean(bits),
            Source::Register(register) => self.scalar(register),
        }
    }

    #[inline]
    fn slot(&self, register: Register) -> usize {
        usize::from(register.number()) + if register.is_agpr() { self.first_agpr } else { 0 }
    }

    #[inline(always)]
    fn slots(&self, register: Register) -> Range<usize> {
        self.slot(register)..self.slot(register) + usize::from(register.dwords)
    }

    /// The values of a vector tuple.
    #[inline(always)]
    pub fn rows(&self, register: Register) -> &[Row] {
        &self.vector[self.slots(register)]
    }

    /// The values of a vector tuple, for a caller that fills the lanes of `mask` with no poison.
    #[inline(always)]
    pub fn rows_to_define(&mut self, register: Register, mask: u64) -> &mut [Row] {
        let slots = self.slots(register);
        match &mut self.poisoned_lanes[slots.clone()] {
            [lanes] => *lanes &= !mask,
            tuple => {
                for lanes in tuple {
                    *lanes &= !mask;
                }
            }
        }
        &mut self.vector[slots]
    }

    /// The lanes in which any of a vector tuple is poison.
    #[inline(always)]
    pub fn poisoned_lanes(&self, register: Register) -> u64 {
        match &self.poisoned_lanes[self.slots(register)] {
            &[lanes] => lanes,
            tuple => tuple.iter().fold(0, |all, lanes| all | lanes),
        }
    }

    #[inline(always)]
    pub fn has_poison(&self, register: Register, mask: u64) -> bool {
        self.poisoned_lanes(register) & mask != 0
    }

    /// Up to 64 bits of one lane of a tuple, from bit `low` on. They lie in at most two registers.
    #[inline]
    pub fn field(&self, operand: Operand, lane: usize, low: usize, bits: u32) -> Shadowed<u64> {
        let Operand::Register(register) = operand else { return Shadowed::default() };
        let part = register.part((low / 32) as u8, (low as u32 % 32 + bits).div_ceil(32) as u8);
        self.lane(part.into(), lane).map(|all| (all >> (low % 32)) as u64 & u64::MAX >> (64 - bits))
    }

    #[inline]
    pub fn set_field(&mut self, operand: Operand, lane: usize, low: usize, bits: u32, data: Shadowed<u64>) {
        let Operand::Register(register) = operand else { return };
        let part = register.part((low / 32) as u8, (low as u32 % 32 + bits).div_ceil(32) as u8).into();
        let mask = u128::from(u64::MAX >> (64 - bits)) << (low % 32);
        let merged = self.lane(part, lane).join(data, |old, new| old & !mask | u128::from(new) << (low % 32) & mask);
        self.set_lane(part, lane, merged);
    }

    /// One lane of dword `offset` of a vector tuple.
    #[inline]
    pub fn element(&self, register: Register, offset: usize, lane: usize) -> Shadowed<u32> {
        let slot = self.slot(register) + offset;
        let poison = match self.poisoned_lanes[slot] >> lane & 1 {
            0 => 0,
            _ => self.vector_poison.get(slot).map_or(u32::MAX, |row| row[lane]),
        };
        Shadowed { value: self.vector[slot][lane], poison }
    }

    #[inline]
    pub fn set_element(&mut self, register: Register, offset: usize, lane: usize, data: Shadowed<u32>) {
        let slot = self.slot(register) + offset;
        self.vector[slot][lane] = data.value;
        self.poisoned_lanes[slot] &= !(1 << lane);
        if data.poison != 0 {
            self.poison_element(slot, lane, data.poison);
        }
    }

    fn poison_element(&mut self, slot: usize, lane: usize, poison: u32) {
        if self.vector_poison.len() <= slot {
            self.vector_poison.resize(slot + 1, Row([u32::MAX; LANES]));
        }
        self.vector_poison[slot][lane] = poison;
        self.poisoned_lanes[slot] |= 1 << lane;
        self.has_new_poison = true;
    }

    /// Whether the dword with this index, of any kind, has poison; in a vector register, in one of the lanes of `mask`.
    pub fn is_poisoned(&self, index: usize, mask: u64) -> bool {
        let register = Register::new(index as u16, 1);
        if register.is_vector() { self.has_poison(register, mask) } else { self.scalar(register).poison != 0 }
    }

    /// Makes a register poison, a vector one in the lanes of `mask`, and keeps its value.
    pub fn poison(&mut self, register: Register, mask: u64, origin: Origin) {
        if register.is_vector() {
            for slot in self.slots(register) {
                for lane in lanes(mask) {
                    self.poison_element(slot, lane, u32::MAX);
                }
            }
        } else {
            self.set_scalar(register, Shadowed { poison: u64::MAX, ..self.scalar(register) });
        }
        self.origins.set(register.indices(), Some(origin));
        self.has_new_poison = false;
    }

    /// Takes all registers as initialised.
    pub fn forget_poison(&mut self) {
        self.scalar.poison.fill(0);
        self.scc.poison = 0;
        self.poisoned_lanes.fill(0);
    }

    /// One lane of up to four VGPRs; an absent operand is zero.
    #[inline]
    pub fn lane(&self, operand: Operand, lane: usize) -> Shadowed<u128> {
        let Operand::Register(register) = operand else { return Shadowed::default() };
        (0..usize::from(register.dwords)).rev().fold(Shadowed::default(), |high, offset| {
            high.join(self.element(register, offset, lane), |high: u128, low| high << 32 | u128::from(low))
        })
    }

    #[inline]
    pub fn set_lane(&mut self, operand: Operand, lane: usize, data: Shadowed<u128>) {
        let Operand::Register(register) = operand else { return };
        for offset in 0..usize::from(register.dwords) {
            self.set_element(register, offset, lane, data.map(|bits| (bits >> (32 * offset)) as u32));
        }
    }
}

/// The part of `exec` that an instruction writes implicitly.
pub fn written_exec(instruction: &Instruction, target: &Target) -> Register {
    Register::EXEC.part(0, instruction.defs[0].register().unwrap_or(target.vcc()).dwords)
}
