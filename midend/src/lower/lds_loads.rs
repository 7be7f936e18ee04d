//! `group-lds-loads`: finds which accesses to LDS cannot touch what a load into LDS writes, so that they need not wait
//! for it.
//!
//! Loads into one variable with the same alias scopes form a group. This runs while the variables still have names.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::{Inst, Instruction, Op};

use crate::analysis::{AliasAnalysis, Footprint, Location};
use crate::context::FunctionContext;

fn is_synchronous_load_into_lds(instruction: &Instruction) -> bool {
    matches!(
        instruction.intrinsic(),
        Some(
            AmdgcnGlobalLoadLds
                | AmdgcnLoadToLds
                | AmdgcnRawBufferLoadLds
                | AmdgcnRawPtrBufferLoadLds
                | AmdgcnStructBufferLoadLds
                | AmdgcnStructPtrBufferLoadLds
        )
    )
}

/// Returns the `MemoryClass::lds_groups` of each instruction.
pub(crate) fn run(ctx: &FunctionContext<'_>) -> SecondaryMap<Inst, u8> {
    let (module, body) = (ctx.module, &*ctx.body);
    let mut masks = SecondaryMap::new();
    let loads: Vec<Inst> = body.all_insts().filter(|&inst| is_synchronous_load_into_lds(&body[inst])).collect();
    if loads.is_empty() {
        return masks;
    }
    let aliases = AliasAnalysis::new(module, ctx.function, body);
    let mut groups: Vec<Location> = Vec::new();
    for &load in &loads {
        // A load of an earlier iteration may still be in flight, so no offset says anything.
        let Footprint::At(written) = aliases.footprint_at(body, &body[load], body[load].operands[1], None) else {
            unreachable!("a pointer has a location")
        };
        let is_its_group = |group: &Location| {
            group.address.object == written.address.object && group.has_aliasing_metadata_of(module, &written)
        };
        let number = groups.iter().position(is_its_group).unwrap_or(groups.len());
        if number < u8::BITS as usize {
            masks[load] = 1 << number;
            groups.extend((number == groups.len()).then_some(written));
        }
    }
    let mut useful_groups = 0;
    for inst in body.all_insts() {
        let footprint = match body[inst].op {
            Op::Load(_) => aliases.reads(body, &body[inst]),
            Op::Store(_) => aliases.writes(body, &body[inst]),
            Op::Intrinsic(AmdgcnDsReadTr16B64 | AmdgcnDsReadTr8B64 | AmdgcnDsReadTr6B96 | AmdgcnDsReadTr4B64, _) => {
                aliases.footprint_at(body, &body[inst], body[inst].operands[0], None)
            }
            _ => continue,
        };
        if !matches!(&footprint, Footprint::At(location) if location.may_be_in_lds()) {
            continue;
        }
        for (number, group) in groups.iter().enumerate() {
            masks[inst] |= u8::from(!aliases.may_touch(body, &footprint, group)) << number;
        }
        useful_groups |= masks[inst];
    }
    for load in loads {
        masks[load] &= useful_groups;
    }
    masks
}
