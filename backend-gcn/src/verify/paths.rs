//! Walks every path of finished code from one instruction on.
//!
//! Each rule of timing is a small automaton. It starts at the instruction that leaves something pending, and steps over
//! the following instructions until that is resolved or the rule is broken.

use std::hash::Hash;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use wavesmith_isa::{Flags, Format, Opcode};

use crate::mir::{BlockId, Function, Inst, Reg};

/// An instruction as the hardware sees it.
#[derive(Clone, Copy)]
pub struct Issued<'a> {
    pub inst: &'a Inst,
    pub opcode: Opcode,
    /// Whether it is part of inline assembly, whose author must resolve whatever it leaves pending.
    pub is_inline_assembly: bool,
}

impl Issued<'_> {
    pub fn format(self) -> Format {
        self.opcode.format()
    }

    pub fn is_valu(self) -> bool {
        self.format().is_vector_alu()
    }

    pub fn is_salu(self) -> bool {
        self.format().is_scalar_alu()
    }

    pub fn is_vmem_or_lds(self) -> bool {
        self.format().is_vector_memory() || self.format() == Format::Ds
    }

    /// Whether it is a store or an atomic of vector memory.
    pub fn is_vmem_write(self) -> bool {
        self.format().is_vector_memory() && self.opcode.has(Flags::STORE | Flags::ATOMIC)
    }

    pub fn is_call(self) -> bool {
        self.opcode == Opcode::SSwappcB64
    }

    /// Whether it is a return or a tail call.
    pub fn is_return(self) -> bool {
        self.opcode == Opcode::SSetpcB64
    }

    pub fn immediate(self) -> u16 {
        self.inst.modifiers.immediate
    }

    /// Whether an explicit result overlaps the register.
    pub fn writes(self, reg: Reg) -> bool {
        self.inst.def_registers().any(|result| result.overlaps(reg))
    }

    /// The registers that it reads: its uses, the defs that it modifies, and an implicit VCC.
    pub fn sources(self) -> impl Iterator<Item = Reg> {
        let modified = self.inst.def_registers().filter(move |_| self.inst.write_access().reads());
        self.inst.use_registers().chain(modified).chain(self.opcode.has(Flags::READS_VCC).then_some(Reg::vcc(2)))
    }
}

/// Whether any register of one list overlaps any of the other.
pub fn any_overlap(some: impl IntoIterator<Item = Reg>, others: impl IntoIterator<Item = Reg>) -> bool {
    let others: SmallVec<[Reg; 6]> = others.into_iter().collect();
    some.into_iter().any(|reg| others.iter().any(|other| other.overlaps(reg)))
}

/// What a rule's automaton makes of one more instruction.
pub enum Step<State> {
    /// The walk goes on, in this state.
    Pending(State),
    /// Nothing can go wrong on this path any more.
    Resolved,
    /// The instruction breaks the rule. The message puts this text between it and the one that the walk started from.
    Fault(&'static str),
}

/// The place of an instruction in [`Paths::blocks`].
#[derive(Clone, Copy)]
pub struct Place {
    pub block: BlockId,
    pub index: usize,
}

pub struct Paths<'a> {
    pub function: &'a Function,
    /// The instructions of each block, with inline assembly expanded.
    pub blocks: SecondaryMap<BlockId, Vec<Issued<'a>>>,
}

impl<'a> Paths<'a> {
    pub fn of(function: &'a Function) -> Paths<'a> {
        let mut blocks: SecondaryMap<BlockId, Vec<Issued>> = SecondaryMap::new();
        for (id, block) in function.blocks.iter() {
            for inst in &block.insts {
                let statement = inst.assembly().map(|id| &function.assemblies[id]);
                for inst in statement.map_or(std::slice::from_ref(inst), |statement| &statement.insts) {
                    // The only pseudo-instructions left compute an address, with `s_getpc_b64` and scalar additions.
                    let opcode = inst.opcode().unwrap_or(Opcode::SGetpcB64);
                    blocks[id].push(Issued { inst, opcode, is_inline_assembly: statement.is_some() });
                }
            }
        }
        Paths { function, blocks }
    }

    /// Runs an automaton over the instructions after `start`, on every path. Each block is entered at most once in each
    /// state, so the walk ends as long as the states are finite.
    pub fn walk<State: Copy + Eq + Hash>(
        &self,
        start: Place,
        initial: State,
        step: impl Fn(Issued, State) -> Step<State>,
    ) -> Result<(), String> {
        let mut worklist = vec![(Place { index: start.index + 1, ..start }, initial)];
        let mut entered = FxHashSet::default();
        'paths: while let Some((Place { block, index }, mut state)) = worklist.pop() {
            for &next in &self.blocks[block][index..] {
                match step(next, state) {
                    Step::Pending(next_state) => state = next_state,
                    Step::Resolved => continue 'paths,
                    Step::Fault(fault) => {
                        let first = self.function.display(self.blocks[start.block][start.index].inst);
                        let next = self.function.display(next.inst);
                        return Err(format!("`{next}` in {block} {fault} `{first}` in {}", start.block));
                    }
                }
            }
            for successor in self.function.final_successors(block) {
                if entered.insert((successor, state)) {
                    worklist.push((Place { block: successor, index: 0 }, state));
                }
            }
        }
        Ok(())
    }
}
