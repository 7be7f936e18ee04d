//! The C interface. `include/wavesmith.h` is made from this file, and states the rules that every function shares.

#![expect(unsafe_code, reason = "it is a C library")]
#![expect(clippy::missing_safety_doc, reason = "the header states one contract for all")]

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;

use wavesmith::{
    Argument, Buffer, CheckSettings, Compiler, Device, Error, ErrorKind, Fault, FileType, Launch, Outcome, Program,
    Source,
};

pub const WAVESMITH_CODE_OBJECT: u32 = 0;
pub const WAVESMITH_ASSEMBLY: u32 = 1;
pub const WAVESMITH_RELOCATABLE: u32 = 2;
/// The JSON of `wavesmith report`.
pub const WAVESMITH_REPORT: u32 = 3;

/// An input is malformed, or uses something that is not supported.
pub const WAVESMITH_ERROR_INPUT: u32 = 1;
/// The request cannot be carried out: an unknown processor or a NULL pointer, for example.
pub const WAVESMITH_ERROR_REFUSED: u32 = 2;
/// Wavesmith has a bug.
pub const WAVESMITH_ERROR_INTERNAL: u32 = 3;
/// A code object or a bundle cannot be loaded.
pub const WAVESMITH_ERROR_CODE_OBJECT: u32 = 4;
/// The name, the sizes or the arguments of a launch do not fit the kernel.
pub const WAVESMITH_ERROR_LAUNCH: u32 = 5;
/// The device cannot do what was asked.
pub const WAVESMITH_ERROR_DEVICE: u32 = 6;
/// A kernel ran for too long on a GPU, and was stopped.
pub const WAVESMITH_ERROR_TIME_LIMIT: u32 = 7;
/// The emulator stopped a kernel that did something wrong, or that used up its budget.
pub const WAVESMITH_ERROR_FAULT: u32 = 8;

pub struct WavesmithError {
    error: Error,
    message: CString,
    reason: CString,
    file: Option<CString>,
    reports: CString,
}
/// A sequence of bytes. A zero follows them, which the size does not count.
pub struct WavesmithBytes(Vec<u8>);
pub struct WavesmithDevice(Device);
pub struct WavesmithProgram(Program);
pub struct WavesmithBuffer(Buffer<u8>);
/// What a launch gave.
pub struct WavesmithOutcome {
    outcome: Outcome,
    printed: WavesmithBytes,
    reports: CString,
}

/// The options of wavesmith_compile. All zeros ask for a code object, at -O2, for the processor that the IR names.
#[repr(C)]
pub struct WavesmithOptions {
    /// The processor, such as "gfx1100", or "gfx90a,gfx1100" for a bundle. May be NULL.
    pub mcpu: *const c_char,
    /// Target features, such as "+wavefrontsize64". May be NULL.
    pub mattr: *const c_char,
    /// WAVESMITH_CODE_OBJECT, WAVESMITH_ASSEMBLY, WAVESMITH_RELOCATABLE or WAVESMITH_REPORT.
    pub output: u32,
    /// Compile at -O0.
    pub unoptimised: bool,
    /// Make a line table from the IR's debug locations.
    pub line_table: bool,
    /// Keep undefined values and overruns of arrays visible to the emulator's checks.
    pub for_checks: bool,
}

/// One argument of a kernel. It is `buffer` if that is set, or else the `size` bytes at `value` if that is set, or else
/// `size` bytes of LDS. If all three are zero, it is a null pointer.
#[repr(C)]
pub struct WavesmithArgument {
    pub buffer: *const WavesmithBuffer,
    pub value: *const c_void,
    pub size: u32,
}

#[repr(C)]
pub struct WavesmithLaunch {
    /// The kernel's name. May be NULL if the program has only one kernel.
    pub kernel: *const c_char,
    /// The size of the grid in work-items, with zeros after the last dimension.
    pub grid: [u32; 3],
    /// The size of a work-group, in the same form. All zeros let Wavesmith choose one.
    pub block: [u32; 3],
    pub dynamic_lds_bytes: u32,
    pub arguments: *const WavesmithArgument,
    pub argument_count: usize,
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

fn json_array<'a>(reports: impl IntoIterator<Item = &'a Fault>) -> CString {
    c_string(&format!("[{}]", reports.into_iter().map(Fault::to_json).collect::<Vec<_>>().join(",")))
}

