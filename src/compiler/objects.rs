//! The relocatable objects among the inputs, and what they require of the IR that is compiled with them.

use std::collections::HashSet;

use wavesmith_frontend::ir::{GlobalId, Linkage, MetadataData};
use wavesmith_isa::CodeObjectVersion;
use wavesmith_mc::Relocatable;

use crate::{Error, Module, Source, Target};

const PRINTF_FORMATS: &str = "llvm.printf.fmts";

#[derive(Default)]
pub struct Objects {
    objects: Vec<Relocatable>,
    /// Where the object that is compiled from the sources goes in `objects`. The order matters, since the first of two
    /// weak definitions wins.
    source_position: Option<usize>,
}

impl Objects {
    pub fn add(&mut self, input: &Source) -> Result<(), Error> {
        self.objects.push(Relocatable::read(&input.name, &input.bytes).map_err(Error::refusal)?);
        Ok(())
    }

    /// Notes that the next input is a source. The object of all the sources is linked at the position of the first.
    pub fn mark_source_position(&mut self) {
        self.source_position.get_or_insert(self.objects.len());
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// The objects' target, taken if possible from one that states its wave size and its CU or WGP mode.
    pub fn target(&self) -> Option<Target> {
        self.objects.iter().max_by_key(|object| object.has_known_mode()).map(Relocatable::target)
    }

    pub fn version(&self) -> Option<CodeObjectVersion> {
        self.objects.first().map(Relocatable::version)
    }

    /// The names that some object uses and none defines, each once.
    pub fn unresolved_names(&self) -> Vec<&str> {
        let mut known: HashSet<&str> = self.objects.iter().flat_map(Relocatable::defined_names).collect();
        self.objects.iter().flat_map(Relocatable::undefined_names).filter(|name| known.insert(name)).collect()
    }

    /// Gives the module the objects' code object version, unless it names its own. Also copies the objects' `printf`
    /// formats into it, so that its own are numbered after them.
    pub fn prepare(&self, module: &mut Module) {
        let declarations = &mut module.declarations;
        if let Some(version) = self.version() {
            // The module flag holds the version times 100.
            declarations.default_code_object_version(100 * version as u64);
        }
        let formats = self.objects.iter().map(Relocatable::printf_formats).max_by_key(|formats| formats.len());
        let node = |format: &String| {
            let text = declarations.metadata(MetadataData::String(declarations.symbol(format)));
            declarations.metadata(MetadataData::Tuple { distinct: false, operands: [text].into() })
        };
        let nodes: Vec<_> = formats.into_iter().flatten().map(node).collect();
        if !nodes.is_empty() && declarations.find_named_metadata(PRINTF_FORMATS).is_empty() {
            declarations.set_named_metadata(PRINTF_FORMATS, nodes);
        }
    }

    /// The module's definitions that the objects use, each with a linkage that keeps it from being dropped.
    pub fn definitions_to_keep(&self, module: &Module) -> Vec<(GlobalId, Linkage)> {
        let declarations = &module.declarations;
        let keep = |name| {
            let id = declarations.find_global(name)?;
            match declarations[id].linkage {
                Linkage::LinkOnce => Some((id, Linkage::Weak)),
                Linkage::LinkOnceOdr => Some((id, Linkage::WeakOdr)),
                linkage => Some((id, linkage)),
            }
        };
        self.objects.iter().flat_map(Relocatable::undefined_names).filter_map(keep).collect()
    }

    /// Links the objects into a code object. `compiled` is the object that was made from the other inputs.
    pub fn link(mut self, compiled: Option<Source>, target: Option<Target>) -> Result<Vec<u8>, Error> {
        if let Some(input) = compiled {
            let object = Relocatable::read(&input.name, &input.bytes).map_err(Error::refusal)?;
            self.objects.insert(self.source_position.unwrap_or(self.objects.len()), object);
        }
        wavesmith_mc::link(self.objects, target).map_err(Error::refusal)
    }
}
