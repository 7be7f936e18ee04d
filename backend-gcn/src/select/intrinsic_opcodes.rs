//! The tables of the intrinsics that are one instruction each. A table gives an opcode whether or not the processor has
//! it.

use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::intrinsic::MachineIntrinsic;
use wavesmith_isa::Opcode::{self, *};

/// The opcodes for a first operand of type `half`, `float` and `double`, of an intrinsic that also takes vectors.
pub(super) fn float_opcodes(intrinsic: Intrinsic) -> Option<[Option<Opcode>; 3]> {
    let all = |half, float, double| Some([Some(half), Some(float), Some(double)]);
    let no_double = |half, float| Some([Some(half), Some(float), None]);
    match intrinsic {
        Floor => all(VFloorF16, VFloorF32, VFloorF64),
        Ceil => all(VCeilF16, VCeilF32, VCeilF64),
        Trunc => all(VTruncF16, VTruncF32, VTruncF64),
        Rint | Nearbyint | Roundeven => all(VRndneF16, VRndneF32, VRndneF64),
        IsFpclass | AmdgcnClass => all(VCmpClassF16, VCmpClassF32, VCmpClassF64),
        AmdgcnRcp => all(VRcpF16, VRcpF32, VRcpF64),
        AmdgcnRsq => all(VRsqF16, VRsqF32, VRsqF64),
        AmdgcnSqrt => all(VSqrtF16, VSqrtF32, VSqrtF64),
        AmdgcnFract => all(VFractF16, VFractF32, VFractF64),
        AmdgcnFrexpMant => all(VFrexpMantF16, VFrexpMantF32, VFrexpMantF64),
        AmdgcnFrexpExp => all(VFrexpExpI16F16, VFrexpExpI32F32, VFrexpExpI32F64),
        AmdgcnDivFixup => all(VDivFixupF16, VDivFixupF32, VDivFixupF64),
        AmdgcnExp2 => no_double(VExpF16, VExpF32),
        AmdgcnLog => no_double(VLogF16, VLogF32),
        AmdgcnSin => no_double(VSinF16, VSinF32),
        AmdgcnCos => no_double(VCosF16, VCosF32),
        AmdgcnFmed3 => no_double(VMed3F16, VMed3F32),
        AmdgcnFmadFtz => no_double(VMadLegacyF16, VMadF32),
        AmdgcnLogClamp => Some([None, Some(VLogClampF32), None]),
        AmdgcnTrigPreop => Some([None, None, Some(VTrigPreopF64)]),
        _ => None,
    }
}

/// The opcode of an intrinsic whose operands are the instruction's sources, and whose result is the instruction's.
pub(super) fn valu_opcode(intrinsic: Intrinsic) -> Option<Opcode> {
    Some(match intrinsic {
        AmdgcnMbcntLo => VMbcntLoU32B32,
        AmdgcnMbcntHi => VMbcntHiU32B32,
        AmdgcnFmulLegacy => VMulLegacyF32,
        AmdgcnFmaLegacy => VFmaLegacyF32,
        AmdgcnRcpLegacy => VRcpLegacyF32,
        AmdgcnRsqLegacy => VRsqLegacyF32,
        AmdgcnCubeid => VCubeidF32,
        AmdgcnCubema => VCubemaF32,
        AmdgcnCubesc => VCubescF32,
        AmdgcnCubetc => VCubetcF32,
        AmdgcnCvtPkrtz => VCvtPkrtzF16F32,
        AmdgcnCvtPknormI16 => VCvtPknormI16F32,
        AmdgcnCvtPknormU16 => VCvtPknormU16F32,
        AmdgcnCvtPkI16 => VCvtPkI16I32,
        AmdgcnCvtPkU16 => VCvtPkU16U32,
        AmdgcnCvtPkU8F32 => VCvtPkU8F32,
        AmdgcnCvtOffF32I4 => VCvtOffF32I4,
        AmdgcnUbfe => VBfeU32,
        AmdgcnSbfe => VBfeI32,
        AmdgcnSffbh => VFfbhI32,
        AmdgcnMulI24 => VMulI32I24,
        AmdgcnMulU24 => VMulU32U24,
        AmdgcnMulhiI24 => VMulHiI32I24,
        AmdgcnMulhiU24 => VMulHiU32U24,
        AmdgcnAlignbyte => VAlignbyteB32,
        AmdgcnPerm => VPermB32,
        AmdgcnLerp => VLerpU8,
        AmdgcnSadU8 => VSadU8,
        AmdgcnSadHiU8 => VSadHiU8,
        AmdgcnSadU16 => VSadU16,
        AmdgcnMsadU8 => VMsadU8,
        AmdgcnQsadPkU16U8 => VQsadPkU16U8,
        AmdgcnMqsadPkU16U8 => VMqsadPkU16U8,
        _ => return None,
    })
}

