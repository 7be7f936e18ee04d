//! The stages of the machine pipeline, which decide the rules that the verifier applies.

/// How far compilation has come. Each stage follows the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Each dword of a virtual register has one definition.
    Ssa,
    /// Phis are gone, but instructions still name their tied uses.
    PhisEliminated,
    /// Each tied use is the same register as its def.
    TwoAddress,
    /// All scalar registers are physical.
    ScalarsAllocated,
    /// All registers are physical.
    Allocated,
    /// Each instruction has its final encoding, and blocks may fall through.
    Final,
    /// All waits, wait states and cures for hazards are in place.
    Timed,
}
