//! Matrix products: one tile of C = A × Bᵀ.

use anyhow::Result;
use half::bf16;
use wavesmith_runtime::Kernel;

use super::package::sizes;
use super::problem::{Call, Problem, SLOT_BYTES, Tolerance, float};
use super::tensor::{Element, dot, shuffled, transposed};

/// How many elements of an fp4 matrix share a scale.
const SCALE_GROUP: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Factors of bf16, and a result of f32.
    Bf16,
    /// Factors of i8 with a scale of f32 for each row, and a result of bf16. B is shuffled.
    I8,
    /// Factors of fp4 with a scale for each group, and a result of bf16.
    Fp4 { is_shuffled: bool },
}

/// A random matrix: its bytes and its scales as the kernel reads them, and its scaled values row by row.
struct Factor {
    bytes: Vec<u8>,
    scales: Vec<u8>,
    values: Vec<f64>,
}

impl Factor {
    fn random(kind: Kind, rows: usize, depth: usize, random: &mut fastrand::Rng) -> Self {
        let count = rows * depth;
        match kind {
            Kind::Bf16 => {
                let elements: Vec<bf16> = (0..count).map(|_| bf16::from_f32(random.f32() - 0.5)).collect();
                let bytes = elements.iter().flat_map(|element| element.to_le_bytes()).collect();
                Self { bytes, scales: Vec::new(), values: elements.into_iter().map(f64::from).collect() }
            }
            Kind::I8 => {
                let bytes: Vec<u8> = (0..count).map(|_| random.u8(..)).collect();
                let scales: Vec<f32> = (0..rows).map(|_| (1.0 + random.f32()) / 128.0).collect();
                let value = |index: usize| f64::from(bytes[index] as i8) * f64::from(scales[index / depth]);
                let values = (0..count).map(value).collect();
                Self { bytes, scales: scales.iter().flat_map(|scale| scale.to_le_bytes()).collect(), values }
            }
            Kind::Fp4 { .. } => Self::random_fp4(rows, depth, random),
        }
    }

    fn random_fp4(rows: usize, depth: usize, random: &mut fastrand::Rng) -> Self {
        const MAGNITUDES: [f64; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
        const SCALE_BIAS: i32 = 127;
        let groups = depth / SCALE_GROUP;
        let bytes: Vec<u8> = (0..rows * depth / 2).map(|_| random.u8(..)).collect();
        let scales: Vec<u8> = (0..rows * groups).map(|_| random.u8(125..130)).collect();
        let value = |index: usize| {
            let bits = bytes[index / 2] >> (index % 2 * 4);
            let sign = if bits & 8 == 0 { 1.0 } else { -1.0 };
            sign * MAGNITUDES[usize::from(bits & 7)] * 2f64.powi(i32::from(scales[index / SCALE_GROUP]) - SCALE_BIAS)
        };
        let values = (0..rows * depth).map(value).collect();
        let scales = transposed(&scales, &[rows / 32, 2, 16, groups / 8, 2, 4], &[0, 3, 5, 2, 4, 1]);
        Self { bytes, scales, values }
    }
}

/// Sets up the product of the kernel in `file`, with rows of `depth` elements.
pub fn prepare(problem: &mut Problem, file: &str, kernel: &Kernel, depth: usize) -> Result<Call> {
    let kind = if file.contains("i8gemm") {
        Kind::I8
    } else if file.contains("f4gemm") {
        Kind::Fp4 { is_shuffled: !file.contains("noBpreShuffle") }
    } else {
        Kind::Bf16
    };
    let ([m, n], k) = (sizes(file)?, depth);
    let [a, mut b] = [m, n].map(|rows| Factor::random(kind, rows, depth, &mut problem.random));
    match kind {
        Kind::I8 => b.bytes = shuffled(&b.bytes, n, 32),
        Kind::Fp4 { is_shuffled: true } => b.bytes = shuffled(&b.bytes, n, 16),
        Kind::Bf16 | Kind::Fp4 { is_shuffled: false } => {}
    }
    let product = a.values.chunks(depth).flat_map(|row| b.values.chunks(depth).map(|column| dot(row, column)));
    let (element, tolerance) = if kind == Kind::Bf16 { (Element::F32, 1e-5) } else { (Element::Bf16, 1.0 / 256.0) };
    let result = problem.output("the product", element, product.collect(), Tolerance::Each(tolerance))?;
    let mut buffer = |name: &'static str, bytes: &[u8]| anyhow::Ok((name, problem.input(name, bytes)?));
    let mut named = vec![buffer("A", &a.bytes)?, buffer("B", &b.bytes)?];
    if kind != Kind::I8 {
        named.extend([("D", result), ("alpha", float(1.0)), ("Mdim", m), ("Ndim", n), ("Kdim", k)]);
    }
    match kind {
        Kind::Bf16 => named.extend([("strideC0", 4 * n), ("strideA0", 2 * k), ("strideB0", 2 * k), ("splitk", 1)]),
        Kind::I8 => {
            named.extend([buffer("SA", &a.scales)?, buffer("SB", &b.scales)?, buffer("BIAS", &vec![0; 4 * n])?]);
            named.extend([("C", result), ("M", m), ("N", n), ("K", k)]);
            named.extend([("PA", k), ("PB", k), ("PC", 2 * n), ("KS", 1)]);
        }
        Kind::Fp4 { .. } => {
            let groups = k / SCALE_GROUP;
            named.extend([buffer("ScaleA", &a.scales)?, buffer("ScaleB", &b.scales)?]);
            named.extend([("strideC0", n), ("strideA0", k), ("strideB0", k)]);
            named.extend([("strideScaleA0", groups), ("strideScaleB0", groups)]);
        }
    }
    // The arguments go by their names in the metadata, and all others are zero.
    let slots = kernel.parameters().filter(|parameter| (parameter.offset as usize).is_multiple_of(SLOT_BYTES));
    let value_of = |name: Option<&str>| named.iter().find(|row| Some(row.0) == name).map_or(0, |row| row.1);
    Ok(Call::new(&slots.map(|parameter| value_of(parameter.name.as_deref())).collect::<Vec<_>>(), [1; 3]))
}
