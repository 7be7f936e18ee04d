//! Loads and stores of any size and alignment, in each address space.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    self, Access, Align, Body, Declarations, Instruction, Op, Symbol, Type, Value, address_space,
};
use wavesmith_isa::{Features, Format, Generation, Opcode, Target};

use super::Selector;
use super::address::Address;
use super::ordering::Policy;
use super::values::Leaf;
use crate::builder::{Builder, Logic, Part, Parts, ZERO, any_vector};
use crate::load_store::{self, Direction, Encoding, SCALAR_LOADS};
use crate::mir::{Bank, Inst, Operand, Reg};

/// The kinds of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    Global,
    Flat,
    Local,
    Private,
    Buffer,
}

impl Path {
    pub fn encoding(self, target: &Target) -> Encoding {
        match self {
            Path::Global => Encoding::of_global(target),
            Path::Flat => Encoding::Flat,
            Path::Local => Encoding::Ds,
            Path::Private => Encoding::of_scratch(target),
            Path::Buffer => Encoding::Buffer,
        }
    }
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
        let path = match self.module.address_space(self.type_of(pointer)).unwrap_or(address_space::FLAT) {
            address_space::FLAT => Path::Flat,
            address_space::LOCAL => Path::Local,
            address_space::PRIVATE => Path::Private,
            address_space::BUFFER_FAT_POINTER => Path::Buffer,
            address_space::REGION => return self.unsupported("the region address space (GDS)"),
            address_space::CONSTANT_32BIT => {
                address = Address::wide([self.pointer_value(address)[0], self.high_address_bits()?]);
                Path::Global
            }
            _ => Path::Global,
        };
        let mut align = access.align;
        if path == Path::Local {
            let zeros = self.build.trailing_zeros(address.base[0]).min(address.offset.trailing_zeros());
            align = align.max(Align::of(1 << zeros.min(4)));
        }
        Ok(Place { path, address, align, policy: Policy::default() })
    }

    /// What lies above a 32-bit constant pointer.
    pub(super) fn high_address_bits(&self) -> Result<Part> {
        const ATTRIBUTE: &str = "amdgpu-32bit-address-high-bits";
        let text = self.module.function_attribute(self.id, ATTRIBUTE).unwrap_or("0");
        let bits = text.strip_prefix("0x").map_or(text.parse(), |digits| u32::from_str_radix(digits, 16));
        let message = || format!("the attribute \"{ATTRIBUTE}\" needs a whole number, not \"{text}\"");
        bits.map(Part::Const).map_err(|_| wavesmith_frontend::Diagnostic::new(self.module[self.id].position, message()))
    }

    pub(super) fn place_of(&mut self, instruction: &Instruction, pointer: Value, access: Access) -> Result<Place> {
        let place = self.place(pointer, access)?;
        let streams = self.module.attachment(instruction.metadata, Symbol::NONTEMPORAL).is_some();
        Ok(Place { policy: self.policy(access, streams)?, ..place })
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
        for Leaf { ty, shape, offset } in self.leaves(ty)? {
            let element = u64::from(shape.bits / 8);
            // Narrow elements that must be loaded one by one need not be packed, only to be taken apart.
            if shape.count > 1
                && matches!(shape.bits, 8 | 16)
                && self.widest(Direction::Load, place.at(offset), 0, 4).0 == element
            {
                for start in (0..shape.count).map(|lane| offset + u64::from(lane) * element) {
                    parts.extend(self.load_bytes(place.at(start), element, false));
                }
                continue;
            }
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

    /// The size and the instruction of the widest access that may start here.
    fn widest(&self, direction: Direction, place: Place, start: u64, remaining: u64) -> (u64, Opcode) {
        let (align, target) = (place.align.at_offset(start).bytes(), &self.build.target);
        let encoding = place.path.encoding(target);
        let fits = |size: u64| match place.path {
            Path::Global | Path::Buffer => align >= size.min(4) || target.has(Features::UNALIGNED_GLOBAL_ACCESS),
            Path::Flat if load_store::needs_aligned_lds(target) => align >= size,
            // Scratch is interleaved by dwords, and before gfx9 a flat access cannot span two of them.
            Path::Flat => {
                align >= size.min(4)
                    && (size <= 4 || target.generation() >= Generation::Gfx9 || place.policy.is_ordered)
            }
            Path::Local => align >= size,
            Path::Private => align >= size.min(4) && (size <= 4 || encoding == Encoding::Scratch),
        };
        let sizes =
            load_store::SIZES.into_iter().filter(|&size| size <= remaining && start.is_multiple_of(size.min(4)));
        let mut choices =
            sizes.filter(|&size| fits(size)).filter_map(|size| Some((size, encoding.opcode(direction, size)?)));
        choices.find(|&(size, opcode)| size <= 8 || self.build.has(opcode)).expect("a byte can always be moved")
    }

    pub(super) fn load_bytes(&mut self, place: Place, size: u64, signed: bool) -> Parts {
        let (mut dwords, mut start) = (Parts::new(), 0);
        let mut bytes = Parts::new();
        while start < size {
            let (step, mut opcode) = self.widest(Direction::Load, place, start, size - start);
            let signed = signed && step == size;
            if signed {
                opcode = place.path.encoding(&self.build.target).signed_load(step);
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
            let (step, mut opcode) = self.widest(Direction::Store, place, start, size - start);
            let mut data: Parts = dwords[start as usize / 4..][..step.div_ceil(4) as usize].into();
            if step < 4 {
                data[0] = data[0].shifted(start as u32 % 4 * 8);
                let from_high_half = place.path.encoding(&self.build.target).high_half_store(step);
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
        if opcode.format() == Format::Mubuf && place.path != Path::Private {
            return self.access_buffer(opcode, result, data, place);
        }
        let mut address = place.address;
        if opcode.format() != Format::Global {
            address = self.absorb_index(address);
        }
        let is_negative = self.build.leading_zeros(address.base[0]) == 0 || address.offset < 0;
        if is_negative && self.checks_base_alone(place.path) {
            address = self.absorb_offset(address, address.offset);
        }
        let has_both_addresses = address.in_frame && address.base[0] != ZERO;
        if has_both_addresses
            && self.build.target.has(Features::SCRATCH_CARRY_BUG)
            && self.build.trailing_zeros(address.base[0]) < 2
        {
            address = self.absorb_offset(address, address.offset & 3);
        }
        let address = self.fit_offset(address, opcode);
        let offset = address.offset as i32;
        let mut inst = if place.path == Path::Private {
            self.build.function.frame.is_accessed = true;
            let (variable, frame) = (address.base[0], self.build.function.frame_base().filter(|_| address.in_frame));
            let (lane_offset, base) = match variable {
                ZERO => (None, frame),
                _ if !variable.is_vector() && frame.is_none() && opcode.format() == Format::Scratch => {
                    (None, Some(self.build.tuple(&[variable], Bank::Scalar)))
                }
                _ => (Some(self.build.vgpr(variable)), frame),
            };
            crate::mir::scratch_access(
                opcode,
                result.or(data.first().copied()).unwrap_or(Reg::M0),
                lane_offset,
                base,
                offset,
            )
        } else {
            let (vector, scalar) = match opcode.format() {
                Format::Ds => (self.build.vgpr(address.base[0]), None),
                Format::Global if !any_vector(&address.base) => (
                    self.build.vgpr(address.index.unwrap_or(ZERO)),
                    Some(self.build.tuple(&address.base, Bank::Scalar)),
                ),
                _ => (self.build.tuple(&address.base, Bank::Vector), None),
            };
            let uses: smallvec::SmallVec<[Operand; 4]> =
                [vector].iter().chain(data).chain(&scalar).map(|&reg| reg.into()).collect();
            Inst::new(opcode, result.map(Operand::from).as_slice(), &uses).with_offset(offset)
        };
        place.policy.apply(&self.build.target, &mut inst);
        if matches!(place.path, Path::Local | Path::Flat) && self.build.target.has(Features::LDS_NEEDS_M0) {
            self.build.set_m0(crate::builder::ONES);
        }
        self.build.memory.align = place.align;
        self.build.push(inst);
    }

    /// Whether a negative base fails the range check, whatever offset the instruction adds to it.
    fn checks_base_alone(&self, path: Path) -> bool {
        let target = &self.build.target;
        match path {
            Path::Private => target.generation() < Generation::Gfx9 || path.encoding(target) == Encoding::Scratch,
            Path::Local => target.generation() == Generation::Gfx6,
            _ => false,
        }
    }

    /// Reads whole dwords, which may run past the last byte but not out of its dword.
    pub(super) fn load_scalar(&mut self, place: Place, size: u64) -> Parts {
        let misalignment = if place.align < Align::DWORD { place.address.offset.rem_euclid(4) } else { 0 };
        let mut address = place.address.plus(-misalignment);
        if address.offset < 0 || address.offset % 4 != 0 {
            address = self.absorb_offset(address, address.offset);
        }
        let count = size.div_ceil(4) as usize;
        let mut dwords = self.preloaded_arguments(address, count);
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
