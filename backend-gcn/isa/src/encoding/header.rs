//! How the first dword tells its format and opcode.

use crate::{Family, Format, Generation, Opcode};

/// The bits that tell a format from the others, and the position of its opcode field.
pub(super) struct Header {
    pub format: Format,
    mask: u32,
    bits: u32,
    opcode_low: u32,
    opcode_width: u32,
    /// Where gfx10 keeps one more bit of the opcode.
    opcode_top: Option<u32>,
}

const fn header(format: Format, mask: u32, bits: u32, opcode_low: u32, opcode_width: u32) -> Header {
    Header { format, mask, bits, opcode_low, opcode_width, opcode_top: None }
}

/// In each list, a format that is carved out of another's opcodes stands before it.
/// This one has the formats that are the same in all generations.
const COMMON: &[Header] = &[
    header(Format::Vop1, 0xfe00_0000, 0x7e00_0000, 9, 8),
    header(Format::Vopc, 0xfe00_0000, 0x7c00_0000, 17, 8),
    header(Format::Vop2, 0x8000_0000, 0x0000_0000, 25, 6),
    header(Format::Sop1, 0xff80_0000, 0xbe80_0000, 8, 8),
    header(Format::Sopc, 0xff80_0000, 0xbf00_0000, 16, 7),
    header(Format::Sopp, 0xff80_0000, 0xbf80_0000, 16, 7),
    header(Format::Sopk, 0xf000_0000, 0xb000_0000, 23, 5),
    header(Format::Sop2, 0xc000_0000, 0x8000_0000, 23, 7),
];

const GFX6: &[Header] = &[
    header(Format::Vop3, 0xfc00_0000, 0xd000_0000, 17, 9),
    header(Format::Smem, 0xf800_0000, 0xc000_0000, 22, 5),
    header(Format::Ds, 0xfc00_0000, 0xd800_0000, 18, 8),
    header(Format::Flat, 0xfc00_c000, 0xdc00_0000, 18, 7),
    header(Format::Mubuf, 0xfc00_0000, 0xe000_0000, 18, 7),
    header(Format::Mtbuf, 0xfc00_0000, 0xe800_0000, 16, 3),
    header(Format::Mimg, 0xfc00_0000, 0xf000_0000, 18, 7),
    header(Format::Export, 0xfc00_0000, 0xf800_0000, 0, 0),
    header(Format::Vintrp, 0xfc00_0000, 0xc800_0000, 16, 2),
];

const GFX8: &[Header] = &[
    header(Format::Vop3p, 0xff80_0000, 0xd380_0000, 16, 7),
    header(Format::Vop3, 0xfc00_0000, 0xd000_0000, 16, 10),
    header(Format::Smem, 0xfc00_0000, 0xc000_0000, 18, 8),
    header(Format::Ds, 0xfc00_0000, 0xd800_0000, 17, 8),
    header(Format::Flat, 0xfc00_c000, 0xdc00_0000, 18, 7),
    header(Format::Scratch, 0xfc00_c000, 0xdc00_4000, 18, 7),
    header(Format::Global, 0xfc00_c000, 0xdc00_8000, 18, 7),
    header(Format::Mubuf, 0xfc00_0000, 0xe000_0000, 18, 7),
    header(Format::Mtbuf, 0xfc00_0000, 0xe800_0000, 15, 4),
    header(Format::Mimg, 0xfc00_0000, 0xf000_0000, 18, 7),
    header(Format::Export, 0xfc00_0000, 0xc400_0000, 0, 0),
    header(Format::Vintrp, 0xfc00_0000, 0xd400_0000, 16, 2),
];

const GFX10: &[Header] = &[
    header(Format::Vop3p, 0xff80_0000, 0xcc00_0000, 16, 7),
    header(Format::Vop3, 0xfc00_0000, 0xd400_0000, 16, 10),
    header(Format::Smem, 0xfc00_0000, 0xf400_0000, 18, 8),
    header(Format::Ds, 0xfc00_0000, 0xd800_0000, 18, 8),
    header(Format::Flat, 0xfc00_c000, 0xdc00_0000, 18, 7),
    header(Format::Scratch, 0xfc00_c000, 0xdc00_4000, 18, 7),
    header(Format::Global, 0xfc00_c000, 0xdc00_8000, 18, 7),
    header(Format::Mubuf, 0xfc00_0000, 0xe000_0000, 18, 8),
    Header { opcode_top: Some(53), ..header(Format::Mtbuf, 0xfc00_0000, 0xe800_0000, 16, 3) },
    Header { opcode_top: Some(0), ..header(Format::Mimg, 0xfc00_0000, 0xf000_0000, 18, 7) },
    header(Format::Export, 0xfc00_0000, 0xf800_0000, 0, 0),
    header(Format::Vintrp, 0xfc00_0000, 0xc800_0000, 16, 2),
];

