//! `legalize-types`: removes the illegal integer types, which are all but `i1`, `i8`, `i16`, `i32` and `i64`, and
//! unpacks `<N x i1>` in casts and memory accesses. The expansions must have run first.
//!
//! An illegal integer of up to 64 bits is promoted to the next legal width. A wider one becomes a vector of `i32`
//! limbs, lowest first, and a vector of such integers becomes the limbs of all its elements. In every case the spare
//! bits are zero.
//!
//! An illegal type remains only where a function is entered, called or left, or where a buffer pointer is made or taken
//! apart. There it stands next to the cast that converts it.

mod arithmetic;
mod limbs;
mod memory;
mod types;

use std::ops::{Deref, DerefMut};

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
pub(crate) use types::refuse_unsupported_types;
use types::{has_illegal_int, has_packed_bools, legal_type, limb_count};
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Body, Builder, CastOp, Constant, ConstantKind, Context, DepthFirst, Inst, Instruction, IntPredicate, Op,
    Signedness, Type, Value, ValueKind,
};
use wavesmith_frontend::{Diagnostic, Result, type_name};

use crate::context::FunctionContext;

/// A value in its legal form, with its original type.
#[derive(Clone, Copy)]
struct Legalized {
    value: Value,
    ty: Type,
}

fn needs_legalizing(context: &Context, body: &Body, instruction: &Instruction) -> bool {
    let types =
        || instruction.operands.iter().map(|&operand| body.value_type(context, operand)).chain([instruction.ty]);
    match instruction.op {
        Op::Cast(CastOp::Bitcast) | Op::Load(_) | Op::Store(_) => {
            types().any(|ty| has_illegal_int(context, ty) || has_packed_bools(context, ty))
        }
        _ => types().any(|ty| has_illegal_int(context, ty)),
    }
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> Result<()> {
    let (context, body): (&Context, _) = (ctx.module, &mut *ctx.body);
    if !body.all_insts().any(|inst| needs_legalizing(context, body, &body[inst])) {
        return Ok(());
    }
    let order = DepthFirst::new(body.blocks.len(), body.entry(), |block| body.successors(block)).postorder;
    // The walk below visits only reachable blocks, so any others would keep their illegal types.
    if order.len() < body.layout.len() {
        crate::control_flow::unreachable::remove_unreachable(ctx.body);
        return run(ctx);
    }
    let entry = body.entry();
    let mut legalizer =
        Legalizer { builder: Builder::new(context, body, entry), results: SecondaryMap::new(), arguments: Vec::new() };
    let mut phis = Vec::new();
    for block in order.into_iter().rev() {
        legalizer.block = block;
        let insts = std::mem::take(&mut legalizer.body[block].insts);
        if block == entry {
            legalizer.position = ctx.module[ctx.function].position;
            legalizer.arguments = (0..legalizer.body.arguments.len())
                .map(|index| legalizer.legalize_incoming(Value::argument(index)))
                .collect();
        }
        for inst in insts {
            let instruction = legalizer.body[inst].clone();
            legalizer.position = instruction.position;
            let value = if instruction.op == Op::Phi {
                let phi = legalizer.phi(legal_type(context, instruction.ty), &[]);
                phis.push((phi, instruction));
                Some(phi.into())
            } else {
                legalizer.instruction(inst, &instruction)?
            };
            legalizer.results[inst] = value;
        }
    }
    for (phi, old) in phis {
        for (block, value) in old.incoming() {
            let value = legalizer.legalized(value)?.value;
            legalizer.body[phi].add_incoming(block, value);
        }
    }
    Ok(())
}

struct Legalizer<'a> {
    builder: Builder<'a>,
    /// The legal form of each instruction's result, where that is not the instruction itself.
    results: SecondaryMap<Inst, Option<Value>>,
    /// The legal form of each argument.
    arguments: Vec<Value>,
}

impl<'a> Deref for Legalizer<'a> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl DerefMut for Legalizer<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

