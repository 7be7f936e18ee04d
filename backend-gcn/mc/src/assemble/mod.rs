//! The assembler: statements to an object, in one pass and a list of fix-ups.
//!
//! An operand whose value is not yet known takes a literal, so no instruction changes its size later. Macros and
//! conditionals are handled as their statements come, since they depend on the symbols so far.

mod arguments;
mod buffers;
mod conditionals;
mod debug;
mod definitions;
mod directives;
mod error;
mod finish;
mod fragment;
mod instructions;
mod listing;
mod macros;
mod metadata;
mod options;
mod symbols;

use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_isa::metadata::PalMetadata;
use wavesmith_isa::parse::{Cursor, Expression, SyntaxError};
use wavesmith_isa::{Bundle, CodeObjectVersion, Target};

use crate::System;
use crate::object::{Object, ObjectError, Section, SectionId, SectionKind};
use buffers::Buffers;
use conditionals::Conditional;
pub use definitions::{Definitions, ReadFile};
pub use error::{AssemblyError, SourcePlace};
use finish::UndefinedErrors;
pub use fragment::{
    Fragment, Preamble, assemble_fragment, parse_bundles, parse_instructions, parse_integer, read_preamble,
    register_named,
};
pub(crate) use listing::instruction_line;
pub use options::{Assembled, AssemblerOptions, OutputKind};
use symbols::Symbols;

type Result<T, E = SyntaxError> = std::result::Result<T, E>;

/// The most bytes that the directives of one piece of inline assembly may generate.
const MAX_FRAGMENT_FILL: u64 = 1 << 20;
/// The most symbols, and the most fixups.
const MAX_SYMBOLS: usize = 1 << 21;
/// Later warnings are dropped.
const MAX_WARNINGS: usize = 100;
/// After this many wrong instructions a listing ends.
const MAX_ERRORS: usize = 5000;
/// How often a text may be read again because branches need padding.
const MAX_PASSES: usize = 16;
const TEXT: SectionId = SectionId::FIRST;

/// Assembles a file, which messages call by `name`.
pub fn assemble(name: &str, text: &str, options: &AssemblerOptions) -> Assembled {
    let (mut assembler, result) = Assembler::run(name, text, options, false);
    let result = result.map_err(|error| assembler.buffers.locate(error));
    let written = result.and_then(|(object, undefined_errors)| assembler.write(object, &undefined_errors));
    let mut assembled = assembler.assembled;
    match written {
        Ok(bytes) => assembled.bytes = bytes,
        Err(error) => assembled.errors.push(error),
    }
    if let Some(listing) = assembler.listing {
        assembled.bytes = listing.into_bytes();
    }
    assembled
}

#[derive(Clone, Copy)]
enum FixupKind {
    /// A data directive's value, of this many bytes.
    Data(usize),
    /// An instruction's literal, of this many bytes.
    Literal(usize),
    /// A branch, with its number among those of the text.
    Branch(usize),
    /// The relocation of this type and size that `.reloc` asks for.
    Explicit(u32, u64),
}

/// A field whose value is not known until the whole text has been read.
struct Fixup {
    section: SectionId,
    offset: u64,
    field: FixupKind,
    value: Expression,
}

/// An `.amdhsa_kernel` block, whose values may depend on later lines.
struct DescriptorBlock {
    /// The symbol of the kernel's code.
    kernel: u32,
    /// The descriptor's own symbol, `NAME.kd`.
    symbol: u32,
    directives: Vec<(String, Expression)>,
    text_offset: usize,
}

