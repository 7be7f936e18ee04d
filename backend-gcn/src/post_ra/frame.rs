//! Prologues and epilogues. Needs physical registers; fixes the frame's size.

use cranelift_entity::EntityRef;
use wavesmith_isa::{Features, Generation, HardwareRegister, Opcode, Register, Target, WaitCounts};

use crate::abi::{self, FRAME_POINTER, KernelInputs, SCRATCH_RESOURCE, STACK_POINTER};
use crate::error::PassError;
use crate::load_store::{Direction, SCALAR_LOADS, scratch_dword, stack_scale};
use crate::mir::{Bank, BlockId, FIRST_VIRTUAL, Function, Inst, Op, Operand, Purpose, Reg, scratch_access};

pub fn insert_prologue(function: &mut Function) -> Result<(), PassError> {
    let saves = if function.is_entry_function() { Saves::default() } else { Saves::plan(function) };
    let alignment = function.frame.stack_alignment();
    if function.frame.uses_stack_pointer() && function.is_entry_function() {
        function.frame.allocate(0, alignment.into());
    } else if function.frame.uses_stack_pointer() {
        // The prologue rounds the stack pointer down within this slack.
        function.frame.allocate((alignment - abi::STACK_ALIGNMENT).into(), abi::STACK_ALIGNMENT.into());
    }
    let limit = function.target.processor.scratch_limit();
    if function.frame.size > limit {
        return Err(PassError::Limit(format!("it needs more than the {limit} bytes of scratch that a work-item has")));
    }
    let prologue = match function.kernel_inputs() {
        Some(inputs) => kernel_prologue(function, inputs),
        None => saves.prologue(function),
    };
    let epilogue = saves.epilogue(function);
    function.blocks[BlockId::new(0)].insts.splice(0..0, prologue);
    for block in function.blocks.values_mut() {
        if let Some(end) = block.insts.pop_if(|inst| inst.op == Op::Return) {
            block.insts.extend(epilogue.iter().copied().chain([end]));
        }
    }
    Ok(())
}

fn scalar(opcode: Opcode, to: Reg, left: Reg, right: Operand) -> Inst {
    Inst::new(opcode, &[to.into()], &[left.into(), right])
}

/// Firmware that cannot preload arguments starts the kernel at these instructions; other firmware skips them.
fn load_instead_of_preloading(function: &Function, inputs: &KernelInputs) -> Vec<Inst> {
    let Some(pointer) = inputs.arguments_pointer.filter(|_| inputs.preloaded.dwords > 0) else { return Vec::new() };
    let (mut insts, mut loaded) = (Vec::new(), 0);
    let fits = |opcode: &Opcode, loaded: u8| {
        let reg = inputs.preloaded.part(loaded, opcode.info().defs[0].dwords);
        reg.dwords <= inputs.preloaded.dwords - loaded && reg.first.is_multiple_of(reg.dwords.min(4).into())
    };
    while let Some(opcode) = SCALAR_LOADS.into_iter().find(|opcode| fits(opcode, loaded)) {
        let reg = inputs.preloaded.part(loaded, opcode.info().defs[0].dwords);
        insts.push(Inst::new(opcode, &[reg.into()], &[pointer.into()]).with_offset(4 * i32::from(loaded)));
        loaded += reg.dwords;
    }
    insts.push(Inst::immediate(Opcode::SWaitcnt, WaitCounts::ZERO.pack(function.target.generation())));
    insts.push(Inst::pseudo(Op::PreloadedEntry, &[], &[]));
    insts
}

