//! Function bodies. No use lists are kept: passes collect [`Replacements`] and apply them in one sweep.

use std::fmt;
use std::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, entity_impl};

use super::{Constant, Context, Instruction, Op, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Inst(u32);
entity_impl!(Inst, "inst");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// An instruction's result, an argument or a constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Inst(Inst),
    Argument(usize),
    Constant(Constant),
}

const ARGUMENT_TAG: u32 = 1 << 30;
const CONSTANT_TAG: u32 = 1 << 31;

impl Value {
    pub const FALSE: Value = Value(CONSTANT_TAG | Constant::FALSE.0);
    pub const TRUE: Value = Value(CONSTANT_TAG | Constant::TRUE.0);

    pub fn argument(index: usize) -> Value {
        Value(ARGUMENT_TAG | index as u32)
    }

    #[inline]
    pub fn kind(self) -> ValueKind {
        match self.0 {
            ..ARGUMENT_TAG => ValueKind::Inst(Inst(self.0)),
            ARGUMENT_TAG..CONSTANT_TAG => ValueKind::Argument((self.0 - ARGUMENT_TAG) as usize),
            _ => ValueKind::Constant(Constant(self.0 - CONSTANT_TAG)),
        }
    }

    #[inline]
    pub fn as_inst(self) -> Option<Inst> {
        (self.0 < ARGUMENT_TAG).then_some(Inst(self.0))
    }

    #[inline]
    pub fn as_argument(self) -> Option<usize> {
        if let ValueKind::Argument(index) = self.kind() { Some(index) } else { None }
    }

    #[inline]
    pub fn as_constant(self) -> Option<Constant> {
        self.0.checked_sub(CONSTANT_TAG).map(Constant)
    }
}

impl From<Inst> for Value {
    #[inline]
    fn from(inst: Inst) -> Value {
        Value(inst.0)
    }
}

impl From<Constant> for Value {
    #[inline]
    fn from(constant: Constant) -> Value {
        Value(CONSTANT_TAG | constant.0)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(formatter)
    }
}

/// The name of a value or block, stored in its body. Names need not be unique: the printer makes them so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LocalName(u32);

impl LocalName {
    pub const NONE: LocalName = LocalName(0);
}

#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub ty: Type,
    pub name: LocalName,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// Phis first, a terminator last.
    pub insts: Vec<Inst>,
    pub name: LocalName,
}

/// The arenas keep what has been deleted: only what `layout` reaches is in the function.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub arguments: Vec<Argument>,
    pub insts: PrimaryMap<Inst, Instruction>,
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The blocks in order, the entry first.
    pub layout: Vec<Block>,
    /// Each name, followed by a NUL.
    names: String,
}

impl Index<Inst> for Body {
    type Output = Instruction;

    #[inline]
    fn index(&self, inst: Inst) -> &Instruction {
        &self.insts[inst]
    }
}

impl IndexMut<Inst> for Body {
    #[inline]
    fn index_mut(&mut self, inst: Inst) -> &mut Instruction {
        &mut self.insts[inst]
    }
}

impl Index<Block> for Body {
    type Output = BlockData;

    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Body {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}

impl Body {
    pub fn entry(&self) -> Block {
        self.layout[0]
    }

    #[inline]
    pub fn value_type(&self, context: &Context, value: Value) -> Type {
        match value.kind() {
            ValueKind::Inst(inst) => self[inst].ty,
            ValueKind::Argument(index) => self.arguments[index].ty,
            ValueKind::Constant(constant) => context.constant_data(constant).ty,
        }
    }

    /// The instruction that computes `value`.
    #[inline]
    pub fn definition(&self, value: Value) -> Option<&Instruction> {
        value.as_inst().map(|inst| &self[inst])
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        *self[block].insts.last().expect("a block ends in a terminator")
    }

    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self[self.terminator(block)].blocks
    }

    pub fn phis(&self, block: Block) -> &[Inst] {
        let insts = &self[block].insts;
        &insts[..insts.iter().take_while(|&&inst| self[inst].op == Op::Phi).count()]
    }

    /// Every instruction of the function, in layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        self.layout.iter().flat_map(|&block| self[block].insts.iter().copied())
    }

    pub fn add_name(&mut self, name: &str) -> LocalName {
        if name.is_empty() {
            return LocalName::NONE;
        }
        let start = self.names.len() as u32;
        self.names.push_str(name);
        self.names.push('\0');
        LocalName(start + 1)
    }

    /// Empty for [`LocalName::NONE`].
    pub fn name(&self, name: LocalName) -> &str {
        let Some(start) = name.0.checked_sub(1) else { return "" };
        self.names[start as usize..].split('\0').next().unwrap_or_default()
    }

    /// Makes an empty block at the end of the layout.
    pub fn add_block(&mut self, name: &str) -> Block {
        let name = self.add_name(name);
        let block = self.blocks.push(BlockData { insts: Vec::new(), name });
        self.layout.push(block);
        block
    }

    /// Makes an instruction and lists it at `index` in `block`.
    pub fn insert(&mut self, block: Block, index: usize, mut instruction: Instruction) -> Inst {
        instruction.parent = block;
        let inst = self.insts.push(instruction);
        self[block].insts.insert(index, inst);
        inst
    }

    pub fn append(&mut self, block: Block, instruction: Instruction) -> Inst {
        self.insert(block, self[block].insts.len(), instruction)
    }

    pub fn insert_before_terminator(&mut self, block: Block, instruction: Instruction) -> Inst {
        self.insert(block, self[block].insts.len() - 1, instruction)
    }

    /// Makes the phis of `block` name `new` wherever they name `old`.
    pub fn rename_predecessor(&mut self, block: Block, old: Block, new: Block) {
        for index in 0..self.phis(block).len() {
            let phi = self[block].insts[index];
            self[phi].blocks.iter_mut().filter(|incoming| **incoming == old).for_each(|incoming| *incoming = new);
        }
    }

    /// Rewrites every operand of every instruction in the function.
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        for &block in &self.layout {
            for &inst in &self.blocks[block].insts {
                self.insts[inst].operands.iter_mut().for_each(|operand| *operand = map(*operand));
            }
        }
    }
}

/// A batch of "replace all uses of this instruction by that value". Chains are followed.
#[derive(Default)]
pub struct Replacements {
    by_inst: Vec<Option<Value>>,
}

impl Replacements {
    pub fn is_empty(&self) -> bool {
        self.by_inst.is_empty()
    }

    pub fn insert(&mut self, old: Inst, new: Value) {
        let new = self.resolve(new);
        if new == old.into() {
            return;
        }
        if self.by_inst.len() <= old.0 as usize {
            self.by_inst.resize(old.0 as usize + 1, None);
        }
        self.by_inst[old.0 as usize] = Some(new);
    }

    #[inline]
    fn step(&self, value: Value) -> Option<Value> {
        self.by_inst.get(value.0 as usize).copied().flatten()
    }

    /// What `value` will be once the batch is applied.
    #[inline]
    pub fn resolve(&mut self, mut value: Value) -> Value {
        let mut end = value;
        while let Some(next) = self.step(end) {
            end = next;
        }
        while let Some(next) = self.step(value) {
            self.by_inst[value.0 as usize] = Some(end);
            value = next;
        }
        end
    }

    /// Rewrites the uses and takes the replaced instructions out of their blocks.
    pub fn apply(mut self, body: &mut Body) {
        if self.is_empty() {
            return;
        }
        for &block in &body.layout {
            body.blocks[block].insts.retain(|&inst| self.step(inst.into()).is_none());
        }
        body.map_operands(|value| self.resolve(value));
    }
}
