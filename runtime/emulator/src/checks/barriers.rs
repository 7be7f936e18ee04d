//! Finds lanes that skip a barrier which the rest of their wave waits at, and then go on.
//!
//! Lanes that return count as arrived. In machine code they are only off, like those that skip, and may still store a
//! result on their way out. So lanes go on only if they come to another barrier, or access memory along with lanes that
//! have waited.

use crate::fault::{Checked, FaultKind, PendingFault, Severity};

/// The last barrier of a wave, if some of its lanes were off there.
#[derive(Clone, Copy)]
pub struct SkippedBarrier {
    pub instruction: u64,
    pub lanes: u64,
}

impl SkippedBarrier {
    /// Checks the lanes that are active at a later barrier.
    pub fn check_barrier(self, exec: u64, instruction: u64, severity: Severity) -> Checked {
        self.require_off(exec, "comes to a barrier", instruction, severity)
    }

    /// Checks the lanes that are active in an access of memory.
    pub fn check_access(self, exec: u64, instruction: u64, severity: Severity) -> Checked {
        if exec & !self.lanes == 0 { Ok(()) } else { self.require_off(exec, "accesses memory", instruction, severity) }
    }

    fn require_off(self, exec: u64, deed: &str, instruction: u64, severity: Severity) -> Checked {
        let going_on = self.lanes & exec;
        if going_on == 0 {
            return Ok(());
        }
        let (count, lane) = (going_on.count_ones(), going_on.trailing_zeros() as usize);
        let message = format_args!("a divergent barrier: {count} of the wave's lanes skip it, and then go on");
        let mut fault = PendingFault::new(FaultKind::DivergentBarrier, message);
        fault.related.push((format!("lane {lane} then {deed}"), instruction));
        Err(Box::new(PendingFault { lane: Some(lane), severity, instruction: Some(self.instruction), ..*fault }))
    }
}
