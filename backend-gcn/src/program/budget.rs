//! Derives a function's register budget and its greatest occupancy from its attributes and its LDS.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::GlobalId;
use wavesmith_isa::{Features, Processor, Register};

use super::Program;
use super::attributes::FLAT_WORK_GROUP_SIZE;
use crate::mir::Budget;

/// The attribute that gives the least and, optionally, the most waves that should share a SIMD.
const WAVES_PER_EU: &str = "amdgpu-waves-per-eu";

/// The dwords of the widest operand. A separate file of AGPRs must hold one, whatever the attributes say.
const WIDEST_TUPLE: u32 = 32;

/// The fewest registers with which a function can be compiled.
struct Minimum {
    sgprs: u32,
    vgprs: u32,
}

/// A kernel without calls needs room for any instruction's operands and a few spill temporaries.
const MINIMUM_WITHOUT_CALLS: Minimum = Minimum { sgprs: 32, vgprs: 12 };
/// The calling convention passes arguments in v0 to v31, and its callee-saved registers start at s34 and v40.
const MINIMUM_WITH_CALLS: Minimum = Minimum { sgprs: 48, vgprs: 48 };

impl Program<'_> {
    /// The most registers that the function may use, so that a whole work-group and the waves asked for are resident.
    pub fn budget(&self, function: GlobalId) -> Result<Budget> {
        let waves = self.least_waves(function)?;
        let sgprs = self.sgpr_budget(function, waves)?;
        let (vgprs, agprs) = self.vgpr_and_agpr_budget(function, waves)?;
        let is_kernel_without_calls = self.module[function].is_entry_point() && self.calls(function).is_empty();
        let minimum = if is_kernel_without_calls { MINIMUM_WITHOUT_CALLS } else { MINIMUM_WITH_CALLS };
        let max_waves = self.target.processor.max_waves_per_simd;
        Ok(Budget {
            sgprs: sgprs.max(minimum.sgprs),
            vgprs: vgprs.max(minimum.vgprs),
            agprs,
            waves: max_waves,
            aimed_waves: max_waves,
        })
    }

    /// The fewest waves that must fit on a SIMD: its share of the largest work-group, or more if an attribute asks.
    fn least_waves(&self, function: GlobalId) -> Result<u32> {
        let processor = self.target.processor;
        // `max_work_group_size` ignores a malformed attribute, so it is reported here.
        self.attribute_numbers(function, FLAT_WORK_GROUP_SIZE)?;
        let waves_per_group = self.max_work_group_size(function).div_ceil(self.target.wave_size());
        let requested = self.attribute_numbers(function, WAVES_PER_EU)?.first().copied();
        let requested = requested.filter(|&waves| waves <= processor.max_waves_per_simd).unwrap_or(1);
        Ok(waves_per_group.div_ceil(processor.simds_per_compute_unit).max(requested))
    }

    /// The limit that an attribute such as `amdgpu-num-sgpr` sets, or `u32::MAX`. A value of zero sets none.
    fn register_limit(&self, function: GlobalId, attribute: &str) -> Result<u32> {
        let limit = self.attribute_numbers(function, attribute)?.first().copied();
        Ok(limit.filter(|&count| count > 0).unwrap_or(u32::MAX))
    }

    /// The most numbered SGPRs that allow this many waves.
    fn sgpr_budget(&self, function: GlobalId, waves: u32) -> Result<u32> {
        let processor = self.target.processor;
        let mut with_reserved = self.register_limit(function, "amdgpu-num-sgpr")?;
        if let Some(for_occupancy) = processor.max_sgprs_at(waves) {
            with_reserved = with_reserved.min(for_occupancy);
        }
        if processor.has(Features::SGPR_INIT_BUG) {
            with_reserved = with_reserved.min(Processor::SGPRS_WITH_INIT_BUG);
        }
        let numbered = with_reserved.saturating_sub(self.target.max_reserved_sgprs());
        Ok(numbered.min(processor.sgprs).min(Register::SGPR_END.into()))
    }

    /// The most VGPRs and the most AGPRs that allow this many waves.
    fn vgpr_and_agpr_budget(&self, function: GlobalId, waves: u32) -> Result<(u32, u32)> {
        let processor = self.target.processor;
        let limit = self.register_limit(function, "amdgpu-num-vgpr")?;
        if !processor.has(Features::UNIFIED_REGISTER_FILE) {
            let per_file = processor.max_vgprs_at(waves).min(limit);
            return Ok((per_file.min(processor.vgprs), per_file.max(WIDEST_TUPLE).min(processor.agprs)));
        }
        // As in LLVM, the attribute limits each half of a unified file.
        let total = processor.max_vgprs_at(waves).min(limit.saturating_mul(2));
        if self.assembly_names_agprs {
            // The AGPRs get half of the file, and start at a multiple of four.
            let half = total / 2;
            Ok((half - half % 4, half))
        } else {
            Ok((total.min(processor.vgprs), total.saturating_sub(processor.vgprs)))
        }
    }

    /// The most waves of the function that may share a SIMD, whatever their registers. LDS and an attribute limit it.
    pub fn most_waves(&self, function: GlobalId, lds_bytes: u32) -> u32 {
        let requested = self.attribute_numbers(function, WAVES_PER_EU).unwrap_or_default().get(1).copied();
        self.occupancy_with_lds(function, lds_bytes).min(requested.filter(|&waves| waves > 0).unwrap_or(u32::MAX))
    }

    /// The occupancy that this much LDS allows, with the best of the work-group sizes that the function accepts.
    pub fn occupancy_with_lds(&self, function: GlobalId, lds_bytes: u32) -> u32 {
        let most = self.max_work_group_size(function);
        let least = self.attribute_numbers(function, FLAT_WORK_GROUP_SIZE).unwrap_or_default().first().copied();
        let sizes = (least.unwrap_or(1).min(most)..=most).rev().step_by(self.target.wave_size() as usize);
        sizes.map(|size| self.target.processor.occupancy_with_lds(lds_bytes, size)).max().unwrap_or(1)
    }
}
