//! The sequences that compute an address from the program counter. Nothing may come between their instructions, so
//! they hold their own waits.

use smallvec::SmallVec;
use wavesmith_isa::elf::*;
use wavesmith_isa::{Dependencies, Family, Generation, Instruction, Opcode, Operand, Register, Target};

use crate::post_ra::dependencies::scalar_writes_can_lag;

/// For the low half and the high: direct, and through the global offset table.
const RELOCATIONS: [[(u32, &str); 2]; 2] = [
    [(R_AMDGPU_REL32_LO, "rel32@lo"), (R_AMDGPU_GOTPCREL32_LO, "gotpcrel32@lo")],
    [(R_AMDGPU_REL32_HI, "rel32@hi"), (R_AMDGPU_GOTPCREL32_HI, "gotpcrel32@hi")],
];

pub struct Sequence {
    pub instructions: SmallVec<[Instruction; 4]>,
}

/// One of an address's two literals.
pub struct Half {
    /// From the sequence's [`origin`](Sequence::origin).
    pub distance: u32,
    pub relocations: [(u32, &'static str); 2],
}

fn wait(dependencies: Dependencies, target: &Target) -> Instruction {
    Instruction::new(Opcode::SWaitcntDepctr, &[], &[]).with_immediate(dependencies.immediate(target.family()))
}

impl Sequence {
    pub fn address(result: Register, target: &Target) -> Sequence {
        let [low, high] = [0, 1].map(|index| Operand::from(result.part(index, 1)));
        let mut instructions = SmallVec::new();
        instructions.push(Instruction::new(Opcode::SGetpcB64, &[result.into()], &[]));
        instructions.extend(scalar_writes_can_lag(target).then(|| wait(Dependencies::SCALAR_WRITES, target)));
        instructions.push(Instruction::new(Opcode::SAddU32, &[low], &[low, Operand::Literal(0)]));
        if target.generation() >= Generation::Gfx12 {
            // gfx12 leaves the top of the program counter clear.
            instructions.push(Instruction::new(Opcode::SSextI32I16, &[high], &[high]));
            instructions.push(wait(Dependencies::SCALAR_WRITES, target));
        }
        instructions.push(Instruction::new(Opcode::SAddcU32, &[high], &[high, Operand::Literal(0)]));
        Sequence { instructions }
    }

    /// Through VCC, to so many bytes from its own start. That is beyond a branch's reach, so the low half is a literal.
    pub fn jump(distance: i64, target: &Target) -> Sequence {
        let mut jump = Sequence::address(Register::VCC, target);
        if target.family() == Family::Gfx10 {
            jump.instructions.insert(0, wait(Dependencies::VECTOR_MEMORY_READS, target));
        }
        let distance = distance - i64::from(jump.origin(target));
        for instruction in &mut jump.instructions {
            match instruction.opcode {
                Opcode::SAddU32 => instruction.uses[1] = Operand::Literal(distance as u32),
                Opcode::SAddcU32 => instruction.uses[1] = Operand::integer((distance >> 32) as i32),
                _ => {}
            }
        }
        jump.instructions.extend(scalar_writes_can_lag(target).then(|| wait(Dependencies::SCALAR_WRITES, target)));
        jump.instructions.push(Instruction::new(Opcode::SSetpcB64, &[], &[Operand::VCC]));
        jump
    }

    pub fn size(&self, target: &Target) -> u32 {
        self.instructions.iter().map(|instruction| instruction.size(target)).sum()
    }

    fn end_of(&self, opcode: Opcode, target: &Target) -> u32 {
        let later = self.instructions.iter().rev().take_while(|instruction| instruction.opcode != opcode);
        self.size(target) - later.map(|instruction| instruction.size(target)).sum::<u32>()
    }

    /// The end of `s_getpc_b64`, whose address that gives.
    pub fn origin(&self, target: &Target) -> u32 {
        self.end_of(Opcode::SGetpcB64, target)
    }

    pub fn halves(&self, target: &Target) -> impl Iterator<Item = Half> {
        let distances =
            [Opcode::SAddU32, Opcode::SAddcU32].map(|opcode| self.end_of(opcode, target) - 4 - self.origin(target));
        distances.into_iter().zip(RELOCATIONS).map(|(distance, relocations)| Half { distance, relocations })
    }
}