/// The opcode of a dot product with a 32-bit accumulator, whose last operand says whether to clamp.
pub(super) fn dot_product_opcode(intrinsic: Intrinsic) -> Option<Opcode> {
    Some(match intrinsic {
        AmdgcnFdot2 => VDot2F32F16,
        AmdgcnFdot2F32Bf16 | AmdgcnFdot2cF32Bf16 => VDot2F32Bf16,
        AmdgcnSdot2 => VDot2I32I16,
        AmdgcnUdot2 => VDot2U32U16,
        AmdgcnSdot4 => VDot4I32I8,
        AmdgcnUdot4 => VDot4U32U8,
        AmdgcnSdot8 => VDot8I32I4,
        AmdgcnUdot8 => VDot8U32U4,
        AmdgcnSudot4 => VDot4I32Iu8,
        AmdgcnSudot8 => VDot8I32Iu4,
        _ => return None,
    })
}

/// The opcode of an intrinsic that controls the wave or reads its state. Its first operand, if it has one, is the
/// instruction's immediate, and any second is a scalar value.
pub(super) fn wave_control_opcode(intrinsic: Intrinsic) -> Option<Opcode> {
    Some(match intrinsic {
        AmdgcnSWaitcnt => SWaitcnt,
        AmdgcnSWaitLoadcnt => SWaitLoadcnt,
        AmdgcnSWaitStorecnt => SWaitStorecnt,
        AmdgcnSWaitSamplecnt => SWaitSamplecnt,
        AmdgcnSWaitBvhcnt => SWaitBvhcnt,
        AmdgcnSWaitExpcnt => SWaitExpcnt,
        AmdgcnSWaitDscnt => SWaitDscnt,
        AmdgcnSWaitKmcnt => SWaitKmcnt,
        AmdgcnSSleep => SSleep,
        AmdgcnSTtracedataImm => STtracedataImm,
        AmdgcnSGetWaveidInWorkgroup => SGetWaveidInWorkgroup,
        AmdgcnSSethalt => SSethalt,
        AmdgcnSIncperflevel => SIncperflevel,
        AmdgcnSDecperflevel => SDecperflevel,
        AmdgcnSNop => SNop,
        AmdgcnSSetprio => SSetprio,
        AmdgcnSSendmsg => SSendmsg,
        AmdgcnSSendmsghalt => SSendmsghalt,
        AmdgcnSSetreg => SSetregB32,
        AmdgcnSGetreg => SGetregB32,
        AmdgcnSGetpc => SGetpcB64,
        AmdgcnSMemtime | Readcyclecounter => SMemtime,
        AmdgcnSMemrealtime | Readsteadycounter => SMemrealtime,
        AmdgcnSDcacheInv => SDcacheInv,
        AmdgcnSDcacheInvVol => SDcacheInvVol,
        AmdgcnSDcacheWb => SDcacheWb,
        AmdgcnSDcacheWbVol => SDcacheWbVol,
        AmdgcnBufferWbinvl1 => BufferWbinvl1,
        AmdgcnBufferWbinvl1Vol => BufferWbinvl1Vol,
        AmdgcnBufferWbinvl1Sc => BufferWbinvl1Sc,
        _ => return None,
    })
}

