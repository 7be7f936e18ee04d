//! Executes scalar arithmetic.

use wavesmith_isa::Flags;

use super::Executor;
use crate::scalar::{Outputs, ScalarOperation};
use crate::shadow::Shadowed;

impl Executor<'_, '_> {
    #[inline(always)]
    pub fn execute_scalar(&mut self, operation: &ScalarOperation, is_checked: bool) {
        let registers = &mut self.wave.registers;
        let flags = operation.flags;
        let sources = &operation.sources;
        let first = registers.source(sources[0]);
        let second = registers.source(sources[1]);
        let old = registers.source(sources[2]);
        let scc = if flags.contains(Flags::READS_SCC) { registers.scc } else { Shadowed::default() };
        let outputs = operation.evaluate([first.value, second.value, old.value, scc.value]).unwrap_or_default();
        let poison = if is_checked && first.poison | second.poison | old.poison | scc.poison != 0 {
            registers.has_new_poison = true;
            operation.find_poison([first, second, old, scc], outputs)
        } else {
            Outputs::default()
        };
        if flags.contains(Flags::WRITES_SCC) {
            registers.scc = Shadowed { value: outputs.1.into(), poison: poison.1.into() };
        }
        let result = Shadowed { value: outputs.0, poison: poison.0 };
        let writes_exec = flags.contains(Flags::WRITES_EXEC);
        let saves_exec = flags.contains(Flags::SAVES_EXEC);
        if let Some(destination) = operation.destination {
            registers.set_scalar(destination, if saves_exec { second } else { result });
        }
        if writes_exec {
            registers.set_scalar(operation.exec, result);
        }
    }
}
