//! Passes that take values out of memory, or delete writes to it.

pub(super) mod dead_stores;
mod slots;
pub(super) mod sroa;
pub(super) mod vectors;

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::Op;

use super::Subject;
use crate::pipeline::Unit;

/// Code generation's `amdgpu-promote-alloca`: keeps private variables and small arrays in registers.
pub(crate) fn promote_for_code_generation(unit: &mut Unit<'_>) -> Result<()> {
    let mut subject = Subject { module: unit.module, function: unit.function, body: unit.body };
    let has_allocas = subject.body.all_insts().any(|inst| matches!(subject.body[inst].op, Op::Alloca(..)));
    if has_allocas && unit.target.optimise && !subject.has_attribute("optnone") {
        subject.tidy();
        if sroa::run(&mut subject) | vectors::run(&mut subject) {
            super::combine::run(&mut subject);
        }
    }
    Ok(())
}
