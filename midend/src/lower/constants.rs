//! `expand-constants`: leaves only simple constants in a function. A constant expression becomes instructions, an LDS
//! variable becomes an `inttoptr` of its address, and an alias becomes its target.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{
    Block, Builder, CastOp, Constant, ConstantKind, Declarations, GlobalId, GlobalKind, Inst, Op, Value, address_space,
};
use wavesmith_frontend::{Diagnostic, Result};

use super::lds::{LdsLayout, LdsSymbol, is_lds};
use crate::context::FunctionContext;
use crate::rewrite::{Outcome, rewrite};

/// An instruction that gives the constant address of an LDS variable.
#[derive(Clone, Copy)]
pub(crate) struct LdsAddress {
    pub inst: Inst,
    pub variable: GlobalId,
    pub address: u32,
}

/// Returns the addresses of the LDS variables, if each of them can only mean its variable.
pub(crate) fn run(ctx: &mut FunctionContext<'_>, lds: &LdsLayout) -> Result<Vec<LdsAddress>> {
    let (module, body) = (ctx.module, &mut *ctx.body);
    let is_compound = |operand: &Value| operand.as_constant().is_some_and(|constant| needs_expansion(module, constant));
    let mut expander = ConstantExpander {
        module,
        lds,
        function: ctx.function,
        expanded: FxHashMap::default(),
        lds_addresses: Vec::new(),
        has_literal_lds_address: false,
    };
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
    // Equal addresses are merged later, so an address must not stand for two things.
    let mut addresses = expander.lds_addresses;
    addresses.sort_by_key(|each| each.address);
    let is_shared = |pair: &[LdsAddress]| pair[0].address == pair[1].address && pair[0].variable != pair[1].variable;
    addresses.retain(|each| module.alloc_size(module[each.variable].value_type) > 0);
    if expander.has_literal_lds_address || addresses.windows(2).any(is_shared) {
        addresses.clear();
    }
    Ok(addresses)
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
    lds_addresses: Vec<LdsAddress>,
    /// Whether the function makes a pointer to LDS from a number.
    has_literal_lds_address: bool,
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
                self.has_literal_lds_address |= *op == Op::Cast(CastOp::IntToPtr)
                    && self.module.address_space(data.ty) == Some(address_space::LOCAL);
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
                    Some(address) => {
                        let inst = builder.append(Op::Cast(CastOp::IntToPtr), data.ty, &[address]);
                        if let Some(address) = self.module.int_value(address) {
                            self.lds_addresses.push(LdsAddress { inst, variable: global, address: address as u32 });
                        }
                        inst.into()
                    }
                    None => constant.into(),
                },
            },
            _ => constant.into(),
        };
        self.expanded.insert((builder.block, constant), value);
        Ok(value)
    }
}
