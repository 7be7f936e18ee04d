//! Expands `memcpy`, `memmove` and `memset` into loads and stores, and a masked access into one branch for each
//! element.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::IntPredicate::{Ne, Ugt};
use wavesmith_frontend::ir::{Access, Align, CastOp, Flags, Instruction, Op, Symbol, Type, Value, address_space};

use super::Expander;
use crate::rewrite::Outcome;

/// The size of the widest access.
const CHUNK_BYTES: u64 = 16;
/// A transfer of a constant length up to this needs no loop.
const MAX_UNROLLED_BYTES: u64 = 256;

/// The most chunks that are loaded before any is stored, unless the ranges may overlap.
const CHUNKS_IN_FLIGHT: usize = 4;

/// The order in which a loop goes through the addresses.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forwards,
    Backwards,
}

/// Whether the source and the destination may share bytes.
#[derive(Clone, Copy, PartialEq)]
enum Overlap {
    Impossible,
    Possible,
}

/// The operands of a `memcpy`, `memmove` or `memset`.
#[derive(Clone, Copy)]
struct Transfer {
    destination: (Value, Align),
    /// The source pointer or, for a fill, an `i32` with the byte in all four places.
    source: (Value, Align),
    is_fill: bool,
    volatile: bool,
}

/// One access of a transfer: `bytes` bytes at `offset`, which is a multiple of `alignment`.
#[derive(Clone, Copy)]
struct Piece {
    offset: Value,
    alignment: Align,
    bytes: u64,
}

impl Expander<'_, '_> {
    /// The alignment of a pointer argument: from its attribute, or from the argument that older LLVM has for it.
    pub(super) fn stated_alignment(&self, call: &Instruction, pointer: usize, old_argument: Option<Value>) -> Align {
        let module = self.module;
        let Op::Intrinsic(_, site) = call.op else { return Align::BYTE };
        let attribute = module.int_attribute(module.call_info(site).attributes.parameter(pointer), Symbol::ALIGN);
        Align::of(attribute.or_else(|| module.int_value(old_argument?)).unwrap_or(1).max(1))
    }

    /// Expands `experimental.memset.pattern`, which stores a value so many times.
    pub(super) fn fill_with_pattern(&mut self, call: &Instruction) -> Result<()> {
        let [pointer, pattern, count, volatile] = [0, 1, 2, 3].map(|index| call.operands[index]);
        if [pointer, count].iter().any(|&scalar| self.module.vector_length(self.type_of(scalar)).is_some()) {
            return self.unsupported(MemsetPattern, self.type_of(pointer));
        }
        let stride = self.module.alloc_size(self.type_of(pattern));
        let align = self.stated_alignment(call, 0, None).at_offset(stride);
        let access = Access { volatile: volatile == Value::TRUE, ..Access::aligned(align) };
        let has_any = self.icmp_imm(Ne, count, 0);
        self.emit_if(has_any, [], |this| {
            this.emit_loop([pointer, count], |this, [pointer, count]| {
                this.store(pattern, pointer, access);
                let next = this.builder.offset_pointer(pointer, this.builder.int(Type::I64, stride));
                let left = this.builder.sub(count, this.builder.int_like(count, 1));
                ([next, left], this.icmp_imm(Ne, left, 0))
            });
            []
        });
        Ok(())
    }

