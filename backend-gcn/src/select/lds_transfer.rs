//! Loads straight into LDS, and loads that transpose.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{Access, Align, Instruction, Value, address_space};
use wavesmith_isa::Opcode::{self, *};

use super::Selector;
use super::ordering::Policy;
use super::resource::Request;
use crate::builder::{Part, Parts, ZERO, any_vector};
use crate::mir::{Bank, Inst, Op, Operand, Purpose};

/// For each size in bytes, the instruction for a pointer and for a buffer.
const LOADS: [(u32, [Opcode; 2]); 5] = [
    (1, [GlobalLoadLdsUbyte, BufferLoadLdsUbyte]),
    (2, [GlobalLoadLdsUshort, BufferLoadLdsUshort]),
    (4, [GlobalLoadLdsDword, BufferLoadLdsDword]),
    (12, [GlobalLoadLdsDwordx3, BufferLoadLdsDwordx3]),
    (16, [GlobalLoadLdsDwordx4, BufferLoadLdsDwordx4]),
];

const SYNCHRONOUS: [Intrinsic; 6] = [
    AmdgcnGlobalLoadLds,
    AmdgcnLoadToLds,
    AmdgcnRawBufferLoadLds,
    AmdgcnRawPtrBufferLoadLds,
    AmdgcnStructBufferLoadLds,
    AmdgcnStructPtrBufferLoadLds,
];
const ASYNCHRONOUS: [Intrinsic; 6] = [
    AmdgcnGlobalLoadAsyncLds,
    AmdgcnLoadAsyncToLds,
    AmdgcnRawBufferLoadAsyncLds,
    AmdgcnRawPtrBufferLoadAsyncLds,
    AmdgcnStructBufferLoadAsyncLds,
    AmdgcnStructPtrBufferLoadAsyncLds,
];

impl Selector<'_> {
    /// `None` if the intrinsic is not one of these.
    pub(super) fn lds_transfer(&mut self, intrinsic: Intrinsic, instruction: &Instruction) -> Option<Result<Parts>> {
        let operands = instruction.arguments(self.module);
        Some(match intrinsic {
            AmdgcnDsReadTr4B64 => self.read_transposed(DsReadB64TrB4, instruction),
            AmdgcnDsReadTr6B96 => self.read_transposed(DsReadB96TrB6, instruction),
            AmdgcnDsReadTr8B64 => self.read_transposed(DsReadB64TrB8, instruction),
            AmdgcnDsReadTr16B64 => self.read_transposed(DsReadB64TrB16, instruction),
            AmdgcnGlobalLoadTrB64 => self.read_transposed(GlobalLoadTrB64, instruction),
            AmdgcnGlobalLoadTrB128 => self.read_transposed(GlobalLoadTrB128, instruction),
            AmdgcnAsyncmark | AmdgcnWaitAsyncmark => {
                let mut inst = Inst::pseudo(if operands.is_empty() { Op::AsyncMark } else { Op::AsyncWait }, &[], &[]);
                inst.modifiers.immediate = operands.first().map_or(0, |&marks| self.immediate(marks) as u16);
                self.build.push(inst);
                Ok(Parts::new())
            }
            _ if SYNCHRONOUS.contains(&intrinsic) => self.load_to_lds(operands, Purpose::Ordered),
            _ if ASYNCHRONOUS.contains(&intrinsic) => self.load_to_lds(operands, Purpose::Asynchronous),
            _ => return None,
        })
    }

    fn read_transposed(&mut self, opcode: Opcode, instruction: &Instruction) -> Result<Parts> {
        let dwords = wavesmith_isa::Instruction::new(opcode, &[], &[]).def_dwords(0, &self.build.target);
        if self.module.bit_size(instruction.ty) != 32 * u64::from(dwords) || self.module.is_aggregate(instruction.ty) {
            return self.unsupported_operation(instruction);
        }
        let place = self.place(instruction.operands[0], Access::aligned(Align::DWORD))?;
        let result = self.build.register(Bank::Vector, dwords);
        self.access(opcode, Some(result), &[], place);
        self.elements_in(instruction.ty, &Part::all(result))
    }

    /// The instruction's offset counts on both sides, so nothing of the pointers is folded into it.
    fn load_to_lds(&mut self, operands: &[Value], purpose: Purpose) -> Result<Parts> {
        let &[source, destination, size, ref offsets @ .., offset, policy] = operands else { unreachable!("verified") };
        let Some(&(_, [global, buffer])) = LOADS.iter().find(|row| row.0 == self.immediate(size)) else {
            return self.unsupported(format!("a load of {} bytes into LDS", self.immediate(size)));
        };
        let (pointer, space) = (self.dwords(source)?, self.module.address_space(self.type_of(source)));
        let is_global = matches!(space, Some(address_space::GLOBAL | address_space::CONSTANT));
        let mut inst = Inst::new(if is_global { global } else { buffer }, &[], &[]).with_purpose(purpose);
        inst.modifiers.offset = self.immediate(offset) as i32;
        if !if is_global { global } else { buffer }.offset_range(&self.build.target).contains(&inst.modifiers.offset) {
            return self.unsupported(format!("the offset {} of a load into LDS", inst.modifiers.offset));
        }
        let (policy, destination) = (Policy::requested(self.immediate(policy)), self.dword(destination, 0)?);
        let destination = self.build.first_lane(destination);
        if is_global {
            let address = self.address(source, 0)?;
            let address = self.absorb_offset(address, address.offset);
            let uses: [Operand; 2] = match any_vector(&address.base) {
                true => [self.build.tuple(&address.base, Bank::Vector).into(), Operand::Off],
                false => [
                    self.build.vgpr(address.index.unwrap_or(ZERO)).into(),
                    self.build.tuple(&address.base, Bank::Scalar).into(),
                ],
            };
            inst.uses[..2].copy_from_slice(&uses);
            policy.apply(&self.build.target, &mut inst);
            self.build.set_m0(destination);
            self.build.push(inst);
            return Ok(Parts::new());
        }
        let (address, scalars) = match (offsets, space) {
            ([in_vgprs @ .., scalar], _) => (self.concatenated(in_vgprs)?, vec![pointer, self.value(*scalar)?]),
            (_, Some(address_space::BUFFER_FAT_POINTER)) => {
                (pointer[..1].into(), vec![pointer[1..].into(), smallvec![ZERO]])
            }
            _ => return self.unsupported("a load into LDS from this address space"),
        };
        (inst.modifiers.offen, inst.modifiers.idxen) = (true, address.len() == 2);
        self.build.set_m0(destination);
        self.issue(Request { inst, data: Parts::new(), address, scalars, result_dwords: 0, policy });
        Ok(Parts::new())
    }
}
