//! Register allocation, one bank at a time: VGPRs last, since the other banks spill to them.
//!
//! Coalesce copies into groups, spill until the pressure fits, and place the groups. If tuples
//! leave the file too fragmented, lower the limit and start again. No range is ever split, so
//! no copy is inserted that could run with the wrong lanes.

mod check;
mod coalesce;
mod file;
mod lanes;
mod live_blocks;
mod liveness;
mod pack;
mod place;
mod pressure;
mod reloads;
mod segment;
mod set;
mod spill;
mod touches;
mod waiting_lanes;
mod window;

use wavesmith_isa::{Features, Format, Opcode};

use crate::abi;
use crate::mir::{Bank, Function, Inst, Reg, Tuple};
use crate::pipeline::{PassContext, PassError};
use coalesce::{Groups, Joins};
use file::RegisterFile;
use lanes::Lanes;
pub use live_blocks::{LiveBlocks, units_at};
use liveness::Liveness;
use place::Placement;
use pressure::Limits;
use spill::Spills;
use touches::Touches;
pub use window::Window;

/// No instruction needs more dwords of one bank at once than this.
const LOWEST_LIMIT: u32 = 4;

pub fn allocate_scalars(function: &mut Function, context: &mut PassContext) -> Result<(), PassError> {
    let mut lanes = Lanes::default();
    allocate(function, Bank::Scalar, &mut lanes, context)?;
    if function.kernel.is_none() {
        reserve_lanes_for_saved_sgprs(function, &mut lanes);
    }
    Ok(())
}

pub fn allocate_vectors(function: &mut Function, context: &mut PassContext) -> Result<(), PassError> {
    if function.registers.iter().any(|(_, data)| data.reg.bank == Bank::Accumulator) {
        allocate(function, Bank::Accumulator, &mut Lanes::default(), context)?;
        route_accumulator_copies(function);
    }
    if function.kernel.is_some() && !function.frame.has_calls && function.budget.agprs > 0 {
        function.frame.free_agprs =
            crate::resources::registers_used(function, Bank::Accumulator)..function.budget.agprs;
    }
    align_single_dwords(function);
    allocate(function, Bank::Vector, &mut Lanes::default(), context)
}

/// Copies each one-dword operand that must be in an even VGPR to the start of a pair, whose other half stays free.
fn align_single_dwords(function: &mut Function) {
    if !function.target.has(Features::ALIGNED_TUPLES) {
        return;
    }
    for block in function.blocks.values_mut() {
        let mut copies = Vec::new();
        for (index, inst) in block.insts.iter_mut().enumerate() {
            if let Some(opcode) = inst.opcode().filter(|opcode| matches!(opcode.format(), Format::Mimg | Format::Ds))
                && let Some(position) = inst.physical_modifiers(opcode).even_use(&function.target)
                && let Some(source) = inst.uses[position].reg().filter(|source| source.dwords == 1)
            {
                let pair = function.registers.create(Bank::Vector, 2);
                // Spilling the pair would put a single dword in its place.
                function.registers.data_mut(pair).is_spill_temporary = true;
                copies.push((index, Inst::copy(pair.part(0, 1), source)));
                inst.uses[position] = pair.part(0, 1).into();
            }
        }
        block.insert_all(&copies);
    }
}

/// gfx908 can copy one AGPR to another only by way of a VGPR.
fn route_accumulator_copies(function: &mut Function) {
    if Opcode::VAccvgprMovB32.exists_on(&function.target) {
        return;
    }
    // The AGPRs are physical by now, so any of the copies may be one that runs with all lanes on.
    let may_be_whole_wave =
        function.registers.iter().any(|(_, data)| data.whole_wave && data.reg.bank == Bank::Accumulator);
    for block in function.blocks.values_mut() {
        for inst in std::mem::take(&mut block.insts) {
            match inst.as_copy().filter(|(to, from)| to.bank == Bank::Accumulator && from.bank == to.bank) {
                Some((to, from)) => {
                    let through = function.registers.create(Bank::Vector, to.dwords);
                    function.registers.data_mut(through).whole_wave = may_be_whole_wave;
                    block.insts.extend([Inst::copy(through, from), Inst::copy(to, through)]);
                }
                None => block.insts.push(inst),
            }
        }
    }
}