struct Assembler {
    /// Whether the caller or `.amdgcn_target` has named a target. Until then `symbols.target` is a placeholder.
    has_target: bool,
    names_processor: bool,
    takes_any_wave_size: bool,
    version: CodeObjectVersion,
    output: OutputKind,
    buffers: Buffers,
    conditionals: Vec<Conditional>,
    /// What was defined before this text, and the macros that the text has defined or expanded.
    inherited: Arc<Definitions>,
    defined: Definitions,
    sections: PrimaryMap<SectionId, Section>,
    sections_by_name: FxHashMap<String, SectionId>,
    /// The section that `.previous` goes back to, and the current and previous ones of each `.pushsection`. `None` is a
    /// section that is dropped.
    previous_section: Option<SectionId>,
    pushed_sections: Vec<[Option<SectionId>; 2]>,
    /// Whether the current section is loaded or holds debug information. What goes to any other is dropped.
    is_loaded: bool,
    /// Whether the section of [`FunctionFacts`](crate::object::FunctionFacts) is kept for a linker, though it is not
    /// loaded.
    keeps_facts: bool,
    symbols: Symbols,
    fixups: Vec<Fixup>,
    descriptors: Vec<DescriptorBlock>,
    metadata: Option<Vec<u8>>,
    /// The system of the graphics driver that the object is for, if it is not for HSA.
    driver: Option<System>,
    pal: Option<PalMetadata>,
    /// The instructions so far. They are kept only for a fragment.
    bundles: Option<Vec<Bundle>>,
    debug: debug::DebugDirectives,
    /// How many bytes fill and alignment directives have generated.
    filled_bytes: u64,
    branch_count: usize,
    /// The numbers of the branches that need an `s_nop` after them; see `Features::BRANCH_63_BUG`.
    padded_branches: FxHashSet<usize>,
    listing: Option<String>,
    /// The messages so far.
    assembled: Assembled,
}

impl Assembler {
    fn new(name: &str, source: &str, options: &AssemblerOptions) -> Assembler {
        let AssemblerOptions { target, names_processor, takes_any_wave_size, version, output, .. } = *options;
        let inherited = &options.definitions;
        let mut sections = PrimaryMap::new();
        let text = sections.push(Section { alignment: 4, ..Section::new(".text", SectionKind::Code) });
        Assembler {
            has_target: target.is_some(),
            names_processor,
            takes_any_wave_size,
            version,
            output,
            buffers: Buffers::new(name, source, options.expansion_limit),
            conditionals: Vec::new(),
            inherited: inherited.clone(),
            defined: inherited.continued(),
            sections,
            sections_by_name: [(".text".to_owned(), text)].into_iter().collect(),
            previous_section: Some(text),
            pushed_sections: Vec::new(),
            is_loaded: true,
            keeps_facts: output == OutputKind::Relocatable,
            symbols: Symbols::new(
                target.unwrap_or(Target::new(wavesmith_isa::Processor::generic())),
                text,
                inherited.clone(),
            ),
            fixups: Vec::new(),
            descriptors: Vec::new(),
            metadata: None,
            driver: options.system.has_own_objects().then_some(options.system),
            pal: None,
            bundles: None,
            debug: debug::DebugDirectives::default(),
            filled_bytes: 0,
            branch_count: 0,
            padded_branches: FxHashSet::default(),
            listing: matches!(output, OutputKind::Listing { .. }).then(String::new),
            assembled: Assembled::default(),
        }
    }

    /// Reads a text and makes its object. If branches turn out to need padding, it starts again with that padding.
    fn run(
        name: &str,
        text: &str,
        options: &AssemblerOptions,
        is_fragment: bool,
    ) -> (Assembler, Result<(Object, UndefinedErrors)>) {
        let mut padded_branches = FxHashSet::default();
        let mut passes = 1..=MAX_PASSES;
        loop {
            let padded_count = padded_branches.len();
            let bundles = is_fragment.then(Vec::new);
            let mut assembler = Assembler { padded_branches, bundles, ..Assembler::new(name, text, options) };
            let result = assembler.read().and_then(|()| assembler.finish());
            if result.is_err() || assembler.padded_branches.len() == padded_count {
                return (assembler, result);
            }
            if passes.next().is_none() {
                let message = "the padding of branches over exactly 63 dwords does not settle".to_owned();
                return (assembler, Err(SyntaxError { offset: 0, message }));
            }
            padded_branches = assembler.padded_branches;
        }
    }

