//! The layout of one kernel's LDS.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{Align, Declarations, GlobalId};
use wavesmith_frontend::{Diagnostic, Result};

use super::references::{Item, RESERVED_BYTES};
use crate::Target;

pub(super) struct Frame {
    /// The addresses of the static variables.
    addresses: FxHashMap<GlobalId, u64>,
    end: u64,
}

impl Frame {
    /// `sharers` says how many kernels reach each item through calls.
    pub fn new(
        module: &Declarations,
        target: &Target,
        kernel: GlobalId,
        items: BTreeSet<Item>,
        sharers: &BTreeMap<Item, usize>,
    ) -> Result<Frame> {
        let variables =
            items.into_iter().filter_map(|item| if let Item::Variable(id) = item { Some(id) } else { None });
        let mut tightest: Vec<GlobalId> = variables.collect();
        tightest
            .sort_by_key(|&variable| (Reverse(align(module, variable)), Reverse(Align::of(size(module, variable)))));
        // With the most widely shared variables first, kernels agree on most addresses, at the price of some padding.
        let mut shared_first = tightest.clone();
        shared_first.sort_by_key(|&variable| Reverse(sharers.get(&Item::Variable(variable))));
        let start = reserved_bytes(module, kernel)?;
        let mut frame = Frame::in_order(module, start, &shared_first);
        if frame.end > target.lds_bytes.into() {
            frame = Frame::in_order(module, start, &tightest);
        }
        if frame.end > target.lds_bytes.into() {
            let (name, limit) = (module.name(kernel), target.lds_bytes);
            let message = format!("'{name}' needs {} bytes of LDS, but the processor has {limit}", frame.end);
            return Err(Diagnostic::new(module[kernel].position, message));
        }
        Ok(frame)
    }

    fn in_order(module: &Declarations, start: u64, variables: &[GlobalId]) -> Frame {
        let mut frame = Frame { addresses: FxHashMap::default(), end: start };
        for &variable in variables {
            if let Some(address) = absolute_address(module, variable) {
                frame.addresses.insert(variable, address);
                frame.end = frame.end.max(address.saturating_add(size(module, variable)));
            }
        }
        let mut dynamic_align = Align::BYTE;
        for &variable in variables {
            if size(module, variable) == 0 {
                dynamic_align = dynamic_align.max(align(module, variable));
            } else if absolute_address(module, variable).is_none() {
                let address = align(module, variable).round_up(frame.end);
                frame.addresses.insert(variable, address);
                frame.end = address.saturating_add(size(module, variable));
            }
        }
        frame.end = dynamic_align.round_up(frame.end);
        frame
    }

    pub fn address(&self, item: Item) -> u32 {
        let address = match item {
            Item::Variable(variable) if let Some(&address) = self.addresses.get(&variable) => address,
            _ => self.end,
        };
        address.try_into().expect("the frame fits in LDS")
    }
}

fn size(module: &Declarations, variable: GlobalId) -> u64 {
    module.alloc_size(module[variable].value_type)
}

fn align(module: &Declarations, variable: GlobalId) -> Align {
    module[variable].align.unwrap_or_else(|| module.align_of(module[variable].value_type))
}

/// The address that LLVM's own lowering has given a variable: a range of one value in `!absolute_symbol`.
fn absolute_address(module: &Declarations, variable: GlobalId) -> Option<u64> {
    let range = module.attachment(module[variable].metadata, module.symbol("absolute_symbol"))?;
    let &[first, end] = module.metadata_operands(range) else { return None };
    module.metadata_int(first).filter(|&first| module.metadata_int(end) == first.checked_add(1))
}

fn reserved_bytes(module: &Declarations, kernel: GlobalId) -> Result<u64> {
    let Some(text) = module.function_attribute(kernel, RESERVED_BYTES) else { return Ok(0) };
    let (least, _) = text.split_once(',').unwrap_or((text, ""));
    let message = || format!("the attribute \"{RESERVED_BYTES}\" needs whole numbers, not \"{text}\"");
    least.trim().parse().map_err(|_| Diagnostic::new(module[kernel].position, message()))
}
