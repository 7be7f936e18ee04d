//! Checks the values of the string attributes that change results. A misspelt one must not pass for the default.

use crate::ir::{AttributeSet, AttributeValue, Context};

const DENORMAL_MODES: [&str; 4] = ["ieee", "preserve-sign", "positive-zero", "dynamic"];
const BOOLEANS: [&str; 9] = [
    "amdgpu-dx10-clamp",
    "amdgpu-ieee",
    "amdgpu-unsafe-fp-atomics",
    "approx-func-fp-math",
    "no-infs-fp-math",
    "no-nans-fp-math",
    "no-signed-zeros-fp-math",
    "uniform-work-group-size",
    "unsafe-fp-math",
];

pub(super) fn check_function_attributes(context: &Context, set: AttributeSet) -> Result<(), String> {
    for attribute in context.attributes(set) {
        let AttributeValue::String(value) = attribute.value else { continue };
        let name = context.text(attribute.name);
        let value = context.text(value);
        let choices: &[&str] = match name {
            "denormal-fp-math" | "denormal-fp-math-f32" if !is_denormal_mode(value) => &DENORMAL_MODES,
            _ if BOOLEANS.contains(&name) && !matches!(value, "" | "true" | "false") => &["true", "false"],
            _ => continue,
        };
        return Err(format!("\"{value}\" is no value of \"{name}\"; the choices are {}", choices.join(", ")));
    }
    Ok(())
}

/// Whether `text` is one denormal mode, or two with a comma: the first for results and the second for inputs.
fn is_denormal_mode(text: &str) -> bool {
    text.splitn(2, ',').all(|part| part.is_empty() || DENORMAL_MODES.contains(&part))
}
