//! `atomicrmw` and `cmpxchg`. The IR passes have already expanded those for which the processor has no instruction, and
//! those on scratch.

use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, Access, AtomicOrdering, Instruction, RmwOp};
use wavesmith_isa::{AtomicOp, Opcode};
use wavesmith_midend::FloatOperand;

use super::Selector;
use super::atomic_opcodes::{OldValue, float_opcode, integer_opcode, integer_operation};
use super::memory::{MemoryRef, Segment};
use super::memory_model::AccessKind;
use crate::builder::{Comparison, Pair, Part, Parts, Relation};
use crate::mir::{Bank, Reg};

/// Everything that describes an atomic instruction except its data operands.
#[derive(Clone, Copy)]
struct Atomic {
    opcode: Opcode,
    memory: MemoryRef,
    /// The ordering and the scope.
    access: Access,
    old: OldValue,
}

impl Selector<'_> {
    pub(super) fn old_value_use(&self, atomic: ir::Inst) -> OldValue {
        OldValue::used_if(self.summary.use_count(atomic) > 0)
    }

    /// Emits an atomic instruction with the waits and cache controls of its ordering. Returns the old value, which is
    /// undefined if it is unused.
    fn emit_atomic(&mut self, atomic: Atomic, data: &[Reg]) -> Result<Pair> {
        let Atomic { opcode, memory, access, old } = atomic;
        let def = opcode.info().defs.first().filter(|def| old == OldValue::Used || !def.optional);
        let result = def.map(|def| self.builder.new_register(Bank::Vector, def.dwords));
        self.order_before_access(access, memory.segment, AccessKind::ReadModifyWrite)?;
        self.emit_access(opcode, result, data, memory);
        self.order_after_access(access, memory.segment, AccessKind::ReadModifyWrite)?;
        Ok(match result {
            Some(result) if result.dwords == 2 => Part::pair(result),
            Some(result) => Part::of(result).any_extend(),
            None => [Part::Undef; 2],
        })
    }

    pub(super) fn select_atomic_rmw(
        &mut self,
        inst: ir::Inst,
        op: RmwOp,
        instruction: &Instruction,
        access: Access,
    ) -> Result<Parts> {
        let (ty, pointer, operand) = (instruction.ty, instruction.operands[0], instruction.operands[1]);
        self.check_atomic_size(ty, access)?;
        let memory = self.memory_ref(instruction, pointer, access)?;
        let (bits, old) = (self.module.bit_size(ty), self.old_value_use(inst));
        let target = &self.builder.target;
        let encoding = memory.segment.encoding(target);
        let opcode = match integer_operation(op) {
            Some(operation) => integer_opcode(operation, bits, encoding, old),
            None => FloatOperand::of(self.module, ty).and_then(|float| float_opcode(target, op, float, encoding, old)),
        };
        let Some(opcode) = opcode else {
            return self.unsupported(format!("'atomicrmw {}' of {bits} bits in this address space", op.keyword()));
        };

        let atomic = Atomic { opcode, memory, access, old };
        let operand = self.dwords_of(operand)?;
        let data = self.builder.materialise(&operand, Bank::Vector);
        let old_value = self.emit_atomic(atomic, &[data])?;
        self.unpack_from_memory(ty, &old_value)
    }

    /// Selects `llvm.amdgcn.global.atomic.ordered.add.b64`, which orders no other access.
    pub(super) fn select_ordered_add(&mut self, call: &Instruction) -> Result<Parts> {
        self.require_opcode(Opcode::GlobalAtomicOrderedAddB64)?;
        let memory = self.plain_memory_ref(call.operands[0], ir::Align::of(8))?;
        let operand = self.dwords_of(call.operands[1])?;
        let data = self.builder.materialise(&operand, Bank::Vector);
        let result = self.builder.new_register(Bank::Vector, 2);
        self.emit_access(Opcode::GlobalAtomicOrderedAddB64, Some(result), &[data], memory);
        Ok(Part::all(result))
    }

    pub(super) fn select_cmpxchg(
        &mut self,
        inst: ir::Inst,
        instruction: &Instruction,
        mut access: Access,
        on_failure: AtomicOrdering,
    ) -> Result<Parts> {
        let [pointer, expected, new] = instruction.operands[..] else { unreachable!("a cmpxchg has three operands") };
        self.check_atomic_size(self.type_of(expected), access)?;
        let memory = self.memory_ref(instruction, pointer, access)?;
        let (bits, old) = (self.element_bits(expected), self.old_value_use(inst));
        // Before gfx11, LDS has `ds_cmpst`, which takes the expected value first.
        let is_cmpst = memory.segment == Segment::Lds && !self.builder.has(Opcode::DsCmpstoreB32);
        let operation = if is_cmpst { AtomicOp::CompareStore } else { AtomicOp::CompareSwap };
        let Some(opcode) = integer_opcode(operation, bits.into(), memory.segment.encoding(&self.builder.target), old)
        else {
            return self.unsupported(format!("'cmpxchg' of {bits} bits in this address space"));
        };
        // One instruction serves both outcomes, so it needs an ordering that implies both.
        access.ordering = access.ordering.map(|on_success| match (on_success, on_failure) {
            (AtomicOrdering::Release, AtomicOrdering::Acquire) => AtomicOrdering::AcqRel,
            _ => on_success.max(on_failure),
        });

        let (expected_parts, new_parts) = (self.parts_of(expected)?, self.parts_of(new)?);
        let values = if is_cmpst { [&expected_parts[..], &new_parts] } else { [&new_parts[..], &expected_parts] };
        let data: SmallVec<[Reg; 2]> = if memory.segment == Segment::Lds {
            values.map(|value| self.builder.materialise(value, Bank::Vector)).into()
        } else {
            smallvec![self.builder.materialise(&values.concat(), Bank::Vector)]
        };
        let old_value = self.emit_atomic(Atomic { opcode, memory, access, old }, &data)?;

        let comparison = Comparison::unsigned(Relation::EQUAL, bits, old_value, self.pair_of(expected)?);
        let mut parts: Parts = old_value[..expected_parts.len()].into();
        parts.push(self.builder.compare(comparison));
        Ok(parts)
    }
}
