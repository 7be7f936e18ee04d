//! Instruction records.
//!
//! An operand is a relative value number: how many values back it was defined. A forward reference is followed by its
//! type, unless the record implies that.

use smallvec::SmallVec;

use super::codes::{alignment, binary_op, cast_op, comparison, operation_flags};
use super::function::BodyReader;
use super::stream::{Record, decode_signed};
use super::{damaged, lookup, lookup_optional, unsupported};
use crate::Result;
use crate::debug_records::{WrittenKind, WrittenRecord};
use crate::intrinsic::Intrinsic;
use crate::ir::foreign_terminators::{after_callbr, after_invoke, block_index, indirect_branch};
use crate::ir::{
    Access, Align, AtomicOrdering, Block, CallInfo, CallingConvention, ConstantKind, Declarations, Flags, Instruction,
    Op, RmwOp, Symbol, TailKind, Type, Value,
};
use crate::verify::typing;

// These are the codes of the instruction records in a function block.
const BINARY: u64 = 2;
const CAST: u64 = 3;
const EXTRACT_ELEMENT: u64 = 6;
const INSERT_ELEMENT: u64 = 7;
const SHUFFLE: u64 = 8;
const RETURN: u64 = 10;
const BRANCH: u64 = 11;
const SWITCH: u64 = 12;
const INVOKE: u64 = 13;
const UNREACHABLE: u64 = 15;
const PHI: u64 = 16;
const ALLOCA: u64 = 19;
const LOAD: u64 = 20;
const VARIABLE_ARGUMENT: u64 = 23;
const EXTRACT_VALUE: u64 = 26;
const INSERT_VALUE: u64 = 27;
const COMPARE: u64 = 28;
const SELECT: u64 = 29;
const INDIRECT_BRANCH: u64 = 31;
const CALL: u64 = 34;
const FENCE: u64 = 36;
const RESUME: u64 = 39;
const ATOMIC_LOAD: u64 = 41;
const GEP: u64 = 43;
const STORE: u64 = 44;
const ATOMIC_STORE: u64 = 45;
const COMPARE_EXCHANGE: u64 = 46;
const LANDING_PAD: u64 = 47;
const UNARY: u64 = 56;
const CALL_BRANCH: u64 = 57;
const FREEZE: u64 = 58;
const ATOMIC_RMW: u64 = 59;
/// The instructions that handle Windows' exceptions.
const FUNCLETS: [u64; 5] = [48, 49, 50, 51, 52];

type TypedValue = (Value, Type);

/// Reads the operands of one record in order.
struct OperandReader<'o, 'r, 'a> {
    function: &'o mut BodyReader<'r, 'a>,
    /// The operands that are still to be read.
    rest: &'o [u64],
}

impl BodyReader<'_, '_> {
    /// Reads an instruction record. Returns `None` for an instruction that is dropped.
    pub(super) fn instruction(&mut self, record: &Record<'_>) -> Result<Option<Instruction>> {
        let mut operands = OperandReader { function: self, rest: &record.operands };
        Ok(Some(match record.code {
            CALL => return operands.call(),
            INVOKE => return operands.invoke(),
            CALL_BRANCH => operands.call_branch()?,
            INDIRECT_BRANCH => operands.indirect_branch()?,
            LANDING_PAD => {
                let ty = operands.ty()?;
                Instruction::landing_pad(operands.module(), ty)
            }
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
            UNREACHABLE | RESUME => Instruction::new(Op::Unreachable, Type::VOID, &[]),
            VARIABLE_ARGUMENT => {
                let list = operands.ty().and_then(|ty| operands.value(ty))?.0;
                Instruction::new(Op::VaArg, operands.ty()?, &[list])
            }
            code => operands.computation(code)?,
        }))
    }

