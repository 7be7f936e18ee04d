//! Libraries. What a module uses and does not define is taken from the first library that has it, with all that it
//! reaches, and becomes internal. A library's named metadata is left behind.

use std::collections::VecDeque;

use super::copy::{Copied, Copier};
use super::{check_agreement, check_triples, reached_globals, undefined_globals};
use crate::ir::{GlobalId, GlobalKind, Linkage, Module, Op, Visibility};
use crate::verify::verify_global;
use crate::{Diagnostic, Position, Result, bitcode, parse, verify, verify_function};

/// An open library. Of bitcode, only what is linked is ever read.
pub struct Library<'a> {
    contents: Contents<'a>,
}

enum Contents<'a> {
    Text(Box<Module>),
    Bitcode(Box<bitcode::Reader<'a>>),
}

/// A fault, and the index of the library that it is in.
#[derive(Debug)]
pub struct LibraryError {
    pub library: usize,
    pub fault: Diagnostic,
}

impl<'a> Library<'a> {
    /// Opens text or bitcode.
    pub fn open(source: &'a [u8]) -> Result<Library<'a>> {
        let contents = match bitcode::is_bitcode(source) {
            true => Contents::Bitcode(bitcode::Reader::open(source)?.into()),
            false => Contents::Text(parse(source).and_then(|module| verify(&module).map(|()| module))?.into()),
        };
        Ok(Library { contents })
    }

    fn module(&self) -> &Module {
        match &self.contents {
            Contents::Text(module) => module,
            Contents::Bitcode(reader) => &reader.module,
        }
    }

    fn find_definition(&mut self, name: &str) -> Result<Option<GlobalId>> {
        match &mut self.contents {
            Contents::Text(module) => Ok(module
                .declarations
                .find_global(name)
                .filter(|&id| module.declarations[id].is_definition() && !module.declarations[id].linkage.is_local())),
            Contents::Bitcode(reader) => reader.find_definition(name),
        }
    }

    fn load(&mut self, id: GlobalId) -> Result<()> {
        let Contents::Bitcode(reader) = &mut self.contents else { return Ok(()) };
        reader.load(id)?;
        let (module, body) = (&reader.module.declarations, &reader.module.bodies[id]);
        let in_global = |fault| Diagnostic::new(Position::NONE, format!("in '@{}': {fault}", module.name(id)));
        verify_global(module, id).map_err(in_global)?;
        if body.layout.is_empty() { Ok(()) } else { verify_function(module, id, body).map_err(in_global) }
    }
}

/// Defines what the libraries can of a verified module's undefined globals. `spellings` gives the names
/// under which a library may have a global, the best first.
pub fn link_libraries(
    module: &mut Module,
    libraries: &mut [Library<'_>],
    spellings: impl Fn(&str) -> Vec<String>,
) -> std::result::Result<(), LibraryError> {
    let mut copied: Vec<Copied> = libraries.iter().map(|_| Copied::default()).collect();
    // Each global that needs a definition and, for a local, the library and the global that is its own.
    let mut wanted: VecDeque<(GlobalId, Option<(usize, GlobalId)>)> =
        undefined_globals(module).into_iter().map(|id| (id, None)).collect();
    let mut linked = Vec::new();
    while let Some((counterpart, mut origin)) = wanted.pop_front() {
        if module.declarations[counterpart].is_definition() {
            continue;
        }
        for name in spellings(module.declarations.name(counterpart)) {
            for (library, contents) in libraries.iter_mut().enumerate() {
                if origin.is_none() {
                    let found = contents.find_definition(&name).map_err(|fault| LibraryError { library, fault })?;
                    origin = found.map(|id| (library, id));
                }
            }
        }
        let Some((library, id)) = origin else { continue };
        let taken = take(module, &mut libraries[library], &mut copied[library], id, counterpart);
        taken.map_err(|fault| LibraryError { library, fault })?;
        linked.push((library, counterpart));
        let source = &libraries[library].module().declarations;
        let is_local = |id: GlobalId| source[id].linkage.is_local() || source[id].numbered;
        let named = copied[library].newly_named.drain(..);
        wanted.extend(named.map(|(id, counterpart)| (counterpart, is_local(id).then_some((library, id)))));
    }
    for &(library, id) in &linked {
        let global = &mut module.declarations.globals[id];
        global.linkage = if global.linkage == Linkage::Private { Linkage::Private } else { Linkage::Internal };
        (global.visibility, global.comdat, global.dll_storage) = (Visibility::Default, None, None);
        verify_global(&module.declarations, id).map_err(|fault| LibraryError { library, fault })?;
    }
    if linked.iter().any(|&(_, id)| matches!(module.declarations[id].kind, GlobalKind::Alias(_))) {
        bypass_aliases(module);
    }
    Ok(())
}

fn take(
    target: &mut Module,
    library: &mut Library<'_>,
    copied: &mut Copied,
    id: GlobalId,
    counterpart: GlobalId,
) -> Result<()> {
    library.load(id)?;
    let source = library.module();
    check_triples(&target.declarations, &source.declarations)?;
    let blame = |message| Diagnostic::new(source.declarations[id].position, message);
    if !source.declarations[id].is_definition() {
        return Err(blame(format!("the local '@{}' has no definition", source.declarations.name(id))));
    }
    let mut copier = Copier { source, target, copied };
    check_agreement(&copier, id, counterpart).map_err(blame)?;
    copier.define(id, counterpart);
    let mut named = copier.copied.newly_named.iter();
    named.try_for_each(|&(id, counterpart)| check_agreement(&copier, id, counterpart)).map_err(blame)
}

/// Makes each call of an internal alias a call of its function, which the passes that follow calls can see.
fn bypass_aliases(module: &mut Module) {
    let (declarations, bodies) = module.split();
    let target_of = |callee| match &declarations[declarations.as_global(callee)?] {
        alias if let GlobalKind::Alias(target) = alias.kind => alias.linkage.is_local().then_some(target),
        _ => None,
    };
    for instruction in bodies.into_iter().flat_map(|(_, body)| body.insts.values_mut()) {
        if let (Op::Call(_), Some(callee)) = (instruction.op, instruction.operands.last_mut()) {
            while let Some(target) = target_of(*callee) {
                *callee = target.into();
            }
        }
    }
    let is_internal_alias = |module: &Module, id: GlobalId| {
        matches!(module.declarations[id].kind, GlobalKind::Alias(_)) && module.declarations[id].linkage.is_local()
    };
    let reached = reached_globals(module, |id| !is_internal_alias(module, id));
    for id in module.declarations.globals.keys().filter(|&id| !reached.contains(id)) {
        module.declarations.remove_global(id);
    }
}
