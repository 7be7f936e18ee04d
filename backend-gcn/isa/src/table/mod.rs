//! The instruction table: every instruction, once.
//!
//! A row is `Name "mnemonic" [numbers] if FEATURE [defs] [uses] [flags] commuted => semantics;`. A family's number
//! carries over to the families that descend from it, until one overrides it or says `GONE`; a processor must also have
//! the feature, if one is named. The last two columns are optional: the opcode that gives the same result with its
//! first two uses exchanged, and the opcode's [`Semantics`], spelled with the functions in `shorthand`.
//!
//! A spelling after a number carries over as the number does. VOP2's opcodes have the numbers 256 to 319 in VOP3. So a
//! VOP3 row whose number is below 320 has a VOP2 encoding in that family too, and a VOP2 row whose number is above 255
//! has only its VOP3 encoding there.
//!
//! Each file of rows is a macro that takes the rows so far as `$earlier`, adds its own, and hands all on to the next.
//! `scalar_rows!` starts the chain, and `instructions!` in `row_syntax` ends it. The operands' names, such as `SC_B32`,
//! are defined in `operands`, and the flags are those of [`Flags`].
//!
//! Operands stand in the order of the assembly text, and are the same in every form. `?` may be `Operand::Off`.
//!
//! | format | defs | uses |
//! |---|---|---|
//! | scalar ALU | `sdst` | `ssrc0 ssrc1`; a 16-bit immediate or branch distance is `Modifiers::immediate` |
//! | vector ALU | `vdst`, carry-out | `src0 src1 src2`; a carry-in or `v_cndmask` selector is the last use |
//! | matrix | `D` | `A B C`, then any two scales; a sparse one has `A B index` and adds to `D` |
//! | swaps | both registers | |
//! | vector compare | lane mask; none for `v_cmpx` from gfx10 on | `src0 src1` |
//! | SMEM | `sdst` | `sbase soffset?`; stores and atomics put `sdata` first |
//! | DS | `vdst` | `address data0 data1` |
//! | FLAT, GLOBAL | `vdst` | `vaddr saddr?` or `vaddr vdata saddr?`; `vaddr` is one dword with `saddr`, else two |
//! | asynchronous copy | | a load has `lds vaddr saddr?`, and a store `vaddr lds saddr?` |
//! | export | | four sources, of which `Modifiers::dmask` says which are present |
//! | VINTRP, VINTERP, LDSDIR | `vdst` | the VGPRs; an attribute is in `Modifiers::immediate` |
//! | tensor | | the four groups of the descriptor, of which the last two may both be absent |
//! | SCRATCH | `vdst` | `vaddr? saddr?` or `vaddr? vdata saddr?`; exactly one of the two, before gfx942 |
//! | MUBUF, MTBUF | `vdst` | `vaddr? srsrc soffset`; stores and atomics put `vdata` first |
//! | MIMG | `vdst` | `vaddr srsrc ssamp`; stores and atomics put `vdata` first |
//!
//! An atomic other than DS returns the old value when it has a def, and must then have `glc` set. A load
//! into LDS has no def. FLAT has an `saddr` only with `Features::SCALED_ADDRESSES`.

#[macro_use]
mod compare;
#[macro_use]
mod graphics;
#[macro_use]
mod lds;
#[macro_use]
mod matrix;
#[macro_use]
mod memory;
#[macro_use]
mod scalar;
#[macro_use]
mod vector;

mod operands;
mod packed_row;
mod row_syntax;
mod shorthand;

use crate::Family::{self, Gfx7, Gfx8, Gfx90a};
use crate::{Element, Features, Flags, Format, OperandInfo, Semantics};
use operands::*;
use packed_row::PackedRow;
pub(crate) use row_syntax::GONE;
use row_syntax::{instructions, numbers};
use shorthand::*;

/// One row of the instruction table.
#[derive(Clone, Copy, Debug)]
pub struct OpcodeInfo {
    /// The spelling of gfx942, or of the nearest family that has it; see [`Opcode::mnemonic_on`].
    pub mnemonic: &'static str,
    pub format: Format,
    pub defs: &'static [OperandInfo],
    pub uses: &'static [OperandInfo],
    pub flags: Flags,
    /// The opcode that gives the same result when the first two uses change places.
    pub commuted: Option<Opcode>,
    pub semantics: Semantics,
    /// The opcode's number in each family.
    pub(crate) numbers: [u16; Family::COUNT],
    /// The features that a processor must have.
    pub(crate) needs: Features,
}

