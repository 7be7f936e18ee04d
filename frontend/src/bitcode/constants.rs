//! The value table and its constants, which are kept as records until something uses them.

use super::codes::{binary_op, cast_op, comparison, operation_flags};
use super::stream::{Cursor, Record, decode_signed};
use super::{Reader, damaged, lookup, unsupported};
use crate::Result;
use crate::ir::foreign_terminators::block_address;
use crate::ir::{CastOp, Constant, ConstantKind, FloatKind, InlineAsm, Op, Type, TypeData, Value};
use crate::limits::MAX_DEPTH;
use crate::verify::typing;

// These are the codes of the records in a constants block.
const SET_TYPE: u64 = 1;
const NULL: u64 = 2;
const UNDEF: u64 = 3;
const INTEGER: u64 = 4;
const WIDE_INTEGER: u64 = 5;
const FLOAT: u64 = 6;
const AGGREGATE: u64 = 7;
const STRING: u64 = 8;
const TERMINATED_STRING: u64 = 9;
const BINARY: u64 = 10;
const CAST: u64 = 11;
const OLD_GEP: u64 = 12;
const SELECT: u64 = 13;
const EXTRACT_ELEMENT: u64 = 14;
const INSERT_ELEMENT: u64 = 15;
const SHUFFLE: u64 = 16;
const COMPARE: u64 = 17;
const RESIZING_SHUFFLE: u64 = 19;
const OLD_INBOUNDS_GEP: u64 = 20;
const BLOCK_ADDRESS: u64 = 21;
const DATA: u64 = 22;
const OLD_INRANGE_GEP: u64 = 24;
const DSO_LOCAL_EQUIVALENT: u64 = 27;
const NO_CFI: u64 = 29;
const UNARY: u64 = 25;
const POISON: u64 = 26;
const UNTYPED_INLINE_ASM: u64 = 28;
const INLINE_ASM: u64 = 30;
const INRANGE_GEP: u64 = 31;
const GEP: u64 = 32;

pub(super) enum ValueEntry<'a> {
    /// A constant that nothing has used yet.
    Unread(Type, Record<'a>),
    /// A constant that is being read. A reference to it is a cycle.
    Reading,
    /// A value that is ready, with the number of levels that it nests.
    Ready(Value, u32),
}

/// Reads one constant with all that it contains, within the limit on nesting.
struct ConstantReader<'r, 'a> {
    reader: &'r mut Reader<'a>,
    /// How many constants contain the one being read.
    depth: u32,
    /// How many levels the operands read so far nest.
    height: u32,
}

impl<'a> Reader<'a> {
    /// Gives each record of a constants block its value number, without reading it.
    pub(super) fn index_constants(&mut self, mut cursor: Cursor<'a>) -> Result<()> {
        let mut ty = Type::I32;
        while let Some(record) = cursor.next_record()? {
            match record.code {
                SET_TYPE => ty = self.ty(record.get(0))?,
                _ => self.values.push(ValueEntry::Unread(ty, record.clone())),
            }
        }
        Ok(())
    }

    /// The number that the next value will have.
    pub(super) fn value_count(&self) -> u64 {
        (self.globals.len() + self.values.len()) as u64
    }

    pub(super) fn value(&mut self, number: u64) -> Result<Value> {
        ConstantReader { reader: self, depth: 0, height: 0 }.value(number)
    }

    /// The value that a debug record names, if it is a local or made of numbers. Reading any other constant could
    /// declare a global that the code does not need.
    pub(super) fn debug_value(&mut self, number: u64) -> Option<Value> {
        let index = usize::try_from(number).ok()?.checked_sub(self.globals.len())?;
        if let ValueEntry::Unread(ty, record) = self.values.get(index)? {
            let context = &self.module.declarations;
            if context.address_space(context.scalar_type(*ty)).is_some() && record.code != NULL {
                return None;
            }
        }
        let value = self.value(number).ok()?;
        value.as_constant().is_none_or(|constant| self.module.declarations.is_plain_constant(constant)).then_some(value)
    }

    pub(super) fn constant(&mut self, number: u64) -> Result<Constant> {
        ConstantReader { reader: self, depth: 0, height: 0 }.constant(number)
    }

    pub(super) fn constant_of_type(&mut self, number: u64, ty: Type) -> Result<Constant> {
        let constant = self.constant(number)?;
        if self.module.declarations.constant_data(constant).ty == ty { Ok(constant) } else { wrong_type() }
    }
}

