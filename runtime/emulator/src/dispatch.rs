//! One launch: hands work-groups to threads in order, sets their waves up from the descriptor, and takes them in turn.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use wavesmith_isa::{Features, Generation, KernelDescriptor, Register, Target, UserSgprs};
use wavesmith_loader::{DispatchPacket, Error, Fault, Kernel, Statistics};

use super::checks::Races;
use super::code::LoadedCode;
use super::fault::{FaultKind, Finding};
use super::host::Host;
use super::memory::{Memory, SLOTS_END};
use super::row::{LANES, Row};
use super::shadow::{Shadowed, ShadowedMemory};
use super::timing::ComputeUnit;
use super::vector::Latches;
use super::wave::{Machine, State, Wave};
use super::{Emulator, EmulatorOptions};

/// Where the queue's scratch lies: under a multiple of 4 GiB, so that adding a wave's offset carries.
const SCRATCH_ADDRESS: u64 = SLOTS_END + (1 << 32) - 1024;
/// Before gfx9, `flat_scratch` counts from here.
pub(super) const HIDDEN_SCRATCH_BASE: u64 = SCRATCH_ADDRESS - (1 << 16);
/// How many instructions a wave executes before the next has its turn, so that one may spin on another.
const TIME_SLICE: u64 = 4096;

pub(super) struct Dispatch<'a> {
    pub options: EmulatorOptions,
    pub memory: &'a Memory,
    pub code: &'a LoadedCode,
    pub packet: &'a DispatchPacket,
    /// The address of the queue.
    pub queue: u64,
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
    /// For each lane.
    pub scratch_bytes: u32,
    pub paths: Option<&'a std::sync::Mutex<Vec<super::WavePath>>>,
    pub models_timing: bool,
    /// The checks are on, with the rules that LLVM 22 does not keep.
    pub is_strict: bool,
    pub host: Host,
    pub takes_fast_paths: bool,
    kernel: &'a Kernel,
    user_sgprs: Vec<u32>,
    group_counts: [u64; 3],
    next_group: AtomicU64,
    /// Groups from this one on need not run: it is the first known to fault, or the end.
    stop_at: AtomicU64,
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// The buffer resource for scratch: swizzled by dwords among the lanes, with the lane added to the index.
fn scratch_resource(target: &Target) -> [u32; 4] {
    let [low, high] = halves(SCRATCH_ADDRESS);
    let element_size = u32::from(!target.has(Features::FLAT_SEGMENTS)) << 19;
    let index_stride = (target.wave_size() / 8).ilog2() << 21;
    let has_no_range = if target.generation() >= Generation::Gfx10 { 2 << 28 } else { 0 };
    let swizzles = if target.generation() >= Generation::Gfx11 { 1 << 30 } else { 1 << 31 };
    [low, high | swizzles, u32::MAX, element_size | index_stride | 1 << 23 | has_no_range]
}

/// With `Features::USER_SGPR_INIT_BUG`, a wave of 32 that starts with too few SGPRs gets wrong values in them.
fn lacks_padding(descriptor: &KernelDescriptor, target: &Target) -> bool {
    let system = descriptor.workgroup_id.into_iter().chain([descriptor.workgroup_info]).map(u32::from).sum::<u32>();
    target.has(Features::USER_SGPR_INIT_BUG) && target.wave_size() == 32 && descriptor.user_sgpr_count() + system < 16
}

/// Whether the wave is the first, how many there are, and on RDNA which it is.
fn work_group_info(index: u32, waves: u32, generation: Generation) -> u32 {
    u32::from(index == 0) << 31 | if generation >= Generation::Gfx10 { index << 20 } else { 0 } | waves
}

/// From gfx12 on, a wave finds its place in trap temporaries, not after the user SGPRs.
fn set_architected_ids(wave: &mut Wave, descriptor: &KernelDescriptor, [x, y, z]: [u32; 3]) {
    let [_, has_y, has_z] = descriptor.workgroup_id;
    let y_and_z = (has_y || has_z).then_some(y & 0xffff | if has_z { z << 16 } else { 0 });
    let index = wave.index << 25 | u32::from(y_and_z.is_some()) << 30;
    for (number, value) in [(7, y_and_z), (8, Some(index)), (9, Some(x))] {
        if let Some(value) = value {
            wave.registers.set_scalar(Register::TRAP_TEMPORARIES.part(number, 1), Shadowed::clean(value.into()));
        }
    }
}

