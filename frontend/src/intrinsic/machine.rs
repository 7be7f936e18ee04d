//! The matrix and conversion intrinsics. Each stands for the machine instruction of the same name, so selection needs
//! no variant to match on, and they are rows of a table of their own.

use MachineKind::*;

use super::Properties;

/// The shape of an intrinsic's arguments. A matrix intrinsic computes `A * B + C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachineKind {
    /// Arguments: A, B, C, `cbsz`, `abid`, `blgp`.
    Matrix,
    /// Arguments: A, B, C, the indices of A's elements, `cbsz`, `abid`.
    SparseMatrix,
    /// Arguments: A, B, C, the formats of A and B, and then for each of A and B a byte index and the dword of scales
    /// that it picks from.
    ScaledMatrix,
    /// WMMA. Arguments: A, B, C, and if A is sparse the indices of its elements. An integer A or B follows a flag that
    /// says whether it is signed. A last flag clamps integer results, or picks the half of each dword for 16-bit
    /// results.
    WaveMatrix,
    /// WMMA of CDNA 5. Arguments: A, B and C, then the indices of a sparse A, or for each of A and B the row, the format
    /// and the value of its scales. A factor may follow a constant that gives its sign or its format, and C one that
    /// gives its `neg` and `abs`. Last may come two flags that say that A and B are reused, and one that clamps.
    ModifiedWaveMatrix,
    /// A conversion, whose constant arguments choose the parts of registers that are read and written.
    /// The dot products of 8-bit floats, `ashr.pk`, `prng` and the sums with a minimum or maximum count as conversions too.
    Conversion,
}

/// A matrix or conversion intrinsic, as its index in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MachineIntrinsic(u16);

impl MachineIntrinsic {
    pub fn all() -> impl Iterator<Item = MachineIntrinsic> {
        (0..ROWS.len() as u16).map(MachineIntrinsic)
    }

    pub fn kind(self) -> MachineKind {
        ROWS[usize::from(self.0)].0
    }

    /// The name after `llvm.amdgcn.`.
    pub fn name(self) -> &'static str {
        ROWS[usize::from(self.0)].1
    }

    pub fn signature(self) -> &'static str {
        ROWS[usize::from(self.0)].2
    }

    /// Which argument of a matrix intrinsic is C, in a call with so many arguments.
    pub fn addend_position(self, arguments: usize) -> usize {
        let mut values = self.immediates(arguments).enumerate().filter(|&(_, is_immediate)| !is_immediate);
        values.nth(2).expect("a matrix intrinsic takes A, B and C").0
    }

    /// For each argument of a call with so many, whether it is an immediate.
    pub fn immediates(self, arguments: usize) -> impl Iterator<Item = bool> {
        let mut forms = self.signature().split('|').filter_map(|form| Some(form.split_once('(')?.1));
        let parameters = forms.find(|form| form.split(' ').count() == arguments).unwrap_or_default();
        parameters.split(' ').map(|parameter| parameter.starts_with('#'))
    }

    pub(super) fn properties(self) -> Properties {
        match self.kind() {
            Conversion => Properties::PURE,
            _ => Properties::CONVERGENT.with(Properties::SOURCE_OF_DIVERGENCE),
        }
    }
}

