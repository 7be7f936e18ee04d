//! Expands the intrinsics that rearrange a vector's elements, make masks, or go through the elements one by one.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::IntPredicate::{Eq, Ne, Sgt, Sle, Ugt};
use wavesmith_frontend::ir::{Access, BinaryOp, CastOp, FloatPredicate, Instruction, Op, Type, Value};

use super::Expander;
use crate::rewrite::Outcome;

impl Expander<'_, '_> {
    pub(super) fn elements(&mut self, vector: Value) -> Vec<Value> {
        (0..self.module.member_count(self.type_of(vector)) as u32).map(|index| self.extract(vector, index)).collect()
    }

    /// Builds a vector or a struct. The signatures of these intrinsics cannot say how their types relate, so the
    /// members may not fit, and that is an error.
    fn assemble_checked(&mut self, intrinsic: Intrinsic, ty: Type, members: &[Value]) -> Result<Value> {
        let module = self.module;
        let fits = |(index, &member): (u64, &Value)| {
            module.member_type(ty, index).is_some_and(|wanted| module.same_type(wanted, self.type_of(member)))
        };
        if module.member_count(ty) != members.len() as u64 || !(0..).zip(members).all(fits) {
            return self.unsupported(intrinsic, ty);
        }
        Ok(self.assemble(ty, members))
    }

    /// Expands an intrinsic whose result is made of its arguments' elements.
    pub(super) fn rearrange(&mut self, intrinsic: Intrinsic, ty: Type, arguments: &[Value]) -> Result<Value> {
        let module = self.module;
        let vectors: Vec<Vec<Value>> = arguments.iter().map(|&argument| self.elements(argument)).collect();
        let (first, length) = (&vectors[0], vectors[0].len());
        let offset = module.signed_value(arguments[arguments.len() - 1]).unwrap_or(0) as usize;
        let window =
            |elements: &[Value], start: usize, count: usize| Some(elements.get(start..)?.get(..count)?.to_vec());
        let members = match intrinsic {
            VectorReverse => Some(first.iter().rev().copied().collect()),
            VectorExtract => window(first, offset, module.member_count(ty) as usize),
            VectorInsert => {
                let rest = first.get(offset..).and_then(|rest| rest.get(vectors[1].len()..));
                rest.map(|rest| [&first[..offset], &vectors[1], rest].concat())
            }
            VectorSpliceLeft => window(&vectors.concat(), offset, length),
            VectorSpliceRight => window(&vectors.concat(), length.wrapping_sub(offset), length),
            // A negative offset counts back from the first vector's end.
            VectorSplice if (offset as isize) < 0 => window(&vectors.concat(), length.wrapping_add(offset), length),
            VectorSplice => window(&vectors.concat(), offset, length),
            VectorInterleave2 => Some(first.iter().zip(&vectors[1]).flat_map(|(&even, &odd)| [even, odd]).collect()),
            VectorDeinterleave2 => {
                let half = |start: usize| {
                    let picked: Vec<Value> = first.iter().skip(start).step_by(2).copied().collect();
                    self.assemble_checked(intrinsic, module.fields(ty)[start], &picked)
                };
                Some((0..2).map(half).collect::<Result<_>>()?)
            }
            _ => Some(self.compress(first, &vectors[1], vectors[2].clone())),
        };
        self.assemble_checked(intrinsic, ty, &members.unwrap_or_default())
    }

    /// Moves the enabled elements to the front of `result`.
    fn compress(&mut self, elements: &[Value], mask: &[Value], mut result: Vec<Value>) -> Vec<Value> {
        let mut count = self.i32(0);
        for (source, (&element, &is_enabled)) in elements.iter().zip(mask).enumerate() {
            let destination = self.builder.select(is_enabled, count, self.builder.i32(u32::MAX));
            for (index, slot) in (0..).zip(&mut result[..=source]) {
                let lands_here = self.icmp_imm(Eq, destination, index);
                *slot = self.select(lands_here, element, *slot);
            }
            let step = self.zext(is_enabled, Type::I32);
            count = self.add(count, step);
        }
        result
    }

    /// Expands an intrinsic that gives a vector of `i1`.
    pub(super) fn make_mask(&mut self, intrinsic: Intrinsic, ty: Type, arguments: &[Value]) -> Result<Value> {
        let module = self.module;
        let indices = 0..module.member_count(ty);
        let mask: Vec<Value> = match (intrinsic, arguments) {
            (GetActiveLaneMask, &[base, end]) if module.int_bits(self.type_of(base)).is_some() => {
                let wide = module.int_type(self.bit_width(base).max(32));
                let bounds = [end, base].map(|bound| self.zext(bound, wide));
                let count = self.scalar_intrinsic(UsubSat, wide, &bounds)?;
                indices.map(|index| self.icmp_imm(Ugt, count, index)).collect()
            }
            (LoopDependenceWarMask | LoopDependenceRawMask, &[first, second, size]) => {
                let [first, second] = [first, second].map(|pointer| self.cast(CastOp::PtrToInt, pointer, Type::I64));
                let mut distance = self.sub(second, first);
                if intrinsic == LoopDependenceRawMask {
                    distance = self.abs(distance);
                }
                let is_harmless = self.icmp_imm(Sle, distance, 0);
                let is_safe = |index: u64| {
                    let is_before =
                        self.icmp_imm(Sgt, distance, index.wrapping_mul(module.int_value(size).unwrap_or(0)));
                    self.or(is_harmless, is_before)
                };
                indices.map(is_safe).collect()
            }
            (VectorMatch, &[searched, needles, mask])
                if module.scalar_type(self.type_of(searched)) == module.scalar_type(self.type_of(needles)) =>
            {
                let [searched, needles, mask] = [searched, needles, mask].map(|vector| self.elements(vector));
                let is_found = |(element, is_enabled): (Value, Value)| {
                    let mut is_any = Value::FALSE;
                    for &needle in &needles {
                        let is_equal = self.icmp(Eq, element, needle);
                        is_any = self.or(is_any, is_equal);
                    }
                    self.select(is_enabled, is_any, Value::FALSE)
                };
                searched.into_iter().zip(mask).map(is_found).collect()
            }
            _ => Vec::new(),
        };
        self.assemble_checked(intrinsic, ty, &mask)
    }

