//! How many waves a SIMD holds, what stops it holding more, and what would gain one.

use wavesmith_runtime::Kernel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Vgprs,
    Sgprs,
    Lds,
    /// Whole work-groups of this size do not fill the compute unit, or they use up its barriers.
    WorkGroupSize,
}

impl Resource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Vgprs => "VGPRs",
            Self::Sgprs => "SGPRs",
            Self::Lds => "bytes of LDS",
            Self::WorkGroupSize => "the work-group size",
        }
    }
}

/// A resource that holds the occupancy down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub resource: Resource,
    /// How much less of the resource would allow more waves. All the limits must be met for the occupancy to rise.
    pub excess: Option<u32>,
}

/// The most work-items that the hardware allows in a work-group.
const MAX_WORK_GROUP_SIZE: u32 = 1024;

/// The largest work-group that the kernel may be launched with.
pub fn max_work_group_size(kernel: &Kernel) -> u32 {
    let required = kernel.metadata.required_workgroup_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
    required.unwrap_or(kernel.metadata.max_flat_workgroup_size).clamp(1, MAX_WORK_GROUP_SIZE)
}

/// The waves on each SIMD, and the resources that limit them. A work-group is resident whole or not at all, so the next
/// higher occupancy may be several waves away.
pub fn occupancy(kernel: &Kernel, work_group_size: u32, dynamic_lds_bytes: u32) -> (u32, Vec<Limit>) {
    let processor = kernel.target.processor;
    let metadata = &kernel.metadata;
    let max_waves = processor.max_waves_per_simd;
    let allocated = kernel.descriptor.allocated_vgprs(&kernel.target);
    let lds_bytes = metadata.group_segment_fixed_size.saturating_add(dynamic_lds_bytes).min(2 * processor.lds_bytes);
    let waves_with = |by_registers, lds_bytes| {
        let groups = if lds_bytes > processor.lds_bytes {
            0
        } else {
            processor.resident_groups(by_registers, lds_bytes, work_group_size)
        };
        (groups * work_group_size.div_ceil(processor.wave_size)).div_ceil(processor.simds_per_compute_unit)
    };
    let by_registers =
        processor.occupancy_with_vgprs(allocated).min(processor.occupancy_with_sgprs(metadata.sgpr_count));
    let waves = waves_with(by_registers, lds_bytes);
    // `needed` is the least occupancy by registers at which more waves would fit, if there were no LDS.
    let Some(needed) = (1..=max_waves).find(|&by_registers| waves_with(by_registers, 0) > waves) else {
        return (
            waves,
            Vec::from_iter((waves < max_waves).then_some(Limit { resource: Resource::WorkGroupSize, excess: None })),
        );
    };
    let mut lds_sizes =
        (0..=processor.lds_bytes / processor.lds_granule).rev().map(|granules| granules * processor.lds_granule);
    let limit = |(resource, used, budget): (_, u32, Option<u32>)| {
        let excess = used.checked_sub(budget?).filter(|&excess| excess > 0)?;
        Some(Limit { resource, excess: Some(excess) })
    };
    let vgpr_budget = Some(processor.max_vgprs_at(needed));
    let usage = [
        (Resource::Vgprs, metadata.vgpr_count, vgpr_budget),
        (Resource::Sgprs, metadata.sgpr_count, processor.max_sgprs_at(needed)),
        (Resource::Lds, lds_bytes, lds_sizes.find(|&bytes| waves_with(max_waves, bytes) > waves)),
    ];
    let mut limits: Vec<Limit> = usage.into_iter().filter_map(limit).collect();
    // LLVM's descriptors request all the VGPRs that the other limits leave, so the requested count is reported only if
    // nothing else is a limit.
    if limits.is_empty() {
        limits.extend(limit((Resource::Vgprs, allocated, vgpr_budget)));
    }
    (waves, limits)
}
