//! Builds a kernel's descriptor, which the hardware reads, and its metadata, which the runtime reads.
//!
//! It needs the kernel's resources summed over all that it calls. Each field is what LLVM would write for the same
//! attributes and resources. A kernel that needs more scratch than the processor has is refused.

use wavesmith_frontend::ir::{Declarations, GlobalId, Metadata, Type};
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_isa::metadata::KernelMetadata;
use wavesmith_isa::{CodeObjectVersion, Features, KernelDescriptor, UserSgprs};
use wavesmith_mc::{ASSUMED_DYNAMIC_STACK_BYTES, System};

use super::compiled::CompiledFunction;
use super::kernel_arguments::{ArgumentSegment, PRINTF_FORMATS, attached_operands};
use super::symbols::symbol_name;
use crate::abi::KernelInputs;
use crate::program::Program;
use crate::resources::ResourceUsage;

/// In a unified register file, the AGPRs start at a multiple of this.
const ACCUM_OFFSET_GRANULE: u32 = 4;

pub struct Kernel {
    pub descriptor: KernelDescriptor,
    pub metadata: KernelMetadata,
}

impl Kernel {
    /// Describes a kernel that uses these resources together with its callees, and has `lds_bytes` of static LDS.
    pub fn describe(
        program: &Program,
        compiled: &CompiledFunction,
        inputs: &KernelInputs,
        usage: ResourceUsage,
        lds_bytes: u32,
    ) -> Result<Kernel> {
        let (id, target) = (compiled.id, &program.target);
        let scratch_bytes = scratch_bytes(program, id, usage)?;
        let arguments = ArgumentSegment::of(program, compiled, inputs)?;
        let has_unified_file = target.has(Features::UNIFIED_REGISTER_FILE);
        let descriptor = KernelDescriptor {
            accum_offset: if has_unified_file { usage.vgprs.max(1).next_multiple_of(ACCUM_OFFSET_GRANULE) } else { 0 },
            preload_length: inputs.preloaded.dwords,
            preload_offset: 0,
            // A split work-group gets no LDS. The code for that mode is also right for a work-group that is not split.
            thread_group_split: program.splits_work_groups(id) && lds_bytes == 0 && !arguments.has_dynamic_lds,
            group_segment_fixed_size: lds_bytes,
            private_segment_fixed_size: scratch_bytes,
            kernarg_size: arguments.size,
            entry_offset: 0,
            user_sgprs: user_sgprs(inputs, program),
            uses_dynamic_stack: usage.has_dynamic_stack,
            workgroup_id: inputs.work_group_ids.map(|id| id.is_some()),
            workgroup_info: false,
            // As in LLVM, scratch is enabled only if there is some: calls alone need none.
            private_segment_wavefront_offset: scratch_bytes > 0 || usage.has_dynamic_stack,
            // The field names the highest enabled axis, from 0 for x.
            workitem_id: inputs.work_item_ids as u8 - 1,
            next_free_vgpr: target.processor.vector_registers(usage.vgprs, usage.agprs),
            next_free_sgpr: usage.sgprs,
            reserve_vcc: usage.uses_vcc,
            reserve_flat_scratch: inputs.flat_scratch_init.is_some(),
            float_mode: program.float_mode(id),
            unused_user_sgprs: inputs.unused_user_sgprs,
            instruction_prefetch: KernelDescriptor::prefetch_for(compiled.code.size, target),
            ..KernelDescriptor::before_directives(target)
        };
        let metadata = metadata(program, compiled, usage, &descriptor, arguments)?;
        Ok(Kernel { descriptor, metadata })
    }
}

