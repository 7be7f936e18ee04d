//! Lays out the SGPRs that the hardware fills for a kernel.
//!
//! The order is fixed, and an input that the descriptor does not enable takes no register. The user SGPRs come first,
//! and the system SGPRs, which differ from wave to wave, follow them.

use wavesmith_isa::{Features, Register, Target};
use wavesmith_mc::System;

use super::inputs::{Input, InputSet, Needs, WORK_GROUP_IDS, WORK_ITEM_IDS};
use super::registers::scratch_resource_dwords;
use crate::register::Reg;

/// The most user SGPRs, which hold the same values in every wave of a dispatch.
const MAX_USER_SGPRS: u32 = 16;

/// Where a kernel finds its inputs. Each register that is optional is there only if the kernel needs it.
#[derive(Clone, Debug)]
pub struct KernelInputs {
    /// The inputs that the kernel, or something that it calls, reads.
    pub enabled: InputSet,
    /// Whether the kernel, or something that it calls, loads the apertures from the hidden arguments.
    pub reads_hidden_apertures: bool,
    pub dispatch_pointer: Option<Reg>,
    pub queue_pointer: Option<Reg>,
    /// The address of the argument segment.
    pub arguments_pointer: Option<Reg>,
    pub dispatch_id: Option<Reg>,
    /// The value from which the prologue sets up `flat_scratch`.
    pub flat_scratch_init: Option<Reg>,
    /// The SGPRs that hold the first dwords of the arguments. There may be none, and they need not be aligned.
    pub preloaded: Reg,
    /// How many user SGPRs the kernel asks for only to avoid [`Features::USER_SGPR_INIT_BUG`].
    pub unused_user_sgprs: u8,
    /// The work-group ids along x, y and z. With [`Features::WORK_GROUP_IDS_IN_TTMPS`] each has a width of zero.
    pub work_group_ids: [Option<Reg>; 3],
    /// The wave's offset in scratch. The hardware fills it only if the kernel uses scratch that is not architected.
    pub wave_offset: Reg,
    /// How many work-item ids there are. They are in v0, v1 and v2, or all packed in v0.
    pub work_item_ids: u32,
}

/// Hands out consecutive SGPRs.
struct SgprCursor {
    next: u32,
}

impl SgprCursor {
    fn take(&mut self, dwords: u8) -> Reg {
        let reg = Reg::sgpr(self.next, dwords);
        self.next += u32::from(dwords);
        reg
    }
}

impl KernelInputs {
    /// Lays out the inputs that a kernel needs. `preload_ends` has the offset in dwords at which each preloadable
    /// argument ends; as many whole arguments are preloaded as the user SGPRs have room for.
    pub fn lay_out(
        target: &Target,
        needs: Needs,
        has_arguments: bool,
        preload_ends: &[u32],
        system: System,
    ) -> KernelInputs {
        let inputs = needs.inputs;
        let needs_arguments = has_arguments || inputs.contains(Input::ImplicitArguments);
        let sets_up_flat_scratch = (needs.flat_scratch || target.uses_scratch_instructions())
            && target.has(Features::FLAT)
            && !target.has(Features::ARCHITECTED_FLAT_SCRATCH);

        let mut sgprs = SgprCursor { next: if system == System::Pal { 0 } else { scratch_resource_dwords(target) } };
        let dispatch_pointer = inputs.contains(Input::DispatchPointer).then(|| sgprs.take(2));
        let queue_pointer = inputs.contains(Input::QueuePointer).then(|| sgprs.take(2));
        let arguments_pointer = needs_arguments.then(|| sgprs.take(2));
        let dispatch_id = inputs.contains(Input::DispatchId).then(|| sgprs.take(2));
        // PAL has no such input, so the prologue takes the address from the scratch resource.
        let flat_scratch_init =
            sets_up_flat_scratch.then(|| if system == System::Pal { Reg::fixed(Register::VCC) } else { sgprs.take(2) });
        let free_user_sgprs = MAX_USER_SGPRS - sgprs.next;
        let preloaded_dwords = preload_ends.iter().copied().filter(|&end| end <= free_user_sgprs).max().unwrap_or(0);
        let preloaded = sgprs.take(preloaded_dwords as u8);

        // As in LLVM, the id along x is always enabled.
        let is_id_enabled = WORK_GROUP_IDS.map(|id| id == Input::WorkGroupX || inputs.contains(id));
        let mut unused_user_sgprs = 0;
        if target.has(Features::USER_SGPR_INIT_BUG) && target.wave_size() == 32 {
            let id_count = is_id_enabled.into_iter().filter(|&is_enabled| is_enabled).count() as u32;
            unused_user_sgprs = MAX_USER_SGPRS.saturating_sub(sgprs.next + id_count) as u8;
            sgprs.take(unused_user_sgprs);
        }
        let id_dwords = if target.has(Features::WORK_GROUP_IDS_IN_TTMPS) { 0 } else { 1 };
        let work_group_ids = is_id_enabled.map(|is_enabled| is_enabled.then(|| sgprs.take(id_dwords)));
        let highest_axis = WORK_ITEM_IDS.iter().rposition(|&id| inputs.contains(id)).unwrap_or(0);
        KernelInputs {
            enabled: inputs,
            reads_hidden_apertures: needs.hidden_apertures,
            dispatch_pointer,
            queue_pointer,
            arguments_pointer,
            dispatch_id,
            flat_scratch_init,
            preloaded,
            unused_user_sgprs,
            work_group_ids,
            wave_offset: sgprs.take(1),
            work_item_ids: highest_axis as u32 + 1,
        }
    }
}
