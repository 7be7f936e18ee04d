//! The emulated GPU as a runtime drives it: any thread may map memory, load code and run launches at any time.
//!
//! A wave holds the lock on the memory map only for one turn, so the host can allocate while a kernel waits for it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, RwLock};

use rustc_hash::FxHashMap;
use wavesmith_loader::{CheckSettings, CodeObject, Error, Fault, Kernel, Profile, Statistics};

use crate::code::LoadedCode;
use crate::dispatch::{Dispatch, Instruments, Shared, Submission};
use crate::memory::{Contents, Mapping, Memory};
use crate::{EmulatorOptions, UNPOISONED};

struct LoadedKernel {
    kernel: Kernel,
    code: Arc<LoadedCode>,
}

/// What has become of a launch.
pub struct Completed {
    /// The figures of a launch that has run to its end, or what has stopped it.
    pub result: Result<(Statistics, Option<Profile>), Error>,
    /// The errors and warnings after which it went on, in the order of their work-groups.
    pub reports: Vec<Fault>,
}

/// The memory and the code of one emulated GPU.
pub struct Machine {
    options: EmulatorOptions,
    settings: RwLock<Arc<CheckSettings>>,
    memory: RwLock<Memory>,
    /// The kernels, by the address of their descriptors.
    kernels: RwLock<FxHashMap<u64, Arc<LoadedKernel>>>,
    /// The id of the next launch.
    next_launch: AtomicU32,
}

impl Machine {
    pub fn new(options: EmulatorOptions) -> Self {
        Self {
            options,
            settings: RwLock::default(),
            memory: RwLock::new(Memory::new(options.checks)),
            kernels: RwLock::default(),
            next_launch: AtomicU32::new(1),
        }
    }

    /// Sets the severities and the suppressions of the launches to come.
    pub fn set_checks(&self, settings: CheckSettings) {
        *self.settings.write().expect(UNPOISONED) = Arc::new(settings);
    }

    /// Lets kernels reach memory that overlaps no other.
    pub fn map(&self, mapping: Mapping) -> Result<(), Error> {
        self.memory.write().expect(UNPOISONED).map(mapping, Contents::Initialised)
    }

    /// Like [`Machine::map`], for memory that counts as uninitialised until it is written. The host must tell of its
    /// own writes, with [`Machine::note_copy`].
    pub fn map_uninitialised(&self, mapping: Mapping) -> Result<(), Error> {
        self.memory.write().expect(UNPOISONED).map(mapping, Contents::Uninitialised)
    }

    /// Notes that the host has written bytes at `destination`. If it has copied them from a `source`, they are as
    /// initialised as that is.
    pub fn note_copy(&self, destination: u64, source: Option<u64>, bytes: u64) {
        self.memory.read().expect(UNPOISONED).note_copy(destination, source, bytes);
    }

    /// Takes a mapping's memory from the kernels, and says whether there was one. Until it is unmapped, an access of
    /// its addresses is reported as a use after free.
    pub fn mark_freed(&self, address: u64) -> bool {
        self.memory.write().expect(UNPOISONED).mark_freed(address)
    }

    /// Removes the mapping that starts at `address`, and says whether there was one. No wave touches it after that.
    pub fn unmap(&self, address: u64) -> bool {
        self.memory.write().expect(UNPOISONED).unmap(address)
    }

    /// Replaces the mappings that start at the `old` addresses, so that no wave sees a state in between.
    pub fn remap(&self, old: &[u64], new: Vec<Mapping>) -> Result<(), Error> {
        let mut memory = self.memory.write().expect(UNPOISONED);
        for &address in old {
            memory.unmap(address);
        }
        new.into_iter().try_for_each(|mapping| memory.map(mapping, Contents::Initialised))
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let memory = self.memory.read().expect(UNPOISONED);
        let region = memory.host_region(address, bytes.len() as u64, "read")?;
        for (chunk, address) in bytes.chunks_mut(16).zip((address..).step_by(16)) {
            chunk.copy_from_slice(&region.read(address, chunk.len() as u32).to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }

    /// Writes for the host, which may write where kernels may not.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let memory = self.memory.read().expect(UNPOISONED);
        let region = memory.host_region(address, bytes.len() as u64, "write")?;
        for (chunk, address) in bytes.chunks(16).zip((address..).step_by(16)) {
            let mut value = [0; 16];
            value[..chunk.len()].copy_from_slice(chunk);
            region.write(address, chunk.len() as u32, u128::from_le_bytes(value));
        }
        Ok(())
    }

    /// Atomically replaces an aligned 64-bit word, and gives what it was.
    pub fn swap(&self, address: u64, value: u64) -> Result<u64, Error> {
        assert!(address.is_multiple_of(8), "an atomic access is aligned");
        let memory = self.memory.read().expect(UNPOISONED);
        Ok(memory.host_region(address, 8, "write")?.update(address, 8, |_| value))
    }

    /// Makes the kernels of a code object ready to run. Its relocated `image` must be mapped at `base` by then.
    pub fn add_code(&self, code_object: &CodeObject, image: &[u8], base: u64) {
        // The same words mean other things in waves of another size, so each mode has its own decoded code.
        let mut modes: Vec<Arc<LoadedCode>> = Vec::new();
        let mut kernels = self.kernels.write().expect(UNPOISONED);
        for kernel in &code_object.kernels {
            let index = modes.iter().position(|code| code.target == kernel.target).unwrap_or(modes.len());
            if index == modes.len() {
                modes.push(Arc::new(LoadedCode::new(code_object, kernel.target, image, base)));
            }
            let loaded = LoadedKernel { kernel: kernel.clone(), code: modes[index].clone() };
            kernels.insert(base + kernel.descriptor_address, Arc::new(loaded));
        }
    }

    /// Forgets the kernels of the code object at `base`.
    pub fn remove_code(&self, base: u64) {
        self.kernels.write().expect(UNPOISONED).retain(|_, kernel| kernel.code.base != base);
    }

    /// Runs a launch to its end, on the threads of the current rayon pool.
    pub fn run(&self, submission: Submission<'_>) -> Completed {
        self.run_with(submission, Instruments::default())
    }

    /// Like [`Machine::run`], but on one thread and through the timing model.
    pub fn run_timed(&self, submission: Submission<'_>) -> Completed {
        self.run_with(submission, Instruments { models_timing: true, ..Instruments::default() })
    }

    /// The name of the kernel whose descriptor is at this address.
    pub fn kernel_name(&self, kernel_object: u64) -> Option<String> {
        Some(self.kernels.read().expect(UNPOISONED).get(&kernel_object)?.kernel.metadata.name.clone())
    }

    pub(crate) fn run_with(&self, submission: Submission<'_>, instruments: Instruments<'_>) -> Completed {
        let refused = |error| Completed { result: Err(error), reports: Vec::new() };
        let loaded = self.kernels.read().expect(UNPOISONED).get(&submission.packet.kernel_object).cloned();
        let Some(loaded) = loaded else {
            return refused(Error::Device("the dispatch packet names no loaded kernel".into()));
        };
        let settings = &*self.settings.read().expect(UNPOISONED).clone();
        let launch = self.next_launch.fetch_add(1, Relaxed);
        let shared = Shared { options: self.options, settings, memory: &self.memory, launch };
        match Dispatch::new(shared, &loaded.code, &loaded.kernel, submission, instruments) {
            Ok(dispatch) => Completed { result: dispatch.run(), reports: dispatch.findings.into_reports() },
            Err(error) => refused(error),
        }
    }
}
