//! Refuses buffers that the host has no memory for.
//!
//! A system that overcommits grants any allocation and kills the process later, so a failed allocation is not enough
//! to go by.

use bytemuck::Pod;
use sysinfo::System;

use crate::Error;

/// Buffers below this size are not checked, since asking the system would take longer than allocating them.
const SMALL_BYTES: u64 = 16 << 20;

/// The memory that this process can still use, or `None` on a system that does not tell.
fn available_bytes() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    // A control group's own figure of free memory leaves out the page cache, which it would give back.
    let in_group = |group: sysinfo::CGroupLimits| group.total_memory.saturating_sub(group.rss) + group.free_swap;
    let on_host = system.available_memory() + system.free_swap();
    Some(on_host.min(system.cgroup_limits().map_or(u64::MAX, in_group)))
}

/// Refuses to go on if `what` needs more of the host's memory than is available.
pub fn require_room(what: &str, bytes: u64) -> Result<(), Error> {
    if bytes < SMALL_BYTES {
        return Ok(());
    }
    let Some(available) = available_bytes().filter(|&available| available < bytes) else { return Ok(()) };
    let needed = bytes.div_ceil(1 << 20);
    let available = available >> 20;
    Err(Error::refusal(format_args!("not enough memory for {what}: {needed} MiB needed, {available} MiB available")))
}

/// Allocates `length` zeroed elements. The system commits the pages only when they are written.
pub(crate) fn zeroed<T: Pod>(length: usize) -> Result<Vec<T>, Error> {
    let bytes = (length as u64).saturating_mul(size_of::<T>() as u64);
    require_room("a buffer", bytes)?;
    bytemuck::allocation::try_zeroed_vec(length)
        .map_err(|()| Error::refusal(format_args!("not enough memory for a buffer of {bytes} bytes")))
}
