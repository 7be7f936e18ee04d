//! An AMD GPU code generator and emulator with no LLVM inside.
//!
//! A [`Compiler`] makes a code object of [`Source`]s, which may come from the [`builder`]. A [`Device`] loads it and
//! runs its kernels. A [`report`] says what they use, and why.
//!
//! ```
//! use wavesmith::{Argument, Compiler, Device, Launch, Source};
//!
//! let ir = "define amdgpu_kernel void @answer(ptr addrspace(1) %out) {
//!     store i32 42, ptr addrspace(1) %out
//!     ret void
//! }";
//! let device = Device::emulator();
//! let program = device.load(&Compiler::for_device(&device).compile(&[Source::new("answer", ir)])?.bytes)?;
//! let out = device.zeroed::<u32>(1)?;
//! program.launch(None, &Launch::new(&[1]), &[Argument::buffer(&out)])?;
//! assert_eq!(out.read()?, [42]);
//! # Ok::<(), wavesmith::Error>(())
//! ```
//!
//! [`read`], [`optimise`] and [`generate`] are the steps one by one, as `opt` and `llc` take them.

mod assembler;
pub mod builder;
mod bundles;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod compiler;
mod device;
mod error;
mod host_mapping;
mod host_memory;
pub mod report;
mod source;

use wavesmith_mc::{AssemblerOptions, OutputKind};

pub use compiler::{Clang, Compiled, Compiler};
pub use device::{Argument, Buffer, Device, DeviceName, HostMapping, Program};
pub use error::{Error, ErrorKind, LocatedError};
pub use host_mapping::HostAddress;
pub use host_memory::require_room;
pub use source::Source;
pub use wavesmith_backend_gcn::{FileType, Options, generate};
pub use wavesmith_frontend::Diagnostic;
pub use wavesmith_frontend::ir::Module;
pub use wavesmith_isa::Target;
pub use wavesmith_midend::overrides::SizeGoal;
pub use wavesmith_runtime::{
    CheckSettings, CodeObject, ElementType, Elements, EmulatorOptions, Fault, FaultKind, GpuDescription, Launch,
    Outcome, Related, Severity, SourceLocation, StackFrame,
};

/// Makes the Rust snippets of the manual run as doctests.
#[cfg(doctest)]
#[doc = include_str!("../docs/api.md")]
struct Manual;

/// The target to compile for when the code is to run on the emulator and nothing names a processor.
fn default_target() -> Target {
    "gfx900".parse().expect("gfx900 is a known processor")
}

/// Optimises a verified module at a level from 0 to 3. The module must be a whole program, with its libraries linked.
pub fn optimise(module: &mut Module, level: u8, options: &Options) -> Result<(), Diagnostic> {
    wavesmith_midend::internalize_kernel_bodies(module);
    wavesmith_midend::optimise(module, level, &wavesmith_backend_gcn::lowering_target(&options.target), &options.hooks)
}

/// Reads and verifies a module of LLVM IR.
pub fn read(source: &[u8]) -> Result<Module, Diagnostic> {
    let module = wavesmith_frontend::parse(source)?;
    wavesmith_frontend::verify(&module)?;
    Ok(module)
}

/// Assembles llc-style assembly into a code object. Without a `target`, the `.amdgcn_target` directive names it.
pub fn assemble(source: &Source, target: Option<Target>) -> Result<Vec<u8>, Error> {
    let options = AssemblerOptions::new(target, OutputKind::Loadable);
    Error::catch(|| {
        assembler::assemble(source, &options)?.into_result().map_err(|error| assembler::locate(source, &error))
    })
}

/// Disassembles a code object or a relocatable object, in the layout of `llvm-objdump -d`.
pub fn disassemble(source: &Source) -> Result<String, Error> {
    Error::catch(|| wavesmith_mc::disassemble(&source.name, &source.bytes, "").map_err(Error::Refused))
}
