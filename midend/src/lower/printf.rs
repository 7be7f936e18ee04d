//! `amdgpu-printf-runtime-binding`: OpenCL's `printf` appends a record to a buffer that the host prints afterwards.
//!
//! The buffer starts with the bytes used and the bytes available. A record is a format's number and its arguments, each
//! padded to four bytes. The formats go into `!llvm.printf.fmts`, as `number:count:size:...:text`.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Access, Align, AtomicOrdering, Body, Builder, CastOp, ConstantKind, Declarations, GlobalId, GlobalKind, Inst,
    IntPredicate, Linkage, MetadataData, Module, Op, RmwOp, Signedness, Type, Value,
};
use wavesmith_frontend::{Diagnostic, Position, Result};

use crate::analysis::{Address, has_v5_hidden_arguments};
use crate::rewrite::{Outcome, rewrite};

/// The device libraries define this function too, but theirs prints nothing.
pub(crate) const PRINTF: &str = "printf";
const FORMATS: &str = "llvm.printf.fmts";
/// The size of the buffer's header.
const HEADER_BYTES: u64 = 8;
/// The offset in the header of the bytes available.
const CAPACITY_OFFSET: u64 = 4;
/// The offset of the buffer's address among the hidden kernel arguments, before code object version 5 and since.
const BUFFER_ARGUMENT_V4: u64 = 24;
const BUFFER_ARGUMENT_V5: u64 = 72;
const CONVERSION_LETTERS: &[u8] = b"cdieEfFgGaAosuxXp";

/// In an OpenMP module, `printf` is an ordinary function of the device's C library.
pub fn has_opencl_printf(module: &Declarations) -> bool {
    module.module_flag("openmp").is_none()
}

pub(crate) fn run(module: &mut Module) -> Result<()> {
    let Some(printf) = module.declarations.find_global(PRINTF) else { return Ok(()) };
    if !has_opencl_printf(&module.declarations) {
        return Ok(());
    }
    if module.declarations[printf].is_definition() && !drop_library_definition(module, printf) {
        return Ok(());
    }
    let (declarations, bodies) = module.split();
    let mut formats = declarations.find_named_metadata(FORMATS).to_vec();
    for (_, body) in bodies {
        rewrite(
            declarations,
            body,
            |_, instruction| instruction.callee().and_then(|callee| declarations.as_global(callee)) == Some(printf),
            |builder, inst| {
                // Formats are numbered from 1.
                let number = formats.len() as u32 + 1;
                let record = Record::of_call(declarations, builder, inst)?;
                let text =
                    declarations.metadata(MetadataData::String(declarations.symbol(&record.describe(builder, number))));
                formats.push(declarations.metadata(MetadataData::Tuple { distinct: false, operands: [text].into() }));
                Ok(Outcome::Replace(record.append(declarations, builder, number)))
            },
        )?;
    }
    if !formats.is_empty() {
        module.declarations.set_named_metadata(FORMATS, formats);
    }
    Ok(())
}

/// Turns `printf` back into a declaration if its body is the device libraries', which clang links into unoptimised IR.
/// That body is recognised by what it calls. Returns whether it was dropped.
fn drop_library_definition(module: &mut Module, printf: GlobalId) -> bool {
    let declarations = &mut module.declarations;
    let body = &mut module.bodies[printf];
    let mut callees = body.all_insts().filter_map(|inst| declarations.as_global(body[inst].callee()?));
    let is_library =
        callees.any(|callee| declarations.name(callee) == "__printf_alloc") && declarations.signature(printf).variadic;
    drop(callees);
    if is_library && let GlobalKind::Function(function) = &mut declarations.globals[printf].kind {
        function.is_defined = false;
        *body = Default::default();
        declarations.globals[printf].linkage = Linkage::External;
    }
    is_library
}

