//! Chooses among the code objects of an offload bundle.

use crate::{Error, Source, Target};
use wavesmith_runtime::{Bundle, BundleEntry};

/// None where the input is of another kind.
pub fn read(input: &Source) -> Result<Vec<Bundle<'_>>, Error> {
    Bundle::read_all(&input.bytes).map_err(|error| Error::refusal(format_args!("{}: {error}", input.name)))
}

/// What the bundles have code for, as a list to show.
pub fn targets(bundles: &[Bundle]) -> String {
    let mut names: Vec<&str> = bundles.iter().flat_map(Bundle::entries).map(|entry| entry.name).collect();
    names.sort_unstable();
    names.dedup();
    if names.is_empty() { "no GPU".to_owned() } else { names.join(", ") }
}

/// The entry of each bundle that has one for the target; at least one.
pub fn entries_for<'a>(input: &Source, bundles: &'a [Bundle], target: &Target) -> Result<Vec<BundleEntry<'a>>, Error> {
    let entries: Vec<_> = bundles.iter().filter_map(|bundle| bundle.entry_for(target)).collect();
    if entries.is_empty() {
        let (name, others) = (&input.name, targets(bundles));
        return Err(Error::refusal(format_args!("{name} has no code for {target}; it has code for {others}")));
    }
    Ok(entries)
}

/// What messages and listings call an entry.
pub fn entry_name(input: &Source, entry: &BundleEntry) -> String {
    format!("{}({})", input.name, entry.name)
}

/// An ELF file that is no bundle leaves no choice, but must be for the processor that was asked for.
pub fn check_processor(input: &Source, wanted: Option<Target>) -> Result<(), Error> {
    match wavesmith_mc::target_of_file(&input.bytes).zip(wanted) {
        Some((code, wanted)) if !Target::new(code.processor).runs_on(&wanted) => {
            Err(Error::refusal(format_args!("{} is code for {code}, not for {wanted}", input.name)))
        }
        _ => Ok(()),
    }
}

/// The emulator runs any entry, so it takes the usual processor's, or else the first.
pub fn unasked_target(bundles: &[Bundle], usual: Target) -> Target {
    let for_usual = bundles.iter().find_map(|bundle| bundle.entry_for(&usual)?.target);
    for_usual.or_else(|| bundles.iter().flat_map(Bundle::entries).find_map(|entry| entry.target)).unwrap_or(usual)
}

/// The entry for the target, if the input is a bundle.
pub fn sole_entry(input: &Source, target: Option<Target>, usual: Target) -> Result<Option<Source>, Error> {
    let bundles = read(input)?;
    if bundles.is_empty() {
        return Ok(None);
    }
    let target = target.unwrap_or_else(|| unasked_target(&bundles, usual));
    match &entries_for(input, &bundles, &target)?[..] {
        [entry] => Ok(Some(Source::new(&entry_name(input, entry), entry.bytes))),
        several => Err(Error::refusal(format_args!(
            "{} holds {} code objects for {target}, not one",
            input.name,
            several.len()
        ))),
    }
}
