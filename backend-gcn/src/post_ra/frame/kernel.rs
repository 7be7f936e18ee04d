//! A kernel's prologue: the fallback for preloaded arguments, and the set-up of scratch.

use wavesmith_isa::{Features, HardwareRegister, Hazards, Opcode, Register, Target, WaitCounts};

use crate::abi::{KernelInputs, STACK_POINTER};
use crate::load_store::{scalar_loads, stack_scale};
use crate::mir::{Function, Inst, Op, Operand, Reg};

/// Before gfx9, `flat_scratch` holds the wave's offset in units of two to this power of bytes.
const FLAT_SCRATCH_OFFSET_SHIFT: i32 = 8;

pub fn prologue(function: &Function, inputs: &KernelInputs) -> Vec<Inst> {
    let target = &function.target;
    let mut insts = Vec::new();
    if let Some(arguments) =
        inputs.arguments_pointer.filter(|_| inputs.preloaded.dwords > 0 && target.has_preload_fallback())
    {
        load_preloaded_arguments(function, inputs.preloaded, arguments, &mut insts);
    }
    if target.has_hazard(Hazards::REPLAY_READS_SOURCES) {
        // The code waits for translations itself, so the hardware need not.
        let mut set_mode =
            Inst::immediate(Opcode::SSetregImm32B32, HardwareRegister::Mode.bit(HardwareRegister::REPLAY_MODE));
        set_mode.uses[0] = Operand::Literal(1);
        insts.push(set_mode);
    }
    if !function.uses_scratch() {
        return insts;
    }
    if let Some(init) = inputs.flat_scratch_init {
        set_up_flat_scratch(init, inputs.wave_offset, target, &mut insts);
    }
    if !target.uses_scratch_instructions() {
        // The resource starts with its base address, which is that of the whole dispatch until now.
        insts.extend(add_to_pointer(function.scratch_resource, function.scratch_resource, inputs.wave_offset));
    }
    insts.extend(function.frame_base().map(|base| Inst::constant(base, 0, target)));
    if function.frame.uses_stack_pointer() {
        insts.push(Inst::constant(STACK_POINTER, function.frame.size * stack_scale(target), target));
    }
    insts
}

/// Loads the arguments that should have been preloaded. Firmware that cannot preload them starts the kernel at these
/// instructions, and other firmware starts it after them.
fn load_preloaded_arguments(function: &Function, preloaded: Reg, arguments: Reg, insts: &mut Vec<Inst>) {
    let target = &function.target;
    let mut loaded = 0;
    while loaded < preloaded.dwords {
        let destination_of = |opcode: Opcode| preloaded.part(loaded, opcode.info().defs[0].dwords);
        let fits = |&opcode: &Opcode| {
            let reg = destination_of(opcode);
            let alignment = function.registers.alignment(reg).into();
            reg.dwords <= preloaded.dwords - loaded && reg.first.is_multiple_of(alignment)
        };
        let widest = scalar_loads(target).find(fits).expect("a load of one dword always fits");
        let destination = destination_of(widest);
        insts.push(Inst::new(widest, &[destination.into()], &[arguments.into()]).with_offset(4 * i32::from(loaded)));
        loaded += destination.dwords;
    }
    insts.push(Inst::immediate(Opcode::SWaitcnt, WaitCounts::ZERO.pack(target.generation())));
    insts.push(Inst::pseudo(Op::PreloadedEntry, &[], &[]));
}

/// Points `flat_scratch` at this wave's part of the scratch memory that the input `init` describes.
fn set_up_flat_scratch(init: Reg, wave_offset: Reg, target: &Target, insts: &mut Vec<Inst>) {
    let flat_scratch = Reg::fixed(Register::FLAT_SCRATCH);
    if target.has(Features::FLAT_SCRATCH_IS_HWREG) {
        insts.extend(add_to_pointer(init, init, wave_offset));
        let halves = [HardwareRegister::FlatScratchLow, HardwareRegister::FlatScratchHigh];
        for (half, value) in halves.into_iter().zip(init.each_dword()) {
            let mut set = Inst::immediate(Opcode::SSetregB32, half.low_bits(32));
            set.uses[0] = value.into();
            insts.push(set);
        }
    } else if target.has(Features::FLAT_SCRATCH_IS_POINTER) {
        insts.extend(add_to_pointer(flat_scratch, init, wave_offset));
    } else {
        // `init` is an offset and a lane's size, and `flat_scratch` has them in the opposite order.
        let [offset, lane_size] = [init.part(0, 1), init.part(1, 1)];
        let shift = Operand::integer(FLAT_SCRATCH_OFFSET_SHIFT);
        insts.extend([
            Inst::copy(flat_scratch.part(0, 1), lane_size),
            Inst::new(Opcode::SAddI32, &[offset.into()], &[offset.into(), wave_offset.into()]),
            Inst::new(Opcode::SLshrB32, &[flat_scratch.part(1, 1).into()], &[offset.into(), shift]),
        ]);
    }
}

/// Sets the first two dwords of `sum` to those of `pointer` plus a 32-bit offset.
pub(super) fn add_to_pointer(sum: Reg, pointer: Reg, offset: Reg) -> [Inst; 2] {
    [
        Inst::new(Opcode::SAddU32, &[sum.part(0, 1).into()], &[pointer.part(0, 1).into(), offset.into()]),
        Inst::new(Opcode::SAddcU32, &[sum.part(1, 1).into()], &[pointer.part(1, 1).into(), Operand::integer(0)]),
    ]
}
