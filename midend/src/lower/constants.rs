//! `expand-constants`: leaves only simple constants in a function. A constant expression becomes instructions, an LDS
//! variable becomes an `inttoptr` of its address, and an alias becomes its target.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{
    Block, Builder, CastOp, Constant, ConstantKind, Declarations, GlobalId, GlobalKind, Inst, Op, Value,
};
use wavesmith_frontend::{Diagnostic, Result};

use super::lds::{LdsLayout, LdsSymbol, is_lds};
use crate::context::FunctionContext;
use crate::rewrite::{Outcome, rewrite};

pub(crate) fn run(ctx: &mut FunctionContext<'_>, lds: &LdsLayout) -> Result<()> {
    let (module, body) = (ctx.module, &mut *ctx.body);
    let is_compound = |operand: &Value| operand.as_constant().is_some_and(|constant| needs_expansion(module, constant));
    let mut expander = ConstantExpander { module, lds, function: ctx.function, expanded: FxHashMap::default() };
    let mut phi_inputs: SecondaryMap<Block, Vec<(Inst, usize)>> = SecondaryMap::new();
    rewrite(
        module,
        body,
        |_, instruction| instruction.operands.iter().any(is_compound),
        |builder, inst| {
            for index in 0..builder.body[inst].operands.len() {
                let user = &builder.body[inst];
                match user.operands[index].as_constant() {
                    Some(_) if user.op == Op::Phi => phi_inputs[user.blocks[index]].push((inst, index)),
                    Some(constant) => builder.body[inst].operands[index] = expander.expand(builder, constant)?,
                    None => {}
                }
            }
            Ok(Outcome::Keep)
        },
    )?;
    // A phi's input is computed at the end of the predecessor that it comes from.
    for (block, inputs) in phi_inputs.iter().filter(|(_, inputs)| !inputs.is_empty()) {
        let terminator = body.terminator(block);
        body[block].insts.pop();
        let mut builder = Builder::new(module, body, block);
        for &(phi, index) in inputs {
            builder.position = builder.body[phi].position;
            if let Some(constant) = builder.body[phi].operands[index].as_constant() {
                builder.body[phi].operands[index] = expander.expand(&mut builder, constant)?;
            }
        }
        builder.keep(terminator);
    }
    Ok(())
}

#[inline]
fn needs_expansion(module: &Declarations, constant: Constant) -> bool {
    match &module.constant_data(constant).kind {
        ConstantKind::Expression { .. } => true,
        &ConstantKind::Global(global) => {
            is_lds(module, global) || matches!(module[global].kind, GlobalKind::Alias(_) | GlobalKind::IFunc(_))
        }
        ConstantKind::Aggregate(members) => members.iter().any(|&member| needs_expansion(module, member)),
        _ => false,
    }
}

struct ConstantExpander<'a> {
    module: &'a Declarations,
    lds: &'a LdsLayout,
    function: GlobalId,
    /// The constants expanded so far. One is reused only within its block, which keeps live ranges short.
    expanded: FxHashMap<(Block, Constant), Value>,
}

impl ConstantExpander<'_> {
    fn expand(&mut self, builder: &mut Builder<'_>, constant: Constant) -> Result<Value> {
        if !needs_expansion(self.module, constant) {
            return Ok(constant.into());
        }
        if let Some(&value) = self.expanded.get(&(builder.block, constant)) {
            return Ok(value);
        }
        let data = self.module.constant_data(constant);
        let mut expand_all = |members: &[Constant]| {
            members.iter().map(|&member| self.expand(builder, member)).collect::<Result<Vec<_>>>()
        };
        let value = match &data.kind {
            ConstantKind::Expression { op, flags, operands } => {
                let operands = expand_all(operands)?;
                builder.emit_with_flags(*op, *flags, data.ty, &operands)
            }
            ConstantKind::Aggregate(members) => {
                let members = expand_all(members)?;
                builder.assemble(data.ty, &members)
            }
            &ConstantKind::Global(global) => match self.module[global].kind {
                GlobalKind::Alias(target) => self.expand(builder, target)?,
                GlobalKind::IFunc(_) => return Err(Diagnostic::unsupported(builder.position, "an ifunc")),
                _ => match self.lds.address(self.module, builder, self.function, LdsSymbol::Variable(global)) {
                    Some(address) => builder.cast(CastOp::IntToPtr, address, data.ty),
                    None => constant.into(),
                },
            },
            _ => constant.into(),
        };
        self.expanded.insert((builder.block, constant), value);
        Ok(value)
    }
}
