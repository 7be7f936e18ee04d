//! Evaluates constants: to a number or a symbol's address, and to the bytes of an initialiser.

use wavesmith_frontend::ir::{
    BinaryOp, CastOp, Constant, ConstantKind, Declarations, GlobalId, Op, Type, address_space, low_bits, sign_extend,
};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_midend::analysis::{GepStep, gep_steps};

/// A number, or a symbol's address plus that number.
#[derive(Clone, Copy)]
pub struct Scalar {
    pub symbol: Option<GlobalId>,
    pub offset: u64,
}

/// The pointer that a flat null becomes in an address space. Zero is a valid address in LDS and scratch.
pub fn null_of(space: u32) -> u64 {
    if matches!(space, address_space::LOCAL | address_space::PRIVATE | address_space::REGION) {
        u32::MAX.into()
    } else {
        0
    }
}

/// Recursion is bounded by the readers' limit on nesting.
pub fn evaluate(module: &Declarations, constant: Constant, position: Position) -> Result<Scalar> {
    let data = module.constant_data(constant);
    let unsupported = |what| Err(Diagnostic::unsupported(position, what));
    let number = |offset: u64| Ok(Scalar { symbol: None, offset });
    let (op, operands) = match &data.kind {
        ConstantKind::Int(bits) | ConstantKind::Float(bits) => return number(*bits),
        ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison => return number(0),
        ConstantKind::Global(global) => return Ok(Scalar { symbol: Some(*global), offset: 0 }),
        ConstantKind::Expression { op, operands, .. } if module.vector_length(data.ty).is_none() => (*op, operands),
        _ => return unsupported("this kind of constant"),
    };
    let type_of = |operand: Constant| module.constant_data(operand).ty;
    let (bits, source_bits) = (module.bit_size(data.ty) as u32, module.bit_size(type_of(operands[0])) as u32);
    if bits > 64 || source_bits > 64 || module.vector_length(type_of(operands[0])).is_some() {
        return unsupported("a constant expression of this type");
    }
    let mut value = evaluate(module, operands[0], position)?;
    match op {
        Op::Cast(CastOp::AddrSpaceCast) => {
            let [from, to] = [type_of(operands[0]), data.ty].map(|ty| module.address_space(ty).unwrap_or(0));
            if value.symbol.is_none() && value.offset == null_of(from) {
                return number(null_of(to));
            } else if null_of(from) != 0 {
                return unsupported("a constant flat pointer into LDS or scratch");
            }
        }
        Op::Cast(
            CastOp::Bitcast | CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr | CastOp::Trunc | CastOp::ZExt,
        ) => {}
        Op::GetElementPtr(ty) => {
            value.offset = value.offset.wrapping_add(element_offset(module, ty, &operands[1..], position)?)
        }
        Op::Binary(op) => match (op, value.symbol, evaluate(module, operands[1], position)?) {
            (BinaryOp::Add, symbol, other) if symbol.is_none() || other.symbol.is_none() => {
                value = Scalar { symbol: symbol.or(other.symbol), offset: value.offset.wrapping_add(other.offset) };
            }
            (BinaryOp::Sub, _, Scalar { symbol: None, offset }) => value.offset = value.offset.wrapping_sub(offset),
            (BinaryOp::Xor, None, Scalar { symbol: None, offset }) => value.offset ^= offset,
            _ => return unsupported("this arithmetic on addresses in a constant"),
        },
        _ => return unsupported("this constant expression"),
    }
    match value.symbol {
        None => number(value.offset & low_bits(bits)),
        Some(_) if bits > source_bits => unsupported("a widened address in a constant"),
        Some(_) => Ok(value),
    }
}

fn element_offset(module: &Declarations, ty: Type, indices: &[Constant], position: Position) -> Result<u64> {
    let mut offset = 0u64;
    for step in gep_steps(module, ty, indices.iter().map(|&index| index.into())) {
        offset = offset.wrapping_add(match step {
            GepStep::Field { offset } => offset,
            GepStep::Scaled { index, stride } => {
                let index = index.as_constant().expect("a constant's operands are constants");
                let Scalar { symbol: None, offset: bits } = evaluate(module, index, position)? else {
                    return Err(Diagnostic::unsupported(position, "an address as a constant index"));
                };
                let width = module.bit_size(module.constant_data(index).ty).min(64) as u32;
                (sign_extend(bits, width) as u64).wrapping_mul(stride)
            }
        });
    }
    Ok(offset)
}

/// The contents of a variable.
#[derive(Default)]
pub struct Image {
    pub bytes: Vec<u8>,
    /// Where each 64-bit address goes, ascending.
    pub addresses: Vec<(u64, GlobalId, i64)>,
}

impl Image {
    pub fn of(module: &Declarations, constant: Constant, position: Position) -> Result<Image> {
        let mut image =
            Image { bytes: vec![0; module.alloc_size(module.constant_data(constant).ty) as usize], addresses: vec![] };
        // Places are in bits, since a vector's elements may be narrower than a byte.
        let mut pending = vec![(constant, 0u64)];
        while let Some((constant, place)) = pending.pop() {
            let data = module.constant_data(constant);
            let bits = module.bit_size(data.ty);
            match &data.kind {
                ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison => {}
                ConstantKind::Bytes(bytes) => image.bytes[place as usize / 8..][..bytes.len()].copy_from_slice(bytes),
                ConstantKind::Wide(words) => image.put(place, bits, words),
                ConstantKind::Aggregate(members) => {
                    pending.extend(members.iter().enumerate().rev().map(|(index, &member)| {
                        let offset = match module.vector_length(data.ty) {
                            Some(length) => index as u64 * (bits / u64::from(length)),
                            None => 8 * module.member_offset(data.ty, index as u64),
                        };
                        (member, place + offset)
                    }))
                }
                _ => match evaluate(module, constant, position)? {
                    Scalar { symbol: None, offset } => image.put(place, bits, &[offset]),
                    Scalar { symbol: Some(symbol), offset } if bits == 64 => {
                        image.addresses.push((place / 8, symbol, offset as i64))
                    }
                    _ => {
                        return Err(Diagnostic::unsupported(
                            position,
                            format!("a {bits}-bit address in an initialiser"),
                        ));
                    }
                },
            }
        }
        Ok(image)
    }

    fn put(&mut self, place: u64, bits: u64, words: &[u64]) {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        for (index, byte) in bytes.take(bits.div_ceil(8) as usize).enumerate() {
            let at = place as usize / 8 + index;
            let [low, high] = (u16::from(byte) << (place % 8)).to_le_bytes();
            self.bytes[at] |= low;
            if high != 0 {
                self.bytes[at + 1] |= high;
            }
        }
    }
}
