//! Finds the loads that see global memory as it was when their function was entered.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Properties;
use wavesmith_frontend::ir::{Block, Body, Declarations, GlobalId, Instruction, Op, address_space};

use super::alias::{AliasAnalysis, Footprint, Location};
use super::inst_set::InstSet;

/// The most kinds of store that [`KernelStores`] compares a load with.
const MAX_STORE_KINDS: usize = 16;

/// All that a kernel writes to global memory, if it does so only by plain stores and never synchronises.
pub(crate) struct KernelStores<'a> {
    aliases: AliasAnalysis<'a>,
    /// Each work-item has its own offsets, so these locations have none.
    written: Vec<Location>,
}

impl<'a> KernelStores<'a> {
    pub fn of(module: &'a Declarations, kernel: GlobalId, body: &Body) -> Option<Self> {
        let aliases = AliasAnalysis::new(module, kernel, body);
        let mut written: Vec<Location> = Vec::new();
        for inst in body.all_insts().filter(|&inst| may_change_global_memory(module, body, &body[inst])) {
            let (Op::Store(_), Footprint::At(location)) = (body[inst].op, aliases.writes(body, &body[inst])) else {
                return None;
            };
            let location = location.without_source_line(module);
            if !written.iter().any(|known| known.is_like(&location)) {
                written.push(location.at_any_offset());
            }
            if written.len() > MAX_STORE_KINDS {
                return None;
            }
        }
        Some(KernelStores { aliases, written })
    }

    /// Whether no store can reach what a load reads.
    pub fn miss(&self, body: &Body, load: &Instruction) -> bool {
        let read = self.aliases.reads(body, load);
        self.written.iter().all(|location| !self.aliases.may_touch(body, &read, location))
    }
}

/// The loads of a kernel that no path reaches after an instruction that may change global memory.
///
/// A fence within the work-group shows only what the group's other waves have written before a fence of their own. They
/// run this kernel too. So if no such fence can follow a write, none shows anything new.
pub(crate) fn unclobbered_loads(module: &Declarations, body: &Body) -> InstSet {
    let is_local_fence = |instruction: &Instruction| matches!(instruction.op, Op::Fence(_, scope) if ["workgroup", "wavefront", "singlethread"].iter().any(|name| module.text(scope).starts_with(name)));
    let is_write = |instruction: &Instruction| may_change_global_memory(module, body, instruction);
    let before_writes = before_any(body, |instruction| is_write(instruction) && !is_local_fence(instruction));
    let may_publish = |instruction: &Instruction| {
        matches!(instruction.op, Op::Fence(..) | Op::Call(_))
            || instruction.intrinsic().is_some_and(|intrinsic| intrinsic.has(Properties::BARRIER))
            || instruction
                .memory_access()
                .is_some_and(|(_, access)| access.ordering.is_some_and(|ordering| ordering.releases()))
    };
    let has_local_fence = body.all_insts().any(|inst| is_local_fence(&body[inst]));
    if has_local_fence && body.all_insts().any(|inst| may_publish(&body[inst]) && !before_writes.contains(inst)) {
        return before_any(body, is_write);
    }
    before_writes
}

/// The instructions that no path reaches after one that `is_write` picks. They include no such instruction.
fn before_any(body: &Body, is_write: impl Fn(&Instruction) -> bool) -> InstSet {
    // These instructions qualify unless a write can come before their block.
    let mut undecided = Vec::new();
    let mut blocks_after_write: Vec<Block> = Vec::new();
    for &block in &body.layout {
        for &inst in &body[block].insts {
            if is_write(&body[inst]) {
                blocks_after_write.extend(body.successors(block));
                break;
            }
            undecided.push(inst);
        }
    }
    let mut is_clobbered = SecondaryMap::<Block, bool>::new();
    while let Some(block) = blocks_after_write.pop() {
        if !is_clobbered[block] {
            is_clobbered[block] = true;
            blocks_after_write.extend(body.successors(block));
        }
    }
    let mut found = InstSet::default();
    for inst in undecided.into_iter().filter(|&inst| !is_clobbered[body[inst].parent]) {
        found.insert(inst);
    }
    found
}

/// Whether a later load of global memory may see something new. An acquire counts, since it makes other waves' writes
/// visible.
fn may_change_global_memory(module: &Declarations, body: &Body, instruction: &Instruction) -> bool {
    match (instruction.op, instruction.memory_access()) {
        (Op::Call(_) | Op::Fence(..) | Op::VaArg, _) => true,
        (Op::Intrinsic(intrinsic, _), _) => intrinsic.has(Properties::WRITES_MEMORY),
        (_, Some((_, access))) if access.ordering.is_some_and(|ordering| ordering.acquires()) => true,
        (Op::Load(_), _) | (_, None) => false,
        (_, Some((address, _))) => !matches!(
            module.address_space(body.value_type(module, address)),
            Some(address_space::LOCAL | address_space::PRIVATE)
        ),
    }
}
