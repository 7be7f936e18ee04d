//! Describes a kernel's argument segment for its metadata: the explicit arguments, and then the hidden ones.
//!
//! The runtime fills in only the hidden arguments that the metadata lists, so each that the code may read is listed.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Declarations, GlobalId, Metadata, Symbol, address_space};
use wavesmith_isa::metadata::{Access, AddressSpace, Argument, ValueKind};
use wavesmith_isa::{CodeObjectVersion, Features};

use super::compiled::CompiledFunction;
use crate::abi::{HIDDEN_ARGUMENT_ALIGNMENT, Input, KernelInputs};
use crate::program::Program;

/// The named metadata that lists the format strings of `printf`.
pub const PRINTF_FORMATS: &str = "llvm.printf.fmts";

/// The least alignment of the segment, of which its size is also a multiple.
const SEGMENT_ALIGNMENT: u32 = 4;

/// An attribute that asks for more bytes of hidden arguments gets this many, so that no sum overflows.
const MAX_HIDDEN_BYTES: u32 = 1 << 20;

/// The address spaces of the metadata, by their numbers in the IR.
const ADDRESS_SPACES: [AddressSpace; 6] = {
    use AddressSpace::*;
    [Generic, Global, Region, Local, Constant, Private]
};

pub struct ArgumentSegment {
    pub arguments: Vec<Argument>,
    pub size: u32,
    pub alignment: u32,
    /// Whether the kernel may have LDS whose size is set at launch, through a variable or through an argument.
    pub has_dynamic_lds: bool,
}

impl ArgumentSegment {
    pub fn of(program: &Program, kernel: &CompiledFunction, inputs: &KernelInputs) -> Result<ArgumentSegment> {
        let explicit = &kernel.arguments;
        let arguments: Vec<Argument> =
            (0..explicit.arguments.len()).map(|index| explicit_argument(program.module, kernel, index)).collect();
        let has_lds_argument = arguments.iter().any(|argument| argument.value_kind == ValueKind::DynamicSharedPointer);
        let mut segment = ArgumentSegment {
            arguments,
            size: explicit.size,
            alignment: (explicit.align.bytes() as u32).max(SEGMENT_ALIGNMENT),
            has_dynamic_lds: program.uses_dynamic_lds || has_lds_argument,
        };
        let hidden_bytes = hidden_argument_bytes(program, kernel.id, inputs)?;
        if hidden_bytes > 0 {
            segment.add_hidden_arguments(program, kernel.id, inputs, hidden_bytes);
        }
        segment.size = segment.size.next_multiple_of(SEGMENT_ALIGNMENT);
        Ok(segment)
    }

    /// Adds those of the first `bytes` of hidden arguments that the kernel may use.
    fn add_hidden_arguments(&mut self, program: &Program, kernel: GlobalId, inputs: &KernelInputs, bytes: u32) {
        let lacks_attribute = |name| program.module.function_attribute(kernel, name).is_none();
        let is_wanted = |kind: &ValueKind| match kind {
            ValueKind::HiddenPrintfBuffer => uses_printf(program.module),
            ValueKind::HiddenDynamicLdsSize => {
                self.has_dynamic_lds && lacks_attribute(wavesmith_midend::NO_DYNAMIC_LDS_SIZE)
            }
            ValueKind::HiddenPrivateBase | ValueKind::HiddenSharedBase => {
                !program.target.has(Features::APERTURE_REGISTERS)
            }
            ValueKind::HiddenQueuePtr => inputs.enabled.contains(Input::QueuePointer),
            ValueKind::HiddenHostcallBuffer => lacks_attribute("amdgpu-no-hostcall-ptr"),
            ValueKind::HiddenMultigridSyncArg => lacks_attribute("amdgpu-no-multigrid-sync-arg"),
            ValueKind::HiddenHeapV1 => lacks_attribute("amdgpu-no-heap-ptr"),
            ValueKind::HiddenDefaultQueue => lacks_attribute("amdgpu-no-default-queue"),
            ValueKind::HiddenCompletionAction => lacks_attribute("amdgpu-no-completion-action"),
            _ => true,
        };
        // Version 4 lists a slot even if it is unused.
        let unused_kind = (program.version == CodeObjectVersion::V4).then_some(ValueKind::HiddenNone);
        let start = program.implicit_arguments_offset(kernel);
        // Where several kinds share a slot, it goes to the first that is wanted.
        for candidates in program.version.hidden_arguments().chunk_by(|one, next| one.offset == next.offset) {
            let slot = &candidates[0];
            let kind = candidates.iter().map(|candidate| candidate.kind).find(is_wanted).or(unused_kind);
            if let Some(kind) = kind.filter(|_| slot.offset + slot.size <= bytes) {
                self.arguments.push(plain_argument(kind, start + slot.offset, slot.size));
            }
        }
        self.size = start + bytes;
        self.alignment = self.alignment.max(HIDDEN_ARGUMENT_ALIGNMENT);
    }
}

