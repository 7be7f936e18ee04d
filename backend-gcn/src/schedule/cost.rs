//! What a node asks of the hardware. The figures are those of the machine model in `isa`, in passes: four cycles on
//! GCN, and one on RDNA.

use wavesmith_isa::latency::{LDS_LATENCY, MEMORY_LATENCY, SCALAR_CACHE_LATENCY};
use wavesmith_isa::{Features, Flags, Form, Format, Hazards, Opcode, Target};

use crate::mir::{Bank, Function, Inst, Op, Purpose, WaitMask};

/// The wait states beyond its passes before a matrix instruction's result can be read.
const MATRIX_RESULT_DELAY: u16 = 4;
/// The wait states before GCN's matrix and DPP instructions can read the result of a vector instruction.
const EARLY_READ_DELAY: u16 = 2;
/// The wait states of CDNA's hazards after a vector instruction that writes an SGPR, and after a dot product.
const SGPR_RESULT_DELAY: u16 = 2;
const DOT_RESULT_DELAY: u16 = 3;
/// The passes for which each dword of an access holds the way to LDS or memory. Several SIMDs share that way, so this
/// is a multiple of what a wave alone would take.
const PASSES_FOR_EACH_DWORD: u16 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// The scalar unit, which is never short, or none.
    #[default]
    Scalar,
    Vector,
    /// RDNA's unit for transcendentals.
    Transcendental,
    /// CDNA's matrix unit, beside which the vector unit goes on.
    Matrix,
    Lds,
    VectorMemory,
    ScalarMemory,
}

impl Unit {
    pub const COUNT: usize = Unit::ScalarMemory as usize + 1;

    /// Whether the unit queues its requests, so that the wave goes on meanwhile, and answers them in order.
    pub fn is_memory(self) -> bool {
        matches!(self, Unit::Lds | Unit::VectorMemory | Unit::ScalarMemory)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub unit: Unit,
    /// For how long the wave can issue nothing else.
    pub issue: u16,
    /// For how long the unit is held.
    pub occupies: u16,
    /// The time from the start, or from when a memory unit has served the request, until the result can be read.
    pub latency: u16,
    /// Whether the node adds to an accumulator, which another such node can then take as soon as the unit is free.
    pub accumulates: bool,
    /// How much earlier than others the node reads the results of vector instructions.
    pub reads_early: u16,
    /// Whether the node may issue together with another of its kind.
    pub can_pair: bool,
    /// The accesses that must have finished before the node starts, as bits of a [`WaitMask`].
    pub awaits: u16,
}

impl Cost {
    /// The cost of one instruction, or of several that pass SCC or VCC between them.
    pub fn of(function: &Function, insts: &[Inst]) -> Cost {
        let mut cost = Cost::of_inst(function, &insts[0]);
        for inst in &insts[1..] {
            let next = Cost::of_inst(function, inst);
            let (issue, latency) = (cost.issue.saturating_add(next.issue), cost.issue.saturating_add(next.latency));
            cost = Cost { issue, latency, can_pair: false, ..next };
        }
        cost
    }

    /// The time that the node takes if every operand is ready.
    pub fn duration(self) -> i32 {
        if self.unit == Unit::Vector { self.issue.max(self.occupies) } else { self.issue }.into()
    }

    fn of_inst(function: &Function, inst: &Inst) -> Cost {
        let target = &function.target;
        match inst.op {
            Op::Real(opcode) if opcode.format().is_vector_alu() => Cost::of_valu(inst, opcode, target),
            // The program's own wait must not move up into the work that it means to overlap with the loads.
            _ if inst.limits_vector_loads(target) => {
                Cost { issue: 1, awaits: WaitMask::VECTOR_LOADS, ..Cost::default() }
            }
            Op::Real(opcode) if opcode.format().is_scalar_alu() => {
                let latency = if target.has_rdna_pipeline() { opcode.result_cycles(target) as u16 } else { 1 };
                let drains = opcode == Opcode::SBarrier && !target.has(Features::BACK_OFF_BARRIER);
                let awaits = if drains { WaitMask::LDS | WaitMask::VECTOR_LOADS } else { 0 };
                Cost { issue: 1, latency, awaits, ..Cost::default() }
            }
            Op::Real(opcode) => Cost::of_access(inst, opcode, target),
            Op::OrderingWait => Cost { awaits: inst.modifiers.immediate, ..Cost::default() },
            Op::InlineAssembly if let Some(opcode) = function.first_opcode_of_assembly(inst) => {
                Cost { can_pair: false, ..Cost::of_inst(function, &Inst::new(opcode, &[], &[])) }
            }
            Op::ReadIndexed | Op::WriteIndexed => {
                let one = Cost::of_valu(inst, Opcode::VMovB32, target);
                Cost { issue: one.issue + 1, latency: one.latency + 1, can_pair: false, ..one }
            }
            // The allocator removes most copies within a bank.
            Op::Copy if let Some((to, _)) = inst.as_copy().filter(|(to, from)| to.bank != from.bank) => {
                let one = Cost::of_valu(inst, Opcode::VMovB32, target);
                let rest = u16::from(to.dwords) - 1;
                Cost { issue: one.issue + rest, latency: one.latency + rest, ..one }
            }
            _ => Cost::default(),
        }
    }