    fn write(&mut self, mut object: Object, undefined_errors: &UndefinedErrors) -> Result<Vec<u8>, AssemblyError> {
        let locate = |error| match error {
            ObjectError::Other(message) => AssemblyError::unplaced(message),
            ObjectError::Undefined(symbol) => self.buffers.locate(undefined_errors[symbol].clone()),
        };
        self.debug.add_to(&mut object).map_err(locate)?;
        if self.driver.is_none() && object.metadata.is_none() {
            object.metadata = self.pal.as_ref().filter(|pal| !pal.has_only_pairs()).map(PalMetadata::to_bytes);
        }
        match self.output {
            OutputKind::Relocatable if let Some(system) = self.driver => object
                .write_for_driver(system, &system.target_name(&self.symbols.target), self.pal.as_ref())
                .map_err(locate),
            OutputKind::Loadable if self.driver.is_some() || self.pal.is_some() => Err(AssemblyError::unplaced(
                "a graphics driver takes a relocatable object: use llvm-mc -filetype=obj".to_owned(),
            )),
            OutputKind::Relocatable => object.write_relocatable().map_err(locate),
            OutputKind::Loadable => object.write_loadable().map_err(locate),
            OutputKind::Listing { .. } | OutputKind::Nothing => Ok(Vec::new()),
        }
    }

    fn warn(&mut self, message: String, at: &Cursor) {
        if self.assembled.warnings.len() < MAX_WARNINGS {
            self.assembled.warnings.push(self.buffers.locate(SyntaxError { offset: at.offset(), message }));
        }
    }

    fn section(&mut self) -> &mut Section {
        &mut self.sections[self.symbols.section]
    }

    /// Reads all statements. A statement may put another text on top of the current one, or take the current one away.
    fn read(&mut self) -> Result<()> {
        while let Some((text, base, position)) = self.buffers.current() {
            let mut cursor = Cursor::within(&text, base, position);
            let depth = self.buffers.depth();
            while self.buffers.depth() == depth && cursor.next_statement() {
                self.statement(&mut cursor)?;
            }
            // An expansion may leave a conditional open, but cannot end in a branch that is skipped.
            if self.buffers.depth() == depth && self.buffers.leave() && self.is_skipping() {
                break;
            }
        }
        self.check_conditionals_closed()
    }

    fn statement(&mut self, cursor: &mut Cursor) -> Result<()> {
        let start = *cursor;
        self.symbols.offset = self.section().size;
        self.symbols.text_offset = start.offset();
        if self.symbols.entries.len().max(self.fixups.len()) > MAX_SYMBOLS {
            return start.error(format!("more than {MAX_SYMBOLS} symbols, or references to them, are not supported"));
        }
        if start.rest().starts_with('.') && self.conditional(cursor)? {
            return cursor.end_statement();
        }
        if self.is_skipping() {
            cursor.take_statement();
            return cursor.end_statement();
        }
        let name = cursor.name()?;
        if cursor.eat(":") {
            if self.is_loaded {
                self.symbols.define_label(&name).or_else(|message| start.error(message))?;
            }
            self.list_as_written("", &start, cursor);
            return Ok(());
        }
        if cursor.eat("=") {
            self.assign(&name, cursor)?;
        } else if let Some(entry) = self.find_macro(&name) {
            self.call_macro(entry.clone(), cursor, &start)?;
        } else if name.starts_with('.') {
            let name = name.to_ascii_lowercase();
            if !self.expansion_directive(&name, cursor, &start)? {
                self.listed_directive(&name, cursor, &start)?;
            }
        } else {
            *cursor = start;
            match self.instruction(cursor) {
                Err(error) if self.listing.is_some() && self.assembled.errors.len() < MAX_ERRORS => {
                    self.assembled.errors.push(self.buffers.locate(error));
                    cursor.take_statement();
                }
                result => result?,
            }
        }
        cursor.end_statement()
    }

    /// Records a fixup for a field that lies `offset` bytes into what is emitted next, if it has a deferred value.
    fn defer(&mut self, offset: u64, field: FixupKind, value: Option<Expression>) {
        let (section, offset) = (self.symbols.section, self.section().size + offset);
        self.fixups.extend(value.filter(|_| self.is_loaded).map(|value| Fixup { section, offset, field, value }));
    }

    fn emit(&mut self, bytes: &[u8], at: &Cursor) -> Result<()> {
        if self.is_loaded && self.section().kind == SectionKind::Zeroed {
            return at.error("this section holds only zeros");
        }
        if self.is_loaded {
            self.section().append(bytes);
        }
        Ok(())
    }
}
