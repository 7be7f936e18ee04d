//! Whole-wave mode: what feeds `llvm.amdgcn.strict.wwm` is computed with every lane on.
//!
//! That computation is selected a second time where its result is wanted, wholly in temporaries that allocation keeps
//! apart from the values of inactive lanes. `llvm.amdgcn.set.inactive` reserves a register for the whole function.

use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::{Intrinsic, Properties};
use wavesmith_frontend::ir::{self, Instruction, Op, Value, ValueKind};

use super::{Selector, Span};
use crate::builder::{Part, Parts};
use crate::mir::{Bank, Inst, Operand, Reg};

/// The most instructions in one whole-wave computation.
const MAX_INSTRUCTIONS: usize = 4096;

/// The dwords that each `set.inactive` leaves in all lanes.
pub type FilledValues = FxHashMap<ir::Inst, Parts>;

/// Whether the instruction can simply be run again, with more lanes.
fn is_repeatable(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Intrinsic(intrinsic, _) => {
            let touches_memory = [Properties::READS_MEMORY, Properties::WRITES_MEMORY, Properties::SIDE_EFFECTS];
            !instruction.operands.is_empty()
                && intrinsic != Intrinsic::AmdgcnSetInactive
                && !touches_memory.into_iter().any(|property| intrinsic.has(property))
        }
        Op::Phi | Op::GetElementPtr(_) | Op::Alloca(..) | Op::Call(_) => false,
        _ => instruction.memory_access().is_none(),
    }
}

impl Selector<'_> {
    /// Turns every lane on, and returns what to give to `restore_lanes`.
    fn enable_all_lanes(&mut self) -> Reg {
        let saved = self.build.mask_register();
        self.build.emit(self.build.masks.or_save_exec, &[saved.into()], &[Operand::integer(-1)]);
        self.build.forget_available();
        saved
    }

    fn restore_lanes(&mut self, saved: Reg) {
        self.build.push(Inst::copy(self.build.masks.exec, saved));
        self.build.forget_available();
    }

    pub(super) fn set_inactive(&mut self, inst: ir::Inst, instruction: &Instruction) -> Result<Parts> {
        let (active, inactive) = (self.value(instruction.operands[0])?, self.value(instruction.operands[1])?);
        if self.module.is_aggregate(instruction.ty) || self.build.is_whole_wave() {
            return self.unsupported_operation(instruction);
        }
        let mut filled = Parts::new();
        for (own, other) in
            self.dwords_of(instruction.ty, &active)?.into_iter().zip(self.dwords_of(instruction.ty, &inactive)?)
        {
            let (reg, other) = (self.build.whole_wave_register(1), self.build.first_lane(other));
            let other = self.build.plain(other);
            let saved = self.enable_all_lanes();
            self.build.assign(reg, &[other]);
            self.restore_lanes(saved);
            self.build.assign(reg, &[own]);
            filled.push(Part::of(reg));
        }
        self.filled_values.insert(inst, filled);
        Ok(active)
    }

    /// The repeatable instructions that `root` depends on, each after its operands, and the values that they start from.
    fn computation_of(&mut self, root: Value) -> Result<(Vec<ir::Inst>, Vec<Value>)> {
        let (mut ordered, mut leaves, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
        let mut pending = vec![(root, false)];
        while let Some((value, is_ready)) = pending.pop() {
            match value.as_inst().filter(|&inst| is_repeatable(&self.body[inst])) {
                Some(inst) if is_ready => ordered.push(inst),
                _ if value.as_constant().is_some() || !seen.insert(value) => {}
                Some(inst) => pending.extend(
                    [(value, true)].into_iter().chain(self.body[inst].operands.iter().map(|&each| (each, false))),
                ),
                None => leaves.push(value),
            }
            if seen.len() > MAX_INSTRUCTIONS {
                return self
                    .unsupported(format!("a whole-wave computation of more than {MAX_INSTRUCTIONS} instructions"));
            }
        }
        let is_filled = |value: &Value| value.as_inst().is_some_and(|inst| self.filled_values.contains_key(&inst));
        let mut behind: Vec<Value> = leaves.iter().filter(|leaf| !is_filled(leaf)).copied().collect();
        while let Some(value) = behind.pop() {
            match self
                .body
                .definition(value)
                .filter(|_| self.plain_values.insert(value))
                .map(|each| (each.intrinsic(), each))
            {
                Some((Some(Intrinsic::AmdgcnSetInactive), _)) => {
                    return self.unsupported("a whole-wave value that passes through a phi, memory or a call");
                }
                None | Some((Some(Intrinsic::AmdgcnWwm | Intrinsic::AmdgcnStrictWwm), _)) => {}
                Some((_, instruction)) => behind.extend(instruction.operands.iter().copied()),
            }
        }
        Ok((ordered, leaves))
    }

    fn span_of(&mut self, value: Value) -> Option<&mut Span> {
        match value.kind() {
            ValueKind::Inst(inst) => Some(&mut self.results[inst]),
            ValueKind::Argument(index) => Some(&mut self.arguments[index]),
            ValueKind::Constant(_) => None,
        }
    }

    /// Gives a value other parts, and notes its own in `originals`.
    fn rebind(&mut self, value: Value, parts: &[Part], originals: &mut Vec<(Value, Span)>) {
        let span = self.store_parts(parts);
        originals.extend(self.span_of(value).map(|own| (value, std::mem::replace(own, span))));
    }

    /// A copy of a vector part in a register that the builder has just made.
    fn moved(&mut self, part: Part) -> Part {
        let (whole @ Part::Bits { bank: Bank::Vector | Bank::Accumulator, .. }, shift) = part.unshifted() else {
            return part;
        };
        let reg = self.build.register(Bank::Vector, 1);
        self.build.assign(reg, &[whole]);
        Part::of(reg).shifted(shift)
    }

    pub(super) fn whole_wave(&mut self, root: Value) -> Result<Parts> {
        if self.build.is_whole_wave() {
            return self.value(root);
        }
        let (computation, leaves) = self.computation_of(root)?;
        let mut originals = Vec::new();
        self.build.set_whole_wave(true);
        let (filled, ordinary): (Vec<Value>, _) = leaves
            .into_iter()
            .partition(|leaf| leaf.as_inst().is_some_and(|inst| self.filled_values.contains_key(&inst)));
        for leaf in ordinary {
            let parts: Parts = self.value(leaf)?.into_iter().map(|part| self.moved(part)).collect();
            self.rebind(leaf, &parts, &mut originals);
        }
        let saved = self.enable_all_lanes();
        for inst in filled.iter().filter_map(|leaf| leaf.as_inst()) {
            let parts = self.elements_in(self.body[inst].ty, &self.filled_values[&inst].clone())?;
            self.rebind(inst.into(), &parts, &mut originals);
        }
        for inst in computation {
            let parts = self.select_instruction(inst, &self.body[inst])?;
            self.rebind(inst.into(), &parts, &mut originals);
        }
        let result = self.value(root)?;
        self.restore_lanes(saved);
        self.build.set_whole_wave(false);
        for (value, span) in originals {
            self.span_of(value).into_iter().for_each(|own| *own = span);
        }
        Ok(result.into_iter().map(|part| self.moved(part)).collect())
    }
}