const GFX11: &[Header] = &[
    header(Format::Vop3p, 0xff80_0000, 0xcc00_0000, 16, 7),
    header(Format::Vop3, 0xfc00_0000, 0xd400_0000, 16, 10),
    header(Format::Smem, 0xfc00_0000, 0xf400_0000, 18, 8),
    header(Format::Ds, 0xfc00_0000, 0xd800_0000, 18, 8),
    header(Format::Flat, 0xfc03_0000, 0xdc00_0000, 18, 7),
    header(Format::Scratch, 0xfc03_0000, 0xdc01_0000, 18, 7),
    header(Format::Global, 0xfc03_0000, 0xdc02_0000, 18, 7),
    header(Format::Mubuf, 0xfc00_0000, 0xe000_0000, 18, 8),
    header(Format::Mtbuf, 0xfc00_0000, 0xe800_0000, 15, 4),
    header(Format::Mimg, 0xfc00_0000, 0xf000_0000, 18, 8),
    header(Format::Export, 0xfc00_0000, 0xf800_0000, 0, 0),
    header(Format::Vinterp, 0xff80_0000, 0xcd00_0000, 16, 7),
    header(Format::Ldsdir, 0xff00_0000, 0xce00_0000, 20, 2),
];

const GFX12: &[Header] = &[
    header(Format::Vop3p, 0xff00_0000, 0xcc00_0000, 16, 8),
    header(Format::Vop3, 0xfc00_0000, 0xd400_0000, 16, 10),
    header(Format::Smem, 0xfc00_0000, 0xf400_0000, 13, 6),
    header(Format::Ds, 0xfc00_0000, 0xd800_0000, 18, 8),
    header(Format::Flat, 0xff00_0000, 0xec00_0000, 14, 8),
    header(Format::Scratch, 0xff00_0000, 0xed00_0000, 14, 8),
    header(Format::Global, 0xff00_0000, 0xee00_0000, 14, 8),
    header(Format::Mtbuf, 0xfc3c_0000, 0xc420_0000, 14, 4),
    header(Format::Mubuf, 0xfc00_0000, 0xc400_0000, 14, 8),
    header(Format::Tensor, 0xffff_8007, 0xd071_0001, 14, 8),
    header(Format::Mimg, 0xfc00_0000, 0xd000_0000, 14, 8),
    GFX12_SAMPLE,
    header(Format::Export, 0xfc00_0000, 0xf800_0000, 0, 0),
    header(Format::Vinterp, 0xff80_0000, 0xcd00_0000, 16, 7),
    header(Format::Ldsdir, 0xff00_0000, 0xce00_0000, 20, 2),
];

/// On gfx12, the image instructions that take a sampler have a header of their own.
const GFX12_SAMPLE: Header = header(Format::Mimg, 0xfc00_0000, 0xe400_0000, 14, 8);

/// The prefixes that hold a matrix instruction's scales: the family, the dwords of each scale, and the high half of the
/// prefix's first dword.
pub(super) const SCALE_PREFIXES: [(Family, u8, u32); 3] =
    [(Family::Gfx940, 1, 0xd3ac_0000), (Family::Gfx125, 1, 0xcc35_0000), (Family::Gfx125, 2, 0xcc3a_0000)];

impl Header {
    /// The headers of the formats that differ between generations.
    fn of_generation(generation: Generation) -> &'static [Header] {
        match generation {
            Generation::Gfx6 | Generation::Gfx7 => GFX6,
            Generation::Gfx8 | Generation::Gfx9 => GFX8,
            Generation::Gfx10 => GFX10,
            Generation::Gfx11 => GFX11,
            Generation::Gfx12 => GFX12,
        }
    }

    pub fn of(opcode: Opcode, format: Format, generation: Generation) -> &'static Header {
        if generation >= Generation::Gfx12 && opcode.goes_through_sampler() {
            return &GFX12_SAMPLE;
        }
        let headers = if format.is_scalar_alu() || format.is_short_vector_alu() {
            COMMON
        } else {
            Self::of_generation(generation)
        };
        headers.iter().find(|header| header.format == format).expect("every format has a header")
    }

    /// The first two dwords of an encoding that has only this header and the opcode `number` filled in.
    pub fn with_number(&self, number: u16) -> u64 {
        let low = u32::from(number) & ((1 << self.opcode_width) - 1);
        let top = u64::from(number >> self.opcode_width);
        u64::from(self.bits | low << self.opcode_low) | self.opcode_top.map_or(0, |place| top << place)
    }

    /// The opcode number in the first two dwords of an encoding.
    pub fn number_in(&self, bits: u64) -> u16 {
        let top = self.opcode_top.map_or(0, |place| bits >> place & 1);
        (bits >> self.opcode_low & ((1 << self.opcode_width) - 1) | top << self.opcode_width) as u16
    }

    /// The header that an instruction's first dword has.
    pub fn matching(word: u32, generation: Generation) -> Option<&'static Header> {
        COMMON.iter().chain(Self::of_generation(generation)).find(|header| word & header.mask == header.bits)
    }
}

/// Where a format's opcodes start among VOP3's.
pub(super) fn e64_base(format: Format, generation: Generation) -> u16 {
    match format {
        Format::Vop2 => 0x100,
        Format::Vop1 if matches!(generation, Generation::Gfx8 | Generation::Gfx9) => 0x140,
        Format::Vop1 => 0x180,
        _ => 0,
    }
}
