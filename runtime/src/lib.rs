//! Loads AMD GPU code objects and runs their kernels. Knows nothing of IR or of the compiler.
//!
//! Parse a [`CodeObject`], load it on a [`Device`] as a [`Program`], allocate buffers, and [`Program::launch`].

mod bundle;
mod code_object;
mod device;
mod elements;
mod emulator;
mod error;
mod hsa;
mod image;
mod launch;
mod printf;
mod source_lines;

pub use bundle::{Bundle, BundleEntry};
pub use code_object::{CodeObject, Kernel};
pub use device::{Device, DispatchPacket, Loaded, Protection, QueueAddresses, Statistics, Timing};
pub use elements::{ElementType, Elements};
pub use emulator::{Emulator, EmulatorOptions, Fault, FaultKind, WavePath};
pub use error::Error;
pub use hsa::{Gpu, GpuDescription};
pub use image::{Addressing, ChannelType, ImageLayout, Sampler};
pub use launch::{KernelArgument, Launch, Outcome, Program};
