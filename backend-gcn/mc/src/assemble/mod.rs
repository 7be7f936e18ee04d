//! The assembler: statements to an object, in one pass and a list of fix-ups.
//!
//! An operand whose value is not yet known takes a literal, so no instruction changes its size later.

mod directives;
mod finish;
mod lines;
mod metadata;
mod symbols;

use cranelift_entity::PrimaryMap;
use wavesmith_isa::parse::{Cursor, Expression, Parsed, SyntaxError, parse_instruction};
use wavesmith_isa::{Bundle, CodeObjectVersion, Flags, Instruction, Target};

use crate::object::{Object, ObjectError, Section, SectionId, SectionKind};
use symbols::Symbols;

type Result<T, E = SyntaxError> = std::result::Result<T, E>;

/// The most bytes that the directives of one piece of inline assembly may generate.
const MAX_FRAGMENT_FILL: u64 = 1 << 20;
const TEXT: SectionId = SectionId::FIRST;

/// The two kinds of ELF file that the assembler writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElfKind {
    /// An object for a linker.
    Relocatable,
    /// A code object, which the runtime loads as it is.
    Loadable,
}

/// Why a text cannot be assembled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssemblyError {
    pub message: String,
    /// The byte offset of the error in the text, if one statement is to blame.
    pub offset: Option<usize>,
}

impl From<SyntaxError> for AssemblyError {
    fn from(error: SyntaxError) -> Self {
        AssemblyError { message: error.message, offset: Some(error.offset) }
    }
}

impl std::fmt::Display for AssemblyError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for AssemblyError {}

/// Assembles a file for `target`, or else for the one that its `.amdgcn_target` names.
pub fn assemble(text: &str, target: Option<Target>, kind: ElfKind) -> Result<Vec<u8>, AssemblyError> {
    let mut assembler = Assembler { keeps_facts: kind == ElfKind::Relocatable, ..Assembler::new(target) };
    // A lone CR ends lines only in a file that has no line feeds: elsewhere it may be part of a name.
    let with_line_feeds = (!text.contains('\n')).then(|| text.replace('\r', "\n"));
    assembler.read(with_line_feeds.as_deref().unwrap_or(text))?;
    let lines = std::mem::take(&mut assembler.lines);
    let (mut object, undefined_errors) = assembler.finish()?;
    let locate = |error| match error {
        ObjectError::Other(message) => AssemblyError { message, offset: None },
        ObjectError::Undefined(symbol) => undefined_errors[symbol].clone().into(),
    };
    object.add_line_table(&lines.files, &lines.rows, &Default::default()).map_err(locate)?;
    match kind {
        ElfKind::Relocatable => object.write_relocatable().map_err(locate),
        ElfKind::Loadable => object.write_loadable().map_err(locate),
    }
}

/// Parses a text into its instructions. The halves of a VOPD pair come one after the other.
pub fn parse_instructions(text: &str, target: Target) -> Result<Vec<Instruction>, AssemblyError> {
    Ok(assemble_fragment(text, target)?.instructions)
}

/// Parses a text into bundles, which keep VOPD pairs and the addresses of NSA image instructions together.
pub fn parse_bundles(text: &str, target: Target) -> Result<Vec<Bundle>, AssemblyError> {
    Ok(read_fragment(text, target)?.0)
}

/// The register that `name` spells, if it spells one and nothing else.
pub fn register_named(name: &str, target: Target) -> Option<wavesmith_isa::Register> {
    let mut cursor = Cursor::new(name);
    let mut symbols = Symbols::new(target, TEXT);
    wavesmith_isa::parse::parse_register(&mut cursor, &mut symbols).ok()?.filter(|_| cursor.is_at_end_of_line())
}

/// A piece of inline assembly, assembled by itself.
pub struct Fragment {
    pub instructions: Vec<Instruction>,
    /// The assembled object, whose first section holds the code.
    pub object: Object,
}

