//! Where each family keeps the fields of its memory instructions, as the number of their lowest bit.

use crate::{Family, Format};

/// The position of a field that a format lacks. It lies past the end, where writes are dropped and zeros are read.
pub(super) const NO_FIELD: u32 = 128;

/// The lowest bit of each field of one format. Only `offset_width` and `dropped_bits` are counts of bits instead.
pub(super) struct FieldPositions {
    pub offset: u32,
    pub offset_width: u32,
    pub glc: u32,
    pub slc: u32,
    pub dlc: u32,
    pub scc: u32,
    pub scope: u32,
    pub non_volatile: u32,
    pub scale_offset: u32,
    pub to_lds: u32,
    pub address: u32,
    /// The bit that says whether a scratch access has a vector address.
    pub has_address: u32,
    pub data: u32,
    pub result: u32,
    /// The scalar address, or a buffer's scalar offset.
    pub scalar: u32,
    pub resource: u32,
    pub sampler: u32,
    /// How many low bits the fields of a resource and a sampler leave out.
    pub dropped_bits: u32,
    pub offen: u32,
    pub idxen: u32,
    pub addr64: u32,
    pub buffer_format: u32,
    pub dmask: u32,
    pub dimension: u32,
    pub unorm: u32,
    pub da: u32,
    pub a16: u32,
    pub d16: u32,
    pub r128: u32,
    pub tfe: u32,
    pub lwe: u32,
}

#[rustfmt::skip]
const NONE: FieldPositions = FieldPositions {
    offset: NO_FIELD, offset_width: 1, glc: NO_FIELD, slc: NO_FIELD, dlc: NO_FIELD, scc: NO_FIELD, scope: NO_FIELD,
    to_lds: NO_FIELD, address: NO_FIELD, has_address: NO_FIELD, data: NO_FIELD, result: NO_FIELD, scalar: NO_FIELD,
    resource: NO_FIELD, sampler: NO_FIELD, dropped_bits: 0, offen: NO_FIELD, idxen: NO_FIELD, addr64: NO_FIELD,
    buffer_format: NO_FIELD, dmask: NO_FIELD, dimension: NO_FIELD, unorm: NO_FIELD, da: NO_FIELD, a16: NO_FIELD, d16: NO_FIELD,
    r128: NO_FIELD, tfe: NO_FIELD, lwe: NO_FIELD, non_volatile: NO_FIELD, scale_offset: NO_FIELD,
};

/// Declares sets of positions. `NAME = BASE { field position }` is `BASE` with those fields changed.
macro_rules! positions {
    ($($name:ident = $base:ident { $($field:ident $position:expr),* };)*) => {
        $(const $name: FieldPositions = FieldPositions { $($field: $position,)* ..$base };)*
    };
}

