//! Buffer and image intrinsics: memory reached through a descriptor.
//!
//! A descriptor must be in SGPRs. Where it may differ between lanes, the instruction runs once for each.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::{
    BufferIntrinsic, ImageDimension, ImageIntrinsic, ImageLevel, ResourceAtomic, ResourceOperation,
};
use wavesmith_frontend::ir::{self, Instruction, RmwOp, Type, Value};
use wavesmith_isa::{Dimension, Features, Flags, Generation, Opcode, Register};
use wavesmith_midend::FloatOperand;

use super::Selector;
use super::memory::Place;
use super::ordering::Policy;
use crate::builder::{Part, Parts, ZERO};
use crate::load_store::{Direction, Encoding};
use crate::mir::{Bank, Inst, Operand, Reg};

/// The last dword of a descriptor for global memory on gfx6: a data format, and translation as HSA sets it up.
const GLOBAL_RESOURCE_FLAGS: u32 = 0x0100_f000;
/// Assembly text can name image addresses of up to this many registers, and of sixteen.
const LONGEST_EXACT_ADDRESS: usize = 12;

/// A buffer or image instruction before its registers are chosen.
pub struct Request {
    pub inst: Inst,
    pub data: Parts,
    pub address: Parts,
    /// The descriptors, and a buffer's scalar offset.
    pub scalars: Vec<Parts>,
    pub result_dwords: u8,
    pub policy: Policy,
}

