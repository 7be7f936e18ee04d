//! The instruction table's names for operands.
//!
//! The prefix gives the class: `V_` a VGPR, `S_` a scalar register, `SC_` a scalar register or a constant, `A_` an AGPR,
//! `M_` a matrix operand and `C_` an accumulator. A name with no prefix takes any source, but for `MASK`, which is a
//! lane mask in SGPRs, and the `LITERAL_` names. `PK_` means packed. The width of `V_ANY`, `V_ADDRESS`, `V_RETURN_ANY`
//! and `M_FORMAT` follows from the rest of the instruction.

use crate::opcode_info::{OperandClass, OperandInfo, ValueType};

/// Declares operands as `NAME = class dwords type`. The leading flag says whether they may be `Operand::Off`. A width
/// of 0 means that the rest of the instruction decides it.
macro_rules! operands {
    ($optional:literal: $($name:ident = $class:ident $dwords:literal $type:ident),* $(,)?) => {$(
        pub(super) const $name: OperandInfo = OperandInfo {
            class: OperandClass::$class,
            dwords: $dwords,
            value_type: ValueType::$type,
            optional: $optional,
        };
    )*};
}

operands! { false:
    B16 = Source 1 B16, F16 = Source 1 F16, PK_B16 = Source 1 PackedB16, PK_F16 = Source 1 PackedF16,
    B32 = Source 1 B32, F32 = Source 1 F32, B64 = Source 2 B64, I64 = Source 2 I64, F64 = Source 2 F64,
    V_B16 = Vgpr 1 B16, V_F16 = Vgpr 1 F16, V_PK_B16 = Vgpr 1 PackedB16, V_PK_F16 = Vgpr 1 PackedF16,
    V_B32 = Vgpr 1 B32, V_F32 = Vgpr 1 F32, V_B64 = Vgpr 2 B64, V_I64 = Vgpr 2 I64, V_F64 = Vgpr 2 F64,
    V_B96 = Vgpr 3 B32, V_B128 = Vgpr 4 B32, V_ANY = Vgpr 0 B32,
    S_B32 = Sgpr 1 B32, S_B64 = Sgpr 2 B64, S_B128 = Sgpr 4 B32, S_B256 = Sgpr 8 B32, S_B512 = Sgpr 16 B32,
    SC_B32 = ScalarSource 1 B32, SC_B64 = ScalarSource 2 B64, SC_I64 = ScalarSource 2 I64,
    LITERAL_B32 = Literal 1 B32, LITERAL_F16 = Literal 1 F16, LITERAL_F32 = Literal 1 F32,
    LITERAL_F64 = Literal 2 F64,
    MASK = Sgpr 2 LaneMask,
    BF16 = Source 1 Bf16, PK_BF16 = Source 1 PackedBf16, PK_B32 = Source 2 PackedB32, PK_F32 = Source 2 PackedF32,
    V_PK_BF16 = Vgpr 1 PackedBf16, V_PK_B32 = Vgpr 2 PackedB32, V_PK_F32 = Vgpr 2 PackedF32,
    V_B192 = Vgpr 6 B32, V_B320 = Vgpr 10 B32, V_B512 = Vgpr 16 B32, V_B1024 = Vgpr 32 B32, A_B32 = Agpr 1 B32,
    M_B32 = Vector 1 B32, M_B64 = Vector 2 B32, M_B128 = Vector 4 B32, M_B256 = Vector 8 B32,
    M_B512 = Vector 16 B32, M_B1024 = Vector 32 B32, M_FORMAT = Vector 0 B32,
    C_F32X4 = Accumulator 4 F32, C_F32X16 = Accumulator 16 F32, C_F32X32 = Accumulator 32 F32,
    C_B32X4 = Accumulator 4 B32, C_B32X16 = Accumulator 16 B32, C_B32X32 = Accumulator 32 B32,
    C_F64X1 = Accumulator 2 F64, C_F64X4 = Accumulator 8 F64,
    S_F16 = Sgpr 1 F16, S_F32 = Sgpr 1 F32, S_B96 = Sgpr 3 B32, SC_B16 = ScalarSource 1 B16,
    SC_F16 = ScalarSource 1 F16, SC_F32 = ScalarSource 1 F32,
    V_BF16 = Vgpr 1 Bf16, V_B256 = Vgpr 8 B32, V_F16X8 = Vgpr 4 PackedF16, V_F16X16 = Vgpr 8 PackedF16,
    V_BF16X8 = Vgpr 4 PackedBf16, V_BF16X16 = Vgpr 8 PackedBf16, C_F32X8 = Accumulator 8 F32,
    C_B32X8 = Accumulator 8 B32, C_F16X8 = Accumulator 4 PackedF16, C_BF16X8 = Accumulator 4 PackedBf16,
    V_F32X2 = Vgpr 2 F32, V_F16X32 = Vgpr 16 PackedF16, V_BF16X32 = Vgpr 16 PackedBf16,
}
// These operands may be absent: the parts of an address or of a tensor descriptor, and the old value that an atomic returns.
operands! { true:
    V_ADDRESS = Vgpr 0 B32, S_BASE32 = Sgpr 1 B32, S_BASE64 = Sgpr 2 B64, S_OFFSET = Sgpr 1 B32,
    V_RETURN32 = Vgpr 1 B32, V_RETURN64 = Vgpr 2 B64, V_RETURN_ANY = Vgpr 0 B32,
    S_RETURN32 = Sgpr 1 B32, S_RETURN64 = Sgpr 2 B64, S_GROUP = Sgpr 4 B32,
}
