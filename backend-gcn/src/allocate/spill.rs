//! Takes groups out of registers: a write is followed by a store, and a read follows a load, unless the plan spares them.
//!
//! No change of `exec` lies between a vector's spill and the instruction that it serves, so it runs with the same lanes.
//! Scalars go to [`Lanes`], AGPRs to VGPRs, and VGPRs to free AGPRs first. Constants are made again instead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::coalesce::Groups;
use super::lanes::Lanes;
use super::liveness::Liveness;
use super::pressure;
use super::reloads::{self, Plan, Step};
use crate::abi;
use crate::mir::{Access, Bank, Function, Inst, Op, Operand, Purpose, Reg, Tuple};
use crate::transfer::{self, Direction};

#[derive(Clone, Copy, Default)]
enum Home {
    /// Nothing ever gives it a value.
    #[default]
    Unused,
    Constant(u32),
    /// The first lane, or the first dword of the frame.
    Slot(u32),
    /// The first lane of scratch memory, for scalars.
    Stored(u32),
    /// A register of another bank.
    Moved(Reg),
}

/// What to spill, in a form that no longer borrows the function.
pub struct Spills {
    bank: Bank,
    /// For each spilled tuple, the units of its group's root.
    roots: SecondaryMap<Tuple, Option<Reg>>,
    /// The width of each root, the positions between which it lives, and itself.
    extents: Vec<(u8, u32, u32, Tuple)>,
    plan: Plan,
}

impl Spills {
    pub fn plan(
        function: &Function,
        bank: Bank,
        liveness: &Liveness,
        groups: &Groups,
        victims: &[Tuple],
        limit: u32,
    ) -> Spills {
        let (mut is_victim, mut extents) = (SecondaryMap::new(), Vec::new());
        for &root in victims {
            let segments = || groups.pieces(root).map(|piece| piece.segment);
            let extent = segments().map(|segment| segment.start).min().zip(segments().map(|segment| segment.end).max());
            if !std::mem::replace(&mut is_victim[root], true) {
                extents.extend(extent.map(|(start, end)| (function.registers[root].reg.dwords, start, end, root)));
            }
        }
        extents.sort_unstable();
        let mut roots = SecondaryMap::new();
        for (tuple, data) in function.registers.iter() {
            roots[tuple] = reloads::root_units(groups, &is_victim, data.reg);
        }
        let mut room = pressure::room(function, liveness, groups, &is_victim, limit.saturating_sub(1));
        Spills { bank, roots, extents, plan: reloads::plan(function, bank, groups, &is_victim, &mut room) }
    }

    pub fn apply(self, function: &mut Function, lanes: &mut Lanes) {
        let mut spiller = Spiller {
            function,
            bank: self.bank,
            spills: &self,
            lanes,
            homes: SecondaryMap::new(),
            holders: FxHashMap::default(),
            in_transit: Vec::new(),
            index: 0,
            output: Vec::new(),
        };
        spiller.assign_homes();
        for id in spiller.function.blocks.keys() {
            for inst in std::mem::take(&mut spiller.function.blocks[id].insts) {
                spiller.rewrite(inst);
                spiller.index += 1;
            }
            spiller.output.sort_by_key(|&(place, _)| place);
            spiller.function.blocks[id].insts = spiller.output.drain(..).map(|(_, inst)| inst).collect();
        }
    }
}

struct Spiller<'a> {
    function: &'a mut Function,
    bank: Bank,
    spills: &'a Spills,
    lanes: &'a mut Lanes,
    /// By root.
    homes: SecondaryMap<Tuple, Home>,
    /// The temporary that last had each unit of a root.
    holders: FxHashMap<u32, Reg>,
    /// The scalars that one instruction takes from or gives to memory, with their lanes there.
    in_transit: Vec<(Reg, u32)>,
    /// The number, in the function, of the instruction being rewritten.
    index: u32,
    /// Each with twice the number of the instruction that it goes with, plus one unless it is an early load.
    output: Vec<(u32, Inst)>,
}

