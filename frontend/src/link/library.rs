//! Links libraries.
//!
//! A worklist starts with the globals that the module uses and does not define. Each is taken from the first library
//! that has it, and whatever its definition refers to joins the list. Everything that is taken becomes internal. A
//! library's named metadata is left behind.

use std::collections::VecDeque;

use cranelift_entity::EntitySet;

use super::copy::{Copier, CopyState};
use super::references::{reached_globals, undefined_globals};
use super::{check_compatible, check_triples};
use crate::ir::{GlobalId, GlobalKind, Linkage, Module, Op, Visibility};
use crate::verify::verify_global;
use crate::{Diagnostic, Position, Result, bitcode, parse, verify, verify_function};

/// An open library. If it is bitcode, only the globals that are linked are ever read.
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
        let contents = if bitcode::is_bitcode(source) {
            Contents::Bitcode(bitcode::Reader::open(source)?.into())
        } else {
            Contents::Text(parse(source).and_then(|module| verify(&module).map(|()| module))?.into())
        };
        Ok(Library { contents })
    }

    /// The names that bitcode defines for others, in no particular order. Anything but bitcode has none.
    pub fn names_in_bitcode(source: &[u8]) -> Result<Vec<String>> {
        if !bitcode::is_bitcode(source) {
            return Ok(Vec::new());
        }
        Ok(bitcode::Reader::open(source)?.exported_names().collect())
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

    /// Reads and verifies a global of a bitcode library. A text library is already whole.
    fn load(&mut self, id: GlobalId) -> Result<()> {
        let Contents::Bitcode(reader) = &mut self.contents else { return Ok(()) };
        reader.load(id)?;
        let module = &reader.module.declarations;
        let body = &reader.module.bodies[id];
        let in_global = |fault| Diagnostic::new(Position::NONE, format!("in '@{}': {fault}", module.name(id)));
        verify_global(module, id).map_err(in_global)?;
        if body.layout.is_empty() { Ok(()) } else { verify_function(module, id, body).map_err(in_global) }
    }
}

/// Defines each undefined global of a verified module that one of the libraries has. `names_of` gives the names under
/// which a library may have a global, the best first. The definitions of `exported` are taken too, and stay visible to
/// the objects that the module will be linked with.
pub fn link_libraries(
    module: &mut Module,
    libraries: &mut [Library<'_>],
    exported: &[&str],
    names_of: impl Fn(&str) -> Vec<String>,
) -> std::result::Result<(), LibraryError> {
    let mut state: Vec<CopyState> = libraries.iter().map(|_| CopyState::default()).collect();
    // Each entry is a global that needs a definition. If it stands for a library's local, which cannot be found by
    // name, the entry also has that library's index and the local's id there.
    let mut wanted: VecDeque<(GlobalId, Option<(usize, GlobalId)>)> =
        undefined_globals(module).into_iter().map(|id| (id, None)).collect();
    let mut visible = EntitySet::new();
    for name in exported {
        for (library, contents) in libraries.iter_mut().enumerate() {
            let Some(id) = contents.find_definition(name).map_err(|fault| LibraryError { library, fault })? else {
                continue;
            };
            let counterpart =
                Copier { source: contents.module(), target: module, state: &mut state[library] }.global(id);
            wanted.push_back((counterpart, Some((library, id))));
            visible.insert(counterpart);
            break;
        }
    }
    let mut linked = Vec::new();
    while let Some((counterpart, mut origin)) = wanted.pop_front() {
        if module.declarations[counterpart].is_definition() {
            continue;
        }
        for name in names_of(module.declarations.name(counterpart)) {
            for (library, contents) in libraries.iter_mut().enumerate() {
                if origin.is_none() {
                    let found = contents.find_definition(&name).map_err(|fault| LibraryError { library, fault })?;
                    origin = found.map(|id| (library, id));
                }
            }
        }
        let Some((library, id)) = origin else { continue };
        let taken = link_definition(module, &mut libraries[library], &mut state[library], id, counterpart);
        taken.map_err(|fault| LibraryError { library, fault })?;
        linked.push((library, counterpart));
        let source = &libraries[library].module().declarations;
        let is_local = |id: GlobalId| source[id].linkage.is_local() || source[id].numbered;
        let referenced = state[library].newly_referenced.drain(..);
        wanted.extend(referenced.map(|(id, counterpart)| (counterpart, is_local(id).then_some((library, id)))));
    }
    for &(library, id) in &linked {
        let global = &mut module.declarations.globals[id];
        global.linkage = if global.linkage == Linkage::Private { Linkage::Private } else { Linkage::Internal };
        global.visibility = Visibility::Default;
        if visible.contains(id) {
            (global.linkage, global.visibility) = (Linkage::WeakOdr, Visibility::Hidden);
        }
        global.comdat = None;
        global.dll_storage = None;
        verify_global(&module.declarations, id).map_err(|fault| LibraryError { library, fault })?;
    }
    if linked.iter().any(|&(_, id)| matches!(module.declarations[id].kind, GlobalKind::Alias(_))) {
        bypass_aliases(module);
    }
    Ok(())
}

/// Copies the definition of the library's global `id` into the target, as `counterpart`.
fn link_definition(
    target: &mut Module,
    library: &mut Library<'_>,
    state: &mut CopyState,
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
    let mut copier = Copier { source, target, state };
    check_compatible(&copier, id, counterpart).map_err(blame)?;
    copier.define(id, counterpart);
    for &(id, counterpart) in &copier.state.newly_referenced {
        check_compatible(&copier, id, counterpart).map_err(blame)?;
    }
    Ok(())
}

/// Turns each call of an internal alias into a direct call of its function, and deletes the aliases left unused.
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
