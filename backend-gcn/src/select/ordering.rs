//! The memory model: the waits and cache controls that give atomics and fences their order.
//!
//! This follows the "Memory Model" sections of LLVM's AMDGPUUsage. A work-group shares one L1 cache, so only wider
//! scopes bypass and invalidate it. From gfx90a on, the L2 cache is not coherent by itself either. LDS is ordered by
//! waiting for it. On RDNA, and in threadgroup split mode, the waves of a work-group may be on several compute units,
//! each with its own first cache.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Access, AtomicOrdering, Symbol};
use wavesmith_isa::{CacheScope, Features, Flags, Generation, Modifiers, Opcode, Target};

use super::Selector;
use super::memory::Path;
use crate::builder::Parts;
use crate::mir::{Inst, Op, Purpose, WaitMask};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    #[default]
    Wave,
    WorkGroup,
    Agent,
    System,
}

impl Scope {
    /// The narrowest scope whose waves may have different first caches, before RDNA.
    fn beyond_first_cache(target: &Target) -> Scope {
        if target.splits_work_groups { Scope::WorkGroup } else { Scope::Agent }
    }

    /// How far RDNA's caches must agree.
    fn among_caches(self, target: &Target) -> CacheScope {
        match self {
            Scope::WorkGroup if target.processor.is_wgp_mode() => CacheScope::ShaderEngine,
            Scope::Wave | Scope::WorkGroup => CacheScope::ComputeUnit,
            Scope::Agent => CacheScope::Device,
            Scope::System => CacheScope::System,
        }
    }
}

const SCOPES: [(&str, Scope); 6] = [
    ("singlethread", Scope::Wave),
    ("wavefront", Scope::Wave),
    ("workgroup", Scope::WorkGroup),
    ("cluster", Scope::Agent),
    ("agent", Scope::Agent),
    ("", Scope::System),
];

const VECTOR_MEMORY: u16 = WaitMask::VECTOR_LOADS | WaitMask::VECTOR_STORES;

/// How one instruction treats the caches.
#[derive(Clone, Copy, Default)]
pub struct Policy {
    scope: Scope,
    streams: bool,
    is_volatile: bool,
    /// It may not be dropped, merged or moved.
    pub is_ordered: bool,
    /// The bits that an intrinsic asks for by itself.
    requested: u32,
}

impl Policy {
    /// From the last argument of a buffer, image or LDS intrinsic.
    pub fn requested(bits: u32) -> Policy {
        let is_ordered = bits >> 31 == 1;
        Policy {
            scope: if is_ordered { Scope::System } else { Scope::Wave },
            streams: false,
            is_volatile: is_ordered,
            is_ordered,
            requested: bits,
        }
    }

    pub fn apply(self, target: &Target, inst: &mut Inst) {
        let flags = inst.flags();
        if self.is_ordered {
            inst.purpose = Purpose::Ordered;
        }
        if !inst.opcode().is_some_and(|opcode| opcode.format().is_vector_memory()) {
            return;
        }
        if target.has(Features::WAVE_MODES) {
            let returns = flags.contains(Flags::ATOMIC).then(|| inst.defs[0].reg().is_some());
            self.apply_on_rdna(target, flags.contains(Flags::LOAD), &mut inst.modifiers);
            if let Some(returns) = returns {
                (inst.modifiers.glc, inst.modifiers.dlc) = (returns, false);
            }
            return;
        }
        let (first, third) = match (target.has(Features::CACHE_SCOPES), flags.contains(Flags::ATOMIC)) {
            (true, true) => (false, self.scope == Scope::System),
            (true, false) => (matches!(self.scope, Scope::WorkGroup | Scope::System), self.scope >= Scope::Agent),
            (false, _) => {
                (self.streams || flags.contains(Flags::LOAD) && self.scope >= Scope::beyond_first_cache(target), false)
            }
        };
        // The first bit of an atomic says whether it returns.
        inst.modifiers.glc = match flags.contains(Flags::ATOMIC) {
            true => inst.defs[0].reg().is_some(),
            false => first || self.requested & 1 != 0,
        };
        inst.modifiers.slc = self.streams || self.requested & 2 != 0;
        inst.modifiers.scc = third || self.requested & 16 != 0 && target.has(Features::CACHE_BIT_SCC);
    }

    fn apply_on_rdna(self, target: &Target, loads: bool, modifiers: &mut Modifiers) {
        let scope = self.scope.among_caches(target);
        modifiers.set_temporal_hint(self.requested as u8 & 7);
        if target.has(Features::TEMPORAL_HINTS) {
            modifiers.glc |= self.streams;
            modifiers.dlc &= !(loads && modifiers.glc && modifiers.slc);
            modifiers.scope = scope.max(CacheScope::ALL[self.requested as usize >> 3 & 3]);
            return;
        }
        modifiers.glc |= if loads { scope > CacheScope::ComputeUnit } else { self.streams };
        modifiers.slc |= self.streams;
        // On gfx10 this bit bypasses the second cache; on gfx11 it keeps the data out of the last.
        modifiers.dlc |= match target.generation() {
            Generation::Gfx10 => loads && scope >= CacheScope::Device,
            _ => self.is_volatile || self.streams,
        };
    }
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

