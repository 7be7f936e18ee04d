//! Machine instructions: the ISA's own, and a few that stand for sequences or for the ABI.

use wavesmith_frontend::ir::{GlobalId, Metadata};
use wavesmith_isa::{self as isa, Flags, Form, Format, InlineConstant, Modifiers, Opcode};

use super::{AssemblyId, BlockId, ListId, MemoryFacts, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Real(Opcode),
    /// Of any width, within a bank or from scalar to vector.
    Copy,
    /// Starts a live range whose content nothing depends on.
    Undefine,
    /// Defines the list of registers that hold something when the function starts.
    Entry,
    /// Defines a list of results; uses the callee's address and a list of arguments.
    Call,
    /// Uses the list of results; or, as a tail call, a list of arguments and the callee's address.
    Return,
    /// A trap whose handler needs the queue's address, which it uses. That goes over the scratch resource, so no spill
    /// may come between the copy and the trap.
    Trap,
    /// The address of a symbol, relative to the program counter. Clobbers SCC.
    Address,
    /// As `Address`, of the symbol's entry in the global offset table.
    TableAddress,
    /// A wait that memory order asks for, which goes if nothing is outstanding. Its immediate holds [`Accesses`](super::Accesses).
    OrderingWait,
    /// Closes a batch of asynchronous loads into LDS.
    AsyncMark,
    /// Waits for all such batches but the last few, whose number is its immediate.
    AsyncWait,
    /// Where a kernel starts if the hardware has preloaded its arguments.
    PreloadedEntry,
    /// Keeps a register from being overwritten before this point.
    Keep,
    /// No instruction is moved across it.
    Boundary,
    /// Defines a list of outputs and a list of what it writes early; uses a list of inputs, and its statement.
    InlineAssembly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Default)]
pub enum Operand {
    #[default]
    Off,
    Reg(Reg),
    Inline(InlineConstant),
    Literal(u32),
    Block(BlockId),
    List(ListId),
    Symbol(GlobalId),
    Assembly(AssemblyId),
}

impl Operand {
    pub fn integer(value: i32) -> Operand {
        isa::Operand::integer(value).into()
    }

