//! Gives the arrays that lowering has found their bytes in LDS or in the frame, for the notes of their accesses.

use wavesmith_frontend::ir;
use wavesmith_midend::{ArrayId, ArrayStart};

use super::Selector;
use crate::builder::ZERO;
use crate::mir::{Array, ArrayNumber};

impl Selector<'_> {
    /// The array that an access must lie in, if that is known.
    pub(super) fn array_of_access(&mut self, access: ir::Inst) -> Option<ArrayNumber> {
        let id = self.lowered.arrays.of_access(access)?;
        if self.array_numbers[id].is_none() {
            self.array_numbers[id] = self.add_array(id);
        }
        self.array_numbers[id]
    }

    fn add_array(&mut self, id: ArrayId) -> Option<ArrayNumber> {
        let array = &self.lowered.arrays.all[id];
        let start = match array.start {
            ArrayStart::Lds(address) => address,
            ArrayStart::Alloca(alloca) => {
                // An object that is aligned at run time has no fixed offset.
                let address =
                    self.addresses[alloca].filter(|address| address.is_in_frame && address.base[0] == ZERO)?;
                u32::try_from(address.offset).ok()?
            }
        };
        let bytes = start..start.checked_add(array.size)?;
        ArrayNumber::add(&mut self.builder.function.arrays, Array { name: array.name.as_str().into(), bytes })
    }
}
