//! The settings of the hardware that a graphics driver needs for a function, and the forms in which Mesa reads them.

use wavesmith_frontend::ir::Stage;
use wavesmith_isa::{Features, Generation, KernelDescriptor, Target};
use wavesmith_mc::System;

use super::compiled::CompiledFunction;
use super::kernel::Kernel;
use crate::abi::{CallingConvention, IMPLICIT_BUFFER_POINTER, PixelInputs, WORK_GROUP_IDS};
use crate::program::Program;
use crate::resources::ResourceUsage;

// The numbers of registers, which are a quarter of their addresses.
pub const PIXEL_INPUTS_ENABLED: u32 = 0xa1b3;
pub const PIXEL_INPUTS_ALLOCATED: u32 = 0xa1b4;
const COMPUTE_SCRATCH_RING: u32 = 0x2e18;
const GRAPHICS_SCRATCH_RING: u32 = 0xa1ba;
/// These two are no registers.
const SPILLED_SGPRS: u32 = 1;
const SPILLED_VGPRS: u32 = 2;

/// The bits of `PGM_RSRC1` that count registers.
const REGISTER_COUNTS: u32 = 0x3ff;
/// The bits of `PGM_RSRC1` that mean the same in every stage.
const COMMON_RESOURCES: u32 = 0x00ff_ffff;

pub struct Settings {
    /// A kernel counts as a compute shader, and so does a callable function.
    pub stage: Stage,
    pub descriptor: KernelDescriptor,
    pub sgprs: u32,
    pub pixel: PixelInputs,
    pub convention: CallingConvention,
    user_sgprs: u32,
    spills: [u32; 2],
    target: Target,
}

/// The number of a stage's `PGM_RSRC1`. `PGM_RSRC2` follows it.
pub fn resources_register(stage: Stage) -> u32 {
    match stage {
        Stage::Pixel => 0x2c0a,
        Stage::Vertex => 0x2c4a,
        Stage::Geometry => 0x2c8a,
        Stage::Export => 0x2cca,
        Stage::Hull => 0x2d0a,
        Stage::Local => 0x2d4a,
        Stage::Compute | Stage::Chain | Stage::PreservingChain => 0x2e12,
    }
}

impl Settings {
    pub fn of(
        program: &Program,
        compiled: &CompiledFunction,
        kernel: Option<&Kernel>,
        usage: ResourceUsage,
        lds_bytes: u32,
    ) -> Settings {
        let (target, frame) = (program.target, &compiled.function.frame);
        let shader =
            if let CallingConvention::Shader(inputs) = &compiled.function.convention { Some(inputs) } else { None };
        let stage = shader.map_or(Stage::Compute, |inputs| inputs.stage);
        let has_ids = shader.is_some() && stage == Stage::Compute && target.has(Features::WORK_GROUP_IDS_IN_TTMPS);
        let inputs = program.declared_inputs(compiled.id);
        let own = || KernelDescriptor {
            accum_offset: usage.vgprs.max(1).next_multiple_of(4),
            group_segment_fixed_size: lds_bytes,
            private_segment_fixed_size: usage.stack_bytes,
            uses_dynamic_stack: usage.has_dynamic_stack,
            private_segment_wavefront_offset: compiled.function.is_entry_function()
                && (usage.stack_bytes > 0 || usage.has_dynamic_stack),
            workgroup_id: WORK_GROUP_IDS.map(|id| has_ids && inputs.contains(id)),
            next_free_vgpr: target.processor.vector_registers(usage.vgprs, usage.agprs),
            next_free_sgpr: usage.sgprs,
            reserve_vcc: usage.uses_vcc,
            reserve_flat_scratch: false,
            float_mode: program.float_mode(compiled.id),
            ..KernelDescriptor::before_directives(&target)
        };
        let descriptor = kernel.map_or_else(own, |kernel| kernel.descriptor);
        let has_pointer = program.system == System::Mesa && shader.is_some() && !stage.is_chain();
        Settings {
            stage,
            sgprs: kernel.map_or(usage.sgprs + target.reserved_sgprs(usage.uses_vcc, false), |kernel| {
                kernel.metadata.sgpr_count
            }),
            descriptor,
            pixel: shader.map(|inputs| inputs.pixel).unwrap_or_default(),
            convention: compiled.function.convention.clone(),
            user_sgprs: if has_pointer { IMPLICIT_BUFFER_POINTER.dwords.into() } else { 0 },
            spills: [frame.spilled_sgprs, frame.spilled_vgprs],
            target,
        }
    }

    /// The LDS, rounded up to what the hardware allocates.
    pub fn lds_bytes(&self) -> u32 {
        self.descriptor.group_segment_fixed_size.next_multiple_of(self.target.processor.lds_granule)
    }

