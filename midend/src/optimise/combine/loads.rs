//! Rules for loads whose results are known: loads from constant globals, and loads of the launch sizes that a kernel's
//! attributes fix.

use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{IntPredicate, Op, Type, Value};

use super::{Combiner, Node};
use crate::analysis::{Address, has_v5_hidden_arguments, required_work_group_size};
use crate::optimise::constant_fold::read_constant;

/// The offset of a work-group's three sizes in the dispatch packet.
const PACKET_GROUP_SIZES: u64 = 4;
/// The offset of the three `i32` counts of full work-groups among the hidden arguments, since code object version 5.
const HIDDEN_GROUP_COUNTS: u64 = 0;
/// The offset of the three `i16` sizes of a full work-group.
const HIDDEN_GROUP_SIZES: u64 = 12;
/// The offset of the three `i16` sizes of the last, partial work-group.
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
        if node.ty != Type::I16 {
            return None;
        }
        let axis = |source, start| self.axis_read(&address, node.ty, source, start);
        let size_axis =
            axis(AmdgcnDispatchPtr, PACKET_GROUP_SIZES).or_else(|| axis(AmdgcnImplicitargPtr, HIDDEN_GROUP_SIZES));
        if let Some(axis) = size_axis {
            return Some(self.builder.int(node.ty, required_work_group_size(module, self.function, axis)?));
        }
        let is_remainder = axis(AmdgcnImplicitargPtr, HIDDEN_REMAINDERS).is_some();
        (is_remainder && self.has_uniform_work_groups()).then(|| self.builder.int(node.ty, 0))
    }

    /// If `address` is one of the three fields of type `ty` that begin `start` bytes into what `source` returns, the
    /// axis of that field.
    fn axis_read(&self, address: &Address, ty: Type, source: Intrinsic, start: u64) -> Option<usize> {
        if self.body().definition(address.object)?.intrinsic() != Some(source) {
            return None;
        }
        if source == AmdgcnImplicitargPtr && !has_v5_hidden_arguments(self.module) {
            return None;
        }
        (0..3).position(|axis| address.constant_offset() == Some(start + axis * self.module.store_size(ty)))
    }

    fn has_uniform_work_groups(&self) -> bool {
        self.module.function_attribute(self.function, "uniform-work-group-size") == Some("true")
            && self.module[self.function].is_kernel()
    }

    /// Folds `workgroup_id < full_group_count` to true, in a kernel that is never launched with partial groups.
    pub(super) fn fold_group_id_compare(&self, predicate: IntPredicate, left: Value, right: Value) -> Option<bool> {
        let (id, count) = match predicate {
            IntPredicate::Ult => (left, right),
            IntPredicate::Ugt => (right, left),
            _ => return None,
        };
        let id = self.body().definition(id)?.intrinsic()?;
        let axis =
            [AmdgcnWorkgroupIdX, AmdgcnWorkgroupIdY, AmdgcnWorkgroupIdZ].iter().position(|&known| known == id)?;
        let load = self.node_of(count).filter(|load| matches!(load.op, Op::Load(_)))?;
        let address = Address::of(self.module, self.body(), load.operands[0]);
        let is_count = self.axis_read(&address, load.ty, AmdgcnImplicitargPtr, HIDDEN_GROUP_COUNTS) == Some(axis);
        (is_count && self.has_uniform_work_groups()).then_some(true)
    }
}
