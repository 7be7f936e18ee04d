//! The layout of a `.mir` file: a module of LLVM IR, a separator line, and machine functions.
//!
//! The IR is the code generator's input, from before lowering. Lowering it again gives all that the machine code
//! refers to, such as the layout of LDS and of each kernel's arguments.

use std::collections::BTreeMap;

use wavesmith_frontend::ir::{Declarations, GlobalId};
use wavesmith_frontend::{Diagnostic, Position, Result};

use crate::mir::text::{FunctionText, Names, split_functions};
use crate::pipeline::{self, SELECTION};
use crate::program;

const SEPARATOR: &str = "---";

/// The separator line of a file whose code is as this pass left it.
pub(crate) fn separator(last_pass: &str) -> String {
    format!("{SEPARATOR} after {last_pass}\n")
}

pub struct MirFile<'a> {
    ir: &'a str,
    /// The pass that the separator names, or else instruction selection.
    pub(crate) last_pass: &'static str,
    functions: Vec<FunctionText<'a>>,
}

impl<'a> MirFile<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<MirFile<'a>> {
        let not_text = |error: std::str::Utf8Error| {
            Diagnostic::new(Position::at(error.valid_up_to()), "machine IR must be UTF-8 text")
        };
        let text = std::str::from_utf8(bytes).map_err(not_text)?;
        let ir_length: usize =
            text.split_inclusive(['\n', '\r']).take_while(|line| !line.starts_with(SEPARATOR)).map(str::len).sum();
        let Some(line) = text[ir_length..].split_inclusive(['\n', '\r']).next() else {
            let message = format!(
                "this is no machine IR: it has no line '{SEPARATOR}'; `llc -stop-after=PASS` writes such files"
            );
            return Err(Diagnostic::new(Position::NONE, message));
        };
        let last_pass = match line[SEPARATOR.len()..].split_whitespace().collect::<Vec<_>>()[..] {
            [] => Some(SELECTION),
            ["after", name] => pipeline::pass_names().find(|&known| known == name),
            _ => None,
        };
        let malformed = || {
            Diagnostic::new(
                Position::at(ir_length),
                format!(
                    "expected '{SEPARATOR}', or '{SEPARATOR} after' and a machine pass; LLVM's own MIR is not read"
                ),
            )
        };
        let last_pass = last_pass.ok_or_else(malformed)?;
        let functions = split_functions(text, ir_length + line.len())?;
        Ok(MirFile { ir: &text[..ir_length], last_pass, functions })
    }

    /// The text of the IR module.
    pub fn ir(&self) -> &'a [u8] {
        self.ir.as_bytes()
    }

    /// Finds the IR function of each machine function.
    pub(crate) fn bind(&self, module: &Declarations) -> Result<BoundFile<'_>> {
        let symbols: BTreeMap<String, GlobalId> =
            module.globals.keys().map(|id| (Names::symbol(module, id), id)).collect();
        let mut functions = BTreeMap::new();
        for text in &self.functions {
            let is_defined = |id: &GlobalId| module[*id].as_function().is_some() && program::is_emitted(&module[*id]);
            let refuse = |what: &str| Diagnostic::new(text.position, format!("{} {what}", text.symbol));
            let id = symbols
                .get(text.symbol)
                .copied()
                .filter(is_defined)
                .ok_or_else(|| refuse("is not defined in the IR"))?;
            if functions.insert(id, text).is_some() {
                return Err(refuse("has two machine functions"));
            }
        }
        Ok(BoundFile { symbols, functions })
    }
}

/// The machine functions of a file, by the IR functions that they stand for.
pub(crate) struct BoundFile<'a> {
    /// Each global of the module, by its spelling.
    pub symbols: BTreeMap<String, GlobalId>,
    pub functions: BTreeMap<GlobalId, &'a FunctionText<'a>>,
}