    pub(super) fn memory_intrinsic(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<()> {
        let module = self.module;
        let arguments = call.arguments(module);
        if let Some(&vector) =
            arguments.iter().find(|&&argument| module.vector_length(self.type_of(argument)).is_some())
        {
            return self.unsupported(intrinsic, self.type_of(vector));
        }
        // Older LLVM passes the alignment as the fourth of five arguments.
        let old_argument = (arguments.len() == 5).then(|| arguments[3]);
        let [destination, mut source] =
            [0, 1].map(|index| (arguments[index], self.stated_alignment(call, index, old_argument)));
        let is_fill = matches!(intrinsic, Memset | MemsetInline);
        if is_fill {
            let byte = self.zext(source.0, Type::I32);
            const REPEAT: u64 = 0x0101_0101;
            source.0 = module
                .int_value(byte)
                .map_or_else(|| self.builder.mul_imm(byte, REPEAT), |byte| module.int(Type::I32, byte * REPEAT).into());
        }
        let transfer = Transfer { destination, source, is_fill, volatile: arguments.last() == Some(&Value::TRUE) };
        let known_length = module.int_value(arguments[2]);
        if let Some(length) = known_length.filter(|&length| length <= MAX_UNROLLED_BYTES) {
            let overlap = if intrinsic == Memmove { Overlap::Possible } else { Overlap::Impossible };
            self.transfer_unrolled(transfer, 0..length, overlap);
            return Ok(());
        }
        let has_32_bit_length =
            self.bit_width(destination.0) == 32 || known_length.is_some_and(|length| length <= i32::MAX as u64);
        let length = self.zext(arguments[2], if has_32_bit_length { Type::I32 } else { Type::I64 });
        // A move to a higher address must go backwards, or it would overwrite bytes that it has not read yet.
        let is_above = if intrinsic == Memmove { self.is_above(destination.0, source.0) } else { Value::FALSE };
        if is_above == Value::FALSE {
            self.transfer_in_loops(transfer, length, Direction::Forwards);
            return Ok(());
        }
        let is_below = self.not(is_above);
        for (condition, direction) in [(is_above, Direction::Backwards), (is_below, Direction::Forwards)] {
            self.emit_if(condition, [], |this| {
                this.transfer_in_loops(transfer, length, direction);
                []
            });
        }
        Ok(())
    }

    /// Computes whether `first` is the higher address. The result is the constant false if the two cannot overlap.
    fn is_above(&mut self, first: Value, second: Value) -> Value {
        let spaces = [first, second].map(|pointer| self.module.address_space(self.type_of(pointer)));
        let is_separate =
            |space| matches!(space, Some(address_space::LOCAL | address_space::PRIVATE | address_space::REGION));
        if spaces[0] == spaces[1] {
            return self.icmp(Ugt, first, second);
        } else if !spaces.contains(&Some(address_space::FLAT)) && spaces.into_iter().any(is_separate) {
            return Value::FALSE;
        }
        let [first, second] = [(first, spaces[0]), (second, spaces[1])].map(|(pointer, space)| match space {
            Some(address_space::FLAT) => pointer,
            _ => self.cast(CastOp::AddrSpaceCast, pointer, Type::FLAT_POINTER),
        });
        self.icmp(Ugt, first, second)
    }

    /// The value of a piece: a load from the source or, for a fill, the repeated byte.
    fn read_piece(&mut self, transfer: Transfer, piece: Piece) -> Value {
        let dwords = (piece.bytes / 4) as u32;
        let ty = if dwords > 1 {
            self.module.vector_type(Type::I32, dwords)
        } else {
            self.module.int_type(piece.bytes as u32 * 8)
        };
        let (source, align) = transfer.source;
        if !transfer.is_fill {
            let address = self.offset_pointer(source, piece.offset);
            self.load(
                ty,
                address,
                Access { volatile: transfer.volatile, ..Access::aligned(align.min(piece.alignment)) },
            )
        } else if dwords > 1 {
            source.as_constant().map_or_else(
                || self.builder.assemble(ty, &vec![source; dwords as usize]),
                |dword| self.module.splat(ty, dword).into(),
            )
        } else {
            self.zext(source, ty)
        }
    }

    fn write_piece(&mut self, transfer: Transfer, piece: Piece, value: Value) {
        let (destination, align) = transfer.destination;
        let address = self.offset_pointer(destination, piece.offset);
        self.store(
            value,
            address,
            Access { volatile: transfer.volatile, ..Access::aligned(align.min(piece.alignment)) },
        );
    }

    /// Transfers the bytes at the offsets in `range` with straight-line code.
    fn transfer_unrolled(&mut self, transfer: Transfer, range: std::ops::Range<u64>, overlap: Overlap) {
        let mut pieces = Vec::new();
        let mut offset = range.start;
        while offset < range.end {
            let left = (range.end - offset).min(CHUNK_BYTES);
            // A piece is whole dwords, or else two bytes or one.
            let bytes = if left >= 4 { left & !3 } else { 1 << left.ilog2() };
            let offset_type = if offset <= i32::MAX as u64 { Type::I32 } else { Type::I64 };
            pieces.push(Piece { offset: self.int(offset_type, offset), alignment: Align::of(offset), bytes });
            offset += bytes;
        }
        // Loading a few pieces before storing any lets the loads overlap in time.
        let batch_size = if overlap == Overlap::Possible { usize::MAX } else { CHUNKS_IN_FLIGHT };
        for batch in pieces.chunks(batch_size) {
            let values: Vec<_> = batch.iter().map(|&piece| self.read_piece(transfer, piece)).collect();
            for (&piece, value) in batch.iter().zip(values) {
                self.write_piece(transfer, piece, value);
            }
        }
    }

    /// Transfers the whole chunks in one loop, and the bytes after them separately.
    fn transfer_in_loops(&mut self, transfer: Transfer, length: Value, direction: Direction) {
        let known_length = self.module.int_value(length);
        let chunks_end = match known_length {
            Some(known) => self.int_like(length, known & !(CHUNK_BYTES - 1)),
            None => self.and_imm(length, !(CHUNK_BYTES - 1)),
        };
        let transfer_tail = |this: &mut Self| match known_length {
            Some(known) => this.transfer_unrolled(transfer, known & !(CHUNK_BYTES - 1)..known, Overlap::Possible),
            None => this.transfer_loop(transfer, [chunks_end, length], 1, direction),
        };
        if direction == Direction::Backwards {
            transfer_tail(self);
        }
        self.transfer_loop(transfer, [self.int_like(length, 0), chunks_end], CHUNK_BYTES, direction);
        if direction == Direction::Forwards {
            transfer_tail(self);
        }
    }

    /// Transfers the offsets from `start` to `end`, `bytes` bytes in each iteration.
    fn transfer_loop(&mut self, transfer: Transfer, [start, end]: [Value; 2], bytes: u64, direction: Direction) {
        let backwards = direction == Direction::Backwards;
        let (first, last) = if backwards { (end, start) } else { (start, end) };
        let is_known = start.as_constant().is_some() && end.as_constant().is_some() && start != end;
        let has_work = if is_known { Value::TRUE } else { self.icmp(Ne, start, end) };
        self.emit_if(has_work, [], |this| {
            this.emit_loop([first], |this, [cursor]| {
                let next = this.add_imm(cursor, if backwards { bytes.wrapping_neg() } else { bytes });
                let piece = Piece { offset: if backwards { next } else { cursor }, alignment: Align::of(bytes), bytes };
                let value = this.read_piece(transfer, piece);
                this.write_piece(transfer, piece, value);
                ([next], this.icmp(Ne, next, last))
            });
            []
        });
    }

    /// Expands a masked load, store, gather or scatter.
    pub(super) fn masked_access(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Outcome> {
        let module = self.module;
        let arguments = call.arguments(module);
        let is_load = matches!(intrinsic, MaskedLoad | MaskedGather);
        // A load takes (pointer, mask, passthrough) and a store (value, pointer, mask). Older LLVM has the alignment
        // after the pointer.
        let pointer_index = usize::from(!is_load);
        let pointer = arguments[pointer_index];
        let mask = arguments[arguments.len() - 1 - usize::from(is_load)];
        let data = if is_load { arguments[arguments.len() - 1] } else { arguments[0] };
        let ty = self.type_of(data);
        let is_scattered = matches!(intrinsic, MaskedGather | MaskedScatter);
        let element = module.scalar_type(ty);
        let length = module.vector_length(ty);
        if !module.bit_size(element).is_multiple_of(8)
            || module.vector_length(self.type_of(pointer)) != length.filter(|_| is_scattered)
        {
            return self.unsupported(intrinsic, ty);
        }
        let align =
            self.stated_alignment(call, pointer_index, (arguments.len() == 4).then(|| arguments[pointer_index + 1]));
        let mut results = Vec::new();
        for index in 0..length.unwrap_or(0) {
            let is_enabled = self.extract(mask, index);
            let value = self.extract(data, index);
            let offset = if is_scattered { 0 } else { u64::from(index) * module.store_size(element) };
            results.extend(self.emit_if(is_enabled, [value], |this| {
                // The vector's start need not be in bounds, so this offset is not `inbounds`.
                let pointer_type = this.type_of(pointer);
                let distance = this.i32(offset as u32);
                let address = if is_scattered {
                    this.extract(pointer, index)
                } else {
                    this.emit_with_flags(Op::GetElementPtr(Type::I8), Flags::NONE, pointer_type, &[pointer, distance])
                };
                let access = Access::aligned(align.at_offset(offset));
                if is_load {
                    return [this.load(element, address, access)];
                }
                this.store(value, address, access);
                [value]
            }));
        }
        Ok(if is_load { Outcome::Replace(self.assemble(ty, &results)) } else { Outcome::Remove })
    }
}
