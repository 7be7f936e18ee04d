//! What a module says about how its kernels are launched.

use wavesmith_frontend::ir::{Declarations, GlobalId};

/// The most work-items that the hardware allows in a work-group.
pub(super) const MAX_WORK_GROUP_SIZE: u64 = 1024;

/// The size along an axis (0 to 2) that a kernel's `!reqd_work_group_size` fixes.
pub(crate) fn required_work_group_size(module: &Declarations, function: GlobalId, axis: usize) -> Option<u64> {
    let global = &module[function];
    if !global.is_kernel() {
        return None;
    }
    let sizes = module.attachment(global.metadata, module.symbol("reqd_work_group_size"))?;
    let size = module.metadata_int(*module.metadata_operands(sizes).get(axis)?)?;
    (1..=MAX_WORK_GROUP_SIZE).contains(&size).then_some(size)
}

/// Whether the hidden kernel arguments have the layout of code object version 5 and later.
pub(crate) fn has_v5_hidden_arguments(module: &Declarations) -> bool {
    // The module flag holds the version times 100.
    module.code_object_version() >= 500
}
