//! The target features that a module's functions ask for with the attribute `target-features`.

use rustc_hash::FxHashSet;
use wavesmith_frontend::ir::{Declarations, GlobalId};
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_isa::{Features, Target, nearest};
use wavesmith_mc::features::{IGNORED_FEATURES, UNALIGNED_ACCESS, choose, listed};

/// The features that choose a mode, and so change what code must do. The others only describe the processor.
const MODES: [&str; 9] = [
    "cumode",
    "enable-flat-scratch",
    "precise-memory",
    "sramecc",
    "tgsplit",
    "unaligned-access-mode",
    "wavefrontsize32",
    "wavefrontsize64",
    "xnack",
];

fn features_of(module: &Declarations, function: GlobalId) -> &str {
    module.function_attribute(function, "target-features").unwrap_or_default()
}

/// Whether a function turns a feature on or off. The last mention counts.
pub(crate) fn setting_of(module: &Declarations, function: GlobalId, name: &str) -> Option<bool> {
    listed(features_of(module, function)).rfind(|feature| feature.0 == name).map(|feature| feature.1)
}

/// The target with the modes that some function asks for. Code for these modes is right for the other functions too.
pub(crate) fn with_features_of_functions(mut target: Target, module: &Declarations) -> Result<Target> {
    let mut seen_lists = FxHashSet::default();
    for function in module.defined_functions().filter(|&function| seen_lists.insert(features_of(module, function))) {
        let position = module[function].position;
        let mut seen = FxHashSet::default();
        for (name, is_on) in listed(features_of(module, function)).rev().filter(|feature| seen.insert(feature.0)) {
            let refusal = || {
                Diagnostic::unsupported(
                    position,
                    format!("the target feature '{}{name}'", if is_on { '+' } else { '-' }),
                )
            };
            match (name, Features::from_llvm_name(name)) {
                ("tgsplit", _) => target.splits_work_groups |= is_on && target.has(Features::THREAD_GROUP_SPLIT),
                ("precise-memory", _) if is_on => return Err(refusal()),
                ("enable-flat-scratch", _) if is_on && !target.has(Features::ARCHITECTED_FLAT_SCRATCH) => {
                    return Err(refusal());
                }
                ("unaligned-access-mode", _) if !is_on => target.features -= UNALIGNED_ACCESS,
                (_, Some(named)) if !is_on => target.features -= named & UNALIGNED_ACCESS,
                // LLVM knows this size too, and Zig turns it off by name.
                ("wavefrontsize16", _) => {}
                _ if IGNORED_FEATURES.contains(&name) => {}
                (_, None) if let Some(meant) = nearest(name, MODES).filter(|&meant| meant != name) => {
                    let message = format!("unknown target feature '{name}'; did you mean '{meant}'?");
                    return Err(Diagnostic::new(position, message));
                }
                _ => {}
            }
        }
    }
    Ok(target)
}

/// Takes `xnack` and `sramecc` from the module's functions, where the target leaves them open. They must agree.
pub(crate) fn with_settings_of_functions(mut target: Target, module: &Declarations) -> Result<Target> {
    for (name, setting) in [("xnack", &mut target.xnack), ("sramecc", &mut target.sramecc)] {
        for function in module.defined_functions() {
            if let Some(is_on) = setting_of(module, function, name)
                && !choose(setting, is_on)
            {
                let message = format!("'{}' and the rest of its module disagree on {name}", module.name(function));
                return Err(Diagnostic::new(module[function].position, message));
            }
        }
    }
    Ok(target)
}

/// The wave size that a function's features name.
pub(crate) fn wave_size_of(module: &Declarations, function: GlobalId) -> Option<u32> {
    let size_of = |(name, is_on): (&str, bool)| name.strip_prefix("wavefrontsize").filter(|_| is_on)?.parse().ok();
    listed(features_of(module, function)).rev().find_map(size_of)
}

/// The target with the wave size that the module's functions name, and in CU mode if all its kernels ask for that.
pub fn in_mode_of_module(target: Target, module: &Declarations) -> Target {
    if !target.has(Features::WAVE_MODES) {
        return target;
    }
    let kernels = || module.defined_functions().filter(|&id| module[id].is_kernel());
    let wave_size = kernels().chain(module.defined_functions()).find_map(|id| wave_size_of(module, id));
    let is_in_cu_mode = |id| setting_of(module, id, "cumode") == Some(true);
    let is_wgp_mode = target.processor.is_wgp_mode() && !(kernels().next().is_some() && kernels().all(is_in_cu_mode));
    target.in_mode(wave_size.unwrap_or(target.wave_size()), is_wgp_mode).unwrap_or(target)
}
