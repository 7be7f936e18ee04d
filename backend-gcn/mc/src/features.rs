//! Lists of target features, as `-mattr` and the attribute `target-features` write them.

use wavesmith_isa::{Features, Processor, Setting, Target, nearest};

/// Whether one of LLVM's features only steers LLVM's own choices, or describes something that we take from the
/// processor's name.
pub fn is_ignored(name: &str) -> bool {
    ignored_features().any(|ignored| ignored == name)
}

fn ignored_features() -> impl Iterator<Item = &'static str> {
    include_str!("ignored_features.txt").split_ascii_whitespace()
}

/// The names that a misspelt feature may stand for.
fn known_features<'a>() -> impl Iterator<Item = &'a str> {
    let modes = "xnack sramecc tgsplit cumode wavefrontsize32 wavefrontsize64 precise-memory enable-flat-scratch";
    modes.split(' ').chain(ignored_features().map(|name| -> &str { name }))
}

/// Features that the code can do without. The others are part of how the processor works or of its calling convention,
/// and cannot be turned off.
const OPTIONAL_FEATURES: Features = Features::all()
    .difference(Features::INSTRUCTIONS_16_BIT.union(Features::AGPRS).union(Features::MFMA))
    .difference(Features::ARCHITECTED_FLAT_SCRATCH.union(Features::PACKED_WORK_ITEM_IDS).union(Features::FLAT))
    .difference(Features::WORK_GROUP_IDS_IN_TTMPS)
    .difference(Features::SGPR_INIT_BUG.union(Features::UNPACKED_D16).union(Features::APERTURE_REGISTERS))
    .difference(
        Features::MFMA_CDNA4.union(Features::ADD_WITHOUT_CARRY).union(Features::XNACK).union(Features::SRAMECC),
    );

/// The features that `unaligned-access-mode` stands for.
pub const UNALIGNED_ACCESS: Features =
    Features::UNALIGNED_GLOBAL_ACCESS.union(Features::UNALIGNED_LDS_ACCESS).union(Features::UNALIGNED_SCRATCH_ACCESS);

/// Splits a list into its features, each with whether it is turned on.
pub fn listed(features: &str) -> impl DoubleEndedIterator<Item = (&str, bool)> {
    let features = features.split(',').map(str::trim).filter(|feature| !feature.is_empty());
    features.map(|feature| (feature.trim_start_matches(['+', '-']), !feature.starts_with('-')))
}

/// Turns a setting of `Any` on or off. Returns false if it is already set the other way.
pub fn choose(setting: &mut Setting, is_on: bool) -> bool {
    let wanted = if is_on { Setting::On } else { Setting::Off };
    if *setting == Setting::Any {
        *setting = wanted;
    }
    *setting == wanted || *setting == Setting::Unsupported
}

/// Applies a list as `-mattr` takes it. A feature can be turned off, but not given to a processor that lacks it.
pub fn apply_features(target: &mut Target, features: &str) -> Result<(), String> {
    for feature in features.split(',').filter(|feature| !feature.is_empty()) {
        let refuse = |why: String| Err(format!("the target feature '{feature}' {why}"));
        let name = feature.trim_start_matches(['+', '-']);
        let is_on = !feature.starts_with('-');
        if let Some(changed) = in_named_mode(target, name, is_on) {
            *target = changed;
            continue;
        }
        let named = match name {
            "xnack" | "sramecc" => match (if name == "xnack" { target.xnack } else { target.sramecc }, is_on) {
                (Setting::On, false) | (Setting::Off, true) => return refuse("contradicts the target id".to_owned()),
                _ => continue,
            },
            "tgsplit" => {
                target.splits_work_groups = is_on;
                if is_on { Some(Features::THREAD_GROUP_SPLIT) } else { continue }
            }
            "wavefrontsize64" if is_on => continue,
            "wavefrontsize32" if !is_on => continue,
            "precise-memory" => {
                target.has_precise_memory = is_on;
                continue;
            }
            "enable-flat-scratch" => {
                target.asks_for_flat_scratch = is_on;
                continue;
            }
            _ if is_ignored(name) => continue,
            "unaligned-access-mode" => Some(UNALIGNED_ACCESS & target.processor.features),
            _ => Features::from_llvm_name(name),
        };
        match named {
            // Such a feature only allows instructions, and no code can use those that the processor lacks.
            Some(named) if is_on && !target.processor.has(named) && name.ends_with("-insts") => {}
            Some(named) if is_on && !target.processor.has(named) => {
                let others = names_of(Processor::all().iter().filter(|processor| processor.has(named)));
                return refuse(format!("is not on {}; it is on {others}", target.processor.name));
            }
            Some(named) if is_on || OPTIONAL_FEATURES.contains(named & target.features) => {
                target.features.set(named, is_on)
            }
            None if let Some(known) = nearest(name, known_features()) => {
                return refuse(format!("is not supported; did you mean '{known}'?"));
            }
            _ => return refuse("is not supported".to_owned()),
        }
    }
    for (name, setting) in [("xnack", &mut target.xnack), ("sramecc", &mut target.sramecc)] {
        if let Some((_, is_on)) = listed(features).rfind(|feature| feature.0 == name) {
            choose(setting, is_on);
        }
    }
    Ok(())
}

/// As [`apply_features`], for the assembler and the disassembler, where `real-true16` says how gfx12's 16-bit operands
/// are written.
pub fn apply_syntax_features(target: &mut Target, features: &str) -> Result<(), String> {
    let features = features.to_ascii_lowercase();
    let (syntax, others): (Vec<&str>, Vec<&str>) = features.split(',').partition(|name| name.ends_with("true16"));
    apply_features(target, &others.join(","))?;
    if syntax.last() == Some(&"+real-true16") {
        *target = target.with_all_encodings();
    }
    Ok(())
}

/// The target in the mode that a feature chooses, if it chooses one that the processor has.
fn in_named_mode(target: &Target, name: &str, is_on: bool) -> Option<Target> {
    let wave_size = target.wave_size();
    let is_wgp_mode = target.processor.is_wgp_mode();
    match (name, is_on) {
        ("wavefrontsize32", true) | ("wavefrontsize64", false) => target.in_mode(32, is_wgp_mode),
        ("wavefrontsize64", true) | ("wavefrontsize32", false) => target.in_mode(64, is_wgp_mode),
        ("cumode", _) => target.in_mode(wave_size, !is_on),
        _ => None,
    }
}

/// The names of these processors, as a list for a message.
pub fn names_of(processors: impl Iterator<Item = &'static Processor>) -> String {
    processors.map(|processor| processor.name).collect::<Vec<_>>().join(", ")
}
