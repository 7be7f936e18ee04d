//! Straight-line strength reduction: if `(x + 2) * s + y` is available, `(x + 3) * s + y` is that value plus `s`.
//!
//! Unrolled loops make many such values, and an addition is cheaper than a multiplication. The direct computation is
//! always emitted first. If a cheaper one is found, the direct one has no users, and dead-code elimination removes it.

use rustc_hash::FxHashMap;

use super::Builder;
use super::part::Part;

/// A value is derived from an earlier one only within this many instructions, so that live ranges stay short.
const MAX_DISTANCE: usize = 160;

/// An arithmetic progression: a family of values that differ only by constant multiples of one stride.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Progression {
    /// The values `(base + step) * stride`, for every constant `step`.
    Product { base: Part, stride: Part },
    /// The terms of another progression, each plus `addend`.
    Sum { inner: ProgressionId, addend: Part },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ProgressionId(u32);

/// What a value is known to be.
#[derive(Clone, Copy)]
enum Shape {
    /// `base + offset`.
    PlusConstant { base: Part, offset: u32 },
    /// A term of a progression.
    Term { progression: ProgressionId, step: u32, stride: Part },
}

/// The term of a progression that was computed last.
#[derive(Clone, Copy)]
struct LatestTerm {
    progression: ProgressionId,
    value: Part,
    step: u32,
    exec_region: u32,
    /// The length of the block when the term was computed.
    position: usize,
}

#[derive(Default)]
pub(super) struct Progressions {
    shapes: FxHashMap<Part, Shape>,
    latest_terms: FxHashMap<Progression, LatestTerm>,
}

impl Builder {
    fn shape_of(&self, part: Part) -> Option<Shape> {
        self.progressions.shapes.get(&part).copied()
    }

    /// Takes `sum`, which has just been emitted as `left + right`, and returns it or a cheaper equal value.
    pub(super) fn strength_reduce_sum(&mut self, sum: Part, left: Part, right: Part) -> Part {
        if self.is_whole_wave() {
            return sum;
        }
        for (operand, addend) in [(left, right), (right, left)] {
            let shape = match (self.shape_of(operand), addend) {
                (Some(Shape::Term { progression, step, stride }), _) if addend.constant().is_none() => {
                    return self.next_term(Progression::Sum { inner: progression, addend }, step, stride, sum);
                }
                (Some(Shape::PlusConstant { base, offset }), Part::Const(constant)) => {
                    Shape::PlusConstant { base, offset: offset.wrapping_add(constant) }
                }
                (_, Part::Const(offset)) => Shape::PlusConstant { base: operand, offset },
                _ => continue,
            };
            self.progressions.shapes.insert(sum, shape);
        }
        sum
    }

    /// Takes `product`, which has just been emitted as `left * right`, and returns it or a cheaper equal value.
    pub(super) fn strength_reduce_product(&mut self, product: Part, left: Part, right: Part) -> Part {
        if self.is_whole_wave() {
            return product;
        }
        // The factor that steps is the vector one, or else the one to which a constant was added.
        let rank =
            |factor: Part| (factor.is_vector(), matches!(self.shape_of(factor), Some(Shape::PlusConstant { .. })));
        let (index, stride) = if rank(right) > rank(left) { (right, left) } else { (left, right) };
        let (base, step) = match self.shape_of(index) {
            Some(Shape::PlusConstant { base, offset }) => (base, offset),
            _ => (index, 0),
        };
        self.next_term(Progression::Product { base, stride }, step, stride, product)
    }

    /// Returns a progression's term for `step`. It is derived from the latest term if that is cheap, and else is
    /// `direct`.
    fn next_term(&mut self, progression: Progression, step: u32, stride: Part, direct: Part) -> Part {
        let (exec_region, position) = (self.exec_region, self.block.insts.len());
        let latest = self.progressions.latest_terms.get(&progression).copied();
        let is_near =
            |latest: &LatestTerm| latest.exec_region == exec_region && position - latest.position <= MAX_DISTANCE;
        let value = match latest.filter(is_near) {
            Some(latest) if latest.step == step => latest.value,
            // The difference is cheap if the scalar unit computes it, or if it is a shift.
            Some(latest) if !stride.is_vector() || step.wrapping_sub(latest.step).is_power_of_two() => {
                let difference = self.multiply(stride, Part::Const(step.wrapping_sub(latest.step)));
                let value = self.add_without_strength_reduction(latest.value, difference);
                self.assume_leading_zeros(value, self.leading_zeros(direct))
            }
            _ => direct,
        };

        let Progressions { shapes, latest_terms } = &mut self.progressions;
        let id = latest.map_or(ProgressionId(latest_terms.len() as u32), |latest| latest.progression);
        latest_terms.insert(progression, LatestTerm { progression: id, value, step, exec_region, position });
        shapes.insert(value, Shape::Term { progression: id, step, stride });
        value
    }
}
