//! Reads code objects, and launches their kernels on anything that implements [`Device`].
//!
//! This crate lies below the emulator and the HSA device. Users reach it through `wavesmith-runtime`.

mod annotations;
mod check;
mod check_settings;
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
mod names;
mod printf;
mod profile;
mod shader;
mod stack;

pub use annotations::{Annotation, Annotations};
pub use check::{FaultKind, Severity};
pub use check_settings::CheckSettings;
pub use code_object::{CodeObject, Kernel, Segment, Variable};
pub use device::{
    Device, DeviceHeap, DispatchPacket, Loaded, Protection, QueueAddresses, ServeHostCalls, Statistics, Timing,
};
pub use elements::{ElementType, Elements};
pub use error::Error;
pub use fault::{Fault, Related};
pub use image::{
    Addressing, ChannelOrder, ChannelType, Geometry, ImageLayout, ImageResource, Sampler, unified_format_shift,
    unified_formats,
};
pub use launch::{KernelArgument, Launch, Outcome, Program};
pub use line_table::{Frame, LineTable, SourceLocation};
pub use names::{demangled, without_parameters};
pub use profile::{AccessCosts, Cause, HotLoop, InstructionProfile, Profile, WaveCycles};
pub use shader::Shader;
pub use stack::StackFrame;