/// Older spellings, each with the last family that uses it, oldest first.
pub(crate) const FORMER_MNEMONICS: &[(Opcode, Family, &str)] = &[
    (Opcode::VAddCoU32, Gfx7, "v_add_i32"),
    (Opcode::VSubCoU32, Gfx7, "v_sub_i32"),
    (Opcode::VSubrevCoU32, Gfx7, "v_subrev_i32"),
    (Opcode::VAddCoU32, Gfx8, "v_add_u32"),
    (Opcode::VSubCoU32, Gfx8, "v_sub_u32"),
    (Opcode::VSubrevCoU32, Gfx8, "v_subrev_u32"),
    (Opcode::VAddcCoU32, Gfx8, "v_addc_u32"),
    (Opcode::VSubbCoU32, Gfx8, "v_subb_u32"),
    (Opcode::VSubbrevCoU32, Gfx8, "v_subbrev_u32"),
    (Opcode::VMadLegacyF16, Gfx8, "v_mad_f16"),
    (Opcode::VMadLegacyU16, Gfx8, "v_mad_u16"),
    (Opcode::VMadLegacyI16, Gfx8, "v_mad_i16"),
    (Opcode::VFmaLegacyF16, Gfx8, "v_fma_f16"),
    (Opcode::VDivFixupLegacyF16, Gfx8, "v_div_fixup_f16"),
    (Opcode::GlobalLoadLdsUbyte, Gfx90a, "global_load_ubyte"),
    (Opcode::ScratchLoadLdsUbyte, Gfx90a, "scratch_load_ubyte"),
    (Opcode::GlobalLoadLdsSbyte, Gfx90a, "global_load_sbyte"),
    (Opcode::ScratchLoadLdsSbyte, Gfx90a, "scratch_load_sbyte"),
    (Opcode::GlobalLoadLdsUshort, Gfx90a, "global_load_ushort"),
    (Opcode::ScratchLoadLdsUshort, Gfx90a, "scratch_load_ushort"),
    (Opcode::GlobalLoadLdsSshort, Gfx90a, "global_load_sshort"),
    (Opcode::ScratchLoadLdsSshort, Gfx90a, "scratch_load_sshort"),
    (Opcode::GlobalLoadLdsDword, Gfx90a, "global_load_dword"),
    (Opcode::ScratchLoadLdsDword, Gfx90a, "scratch_load_dword"),
    (Opcode::VMfmaF32M4K1B16F32, Gfx90a, "v_mfma_f32_4x4x1f32"),
    (Opcode::VMfmaF32M4K4B16Bf16, Gfx90a, "v_mfma_f32_4x4x4bf16_1k"),
    (Opcode::VMfmaF32M4K4B16F16, Gfx90a, "v_mfma_f32_4x4x4f16"),
    (Opcode::VMfmaF32M16K1B4F32, Gfx90a, "v_mfma_f32_16x16x1f32"),
    (Opcode::VMfmaF32M16K4F32, Gfx90a, "v_mfma_f32_16x16x4f32"),
    (Opcode::VMfmaF32M16K4B4Bf16, Gfx90a, "v_mfma_f32_16x16x4bf16_1k"),
    (Opcode::VMfmaF32M16K4B4F16, Gfx90a, "v_mfma_f32_16x16x4f16"),
    (Opcode::VMfmaF32M16K16Bf16, Gfx90a, "v_mfma_f32_16x16x16bf16_1k"),
    (Opcode::VMfmaF32M16K16F16, Gfx90a, "v_mfma_f32_16x16x16f16"),
    (Opcode::VMfmaF32M32K1B2F32, Gfx90a, "v_mfma_f32_32x32x1f32"),
    (Opcode::VMfmaF32M32K2F32, Gfx90a, "v_mfma_f32_32x32x2f32"),
    (Opcode::VMfmaF32M32K4B2Bf16, Gfx90a, "v_mfma_f32_32x32x4bf16_1k"),
    (Opcode::VMfmaF32M32K4B2F16, Gfx90a, "v_mfma_f32_32x32x4f16"),
    (Opcode::VMfmaF32M32K8Bf16, Gfx90a, "v_mfma_f32_32x32x8bf16_1k"),
    (Opcode::VMfmaF32M32K8F16, Gfx90a, "v_mfma_f32_32x32x8f16"),
    (Opcode::VMfmaF64M4K4B4F64, Gfx90a, "v_mfma_f64_4x4x4f64"),
    (Opcode::VMfmaF64M16K4F64, Gfx90a, "v_mfma_f64_16x16x4f64"),
    (Opcode::VMfmaI32M4K4B16I8, Gfx90a, "v_mfma_i32_4x4x4i8"),
    (Opcode::VMfmaI32M16K4B4I8, Gfx90a, "v_mfma_i32_16x16x4i8"),
    (Opcode::VMfmaI32M32K4B2I8, Gfx90a, "v_mfma_i32_32x32x4i8"),
];

scalar_rows! {}
