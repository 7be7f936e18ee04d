//! Scalar instructions that are more than arithmetic: branches, calls, waits, barriers and messages.

use wavesmith_isa::{Generation, Instruction, Opcode, Operand, RELEASE_VGPRS, Register, ValueType, VgprHighBits};

use super::Executor;
use crate::checks::Completion;
use crate::counters::Wait;
use crate::fault::{Checked, FaultKind, fault, not_supported};
use crate::registers::real_register;
use crate::shadow::Shadowed;
use crate::wave::{Call, State};

/// The trap id of `llvm.trap`.
const TRAP: u16 = 2;
/// The trap id of `llvm.debugtrap`, which does nothing when no debugger is there.
const DEBUG_TRAP: u16 = 3;

/// The id of the work-group's own barrier, which assembly writes as -1.
const WORK_GROUP_BARRIER: u16 = u16::MAX;

/// The message `MSG_RTN_GET_REALTIME` of gfx11 and later.
const GET_REAL_TIME: u16 = 131;

/// The SGPR in which the ABI keeps the stack pointer.
const STACK_POINTER: usize = 32;
/// Hand-written code may call without ever returning, so calls beyond this depth are not kept.
const MAX_CALL_DEPTH: usize = 1 << 16;

/// What `m0` adds to the source and to the result, for the moves that have an index for each.
pub(super) fn two_indices(m0: u64) -> [u32; 2] {
    [0, 16].map(|low| m0 as u32 >> low & 0x3ff)
}

impl Executor<'_, '_> {
    fn trap(&self, id: u16) -> Checked {
        let queue = self.wave.registers.uniform(Operand::Register(Register::sgpr(0, 2)), ValueType::B64);
        let has_queue = queue.defined("the queue's address").is_ok_and(|queue| queue == self.dispatch.queue);
        if id == TRAP && self.dispatch.code.target.trap_needs_queue() && !has_queue {
            return fault(
                FaultKind::Trap,
                "the kernel trapped without the queue's address in s[0:1], which the handler needs",
            );
        }
        fault(FaultKind::Trap, "the kernel trapped")
    }

