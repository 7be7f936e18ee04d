//! Removes scalar instructions that turn out to be needless once copies are coalesced and lowered.
//!
//! It needs physical registers, and every block to end in an explicit branch. It removes three things:
//!
//! - a restore of `exec` that the end of the program or an outer restore follows at once;
//! - a comparison with zero that only repeats the SCC which the instruction before it set;
//! - a comparison of VCC with zero before a branch, which can test `vccz` instead.

use cranelift_entity::SecondaryMap;
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Format, Hazards};

use crate::mir::{BlockId, Function, Inst, MaskOps, Op, Operand, Purpose};

/// How many instructions before a branch are searched for the one that wrote VCC.
const VCC_SEARCH_WINDOW: usize = 16;

pub fn remove_redundant(function: &mut Function) {
    let masks = function.masks();
    let is_vccz_reliable = !function.target.has_hazard(Hazards::SMEM_CORRUPTS_VCCZ);
    // Going backwards, this is known for the target of each forward branch.
    let mut is_exec_dead_at_start: SecondaryMap<BlockId, bool> = SecondaryMap::new();
    for (id, block) in function.blocks.iter_mut().rev() {
        let insts = &mut block.insts;
        let is_exec_dead = |inst: &Inst| is_exec_dead_before(inst, &is_exec_dead_at_start);
        if let [.., restore, last] = insts[..]
            && restore.is(masks.or)
            && restore.defs[0] == masks.exec.into()
            && is_exec_dead(&last)
        {
            insts.remove(insts.len() - 2);
        }
        is_exec_dead_at_start[id] = insts.first().is_some_and(is_exec_dead);
        insts.dedup_by(|compare, previous| repeats_scc(previous, compare, masks));
        if is_vccz_reliable {
            branch_on_vccz(insts, masks);
        }
    }
}

/// Whether it does not matter which lanes are on before the instruction.
fn is_exec_dead_before(inst: &Inst, is_exec_dead_at_start: &SecondaryMap<BlockId, bool>) -> bool {
    inst.is(SEndpgm)
        || inst.purpose == Purpose::Rejoin
        || inst.is(SBranch) && inst.branch_target().is_some_and(|target| is_exec_dead_at_start[target])
}

/// Whether `compare` tests the result of `previous` against zero, which leaves SCC as `previous` left it.
fn repeats_scc(previous: &Inst, compare: &Inst, masks: &MaskOps) -> bool {
    let zero = Operand::integer(0);
    if !(compare.is(SCmpLgU32) || compare.is(SCmpLgU64)) || compare.uses[..2] != [previous.defs[0], zero] {
        return false;
    }
    match previous.opcode() {
        // These set SCC to whether their result is not zero.
        Some(SAndB32 | SOrB32 | SXorB32 | SAndn2B32 | SLshrB32 | SBfeU32) => true,
        Some(SAndB64 | SOrB64 | SXorB64 | SAndn2B64 | SOrn2B64 | SNandB64 | SNorB64 | SXnorB64) => true,
        Some(opcode) if opcode == masks.or_not => true,
        // This makes a lane mask from SCC, which it leaves alone.
        Some(opcode) if opcode == masks.select => previous.uses[..2] == [Operand::integer(-1), zero],
        _ => false,
    }
}

/// Replaces `s_cmp_lg vcc, 0` and `s_cbranch_scc1` at the end of a block with `s_cbranch_vccnz`. VCC must come from a
/// vector compare, since not every other write of it updates `vccz`.
fn branch_on_vccz(insts: &mut Vec<Inst>, masks: &MaskOps) {
    let [ref earlier @ .., compare, branch, _jump] = insts[..] else { return };
    let tests_vcc = compare.is(masks.compare_not_equal) && compare.uses[..2] == [masks.vcc.into(), Operand::integer(0)];
    if !branch.is(SCbranchScc1) || !tests_vcc {
        return;
    }
    let may_write_vcc =
        |inst: &&Inst| inst.op == Op::InlineAssembly || inst.def_registers().any(|reg| reg.overlaps(masks.vcc));
    let writer = earlier.iter().rev().take(VCC_SEARCH_WINDOW).find(may_write_vcc);
    if writer.and_then(Inst::opcode).map(Opcode::format) == Some(Format::Vopc) {
        let index = earlier.len();
        insts.splice(index..index + 2, [Inst { op: Op::Real(SCbranchVccnz), ..branch }]);
    }
}
