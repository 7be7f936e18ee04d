//! The emulator as a [`Device`], which owns its memory and runs one launch at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use wavesmith_isa::{Target, elf};
use wavesmith_loader::{
    CheckSettings, CodeObject, Device, DeviceHeap, DispatchPacket, Error, Fault, FaultKind, Loaded, Profile,
    Protection, QueueAddresses, ServeHostCalls, Severity, Shader, Statistics,
};

use crate::dispatch::{Host, Instruments, Submission, scratch_resource};
use crate::global_wave_sync::GlobalWaveSync;
use crate::machine::{Completed, Machine};
use crate::memory::{Mapping, Words, zeroed_words};
use crate::placement::{Place, Placement};
use crate::shader::{ShaderOutcome, ShaderRun, ShaderWave};
use crate::stopped_wave::Stepper;
use crate::{EmulatorOptions, PRIVATE_APERTURE, SHARED_APERTURE, UNPOISONED, WaveTrace};

/// How many waves may wait for each other. It is about what the largest GPUs hold.
const RESIDENT_WAVES: u32 = 8192;
const BUFFER_ALIGNMENT: u64 = 256;
/// How many freed allocations keep their addresses, so that a use of one is reported as such.
const QUARANTINE_LENGTH: usize = 256;
const CODE_ALIGNMENT: u64 = 1 << 16;

/// The emulated GPU. It takes on the processor of whichever code it runs.
pub struct Emulator {
    machine: Arc<Machine>,
    placement: Placement,
    /// The addresses of the allocations that were freed last, the oldest first.
    quarantine: VecDeque<u64>,
    /// The address of the queue, once one has been asked for.
    queue: Option<u64>,
    global_wave_sync: Arc<GlobalWaveSync>,
    heap: DeviceHeap,
    traces: Option<Arc<Mutex<Vec<WaveTrace>>>>,
    stepper: Option<Arc<Stepper>>,
    /// The profile of the last launch, if it was timed.
    profile: Option<Profile>,
    /// The warnings of the last launch.
    warnings: Vec<Fault>,
    pub(crate) instruments: Instruments<'static>,
}

impl Default for Emulator {
    fn default() -> Self {
        Self::new(EmulatorOptions::default())
    }
}

impl Emulator {
    pub fn new(options: EmulatorOptions) -> Self {
        Self {
            machine: Arc::new(Machine::new(options)),
            placement: Placement::default(),
            quarantine: VecDeque::new(),
            queue: None,
            global_wave_sync: Arc::default(),
            heap: DeviceHeap::default(),
            traces: None,
            stepper: None,
            profile: None,
            warnings: Vec::new(),
            instruments: Instruments::default(),
        }
    }

    /// The host memory that buffers of this many bytes take, with the record of which bytes were stored to.
    pub fn host_bytes(buffer_bytes: u64) -> u64 {
        buffer_bytes.saturating_add(buffer_bytes / 4)
    }

    /// From now on, gives each launch a [`Timing`](wavesmith_loader::Timing). Work-groups then run in order, on one thread.
    pub fn model_timing(&mut self) {
        self.instruments.models_timing = true;
    }

    /// Undoes [`Emulator::model_timing`].
    pub fn stop_timing(&mut self) {
        self.instruments.models_timing = false;
    }

    /// The machine, on which a caller may map memory of the host.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// From now on, the checks also report breaches of the rules that Wavesmith's code keeps, but LLVM's may not.
    pub fn check_strictly(&mut self) {
        self.instruments.is_strict = true;
    }

    /// Sets the severities and the suppressions of the launches to come.
    pub fn set_checks(&mut self, settings: CheckSettings) {
        self.machine.set_checks(settings);
    }

    /// The same emulator, on which a launch fails for any report.
    #[must_use]
    pub fn with_warnings_as_errors(self) -> Self {
        self.with_warnings_as_errors_except(&[])
    }

    /// As [`Emulator::with_warnings_as_errors`], for kernels that are known to earn warnings of these kinds.
    #[must_use]
    pub fn with_warnings_as_errors_except(mut self, kinds: &[FaultKind]) -> Self {
        self.set_checks(CheckSettings::warnings_as_errors(kinds));
        self
    }

    /// From now on, stops each wave before each instruction, and shows it to `stepper`.
    pub fn step_with(&mut self, stepper: Arc<Stepper>) {
        self.stepper = Some(stepper);
    }

    /// From now on, keeps the trace of each wave that ends.
    pub fn record_traces(&mut self) {
        self.traces = Some(Arc::default());
    }

    /// Ends the recording, and gives the traces in no particular order.
    pub fn take_traces(&mut self) -> Vec<WaveTrace> {
        self.traces.take().map(|traces| std::mem::take(&mut *traces.lock().expect(UNPOISONED))).unwrap_or_default()
    }

    /// The descriptor of the emulator's scratch, for the table in which a shader for Mesa or PAL looks for it.
    pub fn scratch_resource(target: &Target) -> [u32; 4] {
        scratch_resource(target)
    }

