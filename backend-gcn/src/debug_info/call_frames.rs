//! Call frame information: where a function's frame is, and where its caller's registers are.
//!
//! The canonical frame address (CFA) is the stack pointer at the entry, in the wave's view of scratch. A saved register
//! is described by its slot from the entry block's first write to it, or from that block's end, up to its last write
//! before a return. This holds in whatever order later passes have left the prologue and the epilogue.

use std::ops::Range;

use gimli::write::{CallFrameInstruction as Rule, CommonInformationEntry};
use rustc_hash::FxHashMap;
use wavesmith_isa::dwarf::{self, AddressSpace};
use wavesmith_isa::{Opcode, Register, Target};
use wavesmith_mc::object::DWARF_ENCODING;

use super::code::{PlacedCode, Step};
use super::expression::{Expression, Extension, register_number};
use super::locations::LocationList;
use crate::abi::{Clobbers, FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER};
use crate::clobbers::clobbers_of;
use crate::load_store::stack_scale;
use crate::mir::{Bank, BlockId, Function, Inst, Operand, Reg, SavedLanes};

const CALL_BYTES: u32 = 4;
const PC: gimli::Register = gimli::Register(dwarf::PC);

pub struct CallFrame {
    /// The rules at the entry, which other functions may share.
    pub common: CommonInformationEntry,
    /// The further rules, each with the offset in the code from which it holds.
    pub rules: Vec<(u32, Rule)>,
    /// The start of the frame, in a lane's view of scratch.
    pub base: LocationList,
}

/// The rules that hold at the entry of a function with these clobbers. A register without a rule keeps its value.
/// Callers count on that even of caller-saved registers, so the calling convention alone would say too little.
fn common_entry(target: &Target, clobbers: Clobbers) -> CommonInformationEntry {
    let factor = dwarf::ALIGNMENT_FACTOR;
    let mut entry = CommonInformationEntry::new(DWARF_ENCODING, factor, factor as i8, PC);
    let counts = [Register::SGPR_END.into(), target.processor.vgprs, target.processor.agprs];
    for (bank, count) in Bank::ALL.into_iter().zip(counts) {
        for reg in (0..count).map(|number| Reg::physical(bank, number, 1)).filter(|reg| clobbers.contains(reg.first)) {
            entry.add_instruction(Rule::Undefined(register_number(reg, target.wave_size())));
        }
    }
    entry
}

/// Where a register is kept while the function changes it.
#[derive(Clone, Copy)]
enum Slot {
    Lane { vgpr: Reg, lane: u32 },
    Frame { offset: u32, lanes: SavedLanes },
}

/// Describes a function's frame. Returns `None` if its prologue was read as machine IR, and so is not known.
pub fn describe(code: &PlacedCode) -> Option<CallFrame> {
    let function = code.function;
    let target = &function.target;
    if function.is_entry_function() {
        let start = |space| Expression::default().constant(0).in_space(space);
        let rules = vec![(0, Rule::CfaExpression(start(AddressSpace::PrivateWave).into())), (0, Rule::Undefined(PC))];
        return Some(CallFrame {
            common: common_entry(target, Clobbers::NONE),
            rules,
            base: vec![(0..code.size, start(AddressSpace::PrivateLane))],
        });
    }
    let in_lanes = function.frame.saved_sgprs.iter().map(|&(sgpr, vgpr, lane)| (sgpr, Slot::Lane { vgpr, lane }));
    let in_frame = function.frame.saved_vector_registers.as_ref()?.iter();
    let slots = in_lanes.chain(in_frame.map(|&(reg, offset, lanes)| (reg, Slot::Frame { offset, lanes }))).collect();
    // Each instruction that turns on other lanes has one that turns them off again.
    let exec_writes = || function.insts_with_assembly().filter(|inst| inst.writes_exec());
    let never_narrows =
        exec_writes().count() == 2 * exec_writes().filter(|inst| turns_on_other_lanes(function, inst)).count();
    let keeps_exec = never_narrows && !function.frame.has_calls;
    let mut writer =
        RuleWriter { function, slots, keeps_exec, saved: FxHashMap::default(), rules: Vec::new(), bases: Vec::new() };
    writer.set_base(0, STACK_POINTER);
    writer.describe_return_address(0);
    for block in function.blocks.keys() {
        writer.describe_block(block, code.steps_of(block), code.size);
    }
    let RuleWriter { mut rules, bases, .. } = writer;
    rules.sort_by_key(|&(offset, _)| offset);
    rules.retain(|&(offset, _)| offset < code.size);
    let ends = bases.iter().skip(1).map(|&(offset, _)| offset).chain([code.size]);
    let base = bases.iter().zip(ends).filter(|&(&(start, _), end)| start < end);
    let base = base.map(|(&(start, reg), end)| (start..end, frame_start(reg, AddressSpace::PrivateLane, target)));
    Some(CallFrame { common: common_entry(target, clobbers_of(function)), rules, base: base.collect() })
}

