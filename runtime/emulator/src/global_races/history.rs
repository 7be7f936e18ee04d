//! The records of each dword that a launch has touched, in a radix tree that threads read without a lock.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::record::Record;
use crate::access::Direction;

const PAGE_DWORDS: usize = 256;
/// Four levels of this many entries cover the pages of all global memory.
const FAN_OUT: usize = 1024;
/// A launch's accesses are recorded in no more pages than this, which cover 512 MiB and take up to 2 GiB.
const MAX_PAGES: u32 = 1 << 19;

type Records = OnceLock<Box<[AtomicU64; PAGE_DWORDS]>>;
type Level<T> = OnceLock<Box<[T; FAN_OUT]>>;
type Leaf = Level<OnceLock<Box<Page>>>;

/// Most pages are only read or only written, so each kind of record is allocated by itself.
#[derive(Default)]
struct Page {
    reads: Records,
    writes: Records,
}

/// The records of one page, as an instruction's lanes use them. It is made for reads or for writes, and has the other
/// kind of record only if there are any.
#[derive(Clone, Copy)]
pub struct PageView<'a> {
    number: u64,
    own: &'a [AtomicU64; PAGE_DWORDS],
    other: Option<&'a [AtomicU64; PAGE_DWORDS]>,
}

impl<'a> PageView<'a> {
    #[inline(always)]
    pub fn holds(self, dword: u64) -> bool {
        dword / PAGE_DWORDS as u64 == self.number
    }

    /// The place of a dword's record of the view's own kind.
    #[inline(always)]
    pub fn slot(self, dword: u64) -> &'a AtomicU64 {
        &self.own[dword as usize % PAGE_DWORDS]
    }

    /// A dword's record of the other kind.
    #[inline(always)]
    pub fn other(self, dword: u64) -> Record {
        self.other.map_or(Record::NONE, |records| Record(records[dword as usize % PAGE_DWORDS].load(Relaxed)))
    }
}

#[derive(Default)]
pub struct History {
    root: Level<Level<Level<Leaf>>>,
    pages: AtomicU32,
}

#[inline(always)]
fn entry<T: Default>(level: &Level<T>, index: u64) -> &T {
    &level.get_or_init(|| Box::new(std::array::from_fn(|_| T::default())))[index as usize % FAN_OUT]
}

impl History {
    /// The page of the dword with this index, unless it is new and there are too many.
    #[inline]
    pub fn page(&self, dword: u64, direction: Direction) -> Option<PageView<'_>> {
        let number = dword / PAGE_DWORDS as u64;
        let digit = |level: u32| number >> (level * FAN_OUT.ilog2());
        let page = entry(entry(entry(entry(&self.root, digit(3)), digit(2)), digit(1)), digit(0));
        let Page { reads, writes } = page.get().map(Box::as_ref).or_else(|| self.add(page))?;
        let (own, other) = if direction == Direction::Load { (reads, writes) } else { (writes, reads) };
        Some(PageView { number, own: own.get_or_init(bytemuck::zeroed_box), other: other.get().map(Box::as_ref) })
    }

    #[cold]
    fn add<'a>(&self, page: &'a OnceLock<Box<Page>>) -> Option<&'a Page> {
        self.pages.fetch_update(Relaxed, Relaxed, |count| (count < MAX_PAGES).then_some(count + 1)).ok()?;
        Some(page.get_or_init(Box::default))
    }
}