positions! {
    SCALAR_GFX10 = NONE { offset 32, offset_width 21, glc 16, dlc 14, scalar 57 };
    SCALAR_GFX11 = SCALAR_GFX10 { glc 14, dlc 13 };
    SCALAR_GFX12 = NONE { offset 32, offset_width 24, scope 21, glc 23, slc 24, scalar 57, non_volatile 20, scale_offset 56 };

    VECTOR_GFX12 = NONE { result 32, scope 50, glc 52, slc 53, dlc 54, address 64, non_volatile 7 };

    FLAT = NONE { offset 0, offset_width 13, address 32, data 40, scalar 48, result 56 };
    FLAT_GFX7 = FLAT { to_lds 13, glc 16, slc 17, scc 25 };
    FLAT_GFX940 = FLAT { has_address 13, glc 16, slc 17, scc 25 };
    FLAT_GFX10 = FLAT { offset_width 12, dlc 12, to_lds 13, glc 16, slc 17 };
    FLAT_GFX11 = FLAT { dlc 13, glc 14, slc 15, has_address 55 };
    FLAT_GFX12 = VECTOR_GFX12 { scalar 0, has_address 49, data 55, scale_offset 48, offset 72, offset_width 24 };

    RESOURCE = NONE { address 32, data 40, result 40, resource 48, dropped_bits 2 };
    RESOURCE_GFX12 = VECTOR_GFX12 { data 32, resource 41 };

    BUFFER = RESOURCE { offset 0, offset_width 12, offen 12, idxen 13, glc 14, slc 54, tfe 55, scalar 56 };
    MUBUF_GFX6 = BUFFER { addr64 15, to_lds 16 };
    MTBUF_GFX6 = BUFFER { addr64 15, buffer_format 19 };
    MUBUF_GFX8 = BUFFER { scc 15, to_lds 16, slc 17 };
    MTBUF_GFX8 = BUFFER { buffer_format 19, scc 53 };
    MUBUF_GFX90A = MUBUF_GFX8 { tfe NO_FIELD };
    MUBUF_GFX10 = BUFFER { dlc 15, to_lds 16 };
    MTBUF_GFX10 = BUFFER { dlc 15, buffer_format 19 };
    MUBUF_GFX11 = BUFFER { slc 12, dlc 13, tfe 53, offen 54, idxen 55 };
    MTBUF_GFX11 = MUBUF_GFX11 { buffer_format 19 };
    BUFFER_GFX12 = RESOURCE_GFX12 { scalar 0, tfe 22, buffer_format 55, offen 62, idxen 63, offset 72, offset_width 24 };

    IMAGE = RESOURCE { dmask 8, unorm 12, glc 13, tfe 16, lwe 17, slc 25, sampler 53, d16 63 };
    IMAGE_GFX6 = IMAGE { da 14, r128 15 };
    IMAGE_GFX9 = IMAGE { da 14, a16 15 };
    IMAGE_GFX90A = IMAGE_GFX9 { scc 7, tfe NO_FIELD };
    IMAGE_GFX10 = IMAGE { dimension 3, dlc 7, r128 15, a16 62 };
    IMAGE_GFX11 = IMAGE { dimension 2, unorm 7, slc 12, dlc 13, glc 14, r128 15, a16 16, d16 17, tfe 53, lwe 54, sampler 58 };
    IMAGE_GFX12 = RESOURCE_GFX12 { dimension 0, r128 4, d16 5, a16 6, unorm 13, dmask 22, sampler 55, tfe 55 };
}

/// Where the samples of gfx12 have `tfe` and `lwe`.
pub(super) const GFX12_SAMPLE_STATUS: [u32; 2] = [3, 40];

impl FieldPositions {
    /// The positions for a memory format. SMEM before gfx10 is described in `layout` instead.
    pub fn of(format: Format, family: Family) -> &'static FieldPositions {
        use Family::*;
        match (format, family) {
            (Format::Smem, Gfx12 | Gfx125) => &SCALAR_GFX12,
            (Format::Smem, Gfx11) => &SCALAR_GFX11,
            (Format::Smem, _) => &SCALAR_GFX10,
            (Format::Mubuf | Format::Mtbuf, Gfx12 | Gfx125) => &BUFFER_GFX12,
            (Format::Mubuf, Gfx6 | Gfx7) => &MUBUF_GFX6,
            (Format::Mubuf, Gfx8 | Gfx9) => &MUBUF_GFX8,
            (Format::Mubuf, Gfx90a | Gfx940) => &MUBUF_GFX90A,
            (Format::Mubuf, Gfx10 | Gfx103) => &MUBUF_GFX10,
            (Format::Mubuf, Gfx11) => &MUBUF_GFX11,
            (Format::Mtbuf, Gfx6 | Gfx7) => &MTBUF_GFX6,
            (Format::Mtbuf, Gfx8 | Gfx9 | Gfx90a | Gfx940) => &MTBUF_GFX8,
            (Format::Mtbuf, Gfx10 | Gfx103) => &MTBUF_GFX10,
            (Format::Mtbuf, Gfx11) => &MTBUF_GFX11,
            (Format::Mimg, Gfx12 | Gfx125) => &IMAGE_GFX12,
            (Format::Mimg, Gfx11) => &IMAGE_GFX11,
            (Format::Mimg, Gfx10 | Gfx103) => &IMAGE_GFX10,
            (Format::Mimg, Gfx90a | Gfx940) => &IMAGE_GFX90A,
            (Format::Mimg, Gfx9) => &IMAGE_GFX9,
            (Format::Mimg, _) => &IMAGE_GFX6,
            (Format::Tensor, _) => &VECTOR_GFX12,
            (_, Gfx12 | Gfx125) => &FLAT_GFX12,
            (_, Gfx11) => &FLAT_GFX11,
            (_, Gfx10 | Gfx103) => &FLAT_GFX10,
            (_, Gfx940) => &FLAT_GFX940,
            _ => &FLAT_GFX7,
        }
    }
}
