//! Replaces each phi with a variable that each predecessor writes, and that the phi's block copies to the result.
//!
//! With a variable of its own for each phi, no copy can overwrite what another still needs, so no edge is split and
//! there are no parallel copies to order. Vector copies lie in the bodies of their blocks, where `exec` has just the
//! lanes that they are for.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::matrix_regions::{MatrixRegion, matrix_regions, resuming_at};
use crate::mir::{Bank, BlockId, Cfg, Function, Inst, Operand, Phi, Reg, Tuple, TupleKind};

/// Where in a block a new instruction goes, in the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    BlockStart,
    BodyStart,
    /// For an input that is itself a phi's result. It is copied before the other inputs, since one of those may be
    /// about to take its register.
    BodyEndFirst,
    BodyEnd,
}

pub fn eliminate_phis(function: &mut Function) {
    let mut phi_results = EntitySet::new();
    for phi in function.blocks.values().flat_map(|block| &block.phis) {
        phi_results.insert(function.registers.tuple_of(phi.result.first));
    }
    if phi_results.is_empty() {
        return;
    }
    let regions = matrix_regions(function);
    let mut eliminator = Eliminator { function, phi_results, additions: SecondaryMap::new() };
    for id in eliminator.function.blocks.keys() {
        for phi in std::mem::take(&mut eliminator.function.blocks[id].phis) {
            eliminator.eliminate(id, &phi, resuming_at(&regions, id));
        }
    }
    eliminator.insert();
}

struct Eliminator<'a> {
    function: &'a mut Function,
    phi_results: EntitySet<Tuple>,
    additions: SecondaryMap<BlockId, Vec<(Place, Inst)>>,
}

impl Eliminator<'_> {
    /// `regions` has the matrix regions after which lanes resume at the phi's block.
    fn eliminate(&mut self, block: BlockId, phi: &Phi, regions: &[MatrixRegion]) {
        let (result, registers) = (phi.result, &mut self.function.registers);
        let kind = if registers.is_whole_wave(result.first) { TupleKind::WholeWave } else { TupleKind::Phi };
        let variable = registers.create_as(kind, result.bank, result.dwords);
        let start = if result.bank == Bank::Scalar { Place::BlockStart } else { Place::BodyStart };
        self.assign(block, start, result, variable.into());

        let is_lane_phi = self.function.cfg_of(result) == Cfg::Lane;
        // The first matrix region during which waiting lanes already hold a value in the variable.
        let first_at_risk = regions.iter().find(|region| is_lane_phi && phi.input_from(region.from) != Operand::Off);
        for &(predecessor, input) in &phi.inputs {
            let tuple = input.reg().and_then(|reg| self.function.registers.try_tuple_of(reg.first));
            let is_phi_result = tuple.is_some_and(|tuple| self.phi_results.contains(tuple));
            let place = if is_phi_result { Place::BodyEndFirst } else { Place::BodyEnd };
            // Waiting lanes have their value in the variable already. Keeping it live up to each later write stops a
            // matrix instruction in between from getting its register.
            if first_at_risk.is_some_and(|region| predecessor >= region.first) {
                self.additions[predecessor].push((place, Inst::keep(variable)));
            }
            self.assign(predecessor, place, variable, input);
        }
        // If the region is a loop, the variable is now live all round it. An undefined value starts that live range.
        if let Some(header) = first_at_risk.and_then(MatrixRegion::loop_header) {
            let predecessors = self.function.blocks[header].predecessors(Cfg::Lane);
            for &entering in predecessors.iter().filter(|&&predecessor| predecessor < header) {
                self.additions[entering].push((Place::BodyEnd, Inst::undefine(variable)));
            }
        }
    }

    fn assign(&mut self, block: BlockId, place: Place, to: Reg, from: Operand) {
        let assignment = Inst::assign(to, from);
        if !self.function.registers.is_whole_wave(to.first) {
            return self.additions[block].push((place, assignment));
        }
        // A whole-wave value is copied with every lane on.
        let masks = self.function.masks();
        let saved = self.function.registers.create(Bank::Scalar, masks.dwords);
        let all_lanes = Inst::assign(masks.exec, Operand::integer(-1));
        let sequence = [Inst::copy(saved, masks.exec), all_lanes, assignment, Inst::copy(masks.exec, saved)];
        self.additions[block].extend(sequence.map(|inst| (place, inst)));
    }

    fn insert(mut self) {
        for (id, additions) in self.additions.iter_mut().filter(|(_, additions)| !additions.is_empty()) {
            let block = &mut self.function.blocks[id];
            let (body_start, body_end) = (block.body_start(), block.body_end());
            additions.sort_by_key(|&(place, _)| place);
            let index = |place| match place {
                Place::BlockStart => 0,
                Place::BodyStart => body_start,
                Place::BodyEndFirst | Place::BodyEnd => body_end,
            };
            block.insert_all(&additions.iter().map(|&(place, inst)| (index(place), inst)).collect::<Vec<_>>());
        }
    }
}
