//! The inputs that a function finds in registers when it starts: the dispatch's pointers, the work-group and work-item
//! ids, and preloaded kernel arguments.
//!
//! Each is copied to a virtual register in the entry block. The intrinsics that read inputs, and the calls that pass
//! them on, use those copies.

use crate::builder::{Comparison, Pair, Relation};
use crate::program::Clustering;
use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{self, Align, GlobalId, Value, address_space};
use wavesmith_isa::metadata::ValueKind;
use wavesmith_isa::{Features, HardwareRegister, Opcode, Register};
use wavesmith_mc::System;

use super::Selector;
use super::address::Address;
use super::summary::FunctionSummary;
use crate::abi::{
    self, CallingConvention, INPUTS, Input, InputSet, KernelInputs, PACKED_WORK_ITEM_IDS, WORK_GROUP_IDS,
    WORK_ITEM_ID_BITS, WORK_ITEM_IDS,
};
use crate::builder::{Logic, Part, Parts, Shift, ZERO};
use crate::mir::{Bank, Frame, Function, Inst, Op, Operand, Reg};
use crate::program::Program;

/// The intrinsics that read the four-bit fields of [`abi::CLUSTER_TTMP`], from the lowest.
pub(super) const CLUSTER_FIELDS: [Intrinsic; 7] = [
    Intrinsic::AmdgcnClusterWorkgroupIdX,
    Intrinsic::AmdgcnClusterWorkgroupIdY,
    Intrinsic::AmdgcnClusterWorkgroupIdZ,
    Intrinsic::AmdgcnClusterWorkgroupMaxIdX,
    Intrinsic::AmdgcnClusterWorkgroupMaxIdY,
    Intrinsic::AmdgcnClusterWorkgroupMaxIdZ,
    Intrinsic::AmdgcnClusterWorkgroupMaxFlatId,
];
/// The index of the first of the three fields that hold the greatest place in a cluster along each axis.
const CLUSTER_LIMIT_FIELDS: usize = 3;

// The offsets in `amd_queue_t` of the high halves of the LDS and scratch apertures.
const QUEUE_LDS_APERTURE: i64 = 0x40;
const QUEUE_SCRATCH_APERTURE: i64 = 0x44;

/// The virtual registers to which the function's inputs have been copied.
#[derive(Default)]
pub(super) struct ReceivedInputs {
    /// The register of each [`Input`]. Work-item ids that are packed all have the same one.
    registers: [Option<Reg>; INPUTS.len()],
    kernarg_pointer: Option<Reg>,
    /// The first dwords of the kernel's arguments, which the hardware has loaded already.
    preloaded_arguments: Parts,
    /// The physical registers that have been read so far.
    live_ins: Vec<Reg>,
    pub return_address: Option<Reg>,
    /// The pointer through which a shader finds its scratch under Mesa.
    pub implicit_buffer: Option<Reg>,
    /// The lanes that were on before `llvm.amdgcn.init.whole.wave`, and those that were on before the helpers.
    pub first_exec: Option<Reg>,
    pub live_lanes: Option<Reg>,
}

/// Makes a function with no blocks, but with its calling convention, its register budget and an empty frame.
pub(super) fn empty_function(program: &Program, id: GlobalId, summary: &FunctionSummary) -> Result<Function> {
    let convention = if program.module[id].is_kernel() {
        CallingConvention::Kernel(lay_out_kernel_inputs(program, id, summary))
    } else if program.module.function(id).convention == ir::CallingConvention::AMDGPU_GFX {
        CallingConvention::GraphicsCallable
    } else {
        // A shader gets its convention once its arguments have been laid out.
        CallingConvention::Callable
    };
    let (module, is_callable) = (program.module, !program.module[id].is_entry_point());
    let scratch_resource = match convention.kernel_inputs() {
        Some(inputs) if program.system == System::Pal => {
            abi::place_for_scratch_resource(inputs.wave_offset.first + 1, summary.has_calls)
        }
        _ => abi::SCRATCH_RESOURCE,
    };
    let table_high_half = module.function_attribute(id, "amdgpu-git-ptr-high").and_then(parse_dword);
    let is_naked = is_callable && module.has_attribute(module.function(id).attributes.function, module.symbol("naked"));
    let frame = Frame {
        keeps_frame_pointer: is_callable && !is_naked && module.function_attribute(id, "frame-pointer") == Some("all"),
        is_naked,
        has_calls: summary.has_calls,
        has_dynamic_allocation: summary.has_dynamic_allocation,
        // The cap only keeps the alignment within a `u32`.
        outgoing_alignment: summary.outgoing_alignment.bytes().min(1 << 31) as u32,
        ..Frame::default()
    };
    Ok(Function {
        frame,
        system: program.system,
        scratch_resource,
        table_high_half: table_high_half.filter(|&high| high != u32::MAX),
        module_assembly: program.assembly.clone(),
        ..Function::new(program.target, convention, program.budget(id)?)
    })
}

