//! The waits, write-backs and invalidations that give atomics, fences and volatile accesses their order. LLVM adds them
//! in `si-memory-legalizer`, and this follows the same "Memory Model" sections of AMDGPUUsage.
//!
//! A release writes back the caches that its scope does not share, and waits for earlier accesses. An acquire waits for
//! its own access, and then invalidates those caches. LDS has no cache, so waiting is enough to order it. Each wait is
//! an `Op::OrderingWait`, which `si-insert-waitcnts` drops if nothing is outstanding.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Access, AtomicOrdering, Instruction, Metadata, Symbol};
use wavesmith_isa::{CacheScope, Features, Flags, Opcode};

use super::Selector;
use super::cache_policy::{CachePolicy, SyncScope};
use super::memory::Segment;
use crate::builder::Parts;
use crate::mir::{Function, Inst, Marks, Op, Purpose, WaitMask};

/// Keeps all accesses on their side of the fences for LDS and of their barriers, if the function may synchronise through
/// global memory. Triton has one work-item release or acquire for all, with only such a barrier in between.
pub(super) fn widen_lds_fences(function: &mut Function) {
    let may_synchronise = |inst: &Inst| {
        let is_atomic = inst.flags().contains(Flags::ATOMIC) || inst.notes.marks.contains(Marks::ATOMIC);
        inst.op == Op::Call || is_atomic && inst.opcode().is_some_and(|opcode| opcode.format().is_vector_memory())
    };
    if !function.insts().any(|inst| inst.purpose == Purpose::OrdersLds) || !function.insts().any(may_synchronise) {
        return;
    }
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if inst.purpose == Purpose::OrdersLds {
            inst.purpose = Purpose::Ordered;
        }
    }
}

/// What an access does to memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AccessKind {
    Load,
    Store,
    ReadModifyWrite,
}

/// The marks for an acquire, a release or both. The lanes of one wave need neither.
fn ordering_marks(scope: SyncScope, acquires: bool, releases: bool) -> Marks {
    let mut marks = Marks::empty();
    if scope >= SyncScope::WorkGroup {
        marks.set(Marks::ACQUIRE, acquires);
        marks.set(Marks::RELEASE, releases);
        marks.set(Marks::DEVICE_WIDE, releases && scope >= SyncScope::Cluster);
    }
    marks
}

