//! Images as HSA describes them. Their texels lie row after row, also where HSA leaves the layout open.

use wavesmith_loader::{ChannelOrder, ChannelType, Geometry, ImageResource};

use crate::abi::{Outcome, Status};

/// An `hsa_ext_image_descriptor_t`.
#[repr(C)]
pub struct ImageDescriptor {
    geometry: u32,
    width: usize,
    height: usize,
    depth: usize,
    layers: usize,
    channel_type: u32,
    channel_order: u32,
}

impl ImageDescriptor {
    /// The image, with no padding between its rows.
    pub fn resource(&self) -> Outcome<ImageResource> {
        let &Self { width, height, depth, layers, .. } = self;
        // The numbers are those of `hsa_ext_image_geometry_t`. The last two are depth images.
        let (geometry, size) = match self.geometry {
            0 => (Geometry::Line, [width, 1, 1]),
            1 | 6 => (Geometry::Plane, [width, height, 1]),
            2 => (Geometry::Volume, [width, height, depth]),
            3 => (Geometry::LineArray, [width, layers, 1]),
            4 | 7 => (Geometry::PlaneArray, [width, height, layers]),
            5 => (Geometry::Buffer, [width, 1, 1]),
            _ => return Err(Status::INVALID_ARGUMENT),
        };
        let size = size.map(|extent| u32::try_from(extent.max(1)).unwrap_or(u32::MAX));
        if size.iter().zip(geometry.limits()).any(|(&extent, limit)| extent > limit) {
            return Err(Status::IMAGE_SIZE_UNSUPPORTED);
        }
        let format = ChannelOrder::numbered(self.channel_order).zip(ChannelType::numbered(self.channel_type));
        let (order, channel_type) =
            format.filter(|(order, kind)| order.takes(*kind)).ok_or(Status::IMAGE_FORMAT_UNSUPPORTED)?;
        Ok(ImageResource { geometry, size, pitch: size[0], order, channel_type })
    }
}

/// Rows of bytes in three dimensions, as an `hsa_pitched_ptr_t` describes them.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pitched {
    pub base: u64,
    /// The bytes from one row to the next, and from one slice to the next.
    pub row: u64,
    pub slice: u64,
}

impl Pitched {
    pub fn of_image(image: &ImageResource, texels: u64) -> Self {
        let row = u64::from(image.pitch) * image.texel_bytes();
        Self { base: texels, row, slice: row * u64::from(image.size[1]) }
    }

    /// The same rows from a byte, a row and a slice on.
    pub fn at(self, [x, y, z]: [u64; 3]) -> Self {
        Self { base: self.base + x + y * self.row + z * self.slice, ..self }
    }

    /// The bytes from the first of a box to its last.
    pub fn span(self, [bytes, rows, slices]: [u64; 3]) -> u64 {
        self.at([bytes, rows.saturating_sub(1), slices.saturating_sub(1)]).base - self.base
    }
}