/// Each row is an intrinsic's kind, its name after `llvm.amdgcn.`, and its signature as `result(parameters)`. In a
/// signature `#` marks an immediate argument, and `any0` or `vector1` is an overloaded type. LLVM 23's form may follow a `|`.
/// `ir/intrinsic_signature.rs` has the whole notation.
#[rustfmt::skip]
static ROWS: &[(MachineKind, &str, &str)] = &[
    (Matrix, "mfma.f32.16x16x16bf16.1k", "v4f32(v4i16 v4i16 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x16f16", "v4f32(v4f16 v4f16 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x1f32", "v16f32(f32 f32 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x2bf16", "v16f32(v2i16 v2i16 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x32.bf16", "v4f32(v8bf16 v8bf16 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x32.bf8.bf8", "v4f32(i64 i64 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x32.bf8.fp8", "v4f32(i64 i64 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x32.f16", "v4f32(v8f16 v8f16 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x32.fp8.bf8", "v4f32(i64 i64 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x32.fp8.fp8", "v4f32(i64 i64 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x4bf16.1k", "v16f32(v4i16 v4i16 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x4f16", "v16f32(v4f16 v4f16 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x4f32", "v4f32(f32 f32 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x8.xf32", "v4f32(v2f32 v2f32 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.16x16x8bf16", "v4f32(v2i16 v2i16 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x16.bf16", "v16f32(v8bf16 v8bf16 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x16.bf8.bf8", "v16f32(i64 i64 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x16.bf8.fp8", "v16f32(i64 i64 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x16.f16", "v16f32(v8f16 v8f16 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x16.fp8.bf8", "v16f32(i64 i64 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x16.fp8.fp8", "v16f32(i64 i64 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x1f32", "v32f32(f32 f32 v32f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x2bf16", "v32f32(v2i16 v2i16 v32f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x2f32", "v16f32(f32 f32 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x4.xf32", "v16f32(v2f32 v2f32 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x4bf16", "v16f32(v2i16 v2i16 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x4bf16.1k", "v32f32(v4i16 v4i16 v32f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x4f16", "v32f32(v4f16 v4f16 v32f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x8bf16.1k", "v16f32(v4i16 v4i16 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.32x32x8f16", "v16f32(v4f16 v4f16 v16f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.4x4x1f32", "v4f32(f32 f32 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.4x4x2bf16", "v4f32(v2i16 v2i16 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.4x4x4bf16.1k", "v4f32(v4i16 v4i16 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f32.4x4x4f16", "v4f32(v4f16 v4f16 v4f32 #i32 #i32 #i32)"),
    (Matrix, "mfma.f64.16x16x4f64", "v4f64(f64 f64 v4f64 #i32 #i32 #i32)"),
    (Matrix, "mfma.f64.4x4x4f64", "f64(f64 f64 f64 #i32 #i32 #i32)"),
    (Matrix, "mfma.i32.16x16x16i8", "v4i32(i32 i32 v4i32 #i32 #i32 #i32)"),
    (Matrix, "mfma.i32.16x16x32.i8", "v4i32(i64 i64 v4i32 #i32 #i32 #i32)"),
    (Matrix, "mfma.i32.16x16x4i8", "v16i32(i32 i32 v16i32 #i32 #i32 #i32)"),
    (Matrix, "mfma.i32.16x16x64.i8", "v4i32(v4i32 v4i32 v4i32 #i32 #i32 #i32)"),
    (Matrix, "mfma.i32.32x32x16.i8", "v16i32(i64 i64 v16i32 #i32 #i32 #i32)"),
    (Matrix, "mfma.i32.32x32x32.i8", "v16i32(v4i32 v4i32 v16i32 #i32 #i32 #i32)"),
    (Matrix, "mfma.i32.32x32x4i8", "v32i32(i32 i32 v32i32 #i32 #i32 #i32)"),
    (Matrix, "mfma.i32.32x32x8i8", "v16i32(i32 i32 v16i32 #i32 #i32 #i32)"),
    (Matrix, "mfma.i32.4x4x4i8", "v4i32(i32 i32 v4i32 #i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x128.bf8.bf8", "v4f32(v4i32 v8i32 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x128.bf8.fp8", "v4f32(v4i32 v8i32 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x128.fp8.bf8", "v4f32(v4i32 v8i32 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x128.fp8.fp8", "v4f32(v4i32 v8i32 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x32.bf16", "v4f32(v4i16 v8i16 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x32.f16", "v4f32(v4f16 v8f16 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x64.bf16", "v4f32(v8bf16 v16bf16 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x64.bf8.bf8", "v4f32(v2i32 v4i32 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x64.bf8.fp8", "v4f32(v2i32 v4i32 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x64.f16", "v4f32(v8f16 v16f16 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x64.fp8.bf8", "v4f32(v2i32 v4i32 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.16x16x64.fp8.fp8", "v4f32(v2i32 v4i32 v4f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x16.bf16", "v16f32(v4i16 v8i16 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x16.f16", "v16f32(v4f16 v8f16 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x32.bf16", "v16f32(v8bf16 v16bf16 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x32.bf8.bf8", "v16f32(v2i32 v4i32 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x32.bf8.fp8", "v16f32(v2i32 v4i32 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x32.f16", "v16f32(v8f16 v16f16 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x32.fp8.bf8", "v16f32(v2i32 v4i32 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x32.fp8.fp8", "v16f32(v2i32 v4i32 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x64.bf8.bf8", "v16f32(v4i32 v8i32 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x64.bf8.fp8", "v16f32(v4i32 v8i32 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x64.fp8.bf8", "v16f32(v4i32 v8i32 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.f32.32x32x64.fp8.fp8", "v16f32(v4i32 v8i32 v16f32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.i32.16x16x128.i8", "v4i32(v4i32 v8i32 v4i32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.i32.16x16x64.i8", "v4i32(v2i32 v4i32 v4i32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.i32.32x32x32.i8", "v16i32(v2i32 v4i32 v16i32 i32 #i32 #i32)"),
    (SparseMatrix, "smfmac.i32.32x32x64.i8", "v16i32(v4i32 v8i32 v16i32 i32 #i32 #i32)"),
    (ScaledMatrix, "mfma.scale.f32.16x16x128.f8f6f4", "v4f32(vector0 vector1 v4f32 #i32 #i32 #i32 i32 #i32 i32)"),
    (ScaledMatrix, "mfma.scale.f32.32x32x64.f8f6f4", "v16f32(vector0 vector1 v16f32 #i32 #i32 #i32 i32 #i32 i32)"),
    (WaveMatrix, "wmma.f32.16x16x16.bf16", "any0(any1 any1 any0)"),
    (WaveMatrix, "wmma.f32.16x16x16.f16", "any0(any1 any1 any0)"),
    (WaveMatrix, "wmma.f32.16x16x16.bf8.bf8", "any0(any1 any1 any0)"),
    (WaveMatrix, "wmma.f32.16x16x16.bf8.fp8", "any0(any1 any1 any0)"),
    (WaveMatrix, "wmma.f32.16x16x16.fp8.bf8", "any0(any1 any1 any0)"),
    (WaveMatrix, "wmma.f32.16x16x16.fp8.fp8", "any0(any1 any1 any0)"),
    (WaveMatrix, "wmma.bf16.16x16x16.bf16", "any0(any1 any1 any0 #i1)"),
    (WaveMatrix, "wmma.bf16.16x16x16.bf16.tied", "any0(any1 any1 any0 #i1)"),
    (WaveMatrix, "wmma.f16.16x16x16.f16", "any0(any1 any1 any0 #i1)"),
    (WaveMatrix, "wmma.f16.16x16x16.f16.tied", "any0(any1 any1 any0 #i1)"),
    (WaveMatrix, "wmma.i32.16x16x16.iu4", "any0(#i1 any1 #i1 any1 any0 #i1)"),
    (WaveMatrix, "wmma.i32.16x16x16.iu8", "any0(#i1 any1 #i1 any1 any0 #i1)"),
    (WaveMatrix, "wmma.i32.16x16x32.iu4", "any0(#i1 any1 #i1 any1 any0 #i1)"),
    (WaveMatrix, "swmmac.bf16.16x16x32.bf16", "any0(any1 any2 any0 int3)"),
    (WaveMatrix, "swmmac.f16.16x16x32.f16", "any0(any1 any2 any0 int3)"),
    (WaveMatrix, "swmmac.f32.16x16x32.bf16", "any0(any1 any2 any0 int3)"),
    (WaveMatrix, "swmmac.f32.16x16x32.f16", "any0(any1 any2 any0 int3)"),
    (WaveMatrix, "swmmac.f32.16x16x32.bf8.bf8", "any0(any1 any2 any0 int3)"),
    (WaveMatrix, "swmmac.f32.16x16x32.bf8.fp8", "any0(any1 any2 any0 int3)"),
    (WaveMatrix, "swmmac.f32.16x16x32.fp8.bf8", "any0(any1 any2 any0 int3)"),
    (WaveMatrix, "swmmac.f32.16x16x32.fp8.fp8", "any0(any1 any2 any0 int3)"),
    (WaveMatrix, "swmmac.i32.16x16x32.iu4", "any0(#i1 any1 #i1 any2 any0 int3 #i1)"),
    (WaveMatrix, "swmmac.i32.16x16x32.iu8", "any0(#i1 any1 #i1 any2 any0 int3 #i1)"),
    (WaveMatrix, "swmmac.i32.16x16x64.iu4", "any0(#i1 any1 #i1 any2 any0 int3 #i1)"),
    (Conversion, "ashr.pk.i8.i32", "i16(i32 i32 i32)"),
    (Conversion, "ashr.pk.u8.i32", "i16(i32 i32 i32)"),
    (Conversion, "cvt.f32.bf8", "f32(i32 #i32)"),
    (Conversion, "cvt.f32.fp8", "f32(i32 #i32)"),
    (Conversion, "cvt.pk.bf8.f32", "i32(f32 f32 i32 #i1)"),
    (Conversion, "cvt.pk.f32.bf8", "v2f32(i32 #i1)"),
    (Conversion, "cvt.pk.f32.fp8", "v2f32(i32 #i1)"),
    (Conversion, "cvt.pk.fp8.f32", "i32(f32 f32 i32 #i1)"),
    (Conversion, "cvt.scalef32.2xpk16.bf6.f32", "v6i32(v16f32 v16f32 f32)"),
    (Conversion, "cvt.scalef32.2xpk16.fp6.f32", "v6i32(v16f32 v16f32 f32)"),
    (Conversion, "cvt.scalef32.f16.bf8", "v2f16(v2f16 i32 f32 #i32 #i1)"),
    (Conversion, "cvt.scalef32.f16.fp8", "v2f16(v2f16 i32 f32 #i32 #i1)"),
    (Conversion, "cvt.scalef32.f32.bf8", "f32(i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.f32.fp8", "f32(i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.pk.bf16.bf8", "v2bf16(i32 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk.bf16.fp4", "v2bf16(i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.pk.bf16.fp8", "v2bf16(i32 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk.bf8.bf16", "v2i16(v2i16 v2bf16 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk.bf8.f16", "v2i16(v2i16 v2f16 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk.bf8.f32", "v2i16(v2i16 f32 f32 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk.f16.bf8", "v2f16(i32 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk.f16.fp4", "v2f16(i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.pk.f16.fp8", "v2f16(i32 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk.f32.bf8", "v2f32(i32 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk.f32.fp4", "v2f32(i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.pk.f32.fp8", "v2f32(i32 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk.fp4.bf16", "i32(i32 v2bf16 f32 #i32)"),
    (Conversion, "cvt.scalef32.pk.fp4.f16", "i32(i32 v2f16 f32 #i32)"),
    (Conversion, "cvt.scalef32.pk.fp4.f32", "i32(i32 f32 f32 f32 #i32)"),
    (Conversion, "cvt.scalef32.pk.fp8.bf16", "v2i16(v2i16 v2bf16 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk.fp8.f16", "v2i16(v2i16 v2f16 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk.fp8.f32", "v2i16(v2i16 f32 f32 f32 #i1)"),
    (Conversion, "cvt.scalef32.pk32.bf16.bf6", "v32bf16(v6i32 f32)"),
    (Conversion, "cvt.scalef32.pk32.bf16.fp6", "v32bf16(v6i32 f32)"),
    (Conversion, "cvt.scalef32.pk32.bf6.bf16", "v6i32(v32bf16 f32)"),
    (Conversion, "cvt.scalef32.pk32.bf6.f16", "v6i32(v32f16 f32)"),
    (Conversion, "cvt.scalef32.pk32.f16.bf6", "v32f16(v6i32 f32)"),
    (Conversion, "cvt.scalef32.pk32.f16.fp6", "v32f16(v6i32 f32)"),
    (Conversion, "cvt.scalef32.pk32.f32.bf6", "v32f32(v6i32 f32)"),
    (Conversion, "cvt.scalef32.pk32.f32.fp6", "v32f32(v6i32 f32)"),
    (Conversion, "cvt.scalef32.pk32.fp6.bf16", "v6i32(v32bf16 f32)"),
    (Conversion, "cvt.scalef32.pk32.fp6.f16", "v6i32(v32f16 f32)"),
    (Conversion, "cvt.scalef32.sr.bf8.bf16", "i32(i32 bf16 i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.sr.bf8.f16", "i32(i32 f16 i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.sr.bf8.f32", "i32(i32 f32 i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.sr.fp8.bf16", "i32(i32 bf16 i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.sr.fp8.f16", "i32(i32 f16 i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.sr.fp8.f32", "i32(i32 f32 i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.sr.pk.fp4.bf16", "i32(i32 v2bf16 i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.sr.pk.fp4.f16", "i32(i32 v2f16 i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.sr.pk.fp4.f32", "i32(i32 v2f32 i32 f32 #i32)"),
    (Conversion, "cvt.scalef32.sr.pk32.bf6.bf16", "v6i32(v32bf16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk32.bf6.f16", "v6i32(v32f16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk32.bf6.f32", "v6i32(v32f32 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk32.fp6.bf16", "v6i32(v32bf16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk32.fp6.f16", "v6i32(v32f16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk32.fp6.f32", "v6i32(v32f32 i32 f32)"),
    (Conversion, "cvt.sr.bf16.f32", "v2bf16(v2bf16 f32 i32 #i1)"),
    (Conversion, "cvt.sr.bf8.f32", "i32(f32 i32 i32 #i32)"),
    (Conversion, "cvt.sr.f16.f32", "v2f16(v2f16 f32 i32 #i1)"),
    (Conversion, "cvt.sr.fp8.f32", "i32(f32 i32 i32 #i32)"),
    (Conversion, "dot4.f32.bf8.bf8", "f32(i32 i32 f32)"),
    (Conversion, "dot4.f32.bf8.fp8", "f32(i32 i32 f32)"),
    (Conversion, "dot4.f32.fp8.bf8", "f32(i32 i32 f32)"),
    (Conversion, "dot4.f32.fp8.fp8", "f32(i32 i32 f32)"),
    (Conversion, "prng.b32", "i32(i32)"),
    (ModifiedWaveMatrix, "swmmac.bf16.16x16x64.bf16", "any0(#i1 any1 #i1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.bf16f32.16x16x64.bf16", "any0(#i1 any1 #i1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.f16.16x16x128.bf8.bf8", "any0(any1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.f16.16x16x128.bf8.fp8", "any0(any1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.f16.16x16x128.fp8.bf8", "any0(any1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.f16.16x16x128.fp8.fp8", "any0(any1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.f16.16x16x64.f16", "any0(#i1 any1 #i1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.f32.16x16x128.bf8.bf8", "any0(any1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.f32.16x16x128.bf8.fp8", "any0(any1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.f32.16x16x128.fp8.bf8", "any0(any1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.f32.16x16x128.fp8.fp8", "any0(any1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.f32.16x16x64.bf16", "any0(#i1 any1 #i1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.f32.16x16x64.f16", "any0(#i1 any1 #i1 any2 any0 any3 #i1 #i1)"),
    (ModifiedWaveMatrix, "swmmac.i32.16x16x128.iu8", "any0(#i1 any1 #i1 any2 any0 any3 #i1 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.bf16.16x16x32.bf16", "any0(#i1 any1 #i1 any1 #i16 any0 #i1 #i1)|any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.bf16f32.16x16x32.bf16", "any0(#i1 any1 #i1 any1 #i16 any2 #i1 #i1)|any0(any1 any1 #i16 any2 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f16.16x16x128.bf8.bf8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f16.16x16x128.bf8.fp8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f16.16x16x128.fp8.bf8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f16.16x16x128.fp8.fp8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f16.16x16x32.f16", "any0(#i1 any1 #i1 any1 #i16 any0 #i1 #i1)|any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f16.16x16x64.bf8.bf8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f16.16x16x64.bf8.fp8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f16.16x16x64.fp8.bf8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f16.16x16x64.fp8.fp8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x128.bf8.bf8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x128.bf8.fp8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x128.f8f6f4", "any0(#i32 any1 #i32 any2 #i16 any0)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x128.fp8.bf8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x128.fp8.fp8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x32.bf16", "any0(#i1 any1 #i1 any1 #i16 any0 #i1 #i1)|any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x32.f16", "any0(#i1 any1 #i1 any1 #i16 any0 #i1 #i1)|any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x4.f32", "any0(#i1 any1 #i1 any1 #i16 any0 #i1 #i1)|any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x64.bf8.bf8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x64.bf8.fp8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x64.fp8.bf8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.16x16x64.fp8.fp8", "any0(any1 any1 #i16 any0 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.f32.32x16x128.f4", "any0(any1 any2 #i16 any0)"),
    (ModifiedWaveMatrix, "wmma.i32.16x16x64.iu8", "any0(#i1 any1 #i1 any1 any0 #i1 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.scale16.f32.16x16x128.f8f6f4", "any0(#i32 any1 #i32 any2 #i16 any0 #i32 #i32 i64 #i32 #i32 i64 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.scale16.f32.32x16x128.f4", "any0(any1 any2 #i16 any0 #i32 #i32 i64 #i32 #i32 i64 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.scale.f32.16x16x128.f8f6f4", "any0(#i32 any1 #i32 any2 #i16 any0 #i32 #i32 i32 #i32 #i32 i32 #i1 #i1)"),
    (ModifiedWaveMatrix, "wmma.scale.f32.32x16x128.f4", "any0(any1 any2 #i16 any0 #i32 #i32 i32 #i32 #i32 i32 #i1 #i1)"),
    (Conversion, "add.max.i32", "i32(i32 i32 i32 #i1)"),
    (Conversion, "add.max.u32", "i32(i32 i32 i32 #i1)"),
    (Conversion, "add.min.i32", "i32(i32 i32 i32 #i1)"),
    (Conversion, "add.min.u32", "i32(i32 i32 i32 #i1)"),
    (Conversion, "cvt.f16.bf8", "f16(i32 #i32)"),
    (Conversion, "cvt.f16.fp8", "f16(i32 #i32)"),
    (Conversion, "cvt.pk.bf8.f16", "i16(v2f16)"),
    (Conversion, "cvt.pk.f16.bf8", "v2f16(i16)"),
    (Conversion, "cvt.pk.f16.fp8", "v2f16(i16)"),
    (Conversion, "cvt.scale.pk16.bf16.bf6", "v16bf16(v3i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk16.bf16.fp6", "v16bf16(v3i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk16.f16.bf6", "v16f16(v3i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk16.f16.fp6", "v16f16(v3i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk16.f32.bf6", "v16f32(v3i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk16.f32.fp6", "v16f32(v3i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk8.bf16.bf8", "v8bf16(v2i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk8.bf16.fp4", "v8bf16(i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk8.bf16.fp8", "v8bf16(v2i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk8.f16.bf8", "v8f16(v2i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk8.f16.fp4", "v8f16(i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk8.f16.fp8", "v8f16(v2i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk8.f32.bf8", "v8f32(v2i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk8.f32.fp4", "v8f32(i32 i32 #i32)"),
    (Conversion, "cvt.scale.pk8.f32.fp8", "v8f32(v2i32 i32 #i32)"),
    (Conversion, "cvt.scalef32.pk16.bf6.bf16", "v3i32(v16bf16 f32)"),
    (Conversion, "cvt.scalef32.pk16.bf6.f16", "v3i32(v16f16 f32)"),
    (Conversion, "cvt.scalef32.pk16.bf6.f32", "v3i32(v16f32 f32)"),
    (Conversion, "cvt.scalef32.pk16.fp6.bf16", "v3i32(v16bf16 f32)"),
    (Conversion, "cvt.scalef32.pk16.fp6.f16", "v3i32(v16f16 f32)"),
    (Conversion, "cvt.scalef32.pk16.fp6.f32", "v3i32(v16f32 f32)"),
    (Conversion, "cvt.scalef32.pk8.bf8.bf16", "v2i32(v8bf16 f32)"),
    (Conversion, "cvt.scalef32.pk8.bf8.f16", "v2i32(v8f16 f32)"),
    (Conversion, "cvt.scalef32.pk8.bf8.f32", "v2i32(v8f32 f32)"),
    (Conversion, "cvt.scalef32.pk8.fp4.bf16", "i32(v8bf16 f32)"),
    (Conversion, "cvt.scalef32.pk8.fp4.f16", "i32(v8f16 f32)"),
    (Conversion, "cvt.scalef32.pk8.fp4.f32", "i32(v8f32 f32)"),
    (Conversion, "cvt.scalef32.pk8.fp8.bf16", "v2i32(v8bf16 f32)"),
    (Conversion, "cvt.scalef32.pk8.fp8.f16", "v2i32(v8f16 f32)"),
    (Conversion, "cvt.scalef32.pk8.fp8.f32", "v2i32(v8f32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk16.bf6.bf16", "v3i32(v16bf16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk16.bf6.f16", "v3i32(v16f16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk16.bf6.f32", "v3i32(v16f32 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk16.fp6.bf16", "v3i32(v16bf16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk16.fp6.f16", "v3i32(v16f16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk16.fp6.f32", "v3i32(v16f32 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk8.bf8.bf16", "v2i32(v8bf16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk8.bf8.f16", "v2i32(v8f16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk8.bf8.f32", "v2i32(v8f32 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk8.fp4.bf16", "i32(v8bf16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk8.fp4.f16", "i32(v8f16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk8.fp4.f32", "i32(v8f32 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk8.fp8.bf16", "v2i32(v8bf16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk8.fp8.f16", "v2i32(v8f16 i32 f32)"),
    (Conversion, "cvt.scalef32.sr.pk8.fp8.f32", "v2i32(v8f32 i32 f32)"),
    (Conversion, "cvt.sr.bf8.f16", "i32(f16 i32 i32 #i32)"),
    (Conversion, "cvt.sr.fp8.f16", "i32(f16 i32 i32 #i32)"),
    (Conversion, "cvt.sr.pk.bf16.f32", "v2bf16(f32 f32 i32)"),
    (Conversion, "cvt.sr.pk.f16.f32", "v2f16(f32 f32 i32)"),
    (Conversion, "perm.pk16.b4.u4", "v2i32(i32 i32 v2i32)"),
    (Conversion, "perm.pk16.b6.u4", "v3i32(i32 i64 v2i32)"),
    (Conversion, "perm.pk16.b8.u4", "v4i32(i64 i64 v2i32)"),
    (Conversion, "pk.add.max.i16", "v2i16(v2i16 v2i16 v2i16 #i1)"),
    (Conversion, "pk.add.max.u16", "v2i16(v2i16 v2i16 v2i16 #i1)"),
    (Conversion, "pk.add.min.i16", "v2i16(v2i16 v2i16 v2i16 #i1)"),
    (Conversion, "pk.add.min.u16", "v2i16(v2i16 v2i16 v2i16 #i1)"),
    (Conversion, "sat.pk4.i4.i8", "i16(i32)"),
    (Conversion, "sat.pk4.u4.u8", "i16(i32)"),
];
