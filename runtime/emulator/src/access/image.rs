//! Image resources: where the texels of an untiled image of one level lie.

use wavesmith_isa::Generation;
use wavesmith_loader::unified_format_shift;

use super::Location;
use super::texel::TexelFormat;
use crate::fault::{Checked, not_supported};

pub struct Image {
    base: u64,
    pub format: TexelFormat,
    /// The size along each axis. The layers of an array are its last axis.
    pub size: [i64; 3],
    pitch: i64,
    /// How many axes are filtered.
    pub dimensions: usize,
    /// How many axes have a coordinate: the filtered ones, and an array's layer.
    pub coordinates: usize,
}

impl Image {
    /// Decodes an image resource. It holds each size, and the pitch, minus one.
    pub fn new(words: [u32; 8], generation: Generation) -> Checked<Self> {
        let height = words[2] >> 14 & 0x3fff;
        let depth = words[4] & 0x1fff;
        let (width, pitch, format) = if generation >= Generation::Gfx10 {
            let width = words[1] >> 30 | (words[2] & 0xfff) << 2;
            let format = words[1] >> unified_format_shift(generation);
            // A 1D or 2D image (resource type 8 or 9) may have a pitch in the place of the depth.
            let pitch = if words[3] >> 28 <= 9 { width.max(words[4] & 0x3fff) } else { width };
            (width, pitch, TexelFormat::unified(format & 0xff, generation, Some(words[3])))
        } else {
            let format = TexelFormat::new(words[1] >> 20 & 63, words[1] >> 26 & 15, Some(words[3]));
            (words[2] & 0x3fff, words[4] >> 13 & 0xffff, format)
        };
        let (dimensions, coordinates, size) = match words[3] >> 28 {
            // These are the resource types 1D, 2D, 3D, 1D array and 2D array.
            8 => (1, 1, [width, 0, 0]),
            9 => (2, 2, [width, height, 0]),
            10 => (3, 3, [width, height, depth]),
            12 => (1, 2, [width, depth, 0]),
            13 => (2, 3, [width, height, depth]),
            kind => return not_supported(format_args!("an image of type {kind}")),
        };
        if words[3] >> 12 & 0x1fff != 0 {
            return not_supported("a tiled or mipmapped image");
        }
        Ok(Self {
            base: (u64::from(words[1] & 0xff) << 32 | u64::from(words[0])) << 8,
            format: format?,
            size: size.map(|last| i64::from(last) + 1),
            pitch: i64::from(pitch) + 1,
            dimensions,
            coordinates,
        })
    }

    pub fn locate(&self, position: [i64; 3]) -> Location {
        if !(0..3).all(|axis| (0..self.size[axis]).contains(&position[axis])) {
            return Location::Nowhere;
        }
        let index = (position[2] * self.size[1] + position[1]) * self.pitch + position[0];
        Location::Global(self.base + index as u64 * u64::from(self.format.bytes()))
    }
}
