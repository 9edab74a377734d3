//! A receipt as one line of words.

use std::io::{self, IsTerminal};

use anyhow::Result;
use indicatif::HumanCount;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tabledock::{hint, protocol::Receipt};

use crate::{
    connection::Connection,
    console::{self, Console, count},
};

/// Shows the receipt of a commit that saved rows, and to a person, where to look at them.
pub async fn show(connection: &Connection, console: Console, receipt: &Receipt) -> Result<()> {
    let received = count(receipt.counts.received, "row");
    let words = match &receipt.files {
        Some(files) if files.is_empty() => format!("{received}, and no file"),
        Some(files) => format!("{received} written to {}", hint::list(files)),
        None => format!("{}; {}", changes(receipt), totals(receipt)),
    };
    show_as(console, receipt, &words).await?;
    let saved_a_table = receipt.files.is_none() && !receipt.dry_run;
    if saved_a_table && !console.json && io::stderr().is_terminal() {
        console::note(format_args!("See it at {}", link(connection.server(), &receipt.table)));
    }
    Ok(())
}

/// The page of `collection/name` in the console, which is on the daemon's own port.
fn link(server: &str, table: &str) -> String {
    let (scheme, address) = server.split_once("://").unwrap_or(("grpc", server));
    let scheme = if matches!(scheme, "grpc+tls" | "https") { "https" } else { "http" };
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');
    let path = utf8_percent_encode(table, ESCAPED);
    format!("{scheme}://{}/tables/{path}", address.trim_end_matches('/'))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_follows_the_daemons_scheme_and_keeps_a_name_in_its_path() {
        assert_eq!(link("grpc://h:1", "crm/people"), "http://h:1/tables/crm/people");
        assert_eq!(link("h:1", "a/b"), "http://h:1/tables/a/b");
        assert_eq!(link("grpc+tls://h:1/", "é/a #?%"), "https://h:1/tables/%C3%A9/a%20%23%3F%25");
    }
}
