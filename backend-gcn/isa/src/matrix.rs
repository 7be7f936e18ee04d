//! The shape, element types and duration of each MFMA and SMFMAC instruction. WMMA has `WmmaShape` instead.

use crate::{Element, Family, Features, Instruction, Opcode, Target};

/// `blocks` products D = A × B + C, where A is `size` by `depth` and B is `depth` by `size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixShape {
    pub size: u8,
    pub depth: u8,
    pub blocks: u8,
    pub a: Element,
    pub b: Element,
    pub result: Element,
    /// The passes that the instruction takes on gfx908 and gfx90a, on gfx942, and on gfx950.
    /// A 0 means that those processors lack the instruction.
    passes: [u8; 3],
}

macro_rules! shapes {
    ($($name:ident $size:literal $depth:literal $blocks:literal $a:ident $b:ident $result:ident [$($passes:literal)*];)*) => {
        impl Opcode {
            pub fn matrix_shape(self) -> Option<MatrixShape> {
                use Element::*;
                let (size, depth, blocks, a, b, result, passes) = match self {
                    $(Opcode::$name => ($size, $depth, $blocks, $a, $b, $result, [$($passes),*]),)*
                    _ => return None,
                };
                Some(MatrixShape { size, depth, blocks, a, b, result, passes })
            }
        }
    };
}

