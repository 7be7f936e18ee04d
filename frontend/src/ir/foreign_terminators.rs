//! The terminators that the IR in memory lacks, as both readers rewrite them: `invoke`, `callbr` and `indirectbr`.
//!
//! Each keeps all its edges, even those that are never taken, so that the phis of its successors stay valid.

use rustc_hash::FxHashSet;

use super::{Block, CastOp, Constant, ConstantKind, Context, Flags, InlineAsm, Instruction, Op, Type, Value};

/// The branch that follows the call of an `invoke`. Nothing unwinds on a GPU.
pub(crate) fn after_invoke(normal: Block, unwind: Block) -> Instruction {
    Instruction { blocks: [normal, unwind][..].into(), ..Instruction::new(Op::CondBr, Type::VOID, &[Value::TRUE]) }
}

/// Takes the labels out of the call of a `callbr`, and returns the branch that follows it. The error names what is not
/// supported.
pub(crate) fn after_callbr(
    context: &Context,
    call: &mut Instruction,
    next: Block,
    labels: &[Block],
) -> Result<Instruction, &'static str> {
    if let Some(callee) = call.operands.last_mut()
        && let Some(ConstantKind::InlineAsm(asm)) = context.constant_kind(*callee)
    {
        let (for_labels, others): (Vec<_>, Vec<_>) =
            context.text(asm.constraints).split(',').partition(|constraint| constraint.starts_with('!'));
        // Up to LLVM 14, the labels are arguments and have ordinary constraints.
        if for_labels.len() != labels.len() || context.text(asm.text).contains(":l}") {
            return Err("a jump from inline assembly to a block");
        }
        let asm = InlineAsm { constraints: context.symbol(&others.join(",")), ..*asm };
        *callee = context.constant(Type::FLAT_POINTER, ConstantKind::InlineAsm(asm)).into();
    }
    Ok(switch(context, context.int(Type::I64, 0).into(), next, (1..).zip(labels.iter().copied())))
}

/// The value of a `blockaddress`. Only an `indirectbr` of the same function can jump to it, so any number serves that
/// tells the blocks apart and is not null. It is the block's index, since the entry has no address.
pub(crate) fn block_address(context: &Context, ty: Type, index: u64) -> Constant {
    let operands = [context.int(Type::I64, index)].into();
    context.constant(ty, ConstantKind::Expression { op: Op::Cast(CastOp::IntToPtr), flags: Flags::NONE, operands })
}

/// The instruction that turns the operand of an `indirectbr` back into a block's index.
pub(crate) fn block_index(address: Value) -> Instruction {
    Instruction::new(Op::Cast(CastOp::PtrToInt), Type::I64, &[address])
}

/// An `indirectbr` on the result of [`block_index`]. Each of `targets` comes with its index.
pub(crate) fn indirect_branch(context: &Context, index: Value, targets: &[(u64, Block)]) -> Instruction {
    let Some((&(first, default), others)) = targets.split_first() else {
        return Instruction::new(Op::Unreachable, Type::VOID, &[]);
    };
    let mut seen = FxHashSet::from_iter([first]);
    // A block may be listed twice, but a case may not, so a repeat gets a value that no block has.
    let cases =
        (0..).zip(others).map(|(n, &(case, block))| (if seen.insert(case) { case } else { u64::MAX - n }, block));
    switch(context, index, default, cases)
}

fn switch(context: &Context, value: Value, default: Block, cases: impl Iterator<Item = (u64, Block)>) -> Instruction {
    let mut switch = Instruction::new(Op::Switch, Type::VOID, &[value]);
    switch.blocks.push(default);
    for (case, block) in cases {
        switch.operands.push(context.int(Type::I64, case).into());
        switch.blocks.push(block);
    }
    switch
}
