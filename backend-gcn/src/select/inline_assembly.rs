//! Calls of inline assembly. Selection puts each operand where its constraint says, and emits one pseudo-instruction
//! that defines the outputs and the clobbers. The text is assembled only after register allocation.

use wavesmith_frontend::ir::{InlineAsm, Instruction, Type, Value};
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_isa::Features;

use super::Selector;
use crate::builder::{Part, Parts, bank_of};
use crate::mir::{AssemblyOperand, Bank, InlineAssembly, Inst, Op, Operand, Purpose, Reg, Tie};

/// The clobbers that name no register to keep free. Nothing moves across a statement that could change the mode, and
/// SCC is never live across one.
const IMPLIED_CLOBBERS: [&str; 7] = ["memory", "cc", "scc", "mode", "dirflag", "fpsr", "flags"];

// The indices of the pseudo-instruction's two lists of defs.
const ORDINARY_DEFS: usize = 0;
const EARLY_CLOBBER_DEFS: usize = 1;

#[derive(Clone, Copy)]
struct Output {
    ty: Type,
    reg: Reg,
    /// Which list of defs has the register, and its index there.
    def_list: usize,
    def_index: usize,
}

struct Input {
    reg: Reg,
    dwords: Parts,
}

/// The operands of one statement, collected from its constraints.
#[derive(Default)]
struct Operands {
    /// What each placeholder stands for.
    placeholders: Vec<AssemblyOperand>,
    outputs: Vec<Output>,
    /// The inputs that are in registers.
    inputs: Vec<Input>,
    ties: Vec<Tie>,
    clobbers: Vec<Reg>,
    /// The registers of the two lists of defs.
    defs: [Vec<Reg>; 2],
    /// Whether the vector outputs are early clobbers, whatever their constraints say.
    writes_vectors_early: bool,
}

