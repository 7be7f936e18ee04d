//! The IR linker. [`link`] merges whole modules by LLVM's rules of linkage, and [`link_libraries`] takes from libraries
//! only what a module reaches.

mod copy;
mod library;
mod references;

pub use library::{Library, LibraryError, link_libraries};
pub use references::{GlobalUses, Reference, address_taken, for_each_reference, undefined_globals};

use crate::ir::{
    Constant, Declarations, GlobalId, GlobalKind, Linkage, Metadata, MetadataData, Module, Type, Visibility,
};
use crate::{Diagnostic, Position, Result};
use copy::{Copier, CopyState};

/// Adds all of `source` to `target`; both are verified. `position_offset` is added to the source's positions, so that
/// the caller can tell the files apart; an error's position is not moved.
pub fn link(target: &mut Module, source: &Module, position_offset: usize) -> Result<()> {
    let from = &source.declarations;
    merge_header(&mut target.declarations, from, position_offset)?;
    let mut state = CopyState::default();
    state.position_offset = Some(position_offset);
    let mut copier = Copier { source, target, state: &mut state };
    let present = from.globals.keys().filter(|&id| !matches!(from[id].kind, GlobalKind::Removed));
    let pairs: Vec<_> = present.map(|id| (id, copier.global(id))).collect();
    for (id, counterpart) in pairs {
        merge_global(&mut copier, id, counterpart).map_err(|message| Diagnostic::new(from[id].position, message))?;
    }
    for &(name, selection) in &from.comdats {
        let comdat = (copier.symbol(name), copier.symbol(selection));
        let comdats = &mut copier.target.declarations.comdats;
        if comdats.iter().all(|&(known, _)| known != comdat.0) {
            comdats.push(comdat);
        }
    }
    for (name, nodes) in &from.named_metadata {
        let nodes = nodes.iter().map(|&node| copier.node(node)).collect();
        copier.finish_metadata();
        let merged = merge_named_metadata(&mut copier.target.declarations, from.text(*name), nodes);
        merged.map_err(|message| Diagnostic::new(Position::NONE, message))?;
    }
    Ok(())
}

/// An error is the message, to which the caller adds a position.
type MergeResult = std::result::Result<(), String>;

/// Refuses to link modules for different architectures.
fn check_triples(target: &Declarations, source: &Declarations) -> Result<()> {
    // Newer triples spell `amdgcn` as `amdgpu` and a processor's number.
    let architecture = |triple: &str| match triple.split('-').next().unwrap_or_default() {
        name if name.starts_with("amdgpu") => "amdgcn".to_owned(),
        name => name.to_owned(),
    };
    match (&target.triple, &source.triple) {
        (Some(ours), Some(theirs))
            if !ours.is_empty() && !theirs.is_empty() && architecture(ours) != architecture(theirs) =>
        {
            Err(Diagnostic::new(
                Position::NONE,
                format!("a module for '{theirs}' cannot be linked with one for '{ours}'"),
            ))
        }
        _ => Ok(()),
    }
}

/// Merges the triple, the data layout and the module-level assembly.
fn merge_header(target: &mut Declarations, source: &Declarations, position_offset: usize) -> Result<()> {
    check_triples(target, source)?;
    target.triple = target.triple.take().or_else(|| source.triple.clone());
    if target.data_layout_text.is_none() && source.data_layout_text.is_some() {
        target.data_layout_text = source.data_layout_text.clone();
        target.context.set_data_layout(source.data_layout().clone());
    }
    let moved =
        |position: Position| position.offset().map_or(Position::NONE, |offset| Position::at(offset + position_offset));
    target.module_asm.extend(source.module_asm.iter().map(|(line, position)| (line.clone(), moved(*position))));
    Ok(())
}

/// Checks that a source global and its counterpart in the target are the same kind of thing, in one address space.
fn check_compatible(copier: &Copier<'_>, id: GlobalId, counterpart: GlobalId) -> MergeResult {
    let source = &copier.source.declarations;
    let target = &copier.target.declarations;
    let is_code = |module: &Declarations, id: GlobalId| module.as_function_type(module[id].value_type).is_some();
    let name = source.name(id);
    let here = source[id].address_space;
    let there = target[counterpart].address_space;
    if is_code(source, id) != is_code(target, counterpart) {
        return Err(format!("'@{name}' is a function in one module and a variable in another"));
    }
    if here != there {
        return Err(format!("'@{name}' is in address space {here} in this module and in {there} in another"));
    }
    Ok(())
}

/// Of two definitions, the one with the higher rank is kept. If the ranks are equal, the first is.
fn linkage_rank(linkage: Linkage) -> u8 {
    match linkage {
        Linkage::AvailableExternally => 0,
        Linkage::LinkOnce | Linkage::LinkOnceOdr => 1,
        Linkage::Weak | Linkage::WeakOdr => 2,
        Linkage::Common => 3,
        _ => 4,
    }
}

