//! The small handles by which the parts of a module refer to each other.

use std::fmt;

use cranelift_entity::entity_impl;

/// A global variable, function or alias. Globals are numbered in source order, so output may be ordered by this id.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "global");

/// An instruction of a function body.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Inst(pub(super) u32);
entity_impl!(Inst, "inst");

/// A basic block of a function body.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// An interned constant. Two constants are equal exactly when their handles are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant(pub(super) u32);

impl Constant {
    // Every `Context` interns these two constants first.
    pub const FALSE: Constant = Constant(0);
    pub const TRUE: Constant = Constant(1);

    /// A dense number, for side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An instruction's result, an argument or a constant. The two top bits say which, and the rest is an index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Inst(Inst),
    Argument(usize),
    Constant(Constant),
}

const ARGUMENT_TAG: u32 = 1 << 30;
const CONSTANT_TAG: u32 = 1 << 31;

impl Value {
    pub const FALSE: Value = Value(CONSTANT_TAG | Constant::FALSE.0);
    pub const TRUE: Value = Value(CONSTANT_TAG | Constant::TRUE.0);

    pub fn argument(index: usize) -> Value {
        Value(ARGUMENT_TAG | index as u32)
    }

    #[inline]
    pub fn kind(self) -> ValueKind {
        match self.0 {
            ..ARGUMENT_TAG => ValueKind::Inst(Inst(self.0)),
            ARGUMENT_TAG..CONSTANT_TAG => ValueKind::Argument((self.0 - ARGUMENT_TAG) as usize),
            _ => ValueKind::Constant(Constant(self.0 - CONSTANT_TAG)),
        }
    }

    #[inline]
    pub fn as_inst(self) -> Option<Inst> {
        (self.0 < ARGUMENT_TAG).then_some(Inst(self.0))
    }

    #[inline]
    pub fn as_argument(self) -> Option<usize> {
        if let ValueKind::Argument(index) = self.kind() { Some(index) } else { None }
    }

    #[inline]
    pub fn as_constant(self) -> Option<Constant> {
        self.0.checked_sub(CONSTANT_TAG).map(Constant)
    }
}

impl From<Inst> for Value {
    #[inline]
    fn from(inst: Inst) -> Value {
        Value(inst.0)
    }
}

impl From<Constant> for Value {
    #[inline]
    fn from(constant: Constant) -> Value {
        Value(CONSTANT_TAG | constant.0)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(formatter)
    }
}

/// The name of a value or block, stored in its body. Names need not be unique: the printer makes them so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LocalName(pub(super) u32);

impl LocalName {
    pub const NONE: LocalName = LocalName(0);
}