    /// Reads a shader as [`Shader::parse`] does, with the emulator's scratch for the symbols that stand for it.
    pub fn link_shader(object: &[u8], name: Option<&str>, wave_size: Option<u32>) -> Result<Shader, Error> {
        Shader::parse(object, name, wave_size, |symbol, target| {
            let dword = elf::SCRATCH_SYMBOLS.iter().position(|&name| name == symbol)?;
            Some(scratch_resource(target)[dword].into())
        })
    }

    /// Runs one wave of a shader to its end.
    pub fn run_shader(&mut self, shader: &Shader, start: &ShaderWave) -> Result<ShaderOutcome, Error> {
        let (processor, lanes) = (shader.target().processor, shader.target().wave_size());
        let sizes = [
            (start.sgprs.len(), processor.sgprs),
            (start.vgprs.len(), processor.vgprs),
            (start.lds.len(), processor.lds_bytes),
        ];
        if sizes.iter().any(|&(size, limit)| size > limit as usize) {
            return Err(Error::Launch("the wave starts with more registers or LDS than the processor has".into()));
        }
        let loaded = self.load(&shader.code_object)?;
        let packet = DispatchPacket {
            dimensions: 1,
            work_group_size: [lanes as u16, 1, 1],
            grid_size: [lanes, 1, 1],
            private_segment_size: start.scratch_bytes,
            group_segment_size: processor.lds_bytes,
            kernel_object: loaded.kernel_objects[0],
            kernarg_address: 0,
        };
        let run = ShaderRun::new(start, loaded.handle + shader.end);
        let result = self.run_packet(&packet, None, Some(&run));
        self.unload(loaded.handle);
        let outcome = run.outcome.into_inner().expect(UNPOISONED);
        Ok(ShaderOutcome { instructions: result?.instructions, warnings: self.take_warnings(), ..outcome })
    }

