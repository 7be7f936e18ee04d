//! Finds and starts the HSA runtime, and turns its statuses into errors.

use std::ffi::{CStr, c_void};
use std::io;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::{Arc, OnceLock};

use wavesmith_loader::Error;
use wavesmith_loader::environment::HSA_LIBRARY;

use super::sys::*;

const LIBRARY: &str = "libhsa-runtime64.so.1";
const DRIVER: &str = "/dev/kfd";

/// One reference to the HSA runtime, which stays up while anyone in the process holds one.
pub struct Runtime {
    pub api: &'static Functions,
}

/// Calls a function that gives a status, and makes an error of a bad one.
macro_rules! call {
    ($runtime:expr, $name:ident($($argument:expr),*)) => {
        $runtime.check(stringify!($name), ($runtime.api.$name)($($argument),*))
    };
}

/// Calls a function whose last parameter is where it puts a value of that type.
macro_rules! fetch {
    ($runtime:expr, $name:ident($($argument:expr),*) -> $type:ty) => {{
        let mut value = <$type>::default();
        call!($runtime, $name($($argument,)* (&raw mut value).cast())).map(|()| value)
    }};
}

/// Calls a function that visits handles, and lists them.
macro_rules! list {
    ($runtime:expr, $name:ident($($argument:expr),*) -> $type:ty) => {
        fetch!($runtime, $name($($argument,)* super::runtime::append::<$type>) -> Vec<$type>)
    };
}

pub(super) use {call, fetch, list};

pub unsafe extern "C" fn append<T>(item: T, list: *mut c_void) -> Status {
    // SAFETY: `list!` passes a vector of this type.
    unsafe { (*list.cast::<Vec<T>>()).push(item) };
    HSA_STATUS_SUCCESS
}

/// The files to try as the runtime's library, in order.
fn library_paths() -> Vec<PathBuf> {
    if let Some(path) = std::env::var_os(HSA_LIBRARY) {
        return vec![path.into()];
    }
    let under = |root: &Path| root.join("lib").join(LIBRARY);
    let chosen = std::env::var_os("ROCM_PATH").map(|root| under(root.as_ref()));
    chosen.into_iter().chain([LIBRARY.into(), under("/opt/rocm".as_ref())]).collect()
}

/// The dynamic loader's own message for an error, if there is one.
fn loader_message(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or(error.to_string(), ToString::to_string)
}

fn find_functions() -> Result<Functions, Error> {
    let mut causes = String::new();
    for path in library_paths() {
        // SAFETY: the library at these places is the HSA runtime.
        match unsafe { libloading::Library::new(&path) } {
            Ok(library) => {
                // The library is never closed, because its threads may outlive any call.
                let found = unsafe { Functions::find(Box::leak(Box::new(library))) };
                return found.map_err(|error| {
                    let path = path.display();
                    let cause = loader_message(&error);
                    Error::Device(format!("{path} is not an HSA runtime that can be used: {cause}"))
                });
            }
            Err(error) => causes += &format!("\n  {}", loader_message(&error)),
        }
    }
    Err(Error::Device(format!(
        "no HSA runtime library: install ROCm (on Debian, libhsa-runtime64-1), or name the file in {HSA_LIBRARY}{causes}"
    )))
}

/// Explains a failure of `hsa_init`. The runtime gives the same status for every cause, so this goes by what opening
/// the driver's file gave.
fn why_it_does_not_start(driver: io::Result<()>, call_error: Error) -> Error {
    let cause = match driver.map_err(|error| error.kind()) {
        Err(io::ErrorKind::NotFound) => format!(
            "no AMD GPU driver: {DRIVER} does not exist. Load the amdgpu module; in a container, pass {DRIVER} and /dev/dri in"
        ),
        Err(io::ErrorKind::PermissionDenied) => format!(
            "no permission to use the GPU: {DRIVER} cannot be opened. Join the group that owns it (render or video), and log in again"
        ),
        _ => "the HSA runtime does not start".into(),
    };
    Error::Device(format!("{cause}\n  {call_error}"))
}

impl Runtime {
    pub fn start() -> Result<Arc<Self>, Error> {
        static FUNCTIONS: OnceLock<Result<Functions, Error>> = OnceLock::new();
        let api = FUNCTIONS.get_or_init(find_functions).as_ref().map_err(Error::clone)?;
        // SAFETY: it takes no arguments.
        let status = unsafe { (api.hsa_init)() };
        if status != HSA_STATUS_SUCCESS {
            let driver = std::fs::File::options().read(true).write(true).open(DRIVER).map(drop);
            return Err(why_it_does_not_start(driver, call_error(api, "hsa_init", status)));
        }
        Ok(Arc::new(Self { api }))
    }

    pub fn check(&self, function: &str, status: Status) -> Result<(), Error> {
        if status == HSA_STATUS_SUCCESS { Ok(()) } else { Err(call_error(self.api, function, status)) }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // SAFETY: every handle that was made through this `Runtime` keeps it alive, so none is left.
        unsafe { (self.api.hsa_shut_down)() };
    }
}

pub fn describe(api: &Functions, status: Status) -> String {
    let mut text = ptr::null();
    // SAFETY: on success the text is a constant of the library.
    unsafe {
        match (api.hsa_status_string)(status, &raw mut text) {
            HSA_STATUS_SUCCESS if !text.is_null() => CStr::from_ptr(text).to_string_lossy().into_owned(),
            _ => format!("status {status:#x}"),
        }
    }
}

fn call_error(api: &Functions, function: &str, status: Status) -> Error {
    Error::Device(format!("{function} failed: {}", describe(api, status)))
}

/// A handle that is given back when it is dropped. A failure to give it back leaves nothing to do.
pub struct Owned<T: Copy> {
    pub handle: T,
    destroy: unsafe extern "C" fn(T) -> Status,
    _runtime: Arc<Runtime>,
}

impl<T: Copy> Owned<T> {
    /// # Safety
    /// `destroy` must be what gives this handle back, and nothing else may.
    pub unsafe fn new(runtime: &Arc<Runtime>, handle: T, destroy: unsafe extern "C" fn(T) -> Status) -> Self {
        Self { handle, destroy, _runtime: runtime.clone() }
    }
}

// SAFETY: the runtime's handles, pointers too, belong to no thread, and its functions lock what they share.
unsafe impl<T: Copy> Send for Owned<T> {}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: as `new` demands.
        unsafe { (self.destroy)(self.handle) };
    }
}

#[test]
fn no_driver_and_no_permission_have_their_own_messages() {
    let message = |driver| why_it_does_not_start(driver, Error::Device("hsa_init failed".into())).to_string();
    assert!(message(Err(io::ErrorKind::NotFound.into())).starts_with("no AMD GPU driver"));
    assert!(message(Err(io::ErrorKind::PermissionDenied.into())).starts_with("no permission"));
    assert_eq!(message(Ok(())), "the HSA runtime does not start\n  hsa_init failed");
}
