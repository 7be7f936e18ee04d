//! Reduces a failing case to a smaller one that fails in the same way.

use std::collections::HashMap;
use std::mem::discriminant;

use wavesmith_generator::{Case, Line};

use crate::run::{Failure, check_levels};

/// Simplifies chunks of lines for as long as the case still fails, and halves the chunks until they are single lines.
pub fn reduce(mut case: Case, target: wavesmith::Target, failure: &Failure) -> Case {
    let levels: Vec<_> = failure.level().into_iter().collect();
    let still_fails = |case: &Case| {
        check_levels(case, target, &levels).is_err_and(|found| discriminant(&found) == discriminant(failure))
    };
    let mut chunk_size = case.lines.len();
    while chunk_size > 0 {
        let reducible: Vec<usize> =
            (0..case.lines.len()).rev().filter(|&index| case.lines[index].simpler.is_some()).collect();
        let mut has_shrunk = false;
        for chunk in reducible.chunks(chunk_size) {
            let mut attempt = case.clone();
            for &index in chunk {
                let line = &mut attempt.lines[index];
                if let Some(text) = line.simpler.take() {
                    *line = Line { text, ..Line::default() };
                }
            }
            drop_unused(&mut attempt);
            if still_fails(&attempt) {
                (case, has_shrunk) = (attempt, true);
            }
        }
        chunk_size = if chunk_size == 1 && has_shrunk { 1 } else { chunk_size / 2 };
    }
    case
}

/// Blanks each line that defines an unused value and has no side effect.
fn drop_unused(case: &mut Case) {
    let names = |line: &Line| {
        let all = format!("{} {}", line.text, line.reference.as_deref().unwrap_or_default());
        let words =
            all.split(|letter: char| !letter.is_alphanumeric() && letter != '%').filter(|word| word.starts_with("%v"));
        words.map(str::to_owned).collect::<std::collections::HashSet<_>>()
    };
    let mut mentions: HashMap<String, usize> = HashMap::new();
    for name in case.lines.iter().flat_map(names) {
        *mentions.entry(name).or_default() += 1;
    }
    for line in case.lines.iter_mut().rev() {
        let has_effects = ["@f", "atomicrmw", "cmpxchg", "call fastcc"].iter().any(|word| line.text.contains(word));
        if line.text.trim_start().split_once(" = ").is_some_and(|(name, _)| mentions.get(name) == Some(&1))
            && !has_effects
        {
            for name in names(line) {
                *mentions.entry(name).or_insert(1) -= 1;
            }
            *line = Line::default();
        }
    }
}
