//! Executes a wave: the instruction loop is here, and each kind of instruction has a submodule.

mod control;
mod graphics;
mod hardware_registers;
mod memory;
mod sanitizer;
mod scalar;
mod uninitialised;
mod vector;

use wavesmith_isa::{Features, Instruction, Opcode, Operand, Register};

use crate::checks::Races;
use crate::code::{Decoded, Handler};
use crate::cost::Cost;
use crate::dispatch::Dispatch;
use crate::fault::{Checked, FaultKind, PendingFault, fault};
use crate::findings::GroupFindings;
use crate::global_races::GroupOrder;
use crate::memory::MemoryView;
use crate::shader::ShaderRun;
use crate::shadow::ShadowedMemory;
use crate::stopped_wave::StoppedWave;
use crate::vector::alu::OperandBuffers;
use crate::wave::{State, Wave};
use control::two_indices;
pub use memory::{AccessState, PendingLdsLoad};

/// Executes one wave, and holds all that the wave can reach.
pub(super) struct Executor<'a, 'm> {
    pub dispatch: &'a Dispatch<'a>,
    pub memory: &'a MemoryView<'m>,
    pub lds: &'a mut ShadowedMemory,
    /// The race detector, unless the checks are off or there is only one wave.
    pub races: Option<&'a mut Races>,
    pub order: &'a mut GroupOrder,
    pub findings: &'a mut GroupFindings,
    pub access: AccessState<'a>,
    /// The work-group's pending loads into LDS. There are none if the checks are off.
    pub pending_lds_loads: &'a mut Vec<PendingLdsLoad>,
    /// Whether any wave has signalled the barrier that comes next.
    pub is_barrier_signalled: &'a mut bool,
    pub buffers: &'a mut OperandBuffers,
    pub wave: &'a mut Wave,
}

