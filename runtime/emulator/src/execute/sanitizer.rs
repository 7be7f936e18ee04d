//! Shows each instruction to the checks, before and after it executes, and reports what they find.

use wavesmith_isa::Register;
use wavesmith_loader::Annotation;

use super::Executor;
use crate::access::{Action, MemoryKind};
use crate::checks::SkippedBarrier;
use crate::code::Decoded;
use crate::fault::{Checked, FaultKind, PendingFault, Severity, in_lane};
use crate::shadow::depends_on_poison;

impl Executor<'_, '_> {
    /// Reports a fault, if there is one, after which the wave goes on.
    #[inline(always)]
    pub fn go_on(&mut self, result: Checked) {
        if let Err(fault) = result {
            self.report(fault);
        }
    }

    #[cold]
    pub fn report(&mut self, mut fault: Box<PendingFault>) {
        fault.lane = fault.lane.or(self.access.lane);
        self.dispatch.report(fault, self.wave, self.findings);
    }

    /// Whether the work-group has had no error of this kind at this instruction. It spares writing the message again.
    pub fn is_new(&self, kind: FaultKind) -> bool {
        !self.findings.has_seen((self.wave.current, kind), Severity::Error)
    }

    #[inline(always)]
    pub(super) fn check_before(&mut self, decoded: &Decoded) -> Checked {
        let Some(checks) = &mut self.wave.checks else { return Ok(()) };
        for fault in checks.issue(decoded, self.wave.clock) {
            if !FaultKind::CHECKS.contains(&fault.kind) {
                return Err(fault);
            }
            self.report(fault);
        }
        if let Some(races) = self.races.as_mut().filter(|_| self.wave.registers.exec() != 0) {
            let result = races.issue(self.wave.index, decoded);
            self.go_on(result);
        }
        if !self.wave.unused_loads.is_empty() {
            self.note_uses_of_loads(decoded);
        }
        for annotation in decoded.annotations() {
            self.synchronise(annotation, decoded);
        }
        Ok(())
    }

    fn synchronise(&mut self, annotation: &Annotation, decoded: &Decoded) {
        let Some(races) = &self.dispatch.global_races else { return };
        match *annotation {
            Annotation::Release { is_device_wide } => {
                self.order.release(self.wave.index, is_device_wide);
                if is_device_wide {
                    races.release(self.order, self.wave.index);
                    if decoded.annotations().contains(&Annotation::Acquire) {
                        self.order.fence(self.wave.index);
                    }
                }
            }
            Annotation::Acquire => self.order.acquire(self.wave.index),
            _ => {}
        }
    }

    #[inline(always)]
    pub(super) fn check_after(&mut self, decoded: &Decoded) -> Checked {
        if self.wave.registers.has_new_poison {
            self.pass_origin_on(decoded);
        }
        if decoded.annotations().contains(&Annotation::Undefined) {
            self.poison_variable(decoded);
        }
        if decoded.writes_exec {
            let poison = self.wave.registers.lane_mask(Register::EXEC).poison;
            if poison != 0 {
                let result = depends_on_poison("the exec mask").map_err(in_lane(poison.trailing_zeros() as usize));
                return result.or_else(|fault| self.forgive_poison(fault));
            }
        }
        Ok(())
    }

    /// The severity of a divergent barrier. Hand-written code keeps lanes off across barriers on purpose.
    fn barrier_severity(&self, skipped: SkippedBarrier) -> Severity {
        let is_ours = self.dispatch.code.decoded_at(skipped.instruction).is_some_and(|at| at.annotations.is_some());
        if is_ours { Severity::Error } else { Severity::Warning }
    }

    /// Checks that no lane at this barrier has skipped the last one, and notes the lanes that are off.
    pub(super) fn check_barrier_lanes(&mut self) {
        let (exec, instruction) = (self.wave.registers.exec(), self.wave.current);
        if self.wave.checks.is_none() || exec == 0 {
            return;
        }
        if let Some(skipped) = self.wave.skipped_barrier {
            self.go_on(skipped.check_barrier(exec, instruction, self.barrier_severity(skipped)));
        }
        let lanes = self.wave.work_items & !exec;
        self.wave.skipped_barrier = (lanes != 0).then_some(SkippedBarrier { instruction, lanes });
    }

    /// Checks that no lane of an access has skipped the last barrier.
    #[inline(always)]
    pub(super) fn check_lanes_after_barrier(&mut self, action: Action, kind: MemoryKind) {
        let Some(skipped) = self.wave.skipped_barrier.filter(|_| action != Action::Other) else { return };
        let severity = match kind {
            MemoryKind::Lds | MemoryKind::LdsAndMemory => self.barrier_severity(skipped),
            // An optimiser may have merged a store of the lanes that return with one of the others.
            MemoryKind::Memory if self.access.has_reached_global => Severity::Warning,
            // Registers are spilled to scratch with all lanes on.
            _ => return,
        };
        let result = skipped.check_access(self.wave.registers.exec(), self.wave.current, severity);
        if result.is_err() && severity == Severity::Error {
            self.wave.skipped_barrier = None;
        }
        self.go_on(result);
    }
}
