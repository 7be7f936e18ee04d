//! Images and samplers as ROCm's device libraries expect them: the processor's resource words, then the runtime's own.

use wavesmith_isa::Generation;

use crate::device::{Device, Protection};
use crate::error::Error;

/// The `NUM_FORMAT` of colours in sRGB.
const SRGB: u32 = 9;
/// HSA's numbers for the orders RGB and sRGBA.
const RGB_ORDER: u32 = 6;
const SRGBA_ORDER: u32 = 14;

/// The number that RDNA gives each pair of a data format and a number format. The pairs that exist are numbered in
/// order.
pub fn unified_formats(generation: Generation) -> impl Iterator<Item = (u32, (u32, u32))> {
    // The numbers are GCN's `DATA_FORMAT` and `NUM_FORMAT`. The latter are unorm, snorm, uscaled, sscaled, uint and
    // sint from 0 to 5, and float at 7.
    let number_formats = move |data_format: u32| -> &'static [u32] {
        match data_format {
            6 | 7 if generation >= Generation::Gfx11 => &[7],
            8 if generation >= Generation::Gfx11 => &[0, 1, 4, 5],
            1 | 3 | 8..=10 => &[0, 1, 2, 3, 4, 5],
            4 | 11 | 13 | 14 => &[4, 5, 7],
            _ => &[0, 1, 2, 3, 4, 5, 7],
        }
    };
    let pairs = (1..=14).flat_map(move |data| number_formats(data).iter().map(move |&number| (data, number)));
    // The sRGB formats of one, two and four bytes come later.
    let first_srgb = if generation >= Generation::Gfx11 { 64 } else { 128 };
    (1..).zip(pairs).chain((first_srgb..).zip([1, 3, 10].map(|data| (data, SRGB))))
}

/// The lowest bit of the format in the second word of RDNA's image resource.
pub fn unified_format_shift(generation: Generation) -> u32 {
    if generation >= Generation::Gfx12 { 17 } else { 20 }
}

/// How a channel is stored. The discriminant is HSA's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelType {
    Snorm8 = 0,
    Snorm16 = 1,
    Unorm8 = 2,
    Unorm16 = 3,
    /// Three channels of ten bits in one dword.
    Unorm101010 = 7,
    I8 = 8,
    I16 = 9,
    I32 = 10,
    U8 = 11,
    U16 = 12,
    U32 = 13,
    F16 = 14,
    F32 = 15,
}

impl ChannelType {
    /// The type with this number in HSA, unless it is a packed one of less than a dword.
    pub fn numbered(number: u32) -> Option<Self> {
        use ChannelType::*;
        let all = [Snorm8, Snorm16, Unorm8, Unorm16, Unorm101010, I8, I16, I32, U8, U16, U32, F16, F32];
        all.into_iter().find(|&kind| kind as u32 == number)
    }

    /// The bytes of a channel, or of a whole packed texel.
    pub fn bytes(self) -> usize {
        match self {
            Self::Snorm8 | Self::Unorm8 | Self::I8 | Self::U8 => 1,
            Self::Snorm16 | Self::Unorm16 | Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 | Self::Unorm101010 => 4,
        }
    }

    /// The hardware's `NUM_FORMAT`.
    fn number_format(self) -> u32 {
        match self {
            Self::Unorm8 | Self::Unorm16 | Self::Unorm101010 => 0,
            Self::Snorm8 | Self::Snorm16 => 1,
            Self::U8 | Self::U16 | Self::U32 => 4,
            Self::I8 | Self::I16 | Self::I32 => 5,
            Self::F16 | Self::F32 => 7,
        }
    }
}

/// Which channels a texel stores, and in what order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelOrder {
    /// HSA's number for the order.
    number: u32,
    /// How many values of the channel type a texel has.
    channels: u32,
    /// What red, green, blue and alpha read: 0, 1, or 4 plus the index of a stored channel.
    selects: [u32; 4],
}

impl ChannelOrder {
    /// The order with this number in HSA, if AMD's OpenCL has it.
    pub fn numbered(number: u32) -> Option<Self> {
        let (channels, selects) = match number {
            0 => (1, [0, 0, 0, 4]), // A
            1 => (1, [4, 0, 0, 1]), // R
            3 => (2, [4, 5, 0, 1]), // RG
            5 => (2, [4, 0, 0, 5]), // RA
            RGB_ORDER => (1, [6, 5, 4, 1]),
            SRGBA_ORDER => (4, [4, 5, 6, 7]),
            8 => (4, [4, 5, 6, 7]),  // RGBA
            9 => (4, [6, 5, 4, 7]),  // BGRA
            10 => (4, [5, 6, 7, 4]), // ARGB
            11 => (4, [7, 6, 5, 4]), // ABGR
            16 => (1, [4, 4, 4, 4]), // intensity
            17 => (1, [4, 4, 4, 1]), // luminance
            18 => (1, [4, 0, 0, 0]), // depth
            _ => return None,
        };
        Some(Self { number, channels, selects })
    }

