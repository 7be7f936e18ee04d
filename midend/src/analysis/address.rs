//! A pointer as an object, scaled variables and a constant.

use smallvec::SmallVec;
use wavesmith_frontend::ir::{BinaryOp, Body, CastOp, ConstantKind, Context, Flags, Op, Type, Value};

/// How many address computations are looked through.
const MAX_STEPS: usize = 12;

/// What a `getelementptr` adds to its pointer.
#[derive(Default)]
pub(crate) struct Displacement {
    pub bytes: i64,
    /// Each variable index with its stride.
    pub terms: SmallVec<[(Value, u64); 2]>,
}

impl Displacement {
    /// The indices must be scalars.
    pub fn new(context: &Context, mut ty: Type, indices: &[Value]) -> Displacement {
        let mut sum = Displacement::default();
        for (depth, &index) in indices.iter().enumerate() {
            let constant = context.signed_value(index);
            let (outer, member) = (ty, constant.unwrap_or(0) as u64);
            if depth > 0 {
                ty = context.member_type(outer, member).unwrap_or(Type::I8);
                if context.struct_body(outer).is_some() {
                    sum.bytes = sum.bytes.wrapping_add(context.member_offset(outer, member) as i64);
                    continue;
                }
            }
            let stride = if depth > 0 { context.element_stride(outer) } else { context.alloc_size(ty) };
            match constant {
                Some(steps) => sum.bytes = sum.bytes.wrapping_add(steps.wrapping_mul(stride as i64)),
                None => sum.terms.push((index, stride)),
            }
        }
        sum
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    pub index: Value,
    pub stride: u64,
    pub is_signed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    /// Where the search ended; not always an allocation.
    pub object: Value,
    pub terms: SmallVec<[Term; 2]>,
    pub offset: i64,
}

impl Address {
    pub fn of(context: &Context, body: &Body, pointer: Value) -> Address {
        let mut address = Address { object: pointer, terms: SmallVec::new(), offset: 0 };
        for _ in 0..MAX_STEPS {
            let Some(space) = context.address_space(body.value_type(context, address.object)) else { break };
            let (op, operands): (Op, SmallVec<[Value; 4]>) = match context.constant_kind(address.object) {
                Some(ConstantKind::Expression { op, operands, .. }) => {
                    (*op, operands.iter().map(|&operand| operand.into()).collect())
                }
                _ if let Some(step) = body.definition(address.object).filter(|step| step.op != Op::Phi) => {
                    (step.op, SmallVec::from_slice(&step.operands))
                }
                _ => break,
            };
            match op {
                Op::Cast(CastOp::Bitcast | CastOp::AddrSpaceCast) => {}
                Op::GetElementPtr(ty) => {
                    let displacement = Displacement::new(context, ty, &operands[1..]);
                    address.offset = address.offset.wrapping_add(displacement.bytes);
                    for (index, stride) in displacement.terms {
                        address.add_term(context, body, index, stride, space);
                    }
                }
                _ => break,
            }
            address.object = operands[0];
        }
        address
    }

    /// Takes a constant out of the index where extending the two apart gives the same sum.
    fn add_term(&mut self, context: &Context, body: &Body, mut index: Value, stride: u64, space: u32) {
        let mut is_signed = true;
        if let Some(cast) = body.definition(index)
            && let Op::Cast(op @ (CastOp::SExt | CastOp::ZExt)) = cast.op
        {
            (index, is_signed) = (cast.operands[0], op == CastOp::SExt);
        }
        if let Some(sum) = body.definition(index) {
            let is_wide = context.bit_size(sum.ty) >= context.data_layout().index_bits(space).into();
            let is_exact = match sum.op {
                Op::Binary(BinaryOp::Add) => {
                    is_wide || sum.flags.contains(if is_signed { Flags::NSW } else { Flags::NUW })
                }
                Op::Binary(BinaryOp::Or) => sum.flags.contains(Flags::DISJOINT),
                _ => false,
            };
            let read =
                |value| if is_signed { context.signed_value(value) } else { Some(context.int_value(value)? as i64) };
            if let Some(steps) = is_exact.then(|| read(sum.operands[1])).flatten() {
                self.offset = self.offset.wrapping_add(steps.wrapping_mul(stride as i64));
                index = sum.operands[0];
            }
        }
        self.terms.push(Term { index, stride, is_signed });
    }

    /// How many bytes `other` lies after this address, if that is a constant.
    pub fn distance_to(&self, other: &Address) -> Option<i64> {
        (self.object == other.object && self.terms == other.terms).then(|| other.offset.wrapping_sub(self.offset))
    }

    pub fn constant_offset(&self) -> Option<u64> {
        u64::try_from(self.offset).ok().filter(|_| self.terms.is_empty())
    }
}