/// The scratch that the kernel asks for, in bytes for each work-item.
fn scratch_bytes(program: &Program, kernel: GlobalId, usage: ResourceUsage) -> Result<u32> {
    // From version 5 on, the runtime adds room for a dynamic stack itself.
    let must_guess = usage.has_dynamic_stack && program.version < CodeObjectVersion::V5;
    let dynamic_bytes =
        if must_guess { program.output.assumed_stack_bytes.unwrap_or(ASSUMED_DYNAMIC_STACK_BYTES) } else { 0 };
    let bytes = usage.stack_bytes.saturating_add(dynamic_bytes).min(i32::MAX as u32).next_multiple_of(4);
    let limit = program.target.processor.scratch_limit();
    if usage.stack_bytes > limit {
        let name = program.module.name(kernel);
        let message = format!("'{name}' needs {bytes} bytes of scratch for a work-item, but the processor has {limit}");
        return Err(Diagnostic::new(program.module[kernel].position, message));
    }
    Ok(bytes)
}

fn user_sgprs(inputs: &KernelInputs, program: &Program) -> UserSgprs {
    let mut enabled = UserSgprs::empty();
    let is_given_resource = !program.target.uses_scratch_instructions() && program.system != System::Pal;
    enabled.set(UserSgprs::PRIVATE_SEGMENT_BUFFER, is_given_resource);
    enabled.set(UserSgprs::DISPATCH_PTR, inputs.dispatch_pointer.is_some());
    enabled.set(UserSgprs::QUEUE_PTR, inputs.queue_pointer.is_some());
    enabled.set(UserSgprs::KERNARG_SEGMENT_PTR, inputs.arguments_pointer.is_some());
    enabled.set(UserSgprs::DISPATCH_ID, inputs.dispatch_id.is_some());
    enabled.set(UserSgprs::FLAT_SCRATCH_INIT, inputs.flat_scratch_init.is_some() && program.system != System::Pal);
    enabled
}

fn metadata(
    program: &Program,
    compiled: &CompiledFunction,
    usage: ResourceUsage,
    descriptor: &KernelDescriptor,
    arguments: ArgumentSegment,
) -> Result<KernelMetadata> {
    let (module, id, target) = (program.module, compiled.id, &program.target);
    let has_v5_fields = program.version >= CodeObjectVersion::V5;
    let name = symbol_name(module, id).into_owned();
    let language_version = opencl_version(module);
    let is_uniform = module.function_attribute(id, "uniform-work-group-size").is_some_and(|value| value != "false");
    let [max_workgroups_x, max_workgroups_y, max_workgroups_z] = max_work_groups(program, id)?;
    let sgpr_count = if target.has(Features::SGPR_INIT_BUG) {
        descriptor.allocated_sgprs(target)
    } else {
        usage.sgprs + target.reserved_sgprs(descriptor.reserve_vcc, descriptor.reserve_flat_scratch)
    };
    Ok(KernelMetadata {
        agpr_count: target.has(Features::AGPRS).then_some(usage.agprs),
        arguments: arguments.arguments,
        cluster_dimensions: cluster_dimensions(program, id),
        device_enqueue_symbol: None,
        group_segment_fixed_size: descriptor.group_segment_fixed_size,
        kernarg_segment_align: arguments.alignment,
        kernarg_segment_size: arguments.size,
        kind: kernel_kind(module, id).map(str::to_owned),
        language: language_version.map(|_| "OpenCL C".to_owned()),
        language_version,
        max_flat_workgroup_size: program.max_work_group_size(id),
        max_workgroups_x,
        max_workgroups_y,
        max_workgroups_z,
        symbol: format!("{name}.kd"),
        name,
        private_segment_fixed_size: descriptor.private_segment_fixed_size,
        required_workgroup_size: program.dimensions(id, "reqd_work_group_size"),
        sgpr_count,
        sgpr_spill_count: compiled.function.frame.spilled_sgprs,
        uniform_work_group_size: (has_v5_fields && is_uniform).then_some(1),
        uses_dynamic_stack: has_v5_fields.then_some(usage.has_dynamic_stack),
        vec_type_hint: vector_type_hint(module, id),
        vgpr_count: descriptor.next_free_vgpr,
        vgpr_spill_count: compiled.function.frame.spilled_vgprs,
        wavefront_size: target.wave_size(),
        workgroup_processor_mode: (has_v5_fields && target.has(Features::WAVE_MODES))
            .then_some(descriptor.workgroup_processor_mode.into()),
        workgroup_size_hint: program.dimensions(id, "work_group_size_hint"),
    })
}

