//! The relocatable objects among the inputs, and what they ask of the IR that is compiled beside them.

use crate::{Error, Module, Source, Target};
use wavesmith_frontend::ir::{GlobalId, Linkage, MetadataData};
use wavesmith_isa::CodeObjectVersion;
use wavesmith_mc::Relocatable;

const PRINTF_FORMATS: &str = "llvm.printf.fmts";

#[derive(Default)]
pub struct Objects {
    objects: Vec<Relocatable>,
    /// How many come before the first input that is to be compiled, since the first of two weak definitions wins.
    before_sources: usize,
}

impl Objects {
    pub fn add(&mut self, input: &Source, follows_sources: bool) -> Result<(), Error> {
        self.objects.push(Relocatable::read(&input.name, &input.bytes).map_err(Error::refusal)?);
        self.before_sources += usize::from(!follows_sources);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn target(&self) -> Option<Target> {
        self.objects.iter().max_by_key(|object| object.has_known_mode()).map(Relocatable::target)
    }

    pub fn version(&self) -> Option<CodeObjectVersion> {
        self.objects.first().map(Relocatable::version)
    }

    /// Gives the module the objects' version unless it names one, and has it number its `printf`s after theirs.
    pub fn prepare(&self, module: &mut Module) {
        let declarations = &mut module.declarations;
        if let Some(version) = self.version() {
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

    /// `compiled` is the object made of the other inputs.
    pub fn link(mut self, compiled: Option<Source>, target: Option<Target>) -> Result<Vec<u8>, Error> {
        if let Some(input) = compiled {
            let object = Relocatable::read(&input.name, &input.bytes).map_err(Error::refusal)?;
            self.objects.insert(self.before_sources, object);
        }
        wavesmith_mc::link(self.objects, target).map_err(Error::refusal)
    }
}