fn wrong_type<T>() -> Result<T> {
    damaged("a constant does not fit its type")
}

impl ConstantReader<'_, '_> {
    fn constant(&mut self, number: u64) -> Result<Constant> {
        self.value(number)?
            .as_constant()
            .map_or_else(|| unsupported("a function's value in a constant or in metadata"), Ok)
    }

    fn value(&mut self, number: u64) -> Result<Value> {
        let reader = &mut *self.reader;
        let Some(index) = number.checked_sub(reader.globals.len() as u64) else {
            return reader.declare(number as usize).map(|id| reader.module.declarations.address_of(id).into());
        };
        let too_deep = || unsupported(format_args!("a constant that nests deeper than {MAX_DEPTH} levels"));
        let (value, height) = match *lookup(&reader.values, index, "value")? {
            ValueEntry::Ready(value, height) => (value, height),
            _ if self.depth > MAX_DEPTH => return too_deep(),
            _ => {
                let entry = std::mem::replace(&mut reader.values[index as usize], ValueEntry::Reading);
                let ValueEntry::Unread(ty, record) = entry else { return damaged("a constant contains itself") };
                let mut inner = ConstantReader { reader, depth: self.depth + 1, height: 0 };
                let value = inner.read(ty, &record)?.into();
                let height = inner.height;
                reader.values[index as usize] = ValueEntry::Ready(value, height);
                (value, height)
            }
        };
        self.height = self.height.max(height + 1);
        if height > MAX_DEPTH { too_deep() } else { Ok(value) }
    }

    fn read(&mut self, ty: Type, record: &Record<'_>) -> Result<Constant> {
        let context = &self.reader.module.declarations.context;
        let scalar = context.scalar_type(ty);
        let number = |words: &[u64]| context.from_words(ty, words);
        Ok(match (record.code, context.type_data(scalar)) {
            (_, TypeData::Void | TypeData::Label | TypeData::Metadata | TypeData::Function(_)) => return wrong_type(),
            (NULL, _) => context.zero(ty),
            (UNDEF, _) => context.constant(ty, ConstantKind::Undef),
            (POISON, _) => context.poison(ty),
            (INTEGER | WIDE_INTEGER | FLOAT, _) if matches!(context.type_data(ty), TypeData::ScalableVector { .. }) => {
                let element = self.read(scalar, record)?;
                self.reader.module.declarations.splat(ty, element)
            }
            (INTEGER | WIDE_INTEGER, TypeData::Int(_)) => {
                number(&record.operands.iter().map(|&word| decode_signed(word) as u64).collect::<Vec<_>>())
            }
            (FLOAT, TypeData::Float(FloatKind::X86Fp80)) => {
                // The record has the top 64 of the 80 bits first, and then the lowest 16.
                number(&[record.get(1) & 0xFFFF | record.get(0) << 16, record.get(0) >> 48])
            }
            (FLOAT, TypeData::Float(_)) => number(&record.operands),
            (INTEGER | WIDE_INTEGER | FLOAT, _) => return wrong_type(),
            (AGGREGATE | DATA | STRING | TERMINATED_STRING, _) => self.aggregate(ty, record)?,
            (BLOCK_ADDRESS, TypeData::Pointer { .. }) if ty == scalar => block_address(context, ty, record.get(2)),
            (INLINE_ASM, _) => self.inline_asm(record.operands_from(1))?,
            (UNTYPED_INLINE_ASM, _) => self.inline_asm(&record.operands)?,
            _ => self.expression(ty, record)?,
        })
    }

    fn aggregate(&mut self, ty: Type, record: &Record<'_>) -> Result<Constant> {
        let context = &self.reader.module.declarations.context;
        let count = record.operands.len() as u64 + u64::from(record.code == TERMINATED_STRING);
        let element = context.member_type(ty, 0).unwrap_or(Type::VOID);
        if count != context.member_count(ty) {
            return wrong_type();
        }
        let members = match (record.code, context.type_data(element)) {
            (AGGREGATE, _) => record.operands.iter().map(|&number| self.constant(number)).collect::<Result<_>>()?,
            (STRING | TERMINATED_STRING, _) if ty == context.array_type(Type::I8, count) => {
                let bytes = (0..count as usize).map(|index| record.get(index) as u8).collect();
                return Ok(context.constant(ty, ConstantKind::Bytes(bytes)));
            }
            (DATA, TypeData::Int(..=64) | TypeData::Float(_)) => {
                record.operands.iter().map(|&bits| context.int(element, bits)).collect::<Vec<_>>()
            }
            _ => return wrong_type(),
        };
        let context = &self.reader.module.declarations.context;
        let fits = |(index, &member)| context.member_type(ty, index) == Some(context.constant_data(member).ty);
        if (0..).zip(&members).all(fits) { Ok(context.aggregate(ty, members)) } else { wrong_type() }
    }

