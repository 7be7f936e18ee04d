//! Arrays of random numbers, both as a kernel reads them and as f64.

use half::{bf16, f16};

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Bf16,
    F16,
    F32,
    U32,
    I8,
    /// E4M3, whose exponent has a bias of 8 on gfx942 and of 7 on gfx950.
    Fp8 {
        bias: i32,
    },
}

impl Element {
    /// The 8-bit type that a file's name gives for its quantised arrays, if it gives one.
    pub fn quantised(file: &str) -> Option<Self> {
        let bias = if file.starts_with("gfx942") { 8 } else { 7 };
        let fp8 = (file.contains("Fp8") || file.contains("a8w8")).then_some(Self::Fp8 { bias });
        fp8.or(file.contains("Int8").then_some(Self::I8))
    }

    /// The 16-bit type that a file's name gives.
    pub fn half(file: &str) -> Self {
        if file.contains("_fp16_") { Self::F16 } else { Self::Bf16 }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::F32 | Self::U32 => 4,
            Self::Bf16 | Self::F16 => 2,
            Self::I8 | Self::Fp8 { .. } => 1,
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<f64> {
        let value = |element: &[u8]| {
            let bits = element.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte));
            match self {
                Self::Bf16 => bf16::from_bits(bits as u16).into(),
                Self::F16 => f16::from_bits(bits as u16).into(),
                Self::F32 => f32::from_bits(bits).into(),
                Self::U32 => bits.into(),
                Self::I8 => (bits as i8).into(),
                Self::Fp8 { bias } => {
                    let (exponent, fraction) = ((bits >> 3 & 15) as i32, f64::from(bits & 7) / 8.0);
                    let sign = if bits & 128 == 0 { 1.0 } else { -1.0 };
                    sign * (f64::from(exponent.min(1)) + fraction) * 2f64.powi(exponent.max(1) - bias)
                }
            }
        };
        bytes.chunks(self.bytes()).map(value).collect()
    }

    /// About the greatest magnitude that [`Tensor::random`] gives.
    pub fn range(self) -> f64 {
        if self == Self::I8 { 128.0 } else { 1.0 }
    }
}

pub struct Tensor {
    pub bytes: Vec<u8>,
    pub values: Vec<f64>,
}

impl Tensor {
    pub fn random(element: Element, count: usize, random: &mut fastrand::Rng) -> Self {
        let mut bytes = Vec::new();
        for _ in 0..count {
            let value = 2.0 * random.f32() - 1.0;
            match element {
                Element::Bf16 => bytes.extend(bf16::from_f32(value).to_le_bytes()),
                Element::F16 => bytes.extend(f16::from_f32(value).to_le_bytes()),
                Element::F32 => bytes.extend(value.to_le_bytes()),
                Element::U32 => bytes.extend(random.u32(..).to_le_bytes()),
                Element::I8 => bytes.push(random.u8(..)),
                // The magnitudes are from an eighth to one.
                Element::Fp8 { bias } => bytes.push(u8::from(random.bool()) << 7 | (8 * bias as u8 - random.u8(..24))),
            }
        }
        Self { values: element.decode(&bytes), bytes }
    }

    /// Factors of f32, each from `least` to twice that.
    pub fn scales(least: f64, count: usize, random: &mut fastrand::Rng) -> Self {
        let bytes: Vec<u8> = (0..count).flat_map(|_| (least as f32 * (1.0 + random.f32())).to_le_bytes()).collect();
        Self { values: Element::F32.decode(&bytes), bytes }
    }
}

pub fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(x, y)| x * y).sum()
}

pub fn softmax(logits: &[f64]) -> Vec<f64> {
    let greatest = logits.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = logits.iter().map(|logit| (logit - greatest).exp()).sum();
    logits.iter().map(|logit| (logit - greatest).exp() / total).collect()
}

/// Takes `bytes` as an array of `shape`, and lays it out with its axes in `order`.
pub fn transposed(bytes: &[u8], shape: &[usize], order: &[usize]) -> Vec<u8> {
    assert_eq!(bytes.len(), shape.iter().product::<usize>());
    let source = |mut rest: usize| {
        let mut offset = 0;
        for &axis in order.iter().rev() {
            offset += rest % shape[axis] * shape[axis + 1..].iter().product::<usize>();
            rest /= shape[axis];
        }
        bytes[offset]
    };
    (0..bytes.len()).map(source).collect()
}

/// Lays a matrix out in blocks of `block_rows` by 16 bytes, which the lanes of a matrix instruction load in order.
pub fn shuffled(bytes: &[u8], rows: usize, block_rows: usize) -> Vec<u8> {
    transposed(bytes, &[rows / block_rows, block_rows, bytes.len() / rows / 16, 16], &[0, 2, 1, 3])
}
