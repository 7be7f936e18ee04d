//! `amdgpu-lower-kernel-arguments`: lays out a kernel's explicit arguments, and replaces their uses by invariant loads
//! from the kernarg segment.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Access, Align, Attachments, Builder, CastOp, Declarations, GlobalId, Metadata, Symbol, Type, Value,
};
use wavesmith_frontend::{Diagnostic, Result};

use crate::Target;
use crate::context::FunctionContext;

/// The alignment that the runtime guarantees for the segment.
const SEGMENT_ALIGN: u64 = 16;
const MAX_SEGMENT_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelArgument {
    pub offset: u32,
    pub size: u32,
    pub align: Align,
    /// The type that is stored in the segment. For a `byref` argument it is the type pointed to.
    pub ty: Type,
    pub is_by_reference: bool,
    /// The value that has replaced the argument, if the kernel uses it.
    pub(crate) value: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelArgumentLayout {
    pub arguments: Vec<KernelArgument>,
    /// The offset after the last explicit argument.
    pub size: u32,
    /// The largest alignment of an argument.
    pub align: Align,
}

impl KernelArgumentLayout {
    pub fn new(module: &Declarations, kernel: GlobalId, target: &Target) -> Result<KernelArgumentLayout> {
        let mut layout = KernelArgumentLayout::default();
        let mut end = 0;
        for (index, &declared) in module.signature(kernel).parameters.iter().enumerate() {
            let attributes = module.function(kernel).attributes.parameter(index);
            if module.has_attribute(attributes, Symbol::BYVAL) {
                return Err(Diagnostic::unsupported(
                    module[kernel].position,
                    "a 'byval' kernel argument (use 'byref')",
                ));
            }
            let referenced = module.type_attribute(attributes, Symbol::BYREF);
            let ty = referenced.unwrap_or(declared);
            let stated_align = referenced.and(module.int_attribute(attributes, Symbol::ALIGN));
            let align = stated_align.map_or(module.align_of(ty), Align::of);
            let size = module.alloc_size(ty);
            let start = align.round_up(end);
            end = start.saturating_add(size);
            if end > MAX_SEGMENT_BYTES {
                return Err(Diagnostic::unsupported(
                    module[kernel].position,
                    "a kernel with more than 1 GiB of arguments",
                ));
            }
            let offset = target.kernel_argument_offset + start as u32;
            layout.arguments.push(KernelArgument {
                offset,
                size: size as u32,
                align,
                ty,
                is_by_reference: referenced.is_some(),
                value: None,
            });
            layout.align = layout.align.max(align);
        }
        layout.size = target.kernel_argument_offset + end as u32;
        Ok(layout)
    }
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>, target: &Target) -> Result<KernelArgumentLayout> {
    let (module, body) = (ctx.module, &mut *ctx.body);
    if !module[ctx.function].is_kernel() {
        return Ok(KernelArgumentLayout::default());
    }
    let mut layout = KernelArgumentLayout::new(module, ctx.function, target)?;
    let mut is_used = vec![false; body.arguments.len()];
    let mut uses = Vec::new();
    for inst in body.all_insts() {
        for (operand_index, operand) in body[inst].operands.iter().enumerate() {
            if let Some(index) = operand.as_argument() {
                is_used[index] = true;
                uses.push((inst, operand_index, index));
            }
        }
    }
    if !uses.is_empty() {
        let entry = body.entry();
        let rest = std::mem::take(&mut body[entry].insts);
        let builder = Builder { position: module[ctx.function].position, ..Builder::new(module, body, entry) };
        let mut loader = Loader::new(builder);
        for (index, argument) in layout.arguments.iter_mut().enumerate().filter(|&(index, _)| is_used[index]) {
            argument.value = Some(loader.argument(argument, loader.builder.body.arguments[index].ty));
        }
        body[entry].insts.extend(rest);
    }
    for (inst, operand_index, index) in uses {
        body[inst].operands[operand_index] = layout.arguments[index].value.expect("a used argument is loaded");
    }
    for record in &mut body.debug_records {
        if let Some(index) = record.operand.and_then(Value::as_argument) {
            record.operand = layout.arguments[index].value;
        }
    }
    Ok(layout)
}

/// Emits the loads at the start of the kernel.
struct Loader<'a> {
    builder: Builder<'a>,
    segment: Value,
    invariant: Attachments,
}

impl<'a> Loader<'a> {
    fn new(mut builder: Builder<'a>) -> Loader<'a> {
        let segment = builder.intrinsic(Intrinsic::AmdgcnKernargSegmentPtr, Type::CONSTANT_POINTER, &[]);
        let invariant = builder.context.attachment_list(&[(Symbol::INVARIANT_LOAD, Metadata::EMPTY_TUPLE)]);
        Loader { builder, segment, invariant }
    }

    fn address(&mut self, offset: u32) -> Value {
        self.builder.offset_pointer(self.segment, self.builder.int(Type::I64, offset.into()))
    }

    fn load(&mut self, ty: Type, offset: u32) -> Value {
        let address = self.address(offset);
        let value = self.builder.load(ty, address, Access::aligned(Align::of(SEGMENT_ALIGN).at_offset(offset.into())));
        self.builder.body[value.as_inst().expect("a load is an instruction")].metadata = self.invariant;
        value
    }

    /// The value that replaces an argument whose parameter has type `ty`: a load or, for `byref`, its address.
    fn argument(&mut self, argument: &KernelArgument, ty: Type) -> Value {
        let context = self.builder.context;
        if argument.is_by_reference {
            let address = self.address(argument.offset);
            let is_constant = context.same_type(ty, Type::CONSTANT_POINTER);
            return if is_constant { address } else { self.builder.cast(CastOp::AddrSpaceCast, address, ty) };
        }
        let bits = context.bit_size(ty);
        if bits >= 32 || context.is_aggregate(ty) {
            return self.load(ty, argument.offset);
        }
        // Scalar loads read whole dwords.
        let mut word = self.load(Type::I32, argument.offset & !3);
        if !argument.offset.is_multiple_of(4) {
            word = self.builder.lshr_imm(word, u64::from(argument.offset % 4 * 8));
        }
        let narrow = self.builder.cast(CastOp::Trunc, word, context.int_type(bits as u32));
        self.builder.bitcast(narrow, ty)
    }
}
