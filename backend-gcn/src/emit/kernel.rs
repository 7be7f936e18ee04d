//! A kernel's descriptor and metadata.

use wavesmith_frontend::ir::{Declarations, GlobalId, Metadata, Symbol, Type, address_space};
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_isa::metadata::{Access, AddressSpace, Argument, KernelMetadata, ValueKind};
use wavesmith_isa::{CodeObjectVersion, Features, KernelDescriptor, UserSgprs};
use wavesmith_mc::ASSUMED_DYNAMIC_STACK_BYTES;
use wavesmith_midend::KernelArgument;

use super::Compiled;
use super::globals::symbol_name;
use crate::abi::{Input, KernelInputs};
use crate::program::Program;
use crate::resources::Usage;

/// The hidden arguments that an attribute can rule out.
const OPTIONAL_ARGUMENTS: [(ValueKind, &str); 5] = [
    (ValueKind::HiddenHostcallBuffer, "amdgpu-no-hostcall-ptr"),
    (ValueKind::HiddenMultigridSyncArg, "amdgpu-no-multigrid-sync-arg"),
    (ValueKind::HiddenHeapV1, "amdgpu-no-heap-ptr"),
    (ValueKind::HiddenDefaultQueue, "amdgpu-no-default-queue"),
    (ValueKind::HiddenCompletionAction, "amdgpu-no-completion-action"),
];

const ADDRESS_SPACES: [AddressSpace; 6] = {
    use AddressSpace::*;
    [Generic, Global, Region, Local, Constant, Private]
};

pub struct Kernel {
    pub descriptor: KernelDescriptor,
    pub metadata: KernelMetadata,
}

pub fn printf_formats(module: &Declarations) -> Option<Vec<String>> {
    let nodes = module.find_named_metadata("llvm.printf.fmts");
    let format = |&node: &Metadata| Some(module.metadata_string(*module.metadata_operands(node).first()?)?.to_owned());
    (!nodes.is_empty()).then(|| nodes.iter().filter_map(format).collect())
}

