//! Chooses among the code objects of an offload bundle.

use wavesmith_runtime::{Bundle, BundleEntry};

use crate::{Error, Source, Target};

/// The bundles in the input. The list is empty if the input is neither a bundle nor a host program that holds some.
pub fn read(input: &Source) -> Result<Vec<Bundle<'_>>, Error> {
    Bundle::read_all(&input.bytes).map_err(|error| Error::refusal(format_args!("{}: {error}", input.name)))
}

/// The names of the targets that the bundles have code for, as a list for a message.
pub fn target_list(bundles: &[Bundle]) -> String {
    let mut names: Vec<&str> = bundles.iter().flat_map(Bundle::entries).map(|entry| entry.name).collect();
    names.sort_unstable();
    names.dedup();
    if names.is_empty() { "no GPU".to_owned() } else { names.join(", ") }
}

/// The entry for `target` of each bundle that has one. It is an error if none has.
pub fn entries_for<'a>(input: &Source, bundles: &'a [Bundle], target: &Target) -> Result<Vec<BundleEntry<'a>>, Error> {
    let entries: Vec<_> = bundles.iter().filter_map(|bundle| bundle.entry_for(target)).collect();
    if entries.is_empty() {
        let name = &input.name;
        let others = target_list(bundles);
        return Err(Error::refusal(format_args!("{name} has no code for {target}; it has code for {others}")));
    }
    Ok(entries)
}

/// The name of an entry in messages and listings.
pub fn entry_name(input: &Source, entry: &BundleEntry) -> String {
    format!("{}({})", input.name, entry.name)
}

/// Refuses a plain ELF file whose code does not run on the `wanted` processor.
pub fn check_processor(input: &Source, wanted: Option<Target>) -> Result<(), Error> {
    match wavesmith_mc::target_of_file(&input.bytes).zip(wanted) {
        // Only the processors are compared, and not settings such as `xnack`.
        Some((built_for, wanted)) if !Target::new(built_for.processor).runs_on(&wanted) => {
            Err(Error::refusal(format_args!("{} is code for {built_for}, not for {wanted}", input.name)))
        }
        _ => Ok(()),
    }
}

/// Chooses a target when the user named none: `preferred` if the bundles have code for it, and otherwise their first.
/// Any entry will do, since the emulator can stand in for every processor.
pub fn choose_target(bundles: &[Bundle], preferred: Target) -> Target {
    let for_preferred = bundles.iter().find_map(|bundle| bundle.entry_for(&preferred)?.target);
    for_preferred
        .or_else(|| bundles.iter().flat_map(Bundle::entries).find_map(|entry| entry.target))
        .unwrap_or(preferred)
}

/// The one code object for `target` in the input, or `None` if the input is not a bundle.
pub fn sole_entry(input: &Source, target: Option<Target>, preferred: Target) -> Result<Option<Source>, Error> {
    let bundles = read(input)?;
    if bundles.is_empty() {
        return Ok(None);
    }
    let target = target.unwrap_or_else(|| choose_target(&bundles, preferred));
    match &entries_for(input, &bundles, &target)?[..] {
        [entry] => Ok(Some(Source::new(&entry_name(input, entry), entry.bytes))),
        several => Err(Error::refusal(format_args!(
            "{} holds {} code objects for {target}, not one",
            input.name,
            several.len()
        ))),
    }
}
