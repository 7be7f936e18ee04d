//! LLVM's ABI for AMD GPUs: which register holds what when a function starts, and which ones a callee preserves.
//!
//! Our functions and `llc`'s can call each other, so nothing here may change unless it is said to be our own choice.

mod inputs;
mod kernel_inputs;
mod registers;
mod shader_inputs;

pub use inputs::{CLUSTER_IDS, INPUTS, Input, InputSet, Needs, WORK_GROUP_IDS, WORK_ITEM_IDS};
pub use kernel_inputs::KernelInputs;
pub use registers::*;
pub use shader_inputs::*;

/// The immediate of `s_trap` for `llvm.trap`, in the HSA trap handler's ABI.
pub const TRAP: u16 = 2;
/// The immediate of `s_trap` for `llvm.debugtrap`.
pub const DEBUG_TRAP: u16 = 3;
/// The alignment of the stack pointer at a call, in bytes for one lane.
pub const STACK_ALIGNMENT: u32 = 16;
/// A kernel's hidden arguments follow its explicit ones at this alignment.
pub const HIDDEN_ARGUMENT_ALIGNMENT: u32 = 8;

/// How a function is entered, which decides what its registers hold then and what it must preserve.
#[derive(Clone, Debug)]
pub enum CallingConvention {
    /// An HSA kernel. The hardware starts it, with these inputs.
    Kernel(KernelInputs),
    /// LLVM's C convention for AMD GPUs, which `fastcc` and `coldcc` share.
    Callable,
    /// The convention `amdgpu_gfx`, for the functions that shaders call.
    GraphicsCallable,
    /// A shader, or a link of a chain, which is like one in all but who starts it.
    Shader(ShaderInputs),
}

impl CallingConvention {
    /// Whether the hardware starts the function. It then has no caller, so it preserves no register and its frame
    /// starts at offset zero.
    pub fn is_entry_function(&self) -> bool {
        matches!(self, CallingConvention::Kernel(_) | CallingConvention::Shader(_))
    }

    /// Whether other code has run in the wave before, which may have left operations pending.
    pub fn follows_other_code(&self) -> bool {
        !self.is_entry_function() || matches!(self, CallingConvention::Shader(inputs) if inputs.stage.is_chain())
    }

    /// Whether the function is graphics code, which is given no implicit inputs.
    pub fn is_graphics(&self) -> bool {
        matches!(self, CallingConvention::GraphicsCallable | CallingConvention::Shader(_))
    }

    /// Which registers a callable function with this convention preserves.
    pub fn preserved(&self) -> Preserved {
        if self.is_graphics() { Preserved::GRAPHICS } else { Preserved::COMPUTE }
    }

    pub fn kernel_inputs(&self) -> Option<&KernelInputs> {
        match self {
            CallingConvention::Kernel(inputs) => Some(inputs),
            _ => None,
        }
    }
}