impl Kernel {
    pub fn describe(
        program: &Program,
        compiled: &Compiled,
        inputs: &KernelInputs,
        usage: Usage,
        lds_bytes: u32,
    ) -> Result<Kernel> {
        let (module, id, target) = (program.module, compiled.id, &program.target);
        let is_recent = program.version >= CodeObjectVersion::V5;
        let assumed = if usage.has_dynamic_stack && !is_recent { ASSUMED_DYNAMIC_STACK_BYTES } else { 0 };
        let stack_bytes = usage.stack_bytes.saturating_add(assumed).min(i32::MAX as u32).next_multiple_of(4);
        if usage.stack_bytes > target.processor.scratch_limit() {
            let (name, limit) = (module.name(id), target.processor.scratch_limit());
            let message =
                format!("'{name}' needs {stack_bytes} bytes of scratch for a work-item, but the processor has {limit}");
            return Err(Diagnostic::new(module[id].position, message));
        }
        let mut arguments: Vec<Argument> = (0..)
            .zip(&compiled.arguments.arguments)
            .map(|(index, argument)| explicit_argument(module, compiled, index, argument))
            .collect();
        let hidden_bytes = hidden_argument_bytes(program, id, inputs)?;
        add_hidden_arguments(program, id, inputs, hidden_bytes, &mut arguments);
        let explicit_bytes =
            if hidden_bytes > 0 { program.implicit_arguments_offset(id) } else { compiled.arguments.size };

        let preloaded = [
            (inputs.dispatch_pointer, UserSgprs::DISPATCH_PTR),
            (inputs.queue_pointer, UserSgprs::QUEUE_PTR),
            (inputs.arguments_pointer, UserSgprs::KERNARG_SEGMENT_PTR),
            (inputs.dispatch_id, UserSgprs::DISPATCH_ID),
            (inputs.flat_scratch_init, UserSgprs::FLAT_SCRATCH_INIT),
        ];
        let scratch_resource = match target.has(Features::ARCHITECTED_FLAT_SCRATCH) {
            true => UserSgprs::empty(),
            false => UserSgprs::PRIVATE_SEGMENT_BUFFER,
        };
        let vector_registers = target.processor.vector_registers(usage.vgprs, usage.agprs);
        let descriptor = KernelDescriptor {
            accum_offset: if target.has(Features::UNIFIED_REGISTER_FILE) {
                usage.vgprs.max(1).next_multiple_of(4)
            } else {
                0
            },
            preload_length: inputs.preloaded.dwords,
            preload_offset: 0,
            // A split work-group gets no LDS, and the code for that mode is right for a whole one too.
            thread_group_split: program.splits_work_groups(id)
                && lds_bytes == 0
                && !has_dynamic_lds(program, &arguments),
            group_segment_fixed_size: lds_bytes,
            private_segment_fixed_size: stack_bytes,
            kernarg_size: (explicit_bytes + hidden_bytes).next_multiple_of(4),
            entry_offset: 0,
            user_sgprs: preloaded.iter().filter(|row| row.0.is_some()).fold(scratch_resource, |all, row| all | row.1),
            uses_dynamic_stack: usage.has_dynamic_stack,
            workgroup_id: inputs.work_group_ids.map(|id| id.is_some()),
            workgroup_info: false,
            // As in LLVM, scratch is enabled only if there is some: calls alone need none.
            private_segment_wavefront_offset: stack_bytes > 0 || usage.has_dynamic_stack,
            workitem_id: inputs.work_item_ids as u8 - 1,
            next_free_vgpr: vector_registers,
            next_free_sgpr: usage.sgprs,
            reserve_vcc: usage.uses_vcc,
            reserve_flat_scratch: inputs.flat_scratch_init.is_some(),
            float_mode: program.float_mode(id),
            unused_user_sgprs: inputs.unused_user_sgprs,
            instruction_prefetch: KernelDescriptor::prefetch_for(compiled.code.size, target),
            ..KernelDescriptor::before_directives(target)
        };
        let name = symbol_name(module, id).into_owned();
        let language_version = opencl_version(module);
        let is_uniform = module.function_attribute(id, "uniform-work-group-size").is_some_and(|value| value != "false");
        let [max_workgroups_x, max_workgroups_y, max_workgroups_z] = max_work_groups(program, id)?;
        let metadata = KernelMetadata {
            agpr_count: target.has(Features::AGPRS).then_some(usage.agprs),
            arguments,
            cluster_dimensions: cluster_dimensions(program, id),
            device_enqueue_symbol: None,
            group_segment_fixed_size: lds_bytes,
            kernarg_segment_align: (compiled.arguments.align.bytes() as u32).max(if hidden_bytes > 0 { 8 } else { 4 }),
            kernarg_segment_size: descriptor.kernarg_size,
            kind: [("device-init", "init"), ("device-fini", "fini")]
                .iter()
                .find(|row| module.function_attribute(id, row.0).is_some())
                .map(|row| row.1.to_owned()),
            language: language_version.map(|_| "OpenCL C".to_owned()),
            language_version,
            max_flat_workgroup_size: program.max_work_group_size(id),
            max_workgroups_x,
            max_workgroups_y,
            max_workgroups_z,
            symbol: format!("{name}.kd"),
            name,
            private_segment_fixed_size: stack_bytes,
            required_workgroup_size: program.dimensions(id, "reqd_work_group_size"),
            sgpr_count: match target.has(Features::SGPR_INIT_BUG) {
                true => descriptor.allocated_sgprs(target),
                false => usage.sgprs + target.reserved_sgprs(descriptor.reserve_vcc, descriptor.reserve_flat_scratch),
            },
            sgpr_spill_count: compiled.function.frame.spilled_sgprs,
            uniform_work_group_size: (is_recent && is_uniform).then_some(1),
            uses_dynamic_stack: is_recent.then_some(usage.has_dynamic_stack),
            vec_type_hint: vector_type_hint(module, id),
            vgpr_count: vector_registers,
            vgpr_spill_count: compiled.function.frame.spilled_vgprs,
            wavefront_size: target.wave_size(),
            workgroup_processor_mode: (is_recent && target.has(Features::WAVE_MODES))
                .then_some(descriptor.workgroup_processor_mode.into()),
            workgroup_size_hint: program.dimensions(id, "work_group_size_hint"),
        };
        Ok(Kernel { descriptor, metadata })
    }
}