impl<'a> Executor<'a, '_> {
    /// Executes up to a barrier, a wait for others, the end or `limit` instructions, and gives how many it executed.
    pub fn run(&mut self, limit: u64) -> Checked<u64> {
        let Dispatch { host, options, traces, stepper, shader, models_timing, .. } = self.dispatch;
        if options.checks || traces.is_some() || stepper.is_some() || shader.is_some() || *models_timing {
            host.run(
                self,
                #[inline(always)]
                |executor| executor.execute_up_to::<true>(limit),
            )
        } else {
            host.run(
                self,
                #[inline(always)]
                |executor| executor.execute_up_to::<false>(limit),
            )
        }
    }

    /// The instruction loop. `IS_OBSERVED` says that the wave is checked or stepped, or that its trace or its timing is recorded.
    #[inline(always)]
    fn execute_up_to<const IS_OBSERVED: bool>(&mut self, limit: u64) -> Checked<u64> {
        let (code, mut left) = (self.dispatch.code, limit);
        while left > 0 && self.wave.state == State::Running {
            let (start, done) = self.wave.unfinished_block.take().unwrap_or((self.wave.next, 0));
            if IS_OBSERVED && let Some(shader) = self.finished_shader() {
                self.return_to_epilogue(shader)?;
                break;
            }
            let block = code.block_at(start).inspect_err(|_| {
                // A jump out of the code is blamed on the jump.
                if code.contains(start) {
                    self.wave.current = start;
                }
            })?;
            for (index, decoded) in block.iter().enumerate().skip(done) {
                if left == 0 || self.wave.state != State::Running || IS_OBSERVED && self.finished_shader().is_some() {
                    self.wave.unfinished_block = Some((start, index));
                    break;
                }
                if self.wave.vgpr_high_bits.0 == 0 {
                    self.advance::<IS_OBSERVED>(decoded)?;
                } else {
                    self.advance_with_high_vgprs(decoded)?;
                }
                left -= 1;
            }
        }
        Ok(limit - left)
    }

    /// The shader, if the wave has reached the end of its code. A function that it calls may start there too.
    #[inline(always)]
    fn finished_shader(&self) -> Option<&'a ShaderRun<'a>> {
        self.dispatch.shader.filter(|shader| shader.end == self.wave.next && self.wave.calls.is_empty())
    }

    #[inline(never)]
    fn advance_with_high_vgprs(&mut self, decoded: &Decoded) -> Checked {
        let mut spare = None;
        self.advance::<true>(decoded.with_high_bits(self.wave.vgpr_high_bits, &mut spare, &self.dispatch.code.target))
    }

    #[inline(always)]
    fn advance<const IS_OBSERVED: bool>(&mut self, decoded: &Decoded) -> Checked {
        self.wave.current = self.wave.next;
        self.wave.next += decoded.bytes;
        if self.wave.skips_vectors && decoded.is_vector() {
            return self.skip(decoded);
        }
        if IS_OBSERVED && self.dispatch.traces.is_some() {
            let address = self.wave.current - self.dispatch.code.base;
            self.wave.trace.extend(decoded.parts().iter().map(|part| (address, part.instruction)));
        }
        if IS_OBSERVED && let Some(stepper) = self.dispatch.stepper {
            let (instruction, load_address) = (&decoded.instruction, self.dispatch.code.base);
            let address = self.wave.current - load_address;
            let Wave { index, registers, scratch, .. } = self.wave;
            stepper(&mut StoppedWave {
                instruction,
                address,
                load_address,
                index: *index,
                registers,
                scratch,
                lds: self.lds,
            });
        }
        if decoded.is_relative || self.wave.indexes_vgprs && matches!(decoded.handler, Handler::Vector(_)) {
            self.execute_indexed(decoded)?;
        } else {
            self.execute::<IS_OBSERVED>(decoded)?;
        }
        if IS_OBSERVED && let Some(recorder) = &mut self.wave.recorder {
            recorder.finish(decoded, decoded.cost, self.wave.next, &self.dispatch.code.target);
        }
        Ok(())
    }

    #[inline(always)]
    fn execute<const IS_OBSERVED: bool>(&mut self, decoded: &Decoded) -> Checked {
        if decoded.vgpr_end > self.dispatch.vgprs || decoded.agpr_end > self.dispatch.agprs {
            self.check_register_count(decoded)?;
        }
        let is_checked = IS_OBSERVED && self.wave.checks.is_some();
        if is_checked {
            self.check_before(decoded)?;
        }
        self.carry_out(decoded, is_checked).or_else(|fault| self.carry_out_again(decoded, fault))?;
        self.wave.clock += u64::from(decoded.wait_states);
        if is_checked {
            self.check_after(decoded)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn carry_out(&mut self, decoded: &Decoded, is_checked: bool) -> Checked {
        let instruction = &decoded.instruction;
        match &decoded.handler {
            Handler::Control => self.execute_control(instruction),
            Handler::Scalar(operation) => {
                self.execute_scalar(operation, is_checked);
                Ok(())
            }
            Handler::Vector(operation) => self.execute_vector(instruction, operation, is_checked),
            Handler::Dual(halves) => self.execute_dual(halves, is_checked),
            Handler::Graphics => self.execute_graphics(instruction),
            Handler::Memory(action) => self.execute_access(decoded, *action),
        }
    }

    /// Executes an instruction again that has stopped at an uninitialised operand, if the wave is to go on.
    #[cold]
    #[inline(never)]
    fn carry_out_again(&mut self, decoded: &Decoded, fault: Box<PendingFault>) -> Checked {
        self.forgive_poison(fault)?;
        self.carry_out(decoded, true)
    }

    /// Passes over a vector instruction under `VSKIP`. It is a wait state, and counts in no wait counter.
    #[cold]
    fn skip(&mut self, decoded: &Decoded) -> Checked {
        if let Some(checks) = &mut self.wave.checks {
            let result = checks.skip(self.wave.clock);
            self.go_on(result);
        }
        self.wave.clock += 1;
        if let Some(recorder) = &mut self.wave.recorder {
            recorder.finish(decoded, Cost::Idle { passes: 1 }, self.wave.next, &self.dispatch.code.target);
        }
        Ok(())
    }

    /// Reports an instruction that names more VGPRs or AGPRs than the descriptor asks for. Where the two share a file,
    /// the VGPRs from `accum_offset` on are the AGPRs. AMD's hand-written kernels use them so, and the wave goes on.
    #[cold]
    fn check_register_count(&mut self, decoded: &Decoded) -> Checked {
        let Dispatch { vgprs, agprs, code, options, .. } = *self.dispatch;
        let is_unified = code.target.has(Features::UNIFIED_REGISTER_FILE);
        if is_unified && decoded.vgpr_end <= vgprs + agprs && decoded.agpr_end <= agprs {
            if options.checks {
                let (last, agpr) = (decoded.vgpr_end - 1, decoded.vgpr_end - 1 - vgprs);
                let message =
                    format_args!("v{last} is beyond the {vgprs} VGPRs that the descriptor asks for, so it is a{agpr}");
                self.report(PendingFault::warning(FaultKind::RegisterBeyondCount, message));
            }
            return Ok(());
        }
        let (letter, file, end, count) = if decoded.vgpr_end > self.dispatch.vgprs {
            ('v', "VGPRs", decoded.vgpr_end, self.dispatch.vgprs)
        } else {
            ('a', "AGPRs", decoded.agpr_end, self.dispatch.agprs)
        };
        let message = format_args!("{letter}{} is beyond the {count} {file} that the descriptor asks for", end - 1);
        fault(FaultKind::RegisterBeyondCount, message)
    }

    /// Executes an instruction with `m0`'s index added to the operands that the index mode, or the opcode, names.
    #[inline(never)]
    fn execute_indexed(&mut self, decoded: &Decoded) -> Checked {
        let indexed = self.with_indices(decoded).or_else(|fault| {
            self.forgive_poison(fault)?;
            self.with_indices(decoded)
        })?;
        let Some(instruction) = indexed else {
            self.wave.clock += 1;
            return Ok(());
        };
        let mut indexed = Decoded::new(instruction, &self.dispatch.code.target);
        indexed.annotations.clone_from(&decoded.annotations);
        self.execute::<true>(&indexed)
    }

    /// The instruction with the indices added, or `None` if its result is dropped.
    fn with_indices(&self, decoded: &Decoded) -> Checked<Option<Instruction>> {
        let m0 = self.wave.registers.scalar(Register::M0);
        let mut instruction = decoded.instruction;
        // The index mode has a bit for each of the three sources, and then one for the result.
        const FIRST_SOURCE: u64 = 1;
        const RESULT_BIT: usize = 3;
        let indexed = match instruction.opcode {
            Opcode::VMovrelsB32 => FIRST_SOURCE,
            Opcode::VMovreldB32 => 1 << RESULT_BIT,
            _ if decoded.is_relative => FIRST_SOURCE | 1 << RESULT_BIT,
            _ => m0.map(|bits| bits >> 12 & 15).defined("the VGPR index")?,
        };
        let indices = m0.map(|bits| match instruction.opcode {
            Opcode::VMovrelsd2B32 | Opcode::VSwaprelB32 => two_indices(bits),
            _ if decoded.is_relative => [bits as u32; 2],
            _ => [bits as u32 & 0xff; 2],
        });
        let indices = indices.defined("the VGPR index")?;
        let [result, swapped] = &mut instruction.defs;
        let [first, second, third, ..] = &mut instruction.uses;
        let first = if swapped.is_vgpr() { swapped } else { first };
        for (bit, operand) in [first, second, third, result].into_iter().enumerate() {
            let index = indices[usize::from(bit == RESULT_BIT)];
            let Operand::Register(register) = operand else { continue };
            if !register.is_vector() || indexed >> bit & 1 == 0 {
                continue;
            }
            // AMD's hand-written kernels show that the index applies to AGPRs too.
            let (first, count) = if register.is_agpr() {
                (Register::FIRST_AGPR, self.dispatch.agprs)
            } else {
                (Register::FIRST_VGPR, self.dispatch.vgprs)
            };
            // Past the wave's registers a source reads the first one, and a result is dropped.
            if u32::from(register.end() - first).wrapping_add(index) <= count
                && register.number().checked_add_signed(index as i16).is_some()
            {
                register.index = register.index.wrapping_add(index as u16);
            } else if bit == RESULT_BIT {
                return Ok(None);
            } else {
                register.index = first;
            }
        }
        Ok(Some(instruction))
    }
}
