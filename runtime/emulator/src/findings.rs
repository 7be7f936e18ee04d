//! Collects the reports of a launch, each place once.
//!
//! Of the work-groups that have the same fault, the lowest is named, so the reports do not depend on the threads.

use std::collections::hash_map::Entry;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, RwLock};

use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_loader::{Fault, FaultKind, Severity};

use crate::UNPOISONED;
use crate::global_races::Conflict;

/// The address of an instruction, and a kind of fault.
pub type Site = (u64, FaultKind);

/// What one work-group has found, which spares it the launch's locks.
pub struct GroupFindings {
    /// The group's index in the grid.
    index: u64,
    /// The gravest severity that each site has had by default.
    sites: FxHashMap<Site, Severity>,
    pub has_error: bool,
    /// The latest conflict of each load whose result has been poisoned, by the load's address.
    pub racing_loads: FxHashMap<u64, Conflict>,
}

impl GroupFindings {
    pub fn new(index: u64) -> Self {
        Self { index, sites: FxHashMap::default(), has_error: false, racing_loads: FxHashMap::default() }
    }

    pub fn has_seen(&self, site: Site, severity: Severity) -> bool {
        self.sites.get(&site).is_some_and(|&seen| seen >= severity)
    }

    /// Notes a fault, and says whether the group has had none as grave at its site.
    pub fn note(&mut self, site: Site, severity: Severity) -> bool {
        let is_new = !self.has_seen(site, severity);
        if is_new {
            self.sites.insert(site, severity);
        }
        is_new
    }
}

/// The work-group of a report, and how many that group had made before.
type Rank = (u64, usize);

#[derive(Default)]
struct Reports {
    /// The lowest group that has met each site, and whether its report was kept.
    sites: FxHashMap<(Site, Severity), (u64, bool)>,
    places: FxHashMap<String, (Rank, Fault)>,
}

pub struct Findings {
    reports: Mutex<Reports>,
    /// The first work-group that could not go on. What later ones have found depends on the threads.
    last_group: AtomicU64,
    /// The loads of new allocations whose poison has led to a report. They give no more.
    explained_loads: RwLock<FxHashSet<u64>>,
}

impl Default for Findings {
    fn default() -> Self {
        Self { reports: Mutex::default(), last_group: AtomicU64::new(u64::MAX), explained_loads: RwLock::default() }
    }
}

impl Findings {
    /// Adds a fault. `describe` makes its report, or gives `None` if that is suppressed. `notify` gets the first report
    /// of each place.
    pub fn add(
        &self,
        site: Site,
        severity: Severity,
        group: &mut GroupFindings,
        describe: impl FnOnce() -> Option<Fault>,
        notify: impl FnOnce(&Fault),
    ) {
        let Reports { sites, places } = &mut *self.reports.lock().expect(UNPOISONED);
        let (lowest, is_kept) = sites.entry((site, severity)).or_insert((u64::MAX, false));
        if group.index < *lowest {
            let report = describe();
            (*lowest, *is_kept) = (group.index, report.is_some());
            let rank = (group.index, group.sites.len());
            match report.map(|report| (places.entry(report.place()), report)) {
                Some((Entry::Vacant(place), report)) => notify(&place.insert((rank, report)).1),
                Some((Entry::Occupied(mut place), report)) if rank < place.get().0 => *place.get_mut() = (rank, report),
                _ => {}
            }
        }
        group.has_error |= *is_kept && severity == Severity::Error;
    }

    pub fn stop_after(&self, group: u64) {
        self.last_group.fetch_min(group, Relaxed);
    }

    pub fn explain_load(&self, instruction: u64) {
        self.explained_loads.write().expect(UNPOISONED).insert(instruction);
    }

    pub fn is_explained(&self, instruction: u64) -> bool {
        self.explained_loads.read().expect(UNPOISONED).contains(&instruction)
    }

    pub fn into_reports(self) -> Vec<Fault> {
        let last_group = self.last_group.into_inner();
        let places = self.reports.into_inner().expect(UNPOISONED).places;
        let mut ranked: Vec<_> = places.into_values().filter(|(rank, _)| rank.0 <= last_group).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, report)| report).collect()
    }
}