/// Runs `work`, and returns NULL or its error. A panic becomes an error too, so that it never unwinds into C.
fn catch_error(work: impl FnOnce() -> Result<(), Error>) -> *mut WavesmithError {
    let Err(error) = Error::catch(work) else { return ptr::null_mut() };
    let message = c_string(&error.to_string());
    let reason = c_string(&error.reason());
    let file = error.file().map(c_string);
    let reports = json_array(error.reports());
    Box::into_raw(Box::new(WavesmithError { error, message, reason, file, reports }))
}

fn null_pointer_error() -> Error {
    Error::Refused("a pointer that is needed is NULL".into())
}

/// Runs `work`, and stores a new handle for its result in `*output`.
unsafe fn create_handle<T>(output: *mut *mut T, work: impl FnOnce() -> Result<T, Error>) -> *mut WavesmithError {
    catch_error(|| {
        let output = ptr::NonNull::new(output).ok_or_else(null_pointer_error)?;
        unsafe { output.write(Box::into_raw(Box::new(work()?))) };
        Ok(())
    })
}

unsafe fn free_handle<T>(handle: *mut T) {
    if !handle.is_null() {
        let _ = Error::catch(|| unsafe {
            drop(Box::from_raw(handle));
            Ok(())
        });
    }
}

unsafe fn non_null<'a, T>(pointer: *const T) -> Result<&'a T, Error> {
    unsafe { pointer.as_ref() }.ok_or_else(null_pointer_error)
}

unsafe fn slice<'a, T>(start: *const T, length: usize) -> Result<&'a [T], Error> {
    match (length, start.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => Err(null_pointer_error()),
        (_, false) => Ok(unsafe { std::slice::from_raw_parts(start, length) }),
    }
}

unsafe fn optional_str<'a>(start: *const c_char) -> Result<Option<&'a str>, Error> {
    let text = (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_str());
    text.transpose().map_err(|error| Error::Refused(error.to_string()))
}

unsafe fn slice_mut<'a>(start: *mut c_void, size: usize) -> Result<&'a mut [u8], Error> {
    match (size, start.is_null()) {
        (0, _) => Ok(&mut []),
        (_, true) => Err(null_pointer_error()),
        (_, false) => Ok(unsafe { std::slice::from_raw_parts_mut(start.cast(), size) }),
    }
}

unsafe fn required_str<'a>(start: *const c_char) -> Result<&'a str, Error> {
    unsafe { optional_str(start) }?.ok_or_else(null_pointer_error)
}

fn zero_terminated(mut bytes: Vec<u8>) -> WavesmithBytes {
    bytes.push(0);
    WavesmithBytes(bytes)
}

/// The whole text of the error, to show to a person. Like the other strings of an error, it is valid until the error is
/// freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_error_message(error: *const WavesmithError) -> *const c_char {
    unsafe { error.as_ref() }.map_or(c"", |error| &error.message).as_ptr()
}

/// One of the WAVESMITH_ERROR_ constants, or 0 if `error` is NULL. Later versions may add kinds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_error_kind(error: *const WavesmithError) -> u32 {
    let Some(WavesmithError { error, .. }) = (unsafe { error.as_ref() }) else { return 0 };
    match error.kind() {
        ErrorKind::Input => WAVESMITH_ERROR_INPUT,
        ErrorKind::Refused => WAVESMITH_ERROR_REFUSED,
        ErrorKind::CodeObject => WAVESMITH_ERROR_CODE_OBJECT,
        ErrorKind::Launch => WAVESMITH_ERROR_LAUNCH,
        ErrorKind::Device => WAVESMITH_ERROR_DEVICE,
        ErrorKind::TimeLimit => WAVESMITH_ERROR_TIME_LIMIT,
        ErrorKind::Fault => WAVESMITH_ERROR_FAULT,
        // A kind that is missing from this list would be a bug as well.
        _ => WAVESMITH_ERROR_INTERNAL,
    }
}

