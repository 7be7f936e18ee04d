//! The option `-fp-contract`.

use wavesmith_midend::{allow_contraction, forbid_contraction};

use crate::Module;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Contraction {
    /// Nowhere
    Off,
    /// Where the IR allows it
    On,
    /// Everywhere
    Fast,
}

impl Contraction {
    pub fn apply(self, module: &mut Module) {
        match self {
            Contraction::Off => forbid_contraction(module),
            Contraction::On => {}
            Contraction::Fast => allow_contraction(module),
        }
    }
}
