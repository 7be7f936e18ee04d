//! Running kernels: a device, and the programs and buffers on it, each given back when it is dropped.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytemuck::Pod;
use wavesmith_runtime::{
    self as runtime, CodeObject, Emulator, EmulatorOptions, Gpu, GpuDescription, KernelArgument, Launch, Outcome,
    Protection,
};

use crate::{Error, Source, Target, bundles, host_memory};

/// The emulator or a GPU. Clones share it, and threads take turns on it; separate devices run at once.
#[derive(Clone)]
pub struct Device(Arc<Mutex<dyn runtime::Device + Send>>);

impl Device {
    /// With its checks on.
    pub fn emulator() -> Self {
        Self::emulator_with(EmulatorOptions::default(), false)
    }

    /// With `models_timing`, each launch's statistics hold modelled cycles.
    pub fn emulator_with(options: EmulatorOptions, models_timing: bool) -> Self {
        let mut emulator = Emulator::new(options);
        if models_timing {
            emulator.model_timing();
        }
        Self(Arc::new(Mutex::new(emulator)))
    }

    pub fn gpus() -> Result<Vec<GpuDescription>, Error> {
        Ok(Gpu::list()?)
    }

    /// The one that has this place in [`Device::gpus`]. A kernel is stopped after `time_limit`, or else after a minute.
    pub fn gpu(index: usize, time_limit: Option<Duration>) -> Result<Self, Error> {
        let mut gpu = Gpu::open(index)?;
        gpu.time_limit = time_limit.unwrap_or(gpu.time_limit);
        Ok(Self(Arc::new(Mutex::new(gpu))))
    }

    /// `emulator`, `gpu` or `gpu:N`.
    pub fn named(name: &str) -> Result<Self, Error> {
        match name.parse()? {
            DeviceName::Emulator => Ok(Self::emulator()),
            DeviceName::Gpu(index) => Self::gpu(index, None),
        }
    }

    fn lock(&self) -> MutexGuard<'_, dyn runtime::Device + Send + 'static> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What to compile for. The emulator runs code for any processor, and says gfx900.
    pub fn target(&self) -> Target {
        self.lock().target().unwrap_or_else(crate::usual_target)
    }

    /// Takes a code object, or a bundle, of which it picks the entry for this device.
    pub fn load(&self, bytes: &[u8]) -> Result<Program, Error> {
        let (given, target) = (Source::new("the bundle", bytes), self.lock().target());
        let code_object =
            CodeObject::parse(&bundles::sole_entry(&given, target, crate::usual_target())?.unwrap_or(given).bytes)?;
        let loaded = runtime::Program::load(&mut *self.lock(), code_object)?;
        Ok(Program { device: self.clone(), loaded: Some(loaded) })
    }

    /// A new buffer with a copy of the elements.
    pub fn upload<T: Pod>(&self, elements: &[T]) -> Result<Buffer<T>, Error> {
        self.allocate(elements, Protection::ReadWrite)
    }

    /// The emulator reports a kernel that writes to it.
    pub fn upload_read_only<T: Pod>(&self, elements: &[T]) -> Result<Buffer<T>, Error> {
        self.allocate(elements, Protection::ReadOnly)
    }

    fn allocate<T: Pod>(&self, elements: &[T], protection: Protection) -> Result<Buffer<T>, Error> {
        let (mut device, bytes) = (self.lock(), bytemuck::cast_slice(elements));
        let is_emulator = device.target().is_none();
        if is_emulator {
            host_memory::require_room("a buffer", Emulator::host_bytes(bytes.len() as u64))?;
        }
        let address = device.allocate("a buffer", bytes, protection)?;
        Ok(Buffer { device: self.clone(), address, length: elements.len(), element: PhantomData })
    }

    pub fn zeroed<T: Pod>(&self, length: usize) -> Result<Buffer<T>, Error> {
        self.upload(&host_memory::zeroed(length)?)
    }
}

/// Parses from `emulator`, `gpu` or `gpu:N`.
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
    /// As kernels see it, for a pointer inside a structure or another buffer.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn read(&self) -> Result<Vec<T>, Error> {
        let mut elements = host_memory::zeroed(self.length)?;
        self.read_into(&mut elements).map(|()| elements)
    }

    /// Reads as many elements as there is room for, from the first.
    pub fn read_into(&self, elements: &mut [T]) -> Result<(), Error> {
        Ok(self.device.lock().read(self.address, bytemuck::cast_slice_mut(elements))?)
    }

    /// Replaces elements from the first on.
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
pub struct Argument<'a>(KernelArgument, Option<&'a Device>);

impl<'a> Argument<'a> {
    /// Its size must be the parameter's.
    pub fn value<T: Pod>(value: T) -> Self {
        Self::bytes(bytemuck::bytes_of(&value))
    }

    pub fn bytes(bytes: &[u8]) -> Self {
        Self(KernelArgument::Value(bytes.to_vec()), None)
    }

    pub fn buffer<T>(buffer: &'a Buffer<T>) -> Self {
        Self(KernelArgument::Buffer(buffer.address), Some(&buffer.device))
    }

    /// This many bytes of LDS.
    pub fn local(bytes: u32) -> Self {
        Self(KernelArgument::Local(bytes), None)
    }

    pub fn null() -> Self {
        Self(KernelArgument::Null, None)
    }
}

/// A code object on a device.
pub struct Program {
    device: Device,
    /// Taken only when it is dropped.
    loaded: Option<runtime::Program>,
}

impl Program {
    fn loaded(&self) -> &runtime::Program {
        self.loaded.as_ref().expect("it is there until it is dropped")
    }

    /// The kernels, with their metadata.
    pub fn code_object(&self) -> &CodeObject {
        self.loaded().code_object()
    }

    /// Runs a kernel to its end. Its name may be left out where there is one.
    pub fn launch(&self, kernel: Option<&str>, launch: &Launch, arguments: &[Argument]) -> Result<Outcome, Error> {
        let is_foreign = |argument: &Argument| argument.1.is_some_and(|device| !Arc::ptr_eq(&device.0, &self.device.0));
        if let Some(index) = arguments.iter().position(is_foreign) {
            return Err(Error::refusal(format_args!("argument {} is a buffer of another device", index + 1)));
        }
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.0.clone()).collect();
        Ok(self.loaded().launch(&mut *self.device.lock(), kernel, launch, &arguments)?)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.loaded.take().into_iter().for_each(|loaded| loaded.unload(&mut *self.device.lock()));
    }
}