    pub(super) fn policy(&self, access: Access, nontemporal: bool) -> Result<Policy> {
        let scope = match access.ordering {
            None if access.volatile => Scope::System,
            Some(ordering) if ordering >= AtomicOrdering::Monotonic => self.scope(access.scope)?,
            _ => Scope::Wave,
        };
        Ok(Policy {
            scope,
            streams: nontemporal && access.is_simple(),
            is_volatile: access.volatile && access.ordering.is_none(),
            is_ordered: !access.is_simple(),
            requested: 0,
        })
    }

    fn wait(&mut self, accesses: u16) {
        let mut wait = Inst::pseudo(Op::OrderingWait, &[], &[]);
        wait.modifiers.immediate = accesses;
        self.build.push(wait);
    }

    /// Waits for LDS, and for those accesses to vector memory that could be seen out of order in the scope.
    fn wait_for_scope(&mut self, scope: Scope) {
        let target = &self.build.target;
        let first_unordered =
            if target.has(Features::WAVE_MODES) { Scope::WorkGroup } else { Scope::beyond_first_cache(target) };
        let from = |first, accesses| if scope >= first { accesses } else { 0 };
        self.wait(from(first_unordered, VECTOR_MEMORY) | from(Scope::WorkGroup, WaitMask::LDS));
    }

    fn control_cache(&mut self, opcode: Opcode, scope: Scope) {
        let mut inst = Inst::new(opcode, &[], &[]);
        Policy { scope, ..Policy::default() }.apply(&self.build.target, &mut inst);
        self.build.push(inst);
    }

    fn write_back_cache(&mut self, scope: Scope) {
        if scope == Scope::System && self.build.has(Opcode::GlobalWb) {
            self.control_cache(Opcode::GlobalWb, scope);
        }
        let first_with_own_cache =
            if self.build.target.has(Features::CACHE_SCOPES) { Scope::Agent } else { Scope::System };
        if scope >= first_with_own_cache && self.build.has(Opcode::BufferWbl2) {
            self.control_cache(Opcode::BufferWbl2, scope);
        }
    }

    fn invalidate_cache(&mut self, scope: Scope) {
        let rdna = [
            (Opcode::BufferGl1Inv, CacheScope::Device),
            (Opcode::BufferGl0Inv, CacheScope::ShaderEngine),
            (Opcode::GlobalInv, CacheScope::ShaderEngine),
        ];
        for (opcode, first) in rdna {
            if self.build.has(opcode) && scope.among_caches(&self.build.target) >= first {
                self.control_cache(opcode, scope);
            }
        }
        if scope == Scope::System && self.build.has(Opcode::BufferInvl2) {
            self.control_cache(Opcode::BufferInvl2, scope);
        }
        let mut choices = [Opcode::BufferInv, Opcode::BufferWbinvl1Vol, Opcode::BufferWbinvl1].into_iter();
        let is_stale = scope >= Scope::beyond_first_cache(&self.build.target);
        if let Some(opcode) = choices.find(|&opcode| is_stale && self.build.has(opcode)) {
            self.control_cache(opcode, scope);
        }
    }

    pub(super) fn before_access(&mut self, access: Access, path: Path, stores: bool) -> Result<()> {
        let Some(ordering) = access.ordering.filter(|_| path != Path::Private) else { return Ok(()) };
        let scope = self.scope(access.scope)?;
        let scope = if path == Path::Local { scope.min(Scope::WorkGroup) } else { scope };
        if stores && ordering.releases() {
            self.write_back_cache(scope);
        }
        if ordering == AtomicOrdering::SeqCst || stores && ordering.releases() {
            self.wait_for_scope(scope);
        }
        Ok(())
    }

    pub(super) fn after_access(&mut self, access: Access, path: Path, loads: bool) -> Result<()> {
        match access.ordering {
            None if access.volatile && path != Path::Local => {
                self.wait(if loads { WaitMask::VECTOR_LOADS } else { WaitMask::VECTOR_STORES })
            }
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

    /// A later access may not overtake it.
    pub(super) fn after_volatile_intrinsic(&mut self, policy: Policy, inst: &Inst) {
        if policy.is_volatile && policy.requested != 0 {
            let loads = inst.flags().contains(Flags::LOAD) || inst.defs[0].reg().is_some();
            self.wait(if loads { WaitMask::VECTOR_LOADS } else { WaitMask::VECTOR_STORES });
        }
    }

    pub(super) fn fence(&mut self, ordering: AtomicOrdering, scope: Symbol) -> Result<Parts> {
        let scope = self.scope(scope)?;
        self.build.push(Inst::pseudo(Op::Boundary, &[], &[]));
        if ordering.releases() {
            self.write_back_cache(scope);
        }
        self.wait_for_scope(scope);
        if ordering.acquires() {
            self.invalidate_cache(scope);
        }
        Ok(Parts::new())
    }
}