/// The text that a constant pointer leads to, without its terminator.
fn constant_string<'a>(module: &'a Declarations, body: &Body, pointer: Value) -> Option<&'a [u8]> {
    let address = Address::of(module, body, pointer);
    let offset = address.constant_offset()?;
    let variable = module[module.as_global(address.object)?].as_variable().filter(|variable| variable.is_constant)?;
    match &module.constant_data(variable.initializer?).kind {
        ConstantKind::Bytes(bytes) => bytes.get(offset as usize..)?.split(|&byte| byte == 0).next(),
        ConstantKind::Zero => Some(&[]),
        _ => None,
    }
}

/// What one call of `printf` appends to the buffer.
#[derive(Default)]
struct Record {
    /// The format, escaped for the metadata.
    text: Vec<u8>,
    /// The values that make up each argument.
    arguments: Vec<Vec<Value>>,
}

impl Record {
    fn of_call(module: &Declarations, builder: &mut Builder<'_>, call: Inst) -> Result<Record> {
        let position = builder.position;
        let call_arguments = builder.body[call].arguments(module).to_vec();
        let format = call_arguments.first().and_then(|&format| constant_string(module, builder.body, format));
        let Some(mut format) = format.filter(|_| builder.body[call].ty == Type::I32) else {
            return Err(Diagnostic::unsupported(position, "a printf whose format is not a string literal"));
        };
        let mut record = Record::default();
        let mut call_arguments = call_arguments[1..].iter();
        while let Some(&byte) = format.split_off_first() {
            match byte {
                b'%' if format.first() == Some(&b'%') => {
                    record.text.extend(b"%%");
                    format = &format[1..];
                }
                b'%' => {
                    let letter = format.iter().position(|byte| CONVERSION_LETTERS.contains(byte));
                    let (Some(letter), Some(&value)) = (letter, call_arguments.next()) else {
                        return Err(Diagnostic::new(
                            position,
                            "printf's format asks for more arguments than it is given",
                        ));
                    };
                    record.text.push(b'%');
                    record.text.extend(&format[..=letter]);
                    record.arguments.push(argument(module, builder, value, format[letter], position)?);
                    format = &format[letter + 1..];
                }
                // The metadata has no escape for a backslash, nor for a byte that may not be text.
                b'\\' | 0x80.. => {
                    record.text.extend(b"%c");
                    record.arguments.push(vec![builder.i32(byte.into())]);
                }
                // A colon separates the metadata's fields, so it is written as an octal escape.
                b':' => record.text.extend(b"\\72"),
                0x07 => record.text.extend(b"\\a"),
                0x08 => record.text.extend(b"\\b"),
                b'\n' => record.text.extend(b"\\n"),
                0x0b => record.text.extend(b"\\v"),
                0x0c => record.text.extend(b"\\f"),
                b'\r' => record.text.extend(b"\\r"),
                _ => record.text.push(byte),
            }
        }
        Ok(record)
    }

    /// The record's entry in `!llvm.printf.fmts`.
    fn describe(&self, builder: &Builder<'_>, number: u32) -> String {
        let sizes: String = self.arguments.iter().map(|values| format!("{}:", size_of(builder, values))).collect();
        format!("{number}:{}:{sizes}{}", self.arguments.len(), String::from_utf8_lossy(&self.text))
    }

    /// Emits the code that appends the record. Returns the result of `printf`: 0, or -1 if the buffer is full.
    fn append(&self, module: &Declarations, builder: &mut Builder<'_>, number: u32) -> Value {
        let values = [vec![builder.i32(number)], self.arguments.concat()].concat();
        let word = Access::aligned(Align::DWORD);
        let atomic = Access { ordering: Some(AtomicOrdering::Monotonic), scope: module.symbol("agent"), ..word };
        let at = |builder: &mut Builder<'_>, pointer, offset| {
            builder.offset_pointer(pointer, builder.int(Type::I64, offset))
        };
        let hidden_arguments = builder.intrinsic(Intrinsic::AmdgcnImplicitargPtr, Type::CONSTANT_POINTER, &[]);
        let slot = at(
            builder,
            hidden_arguments,
            if has_v5_hidden_arguments(module) { BUFFER_ARGUMENT_V5 } else { BUFFER_ARGUMENT_V4 },
        );
        let buffer = builder.load(Type::GLOBAL_POINTER, slot, word);
        let capacity = at(builder, buffer, CAPACITY_OFFSET);
        let capacity = builder.load(Type::I32, capacity, word);
        let size = size_of(builder, &values);
        let start = builder.emit(Op::AtomicRmw(RmwOp::Add, atomic), Type::I32, &[buffer, builder.int(Type::I32, size)]);
        let end = builder.add_imm(start, HEADER_BYTES + size);
        let fits = builder.icmp(IntPredicate::Ule, end, capacity);
        let [write, full, done] =
            ["printf.write", "printf.full", "printf.done"].map(|name| builder.body.add_block(name));
        builder.cond_br(fits, write, full);

