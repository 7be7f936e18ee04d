//! Archives of objects and bitcode. As in `ld.lld`, a member is linked only if it defines a name that is needed.
//!
//! The inputs are taken in order. A name that is needed and not yet defined takes the first member that has it, even
//! from an archive that came earlier. A weak reference takes none.

use std::borrow::Cow;
use std::collections::hash_map::{Entry, HashMap};
use std::path::Path;

use object::read::archive::ArchiveFile;
use wavesmith_frontend::ir::Linkage;
use wavesmith_frontend::link::{Library, undefined_globals};
use wavesmith_mc::{global_symbols, is_relocatable};
use wavesmith_runtime::CodeObject;

use super::OpenedFiles;
use crate::{Error, Source};

pub fn is_archive(bytes: &[u8]) -> bool {
    [object::archive::MAGIC, object::archive::THIN_MAGIC].iter().any(|magic| bytes.starts_with(magic))
}

/// An archive's members, each named as `archive(member)`. Those of a thin archive are files of their own, which are
/// listed in `opened`.
pub fn archive_members(archive: &Source, opened: Option<&OpenedFiles>) -> Result<Vec<Source>, Error> {
    let damaged = |cause| Error::refusal(format_args!("{}: the archive is damaged: {cause}", archive.name));
    let mut members = Vec::new();
    for member in ArchiveFile::parse(&archive.bytes[..]).map_err(damaged)?.members() {
        let member = member.map_err(damaged)?;
        let name = String::from_utf8_lossy(member.name());
        let bytes = if member.is_thin() {
            let path = Path::new(&archive.name).with_file_name("").join(&*name);
            if !path.is_file() {
                return Err(Error::refusal(format_args!("{}: its member {} is missing", archive.name, path.display())));
            }
            opened.inspect(|opened| opened.add([path.clone()]));
            Source::read(&path)?.bytes
        } else {
            member.data(&archive.bytes[..]).map_err(damaged)?.to_vec()
        };
        members.push(Source::new(&format!("{}({name})", archive.name), bytes));
    }
    Ok(members)
}

/// One of the inputs of a link, with any source translated to IR.
pub enum Input<'a> {
    File(Cow<'a, Source>),
    Archive(Vec<Source>),
}

/// The names that a file defines, and those that it needs.
fn symbols_of(file: &Source) -> Result<(Vec<String>, Vec<String>), Error> {
    if CodeObject::is_elf(&file.bytes) {
        return global_symbols(&file.bytes).map_err(|cause| Error::refusal(format_args!("{}: {cause}", file.name)));
    }
    let module = wavesmith_frontend::parse(&file.bytes).map_err(|fault| file.locate(&fault))?;
    let declarations = &module.declarations;
    let mut needed = undefined_globals(&module);
    needed.retain(|&id| declarations[id].linkage != Linkage::ExternWeak);
    let is_exported = |&id: &_| {
        let linkage = declarations[id].linkage;
        declarations[id].is_definition() && !linkage.is_local() && linkage != Linkage::AvailableExternally
    };
    let name = |id| declarations.name(id).to_owned();
    Ok((declarations.globals.keys().filter(is_exported).map(name).collect(), needed.into_iter().map(name).collect()))
}

/// The names that a member offers. One that is neither an object for a GPU nor bitcode offers none.
fn offered_by(member: &Source) -> Result<Vec<String>, Error> {
    if is_relocatable(&member.bytes) {
        Ok(symbols_of(member)?.0)
    } else {
        Library::names_in_bitcode(&member.bytes).map_err(|fault| member.locate(&fault))
    }
}

enum Symbol {
    Defined,
    Needed,
    /// The member with this index has it, and is not linked so far.
    Offered(usize),
}

#[derive(Default)]
struct Resolver<'a> {
    symbols: HashMap<String, Symbol>,
    /// The members so far. One that has been linked is `None`.
    members: Vec<Option<Source>>,
    linked: Vec<Cow<'a, Source>>,
}

impl<'a> Resolver<'a> {
    /// Links a file, and then all the members that it needs.
    fn link(&mut self, file: Cow<'a, Source>) -> Result<(), Error> {
        let mut pending = Vec::new();
        let mut next = Some(file);
        while let Some(file) = next {
            let (defined, needed) = symbols_of(&file)?;
            self.linked.push(file);
            self.symbols.extend(defined.into_iter().map(|name| (name, Symbol::Defined)));
            pending.extend(needed.into_iter().rev());
            next = None;
            // A member that is linked for one name may define the next, so they are looked up one at a time.
            while next.is_none()
                && let Some(name) = pending.pop()
            {
                if let Symbol::Offered(member) = *self.symbols.entry(name).or_insert(Symbol::Needed) {
                    next = self.members[member].take().map(Cow::Owned);
                }
            }
        }
        Ok(())
    }

    fn offer(&mut self, member: Source) -> Result<(), Error> {
        let names = offered_by(&member)?;
        if names.iter().any(|name| matches!(self.symbols.get(name), Some(Symbol::Needed))) {
            return self.link(Cow::Owned(member));
        }
        for name in names {
            if let Entry::Vacant(entry) = self.symbols.entry(name) {
                entry.insert(Symbol::Offered(self.members.len()));
            }
        }
        self.members.push(Some(member));
        Ok(())
    }
}

/// The files to link, in order: those that were given, and the members that they need.
pub fn resolve(inputs: Vec<Input>) -> Result<Vec<Cow<Source>>, Error> {
    let has_archives = inputs.iter().any(|input| matches!(input, Input::Archive(_)));
    let mut resolver = Resolver::default();
    for input in inputs {
        match input {
            Input::File(file) if has_archives => resolver.link(file)?,
            Input::File(file) => resolver.linked.push(file),
            Input::Archive(members) => members.into_iter().try_for_each(|member| resolver.offer(member))?,
        }
    }
    if resolver.linked.is_empty() && has_archives {
        return Err(Error::refusal("there is nothing to link: an archive gives only what the other inputs need"));
    }
    Ok(resolver.linked)
}
