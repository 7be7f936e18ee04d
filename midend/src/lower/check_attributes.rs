//! `check-attributes`: refuses the attributes and operand bundles that change a program's meaning in a way that code
//! generation does not support.

use wavesmith_frontend::intrinsic::{Intrinsic, Properties};
use wavesmith_frontend::ir::{AttributeSet, AttributeValue, Body, Declarations, GlobalId, Op};
use wavesmith_frontend::{Diagnostic, Result};

use crate::context::FunctionContext;

const UNSUPPORTED_ON_FUNCTIONS: [&str; 6] = [
    "amdgpu-dynamic-vgpr-block-size",
    "fentry-call",
    "runtime-handle",
    "patchable-function-entry",
    "patchable-function-prefix",
    "trap-func-name",
];
const UNSUPPORTED_ON_CALLS: [&str; 1] = ["trap-func-name"];
const UNSUPPORTED_ON_PARAMETERS: [&str; 4] = ["alignstack", "amdgpu-hidden-argument", "inalloca", "preallocated"];

/// Describes the first attribute of the set that is in `names`, and whose value does not turn it off.
fn find_unsupported(module: &Declarations, set: AttributeSet, names: &[&str]) -> Option<String> {
    let is_off = |value| matches!(value, AttributeValue::String(text) if matches!(module.text(text), "0" | "false"));
    let mut all =
        module.attributes(set).iter().filter(|entry| !is_off(entry.value)).map(|entry| module.text(entry.name));
    all.find(|name| names.contains(name)).map(|name| format!("the attribute '{name}'"))
}

/// Describes something unsupported that a function's definition asks for. The inliner asks too, since inlining such a
/// function would silently drop the request.
pub(crate) fn unsupported_request(module: &Declarations, id: GlobalId) -> Option<String> {
    let function = module.function(id);
    let data = || {
        let kind = function.data.iter().map(|&(kind, _)| module.text(kind)).find(|&kind| kind != "personality")?;
        Some(format!("a function's {kind} data"))
    };
    let handle = || {
        // Clang marks such a kernel by its handle, and before version 21 by an attribute.
        let is_marked = module.attachment(module[id].metadata, module.symbol("associated")).is_some()
            || module.function_attribute(id, "enqueued-block").is_some();
        (module[id].is_kernel() && is_marked).then(|| "a kernel that the device enqueues".to_owned())
    };
    find_unsupported(module, function.attributes.function, &UNSUPPORTED_ON_FUNCTIONS)
        .or_else(|| {
            function
                .attributes
                .parameters
                .iter()
                .find_map(|&set| find_unsupported(module, set, &UNSUPPORTED_ON_PARAMETERS))
        })
        .or_else(data)
        .or_else(handle)
        .or_else(|| positive_zero_inputs(module, id))
}

/// The hardware keeps the sign of a denormal that it flushes, so it cannot flush to positive zero. That matters only
/// for inputs, because the LangRef does not require results to be flushed.
fn positive_zero_inputs(module: &Declarations, function: GlobalId) -> Option<String> {
    let modes = ["denormal-fp-math", "denormal-fp-math-f32"].map(|name| module.function_attribute(function, name));
    let is_requested = modes.into_iter().flatten().any(|mode| mode.trim_end_matches(',').ends_with("positive-zero"));
    is_requested.then(|| "the denormal mode \"positive-zero\" for inputs".to_owned())
}

/// Runs once dead code is gone, since `dontcall-error` forbids only the calls that are left.
pub(crate) fn run(ctx: &FunctionContext<'_>) -> Result<()> {
    if let Some(what) = unsupported_request(ctx.module, ctx.function) {
        return Err(Diagnostic::unsupported(ctx.module[ctx.function].position, what));
    }
    check_calls(ctx.module, ctx.body)
}

fn check_calls(module: &Declarations, body: &Body) -> Result<()> {
    for call in body.all_insts().map(|inst| &body[inst]) {
        let (Op::Call(site) | Op::Intrinsic(_, site)) = call.op else { continue };
        let info = module.call_info(site);
        let refuse = |what| Err(Diagnostic::unsupported(call.position, what));
        // The bundles of an assumption are only hints.
        let is_hint = call.intrinsic() == Some(Intrinsic::Assume);
        if let Some(&(tag, _)) =
            info.bundles.iter().find(|&&(tag, _)| !is_hint && module.text(tag) != "convergencectrl")
        {
            return refuse(format!("the operand bundle '{}'", module.text(tag)));
        }
        if call.intrinsic().is_some_and(|intrinsic| !intrinsic.has(Properties::SIDE_EFFECTS)) {
            continue;
        }
        let of_parameters = || {
            info.attributes.parameters.iter().find_map(|&set| find_unsupported(module, set, &UNSUPPORTED_ON_PARAMETERS))
        };
        if let Some(what) =
            find_unsupported(module, info.attributes.function, &UNSUPPORTED_ON_CALLS).or_else(of_parameters)
        {
            return refuse(what);
        }
        let callee = call.callee().and_then(|callee| module.as_global(callee));
        let Some(callee) = callee.filter(|&callee| module[callee].as_function().is_some()) else { continue };
        if let Some(reason) = module.function_attribute(callee, "dontcall-error") {
            return Err(Diagnostic::new(
                call.position,
                format!("'{}' must not be called: {reason}", module.name(callee)),
            ));
        }
    }
    Ok(())
}
