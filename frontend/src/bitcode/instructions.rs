//! Instruction records. A value is given by how far back it was defined, and one that comes later with its type too.

use smallvec::SmallVec;

use super::function::BodyReader;
use super::globals::alignment;
use super::stream::{Record, signed};
use super::{damaged, lookup, optional, unsupported};
use crate::Result;
use crate::intrinsic::Intrinsic;
use crate::ir::{
    Access, Align, AtomicOrdering, BinaryOp, Block, CallInfo, CallingConvention, CastOp, ConstantKind, Context,
    Declarations, Flags, FloatPredicate, Instruction, IntPredicate, Op, RmwOp, Symbol, TailKind, Type, Value,
};
use crate::verify::typing;

const BINARY: u64 = 2;
const CAST: u64 = 3;
const EXTRACT_ELEMENT: u64 = 6;
const INSERT_ELEMENT: u64 = 7;
const SHUFFLE: u64 = 8;
const RETURN: u64 = 10;
const BRANCH: u64 = 11;
const SWITCH: u64 = 12;
const UNREACHABLE: u64 = 15;
const PHI: u64 = 16;
const ALLOCA: u64 = 19;
const LOAD: u64 = 20;
const VARIABLE_ARGUMENT: u64 = 23;
const EXTRACT_VALUE: u64 = 26;
const INSERT_VALUE: u64 = 27;
const COMPARE: u64 = 28;
const SELECT: u64 = 29;
const CALL: u64 = 34;
const FENCE: u64 = 36;
const ATOMIC_LOAD: u64 = 41;
const GEP: u64 = 43;
const STORE: u64 = 44;
const ATOMIC_STORE: u64 = 45;
const COMPARE_EXCHANGE: u64 = 46;
const UNARY: u64 = 56;
const FREEZE: u64 = 58;
const ATOMIC_RMW: u64 = 59;
/// `invoke`, `indirectbr`, `callbr` and the instructions that handle exceptions.
const UNSUPPORTED_CONTROL_FLOW: [u64; 10] = [13, 31, 39, 47, 48, 49, 50, 51, 52, 57];

type Typed = (Value, Type);

pub(super) fn binary_op(context: &Context, code: u64, ty: Type) -> Result<Op> {
    use BinaryOp::*;
    let operations: &[BinaryOp] = match context.float_kind(context.scalar_type(ty)) {
        Some(_) => &[FAdd, FSub, FMul, UDiv, FDiv, URem, FRem],
        None => &[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor],
    };
    lookup(operations, code, "operation").map(|&op| Op::Binary(op))
}

pub(super) fn cast_op(code: u64) -> Result<Op> {
    use CastOp::*;
    #[rustfmt::skip]
    const CASTS: &[CastOp] = &[
        Trunc, ZExt, SExt, FpToUi, FpToSi, UiToFp, SiToFp, FpTrunc, FpExt, PtrToInt, IntToPtr, Bitcast, AddrSpaceCast,
        PtrToAddr,
    ];
    lookup(CASTS, code, "cast").map(|&op| Op::Cast(op))
}

pub(super) fn comparison(code: u64) -> Result<Op> {
    match code.checked_sub(32) {
        Some(index) => lookup(IntPredicate::ALL, index, "predicate").map(|&predicate| Op::ICmp(predicate)),
        None => lookup(FloatPredicate::ALL, code, "predicate").map(|&predicate| Op::FCmp(predicate)),
    }
}

/// What each bit means depends on the operation.
pub(super) fn operation_flags(op: Op, bits: u64) -> Flags {
    use BinaryOp::*;
    #[rustfmt::skip]
    const FAST_MATH: &[Flags] =
        &[Flags::FAST, Flags::NNAN, Flags::NINF, Flags::NSZ, Flags::ARCP, Flags::CONTRACT, Flags::AFN, Flags::REASSOC];
    let meanings: &[Flags] = match op {
        Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(CastOp::Trunc) => &[Flags::NUW, Flags::NSW],
        Op::Binary(UDiv | SDiv | LShr | AShr) => &[Flags::EXACT],
        Op::Binary(Or) => &[Flags::DISJOINT],
        Op::Cast(CastOp::ZExt | CastOp::UiToFp) => &[Flags::NNEG],
        Op::ICmp(_) => &[Flags::SAMESIGN],
        Op::GetElementPtr(_) => &[Flags::INBOUNDS, Flags::NUSW, Flags::NUW],
        _ => FAST_MATH,
    };
    (0..).zip(meanings).filter(|(bit, _)| bits >> bit & 1 != 0).fold(Flags::NONE, |flags, (_, &flag)| flags | flag)
}

/// The operands of a record that are still to be read.
struct Operands<'o, 'r, 'a> {
    function: &'o mut BodyReader<'r, 'a>,
    rest: &'o [u64],
}

