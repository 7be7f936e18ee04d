//! Intrinsics on the wave's own state: barriers, waits, messages, clocks, traps and named registers.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{self, Instruction, Type, Value};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, Generation, HardwareRegister, Register, WaitCounts};

use super::Selector;
use crate::abi::{DEBUG_TRAP, Input, TRAP, WAVE_ID_TTMP};
use crate::builder::{Comparison, Logic, Part, Parts, Relation, Shift, ZERO};
use crate::mir::{Bank, Inst, Op, Operand, Purpose, Reg};

/// The barrier of the whole work-group, where barriers have numbers.
const WORK_GROUP_BARRIER: i32 = -1;
const MESSAGE_INTERRUPT: u16 = 1;
const MESSAGE_GET_DOORBELL: u16 = 128;
const MESSAGE_GET_REALTIME: u16 = 131;
/// The doorbell's number takes the bits below this one, which asks the runtime to abort the queue.
const ABORT_QUEUE: u32 = 1 << 10;
const FATAL_HALT: u16 = 5;

/// The scalar instruction whose immediate, if it has one, is the first operand.
fn control_opcode(intrinsic: Intrinsic) -> Option<Opcode> {
    Some(match intrinsic {
        AmdgcnSBarrier => SBarrier,
        AmdgcnSWaitcnt => SWaitcnt,
        AmdgcnSBarrierWait => SBarrierWait,
        AmdgcnSWaitLoadcnt => SWaitLoadcnt,
        AmdgcnSWaitStorecnt => SWaitStorecnt,
        AmdgcnSWaitSamplecnt => SWaitSamplecnt,
        AmdgcnSWaitBvhcnt => SWaitBvhcnt,
        AmdgcnSWaitExpcnt => SWaitExpcnt,
        AmdgcnSWaitDscnt => SWaitDscnt,
        AmdgcnSWaitKmcnt => SWaitKmcnt,
        AmdgcnSSleep => SSleep,
        AmdgcnSSethalt => SSethalt,
        AmdgcnSIncperflevel => SIncperflevel,
        AmdgcnSDecperflevel => SDecperflevel,
        AmdgcnSNop => SNop,
        AmdgcnSSetprio => SSetprio,
        AmdgcnSSendmsg => SSendmsg,
        AmdgcnSSendmsghalt => SSendmsghalt,
        AmdgcnSSetreg => SSetregB32,
        AmdgcnSGetreg => SGetregB32,
        AmdgcnSGetpc => SGetpcB64,
        AmdgcnSMemtime | Readcyclecounter => SMemtime,
        AmdgcnSMemrealtime | Readsteadycounter => SMemrealtime,
        AmdgcnSDcacheInv => SDcacheInv,
        AmdgcnSDcacheInvVol => SDcacheInvVol,
        AmdgcnSDcacheWb => SDcacheWb,
        AmdgcnSDcacheWbVol => SDcacheWbVol,
        AmdgcnBufferWbinvl1 => BufferWbinvl1,
        AmdgcnBufferWbinvl1Vol => BufferWbinvl1Vol,
        AmdgcnBufferWbinvl1Sc => BufferWbinvl1Sc,
        _ => return None,
    })
}

