//! `atomicrmw` and `cmpxchg`, where the hardware has an instruction for them.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, Access, AtomicOrdering, Instruction, RmwOp, address_space};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{AtomicOp, Features, Flags, Format, Semantics, Target};
use wavesmith_midend::{FloatAtomic, FloatOperand};

use super::Selector;
use super::memory::{Path, Place};
use crate::builder::{Comparison, Part, Parts, Relation};
use crate::load_store::Encoding;
use crate::mir::{Bank, Reg};

const INTEGER_ATOMICS: [(RmwOp, AtomicOp); 12] = [
    (RmwOp::Xchg, AtomicOp::Swap),
    (RmwOp::Add, AtomicOp::Add),
    (RmwOp::Sub, AtomicOp::Subtract),
    (RmwOp::And, AtomicOp::And),
    (RmwOp::Or, AtomicOp::Or),
    (RmwOp::Xor, AtomicOp::Xor),
    (RmwOp::Max, AtomicOp::SignedMax),
    (RmwOp::Min, AtomicOp::SignedMin),
    (RmwOp::UMax, AtomicOp::UnsignedMax),
    (RmwOp::UMin, AtomicOp::UnsignedMin),
    (RmwOp::UIncWrap, AtomicOp::Increment),
    (RmwOp::UDecWrap, AtomicOp::Decrement),
];

/// The instructions for each operation on floats, of every encoding and generation.
#[rustfmt::skip]
const FLOAT_ATOMICS: [(RmwOp, FloatOperand, &[Opcode]); 8] = [
    (RmwOp::FAdd, FloatOperand::Float, &[DsAddF32, DsAddRtnF32, GlobalAtomicAddF32, FlatAtomicAddF32, BufferAtomicAddF32]),
    (RmwOp::FAdd, FloatOperand::Double, &[DsAddF64, DsAddRtnF64, GlobalAtomicAddF64, FlatAtomicAddF64, BufferAtomicAddF64]),
    (RmwOp::FAdd, FloatOperand::TwoHalves, &[DsPkAddF16, DsPkAddRtnF16, GlobalAtomicPkAddF16, FlatAtomicPkAddF16, BufferAtomicPkAddF16]),
    (RmwOp::FAdd, FloatOperand::TwoBfloats, &[DsPkAddBf16, DsPkAddRtnBf16, GlobalAtomicPkAddBf16, FlatAtomicPkAddBf16, BufferAtomicPkAddBf16]),
    (RmwOp::FMin, FloatOperand::Float, &[DsMinF32, DsMinRtnF32, GlobalAtomicFmin, FlatAtomicFmin, BufferAtomicFmin]),
    (RmwOp::FMax, FloatOperand::Float, &[DsMaxF32, DsMaxRtnF32, GlobalAtomicFmax, FlatAtomicFmax, BufferAtomicFmax]),
    (RmwOp::FMin, FloatOperand::Double, &[DsMinF64, DsMinRtnF64, GlobalAtomicMinF64, FlatAtomicMinF64, BufferAtomicMinF64, GlobalAtomicFminX2, FlatAtomicFminX2, BufferAtomicFminX2]),
    (RmwOp::FMax, FloatOperand::Double, &[DsMaxF64, DsMaxRtnF64, GlobalAtomicMaxF64, FlatAtomicMaxF64, BufferAtomicMaxF64, GlobalAtomicFmaxX2, FlatAtomicFmaxX2, BufferAtomicFmaxX2]),
];

fn format_of(encoding: Encoding) -> Format {
    [Format::Global, Format::Flat, Format::Ds, Format::Mubuf, Format::Scratch][encoding as usize]
}

fn integer_opcode(operation: AtomicOp, encoding: Encoding, bits: u64, returns: bool) -> Option<Opcode> {
    let bytes = match bits {
        32 => 4,
        64 => 8,
        _ => return None,
    };
    // LDS has separate opcodes that return the old value, and its only swap is one of them.
    let has_def = encoding != Encoding::Ds || returns || operation == AtomicOp::Swap;
    Opcode::ALL.iter().copied().find(|opcode| {
        opcode.format() == format_of(encoding)
            && opcode.semantics() == Semantics::Atomic { operation, bytes }
            && opcode.info().defs.is_empty() != has_def
            && !opcode.has(Flags::TWO_OFFSETS)
    })
}

/// The instruction that the target has for an operation on floats; else one that it lacks, if there is any.
pub fn float_opcode(
    target: &Target,
    op: RmwOp,
    operand: FloatOperand,
    encoding: Encoding,
    returns: bool,
) -> Option<Opcode> {
    let suits = |opcode: &Opcode| {
        opcode.format() == format_of(encoding) && (encoding != Encoding::Ds || opcode.info().defs.is_empty() != returns)
    };
    let opcodes = FLOAT_ATOMICS.iter().find(|row| (row.0, row.1) == (op, operand))?.2;
    let cannot_return = op == RmwOp::FAdd
        && encoding != Encoding::Ds
        && target.has(Features::ATOMIC_FLOAT_ADD)
        && !target.has(Features::ATOMIC_FLOAT_ADD_RETURNS);
    opcodes
        .iter()
        .copied()
        .filter(suits)
        .max_by_key(|opcode| opcode.exists_on(target))
        .filter(|_| !(returns && cannot_return))
}

