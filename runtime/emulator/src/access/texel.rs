//! The formats of images and typed buffers, which convert between a texel's bytes and four channels in registers.

use wavesmith_isa::Generation;
use wavesmith_loader::unified_formats;

use crate::fault::{Checked, not_supported};
use crate::vector::{Float, Half};

/// Red, green, blue and alpha: f32, or integers for an integer format.
pub type Texel = [u32; 4];

#[derive(Clone, Copy, PartialEq, Eq)]
enum NumberFormat {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
    /// As `Unorm`, but the first three channels are colours in sRGB.
    Srgb,
}

/// The index of the stored channel that is never in sRGB, and that has only two bits beside three of ten.
const FOURTH: u32 = 3;

fn srgb_to_linear(value: f64) -> f64 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

fn linear_to_srgb(value: f64) -> f64 {
    if value <= 0.003_130_8 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }
}

pub struct TexelFormat {
    channels: u32,
    channel_bits: u32,
    number: NumberFormat,
    /// What red, green, blue and alpha each read: 0 and 1 are those constants, and 4 to 7 are the stored channels.
    selects: [u32; 4],
}

impl TexelFormat {
    /// Decodes a format. `selects` has three bits for each channel; without it, the channels are in their stored order.
    pub fn new(data_format: u32, number_format: u32, selects: Option<u32>) -> Checked<Self> {
        /// Each supported data format, with its number of channels and the bits of each.
        const SHAPES: [(u32, u32, u32); 11] = [
            (1, 1, 8),
            (2, 1, 16),
            (3, 2, 8),
            (4, 1, 32),
            (5, 2, 16),
            (9, 4, 10),
            (10, 4, 8),
            (11, 2, 32),
            (12, 4, 16),
            (13, 3, 32),
            (14, 4, 32),
        ];
        let Some(&(_, channels, channel_bits)) = SHAPES.iter().find(|shape| shape.0 == data_format) else {
            return not_supported(format_args!("data format {data_format}"));
        };
        let number = match number_format {
            0 => NumberFormat::Unorm,
            1 => NumberFormat::Snorm,
            2 => NumberFormat::Uscaled,
            3 => NumberFormat::Sscaled,
            4 => NumberFormat::Uint,
            5 => NumberFormat::Sint,
            7 if channel_bits >= 16 => NumberFormat::Float,
            9 if channel_bits == 8 => NumberFormat::Srgb,
            _ => return not_supported(format_args!("number format {number_format}")),
        };
        // A channel that is not stored reads 0, except for alpha, which reads 1.
        let in_order = |channel: u32| if channel < channels { 4 + channel } else { u32::from(channel == 3) };
        let selects = [0, 1, 2, 3].map(|channel| selects.map_or(in_order(channel), |bits| bits >> (3 * channel) & 7));
        Ok(Self { channels, channel_bits, number, selects })
    }

    /// Decodes the single number that RDNA has for both the data format and the number format.
    pub fn unified(format: u32, generation: Generation, selects: Option<u32>) -> Checked<Self> {
        match unified_formats(generation).find(|row| row.0 == format) {
            Some((_, (data_format, number_format))) => Self::new(data_format, number_format, selects),
            None => not_supported(format_args!("format {format}")),
        }
    }

    pub fn bytes(&self) -> u32 {
        ((self.channels - 1) * self.channel_bits + self.bits_of(self.channels - 1)) / 8
    }

