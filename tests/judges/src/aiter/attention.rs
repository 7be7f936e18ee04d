//! Attention: over whole sequences, over a paged cache, and over a latent cache. Each problem has one sequence, and one
//! head of keys and values.

use anyhow::Result;

use super::problem::{Call, Problem, Tolerance, float};
use super::tensor::{Element, Tensor, dot, softmax, transposed};

/// The tolerance where the weights are rounded to 16 bits, and where they and the queries are rounded to 8.
const TOLERANCE: Tolerance = Tolerance::Each(0.03);
const QUANTISED_TOLERANCE: Tolerance = Tolerance::Overall(0.08);

struct Shape {
    /// How many tokens have queries. They are the last ones.
    queries: usize,
    heads: usize,
    tokens: usize,
    key_size: usize,
    value_size: usize,
    is_causal: bool,
}

impl Shape {
    /// What the products of queries and keys are multiplied by. It is large, so that the weights differ widely.
    fn scale(&self) -> f64 {
        4.0 / (self.key_size as f64).sqrt()
    }

    /// The output for each query and head, and the logarithm of the sum of its exponentials.
    fn attend(&self, queries: &[f64], keys: &[f64], values: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let (mut outputs, mut logarithms) = (Vec::new(), Vec::new());
        for (index, query) in queries.chunks(self.key_size).enumerate() {
            let hidden = if self.is_causal { self.queries - 1 - index / self.heads } else { 0 };
            let seen = keys.chunks(self.key_size).take(self.tokens - hidden);
            let logits: Vec<f64> = seen.map(|key| self.scale() * dot(query, key)).collect();
            let mut output = vec![0.0; self.value_size];
            for (weight, row) in softmax(&logits).into_iter().zip(values.chunks(values.len() / self.tokens)) {
                for (sum, value) in output.iter_mut().zip(row) {
                    *sum += weight * value;
                }
            }
            outputs.extend(output);
            logarithms.push(logits.iter().map(|logit| logit.exp()).sum::<f64>().ln());
        }
        (outputs, logarithms)
    }
}

/// The forward pass of flash attention.
pub fn flash(problem: &mut Problem, file: &str) -> Result<Call> {
    const TOKENS: usize = 256;
    let (key_size, tile_rows, work_items) = if file.contains("hd192") { (192, 128, 256) } else { (128, 256, 512) };
    let is_causal = file.contains("causal");
    let shape = Shape { queries: TOKENS, heads: 1, tokens: TOKENS, key_size, value_size: 128, is_causal };
    let [queries, keys, values] = [key_size, key_size, shape.value_size]
        .map(|size| Tensor::random(Element::Bf16, TOKENS * size, &mut problem.random));
    let (outputs, logarithms) = shape.attend(&queries.values, &keys.values, &values.values);
    let mut arguments = vec![
        problem.output("the output", Element::Bf16, outputs, TOLERANCE)?,
        problem.input("the queries", &queries.bytes)?,
        problem.input("the keys", &keys.bytes)?,
        problem.input("the values", &values.bytes)?,
        problem.output("the logarithms", Element::F32, logarithms, Tolerance::Each(1e-3))?,
    ];
    // Each array has a stride for its tokens, its heads and its sequences.
    let [key_strides, value_strides] = [key_size, shape.value_size].map(|size| [2 * size, 2 * size, 2 * size * TOKENS]);
    let [token_stride, head_stride, sequence_stride] = key_strides;
    arguments.extend([float(shape.scale()), TOKENS, token_stride, tile_rows * token_stride, head_stride]);
    arguments.extend([sequence_stride, shape.heads]);
    arguments.extend(key_strides);
    // The package gives this variant to a causal kernel whose heads are not a multiple of eight.
    let variant = if is_causal { 3 } else { 5 };
    arguments.extend([variant, 1, TOKENS, key_size, shape.value_size, shape.heads]);
    arguments.extend([value_strides, value_strides].concat());
    let starts = problem.indices("the sequences' starts", &[0, TOKENS])?;
    arguments.extend([starts, starts, 4 * TOKENS, starts, starts]);
    // A causal work-group takes a tile from each end.
    let tiles = (TOKENS / tile_rows).div_ceil(if is_causal { 2 } else { 1 });
    let groups = if file.contains("group") { [1, 1, tiles] } else { [tiles, 1, 1] };
    Ok(Call { work_items, ..Call::new(&arguments, groups) })
}

/// The values of a cache, each multiplied by its token's scale.
fn scaled(cache: &Tensor, scales: &Tensor) -> Vec<f64> {
    let rows = cache.values.chunks(cache.values.len() / scales.values.len()).zip(&scales.values);
    rows.flat_map(|(row, scale)| row.iter().map(move |value| value * scale)).collect()
}

