//! Devices, and the programs and buffers on them. A program or a buffer is freed when it is dropped.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytemuck::Pod;
use wavesmith_runtime::{
    self as runtime, CheckSettings, CodeObject, Emulator, EmulatorOptions, Gpu, GpuDescription, KernelArgument, Launch,
    Outcome, Protection,
};

use crate::host_mapping::{HostAddress, HostMappings};
use crate::{Error, Source, Target, bundles, host_memory};

/// The emulator or a GPU. Clones share it, and threads take turns on it; separate devices run at once.
#[derive(Clone)]
pub struct Device {
    backend: Arc<Mutex<Backend>>,
    has_checks: bool,
}

enum Backend {
    Emulator(Box<Emulator>, HostMappings),
    Gpu(Box<Gpu>),
}

impl Backend {
    /// The emulator, or an error that says that a GPU cannot do `what`.
    fn emulator(&mut self, what: &str) -> Result<(&mut Emulator, &mut HostMappings), Error> {
        match self {
            Self::Emulator(emulator, mappings) => Ok((emulator, mappings)),
            Self::Gpu(_) => Err(Error::refusal(format_args!("only the emulator can {what}"))),
        }
    }
}

impl Deref for Backend {
    type Target = dyn runtime::Device;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Emulator(emulator, _) => &**emulator,
            Self::Gpu(gpu) => &**gpu,
        }
    }
}

impl DerefMut for Backend {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::Emulator(emulator, _) => &mut **emulator,
            Self::Gpu(gpu) => &mut **gpu,
        }
    }
}

impl Device {
    /// The emulator, with its checks on.
    pub fn emulator() -> Self {
        Self::emulator_with(EmulatorOptions::default(), false)
    }

    /// The emulator, with the given options. With `models_timing`, the statistics of each launch hold modelled cycles.
    pub fn emulator_with(options: EmulatorOptions, models_timing: bool) -> Self {
        let mut emulator = Emulator::new(options);
        if models_timing {
            emulator.model_timing();
        }
        let backend = Backend::Emulator(Box::new(emulator), HostMappings::default());
        Self { backend: Arc::new(Mutex::new(backend)), has_checks: options.checks }
    }

    /// The GPUs that the HSA runtime finds.
    pub fn gpus() -> Result<Vec<GpuDescription>, Error> {
        Ok(Gpu::list()?)
    }

    /// Opens the GPU with this index in [`Device::gpus`]. A kernel is stopped after `time_limit`, which is a minute by
    /// default.
    pub fn gpu(index: usize, time_limit: Option<Duration>) -> Result<Self, Error> {
        let mut gpu = Gpu::open(index)?;
        gpu.time_limit = time_limit.unwrap_or(gpu.time_limit);
        Ok(Self { backend: Arc::new(Mutex::new(Backend::Gpu(Box::new(gpu)))), has_checks: false })
    }

