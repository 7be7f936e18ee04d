//! What hardware leaves to the compiler and never complains of: waits, wait states, replay, races and the SGPR count.
//!
//! The checks look at whole registers, whatever the lanes, and only along the path that the wave takes.

mod barriers;
mod clauses;
mod halves;
mod lds_history;
mod matrix_hazards;
mod races;
mod rdna;
mod wait_states;
mod waits;

use crate::code::Decoded;
use crate::dispatch::Dispatch;
use crate::fault::{Checked, FaultKind, PendingFault, fault, warn_if};
pub use barriers::SkippedBarrier;
use clauses::Clause;
pub use lds_history::LdsAccessRecord;
pub use races::{Races, is_guess, is_polling};
use rdna::RdnaHazards;
use wait_states::WaitStates;
pub use waits::{Completion, Waits};
use wavesmith_isa::{Family, Features, Generation, Opcode, Register};

/// RDNA's hardware waits by itself wherever GCN needs wait states.
enum Hazards {
    Gcn(Box<WaitStates>),
    Rdna(Box<RdnaHazards>),
}

pub struct Checks {
    pub waits: Waits,
    hazards: Hazards,
    /// The check of soft clauses, unless the target never replays.
    clause: Option<Clause>,
    /// From gfx90a on, LLVM leaves the wait before a barrier to the fences round it, which a kernel need not have.
    barrier_needs_wait: bool,
    is_gfx940: bool,
    allocated_sgprs: u32,
    /// The most numbered SGPRs, and the most reserved ones, that any instruction so far has needed.
    numbered_sgprs: u32,
    reserved_sgprs: u32,
    has_released_vgprs: bool,
    /// Whether to report also the errata that LLVM 22's own code runs into.
    is_strict: bool,
}

impl Checks {
    pub fn new(dispatch: &Dispatch<'_>) -> Self {
        let target = &dispatch.code.target;
        // This is an empty tuple just past the wave's last register.
        let last = if dispatch.agprs > 0 {
            Register::agpr(dispatch.agprs as u16, 0)
        } else {
            Register::vgpr(dispatch.vgprs as u16, 0)
        };
        Self {
            waits: Waits::new(target.generation(), last.end()),
            hazards: if target.generation() < Generation::Gfx10 {
                Hazards::Gcn(Box::new(WaitStates::new(target, dispatch.is_strict)))
            } else {
                Hazards::Rdna(Box::new(RdnaHazards::new(target)))
            },
            clause: target.may_replay().then(|| Clause::new(target)),
            barrier_needs_wait: !target.has(Features::BACK_OFF_BARRIER),
            is_gfx940: target.family() == Family::Gfx940,
            allocated_sgprs: dispatch.sgprs,
            has_released_vgprs: false,
            is_strict: dispatch.is_strict,
            numbered_sgprs: 0,
            reserved_sgprs: 0,
        }
    }

    /// Notes that the wave gives up its VGPRs before it ends, and its scratch with them.
    pub fn release_vgprs(&mut self) -> Checked {
        self.has_released_vgprs = true;
        self.waits.require_scratch_written()
    }

    /// Checks that a vector instruction may be skipped under `VSKIP` at `clock`.
    pub fn skip(&mut self, clock: u64) -> Checked {
        match &mut self.hazards {
            Hazards::Gcn(rules) => rules.skip(clock),
            Hazards::Rdna(_) => unreachable!("RDNA has no VSKIP"),
        }
    }

    /// Notes that `decoded` issues at `clock`, and gives the rules that it breaks.
    #[inline(never)]
    #[expect(clippy::vec_box, reason = "faults are made in boxes, which keep results small")]
    pub fn issue(&mut self, decoded: &Decoded, clock: u64) -> Vec<Box<PendingFault>> {
        let mut faults = Vec::new();
        let mut note = |result: Checked| {
            if let Err(fault) = result {
                faults.push(fault);
            }
        };
        note(self.count_registers(decoded));
        if let Some(erratum) = decoded.erratum {
            note(erratum.report(self.is_strict));
        }
        note(self.waits.check(decoded));
        if self.barrier_needs_wait && decoded.instruction.opcode == Opcode::SBarrier {
            note(self.waits.require_lds_written());
        }
        note(match &mut self.hazards {
            Hazards::Gcn(rules) => rules.issue(decoded, clock),
            Hazards::Rdna(rules) => rules.issue(decoded, clock),
        });
        if let Some(clause) = &mut self.clause {
            note(clause.issue(decoded));
        }
        faults
    }

    #[inline(always)]
    fn count_registers(&mut self, decoded: &Decoded) -> Checked {
        if decoded.sgpr_end > self.numbered_sgprs || decoded.reserved_sgprs > self.reserved_sgprs {
            self.numbered_sgprs = self.numbered_sgprs.max(decoded.sgpr_end);
            self.reserved_sgprs = self.reserved_sgprs.max(decoded.reserved_sgprs);
            let (numbered, reserved, allocated) = (self.numbered_sgprs, self.reserved_sgprs, self.allocated_sgprs);
            if numbered + reserved > allocated {
                let message = format_args!(
                    "{numbered} numbered and {reserved} reserved SGPRs are beyond the {allocated} that the descriptor asks for"
                );
                // AITER leaves room for `vcc` alone.
                let is_shipped = self.is_gfx940 && numbered + u32::from(Register::VCC.dwords) <= allocated;
                return warn_if(is_shipped, fault(FaultKind::RegisterBeyondCount, message));
            }
        }
        if self.has_released_vgprs && decoded.vgpr_end > 0 {
            return fault(FaultKind::RegisterBeyondCount, "a VGPR is used after the wave has given them up");
        }
        Ok(())
    }
}