impl Selector<'_> {
    pub(super) fn select_inline_assembly(&mut self, call: &Instruction, assembly: &InlineAsm) -> Result<Parts> {
        let constraints = self.module.text(assembly.constraints);
        let mut operands = self.read_constraints(constraints, call, self.module.text(assembly.text))?;
        for Input { reg, dwords } in &mut operands.inputs {
            dwords.resize(reg.dwords.into(), Part::Undef);
            self.builder.assign(*reg, dwords);
        }
        let saved_registers = self.define_clobbers(&mut operands);

        let Operands { placeholders, outputs, inputs, ties, defs, clobbers, .. } = operands;
        let text = self.module.text(assembly.text).to_owned();
        let clobbers_memory = constraints.contains("~{memory}");
        let statement = InlineAssembly {
            ties,
            clobbers_memory,
            ..InlineAssembly::new(text, placeholders, self.position, &self.builder.target)
        };
        let may_change_state = !statement.is_plain_arithmetic || !clobbers.is_empty();
        let statement = self.builder.function.assemblies.push(statement);
        let defs = defs.map(|list| self.builder.register_list(list));
        let uses = self.builder.register_list(inputs.iter().map(|input| input.reg).collect());
        let has_effects = assembly.side_effects
            || outputs.is_empty()
            || outputs.iter().any(|output| !output.reg.is_virtual())
            || clobbers_memory;
        let purpose = if has_effects { Purpose::Ordered } else { Purpose::Plain };
        self.builder
            .push(Inst::pseudo(Op::InlineAssembly, &defs, &[uses, Operand::Assembly(statement)]).with_purpose(purpose));
        // The text may change `exec`, `m0` or the float mode.
        if may_change_state {
            self.builder.start_exec_region();
        }
        for (register, saved) in saved_registers {
            self.builder.push(Inst::copy(register, saved));
        }

        // Every output is copied before any is unpacked, so that physical registers are live only briefly.
        let copies: Vec<Reg> = outputs.iter().map(|output| self.builder.copy_of(output.reg)).collect();
        let mut parts = Parts::new();
        for (output, copy) in outputs.into_iter().zip(copies) {
            if self.is_lane_mask_operand(output.ty, copy) {
                parts.push(Part::divergent_mask(copy));
            } else {
                parts.extend(self.unpack_from_memory(output.ty, &Part::all(copy))?);
            }
        }
        Ok(parts)
    }

    /// Pairs the constraints with the call's results and arguments, and gives each operand its register or its text.
    fn read_constraints(&mut self, constraints: &str, call: &Instruction, text: &str) -> Result<Operands> {
        let position = self.position;
        let mismatch =
            || Diagnostic::new(position, "the constraints do not match the operands of this inline assembly");
        let result_types = match self.module.fields(call.ty) {
            [] if call.ty != Type::VOID => std::slice::from_ref(&call.ty),
            fields => fields,
        };
        let (mut result_types, mut arguments) = (result_types.iter(), call.arguments(self.module).iter());
        // Sources that were written for other processors, such as rocRAND, do not mark the result for this bug.
        let has_overlap_bug = self.has_feature(Features::MAD_64_OVERLAP_BUG)
            && InlineAssembly::names_64_bit_multiply_add(text, &self.builder.function.module_assembly);
        let mut operands = Operands { writes_vectors_early: has_overlap_bug, ..Operands::default() };
        let mut clobber_names = Vec::new();
        for constraint in constraints.split(',').map(str::trim).filter(|constraint| !constraint.is_empty()) {
            if let Some(clobber) = constraint.strip_prefix('~') {
                let name = clobber.trim_matches(['{', '}']);
                if !IMPLIED_CLOBBERS.contains(&name) {
                    operands.clobbers.extend(self.clobbered_registers(clobber)?);
                }
                clobber_names.push(AssemblyOperand::Text(name.to_owned()));
            } else if let Some(output) = constraint.strip_prefix('=') {
                self.add_output(&mut operands, output, *result_types.next().ok_or_else(mismatch)?)?;
            } else {
                let value = *arguments.next().ok_or_else(mismatch)?;
                // A number as the constraint ties the input to that output.
                let tied_output = match constraint.parse::<usize>() {
                    Ok(number) => Some(*operands.outputs.get(number).ok_or_else(mismatch)?),
                    Err(_) => None,
                };
                self.add_input(&mut operands, constraint, value, tied_output)?;
            }
        }
        if arguments.next().is_some() || result_types.next().is_some() {
            return Err(Diagnostic::new(position, "this inline assembly has operands with no constraint"));
        }
        // The clobbers have the numbers after the operands'.
        operands.placeholders.extend(clobber_names);
        Ok(operands)
    }

    fn add_output(&mut self, operands: &mut Operands, constraint: &str, ty: Type) -> Result<()> {
        let reg = self.register_for_constraint(constraint.trim_start_matches('&'), ty, Bank::Scalar)?;
        // An `&` marks an early-clobber output, which may share no register with an input.
        let is_early = constraint.starts_with('&')
            || operands.writes_vectors_early && reg.is_virtual() && reg.bank != Bank::Scalar;
        let def_list = if is_early { EARLY_CLOBBER_DEFS } else { ORDINARY_DEFS };
        let def_index = operands.defs[def_list].len();
        operands.defs[def_list].push(reg);
        operands.placeholders.push(AssemblyOperand::Def { list: def_list, index: def_index });
        operands.outputs.push(Output { ty, reg, def_list, def_index });
        Ok(())
    }

    fn add_input(
        &mut self,
        operands: &mut Operands,
        constraint: &str,
        value: Value,
        tied: Option<Output>,
    ) -> Result<()> {
        if let Some(text) = self.text_for_constant_constraint(constraint, value)? {
            operands.placeholders.push(AssemblyOperand::Text(text));
            return Ok(());
        }
        let (ty, parts, use_index) = (self.type_of(value), self.parts_of(value)?, operands.inputs.len());
        let reg = match tied {
            // In SSA form the input has a register of its own, until the two-address pass merges it with the output's.
            Some(Output { reg, def_list, def_index, .. }) if reg.is_virtual() => {
                operands.ties.push(Tie { def_list, def_index, use_index });
                self.builder.new_register(reg.bank, reg.dwords)
            }
            Some(physical_output) => physical_output.reg,
            None => self.register_for_constraint(constraint, ty, bank_of(&parts))?,
        };
        let dwords = if self.is_lane_mask_operand(ty, reg) {
            self.builder.mask_to_integer(parts[0])[..].into()
        } else {
            self.pack_for_memory(ty, &parts)?
        };
        operands.placeholders.push(AssemblyOperand::Use(use_index));
        operands.inputs.push(Input { reg, dwords });
        Ok(())
    }

    /// Adds the clobbered registers to the defs. One of the stack, or an untracked one, is saved instead, and is
    /// returned with its copy, to be restored right after the statement.
    fn define_clobbers(&mut self, operands: &mut Operands) -> Vec<(Reg, Reg)> {
        // A vector output might be spilled, through the clobbered register, before that is restored.
        let can_restore = operands.outputs.iter().all(|output| output.reg.bank == Bank::Scalar);
        let mut saved_registers = Vec::new();
        for clobber in operands.clobbers.iter().flat_map(|reg| reg.each_dword()) {
            if operands.outputs.iter().any(|output| output.reg.overlaps(clobber)) {
                continue;
            }
            let holds_stack = self.builder.function.stack_registers().iter().any(|reg| reg.overlaps(clobber));
            if can_restore && holds_stack || self.untracked_sgprs().contains(&clobber.register().index) {
                saved_registers.push((clobber, self.builder.copy_of(clobber)));
                continue;
            }
            // A clobber keeps every input out of its register, unless an input has asked for that very register.
            let holds_input = operands.inputs.iter().any(|input| input.reg.overlaps(clobber));
            operands.defs[if holds_input { ORDINARY_DEFS } else { EARLY_CLOBBER_DEFS }].push(clobber);
        }
        saved_registers
    }
}
