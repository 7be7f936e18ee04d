//! The kernel descriptor: the 64 bytes from which the hardware sets up a wave, and their `.amdhsa_*` directives.

use std::fmt;

use crate::elf::CodeObjectVersion;
use crate::{Family, Features, Generation, Processor, Target};

bitflags::bitflags! {
    /// The values that the hardware preloads into the user SGPRs, from `s0` up, in the order of these bits.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct UserSgprs: u8 {
        const PRIVATE_SEGMENT_BUFFER = 1 << 0;
        const DISPATCH_PTR = 1 << 1;
        const QUEUE_PTR = 1 << 2;
        const KERNARG_SEGMENT_PTR = 1 << 3;
        const DISPATCH_ID = 1 << 4;
        const FLAT_SCRATCH_INIT = 1 << 5;
        const PRIVATE_SEGMENT_SIZE = 1 << 6;
    }
}

/// Each user value's directive and width in SGPRs.
const USER_SGPRS: [(UserSgprs, &str, u32); 7] = [
    (UserSgprs::PRIVATE_SEGMENT_BUFFER, "private_segment_buffer", 4),
    (UserSgprs::DISPATCH_PTR, "dispatch_ptr", 2),
    (UserSgprs::QUEUE_PTR, "queue_ptr", 2),
    (UserSgprs::KERNARG_SEGMENT_PTR, "kernarg_segment_ptr", 2),
    (UserSgprs::DISPATCH_ID, "dispatch_id", 2),
    (UserSgprs::FLAT_SCRATCH_INIT, "flat_scratch_init", 2),
    (UserSgprs::PRIVATE_SEGMENT_SIZE, "private_segment_size", 1),
];

impl UserSgprs {
    /// How many SGPRs these take.
    pub fn count(self) -> u32 {
        USER_SGPRS.iter().filter(|row| self.contains(row.0)).map(|row| row.2).sum()
    }

    /// The first SGPR of `value`, if it is among these.
    pub fn position(self, value: Self) -> Option<u32> {
        self.contains(value).then(|| Self::from_bits_truncate(self.bits() & (value.bits() - 1)).count())
    }
}

/// The floating-point part of the MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    /// The rounding mode for f32: 0 is to nearest even, 1 up, 2 down and 3 toward zero.
    pub round_32: u8,
    pub round_16_64: u8,
    /// The denormal mode for f32: bit 0 keeps denormal inputs, and bit 1 keeps denormal results.
    pub denormal_32: u8,
    pub denormal_16_64: u8,
    /// `clamp` turns NaN into zero.
    pub dx10_clamp: bool,
    /// Minimum and maximum quieten a signalling NaN, and `omod` is ignored.
    pub ieee: bool,
}

impl Default for FloatMode {
    fn default() -> Self {
        Self { round_32: 0, round_16_64: 0, denormal_32: 3, denormal_16_64: 3, dx10_clamp: true, ieee: true }
    }
}

impl FloatMode {
    /// The low bits of the MODE register.
    pub fn to_register(self) -> u32 {
        let fields = [self.round_32, self.round_16_64, self.denormal_32, self.denormal_16_64];
        let fields = fields.iter().rev().fold(0, |bits, &field| bits << 2 | u32::from(field & 3));
        fields | u32::from(self.dx10_clamp) << 8 | u32::from(self.ieee) << 9
    }

    pub fn from_register(bits: u32) -> Self {
        let [round_32, round_16_64, denormal_32, denormal_16_64] = [0, 2, 4, 6].map(|low| (bits >> low & 3) as u8);
        Self { round_32, round_16_64, denormal_32, denormal_16_64, dx10_clamp: bit(bits, 8), ieee: bit(bits, 9) }
    }
}