/// The opcode of a global wave sync (GWS) intrinsic.
pub(super) fn global_wave_sync_opcode(intrinsic: Intrinsic) -> Option<Opcode> {
    Some(match intrinsic {
        AmdgcnDsGwsInit => DsGwsInit,
        AmdgcnDsGwsBarrier => DsGwsBarrier,
        AmdgcnDsGwsSemaBr => DsGwsSemaBr,
        AmdgcnDsGwsSemaV => DsGwsSemaV,
        AmdgcnDsGwsSemaP => DsGwsSemaP,
        AmdgcnDsGwsSemaReleaseAll => DsGwsSemaReleaseAll,
        _ => return None,
    })
}

/// The opcode of a load that transposes a matrix.
pub(super) fn transposing_load_opcode(intrinsic: Intrinsic) -> Option<Opcode> {
    Some(match intrinsic {
        AmdgcnDsReadTr4B64 => DsReadB64TrB4,
        AmdgcnDsReadTr6B96 => DsReadB96TrB6,
        AmdgcnDsReadTr8B64 => DsReadB64TrB8,
        AmdgcnDsReadTr16B64 => DsReadB64TrB16,
        AmdgcnGlobalLoadTrB64 => GlobalLoadTrB64,
        AmdgcnGlobalLoadTrB128 => GlobalLoadTrB128,
        _ => return None,
    })
}

