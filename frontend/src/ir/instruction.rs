//! Instructions: an [`Op`], a slice of value operands and a slice of blocks.

use std::cmp::Ordering;
use std::ops::BitOr;

use smallvec::SmallVec;

use super::{Align, Attachments, Block, CallSite, LocalName, Symbol, Type, Value};
use crate::Position;
use crate::intrinsic::{Intrinsic, Properties};
use crate::keywords::keywords;

keywords! {
    BinaryOp {
        Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
        Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
        FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv", FRem = "frem",
    }
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        // The float operations are declared last.
        self >= BinaryOp::FAdd
    }

    pub fn is_commutative(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Mul | And | Or | Xor | FAdd | FMul)
    }
}

keywords! {
    CastOp {
        Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
        FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
        PtrToInt = "ptrtoint", PtrToAddr = "ptrtoaddr", IntToPtr = "inttoptr",
        Bitcast = "bitcast", AddrSpaceCast = "addrspacecast",
    }
}

keywords! {
    IntPredicate {
        Eq = "eq", Ne = "ne", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
    }
}

/// How the bits of an integer are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    Signed,
    Unsigned,
}

impl Signedness {
    pub fn signed_if(is_signed: bool) -> Signedness {
        if is_signed { Signedness::Signed } else { Signedness::Unsigned }
    }

    pub fn is_signed(self) -> bool {
        self == Signedness::Signed
    }
}

impl IntPredicate {
    pub fn is_signed(self) -> bool {
        // The signed predicates are declared last.
        self >= IntPredicate::Sgt
    }

    pub fn signedness(self) -> Signedness {
        Signedness::signed_if(self.is_signed())
    }

    /// Whether the predicate holds of two numbers whose comparison gives `order`.
    pub fn accepts(self, order: Ordering) -> bool {
        use IntPredicate::*;
        match self {
            Eq => order.is_eq(),
            Ne => order.is_ne(),
            Ugt | Sgt => order.is_gt(),
            Uge | Sge => order.is_ge(),
            Ult | Slt => order.is_lt(),
            Ule | Sle => order.is_le(),
        }
    }

    /// The predicate that is true exactly when this one is false.
    pub fn inverse(self) -> IntPredicate {
        use IntPredicate::*;
        match self {
            Eq => Ne,
            Ne => Eq,
            Ugt => Ule,
            Uge => Ult,
            Ult => Uge,
            Ule => Ugt,
            Sgt => Sle,
            Sge => Slt,
            Slt => Sge,
            Sle => Sgt,
        }
    }

    /// The predicate that gives the same result with the operands exchanged.
    pub fn swapped(self) -> IntPredicate {
        use IntPredicate::*;
        match self {
            Eq | Ne => self,
            Ugt => Ult,
            Uge => Ule,
            Ult => Ugt,
            Ule => Uge,
            Sgt => Slt,
            Sge => Sle,
            Slt => Sgt,
            Sle => Sge,
        }
    }

    /// The predicate that orders its operands in the same way, but reads them as unsigned.
    pub fn unsigned(self) -> IntPredicate {
        use IntPredicate::*;
        match self {
            Sgt => Ugt,
            Sge => Uge,
            Slt => Ult,
            Sle => Ule,
            _ => self,
        }
    }
}

keywords! {
    /// A predicate's number is a mask of the outcomes that it accepts: 1 for equal, 2 for greater, 4 for less and 8 for
    /// unordered.
    FloatPredicate {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Uno = "uno", Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Une = "une", True = "true",
    }
}

impl FloatPredicate {
    /// The predicate that is true exactly when this one is false.
    pub fn inverse(self) -> FloatPredicate {
        FloatPredicate::ALL[self as usize ^ FloatPredicate::True as usize]
    }

    /// The predicate that gives the same result with the operands exchanged.
    pub fn swapped(self) -> FloatPredicate {
        const GREATER: usize = FloatPredicate::Ogt as usize;
        const LESS: usize = FloatPredicate::Olt as usize;
        let outcomes = self as usize;
        let is_symmetric = (outcomes & GREATER == 0) == (outcomes & LESS == 0);
        if is_symmetric { self } else { FloatPredicate::ALL[outcomes ^ (GREATER | LESS)] }
    }
}

keywords! {
    RmwOp {
        Xchg = "xchg", Add = "add", Sub = "sub", And = "and", Nand = "nand", Or = "or", Xor = "xor",
        Max = "max", Min = "min", UMax = "umax", UMin = "umin",
        UIncWrap = "uinc_wrap", UDecWrap = "udec_wrap", USubCond = "usub_cond", USubSat = "usub_sat",
        FAdd = "fadd", FSub = "fsub", FMax = "fmax", FMin = "fmin", FMaximum = "fmaximum", FMinimum = "fminimum",
    }
}

impl RmwOp {
    pub fn is_float(self) -> bool {
        // The float operations are declared last.
        self >= RmwOp::FAdd
    }
}

keywords! {
    AtomicOrdering {
        Unordered = "unordered", Monotonic = "monotonic", Acquire = "acquire", Release = "release",
        AcqRel = "acq_rel", SeqCst = "seq_cst",
    }
}

