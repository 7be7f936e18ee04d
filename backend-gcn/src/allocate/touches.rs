//! The reads and writes of one bank's registers, as a flat list, which is far quicker to go over than the instructions.

use wavesmith_isa::{Features, Opcode};

use crate::mir::{Access, Bank, Function, Inst, Op, Operand, Reg};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    /// Before all the sources have been read.
    WriteEarly,
    /// A write whose source is the touch before.
    Copy,
    Undefine,
}

#[derive(Clone, Copy)]
pub struct Touch {
    /// Where its instruction reads: twice that one's number in the function. A late read is one position further.
    pub position: u32,
    first: u32,
    dwords: u8,
    pub kind: Kind,
}

impl Touch {
    pub fn units(self) -> std::ops::Range<u32> {
        self.first..self.first + u32::from(self.dwords)
    }
}

pub struct Copy {
    pub to: Reg,
    pub from: Reg,
    pub loop_depth: u32,
}

pub struct Touches {
    pub bank: Bank,
    /// In order, each instruction's reads before its writes.
    all: Vec<Touch>,
    /// For each block and then for the end of the function, the first touch and the first position.
    starts: Vec<(usize, u32)>,
    /// Those within the bank.
    pub copies: Vec<Copy>,
    /// Results and sources whose instruction has a shorter form if they share a register.
    pub wishes: Vec<(Reg, Reg)>,
    /// The position of each call, ascending.
    pub calls: Vec<u32>,
    /// The position of each instruction that writes inactive lanes of the bank, ascending.
    pub every_lane_writes: Vec<u32>,
}

impl Touches {
    pub fn of(function: &Function, bank: Bank) -> Touches {
        let mut touches = Touches {
            bank,
            all: Vec::with_capacity(2 * function.size()),
            starts: Vec::with_capacity(function.blocks.len() + 1),
            copies: Vec::new(),
            wishes: Vec::new(),
            calls: Vec::new(),
            every_lane_writes: Vec::new(),
        };
        let mut position = 0;
        for block in function.blocks.values() {
            touches.starts.push((touches.all.len(), position));
            for inst in &block.insts {
                touches.add(function, inst, position, block.loop_depth);
                position += 2;
            }
        }
        touches.starts.push((touches.all.len(), position));
        touches
    }

    #[inline]
    fn add(&mut self, function: &Function, inst: &Inst, position: u32, loop_depth: u32) {
        let bank = self.bank;
        let mut touch = |reg: Reg, kind, position| {
            if reg.bank == bank && reg.is_allocatable() {
                self.all.push(Touch { position, first: reg.first, dwords: reg.dwords, kind });
            }
        };
        let write = match (inst.op, inst.defs[0], inst.uses[0]) {
            (Op::Copy, Operand::Reg(to), Operand::Reg(from)) if to.bank == bank && from.bank == bank => {
                self.copies.push(Copy { to, from, loop_depth });
                if from.is_allocatable() { Kind::Copy } else { Kind::Write }
            }
            (Op::Real(Opcode::VFmaF32), Operand::Reg(to), _)
                if bank == Bank::Vector && function.target.has(Features::DUAL_ISSUE) =>
            {
                let addend =
                    inst.uses[2].reg().filter(|from| from.bank == bank && from.is_virtual() && inst.modifiers.neg == 0);
                self.wishes.extend(addend.filter(|_| to.is_virtual()).map(|from| (to, from)));
                Kind::Write
            }
            (Op::Undefine, ..) => Kind::Undefine,
            (Op::Call, ..) => {
                self.calls.push(position);
                Kind::Write
            }
            _ => Kind::Write,
        };
        // A result that is also read cannot be written early, so the other sources are read late instead.
        let reads_late = inst.write_access() == Access::Modify && function.is_early_clobber(inst);
        function.visit_reads(inst, |reg| {
            touch(reg, Kind::Read, position + u32::from(reads_late && inst.defs[0] != reg.into()))
        });
        function.visit_writes(inst, |reg, access| {
            touch(reg, if access == Access::WriteEarly { Kind::WriteEarly } else { write }, position)
        });
        if bank != Bank::Scalar {
            function.visit_every_lane_writes(inst, bank, |_| self.every_lane_writes.push(position));
        }
    }

    /// The first position of the block with this number. The number after the last block's gives the function's end.
    pub fn start_of(&self, block: usize) -> u32 {
        self.starts[block].1
    }

    /// One past the last position.
    pub fn end(&self) -> u32 {
        self.starts[self.starts.len() - 1].1
    }

    /// Each block's number, its touches and the position at which it ends.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = (u32, &[Touch], u32)> {
        let blocks = self.starts.windows(2).enumerate();
        blocks.map(|(number, ends)| (number as u32, &self.all[ends[0].0..ends[1].0], ends[1].1))
    }
}