/// Decides whether the source's global replaces its counterpart, and merges the properties of the two.
fn merge_global(copier: &mut Copier<'_>, id: GlobalId, counterpart: GlobalId) -> MergeResult {
    check_compatible(copier, id, counterpart)?;
    let source = &copier.source.declarations;
    let target = &copier.target.declarations;
    let new = &source[id];
    let old = target[counterpart].clone();
    let is_in_known_comdat = new.comdat.is_some() && new.comdat.map(|name| copier.symbol(name)) == old.comdat;
    let replaces_old = match (old.linkage, new.linkage) {
        _ if !new.is_definition() || !old.is_definition() => new.is_definition(),
        (Linkage::Appending, Linkage::Appending) => return append(copier, id, counterpart),
        _ if is_in_known_comdat => false,
        (Linkage::Common, Linkage::Common) => source.alloc_size(new.value_type) > target.alloc_size(old.value_type),
        (Linkage::External | Linkage::Appending, Linkage::External | Linkage::Appending) => {
            return Err(format!("'@{}' is defined in two modules", source.name(id)));
        }
        (old, new) => linkage_rank(new) > linkage_rank(old),
    };
    if replaces_old {
        copier.define(id, counterpart);
    }
    let merged = &mut copier.target.declarations.globals[counterpart];
    let visibilities = [old.visibility, new.visibility];
    let narrowest = [Visibility::Hidden, Visibility::Protected].into_iter().find(|kind| visibilities.contains(kind));
    merged.visibility = narrowest.unwrap_or_default();
    // The weaker promise holds, and `Local` is the greater of the two variants.
    merged.unnamed_address = old.unnamed_address.zip(new.unnamed_address).map(|(old, new)| old.max(new));
    if merged.as_variable().is_some() {
        merged.align = old.align.max(new.align);
    }
    if merged.linkage == Linkage::ExternWeak && !new.is_definition() {
        merged.linkage = new.linkage;
    }
    Ok(())
}

/// Joins two arrays such as `llvm.used`.
fn append(copier: &mut Copier<'_>, id: GlobalId, counterpart: GlobalId) -> MergeResult {
    const MAX_MEMBERS: u64 = 1 << 20;
    let members = |module: &Declarations| -> Option<(Type, Vec<Constant>)> {
        let ty = module[counterpart].value_type;
        let array = module[counterpart].as_variable()?.initializer?;
        let count = Some(module.member_count(ty)).filter(|&count| count <= MAX_MEMBERS)?;
        Some((
            module.member_type(ty, 0)?,
            (0..count).map(|index| module.constant_member(array, index)).collect::<Option<_>>()?,
        ))
    };
    let first = members(&copier.target.declarations);
    copier.define(id, counterpart);
    let target = &mut copier.target.declarations;
    let (element, members) = match (first, members(target)) {
        (Some((element, first)), Some((other_element, second))) if target.same_type(element, other_element) => {
            (element, [first, second].concat())
        }
        _ => return Err(format!("the two parts of '@{}' are not arrays of one type", target.name(counterpart))),
    };
    let ty = target.array_type(element, members.len() as u64);
    let array = target.aggregate(ty, members);
    target.globals[counterpart].value_type = ty;
    if let GlobalKind::Variable(variable) = &mut target.globals[counterpart].kind {
        variable.initializer = Some(array);
    }
    Ok(())
}

fn merge_named_metadata(module: &mut Declarations, name: &str, nodes: Vec<Metadata>) -> MergeResult {
    let mut merged = module.find_named_metadata(name).to_vec();
    match name {
        "llvm.module.flags" => {
            for flag in nodes {
                merge_flag(module, &mut merged, flag)?;
            }
        }
        // Each module numbers its formats from 1.
        "llvm.printf.fmts" if !merged.is_empty() && !nodes.is_empty() => {
            return Err("linking two modules whose printf calls are already lowered is not supported".into());
        }
        _ => merged.extend(nodes),
    }
    module.set_named_metadata(name, merged);
    Ok(())
}

/// Merges a module flag into `flags`. A flag is a tuple of its merging behaviour, its name and its value.
fn merge_flag(module: &Declarations, flags: &mut Vec<Metadata>, flag: Metadata) -> MergeResult {
    // These are LLVM's numbers of the merging behaviours. With any other, the first flag stays.
    const MUST_AGREE: u64 = 1;
    const OVERRIDE: u64 = 4;
    const APPEND: u64 = 5;
    const APPEND_UNIQUE: u64 = 6;
    const MAXIMUM: u64 = 7;
    const MINIMUM: u64 = 8;
    let &[behaviour, name, new] = module.metadata_operands(flag) else { return Ok(()) };
    let Some(known) = flags.iter_mut().find(|known| module.metadata_operands(**known).get(1) == Some(&name)) else {
        flags.push(flag);
        return Ok(());
    };
    let &[old_behaviour, _, old] = module.metadata_operands(*known) else { return Ok(()) };
    let tuple = |operands: Vec<_>| module.metadata(MetadataData::Tuple { distinct: false, operands: operands.into() });
    let old_number = module.metadata_int(old);
    let new_number = module.metadata_int(new);
    match module.metadata_int(behaviour).unwrap_or(0) {
        _ if module.metadata_int(old_behaviour) == Some(OVERRIDE) => {}
        OVERRIDE => *known = flag,
        MAXIMUM if new_number > old_number => *known = flag,
        MINIMUM if new_number < old_number => *known = flag,
        kind @ (APPEND | APPEND_UNIQUE) => {
            let old = module.metadata_operands(old);
            let new = module.metadata_operands(new);
            let added = new.iter().filter(|item| kind == APPEND || !old.contains(item));
            *known = tuple(vec![behaviour, name, tuple(old.iter().chain(added).copied().collect())]);
        }
        MUST_AGREE if old_number != new_number || module.metadata_string(old) != module.metadata_string(new) => {
            return Err(format!("the modules disagree on the flag '{}'", module.metadata_string(name).unwrap_or("")));
        }
        _ => {}
    }
    Ok(())
}
