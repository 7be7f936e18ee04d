//! Calls, tail calls and returns, and the arguments that a callable function receives. `arguments` has the convention.
//!
//! Values cross a call in physical registers, which are copied to and from virtual ones right next to it. The callee's
//! address must be in SGPRs, so a call through a divergent pointer is put in a waterfall loop.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    self, Align, CallInfo, CallSite, CallingConvention, GlobalId, Instruction, Symbol, TailKind, Value,
};
use wavesmith_isa::Opcode;

use super::Selector;
use super::address::Address;
use super::arguments::{ArgumentAssigner, Location};
use super::memory::MemoryRef;
use crate::abi::{self, InputSet, STACK_POINTER};
use crate::builder::{Part, Parts, Signedness};
use crate::load_store::{Direction, scratch_dword};
use crate::mir::{Bank, Inst, Op, Reg};
use crate::program;

/// What selection remembers from one call or return of a function to the next.
#[derive(Default)]
pub(super) struct CallState {
    /// The hidden argument through which this function returns its result, if that does not fit in registers.
    result_pointer: Option<Part>,
    /// The frame object into which callees write such results. Each is read at once, so all calls can share it.
    result_slot: Option<ResultSlot>,
    /// Whether a tail call has just been emitted, which takes the place of the `ret` that follows it.
    pub follows_tail_call: bool,
}

#[derive(Clone, Copy)]
struct ResultSlot {
    address: Address,
    size: u64,
}

/// An argument as the callee finds it.
enum IncomingArgument {
    Dwords(Parts),
    /// A `byval` argument, whose copy lies at this offset in the frame.
    ByValue(u32),
}

/// The arguments of a call, before they are put in their locations.
struct OutgoingArguments {
    dwords: Vec<(Location, Part)>,
    /// The bytes of stack that they take, those of `byval` copies included.
    stack_size: u32,
    /// Where the callee writes its result, if that does not fit in registers.
    result_address: Option<Address>,
}