    /// Opens the device named `emulator`, `gpu` or `gpu:N`.
    pub fn named(name: &str) -> Result<Self, Error> {
        match name.parse()? {
            DeviceName::Emulator => Ok(Self::emulator()),
            DeviceName::Gpu(index) => Self::gpu(index, None),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Backend> {
        self.backend.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The target to compile for. The emulator runs code for any processor, and answers gfx900.
    pub fn target(&self) -> Target {
        self.lock().target().unwrap_or_else(crate::default_target)
    }

    /// Sets whether the statistics of later launches hold modelled cycles. Only the emulator has a timing model.
    pub fn set_timing(&self, models_timing: bool) -> Result<(), Error> {
        let mut backend = self.lock();
        let (emulator, _) = backend.emulator("model cycles")?;
        if models_timing {
            emulator.model_timing();
        } else {
            emulator.stop_timing();
        }
        Ok(())
    }

    /// Whether this is the emulator, with its checks on.
    pub fn has_checks(&self) -> bool {
        self.has_checks
    }

    /// Sets the severities and the suppressions of later launches. Only the emulator has checks.
    pub fn set_checks(&self, settings: CheckSettings) -> Result<(), Error> {
        self.lock().emulator("check kernels")?.0.set_checks(settings);
        Ok(())
    }

    /// Loads a code object, or the entry of a bundle that suits this device.
    pub fn load(&self, bytes: &[u8]) -> Result<Program, Error> {
        let input = Source::new("the bundle", bytes);
        let target = self.lock().target();
        let code = bundles::sole_entry(&input, target, crate::default_target())?.unwrap_or(input);
        let code_object = CodeObject::parse(&code.bytes)?;
        let loaded = runtime::Program::load(&mut **self.lock(), code_object)?;
        Ok(Program { device: self.clone(), loaded: Some(loaded) })
    }

    /// A new buffer with a copy of the elements.
    pub fn upload<T: Pod>(&self, elements: &[T]) -> Result<Buffer<T>, Error> {
        self.allocate(elements, Protection::ReadWrite)
    }

    /// Like [`Device::upload`], but the emulator reports a kernel that writes to the buffer.
    pub fn upload_read_only<T: Pod>(&self, elements: &[T]) -> Result<Buffer<T>, Error> {
        self.allocate(elements, Protection::ReadOnly)
    }

    fn allocate<T: Pod>(&self, elements: &[T], protection: Protection) -> Result<Buffer<T>, Error> {
        let mut device = self.lock();
        let bytes = bytemuck::cast_slice(elements);
        let is_emulator = device.target().is_none();
        if is_emulator {
            host_memory::require_room("a buffer", Emulator::host_bytes(bytes.len() as u64))?;
        }
        let address = device.allocate("a buffer", bytes, protection)?;
        Ok(Buffer { device: self.clone(), address, length: elements.len(), element: PhantomData })
    }

    /// A new buffer of `length` elements, all zero.
    pub fn zeroed<T: Pod>(&self, length: usize) -> Result<Buffer<T>, Error> {
        self.upload(&host_memory::zeroed(length)?)
    }

    /// Lets the emulator's kernels read and write `memory` in place. Reports call it by `name`.
    ///
    /// # Safety
    /// The memory must stay allocated until the mapping is dropped, and the host must not use it during a launch.
    #[expect(unsafe_code, reason = "the memory belongs to the caller")]
    pub unsafe fn map_host(&self, name: &str, memory: *mut [u8], place: HostAddress) -> Result<HostMapping, Error> {
        let mut backend = self.lock();
        let (emulator, mappings) = backend.emulator("map memory of the host")?;
        // SAFETY: the caller makes the same promise.
        let address = unsafe { mappings.map(emulator.machine(), name, memory, place)? };
        Ok(HostMapping { device: self.clone(), address })
    }
}

/// Memory of the host that kernels can reach until this is dropped.
pub struct HostMapping {
    device: Device,
    address: u64,
}

impl HostMapping {
    /// The address at which kernels see the first byte.
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for HostMapping {
    fn drop(&mut self) {
        if let Backend::Emulator(emulator, mappings) = &mut *self.device.lock() {
            mappings.unmap(emulator.machine(), self.address);
        }
    }
}

/// The name of a device, parsed from `emulator`, `gpu` or `gpu:N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceName {
    Emulator,
    Gpu(usize),
}

impl std::str::FromStr for DeviceName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match (name, name.strip_prefix("gpu:").map(str::parse)) {
            ("emulator", _) => Ok(Self::Emulator),
            ("gpu", _) => Ok(Self::Gpu(0)),
            (_, Some(Ok(index))) => Ok(Self::Gpu(index)),
            _ => Err(Error::refusal(format_args!("unknown device '{name}'; the choices are emulator and gpu[:N]"))),
        }
    }
}

/// Elements in a device's memory.
pub struct Buffer<T> {
    device: Device,
    address: u64,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// The address that kernels see, for storing a pointer in a structure or in another buffer.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn read(&self) -> Result<Vec<T>, Error> {
        let mut elements = host_memory::zeroed(self.length)?;
        self.read_into(&mut elements).map(|()| elements)
    }

    /// Fills `elements` from the start of the buffer.
    pub fn read_into(&self, elements: &mut [T]) -> Result<(), Error> {
        Ok(self.device.lock().read(self.address, bytemuck::cast_slice_mut(elements))?)
    }

