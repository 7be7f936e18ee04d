//! Loads and stores of any size and alignment, in each address space.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    self, Access, Align, Body, Declarations, Instruction, Op, Symbol, Type, Value, address_space,
};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, Format, Generation};

use super::Selector;
use super::address::Address;
use super::ordering::Policy;
use super::values::Leaf;
use crate::abi;
use crate::build::{Builder, Logic, Part, Parts, ZERO, any_vector};
use crate::mir::{Bank, Inst, Operand, Purpose, Reg};

/// The kinds of instruction that reach memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    Global,
    Flat,
    Local,
    Private,
    Buffer,
}

impl Path {
    /// Its column in the tables of instructions. Scratch is a buffer too.
    pub fn column(self) -> usize {
        (self as usize).min(Path::Private as usize)
    }
}

/// For each size in bytes, the instruction on each path.
const LOADS: [(u64, [Opcode; 4]); 6] = [
    (16, [GlobalLoadDwordx4, FlatLoadDwordx4, DsReadB128, BufferLoadDwordx4]),
    (12, [GlobalLoadDwordx3, FlatLoadDwordx3, DsReadB96, BufferLoadDwordx3]),
    (8, [GlobalLoadDwordx2, FlatLoadDwordx2, DsReadB64, BufferLoadDwordx2]),
    (4, [GlobalLoadDword, FlatLoadDword, DsReadB32, BufferLoadDword]),
    (2, [GlobalLoadUshort, FlatLoadUshort, DsReadU16, BufferLoadUshort]),
    (1, [GlobalLoadUbyte, FlatLoadUbyte, DsReadU8, BufferLoadUbyte]),
];
const SIGNED_LOADS: [[Opcode; 4]; 2] = [
    [GlobalLoadSbyte, FlatLoadSbyte, DsReadI8, BufferLoadSbyte],
    [GlobalLoadSshort, FlatLoadSshort, DsReadI16, BufferLoadSshort],
];
const STORES: [(u64, [Opcode; 4]); 6] = [
    (16, [GlobalStoreDwordx4, FlatStoreDwordx4, DsWriteB128, BufferStoreDwordx4]),
    (12, [GlobalStoreDwordx3, FlatStoreDwordx3, DsWriteB96, BufferStoreDwordx3]),
    (8, [GlobalStoreDwordx2, FlatStoreDwordx2, DsWriteB64, BufferStoreDwordx2]),
    (4, [GlobalStoreDword, FlatStoreDword, DsWriteB32, BufferStoreDword]),
    (2, [GlobalStoreShort, FlatStoreShort, DsWriteB16, BufferStoreShort]),
    (1, [GlobalStoreByte, FlatStoreByte, DsWriteB8, BufferStoreByte]),
];
/// These store a byte or a short from the high half of a register.
const HIGH_STORES: [[Opcode; 4]; 2] = [
    [GlobalStoreByteD16Hi, FlatStoreByteD16Hi, DsWriteB8D16Hi, BufferStoreByteD16Hi],
    [GlobalStoreShortD16Hi, FlatStoreShortD16Hi, DsWriteB16D16Hi, BufferStoreShortD16Hi],
];
pub const SCALAR_LOADS: [Opcode; 5] = [SLoadDwordx16, SLoadDwordx8, SLoadDwordx4, SLoadDwordx2, SLoadDword];

/// The instruction of the buffer family that moves this many bytes.
pub fn buffer_opcode(stores: bool, bytes: u64) -> Option<Opcode> {
    let table = if stores { &STORES } else { &LOADS };
    table.iter().find(|row| row.0 == bytes).map(|row| row.1[Path::Buffer.column()])
}

/// Where an access goes, and how.
#[derive(Clone, Copy)]
pub struct Place {
    pub path: Path,
    pub address: Address,
    pub align: Align,
    pub policy: Policy,
}

impl Place {
    pub fn private(address: Address, align: Align) -> Place {
        Place { path: Path::Private, address, align, policy: Policy::default() }
    }

    pub fn at(self, offset: u64) -> Place {
        Place { address: self.address.plus(offset as i64), align: self.align.at_offset(offset), ..self }
    }
}

/// The scalar unit loads whole dwords only, so a load must be aligned, or lie at a known place in one.
pub fn suits_scalar_load(module: &Declarations, body: &Body, load: ir::Inst) -> bool {
    let Some((pointer, access)) = body[load].memory_access() else { return false };
    let size = module.store_size(body[load].ty);
    let is_in_one_dword = size <= access.align.bytes() && has_aligned_base(module, body, pointer);
    access.is_simple() && !module.is_aggregate(body[load].ty) && (access.align >= Align::DWORD || is_in_one_dword)
}

