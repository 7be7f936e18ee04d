//! Expands the atomics that the machine lacks into `cmpxchg` loops on whole words. An atomic on private memory, which
//! no other lane sees, becomes a plain access.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::IntPredicate::{Eq, Ne, Uge};
use wavesmith_frontend::ir::{
    Access, Align, AtomicOrdering, BinaryOp, CastOp, Inst, Instruction, Op, RmwOp, Type, Value, address_space, low_bits,
};
use wavesmith_frontend::{Diagnostic, Result};

use super::Expander;
use crate::analysis::InstSet;
use crate::rewrite::Outcome;
use crate::{DenormalMode, FloatAtomic, FloatOperand};

/// The metadata which promises that an atomic's address is not in fine-grained memory.
pub(crate) const NO_FINE_GRAINED_MEMORY: &str = "amdgpu.no.fine.grained.memory";
/// The metadata which allows an atomic to flush denormals, whatever the function's mode.
pub(crate) const IGNORE_DENORMAL_MODE: &str = "amdgpu.ignore.denormal.mode";

/// Whether an instruction is an atomic access, and so may need an expansion.
#[inline]
pub(super) fn is_wanted(instruction: &Instruction) -> bool {
    instruction.memory_access().is_some_and(|(_, access)| access.ordering.is_some())
}

/// The aligned word of 32 or 64 bits that holds an atomic's value.
#[derive(Clone, Copy)]
struct AtomicWord {
    address: Value,
    access: Access,
    ty: Type,
    value_type: Type,
    /// For a value smaller than the word, its offset in bits from the word's lowest bit.
    shift: Option<Value>,
}

impl Expander<'_, '_> {
    pub(super) fn atomic(&mut self, inst: Inst, instruction: &Instruction) -> Result<Outcome> {
        let module = self.module;
        let (address, access) = instruction.memory_access().expect("an atomic accesses memory");
        let operands = &instruction.operands[..];
        let ty = match instruction.op {
            Op::Load(_) => instruction.ty,
            Op::Store(_) => self.type_of(operands[0]),
            _ => self.type_of(operands[1]),
        };
        let space = module.address_space(self.type_of(address));
        let plain = Access { volatile: access.volatile, ..Access::aligned(access.align) };
        if space == Some(address_space::PRIVATE) {
            return self.private_atomic(inst, instruction, plain);
        }
        if module.store_size(ty) > access.align.bytes().min(8) {
            return Err(Diagnostic::unsupported(
                self.position,
                "an atomic access that is misaligned or wider than 64 bits",
            ));
        }
        let updates = matches!(instruction.op, Op::AtomicRmw(..) | Op::CmpXchg(..));
        if !updates
            || space != Some(address_space::FLAT)
            || module.store_size(ty) < 8
            || self.target.lanes_have_scratch_addresses
            || self.excludes_private(instruction)
        {
            return self.non_private_atomic(inst, instruction, ty);
        }
        // The machine drops a 64-bit flat atomic whose address turns out to be private.
        let is_private = self.intrinsic(Intrinsic::AmdgcnIsPrivate, Type::I1, &[address]);
        let mut result = self.poison(instruction.ty);
        let mut outcome = Ok(());
        let is_not_private = self.not(is_private);
        let mut emit_side = |this: &mut Self, expansion: Result<Outcome>| match expansion {
            Ok(Outcome::Replace(value)) => [value],
            Ok(_) => [this.emit(instruction.op, instruction.ty, operands)],
            Err(fault) => {
                outcome = Err(fault);
                [this.poison(instruction.ty)]
            }
        };
        [result] = self.emit_if(is_private, [result], |this| {
            let expansion = this.private_atomic(inst, instruction, plain);
            emit_side(this, expansion)
        });
        [result] = self.emit_if(is_not_private, [result], |this| {
            let expansion = this.non_private_atomic(inst, instruction, ty);
            emit_side(this, expansion)
        });
        outcome.map(|()| Outcome::Replace(result))
    }

    /// Whether `!noalias.addrspace`, a list of half-open ranges that may wrap, rules private memory out.
    fn excludes_private(&self, instruction: &Instruction) -> bool {
        let module = self.module;
        let list = module.attachment(instruction.metadata, module.symbol("noalias.addrspace"));
        let bound = |node| module.metadata_int(node).map(|bound| bound as u32);
        list.map_or(&[][..], |list| module.metadata_operands(list)).windows(2).step_by(2).any(|range| {
            let bounds = bound(range[0]).zip(bound(range[1]));
            bounds.is_some_and(|(start, end)| address_space::PRIVATE.wrapping_sub(start) < end.wrapping_sub(start))
        })
    }

