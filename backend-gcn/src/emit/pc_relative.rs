//! The sequences of instructions that compute an address from the program counter.
//!
//! Their literals depend on the distances between their instructions, so nothing may be inserted among those. They are
//! therefore expanded only at emission, and contain their own cures for hazards.

use smallvec::SmallVec;
use wavesmith_isa::elf::{R_AMDGPU_GOTPCREL32_HI, R_AMDGPU_GOTPCREL32_LO, R_AMDGPU_REL32_HI, R_AMDGPU_REL32_LO};
use wavesmith_isa::{Dependencies, Features, Hazards, Instruction, Opcode, Operand, Register, Target};

/// A literal is the last dword of its instruction.
const LITERAL_BYTES: u32 = 4;

/// Which address a sequence computes for a symbol.
#[derive(Clone, Copy)]
pub enum Addressing {
    Direct,
    /// The address of the symbol's entry in the global offset table.
    GotEntry,
}

/// The relocation of one of the two literals of an address.
pub struct LiteralRelocation {
    /// The relocation's ELF type.
    pub kind: u32,
    /// What assembly text writes for that type, after the symbol and an `@`.
    pub specifier: &'static str,
    /// The literal's offset from the sequence's start.
    pub offset: u32,
    /// The relocation is relative to the literal, but the sum to the result of `s_getpc_b64`. This makes up for that.
    pub addend: u32,
}

pub struct PcRelativeSequence<'a> {
    pub instructions: SmallVec<[Instruction; 4]>,
    target: &'a Target,
}

impl<'a> PcRelativeSequence<'a> {
    /// Adds a 64-bit distance to the program counter. Both halves of the distance are literals, which are left at zero.
    pub fn address(result: Register, target: &'a Target) -> PcRelativeSequence<'a> {
        let mut sequence = PcRelativeSequence { instructions: SmallVec::new(), target };
        sequence.push_address(result, [Operand::Literal(0); 2]);
        sequence
    }

    /// Jumps through VCC to this many bytes from the sequence's own start. Its size does not depend on the distance.
    pub fn long_jump(distance: i64, target: &'a Target) -> PcRelativeSequence<'a> {
        let mut sequence = PcRelativeSequence { instructions: SmallVec::new(), target };
        if target.has_hazard(Hazards::VMEM_TO_SCALAR_WRITE) {
            sequence.push_wait(Dependencies::VECTOR_MEMORY_READS);
        }
        let from_pc = distance - i64::from(sequence.size() + get_pc(Register::VCC).size(target));
        // The high half is 0 or -1, and so an inline constant.
        sequence
            .push_address(Register::VCC, [Operand::Literal(from_pc as u32), Operand::integer((from_pc >> 32) as i32)]);
        sequence.wait_for_scalar_writes();
        sequence.instructions.push(Instruction::new(Opcode::SSetpcB64, &[], &[Operand::VCC]));
        sequence
    }

    fn push_address(&mut self, result: Register, [low_distance, high_distance]: [Operand; 2]) {
        let [low, high] = [0, 1].map(|index| Operand::from(result.part(index, 1)));
        self.instructions.push(get_pc(result));
        self.wait_for_scalar_writes();
        self.instructions.push(Instruction::new(Opcode::SAddU32, &[low], &[low, low_distance]));
        if self.target.has(Features::GETPC_ZERO_EXTENDS) {
            self.instructions.push(Instruction::new(Opcode::SSextI32I16, &[high], &[high]));
            self.wait_for_scalar_writes();
        }
        self.instructions.push(Instruction::new(Opcode::SAddcU32, &[high], &[high, high_distance]));
    }

    /// Adds a wait for the SALU's writes, on the processors that do not always interlock them.
    fn wait_for_scalar_writes(&mut self) {
        if self.target.has_hazard(Hazards::VALU_MASK_WRITE | Hazards::VALU_READ_SGPR) {
            self.push_wait(Dependencies::SCALAR_WRITES);
        }
    }

    fn push_wait(&mut self, counters: Dependencies) {
        let immediate = counters.immediate(self.target.family());
        self.instructions.push(Instruction::new(Opcode::SWaitcntDepctr, &[], &[]).with_immediate(immediate));
    }

    /// The size of the sequence in bytes.
    pub fn size(&self) -> u32 {
        self.instructions.iter().map(|instruction| instruction.size(self.target)).sum()
    }

    /// The offset from the sequence's start to the end of its instruction with this opcode.
    fn end_of(&self, opcode: Opcode) -> u32 {
        let index = self.instructions.iter().position(|instruction| instruction.opcode == opcode);
        let through_it = &self.instructions[..=index.expect("every sequence has this instruction")];
        through_it.iter().map(|instruction| instruction.size(self.target)).sum()
    }

    /// The relocations of the literals of an [`address`](Self::address): the low half's, and then the high half's.
    pub fn relocations(&self, addressing: Addressing) -> [LiteralRelocation; 2] {
        let [low, high] = match addressing {
            Addressing::Direct => [(R_AMDGPU_REL32_LO, "rel32@lo"), (R_AMDGPU_REL32_HI, "rel32@hi")],
            Addressing::GotEntry => {
                [(R_AMDGPU_GOTPCREL32_LO, "gotpcrel32@lo"), (R_AMDGPU_GOTPCREL32_HI, "gotpcrel32@hi")]
            }
        };
        // `s_getpc_b64` gives the address of its own end.
        let pc = self.end_of(Opcode::SGetpcB64);
        [(Opcode::SAddU32, low), (Opcode::SAddcU32, high)].map(|(opcode, (kind, specifier))| {
            let offset = self.end_of(opcode) - LITERAL_BYTES;
            LiteralRelocation { kind, specifier, offset, addend: offset - pc }
        })
    }
}

fn get_pc(result: Register) -> Instruction {
    Instruction::new(Opcode::SGetpcB64, &[result.into()], &[])
}
