//! Finds the registers that calls may change, like LLVM's interprocedural register allocation.
//!
//! Callees are compiled before their callers, which can then keep values in the registers that the callees leave alone.
//! A callee that is unknown, replaceable or not yet compiled may change all that the ABI allows.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::GlobalId;

use crate::abi::Clobbers;
use crate::mir::{Function, Reg};
use crate::program::{self, Program};

/// The registers that a call to this finished function may change, through its own callees too.
pub fn clobbers_of(function: &Function) -> Clobbers {
    // The assembly of a naked function need not declare what it changes.
    let mut clobbers = if function.frame.is_naked { Clobbers::ANY } else { function.call_clobbers };
    // Emission may add long jumps, which go through VCC.
    clobbers.insert(Reg::vcc(2));
    for inst in function.insts_with_assembly() {
        function.visit_writes(inst, |reg, _| clobbers.insert(reg));
    }
    clobbers.restoring(function.convention.preserved())
}

/// The registers that any call in `caller` may change, given the clobbers of the functions that are finished.
pub fn clobbers_of_callees(
    program: &Program,
    caller: GlobalId,
    finished: &SecondaryMap<GlobalId, Option<Clobbers>>,
) -> Clobbers {
    let calls = program.calls(caller);
    let mut clobbers = if calls.has_unknown_callee() { Clobbers::ANY } else { Clobbers::NONE };
    for &callee in &calls.direct {
        let known = finished[callee].filter(|_| program::has_exact_definition(&program.module[callee]));
        clobbers = clobbers.union(known.unwrap_or(Clobbers::ANY));
    }
    clobbers.restoring(calls.preserved)
}
