//! Fits live ranges into a window of interchangeable slots, with regalloc2. A slot is the registers for one tuple.
//!
//! regalloc2 knows neither tuples nor more than 64 registers, so it is shown one flat block in which each slot is a
//! register. Each range is a value that may live anywhere, and one that comes back on the stack did not fit. A range is
//! also live at an instruction of its own, which clobbers the slots that it may not have.

use regalloc2::{
    Algorithm, Block, Ctx, Inst, InstRange, MachineEnv, Operand, PReg, PRegSet, RegClass, RegallocOptions, VReg,
};

/// The most slots in one window.
pub const SLOTS: usize = 32;

/// A half-open interval of time.
pub type Span = (u64, u64);

pub struct Candidate<'a> {
    /// When the range is live. The spans do not overlap.
    pub spans: &'a [Span],
    /// One bit for each slot that the range may not have.
    pub blocked: u32,
}

/// The buffers that are reused from one window to the next.
#[derive(Default)]
pub struct Window {
    context: Ctx,
    flat: FlatBlock,
    /// The start or the end of each span: its time, then its operand. Ends sort before starts.
    events: Vec<(u64, Operand)>,
}

impl Window {
    /// Gives each candidate the lowest of the slots that is free over all its spans, if there is one.
    pub fn fit(&mut self, slots: usize, candidates: &[Candidate]) -> Result<Vec<Option<u8>>, String> {
        assert!(slots <= SLOTS);
        self.lay_out(candidates);
        let mut environment = MachineEnv {
            preferred_regs_by_class: [PRegSet::empty(); 3],
            non_preferred_regs_by_class: [PRegSet::empty(); 3],
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        };
        environment.preferred_regs_by_class[RegClass::Int as usize] = (0..slots).map(slot_register).collect();
        environment.preferred_regs_by_class[RegClass::Float as usize].add(PReg::new(0, RegClass::Float));
        let options = RegallocOptions { verbose_log: false, validate_ssa: false, algorithm: Algorithm::Ion };
        let output = regalloc2::run_with_ctx(&self.flat, &environment, &options, &mut self.context)
            .map_err(|error| format!("regalloc2 failed: {error}"))?;
        if !output.edits.is_empty() {
            return Err("regalloc2 split a range that needs no register".to_owned());
        }
        let mut chosen = vec![None; self.flat.value_count];
        for (operand, allocation) in self.flat.operands.iter().zip(&output.allocs) {
            chosen[operand.vreg().vreg()] = allocation.as_reg().map(|register| register.hw_enc() as u8);
        }
        Ok(value_numbers().take(candidates.len()).map(|value| chosen[value]).collect())
    }

    fn lay_out(&mut self, candidates: &[Candidate]) {
        self.flat.operands.clear();
        self.flat.clobbers.clear();
        self.flat.value_count = 0;
        self.events.clear();
        for (candidate, number) in candidates.iter().zip(value_numbers()) {
            for padding in self.flat.value_count..number {
                self.flat.push(Operand::any_def(VReg::new(padding, RegClass::Float)), 0);
            }
            self.flat.value_count = number + 1;
            let value = VReg::new(number, RegClass::Int);
            if candidate.blocked != 0 {
                self.flat.push(Operand::any_def(value), candidate.blocked);
            }
            for &(start, end) in candidate.spans {
                self.events.extend([(2 * start + 1, Operand::any_def(value)), (2 * end, Operand::any_use(value))]);
            }
        }
        self.events.sort_unstable_by_key(|&(time, operand)| (time, operand.vreg().vreg()));
        self.flat.operands.extend(self.events.iter().map(|&(_, operand)| operand));
    }
}

fn slot_register(slot: usize) -> PReg {
    PReg::new(slot, RegClass::Int)
}

/// The `VReg` numbers for the candidates. regalloc2's Ion allocator starts its search for a register at a value's
/// number modulo 63, and wraps round, so these are the numbers that start it at the first slot. The other numbers go to
/// dummy values of another class.
fn value_numbers() -> impl Iterator<Item = usize> {
    (0..).filter(|number| !(1..SLOTS).contains(&(number % PReg::MAX)))
}

/// A block whose instructions have one operand each, but for the last, which returns.
#[derive(Default)]
struct FlatBlock {
    operands: Vec<Operand>,
    /// The slots that each of the first instructions clobbers, as bits.
    clobbers: Vec<u32>,
    value_count: usize,
}

impl FlatBlock {
    fn push(&mut self, operand: Operand, clobbers: u32) {
        self.operands.push(operand);
        self.clobbers.push(clobbers);
    }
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

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        match self.clobbers.get(inst.index()) {
            None | Some(0) => PRegSet::empty(),
            Some(bits) => (0..SLOTS).filter(|slot| bits >> slot & 1 == 1).map(slot_register).collect(),
        }
    }

    fn num_vregs(&self) -> usize {
        self.value_count
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(slots: usize, candidates: &[(&[Span], u32)]) -> Vec<Option<u8>> {
        let candidates: Vec<_> = candidates.iter().map(|&(spans, blocked)| Candidate { spans, blocked }).collect();
        Window::default().fit(slots, &candidates).unwrap()
    }

    #[test]
    fn ranges_that_never_meet_all_take_the_lowest_slot() {
        let spans: Vec<_> = (0..200).map(|index| [(2 * index, 2 * index + 2)]).collect();
        let candidates: Vec<_> = spans.iter().map(|spans| (&spans[..], 0)).collect();
        assert_eq!(fit(SLOTS, &candidates), vec![Some(0); 200]);
    }

    #[test]
    fn a_blocked_slot_is_avoided_and_the_excess_does_not_fit() {
        assert_eq!(
            fit(2, &[(&[(0, 10), (12, 14)], 0b01), (&[(5, 7)], 0b01), (&[(5, 7)], 0)]),
            [Some(1), None, Some(0)]
        );
    }

    #[test]
    fn a_hole_in_one_range_takes_another() {
        assert_eq!(fit(1, &[(&[(0, 4), (8, 12)], 0), (&[(4, 8)], 0)]), [Some(0), Some(0)]);
    }
}
