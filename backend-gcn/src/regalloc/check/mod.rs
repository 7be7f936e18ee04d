//! Checks the allocation of one bank by running the code before and after it side by side, symbolically.
//!
//! For each unit of the original code, the checker knows which registers and spill slots hold its value on every
//! path. Copies and constants on either side only change that knowledge. Every other instruction must be the same on
//! both sides, and find each of its sources in the register that it names. Liveness only tells the checker what it may
//! forget, so a value that coalescing, spilling, assignment or splitting loses shows here. Early clobbers are left to
//! the verifier, and the check runs before whole-wave values get registers and spill slots get storage.

mod state;
mod values;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavesmith_isa::{Opcode, ValueType};

use super::accesses::{Accesses, Class, ClassFilter};
use super::edits::BlockOrigins;
use super::intervals::Intervals;
use super::register_set::RegisterSet;
use crate::analysis::matrix_regions::matrix_regions;
use crate::mir::{Bank, BlockId, Cfg, Function, Inst, Op, Operand, Reg};
use state::{Location, State};
use values::{Equals, Value, Values};

pub fn check(original: &Function, allocated: &Function, origins: &BlockOrigins, bank: Bank) -> Result<(), String> {
    let class = Class::Ordinary(bank);
    let accesses = Accesses::of(original, class);
    let intervals = Intervals::compute(original, &accesses);
    let checker = Checker { original, allocated, bank, filter: ClassFilter::new(original, class) };
    let overwritten = overwritten_while_waiting(allocated, bank);
    let mut entries: SecondaryMap<BlockId, Option<State>> = SecondaryMap::new();
    let mut is_stale: SecondaryMap<BlockId, bool> = SecondaryMap::new();
    let first = BlockId::from_u32(0);
    (entries[first], is_stale[first]) = (Some(State::default()), true);

    // Knowledge only shrinks, so a read that fails in one sweep would fail at the fixed point too.
    while is_stale.values().any(|&is_stale| is_stale) {
        for id in allocated.blocks.keys() {
            let Some(entry) = entries[id].as_ref().filter(|_| std::mem::take(&mut is_stale[id])) else { continue };
            let mut values = Values::new(entry);
            checker.run_block(id, origins.get(id), &mut values)?;
            let successors = origins.get(id).map(|origin| original.blocks[origin].successors(class.cfg()));
            let is_live_in = |unit: u32, &block: &BlockId| intervals.is_live(unit, accesses.positions(block).start);
            let exit = values.exit_state(|unit| {
                successors.as_ref().is_none_or(|all| all.iter().any(|block| is_live_in(unit, block)))
            });
            // Only a join needs its old state again.
            if allocated.blocks[id].predecessors(class.cfg()).len() == 1 {
                entries[id] = None;
            }
            for successor in allocated.blocks[id].successors(class.cfg()) {
                let mut arriving = match overwritten.get(&(id, successor)) {
                    Some(&lost) => without_registers(&exit, bank, lost),
                    None => exit.clone(),
                };
                if let Some(entry) = &entries[successor] {
                    arriving = entry.intersect(&arriving);
                }
                is_stale[successor] |= entries[successor].as_ref() != Some(&arriving);
                entries[successor] = Some(arriving);
            }
        }
    }
    Ok(())
}

/// The state after something unknown has been written to some registers.
fn without_registers(state: &State, bank: Bank, lost: RegisterSet) -> State {
    let mut values = Values::new(state);
    for number in lost.iter() {
        let unknown = values.new_value();
        values.set_location(Location::Register(Reg::physical(bank, number, 1).first), unknown);
    }
    values.exit_state(|_| true)
}

/// For each edge on which lanes wait, the registers that matrix instructions write in the meantime.
fn overwritten_while_waiting(function: &Function, bank: Bank) -> FxHashMap<(BlockId, BlockId), RegisterSet> {
    let mut overwritten = FxHashMap::default();
    if Cfg::of_bank(bank) == Cfg::Lane {
        for region in matrix_regions(function) {
            let written: &mut RegisterSet = overwritten.entry((region.from, region.resume)).or_default();
            for inst in region.matrix_insts(function) {
                function.visit_operands(&inst.defs, |reg| {
                    if reg.bank == bank && !reg.is_virtual() {
                        *written |= RegisterSet::run(reg.number(), reg.dwords);
                    }
                });
            }
        }
    }
    overwritten
}

/// A copy of one dword, by an instruction that allocation may add or remove. In the original code, a
/// [`Location::Register`] stands for a unit.
struct Transfer {
    to: Location,
    from: Location,
}

type Transfers = SmallVec<[Transfer; 4]>;

struct Checker<'a> {
    original: &'a Function,
    allocated: &'a Function,
    bank: Bank,
    /// It serves for the allocated code too, where the only virtual registers are some of the original ones.
    filter: ClassFilter<'a>,
}

