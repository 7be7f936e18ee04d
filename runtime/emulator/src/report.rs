//! Turns a fault into a report, with the kernel, the wave and the call stack at which it happened.

use wavesmith_loader::{Fault, Related, Severity, StackFrame};

use crate::dispatch::Dispatch;
use crate::fault::PendingFault;
use crate::findings::GroupFindings;
use crate::wave::Wave;

/// A report shows no more of the calls that have not returned.
const MAX_CALLS_SHOWN: usize = 32;

impl Dispatch<'_> {
    fn stack_at(&self, address: u64) -> impl Iterator<Item = StackFrame> {
        self.code.frames(address).into_iter().map(StackFrame::from)
    }

    /// Completes a fault that ends the launch.
    pub fn locate(&self, fault: PendingFault, wave: &Wave) -> Box<Fault> {
        let instruction = fault.instruction.unwrap_or(wave.current);
        let calls = wave.calls.iter().rev().take(MAX_CALLS_SHOWN).map(|call| call.site);
        let stack: Vec<_> = [instruction].into_iter().chain(calls).flat_map(|address| self.stack_at(address)).collect();
        let describe_related = |(what, address): (String, u64)| Related {
            what,
            instruction: self.code.describe(address),
            stack: self.stack_at(address).collect(),
        };
        Box::new(Fault {
            kind: fault.kind,
            severity: Severity::Error,
            message: fault.message,
            kernel: self.kernel.metadata.name.clone(),
            work_group: wave.group,
            wave: wave.index as usize,
            lane: fault.lane,
            address: fault.address,
            instruction: self.code.describe(instruction),
            source_location: stack[0].location.clone(),
            stack,
            related: fault.related.into_iter().map(describe_related).collect(),
            printed: String::new(),
            others: Vec::new(),
        })
    }

    /// Whether a fault is an error under the user's settings.
    pub fn is_error(&self, fault: &PendingFault, wave: &Wave) -> bool {
        self.settings.severity(fault.kind, fault.severity) == Some(Severity::Error)
            && !self.settings.suppresses(&self.locate(fault.clone(), wave))
    }

    /// Reports a fault after which the wave goes on, unless its check is off or it is suppressed.
    #[cold]
    pub fn report(&self, fault: Box<PendingFault>, wave: &Wave, group: &mut GroupFindings) {
        let site = (fault.instruction.unwrap_or(wave.current), fault.kind);
        if !group.note(site, fault.severity) {
            return;
        }
        let Some(severity) = self.settings.severity(fault.kind, fault.severity) else { return };
        let describe = || {
            let report = Fault { severity, ..*self.locate(*fault, wave) };
            (!self.settings.suppresses(&report)).then_some(report)
        };
        self.findings.add(site, severity, group, describe, |report| self.runtime.notify(report));
    }
}
