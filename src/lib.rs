//! An AMD GPU code generator and emulator with no LLVM inside.
