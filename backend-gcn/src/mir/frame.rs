//! A function's stack frame in scratch memory, and the registers that its prologue must save.

use crate::abi::STACK_ALIGNMENT;
use crate::register::Reg;

/// Which lanes of a vector register the prologue saves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SavedLanes {
    All,
    Active,
}

/// All sizes are in bytes, for one lane.
#[derive(Clone, Default)]
pub struct Frame {
    pub size: u32,
    /// The most that any call passes above the stack pointer.
    pub outgoing_size: u32,
    /// The alignment of the most aligned argument that any call passes there.
    pub outgoing_alignment: u32,
    /// How many SGPRs and how many VGPRs hold a shader's results.
    pub result_registers: [u32; 2],
    pub has_calls: bool,
    pub has_dynamic_allocation: bool,
    /// Whether the function's attributes ask for a frame pointer, even if it needs none.
    pub keeps_frame_pointer: bool,
    /// Whether the function has no prologue and no epilogue.
    pub is_naked: bool,
    /// Whether any instruction reaches scratch through the private address space.
    pub is_accessed: bool,
    /// The number of spill slots for SGPRs, and of those for VGPRs that are in scratch.
    pub spilled_sgprs: u32,
    pub spilled_vgprs: u32,
    /// Each callee-saved SGPR that the function changes, with the VGPR and the lane that it is saved in.
    pub saved_sgprs: Vec<(Reg, Reg, u32)>,
    /// Each callee-saved VGPR and AGPR that the function changes, with its offset. It is set when the prologue is made.
    pub saved_vector_registers: Option<Vec<(Reg, u32, SavedLanes)>>,
    /// The physical VGPRs that are reserved for whole-wave values.
    pub whole_wave_vgprs: Vec<Reg>,
    /// The other physical dwords whose inactive lanes the function changes, VGPRs first and in ascending order.
    pub overwritten_in_every_lane: Vec<Reg>,
}

impl Frame {
    /// Whether the function moves the stack pointer.
    pub fn uses_stack_pointer(&self) -> bool {
        self.has_calls || self.has_dynamic_allocation || self.keeps_frame_pointer
    }

    /// The alignment of the stack pointer while the function runs. On entry only the ABI's alignment holds.
    pub fn stack_alignment(&self) -> u32 {
        self.outgoing_alignment.max(STACK_ALIGNMENT)
    }

    /// Adds an object and returns its offset. The size saturates, so that an absurd frame is refused later.
    pub fn allocate(&mut self, bytes: u64, alignment: u64) -> u32 {
        let offset = u64::from(self.size).next_multiple_of(alignment);
        self.size = offset.saturating_add(bytes).min(i32::MAX as u64) as u32;
        offset as u32
    }
}
