//! Function bodies: blocks, the numbering of values, names and attachments.

use rustc_hash::FxHashMap;

use super::constants::ValueEntry;
use super::stream::{Cursor, Entry, RawBlock, Record};
use super::{Reader, block, damaged, lookup, text};
use crate::Result;
use crate::debug_records::{WrittenKind, WrittenOperand, WrittenRecord, add_records};
use crate::ir::{
    Argument, Attachments, Block, Body, GlobalId, Inst, Instruction, LocalName, Op, Symbol, Type, Value, ValueKind,
};

// These are the codes of the records in a function block that are not instructions.
const DECLARE_BLOCKS: u64 = 1;
const SAME_LOCATION: u64 = 33;
const LOCATION: u64 = 35;
const OPERAND_BUNDLE: u64 = 55;
const DEBUG_VALUE: u64 = 61;
const DEBUG_DECLARE: u64 = 62;
const DEBUG_ASSIGN: u64 = 63;
/// A `#dbg_value` whose value is given as an instruction's operand is, and not as metadata.
const SIMPLE_DEBUG_VALUE: u64 = 64;
/// The codes of the records that list the users of block addresses, and of the debug records that are dropped.
const IGNORED: [u64; 3] = [60, 65, 66];

pub(super) struct BodyReader<'r, 'a> {
    pub(super) reader: &'r mut Reader<'a>,
    pub(super) body: Body,
    function: GlobalId,
    /// The index of the block that is being filled.
    current_block: u64,
    /// Values used before their definition, each with its slot in the arena.
    forward_references: FxHashMap<u64, Inst>,
    /// The function's instructions in file order, by which attachments refer to them. A dropped one is `None`.
    insts: Vec<Option<Inst>>,
    /// The last debug location, which a `SAME_LOCATION` record repeats.
    location: Attachments,
    /// The tags and operands of the next call's bundles.
    pub(super) bundles: Vec<(Symbol, Vec<Value>)>,
    /// The terminator that the `invoke` or `callbr` which has just been read ends in.
    pub(super) pending_terminator: Option<Instruction>,
    /// The debug records so far. A local operand is a value's number.
    pub(super) debug_records: Vec<WrittenRecord<u64>>,
}

impl<'a> Reader<'a> {
    pub(super) fn read_body(&mut self, function: GlobalId, block: RawBlock<'a>) -> Result<Body> {
        let value_count = self.values.len();
        let metadata_count = self.metadata.len();
        let mut body = Body::default();
        for (index, &ty) in self.module.declarations.signature(function).parameters.iter().enumerate() {
            body.arguments.push(Argument { ty, name: LocalName::NONE });
            self.values.push(ValueEntry::Ready(Value::argument(index), 0));
        }
        let cursor = Cursor::new(block, &self.info);
        let (forward_references, insts, location, bundles, pending_terminator, debug_records) = Default::default();
        let body = BodyReader {
            reader: self,
            body,
            function,
            current_block: 0,
            forward_references,
            insts,
            location,
            bundles,
            pending_terminator,
            debug_records,
        }
        .read(cursor);
        self.values.truncate(value_count);
        self.metadata.truncate(metadata_count);
        body
    }
}