/// What went wrong, without the location and the source line that the message adds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_error_reason(error: *const WavesmithError) -> *const c_char {
    unsafe { error.as_ref() }.map_or(c"", |error| &error.reason).as_ptr()
}

/// The file that the error is in, or NULL if it has none. The IR given to wavesmith_compile is called `<ir>`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_error_file(error: *const WavesmithError) -> *const c_char {
    unsafe { error.as_ref() }.and_then(|error| error.file.as_deref()).map_or(ptr::null(), CStr::as_ptr)
}

/// The line in that file, counted from 1, or 0 if the error has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_error_line(error: *const WavesmithError) -> u32 {
    unsafe { error.as_ref() }.and_then(|handle| handle.error.line()).unwrap_or(0)
}

/// The column in that line, in bytes and counted from 1, or 0 if the error has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_error_column(error: *const WavesmithError) -> u32 {
    unsafe { error.as_ref() }.and_then(|handle| handle.error.column()).unwrap_or(0)
}

/// All that the checks reported of a failed launch, as a JSON array that starts with this error. Other errors give `[]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_error_reports(error: *const WavesmithError) -> *const c_char {
    unsafe { error.as_ref() }.map_or(c"[]", |error| &error.reports).as_ptr()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_error_free(error: *mut WavesmithError) {
    unsafe { free_handle(error) }
}

/// The bytes, followed by a zero so that text can be used as a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_bytes_data(bytes: *const WavesmithBytes) -> *const c_char {
    unsafe { bytes.as_ref() }.map_or(c"".as_ptr(), |bytes| bytes.0.as_ptr().cast())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_bytes_size(bytes: *const WavesmithBytes) -> usize {
    unsafe { bytes.as_ref() }.map_or(0, |bytes| bytes.0.len() - 1)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_bytes_free(bytes: *mut WavesmithBytes) {
    unsafe { free_handle(bytes) }
}

/// Compiles LLVM IR, as text or bitcode.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_compile(
    ir: *const c_void,
    size: usize,
    options: *const WavesmithOptions,
    output: *mut *mut WavesmithBytes,
) -> *mut WavesmithError {
    unsafe {
        create_handle(output, || {
            let options = non_null(options)?;
            let sources = [Source::new("<ir>", slice(ir.cast::<u8>(), size)?)];
            let mut compiler = Compiler::new(optional_str(options.mcpu)?.unwrap_or_default())?;
            compiler.features.extend(optional_str(options.mattr)?.map(str::to_owned));
            compiler.level = if options.unoptimised { 0 } else { 2 };
            compiler.line_table = options.line_table;
            compiler.for_checks = options.for_checks;
            compiler.output = match options.output {
                WAVESMITH_CODE_OBJECT => FileType::CodeObject,
                WAVESMITH_ASSEMBLY => FileType::Assembly,
                WAVESMITH_RELOCATABLE => FileType::Object,
                WAVESMITH_REPORT => return Ok(zero_terminated(compiler.report(&sources, false)?.to_json().into())),
                other => return Err(Error::Refused(format!("{other} is no kind of output"))),
            };
            Ok(zero_terminated(compiler.compile(&sources)?.bytes))
        })
    }
}

/// Opens a device. `name` is "emulator", "gpu" or "gpu:N".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_device_open(
    name: *const c_char,
    device: *mut *mut WavesmithDevice,
) -> *mut WavesmithError {
    unsafe { create_handle(device, || Device::named(required_str(name)?).map(WavesmithDevice)) }
}

/// The processor to give as `mcpu`. The emulator runs code for any processor, and answers "gfx900".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_device_target(
    device: *const WavesmithDevice,
    target: *mut *mut WavesmithBytes,
) -> *mut WavesmithError {
    unsafe { create_handle(target, || Ok(zero_terminated(non_null(device)?.0.target().to_string().into()))) }
}