/// Enables the inputs that a kernel and its callees need, and gives each its registers.
fn lay_out_kernel_inputs(program: &Program, id: GlobalId, summary: &FunctionSummary) -> KernelInputs {
    let mut needs = summary.needs;
    needs.inputs = needs.inputs.union(program.declared_inputs(id));
    if summary.has_calls {
        let may_reach_scratch = program.module.function_attribute(id, "amdgpu-no-flat-scratch-init").is_none();
        needs.flat_scratch |= may_reach_scratch || program.needs_of_callables.flat_scratch;
        needs.hidden_apertures |= program.needs_of_callables.hidden_apertures;
    }
    let has_arguments = summary.reads_kernel_arguments || program.explicit_argument_bytes(id) > 0;
    KernelInputs::lay_out(&program.target, needs, has_arguments, program.preload_ends(id), program.system)
}

/// Reads an attribute's value, which may be hexadecimal.
pub(super) fn parse_dword(text: &str) -> Option<u32> {
    text.strip_prefix("0x").map_or(text.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
}

/// The axis, from 0 for x, of an input that is one of these three ids.
fn axis_among(ids: [Input; 3], input: Input) -> Option<usize> {
    ids.iter().position(|&id| id == input)
}

impl Selector<'_> {
    /// Copies what a physical register holds on entry to a new virtual register.
    pub(super) fn copy_live_in(&mut self, physical: Reg) -> Reg {
        debug_assert!(self.block == self.body.entry());
        if !self.inputs.live_ins.contains(&physical) {
            self.inputs.live_ins.push(physical);
        }
        self.builder.copy_of(physical)
    }

    /// Starts the entry block with the copies of the inputs and the arguments.
    pub(super) fn receive_inputs(&mut self) -> Result<()> {
        let live_in_list = self.builder.function.lists.push(Vec::new());
        self.builder.push(Inst::pseudo(Op::Entry, &[Operand::List(live_in_list)], &[]));
        match self.module[self.function_id].stage() {
            Some(stage) => self.receive_shader_arguments(stage)?,
            None if self.builder.function.convention.is_graphics() => self.receive_arguments()?,
            None => self.receive_compute_inputs()?,
        }
        self.check_graphics_needs()?;
        self.builder.function.lists[live_in_list] = std::mem::take(&mut self.inputs.live_ins);
        Ok(())
    }

    /// Refuses what graphics code could only do with an input that it is not given.
    fn check_graphics_needs(&self) -> Result<()> {
        let function = &self.builder.function;
        let mut needs = self.summary.needs;
        if !function.convention.is_graphics() {
            return Ok(());
        }
        if function.frame.has_calls {
            needs = needs.union(self.program.needs_of_callables);
        }
        if needs.hidden_apertures || needs.flat_scratch && !self.has_feature(Features::ARCHITECTED_FLAT_SCRATCH) {
            return self.unsupported("in graphics code, this cast to a flat pointer");
        }
        let is_lds = |global: &ir::Global| global.address_space == address_space::LOCAL;
        if !function.is_entry_function()
            && self.module.globals.values().any(is_lds)
            && self.program.needs_of_callables.inputs.contains(Input::LdsKernelId)
            && needs.inputs.contains(Input::LdsKernelId)
        {
            return self.unsupported("in graphics code, LDS whose address depends on the shader");
        }
        Ok(())
    }

    fn receive_compute_inputs(&mut self) -> Result<()> {
        self.start_quads();
        let kernel = self.builder.function.kernel_inputs().cloned();
        if let Some(kernel) = &kernel {
            self.inputs.kernarg_pointer = kernel.arguments_pointer.map(|pointer| self.copy_live_in(pointer));
            for dword in kernel.preloaded.each_dword() {
                let copy = self.copy_live_in(dword);
                self.inputs.preloaded_arguments.push(Part::of(copy));
            }
        }

        let needed = self.summary.needs.inputs;
        let provided = kernel.as_ref().map_or(self.program.needed_inputs(self.function_id), |kernel| kernel.enabled);
        assert_eq!(provided.union(needed), provided, "the function reads an input that it is not given");
        let mut packed_ids = None;
        for info in needed.iter() {
            let physical = match &kernel {
                _ if self.ttmp_axis(info.input).is_some() => None,
                Some(kernel) => self.kernel_input_register(kernel, info.input),
                None => Some(info.register),
            };
            let Some(physical) = physical else { continue };
            let copy = if physical.bank == Bank::Vector && self.has_packed_work_item_ids() {
                *packed_ids.get_or_insert_with(|| self.copy_live_in(physical))
            } else {
                self.copy_live_in(physical)
            };
            self.inputs.registers[info.input as usize] = Some(copy);
        }

        if kernel.is_some() {
            // The IR passes have turned each use of a kernel's argument into a load.
            for (index, argument) in self.body.arguments.iter().enumerate() {
                let unused: Parts = smallvec![Part::Undef; self.part_count(argument.ty).unwrap_or(0)];
                self.values.set(Value::argument(index), &unused);
            }
        } else {
            self.receive_arguments()?;
        }
        Ok(())
    }

    /// The register in which the hardware gives a kernel an input, unless the kernel derives that input itself.
    fn kernel_input_register(&self, kernel: &KernelInputs, input: Input) -> Option<Reg> {
        match input {
            Input::DispatchPointer => kernel.dispatch_pointer,
            Input::QueuePointer => kernel.queue_pointer,
            Input::DispatchId => kernel.dispatch_id,
            _ if let Some(axis) = axis_among(WORK_GROUP_IDS, input) => kernel.work_group_ids[axis],
            _ if let Some(axis) = axis_among(WORK_ITEM_IDS, input) => {
                Some(Reg::vgpr(if self.has_packed_work_item_ids() { 0 } else { axis as u32 }, 1))
            }
            _ => None,
        }
    }

    /// The address of the kernel's arguments. It is null outside a kernel, and in a kernel that has none.
    pub(super) fn kernarg_address(&self) -> Address {
        Address::new_64(self.inputs.kernarg_pointer.map_or([ZERO; 2], Part::pair))
    }

    /// Of the `count` dwords from `address` on, the first ones that are preloaded kernel arguments.
    pub(super) fn preloaded_kernel_arguments(&self, address: Address, count: usize) -> Parts {
        if self.inputs.kernarg_pointer.is_none() || address.base != self.kernarg_address().base {
            return Parts::new();
        }
        self.inputs.preloaded_arguments.iter().skip((address.offset / 4) as usize).take(count).copied().collect()
    }

    /// Whether the three work-item ids share one VGPR, as they always do in a callable function.
    fn has_packed_work_item_ids(&self) -> bool {
        !self.builder.function.is_entry_function() || self.has_feature(Features::PACKED_WORK_ITEM_IDS)
    }

    /// The copy of an input, unless the input has no register of its own.
    fn input_register(&self, input: Input) -> Option<Reg> {
        // An input that the summary has missed would be whatever its register happens to hold.
        assert!(self.summary.needs.inputs.contains(input), "{input:?} is read, but was not enabled");
        self.inputs.registers[input as usize]
    }

    /// The address in an input that is a pointer.
    pub(super) fn input_address(&self, input: Input) -> Address {
        if let Some(pointer) = self.input_register(input) {
            return Address::new_64(Part::pair(pointer));
        }
        let follows_kernargs = self.builder.function.is_entry_function() && input == Input::ImplicitArguments;
        assert!(follows_kernargs, "only a kernel's implicit arguments have no pointer of their own");
        self.kernarg_address().plus(self.program.implicit_arguments_offset(self.function_id).into())
    }

    /// Selects the intrinsic that reads an input.
    pub(super) fn select_input(&mut self, inst: ir::Inst, input: Input) -> Result<Parts> {
        let register = self.input_register(input);
        let is_graphics = self.builder.function.convention.is_graphics();
        Ok(match input {
            Input::DispatchPointer | Input::QueuePointer | Input::ImplicitArguments | Input::DispatchId
                if is_graphics =>
            {
                return self.unsupported("in graphics code, reading the dispatch");
            }
            Input::DispatchPointer | Input::QueuePointer | Input::ImplicitArguments => {
                self.define_address(inst, self.input_address(input))
            }
            Input::LdsKernelId => smallvec![self.lds_kernel_id()],
            _ if let Some(axis) = self.ttmp_axis(input) => smallvec![self.work_group_id_in_ttmp(axis)],
            // As in LLVM, an id that graphics code is not given is poison.
            _ if is_graphics => smallvec![Part::Undef],
            _ if let Some(axis) = axis_among(WORK_ITEM_IDS, input) => smallvec![self.work_item_id(axis)],
            _ => Part::all(register.expect("an enabled input has a register")),
        })
    }

    /// The running kernel's row in the table of LDS addresses. A kernel knows its own, and passes it to its callees.
    fn lds_kernel_id(&self) -> Part {
        match self.input_register(Input::LdsKernelId) {
            Some(passed) => Part::of(passed),
            None => Part::Const(wavesmith_midend::lds_kernel_id(self.module, self.function_id).unwrap_or(0)),
        }
    }

    /// The axis of an input that is a work-group id, if the processor keeps those in trap temporaries.
    fn ttmp_axis(&self, input: Input) -> Option<usize> {
        axis_among(WORK_GROUP_IDS, input).filter(|_| self.has_feature(Features::WORK_GROUP_IDS_IN_TTMPS))
    }

    /// A work-group's id. In a cluster, it follows from the cluster's id and the work-group's place there.
    fn work_group_id_in_ttmp(&mut self, axis: usize) -> Part {
        let outer_id = self.cluster_id(axis);
        if !self.has_feature(Features::CLUSTERS) || self.program.clustering(self.function_id) == Clustering::Never {
            return outer_id;
        }
        let (place, greatest) = (self.cluster_field(axis), self.cluster_field(CLUSTER_LIMIT_FIELDS + axis));
        let size = self.builder.add(greatest, Part::Const(1));
        let first = self.builder.multiply(outer_id, size);
        let in_cluster = self.builder.add(first, place);
        if self.program.clustering(self.function_id) == Clustering::Always {
            return in_cluster;
        }
        // Outside a cluster, the trap temporary that holds the place is not set.
        let cluster = self.read_constant_hardware_register(HardwareRegister::CLUSTER_NUMBER);
        let is_alone = self.builder.compare(Comparison::unsigned_32(Relation::EQUAL, cluster, ZERO));
        self.builder.select_dword(is_alone, outer_id, in_cluster)
    }

    /// Selects the intrinsic that has this index in [`CLUSTER_FIELDS`].
    pub(super) fn select_cluster_field(&mut self, index: usize) -> Result<Parts> {
        self.require_feature(Features::CLUSTERS, "a work-group's place in its cluster")?;
        Ok(smallvec![self.cluster_field(index)])
    }

    pub(super) fn select_cluster_id(&mut self, axis: usize) -> Result<Parts> {
        self.require_feature(Features::CLUSTERS, "a cluster's id")?;
        Ok(smallvec![self.cluster_id(axis)])
    }

    /// Selects `llvm.amdgcn.cluster.workgroup.flat.id`.
    pub(super) fn select_place_in_cluster(&mut self) -> Result<Parts> {
        self.require_feature(Features::CLUSTERS, "a work-group's place in its cluster")?;
        Ok(smallvec![self.read_constant_hardware_register(HardwareRegister::PLACE_IN_CLUSTER)])
    }

    fn read_constant_hardware_register(&mut self, field: u16) -> Part {
        let result = self.builder.new_register(Bank::Scalar, 1);
        let mut read = Inst::immediate(Opcode::SGetregB32, field);
        read.defs[0] = result.into();
        self.builder.push(read);
        Part::of(result)
    }

    /// One of the four-bit fields of the trap temporary that describes the cluster.
    fn cluster_field(&mut self, index: usize) -> Part {
        let fields = Part::of(self.builder.copy_of(abi::CLUSTER_TTMP));
        let shifted = self.builder.apply_shift(fields.shifted_right(4 * index as u32));
        self.builder.zero_extend(shifted, 4)
    }

    /// The id of the cluster, or without clusters that of the work-group. The x id has a trap temporary of its own. The y
    /// and z ids are the low and the high half of another.
    fn cluster_id(&mut self, axis: usize) -> Part {
        let [x_register, y_and_z_register] = abi::WORK_GROUP_ID_TTMPS;
        let ttmp = Part::of(self.builder.copy_of(if axis == 0 { x_register } else { y_and_z_register }));
        let may_have_z = self.builder.function.kernel_inputs().is_none_or(|kernel| kernel.work_group_ids[2].is_some());
        match axis {
            1 if may_have_z => self.builder.zero_extend(ttmp, 16),
            2 => self.builder.apply_shift(ttmp.shifted_right(16)),
            _ => ttmp,
        }
    }

    fn work_item_id(&mut self, axis: usize) -> Part {
        let greatest_id = self.program.work_group_extent(self.function_id, axis) - 1;
        if greatest_id == 0 {
            return ZERO;
        }
        let Some(register) = self.input_register(WORK_ITEM_IDS[axis]) else { return ZERO };
        let has_only_x_id = self.builder.function.kernel_inputs().is_some_and(|kernel| kernel.work_item_ids == 1);
        let mut id = Part::of(register);
        if self.has_packed_work_item_ids() && !has_only_x_id {
            id = self.builder.zero_extend(id.shifted_right(WORK_ITEM_ID_BITS * axis as u32), WORK_ITEM_ID_BITS);
        }
        self.builder.assume_leading_zeros(id, greatest_id.leading_zeros())
    }

    /// The physical registers in which a callee expects the inputs that it needs, each with its value.
    pub(super) fn inputs_for_callee(&mut self, needed: InputSet) -> Vec<(Reg, Parts)> {
        let mut passed = Vec::new();
        let resource = self.builder.function.scratch_resource;
        if resource != abi::SCRATCH_RESOURCE && abi::scratch_resource_dwords(&self.builder.target) > 0 {
            passed.push((abi::SCRATCH_RESOURCE, Part::all(self.builder.copy_of(resource))));
        }
        let mut packed_ids = None;
        for info in needed.iter() {
            let own_register = self.input_register(info.input);
            match (info.input, axis_among(WORK_ITEM_IDS, info.input)) {
                (input, _) if self.builder.function.convention.is_graphics() && input != Input::LdsKernelId => {}
                (_, Some(_)) if self.has_packed_work_item_ids() => packed_ids = own_register.map(Part::of),
                (_, Some(axis)) => {
                    let id = self.work_item_id(axis);
                    let field = self.builder.shift(Shift::Left, id, Part::Const(WORK_ITEM_ID_BITS * axis as u32));
                    packed_ids = Some(self.builder.logic(Logic::Or, packed_ids.unwrap_or(ZERO), field));
                }
                (Input::ImplicitArguments, _) => {
                    let pointer = self.materialise_address(self.input_address(info.input));
                    passed.push((info.register, pointer[..].into()));
                }
                (Input::LdsKernelId, _) => passed.push((info.register, smallvec![self.lds_kernel_id()])),
                // An input in a trap temporary has no register, since the callee reads it from there too.
                _ => passed.extend(own_register.map(|register| (info.register, Part::all(register)))),
            }
        }
        passed.extend(packed_ids.map(|ids| (PACKED_WORK_ITEM_IDS, smallvec![ids])));
        passed
    }

    /// The flat address of the wave's scratch, if that is the address space and the processor has no aperture for it.
    pub(super) fn flat_scratch_base(&mut self, space: u32) -> Option<Pair> {
        if space != address_space::PRIVATE || !self.has_feature(Features::GLOBAL_SCRATCH) {
            return None;
        }
        Some([0, 1].map(|half| {
            let copy = self.builder.new_register(Bank::Scalar, 1);
            self.builder.emit(
                Opcode::SMovB32,
                &[copy.into()],
                &[Reg::fixed(Register::FLAT_SCRATCH_BASE.part(half, 1)).into()],
            );
            Part::of(copy)
        }))
    }

    /// The aperture of the local or the private address space: the high half of the flat addresses that reach it.
    pub(super) fn aperture(&mut self, space: u32) -> Part {
        let (register, hidden_argument, queue_offset) = match space {
            address_space::LOCAL => (Register::SHARED_BASE, ValueKind::HiddenSharedBase, QUEUE_LDS_APERTURE),
            address_space::PRIVATE => (Register::PRIVATE_BASE, ValueKind::HiddenPrivateBase, QUEUE_SCRATCH_APERTURE),
            _ => unreachable!("no other address space has an aperture"),
        };
        if self.has_feature(Features::APERTURE_REGISTERS) {
            let base = self.builder.new_register(Bank::Scalar, 2);
            self.builder.emit(Opcode::SMovB64, &[base.into()], &[Reg::fixed(register).into()]);
            return Part::pair(base)[1];
        }
        // Newer code object versions pass the apertures as implicit arguments, and older ones have them in the queue.
        let hidden_arguments = self.program.version.hidden_arguments();
        let address = match hidden_arguments.iter().find(|argument| argument.kind == hidden_argument) {
            Some(argument) => self.input_address(Input::ImplicitArguments).plus(argument.offset.into()),
            None => self.input_address(Input::QueuePointer).plus(queue_offset),
        };
        self.load_scalar(address, Align::DWORD, 4)[0]
    }
}
