//! Addressing modes. A pointer is kept as the sum of a base, a per-lane offset and a constant for as long as only
//! memory instructions use it, since those can do the additions themselves.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, Value};
use wavesmith_isa::{Format, Opcode};

use super::Selector;
use crate::builder::{Pair, Part, Parts, ZERO};
use crate::constants::{self, RelocatableValue};
use crate::load_store::usable_offsets;

/// The width of a buffer fat pointer: a 32-bit offset, and above it a buffer descriptor.
pub(super) const FAT_POINTER_BITS: u32 = 160;
/// The width of a buffer descriptor.
pub(super) const RESOURCE_BITS: u32 = 128;

/// A pointer as the sum of `base`, `lane_offset` and `offset`, in the pointer's width.
#[derive(Clone, Copy)]
pub(super) struct Address {
    /// The high half is zero for a 32-bit pointer.
    pub base: Pair,
    /// An unsigned 32-bit offset in a VGPR. Only a 64-bit base in SGPRs can have one.
    pub lane_offset: Option<Part>,
    pub offset: i64,
    pub is_64_bit: bool,
    /// Whether the sum counts from the start of the function's stack frame.
    pub is_in_frame: bool,
    /// For a buffer fat pointer, the descriptor of the buffer into which the sum is an offset.
    pub resource: Option<[Part; 4]>,
}

impl Address {
    pub fn new_64(base: Pair) -> Address {
        Address { base, lane_offset: None, offset: 0, is_64_bit: true, is_in_frame: false, resource: None }
    }

    pub fn new_32(pointer: Part) -> Address {
        let (base, offset) = match pointer.constant() {
            Some(bits) => (ZERO, (bits as i32).into()),
            None => (pointer, 0),
        };
        Address { offset, is_64_bit: false, ..Address::new_64([base, ZERO]) }
    }

    /// The address of a byte of the function's stack frame.
    pub fn in_frame(offset: u32) -> Address {
        Address { is_in_frame: true, ..Address::new_32(Part::Const(offset)) }
    }

    /// Adds a constant, wrapping in the pointer's width.
    pub fn plus(self, bytes: i64) -> Address {
        let offset = self.offset.wrapping_add(bytes);
        Address { offset: if self.is_64_bit { offset } else { (offset as i32).into() }, ..self }
    }

    /// The parts of the IR pointer, given the sum of the address's terms.
    pub fn pointer_parts(self, sum: Pair) -> Parts {
        let mut parts: Parts = if self.is_64_bit { &sum[..] } else { &sum[..1] }.into();
        parts.extend(self.resource.into_iter().flatten());
        parts
    }
}

impl Selector<'_> {
    /// The address in a pointer, or in one element of a vector of pointers.
    pub(super) fn address_at(&mut self, pointer: Value, element: u32) -> Result<Address> {
        if let Some(address) = pointer.as_inst().and_then(|inst| self.addresses[inst]) {
            return Ok(address);
        }
        let shape = self.shape_of(pointer);
        // Accesses to one global share its address, and take their offsets as immediates.
        if let Some(constant) = pointer.as_constant().filter(|_| shape.bits == 64 && shape.count == 1) {
            let RelocatableValue { symbol, offset } = constants::evaluate(self.module, constant, self.position)?;
            if symbol.is_some() {
                let base = self.materialise_relocatable(RelocatableValue { symbol, offset: 0 })?;
                return Ok(Address::new_64(base).plus(offset as i64));
            }
        }
        match shape.bits {
            32 => Ok(Address::new_32(self.part_at(pointer, element)?)),
            64 => Ok(Address::new_64(self.pair_at(pointer, element)?)),
            FAT_POINTER_BITS => {
                let start = if shape.count == 1 { 0 } else { element as usize * shape.parts_per_element() };
                let parts = self.parts_of(pointer)?;
                let resource = std::array::from_fn(|dword| parts[start + 1 + dword]);
                Ok(Address { resource: Some(resource), ..Address::new_32(parts[start]) })
            }
            _ => self.unsupported(format!("addressing through {}", self.type_name(self.type_of(pointer)))),
        }
    }

    /// Records that an instruction's result is this address, and returns the result's parts. The terms are added up
    /// only if some use needs the pointer as a value.
    pub(super) fn define_address(&mut self, inst: ir::Inst, address: Address) -> Parts {
        self.addresses[inst] = Some(address);
        let is_needed = self.summary.has_non_address_use(inst);
        address.pointer_parts(if is_needed { self.materialise_address(address) } else { [Part::Undef; 2] })
    }

    /// Adds up the terms of an address.
    pub(super) fn materialise_address(&mut self, address: Address) -> Pair {
        let mut address = self.fold_offset_into_base(address);
        if address.is_in_frame
            && let Some(frame_base) = self.builder.function.frame_base()
        {
            let frame_start = self.stack_register_as_pointer(frame_base);
            address.base[0] = self.builder.add(frame_start, address.base[0]);
        }
        self.fold_lane_offset_into_base(address).base
    }

    /// Moves `bytes` of the constant offset into the base.
    pub(super) fn move_bytes_into_base(&mut self, address: Address, bytes: i64) -> Address {
        let base = if address.is_64_bit {
            self.builder.add_64(address.base, Part::constant_64(bytes as u64))
        } else {
            [self.builder.add(address.base[0], Part::Const(bytes as u32)), ZERO]
        };
        Address { base, ..address.plus(bytes.wrapping_neg()) }
    }

    pub(super) fn fold_offset_into_base(&mut self, address: Address) -> Address {
        self.move_bytes_into_base(address, address.offset)
    }

    pub(super) fn fold_lane_offset_into_base(&mut self, address: Address) -> Address {
        let Some(lane_offset) = address.lane_offset else { return address };
        debug_assert!(address.is_64_bit);
        Address { base: self.builder.add_64(address.base, [lane_offset, ZERO]), lane_offset: None, ..address }
    }

    /// Leaves a constant offset that the opcode can encode, and moves the rest into the base.
    pub(super) fn legalise_offset(&mut self, address: Address, opcode: Opcode) -> Address {
        let range = usable_offsets(opcode, &self.builder.target);
        if i32::try_from(address.offset).is_ok_and(|offset| range.contains(&offset)) {
            return address;
        }
        // Rounding a negative offset down would put the base below the object, and these formats check the base.
        if address.offset < 0 && matches!(opcode.format(), Format::Flat | Format::Ds | Format::Mubuf) {
            return self.fold_offset_into_base(address);
        }
        // Only the high bits move, so that neighbouring accesses share the addition. A limit that counts dwords has
        // its two low bits clear, but those stay in the offset too.
        let low_bits = if *range.end() == 0 { 0 } else { *range.end() | 3 };
        self.move_bytes_into_base(address, address.offset & !i64::from(low_bits))
    }
}
