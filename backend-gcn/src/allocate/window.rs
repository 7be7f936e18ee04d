//! Fits live ranges into a window of interchangeable slots, with regalloc2.
//!
//! regalloc2 knows neither tuples nor more than 64 registers, so it is shown one flat block in
//! which each slot is a register. What occupies a slot already is a value fixed to it; each range
//! to place is a value that may live anywhere. One that comes back on the stack did not fit.

use regalloc2::{
    Algorithm, Block, Ctx, Inst, InstRange, MachineEnv, Operand, OperandConstraint, OperandKind, OperandPos, PReg,
    PRegSet, RegClass, RegallocOptions, VReg,
};

/// The most slots in one window.
pub const SLOTS: usize = 32;

/// The positions `start..end`.
pub type Span = (u32, u32);

/// State that is reused from one window to the next.
#[derive(Default)]
pub struct Window {
    context: Ctx,
    flat: FlatBlock,
    /// (position, whether a span starts, order of arrival), packed so that they sort as integers.
    events: Vec<u64>,
    operands: Vec<Operand>,
    /// For each candidate, its first operand.
    first_operand: Vec<usize>,
    /// For each of `operands`, its place in the flat block.
    sorted_place: Vec<u32>,
}

impl Window {
    /// Gives each candidate the lowest of `slots` slots that is free over all its spans, if any.
    /// `occupied` holds (slot, span) pairs. No two spans of one slot or one candidate overlap.
    pub fn fit<'a>(
        &mut self,
        slots: usize,
        occupied: &[(u8, Span)],
        candidates: impl Iterator<Item = &'a [Span]>,
    ) -> Result<Vec<Option<u8>>, String> {
        self.number_values(occupied, candidates);
        self.lay_out();
        let mut environment = MachineEnv {
            preferred_regs_by_class: [PRegSet::empty(); 3],
            non_preferred_regs_by_class: [PRegSet::empty(); 3],
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        };
        environment.preferred_regs_by_class[0] = (0..slots).map(|slot| PReg::new(slot, RegClass::Int)).collect();
        environment.preferred_regs_by_class[1].add(PReg::new(0, RegClass::Float));
        let options = RegallocOptions { verbose_log: false, validate_ssa: false, algorithm: Algorithm::Ion };
        let output = regalloc2::run_with_ctx(&self.flat, &environment, &options, &mut self.context)
            .map_err(|error| format!("regalloc2 failed: {error}"))?;
        if !output.edits.is_empty() {
            return Err("regalloc2 split a live range".to_owned());
        }
        let slot = |&operand: &usize| output.allocs[self.sorted_place[operand] as usize].as_reg();
        Ok(self.first_operand.iter().map(|operand| slot(operand).map(|reg| reg.hw_enc() as u8)).collect())
    }

    /// Ion starts its search at a value's number modulo 63, and wraps round. Candidates take the
    /// numbers that start it at slot 0; the other numbers go to occupants, then to padding.
    fn number_values<'a>(&mut self, occupied: &[(u8, Span)], candidates: impl Iterator<Item = &'a [Span]>) {
        self.events.clear();
        self.operands.clear();
        self.first_operand.clear();
        self.flat.values = 0;
        let mut occupied = occupied.iter();
        for spans in candidates {
            while (1..SLOTS).contains(&(self.flat.values % PReg::MAX)) {
                match occupied.next() {
                    Some(&(slot, span)) => self.add_occupant(slot, span),
                    None => self.add_padding(),
                }
            }
            self.first_operand.push(self.operands.len());
            self.add_value(OperandConstraint::Any, spans);
        }
        occupied.for_each(|&(slot, span)| self.add_occupant(slot, span));
    }

    fn add_occupant(&mut self, slot: u8, span: Span) {
        self.add_value(OperandConstraint::FixedReg(PReg::new(slot.into(), RegClass::Int)), &[span]);
    }

    fn add_padding(&mut self) {
        let value = VReg::new(self.flat.values, RegClass::Float);
        self.flat.values += 1;
        self.add_event(0, Operand::any_def(value));
    }

    fn add_value(&mut self, constraint: OperandConstraint, spans: &[Span]) {
        let value = VReg::new(self.flat.values, RegClass::Int);
        self.flat.values += 1;
        for &(start, end) in spans {
            self.add_event(start, Operand::new(value, constraint, OperandKind::Def, OperandPos::Late));
            self.add_event(end, Operand::new(value, constraint, OperandKind::Use, OperandPos::Early));
        }
    }

    fn add_event(&mut self, position: u32, operand: Operand) {
        let starts = u64::from(operand.kind() == OperandKind::Def);
        self.events.push(u64::from(position) << 33 | starts << 32 | self.operands.len() as u64);
        self.operands.push(operand);
    }

    /// Makes an instruction of each event, and one more to end the block.
    fn lay_out(&mut self) {
        self.events.sort_unstable();
        self.flat.operands.clear();
        self.sorted_place.resize(self.events.len(), 0);
        for (place, &event) in self.events.iter().enumerate() {
            let operand = event as u32 as usize;
            self.sorted_place[operand] = place as u32;
            self.flat.operands.push(self.operands[operand]);
        }
    }
}

#[derive(Default)]
struct FlatBlock {
    operands: Vec<Operand>,
    values: usize,
}

impl regalloc2::Function for FlatBlock {
    fn num_insts(&self) -> usize {
        self.operands.len() + 1
    }
    fn num_blocks(&self) -> usize {
        1
    }
    fn entry_block(&self) -> Block {
        Block::new(0)
    }
    fn block_insns(&self, _: Block) -> InstRange {
        InstRange::new(Inst::new(0), Inst::new(self.num_insts()))
    }
    fn block_succs(&self, _: Block) -> &[Block] {
        &[]
    }
    fn block_preds(&self, _: Block) -> &[Block] {
        &[]
    }
    fn block_params(&self, _: Block) -> &[VReg] {
        &[]
    }
    fn is_ret(&self, inst: Inst) -> bool {
        inst.index() == self.operands.len()
    }
    fn is_branch(&self, _: Inst) -> bool {
        false
    }
    fn branch_blockparams(&self, _: Block, _: Inst, _: usize) -> &[VReg] {
        &[]
    }
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        self.operands.get(inst.index()..=inst.index()).unwrap_or_default()
    }
    fn inst_clobbers(&self, _: Inst) -> PRegSet {
        PRegSet::empty()
    }
    fn num_vregs(&self) -> usize {
        self.values
    }
    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(slots: usize, occupied: &[(u8, Span)], candidates: &[Vec<Span>]) -> Vec<Option<u8>> {
        Window::default().fit(slots, occupied, candidates.iter().map(Vec::as_slice)).unwrap()
    }

    #[test]
    fn ranges_that_never_meet_all_take_the_lowest_slot() {
        let candidates: Vec<_> = (0..200).map(|index| vec![(2 * index, 2 * index + 2)]).collect();
        assert_eq!(fit(SLOTS, &[], &candidates), vec![Some(0); 200]);
    }

    #[test]
    fn occupants_keep_their_slots_and_the_excess_does_not_fit() {
        let slots = fit(2, &[(0, (4, 6))], &[vec![(0, 10)], vec![(5, 7)]]);
        assert_eq!(slots, [Some(1), None]);
    }

    #[test]
    fn a_hole_in_one_range_takes_another() {
        assert_eq!(fit(1, &[], &[vec![(0, 4), (8, 12)], vec![(4, 8)]]), [Some(0), Some(0)]);
    }
}