/// A kernel descriptor, in the terms of its directives.
///
/// The bytes hold register counts in granules, the reserved SGPRs included. So one read from bytes has the counts
/// rounded up, and reserves nothing: [`KernelDescriptor::allocated_sgprs`] is what survives the round trip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelDescriptor {
    pub group_segment_fixed_size: u32,
    pub private_segment_fixed_size: u32,
    pub kernarg_size: u32,
    /// The distance in bytes from the descriptor to the kernel's first instruction.
    pub entry_offset: i64,
    pub user_sgprs: UserSgprs,
    /// How many dwords of the kernel's arguments are preloaded into the SGPRs after `user_sgprs`.
    pub preload_length: u8,
    /// The index of the first dword of the arguments that is preloaded.
    pub preload_offset: u16,
    /// How many user SGPRs of padding come last; see `Features::USER_SGPR_INIT_BUG`.
    pub unused_user_sgprs: u8,
    /// Whether the stack has no known bound, so that the runtime must add scratch for it.
    pub uses_dynamic_stack: bool,
    /// The system SGPRs follow the user ones, in the order of these three fields.
    pub workgroup_id: [bool; 3],
    pub workgroup_info: bool,
    /// Turns scratch on, and preloads the wave's offset into it unless flat scratch is architected.
    pub private_segment_wavefront_offset: bool,
    /// The highest dimension whose work-item id is preloaded into `v0` to `v2`.
    pub workitem_id: u8,
    /// The vector registers that the kernel uses, counted as by [`Processor::vector_registers`].
    pub next_free_vgpr: u32,
    /// Where the AGPRs start in a unified register file: a multiple of four, from 4 to 256. It is zero on other
    /// processors.
    pub accum_offset: u32,
    pub thread_group_split: bool,
    pub next_free_sgpr: u32,
    pub reserve_vcc: bool,
    pub reserve_flat_scratch: bool,
    pub float_mode: FloatMode,
    /// The waves of a work-group may be on both compute units of a pair.
    pub workgroup_processor_mode: bool,
    /// Loads and samples return in order with each other.
    pub memory_ordered: bool,
    /// The oldest wave does not always go first, so no wave starves.
    pub forward_progress: bool,
    pub round_robin_scheduling: bool,
    /// In wave64, how many blocks of eight VGPRs the two halves of the wave share.
    pub shared_vgpr_count: u8,
    /// How much code to fetch at the start, in units of 128 bytes.
    pub instruction_prefetch: u8,
    /// How many named barriers a work-group has, in blocks of four.
    pub named_barrier_blocks: u8,
    /// An f16 result that overflows becomes the greatest finite number, and not an infinity.
    pub clamps_f16_overflow: bool,
    /// The exceptions that trap, with one bit for each of `EXCEPTIONS`.
    pub exceptions: u8,
}

/// The directives `.amdhsa_exception_NAME`, in the order of their bits.
const EXCEPTIONS: [&str; 7] = [
    "fp_ieee_invalid_op",
    "fp_denorm_src",
    "fp_ieee_div_zero",
    "fp_ieee_overflow",
    "fp_ieee_underflow",
    "fp_ieee_inexact",
    "int_div_zero",
];

// The indices of the descriptor's dwords.
const RSRC3_WORD: usize = 11;
const RSRC1_WORD: usize = 12;
const RSRC2_WORD: usize = 13;
const PROPERTIES_WORD: usize = 14;

/// The bit of `kernel_code_properties` that asks for wave32.
const WAVE32_PROPERTY: u32 = 10;

/// Whether the target has the directive `.amdhsa_NAME`. A name that is not listed here passes.
fn has_directive(name: &str, target: &Target) -> bool {
    let is_architected = target.has(Features::ARCHITECTED_FLAT_SCRATCH);
    match name {
        "user_sgpr_private_segment_buffer"
        | "user_sgpr_flat_scratch_init"
        | "system_sgpr_private_segment_wavefront_offset" => !is_architected,
        "reserve_flat_scratch" => target.has(Features::FLAT) && !is_architected,
        "enable_private_segment" => is_architected,
        "user_sgpr_kernarg_preload_length" | "user_sgpr_kernarg_preload_offset" => {
            target.has(Features::KERNARG_PRELOAD)
        }
        "accum_offset" => target.has(Features::UNIFIED_REGISTER_FILE),
        "tg_split" => target.has(Features::THREAD_GROUP_SPLIT),
        "fp16_overflow" => target.generation() >= Generation::Gfx9,
        "wavefront_size32" | "memory_ordered" | "forward_progress" => target.has_rdna_pipeline(),
        "workgroup_processor_mode" => target.has(Features::WAVE_MODES),
        "named_barrier_count" => target.family() == Family::Gfx125,
        "shared_vgpr_count" => matches!(target.generation(), Generation::Gfx10 | Generation::Gfx11),
        "inst_pref_size" => target.generation() >= Generation::Gfx11,
        "dx10_clamp" | "ieee_mode" => target.generation() < Generation::Gfx12,
        "round_robin_scheduling" => target.generation() >= Generation::Gfx12,
        _ => true,
    }
}

