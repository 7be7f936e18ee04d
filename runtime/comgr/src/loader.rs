//! Reaches the real `dlsym` and the real comgr through the dynamic loader.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

pub type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The names under which a process may have linked to comgr.
const SONAMES: [&CStr; 3] = [c"libamd_comgr.so.3", c"libamd_comgr.so.2", c"libamd_comgr.so"];

/// The comgr in which a caller has last looked the function up.
static NOTED_LIBRARY: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// The C library's `dlsym`. This allocates nothing, since an allocator may call `dlsym` while it starts.
pub fn real_dlsym() -> Dlsym {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    if REAL.load(Relaxed).is_null() {
        // SAFETY: the names are C strings.
        REAL.store(unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) }, Relaxed);
    }
    // SAFETY: the symbol is that function.
    let real = unsafe { std::mem::transmute::<*mut c_void, Option<Dlsym>>(REAL.load(Relaxed)) };
    real.expect("glibc has had this version of dlsym from the start")
}

/// The handle of a library that is loaded already, or null. The library then stays loaded.
fn loaded_library(name: *const c_char) -> *mut c_void {
    // SAFETY: the name is a C string, and no new code is loaded.
    unsafe { libc::dlopen(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD) }
}

/// Notes that the library which holds this function is the comgr in use.
pub fn note_library_of(function: *mut c_void) {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: the call fills in `info` if it succeeds.
    unsafe {
        if libc::dladdr(function, info.as_mut_ptr()) != 0 {
            NOTED_LIBRARY.store(loaded_library(info.assume_init().dli_fname), Relaxed);
        }
    }
}

/// The handle of the comgr in use.
pub fn comgr_library() -> Option<*mut c_void> {
    let by_name = SONAMES.iter().map(|name| loaded_library(name.as_ptr()));
    std::iter::once(NOTED_LIBRARY.load(Relaxed)).chain(by_name).find(|library| !library.is_null())
}
