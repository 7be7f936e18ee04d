//! Statements of inline assembly.
//!
//! Selection records a statement's text and what each placeholder stands for. The text can be assembled only once
//! registers are allocated, so the pass `inline-assembly` fills in the instructions and the bytes.
//!
//! The statement's registers are operands of its `Op::InlineAssembly` instruction, in three lists: the ordinary defs,
//! the early-clobber defs, and the uses.

use wavesmith_frontend::Position;

use super::inst::Inst;

/// What a placeholder such as `$0` stands for.
#[derive(Clone)]
pub enum AssemblyOperand {
    /// An output. `list` is 0 for the ordinary defs and 1 for the early-clobber ones, and `index` counts within it.
    Def { list: usize, index: usize },
    /// An input, by its index in the list of uses.
    Use(usize),
    /// A constant, a symbol or the name of a clobber, as it is written into the text.
    Text(String),
}

/// A constraint that an input must share the register of an output.
#[derive(Clone, Copy)]
pub struct Tie {
    /// Which list of defs has the output, as in [`AssemblyOperand::Def`].
    pub def_list: usize,
    pub def_index: usize,
    pub use_index: usize,
}

/// A relocation in a statement's bytes. Its symbol is known only by name, since the text may mention any.
#[derive(Clone)]
pub struct NamedReference {
    /// The position of the relocated field, in bytes from the start of the statement.
    pub offset: u64,
    /// The ELF relocation type.
    pub kind: u32,
    pub name: String,
    pub addend: i64,
}

#[derive(Clone, Default)]
pub struct InlineAssembly {
    /// The text, which has placeholders such as `$0` until registers are allocated.
    pub text: String,
    /// What each placeholder stands for, by its number.
    pub operands: Vec<AssemblyOperand>,
    pub ties: Vec<Tie>,
    /// Where the statement is in the source, for errors in its text.
    pub position: Position,
    /// The assembled instructions. Waits and hazards around the statement are derived from them, but nothing is ever
    /// inserted among them.
    pub insts: Vec<Inst>,
    /// The assembled machine code.
    pub bytes: Vec<u8>,
    pub references: Vec<NamedReference>,
}

impl InlineAssembly {
    pub fn new(text: String, operands: Vec<AssemblyOperand>, position: Position) -> InlineAssembly {
        InlineAssembly { text, operands, position, ..InlineAssembly::default() }
    }

    /// Whether the text names a matrix instruction, which writes inactive lanes too. Register allocation must know
    /// that before the text can be assembled, so this searches the text.
    pub fn has_matrix_instruction(&self) -> bool {
        let text = self.text.to_ascii_lowercase();
        ["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"].iter().any(|prefix| text.contains(prefix))
    }
}
