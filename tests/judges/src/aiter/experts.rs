//! A fused mixture of experts, with 8-bit weights. Each token goes to both of two experts, which add to its output.

use anyhow::Result;

use super::package::sizes;
use super::problem::{Call, Problem, Tolerance};
use super::tensor::{Element, Tensor, dot, shuffled};

const EXPERTS: usize = 2;
/// The size of a token's input and of its output.
const SIZE: usize = 512;
/// The kernel rounds the hidden layer to 8 bits.
const TOLERANCE: Tolerance = Tolerance::Overall(0.08);

/// A matrix of 8-bit elements, with a scale for each row.
struct Quantised {
    elements: Tensor,
    scales: Tensor,
    columns: usize,
}

impl Quantised {
    fn random(element: Element, [rows, columns]: [usize; 2], scale: f64, random: &mut fastrand::Rng) -> Self {
        let elements = Tensor::random(element, rows * columns, random);
        Self { elements, scales: Tensor::scales(scale / element.range(), rows, random), columns }
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.elements.values[row * self.columns..][..self.columns]
    }

    fn times(&self, row: usize, vector: &[f64]) -> f64 {
        self.scales.values[row] * dot(self.row(row), vector)
    }

    fn shuffled(&self) -> Vec<u8> {
        shuffled(&self.elements.bytes, self.scales.values.len(), 16)
    }
}

pub fn prepare(problem: &mut Problem, file: &str) -> Result<Call> {
    let [tokens, hidden] = sizes(file)?;
    let element = Element::quantised(file).unwrap_or(Element::I8);
    // The kernels with `g1u1` multiply the activation by a second projection.
    let up_rows = if file.contains("g1u1") { 2 * hidden } else { hidden };
    // The others take an input for each of a token's experts, and smooth the hidden layer.
    let is_smoothed = up_rows == hidden;
    let input_rows = if is_smoothed { EXPERTS * tokens } else { tokens };
    let smoothing = Tensor::scales(1.0, EXPERTS * hidden, &mut problem.random);
    let input = Quantised::random(element, [input_rows, SIZE], 1.0, &mut problem.random);
    let up = Quantised::random(element, [EXPERTS * up_rows, SIZE], 0.05, &mut problem.random);
    let down = Quantised::random(element, [EXPERTS * SIZE, hidden], 0.1, &mut problem.random);
    let weights = Tensor::scales(0.3, EXPERTS * tokens, &mut problem.random);
    let activation = |x: f64| {
        // GELU is within 0.001 of this.
        let slope = if file.contains("gelu") { 1.5958 + 0.07135 * x * x } else { 1.0 };
        x / (1.0 + (-slope * x).exp())
    };
    let mut output = vec![0.0; tokens * SIZE];
    for (index, weight) in weights.values.iter().enumerate() {
        let (expert, token) = (index / tokens, index % tokens);
        let own = index % input_rows;
        let projected = |row: usize| input.scales.values[own] * up.times(expert * up_rows + row, input.row(own));
        let gate =
            |row: usize| if is_smoothed { smoothing.values[expert * hidden + row] } else { projected(hidden + row) };
        let layer: Vec<f64> = (0..hidden).map(|row| activation(projected(row)) * gate(row)).collect();
        for row in 0..SIZE {
            output[token * SIZE + row] += weight * down.times(expert * SIZE + row, &layer);
        }
    }
    // The top byte says which of its token's choices an entry is.
    let sorted: Vec<_> = (0..EXPERTS * tokens).map(|index| ((index / tokens) << 24) | (index % tokens)).collect();
    let mut arguments = vec![
        problem.output("the output", Element::half(file), output, TOLERANCE)?,
        problem.input("the input", &input.elements.bytes)?,
        problem.input("the first weights", &up.shuffled())?,
        problem.indices("the counts", &[sorted.len(), tokens])?,
        problem.input("the second weights", &down.shuffled())?,
        problem.input("the input's scales", &input.scales.bytes)?,
        problem.input("the first weights' scales", &up.scales.bytes)?,
        problem.input("the second weights' scales", &down.scales.bytes)?,
        problem.input("the hidden layer's scales", &smoothing.bytes)?,
        problem.indices("the sorted tokens", &sorted)?,
        problem.input("the tokens' weights", &weights.bytes)?,
        problem.indices("the experts", &Vec::from_iter(0..EXPERTS))?,
    ];
    // The sizes, the strides of the rows and those of the experts follow.
    arguments.extend([SIZE, hidden, tokens, EXPERTS]);
    arguments.extend([SIZE, SIZE, hidden, 2 * SIZE]);
    arguments.extend([up_rows * SIZE, SIZE * hidden, 4 * up_rows, 4 * SIZE, 4 * hidden]);
    arguments.extend([EXPERTS, 0, 1]);
    Ok(Call::new(&arguments, [1, EXPERTS, 1]))
}