// Each row has the opcode, the size, the depth, the blocks, the elements of A, B and the result, and the passes.
shapes! {
    VMfmaF32M4K1B16F32 4 1 16 F32 F32 F32 [2 2 2];
    VMfmaF32M4K2B16Bf16 4 2 16 Bf16 Bf16 F32 [2 0 0];
    VMfmaF32M4K4B16Bf16 4 4 16 Bf16 Bf16 F32 [2 2 2];
    VMfmaF32M4K4B16F16 4 4 16 F16 F16 F32 [2 2 2];
    VMfmaF32M16K1B4F32 16 1 4 F32 F32 F32 [8 8 8];
    VMfmaF32M16K2B4Bf16 16 2 4 Bf16 Bf16 F32 [8 0 0];
    VMfmaF32M16K4F32 16 4 1 F32 F32 F32 [8 8 8];
    VMfmaF32M16K4B4Bf16 16 4 4 Bf16 Bf16 F32 [8 8 8];
    VMfmaF32M16K4B4F16 16 4 4 F16 F16 F32 [8 8 8];
    VMfmaF32M16K8Bf16 16 8 1 Bf16 Bf16 F32 [8 0 0];
    VMfmaF32M16K8Xf32 16 8 1 Xf32 Xf32 F32 [0 4 0];
    VMfmaF32M16K16Bf16 16 16 1 Bf16 Bf16 F32 [8 4 4];
    VMfmaF32M16K16F16 16 16 1 F16 F16 F32 [8 4 4];
    VMfmaF32M16K32Bf16 16 32 1 Bf16 Bf16 F32 [0 0 4];
    VMfmaF32M16K32Bf8Bf8 16 32 1 Bf8 Bf8 F32 [0 4 4];
    VMfmaF32M16K32Bf8Fp8 16 32 1 Bf8 Fp8 F32 [0 4 4];
    VMfmaF32M16K32F16 16 32 1 F16 F16 F32 [0 0 4];
    VMfmaF32M16K32Fp8Bf8 16 32 1 Fp8 Bf8 F32 [0 4 4];
    VMfmaF32M16K32Fp8Fp8 16 32 1 Fp8 Fp8 F32 [0 4 4];
    VMfmaF32M16K128F8f6f4 16 128 1 Chosen Chosen F32 [0 0 4];
    VMfmaScaleF32M16K128F8f6f4 16 128 1 Chosen Chosen F32 [0 0 4];
    VMfmaF32M32K1B2F32 32 1 2 F32 F32 F32 [16 16 16];
    VMfmaF32M32K2F32 32 2 1 F32 F32 F32 [16 16 16];
    VMfmaF32M32K2B2Bf16 32 2 2 Bf16 Bf16 F32 [16 0 0];
    VMfmaF32M32K4Bf16 32 4 1 Bf16 Bf16 F32 [16 0 0];
    VMfmaF32M32K4Xf32 32 4 1 Xf32 Xf32 F32 [0 8 0];
    VMfmaF32M32K4B2Bf16 32 4 2 Bf16 Bf16 F32 [16 16 16];
    VMfmaF32M32K4B2F16 32 4 2 F16 F16 F32 [16 16 16];
    VMfmaF32M32K8Bf16 32 8 1 Bf16 Bf16 F32 [16 8 8];
    VMfmaF32M32K8F16 32 8 1 F16 F16 F32 [16 8 8];
    VMfmaF32M32K16Bf16 32 16 1 Bf16 Bf16 F32 [0 0 8];
    VMfmaF32M32K16Bf8Bf8 32 16 1 Bf8 Bf8 F32 [0 8 8];
    VMfmaF32M32K16Bf8Fp8 32 16 1 Bf8 Fp8 F32 [0 8 8];
    VMfmaF32M32K16F16 32 16 1 F16 F16 F32 [0 0 8];
    VMfmaF32M32K16Fp8Bf8 32 16 1 Fp8 Bf8 F32 [0 8 8];
    VMfmaF32M32K16Fp8Fp8 32 16 1 Fp8 Fp8 F32 [0 8 8];
    VMfmaF32M32K64F8f6f4 32 64 1 Chosen Chosen F32 [0 0 8];
    VMfmaScaleF32M32K64F8f6f4 32 64 1 Chosen Chosen F32 [0 0 8];
    VMfmaF64M4K4B4F64 4 4 4 F64 F64 F64 [4 4 4];
    VMfmaF64M16K4F64 16 4 1 F64 F64 F64 [8 8 16];
    VMfmaI32M4K4B16I8 4 4 16 I8 I8 I32 [2 2 2];
    VMfmaI32M16K4B4I8 16 4 4 I8 I8 I32 [8 8 8];
    VMfmaI32M16K16I8 16 16 1 I8 I8 I32 [8 0 0];
    VMfmaI32M16K32I8 16 32 1 I8 I8 I32 [0 4 4];
    VMfmaI32M16K64I8 16 64 1 I8 I8 I32 [0 0 4];
    VMfmaI32M32K4B2I8 32 4 2 I8 I8 I32 [16 16 16];
    VMfmaI32M32K8I8 32 8 1 I8 I8 I32 [16 0 0];
    VMfmaI32M32K16I8 32 16 1 I8 I8 I32 [0 8 8];
    VMfmaI32M32K32I8 32 32 1 I8 I8 I32 [0 0 8];
    VSmfmacF32M16K32Bf16 16 32 1 Bf16 Bf16 F32 [0 4 4];
    VSmfmacF32M16K32F16 16 32 1 F16 F16 F32 [0 4 4];
    VSmfmacF32M16K64Bf16 16 64 1 Bf16 Bf16 F32 [0 0 4];
    VSmfmacF32M16K64Bf8Bf8 16 64 1 Bf8 Bf8 F32 [0 4 4];
    VSmfmacF32M16K64Bf8Fp8 16 64 1 Bf8 Fp8 F32 [0 4 4];
    VSmfmacF32M16K64F16 16 64 1 F16 F16 F32 [0 0 4];
    VSmfmacF32M16K64Fp8Bf8 16 64 1 Fp8 Bf8 F32 [0 4 4];
    VSmfmacF32M16K64Fp8Fp8 16 64 1 Fp8 Fp8 F32 [0 4 4];
    VSmfmacF32M16K128Bf8Bf8 16 128 1 Bf8 Bf8 F32 [0 0 4];
    VSmfmacF32M16K128Bf8Fp8 16 128 1 Bf8 Fp8 F32 [0 0 4];
    VSmfmacF32M16K128Fp8Bf8 16 128 1 Fp8 Bf8 F32 [0 0 4];
    VSmfmacF32M16K128Fp8Fp8 16 128 1 Fp8 Fp8 F32 [0 0 4];
    VSmfmacF32M32K16Bf16 32 16 1 Bf16 Bf16 F32 [0 8 8];
    VSmfmacF32M32K16F16 32 16 1 F16 F16 F32 [0 8 8];
    VSmfmacF32M32K32Bf16 32 32 1 Bf16 Bf16 F32 [0 0 8];
    VSmfmacF32M32K32Bf8Bf8 32 32 1 Bf8 Bf8 F32 [0 8 8];
    VSmfmacF32M32K32Bf8Fp8 32 32 1 Bf8 Fp8 F32 [0 8 8];
    VSmfmacF32M32K32F16 32 32 1 F16 F16 F32 [0 0 8];
    VSmfmacF32M32K32Fp8Bf8 32 32 1 Fp8 Bf8 F32 [0 8 8];
    VSmfmacF32M32K32Fp8Fp8 32 32 1 Fp8 Fp8 F32 [0 8 8];
    VSmfmacF32M32K64Bf8Bf8 32 64 1 Bf8 Bf8 F32 [0 0 8];
    VSmfmacF32M32K64Bf8Fp8 32 64 1 Bf8 Fp8 F32 [0 0 8];
    VSmfmacF32M32K64Fp8Bf8 32 64 1 Fp8 Bf8 F32 [0 0 8];
    VSmfmacF32M32K64Fp8Fp8 32 64 1 Fp8 Fp8 F32 [0 0 8];
    VSmfmacI32M16K64I8 16 64 1 I8 I8 I32 [0 4 4];
    VSmfmacI32M16K128I8 16 128 1 I8 I8 I32 [0 0 4];
    VSmfmacI32M32K32I8 32 32 1 I8 I8 I32 [0 8 8];
    VSmfmacI32M32K64I8 32 64 1 I8 I8 I32 [0 0 8];
}

