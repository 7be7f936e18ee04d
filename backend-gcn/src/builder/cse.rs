//! Local common-subexpression elimination: an operation is emitted once in each exec region, and then reused.

use std::hash::{Hash, Hasher};

use wavesmith_frontend::ir::GlobalId;
use wavesmith_isa::Opcode;

use super::Builder;
use super::part::{Pair, Part, Source};
use crate::mir::{Bank, Op, Reg};

/// A move or an address is rematerialised if its last use lies more than this many instructions back. That is cheaper
/// than the register which would keep it.
const CHEAP_RESULT_REUSE_DISTANCE: u32 = 48;

/// At the end of an exec region, the table of results is emptied if it has more entries than this. Emptying it every
/// time would cost more than the stale entries do.
const MAX_STALE_RESULTS: usize = 48;

/// The most dwords of a move that is reused.
const WIDEST_REUSED_MOVE: usize = 4;

/// What a result was computed from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expression {
    /// One ALU instruction. The sources that it lacks are undefined parts.
    Alu(Opcode, [Source; 3]),
    /// A 64-bit addition or subtraction in two instructions, of which the first has this opcode.
    CarryChain(Opcode, Pair, Pair),
    /// The first `dwords` of the parts, moved into one register.
    Move { bank: Bank, dwords: u8, parts: [Part; WIDEST_REUSED_MOVE] },
    /// A symbol's address, as this pseudo-instruction finds it.
    SymbolAddress(Op, GlobalId),
}

impl Expression {
    pub fn alu(opcode: Opcode, sources: &[Source]) -> Expression {
        let mut padded = [Source::from(Part::Undef); 3];
        padded[..sources.len()].copy_from_slice(sources);
        Expression::Alu(opcode, padded)
    }

    /// The move of these parts into one register, unless it is too wide to be reused.
    pub fn tuple_move(bank: Bank, parts: &[Part]) -> Option<Expression> {
        let mut padded = [Part::Undef; WIDEST_REUSED_MOVE];
        padded.get_mut(..parts.len())?.copy_from_slice(parts);
        Some(Expression::Move { bank, dwords: parts.len() as u8, parts: padded })
    }

    /// Whether the value is better rematerialised than kept in a register for long.
    fn is_cheap(&self) -> bool {
        matches!(self, Expression::Move { .. } | Expression::SymbolAddress(..))
    }
}

/// Hashes only the fields that usually differ, since every operation is looked up.
impl Hash for Expression {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Expression::Alu(opcode, [first, second, third]) => {
                (opcode, first.parts[0], second.parts[0], second.parts[1], third.parts[0]).hash(state)
            }
            Expression::CarryChain(opcode, left, right) => (opcode, left[0], right[0], right[1]).hash(state),
            Expression::Move { parts: [first, second, third, fourth], .. } => {
                (first, second, third, fourth).hash(state)
            }
            Expression::SymbolAddress(_, symbol) => symbol.hash(state),
        }
    }
}

/// The registers that hold the value of an [`Expression`].
#[derive(Clone, Copy)]
pub(super) struct Available {
    /// The exec region in which the value was computed. In any other the entry is stale.
    exec_region: u32,
    /// The length of the block when the value was last asked for.
    last_use: u32,
    /// The first def and the last, which are the same unless there is also a carry or a flag.
    defs: [Reg; 2],
}

impl Builder {
    /// Starts a new exec region, so that nothing computed so far is reused. A caller that changes `exec` or the float
    /// mode must call this. It also serves after a call, across which a value is dearer to keep than to compute again.
    pub fn start_exec_region(&mut self) {
        self.exec_region += 1;
        self.m0 = None;
        self.shared_tuples = Default::default();
        if self.available.len() > MAX_STALE_RESULTS {
            self.available.clear();
            // Clearing takes time in proportion to the capacity, so one long region must not leave the table large.
            self.available.shrink_to(4 * MAX_STALE_RESULTS);
        }
    }

    /// Returns the VGPRs that hold a factor of a matrix product, or an array. All readers share one tuple, however far
    /// apart they are, since a copy for each would be live beside the parts themselves.
    pub fn shared_tuple(&mut self, parts: &[Part]) -> Reg {
        if !parts.iter().all(|part| part.is_vector()) {
            return self.materialise(parts, Bank::Vector);
        }
        if let Some(&tuple) = self.shared_tuples.get(parts) {
            return tuple;
        }
        let tuple = self.materialise(parts, Bank::Vector);
        self.shared_tuples.insert(parts.into(), tuple);
        tuple
    }

    /// Returns the defs that hold the expression's value. If none are available, `emit` must compute them.
    pub(super) fn reuse_or_emit(
        &mut self,
        expression: Expression,
        emit: impl FnOnce(&mut Builder) -> [Reg; 2],
    ) -> [Reg; 2] {
        let (exec_region, now) = (self.exec_region, self.block.insts.len() as u32);
        if let Some(available) = self.available.get_mut(&expression)
            && available.exec_region == exec_region
            && (!expression.is_cheap() || now - available.last_use <= CHEAP_RESULT_REUSE_DISTANCE)
        {
            available.last_use = now;
            return available.defs;
        }
        let defs = emit(self);
        debug_assert_eq!(self.exec_region, exec_region, "a reusable result is computed within one exec region");
        self.available.insert(expression, Available { exec_region, last_use: now, defs });
        defs
    }
}
