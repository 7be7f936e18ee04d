//! Module-level assembly (`module asm`).
//!
//! It is read before any function is compiled, so that inline assembly can use its macros and symbols. If it holds more
//! than those, its code, data and labels may refer to the module's and be referred to by them. An ELF file is then made
//! by assembling the text of the whole module.

use std::sync::Arc;

use wavesmith_frontend::ir::Declarations;
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_isa::Target;
use wavesmith_isa::metadata::{KernelMetadata, Metadata};
use wavesmith_mc::{AssemblerOptions, AssemblyError, Definitions, OutputKind, ReadFile, read_preamble};

/// How the mnemonics of matrix instructions start.
pub const MATRIX_MNEMONICS: [&str; 4] = ["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"];
/// The instructions that trigger `Features::MAD_64_OVERLAP_BUG`.
pub const MAD_64_MNEMONICS: [&str; 2] = ["v_mad_u64_u32", "v_mad_i64_i32"];

#[derive(Default)]
pub struct ModuleAssembly {
    pub text: String,
    /// What each function's inline assembly starts with.
    pub definitions: Arc<Definitions>,
    /// Whether it adds anything to an ELF file.
    pub has_contents: bool,
    /// The kernels that its `.amdgpu_metadata` describes.
    pub kernels: Vec<KernelMetadata>,
    /// Whether its macros name `MATRIX_MNEMONICS` and `MAD_64_MNEMONICS`. Any inline assembly may then have those.
    pub has_matrix_macros: bool,
    pub has_mad_64_macros: bool,
    /// What the text itself starts with.
    initial: Arc<Definitions>,
    /// For each of the module's strings, where it starts in `text` and where it stands in the source.
    positions: Vec<(usize, Position)>,
}

impl std::fmt::Debug for ModuleAssembly {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.text.fmt(out)
    }
}

impl ModuleAssembly {
    pub fn read(module: &Declarations, target: Target, read_file: Option<Arc<ReadFile>>) -> Result<ModuleAssembly> {
        let initial = Arc::new(Definitions::new(read_file));
        let mut assembly = ModuleAssembly { definitions: initial.clone(), initial, ..ModuleAssembly::default() };
        for (line, position) in &module.module_asm {
            assembly.positions.push((assembly.text.len(), *position));
            assembly.text.extend([&line.replace("\r\n", "\n"), "\n"]);
        }
        if assembly.text.is_empty() {
            return Ok(assembly);
        }
        let preamble = read_preamble(&assembly.text, target, &mut assembly.definitions);
        let preamble = preamble.map_err(|error| assembly.locate(&error, &assembly.text))?;
        let metadata = preamble.metadata.and_then(|bytes| Metadata::from_message_pack(&bytes).ok());
        Ok(ModuleAssembly {
            has_contents: !preamble.is_empty,
            kernels: metadata.unwrap_or_default().kernels,
            has_matrix_macros: assembly.definitions.macros_mention(&MATRIX_MNEMONICS),
            has_mad_64_macros: assembly.definitions.macros_mention(&MAD_64_MNEMONICS),
            ..assembly
        })
    }

    /// Assembles the text of the whole module, which holds this assembly.
    pub fn assemble_module(&self, text: &str, target: Target, output: OutputKind) -> Result<Vec<u8>> {
        let options =
            AssemblerOptions { definitions: self.initial.clone(), ..AssemblerOptions::new(Some(target), output) };
        wavesmith_mc::assemble("<module asm>", text, &options).into_result().map_err(|error| self.locate(&error, text))
    }

    /// Places an error in `whole`, a text that holds this assembly, at the string that it is in or else at the first.
    fn locate(&self, error: &AssemblyError, whole: &str) -> Diagnostic {
        let in_whole = error.place.as_ref().filter(|place| *place.text == *whole);
        let offset = in_whole.and_then(|place| place.offset.checked_sub(whole.find(&self.text)?));
        let offset = offset.filter(|&offset| offset < self.text.len()).unwrap_or(0);
        let (_, position) = self.positions[self.positions.partition_point(|&(start, _)| start <= offset) - 1];
        let line = error.place.as_ref().map_or("", |place| place.line_text());
        Diagnostic::new(position, format!("in the assembly `{line}`: {error}"))
    }
}
