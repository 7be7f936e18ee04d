//! Loads whose results are known: from constant globals, and of the launch sizes that a kernel's attributes fix.

use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{IntPredicate, Op, Type, Value};

use super::{Combiner, Node};
use crate::analysis::{Address, has_v5_hidden_arguments, required_work_group_size};
use crate::optimise::fold::read_constant;

/// Where the three sizes of a work-group are in the dispatch packet.
const PACKET_GROUP_SIZES: u64 = 4;
/// The hidden arguments since code object version 5: three `i32` counts of whole groups, then three `i16` sizes of
/// those, then the three sizes of the last, partial groups.
const HIDDEN_GROUP_COUNTS: u64 = 0;
const HIDDEN_GROUP_SIZES: u64 = 12;
const HIDDEN_REMAINDERS: u64 = 18;

impl Combiner<'_> {
    pub(super) fn load(&mut self, node: &Node) -> Option<Value> {
        let module = self.module;
        let address = Address::of(module, self.body(), node.operands[0]);
        if let Some(global) = module.as_global(address.object).map(|global| &module[global]) {
            let variable =
                global.as_variable().filter(|variable| variable.is_constant && !variable.externally_initialized)?;
            let initializer = variable.initializer.filter(|_| !global.linkage.is_interposable())?;
            return read_constant(module, initializer, address.constant_offset()?, node.ty).map(Value::from);
        }
        let axis = |source, start| self.axis_read(&address, node.ty, source, start).filter(|_| node.ty == Type::I16);
        let size = match axis(AmdgcnDispatchPtr, PACKET_GROUP_SIZES)
            .or_else(|| axis(AmdgcnImplicitargPtr, HIDDEN_GROUP_SIZES))
        {
            Some(axis) => required_work_group_size(module, self.function, axis)?,
            None => axis(AmdgcnImplicitargPtr, HIDDEN_REMAINDERS).filter(|_| self.has_whole_groups()).map(|_| 0)?,
        };
        Some(self.builder.int(node.ty, size))
    }

    /// Which of three fields of type `ty`, from `start` on in what `source` points to, an address is.
    fn axis_read(&self, address: &Address, ty: Type, source: Intrinsic, start: u64) -> Option<usize> {
        (self.body().definition(address.object)?.intrinsic() == Some(source)).then_some(())?;
        (source != AmdgcnImplicitargPtr || has_v5_hidden_arguments(self.module)).then_some(())?;
        (0..3).position(|axis| address.constant_offset() == Some(start + axis * self.module.store_size(ty)))
    }

    fn has_whole_groups(&self) -> bool {
        self.module.function_attribute(self.function, "uniform-work-group-size") == Some("true")
            && self.module[self.function].is_kernel()
    }

    /// Without partial groups, every group's id is below the count of whole ones.
    pub(super) fn is_in_whole_group(&self, predicate: IntPredicate, left: Value, right: Value) -> Option<bool> {
        let (id, count) = match predicate {
            IntPredicate::Ult => (left, right),
            IntPredicate::Ugt => (right, left),
            _ => return None,
        };
        let id = self.body().definition(id)?.intrinsic()?;
        let axis =
            [AmdgcnWorkgroupIdX, AmdgcnWorkgroupIdY, AmdgcnWorkgroupIdZ].iter().position(|&known| known == id)?;
        let load = self.view(count).filter(|load| matches!(load.op, Op::Load(_)))?;
        let address = Address::of(self.module, self.body(), load.operands[0]);
        let is_count = self.axis_read(&address, load.ty, AmdgcnImplicitargPtr, HIDDEN_GROUP_COUNTS) == Some(axis);
        (is_count && self.has_whole_groups()).then_some(true)
    }
}