    pub fn reg(self) -> Option<Reg> {
        match self {
            Operand::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    #[inline(always)]
    fn physical(self) -> isa::Operand {
        match self {
            Operand::Reg(reg) => isa::Operand::Register(reg.register()),
            Operand::Inline(constant) => isa::Operand::Inline(constant),
            Operand::Literal(bits) => isa::Operand::Literal(bits),
            Operand::Off | Operand::Block(_) | Operand::List(_) | Operand::Symbol(_) | Operand::Assembly(_) => {
                isa::Operand::Off
            }
        }
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Operand {
        Operand::Reg(reg)
    }
}

impl From<isa::Operand> for Operand {
    fn from(operand: isa::Operand) -> Operand {
        match operand {
            isa::Operand::Off => Operand::Off,
            isa::Operand::Register(register) => Operand::Reg(Reg::fixed(register)),
            isa::Operand::Inline(constant) => Operand::Inline(constant),
            isa::Operand::Literal(bits) => Operand::Literal(bits),
        }
    }
}

/// How an instruction touches a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Written before all the sources have been read.
    WriteEarly,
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
    /// A volatile or atomic load, or a read whose place in the program matters: never dropped or merged.
    Ordered,
    /// Sets SCC for the instructions that follow; other writers of SCC only clobber it.
    Condition,
    /// A load into LDS that only [`Op::AsyncWait`] waits for.
    Asynchronous,
    /// Turns on every lane that a region started with, whichever are on now.
    Rejoin,
    Spill,
    Reload,
    /// Issued as one with the next instruction.
    Paired,
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub form: Form,
    pub purpose: Purpose,
    pub defs: [Operand; 2],
    pub uses: [Operand; 5],
    pub modifiers: Modifiers,
    pub memory: MemoryFacts,
    /// Its debug location. With the empty tuple it counts as part of the instruction before.
    pub location: Metadata,
}

impl From<isa::Instruction> for Inst {
    fn from(isa::Instruction { opcode, form, defs, uses, modifiers }: isa::Instruction) -> Inst {
        Inst {
            op: Op::Real(opcode),
            form,
            purpose: Purpose::Plain,
            defs: defs.map(Into::into),
            uses: uses.map(Into::into),
            modifiers,
            memory: MemoryFacts::default(),
            location: Metadata::EMPTY_TUPLE,
        }
    }
}

impl Inst {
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
            location: Metadata::EMPTY_TUPLE,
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

    pub fn copy(to: Reg, from: Reg) -> Inst {
        Inst::pseudo(Op::Copy, &[to.into()], &[from.into()])
    }

    pub fn immediate(opcode: Opcode, immediate: u16) -> Inst {
        let mut inst = Inst::new(opcode, &[], &[]);
        inst.modifiers.immediate = immediate;
        inst
    }

    pub fn branch(opcode: Opcode, target: BlockId) -> Inst {
        Inst::new(opcode, &[], &[Operand::Block(target)])
    }

    /// Sets one dword. An AGPR takes only inline constants.
    pub fn constant(to: Reg, bits: u32, target: &isa::Target) -> Inst {
        let opcode = [Opcode::SMovB32, Opcode::VMovB32, Opcode::VAccvgprWriteB32][to.bank as usize];
        let source = target.inline_constant(bits.into(), isa::ValueType::B32);
        Inst::new(opcode, &[to.into()], &[source.map_or(Operand::Literal(bits), Operand::from)])
    }

    pub fn with_offset(mut self, offset: i32) -> Inst {
        self.modifiers.offset = offset;
        self
    }

    pub fn with_purpose(self, purpose: Purpose) -> Inst {
        Inst { purpose, ..self }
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
            Op::Entry
            | Op::OrderingWait
            | Op::AsyncMark
            | Op::AsyncWait
            | Op::PreloadedEntry
            | Op::Keep
            | Op::Trap
            | Op::Boundary => Flags::SIDE_EFFECTS,
            Op::Call => Flags::SIDE_EFFECTS | Flags::WRITES_SCC,
            Op::Return => Flags::SIDE_EFFECTS | Flags::BRANCH,
        }
    }

    /// The destination and the source of a copy.
    pub fn as_copy(&self) -> Option<(Reg, Reg)> {
        match (self.op, self.defs[0], self.uses[0]) {
            (Op::Copy, Operand::Reg(to), Operand::Reg(from)) => Some((to, from)),
            _ => None,
        }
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

    pub fn def_registers(&self) -> impl Iterator<Item = Reg> {
        self.defs.iter().filter_map(|operand| operand.reg())
    }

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

    /// Whether the defs are only written, or read as well.
    #[inline(always)]
    pub fn write_access(&self) -> Access {
        let flags = self.opcode().map_or(Flags::empty(), |opcode| opcode.info().flags);
        if flags.intersects(Flags::READS_DESTINATION | Flags::TIED)
            || self.form == Form::Dpp
            || flags.intersects(Flags::MATRIX | Flags::WAVE_MATRIX) && self.defs[0] == self.uses[2]
        {
            Access::Modify
        } else {
            Access::Write
        }
    }

    pub fn writes_exec(&self) -> bool {
        self.flags().contains(Flags::WRITES_EXEC) || self.defs[0].reg().is_some_and(|reg| reg.overlaps(Reg::exec(2)))
    }

    /// Whether it must stay even if nothing reads what it defines.
    pub fn has_effects(&self) -> bool {
        let effects =
            Flags::STORE | Flags::ATOMIC | Flags::BRANCH | Flags::SIDE_EFFECTS | Flags::WRITES_EXEC | Flags::TO_LDS;
        self.flags().intersects(effects)
            || self.purpose == Purpose::Ordered
            || self.def_registers().any(|reg| !reg.is_virtual())
    }

    /// The ISA's form with no operands, to ask what the modifiers imply.
    pub fn physical_modifiers(&self, opcode: Opcode) -> isa::Instruction {
        isa::Instruction { modifiers: self.modifiers, ..isa::Instruction::new(opcode, &[], &[]) }
    }

    /// The ISA's form of a real instruction whose registers are all physical.
    #[inline]
    pub fn physical(&self, opcode: Opcode) -> isa::Instruction {
        isa::Instruction {
            opcode,
            form: self.form,
            defs: std::array::from_fn(|at| self.defs[at].physical()),
            uses: std::array::from_fn(|at| self.uses[at].physical()),
            modifiers: self.modifiers,
        }
    }
}
