//! The operands of memory instructions, by role.
//!
//! `Inst::uses` follows the assembly syntax, in which the address and the data have different positions in each
//! format. Passes name the role instead of the position.

use wavesmith_isa::{self as isa, Flags, Format, Opcode};

use super::inst::Inst;
use super::operand::Operand;
use crate::register::Reg;

/// The role of one use of a memory instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryOperand {
    /// The VGPRs with each lane's address, offset, index or coordinates (`vaddr`).
    Address,
    /// The value that a store writes, or the operand of an atomic (`vdata`).
    Data,
    /// The second value of a `ds_write2` or an LDS compare-and-swap (`data1`).
    SecondData,
    /// The SGPRs with a base address that all lanes share (`saddr`, `sbase`).
    ScalarBase,
    /// The descriptor of a buffer or an image (`srsrc`).
    Resource,
    /// The descriptor of a sampler (`ssamp`).
    Sampler,
    /// An offset in an SGPR or an inline constant (`soffset`).
    ScalarOffset,
}

impl MemoryOperand {
    /// The index in `Inst::uses` of the opcode's operand with this role, if it has one.
    pub fn position(self, opcode: Opcode) -> Option<usize> {
        let position = MemoryOperand::order(opcode).iter().position(|&role| role == self)?;
        (position < opcode.info().uses.len()).then_some(position)
    }

    /// The roles of the opcode's uses, in order. The opcode may lack the last ones.
    fn order(opcode: Opcode) -> &'static [MemoryOperand] {
        use MemoryOperand::*;
        let has_data = opcode.has(Flags::STORE | Flags::ATOMIC);
        let roles: &[MemoryOperand] = match opcode.format() {
            Format::Ds if opcode.has(Flags::READS_M0) || opcode == Opcode::DsSwizzleB32 => return &[Data],
            Format::Ds => return &[Address, Data, SecondData],
            // The lane's number takes the place of the address.
            _ if matches!(opcode, Opcode::GlobalLoadDwordAddtid | Opcode::GlobalStoreDwordAddtid) => {
                &[Data, ScalarBase]
            }
            // An asynchronous copy has its address in LDS in the place of the data.
            Format::Global if opcode.is_asynchronous_load() => return &[Data, Address, ScalarBase],
            Format::Flat | Format::Global | Format::Scratch if has_data => return &[Address, Data, ScalarBase],
            Format::Flat | Format::Global | Format::Scratch => return &[Address, ScalarBase],
            Format::Smem if opcode.has(Flags::SCALAR_BUFFER) => &[Data, Resource, ScalarOffset],
            Format::Smem => &[Data, ScalarBase, ScalarOffset],
            Format::Mubuf | Format::Mtbuf => &[Data, Address, Resource, ScalarOffset],
            Format::Mimg => &[Data, Address, Resource, Sampler],
            _ => return &[],
        };
        if has_data { roles } else { &roles[1..] }
    }
}

impl Inst {
    /// The uses that hold the second and the third dword of an image's address, if those are not in one tuple with the
    /// first.
    pub const SCATTERED_ADDRESSES: [usize; 2] = [3, 4];

    /// The use with this role, or `Off` if the instruction has none.
    pub fn memory_operand(&self, role: MemoryOperand) -> Operand {
        let position = self.opcode().and_then(|opcode| role.position(opcode));
        position.map_or(Operand::Off, |position| self.uses[position])
    }

    /// Sets the use with this role, which the opcode must have.
    pub fn set_memory_operand(&mut self, role: MemoryOperand, operand: impl Into<Operand>) {
        let position = self.opcode().and_then(|opcode| role.position(opcode));
        self.uses[position.expect("the opcode has an operand with this role")] = operand.into();
    }

    /// The register that a load writes or a store reads.
    pub fn memory_data(&self) -> Option<Reg> {
        if self.flags().contains(Flags::LOAD) { self.defs[0] } else { self.memory_operand(MemoryOperand::Data) }.reg()
    }