/// Replaces the settings of the emulator's checks. `severities` is a list such as "global-race=error,hazard=off", and
/// `suppressions` is the text of a suppression file. Either may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_device_set_checks(
    device: *const WavesmithDevice,
    severities: *const c_char,
    suppressions: *const c_char,
) -> *mut WavesmithError {
    catch_error(|| unsafe {
        let mut settings = CheckSettings::default();
        settings.set(optional_str(severities)?.unwrap_or_default()).map_err(Error::Refused)?;
        settings.suppress(optional_str(suppressions)?.unwrap_or_default()).map_err(Error::Refused)?;
        non_null(device)?.0.set_checks(settings)
    })
}

/// Sets whether later launches on the emulator get modelled cycles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_device_set_timing(
    device: *const WavesmithDevice,
    timing: bool,
) -> *mut WavesmithError {
    catch_error(|| unsafe { non_null(device)?.0.set_timing(timing) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_device_free(device: *mut WavesmithDevice) {
    unsafe { free_handle(device) }
}

/// Loads a code object or a bundle, which need not outlive the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_program_load(
    device: *const WavesmithDevice,
    code: *const c_void,
    size: usize,
    program: *mut *mut WavesmithProgram,
) -> *mut WavesmithError {
    unsafe { create_handle(program, || non_null(device)?.0.load(slice(code.cast(), size)?).map(WavesmithProgram)) }
}

/// Finds a variable that the code object exports. Either output may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_variable_find(
    program: *const WavesmithProgram,
    name: *const c_char,
    address: *mut u64,
    size: *mut u64,
) -> *mut WavesmithError {
    catch_error(|| unsafe {
        let addresses = non_null(program)?.0.variable(required_str(name)?)?;
        for (output, value) in [(address, addresses.start), (size, addresses.end - addresses.start)] {
            if !output.is_null() {
                output.write(value);
            }
        }
        Ok(())
    })
}

/// Copies the variable's first `size` bytes out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_variable_read(
    program: *const WavesmithProgram,
    name: *const c_char,
    bytes: *mut c_void,
    size: usize,
) -> *mut WavesmithError {
    catch_error(|| unsafe { non_null(program)?.0.read_variable(required_str(name)?, slice_mut(bytes, size)?) })
}