/// The format strings of the module's calls to `printf`, if it has any.
pub fn printf_formats(module: &Declarations) -> Option<Vec<String>> {
    let nodes = module.find_named_metadata(PRINTF_FORMATS);
    let format = |&node: &Metadata| Some(module.metadata_string(*module.metadata_operands(node).first()?)?.to_owned());
    (!nodes.is_empty()).then(|| nodes.iter().filter_map(format).collect())
}

/// The `.kind` of a kernel that the runtime launches when it loads or unloads the code object.
fn kernel_kind(module: &Declarations, kernel: GlobalId) -> Option<&'static str> {
    if module.function_attribute(kernel, "device-init").is_some() {
        Some("init")
    } else {
        module.function_attribute(kernel, "device-fini").map(|_| "fini")
    }
}

/// The size of the kernel's clusters of work-groups, if it fixes one.
fn cluster_dimensions(program: &Program, kernel: GlobalId) -> Option<[u32; 3]> {
    // The attribute has two special values: all 0 for no clusters, and all 1024 for a size that is set at launch.
    const NO_CLUSTERS: [u32; 3] = [0; 3];
    const ANY_SIZE: [u32; 3] = [1024; 3];
    let dimensions: [u32; 3] = program.attribute_numbers(kernel, "amdgpu-cluster-dims").ok()?.try_into().ok()?;
    let is_fixed = dimensions != NO_CLUSTERS && dimensions != ANY_SIZE;
    (program.version >= CodeObjectVersion::V6 && is_fixed).then_some(dimensions)
}

/// The most work-groups along each axis, where the kernel sets a limit.
fn max_work_groups(program: &Program, kernel: GlobalId) -> Result<[Option<u32>; 3]> {
    const ATTRIBUTE: &str = "amdgpu-max-num-workgroups";
    match program.attribute_numbers(kernel, ATTRIBUTE)?[..] {
        [] => Ok([None; 3]),
        [x, y, z] => Ok([x, y, z].map(|limit| (limit != 0 && limit != u32::MAX).then_some(limit))),
        _ => {
            let message = format!("the attribute \"{ATTRIBUTE}\" needs three numbers");
            Err(Diagnostic::new(program.module[kernel].position, message))
        }
    }
}

/// The major and the minor version of OpenCL C that the module was written in, if it says.
fn opencl_version(module: &Declarations) -> Option<[u32; 2]> {
    let node = *module.find_named_metadata("opencl.ocl.version").first()?;
    let &[major, minor, ..] = module.metadata_operands(node) else { return None };
    Some([module.metadata_int(major)? as u32, module.metadata_int(minor)? as u32])
}

/// The OpenCL C name, such as `uint4`, of the type in the kernel's `!vec_type_hint`.
fn vector_type_hint(module: &Declarations, kernel: GlobalId) -> Option<String> {
    let &[value_of_type, is_signed] = attached_operands(module, kernel, "vec_type_hint") else { return None };
    let ty = module.constant_data(module.metadata_constant(value_of_type)?).ty;
    let element = module.scalar_type(ty);
    let name = match element {
        Type::I8 => "char",
        Type::I16 => "short",
        Type::I32 => "int",
        Type::I64 => "long",
        Type::HALF => "half",
        Type::FLOAT => "float",
        Type::DOUBLE => "double",
        _ => return None,
    };
    let is_unsigned = module.int_bits(element).is_some() && module.metadata_int(is_signed)? == 0;
    let prefix = if is_unsigned { "u" } else { "" };
    let length = module.vector_length(ty).map(|length| length.to_string()).unwrap_or_default();
    Some(format!("{prefix}{name}{length}"))
}
