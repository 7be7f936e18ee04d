//! LDS DMA: the intrinsics that load from global memory or a buffer straight into LDS, without a VGPR for the data.
//!
//! The LDS address is the sum of `m0`, the instruction's offset and the lane's place. The offset is added to the source
//! address too, so no constant of either pointer can be folded into it.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Value, address_space};
use wavesmith_isa::Opcode::{self, *};

use super::Selector;
use super::cache_policy::CachePolicy;
use super::descriptor::{DescriptorAccess, buffer_operands};
use crate::builder::{Parts, ZERO};
use crate::mir::{Inst, Purpose};

/// The opcodes that load this many bytes for each lane: the one for a global pointer, and the one for a buffer.
fn opcodes_for_size(bytes: u32) -> Option<(Opcode, Opcode)> {
    Some(match bytes {
        1 => (GlobalLoadLdsUbyte, BufferLoadLdsUbyte),
        2 => (GlobalLoadLdsUshort, BufferLoadLdsUshort),
        4 => (GlobalLoadLdsDword, BufferLoadLdsDword),
        12 => (GlobalLoadLdsDwordx3, BufferLoadLdsDwordx3),
        16 => (GlobalLoadLdsDwordx4, BufferLoadLdsDwordx4),
        _ => return None,
    })
}

impl Selector<'_> {
    /// Selects a load into LDS. `purpose` says whether it is asynchronous.
    pub(super) fn select_load_to_lds(&mut self, operands: &[Value], purpose: Purpose) -> Result<Parts> {
        // The buffer intrinsics have an index if they are `struct` ones, a lane offset and a scalar offset in the
        // middle.
        let &[source, destination, size, ref buffer_offsets @ .., offset, policy] = operands else {
            unreachable!("the verifier has checked the signature")
        };
        let Some((global_opcode, buffer_opcode)) = opcodes_for_size(self.immediate(size)) else {
            return self.unsupported(format!("a load of {} bytes into LDS", self.immediate(size)));
        };
        let (source_dwords, space) = (self.dwords_of(source)?, self.module.address_space(self.type_of(source)));
        let is_global = matches!(space, Some(address_space::GLOBAL | address_space::CONSTANT));
        let opcode = if is_global { global_opcode } else { buffer_opcode };
        let offset = self.immediate(offset) as i32;
        if !opcode.offset_range(&self.builder.target).contains(&offset) {
            return self.unsupported(format!("the offset {offset} of a load into LDS"));
        }
        let mut inst = Inst::new(opcode, &[], &[]).with_purpose(purpose).with_offset(offset);
        let policy = CachePolicy::of_intrinsic(self.immediate(policy));
        let lds_address = self.part_of(destination)?;
        let lds_address = self.builder.read_first_lane(lds_address);

        if is_global {
            let address = self.address_at(source, 0)?;
            let address = self.fold_offset_into_base(address);
            self.set_address_operands(&mut inst, address);
            policy.apply(&self.builder.target, &mut inst);
            self.builder.set_m0(lds_address);
            self.builder.push(inst);
            return Ok(Parts::new());
        }

        let (address, scalar_operands) = match *buffer_offsets {
            [ref index_and_offset @ .., scalar_offset] => {
                (self.dwords_of_all(index_and_offset)?, buffer_operands(&source_dwords, self.part_of(scalar_offset)?))
            }
            [] if space == Some(address_space::BUFFER_FAT_POINTER) => {
                let (lane_offset, resource) = source_dwords.split_at(1);
                (lane_offset.into(), buffer_operands(resource, ZERO))
            }
            [] => return self.unsupported("a load into LDS from this address space"),
        };
        inst.modifiers.offen = true;
        // The address always has a lane offset. A second dword is the index of a `struct` intrinsic.
        inst.modifiers.idxen = address.len() == 2;
        self.builder.set_m0(lds_address);
        let access = DescriptorAccess { inst, data: Parts::new(), address, scalar_operands, result_dwords: 0, policy };
        Ok(self.emit_descriptor_access(access))
    }
}
