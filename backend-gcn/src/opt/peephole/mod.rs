//! `peephole-opt`: folds an instruction into one that reads its result.
//!
//! The pass needs SSA form and keeps it. It walks each block once, tries every rule on each instruction, and deletes
//! what a fold leaves unused. The rules are in the submodules: three-operand forms in `fusions`, bit-field extractions
//! in `bit_fields`, and the others in the modules that are named for them.
//!
//! A fold repeats the definition's work at its use, which is right only if the same lanes are on at both. So a rule
//! sees only definitions in the current *exec region*: a run of one block's instructions with no change of `exec` and
//! no side effect among them but barriers and fences.

mod bit_fields;
mod byte_permutes;
mod d16_loads;
mod dpp_combine;
mod exit_tests;
mod fusions;
mod half_registers;
mod mixed_precision;
mod sdwa;

use cranelift_entity::PrimaryMap;
use smallvec::{SmallVec, smallvec};
use wavesmith_isa::{Features, Flags, Form, Format, Modifiers, Opcode, Target};

use crate::analysis::use_counts::count_uses;
use crate::mir::{AssemblyId, Bank, ConstantBus, Function, InlineAssembly, Inst, Op, Operand, Purpose, Reg, Registers};

/// An SGPR that holds a literal is reused within this many instructions of its definition.
const LITERAL_REUSE_DISTANCE: usize = 32;
/// Only this many of the latest literals are searched for reuse.
const LITERALS_SEARCHED: usize = 8;

pub fn run_peepholes(function: &mut Function) {
    let use_counts = count_uses(function);
    let mut combiner = Combiner {
        target: function.target,
        registers: &mut function.registers,
        assemblies: &function.assemblies,
        def_sites: vec![DefSite::default(); use_counts.len()],
        use_counts,
        exec_region: 0,
        output: Vec::new(),
        is_dead: Vec::new(),
        literal_sgprs: Vec::new(),
    };
    for block in function.blocks.values_mut() {
        combiner.rewrite_block(&mut block.insts);
    }
}

/// Where a register unit was last defined.
#[derive(Clone, Copy, Default)]
struct DefSite {
    /// The number of the exec region, or zero if no definition has been seen.
    exec_region: u32,
    /// The index of the instruction in `Combiner::output`.
    index: u32,
}

struct Combiner<'a> {
    target: Target,
    registers: &'a mut Registers,
    assemblies: &'a PrimaryMap<AssemblyId, InlineAssembly>,
    /// The number of uses of each register unit, which every fold keeps current.
    use_counts: Vec<u32>,
    def_sites: Vec<DefSite>,
    /// The number of the current exec region. Regions are numbered from 1 through the whole function.
    exec_region: u32,
    /// The instructions of the current block that have been visited or inserted so far.
    output: Vec<Inst>,
    /// For each instruction of `output`, whether folds have taken its last use.
    is_dead: Vec<bool>,
    /// Each literal that this pass has put in an SGPR, with that SGPR.
    literal_sgprs: Vec<(u32, Reg)>,
}

/// A rule takes an instruction and its opcode, and returns a better instruction for the same result if it finds one.
type Rule<'a> = fn(&mut Combiner<'a>, &Inst, Opcode) -> Option<Inst>;

/// The value of a literal or an inline integer.
fn integer_constant(operand: Operand) -> Option<u32> {
    match operand {
        Operand::Literal(bits) => Some(bits),
        Operand::Inline(inline) => inline.integer().map(|value| value as u32),
        _ => None,
    }
}

