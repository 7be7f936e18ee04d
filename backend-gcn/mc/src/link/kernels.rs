//! Fits each kernel's descriptor and metadata to the functions that it may now call, or refuses it.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use wavesmith_isa::elf::R_AMDGPU_REL64;
use wavesmith_isa::metadata::{Argument, KernelMetadata, ValueKind};
use wavesmith_isa::{CodeObjectVersion, Features, KernelDescriptor, Processor, Target};

use super::graph::{Graph, PieceId, Registers, key};
use super::{Place, Result, Whole};
/// Code object version 4 cannot ask the runtime for a stack, so a kernel that needs one reserves this much, as llc does.
pub const ASSUMED_DYNAMIC_STACK_BYTES: u32 = 16384;

/// The hardware writes the work-item's ids to these, whether or not the code names them.
const ID_VGPRS: u32 = 3;

struct Kernel {
    file: usize,
    metadata: KernelMetadata,
    descriptor: Place,
    entry: Place,
    /// False where another file's definition won.
    is_kept: bool,
}

/// The metadata of the kernels that remain.
pub fn fit(whole: &mut Whole) -> Result<Vec<KernelMetadata>> {
    let mut kernels = collect(whole)?;
    let mut entries: Vec<_> = kernels.iter().map(|kernel| key(kernel.entry)).collect();
    entries.sort_unstable();
    let graph = Graph::of(whole, &entries);
    let piece_of = |kernel: &Kernel| graph.piece_at(kernel.entry).filter(|&piece| graph.pieces[piece].is_kernel);
    let pieces =
        kernels.iter().map(|kernel| piece_of(kernel).ok_or_else(|| blame(whole, kernel, "has no code of its own")));
    let pieces: Vec<PieceId> = pieces.collect::<Result<_>>()?;
    let kept = kernels.iter().zip(&pieces).filter(|(kernel, _)| kernel.is_kept).map(|(_, &piece)| piece);
    let mut callable = graph.reached_from(kept);
    callable.retain(|&piece| !graph.pieces[piece].is_kernel);
    let fitter = Fitter { whole, graph: &graph, callable, lds_users: lds_users(whole, &graph, &kernels, &pieces) };
    let mut descriptors = Vec::new();
    for (kernel, &piece) in kernels.iter_mut().zip(&pieces).filter(|(kernel, _)| kernel.is_kept) {
        let fitted = fitter.fit(kernel, piece).map_err(|cause| blame(whole, kernel, &cause))?;
        descriptors.extend(fitted.map(|bytes| (kernel.descriptor, bytes)));
    }
    for ((section, offset), bytes) in descriptors {
        whole.object.sections[section].bytes[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
    }
    Ok(kernels.into_iter().filter(|kernel| kernel.is_kept).map(|kernel| kernel.metadata).collect())
}

fn blame(whole: &Whole, kernel: &Kernel, cause: &str) -> String {
    format!("the kernel '{}' of {} {cause}", kernel.metadata.name, whole.files[kernel.file].name)
}

fn collect(whole: &Whole) -> Result<Vec<Kernel>> {
    let mut entries = FxHashMap::default();
    for (id, section) in &whole.object.sections {
        for relocation in section.relocations.iter().filter(|relocation| relocation.kind == R_AMDGPU_REL64) {
            entries.insert((id, relocation.offset), relocation);
        }
    }
    let (mut kernels, mut files_by_name) = (Vec::new(), FxHashMap::default());
    for (index, file) in whole.files.iter().enumerate() {
        let own: FxHashMap<_, _> = file.functions.iter().map(|symbol| (symbol.name.as_str(), symbol.place)).collect();
        for (metadata, symbol) in &file.kernels {
            let places = symbol.place.and_then(|(section, offset)| {
                let field = KernelDescriptor::ENTRY_OFFSET_FIELD as u64;
                let relocation = entries.get(&(section, offset + field))?;
                let code = &whole.object.symbols[relocation.symbol];
                let (text, start) = own.get(code.name.as_str()).copied().unwrap_or(code.place)?;
                let entry = (text, start.checked_add_signed(relocation.addend)?.checked_sub(field)?);
                let is_whole = whole.object.sections[section].bytes.len() >= offset as usize + KernelDescriptor::SIZE;
                // A descriptor must not outlive the code that it describes.
                let is_paired = !whole.has_kept(symbol) || code.place == Some((text, start));
                (is_whole && is_paired).then_some(((section, offset), entry))
            });
            let (name, is_kept) = (&metadata.name, whole.has_kept(symbol));
            let (descriptor, entry) =
                places.ok_or_else(|| format!("{}: the descriptor of '{name}' does not lead to its code", file.name))?;
            if is_kept && let Some(other) = files_by_name.insert(name, &file.name) {
                return Err(format!("'{name}' is defined in both {other} and {}", file.name));
            }
            kernels.push(Kernel { file: index, metadata: metadata.clone(), descriptor, entry, is_kept });
        }
    }
    Ok(kernels)
}

/// The functions that may use an LDS variable. Where their object does not say, that is all that its kernels with LDS
/// call; LLVM turns any other use into a trap.
fn lds_users(whole: &Whole, graph: &Graph, kernels: &[Kernel], pieces: &[PieceId]) -> EntitySet<PieceId> {
    let stated = graph.pieces.iter().filter(|(_, piece)| piece.facts.is_some_and(|facts| facts.uses_lds));
    let mut users = EntitySet::new();
    users.extend(stated.map(|(id, _)| id));
    for (Kernel { file, metadata, .. }, &piece) in kernels.iter().zip(pieces) {
        let has_lds =
            metadata.group_segment_fixed_size > 0 || position_of(metadata, ValueKind::HiddenDynamicLdsSize).is_some();
        if has_lds && whole.files[*file].facts.is_none() && graph.pieces[piece].code.makes_calls {
            let is_own_code = |&id: &PieceId| graph.pieces[id].file == *file && graph.pieces[id].code.is_function();
            users.extend(graph.reached_from([piece]).into_iter().filter(is_own_code));
        }
    }
    users
}

fn position_of(kernel: &KernelMetadata, kind: ValueKind) -> Option<usize> {
    kernel.arguments.iter().position(|argument| argument.value_kind == kind)
}

struct Fitter<'a> {
    whole: &'a Whole,
    graph: &'a Graph,
    /// What any kernel leads to. A call through a pointer may reach each of these.
    callable: Vec<PieceId>,
    lds_users: EntitySet<PieceId>,
}

