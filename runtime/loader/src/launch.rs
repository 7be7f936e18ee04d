//! Checks a launch against the kernel's metadata, packs its arguments, hidden ones too, and dispatches it.

use std::sync::{Mutex, PoisonError};

use wavesmith_isa::CodeObjectVersion;
use wavesmith_isa::metadata::{Argument, ValueKind};

use crate::code_object::{CodeObject, Kernel};
use crate::device::{Device, DispatchPacket, Loaded, Protection, QueueAddresses, Statistics};
use crate::error::Error;
use crate::fault::Fault;
use crate::host_calls::{HostCalls, heap_state};
use crate::names::demangled;
use crate::printf;

/// Scalar loads of the arguments may be widened up to this boundary.
const KERNARG_PADDING: u32 = 64;
/// The work-group size to aim at when the caller names none.
const DEFAULT_WORK_GROUP_SIZE: u32 = 256;

/// The value of one explicit parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KernelArgument {
    Value(Vec<u8>),
    /// An address from [`Device::allocate`].
    Buffer(u64),
    /// This many bytes of LDS.
    Local(u32),
    Null,
    /// An address from [`ImageLayout::describe`](crate::ImageLayout::describe).
    Image(u64),
    /// An address from [`Sampler::describe`](crate::Sampler::describe).
    Sampler(u64),
}

/// The shape of a launch. Each list has one entry for each dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The size of the grid in work-items.
    pub grid: Vec<u32>,
    /// The size of a work-group. If it is empty, a size is chosen that the kernel allows and that divides the grid.
    pub work_group: Vec<u32>,
    pub global_offset: Vec<u64>,
    pub dynamic_lds_bytes: u32,
    /// The scratch that is added for each work-item of a kernel whose stack has no known bound.
    pub dynamic_stack_bytes: u32,
}

impl Launch {
    pub const DEFAULT_DYNAMIC_STACK_BYTES: u32 = 16 << 10;

