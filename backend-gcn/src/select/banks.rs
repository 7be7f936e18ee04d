//! Register-bank selection: decides, before any instruction is selected, which values live in SGPRs.
//!
//! It needs the uniformity analysis. A value is scalar if it is uniform, the scalar unit can compute it, and its
//! operands are scalar. Being uniform is not enough: a uniform value in a VGPR may be poison in some lanes, and
//! `v_readfirstlane_b32` might read one of those. So a VGPR's value returns to an SGPR only if it was computed from
//! scalars alone.
//!
//! The analysis is optimistic. One pass in layout order takes the values on back edges as scalar, and a worklist then
//! corrects what depends on those that are not. It also decides whether matrix instructions accumulate in AGPRs.

use cranelift_entity::{EntitySet, SecondaryMap};
use wavesmith_frontend::intrinsic::{Intrinsic, MachineKind, Properties};
use wavesmith_frontend::ir::{
    Align, Block, Body, CastOp, Declarations, GlobalId, Inst, Instruction, IntPredicate, Op, Symbol, Type, Value,
    ValueKind,
};
use wavesmith_isa::{Features, Target};
use wavesmith_midend::LoweredFunction;

use super::scalar_float::scalar_opcode;
use super::summary::FunctionSummary;
use crate::builder::Part;
use crate::mir::{Bank, Function};

/// Where a value lives. The variants form a lattice, in which the analysis only moves a value to a later one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Placement {
    #[default]
    Sgpr,
    /// A VGPR in which all active lanes hold the same bits, since it was computed from scalars alone.
    UniformVgpr,
    /// A VGPR whose lanes may differ.
    Vgpr,
}

/// How the placement of an instruction's result follows from that of its operands.
#[derive(Clone, Copy, PartialEq)]
enum BankRule {
    AlwaysScalar,
    /// The scalar unit computes the result if every operand is in SGPRs.
    ScalarIfOperandsAre,
    /// Float arithmetic that only the vector unit has. Equal operands give equal bits in every lane.
    VectorFloat,
    /// Like `VectorFloat`, but the scalar unit computes the result if every operand is in SGPRs.
    ScalarOrVectorFloat,
    /// The integer that the expansion of a division gets from a float reciprocal. If it is uniform it returns to an
    /// SGPR, so that the rest of the division is scalar.
    ReciprocalEstimate,
    AlwaysVector,
}

impl BankRule {
    /// The result's placement, given the greatest placement among the operands.
    fn apply(self, operands: Placement) -> Placement {
        match (self, operands) {
            (BankRule::AlwaysScalar, _)
            | (BankRule::ScalarIfOperandsAre | BankRule::ScalarOrVectorFloat, Placement::Sgpr)
            | (BankRule::ReciprocalEstimate, Placement::Sgpr | Placement::UniformVgpr) => Placement::Sgpr,
            (BankRule::VectorFloat | BankRule::ScalarOrVectorFloat, Placement::Sgpr | Placement::UniformVgpr) => {
                Placement::UniformVgpr
            }
            _ => Placement::Vgpr,
        }
    }
}

/// A use through which a change in the operand's placement can change the user's.
#[derive(Clone, Copy)]
struct Dependence {
    operand: Inst,
    user: Inst,
    rule: BankRule,
}

pub(super) struct RegisterBanks {
    placements: SecondaryMap<Inst, Placement>,
    /// The phis, shuffles, element accesses and bitcasts through which a value reaches the accumulator operand of a
    /// matrix instruction. They may have other users too.
    feeds_accumulator: EntitySet<Inst>,
    /// The bank of the accumulators that pass through phis.
    accumulator_bank: Bank,
    /// Those phis, with the matrix instructions and the moves that lead to them.
    carried: EntitySet<Inst>,
}

