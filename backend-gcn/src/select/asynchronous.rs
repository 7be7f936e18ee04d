//! The copies between global memory and LDS that CDNA 5 runs beside the wave. The program waits for them itself, so each
//! only has to keep its place among the other accesses.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::Value;
use wavesmith_isa::{Flags, Format, Opcode};

use super::Selector;
use super::cache_policy::CachePolicy;
use crate::builder::{Part, Parts, ZERO, any_vector};
use crate::mir::{Bank, Inst, MemoryOperand};

impl Selector<'_> {
    /// Copies are not counted between marks, so a wait for a mark is one for them all.
    pub(super) fn wait_for_all_copies(&mut self) -> Parts {
        self.push_ordered(Inst::immediate(Opcode::SWaitAsynccnt, 0));
        self.push_ordered(Inst::immediate(Opcode::SWaitTensorcnt, 0))
    }

    /// Selects an intrinsic of the table `asynchronous_copy_opcode`. The cache policy is its last operand, but for the
    /// mask of the work-groups that a cluster's copy goes to.
    pub(super) fn select_asynchronous_copy(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Parts> {
        self.require_opcode(opcode)?;
        let (operands, mask) = operands.split_at(operands.len() - usize::from(opcode.has(Flags::READS_M0)));
        let (&policy, operands) = operands.split_last().expect("the verifier has checked the signature");
        let mut inst = match opcode.format() {
            Format::Tensor => self.tensor_copy(opcode, operands)?,
            _ => self.lane_copy(opcode, operands)?,
        };
        CachePolicy::of_intrinsic(self.immediate(policy)).apply(&self.builder.target, &mut inst);
        self.set_cluster_mask(mask)?;
        self.select_as(inst)
    }

    /// Puts the mask of the work-groups that share a load in `m0`, if the load has one.
    pub(super) fn set_cluster_mask(&mut self, mask: &[Value]) -> Result<()> {
        if let &[mask] = mask {
            let mask = self.part_of(mask)?;
            let mask = self.builder.in_sgpr(mask);
            self.builder.set_m0(Part::of(mask));
        }
        Ok(())
    }

    /// A copy whose operands are the groups of a tensor descriptor, which are taken from the first lane.
    fn tensor_copy(&mut self, opcode: Opcode, groups: &[Value]) -> Result<Inst> {
        let mut inst = Inst::new(opcode, &[], &[]);
        for (position, &group) in groups.iter().enumerate() {
            let dwords = self.dwords_of(group)?;
            let uniform: Parts = dwords.iter().map(|&dword| Part::of(self.builder.in_sgpr(dword))).collect();
            inst.uses[position] = self.builder.materialise(&uniform, Bank::Scalar).into();
        }
        Ok(inst)
    }

    /// A copy for which each lane has a global pointer and one into LDS. The hardware adds the offset to both.
    fn lane_copy(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Inst> {
        let offset = self.immediate(operands[2]) as i32;
        let is_encodable = opcode.offset_range(&self.builder.target).contains(&offset);
        let (added, offset) = if is_encodable { (0, offset) } else { (offset, 0) };
        let global = self.address_at(operands[0], 0)?.plus(added.into());
        let global = self.fold_offset_into_base(global);
        let lds = self.address_at(operands[1], 0)?.plus(added.into());
        let [lds, _] = self.materialise_address(lds);

        let mut inst = Inst::new(opcode, &[], &[]).with_offset(offset);
        inst.set_memory_operand(MemoryOperand::Data, self.builder.in_vgpr(lds));
        if any_vector(&global.base) {
            let pointer = self.materialise_address(global);
            inst.set_memory_operand(MemoryOperand::Address, self.builder.materialise(&pointer, Bank::Vector));
        } else {
            inst.set_memory_operand(MemoryOperand::Address, self.builder.in_vgpr(global.lane_offset.unwrap_or(ZERO)));
            inst.set_memory_operand(MemoryOperand::ScalarBase, self.builder.materialise(&global.base, Bank::Scalar));
        }
        Ok(inst)
    }
}
