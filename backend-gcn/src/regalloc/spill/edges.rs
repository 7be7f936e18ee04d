//! Adds the stores and reloads that turn the residents at the end of each block into those of its successors.

use super::plan::{Plan, find};
use crate::mir::{Cfg, Function, Inst};

pub fn connect_blocks(function: &Function, plan: &mut Plan) {
    let cfg = Cfg::of_bank(plan.bank);
    for (id, block) in function.blocks.iter() {
        let (successors, exit) = (block.successors(cfg), plan.exit(id));
        let waiting = block.waiting_successor().filter(|_| cfg == Cfg::Lane);
        for (branch, &successor) in successors.iter().enumerate() {
            let entry = plan.entry(successor);
            let expects_slot =
                |unit: u32| plan.is_live_in(unit, successor) && find(&entry, unit).is_none_or(|own| !own.is_dirty);
            let stored = exit.iter().filter(|resident| resident.is_dirty && expects_slot(resident.unit));
            let mut insts: Vec<Inst> = stored.map(|resident| plan.store(resident.unit)).collect();
            let store_count = insts.len();
            let missing =
                entry.iter().filter(|own| find(&exit, own.unit).is_none() && !plan.is_undefined_after(own.unit, id));
            insts.extend(missing.map(|resident| plan.reload(resident.unit)));
            if insts.is_empty() {
                continue;
            }

            // A store does no harm on the block's other edge, but a reload there could find no register free.
            let only_stores = insts.len() == store_count;
            let is_hot = successor <= id || function.blocks[successor].loop_depth >= block.loop_depth;
            if successors.len() == 1 || only_stores && (is_hot || waiting == Some(successor)) {
                plan.edits.insert(id, block.insertion_range(plan.bank).end, insts);
            } else {
                assert_ne!(waiting, Some(successor), "lanes that wait for a block can reload nothing on the way");
                // Undefined values must not take registers until the stores have freed some.
                let undefined = entry.iter().filter(|own| plan.is_undefined_after(own.unit, id));
                insts.extend(undefined.map(|own| Inst::undefine(plan.register(own.unit))));
                plan.edits.insert_on_edge(id, branch, insts);
            }
        }
    }
}