    pub fn new(grid: &[u32]) -> Self {
        Self {
            grid: grid.to_vec(),
            work_group: Vec::new(),
            global_offset: Vec::new(),
            dynamic_lds_bytes: 0,
            dynamic_stack_bytes: Self::DEFAULT_DYNAMIC_STACK_BYTES,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub statistics: Statistics,
    /// What the kernel wrote with `printf`.
    pub printed: Vec<u8>,
    /// Whether `printf` ran out of room, so that some text may be missing.
    pub printf_overflowed: bool,
    /// The warnings of the checks. If there is an error, the launch fails with that, and they are in [`Fault::others`].
    pub reports: Vec<Fault>,
}

/// A code object loaded on a device.
pub struct Program {
    code_object: CodeObject,
    loaded: Loaded,
    /// What the constructors printed and were warned of, which the first launch passes on.
    construction: Mutex<Option<Outcome>>,
}

impl Outcome {
    /// Adds the text and the warnings of a kernel that ran later.
    pub fn append(&mut self, later: Outcome) {
        self.printed.extend(later.printed);
        self.printf_overflowed |= later.printf_overflowed;
        self.reports.extend(later.reports);
    }
}

fn refuse<T>(message: String) -> Result<T, Error> {
    Err(Error::Launch(message))
}

/// Extends a list of up to three dimensions to three.
fn padded<T: Copy>(values: &[T], filler: T) -> [T; 3] {
    std::array::from_fn(|index| values.get(index).copied().unwrap_or(filler))
}

fn format_size(size: [u32; 3]) -> String {
    format!("{},{},{}", size[0], size[1], size[2])
}

impl Program {
    /// Loads the code, and runs its global constructors.
    pub fn load(device: &mut dyn Device, code_object: CodeObject) -> Result<Self, Error> {
        let mut program = Self { loaded: device.load(&code_object)?, code_object, construction: Mutex::default() };
        match program.launch_each(device, "init") {
            Ok(outcome) => program.construction = outcome.into(),
            Err(error) => {
                program.unload(device);
                return Err(error);
            }
        }
        Ok(program)
    }

    /// Runs the global destructors, if there are any. Nothing should be launched afterwards.
    pub fn run_destructors(&self, device: &mut dyn Device) -> Result<Option<Outcome>, Error> {
        self.launch_each(device, "fini")
    }

    /// Runs the kernels of one `.kind` on one work-item each.
    fn launch_each(&self, device: &mut dyn Device, kind: &str) -> Result<Option<Outcome>, Error> {
        let mut all: Option<Outcome> = None;
        for kernel in self.code_object.kernels.iter().filter(|kernel| kernel.metadata.kind.as_deref() == Some(kind)) {
            let outcome = self.launch_kernel(device, kernel, &Launch::new(&[1]), &[])?;
            match &mut all {
                Some(all) => all.append(outcome),
                None => all = Some(outcome),
            }
        }
        Ok(all)
    }

    /// Unloads the code, which otherwise stays until the device is dropped.
    pub fn unload(self, device: &mut dyn Device) {
        device.unload(self.loaded.handle);
    }

    pub fn code_object(&self) -> &CodeObject {
        &self.code_object
    }

    /// Where the variable of this name lies on the device.
    pub fn variable(&self, name: &str) -> Option<std::ops::Range<u64>> {
        let variable = self.code_object.variables.iter().find(|variable| variable.name == name)?;
        self.loaded.addresses_of(&self.code_object, variable)
    }

    /// Runs a kernel, found as by [`CodeObject::kernel`], on the device that it was loaded on.
    pub fn launch(
        &self,
        device: &mut dyn Device,
        kernel: Option<&str>,
        launch: &Launch,
        arguments: &[KernelArgument],
    ) -> Result<Outcome, Error> {
        let outcome = self.launch_kernel(device, self.code_object.kernel(kernel)?, launch, arguments)?;
        let construction = self.construction.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some(mut all) = construction else { return Ok(outcome) };
        all.statistics = outcome.statistics;
        all.append(outcome);
        Ok(all)
    }

    fn launch_kernel(
        &self,
        device: &mut dyn Device,
        kernel: &Kernel,
        launch: &Launch,
        arguments: &[KernelArgument],
    ) -> Result<Outcome, Error> {
        let mut kernargs = KernargBuilder::new(kernel, launch)?;
        kernargs.pack_explicit(arguments)?;
        let packet = self.packet(&kernargs)?;
        let mut allocations = Vec::new();
        let outcome = self.dispatch(device, kernargs, packet, &mut allocations);
        for address in allocations {
            device.free(address);
        }
        outcome
    }

    /// Sets up what the hidden arguments point to, and runs the kernel. It adds what it allocates to `allocations`.
    fn dispatch(
        &self,
        device: &mut dyn Device,
        mut kernargs: KernargBuilder<'_>,
        mut packet: DispatchPacket,
        allocations: &mut Vec<u64>,
    ) -> Result<Outcome, Error> {
        let formats = &self.code_object.printf_formats;
        let takes = |kind: ValueKind| kernargs.kernel.metadata.arguments.iter().any(|it| it.value_kind == kind);
        let queue = device.queue()?;
        let heap = takes(ValueKind::HiddenHeapV1).then(|| heap_state(device)).transpose()?;
        let printf_buffer = (!formats.is_empty()).then(|| printf::opencl::allocate_buffer(device)).transpose()?;
        allocations.extend(printf_buffer);
        let has_host_calls = takes(ValueKind::HiddenHostcallBuffer);
        let mut host_calls = has_host_calls.then(|| HostCalls::new(device, kernargs.waves())).transpose()?;
        let host_call_buffer = host_calls.as_ref().map(|calls| calls.buffer);
        allocations.extend(host_call_buffer);
        kernargs.pack_hidden(Services { queue, printf_buffer, host_call_buffer, heap });
        packet.kernarg_address = device.allocate("the kernel's arguments", &kernargs.bytes, Protection::Arguments)?;
        allocations.push(packet.kernarg_address);

        let result = match &mut host_calls {
            Some(calls) => device.dispatch(&packet, Some(&mut |device| calls.serve(device))),
            None => device.dispatch(&packet, None),
        };
        let mut printed = host_calls.map(|calls| calls.printed).unwrap_or_default();
        let statistics = result.map_err(|error| error.with_printed(&printed))?;
        let (records, printf_overflowed) = match printf_buffer {
            Some(buffer) => printf::opencl::print(device, buffer, formats)?,
            None => (Vec::new(), false),
        };
        printed.extend(records);
        Ok(Outcome { statistics, printed, printf_overflowed, reports: device.take_warnings() })
    }

    fn packet(&self, kernargs: &KernargBuilder<'_>) -> Result<DispatchPacket, Error> {
        let descriptor = &kernargs.kernel.descriptor;
        let processor = self.code_object.target.processor;
        if kernargs.lds_bytes > processor.lds_bytes.into() {
            let needed = kernargs.lds_bytes;
            let name = processor.name;
            let limit = processor.lds_bytes;
            return refuse(format!("the launch needs {needed} bytes of LDS, and {name} has {limit}"));
        }
        // Version 4 has no flag for a dynamic stack: the compiler adds its own guess to the fixed size.
        let has_dynamic_stack = descriptor.uses_dynamic_stack && self.code_object.version >= CodeObjectVersion::V5;
        let stack = if has_dynamic_stack { kernargs.launch.dynamic_stack_bytes } else { 0 };
        let index = self.code_object.kernels.element_offset(kernargs.kernel);
        Ok(DispatchPacket {
            dimensions: kernargs.launch.grid.len() as u16,
            work_group_size: kernargs.work_group.map(|size| size as u16),
            grid_size: kernargs.grid,
            private_segment_size: descriptor.private_segment_fixed_size.saturating_add(stack),
            group_segment_size: kernargs.lds_bytes as u32,
            kernel_object: self.loaded.kernel_objects[index.expect("the kernel is this program's")],
            kernarg_address: 0,
        })
    }
}

/// The addresses that a kernel gets in its hidden arguments.
struct Services {
    queue: QueueAddresses,
    printf_buffer: Option<u64>,
    host_call_buffer: Option<u64>,
    heap: Option<u64>,
}

/// Fills in the kernarg segment.
struct KernargBuilder<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch,
    grid: [u32; 3],
    work_group: [u32; 3],
    bytes: Vec<u8>,
    /// The LDS that the launch needs so far: the kernel's own, the dynamic part, and that of `Local` arguments.
    lds_bytes: u64,
}

impl<'a> KernargBuilder<'a> {
    fn new(kernel: &'a Kernel, launch: &'a Launch) -> Result<Self, Error> {
        if !(1..=3).contains(&launch.grid.len()) || launch.grid.contains(&0) {
            return refuse("the grid needs one to three sizes, none of them zero".into());
        }
        if launch.work_group.len().max(launch.global_offset.len()) > launch.grid.len() {
            return refuse("the work-group or the offset has more dimensions than the grid".into());
        }
        let grid = padded(&launch.grid, 1);
        let work_group = match (launch.work_group.as_slice(), kernel.metadata.required_workgroup_size) {
            ([], Some(required)) => required,
            ([], None) => dividing_work_group(grid, kernel.metadata.max_flat_workgroup_size),
            (given, _) => padded(given, 1),
        };
        check_work_group(kernel, grid, work_group)?;
        let bytes = vec![0; kernel.metadata.kernarg_segment_size.next_multiple_of(KERNARG_PADDING) as usize];
        let lds_bytes = u64::from(kernel.descriptor.group_segment_fixed_size) + u64::from(launch.dynamic_lds_bytes);
        Ok(Self { kernel, launch, grid, work_group, bytes, lds_bytes })
    }

