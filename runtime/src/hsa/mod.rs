//! A GPU, through the HSA runtime, which is opened when it is first wanted.

#![expect(unsafe_code, reason = "the runtime is a C library")]

mod agents;
#[cfg(test)]
mod c_types;
mod faults;
#[cfg(test)]
mod headers;
mod queue;
mod runtime;
mod sys;

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CString, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use wavesmith_isa::Target;
use wavesmith_loader::{
    CodeObject, Device, DeviceHeap, DispatchPacket, Error, Loaded, Protection, QueueAddresses, ServeHostCalls,
    Statistics,
};

use agents::Agent;
pub use agents::GpuDescription;
use queue::Queue;
use runtime::{Owned, Runtime, call, fetch};
use sys::*;

/// One of the machine's GPUs. Dropping it gives back all that it holds.
pub struct Gpu {
    // The queue is dropped first, so that no kernel is running when its memory and its code are freed.
    queue: Option<Queue>,
    /// The buffers, by their addresses.
    allocations: BTreeMap<u64, Allocation>,
    heap: DeviceHeap,
    executables: HashMap<u64, Executable>,
    argument_pool: hsa_amd_memory_pool_t,
    agent: Agent,
    target: Target,
    /// How long a kernel may run before it is stopped.
    pub time_limit: Duration,
    runtime: Arc<Runtime>,
}

struct Allocation {
    _memory: Owned<*mut c_void>,
    bytes: u64,
    protection: Protection,
}

/// A loaded code object. Fields are dropped in order, and each must outlive the one before it.
struct Executable {
    executable: Owned<hsa_executable_t>,
    reader: Owned<hsa_code_object_reader_t>,
    _file: Arc<[u8]>,
    /// The addresses of its variables, which the host may read and write.
    variables: Vec<Range<u64>>,
}

impl Gpu {
    pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

    /// Lists the GPUs in the runtime's order, which `ROCR_VISIBLE_DEVICES` controls.
    pub fn list() -> Result<Vec<GpuDescription>, Error> {
        Ok(Runtime::start()?.gpus()?.into_iter().map(|agent| agent.description).collect())
    }

    /// Opens the GPU that has this index in [`Gpu::list`].
    pub fn open(index: usize) -> Result<Self, Error> {
        let runtime = Runtime::start()?;
        let agents = runtime.gpus()?;
        let missing = match agents.len() {
            0 => {
                "the HSA runtime finds no GPU; it needs one that ROCm supports, and access to /dev/dri/renderD*".into()
            }
            count => format!("there is no gpu:{index}; the last is gpu:{}", count - 1),
        };
        let agent = agents.into_iter().nth(index).ok_or(Error::Device(missing))?;
        faults::listen(&runtime)?;
        Ok(Self {
            queue: None,
            allocations: BTreeMap::new(),
            heap: DeviceHeap::default(),
            executables: HashMap::new(),
            argument_pool: runtime.argument_pool()?,
            target: agent.description.target()?,
            agent,
            time_limit: Self::DEFAULT_TIME_LIMIT,
            runtime,
        })
    }

    pub fn description(&self) -> &GpuDescription {
        &self.agent.description
    }

    /// Takes the queue out of `self`. A new one is made the first time, and after an error has destroyed the last.
    fn take_queue(&mut self) -> Result<Queue, Error> {
        self.queue.take().map_or_else(|| Queue::new(&self.runtime, &self.agent), Ok)
    }

    fn allocate_bytes(&mut self, name: &str, size: usize, protection: Protection) -> Result<u64, Error> {
        let runtime = &self.runtime;
        let is_on_host = matches!(protection, Protection::Arguments | Protection::Shared);
        let pool = self.agent.device_pool.filter(|_| !is_on_host).unwrap_or(self.argument_pool);
        // SAFETY: the memory is owned as soon as it is made. The runtime refuses a size of zero, and aligns to a page.
        let memory = unsafe {
            let pointer = fetch!(runtime, hsa_amd_memory_pool_allocate(pool, size.max(1), 0) -> *mut c_void)
                .map_err(|cause| Error::Device(format!("no room for the {size} bytes of {name}: {cause}")))?;
            let memory = Owned::new(runtime, pointer, runtime.api.hsa_amd_memory_pool_free);
            call!(runtime, hsa_amd_agents_allow_access(1, &raw const self.agent.handle, ptr::null(), pointer))?;
            memory
        };
        let address = memory.handle as u64;
        self.allocations.insert(address, Allocation { _memory: memory, bytes: size as u64, protection });
        Ok(address)
    }

    /// Checks that a range lies within one buffer. The runtime would take any other address for the host's memory.
    fn pointer_to(&self, address: u64, bytes: usize) -> Result<*mut c_void, Error> {
        let holds = |range: &Range<u64>| range.start <= address && address.saturating_add(bytes as u64) <= range.end;
        match self.allocations.range(..=address).next_back() {
            Some((start, found)) if (address - start).saturating_add(bytes as u64) <= found.bytes => Ok(address as _),
            _ if self.executables.values().any(|loaded| loaded.variables.iter().any(holds)) => Ok(address as _),
            _ => Err(Error::Device(format!("the {bytes} bytes at {address:#x} are not within a buffer"))),
        }
    }