/// Zeros turn clusters off, and 1024 along each axis leaves their size open.
fn cluster_dimensions(program: &Program, kernel: GlobalId) -> Option<[u32; 3]> {
    let dimensions: [u32; 3] = program.numbers(kernel, "amdgpu-cluster-dims").ok()?.try_into().ok()?;
    (program.version >= CodeObjectVersion::V6 && dimensions != [0; 3] && dimensions != [1024; 3]).then_some(dimensions)
}

/// The most work-groups along each axis, where the kernel sets a limit.
fn max_work_groups(program: &Program, kernel: GlobalId) -> Result<[Option<u32>; 3]> {
    const ATTRIBUTE: &str = "amdgpu-max-num-workgroups";
    match program.numbers(kernel, ATTRIBUTE)?[..] {
        [] => Ok([None; 3]),
        [x, y, z] => Ok([x, y, z].map(|most| (most != 0 && most != u32::MAX).then_some(most))),
        _ => {
            let message = format!("the attribute \"{ATTRIBUTE}\" needs three numbers");
            Err(Diagnostic::new(program.module[kernel].position, message))
        }
    }
}

fn attached<'a>(module: &'a Declarations, kernel: GlobalId, kind: &str) -> &'a [Metadata] {
    module.attachment(module[kernel].metadata, module.symbol(kind)).map_or(&[], |node| module.metadata_operands(node))
}

fn opencl_version(module: &Declarations) -> Option<[u32; 2]> {
    let &[major, minor, ..] = module.metadata_operands(*module.find_named_metadata("opencl.ocl.version").first()?)
    else {
        return None;
    };
    Some([module.metadata_int(major)? as u32, module.metadata_int(minor)? as u32])
}

fn vector_type_hint(module: &Declarations, kernel: GlobalId) -> Option<String> {
    let &[example, signed] = attached(module, kernel, "vec_type_hint") else { return None };
    let ty = module.constant_data(module.metadata_constant(example)?).ty;
    let names = [
        (Type::I8, "char"),
        (Type::I16, "short"),
        (Type::I32, "int"),
        (Type::I64, "long"),
        (Type::HALF, "half"),
        (Type::FLOAT, "float"),
        (Type::DOUBLE, "double"),
    ];
    let &(element, name) = names.iter().find(|row| row.0 == module.scalar_type(ty))?;
    let prefix = if module.int_bits(element).is_some() && module.metadata_int(signed)? == 0 { "u" } else { "" };
    Some(format!("{prefix}{name}{}", module.vector_length(ty).map(|length| length.to_string()).unwrap_or_default()))
}

fn explicit_argument(module: &Declarations, compiled: &Compiled, index: usize, layout: &KernelArgument) -> Argument {
    let text = |kind| {
        attached(module, compiled.id, kind)
            .get(index)
            .and_then(|&node| module.metadata_string(node))
            .filter(|text| !text.is_empty())
    };
    let attributes = module.function(compiled.id).attributes.parameter(index);
    let has = |name| module.has_attribute(attributes, module.symbol(name));
    let qualified =
        |word| text("kernel_arg_type_qual").is_some_and(|all| all.split(' ').any(|each| each == word)).then_some(true);
    let space = module.address_space(layout.ty);
    let value_kind = match (text("kernel_arg_base_type").unwrap_or_default(), space) {
        _ if qualified("pipe").is_some() => ValueKind::Pipe,
        (name, _) if name.starts_with("image") && name.ends_with("_t") && name[5..].starts_with(['1', '2', '3']) => {
            ValueKind::Image
        }
        ("sampler_t", _) => ValueKind::Sampler,
        ("queue_t", _) => ValueKind::Queue,
        (_, Some(address_space::LOCAL)) => ValueKind::DynamicSharedPointer,
        (_, Some(_)) => ValueKind::GlobalBuffer,
        (_, None) => ValueKind::ByValue,
    };
    let is_buffer = matches!(value_kind, ValueKind::GlobalBuffer | ValueKind::DynamicSharedPointer);
    let actual_access =
        [("readonly", Access::ReadOnly), ("readnone", Access::ReadOnly), ("writeonly", Access::WriteOnly)];
    let pointee_align = module.int_attribute(attributes, Symbol::ALIGN).unwrap_or(1) as u32;
    Argument {
        access: text("kernel_arg_access_qual").and_then(Access::named),
        actual_access: actual_access
            .iter()
            .find(|row| space.is_some() && has("noalias") && has(row.0))
            .map(|row| row.1),
        address_space: space.filter(|_| is_buffer).and_then(|space| ADDRESS_SPACES.get(space as usize).copied()),
        is_const: qualified("const"),
        is_pipe: qualified("pipe"),
        is_restrict: qualified("restrict"),
        is_volatile: qualified("volatile"),
        name: text("kernel_arg_name").map(str::to_owned).or(compiled.argument_names[index].clone()),
        pointee_align: (value_kind == ValueKind::DynamicSharedPointer).then_some(pointee_align),
        type_name: text("kernel_arg_type").map(str::to_owned),
        ..bare_argument(value_kind, layout.offset, layout.size)
    }
}

