//! Allocates single SGPRs and pairs with regalloc2, on the function's own instructions and the wave's CFG.
//!
//! Here regalloc2 does all that it can: it splits ranges, chooses spill slots and resolves the moves on edges. Scalar
//! moves ignore `exec` and leave SCC alone, so they can go anywhere. regalloc2 knows no registers that overlap, so
//! singles and pairs are two classes, and each gets a share of the registers that no other range has.

use regalloc2::{Algorithm, Allocation, Ctx, Edit, InstPosition, MachineEnv, Output, PReg, PRegSet, RegallocOptions};

use super::placement::Placement;
use super::view::{Site, View, class_of};
use crate::mir::{Access, Bank, Function, Inst, Operand, Reg};
use crate::regalloc::coalesce::LiveRanges;
use crate::regalloc::edits::Edits;
use crate::regalloc::file::RegisterFile;
use crate::regalloc::intervals::Segment;
use crate::regalloc::pressure::{Demand, PressureCurve};
use crate::regalloc::register_set::RegisterSet;
use crate::regalloc::storage::MOST_LATE_SLOTS;

/// The widest range that is allocated here.
pub const WIDEST: u8 = 2;

/// How many registers each class is offered beyond its peak. With none to spare, regalloc2 would split many ranges.
const SPARE_REGISTERS: u32 = 2;

/// The registers that are offered to the ranges of one width. Each is given by its first SGPR.
struct Share {
    dwords: u8,
    bases: Vec<u32>,
    /// How many of the first bases are there for ranges that cross a call.
    preserved_count: usize,
}

impl Share {
    /// Takes the registers for a peak out of `file`, if it has enough.
    fn take(file: &mut RegisterFile, dwords: u8, peak: Demand) -> Option<Share> {
        let mut share = Share { dwords, bases: Vec::new(), preserved_count: peak.across_call as usize };
        let is_enough =
            share.grow(file, peak.across_call, true) && share.grow(file, peak.anywhere - peak.across_call, false);
        (is_enough && share.bases.len() as u32 + SPARE_REGISTERS <= PReg::MAX as u32).then_some(share)
    }

    /// Takes up to `count` more registers, and says whether there were so many.
    fn grow(&mut self, file: &mut RegisterFile, count: u32, crosses_call: bool) -> bool {
        let mut bases = file.slots(self.dwords, self.dwords, crosses_call);
        bases.truncate(count as usize);
        for &base in &bases {
            *file = file.without(RegisterSet::run(base, self.dwords));
        }
        self.bases.extend(&bases);
        bases.len() == count as usize
    }

    fn registers(&self) -> impl Iterator<Item = (PReg, u32)> {
        self.bases.iter().enumerate().map(|(index, &base)| (PReg::new(index, class_of(self.dwords)), base))
    }
}

