//! Whole-wave mode: the operand of `llvm.amdgcn.strict.wwm` is computed with every lane on.
//!
//! The instructions that lead to that operand have already been selected for the active lanes. At the intrinsic they
//! are selected a second time, between two changes of `exec`, in whole-wave registers, which allocation keeps apart
//! from the values of inactive lanes. The first selection is then usually dead code.
//!
//! `llvm.amdgcn.set.inactive` gives the inactive lanes their starting values. It fills a whole-wave VGPR, which only the
//! second selection reads. A phi between that and `strict.wwm` gets a second, whole-wave phi, whose inputs are computed
//! in the same way at the ends of its predecessors.

use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::{Intrinsic, Properties};
use wavesmith_frontend::ir::{self, Body, Instruction, Op, Type, Value};
use wavesmith_isa::Opcode;

use super::Selector;
use crate::builder::{Part, Parts};
use crate::mir::{Bank, Inst, Operand, Reg};

/// The most values in one whole-wave computation.
const MAX_COMPUTATION_SIZE: usize = 4096;

#[derive(Default)]
pub(super) struct WholeWaveState {
    /// For each `set.inactive` call and each whole-wave phi, the VGPRs that hold its result in every lane.
    sources: FxHashMap<ir::Inst, Parts>,
    /// The phis that whole-wave values pass through.
    phis: FxHashSet<ir::Inst>,
    /// For such a phi at the join of a divergent branch, its input on the edge that skips the branch's side.
    skipping_inputs: FxHashMap<ir::Inst, Parts>,
    /// A cache of the values that are known not to depend on any `set.inactive`.
    independent_values: FxHashSet<Value>,
}

impl WholeWaveState {
    pub fn of(body: &Body) -> WholeWaveState {
        let is_start = |inst: ir::Inst| body[inst].intrinsic() == Some(Intrinsic::AmdgcnSetInactive);
        if !body.all_insts().any(is_start) {
            return WholeWaveState::default();
        }
        // This goes back from each `strict.wwm`, and then forward from each `set.inactive` over the same edges.
        let mut users: FxHashMap<ir::Inst, Vec<ir::Inst>> = FxHashMap::default();
        let mut worklist: Vec<ir::Inst> = body.all_insts().filter(|&inst| ends_computation(&body[inst])).collect();
        while let Some(user) = worklist.pop() {
            for operand in body[user].operands.iter().filter_map(|operand| operand.as_inst()) {
                let passes_on = body[operand].op == Op::Phi || is_repeatable(&body[operand]);
                if !users.contains_key(&operand) && passes_on && !ends_computation(&body[operand]) {
                    worklist.push(operand);
                }
                users.entry(operand).or_default().push(user);
            }
        }
        let mut reached = FxHashSet::default();
        worklist.extend(body.all_insts().filter(|&inst| is_start(inst)));
        while let Some(inst) = worklist.pop() {
            let users = users.remove(&inst).unwrap_or_default().into_iter();
            worklist.extend(users.filter(|&user| !ends_computation(&body[user]) && reached.insert(user)));
        }
        reached.retain(|&inst| body[inst].op == Op::Phi);
        WholeWaveState { phis: reached, ..WholeWaveState::default() }
    }
}

fn ends_computation(instruction: &Instruction) -> bool {
    matches!(instruction.intrinsic(), Some(Intrinsic::AmdgcnWwm | Intrinsic::AmdgcnStrictWwm))
}

/// The lanes that are turned on for a computation.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    Quads,
    Wave,
}

/// What must be computed again in whole-wave mode.
#[derive(Default)]
struct Computation {
    /// The instructions, each after those that it uses.
    insts: Vec<ir::Inst>,
    /// The `set.inactive` calls and the whole-wave phis that they use.
    sources: Vec<ir::Inst>,
    /// The other values that they use. These are defined only in the lanes that are active.
    ordinary_inputs: Vec<Value>,
}