    /// Sets the register that a load writes or a store reads.
    pub fn set_memory_data(&mut self, data: Reg) {
        if self.flags().contains(Flags::LOAD) {
            self.defs[0] = data.into();
        } else {
            self.set_memory_operand(MemoryOperand::Data, data);
        }
    }

    /// The dwords of the address of an image instruction, if it names them one by one (NSA).
    pub fn scattered_address(&self) -> Option<impl Iterator<Item = Reg>> {
        let [second, third] = Inst::SCATTERED_ADDRESSES.map(|position| self.uses[position]);
        let is_scattered = second != Operand::Off && self.opcode()?.format() == Format::Mimg;
        let dwords = is_scattered.then(|| [self.memory_operand(MemoryOperand::Address), second, third])?;
        Some(dwords.into_iter().filter_map(Operand::reg))
    }

    /// Like [`Inst::physical`], but it also holds a scattered address.
    #[inline]
    pub fn bundle(&self, opcode: Opcode, target: &isa::Target) -> isa::Bundle {
        let mut physical = self.physical(opcode);
        let Some(dwords) = self.scattered_address() else { return isa::Bundle::Single(physical) };
        for position in Inst::SCATTERED_ADDRESSES {
            physical.uses[position] = isa::Operand::Off;
        }
        let numbers: Vec<u8> = dwords.map(|reg| reg.number() as u8).collect();
        let addresses = isa::Addresses::new(&numbers).expect("an instruction can name three addresses");
        isa::Bundle::with_addresses(physical, addresses, target)
    }
}

/// Makes a load of `data` from scratch, or a store of it. The address is the sum of `lane_offset`, which is a VGPR,
/// `base`, which is an SGPR, and `offset`.
pub(super) fn scratch_access(
    resource: Reg,
    opcode: Opcode,
    data: Reg,
    lane_offset: Option<Reg>,
    base: Option<Reg>,
    offset: i32,
) -> Inst {
    assert!(opcode.has(Flags::LOAD | Flags::STORE), "scratch is private to a lane, so it needs no atomics");
    let mut inst = Inst::new(opcode, &[], &[]).with_offset(offset);
    inst.set_memory_data(data);
    inst.set_memory_operand(MemoryOperand::Address, lane_offset.map_or(Operand::Off, Operand::from));
    if opcode.format() == Format::Scratch {
        inst.set_memory_operand(MemoryOperand::ScalarBase, base.map_or(Operand::Off, Operand::from));
    } else {
        inst.set_memory_operand(MemoryOperand::Resource, resource);
        inst.set_memory_operand(MemoryOperand::ScalarOffset, base.map_or(Operand::integer(0), Operand::from));
        inst.modifiers.offen = lane_offset.is_some();
    }
    inst
}

#[cfg(test)]
mod tests {
    use wavesmith_isa::OperandClass;

    use super::MemoryOperand::{self, *};
    use super::*;

    #[test]
    fn each_use_of_a_memory_access_has_a_role_that_suits_its_class() {
        let accesses = Opcode::ALL.iter().filter(|opcode| opcode.has(Flags::LOAD | Flags::STORE | Flags::ATOMIC));
        // A tensor copy has only its descriptors, which no pass reads.
        for &opcode in accesses.filter(|opcode| opcode.format() != Format::Tensor) {
            let (info, roles) = (opcode.info(), MemoryOperand::order(opcode));
            assert!(info.uses.len() <= roles.len(), "{}", info.mnemonic);
            for (operand, role) in info.uses.iter().zip(roles) {
                let is_vgpr = operand.class == OperandClass::Vgpr;
                let suits = match role {
                    Address | SecondData => is_vgpr,
                    Data => is_vgpr != (info.format == Format::Smem),
                    ScalarBase => !is_vgpr && operand.dwords <= 2,
                    Resource | Sampler => !is_vgpr && operand.dwords >= 4,
                    ScalarOffset => !is_vgpr && operand.dwords == 1,
                };
                assert!(suits, "{role:?} of {}", info.mnemonic);
            }
        }
    }
}
