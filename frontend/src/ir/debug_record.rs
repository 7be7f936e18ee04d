//! Debug records, which say where a source variable is.
//!
//! Unlike LLVM's, ours have no position among the instructions: each holds throughout its variable's scope. So no pass
//! sees them or has to move them, and they cannot change the code. The price is that a variable which is assigned
//! several values has a location only while it stays in memory.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Constant, ConstantKind, Context, DebugScope, Metadata, MetadataData, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RecordKind {
    /// The operand is the variable's address, as in `#dbg_declare`.
    Address,
    /// The operand is the only value that the variable is ever given.
    Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DebugRecord {
    pub kind: RecordKind,
    /// The operand, or `None` if the variable is optimised out. It is no use of the value, and so may name an
    /// instruction that has been deleted.
    pub operand: Option<Value>,
    /// The operand's type. If a pass gives the operand another, it no longer describes the variable.
    pub ty: Type,
    /// A `!DILocalVariable`.
    pub variable: Metadata,
    /// A `!DIExpression`.
    pub expression: Metadata,
    /// A `!DILocation`, which tells the inlined copies of the variable apart.
    pub location: Metadata,
}

/// The meaning of a `!DIExpression`.
#[derive(Default)]
pub struct DebugExpression {
    /// The bytes of the variable that are described, unless it is all of them.
    pub fragment: Option<Range<u64>>,
    /// What is added to the operand.
    pub offset: u64,
    /// One entry for each pointer that is then loaded, with what is added to that.
    pub indirections: SmallVec<[u64; 2]>,
}

impl DebugExpression {
    /// Whether the operand is used as it is.
    pub fn is_direct(&self) -> bool {
        self.offset == 0 && self.indirections.is_empty()
    }
}

impl DebugRecord {
    /// The scope in which the variable can be seen.
    pub fn scope(&self, context: &Context) -> Option<DebugScope> {
        let node = context.lexical_scopes(self.variable).next()?;
        Some(DebugScope { node, inlined_at: context.debug_field(self.location, "inlinedAt") })
    }
}

const PLUS_UCONST: u64 = gimli::DW_OP_plus_uconst.0 as u64;
const CONSTU: u64 = gimli::DW_OP_constu.0 as u64;
const DEREF: u64 = gimli::DW_OP_deref.0 as u64;
const SWAP: u64 = gimli::DW_OP_swap.0 as u64;
const XDEREF: u64 = gimli::DW_OP_xderef.0 as u64;
const STACK_VALUE: u64 = gimli::DW_OP_stack_value.0 as u64;
const FRAGMENT: u64 = 0x1000;

impl Context {
    /// Reads an expression. Returns `None` if it does more than follow pointers and add offsets.
    pub fn debug_expression(&self, node: Metadata) -> Option<DebugExpression> {
        let operations = self.debug_operations(node)?;
        let mut expression = DebugExpression::default();
        let mut rest = &operations[..];
        loop {
            rest = match *rest {
                [] => return Some(expression),
                // Clang names the variable's address space in this way. The operand's type says the same.
                [CONSTU, _, SWAP, XDEREF, ..] => &rest[4..],
                [PLUS_UCONST, bytes, ..] => {
                    let offset = expression.indirections.last_mut().unwrap_or(&mut expression.offset);
                    *offset = offset.checked_add(bytes)?;
                    &rest[2..]
                }
                [DEREF, ..] => {
                    expression.indirections.push(0);
                    &rest[1..]
                }
                [FRAGMENT, start, bits] if start % 8 == 0 && bits % 8 == 0 && bits > 0 => {
                    expression.fragment = Some(start / 8..start / 8 + bits / 8);
                    &[]
                }
                _ => return None,
            };
        }
    }

    /// The value of an expression that is a constant, as that of a global variable without storage is.
    pub fn debug_constant(&self, node: Metadata) -> Option<u64> {
        if let [CONSTU, value, STACK_VALUE] = self.debug_operations(node)?[..] { Some(value) } else { None }
    }

    fn debug_operations(&self, node: Metadata) -> Option<SmallVec<[u64; 8]>> {
        let MetadataData::Specialized { fields, .. } = self.metadata_data(node) else { return None };
        fields.iter().map(|&(_, field)| u64::try_from(self.number_in(field)?).ok()).collect()
    }

    /// Makes an expression that only names some bytes of a variable, or all of it.
    pub fn fragment_expression(&self, bytes: Option<Range<u64>>) -> Metadata {
        let words = bytes.iter().flat_map(|bytes| {
            [
                "DW_OP_LLVM_fragment".to_owned(),
                (8 * bytes.start).to_string(),
                (8 * (bytes.end - bytes.start)).to_string(),
            ]
        });
        self.debug_node("DIExpression", &words.map(|word| ("", self.debug_literal(&word))).collect::<Vec<_>>())
    }

    /// Whether a constant is made of numbers alone. A record names no other, so that it keeps no global alive.
    pub fn is_plain_constant(&self, constant: Constant) -> bool {
        use ConstantKind::*;
        let is_scalar = |constant| matches!(self.constant_data(constant).kind, Int(_) | Float(_) | Wide(_) | Zero);
        match &self.constant_data(constant).kind {
            Aggregate(members) => members.iter().copied().all(is_scalar),
            _ => is_scalar(constant),
        }
    }
}
