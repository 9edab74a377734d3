//! SQL that SQLite would accept, and then do something other than what a person means by it.

use tabledock::{Result, bail};

use super::tokens::{Token, outside, writes};

/// SQLite has no such types, and casts to a number: `CAST('2026-01-31' AS DATE)` is 2026.
const TIME_TYPES: [&str; 5] = ["DATE", "TIME", "DATETIME", "TIMESTAMP", "TIMESTAMPTZ"];
const ARITHMETIC: [&str; 5] = ["+", "-", "*", "/", "%"];

pub fn check(tokens: &[Token<'_>]) -> Result<()> {
    // For each open parenthesis, whether it is a CAST's.
    let mut open = Vec::new();
    for (before, token) in tokens.iter().zip(tokens.iter().skip(1)) {
        match token.text {
            "(" => open.push(before.is_any(&["CAST"])),
            ")" => _ = open.pop(),
            _ if open.last() == Some(&true)
                && before.is_any(&["AS"])
                && token.is_any(&TIME_TYPES) =>
            {
                bail!(
                    Invalid,
                    "SQL: SQLite can't CAST to {}: use date(), time() or datetime(), or compare with text such as '2026-01-31'",
                    token.text
                )
            }
            _ => {}
        }
    }
    if writes(tokens) && outside(tokens).any(|(_, token)| token.is_any(&["RETURNING"])) {
        bail!(Invalid, "SQL: RETURNING is not supported: a write is answered with its receipt");
    }
    Ok(())
}

/// Arithmetic is in doubles, so a write would store a wide column's values rounded.
pub fn check_wide_write(tokens: &[Token<'_>], wide: &[&str]) -> Result<()> {
    let is = |at: usize, texts: &[&str]| tokens.get(at).is_some_and(|token| token.is_any(texts));
    for (at, token) in tokens.iter().enumerate() {
        let before = at.wrapping_sub(if is(at.wrapping_sub(1), &["."]) { 3 } else { 1 });
        if let Some(name) = token.name()
            && wide.iter().any(|column| column.eq_ignore_ascii_case(&name))
            && (is(before, &ARITHMETIC) || is(at + 1, &ARITHMETIC))
        {
            bail!(
                Mismatch,
                "SQL: column {name:?} has a value with more digits than SQLite computes with, so a write can't do arithmetic on it: compute the values yourself, and save them"
            );
        }
    }
    Ok(())
}
