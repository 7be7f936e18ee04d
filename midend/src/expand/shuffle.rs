//! Expands `vector.reverse`, `vector.extract` and `vector.insert`, which only rearrange elements.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{Type, Value};

use super::Expander;

impl Expander<'_, '_> {
    pub(super) fn rearrange(&mut self, intrinsic: Intrinsic, ty: Type, arguments: &[Value]) -> Result<Value> {
        let module = self.module;
        let part_type = if intrinsic == VectorInsert { self.type_of(arguments[1]) } else { ty };
        let whole_type = self.type_of(arguments[0]);
        let start = arguments[1..].last().and_then(|&index| module.int_value(index)).unwrap_or(0);
        let end = start.saturating_add(module.member_count(part_type));
        if end > module.member_count(whole_type) || module.scalar_type(part_type) != module.scalar_type(whole_type) {
            return self.unsupported(intrinsic, part_type);
        }
        let mut elements = self.elements(arguments[0]);
        let part = start as usize..end as usize;
        match intrinsic {
            VectorReverse => elements.reverse(),
            VectorInsert => elements[part].copy_from_slice(&self.elements(arguments[1])),
            _ => elements = elements[part].to_vec(),
        }
        Ok(self.assemble(ty, &elements))
    }

    fn elements(&mut self, vector: Value) -> Vec<Value> {
        (0..self.module.member_count(self.type_of(vector)) as u32).map(|index| self.extract(vector, index)).collect()
    }
}
