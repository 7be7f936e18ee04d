//! The entry points of the midend, and the pass tables behind them.

pub(crate) mod lowering;
pub(crate) mod module_passes;
