//! The image intrinsics: loads, stores, atomics, samples, gathers and queries.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::{ImageDimension, ImageIntrinsic, ImageLevel, ResourceAtomic, ResourceOperation};
use wavesmith_frontend::ir::{self, Instruction, Value};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Dimension, Flags, Target};

use super::Selector;
use super::atomic_opcodes::OldValue;
use super::cache_policy::CachePolicy;
use super::descriptor::{DataLayout, DescriptorAccess, ScalarOperands, data_operand_count};
use crate::builder::{Part, Parts};
use crate::mir::{Inst, MemoryOperand};

/// Assembly text can name a tuple of up to this many VGPRs as an address. A longer one is padded to `PADDED_ADDRESS`.
const LONGEST_EXACT_ADDRESS: usize = 12;
const PADDED_ADDRESS: usize = 16;
/// The bits of `dmask`, one for each channel.
const ALL_CHANNELS: u8 = 0b1111;

fn has_gradients(intrinsic: ImageIntrinsic) -> bool {
    matches!(intrinsic.level, Some(ImageLevel::Derivatives | ImageLevel::CoarseDerivatives))
}

/// The opcode of an image intrinsic, if any processor has one. `uses_g16` asks for the one with 16-bit gradients.
fn image_opcode(intrinsic: ImageIntrinsic, uses_g16: bool) -> Option<Opcode> {
    let has_mip_level = intrinsic.level == Some(ImageLevel::Mip);
    match intrinsic.operation {
        ResourceOperation::Load => Some(if has_mip_level { ImageLoadMip } else { ImageLoad }),
        ResourceOperation::Store => Some(if has_mip_level { ImageStoreMip } else { ImageStore }),
        ResourceOperation::Atomic(atomic) => atomic_opcode(atomic),
        ResourceOperation::Sample | ResourceOperation::Gather4 => sampling_opcode(intrinsic, uses_g16),
        ResourceOperation::GetLod => Some(ImageGetLod),
        ResourceOperation::GetResInfo => Some(ImageGetResinfo),
    }
}

fn atomic_opcode(atomic: ResourceAtomic) -> Option<Opcode> {
    Some(match atomic {
        ResourceAtomic::Swap => ImageAtomicSwap,
        ResourceAtomic::CmpSwap => ImageAtomicCmpswap,
        ResourceAtomic::Add => ImageAtomicAdd,
        ResourceAtomic::Sub => ImageAtomicSub,
        ResourceAtomic::SMin => ImageAtomicSmin,
        ResourceAtomic::UMin => ImageAtomicUmin,
        ResourceAtomic::SMax => ImageAtomicSmax,
        ResourceAtomic::UMax => ImageAtomicUmax,
        ResourceAtomic::And => ImageAtomicAnd,
        ResourceAtomic::Or => ImageAtomicOr,
        ResourceAtomic::Xor => ImageAtomicXor,
        ResourceAtomic::Inc => ImageAtomicInc,
        ResourceAtomic::Dec => ImageAtomicDec,
        ResourceAtomic::FMin | ResourceAtomic::MinFlt => ImageAtomicFmin,
        ResourceAtomic::FMax | ResourceAtomic::MaxFlt => ImageAtomicFmax,
        ResourceAtomic::AddFlt => ImageAtomicAddFlt,
        ResourceAtomic::PkAddF16 => ImageAtomicPkAddF16,
        ResourceAtomic::PkAddBf16 => ImageAtomicPkAddBf16,
        ResourceAtomic::FAdd | ResourceAtomic::CondSub | ResourceAtomic::SubClamp => return None,
    })
}

