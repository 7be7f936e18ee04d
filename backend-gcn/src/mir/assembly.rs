//! A statement of inline assembly, before and after its text is read.

use wavesmith_frontend::Position;

use super::inst::Inst;

/// What `$N` stands for.
#[derive(Clone)]
pub enum AssemblyOperand {
    /// One of the instruction's two lists of defs, and an index into it.
    Def(usize, usize),
    /// An index into the instruction's list of uses.
    Use(usize),
    Text(String),
}

/// A constraint that an input must share the register of an output.
#[derive(Clone, Copy)]
pub struct Tie {
    /// Which of the instruction's two lists of defs has the output, and its index there.
    pub def_list: usize,
    pub def_index: usize,
    pub use_index: usize,
}

/// A relocation within the statement's bytes, against a symbol that it only names.
#[derive(Clone)]
pub struct NamedReference {
    pub offset: u64,
    pub kind: u32,
    pub name: String,
    pub addend: i64,
}

#[derive(Clone, Default)]
pub struct InlineAssembly {
    /// The text, which has placeholders such as `$0` until registers are allocated.
    pub text: String,
    pub operands: Vec<AssemblyOperand>,
    pub ties: Vec<Tie>,
    pub position: Position,
    /// The instructions of the text, so that the code around it can wait as it must. Nothing is inserted among them.
    pub insts: Vec<Inst>,
    pub bytes: Vec<u8>,
    pub references: Vec<NamedReference>,
}

impl InlineAssembly {
    pub fn new(text: String, operands: Vec<AssemblyOperand>, position: Position) -> InlineAssembly {
        InlineAssembly { text, operands, position, ..InlineAssembly::default() }
    }

    /// Whether the text names a matrix instruction. The answer is needed before the text can be assembled.
    pub fn has_matrix_instruction(&self) -> bool {
        let text = self.text.to_ascii_lowercase();
        ["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"].iter().any(|stem| text.contains(stem))
    }
}
