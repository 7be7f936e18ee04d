//! Calls, arguments and results, as LLVM passes them.
//!
//! A value is a run of dwords. These fill v0 to v30, or for `inreg` the SGPRs that no input takes,
//! and then the stack. Results fill v0 to v31; a larger one goes through a hidden first argument.

use smallvec::SmallVec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Align, AttributeSet, CallInfo, CallSite, CallingConvention, Instruction, Symbol, TailKind, Type, Value,
};
use wavesmith_isa::{Features, Opcode, Target};

use super::Selector;
use super::address::Address;
use super::memory::Place;
use crate::abi::{self, ARGUMENT_VGPRS, InputSet, RESULT_VGPRS, STACK_POINTER};
use crate::builder::{Part, Parts, ZERO};
use crate::load_store::{self, Direction};
use crate::mir::{Bank, Inst, Op, Reg};
use crate::program;

enum Location {
    Register(Reg),
    /// Above the stack pointer at the call.
    Stack(u32),
}

/// Deals out the places of arguments, in order.
struct Locations {
    vgprs: std::ops::Range<u32>,
    /// Last first.
    sgprs: Vec<u32>,
    stack_size: u32,
}

impl Locations {
    fn new(target: &Target, reserved_inputs: InputSet) -> Locations {
        let is_free = |&unit: &u32| !reserved_inputs.iter().any(|input| input.register.units().contains(&unit));
        Locations {
            vgprs: 0..ARGUMENT_VGPRS,
            sgprs: abi::argument_sgprs(target).rev().filter(is_free).collect(),
            stack_size: 0,
        }
    }

    fn next(&mut self, scalar: bool) -> Location {
        let register = scalar.then(|| self.sgprs.pop()).flatten().map(|number| Reg::sgpr(number, 1));
        match register.or_else(|| self.vgprs.next().map(|number| Reg::vgpr(number, 1))) {
            Some(reg) => Location::Register(reg),
            None => Location::Stack(self.on_stack(4, Align::DWORD)),
        }
    }

    fn on_stack(&mut self, size: u64, align: Align) -> u32 {
        let offset = align.max(Align::DWORD).round_up(self.stack_size.into());
        self.stack_size = offset.saturating_add(size).min(i32::MAX as u64) as u32;
        offset as u32
    }
}