fn allocate(
    function: &mut Function,
    bank: Bank,
    lanes: &mut Lanes,
    context: &mut PassContext,
) -> Result<(), PassError> {
    let file = RegisterFile::new(function, bank);
    let mut limits = Limits { anywhere: file.capacity(false), across_call: file.capacity(true) };
    let mut unspilled: Option<(Function, Lanes)> = None;
    loop {
        let touches = Touches::of(function, bank);
        let liveness = Liveness::compute(function, &touches);
        let groups = Groups::coalesce(&function.registers, &touches, &liveness, Joins::All);
        let peak = pressure::peak(&liveness, &groups);
        let webs =
            std::cell::LazyCell::new(|| Groups::coalesce(&function.registers, &touches, &liveness, Joins::Alike));
        let mut victims = Vec::new();
        if peak.anywhere > limits.anywhere || peak.across_call > limits.across_call {
            victims = pressure::choose_victims(function, bank, &liveness, &webs, limits);
        }
        if victims.is_empty() {
            let enough = context.optimise.then(|| file.ample(peak.anywhere));
            let placement =
                place::place(&file, &liveness, &groups, enough, &mut context.window).map_err(PassError::Internal)?;
            if placement.is_complete {
                let units = assignment(function, bank, &groups, &placement);
                if context.verify {
                    check::check(function, bank, &units).map_err(PassError::Internal)?;
                }
                drop(webs);
                assign(function, bank, &units);
                return Ok(());
            }
            victims = unplaced_across_calls(function, &liveness, &groups, &placement);
            victims.iter_mut().for_each(|victim| *victim = webs.find(*victim).0);
        }
        let spills =
            (!victims.is_empty()).then(|| Spills::plan(function, bank, &liveness, &webs, &victims, limits.anywhere));
        drop(webs);
        match spills {
            Some(spills) => {
                unspilled.get_or_insert_with(|| (function.clone(), lanes.clone()));
                spills.apply(function, lanes);
            }
            None if limits.anywhere <= LOWEST_LIMIT => {
                let kind = ["SGPRs", "VGPRs", "AGPRs"][bank as usize];
                return Err(PassError::Limit(format!("it does not fit in {} {kind}", file.units().len())));
            }
            None => {
                let pressure = limits.anywhere.min(peak.anywhere);
                limits.anywhere = pressure.saturating_sub((pressure / 24).max(2));
                if let Some(original) = unspilled.take() {
                    (*function, *lanes) = original;
                }
            }
        }
    }
}

/// The members of unplaced groups that must survive a call; fewer registers can hold those.
fn unplaced_across_calls(function: &Function, liveness: &Liveness, groups: &Groups, placed: &Placement) -> Vec<Tuple> {
    let crosses = |reg: Reg| reg.units().flat_map(|unit| liveness.of(unit)).any(|&s| liveness.crosses_call(s));
    let is_unplaced = |tuple| placed.base[groups.find(tuple).0].is_none();
    let members = function.registers.iter().filter(|&(tuple, data)| data.can_spill() && is_unplaced(tuple));
    members.filter(|(_, data)| crosses(data.reg)).map(|(tuple, _)| tuple).collect()
}

/// The physical unit of each unit. Those of the other bank, and those never used, stay as they are.
fn assignment(function: &Function, bank: Bank, groups: &Groups, placement: &Placement) -> Vec<u32> {
    let mut units: Vec<u32> = (0..function.registers.unit_count() as u32).collect();
    for (tuple, data) in function.registers.iter().filter(|(_, data)| data.reg.bank == bank) {
        let (root, offset) = groups.find(tuple);
        if let Some(base) = placement.base[root] {
            data.reg
                .units()
                .zip(base + u32::from(offset)..)
                .for_each(|(unit, physical)| units[unit as usize] = physical);
        }
    }
    units
}

fn assign(function: &mut Function, bank: Bank, units: &[u32]) {
    let physical = |reg: Reg| Reg { first: units[reg.first as usize], ..reg };
    if function.kernel.is_none() && bank != Bank::Scalar {
        let mut overwritten = Vec::new();
        for inst in function.insts() {
            function.visit_every_lane_writes(inst, bank, |reg| overwritten.extend(physical(reg).each_dword()));
        }
        overwritten.sort_unstable_by_key(|reg| reg.first);
        overwritten.dedup();
        // The VGPRs, which are allocated last, come first.
        function.frame.overwritten_in_every_lane.splice(0..0, overwritten);
    }
    function.lists.values_mut().flatten().for_each(|reg| *reg = physical(*reg));
    for block in function.blocks.values_mut() {
        block.insts.retain_mut(|inst| {
            inst.map_registers(physical);
            inst.as_copy().is_none_or(|(to, from)| to != from)
        });
    }
    if bank == Bank::Vector {
        function.frame.saved_sgprs.iter_mut().for_each(|(_, keeper, _)| *keeper = physical(*keeper));
        let whole_wave = function.registers.reserved_units();
        function.frame.whole_wave_vgprs = whole_wave.map(|first| physical(Reg { first, dwords: 1, bank })).collect();
    }
}

fn reserve_lanes_for_saved_sgprs(function: &mut Function, lanes: &mut Lanes) {
    let mut changed = vec![false; Reg::vcc(1).first as usize];
    let mut mark = |reg: Reg| reg.units().for_each(|unit| changed[unit as usize] = true);
    for inst in function.insts() {
        function.visit_writes(inst, |reg, _| {
            if reg.bank == Bank::Scalar && reg.register().is_sgpr() {
                mark(reg);
            }
        });
    }
    if function.frame.has_calls {
        mark(abi::RETURN_ADDRESS);
    }
    if function.frame.uses_stack_pointer() {
        mark(abi::FRAME_POINTER);
    }
    let is_saved = |&unit: &u32| abi::is_callee_saved(unit) || abi::RETURN_ADDRESS.units().contains(&unit);
    for unit in (0..changed.len() as u32).filter(|&unit| changed[unit as usize]).filter(is_saved) {
        if unit != abi::STACK_POINTER.first {
            let lane = lanes.take(function, 1);
            let (keeper, lane) = lanes.locate(function, lane);
            function.frame.saved_sgprs.push((Reg::sgpr(unit, 1), keeper, lane));
        }
    }
}
