//! Finds how many waves of each function a SIMD can hold, whatever registers they use.
//!
//! A callee runs at the occupancy of the kernel that calls it. If LDS keeps that low, saving registers gains nothing.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::GlobalId;

use crate::program::Program;

/// The limit of each of the functions. `lds_bytes` gives the LDS that a kernel allocates.
///
/// The limits only steer scheduling and allocation, so calls from other modules or through pointers need not be known.
pub fn wave_limits(
    program: &Program,
    functions: impl Iterator<Item = GlobalId>,
    lds_bytes: impl Fn(GlobalId) -> u32,
) -> SecondaryMap<GlobalId, u32> {
    let mut limits: SecondaryMap<GlobalId, u32> = SecondaryMap::new();
    let mut kernels = Vec::new();
    for id in functions {
        limits[id] = program.most_waves(id, lds_bytes(id));
        if program.module[id].is_entry_point() {
            kernels.push(id);
        }
    }

    // A callee takes the highest limit of the kernels that reach it, so the kernels with high limits go first.
    kernels.sort_by_key(|&kernel| std::cmp::Reverse(limits[kernel]));
    let mut is_visited: SecondaryMap<GlobalId, bool> = SecondaryMap::new();
    for kernel in kernels {
        let mut worklist = vec![kernel];
        while let Some(caller) = worklist.pop() {
            for &callee in &program.calls(caller).direct {
                if !std::mem::replace(&mut is_visited[callee], true) {
                    limits[callee] = limits[callee].min(limits[kernel]);
                    worklist.push(callee);
                }
            }
        }
    }
    limits
}