/// Assembles a piece of inline assembly by itself.
pub fn assemble_fragment(text: &str, target: Target) -> Result<Fragment> {
    let (bundles, object) = read_fragment(text, target)?;
    Ok(Fragment { instructions: bundles.iter().flat_map(Bundle::instructions).copied().collect(), object })
}

fn read_fragment(text: &str, target: Target) -> Result<(Vec<Bundle>, Object)> {
    let mut assembler = Assembler::new(Some(target));
    assembler.bundles = Some(Vec::new());
    assembler.read(text)?;
    let bundles = assembler.bundles.take().unwrap_or_default();
    Ok((bundles, assembler.finish()?.0))
}

#[derive(Clone, Copy)]
enum FixupKind {
    /// A data directive's value, of this many bytes.
    Data(usize),
    Literal,
    Branch,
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
    version: CodeObjectVersion,
    sections: PrimaryMap<SectionId, Section>,
    /// Whether the current section is loaded. What goes to any other, such as debug information, is dropped.
    is_loaded: bool,
    /// Whether the section of [`FunctionFacts`](crate::object::FunctionFacts) is kept for a linker, though it is not
    /// loaded.
    keeps_facts: bool,
    symbols: Symbols,
    fixups: Vec<Fixup>,
    descriptors: Vec<DescriptorBlock>,
    metadata: Option<Vec<u8>>,
    /// The instructions so far. They are kept only for a fragment.
    bundles: Option<Vec<Bundle>>,
    lines: lines::Lines,
    /// How many bytes fill and alignment directives have generated.
    filled_bytes: u64,
}

impl Assembler {
    fn new(target: Option<Target>) -> Assembler {
        let mut sections = PrimaryMap::new();
        let text = sections.push(Section { alignment: 4, ..Section::new(".text", SectionKind::Code) });
        Assembler {
            has_target: target.is_some(),
            version: CodeObjectVersion::V5,
            sections,
            is_loaded: true,
            keeps_facts: false,
            symbols: Symbols::new(target.unwrap_or(Target::new(wavesmith_isa::Processor::generic())), text),
            fixups: Vec::new(),
            descriptors: Vec::new(),
            metadata: None,
            bundles: None,
            lines: lines::Lines::default(),
            filled_bytes: 0,
        }
    }

    fn section(&mut self) -> &mut Section {
        &mut self.sections[self.symbols.section]
    }

    fn read(&mut self, text: &str) -> Result<()> {
        let mut cursor = Cursor::new(text);
        while cursor.next_statement() {
            self.symbols.offset = self.section().size;
            self.symbols.text_offset = cursor.offset();
            let mut ahead = cursor;
            let name = ahead.name()?;
            if ahead.eat(":") {
                if self.is_loaded {
                    self.symbols.define_label(&name).or_else(|message| cursor.error(message))?;
                }
                cursor = ahead;
                continue;
            }
            if ahead.eat("=") {
                self.symbols.assign(&name, &mut ahead)?;
                cursor = ahead;
            } else if name.starts_with('.') {
                self.directive(&mut cursor)?;
            } else {
                self.instruction(&mut cursor)?;
            }
            cursor.end_statement()?;
        }
        Ok(())
    }

    fn instruction(&mut self, cursor: &mut Cursor) -> Result<()> {
        let (start, target) = (*cursor, self.symbols.target);
        if !self.has_target {
            return start.error("no processor is named: give --mcpu, or start with .amdgcn_target");
        }
        let Parsed { bundle, deferred } = parse_instruction(cursor, &mut self.symbols)?;
        self.symbols.count_registers(&bundle);
        let mut bytes = Vec::new();
        bundle.encode(&target).or_else(|fault| start.error(fault.to_string()))?.append_to(&mut bytes);
        if let Some(bundles) = &mut self.bundles {
            bundles.push(bundle);
        }
        let is_branch = bundle.instructions()[0].opcode.has(Flags::LABEL);
        let (field, offset) =
            if is_branch { (FixupKind::Branch, 0) } else { (FixupKind::Literal, bytes.len() as u64 - 4) };
        self.defer(offset, field, deferred);
        self.emit(&bytes, &start)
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
