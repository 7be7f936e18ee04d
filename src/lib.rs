//! An AMD GPU code generator and emulator with no LLVM inside.
//!
//! ```
//! let source = b"define amdgpu_kernel void @nothing() { ret void }";
//! let mut module = wavesmith::read(source)?;
//! let options = wavesmith::Options::new("gfx900".parse()?, wavesmith::FileType::CodeObject);
//! assert!(wavesmith::generate(&mut module, &options)?.starts_with(b"\x7fELF"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use wavesmith_backend_gcn::{FileType, Options, generate};
pub use wavesmith_frontend::Diagnostic;
pub use wavesmith_frontend::ir::Module;
pub use wavesmith_isa::Target;

/// Reads and verifies a module of LLVM IR.
pub fn read(source: &[u8]) -> Result<Module, Diagnostic> {
    let module = wavesmith_frontend::parse(source)?;
    wavesmith_frontend::verify(&module)?;
    Ok(module)
}