impl Selector<'_> {
    pub(super) fn opcode_named(&self, mnemonic: &str) -> Result<Opcode> {
        match Opcode::named(mnemonic, &self.build.target) {
            Some(opcode) => Ok(opcode),
            None => self.lacking(mnemonic, |target| Opcode::named(mnemonic, target).is_some()),
        }
    }

    pub(super) fn concatenated(&mut self, values: &[Value]) -> Result<Parts> {
        let mut dwords = Parts::new();
        for &value in values {
            dwords.extend(self.dwords(value)?);
        }
        Ok(dwords)
    }

    /// Whether each 16-bit channel of this type takes a register of its own.
    fn is_unpacked(&self, ty: Type) -> bool {
        ty != Type::VOID && self.shape(ty).bits == 16 && self.build.target.has(Features::UNPACKED_D16)
    }

    pub(super) fn issue(&mut self, request: Request) -> Parts {
        let Request { mut inst, data, address, scalars, result_dwords, policy } = request;
        let (all, waterfall) = self.build.begin_waterfall(&scalars.concat());
        let mut uses = Vec::new();
        let result = (result_dwords > 0).then(|| self.build.register(Bank::Vector, result_dwords));
        if result.is_some() && inst.flags().contains(Flags::TIED) {
            uses.push(self.build.gather(&data, Bank::Vector).into());
        } else if !data.is_empty() {
            uses.push(self.build.tuple(&data, Bank::Vector).into());
        }
        uses.push(if address.is_empty() { Operand::Off } else { self.build.tuple(&address, Bank::Vector).into() });
        let (mut rest, takes_constants) = (&all[..], self.build.target.generation() < Generation::Gfx12);
        for scalar in &scalars {
            let (own, later) = rest.split_at(scalar.len());
            uses.push(match own {
                [ZERO] if !takes_constants => Reg::fixed(Register::NULL).into(),
                [Part::Const(small @ 0..=64)] if takes_constants => Operand::integer(*small as i32),
                _ => self.build.tuple(own, Bank::Scalar).into(),
            });
            rest = later;
        }
        inst.uses[..uses.len()].copy_from_slice(&uses);
        inst.defs[0] = result.map(Operand::from).unwrap_or_default();
        policy.apply(&self.build.target, &mut inst);
        self.build.push(inst);
        self.build.end_waterfall(waterfall);
        self.after_volatile_intrinsic(policy, &inst);
        result.map(Part::all).unwrap_or_default()
    }

    /// One access through a buffer fat pointer, or to global memory where there are no flat instructions.
    pub(super) fn access_buffer(&mut self, opcode: Opcode, result: Option<Reg>, data: &[Reg], place: Place) {
        let mut inst = Inst::new(opcode, &[], &[]);
        let (address, resource): (Parts, _) = match place.address.resource {
            Some(resource) => {
                inst.modifiers.offen = true;
                (smallvec![self.pointer_value(place.address)[0]], resource)
            }
            None => {
                let address = self.fit_offset(place.address, opcode);
                let (base, vector) = match crate::builder::any_vector(&address.base) {
                    true => ([ZERO; 2], Some(address.base)),
                    false => (address.base, address.index.map(|index| [index, ZERO])),
                };
                (inst.modifiers.offset, inst.modifiers.addr64) = (address.offset as i32, vector.is_some());
                let resource = [base[0], base[1], crate::builder::ONES, Part::Const(GLOBAL_RESOURCE_FLAGS)];
                (vector.into_iter().flatten().collect(), resource)
            }
        };
        let request = Request {
            inst,
            data: data.iter().flat_map(|&reg| Part::all(reg)).collect(),
            address,
            scalars: vec![resource[..].into(), smallvec![ZERO]],
            result_dwords: result.map_or(0, |reg| reg.dwords),
            policy: place.policy,
        };
        let loaded = self.issue(request);
        result.into_iter().for_each(|reg| self.build.assign(reg, &loaded));
    }

    /// The value of type `ty` in the dwords; those that the instruction did not return are undefined.
    fn result_in(&mut self, ty: Type, mut dwords: Parts, is_unpacked: bool) -> Result<Parts> {
        if ty == Type::VOID {
            return Ok(Parts::new());
        } else if is_unpacked {
            dwords.resize(self.part_count(ty)?, Part::Undef);
            return Ok(dwords);
        }
        dwords.resize(dwords.len().max(self.module.store_size(ty).div_ceil(4) as usize), Part::Undef);
        self.elements_in(ty, &dwords)
    }

    fn data_count(operation: ResourceOperation) -> usize {
        match operation {
            ResourceOperation::Atomic(ResourceAtomic::CmpSwap) => 2,
            ResourceOperation::Store | ResourceOperation::Atomic(_) => 1,
            _ => 0,
        }
    }

    fn buffer_opcode(&self, buffer: BufferIntrinsic, ty: Type, returns: bool) -> Result<Opcode> {
        let (shape, size) = (self.shape(ty), self.module.store_size(ty));
        let (direction, verb) = if buffer.operation == ResourceOperation::Store {
            (Direction::Store, "store")
        } else {
            (Direction::Load, "load")
        };
        match buffer.operation {
            ResourceOperation::Atomic(atomic)
                if let Some(op) = RmwOp::from_keyword(atomic.keyword()).filter(|op| op.is_float()) =>
            {
                let on = |target: &_| {
                    super::atomic::float_opcode(
                        target,
                        op,
                        FloatOperand::of(self.module, ty)?,
                        Encoding::Buffer,
                        returns,
                    )
                };
                let exists = |target: &_| on(target).is_some_and(|opcode| opcode.exists_on(target));
                on(&self.build.target).map_or_else(|| self.lacking("this atomic on floats", exists), Ok)
            }
            ResourceOperation::Atomic(atomic) if matches!(size, 4 | 8) => {
                self.opcode_named(&format!("buffer_atomic_{}{}", atomic.keyword(), if size == 8 { "_x2" } else { "" }))
            }
            _ if (buffer.typed || buffer.format) && shape.count <= 4 && matches!(shape.bits, 16 | 32) => {
                let (family, narrow) =
                    (if buffer.typed { "tbuffer" } else { "buffer" }, if shape.bits == 16 { "d16_" } else { "" });
                self.opcode_named(&format!("{family}_{verb}_format_{narrow}{}", &"xyzw"[..shape.count as usize]))
            }
            _ => match Encoding::Buffer.opcode(direction, size).filter(|_| !buffer.typed && !buffer.format) {
                Some(opcode) => Ok(opcode),
                None => {
                    self.unsupported(format!("a buffer access of {}", wavesmith_frontend::type_name(self.module, ty)))
                }
            },
        }
    }

    pub(super) fn buffer(
        &mut self,
        inst: ir::Inst,
        buffer: BufferIntrinsic,
        instruction: &Instruction,
    ) -> Result<Parts> {
        let (data, rest) = instruction.arguments(self.module).split_at(Self::data_count(buffer.operation));
        let ty = data.first().map_or(instruction.ty, |&data| self.type_of(data));
        if self.module.is_aggregate(ty) {
            return self.unsupported("a buffer load with a status result");
        }
        let returns = data.is_empty() || self.survey.uses(inst) > 0;
        let opcode = self.buffer_opcode(buffer, ty, returns)?;
        let is_unpacked = self.is_unpacked(ty) && (buffer.typed || buffer.format);
        let (index, rest_of_address) = rest[1..].split_at(usize::from(buffer.indexed));
        let mut machine = Inst::new(opcode, &[], &[]);
        let mut address = self.concatenated(index)?;
        match self.dword(rest_of_address[0], 0)? {
            Part::Const(offset) if opcode.offset_range(&self.build.target).contains(&(offset as i32)) => {
                machine.modifiers.offset = offset as i32
            }
            offset => {
                machine.modifiers.offen = true;
                address.push(offset);
            }
        }
        machine.modifiers.idxen = buffer.indexed;
        machine.modifiers.buffer_format = if buffer.typed {
            self.immediate(rest_of_address[2]) as u8 & 0x7f
        } else {
            machine.modifiers.buffer_format
        };
        machine.modifiers.glc = returns;
        let request = Request {
            inst: machine,
            data: match data {
                &[data] if is_unpacked => self.value(data)?,
                _ => self.concatenated(data)?,
            },
            address,
            scalars: vec![self.concatenated(&rest[..1])?, self.value(rest_of_address[1])?],
            result_dwords: machine.physical_modifiers(opcode).def_dwords(0, &self.build.target),
            policy: Policy::requested(self.immediate(rest[rest.len() - 1])),
        };
        let dwords = self.issue(request);
        self.result_in(instruction.ty, dwords, is_unpacked)
    }

    /// Reads through the vector unit, which also takes any offset and any size.
    pub(super) fn scalar_buffer_load(&mut self, instruction: &Instruction) -> Result<Parts> {
        let operands = &instruction.operands;
        let (resource, offset) = (self.concatenated(&operands[..1])?, self.dword(operands[1], 0)?);
        let size = self.module.store_size(instruction.ty).div_ceil(4);
        let mut dwords = Parts::new();
        while (dwords.len() as u64) < size {
            let count = 1 << (size - dwords.len() as u64).min(4).ilog2();
            let Some(opcode) = Encoding::Buffer.opcode(Direction::Load, 4 * count) else { break };
            let mut inst = Inst::new(opcode, &[], &[]).with_offset(4 * dwords.len() as i32);
            inst.modifiers.offen = true;
            let (scalars, policy) =
                (vec![resource.clone(), smallvec![ZERO]], Policy::requested(self.immediate(operands[2])));
            let request = Request {
                inst,
                data: Parts::new(),
                address: smallvec![offset],
                scalars,
                result_dwords: count as u8,
                policy,
            };
            dwords.extend(self.issue(request));
        }
        self.result_in(instruction.ty, dwords, false)
    }

    pub(super) fn make_buffer_resource(&mut self, instruction: &Instruction) -> Result<Parts> {
        let operands = &instruction.operands;
        let bits = self.module.bit_size(instruction.ty);
        let is_fat = bits == super::address::FAT_POINTER_BITS.into();
        if self.bits_of(operands[0]) != 64 || bits != 128 && !is_fat {
            return self.unsupported_operation(instruction);
        }
        let ([low, high], stride) = (self.element(operands[0], 0)?, self.dword(operands[1], 0)?);
        let mut parts: Parts =
            smallvec![low, self.build.join(high, stride, 16), self.dword(operands[2], 0)?, self.dword(operands[3], 0)?];
        if is_fat {
            parts.insert(0, Part::Const(0));
        }
        Ok(parts)
    }

    /// Sixteen-bit values lie two to a dword, within each of: the horizontal gradients, the vertical, and the rest.
    fn image_address(&mut self, image: ImageIntrinsic, operands: &[Value], machine: &mut Inst) -> Result<Parts> {
        let has = |levels: &[ImageLevel]| image.level.is_some_and(|level| levels.contains(&level));
        let (leading, rest) = operands
            .split_at([image.offset, has(&[ImageLevel::Bias]), image.compare].into_iter().map(usize::from).sum());
        let gradients = if has(&[ImageLevel::Derivatives, ImageLevel::CoarseDerivatives]) {
            image.dimension.gradients()
        } else {
            0
        };
        let bits = rest.last().map_or(32, |&last| self.bits_of(last));
        if rest.iter().any(|&value| self.bits_of(value) != bits) {
            return self.unsupported("an image access whose gradients and coordinates differ in width");
        }
        machine.modifiers.a16 = bits == 16;
        let mut address = self.concatenated(leading)?;
        for group in [&rest[..gradients / 2], &rest[gradients / 2..gradients], &rest[gradients..]] {
            let values = self.concatenated(group)?;
            address.extend(self.build.pack(&values, bits));
        }
        Ok(address)
    }

    /// Refuses 16-bit data and coordinates where the processor's image instructions cannot take them.
    fn require_narrow_image_operands(&self, machine: &Inst, opcode: Opcode) -> Result<()> {
        let taken_on = |target: &_| machine.physical_modifiers(opcode).applicable_modifiers(target);
        let taken = taken_on(&self.build.target);
        if machine.modifiers.d16 && !taken.d16 {
            return self.lacking("16-bit image data", |target| opcode.exists_on(target) && taken_on(target).d16);
        }
        if machine.modifiers.a16 && !taken.a16 {
            return self.lacking("a 16-bit image address", |target| opcode.exists_on(target) && taken_on(target).a16);
        }
        Ok(())
    }

    pub(super) fn image(&mut self, inst: ir::Inst, image: ImageIntrinsic, instruction: &Instruction) -> Result<Parts> {
        let (data, rest) = instruction.arguments(self.module).split_at(Self::data_count(image.operation));
        let is_atomic = matches!(image.operation, ResourceOperation::Atomic(_));
        let (mask, rest) = rest.split_at(usize::from(!is_atomic));
        let (rest, controls) = rest.split_at(rest.len() - 2);
        let (coordinates, descriptors) = rest.split_at(rest.len() - if image.operation.uses_sampler() { 3 } else { 1 });
        if self.immediate(controls[0]) != 0 || self.module.is_aggregate(instruction.ty) {
            return self.unsupported("an image access with a status result");
        }
        let name = image.operation_name().replace('.', "_").replace("getres", "get_res").replace("getlod", "get_lod");
        let generation = self.build.target.generation();
        // From gfx10 on, `a16` narrows only the coordinates.
        let has_gradients = matches!(image.level, Some(ImageLevel::Derivatives | ImageLevel::CoarseDerivatives));
        let is_narrow = coordinates.last().is_some_and(|&last| self.bits_of(last) == 16);
        let suffix = if has_gradients && is_narrow && generation >= Generation::Gfx10 { "_g16" } else { "" };
        let opcode = self.opcode_named(&format!("image_{name}{suffix}"))?;
        let mut machine = Inst::new(opcode, &[], &[]);
        let ty = data.first().map_or(instruction.ty, |&data| self.type_of(data));
        let is_unpacked = self.is_unpacked(ty);
        let mut data = match data {
            &[data] if is_unpacked => self.value(data)?,
            _ => self.concatenated(data)?,
        };
        let modifiers = &mut machine.modifiers;
        modifiers.dmask = mask.first().map_or((1 << data.len()) - 1, |&mask| self.immediate(mask) as u8 & 15);
        modifiers.unorm =
            descriptors.get(2).map_or(generation < Generation::Gfx12, |&unnormalised| unnormalised == Value::TRUE);
        modifiers.d16 = self.shape(ty).bits == 16;
        use ImageDimension::{Cube, D1Array, D2Array, D2ArrayMsaa};
        match generation >= Generation::Gfx10 {
            true => modifiers.dimension = Dimension::ALL[image.dimension as usize],
            false => modifiers.da = matches!(image.dimension, Cube | D1Array | D2Array | D2ArrayMsaa),
        }
        let channels =
            if image.operation == ResourceOperation::Gather4 { 4 } else { modifiers.dmask.count_ones() as u8 };
        if channels == 0 && data.is_empty() {
            return self.result_in(instruction.ty, Parts::new(), false);
        }
        let dwords = if modifiers.d16 && !is_unpacked { channels.div_ceil(2) } else { channels }.max(1);
        if !data.is_empty() {
            data.resize(dwords.into(), Part::Undef);
        }
        let mut address = self.image_address(image, coordinates, &mut machine)?;
        self.require_narrow_image_operands(&machine, opcode)?;
        if address.len() > LONGEST_EXACT_ADDRESS {
            address.resize(16, Part::Undef);
        }
        let scalars = descriptors.iter().take(2).map(|&descriptor| self.value(descriptor)).collect::<Result<_>>()?;
        let result_dwords = if data.is_empty() || is_atomic && self.survey.uses(inst) > 0 { dwords } else { 0 };
        let policy = Policy::requested(self.immediate(controls[1]));
        let result = self.issue(Request { inst: machine, data, address, scalars, result_dwords, policy });
        self.result_in(instruction.ty, result, is_unpacked)
    }
}
