//! Host memory that is made for an allocation.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

/// The granule of allocations, and their least alignment.
pub const PAGE_BYTES: u64 = 4 << 10;
/// An allocation of this size is aligned to it, as AMD's driver does. The device's `malloc` relies on that.
const HUGE_PAGE_BYTES: u64 = 2 << 20;
/// The bounds on the unused room at each side of an allocation. Within them it is the allocation's own size.
const GAPS: (u64, u64) = (256 << 10, 1 << 30);

/// Zeroed pages, with unused ones around them so that a stray access finds no other allocation. A page takes no memory
/// until it is touched.
pub struct Pages {
    pub address: u64,
    pub surroundings: Range<u64>,
}

impl Pages {
    pub fn new(bytes: u64) -> io::Result<Self> {
        let alignment = if bytes >= HUGE_PAGE_BYTES { HUGE_PAGE_BYTES } else { PAGE_BYTES };
        let gap = bytes.clamp(GAPS.0, GAPS.1);
        let length = bytes.saturating_add(2 * gap + alignment) & !(PAGE_BYTES - 1);
        // The gaps are as accessible as the rest. Linux then merges neighbouring mappings, of which it allows few.
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the mapping is new.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), length as usize, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let start = start as u64;
        Ok(Self { address: (start + gap).next_multiple_of(alignment), surroundings: start..start + length })
    }

    /// Gives the memory back, and keeps the addresses.
    pub fn discard(&self) {
        let Range { start, end } = self.surroundings;
        // SAFETY: the mapping is ours, and nothing wants its contents any more.
        unsafe { libc::madvise(start as _, (end - start) as usize, libc::MADV_DONTNEED) };
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let Range { start, end } = self.surroundings;
        // SAFETY: the mapping is ours, and the emulator no longer has it.
        unsafe { libc::munmap(start as _, (end - start) as usize) };
    }
}

/// The aligned words in which a range of host addresses lies.
///
/// # Safety
/// The range must stay mapped for as long as the words are used.
pub unsafe fn words(addresses: &Range<u64>) -> &'static [AtomicU64] {
    let start = addresses.start & !7;
    // SAFETY: an aligned word lies within one page, so it is mapped if any of its bytes is.
    unsafe { std::slice::from_raw_parts(start as *const AtomicU64, (addresses.end - start).div_ceil(8) as usize) }
}

/// Whether the process has memory at all of these addresses.
pub fn is_mapped(addresses: &Range<u64>) -> bool {
    // SAFETY: the first call only reads a constant, and the second does nothing but fail on a hole.
    unsafe {
        let start = addresses.start & !(libc::sysconf(libc::_SC_PAGESIZE) as u64 - 1);
        libc::msync(start as _, (addresses.end - start) as usize, libc::MS_ASYNC) == 0
    }
}

pub fn physical_bytes() -> u64 {
    // SAFETY: the calls only read constants.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}
