//! The set-up of scratch for Mesa and PAL, where the hardware does not pass a descriptor.

use wavesmith_frontend::Position;
use wavesmith_frontend::ir::Stage;
use wavesmith_isa::elf::SCRATCH_SYMBOLS;
use wavesmith_isa::{Generation, Opcode, Register, Target};
use wavesmith_mc::System;

use super::kernel::add_to_pointer;
use crate::abi::{
    self, CHAIN_SCRATCH_RESOURCE, FIRST_CHAIN_VGPR, IMPLICIT_BUFFER_POINTER, STACK_POINTER, ShaderInputs,
};
use crate::error::PassError;
use crate::load_store::stack_scale;
use crate::mir::{Function, InlineAssembly, Inst, Op, Operand, Purpose, Reg};

/// Where PAL's global information table has a compute shader's scratch descriptor. The other stages' is at its start.
const COMPUTE_DESCRIPTOR_OFFSET: i32 = 16;
/// The bit of a descriptor's last dword that makes its index stride 64 rather than 32.
const WIDE_STRIDE_BIT: u32 = 21;

pub fn prologue(function: &mut Function, inputs: &ShaderInputs) -> Result<Vec<Inst>, PassError> {
    let keeps_inactive_lanes = |reg: &Reg| reg.number() < FIRST_CHAIN_VGPR;
    if inputs.stage.is_chain()
        && !function
            .frame
            .overwritten_in_every_lane
            .iter()
            .chain(&function.frame.whole_wave_vgprs)
            .all(keeps_inactive_lanes)
    {
        return Err(PassError::Limit("a link of a chain has only eight VGPRs for whole-wave values".into()));
    }
    if inputs.stage == Stage::PreservingChain && function.frame.has_calls {
        return Err(PassError::Limit("a link that preserves the VGPRs cannot make calls".into()));
    }
    let (target, resource) = (function.target, function.scratch_resource);
    let mut insts = Vec::new();
    if function.uses_scratch() && abi::scratch_resource_dwords(&target) > 0 {
        if resource.units().end > target.processor.sgprs.min(Register::SGPR_END.into()) {
            return Err(PassError::Limit("its arguments leave no SGPRs for the scratch resource".into()));
        }
        if inputs.stage.is_chain() {
            insts.extend((resource != CHAIN_SCRATCH_RESOURCE).then(|| Inst::copy(resource, CHAIN_SCRATCH_RESOURCE)));
        } else {
            insts = match function.system {
                System::Pal => load_from_table(function, inputs.table_pointer, inputs.stage == Stage::Compute),
                _ => build_descriptor(function, inputs.stage),
            };
            insts.extend(add_to_pointer(resource, resource, inputs.wave_offset));
        }
    }
    if function.frame.uses_stack_pointer() {
        insts.push(Inst::constant(STACK_POINTER, function.frame.size * stack_scale(&target), &target));
    }
    Ok(insts)
}

/// Loads the scratch resource from PAL's table, whose address has the low half `table`.
pub(super) fn load_from_table(function: &Function, table: Reg, is_compute: bool) -> Vec<Inst> {
    let (target, resource) = (&function.target, function.scratch_resource);
    // A load that is replayed needs its address again, and `vcc` holds nothing yet.
    let pointer = Reg::fixed(Register::VCC);
    let offset = if is_compute { COMPUTE_DESCRIPTOR_OFFSET } else { 0 };
    let mut insts = vec![
        match function.table_high_half {
            Some(high) => Inst::constant(pointer.part(1, 1), high, target),
            None => Inst::new(Opcode::SGetpcB64, &[pointer.into()], &[]),
        },
        Inst::copy(pointer.part(0, 1), table),
        Inst::new(Opcode::SLoadDwordx4, &[resource.into()], &[pointer.into()]).with_offset(offset),
    ];
    if target.wave_size() == 32 {
        let bit = Operand::integer(WIDE_STRIDE_BIT as i32);
        insts.push(Inst::new(Opcode::SBitset0B32, &[resource.part(3, 1).into()], &[bit]));
    }
    insts
}

/// Copies the base address, which has 48 bits, out of the scratch resource.
pub(super) fn copy_scratch_base(function: &Function, base: Reg) -> [Inst; 2] {
    let resource = function.scratch_resource;
    let high_half = [resource.part(1, 1).into(), Operand::Literal(0xffff)];
    [
        Inst::copy(base.part(0, 1), resource.part(0, 1)),
        Inst::new(Opcode::SAndB32, &[base.part(1, 1).into()], &high_half),
    ]
}

/// Makes the scratch resource of a base address that Mesa gives.
fn build_descriptor(function: &mut Function, stage: Stage) -> Vec<Inst> {
    let (target, resource) = (function.target, function.scratch_resource);
    let base = resource.part(0, 2);
    let set_base = match function.system {
        System::Mesa if stage == Stage::Compute => Inst::copy(base, IMPLICIT_BUFFER_POINTER),
        System::Mesa => Inst::new(Opcode::SLoadDwordx2, &[base.into()], &[IMPLICIT_BUFFER_POINTER.into()]),
        _ => {
            let moves = base
                .each_dword()
                .zip(SCRATCH_SYMBOLS)
                .map(|(reg, name)| format!("s_mov_b32 {}, {name}", reg.register()));
            let text = moves.collect::<Vec<_>>().join("\n\t");
            let statement = function.assemblies.push(InlineAssembly::new(text, Vec::new(), Position::NONE, &target));
            let [defs, early_defs, uses] = [(); 3].map(|()| Operand::List(function.lists.push(Vec::new())));
            Inst::pseudo(Op::InlineAssembly, &[defs, early_defs], &[uses, Operand::Assembly(statement)])
                .with_purpose(Purpose::Ordered)
        }
    };
    let [size, flags] = [(2, u32::MAX), (3, descriptor_flags(&target))];
    [set_base]
        .into_iter()
        .chain([size, flags].map(|(dword, bits)| Inst::constant(resource.part(dword, 1), bits, &target)))
        .collect()
}

/// The last dword of a scratch resource: a format, and the swizzling that gives each lane its own dwords.
fn descriptor_flags(target: &Target) -> u32 {
    const ADDS_LANE: u32 = 1 << 23;
    const STRIDE_32: u32 = 2 << WIDE_STRIDE_BIT;
    const DWORD_ELEMENTS: u32 = 1 << 19;
    let format = match target.generation() {
        Generation::Gfx6 | Generation::Gfx7 => DWORD_ELEMENTS | 0xf000,
        Generation::Gfx8 => DWORD_ELEMENTS,
        Generation::Gfx9 => 0,
        _ => 0x3101_6000,
    };
    format | ADDS_LANE | STRIDE_32 | u32::from(target.wave_size() == 64) << WIDE_STRIDE_BIT
}