impl Legalizer<'_> {
    fn unsupported_here<T>(&self, what: &str, ty: Type) -> Result<T> {
        Err(Diagnostic::unsupported(self.position, format_args!("{what} of type '{}'", type_name(self.context, ty))))
    }

    fn legalized(&self, value: Value) -> Result<Legalized> {
        let ty = self.type_of(value);
        let value = match value.kind() {
            ValueKind::Inst(inst) => self.results[inst].unwrap_or(value),
            ValueKind::Argument(index) => self.arguments[index],
            ValueKind::Constant(constant) => self.legal_constant(constant)?.into(),
        };
        Ok(Legalized { value, ty })
    }

    fn legal_constant(&self, constant: Constant) -> Result<Constant> {
        let context = self.context;
        let data = context.constant_data(constant);
        let ty = legal_type(context, data.ty);
        Ok(match &data.kind {
            _ if ty == data.ty => constant,
            ConstantKind::Poison => context.poison(ty),
            // An undefined value must still have its spare bits clear.
            ConstantKind::Zero | ConstantKind::Undef => context.zero(ty),
            &ConstantKind::Int(bits) => context.int(ty, bits),
            ConstantKind::Wide(words) => {
                let limb = |index: u64| context.int(Type::I32, words[index as usize / 2] >> (index % 2 * 32));
                context.aggregate(ty, (0..context.member_count(ty)).map(limb).collect())
            }
            ConstantKind::Aggregate(members) => {
                let mut members =
                    members.iter().map(|&member| self.legal_constant(member)).collect::<Result<Vec<_>>>()?;
                if let Some(count) = limb_count(context, context.scalar_type(data.ty)) {
                    let limbs =
                        |member| (0..count).filter_map(move |limb| context.constant_member(member, limb.into()));
                    members = members.into_iter().flat_map(limbs).collect();
                }
                context.aggregate(ty, members)
            }
            _ => return self.unsupported_here("a constant expression", data.ty),
        })
    }

    /// An illegal scalar or vector type, with integers in place of floats.
    fn as_integers(&self, ty: Type) -> Type {
        let context = self.context;
        context.with_scalar_type(ty, context.int_type(context.bit_size(context.scalar_type(ty)) as u32))
    }

    /// The type that has the shape of `ty` and the size of its legal form.
    fn padded_type(&self, ty: Type) -> Type {
        let context = self.context;
        match limb_count(context, context.scalar_type(ty)) {
            Some(count) => context.with_scalar_type(ty, context.int_type(32 * count)),
            None => legal_type(context, ty),
        }
    }

    /// Whether a type is legal, or has no spare bits in its legal form.
    fn fills_its_limbs(&self, ty: Type) -> bool {
        !has_illegal_int(self.context, ty)
            || !self.context.is_aggregate(ty) && self.padded_type(ty) == self.as_integers(ty)
    }

    /// Converts a value that must keep its illegal type, such as an argument or a call's result, to its legal form.
    fn legalize_incoming(&mut self, value: Value) -> Value {
        let context = self.context;
        let ty = self.type_of(value);
        if !has_illegal_int(context, ty) {
            return value;
        } else if context.is_aggregate(ty) {
            return self.map_members(value, legal_type(context, ty), |this, member, _| this.legalize_incoming(member));
        }
        let value = self.builder.bitcast(value, self.as_integers(ty));
        let padded = self.builder.cast(CastOp::ZExt, value, self.padded_type(ty));
        self.bitcast(padded, legal_type(context, ty))
    }

    /// Converts a legal form back to its original type, for a call or a return.
    fn restore_type(&mut self, legalized: Legalized) -> Value {
        if !has_illegal_int(self.context, legalized.ty) {
            return legalized.value;
        } else if self.context.is_aggregate(legalized.ty) {
            return self.map_members(legalized.value, legalized.ty, |this, value, ty| {
                this.restore_type(Legalized { value, ty })
            });
        }
        let padded = self.builder.bitcast(legalized.value, self.padded_type(legalized.ty));
        let bits = self.builder.cast(CastOp::Trunc, padded, self.as_integers(legalized.ty));
        self.bitcast(bits, legalized.ty)
    }

    /// Builds an aggregate of type `ty`. `convert` gets each member of `whole`, and the type that it must have in the
    /// result.
    fn map_members(&mut self, whole: Value, ty: Type, convert: fn(&mut Self, Value, Type) -> Value) -> Value {
        let context = self.context;
        let members: Vec<_> = (0..context.member_count(ty))
            .map(|index| {
                let member = self.extract(whole, index as u32);
                convert(self, member, context.member_type(ty, index).expect("the member exists"))
            })
            .collect();
        self.assemble(ty, &members)
    }

    /// Legalises an instruction. Returns the legal form of its result, unless that is `inst` itself.
    fn instruction(&mut self, inst: Inst, instruction: &Instruction) -> Result<Option<Value>> {
        let context = self.context;
        let ty = instruction.ty;
        let operands = instruction
            .operands
            .iter()
            .map(|&operand| self.legalized(operand))
            .collect::<Result<SmallVec<[_; 4]>>>()?;
        let is_wide = |ty| limb_count(context, context.scalar_type(ty)).is_some();
        let mut values: SmallVec<[Value; 4]> = operands.iter().map(|operand| operand.value).collect();
        match (instruction.op, &operands[..]) {
            _ if !needs_legalizing(context, self.body, instruction) => {}
            (Op::Call(_) | Op::Ret, _) => {
                values = operands.iter().map(|&operand| self.restore_type(operand)).collect();
            }
            (Op::GetElementPtr(_) | Op::Alloca(..), _) => {
                let signedness = Signedness::signed_if(matches!(instruction.op, Op::GetElementPtr(_)));
                values = operands.iter().map(|&operand| self.index(operand, signedness)).collect::<Result<_>>()?;
            }
            (Op::Load(access), &[address]) => {
                return Ok(Some(self.load_legal(ty, address.value, access, instruction.metadata)));
            }
            (Op::Store(access), &[value, address]) => {
                self.store_legal(value, address.value, access);
                return Ok(None);
            }
            (Op::Cast(CastOp::Bitcast), &[value]) => {
                let limbs = self.split_into_limbs(value);
                return Ok(Some(self.join_limbs(&limbs, ty)));
            }
            (Op::ExtractElement | Op::InsertElement | Op::ShuffleVector, _) => {
                return self.rearrange(instruction, &operands).map(Some);
            }
            (Op::Select, &[condition, ..]) if is_wide(ty) && condition.ty != Type::I1 => {
                return self.elementwise(instruction.op, ty, &operands).map(Some);
            }
            (Op::Select | Op::ExtractValue | Op::InsertValue, _) => {
                return Ok(Some(self.emit(instruction.op, legal_type(context, ty), &values)));
            }
            (Op::Freeze, _) => {
                let frozen = self.emit(Op::Freeze, legal_type(context, ty), &values);
                return Ok(Some(self.clear_spare_bits(frozen, ty)));
            }
            (Op::Binary(_) | Op::ICmp(_) | Op::Cast(_), _) => {
                return self.elementwise(instruction.op, ty, &operands).map(Some);
            }
            // A buffer access only moves its data, so whole limbs serve as well as the integer.
            (Op::Intrinsic(Intrinsic::Buffer(buffer), _), _)
                if buffer.only_moves_data()
                    && operands.iter().map(|operand| operand.ty).chain([ty]).all(|ty| self.fills_its_limbs(ty)) =>
            {
                let arguments = &values[..instruction.arguments(context).len()];
                let result = self.intrinsic(Intrinsic::Buffer(buffer), legal_type(context, ty), arguments);
                return Ok((ty != Type::VOID).then_some(result));
            }
            (op, _) => {
                let illegal =
                    operands.iter().map(|operand| operand.ty).find(|&ty| has_illegal_int(context, ty)).unwrap_or(ty);
                return self.unsupported_here(
                    &instruction.intrinsic().map_or(op.keyword().into(), |intrinsic| intrinsic.base_name()),
                    illegal,
                );
            }
        }
        self.body[inst].operands = values;
        self.keep(inst);
        Ok(has_illegal_int(context, ty).then(|| self.legalize_incoming(inst.into())))
    }

    /// Converts an index or a count of an illegal type to `i64`, or to a vector of `i64`.
    fn index(&mut self, index: Legalized, signedness: Signedness) -> Result<Value> {
        let context = self.context;
        if !has_illegal_int(context, index.ty) {
            return Ok(index.value);
        }
        self.elementwise(
            Op::Cast(if signedness.is_signed() { CastOp::SExt } else { CastOp::ZExt }),
            context.with_scalar_type(index.ty, Type::I64),
            &[index],
        )
    }

    fn element(&mut self, vector: Legalized, position: u32) -> Legalized {
        let context = self.context;
        let ty = context.scalar_type(vector.ty);
        let value = match limb_count(context, ty) {
            Some(count) => {
                let limbs: Vec<_> =
                    (0..count).map(|limb| self.extract(vector.value, position * count + limb)).collect();
                self.assemble(legal_type(context, ty), &limbs)
            }
            None => self.extract(vector.value, position),
        };
        Legalized { value, ty }
    }

    fn elements(&mut self, vector: Legalized) -> Vec<Value> {
        (0..self.context.member_count(vector.ty) as u32).map(|position| self.element(vector, position).value).collect()
    }

    /// The legal form of a vector of type `ty`, from the legal forms of its elements.
    fn vector_of(&mut self, ty: Type, elements: &[Value]) -> Value {
        let context = self.context;
        let members = match limb_count(context, context.scalar_type(ty)) {
            Some(_) => elements.iter().flat_map(|&element| self.limbs(element)).collect(),
            None => elements.to_vec(),
        };
        self.assemble(legal_type(context, ty), &members)
    }

    fn elementwise(&mut self, op: Op, ty: Type, operands: &[Legalized]) -> Result<Value> {
        let Some(length) = self.context.vector_length(ty) else { return self.scalar(op, ty, operands) };
        let mut results = Vec::new();
        for position in 0..length {
            let operands: SmallVec<[Legalized; 4]> =
                operands.iter().map(|&operand| self.element(operand, position)).collect();
            results.push(self.scalar(op, self.context.scalar_type(ty), &operands)?);
        }
        Ok(self.vector_of(ty, &results))
    }

    /// Legalises `extractelement`, `insertelement` and `shufflevector`.
    fn rearrange(&mut self, instruction: &Instruction, operands: &[Legalized]) -> Result<Value> {
        let context = self.context;
        let op = instruction.op;
        let vector = operands[0];
        let mut values: SmallVec<[Value; 4]> = operands.iter().map(|operand| operand.value).collect();
        let last = values.len() - 1;
        values[last] = self.index(operands[last], Signedness::Unsigned)?;
        let element_type = context.scalar_type(vector.ty);
        if limb_count(context, element_type).is_none() {
            return Ok(self.emit(op, legal_type(context, instruction.ty), &values));
        }
        let mut elements = self.elements(vector);
        if op == Op::ShuffleVector {
            elements.extend(self.elements(operands[1]));
            let poison = self.poison(legal_type(context, element_type));
            let picked: Vec<_> = context
                .shuffle_mask(values[last])
                .map(|picked| picked.map_or(poison, |picked| elements[picked as usize]))
                .collect();
            return Ok(self.vector_of(instruction.ty, &picked));
        }
        let index = self.resize(values[last], Type::I64, Signedness::Unsigned);
        let mut found = elements[0];
        for (position, element) in (0..).zip(&mut elements) {
            let is_selected = match context.int_value(index) {
                Some(known) => self.int(Type::I1, (known == position).into()),
                None => self.icmp_imm(IntPredicate::Eq, index, position),
            };
            match op {
                Op::ExtractElement => found = self.select(is_selected, *element, found),
                _ => *element = self.select(is_selected, values[1], *element),
            }
        }
        Ok(if op == Op::ExtractElement { found } else { self.vector_of(instruction.ty, &elements) })
    }
}
