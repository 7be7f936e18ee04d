//! What orders the accesses of two waves: a barrier, or a release by one and an acquire by the other.
//!
//! A work-group counts steps, and each barrier or release begins a new one. An access has been released once its wave
//! has made a release, or any wave has after a later barrier. A wave has acquired once it has read atomically and then
//! made an acquire; a barrier passes either on to its whole group. Which word the two waves met at is not kept.
//!
//! AMD's device libraries get by with less, as the hardware allows: a full fence before the atomic read stands for the
//! acquire, and a write needs none, since no cache can make it stale.

use std::sync::RwLock;

use rustc_hash::FxHashMap;

use crate::UNPOISONED;

const MAX_WAVES: usize = 32;

/// When an access is made.
#[derive(Clone, Copy)]
pub struct Moment {
    pub step: u32,
    /// The step that began at the last barrier.
    barrier: u32,
}

pub struct GroupOrder {
    /// The group's index in the grid.
    pub index: u64,
    pub now: Moment,
    /// For each wave, the step that its last release began.
    released: [u32; MAX_WAVES],
    /// The step that the group's last release to other groups began.
    published: u32,
    /// The waves that have read atomically, as one bit for each.
    fetched: u32,
    acquired: u32,
    /// The waves that have made a device-wide release and an acquire at once.
    fenced: u32,
    /// The waves that may have synchronised in a way that their code does not show.
    excused: u32,
}

impl GroupOrder {
    pub fn new(index: u64) -> Self {
        let now = Moment { step: 1, barrier: 1 };
        Self { index, now, released: [0; MAX_WAVES], published: 0, fetched: 0, acquired: 0, fenced: 0, excused: 0 }
    }

    pub fn pass_barrier(&mut self) {
        self.now.step = self.now.step.saturating_add(1);
        self.now.barrier = self.now.step;
        for waves in [&mut self.fetched, &mut self.acquired, &mut self.fenced, &mut self.excused] {
            *waves = if *waves == 0 { 0 } else { u32::MAX };
        }
    }

    pub fn release(&mut self, wave: u32, is_device_wide: bool) {
        self.now.step = self.now.step.saturating_add(1);
        self.released[wave as usize] = self.now.step;
        if is_device_wide {
            self.published = self.now.step;
        }
    }

    pub fn fetch_atomically(&mut self, wave: u32) {
        self.fetched |= 1 << wave;
        self.acquired |= self.fenced & 1 << wave;
    }

    pub fn fence(&mut self, wave: u32) {
        self.fenced |= 1 << wave;
    }

    pub fn acquire(&mut self, wave: u32) {
        self.acquired |= self.fetched & 1 << wave;
    }

    pub fn excuse(&mut self, wave: u32) {
        self.excused |= 1 << wave;
    }
}

/// The steps below which a group's accesses have been released to other groups.
#[derive(Default)]
struct Published {
    of_all: u32,
    of_each: [u32; MAX_WAVES],
}

/// What each work-group of a launch has released, by its index.
#[derive(Default)]
pub struct Releases(RwLock<FxHashMap<u64, Published>>);

impl Releases {
    pub fn add(&self, order: &GroupOrder, wave: u32) {
        let mut groups = self.0.write().expect(UNPOISONED);
        let published = groups.entry(order.index).or_default();
        published.of_all = order.now.barrier;
        published.of_each[wave as usize] = order.now.step;
    }

    fn covers(&self, group: u64, wave: u32, step: u32) -> bool {
        let groups = self.0.read().expect(UNPOISONED);
        groups.get(&group).is_some_and(|published| step < published.of_all.max(published.of_each[wave as usize]))
    }
}

/// An access of one wave, which was made at `moment`. That is in the past for a load that is used only now.
pub struct View<'a> {
    pub order: &'a GroupOrder,
    pub releases: &'a Releases,
    pub wave: u32,
    pub moment: Moment,
    pub is_write: bool,
}

impl View<'_> {
    /// Whether another access is this wave's own, or is of its group with a barrier between the two.
    #[inline(always)]
    pub fn is_plainly_after(&self, group: u64, wave: u32, step: u32) -> bool {
        group == self.order.index && (wave == self.wave || step < self.moment.barrier)
    }

    pub fn is_ordered_with(&self, group: u64, wave: u32, step: u32) -> bool {
        let Self { order, releases, moment, .. } = *self;
        if self.is_plainly_after(group, wave, step) || order.excused >> self.wave & 1 != 0 {
            return true;
        }
        let is_own_group = group == order.index;
        // The other access may be the later one, if the group has synchronised since this one was made.
        let has_released = order.released[self.wave as usize] > moment.step;
        let may_be_later = if is_own_group {
            step > moment.step && (order.now.barrier > moment.step || has_released)
        } else {
            order.published > moment.step
        };
        let is_released =
            || if is_own_group { step < order.released[wave as usize] } else { releases.covers(group, wave, step) };
        let informed = if self.is_write { order.fetched } else { order.acquired };
        may_be_later || informed >> self.wave & 1 != 0 && is_released()
    }
}
