//! Where each divergent value gets its divergence from, for reports.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Body, Declarations, GlobalId, Inst, Op, Value};

use super::loops::LoopNest;
use super::uniformity::{InherentUniformity, Uniformity, inherent_uniformity};

/// The origin of a value's divergence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An argument of a function that is not a kernel.
    Argument(usize),
    /// An instruction that gives each lane its own result, whatever its operands.
    Source(Inst),
    /// A phi at which lanes meet again after a divergent branch.
    Join(Inst),
    /// Temporal divergence: a use, after a loop that lanes leave in different iterations, of a value that the loop
    /// computed.
    AfterLoop(Inst),
}

/// Finds a cause for each divergent instruction and terminator.
///
/// Two sweeps follow data dependences alone, so that a cause can cross a back edge. A third blames control flow for
/// whatever is left.
pub fn causes_of_divergence(
    module: &Declarations,
    function: GlobalId,
    body: &Body,
    nest: &LoopNest,
) -> SecondaryMap<Inst, Option<Cause>> {
    let uniformity = Uniformity::new(module, function, body, nest);
    let mut causes: SecondaryMap<Inst, Option<Cause>> = SecondaryMap::new();
    for blames_control in [false, false, true] {
        for &inst in nest.order.iter().flat_map(|&block| &body[block].insts) {
            if causes[inst].is_some() || uniformity.is_uniform(inst) {
                continue;
            }
            let cause_of = |&value: &Value| {
                let of_argument = value.as_argument().filter(|_| uniformity.is_divergent(value)).map(Cause::Argument);
                value.as_inst().map_or(of_argument, |operand| causes[operand])
            };
            let is_source = inherent_uniformity(module, body, &body[inst]) == InherentUniformity::Divergent;
            let own = is_source.then_some(Cause::Source(inst));
            let of_control = if body[inst].op == Op::Phi { Cause::Join(inst) } else { Cause::AfterLoop(inst) };
            causes[inst] =
                own.or_else(|| body[inst].operands.iter().find_map(cause_of)).or(blames_control.then_some(of_control));
        }
    }
    causes
}