/// The opcode of a matrix or conversion intrinsic.
pub(super) fn machine_opcode(intrinsic: MachineIntrinsic) -> Opcode {
    match intrinsic.name() {
        "mfma.f32.16x16x16bf16.1k" => VMfmaF32M16K16Bf16,
        "mfma.f32.16x16x16f16" => VMfmaF32M16K16F16,
        "mfma.f32.16x16x1f32" => VMfmaF32M16K1B4F32,
        "mfma.f32.16x16x2bf16" => VMfmaF32M16K2B4Bf16,
        "mfma.f32.16x16x32.bf16" => VMfmaF32M16K32Bf16,
        "mfma.f32.16x16x32.bf8.bf8" => VMfmaF32M16K32Bf8Bf8,
        "mfma.f32.16x16x32.bf8.fp8" => VMfmaF32M16K32Bf8Fp8,
        "mfma.f32.16x16x32.f16" => VMfmaF32M16K32F16,
        "mfma.f32.16x16x32.fp8.bf8" => VMfmaF32M16K32Fp8Bf8,
        "mfma.f32.16x16x32.fp8.fp8" => VMfmaF32M16K32Fp8Fp8,
        "mfma.f32.16x16x4bf16.1k" => VMfmaF32M16K4B4Bf16,
        "mfma.f32.16x16x4f16" => VMfmaF32M16K4B4F16,
        "mfma.f32.16x16x4f32" => VMfmaF32M16K4F32,
        "mfma.f32.16x16x8.xf32" => VMfmaF32M16K8Xf32,
        "mfma.f32.16x16x8bf16" => VMfmaF32M16K8Bf16,
        "mfma.f32.32x32x16.bf16" => VMfmaF32M32K16Bf16,
        "mfma.f32.32x32x16.bf8.bf8" => VMfmaF32M32K16Bf8Bf8,
        "mfma.f32.32x32x16.bf8.fp8" => VMfmaF32M32K16Bf8Fp8,
        "mfma.f32.32x32x16.f16" => VMfmaF32M32K16F16,
        "mfma.f32.32x32x16.fp8.bf8" => VMfmaF32M32K16Fp8Bf8,
        "mfma.f32.32x32x16.fp8.fp8" => VMfmaF32M32K16Fp8Fp8,
        "mfma.f32.32x32x1f32" => VMfmaF32M32K1B2F32,
        "mfma.f32.32x32x2bf16" => VMfmaF32M32K2B2Bf16,
        "mfma.f32.32x32x2f32" => VMfmaF32M32K2F32,
        "mfma.f32.32x32x4.xf32" => VMfmaF32M32K4Xf32,
        "mfma.f32.32x32x4bf16" => VMfmaF32M32K4Bf16,
        "mfma.f32.32x32x4bf16.1k" => VMfmaF32M32K4B2Bf16,
        "mfma.f32.32x32x4f16" => VMfmaF32M32K4B2F16,
        "mfma.f32.32x32x8bf16.1k" => VMfmaF32M32K8Bf16,
        "mfma.f32.32x32x8f16" => VMfmaF32M32K8F16,
        "mfma.f32.4x4x1f32" => VMfmaF32M4K1B16F32,
        "mfma.f32.4x4x2bf16" => VMfmaF32M4K2B16Bf16,
        "mfma.f32.4x4x4bf16.1k" => VMfmaF32M4K4B16Bf16,
        "mfma.f32.4x4x4f16" => VMfmaF32M4K4B16F16,
        "mfma.f64.16x16x4f64" => VMfmaF64M16K4F64,
        "mfma.f64.4x4x4f64" => VMfmaF64M4K4B4F64,
        "mfma.i32.16x16x16i8" => VMfmaI32M16K16I8,
        "mfma.i32.16x16x32.i8" => VMfmaI32M16K32I8,
        "mfma.i32.16x16x4i8" => VMfmaI32M16K4B4I8,
        "mfma.i32.16x16x64.i8" => VMfmaI32M16K64I8,
        "mfma.i32.32x32x16.i8" => VMfmaI32M32K16I8,
        "mfma.i32.32x32x32.i8" => VMfmaI32M32K32I8,
        "mfma.i32.32x32x4i8" => VMfmaI32M32K4B2I8,
        "mfma.i32.32x32x8i8" => VMfmaI32M32K8I8,
        "mfma.i32.4x4x4i8" => VMfmaI32M4K4B16I8,
        "smfmac.f32.16x16x128.bf8.bf8" => VSmfmacF32M16K128Bf8Bf8,
        "smfmac.f32.16x16x128.bf8.fp8" => VSmfmacF32M16K128Bf8Fp8,
        "smfmac.f32.16x16x128.fp8.bf8" => VSmfmacF32M16K128Fp8Bf8,
        "smfmac.f32.16x16x128.fp8.fp8" => VSmfmacF32M16K128Fp8Fp8,
        "smfmac.f32.16x16x32.bf16" => VSmfmacF32M16K32Bf16,
        "smfmac.f32.16x16x32.f16" => VSmfmacF32M16K32F16,
        "smfmac.f32.16x16x64.bf16" => VSmfmacF32M16K64Bf16,
        "smfmac.f32.16x16x64.bf8.bf8" => VSmfmacF32M16K64Bf8Bf8,
        "smfmac.f32.16x16x64.bf8.fp8" => VSmfmacF32M16K64Bf8Fp8,
        "smfmac.f32.16x16x64.f16" => VSmfmacF32M16K64F16,
        "smfmac.f32.16x16x64.fp8.bf8" => VSmfmacF32M16K64Fp8Bf8,
        "smfmac.f32.16x16x64.fp8.fp8" => VSmfmacF32M16K64Fp8Fp8,
        "smfmac.f32.32x32x16.bf16" => VSmfmacF32M32K16Bf16,
        "smfmac.f32.32x32x16.f16" => VSmfmacF32M32K16F16,
        "smfmac.f32.32x32x32.bf16" => VSmfmacF32M32K32Bf16,
        "smfmac.f32.32x32x32.bf8.bf8" => VSmfmacF32M32K32Bf8Bf8,
        "smfmac.f32.32x32x32.bf8.fp8" => VSmfmacF32M32K32Bf8Fp8,
        "smfmac.f32.32x32x32.f16" => VSmfmacF32M32K32F16,
        "smfmac.f32.32x32x32.fp8.bf8" => VSmfmacF32M32K32Fp8Bf8,
        "smfmac.f32.32x32x32.fp8.fp8" => VSmfmacF32M32K32Fp8Fp8,
        "smfmac.f32.32x32x64.bf8.bf8" => VSmfmacF32M32K64Bf8Bf8,
        "smfmac.f32.32x32x64.bf8.fp8" => VSmfmacF32M32K64Bf8Fp8,
        "smfmac.f32.32x32x64.fp8.bf8" => VSmfmacF32M32K64Fp8Bf8,
        "smfmac.f32.32x32x64.fp8.fp8" => VSmfmacF32M32K64Fp8Fp8,
        "smfmac.i32.16x16x128.i8" => VSmfmacI32M16K128I8,
        "smfmac.i32.16x16x64.i8" => VSmfmacI32M16K64I8,
        "smfmac.i32.32x32x32.i8" => VSmfmacI32M32K32I8,
        "smfmac.i32.32x32x64.i8" => VSmfmacI32M32K64I8,
        "mfma.scale.f32.16x16x128.f8f6f4" => VMfmaScaleF32M16K128F8f6f4,
        "mfma.scale.f32.32x32x64.f8f6f4" => VMfmaScaleF32M32K64F8f6f4,
        "wmma.f32.16x16x16.bf16" => VWmmaF32M16K16Bf16,
        "wmma.f32.16x16x16.f16" => VWmmaF32M16K16F16,
        "wmma.f32.16x16x16.bf8.bf8" => VWmmaF32M16K16Bf8Bf8,
        "wmma.f32.16x16x16.bf8.fp8" => VWmmaF32M16K16Bf8Fp8,
        "wmma.f32.16x16x16.fp8.bf8" => VWmmaF32M16K16Fp8Bf8,
        "wmma.f32.16x16x16.fp8.fp8" => VWmmaF32M16K16Fp8Fp8,
        "wmma.bf16.16x16x16.bf16" => VWmmaBf16M16K16Bf16,
        "wmma.bf16.16x16x16.bf16.tied" => VWmmaBf16M16K16Bf16,
        "wmma.f16.16x16x16.f16" => VWmmaF16M16K16F16,
        "wmma.f16.16x16x16.f16.tied" => VWmmaF16M16K16F16,
        "wmma.i32.16x16x16.iu4" => VWmmaI32M16K16Iu4,
        "wmma.i32.16x16x16.iu8" => VWmmaI32M16K16Iu8,
        "wmma.i32.16x16x32.iu4" => VWmmaI32M16K32Iu4,
        "swmmac.bf16.16x16x32.bf16" => VSwmmacBf16M16K32Bf16,
        "swmmac.f16.16x16x32.f16" => VSwmmacF16M16K32F16,
        "swmmac.f32.16x16x32.bf16" => VSwmmacF32M16K32Bf16,
        "swmmac.f32.16x16x32.f16" => VSwmmacF32M16K32F16,
        "swmmac.f32.16x16x32.bf8.bf8" => VSwmmacF32M16K32Bf8Bf8,
        "swmmac.f32.16x16x32.bf8.fp8" => VSwmmacF32M16K32Bf8Fp8,
        "swmmac.f32.16x16x32.fp8.bf8" => VSwmmacF32M16K32Fp8Bf8,
        "swmmac.f32.16x16x32.fp8.fp8" => VSwmmacF32M16K32Fp8Fp8,
        "swmmac.i32.16x16x32.iu4" => VSwmmacI32M16K32Iu4,
        "swmmac.i32.16x16x32.iu8" => VSwmmacI32M16K32Iu8,
        "swmmac.i32.16x16x64.iu4" => VSwmmacI32M16K64Iu4,
        "ashr.pk.i8.i32" => VAshrPkI8I32,
        "ashr.pk.u8.i32" => VAshrPkU8I32,
        "cvt.f32.bf8" => VCvtF32Bf8,
        "cvt.f32.fp8" => VCvtF32Fp8,
        "cvt.pk.bf8.f32" => VCvtPkBf8F32,
        "cvt.pk.f32.bf8" => VCvtPkF32Bf8,
        "cvt.pk.f32.fp8" => VCvtPkF32Fp8,
        "cvt.pk.fp8.f32" => VCvtPkFp8F32,
        "cvt.scalef32.2xpk16.bf6.f32" => VCvtScalef322xpk16Bf6F32,
        "cvt.scalef32.2xpk16.fp6.f32" => VCvtScalef322xpk16Fp6F32,
        "cvt.scalef32.f16.bf8" => VCvtScalef32F16Bf8,
        "cvt.scalef32.f16.fp8" => VCvtScalef32F16Fp8,
        "cvt.scalef32.f32.bf8" => VCvtScalef32F32Bf8,
        "cvt.scalef32.f32.fp8" => VCvtScalef32F32Fp8,
        "cvt.scalef32.pk.bf16.bf8" => VCvtScalef32PkBf16Bf8,
        "cvt.scalef32.pk.bf16.fp4" => VCvtScalef32PkBf16Fp4,
        "cvt.scalef32.pk.bf16.fp8" => VCvtScalef32PkBf16Fp8,
        "cvt.scalef32.pk.bf8.bf16" => VCvtScalef32PkBf8Bf16,
        "cvt.scalef32.pk.bf8.f16" => VCvtScalef32PkBf8F16,
        "cvt.scalef32.pk.bf8.f32" => VCvtScalef32PkBf8F32,
        "cvt.scalef32.pk.f16.bf8" => VCvtScalef32PkF16Bf8,
        "cvt.scalef32.pk.f16.fp4" => VCvtScalef32PkF16Fp4,
        "cvt.scalef32.pk.f16.fp8" => VCvtScalef32PkF16Fp8,
        "cvt.scalef32.pk.f32.bf8" => VCvtScalef32PkF32Bf8,
        "cvt.scalef32.pk.f32.fp4" => VCvtScalef32PkF32Fp4,
        "cvt.scalef32.pk.f32.fp8" => VCvtScalef32PkF32Fp8,
        "cvt.scalef32.pk.fp4.bf16" => VCvtScalef32PkFp4Bf16,
        "cvt.scalef32.pk.fp4.f16" => VCvtScalef32PkFp4F16,
        "cvt.scalef32.pk.fp4.f32" => VCvtScalef32PkFp4F32,
        "cvt.scalef32.pk.fp8.bf16" => VCvtScalef32PkFp8Bf16,
        "cvt.scalef32.pk.fp8.f16" => VCvtScalef32PkFp8F16,
        "cvt.scalef32.pk.fp8.f32" => VCvtScalef32PkFp8F32,
        "cvt.scalef32.pk32.bf16.bf6" => VCvtScalef32Pk32Bf16Bf6,
        "cvt.scalef32.pk32.bf16.fp6" => VCvtScalef32Pk32Bf16Fp6,
        "cvt.scalef32.pk32.bf6.bf16" => VCvtScalef32Pk32Bf6Bf16,
        "cvt.scalef32.pk32.bf6.f16" => VCvtScalef32Pk32Bf6F16,
        "cvt.scalef32.pk32.f16.bf6" => VCvtScalef32Pk32F16Bf6,
        "cvt.scalef32.pk32.f16.fp6" => VCvtScalef32Pk32F16Fp6,
        "cvt.scalef32.pk32.f32.bf6" => VCvtScalef32Pk32F32Bf6,
        "cvt.scalef32.pk32.f32.fp6" => VCvtScalef32Pk32F32Fp6,
        "cvt.scalef32.pk32.fp6.bf16" => VCvtScalef32Pk32Fp6Bf16,
        "cvt.scalef32.pk32.fp6.f16" => VCvtScalef32Pk32Fp6F16,
        "cvt.scalef32.sr.bf8.bf16" => VCvtScalef32SrBf8Bf16,
        "cvt.scalef32.sr.bf8.f16" => VCvtScalef32SrBf8F16,
        "cvt.scalef32.sr.bf8.f32" => VCvtScalef32SrBf8F32,
        "cvt.scalef32.sr.fp8.bf16" => VCvtScalef32SrFp8Bf16,
        "cvt.scalef32.sr.fp8.f16" => VCvtScalef32SrFp8F16,
        "cvt.scalef32.sr.fp8.f32" => VCvtScalef32SrFp8F32,
        "cvt.scalef32.sr.pk.fp4.bf16" => VCvtScalef32SrPkFp4Bf16,
        "cvt.scalef32.sr.pk.fp4.f16" => VCvtScalef32SrPkFp4F16,
        "cvt.scalef32.sr.pk.fp4.f32" => VCvtScalef32SrPkFp4F32,
        "cvt.scalef32.sr.pk32.bf6.bf16" => VCvtScalef32SrPk32Bf6Bf16,
        "cvt.scalef32.sr.pk32.bf6.f16" => VCvtScalef32SrPk32Bf6F16,
        "cvt.scalef32.sr.pk32.bf6.f32" => VCvtScalef32SrPk32Bf6F32,
        "cvt.scalef32.sr.pk32.fp6.bf16" => VCvtScalef32SrPk32Fp6Bf16,
        "cvt.scalef32.sr.pk32.fp6.f16" => VCvtScalef32SrPk32Fp6F16,
        "cvt.scalef32.sr.pk32.fp6.f32" => VCvtScalef32SrPk32Fp6F32,
        "cvt.sr.bf16.f32" => VCvtSrBf16F32,
        "cvt.sr.bf8.f32" => VCvtSrBf8F32,
        "cvt.sr.f16.f32" => VCvtSrF16F32,
        "cvt.sr.fp8.f32" => VCvtSrFp8F32,
        "dot4.f32.bf8.bf8" => VDot4F32Bf8Bf8,
        "dot4.f32.bf8.fp8" => VDot4F32Bf8Fp8,
        "dot4.f32.fp8.bf8" => VDot4F32Fp8Bf8,
        "dot4.f32.fp8.fp8" => VDot4F32Fp8Fp8,
        "prng.b32" => VPrngB32,
        name => unreachable!("the intrinsic {name} has no opcode"),
    }
}

