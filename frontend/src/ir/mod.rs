//! LLVM IR in memory.
//!
//! A [`Module`] is its [`Declarations`] and one [`Body`] for each defined function, kept apart so that passes can
//! change bodies in parallel while reading the declarations. Types, constants, names, attributes and metadata are
//! interned in the [`Context`] through `&self`. Their ids depend on thread timing: never order output by them.

mod attribute;
mod body;
mod builder;
mod cfg;
mod constant;
mod context;
mod debug_record;
mod dominators;
mod entities;
pub(crate) mod foreign_terminators;
mod instruction;
mod intrinsic_attributes;
mod intrinsic_signature;
mod layout;
mod metadata;
mod module;
mod symbol;
mod types;

pub use attribute::{
    Attribute, AttributeSet, AttributeValue, Attributes, CallInfo, CallSite, CallingConvention, Stage, TailKind,
};
pub use body::{Argument, BlockData, Body, Replacements};
pub use builder::Builder;
pub use cfg::{Adjacency, Cfg, DepthFirst};
pub use constant::{ConstantData, ConstantKind, InlineAsm, low_bits, sign_extend};
pub use context::{Context, DebugLocation, DebugScope, InlinedLocations, debug_keyword_value};
pub use debug_record::{DebugExpression, DebugRecord, RecordKind};
pub use dominators::DominatorTree;
pub use entities::{Block, Constant, GlobalId, Inst, LocalName, Value, ValueKind};
pub use instruction::{
    Access, AtomicOrdering, BinaryOp, CastOp, Flags, FloatPredicate, Instruction, IntPredicate, Op, Operands, RmwOp,
    Signedness,
};
pub use layout::{Align, DataLayout};
pub use metadata::{Attachment, Attachments, Metadata, MetadataData};
pub use module::{Declarations, Function, Global, GlobalKind, Linkage, Module, UnnamedAddress, Variable, Visibility};
pub use symbol::Symbol;
pub use types::{FloatKind, FunctionType, StructBody, StructType, Type, TypeData, address_space};
