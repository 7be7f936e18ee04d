//! Variables, functions and aliases. One is *declared* in the module when something names it, and *loaded*, with its
//! initializer or body, when it is asked for.

use cranelift_entity::EntityRef;

use super::stream::Record;
use super::{Reader, damaged, lookup, optional, unsupported};
use crate::Result;
use crate::intrinsic::Intrinsic;
use crate::ir::{
    Align, CallingConvention, Constant, Function, Global, GlobalId, GlobalKind, Linkage, Symbol, UnnamedAddress,
    Variable, Visibility,
};
use crate::parse::lexer::to_string;

const VARIABLE: u64 = 7;
const FUNCTION: u64 = 8;
const COMDAT: u64 = 12;
const ALIAS: u64 = 14;
const IFUNC: u64 = 18;

/// Every record starts with its name's offset and length, and its type. These operands follow.
const CONTENTS: usize = 4;
const LINKAGE: usize = 5;
/// Names are not shared, but damaged records could all name one huge string.
const MAX_NAME_BYTES: u64 = 1 << 16;

pub(super) struct GlobalEntry<'a> {
    name: &'a [u8],
    code: u8,
    is_defined: bool,
    is_local: bool,
    /// Of its record in the module block.
    place: usize,
    /// Which function block is its body.
    body: u32,
    /// What it is called if it has no name.
    number: u32,
    id: Option<GlobalId>,
}

/// Where each kind of record keeps the properties that the kinds share.
struct Places {
    visibility: usize,
    unnamed_address: usize,
    dso_local: usize,
    dll_storage: usize,
    thread_local: usize,
    align: usize,
    section: usize,
    comdat: usize,
}

const ABSENT: usize = usize::MAX;

#[rustfmt::skip]
fn places(code: u64) -> Places {
    let [visibility, unnamed_address, dso_local, dll_storage, thread_local, align, section, comdat] = match code {
        VARIABLE => [8, 10,     15, 12,     9,      6,      7,      13],
        FUNCTION => [9, 11,     17, 13,     ABSENT, 7,      8,      14],
        ALIAS =>    [6, 9,      10, 7,      8,      ABSENT, ABSENT, ABSENT],
        _ =>        [6, ABSENT, 7,  ABSENT, ABSENT, ABSENT, ABSENT, ABSENT],
    };
    Places { visibility, unnamed_address, dso_local, dll_storage, thread_local, align, section, comdat }
}

fn linkage(code: u64) -> Linkage {
    match code {
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 | 13 | 14 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        1 | 16 => Linkage::Weak,
        10 | 17 => Linkage::WeakOdr,
        4 | 18 => Linkage::LinkOnce,
        11 | 19 => Linkage::LinkOnceOdr,
        _ => Linkage::External,
    }
}

/// One more than the logarithm, or 0 for none.
pub(super) fn alignment(code: u64) -> Result<Option<Align>> {
    match code {
        0 => Ok(None),
        1..=33 => Ok(Some(Align::of(1 << (code - 1)))),
        _ => damaged("an alignment is too large"),
    }
}

impl<'a> Reader<'a> {
    /// Notes the module record just read, if it is a global or a comdat.
    pub(super) fn note_global(&mut self, place: usize) -> Result<()> {
        let record = &self.records.record;
        let is_defined = match record.code {
            VARIABLE => record.get(CONTENTS) != 0,
            FUNCTION => record.get(CONTENTS) == 0,
            ALIAS | IFUNC | COMDAT => true,
            _ => return Ok(()),
        };
        if record.get(1) > MAX_NAME_BYTES {
            return unsupported(format_args!("a name of more than {MAX_NAME_BYTES} bytes"));
        }
        let name = self.strings.get(record.get(0) as usize..).and_then(|rest| rest.get(..record.get(1) as usize));
        let Some(name) = name else { return damaged("a name lies outside the string table") };
        if record.code == COMDAT {
            let selections = ["any", "any", "exactmatch", "largest", "nodeduplicate", "samesize"];
            let module = &mut self.module.declarations;
            let selection = module.symbol(lookup(&selections, record.get(2), "comdat kind")?);
            module.comdats.push((module.context.symbol(&to_string(name)), selection));
            return Ok(());
        }
        let is_local = linkage(record.get(LINKAGE)).is_local();
        let code = record.code as u8;
        self.globals.push(GlobalEntry { name, code, is_defined, is_local, place, body: 0, number: 0, id: None });
        Ok(())
    }

    /// The globals' indices in the order in which text lists them.
    fn text_order(&self) -> Vec<usize> {
        let of_kind = |code| (0..self.globals.len()).filter(move |&index| u64::from(self.globals[index].code) == code);
        [VARIABLE, ALIAS, IFUNC, FUNCTION].into_iter().flat_map(of_kind).collect()
    }

    pub(super) fn index_globals(&mut self) -> Result<()> {
        let (mut bodies, mut unnamed) = (0.., 0..);
        self.exports.reserve(self.globals.len());
        for index in self.text_order() {
            let entry = &mut self.globals[index];
            if entry.is_defined && u64::from(entry.code) == FUNCTION {
                entry.body = bodies.next().unwrap_or_default();
            }
            if entry.name.is_empty() {
                entry.number = unnamed.next().unwrap_or_default();
            } else if entry.is_defined && !entry.is_local {
                self.exports.insert(entry.name, index as u32);
            }
        }
        if bodies.start as usize == self.bodies.len() {
            Ok(())
        } else {
            damaged("its functions and bodies do not pair up")
        }
    }