/// The operands of the node that is attached to a kernel under this name. There are none if it has no such node.
pub fn attached_operands<'a>(module: &'a Declarations, kernel: GlobalId, kind: &str) -> &'a [Metadata] {
    module.attachment(module[kernel].metadata, module.symbol(kind)).map_or(&[], |node| module.metadata_operands(node))
}

fn uses_printf(module: &Declarations) -> bool {
    !module.find_named_metadata(PRINTF_FORMATS).is_empty()
}

/// How many bytes of hidden arguments the kernel gets.
fn hidden_argument_bytes(program: &Program, kernel: GlobalId, inputs: &KernelInputs) -> Result<u32> {
    let requested = program.attribute_numbers(kernel, "amdgpu-implicitarg-num-bytes")?.first().copied();
    if !inputs.enabled.contains(Input::ImplicitArguments) {
        return Ok(0);
    }
    let mut bytes = requested.map_or(program.version.hidden_argument_bytes(), |bytes| bytes.min(MAX_HIDDEN_BYTES));
    // Whoever set the attribute did not know of the hidden arguments that our lowering reads.
    for argument in program.version.hidden_arguments() {
        let is_read_by_lowering = match argument.kind {
            ValueKind::HiddenPrivateBase | ValueKind::HiddenSharedBase => inputs.reads_hidden_apertures,
            ValueKind::HiddenPrintfBuffer => uses_printf(program.module),
            _ => false,
        };
        if is_read_by_lowering {
            bytes = bytes.max(argument.offset + argument.size);
        }
    }
    Ok(bytes)
}

/// Describes an explicit argument from its type, its attributes and the `!kernel_arg_*` nodes of OpenCL C.
fn explicit_argument(module: &Declarations, kernel: &CompiledFunction, index: usize) -> Argument {
    let layout = &kernel.arguments.arguments[index];
    let opencl_info = |kind| {
        let node = *attached_operands(module, kernel.id, kind).get(index)?;
        module.metadata_string(node).filter(|text| !text.is_empty())
    };
    let qualifiers = opencl_info("kernel_arg_type_qual").unwrap_or_default();
    let has_qualifier = |word| qualifiers.split(' ').any(|qualifier| qualifier == word);
    let attributes = module.function(kernel.id).attributes.parameter(index);
    let has_attribute = |name| module.has_attribute(attributes, module.symbol(name));
    let space = module.address_space(layout.ty);

    let value_kind = match (opencl_info("kernel_arg_base_type").unwrap_or_default(), space) {
        _ if has_qualifier("pipe") => ValueKind::Pipe,
        (name, _) if is_image_type(name) => ValueKind::Image,
        ("sampler_t", _) => ValueKind::Sampler,
        ("queue_t", _) => ValueKind::Queue,
        (_, Some(address_space::LOCAL)) => ValueKind::DynamicSharedPointer,
        (_, Some(_)) => ValueKind::GlobalBuffer,
        (_, None) => ValueKind::ByValue,
    };
    // Without `noalias`, the memory may also be accessed through another argument.
    let actual_access = if space.is_none() || !has_attribute("noalias") {
        None
    } else if has_attribute("readonly") || has_attribute("readnone") {
        Some(Access::ReadOnly)
    } else {
        has_attribute("writeonly").then_some(Access::WriteOnly)
    };
    let is_buffer = matches!(value_kind, ValueKind::GlobalBuffer | ValueKind::DynamicSharedPointer);
    let pointee_align = module.int_attribute(attributes, Symbol::ALIGN).unwrap_or(1) as u32;
    Argument {
        access: opencl_info("kernel_arg_access_qual").and_then(Access::named),
        actual_access,
        address_space: space.filter(|_| is_buffer).and_then(|space| ADDRESS_SPACES.get(space as usize).copied()),
        is_const: has_qualifier("const").then_some(true),
        is_pipe: has_qualifier("pipe").then_some(true),
        is_restrict: has_qualifier("restrict").then_some(true),
        is_volatile: has_qualifier("volatile").then_some(true),
        name: opencl_info("kernel_arg_name").map(str::to_owned).or_else(|| kernel.argument_names[index].clone()),
        pointee_align: (value_kind == ValueKind::DynamicSharedPointer).then_some(pointee_align),
        type_name: opencl_info("kernel_arg_type").map(str::to_owned),
        ..plain_argument(value_kind, layout.offset, layout.size)
    }
}

/// Whether this is the name of one of OpenCL C's image types, such as `image2d_array_t`.
fn is_image_type(name: &str) -> bool {
    name.strip_prefix("image").is_some_and(|rest| rest.starts_with(['1', '2', '3']) && rest.ends_with("_t"))
}

/// An argument with none of the optional fields.
fn plain_argument(value_kind: ValueKind, offset: u32, size: u32) -> Argument {
    Argument {
        access: None,
        actual_access: None,
        address_space: None,
        is_const: None,
        is_pipe: None,
        is_restrict: None,
        is_volatile: None,
        name: None,
        offset,
        pointee_align: None,
        size,
        type_name: None,
        value_kind,
    }
}
