//! Analyses and IR to IR passes.
