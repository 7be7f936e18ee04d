//! Folds an instruction into the one that reads its result, within a stretch of a block in which `exec` is fixed.
//!
//! The rules are in `fusions`, `fields`, `lanes` and `halves`. This walks the code, counts uses, and drops what a fold leaves dead.

use wavesmith_isa::{Features, Flags, Form, Format, Modifiers, Opcode, Target};

use crate::mir::{Bank, ConstantBus, Function, Inst, Op, Operand, Purpose, Reg, Registers};

/// No literal is kept in an SGPR, and no load is delayed, across more instructions than this.
const REACH: usize = 32;

#[derive(Clone, Copy, Default)]
struct Unit {
    reads: u32,
    /// The stretch of its latest write, and that write's place in the output.
    stretch: u32,
    index: u32,
}

pub struct Combiner<'a> {
    pub target: Target,
    registers: &'a mut Registers,
    units: Vec<Unit>,
    stretch: u32,
    output: Vec<Inst>,
    is_dead: Vec<bool>,
    /// The latest literals that were put in SGPRs.
    literals: Vec<(u32, Reg)>,
}

pub fn combine(function: &mut Function) {
    let mut units = vec![Unit::default(); function.registers.unit_count()];
    for inst in function.insts() {
        function.visit_reads(inst, |reg| reg.units().for_each(|unit| units[unit as usize].reads += 1));
    }
    function.visit_phi_inputs(|reg, _| reg.units().for_each(|unit| units[unit as usize].reads += 1));
    let mut combiner = Combiner {
        target: function.target,
        registers: &mut function.registers,
        units,
        stretch: 0,
        output: Vec::new(),
        is_dead: Vec::new(),
        literals: Vec::new(),
    };
    for block in function.blocks.values_mut() {
        combiner.stretch += 1;
        combiner.output.reserve(block.insts.len());
        block.insts.drain(..).for_each(|inst| combiner.visit(inst));
        let kept = combiner.output.iter().zip(combiner.is_dead.drain(..)).filter(|(_, is_dead)| !is_dead);
        block.insts.extend(kept.map(|(inst, _)| *inst));
        combiner.output.clear();
    }
}

/// The bits of a 32-bit integer constant.
pub fn constant(operand: Operand) -> Option<u32> {
    match operand {
        Operand::Literal(bits) => Some(bits),
        Operand::Inline(inline) => inline.integer().map(|value| value as u32),
        _ => None,
    }
}

/// Gives a better instruction for the same result, if it finds one.
type Rule<'a> = fn(&mut Combiner<'a>, &Inst, Opcode) -> Option<Inst>;

impl<'a> Combiner<'a> {
    fn visit(&mut self, mut inst: Inst) {
        let is_arithmetic = |opcode: &Opcode| opcode.format().is_vector_alu() || opcode.format().is_scalar_alu();
        if let Some(opcode) = inst.opcode().filter(|_| inst.form == Form::Native && self.is_stable(&inst)) {
            let rules: &[Rule<'a>] = match is_arithmetic(&opcode) {
                _ if inst.purpose == Purpose::Condition => &[],
                true => &[
                    Self::merge_fields,
                    Self::fuse,
                    Self::skip_extensions,
                    Self::fold_lane_move,
                    Self::select_fields,
                    Self::load_into_half,
                ],
                false => &[Self::skip_extensions],
            };
            for rule in rules {
                if let Some(better) = inst.opcode().and_then(|opcode| rule(self, &inst, opcode)) {
                    better.use_registers().for_each(|reg| self.add_read(reg));
                    inst.use_registers().for_each(|reg| self.remove_read(reg));
                    inst = Inst { location: inst.location, ..better };
                }
            }
        }
        self.push(inst);
        if inst.writes_exec() || inst.flags().contains(Flags::SIDE_EFFECTS) || inst.op == Op::InlineAssembly {
            self.stretch += 1;
        }
    }

    fn push(&mut self, inst: Inst) {
        for unit in inst.def_registers().flat_map(Reg::units) {
            let unit = &mut self.units[unit as usize];
            (unit.stretch, unit.index) = (self.stretch, self.output.len() as u32);
        }
        self.output.push(inst);
        self.is_dead.push(false);
    }

    /// Emits a further instruction before the one being folded.
    pub fn insert(&mut self, inst: Inst) {
        inst.use_registers().for_each(|reg| self.add_read(reg));
        self.push(inst);
    }

    pub fn new_register(&mut self, bank: Bank, dwords: u8) -> Reg {
        self.units.extend(std::iter::repeat_n(Unit::default(), dwords.into()));
        self.registers.create(bank, dwords)
    }

    fn add_read(&mut self, reg: Reg) {
        reg.units().for_each(|unit| self.units[unit as usize].reads += 1);
    }

    fn remove_read(&mut self, reg: Reg) {
        let mut pending: smallvec::SmallVec<[Reg; 8]> = smallvec::smallvec![reg];
        while let Some(reg) = pending.pop() {
            reg.units().for_each(|unit| self.units[unit as usize].reads -= 1);
            let Some(index) = self.writer(reg).filter(|_| !self.registers.is_reserved(reg.first)) else { continue };
            let inst = &self.output[index];
            let is_unread = inst.def_registers().flat_map(Reg::units).all(|unit| self.units[unit as usize].reads == 0);
            if is_unread && inst.purpose == Purpose::Plain && !inst.has_effects() && !self.is_dead[index] {
                self.is_dead[index] = true;
                pending.extend(inst.use_registers());
            }
        }
    }

