//! Expressions. None has a side effect, and all arithmetic is unsigned, so any operands give a defined result.

use super::Generator;
use super::places::{Access, Place};
use super::types::{INTEGER_BITS, Shape, Type, VECTOR_LENGTHS};

const OPERATORS: [&str; 6] = ["+", "-", "*", "&", "|", "^"];
const COMPARISONS: [&str; 4] = ["<", ">=", "==", "!="];

/// A vector of unsigned integers.
#[derive(Clone, Copy)]
pub struct VectorType {
    pub bits: u32,
    pub length: u32,
}

impl VectorType {
    /// The name of the vector type of this shape. `letter` is `u`, `i` or `f`, for the kind of element.
    fn name(self, letter: char) -> String {
        format!("{letter}{}x{}", self.bits, self.length)
    }
}

fn convert(vector: &str, to: &str) -> String {
    format!("__builtin_convertvector({vector}, {to})")
}

/// The bits of a scalar, as a `u32` or a `u64`.
pub fn bits_of(place: &Place) -> String {
    let bits = (8 * place.ty.size).max(32);
    match place.ty.shape {
        Shape::Float => format!("bits_of_f{bits}({})", place.text),
        _ => format!("(u{bits}){}", place.text),
    }
}

impl Generator<'_> {
    /// An expression of type `u32` or `u64`, nested at most `depth` deep.
    pub(super) fn integer(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf() };
        match self.rng.u8(..16) {
            0..5 => {
                let place = self.place(Access::Read, depth, &Type::is_scalar);
                place.map_or_else(|| self.leaf(), |place| bits_of(&place))
            }
            5..9 => format!("({} {} {})", self.integer(depth), self.pick(&OPERATORS), self.integer(depth)),
            9 => format!("({} {} {})", self.integer(depth), self.pick(&["<<", ">>"]), self.below(32, depth)),
            10 => format!("(u64)({}){}", self.pick(&["i8", "u8", "i16", "u16", "i32"]), self.integer(depth)),
            11 => format!("({} ? {} : {})", self.condition(depth), self.integer(depth), self.integer(depth)),
            12 => {
                let ty = self.any_vector_type();
                format!("(u64)({})[{}]", self.vector(ty, depth), self.below(ty.length, depth))
            }
            13 => {
                let ty = self.any_vector_type();
                let reduction = self.pick(&["add", "xor", "max", "min"]);
                format!("(u64)__builtin_reduce_{reduction}({})", self.vector(ty, depth))
            }
            _ => self.leaf(),
        }
    }

    fn leaf(&mut self) -> String {
        match self.rng.u8(..8) {
            0 => "id".into(),
            1 => "uniform".into(),
            2 => format!("{}u", self.rng.u32(..)),
            3 if !self.counters.is_empty() => self.counters[self.rng.usize(..self.counters.len())].clone(),
            3 => format!("{}u", self.rng.u32(..9)),
            _ => self.place(Access::Read, 0, &Type::is_scalar).map_or("id".into(), |place| bits_of(&place)),
        }
    }

    /// A `u32` below `limit`. It is a constant more often than not, so that objects can be split into scalars.
    pub(super) fn below(&mut self, limit: u32, depth: u32) -> String {
        if depth == 0 || self.rng.u8(..100) >= self.variable_index_percent {
            return format!("{}u", self.rng.u32(..limit));
        }
        self.computed_below(limit, depth - 1)
    }

    pub(super) fn computed_below(&mut self, limit: u32, depth: u32) -> String {
        format!("((u32){} % {limit}u)", self.integer(depth))
    }

    pub(super) fn condition(&mut self, depth: u32) -> String {
        match self.rng.u8(..4) {
            0 => format!("((i8){} {} (i8){})", self.integer(depth), self.pick(&COMPARISONS), self.integer(depth)),
            1 => format!("(uniform >> {} & 1)", self.rng.u8(..32)),
            _ => format!("(({} ^ id) >> {} & 1)", self.integer(depth), self.rng.u8(..4)),
        }
    }

    /// A random vector type. It is usually that of part of some variable, so that the expression has something to read.
    fn any_vector_type(&mut self) -> VectorType {
        let place = self.place(Access::Read, 0, &|ty| matches!(ty.shape, Shape::Vector(..)));
        match place.as_ref().map(|place| &place.ty.shape) {
            Some(Shape::Vector(element, length)) if self.rng.u8(..4) != 0 => {
                VectorType { bits: 8 * element.size, length: *length }
            }
            _ => VectorType { bits: self.pick(&INTEGER_BITS), length: self.pick(&VECTOR_LENGTHS[..4]) },
        }
    }

    pub(super) fn vector(&mut self, ty: VectorType, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.vector_leaf(ty) };
        let (name, signed) = (ty.name('u'), ty.name('i'));
        match self.rng.u8(..12) {
            0 | 1 => format!("({} {} {})", self.vector(ty, depth), self.pick(&OPERATORS), self.vector(ty, depth)),
            2 => {
                let amount = format!("({} & (u{}){})", self.vector(ty, depth), ty.bits, ty.bits - 1);
                format!("({} {} {amount})", self.vector(ty, depth), self.pick(&["<<", ">>"]))
            }
            3 => {
                let operands = self.pick(&[&name, &signed]);
                let [left, right] = [(); 2].map(|()| convert(&self.vector(ty, depth), operands));
                let operation = match self.pick(&["min", "max", "add_sat", "sub_sat", "compare"]) {
                    "compare" => format!("{left} {} {right}", self.pick(&COMPARISONS)),
                    function => format!("__builtin_elementwise_{function}({left}, {right})"),
                };
                convert(&operation, &name)
            }
            4 | 5 => {
                let from = VectorType { length: self.pick(&VECTOR_LENGTHS[..4]), ..ty };
                let mask: Vec<_> = (0..ty.length).map(|_| self.rng.u32(..2 * from.length).to_string()).collect();
                let [left, right] = [(); 2].map(|()| self.vector(from, depth));
                format!("__builtin_shufflevector({left}, {right}, {})", mask.join(", "))
            }
            6 => {
                let from = VectorType { bits: self.pick(&INTEGER_BITS), ..ty };
                let extended = from.name(self.pick(&['u', 'i']));
                convert(&convert(&self.vector(from, depth), &extended), &name)
            }
            7 => self.reinterpreted(ty, depth),
            8 => {
                // Floats hold the products of bytes exactly.
                let bytes = VectorType { bits: 8, ..ty };
                let words = VectorType { bits: 32, ..ty };
                let [a, b, c] = [(); 3].map(|()| convert(&self.vector(bytes, depth), &words.name('f')));
                convert(&convert(&format!("{a} * {b} + {c}"), &words.name('u')), &name)
            }
            9 => format!("({} ? {} : {})", self.condition(depth), self.vector(ty, depth), self.vector(ty, depth)),
            _ => self.vector_leaf(ty),
        }
    }

    /// A vector of another element type, reinterpreted as `ty`. A vector of three has padding, so it is never
    /// reinterpreted.
    fn reinterpreted(&mut self, ty: VectorType, depth: u32) -> String {
        let bits = self.pick(&INTEGER_BITS);
        let from = VectorType { bits, length: ty.bits * ty.length / bits };
        if ty.length == 3 || !VECTOR_LENGTHS.contains(&from.length) {
            return self.vector(ty, depth);
        }
        format!("(({}){})", ty.name('u'), self.vector(from, depth))
    }

    fn vector_leaf(&mut self, ty: VectorType) -> String {
        let name = ty.name('u');
        match self.place(Access::Read, 0, &|other| other.name == name) {
            Some(place) if self.rng.u8(..5) != 0 => place.text,
            _ if ty.length > 4 || self.rng.bool() => {
                let steps: Vec<_> = (0..ty.length).map(|_| self.rng.u8(..).to_string()).collect();
                format!("(({name}){{{}}} + (u{}){})", steps.join(", "), ty.bits, self.leaf())
            }
            _ => format!("(({name}){{{}}})", (0..ty.length).map(|_| self.leaf()).collect::<Vec<_>>().join(", ")),
        }
    }
}