    /// Whether the hardware has this order with channels of a type.
    pub fn takes(self, channel_type: ChannelType) -> bool {
        match self.number {
            SRGBA_ORDER => channel_type == ChannelType::Unorm8,
            number => (number == RGB_ORDER) == (channel_type == ChannelType::Unorm101010),
        }
    }
}

/// The shape of an image. The discriminant is the hardware's type of resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    /// A line that is reached through a buffer resource.
    Buffer = 0,
    Line = 8,
    Plane = 9,
    Volume = 10,
    LineArray = 12,
    PlaneArray = 13,
}

impl Geometry {
    /// The greatest size along each axis. The layers of an array are its last axis.
    pub fn limits(self) -> [u32; 3] {
        const SIDE: u32 = 16384;
        const DEPTH: u32 = 8192;
        match self {
            Self::Buffer => [1 << 27, 1, 1],
            Self::Line => [SIDE, 1, 1],
            Self::Plane => [SIDE, SIDE, 1],
            Self::LineArray => [SIDE, DEPTH, 1],
            Self::Volume | Self::PlaneArray => [SIDE, SIDE, DEPTH],
        }
    }
}

/// An untiled image of one level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageResource {
    pub geometry: Geometry,
    /// The size along each axis, within [`Geometry::limits`].
    pub size: [u32; 3],
    /// The texels from one row to the next.
    pub pitch: u32,
    pub order: ChannelOrder,
    pub channel_type: ChannelType,
}

impl ImageResource {
    /// The alignment of the texels.
    pub const ALIGNMENT: u64 = 256;

    pub fn texel_bytes(&self) -> u64 {
        u64::from(self.order.channels) * self.channel_type.bytes() as u64
    }

    /// The hardware's `DATA_FORMAT` and `NUM_FORMAT`.
    fn formats(&self) -> (u32, u32) {
        // The rows are for 1, 2 and 4 channels, and the columns for channels of 1, 2 and 4 bytes.
        const DATA_FORMATS: [[u32; 3]; 3] = [[1, 2, 4], [3, 5, 11], [10, 12, 14]];
        const FORMAT_2_10_10_10: u32 = 9;
        let row = DATA_FORMATS[self.order.channels.ilog2() as usize];
        let data_format = row[self.channel_type.bytes().ilog2() as usize];
        match self.order.number {
            RGB_ORDER => (FORMAT_2_10_10_10, self.channel_type.number_format()),
            SRGBA_ORDER => (data_format, SRGB),
            _ => (data_format, self.channel_type.number_format()),
        }
    }

    fn unified_format(&self, generation: Generation) -> u32 {
        unified_formats(generation).find(|row| row.1 == self.formats()).map_or(0, |row| row.0)
    }

    /// The words that a kernel takes for the image whose data is at `texels`, or `None` if they cannot hold its pitch.
    /// The first eight are the resource, and the device libraries read the rest.
    pub fn words(&self, generation: Generation, texels: u64) -> Option<[u32; 12]> {
        let mut words = [0; 12];
        if self.geometry == Geometry::Buffer {
            words[..4].copy_from_slice(&self.buffer_resource(generation, texels));
        } else {
            words[..5].copy_from_slice(&self.image_resource(generation, texels)?);
        }
        words[3] |= self.order.selects.iter().rev().fold(0, |bits, select| bits << 3 | select);
        words[8..11].copy_from_slice(&[self.channel_type as u32, self.order.number, self.size[0]]);
        Some(words)
    }

    fn buffer_resource(&self, generation: Generation, texels: u64) -> [u32; 4] {
        let stride = self.texel_bytes() as u32;
        let records = if generation == Generation::Gfx8 { self.size[0] * stride } else { self.size[0] };
        let (data_format, number_format) = self.formats();
        let format = if generation >= Generation::Gfx10 {
            self.unified_format(generation)
        } else {
            data_format << 3 | number_format
        };
        [texels as u32, (texels >> 32) as u32 | stride << 16, records, format << 12]
    }