    #[inline(always)]
    pub fn execute_control(&mut self, instruction: &Instruction) -> Checked {
        use Opcode::*;
        let registers = &self.wave.registers;
        let immediate = instruction.modifiers.immediate;
        match instruction.opcode {
            SWaitcnt if self.wave.checks.is_none() => {}
            SEndpgm => self.wave.state = State::Ended,
            SBarrier => {
                self.check_barrier_lanes();
                self.wave.state = State::AtBarrier;
            }
            SBarrierSignal | SBarrierSignalIsfirst | SBarrierWait => self.split_barrier(instruction)?,
            SSleep | SSleepVar | SMonitorSleep if self.wave.polls.has_repeated() => self.wave.state = State::Waiting,
            SBranch => self.jump(immediate),
            SCbranchScc0 => self.branch_if(registers.scc, 0, immediate)?,
            SCbranchScc1 => self.branch_if(registers.scc, 1, immediate)?,
            SCbranchVccz => self.branch_if(registers.is_zero(Register::VCC), 1, immediate)?,
            SCbranchVccnz => self.branch_if(registers.is_zero(Register::VCC), 0, immediate)?,
            SCbranchExecz => self.branch_if(registers.is_zero(Register::EXEC), 1, immediate)?,
            SCbranchExecnz => self.branch_if(registers.is_zero(Register::EXEC), 0, immediate)?,
            SGetpcB64 => self.set_result(instruction, Shadowed::clean(self.wave.next)),
            SAddPcI64 => {
                let distance = registers.uniform(instruction.uses[0], ValueType::I64).defined("the jump's target")?;
                self.wave.next = self.wave.next.wrapping_add(distance);
            }
            SGetShaderCyclesU64 => self.set_result(instruction, Shadowed::clean(self.wave.clock)),
            // The high byte only repeats the state before, for a trap handler.
            SSetVgprMsb => self.wave.vgpr_high_bits = VgprHighBits(immediate as u8),
            SCallB64 => {
                self.call(instruction);
                self.jump(immediate);
            }
            SSetpcB64 | SSwappcB64 => {
                let target = registers.uniform(instruction.uses[0], ValueType::B64).defined("the jump's target")?;
                if instruction.opcode == SSwappcB64 {
                    self.call(instruction);
                } else if self.dispatch.shader.is_some_and(|shader| shader.end == target)
                    && self.dispatch.code.starts_function(target)
                {
                    // The next link of a chain may start where the shader ends.
                    self.call(instruction);
                } else {
                    self.wave.calls.pop_if(|call| call.return_address == target);
                }
                self.wave.next = target;
            }
            SGetregB32 | SSetregB32 | SSetregImm32B32 => self.hardware_register(instruction)?,
            SRoundMode | SDenormMode => self.set_float_mode(instruction),
            SSendmsg | SSendmsgRtnB32 | SSendmsgRtnB64 => self.send_message(instruction)?,
            SMovrelsB32 | SMovrelsB64 | SMovreldB32 | SMovreldB64 | SMovrelsd2B32 => self.move_relative(instruction)?,
            SSetGprIdxOn | SSetGprIdxOff | SSetGprIdxIdx | SSetGprIdxMode => self.set_vgpr_index(instruction),
            SSetvskip => {
                let [bits, index] = [0, 1].map(|source| registers.uniform(instruction.uses[source], ValueType::B32));
                let index = index.map(|index| index & 31).defined("the choice of a bit for VSKIP")?;
                self.wave.skips_vectors = bits.map(|bits| bits >> index & 1).defined("the bit for VSKIP")? != 0;
            }
            STrap if immediate != DEBUG_TRAP => return self.trap(immediate),
            SCodeEnd => {
                return fault(FaultKind::IllegalInstruction, "the wave has run into the padding after the code");
            }
            // One wave overlaps no other.
            SWaitEvent => {}
            // These only affect timing.
            SDelayAlu | SVersion | SWaitcntDepctr | SClause | SInstPrefetch | SSleep | SSleepVar | STtracedataImm => {}
            SMonitorSleep | SSetprioIncWg | SWaitXcnt => {}
            SWaitAsynccnt => self.wait_for_copies(immediate),
            // The emulator refuses whatever would count here.
            SWaitTensorcnt => {}
            // These are hints, or concern only a debugger.
            SNop
            | SWakeup
            | SSetprio
            | SIcacheInv
            | SIncperflevel
            | SDecperflevel
            | STtracedata
            | STrap
            | SCbranchCdbgsys
            | SCbranchCdbguser
            | SCbranchCdbgsysOrUser
            | SCbranchCdbgsysAndUser => {}
            _ => self.wait(instruction)?,
        }
        Ok(())
    }

    /// Saves the return address of a call.
    fn call(&mut self, instruction: &Instruction) {
        let (site, return_address) = (self.wave.current, self.wave.next);
        if self.wave.calls.len() < MAX_CALL_DEPTH {
            let stack_pointer = self.wave.registers.dword(STACK_POINTER).value;
            self.wave.calls.push(Call { site, return_address, stack_pointer });
        }
        self.set_result(instruction, Shadowed::clean(return_address));
    }

    fn wait(&mut self, instruction: &Instruction) -> Checked {
        let Some(wait) = Wait::of(instruction, self.dispatch.code.target.generation()) else {
            return not_supported(instruction.opcode.info().mnemonic);
        };
        if let Some(checks) = &mut self.wave.checks {
            checks.waits.wait(wait);
            self.retire_lds_loads();
        }
        Ok(())
    }

    /// Executes `s_barrier_signal` or `s_barrier_wait`. A wave that has signalled runs on to its wait, and all waves
    /// leave that together.
    fn split_barrier(&mut self, instruction: &Instruction) -> Checked {
        let is_wait = instruction.opcode == Opcode::SBarrierWait;
        let named = self.wave.registers.uniform(instruction.uses[0], ValueType::B32).defined("the barrier")?;
        let barrier = if is_wait { instruction.modifiers.immediate } else { named as u16 };
        if barrier != WORK_GROUP_BARRIER {
            return not_supported("a barrier other than the work-group's");
        }
        if std::mem::replace(&mut self.wave.has_signalled, !is_wait) != is_wait {
            let cause =
                if is_wait { "waits at a barrier that it has not signalled" } else { "signals a barrier twice" };
            return fault(FaultKind::UnreachedBarrier, format_args!("this wave {cause}"));
        }
        if is_wait {
            self.wave.state = State::AtBarrier;
            return Ok(());
        }
        self.check_barrier_lanes();
        let is_first = !std::mem::replace(self.is_barrier_signalled, true);
        if instruction.opcode == Opcode::SBarrierSignalIsfirst {
            self.wave.registers.scc = Shadowed::clean(is_first.into());
        }
        Ok(())
    }

