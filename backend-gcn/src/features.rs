//! Applies the functions' `target-features` attributes to the target.
//!
//! A module is compiled for one target. Where functions ask for different modes, it gets the mode whose code is right
//! for all of them; where there is none, that is an error at the function that disagrees.

use rustc_hash::FxHashSet;
use wavesmith_frontend::ir::{Declarations, GlobalId};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_isa::{Features, Target, nearest};
use wavesmith_mc::features::{UNALIGNED_ACCESS, choose, is_ignored, listed};

/// The features that choose a mode, and so change what code must do. A name that is close to one of these is refused as
/// a misspelling. Other unknown names only describe the processor, and are ignored.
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

fn feature_list(module: &Declarations, function: GlobalId) -> &str {
    module.function_attribute(function, "target-features").unwrap_or_default()
}

/// Whether a function turns a feature on or off, or `None` if it does not mention it. The last mention counts.
pub(crate) fn feature_state(module: &Declarations, function: GlobalId, name: &str) -> Option<bool> {
    listed(feature_list(module, function)).rfind(|&(listed_name, _)| listed_name == name).map(|(_, is_on)| is_on)
}

/// The target in threadgroup split mode, and without unaligned accesses, if any function asks for that. Code for those
/// modes is right for the other functions too.
pub(crate) fn with_features_of_functions(mut target: Target, module: &Declarations) -> Result<Target> {
    let mut seen_lists = FxHashSet::default();
    for function in module.defined_functions() {
        let list = feature_list(module, function);
        if !seen_lists.insert(list) {
            continue;
        }
        // Only the last mention of each feature counts.
        let mut seen_names = FxHashSet::default();
        for (name, is_on) in listed(list).rev() {
            if seen_names.insert(name) {
                apply_feature(&mut target, (name, is_on), module[function].position)?;
            }
        }
    }
    Ok(target)
}

/// Applies one entry of a list, as `listed` gives it, or refuses it at `position`.
fn apply_feature(target: &mut Target, (name, is_on): (&str, bool), position: Position) -> Result<()> {
    match (name, Features::from_llvm_name(name)) {
        ("tgsplit", _) => target.splits_work_groups |= is_on && target.has(Features::THREAD_GROUP_SPLIT),
        ("precise-memory", _) => target.has_precise_memory |= is_on,
        ("enable-flat-scratch", _) => target.asks_for_flat_scratch |= is_on,
        ("unaligned-access-mode", _) if !is_on => target.features -= UNALIGNED_ACCESS,
        (_, Some(named)) if !is_on => target.features -= named & UNALIGNED_ACCESS,
        _ if is_ignored(name) => {}
        (_, None) if let Some(meant) = nearest(name, MODES).filter(|&meant| meant != name) => {
            let message = format!("unknown target feature '{name}'; did you mean '{meant}'?");
            return Err(Diagnostic::new(position, message));
        }
        _ => {}
    }
    Ok(())
}

/// Takes `xnack` and `sramecc` from the module's functions, where the target leaves them open. They must agree.
pub(crate) fn with_settings_of_functions(mut target: Target, module: &Declarations) -> Result<Target> {
    for (name, setting) in [("xnack", &mut target.xnack), ("sramecc", &mut target.sramecc)] {
        for function in module.defined_functions() {
            if let Some(is_on) = feature_state(module, function, name)
                && !choose(setting, is_on)
            {
                let message = format!("'{}' and the rest of its module disagree on {name}", module.name(function));
                return Err(Diagnostic::new(module[function].position, message));
            }
        }
    }
    Ok(target)
}

/// The wave size that a function's features turn on last, if they turn one on.
fn wave_size_of(module: &Declarations, function: GlobalId) -> Option<u32> {
    let turned_on = listed(feature_list(module, function)).filter(|&(_, is_on)| is_on);
    turned_on.rev().find_map(|(name, _)| name.strip_prefix("wavefrontsize")?.parse().ok())
}

/// Refuses a function that asks for another wave size than the target's.
pub(crate) fn check_wave_size(module: &Declarations, function: GlobalId, target: &Target) -> Result<()> {
    let Some(size) = wave_size_of(module, function).filter(|&size| size != target.wave_size()) else { return Ok(()) };
    let what = if target.has(Features::WAVE_MODES) {
        format!("a function for waves of {size} among code for waves of {}", target.wave_size())
    } else {
        format!("a wave of {size} on {}", target.processor.name)
    };
    Err(Diagnostic::unsupported(module[function].position, what))
}

/// The target with the wave size that the module's functions name, and in CU mode if all its kernels ask for that.
pub fn in_mode_of_module(target: Target, module: &Declarations) -> Target {
    if !target.has(Features::WAVE_MODES) {
        return target;
    }
    let kernels: Vec<GlobalId> = module.defined_functions().filter(|&id| module[id].is_kernel()).collect();
    let mut kernels_first = kernels.iter().copied().chain(module.defined_functions());
    let wave_size = kernels_first.find_map(|id| wave_size_of(module, id)).unwrap_or(target.wave_size());
    let asks_for_cu_mode = |&id: &GlobalId| feature_state(module, id, "cumode") == Some(true);
    let all_ask_for_cu_mode = !kernels.is_empty() && kernels.iter().all(asks_for_cu_mode);
    target.in_mode(wave_size, target.processor.is_wgp_mode() && !all_ask_for_cu_mode).unwrap_or(target)
}
