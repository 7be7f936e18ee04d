//! Machine instructions: the ISA's own, and pseudo-instructions that later passes expand or drop.

use wavesmith_frontend::ir::{Align, Metadata};
use wavesmith_isa::{self as isa, Flags, Form, Format, Modifiers, OP_SEL_RESULT, Opcode, SdwaUnused, WaitCounts};
use wavesmith_midend::MemoryClass;

use super::debug::ValueTag;
use super::notes::{Marks, Notes};
use super::operand::{AssemblyId, BlockId, Operand};
use crate::register::{Bank, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Real(Opcode),
    /// Copies a register of any width, within a bank, from scalar to vector, or between VGPRs and AGPRs. During
    /// register allocation either side may be a spill slot.
    Copy,
    /// Defines a register with an arbitrary value, like LLVM's `IMPLICIT_DEF`.
    Undefine,
    /// Defines the list of physical registers that hold something when the function starts.
    Entry,
    /// Calls a function. It defines a list of results, and uses the callee's address and a list of arguments.
    Call,
    /// Returns, using the list of results. As a tail call it uses a list of arguments and the callee's address.
    Return,
    /// Ends a shader that runs on into the code that its driver puts after it. It emits nothing.
    FallThrough,
    /// Traps to a handler that needs the queue's address, which is the operand. That address overwrites the scratch
    /// resource, so no spill may come between the copy and the trap.
    Trap,
    /// Computes a symbol's address from the program counter. It clobbers SCC.
    Address,
    /// Computes the address of a symbol's entry in the global offset table. It clobbers SCC.
    TableAddress,
    /// A wait that the memory model asks for, which is dropped if nothing is outstanding. Its immediate is a
    /// [`WaitMask`](super::WaitMask).
    OrderingWait,
    /// Closes a batch of asynchronous loads into LDS.
    AsyncMark,
    /// Waits for all batches of asynchronous loads but the last few, whose number is its immediate.
    AsyncWait,
    /// Marks where a kernel starts if the hardware has preloaded its arguments.
    PreloadedEntry,
    /// Reads one VGPR of the tuple that is its first use. An SGPR, its second use, counts the dwords from the
    /// instruction's offset to that one. It clobbers `m0`.
    ReadIndexed,
    /// Overwrites one VGPR of a tuple with its first use. The dword is found as for [`Op::ReadIndexed`].
    WriteIndexed,
    /// Keeps a register live up to this point, like LLVM's `KILL`. It emits nothing.
    Keep,
    /// A point across which no memory access moves. It emits nothing.
    Fence,
    /// A scheduling barrier. Its immediate is the mask of `llvm.amdgcn.sched.barrier`, which names what may cross it.
    Boundary,
    /// One group of a pipeline that the scheduler is asked to form. Its immediate is the mask of
    /// `llvm.amdgcn.sched.group.barrier`, and its offset is the group's size.
    ScheduleGroup,
    /// Asks the scheduler for the pipeline that its immediate names in `llvm.amdgcn.iglp.opt`.
    Interleave,
    /// A statement of inline assembly. It defines a list of outputs and a list of early-clobber registers, and uses
    /// a list of inputs and the statement itself.
    InlineAssembly,
}

impl Op {
    /// Whether the pseudo-instruction only tells the scheduler something, and emits nothing.
    pub fn is_for_scheduler(self) -> bool {
        matches!(self, Op::Fence | Op::Boundary | Op::ScheduleGroup | Op::Interleave)
    }
}

/// How an instruction accesses a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// An early clobber: the write may happen before all the sources have been read.
    WriteEarly,
    /// A read and then a write, by a two-address instruction.
    Modify,
}

impl Access {
    pub fn reads(self) -> bool {
        matches!(self, Access::Read | Access::Modify)
    }

    pub fn writes(self) -> bool {
        self != Access::Read
    }
}

/// Why an instruction is there, where its opcode does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default)]
pub enum Purpose {
    #[default]
    Plain,
    /// A volatile or atomic load, or another read whose place in the program matters. It is never dropped or merged.
    Ordered,
    /// Sets SCC for the instructions that follow. Other writers of SCC only clobber it.
    Condition,
    /// A fence, a wait or a barrier that orders only the accesses to LDS.
    OrdersLds,
    /// A load into LDS that only [`Op::AsyncWait`] waits for.
    Asynchronous,
    /// Turns on the lanes that have been waiting for this block. The block's body starts after it.
    RestoreExec,
    /// Like `RestoreExec`, but it turns on every lane that its `if` started with, whichever are on now.
    Rejoin,
    /// Turns off the lanes that wait for another successor. The block's body ends before it.
    NarrowExec,
    /// A compare whose only reader turns lanes off, so that it may write `exec` itself.
    OnlyNarrows,
    /// A move with an index in `m0`. Its operand has all the registers that it may reach, and the first is encoded.
    Indexed,
    Spill,
    Reload,
    /// The first half of a VOPD pair. The next instruction is the second.
    Paired,
}

