//! A receipt as one line of words.

use anyhow::Result;
use indicatif::HumanCount;
use tabledock::{hint, protocol::Receipt};

use crate::console::{self, Console, count};

/// Shows the receipt of a commit that saved rows.
pub async fn show(console: Console, receipt: &Receipt) -> Result<()> {
    let received = count(receipt.counts.received, "row");
    let words = match &receipt.files {
        Some(files) if files.is_empty() => format!("{received}, and no file"),
        Some(files) => format!("{received} written to {}", hint::list(files)),
        None => format!("{}; {}", changes(receipt), totals(receipt)),
    };
    show_as(console, receipt, &words).await
}

/// Shows a receipt, with `words` for what happened.
pub async fn show_as(console: Console, receipt: &Receipt, words: &str) -> Result<()> {
    console::warn(&receipt.warnings);
    let remark = match receipt {
        Receipt { dry_run: true, .. } => " (dry run: nothing was stored)",
        Receipt { replayed: true, .. } => " (saved earlier, and not again)",
        _ => "",
    };
    console
        .answer(receipt, console::printable(&format!("{}: {words}{remark}", receipt.table)))
        .await
}

/// `120 rows in version 7`.
pub fn totals(receipt: &Receipt) -> String {
    let tokens = receipt.content_length.map(|tokens| format!(" and {}", count(tokens, "token")));
    let rows = count(receipt.total_rows, "row");
    format!("{rows}{} in version {}", tokens.unwrap_or_default(), receipt.version)
}

/// `created, 3 inserted`.
fn changes(receipt: &Receipt) -> String {
    let counts = receipt.counts;
    let mut parts = nonzero(&[
        (counts.inserted, "inserted"),
        (counts.updated, "updated"),
        (counts.deleted, "deleted"),
        (counts.unchanged, "unchanged"),
        (counts.ignored, "ignored"),
    ]);
    if receipt.created {
        parts.insert(0, "created".to_owned());
    } else if !receipt.changed || parts.is_empty() {
        parts.push("no change".to_owned());
    }
    hint::list(parts)
}

/// `3 inserted` and the like, for each count above zero.
pub fn nonzero(counts: &[(u64, &str)]) -> Vec<String> {
    let counts = counts.iter().filter(|(rows, _)| *rows > 0);
    counts.map(|(rows, verb)| format!("{} {verb}", HumanCount(*rows))).collect()
}
