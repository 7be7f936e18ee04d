//! The limits that both readers put on their input. Later stages rely on them to bound their recursion and their sizes.

/// How deep types, constants and metadata may nest.
pub(crate) const MAX_DEPTH: u32 = 128;
pub(crate) const MAX_INT_BITS: u32 = 1 << 16;
pub(crate) const MAX_VECTOR_LENGTH: u32 = 1 << 16;
pub(crate) const MAX_SOURCE_BYTES: usize = 1 << 30;