impl<'a> Combiner<'a> {
    /// The rules for scalar and vector ALU instructions. Each sees the result of those before it.
    const ALU_RULES: [Rule<'a>; 11] = [
        Self::merge_bit_fields,
        Self::fold_into_byte_permute,
        Self::fold_extensions_into_mix,
        Self::fold_truncation_into_mix,
        Self::fuse,
        Self::drop_needless_extensions,
        Self::fold_dpp_move,
        Self::fold_into_sdwa,
        Self::fold_into_d16_load,
        Self::read_high_halves,
        Self::write_high_half,
    ];
    const MEMORY_RULES: [Rule<'a>; 1] = [Self::drop_needless_extensions];

    fn rewrite_block(&mut self, insts: &mut Vec<Inst>) {
        self.exec_region += 1;
        self.output.reserve(insts.len());
        for inst in insts.drain(..) {
            let inst = self.apply_rules(inst);
            if !self.test_before_step(&inst) {
                self.push(inst);
            }
            if inst.purpose == Purpose::NarrowExec {
                self.mark_narrowing_compare(inst.uses[0]);
            }
            if self.ends_exec_region(&inst) {
                self.exec_region += 1;
            }
        }
        let survivors = self.output.iter().zip(&self.is_dead).filter(|&(_, &is_dead)| !is_dead);
        insts.extend(survivors.map(|(&inst, _)| inst));
        self.output.clear();
        self.is_dead.clear();
    }

    /// Tells `form-cmpx`, which runs when uses can no longer be counted, that a branch is a compare's only reader.
    fn mark_narrowing_compare(&mut self, condition: Operand) {
        let Some(index) = condition.reg().and_then(|mask| self.def_index(mask)) else { return };
        let is_compare = self.output[index].opcode().is_some_and(|opcode| opcode.format() == Format::Vopc);
        let is_read_once =
            condition.reg().into_iter().flat_map(Reg::units).all(|unit| self.use_counts[unit as usize] == 1);
        if is_compare && is_read_once && self.output[index].purpose == Purpose::Plain && self.target.has_rdna_pipeline()
        {
            self.output[index].purpose = Purpose::OnlyNarrows;
        }
    }

    fn ends_exec_region(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::InlineAssembly => inst.assembly().is_some_and(|id| !self.assemblies[id].is_plain_arithmetic),
            Op::Fence | Op::OrderingWait | Op::ScheduleGroup | Op::Interleave => false,
            Op::Real(
                Opcode::SBarrier | Opcode::SBarrierSignal | Opcode::SBarrierSignalIsfirst | Opcode::SBarrierWait,
            ) => false,
            _ => inst.writes_exec() || inst.flags().contains(Flags::SIDE_EFFECTS),
        }
    }

