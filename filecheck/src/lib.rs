//! FileCheck, and a runner for lit-style tests. Both speak the languages of LLVM's tools of those names.

pub mod check;
pub mod lit;
mod posix;
