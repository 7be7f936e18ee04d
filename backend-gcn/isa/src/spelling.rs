//! Suggestions for misspelled names.

/// The choice that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    // A close choice needs at most one edit for every three letters.
    let max_edits = (word.len() / 3).clamp(1, 8);
    choices
        .into_iter()
        .filter(|choice| choice.len().abs_diff(word.len()) <= max_edits)
        .map(|choice| (strsim::osa_distance(&word, &choice.to_lowercase()), choice))
        .filter(|&(distance, _)| distance <= max_edits)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, choice)| choice)
}
