//! Cures the hazards that the hardware does not interlock, like LLVM's `GCNHazardRecognizer`.
//!
//! It needs the final order of instructions, with their waits and VOPD pairs. GCN and CDNA need time to pass, which
//! [`nops`] provides; RDNA needs particular instructions in between, which [`rdna`] inserts. CDNA 5 needs [`coexecution`] and
//! [`translations`] too. Afterwards no path through
//! the function has a hazard, and none is left pending for a caller or a callee that could not cure it.

mod coexecution;
mod matrix_latency;
mod nops;
mod rdna;
mod rdna_rules;
mod rdna_state;
mod soft_clause;
mod translations;
mod wait_state_events;
mod wait_state_rules;

use crate::mir::Function;

pub use nops::Padding;

pub fn cure_hazards(function: &mut Function, padding: Padding) {
    nops::insert_nops(function, padding);
    rdna::insert_cures(function);
    coexecution::insert_vector_nops(function);
    translations::insert_translation_waits(function);
}
