//! Compiles callees before their callers, which can then keep values in the registers that those leave alone.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::GlobalId;
use wavesmith_isa::Register;

use crate::abi;
use crate::mir::{Function, Reg};
use crate::program::{self, Program};

/// The physical units that a call may change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Clobbers([u64; Register::END as usize / 64]);

impl Clobbers {
    const NONE: Clobbers = Clobbers([0; _]);
    /// All that the calling convention allows.
    pub const ANY: Clobbers = Clobbers([u64::MAX; _]);

    pub fn contains(&self, unit: u32) -> bool {
        self.0[unit as usize / 64] >> (unit % 64) & 1 == 1 && !abi::is_callee_saved(unit)
    }

    fn union(self, other: Clobbers) -> Clobbers {
        Clobbers(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    /// Those of a finished function and of all that it calls.
    pub fn of(function: &Function) -> Clobbers {
        let mut all = function.call_clobbers;
        let mut add = |reg: Reg| reg.units().for_each(|unit| all.0[unit as usize / 64] |= 1 << (unit % 64));
        add(Reg::vcc(2));
        for inst in function.insts().chain(function.assemblies.values().flat_map(|statement| &statement.insts)) {
            function.visit_writes(inst, |reg, _| add(reg));
        }
        all
    }

    /// Those of any call in a function, given those of the functions that are finished.
    pub fn of_callees(
        program: &Program,
        caller: GlobalId,
        finished: &SecondaryMap<GlobalId, Option<Clobbers>>,
    ) -> Clobbers {
        let calls = program.calls(caller);
        let of = |&callee: &GlobalId| finished[callee].filter(|_| program::is_final(&program.module[callee]));
        let start = if calls.indirect || calls.external { Clobbers::ANY } else { Clobbers::NONE };
        calls.direct.iter().map(|callee| of(callee).unwrap_or(Clobbers::ANY)).fold(start, Clobbers::union)
    }
}