fn turns_on_other_lanes(function: &Function, inst: &Inst) -> bool {
    let masks = function.masks();
    (inst.is(masks.or_save_exec) || inst.is(masks.xor_save_exec)) && inst.uses[0] == Operand::integer(-1)
}

/// The location that the stack pointer or the frame pointer points to, in either view of scratch.
fn frame_start(pointer: Reg, space: AddressSpace, target: &Target) -> Expression {
    let value = Expression::default().register_in_lane(pointer, target.wave_size()).read(4);
    let shift = target.wave_size().ilog2().into();
    let address = match (space, stack_scale(target)) {
        (AddressSpace::PrivateWave, 1) => value.constant(shift).op(gimli::DW_OP_shl),
        (AddressSpace::PrivateLane, 2..) => value.constant(shift).op(gimli::DW_OP_shr),
        _ => value,
    };
    address.in_space(space)
}

struct RuleWriter<'a> {
    function: &'a Function,
    slots: Vec<(Reg, Slot)>,
    /// Whether the lanes that are on are always those of the entry, also while the function is seen as a caller.
    keeps_exec: bool,
    /// The registers that are described by their slots at present.
    saved: FxHashMap<Reg, Slot>,
    rules: Vec<(u32, Rule)>,
    /// The offsets from which each register points to the frame.
    bases: Vec<(u32, Reg)>,
}