impl BodyReader<'_, '_> {
    /// `None` for an instruction that is read but not kept.
    pub(super) fn instruction(&mut self, record: &Record<'_>) -> Result<Option<Instruction>> {
        let mut operands = Operands { function: self, rest: &record.operands };
        Ok(Some(match record.code {
            CALL => return operands.call(),
            LOAD | ATOMIC_LOAD | STORE | ATOMIC_STORE => operands.load_or_store(record.code)?,
            ATOMIC_RMW => operands.atomic_rmw()?,
            COMPARE_EXCHANGE => operands.compare_exchange()?,
            FENCE => Instruction::new(Op::Fence(operands.ordering()?, operands.scope()?), Type::VOID, &[]),
            ALLOCA => operands.alloca()?,
            PHI => operands.phi()?,
            BRANCH => operands.branch()?,
            SWITCH => operands.switch()?,
            RETURN if record.operands.is_empty() => Instruction::new(Op::Ret, Type::VOID, &[]),
            RETURN => Instruction::new(Op::Ret, Type::VOID, &[operands.typed_value()?.0]),
            UNREACHABLE => Instruction::new(Op::Unreachable, Type::VOID, &[]),
            VARIABLE_ARGUMENT => {
                let list = operands.ty().and_then(|ty| operands.value(ty))?.0;
                Instruction::new(Op::VaArg, operands.ty()?, &[list])
            }
            code => operands.computation(code)?,
        }))
    }

    pub(super) fn bundle(&mut self, record: &Record<'_>) -> Result<()> {
        const METADATA_MARKER: u64 = 0x8000_0000;
        let tag = *lookup(&self.reader.bundle_tags, record.get(0), "bundle tag")?;
        let (mut operands, mut values) = (Operands { function: self, rest: record.from(1) }, Vec::new());
        while let Some(&next) = operands.rest.first() {
            let operand = match next {
                METADATA_MARKER => operands.take().and_then(|_| operands.value(Type::METADATA)),
                _ => operands.typed_value(),
            };
            values.push(operand?.0);
        }
        self.bundles.push((tag, values));
        Ok(())
    }
}

