//! Evaluates IR constants: a scalar to a number or to an offset from a symbol, and an initialiser to its bytes.
//!
//! An expression that no relocation can express, such as the product of two addresses, is a located error.

use wavesmith_frontend::ir::{
    BinaryOp, CastOp, Constant, ConstantKind, Declarations, GlobalId, Op, Type, address_space, low_bits, sign_extend,
};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_midend::analysis::{GepStep, gep_steps};

/// The value of a scalar constant: `offset`, plus the address of `symbol` if there is one.
#[derive(Clone, Copy)]
pub struct RelocatableValue {
    pub symbol: Option<GlobalId>,
    pub offset: u64,
}

impl RelocatableValue {
    fn absolute(number: u64) -> RelocatableValue {
        RelocatableValue { symbol: None, offset: number }
    }
}

/// The pointer that a flat null pointer becomes when it is cast to an address space. Zero is a valid address in LDS
/// and scratch, so their null pointer is all ones.
pub fn null_pointer(space: u32) -> u64 {
    match space {
        address_space::LOCAL | address_space::PRIVATE | address_space::REGION => u32::MAX.into(),
        _ => 0,
    }
}

/// Evaluates a scalar constant of at most 64 bits. The recursion is bounded by the IR readers' limit on nesting.
pub fn evaluate(module: &Declarations, constant: Constant, position: Position) -> Result<RelocatableValue> {
    let data = module.constant_data(constant);
    match &data.kind {
        ConstantKind::Int(bits) | ConstantKind::Float(bits) => Ok(RelocatableValue::absolute(*bits)),
        ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison => Ok(RelocatableValue::absolute(0)),
        ConstantKind::Global(global) => Ok(RelocatableValue { symbol: Some(*global), offset: 0 }),
        ConstantKind::Expression { op, operands, .. } if module.vector_length(data.ty).is_none() => {
            evaluate_expression(module, *op, operands, data.ty, position)
        }
        _ => Err(Diagnostic::unsupported(position, "this kind of constant")),
    }
}

fn evaluate_expression(
    module: &Declarations,
    op: Op,
    operands: &[Constant],
    ty: Type,
    position: Position,
) -> Result<RelocatableValue> {
    let unsupported = |what| Err(Diagnostic::unsupported(position, what));
    let source_type = module.constant_data(operands[0]).ty;
    let (bits, source_bits) = (module.bit_size(ty) as u32, module.bit_size(source_type) as u32);
    if bits > 64 || source_bits > 64 || module.vector_length(source_type).is_some() {
        return unsupported("a constant expression of this type");
    }
    let mut value = evaluate(module, operands[0], position)?;
    match op {
        Op::Cast(CastOp::AddrSpaceCast) => {
            let [from, to] = [source_type, ty].map(|ty| module.address_space(ty).unwrap_or(address_space::FLAT));
            if value.symbol.is_none() && value.offset == null_pointer(from) {
                return Ok(RelocatableValue::absolute(null_pointer(to)));
            }
            // The high half of such a pointer is the aperture, which is known only at run time.
            if null_pointer(from) != 0 {
                return unsupported("a constant flat pointer into LDS or scratch");
            }
        }
        Op::Cast(
            CastOp::Bitcast | CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr | CastOp::Trunc | CastOp::ZExt,
        ) => {}
        Op::GetElementPtr(element) => {
            value.offset = value.offset.wrapping_add(gep_offset(module, element, &operands[1..], position)?);
        }
        Op::Binary(op) => {
            let right = evaluate(module, operands[1], position)?;
            value.offset = match (op, value.symbol, right.symbol) {
                (BinaryOp::Add, None, _) | (BinaryOp::Add, _, None) => value.offset.wrapping_add(right.offset),
                (BinaryOp::Sub, _, None) => value.offset.wrapping_sub(right.offset),
                (BinaryOp::Xor, None, None) => value.offset ^ right.offset,
                _ => return unsupported("this arithmetic on addresses in a constant"),
            };
            value.symbol = value.symbol.or(right.symbol);
        }
        _ => return unsupported("this constant expression"),
    }
    match value.symbol {
        None => Ok(RelocatableValue::absolute(value.offset & low_bits(bits))),
        Some(_) if bits > source_bits => unsupported("a widened address in a constant"),
        Some(_) => Ok(value),
    }
}

