//! Changes to a whole module that a command line asks for.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Attribute, AttributeSet, AttributeValue, Attributes, CallSite, Context, GlobalKind, Instruction, Module, Op,
    Symbol, Type,
};

/// How much code size matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SizeGoal {
    /// `-Os`, or the attribute `optsize`.
    Small,
    /// `-Oz`, or the attribute `minsize`.
    Smallest,
}

/// Calls `edit` on the attributes of each defined function, with its number of parameters if it is a kernel.
fn edit_attributes(module: &mut Module, edit: impl Fn(&Context, &mut Attributes, Option<usize>)) {
    let declarations = &mut module.declarations;
    for id in declarations.defined_functions().collect::<Vec<_>>() {
        let kernel_parameters = declarations[id].is_kernel().then(|| declarations.signature(id).parameters.len());
        if let GlobalKind::Function(function) = &mut declarations.globals[id].kind {
            edit(&declarations.context, &mut function.attributes, kernel_parameters);
        }
    }
}

/// Adds an attribute to a set that has none of that name.
fn add(context: &Context, set: &mut AttributeSet, name: Symbol, value: AttributeValue) {
    let old = context.attributes(*set);
    if old.iter().all(|attribute| attribute.name != name) {
        *set = context.attribute_set(&[old, &[Attribute { name, value }]].concat());
    }
}

/// Gives `"name"="value"` to each defined function that has no attribute of that name.
pub fn default_attribute(module: &mut Module, name: &str, value: &str) {
    edit_attributes(module, |context, attributes, _| {
        add(context, &mut attributes.function, context.symbol(name), AttributeValue::String(context.symbol(value)));
    });
}

/// Marks every function that may be optimised as one to keep small.
pub fn optimise_for_size(module: &mut Module, goal: SizeGoal) {
    let names: &[&str] = if goal == SizeGoal::Small { &["optsize"] } else { &["minsize", "optsize"] };
    edit_attributes(module, |context, attributes, _| {
        if !context.has_attribute(attributes.function, context.symbol("optnone")) {
            for name in names {
                add(context, &mut attributes.function, context.symbol(name), AttributeValue::Flag);
            }
        }
    });
}

/// Asks for the first `count` arguments of each kernel to be preloaded into SGPRs.
pub fn preload_arguments(module: &mut Module, count: usize) {
    edit_attributes(module, |context, attributes, kernel_parameters| {
        let count = count.min(kernel_parameters.unwrap_or(0));
        attributes.parameters.resize(count.max(attributes.parameters.len()), AttributeSet::EMPTY);
        let is_in_memory = |set: AttributeSet| context.has_attribute(set, Symbol::BYREF);
        for set in attributes.parameters[..count].iter_mut().take_while(|set| !is_in_memory(**set)) {
            add(context, set, Symbol::INREG, AttributeValue::Flag);
        }
    });
}

pub fn preload_no_arguments(module: &mut Module) {
    edit_attributes(module, |context, attributes, kernel_parameters| {
        for set in attributes.parameters.iter_mut().filter(|_| kernel_parameters.is_some()) {
            let others = context.attributes(*set).iter().filter(|attribute| attribute.name != Symbol::INREG);
            *set = context.attribute_set(&others.copied().collect::<Vec<_>>());
        }
    });
}

/// Puts a trap before each `unreachable`.
pub fn trap_where_unreachable(module: &mut Module) {
    for (_, body) in module.split().1 {
        for block in body.layout.clone() {
            let &Instruction { op: Op::Unreachable, position, .. } = &body[body.terminator(block)] else { continue };
            let trap = Instruction::new(Op::Intrinsic(Intrinsic::Trap, CallSite::PLAIN), Type::VOID, &[]);
            body.insert_before_terminator(block, Instruction { position, ..trap });
        }
    }
}
