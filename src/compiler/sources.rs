//! Reads several inputs as one module.
//!
//! Positions in the module are offsets into the inputs laid end to end, so a diagnostic leads back to its file.

use std::borrow::Cow;

use wavesmith_backend_gcn::{in_mode_of_module, target_of_module};
use wavesmith_frontend::Position;
use wavesmith_isa::CodeObjectVersion;

use crate::{Diagnostic, Error, Module, Source, Target};

pub struct Sources<'a> {
    pub inputs: Vec<Cow<'a, Source>>,
    /// Whether every input was translated from OpenCL C.
    pub is_all_opencl: bool,
}

impl Sources<'_> {
    /// Each input, with the position of its first byte.
    pub fn positioned(&self) -> impl Iterator<Item = (usize, &Source)> {
        self.inputs.iter().scan(0, |next, input| {
            let start = *next;
            // The end of an input is a position of its own.
            *next += input.bytes.len() + 1;
            Some((start, &**input))
        })
    }

    /// The linked module, and the target that was asked for or that the inputs name.
    pub fn read(&self, mut target: Option<Target>) -> Result<(Module, Option<Target>), Error> {
        let mut linked = None;
        for (offset, input) in self.positioned() {
            let module = read(&input.bytes).map_err(|diagnostic| input.locate(&diagnostic))?;
            target = choose_target(input, &module, target)?;
            match &mut linked {
                Some(linked) => wavesmith_frontend::link::link(linked, &module, offset)
                    .map_err(|diagnostic| input.locate(&diagnostic))?,
                None => linked = Some(module),
            }
        }
        let linked = linked.unwrap_or_default();
        if self.inputs.len() > 1 {
            // Aliases can form a cycle across modules.
            wavesmith_frontend::verify(&linked).map_err(|diagnostic| self.locate(&diagnostic))?;
        }
        Ok((linked, target))
    }

    /// Turns a diagnostic about the linked module into an error in the input that it came from.
    pub fn locate(&self, diagnostic: &Diagnostic) -> Error {
        let mut offset = diagnostic.position.offset().unwrap_or(usize::MAX);
        for input in &self.inputs {
            if offset <= input.bytes.len() {
                return input.locate(&Diagnostic::new(Position::at(offset), &diagnostic.message));
            }
            offset -= input.bytes.len() + 1;
        }
        Error::from_diagnostic(&Diagnostic::new(Position::NONE, &diagnostic.message), &self.names(), &[])
    }

    pub fn names(&self) -> String {
        self.inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(", ")
    }
}

/// The target that was `asked` for, or else the module's. They must name the same processor, since IR made for one may
/// be wrong on another.
pub fn choose_target(input: &Source, module: &Module, asked: Option<Target>) -> Result<Option<Target>, Error> {
    let named = target_of_module(&module.declarations).map_err(|diagnostic| input.locate(&diagnostic))?;
    let chosen = match (asked, named) {
        (Some(asked), Some(named)) if asked.processor.name != named.processor.name => {
            return Err(Error::refusal(format_args!(
                "{} was made for {}, not for {}",
                input.name, named.processor.name, asked.processor.name
            )));
        }
        // The request names only the processor, so the module's features apply.
        (Some(asked), Some(named)) if asked == Target::new(asked.processor) => {
            Some(Target { processor: asked.processor, ..named })
        }
        _ => asked.or(named),
    };
    Ok(chosen.map(|target| in_mode_of_module(target, &module.declarations)))
}

/// The first processor and the first code object version that these files of IR name.
pub fn requirements_of<'a>(
    inputs: impl Iterator<Item = &'a Source>,
) -> Result<(Option<Target>, Option<CodeObjectVersion>), Error> {
    let (mut target, mut version) = (None, None);
    for input in inputs {
        let module = read(&input.bytes).map_err(|diagnostic| input.locate(&diagnostic))?;
        target = target.or(choose_target(input, &module, None)?);
        let named = module.declarations.named_code_object_version();
        version = version.or(named.and_then(|named| CodeObjectVersion::from_number((named / 100) as u32)));
    }
    Ok((target, version))
}

/// Reads and verifies one input, in which a kernel may call another.
fn read(bytes: &[u8]) -> Result<Module, Diagnostic> {
    let mut module = wavesmith_frontend::parse(bytes)?;
    wavesmith_midend::copy_called_kernels(&mut module);
    wavesmith_frontend::verify(&module)?;
    Ok(module)
}