impl Spiller<'_> {
    /// Groups of one width share a slot when one is dead before the other starts.
    fn assign_homes(&mut self) {
        for alike in self.spills.extents.chunk_by(|a, b| a.0 == b.0) {
            let mut freed_at: BinaryHeap<Reverse<(u32, Tuple)>> = BinaryHeap::new();
            for &(dwords, start, end, root) in alike {
                if let Some(bits) = self.function.registers[root].constant {
                    self.homes[root] = Home::Constant(bits);
                    continue;
                }
                self.homes[root] = match freed_at.peek() {
                    Some(&Reverse((free, earlier))) if free <= start && self.bank != Bank::Accumulator => {
                        freed_at.pop();
                        self.homes[earlier]
                    }
                    _ => self.new_home(dwords),
                };
                freed_at.push(Reverse((end, root)));
            }
        }
    }

    fn new_home(&mut self, dwords: u8) -> Home {
        let (frame, count) = (&mut self.function.frame, u32::from(dwords));
        match self.bank {
            Bank::Scalar => {
                frame.spilled_sgprs += count;
                match self.lanes.has_room(self.function, count) {
                    true => Home::Slot(self.lanes.take(self.function, count)),
                    false => Home::Stored(self.lanes.take_in_memory(self.function, count)),
                }
            }
            Bank::Accumulator => Home::Moved(self.function.registers.create(Bank::Vector, dwords)),
            Bank::Vector if frame.free_agprs.len() >= dwords.into() => {
                frame.free_agprs.start += count;
                Home::Moved(Reg::physical(Bank::Accumulator, frame.free_agprs.start - count, dwords))
            }
            Bank::Vector => {
                frame.spilled_vgprs += count;
                Home::Slot(frame.allocate(4 * u64::from(count), 4) / 4)
            }
        }
    }

    /// The units of the root that stand for a register, if it is spilled.
    fn root(&self, reg: Reg) -> Option<Reg> {
        let tuple = self.function.registers.try_tuple_of(reg.first)?;
        Some(self.spills.roots[tuple]?.part((reg.first - self.function.registers[tuple].reg.first) as u8, reg.dwords))
    }

    /// Where the first dword of some units of a root lives.
    fn home(&self, units: Reg) -> Home {
        let root = self.function.registers.tuple_of(units.first);
        let offset = units.first - self.function.registers[root].reg.first;
        match self.homes[root] {
            Home::Slot(slot) => Home::Slot(slot + offset),
            Home::Stored(lane) => Home::Stored(lane + offset),
            Home::Moved(other) => Home::Moved(other.part(offset as u8, units.dwords)),
            home => home,
        }
    }

    fn step(&self, unit: Reg) -> Step {
        self.spills.plan.get(&(self.index, unit.first)).copied().unwrap_or_default()
    }

    fn emit(&mut self, inst: Inst) {
        self.output.push((2 * self.index + 1, inst));
    }

    fn rewrite(&mut self, mut inst: Inst) {
        let written = inst.defs[0].reg().and_then(|reg| self.root(reg));
        if let (Op::Undefine | Op::Keep, Some(units)) =
            (inst.op, written.or(inst.uses[0].reg().and_then(|reg| self.root(reg))))
        {
            let Home::Moved(other @ Reg { bank: Bank::Vector, .. }) = self.home(units) else { return };
            *if inst.op == Op::Keep { &mut inst.uses[0] } else { &mut inst.defs[0] } = other.into();
        }
        if let Some(units) = written
            && (inst.as_copy().is_some_and(|(_, from)| self.root(from) == written)
                || matches!(self.home(units), Home::Constant(_)) && !self.step(units).is_kept)
        {
            return;
        }
        let mut stand_ins = StandIns::new();
        let write_access = self.function.write_access(&inst);
        // Uses come first, so that a def tied to the start of a use finds its stand-in.
        for operand in &mut inst.uses {
            self.replace(operand, Access::Read, &mut stand_ins);
        }
        for operand in &mut inst.defs {
            self.replace(operand, write_access, &mut stand_ins);
        }
        self.finish_transit(Direction::Load, Purpose::Reload);
        self.emit(inst);
        for (spilled, stand_in, access) in stand_ins {
            for (unit, holder) in self.root(spilled).into_iter().flat_map(Reg::each_dword).zip(stand_in.each_dword()) {
                self.holders.insert(unit.first, holder);
                if access.writes() && !self.step(unit).needs_no_store {
                    self.store(unit, holder);
                }
            }
        }
        self.finish_transit(Direction::Store, Purpose::Spill);
    }

    fn replace(&mut self, operand: &mut Operand, access: Access, stand_ins: &mut StandIns) {
        match operand {
            Operand::Reg(reg) => *reg = self.stand_in(*reg, access, stand_ins),
            Operand::List(list) => {
                for index in 0..self.function.lists[*list].len() {
                    self.function.lists[*list][index] =
                        self.stand_in(self.function.lists[*list][index], access, stand_ins);
                }
            }
            _ => {}
        }
    }

    fn stand_in(&mut self, reg: Reg, access: Access, stand_ins: &mut StandIns) -> Reg {
        let Some(units) = self.root(reg) else { return reg };
        let loaded = stand_ins.iter().find(|(other, _, _)| other.first == reg.first && other.dwords >= reg.dwords);
        let stand_in = match loaded.filter(|(other, ..)| access.reads() || *other == reg) {
            Some(&(_, stand_in, _)) => stand_in.part(0, reg.dwords),
            None if let Some(held) = self.held(units).filter(|_| access.reads()) => held,
            None => {
                let stand_in = self.temporary(reg.dwords);
                self.function.registers.data_mut(stand_in).wants_vcc = self.function.registers.data(reg).wants_vcc;
                for (to, unit) in stand_in.each_dword().zip(units.each_dword()).filter(|_| access.reads()) {
                    self.load(to, unit);
                }
                stand_in
            }
        };
        stand_ins.push((reg, stand_in, access));
        stand_in
    }

    /// The one temporary that still has all the units.
    fn held(&self, units: Reg) -> Option<Reg> {
        let holder = |unit: Reg| self.holders.get(&unit.first).copied().filter(|_| self.step(unit).is_held);
        let whole = holder(units)?.part(0, units.dwords);
        let is_run = units.each_dword().zip(whole.each_dword()).all(|(unit, dword)| holder(unit) == Some(dword));
        (is_run && self.function.registers.is_operand(whole)).then_some(whole)
    }

    fn temporary(&mut self, dwords: u8) -> Reg {
        let reg = self.function.registers.create(self.bank, dwords);
        self.function.registers.data_mut(reg).is_spill_temporary = true;
        reg
    }

    fn load(&mut self, to: Reg, unit: Reg) {
        let (start, home) = (self.output.len(), self.held(unit).map_or(self.home(unit), Home::Moved));
        let inst = match (home, self.bank) {
            (Home::Unused, _) => Inst::pseudo(Op::Undefine, &[to.into()], &[]),
            (Home::Constant(bits), _) => Inst::constant(to, bits, &self.function.target),
            (Home::Moved(other), _) => Inst::copy(to, other),
            (Home::Slot(slot), Bank::Vector | Bank::Accumulator) => self.scratch(Direction::Load, to, slot),
            (Home::Slot(lane), Bank::Scalar) => self.lanes.transfer(self.function, Direction::Load, to, lane),
            (Home::Stored(lane), _) => return self.in_transit.push((to, lane)),
        };
        self.emit(inst.with_purpose(Purpose::Reload));
        let lead = u32::from(self.step(unit).lead);
        if matches!(home, Home::Slot(_)) && lead > 0 {
            self.output[start..].iter_mut().for_each(|(place, _)| *place = 2 * (self.index - lead));
        }
    }

    fn store(&mut self, unit: Reg, from: Reg) {
        let inst = match (self.home(unit), self.bank) {
            (Home::Unused | Home::Constant(_), _) => return,
            (Home::Moved(other), _) => Inst::copy(other, from),
            (Home::Slot(slot), Bank::Vector | Bank::Accumulator) => self.scratch(Direction::Store, from, slot),
            (Home::Slot(lane), Bank::Scalar) => self.lanes.transfer(self.function, Direction::Store, from, lane),
            (Home::Stored(lane), _) => return self.in_transit.push((from, lane)),
        };
        self.emit(inst.with_purpose(Purpose::Spill));
    }

    fn finish_transit(&mut self, direction: Direction, purpose: Purpose) {
        let wave_size = self.function.target.wave_size();
        for scalars in std::mem::take(&mut self.in_transit).chunk_by(|a, b| a.1 / wave_size == b.1 / wave_size) {
            for inst in self.lanes.transfer_in_memory(self.function, direction, scalars) {
                self.emit(inst.with_purpose(purpose));
            }
        }
    }

    /// A far slot is reached through a VGPR, since adding to the scalar base would clobber SCC.
    fn scratch(&mut self, direction: Direction, data: Reg, slot: u32) -> Inst {
        let (opcode, base) =
            (transfer::scratch_dword(&self.function.target, direction), abi::frame_base(self.function));
        let offset = (slot * 4) as i32;
        if opcode.offset_range(&self.function.target).contains(&offset) {
            return transfer::scratch_access(opcode, data, None, base, offset);
        }
        let address = self.temporary(1);
        self.emit(Inst::constant(address, offset as u32, &self.function.target));
        transfer::scratch_access(opcode, data, Some(address), base, 0)
    }
}

/// For one instruction: a spilled register, the temporary in its place, and how it is touched.
type StandIns = SmallVec<[(Reg, Reg, Access); 4]>;
