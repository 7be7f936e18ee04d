//! The operand accesses of one register class, as a flat list. That is far quicker to go over than the instructions.
//!
//! Program points are numbered through the whole function. Each instruction reads at an even position and writes at the
//! next. Each block starts with two positions of its own, at which just its live-in values are live.

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavesmith_isa::{Features, Opcode, ValueType};

use crate::mir::{Access, Bank, BlockId, Cfg, Function, Inst, Op, Operand, Reg};

/// The values that are allocated together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// The registers of a bank, but for whole-wave ones and those that hold the stack.
    Ordinary(Bank),
    WholeWave(Bank),
    /// The spill slots for a bank. Each slot has the number of the unit that it is for.
    SpillSlots(Bank),
}

impl Class {
    pub fn bank(self) -> Bank {
        let (Class::Ordinary(bank) | Class::WholeWave(bank) | Class::SpillSlots(bank)) = self;
        bank
    }

    pub fn cfg(self) -> Cfg {
        if matches!(self, Class::WholeWave(_)) { Cfg::Wave } else { Cfg::of_bank(self.bank()) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    /// A read by [`Op::Keep`], which extends a live range but needs no register for it.
    Keep,
    Write,
    WriteEarly,
    /// The write of a copy within the class. The copy's read is the access before it.
    Copy,
    Undefine,
}

#[derive(Clone, Copy)]
pub struct OperandAccess {
    /// The read position of the instruction. A source that must outlast the write has the position after it.
    pub position: u32,
    /// The operand's first unit.
    pub first: u32,
    pub dwords: u8,
    pub kind: AccessKind,
}

impl OperandAccess {
    pub fn units(self) -> Range<u32> {
        self.first..self.first + u32::from(self.dwords)
    }

    pub fn is_read(self) -> bool {
        matches!(self.kind, AccessKind::Read | AccessKind::Keep)
    }

    /// The read position of the instruction.
    pub fn inst_position(self) -> u32 {
        self.position & !1
    }
}

/// A copy within the class.
pub struct RegisterCopy {
    pub to: Reg,
    pub from: Reg,
    pub loop_depth: u32,
}

pub struct Accesses {
    pub class: Class,
    /// In program order, with each instruction's reads before its writes.
    all: Vec<OperandAccess>,
    /// For each block and then for the end of the function, the index of the first access and the first position.
    starts: Vec<(usize, u32)>,
    pub copies: Vec<RegisterCopy>,
    /// Pairs of a result and a source, whose instruction has a shorter encoding if they share a register.
    pub two_address_hints: Vec<(Reg, Reg)>,
    /// The lane masks whose instructions have a shorter encoding if the mask is in VCC.
    pub vcc_hints: Vec<Reg>,
    /// The position of each call, in ascending order.
    pub calls: Vec<u32>,
}

impl Accesses {
    pub fn of(function: &Function, class: Class) -> Accesses {
        let mut accesses = Accesses {
            class,
            all: Vec::with_capacity(2 * function.size()),
            starts: Vec::with_capacity(function.blocks.len() + 1),
            copies: Vec::new(),
            two_address_hints: Vec::new(),
            vcc_hints: Vec::new(),
            calls: Vec::new(),
        };
        let filter = ClassFilter::new(function, class);
        let mut position = 0;
        for block in function.blocks.values() {
            accesses.starts.push((accesses.all.len(), position));
            position += 2;
            for inst in &block.insts {
                match class {
                    Class::SpillSlots(_) => accesses.add_slots(inst, position),
                    _ => accesses.add_registers(&filter, inst, position, block.loop_depth),
                }
                position += 2;
            }
        }
        accesses.starts.push((accesses.all.len(), position));
        accesses
    }

    fn add_slots(&mut self, inst: &Inst, position: u32) {
        let (first, kind) = match (inst.defs[0], inst.uses[0]) {
            (Operand::SpillSlot(slot), _) if inst.op == Op::Undefine => (slot, AccessKind::Undefine),
            (Operand::SpillSlot(slot), _) => (slot, AccessKind::Write),
            (_, Operand::SpillSlot(slot)) => (slot, AccessKind::Read),
            _ => return,
        };
        self.all.push(OperandAccess { position, first, dwords: 1, kind });
    }

    #[inline]
    fn add_registers(&mut self, filter: &ClassFilter, inst: &Inst, position: u32, loop_depth: u32) {
        let function = filter.function;
        let (mut read, mut write) = (AccessKind::Read, AccessKind::Write);
        match inst.op {
            Op::Copy => match inst.as_copy() {
                Some((to, from)) if to == from => return,
                Some((to, from)) if filter.contains(to) && filter.contains(from) => {
                    self.copies.push(RegisterCopy { to, from, loop_depth });
                    write = AccessKind::Copy;
                }
                _ => {}
            },
            Op::Undefine => write = AccessKind::Undefine,
            Op::Keep => read = AccessKind::Keep,
            Op::Call => self.calls.push(position),
            Op::Real(opcode) => self.add_hints(filter, inst, opcode),
            _ => {}
        }
        let mut add = |reg: Reg, kind, position| {
            if filter.contains(reg) {
                self.all.push(OperandAccess { position, first: reg.first, dwords: reg.dwords, kind });
            }
        };
        // A result that is also read cannot be written early, so the other sources are read late instead.
        let reads_late = inst.write_access() == Access::Modify && function.is_early_clobber(inst);
        function
            .visit_reads(inst, |reg| add(reg, read, position + u32::from(reads_late && inst.defs[0] != reg.into())));
        function.visit_writes(inst, |reg, access| {
            add(reg, if access == Access::WriteEarly { AccessKind::WriteEarly } else { write }, position)
        });
    }

    #[inline]
    fn add_hints(&mut self, filter: &ClassFilter, inst: &Inst, opcode: Opcode) {
        let is_candidate = |reg: &Reg| reg.is_virtual() && filter.contains(*reg);
        if self.class == Class::Ordinary(Bank::Scalar) {
            for (index, def) in inst.defs.iter().enumerate() {
                if let Some(mask) = def.reg().filter(is_candidate)
                    && opcode.format().is_short_vector_alu()
                    && opcode.info().defs[index].value_type == ValueType::LaneMask
                {
                    self.vcc_hints.push(mask);
                }
            }
        } else if opcode == Opcode::VFmaF32
            && inst.modifiers.neg == 0
            && filter.function.target.has(Features::DUAL_ISSUE)
        {
            // It can then become `v_fmac_f32`, which can be dual-issued.
            self.two_address_hints
                .extend(inst.defs[0].reg().filter(is_candidate).zip(inst.uses[2].reg().filter(is_candidate)));
        }
    }

    pub fn all(&self) -> &[OperandAccess] {
        &self.all
    }

    pub fn in_block(&self, block: BlockId) -> &[OperandAccess] {
        &self.all[self.starts[block.index()].0..self.starts[block.index() + 1].0]
    }

    /// The accesses of each instruction in the block that has any, with the instruction's index there.
    pub fn by_inst(&self, block: BlockId) -> impl Iterator<Item = (usize, &[OperandAccess])> {
        let insts = self.in_block(block).chunk_by(|a, b| a.inst_position() == b.inst_position());
        let first = self.position(block, 0);
        insts.map(move |accesses| ((accesses[0].position - first) as usize / 2, accesses))
    }

    /// The read position of the instruction with this index in the block.
    pub fn position(&self, block: BlockId, index: usize) -> u32 {
        self.positions(block).start + 2 + 2 * index as u32
    }

    pub fn positions(&self, block: BlockId) -> Range<u32> {
        self.starts[block.index()].1..self.starts[block.index() + 1].1
    }

    pub fn block_at(&self, position: u32) -> BlockId {
        BlockId::new(self.starts.partition_point(|start| start.1 <= position) - 1)
    }

    /// The blocks whose first position lies in the range.
    pub fn blocks_starting_in(&self, positions: Range<u32>) -> impl Iterator<Item = BlockId> + use<> {
        self.block_indices_in(positions).map(BlockId::new)
    }

    /// The indices of [`Self::blocks_starting_in`].
    pub fn block_indices_in(&self, positions: Range<u32>) -> Range<usize> {
        let first_from = |position: u32| self.starts.partition_point(|start| start.1 < position);
        first_from(positions.start)..first_from(positions.end)
    }

    /// One past the last position.
    pub fn end(&self) -> u32 {
        self.starts[self.starts.len() - 1].1
    }

    /// Whether a value that is live during these positions must survive a call.
    pub fn crosses_call(&self, positions: Range<u32>) -> bool {
        let next = self.calls.partition_point(|&call| call < positions.start);
        self.calls.get(next).is_some_and(|&call| call + 1 < positions.end)
    }
}

/// Tells which registers belong to a class.
pub struct ClassFilter<'a> {
    function: &'a Function,
    bank: Bank,
    wants_whole_wave: bool,
    /// One bit for each SGPR that holds the stack or the return address.
    reserved_sgprs: u128,
}

impl<'a> ClassFilter<'a> {
    pub fn new(function: &'a Function, class: Class) -> Self {
        let reserved_sgprs = function.reserved_sgprs().into_iter().fold(0, |bits, unit| bits | 1 << unit);
        ClassFilter {
            function,
            bank: class.bank(),
            wants_whole_wave: matches!(class, Class::WholeWave(_)),
            reserved_sgprs,
        }
    }

    #[inline(always)]
    pub fn contains(&self, reg: Reg) -> bool {
        if reg.bank != self.bank {
            return false;
        }
        if reg.is_virtual() {
            return self.function.registers.is_whole_wave(reg.first) == self.wants_whole_wave;
        }
        !self.wants_whole_wave && reg.is_allocatable() && self.reserved_sgprs.unbounded_shr(reg.first) & 1 == 0
    }
}
