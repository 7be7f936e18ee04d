//! The memory that kernels can reach: what was allocated from a pool, and what the host has locked of its own.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use wavesmith_emulator::{Machine, Mapping, Words};
use wavesmith_loader::FaultKind;

use crate::abi::{Outcome, Status, require};
use crate::agent::{Agent, Pool, PoolKind};
use crate::pages::{self, PAGE_BYTES, Pages};
use crate::{UNPOISONED, report};

/// How many freed allocations keep their addresses, so that a use of one is reported as such.
const QUARANTINE_LENGTH: usize = 256;

struct Allocation {
    pages: Pages,
    block: Block,
    name: &'static str,
}

/// A range of addresses that the runtime knows.
#[derive(Clone)]
pub struct Block {
    pub addresses: Range<u64>,
    /// Its pool, or `None` for locked memory.
    pub pool: Option<Pool>,
}

#[derive(Default)]
struct State {
    /// The allocations, by the first address of their surroundings.
    allocations: BTreeMap<u64, Allocation>,
    /// The pages of the allocations that were freed last, the oldest first.
    quarantine: VecDeque<Pages>,
    /// The bytes that are allocated on each agent, by its node.
    used: BTreeMap<u32, u64>,
    /// How often each range, as its start and its end, is locked.
    locks: BTreeMap<(u64, u64), u32>,
    /// The locks whose memory the host has given back.
    stale_locks: BTreeSet<(u64, u64)>,
    /// The start and the end of each run of locks that overlap. The emulator has one mapping for each.
    locked_runs: BTreeMap<u64, u64>,
}

impl State {
    /// The allocation whose surroundings overlap a range.
    fn allocation_near(&self, addresses: &Range<u64>) -> Option<&Allocation> {
        let (_, last) = self.allocations.range(..addresses.end).next_back()?;
        (last.pages.surroundings.end > addresses.start).then_some(last)
    }

    /// Whether a range overlaps the pages of an allocation, or of one that was freed.
    fn has_pages_in(&self, addresses: &Range<u64>) -> bool {
        let overlaps =
            |pages: &Pages| pages.surroundings.start < addresses.end && addresses.start < pages.surroundings.end;
        self.allocation_near(addresses).is_some() || self.quarantine.iter().any(overlaps)
    }

    /// The runs of locked memory that overlap a range, the highest first.
    fn runs_over(&self, addresses: &Range<u64>) -> Vec<Range<u64>> {
        let below_end = self.locked_runs.range(..addresses.end).rev();
        below_end.map(|(&start, &end)| start..end).take_while(|run| run.end > addresses.start).collect()
    }
}

pub struct Memory {
    machine: Arc<Machine>,
    /// Whether kernels may reach the rest of an allocation's last page, as they can on hardware.
    rounds_to_pages: bool,
    state: Mutex<State>,
}

impl Memory {
    pub fn new(machine: Arc<Machine>, rounds_to_pages: bool) -> Self {
        Self { machine, rounds_to_pages, state: Mutex::default() }
    }

    /// Allocates zeroed memory, all of which kernels may write. Reports call it by `name`.
    pub fn allocate(&self, name: &'static str, pool: Pool, bytes: u64) -> Outcome<u64> {
        self.allocate_with(name, pool, bytes, std::iter::once(0..bytes.saturating_add(PAGE_BYTES)).collect())
    }

    /// Allocates zeroed memory, of which kernels may write these ranges of offsets.
    pub fn allocate_with(&self, name: &'static str, pool: Pool, bytes: u64, writable: Vec<Range<u64>>) -> Outcome<u64> {
        require(bytes > 0)?;
        if pool.kind == PoolKind::Lds || bytes > pool.bytes() {
            return Err(Status::INVALID_ALLOCATION);
        }
        let mut state = self.state.lock().expect(UNPOISONED);
        let used = state.used.get(&pool.agent.node).unwrap_or(&0) + bytes;
        if used > pool.bytes() {
            return Err(Status::OUT_OF_RESOURCES);
        }
        let pages = Pages::new(bytes).map_err(|_| Status::OUT_OF_RESOURCES)?;
        // The host may have freed memory that it has not unlocked, and the new pages may lie there.
        if !state.runs_over(&pages.surroundings).is_empty() {
            let Range { start, end } = pages.surroundings;
            let overlapping: Vec<_> =
                state.locks.keys().copied().filter(|lock| lock.0 < end && start < lock.1).collect();
            state.stale_locks.extend(overlapping);
            self.remap_locks(&mut state, &pages.surroundings)?;
        }
        let address = pages.address;
        let addresses =
            address..address + if self.rounds_to_pages { bytes.next_multiple_of(PAGE_BYTES) } else { bytes };
        // SAFETY: `free` takes the pages from the emulator before it drops them.
        let words = Words::Shared(unsafe { pages::words(&addresses) });
        let surroundings = pages.surroundings.clone();
        let mapping = Mapping { name: name.to_owned(), addresses, surroundings, writable, words };
        // The host is told that it cannot reach such memory, so all its writes there come through the runtime.
        let is_gpus_own = pool.agent != Agent::CPU && pool.kind == PoolKind::CoarseGrained;
        let mapped = if is_gpus_own { self.machine.map_uninitialised(mapping) } else { self.machine.map(mapping) };
        mapped.map_err(|_| Status::OUT_OF_RESOURCES)?;
        state.used.insert(pool.agent.node, used);
        let block = Block { addresses: address..address + bytes, pool: Some(pool) };
        state.allocations.insert(pages.surroundings.start, Allocation { pages, block, name });
        Ok(address)
    }

