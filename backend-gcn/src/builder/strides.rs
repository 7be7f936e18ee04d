//! Strength reduction within a block: `(x + 3) * s + y` is `(x + 2) * s + y`, plus `s`.

use rustc_hash::FxHashMap;

use super::{Builder, Part};

/// An earlier member of a series is kept alive across no more instructions than this.
const REACH: usize = 160;

/// Values that differ only by multiples of a stride.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Series {
    /// A value plus a constant, times the stride.
    Product(Part, Part),
    /// The members of the series with this number, plus a value.
    Sum(u32, Part),
}

/// How a dword was made.
#[derive(Clone, Copy)]
enum Origin {
    Offset(Part, u32),
    Member { series: u32, steps: u32, stride: Part },
}

#[derive(Clone, Copy)]
struct Latest {
    number: u32,
    value: Part,
    steps: u32,
    stretch: u32,
    position: usize,
}

#[derive(Default)]
pub struct Strides {
    origins: FxHashMap<Part, Origin>,
    series: FxHashMap<Series, Latest>,
}

impl Builder {
    fn origin(&self, part: Part) -> Option<Origin> {
        self.strides.origins.get(&part).copied()
    }

    /// A sum just made, or a cheaper way to it.
    pub(super) fn reduce_sum(&mut self, sum: Part, left: Part, right: Part) -> Part {
        if self.is_whole_wave() {
            return sum;
        }
        for (own, other) in [(left, right), (right, left)] {
            match (self.origin(own), other) {
                (Some(Origin::Member { series, steps, stride }), _) if other.constant().is_none() => {
                    return self.join_series(Series::Sum(series, other), steps, stride, sum);
                }
                (Some(Origin::Offset(base, offset)), Part::Const(more)) => {
                    self.strides.origins.insert(sum, Origin::Offset(base, offset.wrapping_add(more)));
                }
                (_, Part::Const(offset)) => _ = self.strides.origins.insert(sum, Origin::Offset(own, offset)),
                _ => {}
            }
        }
        sum
    }

    /// A product of two variables just made, or a cheaper way to it.
    pub(super) fn reduce_product(&mut self, product: Part, left: Part, right: Part) -> Part {
        let is_offset = |part: Part| matches!(self.origin(part), Some(Origin::Offset(..)));
        let is_reversed = (right.is_vector(), is_offset(right)) > (left.is_vector(), is_offset(left));
        let (index, stride) = if is_reversed { (right, left) } else { (left, right) };
        match self.origin(index) {
            _ if self.is_whole_wave() => product,
            Some(Origin::Offset(base, steps)) => {
                self.join_series(Series::Product(base, stride), steps, stride, product)
            }
            _ => self.join_series(Series::Product(index, stride), 0, stride, product),
        }
    }

    fn join_series(&mut self, series: Series, steps: u32, stride: Part, direct: Part) -> Part {
        let (known, position) = (self.strides.series.get(&series).copied(), self.current.insts.len());
        let value = match known.filter(|latest| latest.stretch == self.stretch && position - latest.position <= REACH) {
            Some(latest) if latest.steps == steps => latest.value,
            Some(latest) if !stride.is_vector() || steps.wrapping_sub(latest.steps).is_power_of_two() => {
                let distance = self.multiply(stride, Part::Const(steps.wrapping_sub(latest.steps)));
                let value = self.plain_sum(latest.value, distance);
                self.with_zeros(value, self.leading_zeros(direct))
            }
            _ => direct,
        };
        let number = known.map_or(self.strides.series.len() as u32, |latest| latest.number);
        self.strides.series.insert(series, Latest { number, value, steps, stretch: self.stretch, position });
        self.strides.origins.insert(value, Origin::Member { series: number, steps, stride });
        value
    }
}
