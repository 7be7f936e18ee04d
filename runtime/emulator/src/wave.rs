//! A wave's state, and the loop that executes it.

use wavesmith_isa::{FloatMode, Opcode, Operand, Register};

use super::access::InFlight;
use super::checks::{Checks, Races};
use super::code::{Step, Unit};
use super::control::two_indices;
use super::dispatch::Dispatch;
use super::fault::{Checked, FaultKind, fault, in_lane};
use super::registers::Registers;
use super::shadow::{Shadowed, ShadowedMemory, depends_on_poison};
use super::timing::Recorder;
use super::vector::Latches;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Running,
    AtBarrier,
    Ended,
}

pub(super) struct Wave {
    /// In its work-group.
    pub index: u32,
    pub state: State,
    /// The address of the instruction being executed, and of the one to come.
    pub current: u64,
    pub next: u64,
    /// Where its last turn ended inside a run: the run's address, and how many of its instructions are done.
    unfinished_run: Option<(u64, usize)>,
    pub registers: Registers,
    pub float_mode: FloatMode,
    /// `FP16_OVFL`: a finite value too great for a narrow float becomes its greatest number.
    pub clamps_overflow: bool,
    /// Whether `s_set_gpr_idx_on` is in force.
    pub indexes_vgprs: bool,
    /// Between `s_barrier_signal` and `s_barrier_wait`.
    pub has_signalled: bool,
    pub scratch_address: u64,
    /// From gfx10 on `flat_scratch` is a hardware register, and no SGPR.
    pub scratch_base: Shadowed<u64>,
    /// One for each lane, if the kernel has any.
    pub scratch: Vec<ShadowedMemory>,
    pub checks: Option<Box<Checks>>,
    /// Instructions issued, an `s_nop` counting for as many as it stands for.
    pub clock: u64,
    /// Empty unless paths are recorded.
    pub path: super::WavePath,
    /// `None` unless timing is modelled.
    pub recorder: Option<Box<Recorder>>,
}

impl Wave {
    pub fn new(dispatch: &Dispatch<'_>, index: u32, entry: u64, float_mode: FloatMode, scratch_address: u64) -> Self {
        let (checks, wave_size) = (dispatch.options.checks, dispatch.code.target.wave_size());
        Self {
            index,
            state: State::Running,
            current: entry,
            next: entry,
            unfinished_run: None,
            registers: Registers::new(dispatch.vgprs, dispatch.agprs, wave_size, checks),
            float_mode,
            clamps_overflow: false,
            indexes_vgprs: false,
            has_signalled: false,
            scratch_address,
            scratch_base: Shadowed { value: 0, poison: if checks { u64::MAX } else { 0 } },
            scratch: vec![
                ShadowedMemory::new(checks);
                if dispatch.scratch_bytes == 0 { 0 } else { wave_size as usize }
            ],
            checks: checks.then(|| Box::new(Checks::new(dispatch))),
            clock: 0,
            path: Vec::new(),
            recorder: dispatch.models_timing.then(|| Box::new(Recorder::new(&dispatch.code.target))),
        }
    }
}

/// A wave with all that it can reach.
pub(super) struct Machine<'a> {
    pub dispatch: &'a Dispatch<'a>,
    pub lds: &'a mut ShadowedMemory,
    /// `None` where the checks are off, or there is only one wave.
    pub races: Option<&'a mut Races>,
    /// The work-group's loads into LDS; always empty where the checks are off.
    pub in_flight: &'a mut Vec<InFlight>,
    /// Whether any wave has signalled the barrier that comes next.
    pub is_barrier_signalled: &'a mut bool,
    pub latches: &'a mut Latches,
    pub wave: &'a mut Wave,
}