    pub fn free(&self, address: u64) -> Outcome {
        let mut state = self.state.lock().expect(UNPOISONED);
        let found = state.allocation_near(&(address..address.saturating_add(1)));
        let found = found.filter(|found| found.pages.address == address).ok_or(Status::INVALID_ALLOCATION)?;
        let (key, Block { addresses, pool }) = (found.pages.surroundings.start, found.block.clone());
        let pages = state.allocations.remove(&key).expect("the allocation was found").pages;
        self.machine.mark_freed(address);
        pages.discard();
        state.quarantine.push_back(pages);
        if state.quarantine.len() > QUARANTINE_LENGTH
            && let Some(oldest) = state.quarantine.pop_front()
        {
            self.machine.unmap(oldest.address);
        }
        let node = pool.expect("an allocation has a pool").agent.node;
        state.used.entry(node).and_modify(|used| *used -= addresses.end - addresses.start);
        Ok(())
    }

    pub fn available_bytes(&self, agent: Agent) -> u64 {
        agent.memory_bytes() - self.state.lock().expect(UNPOISONED).used.get(&agent.node).unwrap_or(&0)
    }

    /// Lets kernels reach the host's own memory, at the same addresses. Locks may overlap.
    pub fn lock(&self, address: u64, bytes: u64) -> Outcome {
        require(address != 0 && bytes > 0)?;
        let addresses = address..address.checked_add(bytes).ok_or(Status::INVALID_ARGUMENT)?;
        if !pages::is_mapped(&addresses) {
            return Err(Status::OUT_OF_RESOURCES);
        }
        let mut state = self.state.lock().expect(UNPOISONED);
        *state.locks.entry((addresses.start, addresses.end)).or_default() += 1;
        state.stale_locks.remove(&(addresses.start, addresses.end));
        self.remap_locks(&mut state, &addresses)
    }

    /// Ends a lock that starts at `address`. Of several it ends the shortest, so that no other loses its memory.
    pub fn unlock(&self, address: u64) -> Outcome {
        let mut state = self.state.lock().expect(UNPOISONED);
        let mut locks = state.locks.range_mut((address, 0)..=(address, u64::MAX));
        let (&(start, end), count) = locks.next().ok_or(Status::INVALID_ARGUMENT)?;
        *count -= 1;
        if *count == 0 {
            state.locks.remove(&(start, end));
            state.stale_locks.remove(&(start, end));
        }
        self.remap_locks(&mut state, &(start..end))
    }

    /// Takes from the kernels any locked memory that the host has given back, and returns any that it has again. HIP
    /// keeps such locks from earlier copies, and a program may have forgotten one.
    pub fn review_locks(&self) -> Outcome {
        let mut state = self.state.lock().expect(UNPOISONED);
        let is_stale =
            |&(start, end): &(u64, u64)| !pages::is_mapped(&(start..end)) || state.has_pages_in(&(start..end));
        let stale: BTreeSet<_> = state.locks.keys().copied().filter(is_stale).collect();
        let changed = &stale ^ &state.stale_locks;
        state.stale_locks = stale;
        changed.into_iter().try_for_each(|(start, end)| self.remap_locks(&mut state, &(start..end)))
    }

