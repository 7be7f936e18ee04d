//! What all the waves of one launch share, worked out from the dispatch packet and the kernel descriptor.

use std::sync::{Mutex, RwLock};

use wavesmith_isa::metadata::ValueKind;
use wavesmith_isa::{Features, Generation, KernelDescriptor, Target, UserSgprs};
use wavesmith_loader::{CheckSettings, DispatchPacket, Error, Fault, FaultKind, Kernel};

use crate::code::LoadedCode;
use crate::findings::Findings;
use crate::global_races::GlobalRaces;
use crate::global_wave_sync::GlobalWaveSync;
use crate::host::HostCpu;
use crate::memory::{GLOBAL_MEMORY_END, Memory};
use crate::shader::ShaderRun;
use crate::stopped_wave::Stepper;
use crate::{EmulatorOptions, UNPOISONED, WaveTrace};

/// The address of the queue's scratch. It lies just under a multiple of 4 GiB, so that adding a wave's offset carries.
pub const SCRATCH_ADDRESS: u64 = GLOBAL_MEMORY_END + (1 << 32) - 1024;
/// Before gfx9, `flat_scratch` counts from here.
pub const HIDDEN_SCRATCH_BASE: u64 = SCRATCH_ADDRESS - (1 << 16);

/// The runtime's side of a running launch. The emulator calls it from any of its threads.
pub trait Host: Sync {
    /// Lets the host act on what the kernel has written. It is called whenever waves wait, and may map memory.
    fn serve(&self) -> Result<(), Error>;

    /// Whether the launch is to stop.
    fn is_cancelled(&self) -> bool;

    /// Tells of a fault after which the launch goes on, as soon as it is found.
    fn notify(&self, fault: &Fault);
}

/// A dispatch packet in its queue.
#[derive(Clone, Copy)]
pub struct Submission<'a> {
    pub packet: &'a DispatchPacket,
    /// Where kernels find the packet and the queue.
    pub packet_address: u64,
    pub queue: u64,
    /// The packet's index in the queue.
    pub index: u64,
    /// The most waves that may have started and not ended.
    pub resident_waves: u32,
    pub global_wave_sync: &'a GlobalWaveSync,
    pub host: &'a dyn Host,
}

/// What a launch shares with the others on its machine.
pub struct Shared<'a> {
    pub options: EmulatorOptions,
    pub settings: &'a CheckSettings,
    pub memory: &'a RwLock<Memory>,
    /// The id that tells the launch's stores from theirs.
    pub launch: u32,
}

/// What is measured or checked beyond the options.
#[derive(Clone, Copy, Default)]
pub struct Instruments<'a> {
    pub traces: Option<&'a Mutex<Vec<WaveTrace>>>,
    pub stepper: Option<&'a Stepper>,
    pub shader: Option<&'a ShaderRun<'a>>,
    pub models_timing: bool,
    pub is_strict: bool,
    /// Whether to take no fast path and to use only the host's baseline instructions. Tests compare the fast paths with
    /// this.
    pub is_reference: bool,
}