    fn of_valu(inst: &Inst, opcode: Opcode, target: &Target) -> Cost {
        let ordinary = |passes: u16| Cost { unit: Unit::Vector, issue: passes, occupies: passes, ..Cost::default() };
        if opcode.has(Flags::MATRIX) {
            let shape = inst.physical_modifiers(opcode).matrix_shape().expect("a matrix instruction has a shape");
            let passes = shape.passes(target).into();
            let unit = if shape.is_xdl(target) { Unit::Matrix } else { Unit::Vector };
            let latency = passes + MATRIX_RESULT_DELAY;
            return Cost {
                unit,
                issue: 1,
                latency,
                accumulates: true,
                reads_early: EARLY_READ_DELAY,
                ..ordinary(passes)
            };
        }
        let passes = opcode.passes(target) as u16;
        if target.has_rdna_pipeline() {
            let cost = Cost { latency: opcode.result_cycles(target) as u16, ..ordinary(passes) };
            let has_pairs = target.has(Features::DUAL_ISSUE) && target.wave_size() == 32;
            return match opcode {
                _ if opcode.has(Flags::WAVE_MATRIX) => Cost { issue: 1, ..cost },
                _ if opcode.uses_transcendental_unit(target) => {
                    Cost { unit: Unit::Transcendental, issue: passes.div_ceil(4), ..cost }
                }
                Opcode::VFmaF32 => Cost { can_pair: has_pairs, ..cost },
                _ => Cost {
                    can_pair: has_pairs && opcode.can_pair_at(1, Form::Native, target) && inst.form == Form::Native,
                    ..cost
                },
            };
        }
        // Of the instructions with a second result, only these are chosen for its sake.
        let has_carry =
            matches!(opcode, Opcode::VAddCoU32 | Opcode::VAddcCoU32 | Opcode::VSubCoU32 | Opcode::VSubbCoU32);
        let writes_sgpr = has_carry || inst.defs[0].reg().is_some_and(|reg| reg.bank == Bank::Scalar);
        let accumulates = opcode.has(Flags::DOT) && target.has_hazard(Hazards::DOT_RESULT);
        let delay = if accumulates {
            DOT_RESULT_DELAY
        } else if writes_sgpr && target.has_hazard(Hazards::VALU_COEXECUTION) && inst.purpose == Purpose::Plain {
            SGPR_RESULT_DELAY
        } else {
            u16::from(opcode.has(Flags::TRANSCENDENTAL) && target.has_hazard(Hazards::TRANS_FORWARDING))
        };
        Cost {
            unit: if opcode.waits_for_matrix_unit(target) { Unit::Matrix } else { Unit::Vector },
            latency: passes + delay,
            accumulates,
            reads_early: if inst.form == Form::Dpp { EARLY_READ_DELAY } else { 0 },
            ..ordinary(passes)
        }
    }

    fn of_access(inst: &Inst, opcode: Opcode, target: &Target) -> Cost {
        let (unit, cycles) = match opcode.format() {
            Format::Ds => (Unit::Lds, LDS_LATENCY),
            // A scalar load often misses, if only because it is the first to read the kernel's arguments.
            Format::Smem => (Unit::ScalarMemory, SCALAR_CACHE_LATENCY.midpoint(MEMORY_LATENCY)),
            _ => (Unit::VectorMemory, MEMORY_LATENCY),
        };
        let dwords = if unit == Unit::ScalarMemory { 0 } else { inst.memory_data().map_or(1, |data| data.dwords) };
        let latency = cycles as u16 / target.processor.speeds.cycles_per_pass() as u16;
        Cost { unit, issue: 1, occupies: PASSES_FOR_EACH_DWORD * u16::from(dwords), latency, ..Cost::default() }
    }
}
