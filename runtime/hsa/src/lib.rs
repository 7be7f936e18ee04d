//! `libhsa-runtime64` on the emulator. AMD's HIP and OpenCL runtimes and LLVM's OpenMP runtime load it in place of
//! ROCm's, and find a GPU.
//!
//! All memory lies at host addresses, and the emulator shares it with the host while kernels run. Each queue has a
//! thread that takes its packets. `api` has the exported functions, and `runtime` the state that they share.
//!
//! The library is preloaded into every process under `wavesmith exec`, so it does nothing before `hsa_init`.

#![cfg(target_os = "linux")]
#![expect(unsafe_code, reason = "it is a C library that works on its callers' memory")]

mod abi;
mod agent;
mod api;
mod executable;
mod image;
mod memory;
mod pages;
mod queue;
mod report;
mod runtime;
mod signal;
mod watcher;

const UNPOISONED: &str = "no thread has panicked while it held the lock";
