//! What a function has when it starts: the dispatch's pointers and ids, and its register budget.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, Align, GlobalId, address_space};
use wavesmith_isa::metadata::ValueKind;
use wavesmith_isa::{Features, Opcode, Register};

use super::Selector;
use super::address::Address;
use super::memory::Place;
use super::survey::Survey;
use crate::abi::{
    CallingConvention, INPUTS, Input, InputSet, KernelInputs, PACKED_WORK_ITEM_IDS, WORK_GROUP_IDS, WORK_ITEM_ID_BITS,
    WORK_ITEM_IDS,
};
use crate::builder::{Logic, Pair, Part, Parts, Shift, ZERO};
use crate::mir::{Bank, Frame, Function, Inst, Op, Reg};
use crate::program::Program;

/// Where `amd_queue_t` has the high halves of the LDS and scratch apertures.
const QUEUE_APERTURE_OFFSETS: [i64; 2] = [0x40, 0x44];

#[derive(Default)]
pub struct Inputs {
    /// By [`Input`]. Where work-item ids are packed, each is the one register.
    values: [Option<Reg>; INPUTS.len()],
    arguments_pointer: Option<Reg>,
    /// The dwords of the kernel's arguments that need no load.
    preloaded: Parts,
    /// The physical registers that hold something on entry.
    live: Vec<Reg>,
    /// Where a result too large for registers goes.
    pub result_pointer: Option<Part>,
    pub return_address: Option<Reg>,
}

pub fn empty_function(program: &Program, id: GlobalId, survey: &Survey) -> Result<Function> {
    let kernel = program.module[id].is_kernel().then(|| {
        let has_arguments = survey.reads_kernel_arguments || program.explicit_argument_bytes(id) > 0;
        let mut needs = survey.needs;
        needs.inputs = needs.inputs.union(program.declared_inputs(id));
        if survey.has_calls {
            let may_reach_scratch = program.module.function_attribute(id, "amdgpu-no-flat-scratch-init").is_none();
            needs.flat_scratch |= may_reach_scratch || program.needs_of_callables.flat_scratch;
            needs.hidden_apertures |= program.needs_of_callables.hidden_apertures;
        }
        KernelInputs::lay_out(&program.target, needs, has_arguments, program.preload_ends(id))
    });
    let frame = Frame {
        has_calls: survey.has_calls,
        has_dynamic_allocation: survey.has_dynamic_allocation,
        outgoing_alignment: survey.outgoing_alignment.bytes().min(1 << 31) as u32,
        ..Frame::default()
    };
    let convention = kernel.map_or(CallingConvention::Callable, CallingConvention::Kernel);
    Ok(Function { frame, ..Function::new(program.target, convention, program.budget(id)?) })
}