    /// The unit in which a pixel shader's LDS is counted, in bytes.
    pub fn pixel_lds_granule(&self) -> u32 {
        self.target.processor.lds_granule << u32::from(self.target.generation() >= Generation::Gfx11)
    }

    /// The value of `PGM_RSRC1`. Each graphics stage has the bits of RDNA's modes in places of its own.
    pub fn resources_1(&self) -> u32 {
        let compute = self.descriptor.resources_1(&self.target);
        let [is_wgp, is_ordered] =
            [self.descriptor.workgroup_processor_mode, self.descriptor.memory_ordered].map(u32::from);
        compute & COMMON_RESOURCES
            | match self.stage {
                Stage::Pixel => is_ordered << 25,
                Stage::Vertex => is_ordered << 27,
                Stage::Geometry => is_wgp << 27 | is_ordered << 25,
                Stage::Hull => is_wgp << 26 | is_ordered << 24,
                Stage::Local | Stage::Export => 0,
                Stage::Compute | Stage::Chain | Stage::PreservingChain => compute,
            }
    }

    /// The value of `PGM_RSRC2`, but for what the driver adds.
    pub fn resources_2(&self) -> u32 {
        let has_scratch = u32::from(self.descriptor.private_segment_fixed_size > 0);
        match self.stage {
            Stage::Pixel => has_scratch | self.pixel_lds_field(),
            stage if stage.is_compute() => {
                let lds_blocks = self.lds_bytes() / self.target.processor.lds_granule;
                self.descriptor.resources_2() | self.user_sgprs << 1 | lds_blocks << 15
            }
            _ => has_scratch,
        }
    }

    fn pixel_lds_field(&self) -> u32 {
        (self.lds_bytes().div_ceil(self.pixel_lds_granule()) & 0xff) << 8
    }

    /// The function's part of the section that Mesa reads.
    pub fn config_words(&self) -> Vec<u32> {
        let wave_bytes = u64::from(self.descriptor.private_segment_fixed_size) * u64::from(self.target.wave_size());
        let scratch_ring = (wave_bytes.div_ceil(self.target.processor.scratch_granule.into()) as u32) << 12;
        let first = resources_register(self.stage);
        let graphics = || vec![(first, self.resources_1() & REGISTER_COUNTS), (GRAPHICS_SCRATCH_RING, scratch_ring)];
        let mut pairs = match self.convention {
            CallingConvention::Callable => vec![(first, 0), (first + 1, 0), (COMPUTE_SCRATCH_RING, 0)],
            CallingConvention::GraphicsCallable => graphics(),
            _ if !self.stage.is_compute() => graphics(),
            _ => {
                vec![(first, self.resources_1()), (first + 1, self.resources_2()), (COMPUTE_SCRATCH_RING, scratch_ring)]
            }
        };
        if self.stage == Stage::Pixel {
            let PixelInputs { allocated, enabled } = self.pixel;
            pairs.extend([
                (first + 1, self.pixel_lds_field()),
                (PIXEL_INPUTS_ENABLED, enabled),
                (PIXEL_INPUTS_ALLOCATED, allocated),
            ]);
        }
        pairs.extend([SPILLED_SGPRS, SPILLED_VGPRS].into_iter().zip(self.spills));
        pairs.into_iter().flat_map(|(register, value)| [4 * register, value]).collect()
    }

    /// The `amd_kernel_code_t` that precedes a kernel's code under Mesa.
    pub fn kernel_header(&self, kernel: &Kernel) -> [u32; 64] {
        /// Private elements of four bytes, and pointers of 64 bits.
        const FIXED_PROPERTIES: u32 = 1 << 17 | 1 << 19;
        let (descriptor, target) = (&self.descriptor, &self.target);
        let [major, minor, stepping] = target.processor.version.map(u32::from);
        let properties = u32::from(descriptor.user_sgprs.bits())
            | u32::from(target.wave_size() == 32) << 10
            | u32::from(descriptor.uses_dynamic_stack) << 20;
        let mut words = [0; 64];
        // These are the header's version, the processor, and the offset of the code.
        words[..5].copy_from_slice(&[1, 2, 1 | major << 16, minor | stepping << 16, size_of::<[u32; 64]>() as u32]);
        words[12..20].copy_from_slice(&[
            self.resources_1(),
            self.resources_2(),
            properties | FIXED_PROPERTIES,
            descriptor.private_segment_fixed_size,
            descriptor.group_segment_fixed_size,
            0,
            descriptor.kernarg_size,
            0,
        ]);
        words[21] = self.sgprs | descriptor.next_free_vgpr << 16;
        let argument_alignment = kernel.metadata.kernarg_segment_align.max(16).ilog2() as u8;
        words[25] = u32::from_le_bytes([argument_alignment, 4, 4, target.wave_size().ilog2() as u8]);
        words[26] = u32::MAX;
        words
    }
}
