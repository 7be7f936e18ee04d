//! Interns attribute sets and call sites, and looks attributes up.

use crate::ir::{
    Attribute, AttributeSet, AttributeValue, CallInfo, CallSite, Context, Instruction, Op, Symbol, Type, Value,
};

impl Context {
    pub fn attribute_set(&self, attributes: &[Attribute]) -> AttributeSet {
        AttributeSet(self.attribute_sets.intern_slice(attributes))
    }

    pub fn attributes(&self, set: AttributeSet) -> &[Attribute] {
        self.attribute_sets.get(set.0)
    }

    /// The value of an attribute whose name is not quoted.
    pub fn attribute(&self, set: AttributeSet, name: Symbol) -> Option<AttributeValue> {
        let is_match = |entry: &&Attribute| entry.name == name && !matches!(entry.value, AttributeValue::String(_));
        self.attributes(set).iter().rfind(is_match).map(|attribute| attribute.value)
    }

    pub fn has_attribute(&self, set: AttributeSet, name: Symbol) -> bool {
        self.attribute(set, name).is_some()
    }

    pub fn int_attribute(&self, set: AttributeSet, name: Symbol) -> Option<u64> {
        if let AttributeValue::Int(value) = self.attribute(set, name)? { Some(value) } else { None }
    }

    pub fn type_attribute(&self, set: AttributeSet, name: Symbol) -> Option<Type> {
        if let AttributeValue::Type(ty) = self.attribute(set, name)? { Some(ty) } else { None }
    }

    /// The value of `"name"="value"`, which is empty for a bare `"name"`.
    pub(crate) fn string_attribute(&self, set: AttributeSet, name: &str) -> Option<&str> {
        self.attributes(set).iter().rev().find_map(|attribute| match attribute.value {
            AttributeValue::String(value) if self.text(attribute.name) == name => Some(self.text(value)),
            _ => None,
        })
    }

    pub fn call_site(&self, info: &CallInfo) -> CallSite {
        CallSite(self.call_sites.intern(info))
    }

    pub fn call_info(&self, site: CallSite) -> &CallInfo {
        self.call_sites.get(site.0)
    }
}

impl Instruction {
    /// What stands for a `landingpad`, which is never reached.
    pub(crate) fn landing_pad(context: &Context, ty: Type) -> Instruction {
        Instruction::new(Op::Freeze, ty, &[context.poison(ty).into()])
    }

    /// A call's arguments, without its bundles' operands and its callee.
    pub fn arguments(&self, context: &Context) -> &[Value] {
        let trailing_operands = match self.op {
            Op::Call(site) => 1 + context.call_info(site).bundle_operand_count(),
            Op::Intrinsic(_, site) => context.call_info(site).bundle_operand_count(),
            _ => self.operands.len(),
        };
        &self.operands[..self.operands.len() - trailing_operands]
    }
}