/// A step of a depth-first walk in post-order.
enum Visit {
    Enter(Value),
    /// All the operands of this instruction have been visited.
    Leave(ir::Inst),
}

/// Whether an instruction can simply be run again, with more lanes.
fn is_repeatable(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Intrinsic(intrinsic, _) => {
            let effects = [Properties::READS_MEMORY, Properties::WRITES_MEMORY, Properties::SIDE_EFFECTS];
            let reads_input = instruction.operands.is_empty();
            !reads_input
                && intrinsic != Intrinsic::AmdgcnSetInactive
                && !effects.into_iter().any(|effect| intrinsic.has(effect))
        }
        Op::Phi | Op::GetElementPtr(_) | Op::Alloca(..) | Op::Call(_) => false,
        _ => instruction.memory_access().is_none(),
    }
}

impl Selector<'_> {
    /// Turns every lane on, and returns the old `exec`.
    pub(super) fn enable_all_lanes(&mut self) -> Reg {
        let saved_exec = self.builder.new_mask_register();
        self.builder.emit(self.builder.masks.or_save_exec, &[saved_exec.into()], &[Operand::integer(-1)]);
        self.builder.start_exec_region();
        saved_exec
    }

    /// Turns on all the lanes of each quad that has one on, and returns the old `exec`.
    pub(super) fn enable_whole_quads(&mut self) -> Reg {
        let masks = self.builder.masks;
        let saved_exec = self.builder.copy_of(masks.exec);
        self.builder.emit(masks.whole_quads, &[masks.exec.into()], &[masks.exec.into()]);
        self.builder.start_exec_region();
        saved_exec
    }

    pub(super) fn restore_exec(&mut self, saved_exec: Reg) {
        self.builder.push(Inst::copy(self.builder.masks.exec, saved_exec));
        self.builder.start_exec_region();
    }

    /// Outside whole-wave mode only the active lanes matter, so there the result is just the first operand.
    pub(super) fn select_set_inactive(&mut self, inst: ir::Inst, call: &Instruction) -> Result<Parts> {
        let (active, inactive) = (self.parts_of(call.operands[0])?, self.parts_of(call.operands[1])?);
        if self.module.is_aggregate(call.ty) || self.builder.is_whole_wave() {
            return self.unsupported_operation(call);
        }
        let active_dwords = self.pack_for_memory(call.ty, &active)?;
        let inactive_dwords = self.pack_for_memory(call.ty, &inactive)?;
        let mut results = Parts::new();
        for (active, inactive) in active_dwords.into_iter().zip(inactive_dwords) {
            let inactive = self.builder.read_first_lane(inactive);
            let inactive = self.builder.apply_shift(inactive);
            // No ordinary VGPR may be read with every lane on, since it might have to be reloaded there.
            self.builder.enter_whole_wave_mode();
            let [for_active, for_inactive, result] = [(); 3].map(|()| self.builder.new_vgpr());
            self.builder.assign(for_active, &[active]);
            let saved_exec = self.enable_all_lanes();
            self.builder.assign(for_inactive, &[inactive]);
            let sources = [for_inactive.into(), for_active.into(), saved_exec.into()];
            self.builder.push(Inst::new(Opcode::VCndmaskB32, &[result.into()], &sources));
            self.restore_exec(saved_exec);
            self.builder.leave_whole_wave_mode();
            results.push(Part::of(result));
        }
        self.whole_wave.sources.insert(inst, results);
        Ok(active)
    }

    /// Collects the repeatable instructions on which `root` depends, and the values from which they start.
    fn computation_of(&self, root: Value) -> Result<Computation> {
        let mut computation = Computation::default();
        let mut seen = FxHashSet::default();
        let mut stack = vec![Visit::Enter(root)];
        while let Some(visit) = stack.pop() {
            let value = match visit {
                Visit::Leave(inst) => {
                    computation.insts.push(inst);
                    continue;
                }
                Visit::Enter(value) if value.as_constant().is_some() || !seen.insert(value) => continue,
                Visit::Enter(value) => value,
            };
            if seen.len() > MAX_COMPUTATION_SIZE {
                return self
                    .unsupported(format!("a whole-wave computation of more than {MAX_COMPUTATION_SIZE} instructions"));
            }
            match value.as_inst() {
                Some(inst) if is_repeatable(&self.body[inst]) => {
                    stack.push(Visit::Leave(inst));
                    stack.extend(self.body[inst].operands.iter().copied().map(Visit::Enter));
                }
                Some(inst) if self.whole_wave.sources.contains_key(&inst) => {
                    computation.sources.push(inst);
                }
                _ => computation.ordinary_inputs.push(value),
            }
        }
        Ok(computation)
    }

    /// Fails if one of the inputs depends on a `set.inactive`, since its inactive lanes have been lost on the way.
    fn check_independent_of_set_inactive(&mut self, inputs: &[Value]) -> Result<()> {
        let mut worklist = inputs.to_vec();
        while let Some(value) = worklist.pop() {
            let Some(definition) = self.body.definition(value) else { continue };
            if !self.whole_wave.independent_values.insert(value) {
                continue;
            }
            match definition.intrinsic() {
                Some(Intrinsic::AmdgcnSetInactive) => {
                    return self.unsupported("a whole-wave value that passes through memory or a call");
                }
                // The result of an earlier whole-wave computation is an ordinary value.
                Some(Intrinsic::AmdgcnWwm | Intrinsic::AmdgcnStrictWwm) => {}
                _ => worklist.extend(definition.operands.iter().copied()),
            }
        }
        Ok(())
    }

    /// Copies the parts that are in vector registers to new VGPRs, which are whole-wave ones in whole-wave mode.
    fn copy_vector_parts(&mut self, mut parts: Parts) -> Parts {
        for part in &mut parts {
            if let (dword @ Part::Bits { bank: Bank::Vector | Bank::Accumulator, .. }, shift) = part.dword_and_shift() {
                let copy = self.builder.new_vgpr();
                self.builder.assign(copy, &[dword]);
                *part = Part::of(copy).shifted_right(shift);
            }
        }
        parts
    }

    /// Selects `llvm.amdgcn.strict.wwm` or `strict.wqm` with the operand `root`.
    pub(super) fn select_whole_wave(&mut self, root: Value, extent: Extent) -> Result<Parts> {
        if self.builder.is_whole_wave() {
            return self.parts_of(root);
        }
        let result = self.in_whole_wave(root, extent, |_, parts, _| Ok(parts))?;
        Ok(self.copy_vector_parts(result))
    }

    /// The registers of the whole-wave phi for an IR phi, if it has one. They are made on first use.
    fn whole_wave_phi(&mut self, phi: ir::Inst) -> Result<Parts> {
        if !self.whole_wave.phis.contains(&phi) {
            return Ok(Parts::new());
        }
        let ty = self.body[phi].ty;
        if self.module.is_aggregate(ty) || self.module.scalar_type(ty) == Type::I1 {
            return self.unsupported(format!("a whole-wave phi of {}", self.type_name(ty)));
        }
        if !self.whole_wave.sources.contains_key(&phi) {
            self.builder.enter_whole_wave_mode();
            let dwords =
                (0..self.module.store_size(ty).div_ceil(4)).map(|_| Part::of(self.builder.new_vgpr())).collect();
            self.builder.leave_whole_wave_mode();
            self.whole_wave.sources.insert(phi, dwords);
        }
        Ok(self.whole_wave.sources[&phi].clone())
    }

    pub(super) fn add_whole_wave_phi(&mut self, phi: ir::Inst) -> Result<()> {
        for dword in self.whole_wave_phi(phi)? {
            let result = self.builder.in_vgpr(dword);
            self.builder.add_phi(result);
        }
        Ok(())
    }

    /// Gives the whole-wave phi for an IR phi its input from the current block. After one side of a divergent branch,
    /// the lanes that are off keep the value with which they skipped it.
    pub(super) fn add_whole_wave_phi_input(&mut self, phi: ir::Inst) -> Result<()> {
        let results = self.whole_wave_phi(phi)?;
        if results.is_empty() {
            return Ok(());
        }
        let (ty, join) = (self.body[phi].ty, self.body[phi].parent);
        let leaves_loop =
            |&successor: &ir::Block| self.block_roles[successor].divergent_loop.is_some_and(|found| found.exit == join);
        if self.body.successors(self.block).iter().any(leaves_loop) {
            return self.unsupported("a whole-wave value that lanes take out of a loop in different rounds");
        }
        let input = self.summary.phi_input(self.body, phi, self.block);
        let skipping = self.whole_wave.skipping_inputs.get(&phi).cloned();
        let mut inputs = skipping.clone().unwrap_or_default();
        if !self.module.is_undefined(input) {
            inputs = self.in_whole_wave(input, Extent::Wave, |this, parts, active_lanes| {
                let mut dwords = this.pack_for_memory(ty, &parts)?;
                for (index, dword) in dwords.iter_mut().enumerate() {
                    let mut copy = this.builder.materialise_unshared(&[*dword], Bank::Vector);
                    if let Some(skipping) = &skipping {
                        let sources = [this.builder.in_vgpr(skipping[index]).into(), copy.into(), active_lanes.into()];
                        copy = this.builder.new_vgpr();
                        this.builder.push(Inst::new(Opcode::VCndmaskB32, &[copy.into()], &sources));
                    }
                    *dword = Part::of(copy);
                }
                Ok(dwords)
            })?;
            if self.block_roles[join].skipping_predecessor == Some(self.block) {
                self.whole_wave.skipping_inputs.insert(phi, inputs.clone());
            }
        }
        for (index, result) in results.into_iter().enumerate() {
            let input = inputs.get(index).map_or(Operand::Off, |&dword| self.builder.in_vgpr(dword).into());
            let result = self.builder.in_vgpr(result);
            self.builder.add_phi_input(result, input);
        }
        Ok(())
    }

    /// Computes `root` with every lane on. `finish` gets its parts, and the mask of the lanes that were on before.
    fn in_whole_wave(
        &mut self,
        root: Value,
        extent: Extent,
        finish: impl FnOnce(&mut Self, Parts, Reg) -> Result<Parts>,
    ) -> Result<Parts> {
        let Computation { insts, sources, ordinary_inputs } = self.computation_of(root)?;
        self.check_independent_of_set_inactive(&ordinary_inputs)?;

        // While the computation is selected again, its values stand for their whole-wave versions.
        let mut shadowed = Vec::new();
        self.builder.enter_whole_wave_mode();
        for input in ordinary_inputs {
            let parts = self.parts_of(input)?;
            let copies = self.copy_vector_parts(parts);
            shadowed.push((input, self.values.set(input, &copies)));
        }
        let saved_exec = match extent {
            Extent::Quads => self.enable_whole_quads(),
            Extent::Wave => self.enable_all_lanes(),
        };
        for source in sources {
            let dwords = self.whole_wave.sources[&source].clone();
            let parts = self.unpack_from_memory(self.body[source].ty, &dwords)?;
            shadowed.push((source.into(), self.values.set(source.into(), &parts)));
        }
        for inst in insts {
            let parts = self.select_instruction(inst, &self.body[inst])?;
            shadowed.push((inst.into(), self.values.set(inst.into(), &parts)));
        }
        let parts = self.parts_of(root)?;
        let result = finish(self, parts, saved_exec)?;
        self.restore_exec(saved_exec);
        self.builder.leave_whole_wave_mode();

        for (value, ordinary_parts) in shadowed {
            self.values.restore(value, ordinary_parts);
        }
        Ok(result)
    }
}
