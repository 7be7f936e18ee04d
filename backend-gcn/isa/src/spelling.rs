//! Suggestions for misspelled names.

/// The choice that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let limit = (word.len() / 3).clamp(1, 8);
    choices
        .into_iter()
        .filter(|choice| choice.len().abs_diff(word.len()) <= limit)
        .map(|choice| (strsim::osa_distance(&word, &choice.to_lowercase()), choice))
        .filter(|&(distance, _)| distance <= limit)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, choice)| choice)
}