    /// Expands an atomic on memory that other lanes may see, if the machine lacks it. `ty` is the type in memory.
    fn non_private_atomic(&mut self, inst: Inst, instruction: &Instruction, ty: Type) -> Result<Outcome> {
        let module = self.module;
        let operands = &instruction.operands[..];
        let (address, access) = instruction.memory_access().expect("an atomic accesses memory");
        let is_word = matches!(ty, Type::I32 | Type::I64);
        let value = match instruction.op {
            Op::CmpXchg(_, failure) if !is_word => {
                let word = self.containing_word(address, ty, access);
                let members = self.compare_exchange(word, operands[1], operands[2], failure);
                self.assemble(instruction.ty, &members)
            }
            Op::AtomicRmw(RmwOp::Xchg, _) if !is_word && module.bit_size(ty) >= 32 => {
                let bits = self.cast_to_integer(operands[1]);
                let old = self.builder.emit(instruction.op, self.builder.type_of(bits), &[address, bits]);
                self.cast_from_integer(old, ty)
            }
            // An update that changes nothing becomes an atomic load, unless it releases, which a load cannot do.
            Op::AtomicRmw(RmwOp::Add | RmwOp::Sub | RmwOp::Or | RmwOp::Xor, _)
                if is_word
                    && self.target.optimise
                    && module.int_value(operands[1]) == Some(0)
                    && !access.volatile
                    && access.ordering.is_some_and(|ordering| !ordering.releases()) =>
            {
                self.builder.load(ty, address, access)
            }
            Op::AtomicRmw(op, _) if !self.has_instruction(inst, instruction, op) => {
                let word = self.containing_word(address, ty, access);
                self.expand_to_cmpxchg_loop(word, op, operands[1])?
            }
            _ => return Ok(Outcome::Keep),
        };
        Ok(Outcome::Replace(value))
    }

    /// Whether an `atomicrmw` can stay one instruction. Only exchanges and integer additions work across PCIe, so the
    /// others need a promise about where the memory is.
    pub(super) fn has_instruction(&mut self, inst: Inst, atomic: &Instruction, op: RmwOp) -> bool {
        let (module, target) = (self.module, self.target);
        let (address, access) = atomic.memory_access().expect("an atomic accesses memory");
        let space = module.address_space(self.type_of(address)).unwrap_or(address_space::FLAT);
        // GDS has the instructions of LDS.
        let space = if space == address_space::REGION { address_space::LOCAL } else { space };
        let is_unsafe = module.function_attribute(self.function, "amdgpu-unsafe-fp-atomics") == Some("true");
        let has_metadata = |kind| module.attachment(atomic.metadata, module.symbol(kind)).is_some();
        let is_coarse_grained =
            space == address_space::LOCAL || has_metadata(NO_FINE_GRAINED_MEMORY) || op.is_float() && is_unsafe;
        let is_not_remote = has_metadata("amdgpu.no.remote.memory");
        // The empty name and `one-as` both mean the system scope.
        let is_system = matches!(module.text(access.scope), "" | "one-as");
        let works_in_scope = target.fine_grained_atomics && !is_system || target.system_atomics;
        if !op.is_float() {
            let works_on_this_memory =
                matches!(op, RmwOp::Add | RmwOp::Xchg) || is_coarse_grained || is_not_remote || works_in_scope;
            return works_on_this_memory
                && matches!(atomic.ty, Type::I32 | Type::I64)
                && !matches!(op, RmwOp::Nand | RmwOp::USubCond | RmwOp::USubSat);
        }
        let Some(operand) = FloatOperand::of(module, atomic.ty) else { return false };
        let loses_denormals = target.atomics_flush_denormals
            && (op, operand) == (RmwOp::FAdd, FloatOperand::Float)
            && space != address_space::LOCAL
            && !(self.denormals == DenormalMode::Flush || is_unsafe || has_metadata(IGNORE_DENORMAL_MODE));
        let exists = |returns| target.float_atomics.contains(FloatAtomic { op, operand, space, returns });
        !loses_denormals
            && (is_coarse_grained || works_in_scope || target.fine_grained_atomics && is_not_remote)
            && (exists(true) || exists(false) && !self.is_used(inst))
    }

    /// Whether any instruction has the result of `inst` as an operand.
    pub(super) fn is_used(&mut self, inst: Inst) -> bool {
        let body = &*self.builder.body;
        let gather = || {
            let mut used_results = InstSet::with_capacity(body.insts.len());
            let operands = body.insts.values().flat_map(|instruction| &instruction.operands);
            for operand in operands.filter_map(|operand| operand.as_inst()) {
                used_results.insert(operand);
            }
            used_results
        };
        self.used_results.get_or_insert_with(gather).contains(inst)
    }