    /// Reads an operand bundle, which belongs to the next call.
    pub(super) fn bundle(&mut self, record: &Record<'_>) -> Result<()> {
        const METADATA_MARKER: u64 = 0x8000_0000;
        let tag = *lookup(&self.reader.bundle_tags, record.get(0), "bundle tag")?;
        let mut operands = OperandReader { function: self, rest: record.operands_from(1) };
        let mut values = Vec::new();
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

impl OperandReader<'_, '_, '_> {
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

    /// Reads a relative value number, and returns the absolute one.
    fn value_number(&mut self) -> Result<u64> {
        Ok((self.function.reader.value_count() as u32).wrapping_sub(self.take()? as u32).into())
    }

    fn numbered_value(&mut self, number: u64, ty: Type) -> Result<TypedValue> {
        let value = self.function.value(number, ty)?;
        Ok((value, self.function.body.value_type(self.module(), value)))
    }

    /// Reads an operand whose type the record implies.
    fn value(&mut self, ty: Type) -> Result<TypedValue> {
        let number = self.value_number()?;
        if ty != Type::METADATA {
            return self.numbered_value(number, ty);
        }
        let node = self.function.reader.node(number)?;
        Ok((self.module().constant(ty, ConstantKind::Metadata(node)).into(), ty))
    }

    /// Reads an operand that is followed by its type if it is a forward reference.
    fn typed_value(&mut self) -> Result<TypedValue> {
        let number = self.value_number()?;
        let ty = if number < self.function.reader.value_count() { Type::VOID } else { self.ty()? };
        self.numbered_value(number, ty)
    }

    /// Reads an operation that only computes a value.
    fn computation(&mut self, code: u64) -> Result<Instruction> {
        if FUNCLETS.contains(&code) {
            return unsupported("Windows' exception handling");
        }
        let (mut flags, mut target) = (0, Type::VOID);
        if code == GEP {
            flags = self.take()?;
            target = self.ty()?;
        }
        let first = self.typed_value()?;
        let mut operands: SmallVec<[TypedValue; 4]> = SmallVec::from_slice(&[first]);
        match code {
            BINARY | COMPARE | SELECT | SHUFFLE => operands.push(self.value(first.1)?),
            INSERT_ELEMENT => operands.push(self.value(self.module().scalar_type(first.1))?),
            INSERT_VALUE => operands.push(self.typed_value()?),
            CAST => target = self.ty()?,
            _ => {}
        }
        match code {
            // The record has the condition last, but the instruction has it first.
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
        let operands = operands.iter().map(|&(value, _)| value).collect();
        Ok(Instruction { flags, operands, ..Instruction::new(op, ty, &[]) })
    }

    fn ordering(&mut self) -> Result<AtomicOrdering> {
        let ordering = lookup_optional(AtomicOrdering::ALL, self.take()?, "ordering")?;
        ordering.copied().map_or_else(|| damaged("an atomic instruction has no ordering"), Ok)
    }

    fn scope(&mut self) -> Result<Symbol> {
        self.take().and_then(|index| lookup(&self.function.reader.sync_scopes, index, "scope").copied())
    }

    /// Reads whether an access is volatile, then its ordering and its scope.
    fn atomic_access(&mut self) -> Result<Access> {
        let volatile = self.take()? != 0;
        let ordering = Some(self.ordering()?);
        Ok(Access { align: Align::BYTE, volatile, ordering, scope: self.scope()? })
    }

    fn atomic_alignment(&mut self, ty: Type) -> Result<Align> {
        Ok(alignment(self.take_or_zero())?.unwrap_or_else(|| Align::of(self.module().store_size(ty))))
    }

    fn load_or_store(&mut self, code: u64) -> Result<Instruction> {
        let pointer = self.typed_value()?.0;
        let (stored, ty) = if matches!(code, STORE | ATOMIC_STORE) {
            let (value, ty) = self.typed_value()?;
            (Some(value), ty)
        } else {
            (None, self.ty()?)
        };
        let align = alignment(self.take()?)?.unwrap_or_else(|| self.module().align_of(ty));
        let access = match code {
            LOAD | STORE => Access { volatile: self.take()? != 0, ..Access::aligned(align) },
            _ => Access { align, ..self.atomic_access()? },
        };
        Ok(match stored {
            Some(value) => Instruction::new(Op::Store(access), Type::VOID, &[value, pointer]),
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
        let pointer = self.typed_value()?.0;
        let (value, ty) = self.typed_value()?;
        let op = *lookup(OPERATIONS, self.take()?, "atomic operation")?;
        let mut access = self.atomic_access()?;
        access.align = self.atomic_alignment(ty)?;
        Ok(Instruction::new(Op::AtomicRmw(op, access), ty, &[pointer, value]))
    }

    fn compare_exchange(&mut self) -> Result<Instruction> {
        let pointer = self.typed_value()?.0;
        let (expected, ty) = self.typed_value()?;
        let new = self.value(ty)?.0;
        let mut access = self.atomic_access()?;
        let failure = self.ordering()?;
        let flags = if self.take()? != 0 { Flags::WEAK } else { Flags::NONE };
        access.align = self.atomic_alignment(ty)?;
        if self.module().is_aggregate(ty) {
            return damaged("cmpxchg is given an aggregate");
        }
        let result = self.module().struct_type(&[ty, Type::I1]);
        Ok(Instruction { flags, ..Instruction::new(Op::CmpXchg(access, failure), result, &[pointer, expected, new]) })
    }

    fn alloca(&mut self) -> Result<Instruction> {
        let allocated = self.ty()?;
        let count_type = self.ty()?;
        let count = self.take()?;
        let bits = self.take()?;
        let count = self.numbered_value(count, count_type)?.0;
        let module = self.module();
        // The alignment's code is in bits 0 to 4, with three more in bits 8 to 10.
        let align_code = (bits & 0x1f) | ((bits >> 8 & 7) << 5);
        let align = alignment(align_code)?.unwrap_or_else(|| module.align_of(allocated));
        const INALLOCA_BIT: u32 = 5;
        const SWIFTERROR_BIT: u32 = 7;
        let flag = |bit: u32, flag| if bits >> bit & 1 != 0 { flag } else { Flags::NONE };
        // To the writer, a module with no data layout had LLVM's default one, not amdgcn's.
        let usual_space = module.data_layout_text.as_ref().map_or(0, |_| module.data_layout().alloca_address_space);
        let space = self.rest.first().map_or(usual_space, |&space| space as u32);
        let alloca = Instruction::new(Op::Alloca(allocated, align), module.pointer_type(space), &[count]);
        Ok(Instruction {
            flags: flag(INALLOCA_BIT, Flags::INALLOCA) | flag(SWIFTERROR_BIT, Flags::SWIFTERROR),
            ..alloca
        })
    }

    fn phi(&mut self) -> Result<Instruction> {
        let mut phi = Instruction::new(Op::Phi, self.ty()?, &[]);
        while self.rest.len() >= 2 {
            let number = self.function.reader.value_count().wrapping_sub(decode_signed(self.take()?) as u64);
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
        // The calling convention is in bits 1 to 10 of `markers`, and these flags are around it.
        const TAIL_BIT: u32 = 0;
        const MUST_TAIL_BIT: u32 = 14;
        const NO_TAIL_BIT: u32 = 16;
        const HAS_FLAGS_BIT: u32 = 17;
        let markers = self.take()?;
        let has = |bit: u32| markers >> bit & 1 != 0;
        let tails = [(MUST_TAIL_BIT, TailKind::MustTail), (NO_TAIL_BIT, TailKind::NoTail), (TAIL_BIT, TailKind::Tail)];
        let tail = tails.into_iter().find(|&(bit, _)| has(bit)).map(|(_, kind)| kind);
        let flags = if has(HAS_FLAGS_BIT) { self.take()? } else { 0 };
        let convention = CallingConvention((markers >> 1 & 0x3FF) as u16);
        self.callee_and_arguments(CallInfo { convention, tail, attributes, ..CallInfo::default() }, flags)
    }

    /// Reads `invoke` as a call, and keeps the branch that follows it for the function's reader.
    fn invoke(&mut self) -> Result<Option<Instruction>> {
        let attributes = self.take().and_then(|number| self.function.reader.attribute_list(number))?;
        let convention = CallingConvention((self.take()? & 0x3FF) as u16);
        self.function.pending_terminator = Some(after_invoke(self.block()?, self.block()?));
        self.callee_and_arguments(CallInfo { convention, attributes, ..CallInfo::default() }, 0)
    }

    /// Reads `callbr` as a call, and keeps the branch that follows it for the function's reader.
    fn call_branch(&mut self) -> Result<Instruction> {
        let attributes = self.take().and_then(|number| self.function.reader.attribute_list(number))?;
        let convention = CallingConvention((self.take()? >> 1 & 0x3FF) as u16);
        let next = self.block()?;
        let labels = (0..self.take()?).map(|_| self.block()).collect::<Result<Vec<_>>>()?;
        let call = self.callee_and_arguments(CallInfo { convention, attributes, ..CallInfo::default() }, 0)?;
        let Some(mut call) = call else { return damaged("a debug intrinsic branches") };
        let branch = after_callbr(self.module(), &mut call, next, &labels).or_else(unsupported)?;
        self.function.pending_terminator = Some(branch);
        Ok(call)
    }

    fn indirect_branch(&mut self) -> Result<Instruction> {
        let address = self.ty().and_then(|ty| self.value(ty))?.0;
        let targets = self.rest.iter().map(|&index| Ok((index, self.function.block(index)?)));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let index = self.function.add_implied(block_index(address))?;
        Ok(indirect_branch(self.module(), index, &targets))
    }

    fn callee_and_arguments(&mut self, info: CallInfo, flags: u64) -> Result<Option<Instruction>> {
        let function_type = self.ty()?;
        let callee = self.typed_value()?.0;
        let bundles = std::mem::take(&mut self.function.bundles);
        let module = self.module();
        let Some(signature) = module.as_function_type(function_type).cloned() else {
            return damaged("a call has no function type");
        };
        let global = module.as_global(callee);
        if let Some(name) = global.and_then(|global| module.name(global).strip_prefix("llvm.dbg.")) {
            if let Some(kind) = WrittenKind::named(name) {
                let mut operands = Vec::new();
                for _ in signature.parameters.iter().take_while(|&&parameter| parameter == Type::METADATA) {
                    let number = self.value_number()?;
                    operands.push(self.function.reader.debug_operand(number)?);
                }
                self.function.debug_records.push(WrittenRecord { kind, operands, location: None });
            }
            return Ok(None);
        }
        let intrinsic = global.and_then(|global| module[global].as_function()?.intrinsic);
        let intrinsic = intrinsic.filter(|&intrinsic| intrinsic != Intrinsic::Unknown);
        // The operation is set below, once the call site is known.
        let mut call = Instruction::new(Op::Unreachable, signature.result, &[]);
        for &parameter in &signature.parameters {
            call.operands.push(self.value(parameter)?.0);
        }
        while !self.rest.is_empty() {
            call.operands.push(self.typed_value()?.0);
        }
        call.operands.extend(bundles.iter().flat_map(|(_, values)| values.iter().copied()));
        if intrinsic.is_none() {
            call.operands.push(callee);
        }
        let site = self.module().call_site(&CallInfo {
            function_type,
            bundles: bundles.iter().map(|(tag, values)| (*tag, values.len() as u32)).collect(),
            declaration: intrinsic.and(global),
            ..info
        });
        call.op = intrinsic.map_or(Op::Call(site), |intrinsic| Op::Intrinsic(intrinsic, site));
        call.flags = operation_flags(call.op, flags);
        Ok(Some(call))
    }
}