/// The VGPRs and the AGPRs that a wave gets.
fn vector_registers(descriptor: &KernelDescriptor, target: &Target) -> (u32, u32) {
    let total = descriptor.allocated_vgprs(target);
    if target.has(Features::UNIFIED_REGISTER_FILE) {
        (descriptor.accum_offset.min(total), total.saturating_sub(descriptor.accum_offset))
    } else {
        (total, total.min(target.processor.agprs))
    }
}

/// The ids along each axis of a wave's worth of a work-group's items.
fn work_item_ids(first_item: u32, [width, height, _]: [u32; 3]) -> [Row; 3] {
    let (mut ids, mut lane) = ([Row::ZERO; 3], 0);
    // A line at a time, since dividing for each lane would cost more than a short kernel does.
    while lane < LANES {
        let item = first_item + lane as u32;
        let (x, line) = (item % width, item / width);
        let end = LANES.min(lane + (width - x) as usize);
        ids[0][lane..end].iter_mut().enumerate().for_each(|(step, id)| *id = x + step as u32);
        ids[1][lane..end].fill(line % height);
        ids[2][lane..end].fill(line / height);
        lane = end;
    }
    ids
}

impl<'a> Dispatch<'a> {
    pub fn new(
        emulator: &'a Emulator,
        packet: &'a DispatchPacket,
        packet_address: u64,
        queue: u64,
    ) -> Result<Self, Error> {
        let refuse = |cause: &str| Error::Device(cause.to_owned());
        let found = emulator.loaded.iter().find_map(|code| Some((code, code.kernel_at(packet.kernel_object)?)));
        let (code, kernel) = found.ok_or_else(|| refuse("the dispatch packet names no loaded kernel"))?;
        let descriptor = &kernel.descriptor;
        let items: u64 = packet.work_group_size.iter().map(|&size| u64::from(size)).product();
        if !(1..=1024).contains(&items) || packet.group_segment_size > code.target.processor.lds_bytes {
            return Err(refuse("the work-group's size or its LDS is beyond the processor's limits"));
        }
        if emulator.options.checks && lacks_padding(descriptor, &code.target) {
            return Err(refuse("in wave32 this processor needs 16 user and system SGPRs, and the kernel has fewer"));
        }
        let scratch_limit = code.target.processor.scratch_limit();
        if packet.private_segment_size > scratch_limit {
            return Err(refuse(&format!("a work-item cannot have more than {scratch_limit} bytes of scratch")));
        }
        let scratch_bytes = packet.private_segment_size.next_multiple_of(4);
        let flat_scratch = match code.target.has(Features::FLAT_SCRATCH_IS_POINTER) {
            true => halves(SCRATCH_ADDRESS),
            false => [(SCRATCH_ADDRESS - HIDDEN_SCRATCH_BASE) as u32, scratch_bytes],
        };
        let mut preloaded = vec![0; 4 * usize::from(descriptor.preload_length)];
        if !preloaded.is_empty() {
            emulator.memory.copy_out(
                packet.kernarg_address.wrapping_add(4 * u64::from(descriptor.preload_offset)),
                &mut preloaded,
            )?;
        }
        let preloaded = preloaded.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
        let (vgprs, agprs) = vector_registers(descriptor, &code.target);
        let values: [(UserSgprs, &[u32]); 7] = [
            (UserSgprs::PRIVATE_SEGMENT_BUFFER, &scratch_resource(&code.target)),
            (UserSgprs::DISPATCH_PTR, &halves(packet_address)),
            (UserSgprs::QUEUE_PTR, &halves(queue)),
            (UserSgprs::KERNARG_SEGMENT_PTR, &halves(packet.kernarg_address)),
            (UserSgprs::DISPATCH_ID, &[0, 0]),
            (UserSgprs::FLAT_SCRATCH_INIT, &flat_scratch),
            (UserSgprs::PRIVATE_SEGMENT_SIZE, &[scratch_bytes]),
        ];
        let enabled = values.iter().filter(|row| descriptor.user_sgprs.contains(row.0));
        let group_counts =
            [0, 1, 2].map(|axis| u64::from(packet.grid_size[axis].div_ceil(packet.work_group_size[axis].into())));
        let groups = group_counts.into_iter().try_fold(1, u64::checked_mul);
        Ok(Self {
            options: emulator.options,
            memory: &emulator.memory,
            code,
            packet,
            queue,
            vgprs,
            agprs,
            sgprs: descriptor.allocated_sgprs(&code.target),
            scratch_bytes: if descriptor.private_segment_wavefront_offset { scratch_bytes } else { 0 },
            paths: emulator.paths.as_ref(),
            models_timing: emulator.models_timing,
            is_strict: emulator.is_strict && emulator.options.checks,
            host: if emulator.is_reference { Host::BASELINE } else { Host::detect() },
            takes_fast_paths: !emulator.is_reference,
            kernel,
            user_sgprs: enabled.flat_map(|row| row.1).copied().chain(preloaded).collect(),
            group_counts,
            next_group: AtomicU64::new(0),
            stop_at: AtomicU64::new(groups.ok_or_else(|| refuse("the grid has too many work-groups"))?),
        })
    }

