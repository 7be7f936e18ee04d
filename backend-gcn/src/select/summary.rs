//! The facts that selection needs before it starts: how each value is used, and what the function as a whole requires
//! of its frame and its inputs. One walk over the IR collects them, since the IR keeps no use lists.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_frontend::intrinsic::{Intrinsic, MachineKind};
use wavesmith_frontend::ir::{Align, BinaryOp, Block, Body, CastOp, Declarations, Flags, Inst, Instruction, Op, Value};

use crate::abi::Needs;
use crate::program::{self, Program};

/// A phi with more inputs than this gets an index, so that finding each predecessor's input is not quadratic.
const LONGEST_SEARCHED_PHI: usize = 16;

/// How an instruction's result is used.
#[derive(Clone, Copy, Default)]
struct Uses {
    count: u32,
    /// Whether some use is neither the address of a memory access nor the base of a `getelementptr`.
    has_non_address_use: bool,
    has_sign_extending_use: bool,
    has_zero_extending_use: bool,
    has_or_use: bool,
    /// Whether some use is not a sum or a difference in the value's own block that allows contraction.
    has_use_other_than_sum: bool,
}

#[derive(Default)]
pub(super) struct FunctionSummary {
    uses: SecondaryMap<Inst, Uses>,
    /// The input of each long phi from each of its predecessors.
    long_phi_inputs: FxHashMap<(Inst, Block), Value>,
    /// The pairs `(x, y)` for which the function computes `(x + constant) + y`.
    offset_sums: FxHashSet<(Value, Value)>,
    /// The preloaded inputs and the other set-up that the function's own code needs.
    pub needs: Needs,
    pub reads_kernel_arguments: bool,
    pub has_calls: bool,
    /// Whether the stack pointer changes after the prologue.
    pub has_dynamic_allocation: bool,
    /// The greatest alignment of a `byval` argument that a call copies to the stack.
    pub outgoing_alignment: Align,
    /// The accumulator operand, C, of each matrix intrinsic.
    pub matrix_accumulators: Vec<Value>,
}

/// Whether an `alloca` has a fixed place in the frame.
pub(super) fn is_static_alloca(module: &Declarations, body: &Body, alloca: &Instruction) -> bool {
    alloca.parent == body.entry() && module.int_value(alloca.operands[0]).is_some()
}

/// The operands of an `add`, or of an `or` that is as good as one.
pub(super) fn terms_of_sum(sum: &Instruction) -> Option<[Value; 2]> {
    let is_disjoint_or = sum.op == Op::Binary(BinaryOp::Or) && sum.flags.contains(Flags::DISJOINT);
    (sum.op == Op::Binary(BinaryOp::Add) || is_disjoint_or).then(|| [sum.operands[0], sum.operands[1]])
}

impl FunctionSummary {
    pub fn of(program: &Program, body: &Body) -> FunctionSummary {
        let mut summary = FunctionSummary { uses: SecondaryMap::with_capacity(body.insts.len()), ..Default::default() };
        for inst in body.all_insts() {
            let instruction = &body[inst];
            summary.record_uses(program.module, body, instruction);
            summary.record_requirements(program.module, body, instruction);
            summary.record_offset_sum(body, instruction);
            program.add_needs(&mut summary.needs, body, instruction);
            if instruction.op == Op::Phi && instruction.blocks.len() > LONGEST_SEARCHED_PHI {
                summary.long_phi_inputs.extend(instruction.incoming().map(|(block, value)| ((inst, block), value)));
            }
        }
        summary
    }