fn kernel_prologue(function: &Function, inputs: &KernelInputs) -> Vec<Inst> {
    let mut prologue = load_instead_of_preloading(function, inputs);
    if !function.uses_scratch() {
        return prologue;
    }
    let add_wave_offset = |to: Reg, from: Reg| {
        [
            scalar(Opcode::SAddU32, to.part(0, 1), from.part(0, 1), inputs.wave_offset.into()),
            scalar(Opcode::SAddcU32, to.part(1, 1), from.part(1, 1), Operand::integer(0)),
        ]
    };
    if let Some(init) = inputs.flat_scratch_init {
        let flat_scratch = Reg::fixed(Register::FLAT_SCRATCH);
        if function.target.generation() >= Generation::Gfx10 {
            prologue.extend(add_wave_offset(init, init));
            let halves = [HardwareRegister::FlatScratchLow, HardwareRegister::FlatScratchHigh];
            prologue.extend(halves.into_iter().zip(init.each_dword()).map(|(half, value)| {
                let mut set = Inst::immediate(Opcode::SSetregB32, half.low_bits(32));
                set.uses[0] = value.into();
                set
            }));
        } else if function.target.has(Features::FLAT_SCRATCH_IS_POINTER) {
            prologue.extend(add_wave_offset(flat_scratch, init));
        } else {
            // The low half is a lane's size, and the high half the wave's offset in units of 256 bytes.
            prologue.extend([
                Inst::copy(flat_scratch.part(0, 1), init.part(1, 1)),
                scalar(Opcode::SAddI32, init.part(0, 1), init.part(0, 1), inputs.wave_offset.into()),
                scalar(Opcode::SLshrB32, flat_scratch.part(1, 1), init.part(0, 1), Operand::integer(8)),
            ]);
        }
    }
    if !function.target.has(Features::ARCHITECTED_FLAT_SCRATCH) {
        prologue.extend(add_wave_offset(SCRATCH_RESOURCE, SCRATCH_RESOURCE));
    }
    if function.frame.uses_stack_pointer() {
        prologue.push(Inst::constant(
            STACK_POINTER,
            function.frame.size * stack_scale(&function.target),
            &function.target,
        ));
    }
    prologue
}

/// The VGPRs that a callable function must put back, each with its offset in the frame.
#[derive(Default)]
struct Saves {
    whole_wave: Vec<(Reg, u32)>,
    active_lanes: Vec<(Reg, u32)>,
    /// VGPRs come before AGPRs.
    inactive_lanes: Vec<(Reg, u32)>,
}

impl Saves {
    fn plan(function: &mut Function) -> Saves {
        let mut written = [false; FIRST_VIRTUAL as usize];
        for inst in function.insts() {
            function.visit_writes(inst, |reg, _| reg.units().for_each(|unit| written[unit as usize] = true));
        }
        let whole_wave = function.frame.whole_wave_vgprs.clone();
        let vgprs = (0..function.target.processor.vgprs).map(|number| Reg::physical(Bank::Vector, number, 1));
        let is_unified = function.target.has(Features::UNIFIED_REGISTER_FILE);
        let agprs = (abi::FIRST_PRESERVED_AGPR..function.target.processor.agprs).filter(|_| is_unified);
        let preserved = vgprs.filter(|reg| abi::is_callee_saved(reg.first));
        let preserved = preserved.chain(agprs.map(|number| Reg::physical(Bank::Accumulator, number, 1)));
        let changed = preserved.filter(|reg| written[reg.first as usize]);
        let mut overwritten = function.frame.overwritten_in_every_lane.clone();
        let needs_transit = !is_unified && overwritten.iter().any(|reg| reg.bank == Bank::Accumulator);
        if needs_transit && !overwritten.contains(&AGPR_TRANSIT) {
            overwritten.insert(0, AGPR_TRANSIT);
        }
        let mut with_slot = |reg| (reg, function.frame.allocate(4, 4));
        Saves {
            inactive_lanes: overwritten.into_iter().map(&mut with_slot).collect(),
            active_lanes: changed.filter(|reg| !whole_wave.contains(reg)).map(&mut with_slot).collect(),
            whole_wave: whole_wave.into_iter().map(with_slot).collect(),
        }
    }

    fn prologue(&self, function: &Function) -> Vec<Inst> {
        let mut insts = Vec::new();
        self.transfer_whole_wave(function, Direction::Store, &mut insts);
        self.transfer_inactive_lanes(function, Direction::Store, &mut insts);
        for &(saved, keeper, lane) in &function.frame.saved_sgprs {
            insts.push(scalar(Opcode::VWritelaneB32, keeper, saved, Operand::integer(lane as i32)));
        }
        if function.frame.uses_stack_pointer() {
            let size = Operand::integer((function.frame.size * stack_scale(&function.target)) as i32);
            insts.extend([
                Inst::copy(FRAME_POINTER, STACK_POINTER),
                scalar(Opcode::SAddI32, STACK_POINTER, STACK_POINTER, size),
            ]);
            if function.frame.stack_alignment() > abi::STACK_ALIGNMENT {
                let mask = (function.frame.stack_alignment() * stack_scale(&function.target)).wrapping_neg();
                insts.push(scalar(Opcode::SAndB32, STACK_POINTER, STACK_POINTER, Operand::integer(mask as i32)));
            }
        }
        let base = function.frame_base().unwrap_or(STACK_POINTER);
        transfer(&function.target, Direction::Store, &self.active_lanes, base, &mut insts);
        insts
    }