    /// Of several faults, gives that of the first work-group.
    pub fn run(&self) -> Result<Statistics, Error> {
        if self.models_timing {
            return self.run_timed();
        }
        let workers = (rayon::current_num_threads() as u64).min(self.stop_at.load(Relaxed));
        let results: Vec<_> = (0..workers).into_par_iter().map(|_| self.work(None)).collect();
        if let Some((_, fault)) = results.iter().filter_map(|result| result.as_ref().err()).min_by_key(|error| error.0)
        {
            return Err(Error::Fault(fault.clone()));
        }
        let mut total = Statistics::default();
        results.into_iter().flatten().for_each(|statistics| total += statistics);
        Ok(total)
    }

    /// On one thread, so that a group never spins on an earlier one and the figures are always the same.
    fn run_timed(&self) -> Result<Statistics, Error> {
        let (target, items) = (&self.code.target, self.packet.work_group_size.map(u32::from).iter().product());
        let waves = self.kernel.register_occupancy();
        let mut model =
            ComputeUnit::new(target, target.processor.resident_groups(waves, self.packet.group_segment_size, items));
        let statistics = self.work(Some(&mut model)).map_err(|(_, fault)| Error::Fault(fault))?;
        Ok(Statistics { timing: Some(model.finish()), ..statistics })
    }

    fn work(&self, mut model: Option<&mut ComputeUnit>) -> Result<Statistics, (u64, Box<Fault>)> {
        let (mut latches, mut total) = (Box::new(Latches::EMPTY), Statistics::default());
        loop {
            let group = self.next_group.fetch_add(1, Relaxed);
            if group >= self.stop_at.load(Relaxed) {
                return Ok(total);
            }
            let mut lds = ShadowedMemory::new(self.options.checks);
            total += self.run_group(group, &mut lds, &mut latches, model.as_deref_mut()).map_err(|fault| {
                self.stop_at.fetch_min(group, Relaxed);
                (group, fault)
            })?;
        }
    }

    fn run_group(
        &self,
        group: u64,
        lds: &mut ShadowedMemory,
        latches: &mut Latches,
        model: Option<&mut ComputeUnit>,
    ) -> Result<Statistics, Box<Fault>> {
        let [columns, rows, _] = self.group_counts;
        let id = [group % columns, group / columns % rows, group / columns / rows].map(|index| index as u32);
        // The last group of each axis may be partial.
        let size = [0, 1, 2].map(|axis| {
            let whole = u32::from(self.packet.work_group_size[axis]);
            whole.min(self.packet.grid_size[axis] - id[axis] * whole)
        });
        let count = size.iter().product::<u32>().div_ceil(self.code.target.wave_size());
        let mut waves: Vec<Wave> = (0..count).map(|index| self.start_wave(id, size, index, count)).collect();
        let mut statistics = Statistics { waves: count.into(), ..Statistics::default() };
        let mut races = (self.options.checks && count > 1).then(|| Races::new(count));
        let (in_flight, is_barrier_signalled) = (&mut Vec::new(), &mut false);
        let mut random = (self.options.seed != 0).then(|| fastrand::Rng::with_seed(self.options.seed ^ group << 32));
        while waves.iter().any(|wave| wave.state != State::Ended) && group < self.stop_at.load(Relaxed) {
            if waves.iter().all(|wave| wave.state != State::Running) {
                self.pass_barrier(&mut waves, id)?;
                races.iter_mut().for_each(Races::pass_barrier);
                *is_barrier_signalled = false;
            }
            random.iter_mut().for_each(|random| random.shuffle(&mut waves));
            for turn in 0..waves.len() {
                let slice = random.as_mut().map_or(TIME_SLICE, |random| 1 << random.u32(0..=TIME_SLICE.ilog2()));
                let slice = slice.min(self.options.instruction_budget - statistics.instructions);
                if slice == 0 && waves[turn].state == State::Running {
                    return Err(self.locate(self.budget_exhausted(&waves), id, &waves[turn]));
                }
                let wave = &mut waves[turn];
                let result = Machine {
                    dispatch: self,
                    lds,
                    races: races.as_mut(),
                    in_flight,
                    is_barrier_signalled,
                    latches,
                    wave,
                }
                .run(slice);
                statistics.instructions += result.map_err(|finding| self.locate(*finding, id, wave))?;
            }
        }
        if let Some(model) = model {
            model.admit(waves.iter_mut().filter_map(|wave| Some(wave.recorder.take()?.trace)));
        }
        if let Some(Ok(mut paths)) = self.paths.map(|paths| paths.lock()) {
            paths.extend(waves.into_iter().map(|wave| wave.path));
        }
        Ok(statistics)
    }