fn bare_argument(value_kind: ValueKind, offset: u32, size: u32) -> Argument {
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

fn has_dynamic_lds(program: &Program, arguments: &[Argument]) -> bool {
    program.uses_dynamic_lds || arguments.iter().any(|argument| argument.value_kind == ValueKind::DynamicSharedPointer)
}

fn uses_printf(module: &Declarations) -> bool {
    !module.find_named_metadata("llvm.printf.fmts").is_empty()
}

fn hidden_argument_bytes(program: &Program, kernel: GlobalId, inputs: &KernelInputs) -> Result<u32> {
    let asked = program.numbers(kernel, "amdgpu-implicitarg-num-bytes")?.first().map(|&bytes| bytes.min(1 << 20));
    if !inputs.enabled.contains(Input::ImplicitArguments) {
        return Ok(0);
    }
    // Whoever set the attribute did not know of the arguments that lowering reads.
    let is_read = |kind| match kind {
        ValueKind::HiddenPrivateBase | ValueKind::HiddenSharedBase => inputs.reads_hidden_apertures,
        ValueKind::HiddenPrintfBuffer => uses_printf(program.module),
        _ => false,
    };
    let read = program.version.hidden_arguments().iter().filter(|argument| is_read(argument.kind));
    let asked = asked.unwrap_or(program.version.hidden_argument_bytes());
    Ok(read.map(|argument| argument.offset + argument.size).fold(asked, u32::max))
}

fn add_hidden_arguments(
    program: &Program,
    kernel: GlobalId,
    inputs: &KernelInputs,
    bytes: u32,
    arguments: &mut Vec<Argument>,
) {
    let module = program.module;
    let has_dynamic_lds = has_dynamic_lds(program, arguments);
    let is_wanted = |kind| match kind {
        ValueKind::HiddenPrintfBuffer => uses_printf(module),
        ValueKind::HiddenDynamicLdsSize => has_dynamic_lds,
        ValueKind::HiddenPrivateBase | ValueKind::HiddenSharedBase => !program.target.has(Features::APERTURE_REGISTERS),
        ValueKind::HiddenQueuePtr => inputs.enabled.contains(Input::QueuePointer),
        _ => !OPTIONAL_ARGUMENTS.iter().any(|row| row.0 == kind && module.function_attribute(kernel, row.1).is_some()),
    };
    let start = program.implicit_arguments_offset(kernel);
    let slots = program.version.hidden_arguments().chunk_by(|a, b| a.offset == b.offset);
    for slot in slots.filter(|slot| slot[0].offset + slot[0].size <= bytes) {
        let filler = (program.version == CodeObjectVersion::V4).then_some(ValueKind::HiddenNone);
        let kind = slot.iter().map(|argument| argument.kind).find(|&kind| is_wanted(kind)).or(filler);
        arguments.extend(kind.map(|kind| bare_argument(kind, start + slot[0].offset, slot[0].size)));
    }
}
