//! What selection must know of a function before it starts: uses, and the bank of each value.
//!
//! A value is scalar if it is uniform, the scalar unit can compute it, and its operands are scalar.
//! A uniform value in a VGPR may have poison in some lanes, so it is fetched back only if made from scalars alone.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use wavesmith_frontend::intrinsic::{Intrinsic, MachineKind, Properties};
use wavesmith_frontend::ir::{
    Align, Block, Body, CastOp, Declarations, GlobalId, Inst, Instruction, Op, Symbol, Type, Value, ValueKind,
};
use wavesmith_isa::Features;
use wavesmith_midend::LoweredFunction;

use crate::abi::Needs;
use crate::mir::{Bank, Function};
use crate::program::{self, Program, argument_attributes, copied_by_value};

const LONG_PHI: usize = 16;

#[derive(Clone, Copy, Default)]
struct Facts {
    uses: u32,
    home: Home,
    /// Used as something other than an address.
    escapes: bool,
    is_sign_extended: bool,
    /// It is only moved about on its way to being a matrix instruction's C.
    accumulates: bool,
}

#[derive(Default)]
pub struct Survey {
    facts: SecondaryMap<Inst, Facts>,
    /// The entries of phis too long to search for each predecessor.
    long_phis: FxHashMap<(Inst, Block), Value>,
    pub has_calls: bool,
    pub has_dynamic_allocation: bool,
    pub needs: Needs,
    /// The alignment of the most aligned argument that a call copies to the stack.
    pub outgoing_alignment: Align,
    pub reads_kernel_arguments: bool,
    /// Each matrix instruction's C.
    addends: Vec<Value>,
    /// The most dwords of those in the phis of one block.
    accumulator_dwords: u64,
}

/// Where an instruction's result lives, before its operands are considered.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Scalar,
    FollowsOperands,
    /// Only the vector unit can compute it, each lane from its own operands.
    Arithmetic,
    /// As that, but it gives the integer from which a quotient starts, and the scalar unit can take over.
    Estimate,
    /// As `Arithmetic`, but the scalar unit has an instruction too.
    EitherArithmetic,
    Vector,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Home {
    #[default]
    Scalar,
    /// A VGPR whose active lanes are all alike, bit for bit.
    Copies,
    Varying,
}

impl Unit {
    fn home(self, operands: Home) -> Home {
        match (self, operands) {
            (Unit::Scalar, _)
            | (Unit::FollowsOperands | Unit::EitherArithmetic, Home::Scalar)
            | (Unit::Estimate, Home::Scalar | Home::Copies) => Home::Scalar,
            (Unit::Arithmetic | Unit::EitherArithmetic, Home::Scalar | Home::Copies) => Home::Copies,
            _ => Home::Varying,
        }
    }
}

impl Survey {
    pub fn of(program: &Program, id: GlobalId, body: &Body, lowered: &LoweredFunction) -> Survey {
        let (module, has_scalar_floats) = (program.module, program.target.has(Features::SCALAR_FLOAT));
        let mut survey = Survey { facts: SecondaryMap::with_capacity(body.insts.len()), ..Survey::default() };
        let attributes = &module.function(id).attributes;
        let in_vgprs = |argument| !module.has_attribute(attributes.parameter(argument), Symbol::INREG);
        // (operand, user) where the user's home may yet change because the operand's does.
        let mut dependents = Vec::new();
        let home_of = |facts: &SecondaryMap<Inst, Facts>, operand: Value| match operand.kind() {
            ValueKind::Inst(operand) => facts[operand].home,
            ValueKind::Argument(index) if in_vgprs(index) => Home::Varying,
            _ => Home::Scalar,
        };
        for inst in body.all_insts() {
            let instruction = &body[inst];
            survey.note(module, body, instruction);
            program.add_needs(&mut survey.needs, body, instruction);
            if instruction.op == Op::Phi && instruction.blocks.len() > LONG_PHI {
                survey.long_phis.extend(instruction.incoming().map(|(block, value)| ((inst, block), value)));
            }
            let unit = match unit_of(module, body, lowered, inst) {
                Unit::Arithmetic | Unit::Vector
                    if has_scalar_floats && super::scalar_float::opcode_of(module, body, instruction).is_some() =>
                {
                    Unit::EitherArithmetic
                }
                unit => unit,
            };
            let operands = instruction.operands.iter().map(|&operand| home_of(&survey.facts, operand));
            let home = unit.home(operands.max().unwrap_or_default());
            survey.facts[inst].home = home;
            if home != unit.home(Home::Varying) {
                dependents
                    .extend(instruction.operands.iter().filter_map(|operand| Some((operand.as_inst()?, inst, unit))));
            }
        }
        // Only what comes round a back edge was not yet known above.
        let is_stale = |facts: &SecondaryMap<Inst, Facts>, &(operand, user, unit): &(Inst, Inst, Unit)| {
            unit.home(facts[operand].home) > facts[user].home
        };
        let mut worklist: Vec<_> = dependents.iter().copied().filter(|edge| is_stale(&survey.facts, edge)).collect();
        if !worklist.is_empty() {
            dependents.sort_unstable_by_key(|edge| edge.0.index());
        }
        while let Some(edge @ (operand, user, unit)) = worklist.pop() {
            if is_stale(&survey.facts, &edge) {
                survey.facts[user].home = unit.home(survey.facts[operand].home);
                let first = dependents.partition_point(|edge| edge.0.index() < user.index());
                worklist.extend(dependents[first..].iter().take_while(|edge| edge.0 == user));
            }
        }
        survey.find_accumulators(module, body);
        survey
    }