/// The greatest `instruction_prefetch` that the field holds.
fn greatest_prefetch(target: &Target) -> u32 {
    if target.generation() >= Generation::Gfx12 { 255 } else { 63 }
}

/// The most user SGPRs that a kernel can have.
fn max_user_sgprs(target: &Target) -> u32 {
    if target.family() == Family::Gfx125 { 32 } else { 16 }
}

fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 != 0
}

impl KernelDescriptor {
    /// The size of a descriptor in bytes, which is also its alignment.
    pub const SIZE: usize = 64;
    /// Where `entry_offset` lies, for its relocation.
    pub const ENTRY_OFFSET_FIELD: usize = 16;
    pub const ENTRY_ALIGNMENT: u64 = 256;

    /// Firmware that preloads arguments starts this far past the entry; the code before loads them where it does not.
    pub const PRELOAD_ENTRY_OFFSET: u64 = 256;

    /// The number of user SGPRs, which is also the index of the first system SGPR.
    pub fn user_sgpr_count(&self) -> u32 {
        self.user_sgprs.count() + u32::from(self.preload_length) + u32::from(self.unused_user_sgprs)
    }

    /// The `instruction_prefetch` that covers `code_bytes`, or as much of them as the processor can prefetch.
    pub fn prefetch_for(code_bytes: u32, target: &Target) -> u8 {
        let lines = code_bytes.div_ceil(128).min(greatest_prefetch(target));
        if has_directive("inst_pref_size", target) { lines as u8 } else { 0 }
    }

    /// The wave size that a descriptor's bytes ask for.
    pub fn wave_size_in(bytes: &[u8; Self::SIZE]) -> u32 {
        if bit(u32::from_le_bytes(bytes.as_chunks().0[PROPERTIES_WORD]), WAVE32_PROPERTY) { 32 } else { 64 }
    }

    /// The vector registers that the descriptor asks for: `next_free_vgpr` rounded up to whole granules.
    pub fn allocated_vgprs(&self, target: &Target) -> u32 {
        self.next_free_vgpr.max(1).next_multiple_of(target.processor.vgpr_granule)
    }

    /// The SGPRs that the kernel needs, the reserved ones included. On gfx6 `flat_scratch` always counts: that
    /// generation lacks it, but no directive can say so.
    fn needed_sgprs(&self, target: &Target) -> u32 {
        self.next_free_sgpr
            + target.reserved_sgprs(self.reserve_vcc, self.reserve_flat_scratch || !target.has(Features::FLAT))
    }

    /// The SGPRs that the hardware gives a wave, the reserved ones included.
    pub fn allocated_sgprs(&self, target: &Target) -> u32 {
        if target.generation() >= Generation::Gfx10 {
            // From gfx10 on, every wave gets all the SGPRs.
            return target.processor.sgprs + target.max_reserved_sgprs();
        }
        let total = if target.has(Features::SGPR_INIT_BUG) {
            Processor::SGPRS_WITH_INIT_BUG
        } else {
            self.needed_sgprs(target)
        };
        total.max(1).next_multiple_of(target.processor.sgpr_granule)
    }

