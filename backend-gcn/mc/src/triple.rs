//! Target triples.

use std::str::FromStr;

use target_lexicon::OperatingSystem;
use wavesmith_isa::Processor;

/// Accepts the triples of AMD GPUs under HSA, which one with no system also means. Gives the processor that a triple
/// such as `amdgpu9.42` names.
pub fn check_triple(triple: &str) -> Result<Option<&'static Processor>, String> {
    // target-lexicon takes neither empty fields nor a missing vendor, so it is given each field alone.
    let mut fields = triple.split('-');
    let architecture = fields.next().unwrap_or_default();
    let Some(number) = architecture.strip_prefix("amdgpu").or((architecture == "amdgcn").then_some("")) else {
        return Err(format!("the triple '{triple}' is not supported: Wavesmith compiles for amdgcn-amd-amdhsa"));
    };
    let is_hsa = |field: &str| {
        matches!(OperatingSystem::from_str(field), Ok(OperatingSystem::AmdHsa | OperatingSystem::Unknown))
    };
    // The vendor, and the environments that LLVM has known for AMD GPUs, make no difference here.
    if let Some(system) = fields.find(|&field| {
        !matches!(field, "" | "amd" | "mesa" | "opencl" | "hcc" | "amdgiz" | "amdgizcl") && !is_hsa(field)
    }) {
        return Err(format!("'{system}' in the triple '{triple}' is not supported: only HSA is"));
    }
    let name = format!("gfx{}", number.replace('.', ""));
    let unknown = |error| format!("in the triple '{triple}': {error}");
    match number.split_once('.') {
        Some((_, model)) if model.len() > 1 => Processor::named(&name).map(Some).map_err(unknown),
        // A family leaves the processor open.
        _ if Processor::all().iter().any(|processor| processor.name.starts_with(&name)) => Ok(None),
        _ => Processor::named(&name).map(Some).map_err(unknown),
    }
}

/// Checks that a triple is valid and fits the processor. One such as `amdgpu9` or `amdgpu9.4` fits only its own family.
pub fn check_triple_suits(triple: &str, processor: &Processor) -> Result<(), String> {
    check_triple(triple)?;
    let number = triple.split('-').next().and_then(|architecture| architecture.strip_prefix("amdgpu"));
    let family = format!("gfx{}", number.unwrap_or_default().replace('.', ""));
    if processor.name.replace('-', "").starts_with(&family) {
        Ok(())
    } else {
        Err(format!(
            "the triple '{triple}' is not for {}; choose a processor whose name starts with {family}",
            processor.name
        ))
    }
}