    fn find_accumulators(&mut self, module: &Declarations, body: &Body) {
        let (mut pending, mut in_phis) = (self.addends.clone(), SecondaryMap::<Block, u64>::new());
        while let Some(value) = pending.pop() {
            let Some(inst) = value.as_inst().filter(|&inst| !self.facts[inst].accumulates) else { continue };
            let instruction = &body[inst];
            let moved = match instruction.op {
                Op::Phi => &instruction.operands[..],
                Op::InsertElement | Op::ShuffleVector => &instruction.operands[..2],
                Op::ExtractElement | Op::Cast(CastOp::Bitcast) => &instruction.operands[..1],
                _ => continue,
            };
            self.facts[inst].accumulates = true;
            pending.extend_from_slice(moved);
            if instruction.op == Op::Phi {
                in_phis[instruction.parent] += module.store_size(instruction.ty) / 4;
                self.accumulator_dwords = self.accumulator_dwords.max(in_phis[instruction.parent]);
            }
        }
    }

    /// VGPRs need no moves, so they serve wherever they can, unless the sums would take most of them.
    pub fn matrix_bank(&self, function: &Function) -> Bank {
        let is_crowded = 2 * self.accumulator_dwords > function.budget.vgprs.into()
            && self.accumulator_dwords <= function.budget.agprs.into()
            && !self.has_calls;
        if function.target.has(Features::AGPRS) && (is_crowded || !function.target.has(Features::UNIFIED_REGISTER_FILE))
        {
            Bank::Accumulator
        } else {
            Bank::Vector
        }
    }

    pub fn accumulates(&self, inst: Inst) -> bool {
        self.facts[inst].accumulates
    }

    fn note(&mut self, module: &Declarations, body: &Body, instruction: &Instruction) {
        let address_operand = match instruction.op {
            Op::Load(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) => Some(0),
            Op::GetElementPtr(_) if module.vector_length(instruction.ty).is_none() => Some(0),
            Op::Store(_) => Some(1),
            _ => None,
        };
        for (index, operand) in instruction.operands.iter().enumerate() {
            if let Some(operand) = operand.as_inst() {
                let facts = &mut self.facts[operand];
                facts.uses += 1;
                facts.escapes |= address_operand != Some(index);
                facts.is_sign_extended |= matches!(instruction.op, Op::Cast(CastOp::SExt | CastOp::SiToFp));
            }
        }
        match instruction.op {
            Op::Call(_) if program::inline_assembly(module, instruction).is_none() => {
                self.has_calls = true;
                for index in 0..instruction.arguments(module).len() {
                    if let Some((_, align)) = copied_by_value(module, &argument_attributes(module, instruction, index))
                    {
                        self.outgoing_alignment = self.outgoing_alignment.max(align);
                    }
                }
            }
            Op::Alloca(..) => self.has_dynamic_allocation |= !is_static_allocation(module, body, instruction),
            Op::Intrinsic(Intrinsic::Stacksave | Intrinsic::Stackrestore, _) => self.has_dynamic_allocation = true,
            Op::Intrinsic(Intrinsic::Machine(machine), _) if machine.kind() != MachineKind::Conversion => {
                self.addends.push(instruction.operands[machine.addend_position()]);
            }
            Op::Intrinsic(Intrinsic::AmdgcnKernargSegmentPtr, _) => self.reads_kernel_arguments = true,
            _ => {}
        }
    }