/// Copies `size` bytes to the start of the variable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_variable_write(
    program: *const WavesmithProgram,
    name: *const c_char,
    bytes: *const c_void,
    size: usize,
) -> *mut WavesmithError {
    catch_error(|| unsafe {
        non_null(program)?.0.write_variable(required_str(name)?, slice(bytes.cast::<u8>(), size)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_program_free(program: *mut WavesmithProgram) {
    unsafe { free_handle(program) }
}

/// Allocates a buffer with a copy of `contents`, or with zeros if that is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_buffer_new(
    device: *const WavesmithDevice,
    contents: *const c_void,
    size: usize,
    buffer: *mut *mut WavesmithBuffer,
) -> *mut WavesmithError {
    unsafe {
        create_handle(buffer, || {
            let device = &non_null(device)?.0;
            let buffer =
                if contents.is_null() { device.zeroed(size)? } else { device.upload(slice(contents.cast(), size)?)? };
            Ok(WavesmithBuffer(buffer))
        })
    }
}

/// The address that kernels see, for a pointer in a structure or in another buffer. It is 0 if `buffer` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_buffer_address(buffer: *const WavesmithBuffer) -> u64 {
    unsafe { buffer.as_ref() }.map_or(0, |buffer| buffer.0.address())
}

/// Copies the buffer's first `size` bytes out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_buffer_read(
    buffer: *const WavesmithBuffer,
    bytes: *mut c_void,
    size: usize,
) -> *mut WavesmithError {
    catch_error(|| unsafe { non_null(buffer)?.0.read_into(slice_mut(bytes, size)?) })
}

/// Copies `size` bytes to the start of the buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_buffer_write(
    buffer: *const WavesmithBuffer,
    bytes: *const c_void,
    size: usize,
) -> *mut WavesmithError {
    catch_error(|| unsafe { non_null(buffer)?.0.write(slice(bytes.cast(), size)?) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_buffer_free(buffer: *mut WavesmithBuffer) {
    unsafe { free_handle(buffer) }
}

unsafe fn run(program: *const WavesmithProgram, launch: *const WavesmithLaunch) -> Result<Outcome, Error> {
    let sizes = |extents: &[u32; 3]| {
        let dimensions = extents.iter().rposition(|&size| size != 0).map_or(0, |last| last + 1);
        extents[..dimensions].to_vec()
    };
    let argument =
        |given: &WavesmithArgument| match (unsafe { given.buffer.as_ref() }, given.value.is_null(), given.size) {
            (Some(buffer), ..) => Ok(Argument::buffer(&buffer.0)),
            (None, false, size) => unsafe { slice(given.value.cast(), size as usize) }.map(Argument::bytes),
            (None, true, 0) => Ok(Argument::null()),
            (None, true, size) => Ok(Argument::local(size)),
        };
    unsafe {
        let launch = non_null(launch)?;
        let arguments =
            slice(launch.arguments, launch.argument_count)?.iter().map(argument).collect::<Result<Vec<_>, _>>()?;
        let shape = Launch {
            work_group: sizes(&launch.block),
            dynamic_lds_bytes: launch.dynamic_lds_bytes,
            ..Launch::new(&sizes(&launch.grid))
        };
        non_null(program)?.0.launch(optional_str(launch.kernel)?, &shape, &arguments)
    }
}

/// Runs a kernel to its end. `printed` gets what it wrote with printf, and may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_launch(
    program: *const WavesmithProgram,
    launch: *const WavesmithLaunch,
    printed: *mut *mut WavesmithBytes,
) -> *mut WavesmithError {
    catch_error(|| unsafe {
        let outcome = run(program, launch)?;
        if !printed.is_null() {
            printed.write(Box::into_raw(Box::new(zero_terminated(outcome.printed))));
        }
        Ok(())
    })
}

/// Runs a kernel as wavesmith_launch does, and gives all that is known of the run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_launch_with_outcome(
    program: *const WavesmithProgram,
    launch: *const WavesmithLaunch,
    outcome: *mut *mut WavesmithOutcome,
) -> *mut WavesmithError {
    unsafe {
        create_handle(outcome, || {
            let mut outcome = run(program, launch)?;
            let printed = zero_terminated(std::mem::take(&mut outcome.printed));
            Ok(WavesmithOutcome { printed, reports: json_array(&outcome.reports), outcome })
        })
    }
}

/// What the kernel wrote with printf. The bytes belong to the outcome.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_outcome_printed(outcome: *const WavesmithOutcome) -> *const WavesmithBytes {
    unsafe { outcome.as_ref() }.map_or(ptr::null(), |handle| &handle.printed)
}

/// The instructions that the emulator executed, summed over the waves. It is 0 on a GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_outcome_instructions(outcome: *const WavesmithOutcome) -> u64 {
    unsafe { outcome.as_ref() }.map_or(0, |handle| handle.outcome.statistics.instructions)
}

/// The modelled cycles on one compute unit, or 0 without wavesmith_device_set_timing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_outcome_cycles(outcome: *const WavesmithOutcome) -> u64 {
    unsafe { outcome.as_ref() }.and_then(|handle| handle.outcome.statistics.timing).map_or(0, |timing| timing.cycles)
}

/// The warnings of the checks, as a JSON array. It is valid until the outcome is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_outcome_reports(outcome: *const WavesmithOutcome) -> *const c_char {
    unsafe { outcome.as_ref() }.map_or(c"[]", |handle| &handle.reports).as_ptr()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_outcome_free(outcome: *mut WavesmithOutcome) {
    unsafe { free_handle(outcome) }
}