    /// The resource holds each size, and the pitch, minus one.
    fn image_resource(&self, generation: Generation, texels: u64) -> Option<[u32; 5]> {
        let [width, height, depth] = match self.size {
            [width, layers, _] if self.geometry == Geometry::LineArray => [width, 1, layers],
            size => size,
        };
        if !(width..=Geometry::Plane.limits()[0]).contains(&self.pitch) {
            return None;
        }
        let kind = (self.geometry as u32) << 28;
        let mut words = [(texels >> 8) as u32, (texels >> 40) as u32, (height - 1) << 14, kind, depth - 1];
        if generation >= Generation::Gfx10 {
            words[1] |= self.unified_format(generation) << unified_format_shift(generation) | (width - 1) << 30;
            words[2] |= (width - 1) >> 2;
            if self.pitch != width {
                // The pitch takes the place of the depth.
                words[4] = matches!(self.geometry, Geometry::Line | Geometry::Plane).then_some(self.pitch - 1)?;
            }
        } else {
            let (data_format, number_format) = self.formats();
            words[1] |= data_format << 20 | number_format << 26;
            words[2] |= width - 1;
            words[4] |= (self.pitch - 1) << 13;
        }
        Some(words)
    }
}

/// An image whose texels lie row after row with no padding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageLayout {
    /// The width, then the height and the depth if the image has them.
    pub size: Vec<u32>,
    /// The number of channels: 1, 2 or 4, for R, RG or RGBA.
    pub channels: usize,
    pub channel_type: ChannelType,
}

impl ImageLayout {
    /// The bytes that the texels take.
    pub fn bytes(&self) -> usize {
        let texel = self.channels * self.channel_type.bytes();
        self.size.iter().fold(texel, |bytes, &extent| bytes.saturating_mul(extent as usize))
    }

    /// Allocates the descriptor that a kernel takes for the image whose data is at `texels`.
    pub fn describe(&self, device: &mut dyn Device, generation: Generation, texels: u64) -> Result<u64, Error> {
        // A GPU pads rows by rules that differ between processors, and that only AMD's image library knows.
        if device.target().is_some() {
            return Err(Error::Launch("image arguments are not supported on a GPU, only on the emulator".into()));
        }
        let fits = self.size.iter().zip(Geometry::Volume.limits()).all(|(extent, limit)| (1..=limit).contains(extent));
        if !fits || !(1..=3).contains(&self.size.len()) {
            return Err(Error::Launch("an image has one to three sizes, up to 16384 by 16384 by 8192".into()));
        }
        let order = match self.channels {
            1 => ChannelOrder::numbered(1),
            2 => ChannelOrder::numbered(3),
            4 => ChannelOrder::numbered(8),
            _ => None,
        };
        let order =
            order.ok_or_else(|| Error::Launch(format!("an image has 1, 2 or 4 channels, not {}", self.channels)))?;
        let geometry = [Geometry::Line, Geometry::Plane, Geometry::Volume][self.size.len() - 1];
        let size = std::array::from_fn(|axis| self.size.get(axis).copied().unwrap_or(1));
        let image = ImageResource { geometry, size, pitch: size[0], order, channel_type: self.channel_type };
        let words = image.words(generation, texels).expect("rows without padding need no pitch");
        device.allocate("an image's descriptor", &words.map(u32::to_le_bytes).concat(), Protection::ReadOnly)
    }
}

/// What a coordinate outside the image reads. The discriminant is the hardware's number for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Addressing {
    Repeat = 0,
    MirroredRepeat = 1,
    #[default]
    ClampToEdge = 2,
    /// The coordinate reads transparent black.
    ClampToBorder = 6,
}

/// How an image is sampled, as an OpenCL sampler says it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    pub normalized_coordinates: bool,
    pub addressing: Addressing,
    /// Whether neighbouring texels are interpolated. Otherwise the nearest one is taken.
    pub linear: bool,
}

impl Sampler {
    /// Allocates the descriptor that a kernel takes for this sampler.
    pub fn describe(&self, device: &mut dyn Device) -> Result<u64, Error> {
        device.allocate("a sampler", &self.words().map(u32::to_le_bytes).concat(), Protection::ReadOnly)
    }

    pub fn words(&self) -> [u32; 8] {
        let addressing = self.addressing as u32;
        let linear = u32::from(self.linear);
        let mut words = [0; 8];
        // Word 0 has the clamp mode of each axis and `FORCE_UNNORMALIZED`. Word 2 has the filters for magnifying and
        // minifying.
        words[0] = addressing | addressing << 3 | addressing << 6 | u32::from(!self.normalized_coordinates) << 15;
        words[2] = linear << 20 | linear << 22;
        words
    }
}