impl AtomicOrdering {
    pub fn acquires(self) -> bool {
        matches!(self, AtomicOrdering::Acquire | AtomicOrdering::AcqRel | AtomicOrdering::SeqCst)
    }

    pub fn releases(self) -> bool {
        self >= AtomicOrdering::Release
    }
}

/// How an instruction touches memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    pub align: Align,
    pub volatile: bool,
    /// The ordering of an atomic access, or `None` for any other.
    pub ordering: Option<AtomicOrdering>,
    /// The `syncscope`, which is empty for the whole system.
    pub scope: Symbol,
}

impl Access {
    pub fn aligned(align: Align) -> Access {
        Access { align, ..Access::default() }
    }

    /// Whether the access is neither volatile nor atomic.
    pub fn is_simple(self) -> bool {
        !self.volatile && self.ordering.is_none()
    }
}

/// The keywords that qualify an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u32);

impl Flags {
    pub const NONE: Flags = Flags(0);
    pub const NUW: Flags = Flags(1);
    pub const NSW: Flags = Flags(1 << 1);
    pub const EXACT: Flags = Flags(1 << 2);
    pub const DISJOINT: Flags = Flags(1 << 3);
    pub const NNEG: Flags = Flags(1 << 4);
    pub const SAMESIGN: Flags = Flags(1 << 5);
    pub const NUSW: Flags = Flags(1 << 6);
    /// `inbounds` implies `nusw`, so it includes that bit.
    pub const INBOUNDS: Flags = Flags(3 << 6);
    pub const REASSOC: Flags = Flags(1 << 8);
    pub const NNAN: Flags = Flags(1 << 9);
    pub const NINF: Flags = Flags(1 << 10);
    pub const NSZ: Flags = Flags(1 << 11);
    pub const ARCP: Flags = Flags(1 << 12);
    pub const CONTRACT: Flags = Flags(1 << 13);
    pub const AFN: Flags = Flags(1 << 14);
    /// All seven fast-math flags, from `REASSOC` to `AFN`.
    pub const FAST: Flags = Flags(0x7f << 8);
    /// The `weak` of `cmpxchg`.
    pub const WEAK: Flags = Flags(1 << 15);
    /// This flag of `alloca` and the next mean nothing on a GPU.
    pub const INALLOCA: Flags = Flags(1 << 16);
    pub const SWIFTERROR: Flags = Flags(1 << 17);

    /// The keywords in the order in which they print. A keyword hides the later ones that it includes.
    #[rustfmt::skip]
    pub(crate) const KEYWORDS: [(&str, Flags); 19] = [
        ("inbounds", Flags::INBOUNDS), ("nusw", Flags::NUSW), ("nuw", Flags::NUW), ("nsw", Flags::NSW),
        ("exact", Flags::EXACT), ("disjoint", Flags::DISJOINT), ("nneg", Flags::NNEG), ("samesign", Flags::SAMESIGN),
        ("fast", Flags::FAST), ("reassoc", Flags::REASSOC), ("nnan", Flags::NNAN), ("ninf", Flags::NINF),
        ("nsz", Flags::NSZ), ("arcp", Flags::ARCP), ("contract", Flags::CONTRACT), ("afn", Flags::AFN),
        ("weak", Flags::WEAK), ("inalloca", Flags::INALLOCA), ("swifterror", Flags::SWIFTERROR),
    ];

    pub fn contains(self, other: Flags) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn without(self, other: Flags) -> Flags {
        Flags(self.0 & !other.0)
    }

    pub fn intersection(self, other: Flags) -> Flags {
        Flags(self.0 & other.0)
    }
}

impl BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

/// What an instruction does. Each variant lists its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `[left, right]`
    Binary(BinaryOp),
    /// `[value]`
    FNeg,
    /// `[value]`
    Cast(CastOp),
    /// `[left, right]`
    ICmp(IntPredicate),
    /// `[left, right]`
    FCmp(FloatPredicate),
    /// `[condition, if_true, if_false]`
    Select,
    /// `[value]`
    Freeze,
    /// One value for each incoming edge. The instruction's `blocks` has the edge's source at the same index.
    Phi,
    /// `[vector, index]`
    ExtractElement,
    /// `[vector, element, index]`
    InsertElement,
    /// `[first, second, mask]`; see [`Context::shuffle_mask`](super::Context::shuffle_mask).
    ShuffleVector,
    /// `[aggregate, indices...]`, the indices as `i32` constants.
    ExtractValue,
    /// `[aggregate, member, indices...]`, the indices as `i32` constants.
    InsertValue,
    /// `[pointer, indices...]`, stepping through the given type.
    GetElementPtr(Type),
    /// `[count]`
    Alloca(Type, Align),
    /// `[pointer]`
    Load(Access),
    /// `[value, pointer]`
    Store(Access),
    /// `[pointer, value]`
    AtomicRmw(RmwOp, Access),
    /// `[pointer, expected, new]`, with the ordering on failure.
    CmpXchg(Access, AtomicOrdering),
    /// No operands; the ordering and the scope.
    Fence(AtomicOrdering, Symbol),
    /// `[arguments..., bundle operands..., callee]`. The callee is a function, a pointer, inline assembly or an unknown
    /// intrinsic.
    Call(CallSite),
    /// `[arguments..., bundle operands...]`. The call needs no declaration, so a function pass can make one.
    Intrinsic(Intrinsic, CallSite),
    /// `[list]`
    VaArg,
    /// No operands; jumps to `blocks[0]`.
    Br,
    /// `[condition]`; to `blocks[0]` if it holds, else to `blocks[1]`.
    CondBr,
    /// `[value, cases...]`; `blocks` is the default, then each case's target.
    Switch,
    /// `[]` or `[value]`
    Ret,
    Unreachable,
}