pub struct Dispatch<'a> {
    pub options: EmulatorOptions,
    pub memory: &'a RwLock<Memory>,
    pub global_wave_sync: &'a GlobalWaveSync,
    /// The id that tells the launch's stores from those of others.
    pub launch: u32,
    pub runtime: &'a dyn Host,
    pub resident_waves: u32,
    pub settings: &'a CheckSettings,
    pub findings: Findings,
    /// The detector of races on global memory, unless that check is off or there is only one wave.
    pub global_races: Option<GlobalRaces>,
    /// Whether the kernel is one with which AMD's runtimes copy and fill memory for the host.
    pub is_runtime_kernel: bool,
    /// Whether the kernel may call `malloc`.
    pub has_heap: bool,
    pub code: &'a LoadedCode,
    pub packet: &'a DispatchPacket,
    /// The address of the queue.
    pub queue: u64,
    /// How many registers of each kind a wave is allocated.
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
    /// The bytes of scratch that each lane has.
    pub scratch_bytes: u32,
    /// Where the traces of the waves that end are collected, if they are recorded.
    pub traces: Option<&'a Mutex<Vec<WaveTrace>>>,
    pub stepper: Option<&'a Stepper>,
    /// The shader that the launch's one wave runs, if it is no kernel's.
    pub shader: Option<&'a ShaderRun<'a>>,
    pub models_timing: bool,
    /// Whether the checks are on and include those of `--strict`: rules that our code keeps, but LLVM's may not.
    pub is_strict: bool,
    pub host: HostCpu,
    /// Whether to use the paths that handle all lanes at once. Tests turn them off to compare.
    pub takes_fast_paths: bool,
    pub kernel: &'a Kernel,
    /// The values of the user SGPRs, from `s0` up.
    pub user_sgprs: Vec<u32>,
    /// The number of work-groups along each axis.
    pub group_counts: [u64; 3],
    pub group_count: u64,
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// The buffer resource for scratch: swizzled by dwords among the lanes, with the lane added to the index.
pub fn scratch_resource(target: &Target) -> [u32; 4] {
    let [low, high] = halves(SCRATCH_ADDRESS);
    // `ELEMENT_SIZE` 1 means four bytes. The field is gone from gfx9 on.
    let element_size = u32::from(!target.has(Features::FLAT_SEGMENTS)) << 19;
    let index_stride = (target.wave_size() / 8).ilog2() << 21;
    // `OOB_SELECT` 2 checks only that the buffer has records.
    let has_no_range = if target.generation() >= Generation::Gfx10 { 2 << 28 } else { 0 };
    let swizzles = if target.generation() >= Generation::Gfx11 { 1 << 30 } else { 1 << 31 };
    let adds_lane = 1 << 23;
    [low, high | swizzles, u32::MAX, element_size | index_stride | adds_lane | has_no_range]
}