    /// The last enabled element, or `default` if there is none.
    pub(super) fn last_active(&mut self, vector: Value, mask: Value, default: Value) -> Value {
        let mut last = default;
        for (element, is_enabled) in self.elements(vector).into_iter().zip(self.elements(mask)) {
            last = self.select(is_enabled, element, last);
        }
        last
    }

    /// The number of elements before the first that is not zero.
    pub(super) fn count_trailing_zero_elements(&mut self, ty: Type, vector: Value) -> Value {
        let elements = self.elements(vector);
        let mut count = self.int(ty, elements.len() as u64);
        for (index, element) in elements.into_iter().enumerate().rev() {
            let is_set = if self.module.float_kind(self.type_of(element)).is_some() {
                self.fcmp_imm(FloatPredicate::Une, element, 0.0)
            } else {
                self.builder.icmp(Ne, element, self.module.zero(self.builder.type_of(element)).into())
            };
            count = self.builder.select(is_set, self.builder.int(ty, index as u64), count);
        }
        count
    }

    /// Adds the elements of a longer vector to those of `sums`, in turn.
    pub(super) fn partial_sums(&mut self, intrinsic: Intrinsic, sums: Value, terms: Value) -> Result<Value> {
        let ty = self.type_of(sums);
        let element = self.module.scalar_type(ty);
        if element == ty || self.module.scalar_type(self.type_of(terms)) != element {
            return self.unsupported(intrinsic, ty);
        }
        let op = Op::Binary(if intrinsic == VectorPartialReduceAdd { BinaryOp::Add } else { BinaryOp::FAdd });
        let mut sums = self.elements(sums);
        for (index, term) in (0..sums.len()).cycle().zip(self.elements(terms)) {
            sums[index] = self.scalar(op, element, &[sums[index], term])?;
        }
        Ok(self.assemble(ty, &sums))
    }

    /// Expands `masked.expandload` and `masked.compressstore`, whose enabled elements lie side by side in memory.
    pub(super) fn packed_access(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Outcome> {
        let is_load = intrinsic == MaskedExpandload;
        let [mut pointer, mask, data] = if is_load { [0, 1, 2] } else { [1, 2, 0] }.map(|index| call.operands[index]);
        let element = self.module.scalar_type(self.type_of(data));
        if self.module.vector_length(self.type_of(pointer)).is_some() {
            return self.unsupported(intrinsic, self.type_of(pointer));
        }
        let stride = self.module.alloc_size(element);
        let access = Access::aligned(self.stated_alignment(call, usize::from(!is_load), None).at_offset(stride));
        let mut results = Vec::new();
        for (value, is_enabled) in self.elements(data).into_iter().zip(self.elements(mask)) {
            let [result, next] = self.emit_if(is_enabled, [value, pointer], |this| {
                let next = this.builder.offset_pointer(pointer, this.builder.i32(stride as u32));
                if is_load {
                    return [this.load(element, pointer, access), next];
                }
                this.store(value, pointer, access);
                [value, next]
            });
            results.push(result);
            pointer = next;
        }
        Ok(if is_load { Outcome::Replace(self.assemble(call.ty, &results)) } else { Outcome::Remove })
    }

    /// Updates the bucket that each enabled pointer points to, in order.
    pub(super) fn histogram(&mut self, intrinsic: Intrinsic, [pointers, step, mask]: [Value; 3]) -> Result<()> {
        let ty = self.type_of(step);
        if self.module.int_bits(ty).is_none() || self.module.vector_length(self.type_of(pointers)).is_none() {
            return self.unsupported(intrinsic, ty);
        }
        let op = match intrinsic {
            HistogramAdd => Op::Binary(BinaryOp::Add),
            HistogramUaddSat => Op::Intrinsic(UaddSat, Default::default()),
            HistogramUmax => Op::Intrinsic(Umax, Default::default()),
            _ => Op::Intrinsic(Umin, Default::default()),
        };
        let access = Access::aligned(self.module.align_of(ty));
        for (pointer, is_enabled) in self.elements(pointers).into_iter().zip(self.elements(mask)) {
            self.emit_if(is_enabled, [], |this| {
                let old = this.load(ty, pointer, access);
                let new = this.scalar(op, ty, &[old, step]).expect("these operations take any integer");
                this.store(new, pointer, access);
                []
            });
        }
        Ok(())
    }
}
