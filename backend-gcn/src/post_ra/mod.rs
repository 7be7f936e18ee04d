//! The passes that run after register allocation.
//!
//! They need physical registers. Between them they add the prologue, expand the pseudo-instructions, choose each
//! encoding, and insert the waits and wait states that the hardware needs. They leave code that is ready to emit.

pub mod branches;
pub mod compare_into_exec;
pub mod frame;
pub mod hazards;
pub mod hints;
pub mod inline_assembly;
pub mod insertion;
pub mod lower;
pub mod redundant;
pub mod release_vgprs;
mod shift_bug;
pub mod shrink;
pub mod vopd;
pub mod waits;