        builder.block = write;
        let offset = builder.resize(start, Type::I64, Signedness::Unsigned);
        let record = builder.offset_pointer(buffer, offset);
        let mut offset = HEADER_BYTES;
        for value in values {
            let place = at(builder, record, offset);
            builder.store(value, place, word);
            offset += size_of(builder, &[value]);
        }
        builder.br(done);

        // A call that finds no room restores the count. The minimum keeps the start of the first such call, since every
        // later one has a larger start.
        builder.block = full;
        builder.emit(Op::AtomicRmw(RmwOp::UMin, atomic), Type::I32, &[buffer, start]);
        builder.br(done);

        builder.block = done;
        builder.phi(Type::I32, &[(write, builder.i32(0)), (full, builder.i32(u32::MAX))]).into()
    }
}

fn size_of(builder: &Builder<'_>, values: &[Value]) -> u64 {
    values.iter().map(|&value| builder.context.alloc_size(builder.type_of(value))).sum()
}

/// The values that the record stores for an argument, given the letter of its conversion.
fn argument(
    module: &Declarations,
    builder: &mut Builder<'_>,
    value: Value,
    letter: u8,
    position: Position,
) -> Result<Vec<Value>> {
    let ty = builder.type_of(value);
    if letter == b's' {
        let not_literal = || Diagnostic::unsupported(position, "printing with %s what is not a string literal");
        return string_words(module, builder, value).ok_or_else(not_literal);
    }
    Ok(vec![match module.alloc_size(ty) % 4 {
        0 => value,
        _ if module.int_bits(module.scalar_type(ty)).is_some() => {
            let widen = if matches!(letter, b'd' | b'i') { CastOp::SExt } else { CastOp::ZExt };
            builder.cast(widen, value, module.with_scalar_type(ty, Type::I32))
        }
        _ if ty == Type::HALF => builder.cast(CastOp::FpExt, value, Type::FLOAT),
        _ => return Err(Diagnostic::unsupported(position, "this type of argument to printf")),
    }])
}

/// Whether a pointer is null. Clang writes a null pointer as a cast of the flat one.
fn is_null(module: &Declarations, pointer: Value) -> bool {
    match module.constant_kind(pointer) {
        Some(ConstantKind::Expression { op: Op::Cast(CastOp::AddrSpaceCast), operands, .. }) => {
            module.is_zero(operands[0].into())
        }
        _ => module.is_zero(pointer),
    }
}

/// The dwords of a string literal with its terminator. The string may also be a `select` between two literals.
fn string_words(module: &Declarations, builder: &mut Builder<'_>, value: Value) -> Option<Vec<Value>> {
    let (condition, choices) = match builder.body.definition(value) {
        Some(select) if select.op == Op::Select => (select.operands[0], [select.operands[1], select.operands[2]]),
        _ => (Value::TRUE, [value, value]),
    };
    let text_of = |pointer| {
        if is_null(module, pointer) { Some(&b"(null)"[..]) } else { constant_string(module, builder.body, pointer) }
    };
    let choices = [text_of(choices[0])?, text_of(choices[1])?];
    let word = |index: usize| {
        let byte = |text: &[u8], place| text.get(4 * index + place).copied().unwrap_or(0);
        let words = choices.map(|text| builder.i32(u32::from_le_bytes(std::array::from_fn(|place| byte(text, place)))));
        builder.select(condition, words[0], words[1])
    };
    Some((0..=choices[0].len().max(choices[1].len()) / 4).map(word).collect())
}
