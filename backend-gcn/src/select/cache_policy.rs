//! The cache bits of a vector memory instruction, from its synchronisation scope and its hints.
//!
//! This follows the "Memory Model" sections of LLVM's AMDGPUUsage. An access must bypass each cache that the waves of
//! its scope do not all share. Each family of processors spells that differently.

use wavesmith_isa::{CacheScope, Features, Flags, Modifiers, Target};

use crate::mir::{Inst, Marks, Purpose};

// The bits of the cache-policy operand of buffer, image and LDS DMA intrinsics.
const INTRINSIC_GLC: u32 = 1 << 0;
const INTRINSIC_SLC: u32 = 1 << 1;
const INTRINSIC_SCC: u32 = 1 << 4;
/// On RDNA these bits are `glc`, `slc` and `dlc`, which gfx12 reads as a temporal hint.
const INTRINSIC_RDNA_BITS: u32 = 0b111;
/// On gfx12 the two bits from here on are a [`CacheScope`].
const INTRINSIC_SCOPE_SHIFT: u32 = 3;
const INTRINSIC_VOLATILE: u32 = 1 << 31;

/// The waves with which an atomic operation or a fence synchronises.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SyncScope {
    #[default]
    Wave,
    WorkGroup,
    /// Only with `Features::CLUSTERS`.
    Cluster,
    Agent,
    System,
}

impl SyncScope {
    /// Whether the scope's waves may be on different compute units, and so have different L1 caches. This is the rule
    /// for GCN and CDNA, where a work-group stays on one unless it runs in threadgroup split mode.
    pub fn spans_l1_caches(self, target: &Target) -> bool {
        self >= if target.splits_work_groups { SyncScope::WorkGroup } else { SyncScope::Agent }
    }

    /// The level of RDNA's caches at which the scope's waves meet. In WGP mode a work-group spans two compute units.
    pub fn rdna_cache_scope(self, target: &Target) -> CacheScope {
        match self {
            SyncScope::WorkGroup if target.processor.is_wgp_mode() => CacheScope::ShaderEngine,
            SyncScope::Wave | SyncScope::WorkGroup => CacheScope::ComputeUnit,
            SyncScope::Cluster => CacheScope::ShaderEngine,
            SyncScope::Agent => CacheScope::Device,
            SyncScope::System => CacheScope::System,
        }
    }
}

/// How one memory instruction treats the caches. The default is that of a plain access.
#[derive(Clone, Copy, Default)]
pub(super) struct CachePolicy {
    /// The scope within which the access must be coherent.
    pub scope: SyncScope,
    pub is_nontemporal: bool,
    /// Whether the access is volatile and not atomic.
    pub is_volatile: bool,
    /// Whether the access is volatile or atomic, and so may not be dropped, merged or moved.
    pub is_ordered: bool,
    pub may_reach_lds: bool,
    /// An intrinsic's cache-policy operand, whose bits are set besides those that the other fields imply.
    pub intrinsic_bits: u32,
}

impl CachePolicy {
    /// The policy that an intrinsic's cache-policy operand asks for.
    pub fn of_intrinsic(bits: u32) -> CachePolicy {
        let is_volatile = bits & INTRINSIC_VOLATILE != 0;
        let scope = if is_volatile { SyncScope::System } else { SyncScope::Wave };
        CachePolicy { scope, is_volatile, is_ordered: is_volatile, intrinsic_bits: bits, ..CachePolicy::default() }
    }

    pub fn is_volatile_intrinsic(self) -> bool {
        self.asks_for(INTRINSIC_VOLATILE)
    }

    fn asks_for(self, bit: u32) -> bool {
        self.intrinsic_bits & bit != 0
    }

    /// Sets the instruction's cache bits, and marks it if it is ordered. An atomic must already have its def.
    pub fn apply(self, target: &Target, inst: &mut Inst) {
        if self.is_ordered {
            inst.purpose = Purpose::Ordered;
            // A volatile access of LDS mostly relies on lanes running in step, and races if they are in two waves.
            if !(self.is_volatile && self.may_reach_lds) {
                inst.notes.marks |= Marks::ATOMIC;
            }
        }
        if !inst.opcode().is_some_and(|opcode| opcode.format().is_vector_memory()) {
            return;
        }
        let flags = inst.flags();
        if target.has(Features::TEMPORAL_HINTS) {
            self.set_hint_and_scope(target, flags, &mut inst.modifiers);
        } else if target.has(Features::CACHE_BIT_DLC) {
            self.set_rdna_bits(target, flags, &mut inst.modifiers);
        } else {
            self.set_gcn_bits(target, flags, &mut inst.modifiers);
        }
        // An atomic's `glc` says whether it returns the old value, and it has no `dlc`.
        if flags.contains(Flags::ATOMIC) {
            inst.modifiers.glc = inst.defs[0].reg().is_some();
            inst.modifiers.dlc = false;
        }
    }

    fn set_gcn_bits(self, target: &Target, flags: Flags, modifiers: &mut Modifiers) {
        modifiers.glc = self.asks_for(INTRINSIC_GLC);
        modifiers.slc = self.asks_for(INTRINSIC_SLC) || self.is_nontemporal;
        modifiers.scc = self.asks_for(INTRINSIC_SCC) && target.has(Features::CACHE_BIT_SCC);
        if !target.has(Features::CACHE_SCOPES) {
            let must_bypass_l1 = flags.contains(Flags::LOAD) && self.scope.spans_l1_caches(target);
            modifiers.glc |= must_bypass_l1 || self.is_nontemporal;
        } else if flags.contains(Flags::ATOMIC) {
            // An atomic's `glc` asks for the old value, so only `scc` is left to tell the system's scope from the
            // agent's.
            modifiers.scc |= self.scope == SyncScope::System;
        } else {
            // From gfx942 on, `glc` and `scc` are called `sc0` and `sc1`, and are the two bits of the scope's number.
            modifiers.glc |= matches!(self.scope, SyncScope::WorkGroup | SyncScope::System);
            modifiers.scc |= self.scope >= SyncScope::Agent;
        }
    }

    /// Sets the bits for gfx10 and gfx11.
    fn set_rdna_bits(self, target: &Target, flags: Flags, modifiers: &mut Modifiers) {
        let (scope, is_load) = (self.scope.rdna_cache_scope(target), flags.contains(Flags::LOAD));
        modifiers.set_temporal_hint((self.intrinsic_bits & INTRINSIC_RDNA_BITS) as u8);
        modifiers.glc |= if is_load { scope > CacheScope::ComputeUnit } else { self.is_nontemporal };
        modifiers.slc |= self.is_nontemporal;
        modifiers.dlc |= if target.has(Features::DLC_BYPASSES_L1) {
            is_load && scope >= CacheScope::Device
        } else {
            self.is_volatile || self.is_nontemporal
        };
    }

    /// Sets the fields for gfx12, where `glc`, `slc` and `dlc` are the bits of the temporal hint, from the lowest.
    fn set_hint_and_scope(self, target: &Target, flags: Flags, modifiers: &mut Modifiers) {
        modifiers.set_temporal_hint((self.intrinsic_bits & INTRINSIC_RDNA_BITS) as u8);
        modifiers.glc |= self.is_nontemporal;
        // The hint with all three bits set is reserved for loads.
        if flags.contains(Flags::LOAD) && modifiers.glc && modifiers.slc {
            modifiers.dlc = false;
        }
        let asked_scope = CacheScope::ALL[(self.intrinsic_bits >> INTRINSIC_SCOPE_SHIFT) as usize & 0b11];
        modifiers.scope = self.scope.rdna_cache_scope(target).max(asked_scope);
    }
}
