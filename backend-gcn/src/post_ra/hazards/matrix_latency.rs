//! The wait states after a matrix instruction. They depend on its shape, and so are no rows of the table of rules.

use wavesmith_isa::{Element, Hazards, MatrixShape, Target};

/// The wait states that must pass before each kind of instruction may touch a matrix instruction's result.
pub struct ResultLatency {
    /// Before a VALU instruction other than a matrix instruction reads or writes it.
    pub valu: u8,
    /// Before vector memory or LDS reads or writes it.
    pub memory: u8,
    /// Before a matrix instruction multiplies by it.
    pub factor: u8,
    /// Before a matrix instruction accumulates in it, unless that has the same opcode and exactly the same registers.
    pub other_addend: u8,
    /// Before any matrix instruction accumulates in it, even one with the same opcode and registers.
    pub same_addend: u8,
}

impl ResultLatency {
    /// The latencies for one shape. A pass is the hardware's unit of a matrix instruction's duration, and lasts as long
    /// as one wait state.
    pub fn of(shape: &MatrixShape, target: &Target) -> ResultLatency {
        let passes = shape.passes(target);
        let has_long_latency = target.has_hazard(Hazards::MFMA_LONG_LATENCY);
        if target.has_hazard(Hazards::AGPR_MOVES) {
            // The result is in a separate file of AGPRs, which memory instructions cannot reach.
            return ResultLatency { valu: passes + 2, memory: 0, factor: 4, other_addend: 2, same_addend: 0 };
        }
        if shape.a == Element::F64 {
            return match shape.size {
                4 => ResultLatency { valu: 6, memory: 9, factor: 6, other_addend: 4, same_addend: 4 },
                _ if has_long_latency => {
                    ResultLatency { valu: 19, memory: 19, factor: 19, other_addend: 17, same_addend: 0 }
                }
                _ => ResultLatency { valu: 11, memory: 18, factor: 11, other_addend: 9, same_addend: 0 },
            };
        }
        let until_result = if !shape.is_xdl(target) {
            passes + 2
        } else if has_long_latency && passes > 2 {
            passes + 4
        } else {
            passes + 3
        };
        ResultLatency {
            valu: until_result,
            memory: until_result,
            factor: until_result,
            other_addend: if has_long_latency { passes + 2 } else { passes + 1 },
            same_addend: if passes == 2 && target.has_hazard(Hazards::MFMA_ADDEND_FORWARDING) { 2 } else { 0 },
        }
    }
}