impl Op {
    pub fn is_terminator(self) -> bool {
        matches!(self, Op::Br | Op::CondBr | Op::Switch | Op::Ret | Op::Unreachable)
    }

    /// The instruction's name in LLVM's text.
    pub fn keyword(self) -> &'static str {
        match self {
            Op::Binary(op) => op.keyword(),
            Op::Cast(op) => op.keyword(),
            Op::FNeg => "fneg",
            Op::ICmp(_) => "icmp",
            Op::FCmp(_) => "fcmp",
            Op::Select => "select",
            Op::Freeze => "freeze",
            Op::Phi => "phi",
            Op::ExtractElement => "extractelement",
            Op::InsertElement => "insertelement",
            Op::ShuffleVector => "shufflevector",
            Op::ExtractValue => "extractvalue",
            Op::InsertValue => "insertvalue",
            Op::GetElementPtr(_) => "getelementptr",
            Op::Alloca(..) => "alloca",
            Op::Load(_) => "load",
            Op::Store(_) => "store",
            Op::AtomicRmw(..) => "atomicrmw",
            Op::CmpXchg(..) => "cmpxchg",
            Op::Fence(..) => "fence",
            Op::Call(_) | Op::Intrinsic(..) => "call",
            Op::VaArg => "va_arg",
            Op::Br | Op::CondBr => "br",
            Op::Switch => "switch",
            Op::Ret => "ret",
            Op::Unreachable => "unreachable",
        }
    }
}

pub type Operands = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    /// The result's type; void if there is none.
    pub ty: Type,
    pub flags: Flags,
    pub operands: Operands,
    /// A terminator's successors, or a phi's incoming blocks.
    pub blocks: SmallVec<[Block; 4]>,
    /// The block that lists this instruction.
    pub parent: Block,
    pub name: LocalName,
    pub metadata: Attachments,
    pub position: Position,
}

impl Instruction {
    pub fn new(op: Op, ty: Type, operands: &[Value]) -> Instruction {
        Instruction {
            op,
            ty,
            flags: Flags::NONE,
            operands: SmallVec::from_slice(operands),
            blocks: SmallVec::new(),
            // This is a placeholder until the instruction is put in a block.
            parent: Block::from_u32(0),
            name: LocalName::NONE,
            metadata: Attachments::NONE,
            position: Position::NONE,
        }
    }

    pub fn intrinsic(&self) -> Option<Intrinsic> {
        if let Op::Intrinsic(intrinsic, _) = self.op { Some(intrinsic) } else { None }
    }

    /// The callee of an [`Op::Call`].
    pub fn callee(&self) -> Option<Value> {
        if let Op::Call(_) = self.op { self.operands.last().copied() } else { None }
    }

    /// The pointer operand and the [`Access`] of a load, store, `atomicrmw` or `cmpxchg`.
    pub fn memory_access(&self) -> Option<(Value, Access)> {
        match self.op {
            Op::Store(access) => Some((self.operands[1], access)),
            Op::Load(access) | Op::AtomicRmw(_, access) | Op::CmpXchg(access, _) => Some((self.operands[0], access)),
            _ => None,
        }
    }

    /// A phi's inputs, each with the predecessor that it comes from.
    pub fn incoming(&self) -> impl Iterator<Item = (Block, Value)> {
        self.blocks.iter().copied().zip(self.operands.iter().copied())
    }

    pub fn incoming_from(&self, predecessor: Block) -> Option<Value> {
        self.incoming().find(|&(block, _)| block == predecessor).map(|(_, value)| value)
    }

    pub fn add_incoming(&mut self, predecessor: Block, value: Value) {
        self.blocks.push(predecessor);
        self.operands.push(value);
    }

    /// Whether the instruction must stay even if nothing uses its result.
    pub fn has_side_effects(&self) -> bool {
        match self.op {
            Op::Load(access) => access.volatile || access.ordering > Some(AtomicOrdering::Unordered),
            Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) | Op::Fence(..) | Op::Call(_) | Op::VaArg => true,
            Op::Intrinsic(intrinsic, _) => {
                intrinsic.has(Properties::WRITES_MEMORY) || intrinsic.has(Properties::SIDE_EFFECTS)
            }
            op => op.is_terminator(),
        }
    }
}