#[cfg(test)]
mod tests {
    use wavesmith_frontend::intrinsic::MachineKind;
    use wavesmith_isa::Flags;

    use super::*;

    #[test]
    fn each_wmma_and_conversion_has_the_opcode_of_its_name() {
        let has_mnemonic = |kind| matches!(kind, MachineKind::WaveMatrix | MachineKind::Conversion);
        for intrinsic in MachineIntrinsic::all().filter(|intrinsic| has_mnemonic(intrinsic.kind())) {
            let mnemonic = format!("v_{}", intrinsic.name().trim_end_matches(".tied").replace('.', "_"));
            assert_eq!(machine_opcode(intrinsic).info().mnemonic, mnemonic);
        }
    }

    /// The mnemonics of these instructions differ between processors, so their shapes are compared.
    #[test]
    fn each_mfma_has_an_opcode_of_its_own_with_the_shape_in_its_name() {
        let mut seen = Vec::new();
        for intrinsic in MachineIntrinsic::all().filter(|intrinsic| intrinsic.name().contains("mfma")) {
            let (name, opcode) = (intrinsic.name(), machine_opcode(intrinsic));
            let shape = opcode.matrix_shape().unwrap();
            let (_, types) = name.split_once(&format!(".{0}x{0}x{1}", shape.size, shape.depth)).expect(name);
            let types: Vec<&str> = types.split('.').filter(|word| !["", "1k"].contains(word)).collect();
            let elements =
                [shape.a, shape.b].map(|each| format!("{each:?}").to_lowercase().replace("chosen", "f8f6f4"));
            assert_eq!([types[0], types[types.len() - 1]], elements, "{name}");
            assert_eq!(opcode.is_sparse_matrix(), intrinsic.kind() == MachineKind::SparseMatrix, "{name}");
            assert_eq!(opcode.has(Flags::SCALED), intrinsic.kind() == MachineKind::ScaledMatrix, "{name}");
            assert!(!seen.contains(&opcode), "{name}");
            seen.push(opcode);
        }
    }
}
