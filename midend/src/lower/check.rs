//! Refuses a module that was made for another machine, and gives the rest the target's data layout.

use wavesmith_frontend::ir::{DataLayout, Module, address_space};
use wavesmith_frontend::{Diagnostic, Position, Result};

pub(crate) fn run(module: &mut Module) -> Result<()> {
    let ours = DataLayout::amdgcn();
    let theirs = module.declarations.data_layout();
    if *theirs == ours {
        return Ok(());
    }
    let differs = |space| theirs.describes_pointer(space) && theirs.pointer_bits(space) != ours.pointer_bits(space);
    if theirs.big_endian || (address_space::FLAT..=address_space::PRIVATE).any(differs) {
        let what =
            "a data layout that is big-endian, or whose pointers are not the sizes of today's amdgcn address spaces,";
        return Err(Diagnostic::unsupported(Position::NONE, what));
    }
    module.declarations.context.set_data_layout(ours);
    Ok(())
}
