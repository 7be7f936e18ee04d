//! The interface of a device that runs kernels: memory, code and dispatch packets, as HSA has them.

use std::collections::HashSet;
use std::ops::Range;

use wavesmith_isa::Target;

use crate::code_object::{CodeObject, Variable};
use crate::error::Error;
use crate::fault::Fault;
use crate::profile::Profile;

/// What kernels may do with an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    ReadOnly,
    ReadWrite,
    /// Read-only memory from which a GPU can take a kernel's arguments.
    Arguments,
    /// Memory that the host and a kernel both read and write while the kernel runs.
    Shared,
}

/// The memory of the kernels' `malloc`, which lasts from one launch to the next.
#[derive(Debug, Default)]
pub struct DeviceHeap {
    /// The address of the allocator's own state, once a kernel has needed it.
    pub(crate) state: Option<u64>,
    /// The addresses of the blocks that the allocator has from the host.
    pub(crate) blocks: HashSet<u64>,
}

impl DeviceHeap {
    /// The allocator finds a block's start by masking an address within it.
    pub const BLOCK_ALIGNMENT: u64 = 2 << 20;
}

/// A function that answers the calls which a running kernel has made of the host so far.
pub type ServeHostCalls<'a> = &'a mut (dyn FnMut(&mut dyn Device) -> Result<(), Error> + Send);

/// Where a device's queue is, and where LDS and scratch appear among flat addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueAddresses {
    pub queue: u64,
    pub shared_aperture: u64,
    pub private_aperture: u64,
}

/// A code object on a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loaded {
    /// The handle that [`Device::unload`] takes.
    pub handle: u64,
    /// The address of each kernel's descriptor, in the code object's order.
    pub kernel_objects: Vec<u64>,
}

impl Loaded {
    /// Where one of the code object's variables lies. It is found from a kernel's descriptor, so there must be one.
    pub fn addresses_of(&self, code_object: &CodeObject, variable: &Variable) -> Option<Range<u64>> {
        let base = self.kernel_objects.first()? - code_object.kernels.first()?.descriptor_address;
        Some(base.checked_add(variable.addresses.start)?..base.checked_add(variable.addresses.end)?)
    }
}

/// HSA's kernel dispatch packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DispatchPacket {
    pub dimensions: u16,
    pub work_group_size: [u16; 3],
    /// The size of the grid in work-items.
    pub grid_size: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    /// The address of the kernel descriptor.
    pub kernel_object: u64,
    pub kernarg_address: u64,
}

impl DispatchPacket {
    pub const BYTES: usize = 64;

    /// Reads a packet as it lies in a queue, but for its header and its completion signal.
    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let half = |index: usize| u16::from_le_bytes(bytes.as_chunks().0[index]);
        let dword = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        Self {
            dimensions: half(1) & 3,
            work_group_size: [2, 3, 4].map(half),
            grid_size: [3, 4, 5].map(dword),
            private_segment_size: dword(6),
            group_segment_size: dword(7),
            kernel_object: word(4),
            kernarg_address: word(5),
        }
    }

    /// The packet's bytes, as they lie in a queue.
    pub fn to_bytes(&self, completion_signal: u64) -> Vec<u8> {
        /// A kernel dispatch that waits for earlier packets, with acquire and release fences at system scope.
        const HEADER: u16 = 2 | 1 << 8 | 2 << 9 | 2 << 11;
        let [x, y, z] = self.work_group_size;
        let mut bytes = [HEADER, self.dimensions, x, y, z, 0].map(u16::to_le_bytes).concat();
        bytes.extend(self.grid_size.map(u32::to_le_bytes).concat());
        bytes.extend([self.private_segment_size, self.group_segment_size].map(u32::to_le_bytes).concat());
        bytes.extend([self.kernel_object, self.kernarg_address, 0, completion_signal].map(u64::to_le_bytes).concat());
        bytes
    }
}

/// What a run did, summed over its waves. A GPU counts nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub waves: u64,
    pub instructions: u64,
    /// The modelled timing. Only the emulator gives one, after `Emulator::model_timing`.
    pub timing: Option<Timing>,
}

/// How a launch goes on one modelled compute unit. No figure here was measured on a GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// The cycles from the start of the first wave to the end of the last, and `cold_start_cycles`.
    pub cycles: u64,
    /// The launch's share of the time that it takes to fill the instruction cache.
    pub cold_start_cycles: u64,
    /// How often the instruction cache missed once it was full.
    pub instruction_misses: u64,
    /// The most waves that were resident at once.
    pub resident_waves: u64,
    /// For how many cycles a SIMD's vector ALU and its matrix unit were busy, on average.
    pub vector_cycles: u64,
    pub matrix_cycles: u64,
    /// For how many cycles a scalar unit, LDS, and the busier of the vector cache and its link to L2 were busy, on
    /// average.
    pub scalar_cycles: u64,
    pub lds_cycles: u64,
    pub memory_cycles: u64,
}

impl Timing {
    /// Each unit's name, and the cycles for which it was busy.
    pub fn units(&self) -> [(&'static str, u64); 5] {
        [
            ("vector", self.vector_cycles),
            ("matrix", self.matrix_cycles),
            ("scalar", self.scalar_cycles),
            ("LDS", self.lds_cycles),
            ("memory", self.memory_cycles),
        ]
    }
}

impl std::ops::AddAssign for Statistics {
    fn add_assign(&mut self, other: Self) {
        self.waves += other.waves;
        self.instructions += other.instructions;
    }
}

/// Something that runs kernels. Addresses are the device's own.
pub trait Device {
    /// The target of a GPU. The emulator has none, since it runs code for any.
    fn target(&self) -> Option<Target>;

    /// The most waves that run at once.
    fn resident_waves(&self) -> u32;

    /// Copies `contents` to new memory, aligned to 256 bytes. Reports call it by `name`.
    fn allocate(&mut self, name: &str, contents: &[u8], protection: Protection) -> Result<u64, Error>;

    /// Allocates memory for the kernels' `malloc`. A block of [`DeviceHeap::BLOCK_ALIGNMENT`] bytes is aligned to that,
    /// and any other to 4 KiB.
    fn allocate_heap_block(&mut self, bytes: u64) -> Result<u64, Error>;

    fn heap(&mut self) -> &mut DeviceHeap;

    /// Frees memory that was allocated here.
    fn free(&mut self, address: u64);

    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error>;

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error>;

    /// Atomically replaces an aligned 64-bit word of [`Protection::Shared`] memory, and gives what it was.
    fn swap(&mut self, address: u64, value: u64) -> Result<u64, Error>;

    fn load(&mut self, code_object: &CodeObject) -> Result<Loaded, Error>;

    fn unload(&mut self, handle: u64);

    /// The addresses of the queue that the next dispatch goes to.
    fn queue(&mut self) -> Result<QueueAddresses, Error>;

    /// Runs a kernel to its end. If the kernel makes host calls, `serve` is called again and again while it runs.
    fn dispatch(&mut self, packet: &DispatchPacket, serve: Option<ServeHostCalls<'_>>) -> Result<Statistics, Error>;

    /// Gives up the warnings of the last launch, if it has succeeded. Only the emulator has any.
    fn take_warnings(&mut self) -> Vec<Fault> {
        Vec::new()
    }

    /// Where the last launch spent its cycles. Only the emulator knows, after `Emulator::model_timing`.
    fn profile(&self) -> Option<&Profile> {
        None
    }
}
