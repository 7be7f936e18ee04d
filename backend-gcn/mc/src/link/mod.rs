//! Links relocatable objects into one code object.
//!
//! A compiler can only guess what a function in another object needs, so joining sections and resolving symbols is not
//! enough. Each kernel that may call out of its object is then given the registers and stack that the callees need.

mod graph;
mod kernels;
mod read;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use wavesmith_isa::metadata::{KernelMetadata, Metadata};
use wavesmith_isa::{CodeObjectVersion, Setting, Target};

use crate::object::{
    Binding, CodeEnd, DSO_HANDLE, FunctionArray, FunctionFacts, MAX_STORED_BYTES, MAX_ZEROED_BYTES, Object,
    ObjectError, Relocation, Section, SectionId, SectionKind, Symbol, SymbolId, SymbolKind, Visibility,
};
pub use kernels::ASSUMED_DYNAMIC_STACK_BYTES;
pub use read::{Relocatable, global_symbols, is_relocatable};

/// An error is a message that names the files and symbols at fault.
type Result<T> = std::result::Result<T, String>;
/// A section and an offset in it.
type Location = (SectionId, u64);

/// Links the objects. `target`, if given, must suit them, and decides the `xnack` and `sramecc` that they leave open.
pub fn link(objects: Vec<Relocatable>, target: Option<Target>) -> Result<Vec<u8>> {
    let (target, version) = common_target(&objects, target)?;
    let flags = target.elf_flags();
    let abi_version = version.abi_version();
    let object = Object { flags, abi_version, sections: PrimaryMap::new(), symbols: PrimaryMap::new(), metadata: None };
    let mut linker = Linker {
        target,
        version,
        object,
        files: Vec::new(),
        input_sections: Vec::new(),
        globals: FxHashMap::default(),
    };
    let text = linker.object.sections.push(Section::new(".text", SectionKind::Code));
    let mut metadata = Metadata::new(&target, version);
    metadata.printf = printf_formats(&objects)?;
    for object in objects {
        linker.add(object)?;
    }
    linker.check_defined()?;
    metadata.kernels = kernels::update_resources(&mut linker)?;
    if let Some(end) = CodeEnd::of(&target) {
        end.append_to(&mut linker.object.sections[text]);
    }
    linker.object.metadata = Some(metadata.to_message_pack());
    linker.object.write_loadable().map_err(|error| match error {
        ObjectError::Other(message) => message,
        ObjectError::Undefined(_) => "an undefined weak symbol is reached by its distance, and it has none".to_owned(),
    })
}

/// The target and the code object version that all the objects, and `asked`, agree on.
fn common_target(objects: &[Relocatable], asked: Option<Target>) -> Result<(Target, CodeObjectVersion)> {
    let first = objects.first().ok_or("there is nothing to link")?;
    let mut seen = vec![(first.name.as_str(), first.target)];
    for object in objects {
        if object.version != first.version {
            let [one, other] =
                [first, object].map(|each| format!("{} is of code object version {}", each.name, each.version as u8));
            return Err(format!("{one}, but {other}"));
        }
        if let Some((name, target)) = seen.iter().find(|(_, earlier)| merge_targets(earlier, &object.target).is_none())
        {
            return Err(format!("{name} was made for {target}, but {} for {}", object.name, object.target));
        }
        if let Some(asked) = asked.filter(|asked| merge_targets(asked, &object.target).is_none()) {
            return Err(format!("{} was made for {}, not for {asked}", object.name, object.target));
        }
        if seen.iter().all(|(_, earlier)| *earlier != object.target) {
            seen.push((object.name.as_str(), object.target));
        }
    }
    let all = seen.iter().map(|earlier| earlier.1).chain(asked);
    Ok((all.fold(first.target, |all, each| merge_targets(&all, &each).unwrap_or(all)), first.version))
}

/// The target on which code for both of these runs, if there is one.
fn merge_targets(one: &Target, other: &Target) -> Option<Target> {
    let join = |one, other| match (one, other) {
        (Setting::Any, setting) | (setting, Setting::Any) => Some(setting),
        _ => (one == other).then_some(one),
    };
    let target = Target { xnack: join(one.xnack, other.xnack)?, sramecc: join(one.sramecc, other.sramecc)?, ..*one };
    (one.processor.name == other.processor.name).then_some(target)
}

