//! Drops the restores of `exec` and the tests of masks that allocation has shown to be needless.

use cranelift_entity::SecondaryMap;
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Format, Generation};

use crate::mir::{BlockId, Function, Inst, MaskOps, Op, Operand, Purpose};

pub fn remove_redundant(function: &mut Function) {
    let masks = function.masks();
    // Before gfx8, a scalar load that is outstanding spoils the flag that says whether VCC is zero.
    let trusts_vccz = function.target.generation() >= Generation::Gfx8;
    // Whether it does not matter which of its lanes are on when a block starts.
    let mut indifferent: SecondaryMap<BlockId, bool> = SecondaryMap::new();
    for (id, block) in function.blocks.iter_mut().rev() {
        let insts = &mut block.insts;
        let ignores = |inst: &Inst| ignores_exec(inst, &indifferent);
        if let [.., restore, last] = insts[..]
            && restore.is(masks.or)
            && restore.defs[0] == masks.exec.into()
            && ignores(&last)
        {
            insts.remove(insts.len() - 2);
        }
        indifferent[id] = insts.first().is_some_and(ignores);
        insts.dedup_by(|test, setter| repeats_condition(setter, test, masks));
        if trusts_vccz {
            branch_on_vcc(insts, masks);
        }
    }
}

/// Whether it does not matter which lanes are on before the instruction. `blocks` has those blocks at whose start it
/// does not.
fn ignores_exec(inst: &Inst, blocks: &SecondaryMap<BlockId, bool>) -> bool {
    inst.is(SEndpgm)
        || inst.purpose == Purpose::Rejoin
        || inst.is(SBranch) && inst.branch_target().is_some_and(|target| blocks[target])
}

/// Whether `test` only sets SCC to what `setter` has just set it to.
fn repeats_condition(setter: &Inst, test: &Inst, masks: &MaskOps) -> bool {
    let tests_result =
        (test.is(SCmpLgU32) || test.is(SCmpLgU64)) && test.uses[..2] == [setter.defs[0], Operand::integer(0)];
    tests_result
        && match setter.opcode() {
            Some(SAndB32 | SOrB32 | SXorB32 | SAndn2B32 | SLshrB32 | SBfeU32) => true,
            Some(SAndB64 | SOrB64 | SXorB64 | SAndn2B64 | SOrn2B64 | SNandB64 | SNorB64 | SXnorB64) => true,
            Some(opcode) if opcode == masks.or_not => true,
            Some(opcode) if opcode == masks.select => setter.uses[..2] == [Operand::integer(-1), Operand::integer(0)],
            _ => false,
        }
}

fn branch_on_vcc(insts: &mut Vec<Inst>, masks: &MaskOps) {
    let [ref before @ .., test, branch, _] = insts[..] else { return };
    let is_compare = |opcode: Opcode| opcode.format() == Format::Vopc;
    let writer = before
        .iter()
        .rev()
        .take(16)
        .find(|inst| inst.op == Op::InlineAssembly || inst.def_registers().any(|reg| reg.overlaps(masks.vcc)));
    if branch.is(SCbranchScc1)
        && test.is(masks.compare_not_equal)
        && test.uses[..2] == [masks.vcc.into(), Operand::integer(0)]
        && writer.and_then(Inst::opcode).is_some_and(is_compare)
    {
        let at = before.len();
        insts.splice(at..at + 2, [Inst { op: Op::Real(SCbranchVccnz), ..branch }]);
    }
}
