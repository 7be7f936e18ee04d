//! LLVM's ABI for AMD GPUs: which register holds what when a function starts, and which ones a callee preserves.
//!
//! Our functions and `llc`'s can call each other, so nothing here may change unless it is said to be our own choice.

mod inputs;
mod kernel_inputs;
mod registers;

pub use inputs::{CLUSTER_IDS, INPUTS, Input, InputSet, Needs, WORK_GROUP_IDS, WORK_ITEM_IDS};
pub use kernel_inputs::KernelInputs;
pub use registers::*;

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
}

impl CallingConvention {
    /// Whether the hardware starts the function. It then has no caller, so it preserves no register and its frame
    /// starts at offset zero.
    pub fn is_entry_function(&self) -> bool {
        match self {
            CallingConvention::Kernel(_) => true,
            CallingConvention::Callable => false,
        }
    }

    pub fn kernel_inputs(&self) -> Option<&KernelInputs> {
        match self {
            CallingConvention::Kernel(inputs) => Some(inputs),
            CallingConvention::Callable => None,
        }
    }
}