    /// How many waves the launch has at most.
    fn waves(&self) -> u64 {
        let groups = (0..3).map(|axis| self.grid[axis].div_ceil(self.work_group[axis]));
        let waves = self.work_group.iter().product::<u32>().div_ceil(self.kernel.target.wave_size());
        groups.fold(waves.into(), |waves: u64, count| waves.saturating_mul(count.into()))
    }

    fn write(&mut self, parameter: &Argument, value: &[u8]) {
        let length = value.len().min(parameter.size as usize);
        self.bytes[parameter.offset as usize..][..length].copy_from_slice(&value[..length]);
    }

    fn pack_explicit(&mut self, arguments: &[KernelArgument]) -> Result<(), Error> {
        let kernel = self.kernel;
        let name = demangled(&kernel.metadata.name);
        let count = kernel.parameters().count();
        if count != arguments.len() {
            let list = kernel.parameters().map(describe).collect::<Vec<_>>().join("; ");
            let plural = if count == 1 { "" } else { "s" };
            let given = arguments.len();
            let list = if list.is_empty() { list } else { format!(": {list}") };
            return refuse(format!("kernel '{name}' takes {count} argument{plural}, not {given}{list}"));
        }
        for (index, (parameter, argument)) in kernel.parameters().zip(arguments).enumerate() {
            let value = self.value_of(parameter, argument).ok_or_else(|| {
                let number = index + 1;
                let wanted = describe(parameter);
                let given = describe_given(argument);
                Error::Launch(format!("argument {number} of kernel '{name}' must be {wanted}, not {given}"))
            })?;
            self.write(parameter, &value);
        }
        Ok(())
    }