    /// Copies `elements` to the start of the buffer.
    pub fn write(&self, elements: &[T]) -> Result<(), Error> {
        Ok(self.device.lock().write(self.address, bytemuck::cast_slice(elements))?)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        self.device.lock().free(self.address);
    }
}

/// What a kernel gets for one of its parameters.
pub struct Argument<'a> {
    value: KernelArgument,
    /// The device that a buffer is on.
    device: Option<&'a Device>,
}

impl<'a> Argument<'a> {
    /// An argument that is passed by value. Its size must be that of the parameter.
    pub fn value<T: Pod>(value: T) -> Self {
        Self::bytes(bytemuck::bytes_of(&value))
    }

    /// An argument that is passed by value, given as its bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self { value: KernelArgument::Value(bytes.to_vec()), device: None }
    }

    pub fn buffer<T>(buffer: &'a Buffer<T>) -> Self {
        Self { value: KernelArgument::Buffer(buffer.address), device: Some(&buffer.device) }
    }

    /// A pointer that is given by its address on the device, such as one into the middle of a buffer.
    pub fn address(address: u64) -> Self {
        Self { value: KernelArgument::Buffer(address), device: None }
    }

    /// A pointer to `bytes` bytes of LDS in each work-group.
    pub fn local(bytes: u32) -> Self {
        Self { value: KernelArgument::Local(bytes), device: None }
    }

    pub fn null() -> Self {
        Self { value: KernelArgument::Null, device: None }
    }
}

/// A code object on a device.
pub struct Program {
    device: Device,
    /// Always `Some`, until `drop` takes the program to unload it.
    loaded: Option<runtime::Program>,
}

impl Program {
    fn loaded(&self) -> &runtime::Program {
        self.loaded.as_ref().expect("only `drop` takes the program")
    }

    /// The code object, which lists the kernels and their metadata.
    pub fn code_object(&self) -> &CodeObject {
        self.loaded().code_object()
    }

    /// The addresses on the device of a variable that the code object exports.
    pub fn variable(&self, name: &str) -> Result<Range<u64>, Error> {
        let missing = || Error::refusal(format_args!("the program's kernels have no variable '{name}'"));
        self.loaded().variable(name).ok_or_else(missing)
    }

    /// Fills `elements` from the start of a variable.
    pub fn read_variable<T: Pod>(&self, name: &str, elements: &mut [T]) -> Result<(), Error> {
        let address = self.variable_holding(name, size_of_val(elements))?;
        Ok(self.device.lock().read(address, bytemuck::cast_slice_mut(elements))?)
    }

    /// Copies `elements` to the start of a variable.
    pub fn write_variable<T: Pod>(&self, name: &str, elements: &[T]) -> Result<(), Error> {
        let address = self.variable_holding(name, size_of_val(elements))?;
        Ok(self.device.lock().write(address, bytemuck::cast_slice(elements))?)
    }

    /// The address of a variable that must have at least `bytes` bytes.
    fn variable_holding(&self, name: &str, bytes: usize) -> Result<u64, Error> {
        let Range { start, end } = self.variable(name)?;
        let size = end - start;
        if bytes as u64 > size {
            return Err(Error::refusal(format_args!("the variable '{name}' has {size} bytes, not {bytes}")));
        }
        Ok(start)
    }

    /// Runs a kernel to its end. The name may be `None` if the program has only one kernel.
    pub fn launch(&self, kernel: Option<&str>, launch: &Launch, arguments: &[Argument]) -> Result<Outcome, Error> {
        let is_foreign = |argument: &Argument| {
            argument.device.is_some_and(|device| !Arc::ptr_eq(&device.backend, &self.device.backend))
        };
        if let Some(index) = arguments.iter().position(is_foreign) {
            return Err(Error::refusal(format_args!("argument {} is a buffer of another device", index + 1)));
        }
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.value.clone()).collect();
        Ok(self.loaded().launch(&mut **self.device.lock(), kernel, launch, &arguments)?)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if let Some(loaded) = self.loaded.take() {
            let mut device = self.device.lock();
            // Nobody is left to tell of a fault in a destructor.
            let _ = loaded.run_destructors(&mut **device);
            loaded.unload(&mut **device);
        }
    }
}
