//! For clients that send everything as SQL: what a statement asks for, and of which collection.

use std::{borrow::Cow, collections::HashSet};

use tabledock::{
    Result, bail,
    protocol::{TableName, check_name},
};

use super::{
    check_is_query, check_size, statements,
    tokens::{self, Token},
};

const AFTER_TABLES: [&str; 9] =
    ["WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "SELECT", "VALUES", "SET"];

pub enum Intent {
    /// `SELECT * FROM table`, perhaps with a `LIMIT`.
    ReadAll(TableName, Option<u64>),
    /// Any other query, and its collection.
    Query(String),
    /// `DELETE FROM table`.
    DeleteAll(TableName),
    /// Any other writes of rows, and their collection.
    Write(String),
    Drop {
        table: TableName,
        if_exists: bool,
    },
}

impl Intent {
    /// A table's name with no collection is in `current`.
    pub fn of(sql: &str, current: &str) -> Result<Self> {
        check_size(sql)?;
        let all = tokens::scan(sql);
        let length = all.iter().rposition(|token| token.text != ";").map_or(0, |last| last + 1);
        let tokens = &all[..length];
        let table_after = |words: &[&str]| table_after(tokens, words, current);
        if let Some((table, rest)) = table_after(&["SELECT", "*", "FROM"]) {
            match rest {
                [] => return Ok(Self::ReadAll(table, None)),
                [limit, rows] if limit.is_any(&["LIMIT"]) => {
                    if let Ok(rows) = rows.text.parse() {
                        return Ok(Self::ReadAll(table, Some(rows)));
                    }
                }
                _ => {}
            }
        } else if let Some((table, [])) = table_after(&["DELETE", "FROM"]) {
            return Ok(Self::DeleteAll(table));
        } else if let Some((table, [])) = table_after(&["DROP", "TABLE", "IF", "EXISTS"]) {
            return Ok(Self::Drop { table, if_exists: true });
        } else if let Some((table, [])) = table_after(&["DROP", "TABLE"]) {
            return Ok(Self::Drop { table, if_exists: false });
        } else if tokens.first().is_some_and(|first| first.is_any(&["DROP"])) {
            bail!(Invalid, "SQL: DROP TABLE [IF EXISTS] takes one table, and no other statement");
        }
        let writes = statements(sql)?.iter().any(|text| tokens::writes(&tokens::scan(text)));
        let collection = collection(tokens, current)?;
        match writes {
            true => Ok(Self::Write(collection)),
            false => check_is_query(sql).map(|()| Self::Query(collection)),
        }
    }
}

/// The table that follows `words`, and the tokens after it.
fn table_after<'a, 'b>(
    tokens: &'a [Token<'b>],
    words: &[&str],
    current: &str,
) -> Option<(TableName, &'a [Token<'b>])> {
    let (start, rest) = tokens.split_at_checked(words.len())?;
    if !start.iter().zip(words).all(|(token, word)| token.is_any(&[*word])) {
        return None;
    }
    let (collection, name, rest) = match rest {
        [collection, dot, name, rest @ ..] if dot.text == "." => (collection.name()?, name, rest),
        [name, rest @ ..] => (Cow::Borrowed(current), name, rest),
        [] => return None,
    };
    Some((TableName::new(&collection, &name.name()?).ok()?, rest))
}

/// The one collection of the tables that are named. SQLite would look for a bare name in whichever
/// it is given, so a statement that means two must not reach it.
fn collection(tokens: &[Token<'_>], current: &str) -> Result<String> {
    let is = |at: usize, texts: &[&str]| tokens.get(at).is_some_and(|token| token.is_any(texts));
    // For each open parenthesis, whether a comma in it comes before a table.
    let (mut in_from, mut outer) = (false, Vec::new());
    let (mut qualifiers, mut bare, mut defined) = (Vec::new(), Vec::new(), HashSet::new());
    let mut table_is_next = false;
    for (at, token) in tokens.iter().enumerate() {
        let back = |steps: usize| at.wrapping_sub(steps);
        let is_table = std::mem::take(&mut table_is_next);
        match token.text {
            "(" => {
                outer.push(in_from);
                (in_from, table_is_next) = (is_table, is_table);
            }
            ")" => in_from = outer.pop().unwrap_or(false),
            ";" => in_from = false,
            "," => table_is_next = in_from,
            _ if token.is_any(&AFTER_TABLES) || token.is_any(&["WITH"]) => in_from = false,
            _ if token.is_any(&["FROM", "JOIN"]) && !is(back(1), &["DISTINCT"]) => {
                (in_from, table_is_next) = (true, true);
            }
            _ if token.is_any(&["INTO", "UPDATE"]) => table_is_next = true,
            // Past the `OR REPLACE` of an UPDATE.
            _ if token.is_any(&["OR"]) || is(back(1), &["OR"]) => table_is_next = is_table,
            _ => {
                let Some(name) = token.name() else { continue };
                if is_table && is(at + 1, &["."]) {
                    qualifiers.push(name);
                } else if is_table && (!is(at + 1, &["("]) || is(back(1), &["INTO"])) {
                    bare.push(name.to_ascii_lowercase());
                } else if is(at + 1, &["AS", "("])
                    && (is(back(1), &["WITH", "RECURSIVE"])
                        || (is(back(1), &[","]) && is(back(2), &[")"])))
                {
                    defined.insert(name.to_ascii_lowercase());
                }
            }
        }
    }
    if bare.iter().any(|name| !defined.contains(name)) {
        qualifiers.push(Cow::Borrowed(current));
    }
    let first: &str = qualifiers.first().map_or(current, |first| first);
    if let Some(other) = qualifiers.iter().find(|other| !other.eq_ignore_ascii_case(first)) {
        bail!(
            Invalid,
            "SQL: a statement reaches one collection, and this names tables of {first} and of {other}. A name with no collection is in {current}"
        );
    }
    check_name("collection", first).map(|()| first.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_is_in_the_collection_of_its_tables() {
        for (sql, expected) in [
            ("SELECT 1", Some("here")),
            ("SELECT p.a, p.b FROM people p ORDER BY p.a, p.b", Some("here")),
            ("SELECT 1 FROM t WHERE t.a IS DISTINCT FROM t.b", Some("here")),
            ("SELECT 1 FROM crm.a, \"CRM\".b JOIN (crm.c) ON a.x OR c.x", Some("crm")),
            ("SELECT 1 FROM (SELECT x, y FROM crm.a) s, json_each(s.x, s.y)", Some("crm")),
            ("WITH a AS (SELECT 1 FROM crm.t), b(x) AS (SELECT 2) SELECT 1 FROM a, b", Some("crm")),
            ("UPDATE OR REPLACE crm.t SET a = 1, b = 2", Some("crm")),
            ("INSERT INTO crm.t VALUES (1) ON CONFLICT DO UPDATE SET a = excluded.a", Some("crm")),
            ("INSERT INTO t (a) SELECT a FROM crm.t", None),
            ("SELECT 1 FROM crm.a, b", None),
            ("SELECT 1 FROM crm.a JOIN sales.b", None),
        ] {
            assert_eq!(collection(&tokens::scan(sql), "here").ok().as_deref(), expected, "{sql}");
        }
    }
}
