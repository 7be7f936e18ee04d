//! LLVM IR in memory, with its readers, printer and verifier.