    /// Turns an atomic on private memory into plain accesses, each made with `access`.
    fn private_atomic(&mut self, inst: Inst, instruction: &Instruction, access: Access) -> Result<Outcome> {
        Ok(match (instruction.op, &instruction.operands[..]) {
            (Op::AtomicRmw(op, _), &[address, operand]) => {
                let old = self.load(instruction.ty, address, access);
                let new = self.updated_value(op, old, operand)?;
                self.store(new, address, access);
                Outcome::Replace(old)
            }
            (Op::CmpXchg(..), &[address, expected, new]) => {
                let old = self.builder.load(self.builder.type_of(new), address, access);
                let matches = self.icmp(Eq, old, expected);
                let stored = self.select(matches, new, old);
                self.store(stored, address, access);
                Outcome::Replace(self.assemble(instruction.ty, &[old, matches]))
            }
            (op, _) => {
                self.body[inst].op = if matches!(op, Op::Load(_)) { Op::Load(access) } else { Op::Store(access) };
                Outcome::Keep
            }
        })
    }

    fn cast_to_integer(&mut self, value: Value) -> Value {
        let op =
            if self.module.address_space(self.type_of(value)).is_some() { CastOp::PtrToInt } else { CastOp::Bitcast };
        let ty = self.module.int_type(self.bit_width(value));
        self.cast(op, value, ty)
    }

    fn cast_from_integer(&mut self, bits: Value, ty: Type) -> Value {
        let op = if self.module.address_space(ty).is_some() { CastOp::IntToPtr } else { CastOp::Bitcast };
        self.cast(op, bits, ty)
    }

    /// Finds the word that holds a value of `value_type` at `address`. A word has at least 32 bits.
    fn containing_word(&mut self, address: Value, value_type: Type, access: Access) -> AtomicWord {
        let bits = self.module.bit_size(value_type) as u32;
        let word = AtomicWord { address, access, ty: self.module.int_type(bits.max(32)), value_type, shift: None };
        if bits >= 32 {
            return word;
        } else if access.align >= Align::DWORD {
            return AtomicWord { shift: Some(self.i32(0)), ..word };
        }
        let low = self.cast(CastOp::PtrToInt, address, Type::I32);
        let offset = self.and_imm(low, 3);
        let to_word_start = self.neg(offset);
        let pointer_type = self.type_of(address);
        let address = self.emit(Op::GetElementPtr(Type::I8), pointer_type, &[address, to_word_start]);
        AtomicWord {
            address,
            access: Access { align: Align::DWORD, ..access },
            shift: Some(self.shl_imm(offset, 3)),
            ..word
        }
    }

    fn extract_from_word(&mut self, word: AtomicWord, contents: Value) -> Value {
        let shifted = word.shift.map_or(contents, |shift| self.lshr(contents, shift));
        let bits = self.zext(shifted, self.module.int_type(self.module.bit_size(word.value_type) as u32));
        self.cast_from_integer(bits, word.value_type)
    }

    fn insert_into_word(&mut self, word: AtomicWord, contents: Value, value: Value) -> Value {
        let bits = self.cast_to_integer(value);
        let Some(shift) = word.shift else { return bits };
        let ones = self.int(word.ty, low_bits(self.bit_width(bits)));
        let bits = self.zext(bits, word.ty);
        let field = self.shl(ones, shift);
        let placed = self.shl(bits, shift);
        let others = self.not(field);
        let kept = self.and(contents, others);
        self.or(kept, placed)
    }

    /// Emits a `cmpxchg` of the whole word. Returns what the word held, and whether that was `expected`.
    fn exchange_word(&mut self, word: AtomicWord, expected: Value, new: Value, failure: AtomicOrdering) -> [Value; 2] {
        let ty = self.module.struct_type(&[word.ty, Type::I1]);
        let pair = self.emit(Op::CmpXchg(word.access, failure), ty, &[word.address, expected, new]);
        [self.extract(pair, 0), self.extract(pair, 1)]
    }

    /// Loads a first guess at the word's contents, which the `cmpxchg` then checks. The load is atomic, since other
    /// waves are writing the word, but a stale value only costs another iteration.
    fn initial_guess(&mut self, word: AtomicWord) -> Value {
        let ordering = Some(AtomicOrdering::Monotonic);
        let scope = self.module.symbol("wavefront");
        self.builder.load(word.ty, word.address, Access { ordering, scope, ..Access::aligned(word.access.align) })
    }

