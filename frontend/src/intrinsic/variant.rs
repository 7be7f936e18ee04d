//! The intrinsics that are variants of a plain operation, whose name follows their prefix.

use VariantKind::*;

use super::Properties;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariantKind {
    /// Floating point that heeds the rounding mode. The operands are followed by metadata.
    Constrained,
    /// An operation on some of a vector's elements. The operands are followed by a mask and a length.
    Predicated,
    /// A buffer access of before LLVM 19, which is `raw` or `struct` according to its index.
    OldBuffer,
}

impl VariantKind {
    pub(super) fn prefix(self) -> &'static str {
        match self {
            Constrained => "experimental.constrained.",
            Predicated => "vp.",
            OldBuffer => "amdgcn.",
        }
    }
}

/// A row of the table, and one of the row's operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariantIntrinsic {
    row: u8,
    operation: u8,
}

impl VariantIntrinsic {
    pub(super) fn parse(name: &str) -> Option<VariantIntrinsic> {
        (0..).zip(ROWS).find_map(|(row, &(kind, operations, _))| {
            let wanted = name.strip_prefix(kind.prefix())?;
            let operation = operations.split(' ').position(|operation| operation == wanted)?;
            Some(VariantIntrinsic { row, operation: operation as u8 })
        })
    }

    pub fn kind(self) -> VariantKind {
        ROWS[usize::from(self.row)].0
    }

    /// The name of the plain instruction or intrinsic, such as `fadd`.
    pub fn operation(self) -> &'static str {
        ROWS[usize::from(self.row)].1.split(' ').nth(self.operation.into()).expect("the row has the operation")
    }

    pub(super) fn signature(self) -> &'static str {
        ROWS[usize::from(self.row)].2
    }

    pub(super) fn properties(self) -> Properties {
        match (self.kind(), self.operation()) {
            (Constrained, _) => Properties::SIDE_EFFECTS,
            (OldBuffer, _) => {
                Properties::READS_MEMORY.with(Properties::WRITES_MEMORY).with(Properties::SOURCE_OF_DIVERGENCE)
            }
            (_, "load" | "gather") => Properties::READS_MEMORY.with(Properties::SOURCE_OF_DIVERGENCE),
            (_, "store" | "scatter") => Properties::WRITES_MEMORY,
            _ => Properties::PURE,
        }
    }
}

/// Each row has a kind, the operations, and their signature in the notation of `ir/intrinsic_signature.rs`.
#[rustfmt::skip]
static ROWS: &[(VariantKind, &str, &str)] = &[
    (Constrained, "fadd fsub fmul fdiv frem pow maxnum minnum maximum minimum", "float0(float0 float0 metadata ...)"),
    (Constrained, "fma fmuladd", "float0(float0 float0 float0 metadata ...)"),
    (Constrained, "sqrt sin cos tan exp exp2 log log2 log10", "float0(float0 metadata ...)"),
    (Constrained, "rint nearbyint ceil floor round roundeven trunc", "float0(float0 metadata ...)"),
    (Constrained, "ldexp", "float0(float0 int1 metadata ...)"),
    (Constrained, "powi", "float0(float0 i32 metadata ...)"),
    (Constrained, "fptosi fptoui lround llround lrint llrint", "int0(float1 metadata ...)"),
    (Constrained, "sitofp uitofp", "float0(int1 metadata ...)"),
    (Constrained, "fptrunc fpext", "float0(float1 metadata ...)"),
    (Constrained, "fcmp fcmps", "bool0(float0 float0 metadata ...)"),
    (Predicated, "add sub mul sdiv udiv srem urem and or xor shl lshr ashr", "int0(int0 int0 bool0 i32)"),
    (Predicated, "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat", "int0(int0 int0 bool0 i32)"),
    (Predicated, "bswap bitreverse ctpop", "int0(int0 bool0 i32)"),
    (Predicated, "abs ctlz cttz", "int0(int0 #i1 bool0 i32)"),
    (Predicated, "fshl fshr", "int0(int0 int0 int0 bool0 i32)"),
    (Predicated, "fadd fsub fmul fdiv frem minnum maxnum minimum maximum copysign", "float0(float0 float0 bool0 i32)"),
    (Predicated, "fneg fabs sqrt ceil floor rint nearbyint round roundeven", "float0(float0 bool0 i32)"),
    (Predicated, "fma fmuladd", "float0(float0 float0 float0 bool0 i32)"),
    (Predicated, "trunc zext sext fptrunc fpext fptosi fptoui sitofp uitofp", "vector0(vector1 bool0 i32)"),
    (Predicated, "ptrtoint inttoptr", "vector0(vector1 bool0 i32)"),
    (Predicated, "icmp fcmp", "bool0(vector0 vector0 metadata bool0 i32)"),
    (Predicated, "select merge", "vector0(bool0 vector0 vector0 i32)"),
    (Predicated, "load gather", "vector0(ptr1 bool0 i32)"),
    (Predicated, "store scatter", "void(vector0 ptr1 bool0 i32)"),
    (Predicated, "reduce.add reduce.mul reduce.and reduce.or reduce.xor", "element0(element0 vector0 bool0 i32)"),
    (Predicated, "reduce.smin reduce.smax reduce.umin reduce.umax", "element0(element0 vector0 bool0 i32)"),
    (Predicated, "reduce.fadd reduce.fmul reduce.fmin reduce.fmax", "element0(element0 vector0 bool0 i32)"),
    (Predicated, "reduce.fminimum reduce.fmaximum", "element0(element0 vector0 bool0 i32)"),
    (OldBuffer, "buffer.load buffer.load.format", "any0(v4i32 i32 i32 #i1 #i1)"),
    (OldBuffer, "buffer.store buffer.store.format", "void(any0 v4i32 i32 i32 #i1 #i1)"),
    (OldBuffer, "buffer.atomic.swap buffer.atomic.add buffer.atomic.sub buffer.atomic.fadd", "any0(any0 v4i32 i32 i32 #i1)"),
    (OldBuffer, "buffer.atomic.smin buffer.atomic.umin buffer.atomic.smax", "any0(any0 v4i32 i32 i32 #i1)"),
    (OldBuffer, "buffer.atomic.umax buffer.atomic.and buffer.atomic.or buffer.atomic.xor", "any0(any0 v4i32 i32 i32 #i1)"),
    (OldBuffer, "buffer.atomic.cmpswap", "i32(i32 i32 v4i32 i32 i32 #i1)"),
    (OldBuffer, "tbuffer.load", "any0(v4i32 i32 i32 i32 #i32 #i32 #i32 #i1 #i1)"),
    (OldBuffer, "tbuffer.store", "void(any0 v4i32 i32 i32 i32 #i32 #i32 #i32 #i1 #i1)"),
];
