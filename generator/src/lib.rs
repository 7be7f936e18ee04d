//! Generates a valid, terminating kernel in LLVM IR, and its input, from a seed. The fuzzer and `wavesmith selftest`
//! run these kernels.

mod case;
mod generate;
mod structured;

use wavesmith_isa::Target;

pub use case::{Case, Flavour, Line, OWN_BYTES, Oracle};

/// A kernel in which no work-item's result depends on which lanes run together. It uses only what the target has.
pub fn generate(seed: u64, target: Target) -> Case {
    generate::generate(seed, target, Oracle::Interpreter)
}

/// A kernel whose results show which lanes execute together. One seed in five gives arbitrary control flow, which may
/// be irreducible, with ballots in it. The others give structured programs whose output is known.
pub fn generate_with_ballots(seed: u64, target: Target) -> Case {
    if seed.is_multiple_of(5) {
        generate::generate(seed, target, Oracle::UnoptimisedCode)
    } else {
        structured::generate(seed, target)
    }
}
