//! Rewrites the instructions whose operands have constraints that the allocator does not model.

use wavesmith_isa::{Features, Format, Opcode, Target};

use crate::mir::{Bank, Function, Inst, Reg};

/// How many dwords of a copy between AGPRs pass through VGPRs at a time. Several hide each other's wait states.
const ROUTED_DWORDS: u8 = 4;

/// The position of a source that must start at an even VGPR even if it is one dword, if the instruction has one.
fn even_operand(inst: &Inst, target: &Target) -> Option<usize> {
    let opcode = inst.opcode().filter(|opcode| matches!(opcode.format(), Format::Mimg | Format::Ds))?;
    inst.physical_modifiers(opcode).even_use(target)
}

/// For each instruction that has an [`even_operand`], in layout order, whether that operand was widened.
pub struct WidenedOperands(Vec<bool>);

/// Replaces each single dword that must be in an even VGPR with a pair, which is always aligned.
pub fn widen_even_operands(function: &mut Function) -> WidenedOperands {
    let mut widened = Vec::new();
    let has_constraint = function.target.has(Features::ALIGNED_TUPLES);
    for block in function.blocks.values_mut().filter(|_| has_constraint) {
        let mut additions = Vec::new();
        for (index, inst) in block.insts.iter_mut().enumerate() {
            let Some(position) = even_operand(inst, &function.target) else { continue };
            let single = inst.uses[position].reg().filter(|source| source.dwords == 1);
            widened.push(single.is_some());
            if let Some(source) = single {
                let pair = function.registers.create_like(Reg { dwords: 2, ..source });
                additions.push((index, Inst::copy(pair.part(0, 1), source)));
                additions.push((index, Inst::undefine(pair.part(1, 1))));
                inst.uses[position] = pair.into();
            }
        }
        block.insert_all(&additions);
    }
    WidenedOperands(widened)
}

impl WidenedOperands {
    /// Turns the pairs back into their first dwords.
    pub fn narrow(self, function: &mut Function) {
        let insts = function.blocks.values_mut().flat_map(|block| &mut block.insts);
        let constrained = insts.filter_map(|inst| even_operand(inst, &function.target).map(|at| &mut inst.uses[at]));
        for (was_widened, operand) in self.0.into_iter().zip(constrained) {
            if let Some(pair) = operand.reg().filter(|_| was_widened) {
                *operand = pair.part(0, 1).into();
            }
        }
    }
}

/// gfx908 can copy one AGPR to another only by way of a VGPR. This routes the copies whose destination passes
/// `is_wanted`.
pub fn route_agpr_copies(function: &mut Function, is_wanted: impl Fn(&Function, Reg) -> bool) {
    if Opcode::VAccvgprMovB32.exists_on(&function.target) {
        return;
    }
    for id in function.blocks.keys() {
        for inst in std::mem::take(&mut function.blocks[id].insts) {
            let between_agprs =
                inst.as_copy().filter(|(to, from)| to.bank == Bank::Accumulator && from.bank == to.bank);
            let Some((to, from)) = between_agprs.filter(|&(to, _)| is_wanted(function, to)) else {
                function.blocks[id].insts.push(inst);
                continue;
            };
            // The two may overlap, so no part is overwritten before it has been read.
            let mut offsets: Vec<u8> = (0..to.dwords).step_by(ROUTED_DWORDS.into()).collect();
            if to.first > from.first {
                offsets.reverse();
            }
            for offset in offsets {
                let dwords = ROUTED_DWORDS.min(to.dwords - offset);
                let through = function.registers.create_like(Reg { bank: Bank::Vector, dwords, ..to });
                let copies =
                    [Inst::copy(through, from.part(offset, dwords)), Inst::copy(to.part(offset, dwords), through)];
                function.blocks[id].insts.extend(copies);
            }
        }
    }
}