    /// The bytes to pass for a parameter, or `None` if the argument does not suit it. A `Local` is given its LDS here.
    fn value_of(&mut self, parameter: &Argument, argument: &KernelArgument) -> Option<Vec<u8>> {
        let size = parameter.size as usize;
        let number = match (parameter.value_kind, argument) {
            (ValueKind::ByValue, KernelArgument::Value(bytes)) => return (bytes.len() == size).then(|| bytes.clone()),
            (ValueKind::GlobalBuffer, KernelArgument::Buffer(address))
            | (ValueKind::Image, KernelArgument::Image(address))
            | (ValueKind::Sampler, KernelArgument::Sampler(address)) => *address,
            (ValueKind::GlobalBuffer | ValueKind::Pipe | ValueKind::Queue, KernelArgument::Null) => 0,
            // Zero is a valid address in LDS, so its null pointer is all ones.
            (ValueKind::DynamicSharedPointer, KernelArgument::Null) => u64::MAX,
            (ValueKind::DynamicSharedPointer, KernelArgument::Local(bytes)) => {
                let alignment = parameter.pointee_align.unwrap_or(1).max(16);
                let address = self.lds_bytes.next_multiple_of(alignment.into());
                self.lds_bytes = address + u64::from(*bytes);
                address
            }
            _ => return None,
        };
        Some(number.to_le_bytes().to_vec())
    }

