//! Intrinsics that control the wave or read its state: barriers, waits, messages, clocks, traps and named registers.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{ConstantKind, Instruction, Type, Value};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, HardwareRegister, Register, WaitCounts};
use wavesmith_mc::System;

use super::Selector;
use crate::abi::{Input, TRAP, WAVE_ID_TTMP};
use crate::builder::{Comparison, Logic, Part, Parts, Relation, Shift, ZERO};
use crate::mir::{Bank, Inst, MemoryOperand, Op, Operand, Purpose, Reg};

/// The number of the barrier for the whole work-group, on the processors whose barriers have numbers.
const WORK_GROUP_BARRIER: i16 = -1;
const CLUSTER_BARRIER: i16 = -3;

// The messages of `s_sendmsg` and `s_sendmsg_rtn`.
const MESSAGE_INTERRUPT: u16 = 1;
const MESSAGE_GET_DOORBELL: u16 = 128;
const MESSAGE_GET_REALTIME: u16 = 131;
/// The bit of an interrupt's payload that asks the runtime to abort the queue. The bits below it name the doorbell.
const ABORT_QUEUE: u32 = 1 << 10;
/// The immediate of `s_sethalt` that halts the wave for good.
const FATAL_HALT: u16 = 5;

// The field of its trap temporary that holds the wave's number within the work-group.
const WAVE_ID_OFFSET: u32 = 25;
const WAVE_ID_BITS: u32 = 5;
/// The width of the cycle counter, on the processors where it is one hardware register.
const SHORT_CYCLE_COUNTER_BITS: u16 = 20;

/// How many low bits of the mode register belong to the floating-point environment, and how many to its modes.
const ENVIRONMENT_MODE_BITS: u16 = 23;
const FLOAT_MODE_BITS: u16 = 19;
/// How many of IEEE's exceptions there are flags for.
const EXCEPTION_FLAGS: u16 = 5;

/// The registers that `llvm.read_register` and `llvm.write_register` can name.
const NAMED_REGISTERS: [(&str, Register); 7] = [
    ("m0", Register::M0),
    ("exec", Register::EXEC),
    ("exec_lo", Register::EXEC.part(0, 1)),
    ("exec_hi", Register::EXEC.part(1, 1)),
    ("flat_scratch", Register::FLAT_SCRATCH),
    ("flat_scratch_lo", Register::FLAT_SCRATCH.part(0, 1)),
    ("flat_scratch_hi", Register::FLAT_SCRATCH.part(1, 1)),
];