impl Opcode {
    /// Whether A holds only two of each four elements, with a third source that says which.
    pub fn is_sparse_matrix(self) -> bool {
        self.has(crate::Flags::MATRIX) && self.has(crate::Flags::READS_DESTINATION)
    }
}

impl MatrixShape {
    /// The shape with `Element::Chosen` replaced by the formats that the modifiers name, if they name one.
    pub(crate) fn with_formats(self, cbsz: u8, blgp: u8) -> Self {
        let a = self.a.chosen_by(cbsz);
        let b = self.b.chosen_by(blgp);
        // An f8f6f4 instruction takes twice the passes if either matrix has 8-bit elements.
        let takes_double_passes = self.a == Element::Chosen && a.bits().max(b.bits()) == 8;
        Self { a, b, passes: self.passes.map(|passes| passes << u8::from(takes_double_passes)), ..self }
    }

    /// How many passes of four cycles it takes, which decides its hazards. Call `with_formats` first.
    pub fn passes(&self, target: &Target) -> u8 {
        // gfx942 meets the first condition and gfx950 meets both, so they get columns 1 and 2.
        let column = usize::from(target.family() == Family::Gfx940) + usize::from(target.has(Features::MFMA_CDNA4));
        self.passes[column]
    }

    /// Whether it runs on the unit that AMD's hazard tables call XDL: never f64, and from gfx942 on not f32.
    pub fn is_xdl(&self, target: &Target) -> bool {
        self.a != Element::F64 && (self.a != Element::F32 || target.family() != Family::Gfx940)
    }
}

impl Instruction {
    pub fn matrix_shape(&self) -> Option<MatrixShape> {
        Some(self.opcode.matrix_shape()?.with_formats(self.modifiers.cbsz, self.modifiers.blgp))
    }
}