impl RegisterBanks {
    pub fn select(
        module: &Declarations,
        id: GlobalId,
        body: &Body,
        lowered: &LoweredFunction,
        summary: &FunctionSummary,
        function: &Function,
    ) -> RegisterBanks {
        let classifier =
            Classifier { module, body, lowered, has_scalar_floats: function.target.has(Features::SCALAR_FLOAT) };
        let (feeds_accumulator, live_dwords) = find_accumulator_values(module, body, &summary.matrix_accumulators);
        let accumulator_bank = choose_accumulator_bank(function, live_dwords);
        let mut carried = EntitySet::new();
        if accumulator_bank == Bank::Accumulator {
            let phis = feeds_accumulator.iter().filter(|&inst| body[inst].op == Op::Phi);
            carried = walk_back(body, phis.map(Value::from).collect(), accumulated_operands);
        }
        RegisterBanks { placements: classifier.place_values(id), feeds_accumulator, accumulator_bank, carried }
    }

    /// The bank of an MFMA's result, given the parts of its addend. Only the accumulators that a loop carries are worth
    /// AGPRs. Any other product is soon read by vector instructions, which would need a move for each dword.
    pub fn bank_of_product(&self, product: Inst, addend: &[Part], target: &Target) -> Bank {
        let has_addend_in_agprs = matches!(addend[0], Part::Bits { bank: Bank::Accumulator, .. });
        let has_choice = target.has(Features::UNIFIED_REGISTER_FILE);
        if self.carried.contains(product) || has_addend_in_agprs || !has_choice {
            self.accumulator_bank
        } else {
            Bank::Vector
        }
    }

    /// Whether the instruction's result is in vector registers or, for an `i1`, is a divergent mask.
    pub fn is_vector(&self, inst: Inst) -> bool {
        self.placements[inst] != Placement::Sgpr
    }

    /// The bank of a phi that is not an `i1`.
    pub fn bank_of_phi(&self, phi: Inst) -> Bank {
        if !self.is_vector(phi) {
            Bank::Scalar
        } else if self.feeds_accumulator.contains(phi) {
            self.accumulator_bank
        } else {
            Bank::Vector
        }
    }
}

/// The operands that an instruction only moves into its result.
fn moved_operands(instruction: &Instruction) -> Option<&[Value]> {
    match instruction.op {
        Op::Phi => Some(&instruction.operands),
        Op::InsertElement | Op::ShuffleVector => Some(&instruction.operands[..2]),
        Op::ExtractElement | Op::Cast(CastOp::Bitcast) => Some(&instruction.operands[..1]),
        _ => None,
    }
}

/// Like [`moved_operands`], but a matrix instruction passes its addend on.
fn accumulated_operands(instruction: &Instruction) -> Option<&[Value]> {
    match instruction.intrinsic() {
        Some(Intrinsic::Machine(machine)) if machine.kind() != MachineKind::Conversion => {
            Some(&instruction.operands[machine.addend_position(instruction.operands.len())..][..1])
        }
        _ => moved_operands(instruction),
    }
}

/// The instructions that `follow` accepts, from those in the worklist back through the operands that it gives.
fn walk_back(body: &Body, mut worklist: Vec<Value>, follow: fn(&Instruction) -> Option<&[Value]>) -> EntitySet<Inst> {
    let mut found = EntitySet::new();
    while let Some(value) = worklist.pop() {
        if let Some(inst) = value.as_inst()
            && let Some(operands) = follow(&body[inst])
            && found.insert(inst)
        {
            worklist.extend_from_slice(operands);
        }
    }
    found
}

/// Walks back from the matrix instructions' accumulator operands, through the instructions that only move values.
/// Returns those instructions, and the most dwords that their phis have in any one block.
fn find_accumulator_values(module: &Declarations, body: &Body, accumulators: &[Value]) -> (EntitySet<Inst>, u64) {
    let found = walk_back(body, accumulators.to_vec(), moved_operands);
    let mut phi_dwords = SecondaryMap::<Block, u64>::new();
    for phi in found.iter().map(|inst| &body[inst]).filter(|instruction| instruction.op == Op::Phi) {
        phi_dwords[phi.parent] += module.store_size(phi.ty) / 4;
    }
    (found, phi_dwords.values().copied().max().unwrap_or(0))
}

/// Other instructions can use an accumulator in VGPRs without moves. So AGPRs are chosen only where the processor
/// demands them, or where the accumulators would take more than half of the VGPRs.
fn choose_accumulator_bank(function: &Function, accumulator_dwords: u64) -> Bank {
    if !function.target.has(Features::AGPRS) {
        return Bank::Vector;
    }
    let needs_agprs = !function.target.has(Features::UNIFIED_REGISTER_FILE);
    let prefers_agprs = 2 * accumulator_dwords > function.budget.vgprs.into()
        && accumulator_dwords <= function.budget.agprs.into()
        && !function.frame.has_calls;
    if needs_agprs || prefers_agprs { Bank::Accumulator } else { Bank::Vector }
}