impl Selector<'_> {
    /// Selects an intrinsic of the table `wave_control_opcode`.
    pub(super) fn select_wave_control(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Parts> {
        let mut inst = Inst::immediate(opcode, operands.first().map_or(0, |&first| self.immediate(first) as u16));
        if let Some(&value) = operands.get(1) {
            let value = self.part_of(value)?;
            let sgpr = self.builder.in_sgpr(value);
            // A message has no source operand, and takes its payload from `m0`.
            if opcode.info().uses.is_empty() {
                self.builder.push(Inst::copy(Reg::M0, sgpr));
            } else {
                inst.uses[0] = sgpr.into();
            }
        }
        let result = self.push_ordered(inst);
        // Results that were computed in another float mode must not be reused.
        if opcode == SSetregB32 {
            self.builder.start_exec_region();
        }
        Ok(result)
    }

    /// Emits a scalar instruction that must keep its place in the program, and returns its result if it has one.
    pub(super) fn push_ordered(&mut self, mut inst: Inst) -> Parts {
        let def = inst.opcode().and_then(|opcode| opcode.info().defs.first());
        let result = def.map(|def| self.builder.new_register(Bank::Scalar, def.dwords));
        inst.defs[0] = result.map_or(Operand::Off, Operand::from);
        self.builder.push(inst.with_purpose(Purpose::Ordered));
        result.map(Part::all).unwrap_or_default()
    }

    /// Reads the field of a hardware register that this immediate of `s_getreg_b32` names.
    fn read_hardware_register(&mut self, field: u16) -> Part {
        self.push_ordered(Inst::immediate(SGetregB32, field))[0]
    }

    /// Selects an intrinsic that reads or sets the float modes, and for the whole environment the exception flags too.
    pub(super) fn select_float_environment(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Parts> {
        let flags =
            if self.builder.has(SWaitDscnt) { HardwareRegister::ExceptionFlags } else { HardwareRegister::TrapStatus };
        let fields: &[u16] = match intrinsic {
            Intrinsic::GetFpenv | Intrinsic::SetFpenv => {
                &[HardwareRegister::Mode.low_bits(ENVIRONMENT_MODE_BITS), flags.low_bits(EXCEPTION_FLAGS)]
            }
            _ => &[HardwareRegister::Mode.low_bits(FLOAT_MODE_BITS)],
        };
        let new = call.arguments(self.module).first().copied();
        if new.map_or(call.ty, |value| self.type_of(value)) != self.module.int_type(32 * fields.len() as u32) {
            return self.unsupported_operation(call);
        }
        let Some(new) = new else {
            return Ok(fields.iter().map(|&field| self.read_hardware_register(field)).collect());
        };
        for (&field, part) in fields.iter().zip(self.parts_of(new)?) {
            let mut write = Inst::immediate(SSetregB32, field);
            write.uses[0] = self.builder.in_sgpr(part).into();
            self.push_ordered(write);
        }
        self.builder.start_exec_region();
        Ok(Parts::new())
    }

    pub(super) fn select_barrier(&mut self) -> Result<Parts> {
        // After a fence for LDS alone, the program does not count on the barrier to order any other memory.
        let purpose = if self.follows_lds_fence() { Purpose::OrdersLds } else { Purpose::Ordered };
        // A work-group of one wave has nothing to wait for, but memory accesses must still not cross the barrier.
        if self.program.max_work_group_size(self.function_id) <= self.builder.target.wave_size() {
            return self.select_as(Inst::pseudo(Op::Fence, &[], &[]).with_purpose(purpose));
        }
        if !self.builder.has(SBarrierSignal) {
            return self.select_as(Inst::immediate(SBarrier, 0).with_purpose(purpose));
        }
        let signal = Inst::new(SBarrierSignal, &[], &[Operand::integer(WORK_GROUP_BARRIER.into())]);
        self.builder.push(signal.with_purpose(purpose));
        self.select_as(Inst::immediate(SBarrierWait, WORK_GROUP_BARRIER as u16).with_purpose(purpose))
    }

    /// Selects one half of a barrier: `llvm.amdgcn.s.barrier.signal[.isfirst]` or `llvm.amdgcn.s.barrier.wait`.
    pub(super) fn select_split_barrier(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Result<Parts> {
        let number = self.immediate(operands[0]) as i16;
        if number != WORK_GROUP_BARRIER && !(number == CLUSTER_BARRIER && self.has_feature(Features::CLUSTERS)) {
            return self.unsupported("a barrier other than the work-group's");
        }
        if intrinsic == Intrinsic::AmdgcnSBarrierWait {
            return self.select_wave_control(SBarrierWait, operands);
        }
        let barrier = [Operand::integer(number.into())];
        if intrinsic == Intrinsic::AmdgcnSBarrierSignal {
            return self.select_as(Inst::new(SBarrierSignal, &[], &barrier));
        }
        // A work-group of one wave has no barrier, and there the instruction leaves SCC as it is.
        self.builder.set_scc(SCmpEqU32, None, &[ZERO.into(), ZERO.into()]);
        self.builder.push(Inst::new(SBarrierSignalIsfirst, &[], &barrier).with_purpose(Purpose::Condition));
        Ok(smallvec![self.builder.mask_from_scc()])
    }

    /// Where the counters are split, the operand of `s_waitcnt` has no fields for them, so this waits for all.
    pub(super) fn wait_for_every_counter(&mut self) -> Parts {
        for wait in [SWaitLoadcnt, SWaitStorecnt, SWaitSamplecnt, SWaitBvhcnt, SWaitExpcnt, SWaitDscnt, SWaitKmcnt] {
            if wait.exists_on(&self.builder.target) {
                self.push_ordered(Inst::immediate(wait, 0));
            }
        }
        Parts::new()
    }

    /// Selects an instruction that takes its only source from `m0`.
    pub(super) fn select_with_m0(&mut self, opcode: Opcode, value: Value) -> Result<Parts> {
        let value = self.part_of(value)?;
        let sgpr = self.builder.in_sgpr(value);
        self.builder.set_m0(Part::of(sgpr));
        let mut inst = Inst::new(opcode, &[], &[]);
        if !opcode.info().uses.is_empty() {
            inst.uses[0] = Reg::M0.into();
        }
        Ok(self.push_ordered(inst))
    }

    pub(super) fn select_variable_sleep(&mut self, time: Value) -> Result<Parts> {
        let time = self.part_of(time)?;
        let time = self.builder.in_sgpr(time);
        Ok(self.push_ordered(Inst::new(SSleepVar, &[], &[time.into()])))
    }

    /// Selects a prefetch into the scalar cache. The operands are a base, for a buffer an offset, and a length.
    pub(super) fn select_scalar_prefetch(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Parts> {
        self.require_opcode(opcode)?;
        let base = self.dwords_of(operands[0])?;
        let offset = if let [_, offset, _] = *operands { self.immediate(offset) as i32 } else { 0 };
        // A prefetch is a hint, so one that the instruction cannot express is dropped.
        let has_whole_base = base.len() == usize::from(opcode.info().uses[0].dwords);
        if !has_whole_base || !(0..=*opcode.offset_range(&self.builder.target).end()).contains(&offset) {
            return Ok(Parts::new());
        }
        let length = self.part_of(operands[operands.len() - 1])?;
        let uses = [self.builder.materialise(&base, Bank::Scalar).into(), self.builder.in_sgpr(length).into()];
        Ok(self.push_ordered(Inst::new(opcode, &[], &uses).with_offset(offset)))
    }

    /// Selects `llvm.amdgcn.s.sendmsg.rtn`.
    pub(super) fn select_message_with_reply(&mut self, call: &Instruction) -> Parts {
        let opcode = if call.ty == Type::I32 { SSendmsgRtnB32 } else { SSendmsgRtnB64 };
        let message = self.immediate(call.operands[0]) as u8;
        self.push_ordered(Inst::immediate(opcode, message.into()))
    }

    pub(super) fn read_realtime_by_message(&mut self) -> Parts {
        self.push_ordered(Inst::immediate(SSendmsgRtnB64, MESSAGE_GET_REALTIME))
    }

    /// Reads the cycle counter as 64 bits, on the processors that have no `s_memtime`.
    pub(super) fn read_shader_cycles(&mut self) -> Parts {
        if !self.has_feature(Features::SHADER_CYCLES_64_BIT) {
            let cycles = self.read_hardware_register(HardwareRegister::ShaderCycles.low_bits(SHORT_CYCLE_COUNTER_BITS));
            return smallvec![cycles, ZERO];
        }
        let earlier_high = self.read_hardware_register(HardwareRegister::ShaderCyclesHigh.low_bits(32));
        let low = self.read_hardware_register(HardwareRegister::ShaderCycles.low_bits(32));
        let high = self.read_hardware_register(HardwareRegister::ShaderCyclesHigh.low_bits(32));
        // If the high half has changed, the low half was zero at some moment between the reads.
        let high_is_unchanged = self.builder.compare(Comparison::unsigned_32(Relation::EQUAL, earlier_high, high));
        smallvec![self.builder.select_dword(high_is_unchanged, low, ZERO), high]
    }

    /// Selects `llvm.amdgcn.s.getpc`, which gives the 48-bit program counter sign-extended.
    pub(super) fn select_get_pc(&mut self) -> Parts {
        let mut address = self.push_ordered(Inst::immediate(SGetpcB64, 0));
        if self.has_feature(Features::GETPC_ZERO_EXTENDS) {
            address[1] = self.builder.sign_extend(address[1], 16);
        }
        address
    }

    pub(super) fn select_wave_id(&mut self) -> Result<Parts> {
        self.require_feature(Features::WORK_GROUP_IDS_IN_TTMPS, "the wave's number")?;
        let ttmp = Part::of(self.builder.copy_of(WAVE_ID_TTMP));
        Ok(smallvec![self.builder.zero_extend(ttmp.shifted_right(WAVE_ID_OFFSET), WAVE_ID_BITS)])
    }

    pub(super) fn select_trap(&mut self) -> Parts {
        // Only HSA has a trap handler.
        if self.program.system != System::Hsa {
            self.builder.push(Inst::new(SEndpgm, &[], &[]));
        } else if self.builder.target.trap_needs_queue() {
            let queue = self.materialise_address(self.input_address(Input::QueuePointer));
            let queue = self.builder.materialise(&queue, Bank::Scalar);
            self.builder.push(Inst::pseudo(Op::Trap, &[], &[queue.into()]));
        } else {
            self.builder.push(Inst::immediate(STrap, TRAP));
            if self.has_feature(Features::IGNORED_TRAP_BUG) {
                self.abort_queue_and_halt();
            }
        }
        Parts::new()
    }

    /// Does the trap handler's work, in case the hardware has ignored the trap.
    fn abort_queue_and_halt(&mut self) {
        let doorbell = self.push_ordered(Inst::immediate(SSendmsgRtnB32, MESSAGE_GET_DOORBELL))[0];
        let doorbell = self.builder.logic(Logic::And, doorbell, Part::Const(ABORT_QUEUE - 1));
        let payload = self.builder.logic(Logic::Or, doorbell, Part::Const(ABORT_QUEUE));
        self.builder.set_m0(payload);
        self.builder.push(Inst::immediate(SSendmsg, MESSAGE_INTERRUPT));
        let endless_loop = self.builder.begin_loop();
        self.builder.push(Inst::immediate(SSethalt, FATAL_HALT));
        self.builder.end_loop(SCbranchExecnz, endless_loop);
    }

    /// Selects a global wave sync intrinsic. The number of its resource goes in the high half of `m0`, and a wait for
    /// everything must follow the instruction at once.
    pub(super) fn select_global_wave_sync(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Parts> {
        let mut inst = Inst::new(opcode, &[], &[]);
        inst.modifiers.gds = true;
        if let [data, _] = *operands {
            let data = self.part_of(data)?;
            inst.set_memory_operand(MemoryOperand::Data, self.builder.in_vgpr(data));
        }
        let resource = self.part_of(operands[operands.len() - 1])?;
        let resource = self.builder.read_first_lane(resource);
        let m0_value = self.builder.shift(Shift::Left, resource, Part::Const(16));
        self.builder.assign(Reg::M0, &[m0_value]);
        let wait = Inst::immediate(SWaitcnt, WaitCounts::ZERO.pack(self.builder.target.generation()));
        if self.has_feature(Features::GWS_AUTO_REPLAY) {
            self.builder.push(inst);
            return self.select_as(wait);
        }

        // The hardware reports a refused instruction as a memory violation, so it is repeated until there is none.
        let violation_bit = HardwareRegister::TrapStatus.bit(HardwareRegister::MEMORY_VIOLATION);
        let retry_loop = self.builder.begin_loop();
        let mut clear_violation = Inst::immediate(SSetregImm32B32, violation_bit);
        clear_violation.uses[0] = Operand::Literal(0);
        self.builder.push(clear_violation);
        self.builder.push(inst);
        self.builder.push(wait);
        let was_refused = self.read_hardware_register(violation_bit);
        self.builder.set_scc(SCmpLgU32, None, &[was_refused.into(), ZERO.into()]);
        self.builder.end_loop(SCbranchScc1, retry_loop);
        Ok(Parts::new())
    }

    /// Selects `llvm.amdgcn.ds.ordered.add` or `.swap`. The immediates go in the instruction's offset.
    pub(super) fn select_ordered_count(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Parts> {
        self.require_opcode(DsOrderedCount)?;
        let &[address, value, _, _, _, index, releases, is_done] = call.arguments(self.module) else {
            unreachable!("the verifier has checked the signature")
        };
        let [index, releases, is_done] = [index, releases, is_done].map(|operand| self.immediate(operand));
        let (releases, is_done) = (releases & 1, is_done & 1);
        // On RDNA the index's high byte is a number of dwords, from one to four.
        let extra_dwords = (index >> 24).wrapping_sub(self.has_feature(Features::WAVE_MODES).into());
        let most_extra_dwords = if self.has_feature(Features::WAVE_MODES) { 3 } else { 0 };
        if index & 0x00ff_ffc0 != 0 || extra_dwords > most_extra_dwords || is_done > releases {
            return self.unsupported("an ordered count with these immediates");
        }
        let is_swap = u32::from(intrinsic == Intrinsic::AmdgcnDsOrderedSwap);
        let offset = (index & 0x3f) << 2 | releases << 8 | is_done << 9 | is_swap << 12 | extra_dwords << 14;

        let (address, value) = (self.part_of(address)?, self.part_of(value)?);
        let (address, value) = (self.builder.in_sgpr(address), self.builder.in_vgpr(value));
        let result = self.builder.new_vgpr();
        let mut inst = Inst::new(DsOrderedCount, &[result.into()], &[value.into()]).with_offset(offset as i32);
        inst.modifiers.gds = true;
        self.builder.set_m0(Part::of(address));
        self.builder.push(inst);
        self.builder.push(Inst::immediate(SWaitcnt, WaitCounts::ZERO.pack(self.builder.target.generation())));
        Ok(Part::all(result))
    }

    /// Selects `llvm.read_register` or `llvm.write_register`.
    pub(super) fn select_named_register(&mut self, call: &Instruction) -> Result<Parts> {
        let name_node = match self.module.constant_kind(call.operands[0]) {
            Some(&ConstantKind::Metadata(node)) => self.module.metadata_operands(node).first().copied(),
            _ => None,
        };
        let name = name_node.and_then(|node| self.module.metadata_string(node)).unwrap_or_default();
        let written = call.operands.get(1).copied();
        let bits = self.module.bit_size(written.map_or(call.ty, |value| self.type_of(value)));
        // On RDNA, ordinary SGPRs have taken the numbers of `flat_scratch`.
        let first_special = self.builder.target.generation().sgpr_end();
        let found = NAMED_REGISTERS.iter().find(|&&(own_name, register)| {
            own_name == name && 32 * u64::from(register.dwords) == bits && register.index >= first_special
        });
        let Some(&(_, register)) = found else {
            return self.unsupported(format!("the {bits}-bit register \"{name}\""));
        };

        let Some(value) = written else { return Ok(Part::all(self.builder.copy_of(Reg::fixed(register)))) };
        let value = self.parts_of(value)?;
        let value = self.builder.materialise(&value, Bank::Scalar);
        self.builder.push(Inst::copy(Reg::fixed(register), value));
        // The register may be `exec`.
        self.builder.start_exec_region();
        Ok(Parts::new())
    }
}