    fn record_uses(&mut self, module: &Declarations, body: &Body, user: &Instruction) {
        let is_sum =
            matches!(user.op, Op::Binary(BinaryOp::FAdd | BinaryOp::FSub)) && user.flags.contains(Flags::CONTRACT);
        let address_position = match user.op {
            Op::Load(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) => Some(0),
            Op::GetElementPtr(_) if module.vector_length(user.ty).is_none() => Some(0),
            Op::Store(_) => Some(1),
            _ => None,
        };
        for (position, operand) in user.operands.iter().enumerate() {
            if let Some(operand) = operand.as_inst() {
                let uses = &mut self.uses[operand];
                uses.count += 1;
                uses.has_non_address_use |= address_position != Some(position);
                uses.has_use_other_than_sum |= !is_sum || body[operand].parent != user.parent;
                uses.has_sign_extending_use |= matches!(user.op, Op::Cast(CastOp::SExt | CastOp::SiToFp));
                uses.has_zero_extending_use |= user.op == Op::Cast(CastOp::ZExt);
                uses.has_or_use |= user.op == Op::Binary(BinaryOp::Or);
            }
        }
    }

    fn record_offset_sum(&mut self, body: &Body, instruction: &Instruction) {
        let Some([left, right]) = terms_of_sum(instruction) else { return };
        for (offset, other) in [(left, right), (right, left)] {
            if other.as_constant().is_none()
                && let Some([variable, constant]) = body.definition(offset).and_then(terms_of_sum)
                && constant.as_constant().is_some()
            {
                self.offset_sums.insert((variable, other));
            }
        }
    }

    /// Whether the function also computes the sum of the two values with a constant added to one of them.
    pub fn is_also_summed_with_offset(&self, left: Value, right: Value) -> bool {
        self.offset_sums.contains(&(left, right)) || self.offset_sums.contains(&(right, left))
    }

    fn record_requirements(&mut self, module: &Declarations, body: &Body, instruction: &Instruction) {
        match instruction.op {
            Op::Call(_) if program::inline_assembly(module, instruction).is_none() => {
                self.has_calls = true;
                for index in 0..instruction.arguments(module).len() {
                    let attributes = program::argument_attributes(module, instruction, index);
                    if let Some((_, align)) = program::copied_by_value(module, &attributes) {
                        self.outgoing_alignment = self.outgoing_alignment.max(align);
                    }
                }
            }
            Op::Alloca(..) => self.has_dynamic_allocation |= !is_static_alloca(module, body, instruction),
            Op::Intrinsic(Intrinsic::Stacksave | Intrinsic::Stackrestore | Intrinsic::Stackaddress, _) => {
                self.has_dynamic_allocation = true
            }
            Op::Intrinsic(Intrinsic::Machine(machine), _) if machine.kind() != MachineKind::Conversion => {
                self.matrix_accumulators
                    .push(instruction.operands[machine.addend_position(instruction.operands.len())]);
            }
            Op::Intrinsic(Intrinsic::AmdgcnKernargSegmentPtr, _) => self.reads_kernel_arguments = true,
            _ => {}
        }
    }

    /// A phi's input from one of its predecessors.
    pub fn phi_input(&self, body: &Body, phi: Inst, predecessor: Block) -> Value {
        let input = if body[phi].blocks.len() > LONGEST_SEARCHED_PHI {
            self.long_phi_inputs.get(&(phi, predecessor)).copied()
        } else {
            body[phi].incoming_from(predecessor)
        };
        input.expect("a verified phi has an input for each predecessor")
    }

    pub fn use_count(&self, inst: Inst) -> u32 {
        self.uses[inst].count
    }

    /// Whether a pointer is needed as a value, and not only as the address of memory accesses.
    pub fn has_non_address_use(&self, inst: Inst) -> bool {
        self.uses[inst].has_non_address_use
    }

    /// Whether every use of a product could absorb it into a multiply-add.
    pub fn is_only_summed(&self, inst: Inst) -> bool {
        !self.uses[inst].has_use_other_than_sum
    }

    pub fn has_zero_extending_use(&self, inst: Inst) -> bool {
        self.uses[inst].has_zero_extending_use
    }

    pub fn has_or_use(&self, inst: Inst) -> bool {
        self.uses[inst].has_or_use
    }

    /// Whether some use of the value is a `sext` or an `sitofp`, for which a narrow load had better sign-extend.
    pub fn has_sign_extending_use(&self, inst: Inst) -> bool {
        self.uses[inst].has_sign_extending_use
    }
}