/// Whether the kernel triggers `Features::USER_SGPR_INIT_BUG`: a wave of 32 that starts with too few SGPRs gets wrong
/// values in them.
pub fn has_too_few_initial_sgprs(descriptor: &KernelDescriptor, target: &Target) -> bool {
    let system = descriptor.workgroup_id.into_iter().chain([descriptor.workgroup_info]).map(u32::from).sum::<u32>();
    target.has(Features::USER_SGPR_INIT_BUG) && target.wave_size() == 32 && descriptor.user_sgpr_count() + system < 16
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

/// The dwords of the arguments that a wave finds in its SGPRs.
fn preloaded_arguments(memory: &Memory, descriptor: &KernelDescriptor, arguments: u64) -> Result<Vec<u32>, Error> {
    let start = arguments.wrapping_add(4 * u64::from(descriptor.preload_offset));
    let addresses = (0..u64::from(descriptor.preload_length)).map(|index| start.wrapping_add(4 * index));
    addresses.map(|address| Ok(memory.host_region(address, 4, "read")?.read(address, 4) as u32)).collect()
}

impl<'a> Dispatch<'a> {
    /// The id of the work-group with this index, which counts along x first.
    pub fn group_id(&self, index: u64) -> [u32; 3] {
        let [columns, rows, _] = self.group_counts;
        [index % columns, index / columns % rows, index / columns / rows].map(|index| index as u32)
    }

    pub fn new(
        Shared { options, settings, memory, launch }: Shared<'a>,
        code: &'a LoadedCode,
        kernel: &'a Kernel,
        submission: Submission<'a>,
        instruments: Instruments<'a>,
    ) -> Result<Self, Error> {
        let Submission { packet, packet_address, queue, global_wave_sync, .. } = submission;
        let refuse = |cause: &str| Error::Device(cause.to_owned());
        let descriptor = &kernel.descriptor;
        let items: u64 = packet.work_group_size.iter().map(|&size| u64::from(size)).product();
        if !(1..=1024).contains(&items) || packet.group_segment_size > code.target.processor.lds_bytes {
            return Err(refuse("the work-group's size or its LDS is beyond the processor's limits"));
        }
        if kernel.metadata.cluster_dimensions.is_some_and(|size| size != [1; 3]) && code.target.has(Features::CLUSTERS)
        {
            return Err(refuse("clusters of several work-groups are not supported by the emulator"));
        }
        let scratch_limit = code.target.processor.scratch_limit();
        if packet.private_segment_size > scratch_limit {
            return Err(refuse(&format!("a work-item cannot have more than {scratch_limit} bytes of scratch")));
        }
        let scratch_bytes = packet.private_segment_size.next_multiple_of(4);
        let flat_scratch = if code.target.has(Features::FLAT_SCRATCH_IS_POINTER) {
            halves(SCRATCH_ADDRESS)
        } else {
            [(SCRATCH_ADDRESS - HIDDEN_SCRATCH_BASE) as u32, scratch_bytes]
        };
        let preloaded = preloaded_arguments(&memory.read().expect(UNPOISONED), descriptor, packet.kernarg_address)?;
        let (vgprs, agprs) = vector_registers(descriptor, &code.target);
        let values: [(UserSgprs, &[u32]); 7] = [
            (UserSgprs::PRIVATE_SEGMENT_BUFFER, &scratch_resource(&code.target)),
            (UserSgprs::DISPATCH_PTR, &halves(packet_address)),
            (UserSgprs::QUEUE_PTR, &halves(queue)),
            (UserSgprs::KERNARG_SEGMENT_PTR, &halves(packet.kernarg_address)),
            (UserSgprs::DISPATCH_ID, &halves(submission.index)),
            (UserSgprs::FLAT_SCRATCH_INIT, &flat_scratch),
            (UserSgprs::PRIVATE_SEGMENT_SIZE, &[scratch_bytes]),
        ];
        let enabled = values.iter().filter(|row| descriptor.user_sgprs.contains(row.0));
        let group_counts =
            [0, 1, 2].map(|axis| u64::from(packet.grid_size[axis].div_ceil(packet.work_group_size[axis].into())));
        let groups = group_counts.into_iter().try_fold(1, u64::checked_mul);
        let group_count = groups.ok_or_else(|| refuse("the grid has too many work-groups"))?;
        let group_waves = (items as u32).div_ceil(code.target.wave_size());
        let entry = packet.kernel_object.wrapping_add_signed(descriptor.entry_offset);
        let is_runtime_kernel = kernel.metadata.name.starts_with("__amd_rocclr_");
        let has_several_waves = group_count > 1 || group_waves > 1;
        let finds_races =
            options.checks && has_several_waves && !is_runtime_kernel && !settings.is_off(FaultKind::GlobalRace);
        Ok(Self {
            options,
            memory,
            global_wave_sync,
            launch,
            runtime: submission.host,
            resident_waves: submission.resident_waves,
            settings,
            findings: Findings::default(),
            global_races: finds_races.then(|| GlobalRaces::new(entry, group_waves)),
            is_runtime_kernel,
            has_heap: kernel.metadata.arguments.iter().any(|argument| argument.value_kind == ValueKind::HiddenHeapV1),
            code,
            packet,
            queue,
            vgprs,
            agprs,
            sgprs: descriptor.allocated_sgprs(&code.target),
            scratch_bytes: if descriptor.private_segment_wavefront_offset { scratch_bytes } else { 0 },
            traces: instruments.traces,
            stepper: instruments.stepper,
            shader: instruments.shader,
            models_timing: instruments.models_timing,
            is_strict: instruments.is_strict && options.checks,
            host: if instruments.is_reference { HostCpu::BASELINE } else { HostCpu::detect() },
            takes_fast_paths: !instruments.is_reference,
            kernel,
            user_sgprs: enabled.flat_map(|row| row.1).copied().chain(preloaded).collect(),
            group_counts,
            group_count,
        })
    }
}
