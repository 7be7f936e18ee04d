//! The optimiser, and the other passes that run before code generation.

mod pipeline;

pub use pipeline::{PassOptions, all_pass_names, optimise, run_pipeline};
