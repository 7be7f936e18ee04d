//! A wave's state, and how the hardware sets it up.

use wavesmith_isa::{Features, FloatMode, Generation, KernelDescriptor, Register, VgprHighBits};

use crate::checks::{Checks, SkippedBarrier};
use crate::dispatch::{Dispatch, SCRATCH_ADDRESS};
use crate::global_races::UnusedLoads;
use crate::global_wave_sync::Ticket;
use crate::polling::Polls;
use crate::registers::Registers;
use crate::row::{LANES, Row};
use crate::shadow::{Shadowed, ShadowedMemory};
use crate::timing::Recorder;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    /// The wave keeps polling in vain or is queued in GWS, and has given up its turn.
    Waiting,
    AtBarrier,
    Ended,
}

/// A call that has not returned.
pub struct Call {
    /// The address of the call, and of the instruction after it.
    pub site: u64,
    pub return_address: u64,
    /// The value of `s32`, where the ABI has the stack pointer.
    pub stack_pointer: u32,
}

pub struct Wave {
    /// The wave's index in its work-group.
    pub index: u32,
    /// The id of its work-group.
    pub group: [u32; 3],
    pub state: State,
    pub polls: Polls,
    /// The wave's place in a queue of GWS, if it is in one.
    pub ticket: Option<Ticket>,
    /// The address of the instruction being executed, and of the one to come.
    pub current: u64,
    pub next: u64,
    /// If the wave's last turn ended inside a block, the block's address and how many of its instructions are done.
    pub unfinished_block: Option<(u64, usize)>,
    pub registers: Registers,
    pub float_mode: FloatMode,
    /// `FP16_OVFL`: a finite value too great for a narrow float becomes its greatest number.
    pub clamps_overflow: bool,
    /// Whether `s_set_gpr_idx_on` is in force.
    pub indexes_vgprs: bool,
    pub vgpr_high_bits: VgprHighBits,
    /// `REPLAY_MODE`. The checks ask for the waits that it needs whether it is set or not.
    pub replays_groups: bool,
    pub scheduling_mode: u32,
    /// `VSKIP`: the wave issues no vector instruction, of the ALU, LDS or memory.
    pub skips_vectors: bool,
    /// Whether the wave is between `s_barrier_signal` and `s_barrier_wait`.
    pub has_signalled: bool,
    /// Where the wave's scratch really starts. The addresses that the code computes are compared with it.
    pub scratch_address: u64,
    /// The value of `flat_scratch` from gfx10 on, where it is a hardware register and not an SGPR.
    pub scratch_base: Shadowed<u64>,
    /// The scratch of each lane, if the kernel has any.
    pub scratch: Vec<ShadowedMemory>,
    pub checks: Option<Box<Checks>>,
    /// The lanes that have a work-item.
    pub work_items: u64,
    pub skipped_barrier: Option<SkippedBarrier>,
    pub unused_loads: UnusedLoads,
    /// The call stack, the latest call last.
    pub calls: Vec<Call>,
    /// How many instructions have been issued. An `s_nop` counts for all its wait states.
    pub clock: u64,
    /// The instructions executed so far, if traces are recorded.
    pub trace: super::WaveTrace,
    /// What records the instructions' costs for the timing model, if that is on.
    pub recorder: Option<Box<Recorder>>,
}

impl Wave {
    fn new(dispatch: &Dispatch<'_>, group: [u32; 3], index: u32, entry: u64, scratch_address: u64) -> Self {
        let checks = dispatch.options.checks;
        let wave_size = dispatch.code.target.wave_size();
        Self {
            index,
            group,
            state: State::Running,
            polls: Polls::default(),
            ticket: None,
            current: entry,
            next: entry,
            unfinished_block: None,
            registers: Registers::new(dispatch.vgprs, dispatch.agprs, wave_size, checks),
            float_mode: dispatch.kernel.descriptor.float_mode,
            clamps_overflow: false,
            indexes_vgprs: false,
            vgpr_high_bits: VgprHighBits::default(),
            replays_groups: false,
            scheduling_mode: 0,
            skips_vectors: false,
            has_signalled: false,
            scratch_address,
            scratch_base: Shadowed { value: 0, poison: if checks { u64::MAX } else { 0 } },
            scratch: vec![
                ShadowedMemory::new(checks);
                if dispatch.scratch_bytes == 0 { 0 } else { wave_size as usize }
            ],
            checks: checks.then(|| Box::new(Checks::new(dispatch))),
            work_items: 0,
            skipped_barrier: None,
            unused_loads: UnusedLoads::default(),
            calls: Vec::new(),
            clock: 0,
            trace: Vec::new(),
            recorder: dispatch.models_timing.then(|| Box::new(Recorder::new(&dispatch.code.target, entry))),
        }
    }

    /// Lets a wave that waits run again, unless GWS still holds it.
    pub fn wake(&mut self, dispatch: &Dispatch<'_>) {
        let is_released = |ticket: &mut Ticket| dispatch.global_wave_sync.has_released(*ticket);
        if self.ticket.take_if(is_released).is_some() {
            self.polls.has_news = true;
        }
        if self.state == State::Waiting && self.ticket.is_none() {
            self.state = State::Running;
        }
    }
}

/// The value of the work-group info SGPR: whether the wave is the first, how many there are, and on RDNA which it is.
fn work_group_info(index: u32, waves: u32, generation: Generation) -> u32 {
    u32::from(index == 0) << 31 | if generation >= Generation::Gfx10 { index << 20 } else { 0 } | waves
}

