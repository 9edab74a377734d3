//! Pieces of text, mostly for error messages.

use std::fmt::Display;

/// `; did you mean "x"?` if one of `known` is near `given`, and otherwise nothing.
pub fn near(given: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let given = given.to_lowercase();
    let allowed = (given.chars().count() / 3).clamp(1, 3);
    known
        .into_iter()
        .map(|name| (strsim::osa_distance(&given, &name.as_ref().to_lowercase()), name))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map_or_else(String::new, |(_, name)| format!("; did you mean {:?}?", name.as_ref()))
}

/// `a, b, c`, whole: SQL is built with it too.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `text` in at most about `bytes`. It loses its middle, since advice comes last.
pub fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(bytes * 3 / 4);
    let tail = text.ceil_char_boundary(text.len() - bytes / 4);
    format!("{}…{}", &text[..head], &text[tail..])
}