impl Selector<'_> {
    fn word_count(&self, ty: Type) -> Result<usize> {
        Ok(self.leaves(ty)?.iter().map(|leaf| self.passed_words(leaf.shape)).sum())
    }

    /// Without 16-bit instructions each element has a register, and a 16-bit float is passed as a `float`.
    fn widens_elements(&self) -> bool {
        !self.build.target.has(Features::INSTRUCTIONS_16_BIT)
    }

    fn passed_words(&self, shape: super::values::Shape) -> usize {
        if self.widens_elements() { shape.parts() } else { shape.words() }
    }

    fn returns_in_memory(&self, ty: Type) -> Result<bool> {
        Ok(self.word_count(ty)? > RESULT_VGPRS as usize)
    }

    fn has_any(&self, attributes: &[AttributeSet], name: Symbol) -> bool {
        attributes.iter().any(|&set| self.module.has_attribute(set, name))
    }

    /// One of these is passed as its descriptor, then its offset.
    fn is_fat_pointer(&self, ty: Type) -> bool {
        self.module.address_space(ty) == Some(wavesmith_frontend::ir::address_space::BUFFER_FAT_POINTER)
    }

    /// The dwords that stand for a value at a call, with masks and marked integers extended.
    fn outgoing_words(&mut self, value: Value, attributes: &[AttributeSet]) -> Result<Parts> {
        let (ty, parts) = (self.type_of(value), self.value(value)?);
        let mut words = if self.widens_elements() { parts } else { self.words_of(ty, &parts)? };
        let signed = self.has_any(attributes, Symbol::SIGNEXT);
        let extends = signed || self.has_any(attributes, Symbol::ZEROEXT);
        let mut next = 0;
        for leaf in self.leaves(ty)? {
            let own = &mut words[next..][..self.passed_words(leaf.shape)];
            next += own.len();
            match self.module.scalar_type(leaf.ty) {
                Type::HALF if self.widens_elements() => {
                    own.iter_mut().for_each(|word| *word = self.build.widen_half(*word))
                }
                Type::BFLOAT if self.widens_elements() => {
                    own.iter_mut().for_each(|word| *word = self.build.join(ZERO, *word, 16))
                }
                _ => {}
            }
            if self.is_fat_pointer(leaf.ty) {
                own.rotate_left(1);
            }
            if leaf.shape.bits == 1 || extends && leaf.shape.bits < 32 && !leaf.shape.is_packed() {
                own.iter_mut().for_each(|word| *word = self.extend(signed, *word, leaf.shape.bits));
            }
        }
        Ok(words)
    }

    fn incoming_parts(&mut self, ty: Type, words: &[Part]) -> Result<Parts> {
        let (mut parts, mut next) = (if self.widens_elements() { words.into() } else { self.parts_of(ty, words)? }, 0);
        for leaf in self.leaves(ty)? {
            let own = &mut parts[next..][..leaf.shape.parts()];
            next += own.len();
            match self.module.scalar_type(leaf.ty) {
                Type::HALF if self.widens_elements() => {
                    own.iter_mut().for_each(|part| *part = self.build.narrow_to_half(*part))
                }
                Type::BFLOAT if self.widens_elements() => own.iter_mut().for_each(|part| *part = part.shifted(16)),
                _ => {}
            }
            if self.is_fat_pointer(leaf.ty) {
                own.rotate_right(1);
            }
            if leaf.shape.bits == 1 {
                own.iter_mut().for_each(|part| *part = self.build.lowest_bit(*part));
            }
        }
        Ok(parts)
    }

    pub(super) fn receive_arguments(&mut self) -> Result<()> {
        let (function, signature) = (self.module.function(self.id), self.module.signature(self.id));
        self.check_convention(function.convention, signature.variadic)?;
        let mut locations = Locations::new(&self.build.target, self.program.reserved_inputs(self.id));
        if self.returns_in_memory(signature.result)? {
            self.inputs.result_pointer = Some(self.receive_word(locations.next(false)));
        }
        // Every register is copied before any instruction can want it for something else.
        let mut received = Vec::new();
        for (index, &ty) in signature.parameters.iter().enumerate() {
            let attributes = [function.attributes.parameter(index)];
            let scalar = self.has_any(&attributes, Symbol::INREG);
            received.push(match program::copied_by_value(self.module, &attributes) {
                Some((size, align)) => Err(locations.on_stack(size, align)),
                None => {
                    Ok((0..self.word_count(ty)?).map(|_| self.receive_word(locations.next(scalar))).collect::<Parts>())
                }
            });
        }
        self.build.function.frame.allocate(locations.stack_size.into(), 4);
        for (index, (&ty, words)) in signature.parameters.iter().zip(received).enumerate() {
            let mut parts = match words {
                Ok(words) => self.incoming_parts(ty, &words)?,
                Err(offset) => self.pointer_value(Address::frame(offset))[..1].into(),
            };
            if self.has_any(&[function.attributes.parameter(index)], Symbol::INREG) {
                parts.iter_mut().for_each(|part| *part = self.build.first_lane(*part));
            }
            let span = self.store_parts(&parts);
            self.arguments.push(span);
        }
        Ok(())
    }

    fn receive_word(&mut self, location: Location) -> Part {
        match location {
            Location::Register(reg) => Part::of(self.live_in(reg)),
            Location::Stack(offset) => {
                self.load_bytes(Place::private(Address::frame(offset), Align::DWORD), 4, false)[0]
            }
        }
    }

    pub(super) fn return_value(&mut self, value: Option<Value>) -> Result<()> {
        if std::mem::take(&mut self.has_left) {
            return Ok(());
        }
        if self.build.function.is_entry_function() {
            self.build.emit(Opcode::SEndpgm, &[], &[]);
            return Ok(());
        }
        let mut registers = Vec::new();
        match (value, self.inputs.result_pointer) {
            (Some(value), Some(pointer)) => {
                let (ty, parts) = (self.type_of(value), self.value(value)?);
                self.store_value(Place::private(Address::narrow(pointer), Align::DWORD), ty, &parts)?;
            }
            (Some(value), None) => {
                let words = self.outgoing_words(value, &[self.module.function(self.id).attributes.result])?;
                for (number, word) in (0..).zip(words) {
                    registers.push(Reg::vgpr(number, 1));
                    self.build.assign(Reg::vgpr(number, 1), &[word]);
                }
            }
            (None, _) => {}
        }
        let registers = self.build.list(registers);
        self.build.push(Inst::pseudo(Op::Return, &[], &[registers]));
        Ok(())
    }

    fn check_convention(&self, convention: CallingConvention, variadic: bool) -> Result<()> {
        use CallingConvention as Convention;
        match convention {
            _ if variadic => self.unsupported("a function with variable arguments"),
            Convention::C | Convention::FAST | Convention::COLD | Convention::SPIR_FUNC => Ok(()),
            _ if convention.is_kernel() => self.unsupported("a call to a kernel"),
            _ => self
                .unsupported(format!("the calling convention {}", convention.keyword().unwrap_or("of this function"))),
        }
    }

    pub(super) fn call(
        &mut self,
        inst: wavesmith_frontend::ir::Inst,
        instruction: &Instruction,
        site: CallSite,
    ) -> Result<Parts> {
        let (info, arguments) = (self.module.call_info(site), instruction.arguments(self.module));
        let target = instruction.operands[instruction.operands.len() - 1];
        if let Some(assembly) = program::inline_assembly(self.module, instruction) {
            return self.inline_assembly(instruction, assembly);
        }
        let callee = program::callee(self.module, instruction);
        let declared = callee.map(|callee| self.module.function(callee));
        if let Some(callee) =
            callee.filter(|&callee| self.module.function(callee).intrinsic == Some(Intrinsic::Unknown))
        {
            return self.unsupported(format!("the intrinsic '{}'", self.module.name(callee)));
        }
        let variadic = self.module.as_function_type(info.function_type).is_some_and(|signature| signature.variadic);
        self.check_convention(declared.map_or(info.convention, |function| function.convention), variadic)?;

        let mut locations = Locations::new(
            &self.build.target,
            callee.map_or(InputSet::ALL, |callee| self.program.reserved_inputs(callee)),
        );
        let mut words: Vec<(Location, Part)> = Vec::new();
        let result_memory = self.returns_in_memory(instruction.ty)?;
        let result_memory = result_memory.then(|| self.result_slot(self.module.alloc_size(instruction.ty)));
        if let Some(address) = result_memory {
            words.push((locations.next(false), self.pointer_value(address)[0]));
        }
        for (index, &argument) in arguments.iter().enumerate() {
            let attributes = program::argument_attributes(self.module, instruction, index);
            if let Some((size, align)) = program::copied_by_value(self.module, &attributes) {
                self.pass_copy(argument, size, align, locations.on_stack(size, align))?;
                continue;
            }
            let scalar = self.has_any(&attributes, Symbol::INREG);
            words.extend(
                self.outgoing_words(argument, &attributes)?.into_iter().map(|word| (locations.next(scalar), word)),
            );
        }
        let frame = &mut self.build.function.frame;
        frame.outgoing_size = frame.outgoing_size.max(locations.stack_size);

        let inputs = self.inputs_for_callee(self.program.inputs_of_call(instruction));
        let target = self.element(target, 0)?;
        let (target, waterfall) = self.build.begin_waterfall(&target);
        let target = self.build.tuple(&target, Bank::Scalar);
        let mut registers = Vec::new();
        words.sort_by_key(|(location, _)| matches!(location, Location::Register(_)));
        for (location, word) in words {
            match location {
                Location::Stack(offset) => self.pass_on_stack(word, offset),
                Location::Register(reg) => {
                    self.build.assign(reg, &[word]);
                    registers.push(reg);
                }
            }
        }
        for (reg, value) in inputs {
            self.build.assign(reg, &value[..usize::from(reg.dwords)]);
            registers.push(reg);
        }
        if waterfall.is_none() && locations.stack_size == 0 && result_memory.is_none() && self.is_tail_call(inst, info)
        {
            self.build.push(Inst::copy(abi::TAIL_CALL_TARGET, target));
            let uses = [self.build.list(registers), abi::TAIL_CALL_TARGET.into()];
            self.build.push(Inst::pseudo(Op::Return, &[], &uses));
            self.has_left = true;
            return Ok(smallvec::smallvec![Part::Undef; self.part_count(instruction.ty)?]);
        }
        if info.tail == Some(TailKind::MustTail) {
            return self.unsupported(
                "a musttail call that may leave the module, behind a divergent branch or with arguments on the stack,",
            );
        }
        let count = if result_memory.is_some() { 0 } else { self.word_count(instruction.ty)? as u32 };
        let results: SmallVec<[Reg; 4]> = (0..count).map(|number| Reg::vgpr(number, 1)).collect();
        let (defs, uses) = ([self.build.list(results.to_vec())], [target.into(), self.build.list(registers)]);
        self.build.push(Inst::pseudo(Op::Call, &defs, &uses));
        let results: Parts = results.into_iter().map(|reg| Part::of(self.build.copy_of(reg))).collect();
        self.build.end_waterfall(waterfall);
        self.build.forget_available();
        match result_memory {
            Some(address) => self.load_value(Place::private(address, Align::DWORD), instruction.ty, false),
            None => self.incoming_parts(instruction.ty, &results),
        }
    }

    /// Room for a result that does not fit in registers. It is read at once, so all calls can share the room.
    fn result_slot(&mut self, size: u64) -> Address {
        if let Some((address, _)) = self.result_slot.filter(|slot| slot.1 >= size) {
            return address;
        }
        let address = self.frame_object(size, Align::of(abi::STACK_ALIGNMENT.into()));
        self.result_slot = Some((address, size));
        address
    }

    /// Whether the callee may return straight to this function's caller. The marker promises that it needs no alloca.
    fn is_tail_call(&self, call: wavesmith_frontend::ir::Inst, info: &CallInfo) -> bool {
        let [.., last, end] = self.body[self.block].insts[..] else { return false };
        let extension = |set| [Symbol::SIGNEXT, Symbol::ZEROEXT].map(|name| self.module.has_attribute(set, name));
        matches!(info.tail, Some(TailKind::Tail | TailKind::MustTail))
            && !self.build.function.is_entry_function()
            && last == call
            && self.body[end].op == wavesmith_frontend::ir::Op::Ret
            && self.body[end].operands.iter().all(|&result| result == call.into())
            && extension(info.attributes.result) == extension(self.module.function(self.id).attributes.result)
    }

    fn pass_on_stack(&mut self, word: Part, offset: u32) {
        let data = self.build.vgpr(word);
        let opcode = load_store::scratch_dword(&self.build.target, Direction::Store);
        let near = offset & *opcode.offset_range(&self.build.target).end() as u32;
        let far = (near != offset).then(|| self.build.vgpr(Part::Const(offset - near)));
        self.build.push(crate::mir::scratch_access(opcode, data, far, Some(STACK_POINTER), near as i32));
    }

    fn pass_copy(&mut self, pointer: Value, size: u64, align: Align, offset: u32) -> Result<()> {
        if size > self.build.target.processor.scratch_limit().into() {
            return self.unsupported("a byval argument larger than a work-item's scratch");
        }
        let source = self.place(pointer, wavesmith_frontend::ir::Access::aligned(align))?;
        for start in (0..size).step_by(4) {
            let word = self.load_bytes(source.at(start), (size - start).min(4), false)[0];
            self.pass_on_stack(word, offset + start as u32);
        }
        Ok(())
    }
}
