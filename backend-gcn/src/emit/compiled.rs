//! What is kept of a function once it has been encoded or printed.

use wavesmith_frontend::ir::GlobalId;
use wavesmith_isa::annotations::FunctionAnnotations;
use wavesmith_midend::KernelArgumentLayout;

use crate::abi::Clobbers;
use crate::debug_info::FunctionDebugInfo;
use crate::mir::Function;
use crate::resources::ResourceUsage;

pub struct CompiledFunction {
    pub id: GlobalId,
    /// The machine function without its blocks, which `code` has replaced.
    pub function: Function,
    /// The resources that the function itself uses, without its callees.
    pub usage: ResourceUsage,
    /// The registers that a call to the function may change.
    pub clobbers: Clobbers,
    pub code: FunctionCode,
    /// The layout of a kernel's explicit arguments.
    pub arguments: KernelArgumentLayout,
    /// The name that each argument has in the IR, if it has one.
    pub argument_names: Vec<Option<String>>,
}

/// A function's instructions. Printing fills in `text`, and encoding all the rest.
#[derive(Default)]
pub struct FunctionCode {
    /// The size of the encoded instructions in bytes, which is known in either case.
    pub size: u32,
    pub bytes: Vec<u8>,
    pub references: Vec<SymbolReference>,
    /// The debug information, which is there in either case too, if the module has any.
    pub debug_info: Option<FunctionDebugInfo>,
    pub annotations: FunctionAnnotations,
    pub text: String,
}

/// A relocation in a function's code, against a global of the module.
pub struct SymbolReference {
    /// The offset in bytes from the function's start.
    pub offset: u64,
    /// The relocation's ELF type.
    pub kind: u32,
    pub symbol: GlobalId,
    pub addend: i64,
}