    fn epilogue(&self, function: &Function) -> Vec<Inst> {
        let mut insts = Vec::new();
        let Some(base) = function.frame_base() else { return insts };
        transfer(&function.target, Direction::Load, &self.active_lanes, base, &mut insts);
        if function.frame.uses_stack_pointer() {
            insts.push(Inst::copy(STACK_POINTER, FRAME_POINTER));
        }
        for &(saved, keeper, lane) in &function.frame.saved_sgprs {
            insts.push(scalar(Opcode::VReadlaneB32, saved, keeper, Operand::integer(lane as i32)));
        }
        self.transfer_inactive_lanes(function, Direction::Load, &mut insts);
        self.transfer_whole_wave(function, Direction::Load, &mut insts);
        insts
    }

    /// Runs while the stack pointer is the caller's. VCC holds nothing at a function's boundaries.
    fn transfer_whole_wave(&self, function: &Function, direction: Direction, insts: &mut Vec<Inst>) {
        if !self.whole_wave.is_empty() {
            let masks = function.masks();
            insts.push(Inst::new(masks.or_save_exec, &[masks.vcc.into()], &[Operand::integer(-1)]));
            transfer(&function.target, direction, &self.whole_wave, STACK_POINTER, insts);
            insts.push(Inst::copy(masks.exec, masks.vcc));
        }
    }

    /// Like `transfer_whole_wave`, but leaves the active lanes alone, since they may hold the function's results.
    fn transfer_inactive_lanes(&self, function: &Function, direction: Direction, insts: &mut Vec<Inst>) {
        if self.inactive_lanes.is_empty() {
            return;
        }
        let (masks, target) = (function.masks(), &function.target);
        let is_direct = |slot: &(Reg, u32)| slot.0.bank == Bank::Vector || target.has(Features::UNIFIED_REGISTER_FILE);
        let (direct, indirect) = self.inactive_lanes.split_at(self.inactive_lanes.partition_point(is_direct));
        insts.push(Inst::new(masks.xor_save_exec, &[masks.vcc.into()], &[Operand::integer(-1)]));
        if direction == Direction::Store {
            transfer(target, direction, direct, STACK_POINTER, insts);
        }
        for &(agpr, offset) in indirect {
            insts.extend((direction == Direction::Store).then(|| Inst::copy(AGPR_TRANSIT, agpr)));
            transfer(target, direction, &[(AGPR_TRANSIT, offset)], STACK_POINTER, insts);
            insts.extend((direction == Direction::Load).then(|| Inst::copy(agpr, AGPR_TRANSIT)));
        }
        if direction == Direction::Load {
            transfer(target, direction, direct, STACK_POINTER, insts);
        }
        insts.push(Inst::copy(masks.exec, masks.vcc));
    }
}

/// On gfx908, an AGPR reaches memory through this VGPR.
const AGPR_TRANSIT: Reg = Reg::vgpr(0, 1);

fn transfer(target: &Target, direction: Direction, slots: &[(Reg, u32)], base: Reg, insts: &mut Vec<Inst>) {
    let opcode = scratch_dword(target, direction);
    let purpose = if direction == Direction::Store { Purpose::Spill } else { Purpose::Reload };
    let (mut base, mut skipped) = (base, 0);
    if let (Some(&(_, first)), Some(&(_, last))) = (slots.first(), slots.last())
        && !opcode.offset_range(target).contains(&(last as i32))
    {
        let distance = Operand::integer((first * stack_scale(target)) as i32);
        insts.push(scalar(Opcode::SAddI32, abi::FREE_AT_BOUNDARIES, base, distance));
        (base, skipped) = (abi::FREE_AT_BOUNDARIES, first);
    }
    for &(reg, offset) in slots {
        insts.push(scratch_access(opcode, reg, None, Some(base), (offset - skipped) as i32).with_purpose(purpose));
    }
}