impl Selector<'_> {
    fn check_convention(&self, convention: CallingConvention, is_variadic: bool) -> Result<()> {
        match convention {
            _ if is_variadic => self.unsupported("forwarding variable arguments"),
            CallingConvention::C | CallingConvention::FAST | CallingConvention::COLD | CallingConvention::SPIR_FUNC => {
                Ok(())
            }
            CallingConvention::AMDGPU_GFX => Ok(()),
            _ if convention.stage().is_some() => self.unsupported("a call to a shader"),
            _ if convention.is_kernel() => self.unsupported("a call to a kernel"),
            _ => {
                let name = convention.keyword().unwrap_or("of this function");
                self.unsupported(format!("the calling convention {name}"))
            }
        }
    }

    /// Gives the arguments of a callable function their parts, in the entry block.
    pub(super) fn receive_arguments(&mut self) -> Result<()> {
        let (function, signature) = (self.module.function(self.function_id), self.module.signature(self.function_id));
        self.check_convention(function.convention, signature.variadic)?;
        self.inputs.return_address = Some(self.builder.copy_of(abi::RETURN_ADDRESS));
        let is_graphics = self.builder.function.convention.is_graphics();
        let mut assigner = self.argument_assigner(is_graphics, self.program.reserved_inputs(self.function_id));
        if self.is_returned_in_memory(signature.result, is_graphics)? {
            self.calls.result_pointer = Some(self.receive_dword(assigner.next_dword(Bank::Vector)));
        }

        // All the physical registers are copied before any is decoded, so that their live ranges stay short.
        let mut incoming = Vec::new();
        for (index, &ty) in signature.parameters.iter().enumerate() {
            let attributes = [function.attributes.parameter(index)];
            if let Some((size, align)) = program::copied_by_value(self.module, &attributes) {
                incoming.push(IncomingArgument::ByValue(assigner.reserve_stack(size, align)));
                continue;
            }
            let bank = self.argument_bank(&attributes);
            let dwords = (0..self.passed_dword_count(ty)?).map(|_| self.receive_dword(assigner.next_dword(bank)));
            incoming.push(IncomingArgument::Dwords(dwords.collect()));
        }
        // The arguments on the stack are the start of this function's frame.
        let start = self.builder.function.frame.allocate(assigner.stack_size.into(), 4);
        debug_assert_eq!(start, 0);

        for (index, (&ty, argument)) in signature.parameters.iter().zip(incoming).enumerate() {
            let mut parts = match argument {
                IncomingArgument::Dwords(dwords) => self.decode_from_call(ty, &dwords)?,
                IncomingArgument::ByValue(offset) => smallvec![self.materialise_address(Address::in_frame(offset))[0]],
            };
            // An `inreg` argument is scalar, even where it did not fit in the SGPRs.
            if self.argument_bank(&[function.attributes.parameter(index)]) == Bank::Scalar {
                for part in &mut parts {
                    *part = self.builder.read_first_lane(*part);
                }
            }
            self.values.set(Value::argument(index), &parts);
        }
        Ok(())
    }

    fn argument_assigner(&self, is_graphics: bool, reserved_inputs: InputSet) -> ArgumentAssigner {
        if is_graphics {
            ArgumentAssigner::for_graphics()
        } else {
            ArgumentAssigner::new(&self.builder.target, reserved_inputs)
        }
    }

    fn receive_dword(&mut self, location: Location) -> Part {
        match location {
            Location::Register(reg) => Part::of(self.copy_live_in(reg)),
            Location::Stack(offset) => {
                self.load_bytes(MemoryRef::on_stack(Address::in_frame(offset)), 4, Signedness::Unsigned)[0]
            }
        }
    }

    pub(super) fn select_return(&mut self, value: Option<Value>) -> Result<()> {
        if std::mem::take(&mut self.calls.follows_tail_call) {
            return Ok(());
        }
        if self.builder.function.is_entry_function() {
            if let Some(value) = value {
                return self.return_to_epilogue(value);
            }
            self.builder.emit(Opcode::SEndpgm, &[], &[]);
            return Ok(());
        }
        let mut result_registers = Vec::new();
        match (value, self.calls.result_pointer) {
            (Some(value), Some(pointer)) => {
                let parts = self.parts_of(value)?;
                self.store_value(MemoryRef::on_stack(Address::new_32(pointer)), self.type_of(value), &parts)?;
            }
            (Some(value), None) => {
                let attributes = self.module.function(self.function_id).attributes.result;
                for (number, dword) in (0..).zip(self.encode_for_call(value, &[attributes])?) {
                    let vgpr = Reg::vgpr(number, 1);
                    self.builder.assign(vgpr, &[dword]);
                    result_registers.push(vgpr);
                }
            }
            (None, _) => {}
        }
        let results = self.builder.register_list(result_registers);
        self.builder.push(Inst::pseudo(Op::Return, &[], &[results]));
        Ok(())
    }

    pub(super) fn select_call(&mut self, inst: ir::Inst, call: &Instruction, site: CallSite) -> Result<Parts> {
        if let Some(assembly) = program::inline_assembly(self.module, call) {
            return self.select_inline_assembly(call, assembly);
        }
        let (info, callee) = (self.module.call_info(site), program::callee(self.module, call));
        self.check_callee(info, callee)?;
        let arguments = self.assign_arguments(call, callee)?;
        let inputs = self.inputs_for_callee(self.program.inputs_of_call(call));

        let callee_address = self.pair_of(call.operands[call.operands.len() - 1])?;
        let (callee_address, waterfall) = self.builder.begin_waterfall(&callee_address);
        let callee_address = self.builder.materialise(&callee_address, Bank::Scalar);
        let argument_registers = self.place_arguments(&arguments.dwords, &inputs);

        let needs_own_frame = arguments.stack_size > 0 || arguments.result_address.is_some();
        // The epilogue would restore the preserved SGPRs that hold the arguments of `amdgpu_gfx`.
        let is_graphics = program::is_graphics_call(self.module, call);
        let has_scalars = arguments
            .dwords
            .iter()
            .any(|(location, _)| matches!(location, Location::Register(reg) if reg.bank == Bank::Scalar));
        let suits_jump = is_graphics == self.builder.function.convention.is_graphics() && !(is_graphics && has_scalars);
        if waterfall.is_none() && !needs_own_frame && suits_jump && self.is_in_tail_position(inst, info) {
            self.builder.push(Inst::copy(abi::TAIL_CALL_TARGET, callee_address));
            let uses = [self.builder.register_list(argument_registers), abi::TAIL_CALL_TARGET.into()];
            self.builder.push(Inst::pseudo(Op::Return, &[], &uses));
            self.calls.follows_tail_call = true;
            return Ok(smallvec![Part::Undef; self.part_count(call.ty)?]);
        }
        if info.tail == Some(TailKind::MustTail) {
            return self.unsupported(
                "a musttail call that may leave the module, behind a divergent branch or with arguments on the stack,",
            );
        }

        let result_count = if arguments.result_address.is_some() { 0 } else { self.passed_dword_count(call.ty)? };
        let result_registers = (0..result_count as u32).map(|number| Reg::vgpr(number, 1));
        let defs = [self.builder.register_list(result_registers.clone().collect())];
        let uses = [callee_address.into(), self.builder.register_list(argument_registers)];
        self.builder.push(Inst::pseudo(Op::Call, &defs, &uses));
        let results: Parts = result_registers.map(|vgpr| Part::of(self.builder.copy_of(vgpr))).collect();
        self.builder.end_waterfall(waterfall);
        // A value is cheaper to compute again than to keep across a call, so no earlier result is reused.
        self.builder.start_exec_region();
        match arguments.result_address {
            Some(address) => self.load_value(MemoryRef::on_stack(address), call.ty, Signedness::Unsigned),
            None => self.decode_from_call(call.ty, &results),
        }
    }

    /// Fails if the call is to an unknown intrinsic, or has an unsupported convention. An indirect call has no
    /// `callee`.
    fn check_callee(&self, info: &CallInfo, callee: Option<GlobalId>) -> Result<()> {
        let mut convention = info.convention;
        if let Some(callee) = callee {
            if self.module.function(callee).intrinsic == Some(Intrinsic::Unknown) {
                return self.unsupported(format!("the intrinsic '{}'", self.module.name(callee)));
            }
            convention = self.module.function(callee).convention;
        }
        let is_variadic = self.module.as_function_type(info.function_type).is_some_and(|signature| signature.variadic);
        self.check_convention(convention, is_variadic)
    }

    /// Computes the dwords of a call's arguments and finds their locations. The `byval` ones are copied at once.
    fn assign_arguments(&mut self, call: &Instruction, callee: Option<GlobalId>) -> Result<OutgoingArguments> {
        let reserved_inputs = callee.map_or(InputSet::ALL, |callee| self.program.reserved_inputs(callee));
        let is_graphics = program::is_graphics_call(self.module, call);
        let mut assigner = self.argument_assigner(is_graphics, reserved_inputs);
        let mut dwords = Vec::new();
        let mut result_address = None;
        if self.is_returned_in_memory(call.ty, is_graphics)? {
            let address = self.result_slot(self.module.alloc_size(call.ty));
            dwords.push((assigner.next_dword(Bank::Vector), self.materialise_address(address)[0]));
            result_address = Some(address);
        }
        for (index, &argument) in call.arguments(self.module).iter().enumerate() {
            let attributes = program::argument_attributes(self.module, call, index);
            if let Some((size, align)) = program::copied_by_value(self.module, &attributes) {
                self.copy_byval_argument(argument, size, align, assigner.reserve_stack(size, align))?;
                continue;
            }
            let bank = self.argument_bank(&attributes);
            for dword in self.encode_for_call(argument, &attributes)? {
                dwords.push((assigner.next_dword(bank), dword));
            }
        }
        let frame = &mut self.builder.function.frame;
        frame.outgoing_size = frame.outgoing_size.max(assigner.stack_size);
        Ok(OutgoingArguments { dwords, stack_size: assigner.stack_size, result_address })
    }

    /// Puts the arguments and the inputs of a call in their locations, and returns the registers among those.
    fn place_arguments(&mut self, dwords: &[(Location, Part)], inputs: &[(Reg, Parts)]) -> Vec<Reg> {
        // The stores come first, so that no physical register is live across them.
        for (location, dword) in dwords {
            if let Location::Stack(offset) = *location {
                self.store_stack_argument(*dword, offset);
            }
        }
        let mut registers = Vec::new();
        for (location, dword) in dwords {
            if let Location::Register(reg) = *location {
                self.builder.assign(reg, &[*dword]);
                registers.push(reg);
            }
        }
        for (reg, value) in inputs {
            self.builder.assign(*reg, value);
            registers.push(*reg);
        }
        registers
    }

    /// The address of a frame object of at least `size` bytes, for a result that does not fit in registers.
    fn result_slot(&mut self, size: u64) -> Address {
        if let Some(slot) = self.calls.result_slot.filter(|slot| slot.size >= size) {
            return slot.address;
        }
        let address = self.new_frame_object(size, Align::of(abi::STACK_ALIGNMENT.into()));
        self.calls.result_slot = Some(ResultSlot { address, size });
        address
    }

    /// Whether the callee may return straight to this function's caller. The `tail` marker promises that the callee
    /// uses none of this function's allocas.
    fn is_in_tail_position(&self, call: ir::Inst, info: &CallInfo) -> bool {
        let [.., before_terminator, terminator] = self.body[self.block].insts[..] else { return false };
        let terminator = &self.body[terminator];
        let extension = |set| [Symbol::SIGNEXT, Symbol::ZEROEXT].map(|name| self.module.has_attribute(set, name));
        let is_allowed = self.module.function_attribute(self.function_id, "disable-tail-calls") != Some("true");
        (info.tail == Some(TailKind::MustTail) || info.tail == Some(TailKind::Tail) && is_allowed)
            && !self.builder.function.is_entry_function()
            && before_terminator == call
            && terminator.op == ir::Op::Ret
            && terminator.operands.iter().all(|&result| result == call.into())
            && extension(info.attributes.result) == extension(self.module.function(self.function_id).attributes.result)
    }

    /// Stores one dword of an argument at `offset` bytes above the stack pointer.
    fn store_stack_argument(&mut self, dword: Part, offset: u32) {
        let data = self.builder.in_vgpr(dword);
        let opcode = scratch_dword(&self.builder.target, Direction::Store);
        // The greatest immediate offset is a mask of low bits. The higher bits go in a VGPR.
        let immediate = offset & *opcode.offset_range(&self.builder.target).end() as u32;
        let high_bits = (immediate != offset).then(|| self.builder.in_vgpr(Part::Const(offset - immediate)));
        self.builder.push(self.builder.function.scratch_access(
            opcode,
            data,
            high_bits,
            Some(STACK_POINTER),
            immediate as i32,
        ));
    }

    fn copy_byval_argument(&mut self, pointer: Value, size: u64, align: Align, offset: u32) -> Result<()> {
        if size > self.builder.target.processor.scratch_limit().into() {
            return self.unsupported("a byval argument larger than a work-item's scratch");
        }
        let source = self.plain_memory_ref(pointer, align)?;
        for start in (0..size).step_by(4) {
            let dword = self.load_bytes(source.plus(start), (size - start).min(4), Signedness::Unsigned)[0];
            self.store_stack_argument(dword, offset + start as u32);
        }
        Ok(())
    }
}