impl Fitter<'_> {
    fn describe(&self, piece: PieceId) -> String {
        let piece = &self.graph.pieces[piece];
        format!("'{}' of {}", piece.name, self.whole.files[piece.file].name)
    }

    /// The new descriptor, unless the kernel's compiler saw all that it calls.
    fn fit(&self, kernel: &mut Kernel, own: PieceId) -> Result<Option<[u8; KernelDescriptor::SIZE]>> {
        let (Whole { version, files, .. }, pieces) = (self.whole, &self.graph.pieces);
        if files.len() == 1 || !pieces[own].code.makes_calls {
            return Ok(None);
        }
        let metadata = &mut kernel.metadata;
        // Version 4 shows that calls are unknown only by the stack that it reserves for them.
        let has_unknown_calls = match version {
            CodeObjectVersion::V4 => metadata.private_segment_fixed_size >= ASSUMED_DYNAMIC_STACK_BYTES,
            _ => metadata.uses_dynamic_stack == Some(true),
        };
        let mut reached = self.graph.reached_from([own]);
        if has_unknown_calls {
            // Another kernel may hand over the address of such a function.
            let is_pointee = |&id: &PieceId| pieces[id].facts.is_some_and(|facts| facts.is_address_taken);
            reached.extend(self.callable.iter().copied().filter(is_pointee));
        }
        let elsewhere = self.graph.reached_from(reached.into_iter().filter(|&id| pieces[id].file != kernel.file));
        if !has_unknown_calls && !elsewhere.iter().any(|&id| pieces[id].code.is_function()) {
            return Ok(None);
        }
        if let Some(&user) = elsewhere.iter().find(|&&id| self.lds_users.contains(id)) {
            return Err(format!(
                "reaches {} by way of another object, and that function may use an LDS variable, which is not supported; link them as IR or source",
                self.describe(user)
            ));
        }
        let (target, mut descriptor) = self.read_descriptor(kernel.descriptor)?;
        elsewhere.iter().try_for_each(|&piece| self.check_mode(piece, &target))?;
        self.fit_registers(own, &target, &mut descriptor, metadata)?;
        self.fit_stack(own, has_unknown_calls, &target, &mut descriptor, metadata)?;
        if elsewhere.iter().any(|&id| files[pieces[id].file].uses_printf) {
            add_printf_buffer(metadata, *version)?;
        }
        Ok(Some(descriptor.to_bytes(&target, *version)))
    }

    /// With the target in the kernel's mode.
    fn read_descriptor(&self, (section, offset): Place) -> Result<(Target, KernelDescriptor)> {
        let refuse = |cause| format!("has a descriptor that cannot be linked: {cause}");
        let bytes = self.whole.object.sections[section].bytes[offset as usize..].first_chunk();
        let bytes = bytes.ok_or_else(|| refuse("it is cut short"))?;
        let in_mode = |is_wgp_mode| {
            let target = self.whole.target.in_mode(KernelDescriptor::wave_size_in(bytes), is_wgp_mode);
            target.ok_or_else(|| refuse("the processor does not have its wave size"))
        };
        let descriptor = KernelDescriptor::from_bytes(bytes, &in_mode(false)?).map_err(refuse)?;
        let splits_work_groups = descriptor.thread_group_split;
        Ok((Target { splits_work_groups, ..in_mode(descriptor.workgroup_processor_mode)? }, descriptor))
    }

    fn check_mode(&self, id: PieceId, kernel: &Target) -> Result<()> {
        let piece = &self.graph.pieces[id];
        let beside = self.whole.files[piece.file].kernels.first().filter(|_| piece.code.is_function());
        let stated = piece.facts.map(|facts| facts.wave_size.into());
        let wave_size = stated.or(piece.code.wave_size).or(beside.map(|(kernel, _)| kernel.wavefront_size));
        match wave_size {
            Some(size) if size != kernel.wave_size() => Err(format!(
                "is for waves of {}, but reaches {}, which is for waves of {size}",
                kernel.wave_size(),
                self.describe(id)
            )),
            // Other code takes the work-group to share one cache.
            _ if piece.facts.is_none_or(|facts| facts.spans_compute_units) => Ok(()),
            _ if kernel.processor.is_wgp_mode() => {
                Err(format!("is for WGP mode, but reaches {}, which is for CU mode", self.describe(id)))
            }
            _ if kernel.splits_work_groups => {
                Err(format!("is for threadgroup split mode, but reaches {}, which is not", self.describe(id)))
            }
            _ => Ok(()),
        }
    }

    fn fit_registers(
        &self,
        own: PieceId,
        target: &Target,
        descriptor: &mut KernelDescriptor,
        metadata: &mut KernelMetadata,
    ) -> Result<()> {
        let (processor, all) = (target.processor, || self.callable.iter().copied().chain([own]));
        let registers = |id: PieceId| self.graph.pieces[id].code.registers;
        if let Some((id, word)) = all().find_map(|id| Some((id, self.graph.pieces[id].code.unknown_word?))) {
            return Err(format!("may run {}, whose instruction {word:#010x} is not supported", self.describe(id)));
        }
        let needed = all().map(registers).fold(Registers { vgprs: ID_VGPRS, ..Registers::default() }, Registers::max);
        let vector = processor.vector_registers(needed.vgprs, needed.agprs);
        let scalar = metadata.sgpr_count.max(needed.sgprs + target.reserved_sgprs(true, true));
        let group_size = metadata.max_flat_workgroup_size;
        let waves = group_size.div_ceil(target.wave_size()).div_ceil(processor.simds_per_compute_unit);
        let too_many = |kind, count, most, hungriest: Option<PieceId>| {
            Err(format!(
                "may call {}, and so needs {count} {kind} registers, but its work-group of {group_size} leaves it {most}; compile both for one amdgpu-flat-work-group-size, or link them as IR or source",
                self.describe(hungriest.unwrap_or(own))
            ))
        };
        if vector > processor.max_vgprs_at(waves) {
            let hungriest = all().max_by_key(|&id| registers(id).vgprs + registers(id).agprs);
            return too_many("vector", vector, processor.max_vgprs_at(waves), hungriest);
        }
        let fixed = target.has(Features::SGPR_INIT_BUG).then_some(Processor::SGPRS_WITH_INIT_BUG);
        if let Some(most) = fixed.or(processor.max_sgprs_at(waves)).filter(|&most| scalar > most) {
            return too_many("scalar", scalar, most, all().max_by_key(|&id| registers(id).sgprs));
        }
        (descriptor.next_free_vgpr, metadata.vgpr_count, metadata.sgpr_count) = (vector, vector, scalar);
        metadata.agpr_count = target.has(Features::AGPRS).then_some(needed.agprs);
        if target.has(Features::UNIFIED_REGISTER_FILE) {
            descriptor.accum_offset = needed.vgprs.next_multiple_of(4);
        }
        (descriptor.reserve_vcc, descriptor.reserve_flat_scratch) = (true, true);
        descriptor.next_free_sgpr = scalar - target.reserved_sgprs(true, true);
        descriptor.check(target).map_err(|cause| format!("has a descriptor that cannot be linked: {cause}"))
    }

    /// Adds the frames that objects state. Others are not known, so the runtime is asked for a stack too.
    fn fit_stack(
        &self,
        own: PieceId,
        has_unknown_calls: bool,
        target: &Target,
        descriptor: &mut KernelDescriptor,
        metadata: &mut KernelMetadata,
    ) -> Result<()> {
        let is_recent = self.whole.version >= CodeObjectVersion::V5;
        let assumed = if is_recent || has_unknown_calls { 0 } else { ASSUMED_DYNAMIC_STACK_BYTES };
        let bytes =
            descriptor.private_segment_fixed_size.saturating_add(assumed).saturating_add(self.graph.stack_below(own));
        let limit = target.processor.scratch_limit();
        if bytes > limit {
            return Err(format!("needs {bytes} bytes of scratch for a work-item, but the processor has {limit}"));
        }
        let bytes = bytes.next_multiple_of(4);
        (descriptor.private_segment_fixed_size, metadata.private_segment_fixed_size) = (bytes, bytes);
        (descriptor.private_segment_wavefront_offset, descriptor.uses_dynamic_stack) = (true, true);
        metadata.uses_dynamic_stack = is_recent.then_some(true);
        Ok(())
    }
}

/// A compiler lists the buffer only where its own module prints, though it leaves room for it.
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
