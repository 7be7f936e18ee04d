//! Updates each kernel's descriptor and metadata with the registers and stack of the functions that it may call, now
//! that they are known. A kernel that cannot hold them is refused.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use wavesmith_isa::elf::R_AMDGPU_REL64;
use wavesmith_isa::metadata::{Argument, KernelMetadata, ValueKind};
use wavesmith_isa::{CodeObjectVersion, Features, KernelDescriptor, Processor, Target};

use super::graph::{NodeId, ReferenceGraph, RegisterCounts, sort_key};
use super::{Linker, Location, Result};
/// Code object version 4 cannot ask the runtime for a stack, so a kernel that needs one reserves this much, as llc does.
pub const ASSUMED_DYNAMIC_STACK_BYTES: u32 = 16384;

/// The hardware writes the work-item's ids to this many VGPRs, whether or not the code names them.
const ID_VGPRS: u32 = 3;

struct Kernel {
    file: usize,
    metadata: KernelMetadata,
    descriptor: Location,
    entry: Location,
    /// Whether this definition won symbol resolution.
    is_prevailing: bool,
}

/// Updates the descriptors, and gives the metadata of the kernels whose definitions prevail.
pub fn update_resources(linker: &mut Linker) -> Result<Vec<KernelMetadata>> {
    let mut kernels = collect(linker)?;
    let mut entries: Vec<_> = kernels.iter().map(|kernel| sort_key(kernel.entry)).collect();
    entries.sort_unstable();
    let graph = ReferenceGraph::of(linker, &entries);
    let node_of = |kernel: &Kernel| graph.node_at(kernel.entry).filter(|&node| graph.nodes[node].is_kernel);
    let nodes = kernels
        .iter()
        .map(|kernel| node_of(kernel).ok_or_else(|| error_in_kernel(linker, kernel, "has no code of its own")));
    let nodes: Vec<NodeId> = nodes.collect::<Result<_>>()?;
    let kept = kernels.iter().zip(&nodes).filter(|(kernel, _)| kernel.is_prevailing).map(|(_, &node)| node);
    let mut callable = graph.post_order_from(kept);
    callable.retain(|&node| !graph.nodes[node].is_kernel);
    let updater =
        ResourceUpdater { linker, graph: &graph, callable, lds_users: lds_users(linker, &graph, &kernels, &nodes) };
    let mut descriptors = Vec::new();
    for (kernel, &node) in kernels.iter_mut().zip(&nodes).filter(|(kernel, _)| kernel.is_prevailing) {
        let updated =
            updater.update_resources(kernel, node).map_err(|cause| error_in_kernel(linker, kernel, &cause))?;
        descriptors.extend(updated.map(|bytes| (kernel.descriptor, bytes)));
    }
    for ((section, offset), bytes) in descriptors {
        linker.object.sections[section].bytes[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
    }
    Ok(kernels.into_iter().filter(|kernel| kernel.is_prevailing).map(|kernel| kernel.metadata).collect())
}

fn error_in_kernel(linker: &Linker, kernel: &Kernel, cause: &str) -> String {
    format!("the kernel '{}' of {} {cause}", kernel.metadata.name, linker.files[kernel.file].name)
}

/// Lists the kernels of all files. Each one's code is found through the relocation of its descriptor's entry offset.
fn collect(linker: &Linker) -> Result<Vec<Kernel>> {
    let mut entries = FxHashMap::default();
    for (id, section) in &linker.object.sections {
        for relocation in section.relocations.iter().filter(|relocation| relocation.kind == R_AMDGPU_REL64) {
            entries.insert((id, relocation.offset), relocation);
        }
    }
    let mut kernels = Vec::new();
    let mut files_by_name = FxHashMap::default();
    for (index, file) in linker.files.iter().enumerate() {
        let own: FxHashMap<_, _> = file.functions.iter().map(|symbol| (symbol.name.as_str(), symbol.place)).collect();
        for (metadata, symbol) in &file.kernels {
            let places = symbol.place.and_then(|(section, offset)| {
                let field = KernelDescriptor::ENTRY_OFFSET_FIELD as u64;
                let relocation = entries.get(&(section, offset + field))?;
                let code = &linker.object.symbols[relocation.symbol];
                // The file's own definition counts here, even if another file's has won the name.
                let (text, start) = own.get(code.name.as_str()).copied().unwrap_or(code.place)?;
                let entry = (text, start.checked_add_signed(relocation.addend)?.checked_sub(field)?);
                let is_whole = linker.object.sections[section].bytes.len() >= offset as usize + KernelDescriptor::SIZE;
                // A descriptor must not outlive the code that it describes.
                let is_paired = !linker.is_prevailing(symbol) || code.place == Some((text, start));
                (is_whole && is_paired).then_some(((section, offset), entry))
            });
            let name = &metadata.name;
            let is_prevailing = linker.is_prevailing(symbol);
            let (descriptor, entry) =
                places.ok_or_else(|| format!("{}: the descriptor of '{name}' does not lead to its code", file.name))?;
            if is_prevailing && let Some(other) = files_by_name.insert(name, &file.name) {
                return Err(format!("'{name}' is defined in both {other} and {}", file.name));
            }
            kernels.push(Kernel { file: index, metadata: metadata.clone(), descriptor, entry, is_prevailing });
        }
    }
    Ok(kernels)
}

/// The functions that may use an LDS variable. If an object does not say which those are, they are all that its kernels
/// with LDS call; LLVM turns any other use into a trap.
fn lds_users(linker: &Linker, graph: &ReferenceGraph, kernels: &[Kernel], nodes: &[NodeId]) -> EntitySet<NodeId> {
    let stated = graph.nodes.iter().filter(|(_, node)| node.facts.is_some_and(|facts| facts.uses_lds));
    let mut users = EntitySet::new();
    users.extend(stated.map(|(id, _)| id));
    for (Kernel { file, metadata, .. }, &node) in kernels.iter().zip(nodes) {
        let has_lds =
            metadata.group_segment_fixed_size > 0 || position_of(metadata, ValueKind::HiddenDynamicLdsSize).is_some();
        if has_lds && linker.files[*file].facts.is_none() && graph.nodes[node].code.makes_calls {
            let is_own_code = |&id: &NodeId| graph.nodes[id].file == *file && graph.nodes[id].code.is_function();
            users.extend(graph.post_order_from([node]).into_iter().filter(is_own_code));
        }
    }
    users
}

/// The index of the kernel's first argument of this kind.
fn position_of(kernel: &KernelMetadata, kind: ValueKind) -> Option<usize> {
    kernel.arguments.iter().position(|argument| argument.value_kind == kind)
}

struct ResourceUpdater<'a> {
    linker: &'a Linker,
    graph: &'a ReferenceGraph,
    /// Every node that some kernel reaches. An indirect call may reach any of them.
    callable: Vec<NodeId>,
    lds_users: EntitySet<NodeId>,
}