impl RuleWriter<'_> {
    fn describe_block(&mut self, block: BlockId, steps: &[Step], code_size: u32) {
        let Some(last) = steps.last() else { return };
        self.describe_exec(steps);
        let is_entry = block.as_u32() == 0;
        let returns = steps.iter().any(|step| step.insts[0].is(Opcode::SSetpcB64));
        if !is_entry && !returns {
            return;
        }
        let writes = self.first_and_last_writes(steps);
        // A register that the block leaves alone is saved by its branches, which come after the prologue.
        let branch = steps.iter().find(|step| step.insts[0].branch_target().is_some());
        let unwritten = branch.map_or(last.bytes.end, |step| step.bytes.start)..last.bytes.start;
        // Each event is an offset, a register, and its slot if it is saved from there on.
        let mut events = Vec::new();
        for &(reg, slot) in &self.slots {
            let Range { start: first_write, end: last_write } = writes.get(&reg.first).unwrap_or(&unwritten).clone();
            events.extend(is_entry.then_some((first_write, reg, Some(slot))));
            events.extend(returns.then_some((last_write, reg, None)));
            events.extend((returns && last.bytes.end < code_size).then_some((last.bytes.end, reg, Some(slot))));
        }
        events.sort_by_key(|&(offset, ..)| offset);
        for (offset, reg, slot) in events {
            self.describe_register(offset, reg, slot);
        }
    }

    /// For each unit that the steps write, the offsets after the first write and after the last.
    fn first_and_last_writes(&self, steps: &[Step]) -> FxHashMap<u32, Range<u32>> {
        let mut writes = FxHashMap::default();
        for (inst, end) in steps.iter().flat_map(|step| step.insts.iter().map(|inst| (inst, step.bytes.end))) {
            self.function.visit_writes(inst, |reg, _| {
                for unit in reg.units() {
                    // A callee sees its caller within the call, by when that has overwritten the return address.
                    let start = if inst.is(Opcode::SSwappcB64) { end - CALL_BYTES } else { end };
                    writes.entry(unit).or_insert(start..end).end = end;
                }
            });
        }
        writes
    }

    /// `exec` is not saved, so a caller is seen with the lanes that are on in its callee. That is no longer a subset of
    /// its own while the callee turns on other lanes.
    fn describe_exec(&mut self, steps: &[Step]) {
        let exec = gimli::Register(dwarf::exec_number(self.function.target.wave_size()));
        let mut is_widened = false;
        for step in steps.iter().filter(|step| step.insts[0].writes_exec()) {
            let widens = turns_on_other_lanes(self.function, &step.insts[0]);
            if std::mem::replace(&mut is_widened, widens) != widens {
                self.rules.push((step.bytes.end, if widens { Rule::Undefined(exec) } else { Rule::SameValue(exec) }));
            }
        }
    }

    fn describe_register(&mut self, offset: u32, reg: Reg, slot: Option<Slot>) {
        let wave_size = self.function.target.wave_size();
        let number = register_number(reg, wave_size);
        match slot {
            Some(slot) => self.saved.insert(reg, slot),
            None => self.saved.remove(&reg),
        };
        if reg.overlaps(RETURN_ADDRESS) {
            return self.describe_return_address(offset);
        }
        let rule = match slot {
            None => Rule::Restore(number),
            Some(Slot::Lane { .. }) => Rule::Expression(number, self.sgpr_location(reg).into()),
            Some(Slot::Frame { offset, lanes }) => {
                Rule::Expression(number, self.vector_location(number, offset, lanes).into())
            }
        };
        self.rules.push((offset, rule));
        if reg == FRAME_POINTER && self.function.frame.uses_stack_pointer() {
            self.set_base(offset, if slot.is_some() { FRAME_POINTER } else { STACK_POINTER });
        }
    }

    /// Notes that `pointer` has the caller's stack pointer from `offset` on.
    fn set_base(&mut self, offset: u32, pointer: Reg) {
        let target = &self.function.target;
        let [stack, own] = [STACK_POINTER, pointer].map(|reg| register_number(reg, target.wave_size()));
        self.rules.push((offset, Rule::CfaExpression(frame_start(pointer, AddressSpace::PrivateWave, target).into())));
        self.rules.push((offset, if own == stack { Rule::Restore(stack) } else { Rule::Register(stack, own) }));
        self.bases.push((offset, pointer));
    }

    fn describe_return_address(&mut self, offset: u32) {
        let [low, high] = [0, 1].map(|half| self.sgpr_location(RETURN_ADDRESS.part(half, 1)).piece(4));
        self.rules.push((offset, Rule::Expression(PC, low.then(&high).into())));
    }

    /// Where the value is that a vector register had at the entry. The expression starts with the CFA on its stack.
    fn vector_location(&self, number: gimli::Register, offset: u32, lanes: SavedLanes) -> Expression {
        let wave_size = self.function.target.wave_size();
        let slot =
            Expression::default().extension(Extension::OffsetUconst).unsigned(u64::from(offset) * u64::from(wave_size));
        if lanes == SavedLanes::All {
            return slot;
        }
        // A lane that is off has its value in the register only if it was off in the prologue too.
        let inactive = if self.keeps_exec { slot.register(number) } else { slot.extension(Extension::Undefined) };
        let mask = inactive.op(gimli::DW_OP_swap).register(gimli::Register(dwarf::exec_number(wave_size)));
        mask.read((wave_size / 8) as u8).extension(Extension::SelectBitPiece).unsigned(32).unsigned(wave_size.into())
    }

    /// Where the value is that an SGPR had at the entry.
    fn sgpr_location(&self, sgpr: Reg) -> Expression {
        let (reg, lane) = match self.saved.get(&sgpr) {
            Some(&Slot::Lane { vgpr, lane }) => (vgpr, lane),
            _ => (sgpr, 0),
        };
        Expression::default()
            .register(register_number(reg, self.function.target.wave_size()))
            .offset(4 * u64::from(lane))
    }
}