    fn run_packet(
        &mut self,
        packet: &DispatchPacket,
        serve: Option<ServeHostCalls<'_>>,
        shader: Option<&ShaderRun<'_>>,
    ) -> Result<Statistics, Error> {
        let queue = self.queue()?.queue;
        let packet_address = self.allocate("the dispatch packet", &packet.to_bytes(0), Protection::ReadOnly)?;
        let machine = self.machine.clone();
        let global_wave_sync = &*self.global_wave_sync.clone();
        let (traces, stepper) = (self.traces.clone(), self.stepper.clone());
        let instruments =
            Instruments { traces: traces.as_deref(), stepper: stepper.as_deref(), shader, ..self.instruments };
        // The cast shortens the closure's lifetime to that of the borrow of `self`.
        let host = &Caller(Mutex::new((self, serve.map(|serve| serve as ServeHostCalls<'_>))));
        let submission = Submission {
            packet,
            packet_address,
            queue,
            index: 0,
            resident_waves: RESIDENT_WAVES,
            global_wave_sync,
            host,
        };
        let completed = machine.run_with(submission, instruments);
        self.release(packet_address);
        let statistics;
        (statistics, self.profile, self.warnings) = judge(completed)?;
        Ok(statistics)
    }

    /// Maps `size` bytes that start with `contents` at a place from `self.placement`, or gives that place back.
    fn map(
        &mut self,
        place: Place,
        name: &str,
        size: u64,
        contents: &[u8],
        writable: Vec<Range<u64>>,
    ) -> Result<u64, Error> {
        let Place { address, surroundings } = place;
        let addresses = address..address + size;
        let mapped = copy_to_words(name, size, contents).and_then(|words| {
            self.machine.map(Mapping { name: name.to_owned(), addresses, surroundings, writable, words })
        });
        mapped.map(|()| address).inspect_err(|_| self.placement.release(address))
    }

    /// Frees memory whose address no kernel has kept, so that it needs no quarantine.
    fn release(&mut self, address: u64) {
        if self.machine.unmap(address) {
            self.placement.release(address);
        }
    }
}

fn copy_to_words(name: &str, size: u64, contents: &[u8]) -> Result<Words, Error> {
    let mut words = zeroed_words(size.div_ceil(8), name)?;
    let (whole, rest) = contents.as_chunks::<8>();
    let mut last = [0; 8];
    last[..rest.len()].copy_from_slice(rest);
    for (word, &bytes) in words.iter_mut().zip(whole.iter().chain([&last])) {
        // Pages of zeros take no memory as long as they are not written.
        if bytes != [0; 8] {
            *word.get_mut() = u64::from_le_bytes(bytes);
        }
    }
    Ok(Words::Owned(words))
}

/// The part of AMD's queue structure that kernels read: the high halves of the apertures.
fn queue_bytes() -> Vec<u8> {
    const SHARED_APERTURE_FIELD: usize = 0x40;
    let mut bytes = vec![0; 256];
    let halves = [SHARED_APERTURE, PRIVATE_APERTURE].map(|base| ((base >> 32) as u32).to_le_bytes());
    bytes[SHARED_APERTURE_FIELD..][..8].copy_from_slice(&halves.concat());
    bytes
}

/// The host of a launch, which answers host calls on the thread whose waves wait.
struct Caller<'a>(Mutex<(&'a mut Emulator, Option<ServeHostCalls<'a>>)>);

impl Host for Caller<'_> {
    fn serve(&self) -> Result<(), Error> {
        let (emulator, serve) = &mut *self.0.lock().expect(UNPOISONED);
        serve.as_mut().map_or(Ok(()), |serve| serve(*emulator))
    }

    fn is_cancelled(&self) -> bool {
        false
    }

    /// The caller gets all reports when the launch has ended.
    fn notify(&self, _: &Fault) {}
}

/// Gives the launch's figures and warnings, or else its first error with the other reports in it.
fn judge(Completed { result, mut reports }: Completed) -> Result<(Statistics, Option<Profile>, Vec<Fault>), Error> {
    let first_error = |reports: &[Fault]| reports.iter().position(|report| report.severity == Severity::Error);
    match result {
        Ok((statistics, profile)) if first_error(&reports).is_none() => return Ok((statistics, profile, reports)),
        Ok(_) => {}
        Err(Error::Fault(last)) => reports.push(*last),
        Err(error) if first_error(&reports).is_none() => return Err(error),
        Err(_) => {}
    }
    let first = reports.remove(first_error(&reports).expect("the launch has an error"));
    Err(Error::Fault(Box::new(Fault { others: reports, ..first })))
}

impl Device for Emulator {
    fn target(&self) -> Option<Target> {
        None
    }

    fn resident_waves(&self) -> u32 {
        RESIDENT_WAVES
    }

    fn allocate(&mut self, name: &str, contents: &[u8], protection: Protection) -> Result<u64, Error> {
        let size = contents.len() as u64;
        let writable = matches!(protection, Protection::ReadWrite | Protection::Shared).then_some(0..size);
        let place = self.placement.place(name, size, BUFFER_ALIGNMENT)?;
        self.map(place, name, size, contents, writable.into_iter().collect())
    }

    fn allocate_heap_block(&mut self, bytes: u64) -> Result<u64, Error> {
        const NAME: &str = "memory from malloc";
        let Place { address, surroundings } = self.placement.place(NAME, bytes, DeviceHeap::BLOCK_ALIGNMENT)?;
        let (addresses, writable) = (address..address + bytes, std::iter::once(0..bytes).collect());
        let mapped = copy_to_words(NAME, bytes, &[]).and_then(|words| {
            self.machine.map_uninitialised(Mapping { name: NAME.into(), addresses, surroundings, writable, words })
        });
        mapped.map(|()| address).inspect_err(|_| self.placement.release(address))
    }

    fn free(&mut self, address: u64) {
        if self.machine.mark_freed(address) {
            self.quarantine.push_back(address);
        }
        if self.quarantine.len() > QUARANTINE_LENGTH
            && let Some(oldest) = self.quarantine.pop_front()
        {
            self.release(oldest);
        }
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.machine.read(address, bytes)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.machine.write(address, bytes)
    }

    fn swap(&mut self, address: u64, value: u64) -> Result<u64, Error> {
        self.machine.swap(address, value)
    }

    fn heap(&mut self) -> &mut DeviceHeap {
        &mut self.heap
    }

    fn load(&mut self, code_object: &CodeObject) -> Result<Loaded, Error> {
        const NAME: &str = "the code object";
        let place = self.placement.place(NAME, code_object.image_bytes(), CODE_ALIGNMENT)?;
        let image = code_object.relocated_image(place.address);
        let base = self.map(place, NAME, code_object.image_bytes(), &image, code_object.writable_ranges())?;
        self.machine.add_code(code_object, &image, base);
        let kernel_objects = code_object.kernels.iter().map(|kernel| base + kernel.descriptor_address).collect();
        Ok(Loaded { handle: base, kernel_objects })
    }

    fn unload(&mut self, base: u64) {
        self.machine.remove_code(base);
        self.free(base);
    }

    fn queue(&mut self) -> Result<QueueAddresses, Error> {
        let queue = self.queue.map_or_else(|| self.allocate("the queue", &queue_bytes(), Protection::ReadOnly), Ok)?;
        self.queue = Some(queue);
        Ok(QueueAddresses { queue, shared_aperture: SHARED_APERTURE, private_aperture: PRIVATE_APERTURE })
    }

    fn dispatch(&mut self, packet: &DispatchPacket, serve: Option<ServeHostCalls<'_>>) -> Result<Statistics, Error> {
        self.run_packet(packet, serve, None)
    }

    fn take_warnings(&mut self) -> Vec<Fault> {
        std::mem::take(&mut self.warnings)
    }

    fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }
}