impl Machine<'_> {
    /// Executes up to a barrier, the end or `limit` instructions, and gives how many.
    pub fn run(&mut self, limit: u64) -> Checked<u64> {
        let Dispatch { host, options, paths, models_timing, .. } = self.dispatch;
        match options.checks || paths.is_some() || *models_timing {
            true => host.run(
                self,
                #[inline(always)]
                |machine| machine.execute_up_to::<true>(limit),
            ),
            false => host.run(
                self,
                #[inline(always)]
                |machine| machine.execute_up_to::<false>(limit),
            ),
        }
    }

    /// A wave is watched if it is checked, or its path or its timing is recorded.
    #[inline(always)]
    fn execute_up_to<const IS_WATCHED: bool>(&mut self, limit: u64) -> Checked<u64> {
        let (code, mut left) = (self.dispatch.code, limit);
        while left > 0 && self.wave.state == State::Running {
            let (start, done) = self.wave.unfinished_run.take().unwrap_or((self.wave.next, 0));
            let run = code.run_at(start).inspect_err(|_| {
                // A jump out of the code is blamed on the jump.
                if code.contains(start) {
                    self.wave.current = start;
                }
            })?;
            for (index, step) in run.iter().enumerate().skip(done) {
                if left == 0 || self.wave.state != State::Running {
                    self.wave.unfinished_run = Some((start, index));
                    break;
                }
                self.advance::<IS_WATCHED>(step)?;
                left -= 1;
            }
        }
        Ok(limit - left)
    }

    #[inline(always)]
    fn advance<const IS_WATCHED: bool>(&mut self, step: &Step) -> Checked {
        self.wave.current = self.wave.next;
        self.wave.next += step.bytes;
        if IS_WATCHED && self.dispatch.paths.is_some() {
            let address = self.wave.current - self.dispatch.code.base;
            self.wave.path.extend(step.parts().iter().map(|part| (address, part.instruction)));
        }
        if step.is_relative || self.wave.indexes_vgprs && matches!(step.unit, Unit::Vector(_)) {
            self.execute_indexed(step)?;
        } else {
            self.execute::<IS_WATCHED>(step)?;
        }
        if IS_WATCHED && let Some(recorder) = &mut self.wave.recorder {
            let has_jumped = self.wave.next != self.wave.current + step.bytes;
            recorder.finish(step, has_jumped, &self.dispatch.code.target);
        }
        Ok(())
    }

    #[inline(always)]
    fn execute<const IS_WATCHED: bool>(&mut self, step: &Step) -> Checked {
        if step.vgpr_end > self.dispatch.vgprs || step.agpr_end > self.dispatch.agprs {
            return self.report_register_count(step);
        }
        let (instruction, is_checked) = (&step.instruction, IS_WATCHED && self.wave.checks.is_some());
        if is_checked && let Some(checks) = &mut self.wave.checks {
            checks.issue(step, self.wave.clock)?;
            if let Some(races) = self.races.as_mut().filter(|_| self.wave.registers.exec() != 0) {
                races.issue(self.wave.index, step)?;
            }
        }
        match &step.unit {
            Unit::Control => self.execute_control(instruction)?,
            Unit::Scalar(operation) => self.execute_scalar(operation, is_checked),
            Unit::Vector(operation) => self.execute_vector(instruction, operation, is_checked)?,
            Unit::Dual(halves) => self.execute_dual(halves, is_checked)?,
            Unit::Memory(action) => self.execute_access(step, *action)?,
        }
        self.wave.clock += u64::from(step.wait_states);
        if is_checked && step.writes_exec {
            let poison = self.wave.registers.lane_mask(Register::EXEC).poison;
            if poison != 0 {
                return depends_on_poison("the exec mask").map_err(in_lane(poison.trailing_zeros() as usize));
            }
        }
        Ok(())
    }

    #[cold]
    fn report_register_count(&self, step: &Step) -> Checked {
        let (letter, file, end, count) = match step.vgpr_end > self.dispatch.vgprs {
            true => ('v', "VGPRs", step.vgpr_end, self.dispatch.vgprs),
            false => ('a', "AGPRs", step.agpr_end, self.dispatch.agprs),
        };
        let message = format_args!("{letter}{} is beyond the {count} {file} that the descriptor asks for", end - 1);
        fault(FaultKind::RegisterBeyondCount, message)
    }

    /// Adds `m0`'s index to the operands that its mode bits, or the opcode, name.
    #[inline(never)]
    fn execute_indexed(&mut self, step: &Step) -> Checked {
        let (m0, mut instruction) = (self.wave.registers.scalar(Register::M0), step.instruction);
        let indexed = match instruction.opcode {
            Opcode::VMovrelsB32 => 1,
            Opcode::VMovreldB32 => 8,
            _ if step.is_relative => 9,
            _ => m0.map(|bits| bits >> 12 & 15).defined("the VGPR index")?,
        };
        let indices = m0.map(|bits| match instruction.opcode {
            Opcode::VMovrelsd2B32 | Opcode::VSwaprelB32 => two_indices(bits),
            _ if step.is_relative => [bits as u32; 2],
            _ => [bits as u32 & 0xff; 2],
        });
        let indices = indices.defined("the VGPR index")?;
        let ([result, swapped], [first, second, third, ..]) = (&mut instruction.defs, &mut instruction.uses);
        let first = if swapped.is_vgpr() { swapped } else { first };
        for (bit, operand) in [first, second, third, result].into_iter().enumerate() {
            let index = indices[usize::from(bit == 3)];
            let Operand::Register(register) = operand else { continue };
            if !register.is_vgpr() || indexed >> bit & 1 == 0 {
                continue;
            }
            // Past the wave's registers a source reads v0, and a result is dropped.
            if u32::from(register.end() - Register::FIRST_VGPR).wrapping_add(index) <= self.dispatch.vgprs
                && register.number().checked_add_signed(index as i16).is_some()
            {
                register.index = register.index.wrapping_add(index as u16);
            } else if bit == 3 {
                self.wave.clock += 1;
                return Ok(());
            } else {
                register.index = Register::FIRST_VGPR;
            }
        }
        self.execute::<true>(&Step::new(instruction, &self.dispatch.code.target))
    }
}
