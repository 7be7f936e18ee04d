//! A dense set of instructions.

use cranelift_entity::EntityRef;
use wavesmith_frontend::ir::Inst;

/// A set of instructions that grows as needed.
#[derive(Clone, Debug, Default)]
pub(crate) struct InstSet(Vec<bool>);

impl InstSet {
    pub fn with_capacity(count: usize) -> InstSet {
        InstSet(vec![false; count])
    }

    #[inline]
    pub fn contains(&self, inst: Inst) -> bool {
        self.0.get(inst.index()) == Some(&true)
    }

    /// Returns whether `inst` is new to the set.
    #[inline]
    pub fn insert(&mut self, inst: Inst) -> bool {
        if self.0.len() <= inst.index() {
            self.0.resize(inst.index() + 1, false);
        }
        !std::mem::replace(&mut self.0[inst.index()], true)
    }
}
