//! Rules for the members of vectors and aggregates. Selection moves members for free, so these only expose values.

use smallvec::SmallVec;
use wavesmith_frontend::ir::{Op, Type, Value};

use super::{Combiner, Node};

/// The longest chain of insertions that is searched, and the longest vector that is built.
const MAX_STEPS: u64 = 64;

impl Combiner<'_> {
    /// Follows a lane back through insertions and shuffles: to a scalar, or else to a lane of another vector.
    fn trace_lane(&self, mut vector: Value, mut lane: u64) -> Result<Value, (Value, u64)> {
        let module = self.module;
        for _ in 0..MAX_STEPS {
            if let Some(member) = vector.as_constant().and_then(|whole| module.constant_member(whole, lane)) {
                return Ok(member.into());
            }
            let Some(Node { op, ty, operands: [first, second, third], .. }) = self.view(vector) else { break };
            match (op, module.int_value(third)) {
                (Op::InsertElement, Some(place)) if place == lane => return Ok(second),
                (Op::InsertElement, Some(_)) => vector = first,
                (Op::ShuffleVector, _) => {
                    let Some(picked) = module.shuffle_mask(third).nth(lane as usize).flatten().map(u64::from) else {
                        return Ok(self.builder.poison(module.scalar_type(ty)));
                    };
                    let length = module.member_count(self.type_of(first));
                    (vector, lane) = if picked < length { (first, picked) } else { (second, picked - length) };
                }
                _ => break,
            }
        }
        Err((vector, lane))
    }

    pub(super) fn lane_of(&mut self, vector: Value, lane: u64) -> Option<Value> {
        let ty = self.type_of(vector);
        (lane < self.module.member_count(ty)).then_some(())?;
        match self.trace_lane(vector, lane) {
            Ok(scalar) => Some(scalar),
            Err((source, _)) if source == vector => None,
            Err((source, lane)) => {
                let operands = [source, self.builder.i32(lane as u32)];
                Some(self.make(Op::ExtractElement, self.module.scalar_type(ty), &operands))
            }
        }
    }

    /// The constant or the existing vector that has these lanes, where they are not poison.
    fn whole_of(&self, ty: Type, lanes: impl Iterator<Item = Result<Value, (Value, u64)>>) -> Option<Value> {
        let (mut constants, mut whole) = (Vec::new(), None);
        for (place, lane) in (0..).zip(lanes) {
            let (source, index) = match lane {
                Ok(scalar) if let Some(constant) = scalar.as_constant() => {
                    constants.push(constant);
                    continue;
                }
                Ok(scalar) => {
                    let extraction = self.view(scalar).filter(|inner| inner.op == Op::ExtractElement)?;
                    (extraction.operands[0], self.module.int_value(extraction.operands[1])?)
                }
                Err(origin) => origin,
            };
            (index == place && *whole.get_or_insert(source) == source && self.type_of(source) == ty).then_some(())?;
        }
        match whole {
            None => Some(self.module.aggregate(ty, constants).into()),
            Some(_) => whole.filter(|_| constants.iter().all(|&constant| self.is_poison(constant.into()))),
        }
    }

    pub(super) fn insert_element(&mut self, node: &Node) -> Option<Value> {
        let ([vector, element, index], length) = (node.operands, self.module.member_count(node.ty));
        let place = self.module.int_value(index).filter(|&place| place < length && length <= MAX_STEPS)?;
        // Only the end of a chain is searched, or building a vector would take cubic time.
        (vector.as_constant().is_some() || place + 1 == length).then_some(())?;
        self.whole_of(
            node.ty,
            (0..length).map(|lane| if lane == place { Ok(element) } else { self.trace_lane(vector, lane) }),
        )
    }

    pub(super) fn shuffle(&mut self, node: &Node) -> Option<Value> {
        let (module, [first, second, mask]) = (self.module, node.operands);
        let length = module.member_count(self.type_of(first));
        (1..=MAX_STEPS).contains(&module.member_count(node.ty)).then_some(())?;
        let lane = |picked: Option<u32>| match picked.map(u64::from) {
            Some(picked) if picked < length => self.trace_lane(first, picked),
            Some(picked) => self.trace_lane(second, picked - length),
            None => Ok(self.builder.poison(module.scalar_type(node.ty))),
        };
        self.whole_of(node.ty, module.shuffle_mask(mask).map(lane))
    }

    pub(super) fn extract_value(&mut self, operands: &[Value]) -> Option<Value> {
        let (mut whole, mut path) = (operands[0], &operands[1..]);
        for _ in 0..MAX_STEPS {
            let Some(&index) = path.first() else { return Some(whole) };
            if let Some(constant) = whole.as_constant() {
                (whole, path) =
                    (self.module.constant_member(constant, self.module.int_value(index)?)?.into(), &path[1..]);
                continue;
            }
            let Some(insertion) = self.body().definition(whole).filter(|inner| inner.op == Op::InsertValue) else {
                break;
            };
            let inserted = &insertion.operands[2..];
            match path.strip_prefix(inserted) {
                Some(rest) => (whole, path) = (insertion.operands[1], rest),
                None if inserted.starts_with(path) => break,
                None => whole = insertion.operands[0],
            }
        }
        let indexed = self.module.indexed_type(self.type_of(whole), path.iter().copied())?;
        let shorter: SmallVec<[Value; 4]> = [whole].iter().chain(path).copied().collect();
        (whole != operands[0])
            .then(|| if path.is_empty() { whole } else { self.builder.emit(Op::ExtractValue, indexed, &shorter) })
    }

    pub(super) fn element_pointer(&self, ty: Type, operands: &[Value]) -> Option<Value> {
        let is_still = operands[1..].iter().all(|&index| self.module.is_zero(index));
        (is_still && self.module.same_type(self.type_of(operands[0]), ty)).then_some(operands[0])
    }
}