impl<'a> BodyReader<'_, 'a> {
    fn read(mut self, mut cursor: Cursor<'a>) -> Result<Body> {
        loop {
            match cursor.next()? {
                Entry::Block(inner) => self.inner_block(inner)?,
                Entry::Record(_) => self.record(&cursor.record, cursor.remaining_bits())?,
                Entry::End => break,
            }
        }
        let is_complete = self.forward_references.is_empty()
            && self.current_block > 0
            && self.current_block == self.body.layout.len() as u64;
        if !is_complete {
            return damaged("a function is incomplete");
        }
        let mut values = FxHashMap::default();
        for operand in self.debug_records.iter().flat_map(|record| &record.operands) {
            if let WrittenOperand::Local(number) = *operand {
                values.insert(number, self.reader.debug_value(number));
            }
        }
        add_records(&self.reader.module.declarations, &mut self.body, &self.debug_records, |number| values[&number]);
        Ok(self.body)
    }

    fn inner_block(&mut self, inner: RawBlock<'a>) -> Result<()> {
        let mut cursor = Cursor::new(inner, &self.reader.info);
        let read: fn(&mut Self, &Record<'_>) -> Result<()> = match inner.id {
            block::CONSTANTS => return self.reader.index_constants(cursor),
            block::METADATA => return self.reader.index_metadata(cursor),
            block::VALUE_NAMES => Self::name,
            block::ATTACHMENTS => Self::attach,
            _ => return Ok(()),
        };
        while let Some(record) = cursor.next_record()? {
            read(self, record)?;
        }
        Ok(())
    }

    fn record(&mut self, record: &Record<'_>, remaining_bits: u64) -> Result<()> {
        match record.code {
            // A block needs a terminator, which takes at least four bits.
            DECLARE_BLOCKS if record.get(0) > remaining_bits / 4 || !self.body.layout.is_empty() => {
                return damaged("a function's count of blocks is wrong");
            }
            DECLARE_BLOCKS => {
                for _ in 0..record.get(0) {
                    self.body.add_block("");
                }
            }
            LOCATION | SAME_LOCATION => {
                if record.code == LOCATION {
                    let node = self.reader.location(record)?;
                    self.location = self.reader.module.declarations.attachment_list(&[(Symbol::DBG, node)]);
                }
                match (self.insts.last(), self.debug_records.last_mut()) {
                    (Some(&Some(inst)), _) => self.body[inst].metadata = self.location,
                    // The dropped instruction was a call of `llvm.dbg.*`.
                    (Some(None), Some(call)) if call.location.is_none() => {
                        call.location = self.reader.module.declarations.attachment(self.location, Symbol::DBG);
                    }
                    _ => {}
                }
            }
            OPERAND_BUNDLE => self.bundle(record)?,
            DEBUG_VALUE | SIMPLE_DEBUG_VALUE => self.debug_record(WrittenKind::Value, record)?,
            DEBUG_DECLARE => self.debug_record(WrittenKind::Declare, record)?,
            DEBUG_ASSIGN => self.debug_record(WrittenKind::Assign, record)?,
            code if IGNORED.contains(&code) => {}
            _ => {
                let inst = self.instruction(record)?.map(|instruction| self.define(instruction)).transpose()?;
                self.insts.push(inst);
                if let Some(branch) = self.pending_terminator.take() {
                    self.define(branch)?;
                }
            }
        }
        Ok(())
    }

    /// Reads a debug record: the location, the variable, the expression, the value, and what an assignment adds.
    fn debug_record(&mut self, kind: WrittenKind, record: &Record<'_>) -> Result<()> {
        let value = match record.code {
            SIMPLE_DEBUG_VALUE => WrittenOperand::Local(self.reader.value_count().wrapping_sub(record.get(3))),
            _ => self.reader.debug_operand(record.get(3))?,
        };
        let mut operands = vec![value];
        let others: &[usize] = if kind == WrittenKind::Assign { &[1, 2, 4, 6, 5] } else { &[1, 2] };
        for &index in others {
            operands.push(self.reader.debug_operand(record.get(index))?);
        }
        let location = Some(self.reader.node(record.get(0))?);
        self.debug_records.push(WrittenRecord { kind, operands, location });
        Ok(())
    }

    /// Appends an instruction to the current block, and gives its result the next value number.
    fn define(&mut self, mut instruction: Instruction) -> Result<Inst> {
        let block = self.block(self.current_block)?;
        instruction.parent = block;
        self.current_block += u64::from(instruction.op.is_terminator());
        let has_value = instruction.ty != Type::VOID;
        let placeholder = if has_value { self.forward_references.remove(&self.reader.value_count()) } else { None };
        let inst = match placeholder {
            Some(inst) if self.body[inst].ty != instruction.ty => return damaged("a value is used with another type"),
            Some(inst) => {
                self.body[inst] = instruction;
                inst
            }
            None => self.body.insts.push(instruction),
        };
        if has_value {
            self.reader.values.push(ValueEntry::Ready(inst.into(), 0));
        }
        self.body[block].insts.push(inst);
        Ok(inst)
    }

    /// Appends an instruction that has no record, and so no value number, to the current block.
    pub(super) fn add_implied(&mut self, instruction: Instruction) -> Result<Value> {
        let parent = self.block(self.current_block)?;
        let inst = self.body.insts.push(Instruction { parent, ..instruction });
        self.body[parent].insts.push(inst);
        Ok(inst.into())
    }

    pub(super) fn block(&self, index: u64) -> Result<Block> {
        lookup(&self.body.layout, index, "block").copied()
    }

    /// The value with this number. If it is not defined yet, it gets a placeholder of type `ty`.
    pub(super) fn value(&mut self, number: u64, ty: Type) -> Result<Value> {
        if number < self.reader.value_count() {
            return self.reader.value(number);
        }
        // The operation does not matter, because the definition overwrites the instruction.
        let placeholder = || self.body.insts.push(Instruction::new(Op::Freeze, ty, &[]));
        Ok((*self.forward_references.entry(number).or_insert_with(placeholder)).into())
    }

    fn name(&mut self, record: &Record<'_>) -> Result<()> {
        const VALUE_NAME: u64 = 1;
        const BLOCK_NAME: u64 = 2;
        let name = self.body.add_name(&text(record.operands_from(1)));
        match record.code {
            VALUE_NAME => match self.reader.value(record.get(0))?.kind() {
                ValueKind::Inst(inst) => self.body[inst].name = name,
                ValueKind::Argument(index) => self.body.arguments[index].name = name,
                ValueKind::Constant(_) => {}
            },
            BLOCK_NAME => {
                let block = self.block(record.get(0))?;
                self.body[block].name = name;
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads an attachment record: pairs of a kind and a node. An instruction's record starts with its index, and so
    /// has an odd length; the function's own does not.
    fn attach(&mut self, record: &Record<'_>) -> Result<()> {
        let is_of_instruction = record.operands.len() % 2 == 1;
        let attachments = self.reader.attachments(record.operands_from(is_of_instruction.into()))?;
        let module = &mut self.reader.module.declarations;
        let list = if is_of_instruction {
            let Some(inst) = *lookup(&self.insts, record.get(0), "instruction")? else { return Ok(()) };
            &mut self.body[inst].metadata
        } else {
            &mut module.globals[self.function].metadata
        };
        let location = module.context.attachment(*list, Symbol::DBG).map(|node| (Symbol::DBG, node));
        *list = module.context.attachment_list(&[location.as_slice(), &attachments].concat());
        Ok(())
    }
}
