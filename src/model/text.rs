//! Puts other people's text into a message without letting it take the message over.

use std::fmt::{self, Display, Formatter, Write};

/// Longer than any address or Kubernetes name.
const SHOWN_CHARACTERS: usize = 80;
/// Enough to see the pattern; the rest is counted.
const SHOWN_ITEMS: usize = 5;

/// Text with its control characters escaped, cut after the given number of characters.
pub(crate) struct Clipped<'a>(pub &'a str, pub usize);

impl Display for Clipped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut characters = self.0.chars();
        for character in characters.by_ref().take(self.1) {
            match character {
                '"' | '\'' | '\\' => f.write_char(character)?,
                _ => write!(f, "{}", character.escape_debug())?,
            }
        }
        characters.next().map_or(Ok(()), |_| f.write_str("..."))
    }
}

/// A name that should need no quotes.
pub(crate) fn bare(text: &str) -> Clipped<'_> {
    Clipped(text, SHOWN_CHARACTERS)
}

/// A value in double quotes.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", bare(text).to_string().replace('"', "\\\""))
}

/// The first few items, comma-separated, and the number of the others.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = joined(items.by_ref().take(SHOWN_ITEMS), ", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// All `items`, with `separator` between them.
pub fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(SHOWN_CHARACTERS).collect::<String>().to_ascii_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| candidate.len() <= SHOWN_CHARACTERS)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_ascii_lowercase()), candidate))
        .filter(|(distance, candidate)| *distance <= candidate.len().div_ceil(2))
        .min()
        .map(|(_, candidate)| candidate)
}
