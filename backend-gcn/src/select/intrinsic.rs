//! Intrinsics: a table for those that are one instruction, and a dispatch for the rest.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::intrinsic::MachineKind;
use wavesmith_frontend::ir::{self, Instruction, Value, address_space};
use wavesmith_isa::Opcode::{self, *};

use super::{Selector, narrow};
use crate::abi::{INPUTS, STACK_POINTER};
use crate::builder::{Comparison, Part, Parts, Relation, ZERO};
use crate::mir::{Bank, Inst};

/// The instruction for half, float and double, going by the first operand.
fn float_opcodes(intrinsic: Intrinsic) -> Option<[Option<Opcode>; 3]> {
    let all = |half, float, double| Some([Some(half), Some(float), Some(double)]);
    let no_double = |half, float| Some([Some(half), Some(float), None]);
    match intrinsic {
        Floor => all(VFloorF16, VFloorF32, VFloorF64),
        Ceil => all(VCeilF16, VCeilF32, VCeilF64),
        Trunc => all(VTruncF16, VTruncF32, VTruncF64),
        Rint | Nearbyint | Roundeven => all(VRndneF16, VRndneF32, VRndneF64),
        IsFpclass | AmdgcnClass => all(VCmpClassF16, VCmpClassF32, VCmpClassF64),
        AmdgcnRcp => all(VRcpF16, VRcpF32, VRcpF64),
        AmdgcnRsq => all(VRsqF16, VRsqF32, VRsqF64),
        AmdgcnSqrt => all(VSqrtF16, VSqrtF32, VSqrtF64),
        AmdgcnFract => all(VFractF16, VFractF32, VFractF64),
        AmdgcnFrexpMant => all(VFrexpMantF16, VFrexpMantF32, VFrexpMantF64),
        AmdgcnFrexpExp => all(VFrexpExpI16F16, VFrexpExpI32F32, VFrexpExpI32F64),
        AmdgcnDivFixup => all(VDivFixupF16, VDivFixupF32, VDivFixupF64),
        AmdgcnExp2 => no_double(VExpF16, VExpF32),
        AmdgcnLog => no_double(VLogF16, VLogF32),
        AmdgcnSin => no_double(VSinF16, VSinF32),
        AmdgcnCos => no_double(VCosF16, VCosF32),
        AmdgcnFmed3 => no_double(VMed3F16, VMed3F32),
        AmdgcnFmadFtz => no_double(VMadLegacyF16, VMadF32),
        AmdgcnLogClamp => Some([None, Some(VLogClampF32), None]),
        AmdgcnTrigPreop => Some([None, None, Some(VTrigPreopF64)]),
        _ => None,
    }
}

/// The instruction that takes the operands as they are, and whose result is the whole value.
fn plain_opcode(intrinsic: Intrinsic) -> Option<Opcode> {
    Some(match intrinsic {
        AmdgcnMbcntLo => VMbcntLoU32B32,
        AmdgcnMbcntHi => VMbcntHiU32B32,
        AmdgcnFmulLegacy => VMulLegacyF32,
        AmdgcnFmaLegacy => VFmaLegacyF32,
        AmdgcnRcpLegacy => VRcpLegacyF32,
        AmdgcnRsqLegacy => VRsqLegacyF32,
        AmdgcnCubeid => VCubeidF32,
        AmdgcnCubema => VCubemaF32,
        AmdgcnCubesc => VCubescF32,
        AmdgcnCubetc => VCubetcF32,
        AmdgcnCvtPkrtz => VCvtPkrtzF16F32,
        AmdgcnCvtPknormI16 => VCvtPknormI16F32,
        AmdgcnCvtPknormU16 => VCvtPknormU16F32,
        AmdgcnCvtPkI16 => VCvtPkI16I32,
        AmdgcnCvtPkU16 => VCvtPkU16U32,
        AmdgcnCvtPkU8F32 => VCvtPkU8F32,
        AmdgcnCvtOffF32I4 => VCvtOffF32I4,
        AmdgcnUbfe => VBfeU32,
        AmdgcnSbfe => VBfeI32,
        AmdgcnSffbh => VFfbhI32,
        AmdgcnMulI24 => VMulI32I24,
        AmdgcnMulU24 => VMulU32U24,
        AmdgcnMulhiI24 => VMulHiI32I24,
        AmdgcnMulhiU24 => VMulHiU32U24,
        AmdgcnAlignbyte => VAlignbyteB32,
        AmdgcnPerm => VPermB32,
        AmdgcnLerp => VLerpU8,
        AmdgcnSadU8 => VSadU8,
        AmdgcnSadHiU8 => VSadHiU8,
        AmdgcnSadU16 => VSadU16,
        AmdgcnMsadU8 => VMsadU8,
        AmdgcnQsadPkU16U8 => VQsadPkU16U8,
        AmdgcnMqsadPkU16U8 => VMqsadPkU16U8,
        _ => return None,
    })
}

