//! A partition is a run of an `alloca`'s bytes that overlapping accesses cover. This module chooses the variables that
//! stand for one, and rewrites its loads and stores.
//!
//! If the accesses all have one offset and type, the partition is one variable. Otherwise it is split into equal
//! elements, none wider than an element of any access, so that poison in one never spreads to another. Elements
//! narrower than a register share a variable of vector type.

use std::ops::Range;

use wavesmith_frontend::ir::{Access, Body, Builder, CastOp, Context, Inst, Op, Type, Value};

use super::alloca_uses::{is_splittable, reinterpret};
use super::uninitialised::Uninitialised;
use crate::optimise::ssa::Variables;

const DWORD_BYTES: u64 = 4;

/// A load or store of a scalar or vector at a constant offset in an `alloca`.
#[derive(Clone, Copy)]
pub(super) struct TypedAccess {
    pub offset: u64,
    pub ty: Type,
    pub inst: Inst,
}

pub(super) struct Partition {
    start: u64,
    element: Type,
    /// The type of each variable: the element, a vector of elements, or `i1` for a byte that holds a `bool`.
    held: Type,
    /// How many elements each variable holds.
    lanes: u64,
    variables: Vec<Value>,
    /// What the variables hold before they are written.
    initial: Uninitialised,
}

impl Partition {
    /// Chooses the types for accesses that are sorted by offset. Returns `None` if they overlay types that cannot be
    /// split.
    pub fn new(context: &Context, body: &Body, accesses: &[TypedAccess]) -> Option<Partition> {
        let TypedAccess { offset: start, ty: first, .. } = accesses[0];
        let mut partition = Partition {
            start,
            element: first,
            held: first,
            lanes: 1,
            variables: Vec::new(),
            initial: Uninitialised::Undef,
        };
        if accesses.iter().all(|access| access.offset == start && context.same_type(access.ty, first)) {
            let stores_bool = |access: &TypedAccess| match body[access.inst].op {
                Op::Store(_) => as_bool(context, body, body[access.inst].operands[0]).is_some(),
                _ => true,
            };
            if first == Type::I8 && accesses.iter().all(stores_bool) {
                partition.held = Type::I1;
            }
            return Some(partition);
        }
        let elements = || accesses.iter().map(|access| context.scalar_type(access.ty));
        let sizes = elements().map(|element| context.store_size(element));
        // The size is the greatest power of two, up to 8, that divides every element size and every offset.
        let size = 1
            << sizes
                .chain(accesses.iter().map(|access| access.offset - start))
                .fold(8, |all, size| all | size)
                .trailing_zeros();
        let may_split = |ty| is_splittable(context, ty) || context.int_bits(ty).is_some_and(|bits| bits % 8 == 0);
        if !accesses.iter().all(|access| may_split(access.ty)) {
            return None;
        }
        // A pointer that passed through an integer would lose its object.
        let fitting = elements().filter(|&element| context.store_size(element) == size);
        let natural = fitting.min_by_key(|&element| context.address_space(element).is_none());
        partition.element = natural.unwrap_or(context.int_type(8 * size as u32));
        partition.held = partition.element;
        if size < DWORD_BYTES {
            partition.lanes = DWORD_BYTES / size;
            partition.held = context.vector_type(partition.element, partition.lanes as u32);
        }
        Some(partition)
    }

    /// Adds the variables for all the bytes that `accesses` cover. `initial` says what some bytes hold at first.
    pub fn add_variables(
        &mut self,
        context: &Context,
        accesses: &[TypedAccess],
        variables: &mut Variables,
        initial: impl FnOnce(Range<u64>) -> Uninitialised,
    ) {
        let end = accesses.iter().map(|access| access.offset + context.store_size(access.ty)).max().unwrap_or(0);
        let count = (end - self.start).div_ceil(self.lanes * context.store_size(self.element));
        self.variables = (0..count).map(|_| variables.add(self.held)).collect();
        self.initial = initial(self.start..end);
    }

    pub fn variable_count(&self) -> usize {
        self.variables.len()
    }

    /// The indices of the elements that an access covers.
    fn elements(&self, context: &Context, offset: u64, ty: Type) -> Range<u64> {
        let size = context.store_size(self.element);
        (offset - self.start) / size..(offset - self.start + context.store_size(ty)) / size
    }

    fn read(&self, builder: &mut Builder<'_>, element: u64) -> Value {
        builder.load(self.held, self.variables[(element / self.lanes) as usize], Access::default())
    }

    pub fn load(&self, builder: &mut Builder<'_>, offset: u64, ty: Type) -> Value {
        let mut members = Vec::new();
        let mut current = None;
        for element in self.elements(builder.context, offset, ty) {
            let lane = element % self.lanes;
            let held = current.filter(|_| lane != 0).unwrap_or_else(|| self.read(builder, element));
            current = Some(held);
            members.push(match self.lanes {
                1 => builder.cast(CastOp::ZExt, held, self.element),
                _ => builder.extract(held, lane as u32),
            });
        }
        let whole = match members[..] {
            [only] => only,
            _ => builder.assemble(builder.context.vector_type(self.element, members.len() as u32), &members),
        };
        reinterpret(builder, whole, ty)
    }

    pub fn store(&self, builder: &mut Builder<'_>, offset: u64, value: Value) {
        let context = builder.context;
        if self.held == Type::I1 && self.element == Type::I8 {
            let bit = as_bool(context, builder.body, value).expect("only bools are stored");
            return builder.store(bit, self.variables[0], Access::default());
        }
        let elements = self.elements(context, offset, builder.type_of(value));
        let count = (elements.end - elements.start) as u32;
        let whole = reinterpret(
            builder,
            value,
            if count == 1 { self.element } else { context.vector_type(self.element, count) },
        );
        let mut held = builder.poison(self.held);
        for element in elements.clone() {
            let member = if count == 1 { whole } else { builder.extract(whole, (element - elements.start) as u32) };
            let lane = element % self.lanes;
            if lane == 0 || element == elements.start {
                // A variable that is overwritten whole is not read, so that its old value can die.
                let is_overwritten = lane == 0 && element + self.lanes <= elements.end;
                held = if is_overwritten { builder.poison(self.held) } else { self.read(builder, element) };
            }
            held = if self.lanes == 1 { member } else { builder.insert(held, member, lane as u32) };
            if lane + 1 == self.lanes || element + 1 == elements.end {
                builder.store(held, self.variables[(element / self.lanes) as usize], Access::default());
            }
        }
    }

    /// Makes every variable uninitialised.
    pub fn reset(&self, builder: &mut Builder<'_>) {
        let value = self.initial.emit(builder, self.held);
        for &variable in &self.variables {
            builder.store(value, variable, Access::default());
        }
    }
}

/// The `i1` whose zero extension a byte is.
fn as_bool(context: &Context, body: &Body, byte: Value) -> Option<Value> {
    match body.definition(byte) {
        Some(cast) if cast.op == Op::Cast(CastOp::ZExt) => {
            Some(cast.operands[0]).filter(|&bit| body.value_type(context, bit) == Type::I1)
        }
        _ => [Value::FALSE, Value::TRUE].get(context.int_value(byte)? as usize).copied(),
    }
}