impl Checker<'_> {
    fn run_block(&self, id: BlockId, origin: Option<BlockId>, values: &mut Values) -> Result<(), String> {
        let block = &self.allocated.blocks[id];
        let body = block.insertion_range(self.bank);
        let mut originals = origin.map_or(&[][..], |origin| &self.original.blocks[origin].insts).iter();
        for (index, inst) in block.insts.iter().enumerate() {
            let describe = |fault: &str| format!("`{}` in {id} {fault}", self.allocated.display(inst));
            if let Some(mut transfers) = self.transfers(inst) {
                transfers.retain(|transfer| transfer.from != Location::Anywhere);
                if !transfers.is_empty() && !body.contains(&index) {
                    return Err(describe("runs with other lanes than its block's"));
                }
                let copied: SmallVec<[Value; 4]> =
                    transfers.iter().map(|transfer| values.in_location(transfer.from)).collect();
                transfers.iter().zip(copied).for_each(|(transfer, value)| values.set_location(transfer.to, value));
            } else if let Some(original) = self.run_original_transfers(&mut originals, values) {
                self.run_pair(original, inst, values).map_err(|fault| describe(&fault))?;
            } else if origin.is_some() || inst.branch_target().is_none() {
                return Err(describe("was not in the original code"));
            }
        }
        match self.run_original_transfers(&mut originals, values) {
            Some(lost) => Err(format!("`{}` is missing from {id}", self.original.display(lost))),
            None => Ok(()),
        }
    }

    /// Runs the original code up to its next instruction that is no transfer, and returns that.
    fn run_original_transfers<'i>(
        &self,
        insts: &mut impl Iterator<Item = &'i Inst>,
        values: &mut Values,
    ) -> Option<&'i Inst> {
        for inst in insts {
            let Some(transfers) = self.transfers(inst) else { return Some(inst) };
            let equals = |transfer: &Transfer| match transfer.from {
                Location::Register(unit) => values.of_unit(unit),
                constant => smallvec![Value::OnEntry(constant)],
            };
            let copied: SmallVec<[Equals; 4]> = transfers.iter().map(equals).collect();
            for (transfer, equals) in transfers.iter().zip(copied) {
                let Location::Register(unit) = transfer.to else {
                    unreachable!("the original code has no spill slots")
                };
                values.set_unit(unit, equals);
            }
        }
        None
    }

    /// Runs an instruction of the original code, and what it has become.
    fn run_pair(&self, original: &Inst, allocated: &Inst, values: &mut Values) -> Result<(), String> {
        if original.op != allocated.op || original.write_access() != allocated.write_access() {
            return Err(format!("stands where `{}` was", self.original.display(original)));
        }
        for (own, physical) in
            self.paired_operands(original, allocated, |function, inst, visit| function.visit_reads(inst, visit))
        {
            for (unit, physical) in own.units().zip(physical.units()) {
                let equals = values.of_unit(unit);
                let held = values.in_location(Location::Register(physical));
                if !equals.contains(&held) && !equals.contains(&Value::OnEntry(Location::Anywhere)) {
                    return Err(format!("does not find {} in its register", self.original.display_register(own)));
                }
            }
        }
        if allocated.op == Op::Call {
            let garbage = values.new_value();
            let units = (0..crate::mir::FIRST_VIRTUAL).filter(|&unit| self.allocated.call_clobbers.contains(unit));
            units.for_each(|unit| values.set_location(Location::Register(unit), garbage));
        }
        for (own, physical) in self
            .paired_operands(original, allocated, |function, inst, visit| function.visit_operands(&inst.defs, visit))
        {
            for (unit, physical) in own.units().zip(physical.units()) {
                let result = values.new_value();
                values.set_location(Location::Register(physical), result);
                values.set_unit(unit, smallvec![result]);
            }
        }
        Ok(())
    }

    /// Each operand of the bank that `visit` finds in an original instruction, with the register that it has got.
    fn paired_operands(
        &self,
        original: &Inst,
        allocated: &Inst,
        visit: impl Fn(&Function, &Inst, &mut dyn FnMut(Reg)),
    ) -> SmallVec<[(Reg, Reg); 4]> {
        let (mut before, mut after) = (SmallVec::<[Reg; 6]>::new(), SmallVec::<[Reg; 6]>::new());
        visit(self.original, original, &mut |reg| before.push(reg));
        visit(self.allocated, allocated, &mut |reg| after.push(reg));
        before.into_iter().zip(after).filter(|&(own, _)| self.filter.contains(own)).collect()
    }

    /// What an instruction does, if it only moves values of the bank about. Its transfers happen at once.
    fn transfers(&self, inst: &Inst) -> Option<Transfers> {
        let locations = |operand: Operand| -> Option<SmallVec<[Location; 4]>> {
            match operand {
                Operand::Reg(reg) if self.filter.contains(reg) => Some(reg.units().map(Location::Register).collect()),
                Operand::SpillSlot(slot) => Some(smallvec![Location::Slot(slot)]),
                _ => None,
            }
        };
        let copies = |to: Operand, from: Operand| -> Option<Transfers> {
            Some(locations(to)?.into_iter().zip(locations(from)?).map(|(to, from)| Transfer { to, from }).collect())
        };
        let fills =
            |to: Operand, from: Location| Some(locations(to)?.into_iter().map(|to| Transfer { to, from }).collect());
        let ([result, second_result], source) = (inst.defs, inst.uses[0]);
        match (inst.op, source) {
            (Op::Keep, _) => Some(Transfers::new()),
            (Op::Copy, _) if result == source => Some(Transfers::new()),
            (Op::Copy, _) => copies(result, source),
            (Op::Undefine, _) => fills(result, Location::Anywhere),
            (Op::Real(Opcode::VSwapB32), _) => {
                Some(copies(result, second_result)?.into_iter().chain(copies(second_result, result)?).collect())
            }
            (_, Operand::Literal(bits)) if inst.as_constant().is_some() => fills(result, Location::Constant(bits)),
            (_, Operand::Inline(constant)) if inst.as_constant().is_some() => {
                fills(result, Location::Constant(constant.bits(ValueType::B32) as u32))
            }
            _ => None,
        }
    }
}
