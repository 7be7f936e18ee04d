//! `check-target`: refuses a module whose data layout is for another machine, and gives any other the target's layout.

use wavesmith_frontend::ir::{DataLayout, Module, address_space};
use wavesmith_frontend::{Diagnostic, Position, Result};

pub(crate) fn run(module: &mut Module) -> Result<()> {
    let target_layout = DataLayout::amdgcn();
    let module_layout = module.declarations.data_layout();
    if *module_layout == target_layout {
        return Ok(());
    }
    let differs = |space| {
        module_layout.describes_pointer(space) && module_layout.pointer_bits(space) != target_layout.pointer_bits(space)
    };
    if module_layout.big_endian || (address_space::FLAT..=address_space::PRIVATE).any(differs) {
        let what =
            "a data layout that is big-endian, or whose pointers are not the sizes of today's amdgcn address spaces,";
        return Err(Diagnostic::unsupported(Position::NONE, what));
    }
    module.declarations.context.set_data_layout(target_layout);
    Ok(())
}
