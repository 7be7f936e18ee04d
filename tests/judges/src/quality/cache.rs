//! Caches the emulator's results for a code object, until the code object, its input or this program changes.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;

use super::Pair;
use crate::corpus::Module;
use crate::{piglit, tools};

/// Returns the cached result of `work`, or runs it if `inputs` have changed. `side` is an index into a [`Pair`].
pub fn cached(
    module: &Module,
    name: &str,
    side: usize,
    inputs: impl Hash,
    work: impl FnOnce() -> Result<Vec<u64>>,
) -> Result<Vec<u64>> {
    let mut hasher = DefaultHasher::new();
    (inputs, std::env::current_exe()?.metadata()?.modified()?).hash(&mut hasher);
    let folder = tools::work_directory(&format!("quality/{}/{}", module.processor, module.set))?;
    let path = folder.join(format!("{name}.{side}.result"));
    let key = hasher.finish();
    let bytes = std::fs::read(&path).unwrap_or_default();
    let mut words: Vec<u64> = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    // The key comes last, so that a file which was cut short does not count.
    if words.pop() != Some(key) {
        words = work()?;
        std::fs::write(path, words.iter().chain([&key]).flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())?;
    }
    Ok(words)
}

/// For each case that passes, the index of its kernel in the code object and the number of instructions executed.
pub fn piglit_counts(module: &Module, code: &Pair<Vec<u8>>, side: usize) -> Result<Vec<Option<(usize, u64)>>> {
    let words = cached(module, &module.name, side, &code[side], || {
        let counts = piglit::instruction_counts(module, &code[side])?.into_iter().map(Option::unwrap_or_default);
        Ok(counts.flat_map(|(kernel, count)| [kernel as u64, count]).collect())
    })?;
    Ok(words.as_chunks().0.iter().map(|&[kernel, count]| (count > 0).then_some((kernel as usize, count))).collect())
}
