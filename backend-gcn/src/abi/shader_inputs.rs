//! Where a shader finds its arguments and its scratch, as LLVM lays them out for Mesa and PAL.

use wavesmith_frontend::ir::Stage;
use wavesmith_isa::{Generation, Target};
use wavesmith_mc::System;

use crate::register::{Bank, Reg};

/// How many of a pixel shader's first vector arguments have a bit in `SPI_PS_INPUT_ENA`.
const PIXEL_INPUTS: u32 = 16;
// The hardware hangs unless a pixel shader has some barycentric coordinates, and for its W those with perspective.
const BARYCENTRIC_INPUTS: u32 = 0x7f;
const PERSPECTIVE_INPUTS: u32 = 0xf;
const POSITION_W_INPUT: u32 = 1 << 11;

/// A link of a chain leaves the VGPRs below this one out of its arguments, and may always overwrite them.
pub const FIRST_CHAIN_VGPR: u32 = 8;
/// The scratch resource that each link of a chain passes to the next.
pub const CHAIN_SCRATCH_RESOURCE: Reg = Reg::sgpr(48, 4);
/// Under the triple `mesa3d`, this points to the scratch memory or to its descriptor.
pub const IMPLICIT_BUFFER_POINTER: Reg = Reg::sgpr(0, 2);

/// A scalar or a vector among a shader's arguments.
#[derive(Clone, Copy)]
pub struct ShaderArgument {
    pub bank: Bank,
    pub dwords: u32,
    pub is_used: bool,
}

/// The inputs of a pixel shader, with one bit for each.
#[derive(Clone, Copy, Debug, Default)]
pub struct PixelInputs {
    /// Those that have registers: `SPI_PS_INPUT_ADDR`.
    pub allocated: u32,
    /// Those that the hardware computes: `SPI_PS_INPUT_ENA`.
    pub enabled: u32,
}

#[derive(Clone, Debug)]
pub struct ShaderInputs {
    pub stage: Stage,
    /// The number of each argument's first register. An unused input of a pixel shader may have none.
    pub first_registers: Vec<Option<u32>>,
    /// One more than the highest SGPR and the highest VGPR that hold an argument.
    pub sgprs: u32,
    pub vgprs: u32,
    pub pixel: PixelInputs,
    /// The wave's offset in scratch, unless that is architected.
    pub wave_offset: Reg,
    /// Under PAL, the low half of the address of the global information table.
    pub table_pointer: Reg,
}

fn would_hang(inputs: u32) -> bool {
    inputs & BARYCENTRIC_INPUTS == 0 || inputs & PERSPECTIVE_INPUTS == 0 && inputs & POSITION_W_INPUT != 0
}

impl ShaderInputs {
    /// `reserved_pixel_inputs` get registers even if they are unused.
    pub fn lay_out(
        target: &Target,
        system: System,
        stage: Stage,
        arguments: &[ShaderArgument],
        reserved_pixel_inputs: u32,
    ) -> ShaderInputs {
        let mut pixel = PixelInputs::default();
        let mut has_registers = vec![true; arguments.len()];
        let mut vgprs = if stage.is_chain() { FIRST_CHAIN_VGPR } else { 0 };
        if stage == Stage::Pixel {
            pixel.allocated = reserved_pixel_inputs;
            let vectors =
                arguments.iter().zip(&mut has_registers).filter(|(argument, _)| argument.bank == Bank::Vector);
            for (bit, (argument, has_registers)) in (0..PIXEL_INPUTS).zip(vectors) {
                pixel.enabled |= u32::from(argument.is_used) << bit;
                pixel.allocated |= pixel.enabled;
                *has_registers = pixel.allocated >> bit & 1 != 0;
            }
            if would_hang(pixel.allocated) {
                pixel = PixelInputs { allocated: pixel.allocated | 1, enabled: pixel.enabled | 1 };
                vgprs = 2;
            }
            // Mesa mends this itself, when it knows what its prologue needs.
            if system == System::Pal && would_hang(pixel.enabled) {
                pixel.enabled |= 1 << pixel.allocated.trailing_zeros();
            }
        }
        let has_pointer = system == System::Mesa && !stage.is_chain();
        let mut sgprs = if has_pointer { IMPLICIT_BUFFER_POINTER.dwords.into() } else { 0 };
        let mut first_registers = Vec::new();
        for (argument, has_registers) in arguments.iter().zip(has_registers) {
            let next = if argument.bank == Bank::Scalar { &mut sgprs } else { &mut vgprs };
            first_registers.push(has_registers.then_some(*next));
            *next = next.saturating_add(if has_registers { argument.dwords } else { 0 });
        }
        // From gfx9 on, these stages are merged with the one before, and start with eight SGPRs of the hardware's.
        let is_merged = matches!(stage, Stage::Hull | Stage::Geometry) && target.generation() >= Generation::Gfx9;
        let [wave_offset, table_pointer] =
            if is_merged { [5, 8] } else { [sgprs, 0] }.map(|number| Reg::sgpr(number, 1));
        ShaderInputs { stage, first_registers, sgprs, vgprs, pixel, wave_offset, table_pointer }
    }

    /// One more than the highest SGPR that the hardware or the driver may have filled.
    pub fn filled_sgprs(&self) -> u32 {
        self.sgprs.max(self.wave_offset.first + 1).max(self.table_pointer.first + 1)
    }
}