    fn apply_rules(&mut self, mut inst: Inst) -> Inst {
        let Some(opcode) = inst.opcode() else { return inst };
        // The rules preserve an instruction's results, but not the SCC that it sets.
        if inst.form != Form::Native || inst.purpose == Purpose::Condition || !self.has_ordinary_registers(&inst) {
            return inst;
        }
        let is_alu = opcode.format().is_vector_alu() || opcode.format().is_scalar_alu();
        let rules: &[Rule<'a>] = if is_alu { &Self::ALU_RULES } else { &Self::MEMORY_RULES };
        for rule in rules {
            let Some(better) = inst.opcode().and_then(|opcode| rule(self, &inst, opcode)) else { continue };
            // The new uses are counted first, so that no source of both instructions seems dead in between.
            self.add_uses(&better);
            for reg in inst.use_registers() {
                self.remove_use(reg);
            }
            inst = Inst { location: inst.location, ..better };
        }
        inst
    }

    /// Whether the instruction has no whole-wave register and no special register, such as `exec` or `m0`.
    fn has_ordinary_registers(&self, inst: &Inst) -> bool {
        let is_ordinary = |reg: Reg| reg.is_allocatable() && !self.registers.is_whole_wave(reg.first);
        inst.def_registers().chain(inst.use_registers()).all(is_ordinary)
    }

    fn push(&mut self, inst: Inst) {
        let site = DefSite { exec_region: self.exec_region, index: self.output.len() as u32 };
        for unit in inst.def_registers().flat_map(Reg::units) {
            self.def_sites[unit as usize] = site;
        }
        self.output.push(inst);
        self.is_dead.push(false);
    }

    /// Inserts a new instruction before the one that is being visited.
    fn insert(&mut self, inst: Inst) {
        self.add_uses(&inst);
        self.push(inst);
    }

    fn new_register(&mut self, bank: Bank, dwords: u8) -> Reg {
        let reg = self.registers.create(bank, dwords);
        self.use_counts.resize(self.registers.unit_count(), 0);
        self.def_sites.resize(self.registers.unit_count(), DefSite::default());
        reg
    }

    fn add_uses(&mut self, inst: &Inst) {
        for unit in inst.use_registers().flat_map(Reg::units) {
            self.use_counts[unit as usize] += 1;
        }
    }

    /// Removes one use of a register, and deletes the instructions of this exec region that become unused by that.
    fn remove_use(&mut self, reg: Reg) {
        let mut worklist: SmallVec<[Reg; 8]> = smallvec![reg];
        while let Some(reg) = worklist.pop() {
            for unit in reg.units() {
                self.use_counts[unit as usize] -= 1;
            }
            let Some(index) = self.def_index(reg) else { continue };
            let inst = &self.output[index];
            let is_unused = inst.def_registers().flat_map(Reg::units).all(|unit| self.use_counts[unit as usize] == 0);
            if is_unused
                && !self.is_dead[index]
                && inst.purpose == Purpose::Plain
                && !inst.has_effects()
                && !self.registers.is_reserved(reg.first)
            {
                self.is_dead[index] = true;
                worklist.extend(inst.use_registers());
            }
        }
    }

    /// The number of uses of a register operand. Any other operand has none.
    fn use_count(&self, operand: Operand) -> u32 {
        operand.reg().map_or(0, |reg| self.use_counts[reg.first as usize])
    }

    /// The index in `output` of the instruction whose first def is exactly `reg`, if that is in this exec region.
    #[inline]
    fn def_index(&self, reg: Reg) -> Option<usize> {
        let site = self.def_sites[reg.first as usize];
        let is_in_region = reg.is_virtual() && site.exec_region == self.exec_region;
        (is_in_region && self.output[site.index as usize].defs[0] == reg.into()).then_some(site.index as usize)
    }

    /// The instruction that defines an operand, with its opcode, if it would give the same result when repeated here.
    fn definition(&self, operand: Operand) -> Option<(Opcode, &Inst)> {
        let inst = &self.output[self.def_index(operand.reg()?)?];
        let opcode = inst.opcode()?;
        self.is_repeatable(inst).then_some((opcode, inst))
    }

    /// Whether the result depends only on the instruction's explicit sources, and those are SSA values.
    fn is_repeatable(&self, inst: &Inst) -> bool {
        let is_ssa_value = |reg: Reg| reg.is_virtual() && !self.registers.is_whole_wave(reg.first);
        inst.form == Form::Native
            && !inst.reads_destination()
            && inst.defs[0].reg().is_some_and(is_ssa_value)
            && inst.use_registers().all(is_ssa_value)
    }

    /// Matches an operand that is defined by `opcode` with no modifiers, and returns that instruction's sources.
    #[inline]
    fn match_def(&self, operand: Operand, opcode: Opcode) -> Option<[Operand; 3]> {
        let inst = &self.output[self.def_index(operand.reg()?)?];
        let matches = inst.is(opcode) && self.is_repeatable(inst) && inst.modifiers == Modifiers::default();
        matches.then_some([inst.uses[0], inst.uses[1], inst.uses[2]])
    }

    /// Like [`Combiner::match_def`], but the operand must have one use, so that a fold deletes its definition.
    fn match_one_use(&self, operand: Operand, opcode: Opcode) -> Option<[Operand; 3]> {
        self.match_def(operand, opcode).filter(|_| self.use_count(operand) == 1)
    }

    /// The source of the `s_mov_b32` that defines an operand, or else the operand itself.
    fn look_through_scalar_move(&self, operand: Operand) -> Operand {
        self.match_def(operand, Opcode::SMovB32).map_or(operand, |[source, ..]| source)
    }

    /// Makes an instruction that defines the result of `old` from `sources`. Returns `None` if the processor lacks the
    /// opcode, or if the sources exceed the constant bus. A literal that cannot be encoded is put in an SGPR.
    fn try_replace(&mut self, old: &Inst, opcode: Opcode, sources: &[Operand]) -> Option<Inst> {
        if !opcode.exists_on(&self.target) {
            return None;
        }
        // RDNA has room for a literal and an SGPR. Code that unpacks bit fields uses one mask many times.
        if let (
            Opcode::VAndOrB32,
            &[value, Operand::Literal(mask), bits @ Operand::Literal(_)]
            | &[Operand::Literal(mask), value, bits @ Operand::Literal(_)],
        ) = (opcode, sources)
            && value.is_vgpr()
            && self.target.has(Features::LITERAL_E64)
        {
            return Some(Inst::new(opcode, &old.defs[..1], &[value, self.literal_in_sgpr(mask).into(), bits]));
        }
        // A scalar instruction has no constant bus, but the same rule limits it to one literal.
        let is_valu = opcode.format().is_vector_alu();
        let mut bus = ConstantBus::new(opcode, &self.target);
        let mut literal = None;
        for &source in sources {
            match source {
                Operand::Literal(bits) => literal = Some(bits),
                Operand::Reg(reg) if is_valu && reg.bank == Bank::Scalar => {}
                _ => continue,
            }
            if !bus.try_add(source) {
                return None;
            }
        }

        let mut inst = Inst::new(opcode, &old.defs[..1], sources);
        let can_encode_literal = !is_valu
            || self.target.has(Features::LITERAL_E64)
            || (opcode.format() == Format::Vop2 && sources[1].is_vgpr());
        if let Some(bits) = literal.filter(|_| !can_encode_literal) {
            let sgpr = self.literal_in_sgpr(bits);
            for source in inst.uses.iter_mut().filter(|source| **source == Operand::Literal(bits)) {
                *source = sgpr.into();
            }
        }
        Some(inst)
    }

    fn literal_in_sgpr(&mut self, bits: u32) -> Reg {
        let is_reusable = |index: usize| !self.is_dead[index] && self.output.len() - index <= LITERAL_REUSE_DISTANCE;
        for &(held, sgpr) in self.literal_sgprs.iter().rev().take(LITERALS_SEARCHED) {
            if held == bits && self.def_index(sgpr).is_some_and(is_reusable) {
                return sgpr;
            }
        }
        let sgpr = self.new_register(Bank::Scalar, 1);
        self.insert(Inst::constant(sgpr, bits, &self.target));
        self.literal_sgprs.push((bits, sgpr));
        sgpr
    }
}
