//! Function bodies. No use lists are kept: passes collect [`Replacements`] and apply them in one sweep.

use std::ops::{Index, IndexMut};

use cranelift_entity::PrimaryMap;

use super::{Block, Context, DebugRecord, Inst, Instruction, LocalName, Op, Type, Value, ValueKind};

#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub ty: Type,
    pub name: LocalName,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// The instructions in order: phis first, and a terminator last.
    pub insts: Vec<Inst>,
    pub name: LocalName,
}

/// A function's blocks and instructions. The arenas keep what has been deleted: only what `layout` reaches is part of
/// the function.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub arguments: Vec<Argument>,
    pub insts: PrimaryMap<Inst, Instruction>,
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The blocks in order, the entry first.
    pub layout: Vec<Block>,
    pub debug_records: Vec<DebugRecord>,
    /// The text of every [`LocalName`], each followed by a NUL. A name's number is its offset plus one.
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

    /// The phis at the start of a block.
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

    /// The text of a name, which is empty for [`LocalName::NONE`].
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

    /// Creates an instruction and puts it at `index` in `block`.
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
        debug_assert!(self[self.terminator(block)].op.is_terminator(), "the block must have its terminator");
        self.insert(block, self[block].insts.len() - 1, instruction)
    }

    /// Makes the phis of `block` name `new` wherever they name `old`.
    pub fn rename_predecessor(&mut self, block: Block, old: Block, new: Block) {
        for index in 0..self.phis(block).len() {
            let phi = self[block].insts[index];
            for incoming in self[phi].blocks.iter_mut().filter(|incoming| **incoming == old) {
                *incoming = new;
            }
        }
    }

    /// Rewrites every operand of every instruction and debug record in the function.
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        for &block in &self.layout {
            for &inst in &self.blocks[block].insts {
                for operand in &mut self.insts[inst].operands {
                    *operand = map(*operand);
                }
            }
        }
        for record in &mut self.debug_records {
            record.operand = record.operand.map(&mut map);
        }
    }

    /// Marks as optimised out the variables whose record has an operand that `is_stale` picks. A pass calls this for a
    /// value that it gives another meaning, and for memory that it no longer keeps up to date.
    pub fn forget_debug_operands(&mut self, is_stale: impl Fn(&Body, Value) -> bool) {
        let mut records = std::mem::take(&mut self.debug_records);
        for record in &mut records {
            record.operand.take_if(|operand| is_stale(self, *operand));
        }
        self.debug_records = records;
    }
}

/// A batch of replace-all-uses-with edits. If a replacement is itself replaced, the chain is followed.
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
    fn replacement_of(&self, value: Value) -> Option<Value> {
        // The tag bits of an argument or a constant put it beyond the end of the table.
        self.by_inst.get(value.0 as usize).copied().flatten()
    }

    /// What `value` will be once the batch is applied.
    #[inline]
    pub fn resolve(&mut self, mut value: Value) -> Value {
        let mut end = value;
        while let Some(next) = self.replacement_of(end) {
            end = next;
        }
        // Path compression keeps later lookups short.
        while let Some(next) = self.replacement_of(value) {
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
            body.blocks[block].insts.retain(|&inst| self.replacement_of(inst.into()).is_none());
        }
        body.map_operands(|value| self.resolve(value));
    }
}
