//! What the steps share that move instructions to earlier blocks.

use cranelift_entity::EntityRef;
use wavesmith_isa::Flags;

use crate::mir::{BlockId, Function, Inst, Op, Purpose, Reg};

/// Whether an instruction only computes on its explicit operands.
pub fn is_arithmetic(function: &Function, inst: &Inst) -> bool {
    let Some(opcode) = inst.opcode() else { return matches!(inst.op, Op::Copy | Op::Undefine | Op::Address) };
    (opcode.format().is_vector_alu() || opcode.format().is_scalar_alu())
        && !opcode.has(Flags::READS_VCC | Flags::READS_M0)
        && !function.reaches_inactive_lanes(inst)
}

/// Whether an instruction has no effect that ties it to its place, and no register but ordinary SSA values.
pub fn may_leave_block(function: &Function, inst: &Inst) -> bool {
    let is_ordinary = |reg: Reg| reg.is_virtual() && !function.registers.is_whole_wave(reg.first);
    !inst.is_scheduling_boundary() && inst.def_registers().chain(inst.use_registers()).all(is_ordinary)
}

/// Where a register unit is defined.
#[derive(Clone, Copy, Default)]
pub struct Site {
    /// The first block at the end of whose body the value exists.
    pub block: usize,
    /// The index of its instruction, unless it is a phi or has been hoisted.
    pub index: Option<usize>,
}

pub fn definition_sites(function: &Function) -> Vec<Site> {
    let mut sites = vec![Site::default(); function.registers.unit_count()];
    for (id, block) in function.blocks.iter() {
        for unit in block.phis.iter().flat_map(|phi| phi.result.units()) {
            sites[unit as usize] = Site { block: id.index(), index: None };
        }
        let body_end = block.body_end();
        for (index, inst) in block.insts.iter().enumerate() {
            let is_in_body = index < body_end;
            let site = Site { block: id.index() + usize::from(!is_in_body), index: is_in_body.then_some(index) };
            function.visit_operands(&inst.defs, |reg| reg.units().for_each(|unit| sites[unit as usize] = site));
        }
    }
    sites
}

/// An instruction that goes to the end of an earlier block's body.
pub struct Move {
    pub from: usize,
    pub index: usize,
    pub to: usize,
}

/// The instruction that must move with this one because SCC passes between them, if there is one. Returns `None` if
/// more than two neighbours share an SCC.
pub fn partner_through_scc(insts: &[Inst], index: usize) -> Option<Option<usize>> {
    let reads_scc = |inst: &Inst| inst.flags().contains(Flags::READS_SCC);
    let (writer, partner) = match &insts[index] {
        inst if reads_scc(inst) => (index.checked_sub(1)?, index - 1),
        inst if inst.purpose == Purpose::Condition => (index, index + 1),
        _ => return Some(None),
    };
    // A reader that overwrites SCC, as `s_addc_u32` does, is the last.
    let [first, second] = insts.get(writer..writer + 2)? else { unreachable!("the slice has two elements") };
    let is_pair = first.purpose == Purpose::Condition && !reads_scc(first) && reads_scc(second);
    (is_pair && second.flags().contains(Flags::WRITES_SCC) && second.purpose == Purpose::Plain).then_some(Some(partner))
}

pub fn apply(function: &mut Function, moves: &[Move]) {
    let mut arrivals: Vec<Vec<Inst>> = vec![Vec::new(); function.blocks.len()];
    for own in moves.chunk_by(|a, b| a.from == b.from) {
        let insts = &mut function.blocks[BlockId::new(own[0].from)].insts;
        let mut stays = vec![true; insts.len()];
        for &Move { index, to, .. } in own {
            arrivals[to].push(insts[index]);
            stays[index] = false;
        }
        let mut stays = stays.into_iter();
        insts.retain(|_| stays.next() == Some(true));
    }
    for (block, arrivals) in function.blocks.values_mut().zip(arrivals).filter(|(_, arrivals)| !arrivals.is_empty()) {
        let at = block.body_end();
        block.insts.splice(at..at, arrivals);
    }
}