/// Allocates the roots and rewrites their operands. Returns `None`, and changes nothing, where regalloc2's model does
/// not fit the function.
pub fn allocate(
    function: &mut Function,
    ranges: &LiveRanges,
    file: &RegisterFile,
    placement: &Placement,
    roots: &[Reg],
    slot_count: &mut u32,
    context: &mut Ctx,
) -> Result<Option<Edits>, String> {
    if roots.is_empty() {
        return Ok(Some(Edits::default()));
    }
    let Some(shares) = divide_file(ranges, file, placement, roots) else { return Ok(None) };
    let mut environment = MachineEnv {
        preferred_regs_by_class: [PRegSet::empty(); 3],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let mut call_clobbers = PRegSet::empty();
    for share in &shares {
        for (register, base) in share.registers() {
            let is_for_calls = register.hw_enc() < share.preserved_count;
            let sets = if is_for_calls {
                &mut environment.non_preferred_regs_by_class
            } else {
                &mut environment.preferred_regs_by_class
            };
            sets[register.class() as usize].add(register);
            if !file.preserved.bases(share.dwords, 1).contains(base) {
                call_clobbers.add(register);
            }
        }
    }
    let Some(view) = View::of(function, ranges, roots, call_clobbers) else { return Ok(None) };
    let options = RegallocOptions { verbose_log: false, validate_ssa: false, algorithm: Algorithm::Ion };
    let output = regalloc2::run_with_ctx(&view, &environment, &options, context)
        .map_err(|error| format!("regalloc2 failed: {error}"))?;
    if output.num_spillslots > MOST_LATE_SLOTS as usize {
        return Ok(None);
    }
    let rewriter = Rewriter { view: &view, output, shares: &shares, first_slot: *slot_count };
    *slot_count += output.num_spillslots as u32;
    rewriter.rewrite_operands(function, ranges);
    Ok(Some(rewriter.edits()))
}

/// The shares of singles and of pairs, if the registers that no other range has can hold the peaks of both.
fn divide_file(ranges: &LiveRanges, file: &RegisterFile, placement: &Placement, roots: &[Reg]) -> Option<[Share; 2]> {
    let peak = |dwords: u8| {
        let spans = roots.iter().filter(|root| root.dwords == dwords).flat_map(|&root| ranges.spans(root));
        PressureCurve::of_segments(&ranges.accesses, spans.map(|(start, end)| Segment { start, end, value: 0 })).peak
    };
    let mut free = file.without(placement.timeline.ever_taken());
    let pairs = Share::take(&mut free, 2, peak(2))?;
    let mut shares = [Share::take(&mut free, 1, peak(1))?, pairs];
    // A spare register must cost no save and restore.
    free = free.without(free.callee_saved);
    for share in shares.iter_mut().rev().filter(|share| !share.bases.is_empty()) {
        if !share.grow(&mut free, SPARE_REGISTERS, false) {
            return None;
        }
    }
    Some(shares)
}

/// Translates regalloc2's output.
struct Rewriter<'a> {
    view: &'a View,
    output: &'a Output,
    shares: &'a [Share; 2],
    first_slot: u32,
}

impl Rewriter<'_> {
    fn register(&self, allocation: Allocation) -> Option<Reg> {
        let register = allocation.as_reg()?;
        let share = self.shares.iter().find(|share| class_of(share.dwords) == register.class())?;
        Some(Reg::physical(Bank::Scalar, share.bases[register.hw_enc()], share.dwords))
    }

    fn rewrite_operands(&self, function: &mut Function, ranges: &LiveRanges) {
        for (inst, block, index) in self.view.real_insts() {
            let operands = self.view.operand_roots(inst).zip(self.output.inst_allocs(inst));
            function.map_operands(block, index, |reg, access: Access| {
                let shared = ranges.in_root(reg);
                let mut matching = operands.clone().filter(|&((root, own), _)| own == access && root.overlaps(shared));
                matching.next().map_or(reg, |((root, _), &allocation)| {
                    let whole = self.register(allocation).expect("each operand is constrained to a register");
                    whole.part((shared.first - root.first) as u8, reg.dwords)
                })
            });
        }
    }

    fn edits(&self) -> Edits {
        let mut edits = Edits::default();
        for at_one_inst in self.output.edits.chunk_by(|a, b| a.0.inst() == b.0.inst()) {
            let mut on_edge = Vec::new();
            let site = self.view.site(at_one_inst[0].0.inst());
            for &(point, Edit::Move { from, to }) in at_one_inst {
                let moves = self.moves(to, from);
                match site {
                    Site::Inst { block, index } if point.pos() == InstPosition::After => {
                        edits.insert(block, index + 1, moves)
                    }
                    Site::Inst { block, index } | Site::Before { block, index } => edits.insert(block, index, moves),
                    Site::Edge { .. } => on_edge.extend(moves),
                }
            }
            if let Site::Edge { block, branch } = site {
                edits.insert_on_edge(block, branch, on_edge);
            }
        }
        edits
    }

    fn moves(&self, to: Allocation, from: Allocation) -> Vec<Inst> {
        let slots = |allocation: Allocation| {
            let slot = allocation.as_stack().expect("a location is a register or a slot");
            (self.first_slot + slot.index() as u32..).map(Operand::SpillSlot)
        };
        match (self.register(to), self.register(from)) {
            (Some(to), Some(from)) => vec![Inst::copy(to, from)],
            (Some(to), None) => to.each_dword().zip(slots(from)).map(|(to, from)| Inst::copy(to, from)).collect(),
            (None, Some(from)) => slots(to).zip(from.each_dword()).map(|(to, from)| Inst::copy(to, from)).collect(),
            (None, None) => unreachable!("regalloc2 routes a move between slots through a register"),
        }
    }
}
