//! Where each divergent value gets its divergence from, for reports.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Body, Declarations, GlobalId, Inst, Op, Value};

use super::loops::LoopNest;
use super::uniformity::{Uniformity, nature};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An argument of a function that is no kernel.
    Argument(usize),
    /// An instruction that gives each lane its own result, whatever its operands.
    Source(Inst),
    /// A phi where lanes meet that a divergent branch has parted.
    Join(Inst),
    /// A use, after a loop that lanes leave at different times, of what it computed.
    AfterLoop(Inst),
}

/// A cause for each divergent instruction and terminator. Data is preferred to control, as far as two sweeps find it.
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
            let own = (nature(module, body, &body[inst]) == Some(true)).then_some(Cause::Source(inst));
            let of_control = if body[inst].op == Op::Phi { Cause::Join(inst) } else { Cause::AfterLoop(inst) };
            causes[inst] =
                own.or_else(|| body[inst].operands.iter().find_map(cause_of)).or(blames_control.then_some(of_control));
        }
    }
    causes
}
