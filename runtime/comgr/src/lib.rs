//! A library that is preloaded in front of AMD's comgr, through which OpenCL, hipRTC and others compile at run time.
//!
//! comgr's clang still turns source into IR, but runs no pass. Wavesmith then optimises, generates code and links. Only
//! `amd_comgr_do_action` is replaced, for callers that link to it and for those that look it up with `dlsym`.

#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
#![expect(unsafe_code, reason = "it is a C library in front of another")]

mod actions;
mod comgr;
mod compiler;
mod loader;

use std::ffi::{CStr, c_char, c_void};
use std::io::Write;

use comgr::{Comgr, Handle, Status};

fn say(message: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("wavesmith: {message}\n").as_bytes());
}

fn do_action(kind: u32, info: Handle, input: Handle, result: Handle) -> Status {
    match Comgr::find() {
        Ok(comgr) => actions::run(&comgr, kind, info, input, result).err().unwrap_or(comgr::SUCCESS),
        Err(cause) => {
            say(format_args!("error: {cause}"));
            comgr::ERROR
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn amd_comgr_do_action(kind: u32, info: Handle, input: Handle, result: Handle) -> Status {
    do_action(kind, info, input, result)
}

/// Stands for `dlsym` when it is asked for comgr's function. A library that lacks the function still gives null.
unsafe extern "C" fn find_do_action(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are those of a call of `dlsym`.
    let found = unsafe { loader::real_dlsym()(library, name) };
    let ours = amd_comgr_do_action as *mut c_void;
    if found.is_null() || found == ours {
        return found;
    }
    loader::note_library_of(found);
    ours
}

/// Chooses the function that answers a call of `dlsym`.
unsafe extern "C" fn choose_dlsym(_library: *mut c_void, name: *const c_char) -> loader::Dlsym {
    // SAFETY: the name is a C string.
    if unsafe { CStr::from_ptr(name) } == comgr::DO_ACTION { find_do_action } else { loader::real_dlsym() }
}

/// It jumps to the real `dlsym`, which tells by the return address who is asking for `RTLD_NEXT` or `RTLD_DEFAULT`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // The third push aligns the stack for the call.
    std::arch::naked_asm!(
        "push rdi",
        "push rsi",
        "push rax",
        "call {choose}",
        "pop rsi",
        "pop rsi",
        "pop rdi",
        "jmp rax",
        choose = sym choose_dlsym,
    )
}