    /// The place of the latest write of exactly this register, if that is in the present stretch.
    #[inline]
    fn writer(&self, reg: Reg) -> Option<usize> {
        let unit = &self.units[reg.first as usize];
        let is_here = reg.is_virtual() && unit.stretch == self.stretch;
        is_here.then_some(unit.index as usize).filter(|&index| self.output[index].defs[0] == reg.into())
    }

    /// Whether its registers hold the same wherever in the stretch it runs.
    fn is_stable(&self, inst: &Inst) -> bool {
        inst.def_registers().chain(inst.use_registers()).all(|reg| {
            !reg.is_virtual() && reg.is_allocatable() || reg.is_virtual() && !self.registers.is_whole_wave(reg.first)
        })
    }

    pub fn reads_of(&self, operand: Operand) -> u32 {
        operand.reg().map_or(0, |reg| self.units[reg.first as usize].reads)
    }

    /// The instruction that computed an operand, if it could compute it again here.
    pub fn definition(&self, operand: Operand) -> Option<(Opcode, &Inst)> {
        self.definition_if(operand, |_| true)
    }

    /// The same, if its opcode is wanted, which is far quicker to find out.
    #[inline]
    pub fn definition_if(&self, operand: Operand, is_wanted: impl FnOnce(Opcode) -> bool) -> Option<(Opcode, &Inst)> {
        let reg = operand.reg()?;
        let inst = &self.output[self.writer(reg)?];
        let opcode = inst.opcode().filter(|&opcode| is_wanted(opcode))?;
        let is_ordinary = |reg: Reg| reg.is_virtual() && !self.registers.is_whole_wave(reg.first);
        let is_plain = inst.form == Form::Native && !inst.reads_destination();
        (is_plain && is_ordinary(reg) && inst.use_registers().all(is_ordinary)).then_some((opcode, inst))
    }

    /// The sources of the instruction with this opcode and no modifiers that computed an operand.
    pub fn sources(&self, operand: Operand, opcode: Opcode) -> Option<[Operand; 3]> {
        let (_, inst) = self.definition_if(operand, |found| found == opcode)?;
        (inst.modifiers == Modifiers::default()).then_some([inst.uses[0], inst.uses[1], inst.uses[2]])
    }

    /// As [`Combiner::sources`], where nothing else reads the operand.
    pub fn sole_sources(&self, operand: Operand, opcode: Opcode) -> Option<[Operand; 3]> {
        self.sources(operand, opcode).filter(|_| self.reads_of(operand) == 1)
    }

    /// The plain load that gave an operand, if nothing else reads it and nothing since can have changed memory.
    pub fn recent_load(&self, operand: Operand) -> Option<Inst> {
        let (_, &load) = self.definition(operand).filter(|_| self.reads_of(operand) == 1)?;
        let since = &self.output[self.writer(operand.reg()?)?..];
        let is_harmless = |inst: &Inst| !inst.has_effects();
        (load.flags().contains(Flags::LOAD) && since.len() <= REACH && since.iter().all(is_harmless)).then_some(load)
    }

    /// The DPP move that computed an operand, if nothing else reads it.
    pub fn dpp_move(&self, operand: Operand) -> Option<Inst> {
        let inst = self.output[self.writer(operand.reg()?).filter(|_| self.reads_of(operand) == 1)?];
        (inst.form == Form::Dpp && inst.is(Opcode::VMovB32) && self.is_stable(&inst)).then_some(inst)
    }

    /// Whether an operand is known to hold no value.
    pub fn is_undefined(&self, operand: Operand) -> bool {
        operand.reg().and_then(|reg| self.writer(reg)).is_some_and(|index| self.output[index].op == Op::Undefine)
    }

    /// Another instruction for the same result, if the processor has it and it can take these sources.
    pub fn rewrite(&mut self, old: &Inst, opcode: Opcode, sources: &[Operand]) -> Option<Inst> {
        let mut inst = Inst::new(opcode, &old.defs[..1], sources);
        let is_vector = opcode.format().is_vector_alu();
        let on_bus = |operand: &&Operand| match operand {
            Operand::Reg(reg) => is_vector && reg.bank == Bank::Scalar,
            other => matches!(other, Operand::Literal(_)),
        };
        let (mut scalars, mut bus) = (sources.iter().filter(on_bus), ConstantBus::new(opcode, &self.target));
        let first = scalars.clone().next();
        if !opcode.exists_on(&self.target) || !scalars.all(|&scalar| bus.take(scalar)) {
            return None;
        }
        let holds_literal = !is_vector
            || self.target.has(Features::LITERAL_E64)
            || opcode.format() == Format::Vop2 && sources[1].reg().is_some_and(|reg| reg.bank == Bank::Vector);
        if let Some(&Operand::Literal(bits)) = first.filter(|_| !holds_literal) {
            let holder = self.literal_in_register(bits).into();
            inst.uses.iter_mut().filter(|source| Some(&**source) == first).for_each(|source| *source = holder);
        }
        Some(inst)
    }

    fn literal_in_register(&mut self, bits: u32) -> Reg {
        let mut recent = self.literals.iter().rev().take(8);
        let is_near = |index: usize| !self.is_dead[index] && self.output.len() - index <= REACH;
        if let Some(&(_, holder)) = recent.find(|&&(held, reg)| held == bits && self.writer(reg).is_some_and(is_near)) {
            return holder;
        }
        let holder = self.new_register(Bank::Scalar, 1);
        self.insert(Inst::constant(holder, bits, &self.target));
        self.literals.push((bits, holder));
        holder
    }
}