impl Purpose {
    #[rustfmt::skip]
    pub const ALL: [Purpose; 13] = {
        use Purpose::*;
        [
            Plain, Ordered, Condition, OrdersLds, Asynchronous, RestoreExec, Rejoin, NarrowExec, OnlyNarrows, Indexed,
            Spill, Reload, Paired,
        ]
    };
}

/// What is known of the memory that an instruction accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryFacts {
    pub class: MemoryClass,
    pub align: Align,
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub form: Form,
    pub purpose: Purpose,
    pub defs: [Operand; 2],
    /// The sources, in the order of the instruction table. In SSA form the last ones may be tied uses.
    pub uses: [Operand; 5],
    pub modifiers: Modifiers,
    pub memory: MemoryFacts,
    pub notes: Notes,
    /// The debug location, or `Metadata::EMPTY_TUPLE` if the instruction takes that of the one before.
    pub location: Metadata,
    pub value_tag: Option<ValueTag>,
}

impl From<isa::Instruction> for Inst {
    fn from(isa::Instruction { opcode, form, defs, uses, modifiers }: isa::Instruction) -> Inst {
        Inst { form, modifiers, ..Inst::pseudo(Op::Real(opcode), &defs.map(Into::into), &uses.map(Into::into)) }
    }
}

impl Inst {
    /// For each def of an instruction that reads its destination, the index in `uses` of the old value.
    pub const TIED_USES: [usize; 2] = [4, 3];

    #[inline]
    pub fn pseudo(op: Op, defs: &[Operand], uses: &[Operand]) -> Inst {
        let mut inst = Inst {
            op,
            form: Form::Native,
            purpose: Purpose::Plain,
            defs: Default::default(),
            uses: Default::default(),
            modifiers: Modifiers::default(),
            memory: MemoryFacts::default(),
            notes: Notes::default(),
            location: Metadata::EMPTY_TUPLE,
            value_tag: None,
        };
        inst.defs[..defs.len()].copy_from_slice(defs);
        inst.uses[..uses.len()].copy_from_slice(uses);
        inst
    }

