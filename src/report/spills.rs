//! Finds which values a kernel spills, and where, from the spill code that its annotations mark.
//!
//! One walk in the order of the addresses notes which value each register and each slot was last given. So of the
//! values that meet in a phi, the last one names them all.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wavesmith_isa::annotations::Annotation;
use wavesmith_isa::{Instruction, Opcode, Operand, Register};

use super::code::{Code, Line};

/// A dword of spill storage.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Slot {
    Scratch { offset: u32 },
    Lane { vgpr: u16, lane: u32 },
}

/// The line of the IR listing that a value was computed for, or `None` for what the kernel starts with.
type Value = Option<usize>;

/// The spill code of one value.
#[derive(Default)]
pub struct SpillCode {
    slots: BTreeSet<Slot>,
    /// Indices into [`Code::lines`].
    pub stores: BTreeSet<usize>,
    pub reloads: BTreeSet<usize>,
}

impl SpillCode {
    pub fn dwords(&self) -> u32 {
        self.slots.len() as u32
    }
}

/// Where spilled registers are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SpillStorage {
    /// VGPRs go to scratch memory.
    Scratch,
    /// SGPRs go to lanes of VGPRs.
    Lanes,
}

impl Slot {
    /// This slot and those after it, which a merged access reaches too.
    fn and_following(self) -> impl Iterator<Item = Slot> {
        (0..).map(move |step: u32| match self {
            Slot::Scratch { offset } => Slot::Scratch { offset: offset.wrapping_add(4 * step) },
            Slot::Lane { vgpr, lane } => Slot::Lane { vgpr, lane: lane.wrapping_add(step) },
        })
    }

    fn storage(self) -> SpillStorage {
        match self {
            Slot::Scratch { .. } => SpillStorage::Scratch,
            Slot::Lane { .. } => SpillStorage::Lanes,
        }
    }
}

#[derive(Default)]
struct Walk {
    /// The value in each register, by the register's index.
    registers: HashMap<usize, Value>,
    slots: HashMap<Slot, Value>,
    /// The VGPR that has just been given the offset of a far slot, and that offset.
    far_offset: Option<(Register, u32)>,
    found: BTreeMap<(SpillStorage, Value), SpillCode>,
}

fn number_of(operand: Operand) -> Option<u32> {
    match operand {
        Operand::Literal(number) => Some(number),
        Operand::Inline(constant) => constant.integer().map(|number| number as u32),
        _ => None,
    }
}

/// The register that a plain move reads.
fn moved_register(instruction: &Instruction) -> Option<Register> {
    use Opcode::*;
    let is_move = matches!(
        instruction.opcode,
        SMovB32 | SMovB64 | VMovB32 | VMovB64 | VAccvgprReadB32 | VAccvgprWriteB32 | VAccvgprMovB32
    );
    instruction.uses[0].register().filter(|register| is_move && (register.is_vector() || register.is_sgpr()))
}

impl Walk {
    fn value_in(&self, register: usize) -> Value {
        self.registers.get(&register).copied().flatten()
    }

    /// The registers and the first slot that an instruction of spill code moves dwords between, if it does.
    fn transfer(&mut self, instruction: &Instruction) -> Option<(Register, Slot)> {
        let Instruction { opcode, defs: [result, _], uses: [first, second, ..], .. } = *instruction;
        let lane_of = |vgpr: Operand| Some(Slot::Lane { vgpr: vgpr.register()?.index, lane: number_of(second)? });
        match opcode {
            Opcode::VWritelaneB32 => first.register().zip(lane_of(result)),
            Opcode::VReadlaneB32 => result.register().zip(lane_of(first)),
            Opcode::VMovB32 => {
                self.far_offset = result.register().zip(number_of(first));
                None
            }
            _ if opcode.format().is_vector_memory() => {
                let (address, base) = self.far_offset.take().unzip();
                let mut registers = instruction.def_registers().chain(instruction.use_registers());
                let data = registers.find(|&register| register.is_vector() && Some(register) != address)?;
                Some((
                    data,
                    Slot::Scratch { offset: base.unwrap_or(0).wrapping_add_signed(instruction.modifiers.offset) },
                ))
            }
            _ => None,
        }
    }

    fn spill(&mut self, index: usize, registers: Register, first: Slot) {
        for (register, slot) in registers.indices().zip(first.and_following()) {
            let value = self.value_in(register);
            self.slots.insert(slot, value);
            let code = self.found.entry((slot.storage(), value)).or_default();
            code.slots.insert(slot);
            code.stores.insert(index);
        }
    }

    fn reload(&mut self, index: usize, registers: Register, first: Slot) {
        for (register, slot) in registers.indices().zip(first.and_following()) {
            let Some(&value) = self.slots.get(&slot) else { continue };
            self.registers.insert(register, value);
            self.found.entry((slot.storage(), value)).or_default().reloads.insert(index);
        }
    }

    fn compute(&mut self, line: &Line) {
        let mut written = Vec::new();
        for instruction in &line.instructions {
            let source = moved_register(instruction).map(|register| usize::from(register.index));
            for (dword, index) in instruction.def_registers().flat_map(Register::indices).enumerate() {
                written.push((index, source.map_or(line.origin, |source| self.value_in(source + dword))));
            }
        }
        self.registers.extend(written);
    }
}

/// The spill code of each value. `annotations_at` takes an address in the kernel.
pub fn find<'a>(
    code: &Code,
    annotations_at: impl Fn(u64) -> &'a [Annotation],
) -> BTreeMap<(SpillStorage, Value), SpillCode> {
    let mut walk = Walk::default();
    for (index, line) in code.lines.iter().enumerate() {
        let annotations = annotations_at(line.address);
        let [is_spill, is_reload] = [Annotation::Spill, Annotation::Reload].map(|mark| annotations.contains(&mark));
        let marked = line.instructions.first().filter(|_| is_spill || is_reload);
        match marked.and_then(|instruction| walk.transfer(instruction)) {
            Some((register, slot)) if is_spill => walk.spill(index, register, slot),
            Some((register, slot)) => walk.reload(index, register, slot),
            None => walk.compute(line),
        }
    }
    walk.found
}