    fn pack_hidden(&mut self, Services { queue, printf_buffer, host_call_buffer, heap }: Services) {
        use ValueKind::*;
        let grid = self.grid.map(u64::from);
        let work_group = self.work_group.map(u64::from);
        let offset = padded(&self.launch.global_offset, 0);
        for parameter in &self.kernel.metadata.arguments {
            let kind = parameter.value_kind;
            // The kinds for x, y and z are consecutive in `ValueKind`.
            let axis = |x: ValueKind| kind as usize - x as usize;
            let value = match kind {
                HiddenBlockCountX | HiddenBlockCountY | HiddenBlockCountZ => {
                    grid[axis(HiddenBlockCountX)] / work_group[axis(HiddenBlockCountX)]
                }
                HiddenGroupSizeX | HiddenGroupSizeY | HiddenGroupSizeZ => work_group[axis(HiddenGroupSizeX)],
                HiddenRemainderX | HiddenRemainderY | HiddenRemainderZ => {
                    grid[axis(HiddenRemainderX)] % work_group[axis(HiddenRemainderX)]
                }
                HiddenGlobalOffsetX | HiddenGlobalOffsetY | HiddenGlobalOffsetZ => offset[axis(HiddenGlobalOffsetX)],
                HiddenGridDims => self.launch.grid.len() as u64,
                HiddenPrintfBuffer => printf_buffer.unwrap_or(0),
                HiddenHostcallBuffer => host_call_buffer.unwrap_or(0),
                HiddenHeapV1 => heap.unwrap_or(0),
                HiddenDynamicLdsSize => self.lds_bytes - u64::from(self.kernel.descriptor.group_segment_fixed_size),
                HiddenSharedBase => queue.shared_aperture >> 32,
                HiddenPrivateBase => queue.private_aperture >> 32,
                HiddenQueuePtr => queue.queue,
                // The parameter is explicit, or is for a service that is not offered and stays null.
                _ => continue,
            };
            self.write(parameter, &value.to_le_bytes());
        }
    }
}

/// Chooses a work-group of at most `limit` work-items that divides the grid, favouring the lower dimensions.
fn dividing_work_group(grid: [u32; 3], limit: u32) -> [u32; 3] {
    let mut room = limit.clamp(1, DEFAULT_WORK_GROUP_SIZE);
    grid.map(|extent| {
        let size = (1..=room).rev().find(|&size| extent.is_multiple_of(size)).unwrap_or(1);
        room /= size;
        size
    })
}

fn check_work_group(kernel: &Kernel, grid: [u32; 3], work_group: [u32; 3]) -> Result<(), Error> {
    const HARDWARE_LIMIT: u32 = 1024;
    let metadata = &kernel.metadata;
    let given = format_size(work_group);
    let name = demangled(&metadata.name);
    let limit = metadata.max_flat_workgroup_size.min(HARDWARE_LIMIT);
    if let Some(required) = metadata.required_workgroup_size.filter(|&required| required != work_group) {
        return refuse(format!("kernel '{name}' needs a work-group of {}, not {given}", format_size(required)));
    }
    if !(1..=limit).contains(&work_group.into_iter().fold(1, u32::saturating_mul)) {
        return refuse(format!("kernel '{name}' takes work-groups of 1 to {limit} work-items, not {given}"));
    }
    let divides = (0..3).all(|axis| grid[axis].is_multiple_of(work_group[axis]));
    if metadata.uniform_work_group_size == Some(1) && !divides {
        let grid = format_size(grid);
        return refuse(format!("kernel '{name}' needs whole work-groups, and {given} does not divide the grid {grid}"));
    }
    Ok(())
}

fn describe(parameter: &Argument) -> String {
    let kind = match parameter.value_kind {
        ValueKind::ByValue => format!("a value of {} bytes", parameter.size),
        ValueKind::GlobalBuffer => "a buffer".into(),
        ValueKind::DynamicSharedPointer => "local memory".into(),
        ValueKind::Image => "an image".into(),
        other => format!("a {}", other.name()),
    };
    let declared: Vec<&str> =
        [&parameter.type_name, &parameter.name].into_iter().flatten().map(String::as_str).collect();
    if declared.is_empty() { kind } else { format!("{kind} ({})", declared.join(" ")) }
}

fn describe_given(argument: &KernelArgument) -> String {
    match argument {
        KernelArgument::Value(bytes) => format!("a value of {} bytes", bytes.len()),
        KernelArgument::Buffer(_) => "a buffer".into(),
        KernelArgument::Local(_) => "local memory".into(),
        KernelArgument::Null => "null".into(),
        KernelArgument::Image(_) => "an image".into(),
        KernelArgument::Sampler(_) => "a sampler".into(),
    }
}
