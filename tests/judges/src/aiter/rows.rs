//! Kernels that work on each row by itself: the greatest of a softmax, and layer normalisation.

use anyhow::Result;

use super::package::sizes;
use super::problem::{Call, Problem, Tolerance, float};
use super::tensor::{Element, Tensor, softmax};

pub fn top_of_softmax(problem: &mut Problem, file: &str) -> Result<Call> {
    const GROUPS: usize = 2;
    let [group_rows, experts, count] = sizes(file)?;
    let rows = GROUPS * group_rows;
    let logits = Tensor::random(Element::F32, rows * experts, &mut problem.random);
    let (mut indices, mut weights) = (Vec::new(), Vec::new());
    for row in logits.values.chunks(experts) {
        let mut ranked: Vec<_> = (0u32..).zip(softmax(row)).collect();
        ranked.sort_by(|first, second| second.1.total_cmp(&first.1));
        indices.extend(ranked[..count].iter().map(|&(index, _)| f64::from(index)));
        weights.extend(ranked[..count].iter().map(|&(_, weight)| weight));
    }
    let indices = problem.output("the indices", Element::U32, indices, Tolerance::Each(0.0))?;
    let weights = problem.output("the weights", Element::F32, weights, Tolerance::Each(1e-5))?;
    let logits = problem.input("the logits", &logits.bytes)?;
    Ok(Call::new(&[indices, weights, logits, rows, experts, count, 0, 4 * count], [GROUPS, 1, 1]))
}

/// Adds a residual and normalises. The quantising kernel then scales each row to fill an i8.
pub fn layer_norm(problem: &mut Problem, file: &str) -> Result<Call> {
    const ROWS: usize = 4;
    const COLUMNS: usize = 8192;
    const EPSILON: f64 = 1e-5;
    let [input, residual, weight, bias] = [(); 4].map(|()| Tensor::random(Element::Bf16, COLUMNS, &mut problem.random));
    // The kernels have a race between the sums of two rows. It does no harm to rotations of one row.
    let [input, residual] = [input, residual].map(|Tensor { mut bytes, .. }| {
        let mut rows = Vec::new();
        for _ in 0..ROWS {
            bytes.rotate_left(Element::Bf16.bytes());
            rows.extend(&bytes);
        }
        Tensor { values: Element::Bf16.decode(&rows), bytes: rows }
    });
    let sums: Vec<f64> = input.values.iter().zip(&residual.values).map(|(x, y)| x + y).collect();
    let mut normalised = Vec::new();
    for row in sums.chunks(COLUMNS) {
        let mean = row.iter().sum::<f64>() / COLUMNS as f64;
        let deviation = (row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / COLUMNS as f64 + EPSILON).sqrt();
        normalised.extend((0..COLUMNS).map(|at| (row[at] - mean) / deviation * weight.values[at] + bias.values[at]));
    }
    let [output, row_scales, column_scales] = if file.contains("qnt") {
        let smoothing = Tensor::scales(1.0, COLUMNS, &mut problem.random);
        let (mut quantised, mut scales) = (Vec::new(), Vec::new());
        for row in normalised.chunks(COLUMNS) {
            let smoothed = || row.iter().zip(&smoothing.values).map(|(x, scale)| x * scale);
            let scale = smoothed().map(f64::abs).fold(0.0, f64::max) / 127.0;
            quantised.extend(smoothed().map(|x| x / scale));
            scales.push(scale);
        }
        [
            problem.output("the output", Element::I8, quantised, Tolerance::Each(0.07))?,
            problem.output("the rows' scales", Element::F32, scales, Tolerance::Each(0.01))?,
            problem.input("the columns' scales", &smoothing.bytes)?,
        ]
    } else {
        [problem.output("the output", Element::Bf16, normalised, Tolerance::Each(0.02))?, 0, 0]
    };
    let arguments = [
        output,
        problem.input("the input", &input.bytes)?,
        problem.input("the weights", &weight.bytes)?,
        problem.input("the biases", &bias.bytes)?,
        float(EPSILON),
        ROWS,
        COLUMNS,
        problem.output("the sums", Element::Bf16, sums, Tolerance::Each(0.01))?,
        problem.input("the residual", &residual.bytes)?,
        row_scales,
        column_scales,
    ];
    Ok(Call::new(&arguments, [ROWS / 2, 1, 1]))
}
