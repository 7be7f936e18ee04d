//! Reads code objects, and launches their kernels on anything that implements [`Device`].
//!
//! This crate lies below the emulator and the HSA device. Users reach it through `wavesmith-runtime`.

mod annotations;
mod code_object;
mod device;
mod elements;
pub mod environment;
mod error;
mod fault;
mod host_calls;
mod image;
mod launch;
mod line_table;
mod printf;
mod profile;

pub use annotations::{Annotation, Annotations};
pub use code_object::{CodeObject, Kernel, Segment, Variable};
pub use device::{
    Device, DeviceHeap, DispatchPacket, Loaded, Protection, QueueAddresses, ServeHostCalls, Statistics, Timing,
};
pub use elements::{ElementType, Elements};
pub use error::Error;
pub use fault::{Fault, FaultKind};
pub use image::{
    Addressing, ChannelOrder, ChannelType, Geometry, ImageLayout, ImageResource, Sampler, unified_format_shift,
    unified_formats,
};
pub use launch::{KernelArgument, Launch, Outcome, Program};
pub use line_table::{Frame, LineTable, SourceLocation};
pub use profile::{Cause, HotLoop, InstructionProfile, Profile, WaveCycles};