/// Finds the rule of each instruction of one function, and applies the rules.
struct Classifier<'a> {
    module: &'a Declarations,
    body: &'a Body,
    lowered: &'a LoweredFunction,
    has_scalar_floats: bool,
}

impl Classifier<'_> {
    fn place_values(&self, function: GlobalId) -> SecondaryMap<Inst, Placement> {
        let attributes = &self.module.function(function).attributes;
        let is_inreg = |argument| self.module.has_attribute(attributes.parameter(argument), Symbol::INREG);
        let mut placements = SecondaryMap::with_capacity(self.body.insts.len());
        let mut dependences = Vec::new();
        for user in self.body.all_insts() {
            let (rule, operands) = (self.rule_of(user), &self.body[user].operands);
            let placement_of = |operand: &Value| match operand.kind() {
                ValueKind::Inst(operand) => placements[operand],
                ValueKind::Argument(index) if !is_inreg(index) => Placement::Vgpr,
                _ => Placement::Sgpr,
            };
            let placement = rule.apply(operands.iter().map(placement_of).max().unwrap_or_default());
            placements[user] = placement;
            let may_still_change = placement != rule.apply(Placement::Vgpr);
            if may_still_change {
                let defining_insts = operands.iter().filter_map(|operand| operand.as_inst());
                dependences.extend(defining_insts.map(|operand| Dependence { operand, user, rule }));
            }
        }
        propagate_over_back_edges(&mut placements, dependences);
        placements
    }

    fn rule_of(&self, inst: Inst) -> BankRule {
        let rule = self.rule_without_scalar_floats(inst);
        let has_scalar_opcode = matches!(rule, BankRule::VectorFloat | BankRule::AlwaysVector)
            && self.has_scalar_floats
            && scalar_opcode(self.module, self.body, &self.body[inst]).is_some();
        if has_scalar_opcode { BankRule::ScalarOrVectorFloat } else { rule }
    }

    fn rule_without_scalar_floats(&self, inst: Inst) -> BankRule {
        use Intrinsic::*;
        let instruction = &self.body[inst];
        let may_be_scalar = match instruction.op {
            Op::Binary(op) if op.is_float() => return BankRule::VectorFloat,
            // The expansion of an integer division starts with these two, and its result should return to an SGPR.
            Op::Cast(CastOp::UiToFp) | Op::Intrinsic(AmdgcnRcp, _) => return BankRule::VectorFloat,
            Op::Cast(CastOp::FpToUi) if self.is_scaled_reciprocal(instruction.operands[0]) => {
                return BankRule::ReciprocalEstimate;
            }
            // The results of the control-flow intrinsics are a saved mask, and a condition that only the branch reads.
            Op::Alloca(..) | Op::Intrinsic(AmdgcnIf | AmdgcnElse | AmdgcnLoop, _) => return BankRule::AlwaysScalar,
            Op::Intrinsic(intrinsic, _) if intrinsic.has(Properties::ALWAYS_UNIFORM) => return BankRule::AlwaysScalar,

            Op::Intrinsic(Fabs | Copysign | Smin | Smax | Umin | Umax | UaddSat | UsubSat, _) => true,
            Op::Intrinsic(Ctlz | Cttz | Ctpop | Bitreverse | Fshl | Fshr, _) => true,
            Op::Intrinsic(ReadRegister | AmdgcnSBufferLoad | AmdgcnMakeBufferRsrc, _) => true,
            Op::Intrinsic(intrinsic, _) => {
                instruction.operands.is_empty() && !intrinsic.has(Properties::SOURCE_OF_DIVERGENCE)
            }
            Op::Phi => !self.lowered.uniformity.is_divergent(inst) && !self.chooses_at_divergent_join(instruction),
            Op::Load(_) => self.lowered.may_be_scalar_load(inst) && self.suits_scalar_load(instruction),
            // The scalar unit compares 64-bit integers only for equality.
            Op::ICmp(predicate) => {
                let ty = self.module.scalar_type(self.body.value_type(self.module, instruction.operands[0]));
                ty != Type::I64 || matches!(predicate, IntPredicate::Eq | IntPredicate::Ne)
            }
            Op::Cast(CastOp::FpTrunc | CastOp::FpExt | CastOp::FpToUi | CastOp::FpToSi | CastOp::SiToFp) => false,
            Op::FCmp(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) | Op::Call(_) => false,
            _ => true,
        };
        if may_be_scalar { BankRule::ScalarIfOperandsAre } else { BankRule::AlwaysVector }
    }

    /// Whether a value is a binary operation on the result of `llvm.amdgcn.rcp`, as in the expansion of a division.
    fn is_scaled_reciprocal(&self, value: Value) -> bool {
        let is_reciprocal = |&operand: &Value| {
            self.body.definition(operand).and_then(Instruction::intrinsic) == Some(Intrinsic::AmdgcnRcp)
        };
        let definition = self.body.definition(value);
        definition.is_some_and(|scaled| matches!(scaled.op, Op::Binary(_)) && scaled.operands.iter().any(is_reciprocal))
    }

    /// Whether a phi chooses between different values in a block that restores `exec`. Such a phi cannot be scalar
    /// even if it is uniform: all lanes took one side, but the wave may have run the scalar code of both.
    fn chooses_at_divergent_join(&self, phi: &Instruction) -> bool {
        let mut inputs = phi.operands.iter().filter(|&&input| !self.module.is_undefined(input));
        let has_different_inputs = inputs.next().is_some_and(|first| inputs.any(|other| other != first));
        let restores_exec =
            |&inst: &Inst| matches!(self.body[inst].intrinsic(), Some(Intrinsic::AmdgcnEndCf | Intrinsic::AmdgcnElse));
        let insts = &self.body[phi.parent].insts;
        let first_non_phi = insts.get(insts.partition_point(|&inst| self.body[inst].op == Op::Phi));
        has_different_inputs && first_non_phi.is_some_and(restores_exec)
    }

    /// The scalar unit loads only aligned dwords. So a load must be aligned, or lie at a known place within one dword.
    fn suits_scalar_load(&self, load: &Instruction) -> bool {
        let (pointer, access) = load.memory_access().expect("a load accesses memory");
        let is_within_known_dword =
            || self.module.store_size(load.ty) <= access.align.bytes() && self.has_aligned_base(pointer);
        access.is_simple()
            && !self.module.is_aggregate(load.ty)
            && (access.align >= Align::DWORD || is_within_known_dword())
    }

    /// Whether a pointer is at a constant offset from the kernel's arguments or the dispatch packet, which are aligned.
    fn has_aligned_base(&self, pointer: Value) -> bool {
        use Intrinsic::{AmdgcnDispatchPtr, AmdgcnImplicitargPtr, AmdgcnKernargSegmentPtr};
        let Some(mut definition) = self.body.definition(pointer) else { return false };
        if matches!(definition.op, Op::GetElementPtr(_))
            && definition.operands[1..].iter().all(|&index| self.module.int_value(index).is_some())
            && let Some(base) = self.body.definition(definition.operands[0])
        {
            definition = base;
        }
        matches!(definition.intrinsic(), Some(AmdgcnKernargSegmentPtr | AmdgcnImplicitargPtr | AmdgcnDispatchPtr))
    }
}

/// Corrects the placements that were chosen before that of an operand on a back edge was known.
fn propagate_over_back_edges(placements: &mut SecondaryMap<Inst, Placement>, mut dependences: Vec<Dependence>) {
    let is_violated = |each: &Dependence| each.rule.apply(placements[each.operand]) > placements[each.user];
    let mut worklist: Vec<Dependence> = dependences.iter().copied().filter(is_violated).collect();
    if worklist.is_empty() {
        return;
    }
    dependences.sort_unstable_by_key(|each| each.operand);
    while let Some(Dependence { operand, user, rule }) = worklist.pop() {
        let placement = rule.apply(placements[operand]);
        if placement > placements[user] {
            placements[user] = placement;
            let first = dependences.partition_point(|each| each.operand < user);
            worklist.extend(dependences[first..].iter().take_while(|each| each.operand == user));
        }
    }
}