impl Selector<'_> {
    /// Reads a `syncscope`. A `one-as` scope orders only one address space, but is treated like the stronger plain one.
    fn sync_scope(&self, name: Symbol) -> Result<SyncScope> {
        let text = self.module.text(name);
        match text.strip_suffix("one-as").map_or(text, |name| name.trim_end_matches('-')) {
            "singlethread" | "wavefront" => Ok(SyncScope::Wave),
            "workgroup" => Ok(SyncScope::WorkGroup),
            "cluster" if self.has_feature(Features::CLUSTERS) => Ok(SyncScope::Cluster),
            "cluster" | "agent" => Ok(SyncScope::Agent),
            "" => Ok(SyncScope::System),
            _ => self.unsupported(format!("the synchronisation scope \"{text}\"")),
        }
    }

    /// The scope of an atomic access to a segment. Nothing outside the work-group can see its LDS.
    fn effective_scope(&self, access: Access, segment: Segment) -> Result<SyncScope> {
        let scope = self.sync_scope(access.scope)?;
        Ok(if segment == Segment::Lds { scope.min(SyncScope::WorkGroup) } else { scope })
    }

    /// The cache policy of a load, a store or an atomic instruction of the IR.
    pub(super) fn cache_policy(&self, instruction: &Instruction, access: Access) -> Result<CachePolicy> {
        let is_volatile = access.volatile && access.ordering.is_none();
        let scope = match access.ordering {
            _ if is_volatile => SyncScope::System,
            Some(ordering) if ordering >= AtomicOrdering::Monotonic => self.sync_scope(access.scope)?,
            _ => SyncScope::Wave,
        };
        let is_ordered = !access.is_simple();
        let is_nontemporal = !is_ordered && self.module.attachment(instruction.metadata, Symbol::NONTEMPORAL).is_some();
        Ok(CachePolicy { may_reach_lds: false, scope, is_nontemporal, is_volatile, is_ordered, intrinsic_bits: 0 })
    }

    /// Waits for the accesses that these bits of [`WaitMask`] name.
    fn wait_for(&mut self, mask: u16) {
        self.builder.push(Inst::marker(Op::OrderingWait, mask));
    }

    /// Waits for the earlier accesses that other waves of the scope could otherwise see out of order. The wait has the
    /// marks of the ordering that it is for.
    fn wait_for_scope(&mut self, scope: SyncScope, marks: Marks) {
        let mut mask = 0;
        if scope >= SyncScope::WorkGroup {
            mask |= WaitMask::LDS;
            // On GCN and CDNA, the waves that share an L1 cache see vector memory accesses in order.
            if self.builder.target.has_rdna_pipeline() || scope.spans_l1_caches(&self.builder.target) {
                mask |= WaitMask::VECTOR_LOADS | WaitMask::VECTOR_STORES;
            }
        }
        self.builder.push(Inst::marker(Op::OrderingWait, mask).with_marks(marks));
    }

    /// Emits a cache instruction for a scope, if the processor has that instruction.
    fn control_cache_if_present(&mut self, opcode: Opcode, scope: SyncScope) {
        if self.builder.has(opcode) {
            let mut inst = Inst::new(opcode, &[], &[]);
            CachePolicy { scope, ..CachePolicy::default() }.apply(&self.builder.target, &mut inst);
            self.builder.push(inst);
        }
    }

    fn write_back_caches(&mut self, scope: SyncScope) {
        if scope == SyncScope::System || (scope == SyncScope::Agent && self.has_feature(Features::SEVERAL_L2_CACHES)) {
            self.control_cache_if_present(Opcode::GlobalWb, scope);
            self.control_cache_if_present(Opcode::BufferWbl2, scope);
        }
    }

    /// Invalidates the caches that may be stale for a scope, the outermost first.
    fn invalidate_caches(&mut self, scope: SyncScope) {
        let rdna_scope = scope.rdna_cache_scope(&self.builder.target);
        if rdna_scope >= CacheScope::Device {
            self.control_cache_if_present(Opcode::BufferGl1Inv, scope);
        }
        if rdna_scope >= CacheScope::ShaderEngine {
            self.control_cache_if_present(Opcode::BufferGl0Inv, scope);
            self.control_cache_if_present(Opcode::GlobalInv, scope);
        }

        if scope == SyncScope::System {
            self.control_cache_if_present(Opcode::BufferInvl2, scope);
        }
        let l1_opcodes = [Opcode::BufferInv, Opcode::BufferWbinvl1Vol, Opcode::BufferWbinvl1];
        if scope.spans_l1_caches(&self.builder.target)
            && let Some(opcode) = l1_opcodes.into_iter().find(|&opcode| self.builder.has(opcode))
        {
            self.control_cache_if_present(opcode, scope);
        }
    }

    /// Emits what an access's ordering demands before it. No other work-item can see scratch, so that needs nothing.
    pub(super) fn order_before_access(&mut self, access: Access, segment: Segment, kind: AccessKind) -> Result<()> {
        let Some(ordering) = access.ordering.filter(|_| segment != Segment::Scratch) else { return Ok(()) };
        let scope = self.effective_scope(access, segment)?;
        let releases = kind != AccessKind::Load && ordering.releases();
        if releases {
            self.write_back_caches(scope);
        }
        if releases || ordering == AtomicOrdering::SeqCst {
            self.wait_for_scope(scope, ordering_marks(scope, false, releases));
        }
        Ok(())
    }

    /// Emits what an access's ordering, or its being volatile, demands after it.
    pub(super) fn order_after_access(&mut self, access: Access, segment: Segment, kind: AccessKind) -> Result<()> {
        let reads = kind != AccessKind::Store;
        match access.ordering {
            None if access.volatile && segment != Segment::Lds => {
                self.wait_for(if reads { WaitMask::VECTOR_LOADS } else { WaitMask::VECTOR_STORES });
            }
            Some(ordering) if reads && ordering.acquires() && segment != Segment::Scratch => {
                let scope = self.effective_scope(access, segment)?;
                self.wait_for_scope(scope, ordering_marks(scope, true, false));
                self.invalidate_caches(scope);
            }
            _ => {}
        }
        Ok(())
    }

    /// Waits for the instruction of a volatile intrinsic, so that no later access overtakes it.
    pub(super) fn wait_for_volatile_intrinsic(&mut self, inst: &Inst) {
        let counts_as_load = inst.flags().contains(Flags::LOAD) || inst.defs[0].reg().is_some();
        self.wait_for(if counts_as_load { WaitMask::VECTOR_LOADS } else { WaitMask::VECTOR_STORES });
    }

    /// Whether the `!mmra` tags of a fence name LDS as the only address space that it synchronises.
    pub(super) fn orders_only_lds(&self, fence: &Instruction) -> bool {
        let module = self.module;
        let Some(node) = module.attachment(fence.metadata, module.symbol("mmra")) else { return false };
        let space_of = |&tag: &Metadata| match *module.metadata_operands(tag) {
            [prefix, space] if module.metadata_string(prefix)? == "amdgpu-synchronize-as" => {
                module.metadata_string(space)
            }
            _ => None,
        };
        // The node is one tag, or a list of them.
        let mut spaces = module.metadata_operands(node).iter().chain([&node]).filter_map(space_of).peekable();
        spaces.peek().is_some() && spaces.all(|space| space == "local")
    }

    pub(super) fn select_fence(
        &mut self,
        fence: &Instruction,
        ordering: AtomicOrdering,
        scope: Symbol,
    ) -> Result<Parts> {
        let scope = self.sync_scope(scope)?;
        let marks = ordering_marks(scope, ordering.acquires(), ordering.releases());
        if self.orders_only_lds(fence) {
            let mask = if scope >= SyncScope::WorkGroup { WaitMask::LDS } else { 0 };
            let wait = Inst::marker(Op::OrderingWait, mask).with_purpose(Purpose::OrdersLds);
            return self.select_as(wait.with_marks(marks - Marks::DEVICE_WIDE));
        }
        self.builder.push(Inst::pseudo(Op::Fence, &[], &[]));
        if ordering.releases() {
            self.write_back_caches(scope);
        }
        self.wait_for_scope(scope, marks);
        if ordering.acquires() {
            self.invalidate_caches(scope);
        }
        Ok(Parts::new())
    }
}