impl Operands<'_, '_, '_> {
    fn module(&self) -> &Declarations {
        &self.function.reader.module.declarations
    }

    fn take(&mut self) -> Result<u64> {
        self.rest.split_off_first().map_or_else(|| damaged("an instruction is cut short"), |&operand| Ok(operand))
    }

    fn take_or_zero(&mut self) -> u64 {
        self.rest.split_off_first().copied().unwrap_or(0)
    }

    fn ty(&mut self) -> Result<Type> {
        self.take().and_then(|index| self.function.reader.ty(index))
    }

    fn block(&mut self) -> Result<Block> {
        self.take().and_then(|index| self.function.block(index))
    }

    fn value_number(&mut self) -> Result<u64> {
        Ok((self.function.reader.value_count() as u32).wrapping_sub(self.take()? as u32).into())
    }

    fn numbered_value(&mut self, number: u64, ty: Type) -> Result<Typed> {
        let value = self.function.value(number, ty)?;
        Ok((value, self.function.body.value_type(self.module(), value)))
    }

    fn value(&mut self, ty: Type) -> Result<Typed> {
        let number = self.value_number()?;
        if ty != Type::METADATA {
            return self.numbered_value(number, ty);
        }
        let node = self.function.reader.node(number)?;
        Ok((self.module().constant(ty, ConstantKind::Metadata(node)).into(), ty))
    }

    fn typed_value(&mut self) -> Result<Typed> {
        let number = self.value_number()?;
        let ty = if number < self.function.reader.value_count() { Type::VOID } else { self.ty()? };
        self.numbered_value(number, ty)
    }

    /// An operation that only computes a value.
    fn computation(&mut self, code: u64) -> Result<Instruction> {
        if UNSUPPORTED_CONTROL_FLOW.contains(&code) {
            return unsupported("exception handling, 'indirectbr' or 'callbr'");
        }
        let (mut flags, mut target) = (0, Type::VOID);
        if code == GEP {
            (flags, target) = (self.take()?, self.ty()?);
        }
        let first = self.typed_value()?;
        let mut operands: SmallVec<[Typed; 4]> = SmallVec::from_slice(&[first]);
        match code {
            BINARY | COMPARE | SELECT | SHUFFLE => operands.push(self.value(first.1)?),
            INSERT_ELEMENT => operands.push(self.value(self.module().scalar_type(first.1))?),
            INSERT_VALUE => operands.push(self.typed_value()?),
            CAST => target = self.ty()?,
            _ => {}
        }
        match code {
            SELECT => operands.insert(0, self.typed_value()?),
            EXTRACT_ELEMENT | INSERT_ELEMENT | SHUFFLE => operands.push(self.typed_value()?),
            EXTRACT_VALUE | INSERT_VALUE => {
                let indices = std::mem::take(&mut self.rest).iter();
                operands.extend(indices.map(|&index| (self.module().int(Type::I32, index).into(), Type::I32)));
            }
            GEP => {
                while !self.rest.is_empty() {
                    operands.push(self.typed_value()?);
                }
            }
            _ => {}
        }
        let op = match code {
            BINARY => self.take().and_then(|code| binary_op(self.module(), code, first.1))?,
            UNARY => self.take().map(|_| Op::FNeg)?,
            CAST => cast_op(self.take()?)?,
            COMPARE => comparison(self.take()?)?,
            SELECT => Op::Select,
            FREEZE => Op::Freeze,
            GEP => Op::GetElementPtr(target),
            EXTRACT_ELEMENT => Op::ExtractElement,
            INSERT_ELEMENT => Op::InsertElement,
            SHUFFLE => Op::ShuffleVector,
            EXTRACT_VALUE => Op::ExtractValue,
            INSERT_VALUE => Op::InsertValue,
            _ => return unsupported(format_args!("bitcode's instruction record {code}")),
        };
        let ty = typing::result_type(self.module(), op, &operands, target).or_else(damaged)?;
        let flags = operation_flags(op, flags | self.take_or_zero());
        let operands = operands.iter().map(|operand| operand.0).collect();
        Ok(Instruction { flags, operands, ..Instruction::new(op, ty, &[]) })
    }

    fn ordering(&mut self) -> Result<AtomicOrdering> {
        let ordering = optional(AtomicOrdering::ALL, self.take()?, "ordering")?;
        ordering.copied().map_or_else(|| damaged("an atomic instruction has no ordering"), Ok)
    }

    fn scope(&mut self) -> Result<Symbol> {
        self.take().and_then(|index| lookup(&self.function.reader.sync_scopes, index, "scope").copied())
    }

    /// Whether it is volatile, the ordering and the scope.
    fn atomic_access(&mut self) -> Result<Access> {
        let (volatile, ordering) = (self.take()? != 0, Some(self.ordering()?));
        Ok(Access { align: Align::BYTE, volatile, ordering, scope: self.scope()? })
    }

    fn atomic_alignment(&mut self, ty: Type) -> Result<Align> {
        Ok(alignment(self.take_or_zero())?.unwrap_or_else(|| Align::of(self.module().store_size(ty))))
    }

    fn load_or_store(&mut self, code: u64) -> Result<Instruction> {
        let pointer = self.typed_value()?.0;
        let stored = matches!(code, STORE | ATOMIC_STORE).then(|| self.typed_value()).transpose()?;
        let ty = stored.map_or_else(|| self.ty(), |stored| Ok(stored.1))?;
        let align = alignment(self.take()?)?.unwrap_or_else(|| self.module().align_of(ty));
        let access = match code {
            LOAD | STORE => Access { volatile: self.take()? != 0, ..Access::aligned(align) },
            _ => Access { align, ..self.atomic_access()? },
        };
        Ok(match stored {
            Some((value, _)) => Instruction::new(Op::Store(access), Type::VOID, &[value, pointer]),
            None => Instruction::new(Op::Load(access), ty, &[pointer]),
        })
    }

    fn atomic_rmw(&mut self) -> Result<Instruction> {
        use RmwOp::*;
        #[rustfmt::skip]
        const OPERATIONS: &[RmwOp] = &[
            Xchg, Add, Sub, And, Nand, Or, Xor, Max, Min, UMax, UMin, FAdd, FSub, FMax, FMin, UIncWrap, UDecWrap,
            USubCond, USubSat, FMaximum, FMinimum,
        ];
        let (pointer, (value, ty)) = (self.typed_value()?.0, self.typed_value()?);
        let op = *lookup(OPERATIONS, self.take()?, "atomic operation")?;
        let mut access = self.atomic_access()?;
        access.align = self.atomic_alignment(ty)?;
        Ok(Instruction::new(Op::AtomicRmw(op, access), ty, &[pointer, value]))
    }

    fn compare_exchange(&mut self) -> Result<Instruction> {
        let (pointer, (expected, ty)) = (self.typed_value()?.0, self.typed_value()?);
        let new = self.value(ty)?.0;
        let (mut access, failure) = (self.atomic_access()?, self.ordering()?);
        let flags = if self.take()? != 0 { Flags::WEAK } else { Flags::NONE };
        access.align = self.atomic_alignment(ty)?;
        if self.module().is_aggregate(ty) {
            return damaged("cmpxchg is given an aggregate");
        }
        let result = self.module().struct_type(&[ty, Type::I1], false);
        Ok(Instruction { flags, ..Instruction::new(Op::CmpXchg(access, failure), result, &[pointer, expected, new]) })
    }

    fn alloca(&mut self) -> Result<Instruction> {
        let (allocated, count_type, count, bits) = (self.ty()?, self.ty()?, self.take()?, self.take()?);
        let (count, module) = (self.numbered_value(count, count_type)?.0, self.module());
        let align = alignment(bits & 31 | (bits >> 8 & 7) << 5)?.unwrap_or_else(|| module.align_of(allocated));
        let flag = |bit: u32, flag| if bits >> bit & 1 != 0 { flag } else { Flags::NONE };
        // To the writer, a module with no data layout had LLVM's default one, not amdgcn's.
        let usual_space = module.data_layout_text.as_ref().map_or(0, |_| module.data_layout().alloca_address_space);
        let space = self.rest.first().map_or(usual_space, |&space| space as u32);
        let alloca = Instruction::new(Op::Alloca(allocated, align), module.pointer_type(space), &[count]);
        Ok(Instruction { flags: flag(5, Flags::INALLOCA) | flag(7, Flags::SWIFTERROR), ..alloca })
    }

    fn phi(&mut self) -> Result<Instruction> {
        let mut phi = Instruction::new(Op::Phi, self.ty()?, &[]);
        while self.rest.len() >= 2 {
            let number = self.function.reader.value_count().wrapping_sub(signed(self.take()?) as u64);
            let value = self.numbered_value(number, phi.ty)?.0;
            phi.add_incoming(self.block()?, value);
        }
        phi.flags = operation_flags(Op::Phi, self.take_or_zero());
        Ok(phi)
    }

    fn branch(&mut self) -> Result<Instruction> {
        let mut branch = Instruction::new(Op::Br, Type::VOID, &[]);
        branch.blocks.push(self.block()?);
        if !self.rest.is_empty() {
            branch.op = Op::CondBr;
            branch.blocks.push(self.block()?);
            branch.operands.push(self.value(Type::I1)?.0);
        }
        Ok(branch)
    }

    fn switch(&mut self) -> Result<Instruction> {
        let ty = self.ty()?;
        let mut switch = Instruction::new(Op::Switch, Type::VOID, &[self.value(ty)?.0]);
        switch.blocks.push(self.block()?);
        while !self.rest.is_empty() {
            let case = self.take()?;
            switch.operands.push(self.function.reader.constant(case)?.into());
            switch.blocks.push(self.block()?);
        }
        Ok(switch)
    }

    fn call(&mut self) -> Result<Option<Instruction>> {
        let attributes = self.take().and_then(|number| self.function.reader.attribute_list(number))?;
        let markers = self.take()?;
        let has = |bit: u32| markers >> bit & 1 != 0;
        let tails = [(14, TailKind::MustTail), (16, TailKind::NoTail), (0, TailKind::Tail)];
        let tail = tails.into_iter().find(|entry| has(entry.0)).map(|entry| entry.1);
        let flags = if has(17) { self.take()? } else { 0 };
        let (function_type, callee) = (self.ty()?, self.typed_value()?.0);
        let bundles = std::mem::take(&mut self.function.bundles);
        let module = self.module();
        let Some(signature) = module.as_function_type(function_type).cloned() else {
            return damaged("a call has no function type");
        };
        let global = module.as_global(callee);
        if global.is_some_and(|global| module.name(global).starts_with("llvm.dbg.")) {
            return Ok(None);
        }
        let intrinsic = global.and_then(|global| module[global].as_function()?.intrinsic);
        let intrinsic = intrinsic.filter(|&intrinsic| intrinsic != Intrinsic::Unknown);
        let mut call = Instruction::new(Op::Unreachable, signature.result, &[]);
        for &parameter in &signature.parameters {
            call.operands.push(self.value(parameter)?.0);
        }
        while !self.rest.is_empty() {
            call.operands.push(self.typed_value()?.0);
        }
        call.operands.extend(bundles.iter().flat_map(|bundle| bundle.1.iter().copied()));
        call.operands.extend(intrinsic.is_none().then_some(callee));
        let site = self.module().call_site(&CallInfo {
            function_type,
            convention: CallingConvention((markers >> 1 & 0x3FF) as u16),
            tail,
            attributes,
            bundles: bundles.iter().map(|bundle| (bundle.0, bundle.1.len() as u32)).collect(),
            declaration: intrinsic.and(global),
        });
        call.op = intrinsic.map_or(Op::Call(site), |intrinsic| Op::Intrinsic(intrinsic, site));
        call.flags = operation_flags(call.op, flags);
        Ok(Some(call))
    }
}
