//! Statements of inline assembly.
//!
//! Selection records a statement's text and what each placeholder stands for. The text can be assembled only once
//! registers are allocated, so the pass `inline-assembly` fills in the instructions and the bytes.
//!
//! The statement's registers are operands of its `Op::InlineAssembly` instruction, in three lists: the ordinary defs,
//! the early-clobber defs, and the uses.

use wavesmith_frontend::Position;
use wavesmith_isa::{Flags, Opcode, Target, ValueType};

use super::inst::Inst;
use crate::module_assembly::{MAD_64_MNEMONICS, MATRIX_MNEMONICS, ModuleAssembly};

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
    /// Whether the statement names `memory` among its clobbers.
    pub clobbers_memory: bool,
    /// Whether the text is empty, or is ordinary vector arithmetic on its placeholders. Such a statement changes no
    /// state of the wave, and depends on none but `exec` and the float mode.
    pub is_plain_arithmetic: bool,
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
    pub fn new(text: String, operands: Vec<AssemblyOperand>, position: Position, target: &Target) -> InlineAssembly {
        let is_plain_arithmetic = is_plain_arithmetic(&text, target);
        InlineAssembly { text, operands, position, is_plain_arithmetic, ..InlineAssembly::default() }
    }

    /// Whether the text or the module's macros name an instruction that triggers `Features::MAD_64_OVERLAP_BUG`.
    pub fn names_64_bit_multiply_add(text: &str, module: &ModuleAssembly) -> bool {
        let text = text.to_ascii_lowercase();
        module.has_mad_64_macros || MAD_64_MNEMONICS.iter().any(|mnemonic| text.contains(mnemonic))
    }

    /// Whether the text names a matrix instruction, which writes inactive lanes too. Register allocation must know
    /// that before the text can be assembled, so this searches the text and the module's macros.
    pub fn has_matrix_instruction(&self, module: &ModuleAssembly) -> bool {
        let text = self.text.to_ascii_lowercase();
        module.has_matrix_macros && !self.is_plain_arithmetic
            || MATRIX_MNEMONICS.iter().any(|prefix| text.contains(prefix))
    }
}

fn is_plain_arithmetic(text: &str, target: &Target) -> bool {
    let special = Flags::SIDE_EFFECTS | Flags::WRITES_EXEC | Flags::READS_M0 | Flags::MATRIX | Flags::WAVE_MATRIX;
    let is_plain_opcode = |opcode: Opcode| {
        let names_vcc = opcode.has(Flags::READS_VCC) || opcode.has_operand(ValueType::LaneMask);
        opcode.format().is_vector_alu() && !opcode.has(special | Flags::IGNORES_EXEC) && !names_vcc
    };
    // Any other word could name a register.
    let is_plain_word = |word: &str| word.starts_with(|first: char| first == '$' || first.is_ascii_digit());
    text.lines().all(|line| {
        let mut words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let Some(mnemonic) = words.next() else { return true };
        Opcode::named(mnemonic, target).is_some_and(is_plain_opcode) && words.all(is_plain_word)
    })
}
