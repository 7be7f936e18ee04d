//! Analyses. Each is a snapshot of a body: recompute it after edits.

mod address;
mod alias;
mod cache;
mod causes;
mod components;
mod effects;
mod joins;
mod loops;
mod synchronisation;
mod uniformity;

pub(crate) use address::{Address, Displacement};
pub(crate) use alias::{Aliases, Location, Reach, is_volatile_transfer};
pub(crate) use cache::Analyses;
pub use cache::AnalysisCache;
pub use causes::{Cause, causes_of_divergence};
pub use components::strongly_connected_components;
use cranelift_entity::EntityRef;
pub(crate) use effects::{Mobility, has_flag};
pub use loops::{Loop, LoopData, LoopNest};
pub(crate) use loops::{cycle_entries, has_back_edge};
pub(crate) use synchronisation::{Callees, Synchronisation};
pub use uniformity::Uniformity;
use wavesmith_frontend::ir::Inst;
pub use wavesmith_frontend::ir::{Cfg, DominatorTree};

/// A set of instructions that grows as needed.
#[derive(Clone, Debug, Default)]
pub(crate) struct InstSet(Vec<bool>);

impl InstSet {
    pub(crate) fn with_capacity(count: usize) -> InstSet {
        InstSet(vec![false; count])
    }

    #[inline]
    pub(crate) fn contains(&self, inst: Inst) -> bool {
        self.0.get(inst.index()) == Some(&true)
    }

    /// Returns whether `inst` is new to the set.
    #[inline]
    pub(crate) fn insert(&mut self, inst: Inst) -> bool {
        if self.0.len() <= inst.index() {
            self.0.resize(inst.index() + 1, false);
        }
        !std::mem::replace(&mut self.0[inst.index()], true)
    }
}