impl Selector<'_> {
    /// An operand that the verifier has shown to be a constant.
    pub(super) fn immediate(&self, value: Value) -> u32 {
        self.module.int_value(value).unwrap_or(0) as u32
    }

    pub(super) fn intrinsic(
        &mut self,
        inst: ir::Inst,
        intrinsic: Intrinsic,
        instruction: &Instruction,
    ) -> Result<Parts> {
        let operands = instruction.arguments(self.module);
        if let Some(opcodes) = float_opcodes(intrinsic) {
            let Some(opcode) = self.by_precision(self.type_of(operands[0]), opcodes)? else {
                return self.unsupported_operation(instruction);
            };
            let opcode = if opcode == VDivFixupF16 && !self.build.has(opcode) { VDivFixupLegacyF16 } else { opcode };
            let bits = self.shape(instruction.ty).bits;
            return self.each_element(instruction, |this, lane| {
                let result = this.vector_operation(opcode, operands, lane)?;
                Ok(match opcode {
                    VFrexpExpI16F16 if bits > 16 => narrow(this.build.sign_extend(result[0], 16)),
                    _ => result,
                })
            });
        }
        if let Some(opcode) = plain_opcode(intrinsic) {
            if self.module.bit_size(instruction.ty) != 32 * u64::from(opcode.info().defs[0].dwords) {
                return self.unsupported_operation(instruction);
            }
            let opcode = if opcode == VMulLegacyF32 && !self.build.has(opcode) { VMulLegacyF32Long } else { opcode };
            let result = self.vector_operation(opcode, operands, 0)?;
            return self.elements_in(instruction.ty, &result);
        }
        if let Some(result) = self.scalar_state(intrinsic, instruction) {
            return result;
        }
        if let Some(opcode) = super::narrow::dot_opcode(intrinsic) {
            return self.dot_product(opcode, operands);
        }
        if let Some(result) = self.lds_transfer(intrinsic, instruction) {
            return result;
        }
        if let Some(info) = INPUTS.iter().find(|info| info.intrinsic == intrinsic) {
            return Ok(self.input(inst, info.input));
        }
        match intrinsic {
            Fabs | Copysign => self.each_element(instruction, |this, lane| this.change_sign(instruction, lane)),
            Fma | Fmuladd => self.multiply_add(intrinsic == Fma, instruction),
            Minnum | Maxnum | Minimumnum | Maximumnum => self.each_element(instruction, |this, lane| {
                this.float_extreme(matches!(intrinsic, Maxnum | Maximumnum), instruction, lane)
            }),
            Canonicalize => self.each_element(instruction, |this, lane| {
                let source = this.float_source(operands[0], lane)?;
                this.canonical(instruction.ty, source)
            }),
            Ldexp | AmdgcnLdexp => {
                self.each_element(instruction, |this, lane| this.scale_by_power_of_two(instruction, lane))
            }
            AmdgcnDivScale => self.scale_for_division(instruction),
            AmdgcnDivFmas => self.scaled_multiply_add(instruction),
            Smin | Smax | Umin | Umax => self.extreme(intrinsic, instruction),
            Ctlz | Cttz | Ctpop | Bswap | Bitreverse | Fshl | Fshr => {
                self.each_element(instruction, |this, lane| this.bit_operation(intrinsic, instruction, lane))
            }
            AmdgcnIf | AmdgcnElse | AmdgcnIfBreak | AmdgcnLoop | AmdgcnEndCf => {
                self.control_intrinsic(inst, intrinsic, instruction)
            }
            AmdgcnKernargSegmentPtr => Ok(self.define_address(inst, self.kernel_arguments())),
            AmdgcnWavefrontsize => Ok(smallvec![Part::Const(self.build.target.wave_size())]),
            AmdgcnIsShared | AmdgcnIsPrivate => {
                let aperture = self.aperture(if intrinsic == AmdgcnIsShared {
                    address_space::LOCAL
                } else {
                    address_space::PRIVATE
                })?;
                let [_, high] = self.element(operands[0], 0)?;
                Ok(smallvec![self.build.compare(Comparison::dwords(Relation::EQUAL, high, aperture))])
            }
            AmdgcnSetInactive => self.set_inactive(inst, instruction),
            AmdgcnWwm | AmdgcnStrictWwm => self.whole_wave(operands[0]),
            AmdgcnMqsadU32U8 => {
                let [wide, reference, sums] = [0, 1, 2].map(|index| self.value(operands[index]));
                let uses = [wide?, reference?, sums?].map(|parts| self.build.tuple(&parts, Bank::Vector).into());
                Ok(Part::all(self.build.complete(Inst::new(VMqsadU32U8, &[], &uses))[0]))
            }
            Returnaddress
                if !self.build.function.is_entry_function()
                    && self.immediate(operands[0]) == 0
                    && self.shape(instruction.ty).bits == 64 =>
            {
                Ok(self.inputs.return_address.map(Part::all).unwrap_or_default())
            }
            ArithmeticFence => self.value(operands[0]),
            Stacksave if self.shape(instruction.ty).bits == 32 => Ok(smallvec![self.lane_offset_of(STACK_POINTER)]),
            Stackrestore => {
                let address = self.dword(operands[0], 0)?;
                self.set_stack_pointer(address);
                Ok(Parts::new())
            }
            Returnaddress | Frameaddress
                if self.build.function.is_entry_function() || self.immediate(operands[0]) != 0 =>
            {
                Ok(smallvec![ZERO; self.part_count(instruction.ty)?])
            }
            AmdgcnWaveBarrier | AmdgcnSchedBarrier | AmdgcnSBarrier => {
                self.build.push(Inst::pseudo(crate::mir::Op::Boundary, &[], &[]));
                Ok(Parts::new())
            }
            AmdgcnUnreachable | AmdgcnSchedGroupBarrier | AmdgcnIglpOpt => Ok(Parts::new()),
            ConvergenceEntry | ConvergenceAnchor | ConvergenceLoop => Ok(Parts::new()),
            Machine(machine) if machine.kind() == MachineKind::Conversion => self.conversion(machine, instruction),
            Machine(machine) if machine.kind() == MachineKind::WaveMatrix => self.wave_matrix(machine, instruction),
            Machine(machine) => self.matrix(machine, instruction),
            AmdgcnFdot2F16F16 | AmdgcnFdot2Bf16Bf16 => self.narrow_dot_product(intrinsic, operands),
            AmdgcnBitop3 => self.truth_table(instruction),
            Image(image) => self.image(inst, image, instruction),
            Buffer(buffer) => self.buffer(inst, buffer, instruction),
            AmdgcnSBufferLoad => self.scalar_buffer_load(instruction),
            AmdgcnMakeBufferRsrc => self.make_buffer_resource(instruction),
            _ => self.wave_intrinsic(intrinsic, instruction),
        }
    }
}