impl ResourceUpdater<'_> {
    fn describe(&self, node: NodeId) -> String {
        let node = &self.graph.nodes[node];
        format!("'{}' of {}", node.name, self.linker.files[node.file].name)
    }

    /// Updates a kernel's metadata and gives its new descriptor, unless its compiler saw all that it calls.
    fn update_resources(
        &self,
        kernel: &mut Kernel,
        kernel_node: NodeId,
    ) -> Result<Option<[u8; KernelDescriptor::SIZE]>> {
        let Linker { version, files, .. } = self.linker;
        let nodes = &self.graph.nodes;
        let is_joined = files[kernel.file].is_joined;
        if !nodes[kernel_node].code.makes_calls {
            return Ok(None);
        }
        let metadata = &mut kernel.metadata;
        // Version 4 shows that calls are unknown only by the stack that it reserves for them.
        let has_unknown_calls = match version {
            CodeObjectVersion::V4 => metadata.private_segment_fixed_size >= ASSUMED_DYNAMIC_STACK_BYTES,
            _ => metadata.uses_dynamic_stack == Some(true),
        };
        let mut reached = self.graph.post_order_from([kernel_node]);
        // A lone object needs no update, unless a part without metadata has been joined to it and needs more registers.
        let has_too_few = |&id: &NodeId| {
            let RegisterCounts { sgprs, vgprs, agprs } = nodes[id].code.registers;
            sgprs > metadata.sgpr_count || vgprs > metadata.vgpr_count || agprs > metadata.agpr_count.unwrap_or(0)
        };
        if files.len() == 1 && !is_joined && !(has_unknown_calls && reached.iter().any(has_too_few)) {
            return Ok(None);
        }
        if has_unknown_calls {
            // Another kernel may hand over the address of such a function.
            let is_address_taken = |&id: &NodeId| nodes[id].facts.is_some_and(|facts| facts.is_address_taken);
            reached.extend(self.callable.iter().copied().filter(is_address_taken));
        }
        // These are the reached nodes of other objects, and all that they reach in turn. A joined object does not say
        // which of its parts a function came from, so any may be from another.
        let is_elsewhere = |id: NodeId| nodes[id].file != kernel.file || is_joined && id != kernel_node;
        let elsewhere = self.graph.post_order_from(reached.into_iter().filter(|&id| is_elsewhere(id)));
        if !has_unknown_calls && !elsewhere.iter().any(|&id| nodes[id].code.is_function()) {
            return Ok(None);
        }
        // In a joined object, a kernel whose compiler knew all its callees has them in its own part. Where the object
        // does not state a function's use of LDS, only the calls out of the whole object are checked.
        let is_cleared = |id: NodeId| {
            is_joined && nodes[id].file == kernel.file && (!has_unknown_calls || nodes[id].facts.is_none())
        };
        if let Some(&user) = elsewhere.iter().find(|&&id| self.lds_users.contains(id) && !is_cleared(id)) {
            return Err(format!(
                "reaches {} by way of another object, and that function may use an LDS variable, which is not supported; link them as IR or source",
                self.describe(user)
            ));
        }
        let (target, mut descriptor) = self.read_descriptor(kernel.descriptor)?;
        for &node in elsewhere.iter() {
            self.check_mode(node, &target)?;
        }
        self.update_registers(kernel_node, &target, &mut descriptor, metadata)?;
        self.update_stack(kernel_node, has_unknown_calls, &target, &mut descriptor, metadata)?;
        if elsewhere.iter().any(|&id| files[nodes[id].file].uses_printf) {
            add_printf_buffer(metadata, *version)?;
        }
        Ok(Some(descriptor.to_bytes(&target, *version)))
    }

    /// Reads a descriptor, and gives it with the target in that kernel's mode.
    fn read_descriptor(&self, (section, offset): Location) -> Result<(Target, KernelDescriptor)> {
        let refuse = |cause| format!("has a descriptor that cannot be linked: {cause}");
        let bytes = self.linker.object.sections[section].bytes[offset as usize..].first_chunk();
        let bytes = bytes.ok_or_else(|| refuse("it is cut short"))?;
        let in_mode = |is_wgp_mode| {
            let target = self.linker.target.in_mode(KernelDescriptor::wave_size_in(bytes), is_wgp_mode);
            target.ok_or_else(|| refuse("the processor does not have its wave size"))
        };
        let descriptor = KernelDescriptor::from_bytes(bytes, &in_mode(false)?).map_err(refuse)?;
        let splits_work_groups = descriptor.thread_group_split;
        Ok((Target { splits_work_groups, ..in_mode(descriptor.workgroup_processor_mode)? }, descriptor))
    }

    /// Checks that a callee is compiled for the kernel's wave size, and for its WGP or threadgroup split mode.
    fn check_mode(&self, id: NodeId, kernel: &Target) -> Result<()> {
        let node = &self.graph.nodes[id];
        let kernel_of_same_file = self.linker.files[node.file].kernels.first().filter(|_| node.code.is_function());
        let stated = node.facts.map(|facts| facts.wave_size.into());
        let wave_size = stated.or(node.code.wave_size).or(kernel_of_same_file.map(|(kernel, _)| kernel.wavefront_size));
        match wave_size {
            Some(size) if size != kernel.wave_size() => Err(format!(
                "is for waves of {}, but reaches {}, which is for waves of {size}",
                kernel.wave_size(),
                self.describe(id)
            )),
            // Code that does not span compute units assumes that its work-group shares one cache.
            _ if node.facts.is_none_or(|facts| facts.spans_compute_units) => Ok(()),
            _ if kernel.processor.is_wgp_mode() => {
                Err(format!("is for WGP mode, but reaches {}, which is for CU mode", self.describe(id)))
            }
            _ if kernel.splits_work_groups => {
                Err(format!("is for threadgroup split mode, but reaches {}, which is not", self.describe(id)))
            }
            _ => Ok(()),
        }
    }

    /// Raises the kernel's register counts to cover every callable node, if its work-group leaves room for that.
    fn update_registers(
        &self,
        kernel_node: NodeId,
        target: &Target,
        descriptor: &mut KernelDescriptor,
        metadata: &mut KernelMetadata,
    ) -> Result<()> {
        let processor = target.processor;
        let all = || self.callable.iter().copied().chain([kernel_node]);
        let registers = |id: NodeId| self.graph.nodes[id].code.registers;
        if let Some((id, word)) = all().find_map(|id| Some((id, self.graph.nodes[id].code.unknown_word?))) {
            return Err(format!("may run {}, whose instruction {word:#010x} is not supported", self.describe(id)));
        }
        let needed = all()
            .map(registers)
            .fold(RegisterCounts { vgprs: ID_VGPRS, ..RegisterCounts::default() }, RegisterCounts::max);
        let vector = processor.vector_registers(needed.vgprs, needed.agprs);
        let scalar = metadata.sgpr_count.max(needed.sgprs + target.max_reserved_sgprs());
        let group_size = metadata.max_flat_workgroup_size;
        let waves = group_size.div_ceil(target.wave_size()).div_ceil(processor.simds_per_compute_unit);
        let too_many = |kind, count, most, largest_user: Option<NodeId>| {
            Err(format!(
                "may call {}, and so needs {count} {kind} registers, but its work-group of {group_size} leaves it {most}; compile both for one amdgpu-flat-work-group-size, or link them as IR or source",
                self.describe(largest_user.unwrap_or(kernel_node))
            ))
        };
        if vector > processor.max_vgprs_at(waves) {
            let largest_user = all().max_by_key(|&id| registers(id).vgprs + registers(id).agprs);
            return too_many("vector", vector, processor.max_vgprs_at(waves), largest_user);
        }
        let fixed = target.has(Features::SGPR_INIT_BUG).then_some(Processor::SGPRS_WITH_INIT_BUG);
        if let Some(most) = fixed.or(processor.max_sgprs_at(waves)).filter(|&most| scalar > most) {
            return too_many("scalar", scalar, most, all().max_by_key(|&id| registers(id).sgprs));
        }
        descriptor.next_free_vgpr = vector;
        metadata.vgpr_count = vector;
        metadata.sgpr_count = scalar;
        metadata.agpr_count = target.has(Features::AGPRS).then_some(needed.agprs);
        if target.has(Features::UNIFIED_REGISTER_FILE) {
            descriptor.accum_offset = needed.vgprs.next_multiple_of(4);
        }
        descriptor.reserve_vcc = true;
        descriptor.reserve_flat_scratch = true;
        descriptor.next_free_sgpr = scalar - target.max_reserved_sgprs();
        descriptor.check(target).map_err(|cause| format!("has a descriptor that cannot be linked: {cause}"))
    }

    /// Adds the frames whose sizes the objects state. Other frames are not known, so the runtime is asked for a dynamic
    /// stack too.
    fn update_stack(
        &self,
        kernel_node: NodeId,
        has_unknown_calls: bool,
        target: &Target,
        descriptor: &mut KernelDescriptor,
        metadata: &mut KernelMetadata,
    ) -> Result<()> {
        let has_dynamic_stack_flag = self.linker.version >= CodeObjectVersion::V5;
        let assumed = if has_dynamic_stack_flag || has_unknown_calls { 0 } else { ASSUMED_DYNAMIC_STACK_BYTES };
        let bytes = descriptor
            .private_segment_fixed_size
            .saturating_add(assumed)
            .saturating_add(self.graph.stack_needed_from(kernel_node));
        let limit = target.processor.scratch_limit();
        if bytes > limit {
            return Err(format!("needs {bytes} bytes of scratch for a work-item, but the processor has {limit}"));
        }
        let bytes = bytes.next_multiple_of(4);
        descriptor.private_segment_fixed_size = bytes;
        metadata.private_segment_fixed_size = bytes;
        descriptor.private_segment_wavefront_offset = true;
        descriptor.uses_dynamic_stack = true;
        metadata.uses_dynamic_stack = has_dynamic_stack_flag.then_some(true);
        Ok(())
    }
}

