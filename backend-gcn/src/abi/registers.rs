//! The registers that have a fixed role, and the split between callee-saved and caller-saved ones.

use std::ops::Range;

use wavesmith_isa::{Register, Target};

use crate::register::Reg;

/// The buffer resource through which scratch is reached, unless the target has architected flat scratch.
pub const SCRATCH_RESOURCE: Reg = Reg::sgpr(0, 4);
pub const RETURN_ADDRESS: Reg = Reg::sgpr(30, 2);
/// The stack pointer. It holds a lane's offset in bytes, multiplied by `load_store::stack_scale`.
pub const STACK_POINTER: Reg = Reg::sgpr(32, 1);
/// The frame pointer, which is scaled as the stack pointer is.
pub const FRAME_POINTER: Reg = Reg::sgpr(33, 1);
/// Our choice of a scratch register for prologues and epilogues. It is no argument, no result, and not callee-saved.
pub const PROLOGUE_TEMPORARY: Reg = Reg::sgpr(40, 1);
/// Our choice of a register for a tail call's target. It is no argument, and no epilogue restores or uses it.
pub const TAIL_CALL_TARGET: Reg = Reg::sgpr(42, 2);
/// The VGPR in which a callable function finds the work-item ids along x, y and z, from the lowest bits up.
pub const PACKED_WORK_ITEM_IDS: Reg = Reg::vgpr(31, 1);
/// The width of each of the packed work-item ids.
pub const WORK_ITEM_ID_BITS: u32 = 10;
/// With [`Features::WORK_GROUP_IDS_IN_TTMPS`], the first of these holds the work-group id along x, and the halves of
/// the second hold those along y and z.
pub const WORK_GROUP_ID_TTMPS: [Reg; 2] = [trap_temporary(9), trap_temporary(7)];
/// With [`Features::CLUSTERS`], this holds four bits each for the work-group's place in its cluster along x, y and z,
/// then for the greatest place along each, and then for the greatest flat place.
pub const CLUSTER_TTMP: Reg = Reg::fixed(Register::TRAP_TEMPORARIES.part(6, 1));
/// With [`Features::WORK_GROUP_IDS_IN_TTMPS`], bits 25 to 29 of this hold the wave's number in its work-group.
pub const WAVE_ID_TTMP: Reg = trap_temporary(8);
/// The register in which the trap handler takes the queue's address, if it cannot find the queue by itself.
pub const TRAP_QUEUE: Reg = Reg::sgpr(0, 2);

/// How many VGPRs, from v0 up, may hold arguments.
pub const ARGUMENT_VGPRS: u32 = 31;
/// How many VGPRs, from v0 up, may hold results.
pub const RESULT_VGPRS: u32 = 32;
/// From gfx90a on, a callee preserves the AGPRs from this one up. Our callers do not count on that.
pub const FIRST_PRESERVED_AGPR: u32 = 32;
/// The lowest callee-saved VGPR.
pub const FIRST_PRESERVED_VGPR: u32 = 40;
/// The first SGPR of the lowest callee-saved stripe.
const FIRST_PRESERVED_SGPR: u32 = 32;
/// The SGPRs that hold the `inreg` arguments of `amdgpu_gfx`, and those that it preserves.
pub const GRAPHICS_ARGUMENT_SGPRS: Range<u32> = 4..30;
const GRAPHICS_PRESERVED_SGPRS: [Range<u32>; 2] = [4..34, 64..106];
/// How many VGPRs may hold the arguments of `amdgpu_gfx`, and how many its results.
pub const GRAPHICS_ARGUMENT_VGPRS: u32 = 32;
pub const GRAPHICS_RESULT_VGPRS: u32 = 136;
/// Stripes of this many callee-saved registers alternate with as many caller-saved ones.
const STRIPE_WIDTH: u32 = 8;

const fn trap_temporary(number: u8) -> Reg {
    Reg::fixed(Register::TRAP_TEMPORARIES).part(number, 1)
}

/// How many SGPRs the scratch resource takes. The inputs and the arguments come after them.
pub fn scratch_resource_dwords(target: &Target) -> u32 {
    if target.uses_scratch_instructions() { 0 } else { SCRATCH_RESOURCE.dwords.into() }
}

/// The SGPRs that may hold a callable function's inputs and `inreg` arguments.
pub fn argument_sgprs(target: &Target) -> Range<u32> {
    scratch_resource_dwords(target)..RETURN_ADDRESS.first
}

/// Where an entry function whose first SGPRs are taken keeps its scratch resource. With calls it needs a place that
/// either convention preserves.
pub fn place_for_scratch_resource(taken_sgprs: u32, has_calls: bool) -> Reg {
    Reg::sgpr(if has_calls { GRAPHICS_PRESERVED_SGPRS[1].start } else { taken_sgprs.next_multiple_of(4) }, 4)
}

/// The registers that all of some calling conventions preserve.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Preserved {
    includes_compute: bool,
    includes_graphics: bool,
}

impl Preserved {
    pub const COMPUTE: Preserved = Preserved { includes_compute: true, includes_graphics: false };
    pub const GRAPHICS: Preserved = Preserved { includes_compute: false, includes_graphics: true };

    pub fn intersection(self, other: Preserved) -> Preserved {
        Preserved {
            includes_compute: self.includes_compute || other.includes_compute,
            includes_graphics: self.includes_graphics || other.includes_graphics,
        }
    }

    /// Whether a physical register unit is an SGPR or a VGPR that a callee must preserve.
    pub fn contains(self, unit: u32) -> bool {
        let register = Register::new(unit as u16, 1);
        let number = u32::from(register.number());
        let is_in_stripe = |first: u32| number >= first && ((number - first) / STRIPE_WIDTH).is_multiple_of(2);
        if !register.is_sgpr() {
            return register.is_vgpr() && is_in_stripe(FIRST_PRESERVED_VGPR);
        }
        (!self.includes_compute || is_in_stripe(FIRST_PRESERVED_SGPR))
            && (!self.includes_graphics || GRAPHICS_PRESERVED_SGPRS.iter().any(|range| range.contains(&number)))
    }
}

/// The physical register units that a callee writes, as a bit set. It includes those that the callee restores.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Clobbers([u64; Register::END as usize / 64], Preserved);

impl Clobbers {
    pub const NONE: Clobbers = Clobbers([0; _], Preserved::COMPUTE);
    /// What must be assumed of an unknown callee.
    pub const ANY: Clobbers = Clobbers([u64::MAX; _], Preserved::COMPUTE);

    /// The same writes, by callees that restore these registers.
    pub fn restoring(self, preserved: Preserved) -> Clobbers {
        Clobbers(self.0, preserved)
    }

    /// Whether the unit may have another value after the call.
    pub fn contains(&self, unit: u32) -> bool {
        self.touches(unit) && !self.1.contains(unit)
    }

    /// Whether the callee may write the unit, even if it restores it.
    pub fn touches(&self, unit: u32) -> bool {
        self.0[unit as usize / 64] >> (unit % 64) & 1 == 1
    }

    pub fn insert(&mut self, reg: Reg) {
        for unit in reg.units() {
            self.0[unit as usize / 64] |= 1 << (unit % 64);
        }
    }

    pub fn union(self, other: Clobbers) -> Clobbers {
        Clobbers(std::array::from_fn(|word| self.0[word] | other.0[word]), self.1.intersection(other.1))
    }
}
