//! The records of each dword that a launch has touched, in a radix tree that threads read without a lock.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::record::Record;

const PAGE_DWORDS: usize = 256;
/// Four levels of this many entries cover the pages of all global memory.
const FAN_OUT: usize = 1024;
/// A launch's accesses are recorded in no more pages than this, which cover 512 MiB and take up to 2 GiB.
const MAX_PAGES: u32 = 1 << 19;

type Records = OnceLock<Box<[AtomicU64; PAGE_DWORDS]>>;
type Level<T> = OnceLock<Box<[T; FAN_OUT]>>;

/// Most pages are only read or only written, so each kind of record is allocated by itself.
#[derive(Default)]
pub struct Page {
    reads: Records,
    writes: Records,
}

#[inline(always)]
fn record(records: &Records, dword: u64) -> Record {
    records.get().map_or(Record::NONE, |records| Record(records[dword as usize % PAGE_DWORDS].load(Relaxed)))
}

#[inline(always)]
fn slot(records: &Records, dword: u64) -> &AtomicU64 {
    &records.get_or_init(bytemuck::zeroed_box)[dword as usize % PAGE_DWORDS]
}

impl Page {
    #[inline(always)]
    pub fn last_write(&self, dword: u64) -> Record {
        record(&self.writes, dword)
    }

    #[inline(always)]
    pub fn kept_read(&self, dword: u64) -> Record {
        record(&self.reads, dword)
    }

    #[inline(always)]
    pub fn write_slot(&self, dword: u64) -> &AtomicU64 {
        slot(&self.writes, dword)
    }

    #[inline(always)]
    pub fn read_slot(&self, dword: u64) -> &AtomicU64 {
        slot(&self.reads, dword)
    }
}

#[derive(Default)]
pub struct History {
    root: Level<Level<Level<Level<OnceLock<Box<Page>>>>>>,
    pages: AtomicU32,
}

#[inline(always)]
fn entry<T: Default>(level: &Level<T>, index: u64) -> &T {
    &level.get_or_init(|| Box::new(std::array::from_fn(|_| T::default())))[index as usize % FAN_OUT]
}

impl History {
    /// The page of the dword with this index, unless it is new and there are too many.
    #[inline(always)]
    pub fn page(&self, dword: u64) -> Option<&Page> {
        let number = dword / PAGE_DWORDS as u64;
        let digit = |level: u32| number >> (level * FAN_OUT.ilog2());
        let page = entry(entry(entry(entry(&self.root, digit(3)), digit(2)), digit(1)), digit(0));
        page.get().map(Box::as_ref).or_else(|| self.add(page))
    }

    #[cold]
    fn add<'a>(&self, page: &'a OnceLock<Box<Page>>) -> Option<&'a Page> {
        self.pages.fetch_update(Relaxed, Relaxed, |count| (count < MAX_PAGES).then_some(count + 1)).ok()?;
        Some(page.get_or_init(Box::default))
    }
}
