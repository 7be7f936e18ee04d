//! Sends each intrinsic to the method that selects it, and selects those that are one vector instruction or none.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::intrinsic::MachineKind;
use wavesmith_frontend::ir::{self, Instruction, Type, Value, address_space};
use wavesmith_isa::Opcode::{self, *};

use super::Selector;
use super::inputs::CLUSTER_FIELDS;
use super::intrinsic_opcodes::{
    asynchronous_copy_opcode, dot_product_opcode, float_opcodes, global_wave_sync_opcode, signalling_load_opcode,
    transposing_load_opcode, valu_opcode, wave_control_opcode,
};
use super::whole_wave::Extent;
use crate::abi::{CLUSTER_IDS, DEBUG_TRAP, INPUTS, STACK_POINTER};
use crate::builder::{Comparison, Logic, MinMax, Part, Parts, Relation, ZERO};
use crate::mir::{Bank, Inst, Marks, Op, Purpose};

impl Selector<'_> {
    pub(super) fn select_intrinsic(
        &mut self,
        inst: ir::Inst,
        intrinsic: Intrinsic,
        call: &Instruction,
    ) -> Result<Parts> {
        let operands = call.arguments(self.module);
        match intrinsic {
            // Arithmetic.
            _ if let Some(opcodes) = float_opcodes(intrinsic) => self.select_float_intrinsic(opcodes, call),
            _ if let Some(opcode) = valu_opcode(intrinsic) => self.select_valu_intrinsic(opcode, call),
            Fabs | Copysign => self.select_sign_operation(call),
            Fma | Fmuladd => self.select_multiply_add(intrinsic, call),
            Minnum | Maxnum | Minimumnum | Maximumnum => self.select_float_min_max(intrinsic, call),
            Canonicalize => self.select_canonicalize(call),
            Ldexp | AmdgcnLdexp => self.select_ldexp(call),
            AmdgcnDivScale => self.select_div_scale(call),
            AmdgcnDivFmas => self.select_div_fmas(call),
            Pinned if call.ty.is_common() && call.ty != Type::I1 => {
                let parts = self.parts_of(operands[0])?;
                Ok(Part::all(self.builder.materialise(&parts, Bank::Vector)))
            }
            ArithmeticFence => self.parts_of(operands[0]),
            SaddSat | SsubSat | UaddSat | UsubSat => self.select_saturation(intrinsic, call),
            Smin => self.select_integer_min_max(MinMax::SignedMin, call),
            Smax => self.select_integer_min_max(MinMax::SignedMax, call),
            Umin => self.select_integer_min_max(MinMax::UnsignedMin, call),
            Umax => self.select_integer_min_max(MinMax::UnsignedMax, call),
            Ctlz | Cttz | Ctpop | Bswap | Bitreverse => self.select_bit_operation(intrinsic, call),
            Fshl | Fshr => self.select_funnel_shift(intrinsic, call),
            AmdgcnMqsadU32U8 => self.select_mqsad_u32(operands),
            AmdgcnBitop3 => self.select_bitop3(call),

            // Dot products, small floats and matrices.
            _ if let Some(opcode) = dot_product_opcode(intrinsic) => self.select_dot_product(opcode, operands),
            AmdgcnFdot2F16F16 => self.select_dot_product_16(VDot2F16F16, operands),
            AmdgcnFdot2Bf16Bf16 => self.select_dot_product_16(VDot2Bf16Bf16, operands),
            Machine(machine) if machine.kind() == MachineKind::Conversion => self.select_conversion(machine, call),
            Machine(machine) if machine.kind() == MachineKind::WaveMatrix => self.select_wmma(machine, call),
            Machine(machine) if machine.kind() == MachineKind::ModifiedWaveMatrix => {
                self.select_modified_wmma(machine, call)
            }
            Machine(machine) => self.select_mfma(inst, machine, call),

            // The function's inputs and its stack.
            _ if let Some(info) = INPUTS.iter().find(|info| info.intrinsic == intrinsic) => {
                self.select_input(inst, info.input)
            }
            AmdgcnKernargSegmentPtr => Ok(self.define_address(inst, self.kernarg_address())),
            AmdgcnWavefrontsize => Ok(smallvec![Part::Const(self.builder.target.wave_size())]),
            _ if let Some(field) = CLUSTER_FIELDS.iter().position(|&known| known == intrinsic) => {
                self.select_cluster_field(field)
            }
            _ if let Some(axis) = CLUSTER_IDS.iter().position(|&known| known == intrinsic) => {
                self.select_cluster_id(axis)
            }
            AmdgcnClusterWorkgroupFlatId => self.select_place_in_cluster(),
            AmdgcnWaveId => self.select_wave_id(),
            Returnaddress | Frameaddress => self.select_return_or_frame_address(intrinsic, call),
            Stacksave | Stackaddress if self.shape(call.ty).bits == 32 => {
                Ok(smallvec![self.stack_register_as_pointer(STACK_POINTER)])
            }
            Stackrestore => {
                let pointer = self.part_of(operands[0])?;
                self.set_stack_pointer(pointer);
                Ok(Parts::new())
            }

            // Memory.
            AmdgcnIsShared => self.select_is_in_address_space(operands[0], address_space::LOCAL),
            AmdgcnIsPrivate => self.select_is_in_address_space(operands[0], address_space::PRIVATE),
            Image(image) => self.select_image_intrinsic(inst, image, call),
            Buffer(buffer) => self.select_buffer_intrinsic(inst, buffer, call),
            AmdgcnSBufferLoad => self.select_scalar_buffer_load(call),
            AmdgcnMakeBufferRsrc => self.select_make_buffer_resource(call),
            _ if let Some(opcode) = asynchronous_copy_opcode(intrinsic) => {
                self.select_asynchronous_copy(opcode, operands)
            }
            _ if let Some(opcode) = signalling_load_opcode(intrinsic) => self.select_signalling_load(opcode, call),
            _ if let Some(opcode) = transposing_load_opcode(intrinsic) => {
                self.select_transposing_load(opcode, operands[0], call)
            }
            AmdgcnGlobalLoadLds
            | AmdgcnLoadToLds
            | AmdgcnRawBufferLoadLds
            | AmdgcnRawPtrBufferLoadLds
            | AmdgcnStructBufferLoadLds
            | AmdgcnStructPtrBufferLoadLds => self.select_load_to_lds(operands, Purpose::Ordered),
            AmdgcnGlobalLoadAsyncLds
            | AmdgcnLoadAsyncToLds
            | AmdgcnRawBufferLoadAsyncLds
            | AmdgcnRawPtrBufferLoadAsyncLds
            | AmdgcnStructBufferLoadAsyncLds
            | AmdgcnStructPtrBufferLoadAsyncLds => self.select_load_to_lds(operands, Purpose::Asynchronous),
            AmdgcnAsyncmark => self.select_as(Inst::pseudo(Op::AsyncMark, &[], &[])),
            AmdgcnWaitAsyncmark if SWaitAsynccnt.exists_on(&self.builder.target) => Ok(self.wait_for_all_copies()),
            AmdgcnWaitAsyncmark => self.select_as(Inst::marker(Op::AsyncWait, self.immediate(operands[0]) as u16)),
            AmdgcnSPrefetchData => self.select_scalar_prefetch(SPrefetchData, operands),
            AmdgcnSBufferPrefetchData => self.select_scalar_prefetch(SBufferPrefetchData, operands),
            AmdgcnGlobalAtomicOrderedAddB64 => self.select_ordered_add(call),
            AmdgcnDsOrderedAdd | AmdgcnDsOrderedSwap => self.select_ordered_count(intrinsic, call),
            AmdgcnDsAppend => self.select_append_or_consume(DsAppend, call),
            AmdgcnDsConsume => self.select_append_or_consume(DsConsume, call),

            // Control flow, and operations across lanes.
            AmdgcnIf | AmdgcnElse | AmdgcnIfBreak | AmdgcnLoop | AmdgcnEndCf => {
                self.select_control_flow_intrinsic(inst, intrinsic, operands)
            }
            AmdgcnSetInactive => self.select_set_inactive(inst, call),
            AmdgcnWwm | AmdgcnStrictWwm => self.select_whole_wave(operands[0], Extent::Wave),
            AmdgcnStrictWqm => self.select_whole_wave(operands[0], Extent::Quads),
            AmdgcnBallot | AmdgcnIcmp | AmdgcnFcmp => self.select_ballot(intrinsic, call),
            AmdgcnInverseBallot => self.select_inverse_ballot(call),
            AmdgcnReadfirstlane | AmdgcnReadlane | AmdgcnWritelane => self.select_lane_access(intrinsic, call),
            AmdgcnDsPermute => self.select_ds_permute(DsPermuteB32, operands),
            AmdgcnDsBpermute => self.select_ds_permute(DsBpermuteB32, operands),
            AmdgcnDsBpermuteFiB32 => self.select_ds_permute(DsBpermuteFiB32, operands),
            AmdgcnDsSwizzle => self.select_ds_swizzle(operands),
            AmdgcnWaveShuffle => self.select_wave_shuffle(call),
            AmdgcnPermlane16 => self.select_permlane_16(VPermlane16B32, call),
            AmdgcnPermlanex16 => self.select_permlane_16(VPermlanex16B32, call),
            AmdgcnPermlane16Var => self.select_permlane_16(VPermlane16VarB32, call),
            AmdgcnPermlanex16Var => self.select_permlane_16(VPermlanex16VarB32, call),
            AmdgcnPermlane64 => self.select_permlane_64(call),
            AmdgcnPermlane16Swap => self.select_permlane_swap(VPermlane16SwapB32, operands),
            AmdgcnPermlane32Swap => self.select_permlane_swap(VPermlane32SwapB32, operands),
            AmdgcnUpdateDpp | AmdgcnMovDpp => self.select_dpp_move(call),
            AmdgcnMovDpp8 => self.select_dpp8_move(call),
            AmdgcnSQuadmask | AmdgcnSWqm | AmdgcnSBitreplicate => self.select_quad_mask_operation(intrinsic, call),
            AmdgcnWaveReduceUmin | AmdgcnWaveReduceUmax | AmdgcnWaveReduceMin | AmdgcnWaveReduceMax => {
                self.select_wave_reduce(intrinsic, call)
            }
            AmdgcnWaveReduceAdd | AmdgcnWaveReduceSub | AmdgcnWaveReduceAnd | AmdgcnWaveReduceOr
            | AmdgcnWaveReduceXor => self.select_wave_reduce(intrinsic, call),

            // Shaders. In a callable function, every lane that is on counts as live.
            AmdgcnExp | AmdgcnExpCompr | AmdgcnExpRow => self.select_export(inst, intrinsic, operands),
            AmdgcnInterpMov | AmdgcnInterpP1 | AmdgcnInterpP2 | AmdgcnInterpP1F16 | AmdgcnInterpP2F16 => {
                self.select_interpolation(intrinsic, operands)
            }
            AmdgcnLdsParamLoad | AmdgcnLdsDirectLoad => self.select_parameter_load(call),
            AmdgcnInterpInregP10
            | AmdgcnInterpInregP2
            | AmdgcnInterpInregP10F16
            | AmdgcnInterpInregP2F16
            | AmdgcnInterpP10RtzF16
            | AmdgcnInterpP2RtzF16 => self.select_interpolation_in_quads(intrinsic, operands),
            AmdgcnInitExec | AmdgcnInitExecFromInput | AmdgcnInitWholeWave | StartQuads => self.select_first_exec(call),
            KeepLanes => self.keep_lanes(operands[0]),
            EndWithoutLanes => Ok(self.end_without_lanes()),
            AmdgcnSoftwqm => self.parts_of(operands[0]),
            AmdgcnPsLive | AmdgcnLiveMask => self.parts_of(Value::TRUE),
            AmdgcnWqmVote => self.select_quad_vote(operands[0]),
            AmdgcnCsChain => self.select_chain(inst, call),
            AmdgcnImplicitBufferPtr if let Some(pointer) = self.inputs.implicit_buffer => Ok(Part::all(pointer)),
            AmdgcnRelocConstant => self.select_relocated_constant(call),
            AmdgcnSWaitEventExportReady => self.wait_until_exports_are_ready(),
            AmdgcnPopsExitingWaveId => self.select_exiting_wave_id(),
            AmdgcnDsAddGsRegRtn => self.select_geometry_counter(DsAddGsRegRtn, call),
            AmdgcnDsSubGsRegRtn => self.select_geometry_counter(DsSubGsRegRtn, call),
            AmdgcnImageBvhIntersectRay | AmdgcnImageBvh8IntersectRay | AmdgcnImageBvhDualIntersectRay => {
                self.select_ray_intersection(intrinsic, call)
            }
            AmdgcnDsBvhStackRtn
            | AmdgcnDsBvhStackPush4Pop1Rtn
            | AmdgcnDsBvhStackPush8Pop1Rtn
            | AmdgcnDsBvhStackPush8Pop2Rtn => self.select_node_stack(intrinsic, call),

            // The wave's own state. The table comes last, for the cases that need nothing special.
            AmdgcnSBarrier => self.select_barrier(),
            AmdgcnSBarrierSignal | AmdgcnSBarrierSignalIsfirst | AmdgcnSBarrierWait => {
                self.select_split_barrier(intrinsic, operands)
            }
            AmdgcnSGetBarrierState => self.select_with_m0(SGetBarrierState, operands[0]),
            AmdgcnSTtracedata => self.select_with_m0(STtracedata, operands[0]),
            AmdgcnSSleepVar => self.select_variable_sleep(operands[0]),
            AmdgcnSWaitcnt if self.builder.has(SWaitDscnt) => Ok(self.wait_for_every_counter()),
            Trap | Ubsantrap => Ok(self.select_trap()),
            Debugtrap => self.select_as(Inst::immediate(STrap, DEBUG_TRAP)),
            AmdgcnEndpgm => self.select_as(Inst::new(SEndpgm, &[], &[])),
            Readcyclecounter if !self.builder.has(SMemtime) => Ok(self.read_shader_cycles()),
            Readsteadycounter if self.builder.has(SSendmsgRtnB64) => Ok(self.read_realtime_by_message()),
            AmdgcnSSendmsgRtn if matches!(call.ty, Type::I32 | Type::I64) => Ok(self.select_message_with_reply(call)),
            AmdgcnSGetpc => Ok(self.select_get_pc()),
            GetFpenv | SetFpenv | GetFpmode | SetFpmode => self.select_float_environment(intrinsic, call),
            ReadRegister | ReadVolatileRegister | WriteRegister => self.select_named_register(call),
            _ if let Some(opcode) = global_wave_sync_opcode(intrinsic) => {
                self.select_global_wave_sync(opcode, operands)
            }
            _ if let Some(opcode) = wave_control_opcode(intrinsic) => self.select_wave_control(opcode, operands),

            // Hints, and markers that only the IR passes read.
            AmdgcnWaveBarrier => self.select_as(Inst::pseudo(Op::Fence, &[], &[])),
            AmdgcnSchedBarrier => self.select_as(Inst::marker(Op::Boundary, self.immediate(operands[0]) as u16)),
            AmdgcnIglpOpt => self.select_as(Inst::marker(Op::Interleave, self.immediate(operands[0]) as u16)),
            AmdgcnSchedGroupBarrier => {
                let group = Inst::marker(Op::ScheduleGroup, self.immediate(operands[0]) as u16);
                self.select_as(group.with_offset(self.immediate(operands[1]) as i32))
            }
            Uninitialised => Ok(self.select_uninitialised()),
            AmdgcnUnreachable => Ok(Parts::new()),
            ConvergenceEntry | ConvergenceAnchor | ConvergenceLoop => Ok(Parts::new()),
            _ => self.unsupported_operation(call),
        }
    }

    /// Selects an intrinsic that has no result as one instruction.
    pub(super) fn select_as(&mut self, inst: Inst) -> Result<Parts> {
        self.builder.push(inst);
        Ok(Parts::new())
    }

    /// The builder knows nothing of the register's bits, so it folds nothing.
    fn select_uninitialised(&mut self) -> Parts {
        let result = self.builder.new_vgpr();
        self.builder.push(Inst::constant(result, 0, &self.builder.target).with_marks(Marks::UNDEFINED));
        Part::all(result)
    }

    /// The opcode, or an equivalent one if the processor lacks it.
    fn opcode_or_equivalent(&self, opcode: Opcode) -> Opcode {
        match opcode {
            VDivFixupF16 if !self.builder.has(opcode) => VDivFixupLegacyF16,
            VMulLegacyF32 if !self.builder.has(opcode) => VMulLegacyF32Long,
            _ => opcode,
        }
    }

    /// Selects an intrinsic that is one instruction for each element, given its opcode for each precision.
    fn select_float_intrinsic(&mut self, opcodes: [Option<Opcode>; 3], call: &Instruction) -> Result<Parts> {
        let (operands, [half, single, double]) = (call.arguments(self.module), opcodes);
        let Some(opcode) = self.precision(self.type_of(operands[0]))?.choose(half, single, double) else {
            return self.unsupported_operation(call);
        };
        let opcode = self.opcode_or_equivalent(opcode);
        // `v_frexp_exp_i16_f16` gives only 16 bits, but the intrinsic may return a wider integer.
        let must_extend_result = opcode == VFrexpExpI16F16 && self.shape(call.ty).bits > 16;
        self.scalarise(call, |this, element| {
            let result = this.valu_on_values(opcode, operands, element)?;
            Ok(if must_extend_result { this.builder.sign_extend(result[0], 16).any_extend() } else { result })
        })
    }

    fn select_valu_intrinsic(&mut self, opcode: Opcode, call: &Instruction) -> Result<Parts> {
        if self.module.bit_size(call.ty) != 32 * u64::from(opcode.info().defs[0].dwords) {
            return self.unsupported_operation(call);
        }
        let result = self.valu_on_values(self.opcode_or_equivalent(opcode), call.arguments(self.module), 0)?;
        self.unpack_from_memory(call.ty, &result)
    }

    /// Selects `llvm.amdgcn.mqsad.u32.u8`, whose last operand is too wide for a [`Source`](crate::builder::Source).
    fn select_mqsad_u32(&mut self, operands: &[Value]) -> Result<Parts> {
        let mut inst = Inst::new(VMqsadU32U8, &[], &[]);
        for (position, &operand) in operands.iter().enumerate() {
            let parts = self.parts_of(operand)?;
            inst.uses[position] = self.builder.materialise(&parts, Bank::Vector).into();
        }
        Ok(Part::all(self.builder.push_valu(inst)[0]))
    }

    /// Tests whether a flat pointer points into the local or the private address space.
    fn select_is_in_address_space(&mut self, pointer: Value, space: u32) -> Result<Parts> {
        if let Some([_, base]) = self.flat_scratch_base(space) {
            // Scratch has all the addresses that share the top six bits of its base.
            let [_, high] = self.pair_of(pointer)?;
            let difference = self.builder.logic(Logic::Xor, high, base);
            return Ok(smallvec![self.builder.compare(Comparison::unsigned_32(
                Relation::LESS,
                difference,
                Part::Const(1 << 26)
            ))]);
        }
        let aperture = self.aperture(space);
        let [_, high] = self.pair_of(pointer)?;
        Ok(smallvec![self.builder.compare(Comparison::unsigned_32(Relation::EQUAL, high, aperture))])
    }

    /// A kernel has no caller, and no function can walk up the stack, so those cases give a null pointer.
    fn select_return_or_frame_address(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Parts> {
        let depth = self.immediate(call.operands[0]);
        match self.inputs.return_address.filter(|_| depth == 0) {
            None => Ok(smallvec![ZERO; self.part_count(call.ty)?]),
            Some(address) if intrinsic == Returnaddress && self.shape(call.ty).bits == 64 => Ok(Part::all(address)),
            Some(_) => self.unsupported_operation(call),
        }
    }
}
