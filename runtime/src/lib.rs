//! Loads AMD GPU code objects and runs their kernels. Knows nothing of IR or of the compiler.
//!
//! Parse a [`CodeObject`], load it on a [`Device`] as a [`Program`], allocate buffers, and [`Program::launch`].
//! The devices are the [`Emulator`] and a [`Gpu`]. A [`Bundle`] holds code objects for several processors.

mod bundle;
mod hsa;

pub use bundle::{Bundle, BundleEntry};
pub use hsa::{Gpu, GpuDescription};
pub use wavesmith_emulator::{
    Emulator, EmulatorOptions, Exported, LaneValues, Machine, Mapping, ShaderOutcome, ShaderResults, ShaderWave,
    Stepper, StoppedWave, WaveTrace, Words,
};
pub use wavesmith_loader::{
    AccessCosts, Addressing, Annotation, Annotations, Cause, ChannelType, CheckSettings, CodeObject, Device,
    DeviceHeap, DispatchPacket, ElementType, Elements, Error, Fault, FaultKind, Frame, HotLoop, ImageLayout,
    InstructionProfile, Kernel, KernelArgument, Launch, LineTable, Loaded, Outcome, Profile, Program, Protection,
    QueueAddresses, Related, Sampler, ServeHostCalls, Severity, Shader, SourceLocation, StackFrame, Statistics, Timing,
    WaveCycles, demangled, environment, without_parameters,
};