/// Merges the objects' `printf` formats. A format's id is a constant in the code, so two objects may not give one id
/// different meanings.
fn printf_formats(objects: &[Relocatable]) -> Result<Option<Vec<String>>> {
    let formats =
        objects.iter().flat_map(|each| each.printf_formats().iter().map(|format| (each.name.as_str(), format)));
    let mut merged = Vec::new();
    let mut by_number = FxHashMap::default();
    for (name, format) in formats {
        match by_number.insert(format.split(':').next(), (name, format)) {
            None => merged.push(format.clone()),
            Some((_, same)) if same == format => {}
            Some((other, _)) => {
                let objects =
                    if other == name { format!("the parts of {name}") } else { format!("{other} and {name}") };
                return Err(format!(
                    "{objects} give one number to different printf formats; link all but one of them as IR or source"
                ));
            }
        }
    }
    Ok((!merged.is_empty()).then_some(merged))
}

/// The state of a link: the objects that have been added so far, merged into one.
struct Linker {
    target: Target,
    version: CodeObjectVersion,
    object: Object,
    files: Vec<InputFile>,
    input_sections: Vec<InputSection>,
    globals: FxHashMap<String, Global>,
}

/// What the linker still needs of an object that has been added. Its locations are those in the output.
struct InputFile {
    name: String,
    /// The kernels, each with the symbol of its descriptor.
    kernels: Vec<(KernelMetadata, Symbol)>,
    /// The functions, including those whose definition lost to another file's.
    functions: Vec<Symbol>,
    /// The facts about each function, or `None` if the object does not state any.
    facts: Option<FxHashMap<Location, FunctionFacts>>,
    /// The frame size of each function, from LLVM's `.stack_sizes`.
    frames: FxHashMap<Location, u32>,
    uses_printf: bool,
    /// Whether it was made of several objects, so that no compiler has seen all of it.
    is_joined: bool,
}

/// Where one section of an input file lies in the output.
struct InputSection {
    file: usize,
    start: Location,
    size: u64,
}

struct Global {
    symbol: SymbolId,
    /// The file that defines it, and how strongly.
    definition: Option<(usize, Strength)>,
}

/// How firmly a definition holds its name. The greater one wins, so of two common symbols the larger does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Weak,
    Common { size: u64 },
    Strong,
}

impl Linker {
    fn add(&mut self, input: Relocatable) -> Result<()> {
        let uses_printf = !input.printf_formats().is_empty();
        let Relocatable { name, object, metadata, facts, frames, common, is_joined, .. } = input;
        let mut starts = PrimaryMap::<SectionId, _>::new();
        for section in object.sections.values() {
            let is_dropped = section.kind == SectionKind::Debug && read::is_for_linker(&section.name);
            starts.push(if is_dropped { None } else { Some(self.append(section)?) });
        }
        let moved = |(section, offset): Location| starts[section].map(|(section, start)| (section, start + offset));
        let facts =
            facts.map(|all| all.into_iter().filter_map(|(place, facts)| Some((moved(place)?, facts))).collect());
        let frames = frames.into_iter().filter_map(|(place, bytes)| Some((moved(place)?, bytes))).collect();
        let mut file =
            InputFile { name, kernels: Vec::new(), functions: Vec::new(), facts, frames, uses_printf, is_joined };
        let mut symbols = PrimaryMap::<SymbolId, _>::new();
        let mut descriptors = FxHashMap::default();
        for (id, symbol) in object.symbols {
            let symbol = Symbol { place: symbol.place.and_then(moved), ..symbol };
            if symbol.place.is_some() && symbol.kind == SymbolKind::Function {
                file.functions.push(symbol.clone());
            } else if symbol.place.is_some() && symbol.name.ends_with(".kd") {
                descriptors.insert(symbol.name.clone(), symbol.clone());
            }
            symbols.push(self.resolve(symbol, common.binary_search(&id).is_ok(), &file.name)?);
        }
        for kernel in metadata.kernels {
            let lacking = || format!("{}: the kernel '{}' has no descriptor", file.name, kernel.name);
            let descriptor = descriptors.remove(&kernel.symbol).ok_or_else(lacking)?;
            file.kernels.push((kernel, descriptor));
        }
        for (id, section) in object.sections {
            let Some((output, start)) = starts[id] else { continue };
            let moved =
                |each: &Relocation| Relocation { offset: start + each.offset, symbol: symbols[each.symbol], ..*each };
            self.object.sections[output].relocations.extend(section.relocations.iter().map(moved));
        }
        self.files.push(file);
        Ok(())
    }