pub fn has_float_atomic(target: &Target, FloatAtomic { op, operand, space, returns }: FloatAtomic) -> bool {
    let path = match space {
        address_space::FLAT => Path::Flat,
        address_space::LOCAL => Path::Local,
        address_space::BUFFER_FAT_POINTER => Path::Buffer,
        _ => Path::Global,
    };
    float_opcode(target, op, operand, path.encoding(target), returns).is_some_and(|opcode| opcode.exists_on(target))
}

impl Selector<'_> {
    pub(super) fn atomic(
        &mut self,
        opcode: Opcode,
        returns: bool,
        data: &[Reg],
        place: Place,
        access: Access,
    ) -> Result<Parts> {
        let def = opcode.info().defs.first().filter(|def| returns || !def.optional);
        let result = def.map(|def| self.build.register(Bank::Vector, def.dwords));
        self.before_access(access, place.path, true)?;
        self.access(opcode, result, data, place);
        self.after_access(access, place.path, true)?;
        Ok(result.map_or(smallvec::smallvec![Part::Undef; 2], Part::all))
    }

    pub(super) fn read_modify_write(
        &mut self,
        inst: ir::Inst,
        op: RmwOp,
        instruction: &Instruction,
        access: Access,
    ) -> Result<Parts> {
        self.check_atomic_size(instruction.ty, access)?;
        let place = self.place_of(instruction, instruction.operands[0], access)?;
        let (bits, returns) = (self.module.bit_size(instruction.ty), self.survey.uses(inst) > 0);
        let (target, row) = (&self.build.target, INTEGER_ATOMICS.iter().find(|row| row.0 == op));
        let encoding = place.path.encoding(target);
        let integer = row.and_then(|row| integer_opcode(row.1, encoding, bits, returns));
        let float = FloatOperand::of(self.module, instruction.ty)
            .and_then(|operand| float_opcode(target, op, operand, encoding, returns));
        let Some(opcode) = integer.or(float) else {
            return self.unsupported(format!("'atomicrmw {}' of {bits} bits in this address space", op.keyword()));
        };
        let value = self.dwords(instruction.operands[1])?;
        if !self.is_one_lane() && super::wave_atomic::suits_whole_wave(op, &value, place, access) {
            return Ok(smallvec::smallvec![self.whole_wave_atomic((op, opcode), returns, value[0], place, access)?]);
        }
        let data = self.build.tuple(&value, Bank::Vector);
        let old = self.atomic(opcode, returns, &[data], place, access)?;
        self.elements_in(instruction.ty, &old)
    }

    pub(super) fn compare_exchange(
        &mut self,
        inst: ir::Inst,
        instruction: &Instruction,
        mut access: Access,
        on_failure: AtomicOrdering,
    ) -> Result<Parts> {
        let operands = &instruction.operands;
        self.check_atomic_size(self.type_of(operands[1]), access)?;
        let (place, bits, returns) =
            (self.place_of(instruction, operands[0], access)?, self.bits_of(operands[1]), self.survey.uses(inst) > 0);
        let encoding = place.path.encoding(&self.build.target);
        let is_store = self.build.has(DsCmpstoreB32);
        let operation =
            if encoding == Encoding::Ds && !is_store { AtomicOp::CompareStore } else { AtomicOp::CompareSwap };
        let Some(opcode) = integer_opcode(operation, encoding, bits.into(), returns) else {
            return self.unsupported(format!("'cmpxchg' of {bits} bits in this address space"));
        };
        access.ordering = access.ordering.map(|on_success| match (on_success, on_failure) {
            (AtomicOrdering::Release, AtomicOrdering::Acquire) => AtomicOrdering::AcqRel,
            _ => on_success.max(on_failure),
        });
        let (expected, new) = (self.value(operands[1])?, self.value(operands[2])?);
        let data = match place.path {
            Path::Local if is_store => {
                vec![self.build.tuple(&new, Bank::Vector), self.build.tuple(&expected, Bank::Vector)]
            }
            Path::Local => vec![self.build.tuple(&expected, Bank::Vector), self.build.tuple(&new, Bank::Vector)],
            _ => vec![self.build.tuple(&[&new[..], &expected].concat(), Bank::Vector)],
        };
        let mut parts = self.atomic(opcode, returns, &data, place, access)?;
        let (left, right) = ([parts[0], *parts.get(1).unwrap_or(&Part::Undef)], self.element(operands[1], 0)?);
        parts.truncate(expected.len());
        parts.push(self.build.compare(Comparison { relation: Relation::EQUAL, signed: false, bits, left, right }));
        Ok(parts)
    }
}
