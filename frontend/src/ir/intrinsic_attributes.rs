//! Adds to each declaration of an intrinsic the attributes that LLVM would print for it, from the intrinsic table.

use super::{Attribute, AttributeSet, AttributeValue, Context, Declarations, GlobalKind, Symbol};
use crate::intrinsic::{Intrinsic, Properties};

impl Intrinsic {
    /// The contents of the `memory(...)` attribute, or `None` if the intrinsic may touch anything.
    fn memory_effects(self) -> Option<&'static str> {
        let reads = self.has(Properties::READS_MEMORY);
        let writes = self.has(Properties::WRITES_MEMORY);
        Some(match (reads, writes, self.has(Properties::ARGUMENT_MEMORY)) {
            _ if self.has(Properties::SIDE_EFFECTS) => return None,
            (false, false, _) => "none",
            (true, false, false) => "read",
            (true, false, true) => "argmem: read",
            (false, true, false) => "write",
            (false, true, true) => "argmem: write",
            (true, true, false) => return None,
            (true, true, true) => "argmem: readwrite",
        })
    }

    fn function_attributes(self, context: &Context) -> impl Iterator<Item = Attribute> {
        let flag = |name| Attribute { name: context.symbol(name), value: AttributeValue::Flag };
        let memory = |text| Attribute { name: Symbol::MEMORY, value: AttributeValue::Text(context.symbol(text)) };
        let attributes = [
            self.has(Properties::CONVERGENT).then(|| flag("convergent")),
            self.has(Properties::NO_DUPLICATE).then(|| flag("noduplicate")),
            Some(flag("nounwind")),
            self.memory_effects().map(memory),
        ];
        attributes.into_iter().flatten()
    }
}

/// `set`, with each wanted attribute that it does not have yet.
fn with_missing(context: &Context, set: AttributeSet, wanted: impl Iterator<Item = Attribute>) -> AttributeSet {
    let missing = wanted.filter(|attribute| !context.has_attribute(set, attribute.name));
    context.attribute_set(&context.attributes(set).iter().copied().chain(missing).collect::<Vec<_>>())
}

impl Declarations {
    /// Spells out what the table knows of each declared intrinsic. Passes read the table itself, and do not need this.
    pub fn add_intrinsic_attributes(&mut self) {
        let context = &self.context;
        let immediate = Attribute { name: context.symbol("immarg"), value: AttributeValue::Flag };
        for global in self.globals.values_mut() {
            let GlobalKind::Function(function) = &mut global.kind else { continue };
            let Some(intrinsic) = function.intrinsic.filter(|&known| known != Intrinsic::Unknown) else { continue };
            let Some(signature) = context.as_function_type(global.value_type) else { continue };
            let Some(found) = intrinsic.match_types(context, signature.result, &signature.parameters) else { continue };
            let attributes = &mut function.attributes;
            attributes.function = with_missing(context, attributes.function, intrinsic.function_attributes(context));
            attributes.parameters.resize(signature.parameters.len(), AttributeSet::EMPTY);
            for (index, set) in (0..u32::BITS).zip(&mut attributes.parameters) {
                if found.immediates >> index & 1 == 1 {
                    *set = with_missing(context, *set, std::iter::once(immediate));
                }
            }
        }
    }
}