    pub fn incoming(&self, body: &Body, phi: Inst, predecessor: Block) -> Value {
        let value = match body[phi].blocks.len() > LONG_PHI {
            true => self.long_phis.get(&(phi, predecessor)).copied(),
            false => body[phi].incoming_from(predecessor),
        };
        value.expect("a verified phi has an entry for each predecessor")
    }

    pub fn uses(&self, inst: Inst) -> u32 {
        self.facts[inst].uses
    }

    pub fn is_vector(&self, inst: Inst) -> bool {
        self.facts[inst].home != Home::Scalar
    }

    pub fn escapes(&self, inst: Inst) -> bool {
        self.facts[inst].escapes
    }

    pub fn is_sign_extended(&self, inst: Inst) -> bool {
        self.facts[inst].is_sign_extended
    }
}

pub fn is_static_allocation(module: &Declarations, body: &Body, alloca: &Instruction) -> bool {
    alloca.parent == body.entry() && module.int_value(alloca.operands[0]).is_some()
}

/// Whether a phi picks one of two values where `exec` is restored. Even if all lanes went the same way, the scalar
/// instructions of the other side may have run.
fn chooses_by_mask(module: &Declarations, body: &Body, phi: &Instruction) -> bool {
    let mut values = phi.operands.iter().filter(|&&value| !module.is_undefined(value));
    let differs = values.next().is_some_and(|first| values.any(|other| other != first));
    let restores =
        |&inst: &Inst| matches!(body[inst].intrinsic(), Some(Intrinsic::AmdgcnEndCf | Intrinsic::AmdgcnElse));
    let insts = &body[phi.parent].insts;
    differs && insts.get(insts.partition_point(|&inst| body[inst].op == Op::Phi)).is_some_and(restores)
}

fn scales_reciprocal(body: &Body, value: Value) -> bool {
    let is_reciprocal =
        |&factor: &Value| body.definition(factor).and_then(Instruction::intrinsic) == Some(Intrinsic::AmdgcnRcp);
    body.definition(value)
        .is_some_and(|product| matches!(product.op, Op::Binary(_)) && product.operands.iter().any(is_reciprocal))
}

fn unit_of(module: &Declarations, body: &Body, lowered: &LoweredFunction, inst: Inst) -> Unit {
    use Intrinsic::*;
    let instruction = &body[inst];
    let follows_if = |condition| if condition { Unit::FollowsOperands } else { Unit::Vector };
    match instruction.op {
        Op::Binary(op) if op.is_float() => Unit::Arithmetic,
        Op::Cast(CastOp::FpToUi) if scales_reciprocal(body, instruction.operands[0]) => Unit::Estimate,
        Op::Cast(CastOp::UiToFp) | Op::Intrinsic(AmdgcnRcp, _) => Unit::Arithmetic,
        Op::Cast(CastOp::FpTrunc | CastOp::FpExt | CastOp::FpToUi | CastOp::FpToSi | CastOp::SiToFp) => Unit::Vector,
        Op::Phi => follows_if(!lowered.uniformity.is_divergent(inst) && !chooses_by_mask(module, body, instruction)),
        Op::Load(_) => {
            follows_if(lowered.may_be_scalar_load(inst) && super::memory::suits_scalar_load(module, body, inst))
        }
        Op::Alloca(..) => Unit::Scalar,
        // The first result of these is consumed by the branch, and the second is the saved mask.
        Op::Intrinsic(AmdgcnIf | AmdgcnElse | AmdgcnLoop, _) => Unit::Scalar,
        Op::Intrinsic(intrinsic, _) if intrinsic.has(Properties::ALWAYS_UNIFORM) => Unit::Scalar,
        Op::Intrinsic(intrinsic, _) => follows_if(
            instruction.operands.is_empty() && !intrinsic.has(Properties::SOURCE_OF_DIVERGENCE)
                || matches!(intrinsic, Fabs | Copysign | Smin | Smax | Umin | Umax | Ctlz | Cttz | Ctpop | Bswap)
                || matches!(
                    intrinsic,
                    Bitreverse | Fshl | Fshr | ReadRegister | AmdgcnSBufferLoad | AmdgcnMakeBufferRsrc
                ),
        ),
        Op::ICmp(predicate) => {
            let operand = module.scalar_type(body.value_type(module, instruction.operands[0]));
            follows_if(operand != Type::I64 || super::compare::relation(predicate).is_equality())
        }
        Op::FCmp(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) | Op::Call(_) => Unit::Vector,
        _ => Unit::FollowsOperands,
    }
}