/// The offset in bytes that a constant `getelementptr` adds to its base.
fn gep_offset(module: &Declarations, ty: Type, indices: &[Constant], position: Position) -> Result<u64> {
    let mut total = 0u64;
    for step in gep_steps(module, ty, indices.iter().map(|&index| index.into())) {
        let offset = match step {
            GepStep::Field { offset } => offset,
            GepStep::Scaled { index, stride } => {
                let index = index.as_constant().expect("a constant's operands are constants");
                let value = evaluate(module, index, position)?;
                if value.symbol.is_some() {
                    return Err(Diagnostic::unsupported(position, "an address as a constant index"));
                }
                let width = module.bit_size(module.constant_data(index).ty).min(64) as u32;
                (sign_extend(value.offset, width) as u64).wrapping_mul(stride)
            }
        };
        total = total.wrapping_add(offset);
    }
    Ok(total)
}

/// A place in a constant's bytes that receives the 64-bit address of `symbol`, plus `addend`.
#[derive(Clone, Copy)]
pub struct AddressFixup {
    pub offset: u64,
    pub symbol: GlobalId,
    pub addend: i64,
}

/// A constant as it lies in memory.
#[derive(Default)]
pub struct ConstantBytes {
    /// The contents, with zeros for padding, undefined values and addresses.
    pub bytes: Vec<u8>,
    /// The addresses among the contents, in ascending order of offset.
    pub addresses: Vec<AddressFixup>,
}

impl ConstantBytes {
    pub fn of(module: &Declarations, constant: Constant, position: Position) -> Result<ConstantBytes> {
        let size = module.alloc_size(module.constant_data(constant).ty) as usize;
        let mut contents = ConstantBytes { bytes: vec![0; size], addresses: Vec::new() };
        // Offsets are in bits, since a vector's elements may be narrower than a byte.
        let mut worklist = vec![(constant, 0u64)];
        while let Some((constant, bit_offset)) = worklist.pop() {
            let data = module.constant_data(constant);
            let bits = module.bit_size(data.ty);
            match &data.kind {
                ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison => {}
                ConstantKind::Bytes(bytes) => {
                    contents.bytes[bit_offset as usize / 8..][..bytes.len()].copy_from_slice(bytes);
                }
                ConstantKind::Wide(words) => contents.write_bits(bit_offset, bits, words),
                ConstantKind::Aggregate(members) => {
                    for (index, &member) in members.iter().enumerate().rev() {
                        let member_offset = match module.vector_length(data.ty) {
                            Some(length) => index as u64 * (bits / u64::from(length)),
                            None => 8 * module.member_offset(data.ty, index as u64),
                        };
                        worklist.push((member, bit_offset + member_offset));
                    }
                }
                _ => contents.write_scalar(bit_offset, bits, evaluate(module, constant, position)?, position)?,
            }
        }
        Ok(contents)
    }

    fn write_scalar(&mut self, bit_offset: u64, bits: u64, value: RelocatableValue, position: Position) -> Result<()> {
        match value.symbol {
            None => self.write_bits(bit_offset, bits, &[value.offset]),
            Some(symbol) if bits == 64 => {
                self.addresses.push(AddressFixup { offset: bit_offset / 8, symbol, addend: value.offset as i64 });
            }
            Some(_) => {
                return Err(Diagnostic::unsupported(position, format!("a {bits}-bit address in an initialiser")));
            }
        }
        Ok(())
    }

    /// Writes a number of `bits` bits, given as little-endian words, over bits that are still zero.
    fn write_bits(&mut self, bit_offset: u64, bits: u64, words: &[u64]) {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        for (index, byte) in bytes.take(bits.div_ceil(8) as usize).enumerate() {
            let position = bit_offset as usize / 8 + index;
            let [low, carried] = (u16::from(byte) << (bit_offset % 8)).to_le_bytes();
            self.bytes[position] |= low;
            if carried != 0 {
                self.bytes[position + 1] |= carried;
            }
        }
    }
}
