//! The start and the end of a shader: its arguments, its first `exec`, its results, and the jump to a chain's next link.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::{self, Instruction, Stage, Type, Value};
use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Features, Register};
use wavesmith_mc::System;

use super::Selector;
use super::layout::Leaf;
use crate::abi::{
    self, CHAIN_SCRATCH_RESOURCE, CallingConvention, FIRST_CHAIN_VGPR, IMPLICIT_BUFFER_POINTER, ShaderArgument,
    ShaderInputs,
};
use crate::builder::{Part, Parts};
use crate::mir::{Bank, Inst, Op, Operand, Reg};

/// The width of the number of lanes that `llvm.amdgcn.init.exec.from.input` takes from its argument.
const LANE_COUNT_BITS: u32 = 7;

impl Selector<'_> {
    /// Each scalar and vector among the arguments.
    fn shader_arguments(&self) -> Result<Vec<ShaderArgument>> {
        let mut is_used = vec![false; self.body.arguments.len()];
        for operand in self.body.all_insts().flat_map(|inst| &self.body[inst].operands) {
            if let Some(index) = operand.as_argument() {
                is_used[index] = true;
            }
        }
        let mut arguments = Vec::new();
        for (index, argument) in self.body.arguments.iter().enumerate() {
            let bank = self.argument_bank(&[self.module.function(self.function_id).attributes.parameter(index)]);
            for leaf in self.leaves(argument.ty)? {
                let dwords = self.passed_dwords_of_leaf(leaf.shape) as u32;
                arguments.push(ShaderArgument { bank, dwords, is_used: is_used[index] });
            }
        }
        Ok(arguments)
    }

    /// The registers of a shader's results. Floats of up to 32 bits go in VGPRs, and all else in SGPRs.
    fn shader_results(&self) -> Result<Vec<Reg>> {
        let (mut results, mut next) = (Vec::new(), [0, 0]);
        for Leaf { ty, shape, .. } in self.leaves(self.module.signature(self.function_id).result)? {
            let is_packed = shape.is_packed_in_registers() && self.has_feature(Features::INSTRUCTIONS_16_BIT);
            let is_vector = match self.module.scalar_type(ty) {
                Type::FLOAT | Type::HALF => true,
                element => element == Type::BFLOAT && !is_packed,
            };
            for _ in 0..self.passed_dwords_of_leaf(shape) {
                let number = &mut next[usize::from(is_vector)];
                self.check_shader_registers(if is_vector { [0, *number + 1] } else { [*number + 1, 0] })?;
                results.push(if is_vector { Reg::vgpr(*number, 1) } else { Reg::sgpr(*number, 1) });
                *number += 1;
            }
        }
        Ok(results)
    }

    fn check_shader_registers(&self, [sgprs, vgprs]: [u32; 2]) -> Result<()> {
        let processor = self.builder.target.processor;
        if sgprs >= processor.sgprs.min(Register::SGPR_END.into()) || vgprs > processor.vgprs {
            return self.unsupported("passing more values than the processor has registers");
        }
        Ok(())
    }

    /// Gives the function its calling convention, a place for its scratch resource, and room for what it passes.
    pub(super) fn lay_out_shader(&mut self, stage: Stage) -> Result<ShaderInputs> {
        let (system, target) = (self.program.system, self.builder.target);
        if system == System::Hsa {
            return self.unsupported("a shader under a triple for HSA");
        }
        let reserved = self.program.attribute_numbers(self.function_id, "InitialPSInputAddr")?.first().copied();
        let inputs = ShaderInputs::lay_out(&target, system, stage, &self.shader_arguments()?, reserved.unwrap_or(0));
        self.check_shader_registers([inputs.sgprs, inputs.vgprs])?;
        let results = self.shader_results()?;
        let count = |bank| results.iter().filter(|reg| reg.bank == bank).count() as u32;
        let sgprs = inputs.filled_sgprs().max(count(Bank::Scalar));
        let function = &self.builder.function;
        if function.frame.uses_stack_pointer() && sgprs > abi::RETURN_ADDRESS.first {
            return self.unsupported("a call or a dynamic stack in a shader that passes more than 30 SGPRs");
        }
        if stage.is_chain() && sgprs > CHAIN_SCRATCH_RESOURCE.first && abi::scratch_resource_dwords(&target) > 0 {
            return self.unsupported("a link of a chain with more than 47 scalar arguments");
        }
        let function = &mut self.builder.function;
        function.scratch_resource = match stage.is_chain() && !function.frame.has_calls {
            true => CHAIN_SCRATCH_RESOURCE,
            false => abi::place_for_scratch_resource(sgprs, function.frame.has_calls),
        };
        function.frame.result_registers = [count(Bank::Scalar), count(Bank::Vector)];
        function.budget.sgprs = function.budget.sgprs.max(sgprs);
        function.budget.vgprs = match stage {
            // Such a link preserves the other VGPRs by never touching them.
            Stage::PreservingChain => inputs.vgprs,
            _ => function.budget.vgprs.max(inputs.vgprs).max(count(Bank::Vector)),
        };
        function.convention = CallingConvention::Shader(inputs.clone());
        Ok(inputs)
    }

    /// Copies the scalar arguments, sets `exec`, and then copies the vector ones in the lanes that are on.
    pub(super) fn receive_shader_arguments(&mut self, stage: Stage) -> Result<()> {
        let inputs = self.lay_out_shader(stage)?;
        if self.program.system == System::Mesa && !stage.is_chain() {
            self.inputs.implicit_buffer = Some(self.copy_live_in(IMPLICIT_BUFFER_POINTER));
        }
        for bank in [Bank::Scalar, Bank::Vector] {
            if bank == Bank::Vector {
                self.set_first_exec()?;
            }
            let mut first_registers = inputs.first_registers.iter();
            let mut received = Vec::new();
            for (index, argument) in self.body.arguments.iter().enumerate() {
                let is_due =
                    self.argument_bank(&[self.module.function(self.function_id).attributes.parameter(index)]) == bank;
                let mut dwords = Parts::new();
                for (leaf, &first) in self.leaves(argument.ty)?.iter().zip(&mut first_registers) {
                    for offset in (0..self.passed_dwords_of_leaf(leaf.shape) as u32).filter(|_| is_due) {
                        let register = first.map(|first| Reg::physical(bank, first + offset, 1));
                        dwords.push(register.map_or(Part::Undef, |register| Part::of(self.copy_live_in(register))));
                    }
                }
                received.extend(is_due.then_some((index, dwords)));
            }
            for (index, dwords) in received {
                let mut parts = self.decode_from_call(self.body.arguments[index].ty, &dwords)?;
                for part in parts.iter_mut().filter(|_| bank == Bank::Scalar) {
                    *part = self.builder.read_first_lane(*part);
                }
                self.values.set(Value::argument(index), &parts);
            }
        }
        if self.has_feature(Features::EXPORT_PRIORITY_BUG) && self.body.all_insts().any(|inst| self.is_export(inst)) {
            self.raise_priority_for_exports();
        }
        Ok(())
    }

    /// Carries out the intrinsics that set `exec` for the whole function, wherever they stand in the entry block.
    fn set_first_exec(&mut self) -> Result<()> {
        let exec = self.builder.masks.exec;
        for &inst in &self.body[self.block].insts {
            let call = &self.body[inst];
            match call.intrinsic() {
                Some(AmdgcnInitExec) => {
                    let lanes = self.pair_of(call.operands[0])?;
                    let lanes = self.builder.materialise(&lanes[..exec.dwords.into()], Bank::Scalar);
                    self.builder.push(Inst::copy(exec, lanes));
                }
                Some(AmdgcnInitExecFromInput) => self.turn_on_first_lanes(call)?,
                Some(AmdgcnInitWholeWave) => self.inputs.first_exec = Some(self.enable_all_lanes()),
                _ => continue,
            }
            self.builder.start_exec_region();
        }
        self.start_quads();
        Ok(())
    }

    fn turn_on_first_lanes(&mut self, call: &Instruction) -> Result<()> {
        let attributes = &self.module.function(self.function_id).attributes;
        let is_scalar = |index| self.argument_bank(&[attributes.parameter(index)]) == Bank::Scalar;
        if !call.operands[0].as_argument().is_some_and(is_scalar) {
            return self.unsupported("taking the number of lanes from anything but an inreg argument");
        }
        let (input, masks) = (self.part_of(call.operands[0])?, self.builder.masks);
        let field = Part::Const(self.immediate(call.operands[1]) & 31 | LANE_COUNT_BITS << 16);
        let count = self.builder.salu(SBfeU32, &[input.into(), field.into()]);
        let make_mask = if masks.dwords == 1 { SBfmB32 } else { SBfmB64 };
        let first_lanes = self.builder.salu_def(make_mask, &[count.into(), Part::Const(0).into()]);
        // `s_bfm` takes its width modulo the wave's size.
        self.builder.set_scc(SCmpEqU32, None, &[count.into(), Part::Const(self.builder.target.wave_size()).into()]);
        let lanes = self.builder.new_mask_register();
        self.builder.emit(masks.select, &[lanes.into()], &[Operand::integer(-1), first_lanes.into()]);
        self.builder.push(Inst::copy(masks.exec, lanes));
        Ok(())
    }

    /// Turns the helper lanes on, if the function has any. This must come before any VGPR is read.
    pub(super) fn start_quads(&mut self) {
        if self.body[self.block].insts.iter().any(|&inst| self.body[inst].intrinsic() == Some(StartQuads)) {
            self.inputs.live_lanes = Some(self.enable_whole_quads());
        }
    }

    /// Selects an intrinsic that has had its effect at the function's start.
    pub(super) fn select_first_exec(&mut self, call: &Instruction) -> Result<Parts> {
        let is_shader = self.module[self.function_id].stage().is_some();
        match call.intrinsic() {
            _ if call.parent != self.body.entry() => self.unsupported("setting the first exec outside the entry block"),
            Some(StartQuads) if let Some(lanes) = self.inputs.live_lanes => {
                Ok([Part::divergent_mask(lanes)][..].into())
            }
            _ if !is_shader => self.unsupported("setting the first exec outside a shader"),
            Some(AmdgcnInitWholeWave) => Ok(self.inputs.first_exec.map(Part::divergent_mask).into_iter().collect()),
            _ => Ok(Parts::new()),
        }
    }

    /// Leaves a shader's results in their registers, for the code that the driver puts after it.
    pub(super) fn return_to_epilogue(&mut self, value: Value) -> Result<()> {
        let attributes = self.module.function(self.function_id).attributes.result;
        let dwords = self.encode_for_call(value, &[attributes])?;
        let results = self.place_values(self.shader_results()?.into_iter().zip(dwords).collect());
        self.builder.push(Inst::pseudo(Op::Return, &[], &[results]));
        Ok(())
    }

    /// Copies values to physical registers, and returns the list of those.
    fn place_values(&mut self, mut values: Vec<(Reg, Part)>) -> Operand {
        // A scalar that comes from a VGPR is fetched first, since the copies may overwrite that VGPR's lanes.
        for (reg, part) in &mut values {
            if reg.bank == Bank::Scalar {
                *part = self.builder.read_first_lane(*part);
            }
        }
        values.sort_by_key(|(reg, _)| reg.bank == Bank::Scalar);
        for &(reg, part) in &values {
            self.builder.assign(reg, &[part]);
        }
        self.builder.register_list(values.into_iter().map(|(reg, _)| reg).collect())
    }

    /// Selects `llvm.amdgcn.cs.chain`, which jumps to the next link with new arguments and a new `exec`.
    pub(super) fn select_chain(&mut self, inst: ir::Inst, call: &Instruction) -> Result<Parts> {
        let &[callee, lanes, scalars, vectors, flags, ..] = call.arguments(self.module) else {
            unreachable!("the verifier has checked the signature")
        };
        let exec = self.builder.masks.exec;
        if self.immediate(flags) != 0 || self.element_bits(lanes) != self.builder.target.wave_size() {
            return self.unsupported("a chain with flags, or with a mask of another size than the wave's,");
        }
        let ends_block = matches!(self.body[self.block].insts[..], [.., last, end] if last == inst && self.body[end].op == ir::Op::Unreachable);
        if !ends_block || !self.module[self.function_id].stage().is_some_and(Stage::is_compute) {
            return self.unsupported("a chain that does not end a compute shader");
        }
        let (scalars, vectors) = (self.encode_for_call(scalars, &[])?, self.encode_for_call(vectors, &[])?);
        self.check_shader_registers([scalars.len() as u32, FIRST_CHAIN_VGPR + vectors.len() as u32])?;
        let mut values: Vec<_> = (0..).map(|number| Reg::sgpr(number, 1)).zip(scalars).collect();
        if abi::scratch_resource_dwords(&self.builder.target) > 0 {
            if values.len() as u32 > CHAIN_SCRATCH_RESOURCE.first {
                return self.unsupported("a link of a chain with more than 48 scalar arguments");
            }
            self.builder.function.frame.is_accessed = true;
            let resource = self.builder.copy_of(self.builder.function.scratch_resource);
            values.extend(CHAIN_SCRATCH_RESOURCE.each_dword().zip(Part::all(resource)));
        }
        values.extend((FIRST_CHAIN_VGPR..).map(|number| Reg::vgpr(number, 1)).zip(vectors));
        let (callee, lanes) = (self.pair_of(callee)?, self.pair_of(lanes)?);
        let callee = self.builder.materialise(&callee, Bank::Scalar);
        let lanes = self.builder.materialise(&lanes[..exec.dwords.into()], Bank::Scalar);
        let arguments = self.place_values(values);
        self.builder.push(Inst::copy(exec, lanes));
        self.builder.push(Inst::pseudo(Op::Return, &[], &[arguments, callee.into()]));
        self.calls.follows_tail_call = true;
        Ok(Parts::new())
    }
}
