//! What memory instructions do and where they go, apart from any wave's state. `execute::memory` carries them out.

mod action;
mod atomic;
pub mod image;
pub mod texel;

pub use action::{Action, Direction};
pub use atomic::Atomic;

/// Where one lane's access goes.
#[derive(Clone, Copy)]
pub enum Location {
    Global(u64),
    Lds(u32),
    Scratch {
        lane: usize,
        offset: u32,
    },
    /// The access is out of its resource's range, so it reads zero or is dropped.
    Nowhere,
}

/// The kinds of memory that the lanes of one instruction went to. They decide which wait counters, such as `vmcnt` and
/// `lgkmcnt`, tell that it has finished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryKind {
    Scalar,
    Lds,
    /// Any other vector memory access, including those of buffers and images.
    Memory,
    /// A flat access of scratch, and perhaps of global memory.
    Scratch,
    /// A flat access in which some lanes went to LDS, and others to global memory or scratch.
    LdsAndMemory,
}

/// The offset of a byte of lane `index` in swizzled memory, where the dwords of `index_stride` lanes are interleaved.
pub fn swizzled(offset: u64, index: u32, index_stride: u32) -> u64 {
    offset / 4 * u64::from(4 * index_stride) + u64::from(index * 4) + offset % 4
}
