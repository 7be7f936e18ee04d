//! Rewrites each instruction whose result must share a source's register, so that it modifies a copy of that source.

use crate::mir::{Function, Inst, Operand, Reg};

pub fn tie_operands(function: &mut Function) {
    let mut additions = Vec::new();
    for id in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[id].insts);
        for (index, inst) in insts.iter_mut().enumerate() {
            if inst.reads_destination() {
                for (def, position) in inst.defs.into_iter().zip(Inst::TIED_USES) {
                    if let Some(result) = def.reg().filter(|_| inst.uses[position] != Operand::Off) {
                        additions.push((index, Inst::assign(result, std::mem::take(&mut inst.uses[position]))));
                    }
                }
            } else if let Some((position, source, result)) = inst.explicit_tie() {
                // The result gets a single definition, so that the coalescer knows its copies to hold the same value.
                let modified = function.registers.create_like(Reg { dwords: source.dwords, ..result });
                additions.push((index, Inst::copy(modified, source)));
                inst.uses[position] = modified.into();
                inst.defs[0] = modified.part(0, result.dwords).into();
                additions.push((index + 1, Inst::copy(result, modified.part(0, result.dwords))));
            } else if let (Some(id), Operand::List(uses)) = (inst.assembly(), inst.uses[0]) {
                for tie in std::mem::take(&mut function.assemblies[id].ties) {
                    let Operand::List(defs) = inst.defs[tie.def_list] else { unreachable!("its defs are lists") };
                    let output = function.lists[defs][tie.def_index];
                    let input = std::mem::replace(&mut function.lists[uses][tie.use_index], output);
                    additions.push((index, Inst::copy(output, input)));
                }
            }
        }
        function.blocks[id].insts = insts;
        function.blocks[id].insert_all(&additions);
        additions.clear();
    }
}
