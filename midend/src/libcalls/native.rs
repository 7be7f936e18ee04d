//! The `native_*` forms in the place of the functions that the user has listed.

use wavesmith_frontend::ir::{Access, Type, Value};

use super::builtin::NATIVE;
use super::folder::Folder;

/// `sincos` has no native form of its own, and becomes the sine's and the cosine's.
const NATIVE_FUNCTIONS: [&str; 15] = [
    "cos", "divide", "exp", "exp10", "exp2", "log", "log10", "log2", "powr", "recip", "rsqrt", "sin", "sincos", "sqrt",
    "tan",
];

impl Folder<'_, '_, '_> {
    fn is_listed(&self, name: &str) -> bool {
        NATIVE_FUNCTIONS.contains(&name)
            && self.library.options.use_native.iter().any(|listed| listed == name || listed == "all")
    }

    pub(super) fn native(&mut self) -> Option<Value> {
        let (name, arguments) = (&self.builtin.name, self.arguments());
        if !self.builtin.prefix.is_empty()
            || self.element_type() != Type::FLOAT
            || !self.is_listed(name)
            || self.is_strict()
        {
            return None;
        }
        if name == "sincos" {
            return self.native_sincos(&arguments);
        }
        let types: Vec<Type> = arguments.iter().map(|&argument| self.builder.type_of(argument)).collect();
        let callee = self.find(&self.builtin.renamed(NATIVE, name), &types)?;
        let result = self.call(callee, &arguments, "");
        Some(self.in_place_of_call(result))
    }

    fn native_sincos(&mut self, arguments: &[Value]) -> Option<Value> {
        let &[angle, pointer] = arguments else { return None };
        self.context
            .address_space(self.builder.type_of(pointer))
            .filter(|_| self.is_listed("sin") && self.is_listed("cos"))?;
        let (sin, cos) = (self.find_unary(NATIVE, "sin")?, self.find_unary(NATIVE, "cos")?);
        let (sine, cosine) = (self.call(sin, &[angle], "splitsin"), self.call(cos, &[angle], "splitcos"));
        self.builder.store(cosine, pointer, Access::aligned(self.context.align_of(self.call.ty)));
        Some(sine)
    }
}
