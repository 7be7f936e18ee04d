//! Places the variables of the global data share (GDS), which all functions of a module see alike.

use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{GlobalId, address_space};
use wavesmith_frontend::{Diagnostic, Result};

use super::Program;

/// The bytes at the start of GDS that a function reaches without variables.
const SIZE_ATTRIBUTE: &str = "amdgpu-gds-size";
/// The size must fit in one half of `m0`.
const MAX_BYTES: u64 = 0xffff;

#[derive(Default)]
pub struct GdsLayout {
    addresses: FxHashMap<GlobalId, u32>,
    bytes: u32,
}

impl GdsLayout {
    pub fn address(&self, variable: GlobalId) -> Option<u32> {
        self.addresses.get(&variable).copied()
    }
}

impl Program<'_> {
    /// The variables follow the largest size that any function asks for.
    pub(super) fn lay_out_gds(&self) -> Result<GdsLayout> {
        let module = self.module;
        let mut layout = GdsLayout::default();
        let fit = |bytes: u64, id: GlobalId| match bytes {
            ..=MAX_BYTES => Ok(bytes as u32),
            _ => Err(Diagnostic::unsupported(module[id].position, format!("more than {MAX_BYTES} bytes of GDS"))),
        };
        for id in module.defined_functions() {
            let asked = self.attribute_numbers(id, SIZE_ATTRIBUTE)?.first().copied().unwrap_or(0);
            layout.bytes = layout.bytes.max(fit(asked.into(), id)?);
        }
        for (id, global) in module.globals.iter().filter(|(_, global)| global.address_space == address_space::REGION) {
            let Some(variable) = global.as_variable() else { continue };
            if variable.initializer.is_some_and(|value| !module.is_undefined(value.into())) {
                return Err(Diagnostic::unsupported(global.position, "an initializer of a GDS variable"));
            }
            let address = u64::from(layout.bytes)
                .next_multiple_of(global.align.unwrap_or_else(|| module.align_of(global.value_type)).bytes());
            layout.bytes = fit(address.saturating_add(module.alloc_size(global.value_type)), id)?;
            layout.addresses.insert(id, address as u32);
        }
        Ok(layout)
    }

    /// How many bytes of GDS a function may reach.
    pub fn gds_bytes(&self, function: GlobalId) -> Result<u32> {
        let own = self.attribute_numbers(function, SIZE_ATTRIBUTE)?.first().copied();
        Ok(own.filter(|_| self.gds.addresses.is_empty()).unwrap_or(self.gds.bytes))
    }
}
