//! A statement of inline assembly, before and after its text is read.

use cranelift_entity::entity_impl;
use wavesmith_frontend::Position;

use super::Inst;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AssemblyId(u32);
entity_impl!(AssemblyId);

/// What `$N` stands for.
#[derive(Clone)]
pub enum AssemblyOperand {
    /// One of the instruction's two lists of defs, and a place in it.
    Def(usize, usize),
    Use(usize),
    Text(String),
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
    /// With `$N` until registers are allocated.
    pub text: String,
    pub operands: Vec<AssemblyOperand>,
    pub position: Position,
    /// What the text says, so that the code around it can wait as it must. Nothing is inserted within.
    pub insts: Vec<Inst>,
    pub bytes: Vec<u8>,
    pub references: Vec<NamedReference>,
}

impl InlineAssembly {
    pub fn new(text: String, operands: Vec<AssemblyOperand>, position: Position) -> InlineAssembly {
        InlineAssembly { text, operands, position, ..InlineAssembly::default() }
    }

    /// This goes by the text, since it is needed before the registers that the text names are known.
    pub fn has_matrix_instruction(&self) -> bool {
        let text = self.text.to_ascii_lowercase();
        ["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"].iter().any(|stem| text.contains(stem))
    }
}