fn wave_sync_opcode(intrinsic: Intrinsic) -> Option<Opcode> {
    Some(match intrinsic {
        AmdgcnDsGwsInit => DsGwsInit,
        AmdgcnDsGwsBarrier => DsGwsBarrier,
        AmdgcnDsGwsSemaBr => DsGwsSemaBr,
        AmdgcnDsGwsSemaV => DsGwsSemaV,
        AmdgcnDsGwsSemaP => DsGwsSemaP,
        AmdgcnDsGwsSemaReleaseAll => DsGwsSemaReleaseAll,
        _ => return None,
    })
}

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
    /// `None` if the intrinsic is not one of these.
    pub(super) fn scalar_state(&mut self, intrinsic: Intrinsic, instruction: &Instruction) -> Option<Result<Parts>> {
        let (operands, generation) = (instruction.arguments(self.module), self.build.target.generation());
        match intrinsic {
            AmdgcnSBarrier if self.program.max_work_group_size(self.id) <= self.build.target.wave_size() => {
                return None;
            }
            AmdgcnSBarrier if self.build.has(SBarrierSignal) => {
                self.build.emit(SBarrierSignal, &[], &[Operand::integer(WORK_GROUP_BARRIER)]);
                self.build.push(Inst::immediate(SBarrierWait, WORK_GROUP_BARRIER as u16));
            }
            AmdgcnSBarrierSignal | AmdgcnSBarrierWait
                if self.immediate(operands[0]) as i16 != WORK_GROUP_BARRIER as i16 =>
            {
                return Some(self.unsupported("a barrier other than the work-group's"));
            }
            AmdgcnSBarrierSignal => self.build.emit(SBarrierSignal, &[], &[Operand::integer(WORK_GROUP_BARRIER)]),
            AmdgcnSWaitcnt if generation >= Generation::Gfx12 => {
                return Some(self.lacking("one counter for LDS and scalar memory", |target| {
                    target.generation() < Generation::Gfx12
                }));
            }
            Debugtrap => self.build.push(Inst::immediate(STrap, DEBUG_TRAP)),
            Trap | Ubsantrap => self.trap(),
            AmdgcnEndpgm => self.build.emit(SEndpgm, &[], &[]),
            Readcyclecounter if !self.build.has(SMemtime) => return Some(Ok(self.shader_cycles())),
            Readsteadycounter if self.build.has(SSendmsgRtnB64) => {
                return Some(Ok(self.ask(SSendmsgRtnB64, MESSAGE_GET_REALTIME)));
            }
            AmdgcnSSendmsgRtn if matches!(instruction.ty, Type::I32 | Type::I64) => {
                let opcode = if instruction.ty == Type::I32 { SSendmsgRtnB32 } else { SSendmsgRtnB64 };
                return Some(Ok(self.ask(opcode, self.immediate(operands[0]) as u16 & 0xff)));
            }
            // gfx12 leaves the top of an address clear.
            AmdgcnSGetpc if generation >= Generation::Gfx12 => {
                let address = self.ask(SGetpcB64, 0);
                return Some(Ok(smallvec![address[0], self.build.sign_extend(address[1], 16)]));
            }
            AmdgcnWaveId if !self.build.target.has(Features::WORK_GROUP_IDS_IN_TTMPS) => {
                return Some(self.lacking("the wave's number", |target| target.has(Features::WORK_GROUP_IDS_IN_TTMPS)));
            }
            AmdgcnWaveId => {
                let whole = Part::of(self.build.copy_of(WAVE_ID_TTMP));
                return Some(Ok(smallvec![self.build.zero_extend(whole.shifted(25), 5)]));
            }
            ReadRegister | WriteRegister => return Some(self.named_register(instruction)),
            _ if let Some(opcode) = wave_sync_opcode(intrinsic) => {
                return Some(self.global_wave_sync(opcode, operands));
            }
            _ => return Some(self.scalar_control(control_opcode(intrinsic)?, operands)),
        }
        Some(Ok(Parts::new()))
    }

    /// The result of an instruction that takes only an immediate.
    fn ask(&mut self, opcode: Opcode, immediate: u16) -> Parts {
        let (mut inst, result) =
            (Inst::immediate(opcode, immediate), self.build.register(Bank::Scalar, opcode.info().defs[0].dwords));
        inst.defs[0] = result.into();
        self.build.push(inst.with_purpose(Purpose::Ordered));
        Part::all(result)
    }

    fn shader_cycles(&mut self) -> Parts {
        if self.build.target.generation() < Generation::Gfx12 {
            return smallvec![self.ask(SGetregB32, HardwareRegister::ShaderCycles.low_bits(20))[0], ZERO];
        }
        let halves =
            [HardwareRegister::ShaderCyclesHigh, HardwareRegister::ShaderCycles, HardwareRegister::ShaderCyclesHigh];
        let [before, low, high] = halves.map(|half| self.ask(SGetregB32, half.low_bits(32))[0]);
        // If the high half moved on, the low one was zero at some time in between.
        let is_steady = self.build.compare(Comparison::dwords(Relation::EQUAL, before, high));
        smallvec![self.build.select_dword(is_steady, low, ZERO), high]
    }

    /// Where the trap may be ignored, the wave goes on to do the trap handler's work.
    fn trap(&mut self) {
        if self.build.target.trap_needs_queue() {
            let queue = self.pointer_value(self.input_address(Input::QueuePointer));
            let queue = self.build.tuple(&queue, Bank::Scalar);
            return self.build.push(Inst::pseudo(Op::Trap, &[], &[queue.into()]));
        }
        self.build.push(Inst::immediate(STrap, TRAP));
        if self.build.target.has(Features::IGNORED_TRAP_BUG) {
            let doorbell = self.ask(SSendmsgRtnB32, MESSAGE_GET_DOORBELL)[0];
            let doorbell = self.build.logic(Logic::And, doorbell, Part::Const(ABORT_QUEUE - 1));
            let request = self.build.logic(Logic::Or, doorbell, Part::Const(ABORT_QUEUE));
            self.build.set_m0(request);
            self.build.push(Inst::immediate(SSendmsg, MESSAGE_INTERRUPT));
            let forever = self.build.begin_loop();
            self.build.push(Inst::immediate(SSethalt, FATAL_HALT));
            self.build.end_loop(SCbranchExecnz, forever);
        }
    }

    fn scalar_control(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Parts> {
        let mut inst = Inst::immediate(opcode, operands.first().map_or(0, |&first| self.immediate(first) as u16));
        if let Some(&value) = operands.get(1) {
            let value = [self.dword(value, 0)?];
            match opcode.info().uses {
                [] => {
                    let value = self.build.tuple(&value, Bank::Scalar);
                    self.build.push(Inst::copy(Reg::M0, value));
                }
                _ => inst.uses[0] = self.build.tuple(&value, Bank::Scalar).into(),
            }
        }
        let result = opcode.info().defs.first().map(|def| self.build.register(Bank::Scalar, def.dwords));
        inst.defs[0] = result.map(Into::into).unwrap_or_default();
        self.build.push(inst.with_purpose(Purpose::Ordered));
        if opcode == SSetregB32 {
            // The float mode may have changed.
            self.build.forget_available();
        }
        Ok(result.map(Part::all).unwrap_or_default())
    }

    /// The resource's number goes in the high half of `m0`, and a full wait must follow at once.
    fn global_wave_sync(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Parts> {
        let (data, resource) = (self.dword(operands[0], 0)?, self.dword(operands[operands.len() - 1], 0)?);
        let data = (operands.len() == 2).then(|| self.build.vgpr(data).into());
        let resource = self.build.first_lane(resource);
        let resource = self.build.shift(Shift::Left, resource, Part::Const(16));
        let mut inst = Inst::new(opcode, &[], data.as_slice());
        inst.modifiers.gds = true;
        let wait = Inst::immediate(SWaitcnt, WaitCounts::ZERO.pack(self.build.target.generation()));
        self.build.assign(Reg::M0, &[resource]);
        if self.build.target.has(Features::GWS_AUTO_REPLAY) {
            self.build.push(inst);
            self.build.push(wait);
            return Ok(Parts::new());
        }
        // The hardware reports a refused instruction as a memory violation, so it is repeated until there is none.
        let violation = HardwareRegister::TrapStatus.bit(HardwareRegister::MEMORY_VIOLATION);
        let retry = self.build.begin_loop();
        let mut clear = Inst::immediate(SSetregImm32B32, violation);
        clear.uses[0] = Operand::Literal(0);
        self.build.push(clear);
        self.build.push(inst);
        self.build.push(wait);
        let was_refused = self.ask(SGetregB32, violation)[0];
        self.build.set_condition(SCmpLgU32, None, &[was_refused.into(), ZERO.into()]);
        self.build.end_loop(SCbranchScc1, retry);
        Ok(Parts::new())
    }

    fn named_register(&mut self, instruction: &Instruction) -> Result<Parts> {
        let node = match self.module.constant_kind(instruction.operands[0]) {
            Some(&ir::ConstantKind::Metadata(node)) => self.module.metadata_operands(node).first().copied(),
            _ => None,
        };
        let name = node.and_then(|node| self.module.metadata_string(node)).unwrap_or_default();
        let written = instruction.operands.get(1).copied();
        let bits = self.module.bit_size(written.map_or(instruction.ty, |value| self.type_of(value)));
        let Some(&(_, register)) = NAMED_REGISTERS.iter().find(|row| {
            row.0 == name
                && u64::from(row.1.dwords) * 32 == bits
                && row.1.index >= self.build.target.generation().sgpr_end()
        }) else {
            return self.unsupported(format!("the {bits}-bit register \"{name}\""));
        };
        let Some(value) = written else { return Ok(Part::all(self.build.copy_of(Reg::fixed(register)))) };
        let value = self.value(value)?;
        let value = self.build.tuple(&value, Bank::Scalar);
        self.build.push(Inst::copy(Reg::fixed(register), value));
        self.build.forget_available();
        Ok(Parts::new())
    }
}