    pub(super) fn declare_all(&mut self) -> Result<Vec<GlobalId>> {
        self.text_order().into_iter().map(|index| self.declare(index)).collect()
    }

    pub(super) fn declare(&mut self, index: usize) -> Result<GlobalId> {
        let GlobalEntry { name, place, number, id, .. } = self.globals[index];
        if let Some(id) = id {
            return Ok(id);
        }
        let record = self.records.record_at(place)?;
        let mut global = self.shared_properties(&record)?;
        global.numbered = name.is_empty();
        let name = if global.numbered { number.to_string() } else { to_string(name) };
        let module = &self.module.declarations;
        global.name = module.symbol(&name);
        (global.address_space, global.kind) = match record.code {
            VARIABLE => {
                let variable = Variable {
                    initializer: None,
                    is_constant: record.get(3) & 1 != 0,
                    externally_initialized: record.get(11) != 0,
                    attributes: self.attribute_list(record.get(14))?.function,
                };
                ((record.get(3) >> 2) as u32, GlobalKind::Variable(variable))
            }
            FUNCTION if module.as_function_type(global.value_type).is_none() => {
                return damaged(format_args!("the function '{name}' has no function type"));
            }
            FUNCTION => {
                let function = Function {
                    convention: CallingConvention(record.get(3) as u16),
                    attributes: self.attribute_list(record.get(6))?,
                    intrinsic: Intrinsic::from_name(&name),
                    ..Function::default()
                };
                (record.get(18) as u32, GlobalKind::Function(function))
            }
            // The target is a stand-in until the alias is loaded.
            _ => (record.get(3) as u32, GlobalKind::Alias(Constant::FALSE)),
        };
        let Some(id) = self.module.declarations.add_global(global) else {
            return damaged(format_args!("two globals are named '{name}'"));
        };
        self.globals[index].id = Some(id);
        self.unloaded.push(Some(index as u32));
        Ok(id)
    }

    fn shared_properties(&self, record: &Record<'_>) -> Result<Global> {
        const THREAD_MODELS: [&str; 4] =
            ["thread_local", "thread_local(localdynamic)", "thread_local(initialexec)", "thread_local(localexec)"];
        let (module, places) = (&self.module.declarations, places(record.code));
        let word = |words: &[&str], place| -> Result<Option<Symbol>> {
            Ok(optional(words, record.get(place), "storage class")?.map(|word| module.symbol(word)))
        };
        Ok(Global {
            value_type: self.ty(record.get(2))?,
            linkage: linkage(record.get(LINKAGE)),
            visibility: *lookup(Visibility::ALL, record.get(places.visibility), "visibility")?,
            dso_local: record.get(places.dso_local) != 0,
            unnamed_address: optional(UnnamedAddress::ALL, record.get(places.unnamed_address), "unnamed_addr")?
                .copied(),
            align: alignment(record.get(places.align))?,
            section: optional(&self.sections, record.get(places.section), "section")?.copied(),
            comdat: optional(&module.comdats, record.get(places.comdat), "comdat")?.map(|comdat| comdat.0),
            dll_storage: word(&["dllimport", "dllexport"], places.dll_storage)?,
            thread_local: word(&THREAD_MODELS, places.thread_local)?,
            ..Global::default()
        })
    }

    /// Reads the initializer, target or body of a declared global, unless that has been done.
    pub(crate) fn load(&mut self, id: GlobalId) -> Result<()> {
        let Some(index) = self.unloaded[id.index()].take() else { return Ok(()) };
        let GlobalEntry { place, body, is_defined, .. } = self.globals[index as usize];
        let record = self.records.record_at(place)?;
        if let Some(pairs) = self.global_attachments.remove(&index.into()) {
            let attachments = self.attachments(&pairs)?;
            self.module.declarations.globals[id].metadata = self.module.declarations.attachment_list(&attachments);
        }
        let mut kind = self.module.declarations[id].kind.clone();
        match &mut kind {
            GlobalKind::Variable(variable) if is_defined => {
                let ty = self.module.declarations[id].value_type;
                variable.initializer = Some(self.constant_of_type(record.get(CONTENTS) - 1, ty)?);
            }
            GlobalKind::Function(function) => {
                for (word, place) in [("prefix", 15), ("prologue", 12), ("personality", 16)] {
                    if let Some(value) = record.get(place).checked_sub(1) {
                        function.data.push((self.module.declarations.symbol(word), self.constant(value)?));
                    }
                }
                function.is_defined = is_defined;
                if is_defined {
                    self.module.bodies[id] = self.read_body(id, self.bodies[body as usize])?;
                }
            }
            GlobalKind::Alias(target) if record.code == ALIAS => *target = self.constant(record.get(CONTENTS))?,
            GlobalKind::Alias(_) => kind = GlobalKind::IFunc(self.constant(record.get(CONTENTS))?),
            _ => {}
        }
        self.module.declarations.globals[id].kind = kind;
        Ok(())
    }
}