/// Sets the work-group's ids and the wave's index in the trap temporaries, where gfx12 and later keep them.
fn set_architected_ids(wave: &mut Wave, descriptor: &KernelDescriptor, [x, y, z]: [u32; 3]) {
    let [_, has_y, has_z] = descriptor.workgroup_id;
    let y_and_z = (has_y || has_z).then_some(y & 0xffff | if has_z { z << 16 } else { 0 });
    let index = wave.index << 25 | u32::from(y_and_z.is_some()) << 30;
    // `ttmp7` holds y and z, `ttmp8` the wave's index and whether `ttmp7` is valid, and `ttmp9` x.
    for (number, value) in [(7, y_and_z), (8, Some(index)), (9, Some(x))] {
        if let Some(value) = value {
            wave.registers.set_scalar(Register::TRAP_TEMPORARIES.part(number, 1), Shadowed::clean(value.into()));
        }
    }
}

/// The work-item ids along each axis, for the wave whose first work-item is `first_item`.
fn work_item_ids(first_item: u32, [width, height, _]: [u32; 3]) -> [Row; 3] {
    let (mut ids, mut lane) = ([Row::ZERO; 3], 0);
    // This fills a row of the work-group at a time, since dividing for each lane would cost more than a short kernel
    // does.
    while lane < LANES {
        let item = first_item + lane as u32;
        let (x, line) = (item % width, item / width);
        let end = LANES.min(lane + (width - x) as usize);
        for (step, id) in ids[0][lane..end].iter_mut().enumerate() {
            *id = x + step as u32;
        }
        ids[1][lane..end].fill(line % height);
        ids[2][lane..end].fill(line / height);
        lane = end;
    }
    ids
}

impl Dispatch<'_> {
    /// Makes wave `index` of the `waves` of a work-group, with the registers that the descriptor asks the hardware to set.
    pub fn start_wave(&self, group: [u32; 3], size: [u32; 3], index: u32, waves: u32) -> Wave {
        let descriptor = &self.kernel.descriptor;
        let wave_size = self.code.target.wave_size();
        // The offset is never zero, so that code which forgets to add it is found out.
        let scratch_offset = (index + 1) * (self.scratch_bytes * wave_size).max(1).next_multiple_of(1024);
        let has_fallback = descriptor.preload_length > 0 && self.code.target.has_preload_fallback();
        let skipped = if has_fallback { KernelDescriptor::PRELOAD_ENTRY_OFFSET } else { 0 };
        let entry = self.packet.kernel_object.wrapping_add_signed(descriptor.entry_offset).wrapping_add(skipped);
        let is_architected = self.code.target.has(Features::ARCHITECTED_FLAT_SCRATCH);
        let mut wave = Wave::new(self, group, index, entry, SCRATCH_ADDRESS + u64::from(scratch_offset));
        let generation = self.code.target.generation();
        let has_id_sgprs = !self.code.target.has(Features::WORK_GROUP_IDS_IN_TTMPS);
        let system = (0..3).map(|axis| (descriptor.workgroup_id[axis] && has_id_sgprs, group[axis])).chain([
            (descriptor.workgroup_info, work_group_info(index, waves, generation)),
            (descriptor.private_segment_wavefront_offset && !is_architected, scratch_offset),
        ]);
        let system = (descriptor.user_sgpr_count() as usize..).zip(system.filter(|row| row.0).map(|row| row.1));
        for (number, value) in self.user_sgprs.iter().copied().enumerate().chain(system) {
            wave.registers.set_dword(number, Shadowed::clean(value));
        }
        if !has_id_sgprs {
            set_architected_ids(&mut wave, descriptor, group);
        }
        if self.code.target.has(Features::CLUSTERS) {
            // Each work-group is a cluster by itself, so its place in the cluster and the greatest such place are zero.
            wave.registers.set_scalar(Register::TRAP_TEMPORARIES.part(6, 1), Shadowed::clean(0));
        }
        if is_architected && descriptor.private_segment_wavefront_offset {
            if generation >= Generation::Gfx10 {
                wave.scratch_base = Shadowed::clean(wave.scratch_address)
            } else {
                wave.registers.set_scalar(Register::FLAT_SCRATCH, Shadowed::clean(wave.scratch_address))
            }
        }
        let first_item = index * wave_size;
        let exec = u64::MAX >> (LANES as u32 - wave_size.min(size.iter().product::<u32>() - first_item));
        wave.work_items = exec;
        wave.registers.set_scalar(Register::EXEC, Shadowed::clean(exec));
        let mut ids = work_item_ids(first_item, size);
        let mut ids = &mut ids[..=usize::from(descriptor.workitem_id.min(2))];
        if self.code.target.has(Features::PACKED_WORK_ITEM_IDS) {
            let (packed, others) = ids.split_first_mut().expect("the ids along x are always there");
            for (axis, other) in (1..).zip(others) {
                for (packed, id) in packed.iter_mut().zip(other.iter()) {
                    *packed |= id << (10 * axis);
                }
            }
            ids = &mut ids[..1];
        }
        let vgprs = wave.registers.rows_to_define(Register::vgpr(0, ids.len() as u8), exec);
        for (vgpr, ids) in vgprs.iter_mut().zip(ids) {
            vgpr.merge(ids, exec);
        }
        wave
    }
}
