//! Reads the attributes and the metadata that give a function's work-group size and its floating-point mode.

use wavesmith_frontend::ir::GlobalId;
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_isa::FloatMode;

use super::Program;

/// The attribute that gives the least and the most work-items in a work-group.
pub const FLAT_WORK_GROUP_SIZE: &str = "amdgpu-flat-work-group-size";

/// The most work-items that any work-group has. A function without a valid attribute must allow for this many.
const MAX_WORK_GROUP_SIZE: u32 = 1024;

impl Program<'_> {
    /// The comma-separated numbers of an attribute. There are none if the function lacks the attribute.
    pub fn attribute_numbers(&self, function: GlobalId, attribute: &str) -> Result<Vec<u32>> {
        let Some(text) = self.module.function_attribute(function, attribute) else { return Ok(Vec::new()) };
        let numbers: Option<Vec<u32>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
        numbers.ok_or_else(|| {
            let message = format!("the attribute \"{attribute}\" needs whole numbers, not \"{text}\"");
            Diagnostic::new(self.module[function].position, message)
        })
    }

    /// The three numbers of a node that is attached to a function, such as `!reqd_work_group_size`.
    pub fn dimensions(&self, function: GlobalId, kind: &str) -> Option<[u32; 3]> {
        let module = self.module;
        let node = module.attachment(module[function].metadata, module.symbol(kind))?;
        let &[x, y, z] = module.metadata_operands(node) else { return None };
        let number = |operand| u32::try_from(module.metadata_int(operand)?).ok();
        Some([number(x)?, number(y)?, number(z)?])
    }

    /// The most work-items that a work-group which runs the function may have.
    pub fn max_work_group_size(&self, function: GlobalId) -> u32 {
        match self.attribute_numbers(function, FLAT_WORK_GROUP_SIZE).as_deref() {
            Ok(&[least, most]) if 1 <= least && least <= most && most <= MAX_WORK_GROUP_SIZE => most,
            // The waves of a graphics stage form no groups, unless an attribute says so.
            _ if self.module[function].stage().is_some_and(|stage| !stage.is_compute()) => self.target.wave_size(),
            _ => MAX_WORK_GROUP_SIZE,
        }
    }

    /// The most work-items that such a work-group may have along one axis.
    pub fn work_group_extent(&self, function: GlobalId, axis: usize) -> u32 {
        match self.dimensions(function, "reqd_work_group_size") {
            Some(required) => required[axis].clamp(1, MAX_WORK_GROUP_SIZE),
            None => self.max_work_group_size(function),
        }
    }

    /// The floating-point mode that the function expects.
    pub fn float_mode(&self, function: GlobalId) -> FloatMode {
        let attribute = |name| self.module.function_attribute(function, name);
        let for_all_types = attribute("denormal-fp-math").unwrap_or("ieee");
        FloatMode {
            denormal_32: denormal_mode(attribute("denormal-fp-math-f32").unwrap_or(for_all_types)),
            denormal_16_64: denormal_mode(for_all_types),
            dx10_clamp: attribute("amdgpu-dx10-clamp") != Some("false"),
            ieee: attribute("amdgpu-ieee").map_or(self.module[function].stage().is_none(), |value| value != "false"),
            ..FloatMode::default()
        }
    }
}

/// The hardware's denormal mode for a value of `denormal-fp-math`, which names the treatment of results and then,
/// optionally, that of inputs.
fn denormal_mode(attribute: &str) -> u8 {
    const KEEPS_INPUTS: u8 = 1;
    const KEEPS_RESULTS: u8 = 2;
    let attribute = attribute.trim_end_matches(',');
    let (results, inputs) = attribute.split_once(',').unwrap_or((attribute, attribute));
    let unless_flushed = |treatment, bit| if treatment == "preserve-sign" { 0 } else { bit };
    unless_flushed(inputs, KEEPS_INPUTS) | unless_flushed(results, KEEPS_RESULTS)
}

/// What is known of the clusters in which a function runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clustering {
    Never,
    Always,
    Unknown,
}

impl Program<'_> {
    /// Reads the attribute `amdgpu-cluster-dims`, in which all zeros mean no clusters.
    pub fn clustering(&self, function: GlobalId) -> Clustering {
        match self.module.function_attribute(function, "amdgpu-cluster-dims") {
            Some("0,0,0") => Clustering::Never,
            Some(_) => Clustering::Always,
            None => Clustering::Unknown,
        }
    }
}