    /// A wave that has ended counts as arrived. Hardware would let waves at different barriers go too.
    fn pass_barrier(&self, waves: &mut [Wave], group: [u32; 3]) -> Result<(), Box<Fault>> {
        let mut waiting = waves.iter().filter(|wave| wave.state == State::AtBarrier);
        if let Some(first) = waiting.next().filter(|_| self.options.checks)
            && let Some(other) = waiting.find(|wave| wave.current != first.current)
        {
            let message = format!("{}, and this wave has gone on to another", self.describe_waiting(first));
            return Err(self.locate(Finding { kind: FaultKind::UnreachedBarrier, message, lane: None }, group, other));
        }
        waves.iter_mut().filter(|wave| wave.state == State::AtBarrier).for_each(|wave| wave.state = State::Running);
        Ok(())
    }

    fn describe_waiting(&self, wave: &Wave) -> String {
        format!(
            "a barrier is not reached: wave {} waits at {}",
            wave.index,
            self.code.describe_with_source(wave.current)
        )
    }

    fn start_wave(&self, group: [u32; 3], size: [u32; 3], index: u32, waves: u32) -> Wave {
        let (descriptor, wave_size) = (&self.kernel.descriptor, self.code.target.wave_size());
        // Never zero, so that code which forgets to add it is found out.
        let scratch_offset = (index + 1) * (self.scratch_bytes * wave_size).max(1).next_multiple_of(1024);
        let skipped = if descriptor.preload_length > 0 { KernelDescriptor::PRELOAD_ENTRY_OFFSET } else { 0 };
        let entry = self.packet.kernel_object.wrapping_add_signed(descriptor.entry_offset).wrapping_add(skipped);
        let is_architected = self.code.target.has(Features::ARCHITECTED_FLAT_SCRATCH);
        let mut wave =
            Wave::new(self, index, entry, descriptor.float_mode, SCRATCH_ADDRESS + u64::from(scratch_offset));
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
        if is_architected && descriptor.private_segment_wavefront_offset {
            match generation >= Generation::Gfx10 {
                true => wave.scratch_base = Shadowed::clean(wave.scratch_address),
                false => wave.registers.set_scalar(Register::FLAT_SCRATCH, Shadowed::clean(wave.scratch_address)),
            }
        }
        let first_item = index * wave_size;
        let exec = u64::MAX >> (LANES as u32 - wave_size.min(size.iter().product::<u32>() - first_item));
        wave.registers.set_scalar(Register::EXEC, Shadowed::clean(exec));
        let mut ids = work_item_ids(first_item, size);
        let mut ids = &mut ids[..=usize::from(descriptor.workitem_id.min(2))];
        if self.code.target.has(Features::PACKED_WORK_ITEM_IDS) {
            for axis in 1..ids.len() {
                (0..LANES).for_each(|lane| ids[0][lane] |= ids[axis][lane] << (10 * axis));
            }
            ids = &mut ids[..1];
        }
        let vgprs = wave.registers.rows_to_define(Register::vgpr(0, ids.len() as u8), exec);
        vgprs.iter_mut().zip(ids).for_each(|(vgpr, ids)| vgpr.merge(ids, exec));
        wave
    }

    fn budget_exhausted(&self, waves: &[Wave]) -> Finding {
        let budget = self.options.instruction_budget;
        let mut message = format!("the work-group has not ended within its budget of {budget} instructions");
        if let Some(waiting) = waves.iter().find(|wave| wave.state == State::AtBarrier) {
            message += &format!("\n  {}", self.describe_waiting(waiting));
        }
        Finding { kind: FaultKind::BudgetExhausted, message, lane: None }
    }

    fn locate(&self, Finding { kind, message, lane }: Finding, work_group: [u32; 3], wave: &Wave) -> Box<Fault> {
        let (kernel, instruction) = (self.kernel.metadata.name.clone(), self.code.describe(wave.current));
        let (source_line, wave) = (self.code.source_line(wave.current), wave.index as usize);
        Box::new(Fault { kind, message, kernel, work_group, wave, lane, instruction, source_line })
    }
}
