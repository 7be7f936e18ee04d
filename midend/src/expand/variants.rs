//! Expands the intrinsics that are variants of plain operations: constrained ones, those on some of a vector's elements
//! (`llvm.vp.*`), and the old forms of buffer accesses.

use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::intrinsic::{VariantIntrinsic, VariantKind};
use wavesmith_frontend::ir::{
    BinaryOp, CallSite, CastOp, ConstantKind, FloatPredicate, Instruction, IntPredicate, Op, Type, Value,
};
use wavesmith_frontend::{Diagnostic, Result, result_type};

use super::Expander;
use crate::rewrite::Outcome;

impl<'a> Expander<'a, '_> {
    pub(super) fn variant(&mut self, variant: VariantIntrinsic, call: &Instruction) -> Result<Outcome> {
        match variant.kind() {
            VariantKind::Constrained => self.constrained(variant.operation(), call).map(Outcome::Replace),
            VariantKind::Predicated => self.predicated(variant.operation(), call),
            VariantKind::OldBuffer => self.old_buffer_access(variant.operation(), call),
        }
    }

    /// The old forms have an index that counts unless it is the constant zero, and a flag for each bit of the policy.
    fn old_buffer_access(&mut self, operation: &str, call: &Instruction) -> Result<Outcome> {
        let arguments = call.arguments(self.module);
        let data = if operation.ends_with("cmpswap") { 2 } else { usize::from(!operation.contains("load")) };
        let (data_and_resource, rest) = arguments.split_at(data + 1);
        let zero = self.i32(0);
        let number = |value: Value| self.module.int_value(value).unwrap_or(0) as u32;
        let (index, offset, scalar_offset, format, policy) = match *rest {
            [index, offset, slc] => (index, offset, zero, None, number(slc) << 1),
            [index, offset, glc, slc] => (index, offset, zero, None, number(glc) | number(slc) << 1),
            // The two parts of the format are those of gfx9 and earlier.
            [_, _, _, _, _, _, _, _] if self.target.isa_version[0] >= 10 => {
                return Err(Diagnostic::unsupported(self.position, format!("'llvm.amdgcn.{operation}' on RDNA")));
            }
            [index, offset, scalar_offset, immediate, data_format, number_format, glc, slc] => {
                let (format, policy) =
                    (number(data_format) | number(number_format) << 4, number(glc) | number(slc) << 1);
                (index, self.add(offset, immediate), scalar_offset, Some(format), policy)
            }
            _ => unreachable!("the verifier has checked the signature"),
        };
        let name = format!("llvm.amdgcn.{}.{operation}", if index == zero { "raw" } else { "struct" });
        let mut operands = data_and_resource.to_vec();
        operands.extend((index != zero).then_some(index));
        operands.extend([offset, scalar_offset]);
        operands.extend(format.into_iter().chain([policy]).map(|bits| self.i32(bits)));
        let result =
            self.intrinsic(Intrinsic::from_name(&name).expect("the name is an intrinsic's"), call.ty, &operands);
        Ok(if call.ty == Type::VOID { Outcome::Remove } else { Outcome::Replace(result) })
    }

    /// The string of a metadata argument.
    pub(super) fn text_of(&self, argument: Value) -> Option<&'a str> {
        let &ConstantKind::Metadata(node) = self.module.constant_kind(argument)? else { return None };
        self.module.metadata_string(node)
    }

    /// The operation that a variant stands for. A comparison has its predicate as the first of the `notes`.
    pub(super) fn plain_operation(&self, name: &str, ty: Type, operands: &[Value], notes: &[Value]) -> Result<Op> {
        let module = self.module;
        let predicate = || self.text_of(*notes.first()?);
        let op = match name {
            "fneg" => Some(Op::FNeg),
            "icmp" => predicate().and_then(IntPredicate::from_keyword).map(Op::ICmp),
            "fcmp" | "fcmps" => predicate().and_then(FloatPredicate::from_keyword).map(Op::FCmp),
            // `trunc` is a cast of integers, but an intrinsic on floats.
            "trunc" if module.float_kind(module.scalar_type(ty)).is_some() && self.type_of(operands[0]) == ty => None,
            _ => BinaryOp::from_keyword(name).map(Op::Binary).or(CastOp::from_keyword(name).map(Op::Cast)),
        };
        let typed: Vec<_> = operands.iter().map(|&operand| (operand, self.type_of(operand))).collect();
        let invalid = |cause: String| Diagnostic::new(self.position, cause);
        if let Some(op) = op {
            return result_type(module, op, &typed, ty).map(|_| op).map_err(|cause| invalid(cause.to_string()));
        }
        let length = module.vector_length(ty);
        let fits = |&(_, operand): &(Value, Type)| module.vector_length(operand).is_none_or(|own| Some(own) == length);
        let has_one_length = typed.iter().all(fits) && module.vector_length(typed[0].1) == length;
        let intrinsic =
            Intrinsic::from_name(&format!("llvm.{name}")).filter(|&found| found != Unknown && has_one_length);
        let op = intrinsic.map(|intrinsic| Op::Intrinsic(intrinsic, CallSite::PLAIN));
        op.ok_or_else(|| invalid(format!("'{name}' cannot have these arguments")))
    }

    fn predicated(&mut self, operation: &str, call: &Instruction) -> Result<Outcome> {
        let (module, ty) = (self.module, call.ty);
        let (&length, arguments) = call.arguments(module).split_last().expect("the signature ends in a length");
        if let ("select" | "merge", &[mask, if_true, if_false]) = (operation, arguments) {
            let mask = self.limit_mask(mask, length);
            return Ok(Outcome::Replace(self.select(mask, if_true, if_false)));
        }
        let (&mask, operands) = arguments.split_last().expect("a mask comes before the length");
        let access =
            [("load", MaskedLoad), ("gather", MaskedGather), ("store", MaskedStore), ("scatter", MaskedScatter)];
        if let Some(&(_, intrinsic)) = access.iter().find(|row| row.0 == operation) {
            let mut masked = Instruction { operands: operands.into(), ..call.clone() };
            masked.operands.push(self.limit_mask(mask, length));
            masked.operands.extend((ty != Type::VOID).then(|| self.poison(ty)));
            masked.operands.extend_from_slice(&call.operands[arguments.len() + 1..]);
            return self.masked_access(intrinsic, &masked);
        }
        if operation.starts_with("reduce.") {
            let plain = Intrinsic::from_name(&format!("llvm.vector.{operation}")).expect("the name is an intrinsic's");
            let step = Self::reduction_step(plain).expect("each predicated reduction has a plain one");
            let mask = self.limit_mask(mask, length);
            let mut total = operands[0];
            for (element, is_enabled) in self.elements(operands[1]).into_iter().zip(self.elements(mask)) {
                let pair = self.assemble(module.vector_type(ty, 2), &[total, element]);
                let next = self.reduce(plain, step, ty, &[pair])?;
                total = self.select(is_enabled, next, total);
            }
            return Ok(Outcome::Replace(total));
        }
        // The elements that are off may be anything, and no operation traps.
        let (operands, notes) = operands.split_at(operands.len() - usize::from(operation.ends_with("cmp")));
        let op = self.plain_operation(operation, ty, operands, notes)?;
        self.elementwise(op, ty, operands).map(Outcome::Replace)
    }

    /// A mask with the elements from `length` on turned off.
    fn limit_mask(&mut self, mask: Value, length: Value) -> Value {
        let mut enabled = self.elements(mask);
        for (index, element) in (0..).zip(&mut enabled) {
            let is_within = self.icmp_imm(IntPredicate::Ugt, length, index);
            *element = self.select(is_within, *element, Value::FALSE);
        }
        self.builder.assemble(self.builder.type_of(mask), &enabled)
    }
}