/// Decoding from a cache in pages of 16 tokens.
pub fn paged(problem: &mut Problem, file: &str) -> Result<Call> {
    const SIZE: usize = 128;
    const PAGE: usize = 16;
    const PAGES: usize = 32;
    let heads = if file.contains("gqa16") { 16 } else { 8 };
    let queries = if file.contains("mtp") { 2 } else { 1 };
    let is_causal = file.contains("msk1");
    let shape = Shape { queries, heads, tokens: PAGES * PAGE, key_size: SIZE, value_size: SIZE, is_causal };
    let (half, quantised) = (Element::half(file), Element::quantised(file));
    let cached = quantised.unwrap_or(half);
    let query = Tensor::random(half, queries * heads * SIZE, &mut problem.random);
    let [keys, values] = [(); 2].map(|()| Tensor::random(cached, shape.tokens * SIZE, &mut problem.random));
    let [key_scales, value_scales] =
        [(); 2].map(|()| Tensor::scales(0.7 / cached.range(), shape.tokens, &mut problem.random));
    let ((outputs, _), tolerance) = match quantised {
        Some(_) => {
            let [keys, values] = [scaled(&keys, &key_scales), scaled(&values, &value_scales)];
            (shape.attend(&query.values, &keys, &values), QUANTISED_TOLERANCE)
        }
        None => (shape.attend(&query.values, &keys.values, &values.values), TOLERANCE),
    };
    // A lane loads 16 bytes: neighbouring elements of a key, but one element of neighbouring values.
    let (bytes, run) = (cached.bytes(), 16 / cached.bytes());
    let keys = transposed(&keys.bytes, &[PAGES, PAGE, SIZE / run, 16], &[0, 2, 1, 3]);
    let values = transposed(&values.bytes, &[PAGES * PAGE / run, run, SIZE, bytes], &[0, 2, 1, 3]);
    let page_bytes = PAGE * SIZE * bytes;
    let arguments = [
        problem.output("the output", half, outputs, tolerance)?,
        problem.input("the queries", &query.bytes)?,
        problem.input("the keys", &keys)?,
        problem.input("the values", &values)?,
        problem.indices("the pages", &Vec::from_iter(0..PAGES))?,
        problem.indices("the lengths", &[shape.tokens])?,
        problem.input("the keys' scales", &key_scales.bytes)?,
        problem.input("the values' scales", &value_scales.bytes)?,
        float(shape.scale() * std::f64::consts::LOG2_E),
        PAGES,
        1,
        2 * heads * SIZE,
        page_bytes,
        page_bytes,
        heads,
        problem.indices("the queries' starts", &[0, queries])?,
    ];
    Ok(Call::new(&arguments, [1; 3]))
}

/// Attention over a latent cache, whose values are the first part of its keys, in pages of one token.
pub fn latent(problem: &mut Problem, file: &str) -> Result<Call> {
    const TOKENS: usize = 96;
    const SIZE: usize = 576;
    let is_prefill = file.contains("pfl");
    let heads = if file.contains("mqa128") { 128 } else { 16 };
    let queries = match file {
        _ if file.contains("m32x4") || is_prefill && heads == 16 => 8,
        _ if file.contains("m16x4") => 4,
        _ => 1,
    };
    let shape = Shape { queries, heads, tokens: TOKENS, key_size: SIZE, value_size: 512, is_causal: true };
    let [query, cache] =
        [queries * heads, TOKENS].map(|rows| Tensor::random(Element::Bf16, rows * SIZE, &mut problem.random));
    let (outputs, logarithms) = shape.attend(&query.values, &cache.values, &cache.values);
    let rows = if is_prefill { heads } else { queries * heads };
    // With one split, the other kernels write their final output in place of a partial one.
    let element = if file.contains("stage1") && heads == 16 { Element::F32 } else { Element::Bf16 };
    let output = problem.output("the output", element, outputs, TOLERANCE)?;
    let arguments = [
        output,
        problem.scratch("the logarithms", 4 * logarithms.len())?,
        problem.input("the queries", &query.bytes)?,
        problem.input("the cache", &cache.bytes)?,
        problem.indices("the sequences' first pages", &[0, TOKENS])?,
        problem.indices("the pages", &Vec::from_iter(0..TOKENS))?,
        problem.indices("the last pages' lengths", &[1])?,
        float(shape.scale()),
        rows,
        1,
        2 * SIZE * rows,
        2 * SIZE,
        0,
        problem.indices("the queries' starts", &[0, queries])?,
        problem.indices("the splits' starts", &[0, 1])?,
        output,
        0,
        0,
        1,
    ];
    Ok(Call::new(&arguments, [1; 3]))
}