/// Whether a pointer is a constant away from one of the dispatch's own, which are aligned.
fn has_aligned_base(module: &Declarations, body: &Body, pointer: Value) -> bool {
    let Some(mut definition) = body.definition(pointer) else { return false };
    if matches!(definition.op, Op::GetElementPtr(_))
        && definition.operands[1..].iter().all(|&index| module.int_value(index).is_some())
        && let Some(base) = body.definition(definition.operands[0])
    {
        definition = base;
    }
    use Intrinsic::{AmdgcnDispatchPtr, AmdgcnImplicitargPtr, AmdgcnKernargSegmentPtr};
    matches!(definition.intrinsic(), Some(AmdgcnKernargSegmentPtr | AmdgcnImplicitargPtr | AmdgcnDispatchPtr))
}

impl Selector<'_> {
    pub(super) fn place(&mut self, pointer: Value, access: Access) -> Result<Place> {
        let mut address = self.address(pointer, 0)?;
        let global = if self.build.target.has(Features::FLAT_SEGMENTS) { Path::Global } else { Path::Flat };
        let path = match self.module.address_space(self.type_of(pointer)).unwrap_or(address_space::FLAT) {
            address_space::FLAT => Path::Flat,
            address_space::LOCAL => Path::Local,
            address_space::PRIVATE => Path::Private,
            address_space::BUFFER_FAT_POINTER => Path::Buffer,
            address_space::REGION => return self.unsupported("the region address space (GDS)"),
            address_space::CONSTANT_32BIT => {
                address = Address::wide([self.pointer_value(address)[0], self.high_address_bits()]);
                global
            }
            _ => global,
        };
        Ok(Place { path, address, align: access.align, policy: Policy::default() })
    }

    /// What lies above a 32-bit constant pointer.
    pub(super) fn high_address_bits(&self) -> Part {
        let text = self.module.function_attribute(self.id, "amdgpu-32bit-address-high-bits").unwrap_or("0");
        Part::Const(text.strip_prefix("0x").map_or(text.parse(), |digits| u32::from_str_radix(digits, 16)).unwrap_or(0))
    }

    fn place_of(&mut self, instruction: &Instruction, pointer: Value, access: Access) -> Result<Place> {
        let place = self.place(pointer, access)?;
        let streams = self.module.attachment(instruction.metadata, Symbol::NONTEMPORAL).is_some();
        Ok(Place { policy: self.policy(access, matches!(instruction.op, Op::Load(_)), streams)?, ..place })
    }

    pub(super) fn load(&mut self, inst: ir::Inst, instruction: &Instruction, access: Access) -> Result<Parts> {
        let place = self.place_of(instruction, instruction.operands[0], access)?;
        if !self.survey.is_vector(inst) {
            let dwords = self.load_scalar(place, self.module.store_size(instruction.ty));
            return self.elements_in(instruction.ty, &dwords);
        }
        self.check_atomic_size(instruction.ty, access)?;
        self.before_access(access, place.path, false)?;
        let parts = self.load_value(place, instruction.ty, self.survey.is_sign_extended(inst))?;
        self.after_access(access, place.path, true)?;
        Ok(parts)
    }

    pub(super) fn store(&mut self, instruction: &Instruction, access: Access) -> Result<Parts> {
        let (ty, parts) = (self.type_of(instruction.operands[0]), self.value(instruction.operands[0])?);
        let place = self.place_of(instruction, instruction.operands[1], access)?;
        self.check_atomic_size(ty, access)?;
        self.before_access(access, place.path, true)?;
        self.store_value(place, ty, &parts)?;
        self.after_access(access, place.path, false)?;
        Ok(Parts::new())
    }

    pub(super) fn check_atomic_size(&self, ty: Type, access: Access) -> Result<()> {
        let size = self.module.store_size(ty);
        match access.ordering {
            Some(_) if size > 8 => self.unsupported("an atomic access of more than 64 bits"),
            Some(_) if access.align.bytes() < size => {
                self.unsupported("an atomic access that is not aligned to its size")
            }
            _ => Ok(()),
        }
    }

    fn check_memory_shape(&self, ty: Type) -> Result<()> {
        let shape = self.shape(ty);
        if shape.count > 1 && !matches!(shape.bits, 1 | 8 | 16) && !shape.bits.is_multiple_of(32) {
            return self.unsupported(format!("{} in memory", wavesmith_frontend::type_name(self.module, ty)));
        }
        Ok(())
    }

    /// The parts of a scalar or a vector whose bytes are in `dwords`.
    pub(super) fn elements_in(&mut self, ty: Type, dwords: &[Part]) -> Result<Parts> {
        self.check_memory_shape(ty)?;
        let shape = self.shape(ty);
        Ok(match shape.bits {
            1 => {
                (0..shape.count).map(|bit| self.build.lowest_bit(dwords[bit as usize / 32].shifted(bit % 32))).collect()
            }
            bits => Builder::unpack(dwords, bits, shape.parts()),
        })
    }

    pub(super) fn dwords_of(&mut self, ty: Type, parts: &[Part]) -> Result<Parts> {
        self.check_memory_shape(ty)?;
        let bits = self.shape(ty).bits;
        if bits == 1 {
            let mut dwords: Parts = smallvec::smallvec![ZERO; parts.len().div_ceil(32)];
            for (index, &mask) in parts.iter().enumerate() {
                let bit = self.build.select_dword(mask, Part::Const(1 << (index % 32)), ZERO);
                dwords[index / 32] = self.build.logic(Logic::Or, dwords[index / 32], bit);
            }
            return Ok(dwords);
        }
        Ok(if bits.is_multiple_of(8) {
            self.build.pack(parts, bits)
        } else {
            self.resize(false, parts, bits, bits.next_multiple_of(8))
        })
    }

    pub(super) fn load_value(&mut self, place: Place, ty: Type, signed: bool) -> Result<Parts> {
        let mut parts = Parts::new();
        for Leaf { ty, offset, .. } in self.leaves(ty)? {
            let dwords = self.load_bytes(
                place.at(offset),
                self.module.store_size(ty),
                signed && matches!(ty, Type::I8 | Type::I16),
            );
            parts.extend(self.elements_in(ty, &dwords)?);
        }
        Ok(parts)
    }

    pub(super) fn store_value(&mut self, place: Place, ty: Type, mut parts: &[Part]) -> Result<()> {
        for Leaf { ty, shape, offset } in self.leaves(ty)? {
            let (own, rest) = parts.split_at(shape.parts());
            let dwords = self.dwords_of(ty, own)?;
            self.store_bytes(place.at(offset), &dwords, self.module.store_size(ty));
            parts = rest;
        }
        Ok(())
    }

    /// The row of the widest access that may start here.
    fn widest(&self, table: &[(u64, [Opcode; 4])], place: Place, start: u64, remaining: u64) -> (u64, Opcode) {
        let align = place.align.at_offset(start).bytes();
        let fits = |size: u64| match place.path {
            Path::Global | Path::Buffer => true,
            // Scratch is interleaved by dwords, and before gfx9 a flat access cannot span two of them.
            Path::Flat => {
                align >= size.min(4)
                    && (size <= 4 || self.build.target.generation() >= Generation::Gfx9 || place.policy.is_ordered)
            }
            Path::Local => align >= size,
            Path::Private => align >= size && size <= 4,
        };
        let row = table.iter().find(|row| row.0 <= remaining && start.is_multiple_of(row.0.min(4)) && fits(row.0));
        let row = row.unwrap_or(&table[table.len() - 1]);
        (row.0, row.1[place.path.column()])
    }

    pub(super) fn load_bytes(&mut self, place: Place, size: u64, signed: bool) -> Parts {
        let (mut dwords, mut start) = (Parts::new(), 0);
        let mut bytes = Parts::new();
        while start < size {
            let (step, mut opcode) = self.widest(&LOADS, place, start, size - start);
            let signed = signed && step == size;
            if signed {
                opcode = SIGNED_LOADS[step as usize - 1][place.path.column()];
            }
            let loaded = self.build.register(Bank::Vector, step.div_ceil(4) as u8);
            self.access(opcode, Some(loaded), &[], place.at(start));
            start += step;
            if step >= 4 {
                dwords.extend(Part::all(loaded));
                continue;
            }
            let spare = 32 - 8 * step as u32;
            let part = if signed {
                self.build.with_sign_bits(Part::of(loaded), spare + 1)
            } else {
                self.build.with_zeros(Part::of(loaded), spare)
            };
            bytes.extend(Builder::unpack(&[part], 8, step as usize));
            if bytes.len() == 4 || start == size {
                dwords.extend(self.build.pack(&bytes, 8));
                bytes.clear();
            }
        }
        dwords
    }

    pub(super) fn store_bytes(&mut self, place: Place, dwords: &[Part], size: u64) {
        let mut start = 0;
        while start < size {
            let (step, mut opcode) = self.widest(&STORES, place, start, size - start);
            let mut data: Parts = dwords[start as usize / 4..][..step.div_ceil(4) as usize].into();
            if step < 4 {
                data[0] = data[0].shifted(start as u32 % 4 * 8);
                let from_high_half = HIGH_STORES[step as usize - 1][place.path.column()];
                if let (whole, 16) = data[0].unshifted()
                    && self.build.has(from_high_half)
                {
                    (data[0], opcode) = (whole, from_high_half);
                }
            }
            let data = self.build.tuple(&data, Bank::Vector);
            self.access(opcode, None, &[data], place.at(start));
            start += step;
        }
    }

    /// Emits one memory instruction.
    pub(super) fn access(&mut self, opcode: Opcode, result: Option<Reg>, data: &[Reg], place: Place) {
        let mut address = place.address;
        if let Some(resource) = address.resource {
            return self.access_buffer(opcode, result, data, place, resource);
        }
        if opcode.format() != Format::Global {
            address = self.absorb_index(address);
        }
        // Before gfx9 a negative scratch offset fails the range check, whatever is added to it.
        if place.path == Path::Private
            && self.build.target.generation() < Generation::Gfx9
            && self.build.leading_zeros(address.base[0]) == 0
        {
            address = self.absorb_offset(address, address.offset);
        }
        let address = self.fit_offset(address, opcode);
        let offset = address.offset as i32;
        let mut inst = if place.path == Path::Private {
            let lane_offset = (address.base[0] != ZERO).then(|| self.build.vgpr(address.base[0]));
            let base = abi::frame_base(&self.build.function).filter(|_| address.in_frame);
            abi::scratch_access(opcode, result.or(data.first().copied()).unwrap_or(Reg::M0), lane_offset, base, offset)
        } else {
            let (vector, scalar) = match place.path {
                Path::Local => (self.build.vgpr(address.base[0]), None),
                Path::Global if !any_vector(&address.base) => (
                    self.build.vgpr(address.index.unwrap_or(ZERO)),
                    Some(self.build.tuple(&address.base, Bank::Scalar)),
                ),
                _ => (self.build.tuple(&address.base, Bank::Vector), None),
            };
            let uses: smallvec::SmallVec<[Operand; 4]> =
                [vector].iter().chain(data).chain(&scalar).map(|&reg| reg.into()).collect();
            Inst::new(opcode, result.map(Operand::from).as_slice(), &uses).with_offset(offset)
        };
        if place.path != Path::Local {
            inst.modifiers.glc |= place.policy.bypasses_cache;
            inst.modifiers.slc |= place.policy.streams;
        }
        if place.path != Path::Global && place.path != Path::Private {
            self.allow_all_of_lds();
        }
        self.build.push(inst.with_purpose(if place.policy.is_ordered { Purpose::Ordered } else { Purpose::Plain }));
    }

    pub(super) fn allow_all_of_lds(&mut self) {
        if self.build.target.has(Features::LDS_NEEDS_M0) {
            self.build.assign(Reg::M0, &[crate::build::ONES]);
        }
    }

    /// Reads whole dwords, which may run past the last byte but not out of its dword.
    pub(super) fn load_scalar(&mut self, place: Place, size: u64) -> Parts {
        let misalignment = if place.align < Align::DWORD { place.address.offset.rem_euclid(4) } else { 0 };
        let mut address = place.address.plus(-misalignment);
        if address.offset < 0 || address.offset % 4 != 0 {
            address = self.absorb_offset(address, address.offset);
        }
        let mut dwords = Parts::new();
        let count = size.div_ceil(4) as usize;
        while let Some(opcode) =
            SCALAR_LOADS.into_iter().find(|load| usize::from(load.info().defs[0].dwords) <= count - dwords.len())
        {
            let next = self.fit_offset(address.plus(4 * dwords.len() as i64), opcode);
            let base = self.build.tuple(&next.base, Bank::Scalar);
            let loaded = self.build.register(Bank::Scalar, opcode.info().defs[0].dwords);
            self.build.push(Inst::new(opcode, &[loaded.into()], &[base.into()]).with_offset(next.offset as i32));
            dwords.extend(Part::all(loaded));
        }
        dwords.iter().map(|dword| dword.shifted(8 * misalignment as u32)).collect()
    }
}