    #[inline]
    pub fn new(opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> Inst {
        let mut inst = Inst::pseudo(Op::Real(opcode), defs, uses);
        if opcode.has(Flags::ATOMIC) || opcode.format() == Format::Vop3p {
            inst.modifiers = isa::Instruction::new(opcode, &[inst.defs[0].physical()], &[]).modifiers;
        }
        inst
    }

    /// A pseudo-instruction that has only an immediate.
    pub fn marker(op: Op, immediate: u16) -> Inst {
        let mut inst = Inst::pseudo(op, &[], &[]);
        inst.modifiers.immediate = immediate;
        inst
    }

    pub fn copy(to: impl Into<Operand>, from: impl Into<Operand>) -> Inst {
        Inst::pseudo(Op::Copy, &[to.into()], &[from.into()])
    }

    pub fn undefine(to: impl Into<Operand>) -> Inst {
        Inst::pseudo(Op::Undefine, &[to.into()], &[])
    }

    pub fn keep(reg: Reg) -> Inst {
        Inst::pseudo(Op::Keep, &[], &[reg.into()])
    }

    pub fn immediate(opcode: Opcode, immediate: u16) -> Inst {
        let mut inst = Inst::new(opcode, &[], &[]);
        inst.modifiers.immediate = immediate;
        inst
    }

    pub fn branch(opcode: Opcode, target: BlockId) -> Inst {
        Inst::new(opcode, &[], &[Operand::Block(target)])
    }

    /// Sets one dword to a constant. An AGPR takes only inline constants.
    pub fn constant(to: Reg, bits: u32, target: &isa::Target) -> Inst {
        Inst::assign(to, Operand::dword(bits, target))
    }

    /// Gives a register the value of another, of a constant, or an undefined value for `Off`. Only a single dword or
    /// a pair of SGPRs can take a constant.
    pub fn assign(to: Reg, from: Operand) -> Inst {
        match (from, to.dwords) {
            (Operand::Off, _) => Inst::undefine(to),
            (Operand::Reg(from), _) => Inst::copy(to, from),
            (constant, 1) => Inst::new(Inst::move_opcode(to.bank), &[to.into()], &[constant]),
            (constant, _) => {
                assert_eq!((to.bank, to.dwords), (Bank::Scalar, 2), "no instruction sets this register to a constant");
                Inst::new(Opcode::SMovB64, &[to.into()], &[constant])
            }
        }
    }

    fn move_opcode(bank: Bank) -> Opcode {
        match bank {
            Bank::Scalar => Opcode::SMovB32,
            Bank::Vector => Opcode::VMovB32,
            Bank::Accumulator => Opcode::VAccvgprWriteB32,
        }
    }

    pub fn with_offset(mut self, offset: i32) -> Inst {
        self.modifiers.offset = offset;
        self
    }

    pub fn with_purpose(self, purpose: Purpose) -> Inst {
        Inst { purpose, ..self }
    }

    pub fn with_marks(mut self, marks: Marks) -> Inst {
        self.notes.marks |= marks;
        self
    }

    /// Names the value that the first def holds before the instruction overwrites it, wholly or in part.
    pub fn with_tied_use(mut self, old: impl Into<Operand>) -> Inst {
        debug_assert!(self.reads_destination());
        self.uses[Inst::TIED_USES[0]] = old.into();
        self
    }

    pub fn opcode(&self) -> Option<Opcode> {
        match self.op {
            Op::Real(opcode) => Some(opcode),
            _ => None,
        }
    }

    pub fn is(&self, opcode: Opcode) -> bool {
        self.op == Op::Real(opcode)
    }

    #[inline(always)]
    pub fn flags(&self) -> Flags {
        match self.op {
            Op::Real(opcode) => opcode.info().flags,
            Op::Copy | Op::Undefine => Flags::empty(),
            Op::Address | Op::TableAddress | Op::InlineAssembly => Flags::WRITES_SCC,
            Op::ReadIndexed => Flags::WRITES_M0,
            Op::WriteIndexed => Flags::WRITES_M0 | Flags::READS_DESTINATION,
            Op::Entry
            | Op::OrderingWait
            | Op::AsyncMark
            | Op::AsyncWait
            | Op::PreloadedEntry
            | Op::FallThrough
            | Op::Keep
            | Op::Trap
            | Op::Fence
            | Op::Boundary
            | Op::ScheduleGroup
            | Op::Interleave => Flags::SIDE_EFFECTS,
            Op::Call => Flags::SIDE_EFFECTS | Flags::WRITES_SCC,
            Op::Return => Flags::SIDE_EFFECTS | Flags::BRANCH,
        }
    }

    /// The destination and the source, if this is a copy between registers.
    pub fn as_copy(&self) -> Option<(Reg, Reg)> {
        match (self.op, self.defs[0], self.uses[0]) {
            (Op::Copy, Operand::Reg(to), Operand::Reg(from)) => Some((to, from)),
            _ => None,
        }
    }

    /// The destination and the constant, if this sets one dword to a constant.
    pub fn as_constant(&self) -> Option<(Reg, Operand)> {
        let to = self.defs[0].reg().filter(|_| self.uses[0].is_constant() && !self.is_uninitialised())?;
        (self.is(Inst::move_opcode(to.bank)) && self.form == Form::Native).then_some((to, self.uses[0]))
    }

    /// Whether this is the move that stands for a variable which was never written. It must stay an instruction of its
    /// own, which an annotation can name.
    pub fn is_uninitialised(&self) -> bool {
        self.notes.marks.contains(Marks::UNDEFINED)
    }

    pub fn assembly(&self) -> Option<AssemblyId> {
        match self.uses[1] {
            Operand::Assembly(id) => Some(id),
            _ => None,
        }
    }

    pub fn branch_target(&self) -> Option<BlockId> {
        match self.uses[0] {
            Operand::Block(block) => Some(block),
            _ => None,
        }
    }

    /// The registers that are defs, but for those in lists.
    pub fn def_registers(&self) -> impl Iterator<Item = Reg> {
        self.defs.iter().filter_map(|operand| operand.reg())
    }

    /// The registers that are uses, but for those in lists.
    pub fn use_registers(&self) -> impl Iterator<Item = Reg> {
        self.uses.iter().filter_map(|operand| operand.reg())
    }

    pub fn map_registers(&mut self, mut map: impl FnMut(Reg) -> Reg) {
        let mut rewrite = |operand: &mut Operand| {
            if let Operand::Reg(reg) = operand {
                *reg = map(*reg);
            }
        };
        self.defs.iter_mut().for_each(&mut rewrite);
        self.uses.iter_mut().for_each(rewrite);
    }

    /// Whether the encoding has no field for the old value of the destination, though the result depends on it.
    #[inline(always)]
    pub fn reads_destination(&self) -> bool {
        self.form == Form::Dpp
            || self.flags().contains(Flags::READS_DESTINATION)
            || self.writes_high_half()
            || self.has_status_result()
    }

    /// Whether this is a load with `tfe`, which leaves its other registers alone where it fails.
    pub fn has_status_result(&self) -> bool {
        self.modifiers.offset1 != 0
            && self.opcode().is_some_and(|opcode| matches!(opcode.format(), Format::Mubuf | Format::Mimg))
    }

    /// Whether the instruction is an `s_waitcnt` that limits the pending loads from vector memory.
    pub fn limits_vector_loads(&self, target: &isa::Target) -> bool {
        let generation = target.generation();
        self.is(Opcode::SWaitcnt)
            && WaitCounts::unpack(self.modifiers.immediate, generation).vector_memory
                < WaitCounts::limits(generation).vector_memory
    }

    /// Whether a 16-bit result goes to the high half of its register, and so keeps the low one.
    #[inline(always)]
    fn writes_high_half(&self) -> bool {
        let has_half_result = || self.opcode().is_some_and(|opcode| opcode.halves() & OP_SEL_RESULT != 0);
        self.modifiers.op_sel & OP_SEL_RESULT != 0 && has_half_result()
            || self.modifiers.sdwa.unused == SdwaUnused::Preserve
    }

    /// Finds a source that has its own field in the encoding, and yet must share the result's register. Returns its
    /// index in `uses`, the source and the result.
    ///
    /// A buffer atomic returns the old value in its data register. A matrix instruction could write another register
    /// than its addend's, but only one that accumulates in place runs back to back with the next.
    pub fn explicit_tie(&self) -> Option<(usize, Reg, Reg)> {
        let position = match self.flags() {
            flags if flags.contains(Flags::TIED) => 0,
            flags if flags.intersects(Flags::MATRIX | Flags::WAVE_MATRIX) && !self.reads_destination() => 2,
            _ => return None,
        };
        Some((position, self.uses[position].reg()?, self.defs[0].reg()?))
    }

    /// Whether the defs are only written, or read as well. While a tied use names the old value, they are only written.
    #[inline(always)]
    pub fn write_access(&self) -> Access {
        let modifies = if self.reads_destination() {
            self.uses[Inst::TIED_USES[0]] == Operand::Off
        } else {
            self.explicit_tie().is_some_and(|(_, source, result)| source.first == result.first)
        };
        if modifies { Access::Modify } else { Access::Write }
    }

    pub fn writes_exec(&self) -> bool {
        self.flags().contains(Flags::WRITES_EXEC) || self.defs[0].reg().is_some_and(|reg| reg.overlaps(Reg::exec(2)))
    }

    /// Whether the instruction must stay even if nothing reads what it defines.
    pub fn has_effects(&self) -> bool {
        let effects =
            Flags::STORE | Flags::ATOMIC | Flags::BRANCH | Flags::SIDE_EFFECTS | Flags::WRITES_EXEC | Flags::TO_LDS;
        self.flags().intersects(effects)
            || self.purpose == Purpose::Ordered
            || self.def_registers().any(|reg| !reg.is_virtual())
    }

    /// The ISA's form with no operands, which can be asked what the modifiers imply.
    pub fn physical_modifiers(&self, opcode: Opcode) -> isa::Instruction {
        isa::Instruction { modifiers: self.modifiers, ..isa::Instruction::new(opcode, &[], &[]) }
    }

    /// The ISA's form of a real instruction whose registers are all physical.
    #[inline]
    pub fn physical(&self, opcode: Opcode) -> isa::Instruction {
        let mut physical = isa::Instruction {
            opcode,
            form: self.form,
            defs: std::array::from_fn(|at| self.defs[at].physical()),
            uses: std::array::from_fn(|at| self.uses[at].physical()),
            modifiers: self.modifiers,
        };
        if self.purpose == Purpose::Indexed {
            let first_dword = |operand: Operand| operand.reg().map_or(operand, |reg| reg.part(0, 1).into()).physical();
            (physical.defs[0], physical.uses[0]) = (first_dword(self.defs[0]), first_dword(self.uses[0]));
        }
        physical
    }
}