impl Selector<'_> {
    /// A virtual register with what a physical one holds on entry.
    pub(super) fn live_in(&mut self, physical: Reg) -> Reg {
        if !self.inputs.live.contains(&physical) {
            self.inputs.live.push(physical);
        }
        self.build.copy_of(physical)
    }

    pub(super) fn receive_inputs(&mut self) -> Result<()> {
        let live = self.build.function.lists.push(Vec::new());
        self.build.push(Inst::pseudo(Op::Entry, &[crate::mir::Operand::List(live)], &[]));
        let kernel = self.build.function.kernel_inputs().cloned();
        self.inputs.arguments_pointer =
            kernel.as_ref().and_then(|kernel| kernel.arguments_pointer).map(|reg| self.live_in(reg));
        for dword in kernel.iter().flat_map(|kernel| kernel.preloaded.each_dword()) {
            let copy = self.live_in(dword);
            self.inputs.preloaded.push(Part::of(copy));
        }
        let (mut packed_ids, is_packed) = (None, self.has_packed_ids());
        let needed = self.survey.needs.inputs;
        let provided = kernel.as_ref().map_or(self.program.needed_inputs(self.id), |kernel| kernel.enabled);
        assert_eq!(provided.union(needed), provided, "the function reads an input that it is not given");
        for info in needed.iter() {
            let position = |inputs: [Input; 3]| inputs.iter().position(|&input| input == info.input);
            let physical = match (&kernel, info.input) {
                _ if self.trap_temporary_axis(info.input).is_some() => None,
                (None, _) => Some(info.register),
                (Some(kernel), Input::DispatchPointer) => kernel.dispatch_pointer,
                (Some(kernel), Input::QueuePointer) => kernel.queue_pointer,
                (Some(kernel), Input::DispatchId) => kernel.dispatch_id,
                (Some(kernel), _) => match position(WORK_GROUP_IDS) {
                    Some(axis) => kernel.work_group_ids[axis],
                    None => position(WORK_ITEM_IDS).map(|axis| Reg::vgpr(if is_packed { 0 } else { axis as u32 }, 1)),
                },
            };
            self.inputs.values[info.input as usize] = physical.map(|physical| match physical {
                _ if is_packed && physical.bank == Bank::Vector => {
                    *packed_ids.get_or_insert_with(|| self.live_in(physical))
                }
                _ => self.live_in(physical),
            });
        }
        if kernel.is_some() {
            // The arguments have become loads.
            for argument in &self.body.arguments {
                let unused: Parts = smallvec![Part::Undef; self.part_count(argument.ty).unwrap_or(0)];
                let span = self.store_parts(&unused);
                self.arguments.push(span);
            }
        } else {
            self.inputs.return_address = Some(self.build.copy_of(crate::abi::RETURN_ADDRESS));
            self.receive_arguments()?;
        }
        self.build.function.lists[live] = std::mem::take(&mut self.inputs.live);
        Ok(())
    }

    pub(super) fn kernel_arguments(&self) -> Address {
        Address::wide(self.inputs.arguments_pointer.map_or([ZERO; 2], Part::pair))
    }

    /// As many of `count` dwords from the address on as are preloaded.
    pub(super) fn preloaded_arguments(&self, address: Address, count: usize) -> Parts {
        let is_argument = self.inputs.arguments_pointer.is_some() && address.base == self.kernel_arguments().base;
        let rest = self.inputs.preloaded.iter().skip((address.offset / 4) as usize);
        rest.take(if is_argument { count } else { 0 }).copied().collect()
    }

    fn has_packed_ids(&self) -> bool {
        !self.build.function.is_entry_function() || self.build.target.has(Features::PACKED_WORK_ITEM_IDS)
    }

    /// An input that was not found in the lowered code would hold whatever its register happens to.
    fn assert_is_received(&self, input: Input) {
        assert!(self.survey.needs.inputs.contains(input), "{input:?} is read, but was not enabled");
    }

    pub(super) fn input_address(&self, input: Input) -> Address {
        self.assert_is_received(input);
        match self.inputs.values[input as usize] {
            Some(reg) => Address::wide(Part::pair(reg)),
            None => {
                let is_hidden = self.build.function.is_entry_function() && input == Input::ImplicitArguments;
                assert!(is_hidden, "only a kernel's hidden arguments have no register of their own");
                self.kernel_arguments().plus(self.program.implicit_arguments_offset(self.id).into())
            }
        }
    }

    pub(super) fn input(&mut self, inst: ir::Inst, input: Input) -> Parts {
        self.assert_is_received(input);
        match (input, WORK_ITEM_IDS.iter().position(|&id| id == input)) {
            (_, Some(axis)) => smallvec![self.work_item_id(axis)],
            _ if let Some(axis) = self.trap_temporary_axis(input) => smallvec![self.work_group_id_in_ttmp(axis)],
            (Input::DispatchPointer | Input::QueuePointer | Input::ImplicitArguments, _) => {
                self.define_address(inst, self.input_address(input))
            }
            (Input::LdsKernelId, _) => smallvec![self.lds_kernel_id()],
            _ => Part::all(self.inputs.values[input as usize].expect("an enabled input has a register")),
        }
    }

    fn lds_kernel_id(&self) -> Part {
        let own = || Part::Const(wavesmith_midend::lds_kernel_id(self.module, self.id).unwrap_or(0));
        self.inputs.values[Input::LdsKernelId as usize].map_or_else(own, Part::of)
    }

    /// The axis of a work-group id that every function finds in a trap temporary.
    fn trap_temporary_axis(&self, input: Input) -> Option<usize> {
        WORK_GROUP_IDS
            .iter()
            .position(|&id| id == input)
            .filter(|_| self.build.target.has(Features::WORK_GROUP_IDS_IN_TTMPS))
    }

    fn work_group_id_in_ttmp(&mut self, axis: usize) -> Part {
        let whole = Part::of(self.build.copy_of(crate::abi::WORK_GROUP_ID_TTMPS[axis.min(1)]));
        let lacks_z = self.build.function.kernel_inputs().is_some_and(|kernel| kernel.work_group_ids[2].is_none());
        match axis {
            1 if !lacks_z => self.build.zero_extend(whole, 16),
            2 => self.build.plain(whole.shifted(16)),
            _ => whole,
        }
    }

    fn work_item_id(&mut self, axis: usize) -> Part {
        let greatest = self.program.work_group_extent(self.id, axis) - 1;
        let Some(reg) = self.inputs.values[WORK_ITEM_IDS[axis] as usize].filter(|_| greatest > 0) else { return ZERO };
        let is_alone = self.build.function.kernel_inputs().is_some_and(|kernel| kernel.work_item_ids == 1);
        let id = match self.has_packed_ids() && !is_alone {
            false => Part::of(reg),
            true => self.build.zero_extend(Part::of(reg).shifted(WORK_ITEM_ID_BITS * axis as u32), WORK_ITEM_ID_BITS),
        };
        self.build.with_zeros(id, greatest.leading_zeros())
    }

    /// The registers that hand a callee the inputs that it needs, each with its value.
    pub(super) fn inputs_for_callee(&mut self, needed: InputSet) -> Vec<(Reg, Pair)> {
        let mut passed = Vec::new();
        let mut packed_ids = None;
        for info in needed.iter() {
            self.assert_is_received(info.input);
            let own = self.inputs.values[info.input as usize];
            match WORK_ITEM_IDS.iter().position(|&id| id == info.input) {
                Some(axis) if !self.has_packed_ids() => {
                    let id = self.work_item_id(axis);
                    let field = self.build.shift(Shift::Left, id, Part::Const(WORK_ITEM_ID_BITS * axis as u32));
                    packed_ids = Some(self.build.logic(Logic::Or, packed_ids.unwrap_or(ZERO), field));
                }
                Some(_) => packed_ids = own.map(Part::of),
                None if info.input == Input::ImplicitArguments => {
                    passed.push((info.register, self.pointer_value(self.input_address(info.input))));
                }
                None if info.input == Input::LdsKernelId => {
                    passed.push((info.register, [self.lds_kernel_id(), Part::Undef]));
                }
                None => passed.extend(own.map(|reg| (info.register, Part::pair(reg)))),
            }
        }
        passed.extend(packed_ids.map(|ids| (PACKED_WORK_ITEM_IDS, [ids, Part::Undef])));
        passed
    }

    /// The high half of the flat addresses of LDS or scratch.
    pub(super) fn aperture(&mut self, space: u32) -> Result<Part> {
        let which = usize::from(space == address_space::PRIVATE);
        if self.build.target.has(Features::APERTURE_REGISTERS) {
            let base = self.build.register(Bank::Scalar, 2);
            let source = Reg::fixed([Register::SHARED_BASE, Register::PRIVATE_BASE][which]);
            self.build.emit(Opcode::SMovB64, &[base.into()], &[source.into()]);
            return Ok(Part::pair(base)[1]);
        }
        let kind = [ValueKind::HiddenSharedBase, ValueKind::HiddenPrivateBase][which];
        let address = match self.program.version.hidden_arguments().iter().find(|argument| argument.kind == kind) {
            Some(argument) => self.input_address(Input::ImplicitArguments).plus(argument.offset.into()),
            None => self.input_address(Input::QueuePointer).plus(QUEUE_APERTURE_OFFSETS[which]),
        };
        Ok(self.load_scalar(Place::private(address, Align::DWORD), 4)[0])
    }
}