fn sampling_opcode(intrinsic: ImageIntrinsic, uses_g16: bool) -> Option<Opcode> {
    use ImageLevel::*;
    use ResourceOperation::{Gather4, Sample};
    const CLAMPED: bool = true;
    const UNCLAMPED: bool = false;
    let [plain, with_offset, with_compare, with_both] = match (intrinsic.operation, intrinsic.level, intrinsic.clamp) {
        (Sample, None, UNCLAMPED) => [ImageSample, ImageSampleO, ImageSampleC, ImageSampleCO],
        (Sample, None, CLAMPED) => [ImageSampleCl, ImageSampleClO, ImageSampleCCl, ImageSampleCClO],
        (Sample, Some(Lod), UNCLAMPED) => [ImageSampleL, ImageSampleLO, ImageSampleCL, ImageSampleCLO],
        (Sample, Some(Zero), UNCLAMPED) => [ImageSampleLz, ImageSampleLzO, ImageSampleCLz, ImageSampleCLzO],
        (Sample, Some(Bias), UNCLAMPED) => [ImageSampleB, ImageSampleBO, ImageSampleCB, ImageSampleCBO],
        (Sample, Some(Bias), CLAMPED) => [ImageSampleBCl, ImageSampleBClO, ImageSampleCBCl, ImageSampleCBClO],
        (Sample, Some(Derivatives), UNCLAMPED) if uses_g16 => {
            [ImageSampleDG16, ImageSampleDOG16, ImageSampleCDG16, ImageSampleCDOG16]
        }
        (Sample, Some(Derivatives), UNCLAMPED) => [ImageSampleD, ImageSampleDO, ImageSampleCD, ImageSampleCDO],
        (Sample, Some(Derivatives), CLAMPED) if uses_g16 => {
            [ImageSampleDClG16, ImageSampleDClOG16, ImageSampleCDClG16, ImageSampleCDClOG16]
        }
        (Sample, Some(Derivatives), CLAMPED) => [ImageSampleDCl, ImageSampleDClO, ImageSampleCDCl, ImageSampleCDClO],
        (Sample, Some(CoarseDerivatives), UNCLAMPED) if uses_g16 => {
            [ImageSampleCdG16, ImageSampleCdOG16, ImageSampleCCdG16, ImageSampleCCdOG16]
        }
        (Sample, Some(CoarseDerivatives), UNCLAMPED) => {
            [ImageSampleCd, ImageSampleCdO, ImageSampleCCd, ImageSampleCCdO]
        }
        (Sample, Some(CoarseDerivatives), CLAMPED) if uses_g16 => {
            [ImageSampleCdClG16, ImageSampleCdClOG16, ImageSampleCCdClG16, ImageSampleCCdClOG16]
        }
        (Sample, Some(CoarseDerivatives), CLAMPED) => {
            [ImageSampleCdCl, ImageSampleCdClO, ImageSampleCCdCl, ImageSampleCCdClO]
        }
        (Gather4, None, UNCLAMPED) => [ImageGather4, ImageGather4O, ImageGather4C, ImageGather4CO],
        (Gather4, None, CLAMPED) => [ImageGather4Cl, ImageGather4ClO, ImageGather4CCl, ImageGather4CClO],
        (Gather4, Some(Lod), UNCLAMPED) => [ImageGather4L, ImageGather4LO, ImageGather4CL, ImageGather4CLO],
        (Gather4, Some(Zero), UNCLAMPED) => [ImageGather4Lz, ImageGather4LzO, ImageGather4CLz, ImageGather4CLzO],
        (Gather4, Some(Bias), UNCLAMPED) => [ImageGather4B, ImageGather4BO, ImageGather4CB, ImageGather4CBO],
        (Gather4, Some(Bias), CLAMPED) => [ImageGather4BCl, ImageGather4BClO, ImageGather4CBCl, ImageGather4CBClO],
        _ => return None,
    };
    Some(match (intrinsic.compare, intrinsic.offset) {
        (false, false) => plain,
        (false, true) => with_offset,
        (true, false) => with_compare,
        (true, true) => with_both,
    })
}

/// The operands of an image intrinsic, by their meaning.
struct ImageOperands<'a> {
    data: &'a [Value],
    /// The channels to access. An atomic has no such operand.
    channel_mask: Option<Value>,
    /// Any offset, bias, depth to compare and gradients, then the coordinates and any level or clamp.
    address: &'a [Value],
    resource: Value,
    sampler: Option<Value>,
    /// Whether a sampler's coordinates count texels, and do not run from 0 to 1.
    unnormalised: Option<Value>,
    /// Asks for a status besides the texels, unless it is zero.
    fail_control: Value,
    cache_policy: Value,
}