    /// Appends an input section to the output section of its kind, and gives where it starts there.
    fn append(&mut self, section: &Section) -> Result<Location> {
        let (name, limit) = match section.kind {
            // The writer joins these, in the order of the priorities in their names.
            _ if FunctionArray::of_section(section).is_some() => (section.name.as_str(), MAX_STORED_BYTES),
            SectionKind::ReadOnly => (".rodata", MAX_STORED_BYTES),
            SectionKind::Code => (".text", MAX_STORED_BYTES),
            SectionKind::Writable => (".data", MAX_STORED_BYTES),
            SectionKind::Zeroed => (".bss", MAX_ZEROED_BYTES),
            SectionKind::Debug => (section.name.as_str(), MAX_STORED_BYTES),
        };
        let sections = &mut self.object.sections;
        let existing = sections.iter().find(|(_, each)| each.name == name && each.kind == section.kind);
        let id = existing.map(|(id, _)| id).unwrap_or_else(|| sections.push(Section::new(name, section.kind)));
        let output = &mut sections[id];
        if output.size.next_multiple_of(section.alignment) + section.size > limit {
            return Err(format!("the objects' {name} comes to more than the limit of {limit} bytes"));
        }
        let start = (id, output.align(section.alignment));
        output.append(&section.bytes);
        output.append_zeros(section.size - section.bytes.len() as u64);
        self.input_sections.push(InputSection { file: self.files.len(), start, size: section.size });
        Ok(start)
    }

    /// Resolves a symbol of the file that is being added, and gives the output's symbol for it.
    fn resolve(&mut self, symbol: Symbol, is_common: bool, file_name: &str) -> Result<SymbolId> {
        let symbols = &mut self.object.symbols;
        let strength = match symbol.binding {
            Binding::Local => return Ok(symbols.push(symbol)),
            _ if is_common => Strength::Common { size: symbol.size },
            Binding::Weak => Strength::Weak,
            Binding::Global => Strength::Strong,
        };
        let global = self.globals.entry(symbol.name.clone());
        let global = global.or_insert_with(|| Global { symbol: symbols.push(symbol.clone()), definition: None });
        let known = &mut symbols[global.symbol];
        let visibilities = [known.visibility, symbol.visibility];
        let narrowest =
            [Visibility::Hidden, Visibility::Protected].into_iter().find(|each| visibilities.contains(each));
        match (global.definition, symbol.place) {
            (Some((file, Strength::Strong)), Some(_)) if strength == Strength::Strong => {
                let other = self.files.get(file).map_or(file_name, |file| &file.name);
                return Err(format!("'{}' is defined in both {other} and {file_name}", symbol.name));
            }
            (old, Some(_)) if old.is_none_or(|(_, old)| strength > old) => {
                *known = symbol;
                global.definition = Some((self.files.len(), strength));
            }
            (None, None) if strength == Strength::Strong => known.binding = Binding::Global,
            _ => {}
        }
        known.visibility = narrowest.unwrap_or(Visibility::Default);
        Ok(global.symbol)
    }

    /// Whether this definition of a symbol won symbol resolution.
    fn is_prevailing(&self, symbol: &Symbol) -> bool {
        let global = self.globals.get(&symbol.name).filter(|_| symbol.binding != Binding::Local);
        global.is_none_or(|global| self.object.symbols[global.symbol].place == symbol.place)
    }

    /// Reports each symbol that a relocation uses and no object defines, unless it is weak.
    fn check_defined(&self) -> Result<()> {
        let mut is_reported = SecondaryMap::<SymbolId, bool>::new();
        let mut faults = Vec::new();
        for (id, section) in self.object.sections.iter().filter(|(_, section)| section.kind != SectionKind::Debug) {
            for relocation in &section.relocations {
                let symbol = &self.object.symbols[relocation.symbol];
                if symbol.place.is_none()
                    && symbol.binding != Binding::Weak
                    && FunctionArray::bounded_by(&symbol.name).is_none()
                    && symbol.name != DSO_HANDLE
                    && !std::mem::replace(&mut is_reported[relocation.symbol], true)
                {
                    let user = self.input_sections.iter().rfind(|input_section| {
                        input_section.start.0 == id && input_section.start.1 <= relocation.offset
                    });
                    let user = user.map_or("", |input_section| &self.files[input_section.file].name);
                    faults.push(format!("undefined symbol '{}', which {user} uses", symbol.name));
                }
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(faults.join("\n  ")) }
    }
}
