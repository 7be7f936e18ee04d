//! The memory model: the waits and cache controls that give atomics and fences their order.
//!
//! This follows "Memory Model GFX6-GFX9" in LLVM's AMDGPUUsage. A work-group shares one L1 cache,
//! so only wider scopes bypass and invalidate it. LDS is ordered by waiting for it.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Access, AtomicOrdering, Symbol};
use wavesmith_isa::{Opcode, WaitCounts};

use super::Selector;
use super::memory::Path;
use crate::build::Parts;
use crate::mir::{Inst, Op};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Wave,
    WorkGroup,
    Agent,
}

const SCOPES: [(&str, Scope); 6] = [
    ("singlethread", Scope::Wave),
    ("wavefront", Scope::Wave),
    ("workgroup", Scope::WorkGroup),
    ("cluster", Scope::Agent),
    ("agent", Scope::Agent),
    ("", Scope::Agent),
];

/// How one instruction treats the caches.
#[derive(Clone, Copy, Default)]
pub struct Policy {
    pub bypasses_cache: bool,
    pub streams: bool,
    /// It may not be dropped, merged or moved.
    pub is_ordered: bool,
}

impl Selector<'_> {
    fn scope(&self, scope: Symbol) -> Result<Scope> {
        let text = self.module.text(scope);
        let name = text.strip_suffix("one-as").map_or(text, |name| name.trim_end_matches('-'));
        match SCOPES.iter().find(|row| row.0 == name) {
            Some(row) => Ok(row.1),
            None => self.unsupported(format!("the synchronisation scope \"{text}\"")),
        }
    }

    pub(super) fn policy(&self, access: Access, loads: bool, nontemporal: bool) -> Result<Policy> {
        let is_coherent =
            access.ordering >= Some(AtomicOrdering::Monotonic) && self.scope(access.scope)? == Scope::Agent;
        let streams = nontemporal && access.is_simple();
        Ok(Policy {
            bypasses_cache: streams || loads && (access.volatile || is_coherent),
            streams,
            is_ordered: !access.is_simple(),
        })
    }

    fn wait(&mut self, vector_memory: bool, lds: bool) {
        let count = |waits| if waits { 0 } else { u8::MAX };
        let counts = WaitCounts { vector_memory: count(vector_memory), lgkm: count(lds), ..WaitCounts::NONE };
        let wait = Inst::immediate(Opcode::SWaitcnt, counts.pack(self.build.target.generation()));
        self.build.push(Inst { op: Op::OrderingWait, ..wait });
    }

    fn wait_for_scope(&mut self, scope: Scope) {
        self.wait(scope == Scope::Agent, scope >= Scope::WorkGroup);
    }

    fn invalidate_cache(&mut self, scope: Scope) {
        if scope == Scope::Agent {
            self.build.emit(Opcode::BufferWbinvl1Vol, &[], &[]);
        }
    }

    pub(super) fn before_access(&mut self, access: Access, path: Path, stores: bool) -> Result<()> {
        let Some(ordering) = access.ordering.filter(|_| path != Path::Private) else { return Ok(()) };
        let scope = self.scope(access.scope)?;
        if ordering == AtomicOrdering::SeqCst || stores && ordering.releases() {
            self.wait_for_scope(if path == Path::Local { scope.min(Scope::WorkGroup) } else { scope });
        }
        Ok(())
    }

    pub(super) fn after_access(&mut self, access: Access, path: Path, loads: bool) -> Result<()> {
        match access.ordering {
            None if access.volatile && path != Path::Local => self.wait(true, false),
            Some(ordering) if loads && ordering.acquires() && path != Path::Private => {
                let scope = self.scope(access.scope)?;
                let scope = if path == Path::Local { scope.min(Scope::WorkGroup) } else { scope };
                self.wait_for_scope(scope);
                self.invalidate_cache(scope);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn fence(&mut self, ordering: AtomicOrdering, scope: Symbol) -> Result<Parts> {
        let scope = self.scope(scope)?;
        self.wait_for_scope(scope);
        if ordering.acquires() {
            self.invalidate_cache(scope);
        }
        Ok(Parts::new())
    }
}