    /// Expands a `cmpxchg` of a pointer or of a value smaller than a word. Returns the old value and the success flag.
    fn compare_exchange(
        &mut self,
        word: AtomicWord,
        expected: Value,
        new: Value,
        failure: AtomicOrdering,
    ) -> [Value; 2] {
        let initial_guess = if word.shift.is_some() { self.initial_guess(word) } else { self.poison(word.ty) };
        let attempt = |this: &mut Self, initial_guess| {
            let [before, after] = [expected, new].map(|value| this.insert_into_word(word, initial_guess, value));
            (before, this.exchange_word(word, before, after, failure))
        };
        let [found, succeeded] = match word.shift {
            None => attempt(self, initial_guess).1,
            // A failure that is only due to the value's neighbours is tried again.
            Some(_) => self.emit_loop([initial_guess, Value::FALSE], |this, [initial_guess, _]| {
                let (before, [found, succeeded]) = attempt(this, initial_guess);
                let neighbours = this.insert_into_word(word, found, expected);
                ([found, succeeded], this.icmp(Ne, neighbours, before))
            }),
        };
        [self.extract_from_word(word, found), succeeded]
    }

    fn expand_to_cmpxchg_loop(&mut self, word: AtomicWord, op: RmwOp, operand: Value) -> Result<Value> {
        let failure = match word.access.ordering {
            Some(AtomicOrdering::SeqCst) => AtomicOrdering::SeqCst,
            Some(ordering) if ordering.acquires() => AtomicOrdering::Acquire,
            _ => AtomicOrdering::Monotonic,
        };
        let mut outcome = Ok(());
        let initial_guess = self.initial_guess(word);
        let [found] = self.emit_loop([initial_guess], |this, [initial_guess]| {
            let old = this.extract_from_word(word, initial_guess);
            let new = this.updated_value(op, old, operand).unwrap_or_else(|fault| {
                outcome = Err(fault);
                old
            });
            let contents = this.insert_into_word(word, initial_guess, new);
            let [found, succeeded] = this.exchange_word(word, initial_guess, contents, failure);
            ([found], this.not(succeeded))
        });
        outcome.map(|()| self.extract_from_word(word, found))
    }

    /// The value that an `atomicrmw` stores, given the old one.
    fn updated_value(&mut self, op: RmwOp, old: Value, operand: Value) -> Result<Value> {
        let ty = self.type_of(old);
        let call = |intrinsic| Op::Intrinsic(intrinsic, Default::default());
        let op = match op {
            RmwOp::Xchg => return Ok(operand),
            RmwOp::Nand => {
                let both = self.and(old, operand);
                let ones = self.all_ones(ty);
                return Ok(self.xor(both, ones));
            }
            RmwOp::UIncWrap | RmwOp::UDecWrap | RmwOp::USubCond => {
                let one = self.int(ty, 1);
                let incremented = self.add(old, one);
                let decremented = self.sub(old, one);
                let difference = self.sub(old, operand);
                let (tested, if_at_least, otherwise) = match op {
                    RmwOp::UIncWrap => (old, self.int(ty, 0), incremented),
                    // `old - 1 >= operand` holds both if `old` exceeds the operand and if it is 0, since that wraps.
                    RmwOp::UDecWrap => (decremented, operand, decremented),
                    _ => (old, difference, old),
                };
                let is_at_least = self.icmp(Uge, tested, operand);
                return Ok(self.select(is_at_least, if_at_least, otherwise));
            }
            RmwOp::Add => Op::Binary(BinaryOp::Add),
            RmwOp::Sub => Op::Binary(BinaryOp::Sub),
            RmwOp::And => Op::Binary(BinaryOp::And),
            RmwOp::Or => Op::Binary(BinaryOp::Or),
            RmwOp::Xor => Op::Binary(BinaryOp::Xor),
            RmwOp::FAdd => Op::Binary(BinaryOp::FAdd),
            RmwOp::FSub => Op::Binary(BinaryOp::FSub),
            RmwOp::Max => call(Intrinsic::Smax),
            RmwOp::Min => call(Intrinsic::Smin),
            RmwOp::UMax => call(Intrinsic::Umax),
            RmwOp::UMin => call(Intrinsic::Umin),
            RmwOp::USubSat => call(Intrinsic::UsubSat),
            RmwOp::FMax => call(Intrinsic::Maxnum),
            RmwOp::FMin => call(Intrinsic::Minnum),
            RmwOp::FMaximum => call(Intrinsic::Maximum),
            RmwOp::FMinimum => call(Intrinsic::Minimum),
        };
        self.elementwise(op, ty, &[old, operand])
    }
}