    fn send_message(&mut self, instruction: &Instruction) -> Checked {
        let has_messages = self.dispatch.code.target.generation() >= Generation::Gfx11;
        match (instruction.opcode == Opcode::SSendmsg, instruction.modifiers.immediate) {
            (true, RELEASE_VGPRS) if has_messages => {
                let result = self.wave.checks.as_mut().map_or(Ok(()), |checks| checks.release_vgprs());
                self.go_on(result);
                Ok(())
            }
            (false, GET_REAL_TIME) => {
                self.set_result(instruction, Shadowed::clean(self.wave.clock));
                if let Some(checks) = &mut self.wave.checks {
                    checks.waits.start(Completion::UnorderedLgkm, real_register(instruction.defs[0]));
                }
                Ok(())
            }
            (true, _) if self.dispatch.shader.is_some() => self.send_to_pipeline(instruction),
            (_, message) => not_supported(format_args!("message {message}")),
        }
    }

    /// Writes a scalar result to the instruction's first def, unless that is absent or `null`.
    pub fn set_result(&mut self, instruction: &Instruction, result: Shadowed<u64>) {
        if let Some(register) = real_register(instruction.defs[0]) {
            self.wave.registers.set_scalar(register, result);
        }
    }

    #[inline]
    fn jump(&mut self, dwords: u16) {
        self.wave.next = self.wave.next.wrapping_add_signed(4 * i64::from(dwords as i16));
    }

    /// Jumps by `dwords` if the condition, which is 0 or 1, equals `wanted`.
    #[inline(always)]
    fn branch_if(&mut self, condition: Shadowed<u64>, wanted: u64, dwords: u16) -> Checked {
        if condition.defined("the branch")? == wanted {
            self.jump(dwords);
        }
        Ok(())
    }

    /// Executes an `s_movrel*`, which adds an index from `m0` to the number of its source, its result or both.
    fn move_relative(&mut self, instruction: &Instruction) -> Checked {
        let m0 = self.wave.registers.scalar(Register::M0).defined("the SGPR index")?;
        let indices = match instruction.opcode {
            Opcode::SMovrelsB32 | Opcode::SMovrelsB64 => [Some(m0), None],
            Opcode::SMovrelsd2B32 => two_indices(m0).map(|index| Some(index.into())),
            _ => [None, Some(m0)],
        };
        let count = self.dispatch.sgprs.min(self.dispatch.code.target.generation().sgpr_end().into());
        let mut moved = *instruction;
        for (position, operand) in [&mut moved.uses[0], &mut moved.defs[0]].into_iter().enumerate() {
            let (Operand::Register(register), Some(index)) = (operand, indices[position]) else { continue };
            // Past the wave's registers a source reads s0, and a result is dropped.
            if u64::from(register.end()) + index <= count.into() {
                register.index += index as u16;
            } else if position == 0 {
                register.index = 0;
            } else {
                return Ok(());
            }
        }
        let value = self.wave.registers.uniform(moved.uses[0], moved.opcode.info().uses[0].value_type);
        self.set_result(&moved, value);
        Ok(())
    }

    /// Executes the `s_set_gpr_idx_*` instructions. The index is the low byte of `m0`, and the mode is its bits 12 to
    /// 15.
    fn set_vgpr_index(&mut self, instruction: &Instruction) {
        let changed = match instruction.opcode {
            Opcode::SSetGprIdxOn => 0xf0ff,
            Opcode::SSetGprIdxIdx => 0x00ff,
            Opcode::SSetGprIdxMode => 0xf000,
            _ => 0,
        };
        if matches!(instruction.opcode, Opcode::SSetGprIdxOn | Opcode::SSetGprIdxOff) {
            self.wave.indexes_vgprs = instruction.opcode == Opcode::SSetGprIdxOn;
        }
        let registers = &mut self.wave.registers;
        let mode = Shadowed::clean(u64::from(instruction.modifiers.immediate) << 12);
        let new = registers.uniform(instruction.uses[0], ValueType::B32).join(mode, |index, mode| index & 0xff | mode);
        let m0 = registers.scalar(Register::M0).join(new, |old, new| old & !changed | new & changed);
        registers.set_scalar(Register::M0, m0);
    }
}