/// Adds the hidden argument for the `printf` buffer. A compiler lists it only if its own module prints, but always
/// leaves room for it.
fn add_printf_buffer(kernel: &mut KernelMetadata, version: CodeObjectVersion) -> Result<()> {
    let layout = version.hidden_arguments();
    let first = position_of(kernel, layout[0].kind).map(|index| kernel.arguments[index].offset);
    let slot = layout.iter().find(|slot| slot.kind == ValueKind::HiddenPrintfBuffer);
    // A kernel with no hidden arguments has promised that nothing reads them.
    let (Some(first), Some(slot), None) = (first, slot, position_of(kernel, ValueKind::HiddenPrintfBuffer)) else {
        return Ok(());
    };
    let offset = first.saturating_add(slot.offset);
    kernel.arguments.retain(|argument| argument.offset != offset || argument.value_kind != ValueKind::HiddenNone);
    let is_taken = kernel.arguments.iter().any(|argument| argument.offset == offset);
    if is_taken || offset.saturating_add(slot.size) > kernel.kernarg_segment_size {
        return Err("calls into an object that prints, but has no room for the printf buffer; link it as IR or source"
            .to_owned());
    }
    let index = kernel.arguments.partition_point(|argument| argument.offset < offset);
    kernel.arguments.insert(index, Argument { offset, size: slot.size, value_kind: slot.kind, ..Argument::default() });
    Ok(())
}