    /// Makes the emulator's mappings agree with the locks, after one at `changed` has come or gone.
    fn remap_locks(&self, state: &mut State, changed: &Range<u64>) -> Outcome {
        let old = state.runs_over(changed);
        let start = old.last().map_or(changed.start, |run| run.start.min(changed.start));
        let end = old.first().map_or(changed.end, |run| run.end.max(changed.end));
        let locks = state.locks.range((start, 0)..(end, 0)).filter(|(lock, _)| !state.stale_locks.contains(lock));
        let locks = locks.map(|(&(start, end), _)| start..end);
        let mut new: Vec<Range<u64>> = Vec::new();
        // A lock on an allocation changes nothing, since kernels reach that already.
        for lock in locks.filter(|lock| lock.end <= end && !state.has_pages_in(lock)) {
            match new.last_mut() {
                Some(run) if lock.start < run.end => run.end = run.end.max(lock.end),
                _ => new.push(lock),
            }
        }
        let old: Vec<u64> = old.iter().map(|run| run.start).collect();
        for start in &old {
            state.locked_runs.remove(start);
        }
        state.locked_runs.extend(new.iter().map(|run| (run.start, run.end)));
        let mapping = |addresses: Range<u64>| Mapping {
            name: "registered host memory".into(),
            surroundings: addresses.start.saturating_sub(PAGE_BYTES)..addresses.end + PAGE_BYTES,
            writable: std::iter::once(0..addresses.end - addresses.start).collect(),
            // SAFETY: the host keeps memory that it has locked.
            words: Words::Shared(unsafe { pages::words(&addresses) }),
            addresses,
        };
        self.machine.remap(&old, new.into_iter().map(mapping).collect()).map_err(|_| Status::OUT_OF_RESOURCES)
    }

    /// The allocation or the locked memory that holds an address.
    pub fn block_at(&self, address: u64) -> Option<Block> {
        let state = self.state.lock().expect(UNPOISONED);
        let byte = address..address.checked_add(1)?;
        match state.allocation_near(&byte) {
            Some(found) => found.block.addresses.contains(&address).then(|| found.block.clone()),
            None => state.runs_over(&byte).pop().map(|addresses| Block { addresses, pool: None }),
        }
    }

    /// Whether the process surely has memory at an address that has nothing to do with the runtime.
    pub fn is_unregistered(&self, address: u64) -> bool {
        // A wave asks this in its turn, for whose end a thread that has the lock may be waiting.
        let Ok(state) = self.state.try_lock() else { return false };
        let near = address.saturating_sub(PAGE_BYTES)..address.saturating_add(PAGE_BYTES);
        let byte = address..address.saturating_add(1);
        !state.has_pages_in(&byte) && state.runs_over(&near).is_empty() && pages::is_mapped(&byte)
    }

    /// Reports a copy that runs out of an allocation. Any address far from all of them is taken to be the host's own.
    pub fn check_copy(&self, address: u64, bytes: u64) -> Outcome {
        require(address != 0)?;
        let state = self.state.lock().expect(UNPOISONED);
        if state.quarantine.iter().any(|pages| pages.surroundings.contains(&address)) {
            let cause = format_args!("use after free: a copy of {bytes} bytes in a buffer that was freed");
            report::error(FaultKind::UseAfterFree.name(), cause);
            return Err(Status::INVALID_ARGUMENT);
        }
        let Some(Allocation { block, name, .. }) = state.allocation_near(&(address..address.saturating_add(1))) else {
            return Ok(());
        };
        let offset = address.wrapping_sub(block.addresses.start);
        let size = block.addresses.end - block.addresses.start;
        if offset.saturating_add(bytes) <= size {
            return Ok(());
        }
        let offset = offset as i64;
        let cause =
            format!("out of bounds: a copy of {bytes} bytes at offset {offset} of {name}, which has {size} bytes");
        report::error(FaultKind::OutOfBounds.name(), cause);
        Err(Status::INVALID_ARGUMENT)
    }
}

#[test]
fn overlapping_locks_hold_their_memory_until_the_last_ends() {
    let machine = Arc::new(Machine::new(wavesmith_emulator::EmulatorOptions::default()));
    let memory = Memory::new(machine.clone(), false);
    let host: Vec<u8> = (0..100).collect();
    let base = host.as_ptr() as u64;
    let read = |offsets: Range<u64>| {
        let mut bytes = vec![0; offsets.clone().count()];
        machine.read(base + offsets.start, &mut bytes).ok().map(|()| bytes)
    };
    for (offset, bytes) in [(3, 20), (50, 10), (15, 40), (3, 20)] {
        memory.lock(base + offset, bytes).unwrap();
    }
    assert_eq!((read(3..60), read(2..4), read(59..61)), (Some((3..60).collect()), None, None));
    memory.unlock(base + 15).unwrap();
    memory.unlock(base + 3).unwrap();
    assert_eq!((read(22..23), read(23..24), read(50..51)), (Some(vec![22]), None, Some(vec![50])));
    memory.unlock(base + 3).unwrap();
    assert_eq!((read(3..4), memory.unlock(base + 3)), (None, Err(Status::INVALID_ARGUMENT)));
}