    fn kernel_object(&self, executable: hsa_executable_t, symbol: &str) -> Result<u64, Error> {
        let name = CString::new(symbol).map_err(|_| Error::CodeObject("a kernel's name holds a zero byte".into()))?;
        let runtime = &self.runtime;
        let agent = &raw const self.agent.handle;
        // SAFETY: the executable is frozen, and a kernel object is 64 bits.
        unsafe {
            let symbol = fetch!(runtime, hsa_executable_get_symbol_by_name(executable, name.as_ptr(), agent) -> hsa_executable_symbol_t)?;
            fetch!(runtime, hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT) -> u64)
        }
    }
}

impl Device for Gpu {
    fn target(&self) -> Option<Target> {
        Some(self.target)
    }

    fn resident_waves(&self) -> u32 {
        self.agent.resident_waves
    }

    fn allocate(&mut self, name: &str, contents: &[u8], protection: Protection) -> Result<u64, Error> {
        let address = self.allocate_bytes(name, contents.len(), protection)?;
        self.write(address, contents).inspect_err(|_| self.free(address))?;
        Ok(address)
    }

    fn allocate_heap_block(&mut self, bytes: u64) -> Result<u64, Error> {
        self.allocate_bytes("malloc", bytes as usize, Protection::ReadWrite)
    }

    fn heap(&mut self) -> &mut DeviceHeap {
        &mut self.heap
    }

    fn free(&mut self, address: u64) {
        self.allocations.remove(&address);
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let source = self.pointer_to(address, bytes.len())?;
        // SAFETY: both ranges are whole.
        unsafe { call!(self.runtime, hsa_memory_copy(bytes.as_mut_ptr().cast(), source, bytes.len())) }
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let destination = self.pointer_to(address, bytes.len())?;
        // SAFETY: both ranges are whole.
        unsafe { call!(self.runtime, hsa_memory_copy(destination, bytes.as_ptr().cast(), bytes.len())) }
    }

    fn swap(&mut self, address: u64, value: u64) -> Result<u64, Error> {
        let word = self.pointer_to(address, size_of::<u64>())?.cast::<u64>();
        let protection = self.allocations.range(..=address).next_back().map(|(_, found)| found.protection);
        assert!(word.is_aligned() && protection == Some(Protection::Shared), "the host can reach the word");
        // SAFETY: the word lies in fine-grained memory of the host, where atomics work on both sides.
        Ok(unsafe { AtomicU64::from_ptr(word) }.swap(value, Ordering::AcqRel))
    }

    fn load(&mut self, code_object: &CodeObject) -> Result<Loaded, Error> {
        if !code_object.target.runs_on(&self.target) {
            let code = code_object.target;
            let name = &self.agent.description.name;
            let own = self.target;
            return Err(Error::CodeObject(format!("it is for {code}, and the GPU '{name}' is a {own}")));
        }
        let runtime = &self.runtime;
        let agent = &self.agent;
        let file = code_object.file.clone();
        let no_options = ptr::null();
        let rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
        // SAFETY: each handle is owned as soon as it is made, and the file outlives them.
        let mut loaded = unsafe {
            let reader = fetch!(runtime, hsa_code_object_reader_create_from_memory(
                file.as_ptr().cast(), file.len()
            ) -> hsa_code_object_reader_t)?;
            let reader = Owned::new(runtime, reader, runtime.api.hsa_code_object_reader_destroy);
            let executable =
                fetch!(runtime, hsa_executable_create_alt(agent.profile, rounding, no_options) -> hsa_executable_t)?;
            let executable = Owned::new(runtime, executable, runtime.api.hsa_executable_destroy);
            Executable { executable, reader, _file: file, variables: Vec::new() }
        };
        let executable = loaded.executable.handle;
        let reader = loaded.reader.handle;
        let version = code_object.version as u32;
        // SAFETY: the handles are live.
        unsafe {
            call!(
                runtime,
                hsa_executable_load_agent_code_object(executable, agent.handle, reader, no_options, ptr::null_mut())
            )
            .and_then(|()| call!(runtime, hsa_executable_freeze(executable, no_options)))
            .map_err(|cause| {
                Error::CodeObject(format!("{cause}\n  it is of version {version}, which an older ROCm may not load"))
            })?;
        }
        let kernels = code_object.kernels.iter().map(|kernel| self.kernel_object(executable, &kernel.metadata.symbol));
        let kernel_objects = kernels.collect::<Result<_, _>>()?;
        let handles = Loaded { handle: executable.handle, kernel_objects };
        let addresses = |variable| handles.addresses_of(code_object, variable);
        loaded.variables = code_object.variables.iter().filter_map(addresses).collect();
        self.executables.insert(executable.handle, loaded);
        Ok(handles)
    }

    fn unload(&mut self, handle: u64) {
        self.executables.remove(&handle);
    }

    fn queue(&mut self) -> Result<QueueAddresses, Error> {
        let queue = self.take_queue()?;
        Ok(self.queue.insert(queue).addresses())
    }

    fn dispatch(&mut self, packet: &DispatchPacket, serve: Option<ServeHostCalls<'_>>) -> Result<Statistics, Error> {
        // HSA allows no work-group that is larger than the grid. The same work-items run either way.
        let work_group_size =
            [0, 1, 2].map(|axis| packet.grid_size[axis].min(packet.work_group_size[axis].into()) as u16);
        let (queue, time_limit) = (self.take_queue()?, self.time_limit);
        let serve = serve.map(|serve| || serve(self));
        self.queue = Some(queue.run(&DispatchPacket { work_group_size, ..*packet }, time_limit, serve)?);
        Ok(Statistics::default())
    }
}