impl ImageOperands<'_> {
    fn of(operation: ResourceOperation, operands: &[Value]) -> ImageOperands<'_> {
        let (data, rest) = operands.split_at(data_operand_count(operation));
        let is_atomic = matches!(operation, ResourceOperation::Atomic(_));
        let (channel_mask, rest) = if is_atomic { (None, rest) } else { (Some(rest[0]), &rest[1..]) };
        let (address, resource, sampler, unnormalised, fail_control, cache_policy) = match *rest {
            [ref address @ .., resource, sampler, unnormalised, fail_control, policy] if operation.uses_sampler() => {
                (address, resource, Some(sampler), Some(unnormalised), fail_control, policy)
            }
            [ref address @ .., resource, fail_control, policy] => (address, resource, None, None, fail_control, policy),
            _ => unreachable!("the verifier has checked the signature"),
        };
        ImageOperands { data, channel_mask, address, resource, sampler, unnormalised, fail_control, cache_policy }
    }
}

impl Selector<'_> {
    /// Selects `llvm.amdgcn.image.*`.
    pub(super) fn select_image_intrinsic(
        &mut self,
        inst: ir::Inst,
        intrinsic: ImageIntrinsic,
        instruction: &Instruction,
    ) -> Result<Parts> {
        let operands = ImageOperands::of(intrinsic.operation, instruction.arguments(self.module));
        if self.immediate(operands.fail_control) != 0 || self.module.is_aggregate(instruction.ty) {
            return self.unsupported("an image access with a status result");
        }
        // On the processors that have the `g16` opcodes, `a16` narrows only the coordinates, and not the gradients.
        let has_16_bit_address = operands.address.last().is_some_and(|&last| self.element_bits(last) == 16);
        let uses_g16 = has_16_bit_address && self.builder.has(ImageSampleDG16);
        let Some(opcode) = image_opcode(intrinsic, uses_g16) else {
            return self.unsupported(format!("the image operation '{}'", intrinsic.operation_name()));
        };
        self.require_opcode(opcode)?;

        let data_type = operands.data.first().map_or(instruction.ty, |&data| self.type_of(data));
        let layout = self.formatted_data_layout(data_type);
        let mut data = self.descriptor_data(operands.data, layout)?;
        let mut access = Inst::new(opcode, &[], &[]);
        access.modifiers.d16 = self.shape(data_type).bits == 16 && !opcode.has(Flags::ATOMIC);
        access.modifiers.a16 = has_16_bit_address;
        access.modifiers.dmask = match operands.channel_mask {
            Some(mask) => self.immediate(mask) as u8 & ALL_CHANNELS,
            // The mask of an atomic has one bit for each dword of its operands.
            None if data.len() <= 4 => (1 << data.len()) - 1,
            None => return self.unsupported(format!("an image atomic on {}", self.type_name(data_type))),
        };
        self.set_addressing_modifiers(&mut access, opcode, intrinsic.dimension, operands.unnormalised);

        // A gather returns one channel of four texels.
        let is_gather = intrinsic.operation == ResourceOperation::Gather4;
        let channels = if is_gather { 4 } else { access.modifiers.dmask.count_ones() as u8 };
        let is_load = data.is_empty();
        if is_load && channels == 0 {
            return self.descriptor_result(instruction.ty, Parts::new(), DataLayout::Packed);
        }
        let has_two_channels_per_dword = access.modifiers.d16 && layout == DataLayout::Packed;
        let data_dwords = if has_two_channels_per_dword { channels.div_ceil(2) } else { channels }.max(1);
        if !is_load {
            data.resize(data_dwords.into(), Part::Undef);
        }

        let address = self.image_address(intrinsic, operands.address)?;
        self.require_16_bit_image_operands(&access, opcode)?;
        let mut scalar_operands = ScalarOperands::new();
        scalar_operands.push((MemoryOperand::Resource, self.parts_of(operands.resource)?));
        if let Some(sampler) = operands.sampler {
            scalar_operands.push((MemoryOperand::Sampler, self.parts_of(sampler)?));
        }
        let has_result = is_load || self.old_value_use(inst) == OldValue::Used;
        let dwords = self.emit_descriptor_access(DescriptorAccess {
            inst: access,
            data,
            address,
            scalar_operands,
            result_dwords: if has_result { data_dwords } else { 0 },
            policy: CachePolicy::of_intrinsic(self.immediate(operands.cache_policy)),
        });
        self.descriptor_result(instruction.ty, dwords, layout)
    }

    /// Sets those of `unorm`, `dim` and `da` that the processor's encoding has.
    fn set_addressing_modifiers(
        &self,
        inst: &mut Inst,
        opcode: Opcode,
        dimension: ImageDimension,
        unnormalised: Option<Value>,
    ) {
        use ImageDimension::{Cube, D1Array, D2Array, D2ArrayMsaa};
        let mut wanted = inst.physical_modifiers(opcode);
        wanted.modifiers.unorm = unnormalised.is_none_or(|flag| flag == Value::TRUE);
        // The IR's dimensions and the ISA's are listed in the same order.
        wanted.modifiers.dimension = Dimension::ALL[dimension as usize];
        wanted.modifiers.da = matches!(dimension, Cube | D1Array | D2Array | D2ArrayMsaa);
        let encodable = wanted.applicable_modifiers(&self.builder.target);
        inst.modifiers.unorm = encodable.unorm;
        inst.modifiers.dimension = encodable.dimension;
        inst.modifiers.da = encodable.da;
    }

    /// The dwords of an image instruction's address. Values of 16 bits lie two to a dword, but the horizontal
    /// gradients, the vertical gradients and the coordinates each start a new one.
    fn image_address(&mut self, intrinsic: ImageIntrinsic, operands: &[Value]) -> Result<Parts> {
        let has_bias = intrinsic.level == Some(ImageLevel::Bias);
        let leading_count = usize::from(intrinsic.offset) + usize::from(has_bias) + usize::from(intrinsic.compare);
        let (leading, rest) = operands.split_at(leading_count);
        let bits = rest.last().map_or(32, |&last| self.element_bits(last));
        if rest.iter().any(|&value| self.element_bits(value) != bits) {
            return self.unsupported("an image access whose gradients and coordinates differ in width");
        }
        let (gradients, coordinates) =
            rest.split_at(if has_gradients(intrinsic) { intrinsic.dimension.gradients() } else { 0 });
        let (horizontal, vertical) = gradients.split_at(gradients.len() / 2);

        let mut address = self.dwords_of_all(leading)?;
        for group in [horizontal, vertical, coordinates] {
            let values = self.dwords_of_all(group)?;
            address.extend(self.builder.pack(&values, bits));
        }
        if address.len() > LONGEST_EXACT_ADDRESS {
            address.resize(PADDED_ADDRESS, Part::Undef);
        }
        Ok(address)
    }

    /// Fails if the instruction has 16-bit data or coordinates that the processor's image instructions cannot take.
    fn require_16_bit_image_operands(&self, inst: &Inst, opcode: Opcode) -> Result<()> {
        let encodable_on = |target: &Target| inst.physical_modifiers(opcode).applicable_modifiers(target);
        let encodable = encodable_on(&self.builder.target);
        if inst.modifiers.d16 && !encodable.d16 {
            let has_d16 = |target: &Target| opcode.exists_on(target) && encodable_on(target).d16;
            return self.unsupported_on_processor("16-bit image data", has_d16);
        }
        if inst.modifiers.a16 && !encodable.a16 {
            let has_a16 = |target: &Target| opcode.exists_on(target) && encodable_on(target).a16;
            return self.unsupported_on_processor("a 16-bit image address", has_a16);
        }
        Ok(())
    }
}