    fn bits_of(&self, channel: u32) -> u32 {
        if self.channel_bits == 10 && channel == FOURTH { 2 } else { self.channel_bits }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.number, NumberFormat::Uint | NumberFormat::Sint)
    }

    /// The value one in a channel's register: an integer or an f32, as the format needs.
    pub fn one(&self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    /// The greatest unsigned and signed values of a channel.
    fn limits(&self, channel: u32) -> (u32, i32) {
        let unused = 32 - self.bits_of(channel);
        (u32::MAX >> unused, i32::MAX >> unused)
    }

    pub fn decode(&self, stored: u128) -> Texel {
        self.selects.map(|select| {
            let Some(channel) = select.checked_sub(4) else { return if select == 1 { self.one() } else { 0 } };
            let unused = 32 - self.bits_of(channel);
            let (top, signed_top) = self.limits(channel);
            let bits = (stored >> (channel * self.channel_bits)) as u32 & top;
            let signed = (bits << unused) as i32 >> unused;
            let value = match self.number {
                NumberFormat::Sint => return signed as u32,
                NumberFormat::Float if self.channel_bits == 16 => Half(bits as u16).to_f64(),
                NumberFormat::Uint | NumberFormat::Float => return bits,
                NumberFormat::Srgb if channel != FOURTH => srgb_to_linear(f64::from(bits) / f64::from(top)),
                NumberFormat::Unorm | NumberFormat::Srgb => f64::from(bits) / f64::from(top),
                NumberFormat::Snorm => (f64::from(signed) / f64::from(signed_top)).max(-1.0),
                NumberFormat::Uscaled => bits.into(),
                NumberFormat::Sscaled => signed.into(),
            };
            (value as f32).to_bits()
        })
    }

    pub fn encode(&self, texel: Texel) -> u128 {
        (0..self.channels).fold(0, |stored, channel| {
            let (top, signed_top) = self.limits(channel);
            let clamp_signed = |value: i32| value.clamp(-signed_top - 1, signed_top) as u32;
            let to_unorm = |value: f64| (value.clamp(0.0, 1.0) * f64::from(top)).round_ties_even() as u32;
            let bits = self.selects.iter().position(|&select| select == 4 + channel).map_or(0, |index| texel[index]);
            let value = f32::from_bits(bits).to_f64();
            let bits = match self.number {
                NumberFormat::Uint => bits.min(top),
                NumberFormat::Sint => clamp_signed(bits as i32),
                NumberFormat::Float if self.channel_bits == 16 => Half::rounded(value).0.into(),
                NumberFormat::Float => bits,
                NumberFormat::Srgb if channel != FOURTH => to_unorm(linear_to_srgb(value)),
                NumberFormat::Unorm | NumberFormat::Srgb => to_unorm(value),
                NumberFormat::Snorm => (value.clamp(-1.0, 1.0) * f64::from(signed_top)).round_ties_even() as i32 as u32,
                NumberFormat::Uscaled => (value as u32).min(top),
                NumberFormat::Sscaled => clamp_signed(value as i32),
            };
            stored | u128::from(bits & top) << (channel * self.channel_bits)
        })
    }
}

/// The position in the registers and the index of each channel of `mask`.
fn enabled_channels(mask: u8) -> impl Iterator<Item = (usize, usize)> {
    (0..4).filter(move |channel| mask >> channel & 1 != 0).enumerate()
}

/// Packs the channels of `mask` for registers: as dwords or, with `half_spacing`, as halves that lie that many bits
/// apart.
pub fn to_registers(format: &TexelFormat, texel: Texel, mask: u8, half_spacing: Option<u32>) -> u128 {
    enabled_channels(mask).fold(0, |data, (slot, channel)| {
        data | match (half_spacing, format.is_integer()) {
            (None, _) => u128::from(texel[channel]) << (32 * slot),
            (Some(spacing), true) => u128::from(texel[channel] as u16) << (spacing as usize * slot),
            (Some(spacing), false) => {
                u128::from(Half::rounded(f32::from_bits(texel[channel]).to_f64()).0) << (spacing as usize * slot)
            }
        }
    })
}

/// The inverse of [`to_registers`].
pub fn from_registers(format: &TexelFormat, data: u128, mask: u8, half_spacing: Option<u32>) -> Texel {
    let mut texel = Texel::default();
    for (slot, channel) in enabled_channels(mask) {
        let half = (data >> (half_spacing.unwrap_or(16) as usize * slot)) as u16;
        texel[channel] = match format.number {
            _ if half_spacing.is_none() => (data >> (32 * slot)) as u32,
            NumberFormat::Uint => half.into(),
            NumberFormat::Sint => half as i16 as u32,
            _ => (Half(half).to_f64() as f32).to_bits(),
        };
    }
    texel
}

#[test]
fn packed_and_srgb_texels_convert_both_ways() {
    let packed = TexelFormat::new(9, 0, None).unwrap();
    let stored = 2 << 30 | 1023 << 20 | 341;
    assert_eq!((packed.bytes(), packed.decode(stored).map(f32::from_bits)), (4, [1.0 / 3.0, 0.0, 1.0, 2.0 / 3.0]));
    assert_eq!(packed.encode(packed.decode(stored)), stored);
    let srgb = TexelFormat::unified(66, Generation::Gfx11, None).unwrap();
    let thousandths = srgb.decode(0x80ff_0580).map(|bits| (1000.0 * f32::from_bits(bits)).round());
    assert_eq!(thousandths, [216.0, 2.0, 1000.0, 502.0]);
    assert_eq!(srgb.encode(srgb.decode(0x80ff_0580)), 0x80ff_0580);
}