    /// Checks the rules that involve several fields. `apply_directive` checks the range of each field alone.
    pub fn check(&self, target: &Target) -> Result<(), &'static str> {
        if self.needed_sgprs(target) > target.processor.sgprs + target.max_reserved_sgprs() {
            Err("the processor does not have that many SGPRs, with the reserved ones")
        } else if self.user_sgpr_count() > max_user_sgprs(target) {
            Err("the processor does not have that many user SGPRs")
        } else if self.accum_offset > self.next_free_vgpr.max(1).next_multiple_of(4) {
            Err(".amdhsa_accum_offset is beyond .amdhsa_next_free_vgpr")
        } else if self.shared_vgpr_count > 0 && target.wave_size() == 32 {
            Err("only wave64 has shared VGPRs")
        } else if self.shared_vgpr_count > 0
            && self.allocated_vgprs(target) + 8 * u32::from(self.shared_vgpr_count) > 256
        {
            Err("a wave has at most 256 VGPRs, with the shared ones")
        } else {
            Ok(())
        }
    }

    /// The value of the register `COMPUTE_PGM_RSRC1`.
    pub fn resources_1(&self, target: &Target) -> u32 {
        let vgpr_blocks = self.allocated_vgprs(target) / target.processor.vgpr_granule - 1;
        let sgpr_blocks = match target.generation() {
            generation if generation >= Generation::Gfx10 => 0,
            _ => self.allocated_sgprs(target) / target.processor.sgpr_granule - 1,
        };
        let mode = self.float_mode.to_register();
        // gfx12 has neither `dx10_clamp` nor `ieee`, and gives the bit of the first to round-robin scheduling.
        let (bit_21, bit_23) = match target.generation() {
            Generation::Gfx12 => (self.round_robin_scheduling, false),
            _ => (self.float_mode.dx10_clamp, self.float_mode.ieee),
        };
        let flags = [
            (bit_21, 21),
            (bit_23, 23),
            (self.clamps_f16_overflow, 26),
            (self.workgroup_processor_mode, 29),
            (self.memory_ordered, 30),
            (self.forward_progress, 31),
        ];
        let flags: u32 = flags.into_iter().map(|(is_set, place)| u32::from(is_set) << place).sum();
        // Bits 0 to 5 count VGPR granules and bits 6 to 9 SGPR granules, each less one. The float mode is in 12 to 19.
        vgpr_blocks & 63 | (sgpr_blocks & 15) << 6 | (mode & 0xff) << 12 | flags
    }

    /// The value of the register `COMPUTE_PGM_RSRC2`.
    /// Bit 0 enables scratch, bits 1 to 6 count the user SGPRs, 7 to 10 enable the system SGPRs, and 11 and 12 hold
    /// `workitem_id`. The exceptions are from bit 24 on.
    pub fn resources_2(&self) -> u32 {
        let [x, y, z] = self.workgroup_id.map(u32::from);
        u32::from(self.private_segment_wavefront_offset)
            | (self.user_sgpr_count() & 63) << 1
            | (x | y << 1 | z << 2 | u32::from(self.workgroup_info) << 3) << 7
            | u32::from(self.workitem_id & 3) << 11
            | u32::from(self.exceptions) << 24
    }

    /// The value of the register `COMPUTE_PGM_RSRC3`.
    /// The fields of CDNA and of RDNA share bits; those that a processor lacks are zero.
    pub(crate) fn resources_3(&self) -> u32 {
        (self.accum_offset / 4).saturating_sub(1)
            | u32::from(self.thread_group_split) << 16
            | u32::from(self.shared_vgpr_count)
            | u32::from(self.instruction_prefetch) << 4
            | u32::from(self.named_barrier_blocks) << 14
    }

    /// Encodes the descriptor, in the layout that LLVM's AMDGPUUsage gives under "Kernel Descriptor".
    pub fn to_bytes(&self, target: &Target, version: CodeObjectVersion) -> [u8; Self::SIZE] {
        let mut words = [0; Self::SIZE / 4];
        let dynamic_stack = self.uses_dynamic_stack && version >= CodeObjectVersion::V5;
        words[..3].copy_from_slice(&[
            self.group_segment_fixed_size,
            self.private_segment_fixed_size,
            self.kernarg_size,
        ]);
        words[4] = self.entry_offset as u32;
        words[5] = (self.entry_offset >> 32) as u32;
        words[RSRC3_WORD] = self.resources_3();
        words[RSRC1_WORD] = self.resources_1(target);
        words[RSRC2_WORD] = self.resources_2();
        words[PROPERTIES_WORD] = u32::from(self.user_sgprs.bits()) | u32::from(dynamic_stack) << 11;
        words[PROPERTIES_WORD] |= u32::from(target.wave_size() == 32) << WAVE32_PROPERTY;
        words[PROPERTIES_WORD] |= u32::from(self.preload_length) << 16 | u32::from(self.preload_offset) << 23;
        std::array::from_fn(|index| words[index / 4].to_le_bytes()[index % 4])
    }

    /// Decodes a descriptor. It fails if the bytes ask for something that this type cannot represent.
    pub fn from_bytes(bytes: &[u8; Self::SIZE], target: &Target) -> Result<Self, &'static str> {
        let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        let rsrc1 = word(RSRC1_WORD);
        let rsrc2 = word(RSRC2_WORD);
        let rsrc3 = word(RSRC3_WORD);
        let properties = word(PROPERTIES_WORD);
        let user_sgprs = UserSgprs::from_bits_truncate(properties as u8);
        let preload_length = (properties >> 16 & 127) as u8;
        let preload_offset = (properties >> 23) as u16;
        if preload_length > 0 && !target.has(Features::KERNARG_PRELOAD) {
            return Err("it preloads arguments, which this processor cannot");
        }
        let is_unified = target.has(Features::UNIFIED_REGISTER_FILE);
        let is_rdna = target.has_rdna_pipeline();
        let unused_user_sgprs = (rsrc2 >> 1 & (2 * max_user_sgprs(target) - 1))
            .checked_sub(user_sgprs.count() + u32::from(preload_length))
            .filter(|&unused| unused == 0 || is_rdna)
            .ok_or("its count of user SGPRs is not that of the values it enables")?;
        if bit(rsrc1, 26) || rsrc2 >> 24 != 0 {
            return Err("it enables fp16_overflow or an exception, which is not supported");
        }
        if Self::wave_size_in(bytes) != target.wave_size() {
            return Err("its wave size is not the target's");
        }
        let next_free_sgpr = if is_rdna {
            target.processor.sgprs
        } else {
            ((rsrc1 >> 6 & 15) + 1) * target.processor.sgpr_granule - Self::default().needed_sgprs(target)
        };
        let field = |name, value: u32| if has_directive(name, target) { value } else { 0 };
        let [dx10_clamp, ieee] = [field("dx10_clamp", rsrc1 >> 21 & 1), field("ieee_mode", rsrc1 >> 23 & 1)];
        let mode = rsrc1 >> 12 & 0xff | dx10_clamp << 8 | ieee << 9;
        Ok(Self {
            group_segment_fixed_size: word(0),
            private_segment_fixed_size: word(1),
            kernarg_size: word(2),
            entry_offset: i64::from(word(5) as i32) << 32 | i64::from(word(4)),
            user_sgprs,
            preload_length,
            preload_offset,
            accum_offset: if is_unified { ((rsrc3 & 63) + 1) * 4 } else { 0 },
            thread_group_split: is_unified && bit(rsrc3, 16),
            uses_dynamic_stack: bit(properties, 11),
            workgroup_id: [7, 8, 9].map(|index| bit(rsrc2, index)),
            workgroup_info: bit(rsrc2, 10),
            private_segment_wavefront_offset: bit(rsrc2, 0),
            workitem_id: (rsrc2 >> 11 & 3) as u8,
            next_free_vgpr: ((rsrc1 & 63) + 1) * target.processor.vgpr_granule,
            next_free_sgpr,
            reserve_vcc: false,
            reserve_flat_scratch: false,
            float_mode: FloatMode::from_register(mode),
            unused_user_sgprs: unused_user_sgprs as u8,
            workgroup_processor_mode: field("workgroup_processor_mode", rsrc1 >> 29 & 1) != 0,
            memory_ordered: is_rdna && bit(rsrc1, 30),
            forward_progress: is_rdna && bit(rsrc1, 31),
            round_robin_scheduling: field("round_robin_scheduling", rsrc1 >> 21 & 1) != 0,
            shared_vgpr_count: field("shared_vgpr_count", rsrc3 & 15) as u8,
            instruction_prefetch: field("inst_pref_size", rsrc3 >> 4 & greatest_prefetch(target)) as u8,
            named_barrier_blocks: field("named_barrier_count", rsrc3 >> 14 & 7) as u8,
            clamps_f16_overflow: false,
            exceptions: 0,
        })
    }

    /// The descriptor that an `.amdhsa_kernel` block with no directives gives.
    pub fn before_directives(target: &Target) -> Self {
        let float_mode = FloatMode { denormal_32: 0, ..FloatMode::default() };
        Self {
            workgroup_id: [true, false, false],
            reserve_vcc: true,
            reserve_flat_scratch: true,
            float_mode,
            workgroup_processor_mode: target.processor.is_wgp_mode(),
            memory_ordered: target.has_rdna_pipeline(),
            forward_progress: target.has_rdna_pipeline(),
            ..Self::default()
        }
    }

    /// Applies the directive `.amdhsa_NAME value`.
    pub fn apply_directive(&mut self, name: &str, value: i64, target: &Target) -> Result<(), &'static str> {
        if !has_directive(name, target) {
            return Err("this processor does not have this directive");
        }
        let number =
            |greatest: u32| u32::try_from(value).ok().filter(|&n| n <= greatest).ok_or("its value is out of range");
        let flag = number(1).map(|bit| bit == 1);
        let mode = number(3).map(|bits| bits as u8);
        if let Some(row) = USER_SGPRS.iter().find(|row| name.strip_prefix("user_sgpr_") == Some(row.1)) {
            self.user_sgprs.set(row.0, flag?);
            return Ok(());
        }
        if let Some(bit) = EXCEPTIONS.iter().position(|&known| name.strip_prefix("exception_") == Some(known)) {
            self.exceptions = self.exceptions & !(1 << bit) | u8::from(flag?) << bit;
            return Ok(());
        }
        match name {
            "group_segment_fixed_size" => self.group_segment_fixed_size = number(u32::MAX)?,
            "private_segment_fixed_size" => self.private_segment_fixed_size = number(u32::MAX)?,
            "kernarg_size" => self.kernarg_size = number(u32::MAX)?,
            "uses_dynamic_stack" => self.uses_dynamic_stack = flag?,
            "user_sgpr_kernarg_preload_length" => self.preload_length = number(max_user_sgprs(target))? as u8,
            "user_sgpr_kernarg_preload_offset" => self.preload_offset = number(511)? as u16,
            "accum_offset" if value == 0 || value % 4 != 0 => {
                return Err("its value must be a multiple of 4, from 4 to 256");
            }
            "accum_offset" => self.accum_offset = number(256)?,
            "tg_split" => self.thread_group_split = flag?,
            "system_sgpr_private_segment_wavefront_offset" | "enable_private_segment" => {
                self.private_segment_wavefront_offset = flag?
            }
            "system_sgpr_workgroup_id_x" => self.workgroup_id[0] = flag?,
            "system_sgpr_workgroup_id_y" => self.workgroup_id[1] = flag?,
            "system_sgpr_workgroup_id_z" => self.workgroup_id[2] = flag?,
            "system_sgpr_workgroup_info" => self.workgroup_info = flag?,
            "system_vgpr_workitem_id" => self.workitem_id = number(2)? as u8,
            "next_free_vgpr" => self.next_free_vgpr = number(target.processor.max_vector_registers())?,
            "next_free_sgpr" => self.next_free_sgpr = number(target.generation().numbered_sgprs().into())?,
            "reserve_vcc" => self.reserve_vcc = flag?,
            "reserve_flat_scratch" => self.reserve_flat_scratch = flag?,
            "float_round_mode_32" => self.float_mode.round_32 = mode?,
            "float_round_mode_16_64" => self.float_mode.round_16_64 = mode?,
            "float_denorm_mode_32" => self.float_mode.denormal_32 = mode?,
            "float_denorm_mode_16_64" => self.float_mode.denormal_16_64 = mode?,
            "dx10_clamp" => self.float_mode.dx10_clamp = flag?,
            "ieee_mode" => self.float_mode.ieee = flag?,
            "wavefront_size32" if flag? == (target.wave_size() == 32) => {}
            "wavefront_size32" => {
                return Err("this is not the target's wave size, which the feature wavefrontsize64 sets");
            }
            "workgroup_processor_mode" => self.workgroup_processor_mode = flag?,
            "memory_ordered" => self.memory_ordered = flag?,
            "forward_progress" => self.forward_progress = flag?,
            "round_robin_scheduling" => self.round_robin_scheduling = flag?,
            "named_barrier_count" => self.named_barrier_blocks = number(7)? as u8,
            "shared_vgpr_count" => self.shared_vgpr_count = number(15)? as u8,
            "inst_pref_size" => self.instruction_prefetch = number(greatest_prefetch(target))? as u8,
            // The target id decides whether `xnack_mask` is reserved.
            "reserve_xnack_mask" => drop(flag?),
            "fp16_overflow" => self.clamps_f16_overflow = flag?,
            _ => return Err("there is no such directive"),
        }
        Ok(())
    }

    /// Writes the lines that stand between `.amdhsa_kernel` and `.end_amdhsa_kernel`.
    pub fn write_directives(
        &self,
        out: &mut impl fmt::Write,
        target: &Target,
        version: CodeObjectVersion,
    ) -> fmt::Result {
        let mut line = |group: &str, name: &str, value: u32| {
            if has_directive(&[group, name].concat(), target) {
                writeln!(out, "\t\t.amdhsa_{group}{name} {value}")
            } else {
                Ok(())
            }
        };
        line("", "group_segment_fixed_size", self.group_segment_fixed_size)?;
        line("", "private_segment_fixed_size", self.private_segment_fixed_size)?;
        line("", "kernarg_size", self.kernarg_size)?;
        line("user_sgpr_", "count", self.user_sgpr_count())?;
        for (value, name, _) in USER_SGPRS {
            if value == UserSgprs::PRIVATE_SEGMENT_SIZE {
                line("user_sgpr_kernarg_preload_", "length", self.preload_length.into())?;
                line("user_sgpr_kernarg_preload_", "offset", self.preload_offset.into())?;
            }
            line("user_sgpr_", name, self.user_sgprs.contains(value).into())?;
        }
        line("", "wavefront_size32", (target.wave_size() == 32).into())?;
        if version >= CodeObjectVersion::V5 {
            line("", "uses_dynamic_stack", self.uses_dynamic_stack.into())?;
        }
        line("system_sgpr_", "private_segment_wavefront_offset", self.private_segment_wavefront_offset.into())?;
        line("", "enable_private_segment", self.private_segment_wavefront_offset.into())?;
        for (name, enabled) in ["x", "y", "z"].into_iter().zip(self.workgroup_id) {
            line("system_sgpr_workgroup_id_", name, enabled.into())?;
        }
        line("system_sgpr_", "workgroup_info", self.workgroup_info.into())?;
        line("system_vgpr_", "workitem_id", self.workitem_id.into())?;
        line("next_free_", "vgpr", self.next_free_vgpr)?;
        line("next_free_", "sgpr", self.next_free_sgpr)?;
        line("", "accum_offset", self.accum_offset)?;
        line("", "named_barrier_count", self.named_barrier_blocks.into())?;
        line("reserve_", "vcc", self.reserve_vcc.into())?;
        line("reserve_", "flat_scratch", self.reserve_flat_scratch.into())?;
        let mode = self.float_mode;
        line("float_round_mode_", "32", mode.round_32.into())?;
        line("float_round_mode_", "16_64", mode.round_16_64.into())?;
        line("float_denorm_mode_", "32", mode.denormal_32.into())?;
        line("float_denorm_mode_", "16_64", mode.denormal_16_64.into())?;
        line("", "dx10_clamp", mode.dx10_clamp.into())?;
        line("", "ieee_mode", mode.ieee.into())?;
        line("", "fp16_overflow", self.clamps_f16_overflow.into())?;
        line("", "tg_split", self.thread_group_split.into())?;
        line("", "workgroup_processor_mode", self.workgroup_processor_mode.into())?;
        line("", "memory_ordered", self.memory_ordered.into())?;
        line("", "forward_progress", self.forward_progress.into())?;
        line("", "shared_vgpr_count", self.shared_vgpr_count.into())?;
        line("", "inst_pref_size", self.instruction_prefetch.into())?;
        line("", "round_robin_scheduling", self.round_robin_scheduling.into())?;
        EXCEPTIONS
            .iter()
            .enumerate()
            .try_for_each(|(bit, name)| line("exception_", name, (self.exceptions >> bit & 1).into()))
    }
}