    /// Reads inline assembly: the flags, then the text and the constraints, each after its length.
    fn inline_asm(&self, mut operands: &[u64]) -> Result<Constant> {
        let flags = operands.split_off_first().copied().unwrap_or(0);
        let mut string = || {
            let length = *operands.split_off_first()? as usize;
            operands.split_off(..length).map(|characters| self.reader.symbol(characters))
        };
        let (Some(text), Some(constraints)) = (string(), string()) else {
            return damaged("inline assembly is cut short");
        };
        let [side_effects, align_stack, intel_dialect, unwinds] = [1, 2, 4, 8].map(|bit| flags & bit != 0);
        let asm = InlineAsm { text, constraints, side_effects, align_stack, intel_dialect, unwinds };
        Ok(self.reader.module.declarations.constant(Type::FLAT_POINTER, ConstantKind::InlineAsm(asm)))
    }

    fn expression(&mut self, ty: Type, record: &Record<'_>) -> Result<Constant> {
        let at = |indices: &[usize]| indices.iter().map(|&index| record.get(index)).collect::<Vec<_>>();
        // From `first` on, a `getelementptr` has its pointer and its indices, each after its type.
        let gep_operands =
            |first: usize| record.operands_from(first + 1).iter().step_by(2).copied().collect::<Vec<_>>();
        let gep_op = || self.reader.ty(record.get(0)).map(Op::GetElementPtr);
        // Each arm gives the operation, its encoded flags and its operands. `at` picks the operands' value numbers out
        // of the record, which also holds opcodes and types.
        let (op, flags, value_numbers) = match record.code {
            BINARY => (binary_op(&self.reader.module.declarations, record.get(0), ty)?, record.get(3), at(&[1, 2])),
            // Both are the function's own address.
            DSO_LOCAL_EQUIVALENT | NO_CFI => (Op::Cast(CastOp::Bitcast), 0, at(&[1])),
            UNARY => (Op::FNeg, 0, at(&[1])),
            CAST => (cast_op(record.get(0))?, 0, at(&[2])),
            SELECT => (Op::Select, 0, at(&[0, 1, 2])),
            EXTRACT_ELEMENT => (Op::ExtractElement, 0, at(&[1, 3])),
            INSERT_ELEMENT => (Op::InsertElement, 0, at(&[0, 1, 3])),
            SHUFFLE => (Op::ShuffleVector, 0, at(&[0, 1, 2])),
            RESIZING_SHUFFLE => (Op::ShuffleVector, 0, at(&[1, 2, 3])),
            COMPARE => (comparison(record.get(3))?, 0, at(&[1, 2])),
            OLD_GEP | OLD_INBOUNDS_GEP => (gep_op()?, u64::from(record.code == OLD_INBOUNDS_GEP), gep_operands(1)),
            OLD_INRANGE_GEP => (gep_op()?, record.get(1) & 1, gep_operands(2)),
            GEP => (gep_op()?, record.get(1), gep_operands(2)),
            // Operands 2 to 4 are the width and the bounds of `inrange`, which is dropped.
            INRANGE_GEP => (gep_op()?, record.get(1), gep_operands(5)),
            code => return unsupported(format_args!("bitcode's constant record {code}")),
        };
        let operands: Box<[Constant]> =
            value_numbers.into_iter().map(|number| self.constant(number)).collect::<Result<_>>()?;
        let context = &self.reader.module.declarations.context;
        let typed: Vec<_> =
            operands.iter().map(|&operand| (operand.into(), context.constant_data(operand).ty)).collect();
        if typing::result_type(context, op, &typed, ty).or_else(damaged)? != ty {
            return wrong_type();
        }
        let flags = operation_flags(op, flags);
        Ok(match (op, &*operands) {
            // A cast between typed pointers does nothing once they are opaque.
            (Op::Cast(_), &[operand]) if typed[0].1 == ty => operand,
            _ => context.constant(ty, ConstantKind::Expression { op, flags, operands }),
        })
    }
}
