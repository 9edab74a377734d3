//! What an `INSERT` does about a key that is stored already.
//!
//! SQLite has no `ON CONFLICT` for virtual tables. The forms that match a mode are read here, and
//! cut from the statement.

use tabledock::{Error, Result, bail, error, hint};

use super::tokens::{Token, closing, items, main_clause, outside};
use crate::rules::definition::{Columns, Definition};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conflict {
    Refuse,
    Ignore,
    Replace,
    /// Overwrite some of the stored row's columns.
    Update,
}

pub struct OnConflict {
    pub action: Conflict,
    /// The columns that the clause takes for the key, if it names any.
    key: Vec<String>,
    overwritten: Vec<String>,
}

impl OnConflict {
    /// Also returns the clause's place among the tokens, if there is one.
    pub fn of(tokens: &[Token<'_>]) -> Result<(Self, Option<usize>)> {
        let start = outside(tokens).map(|(at, _)| at).find(|&at| {
            matches!(&tokens[at..], [on, conflict, next, ..]
                if on.is_any(&["ON"]) && conflict.is_any(&["CONFLICT"]) && next.is_any(&["(", "DO"]))
        });
        let inserts = main_clause(tokens).first().is_some_and(|verb| verb.is_any(&["INSERT"]));
        match start.filter(|_| inserts) {
            Some(at) => Ok((Self::of_clause(&tokens[at + 2..]).ok_or_else(unsupported)?, Some(at))),
            None => {
                let action = action_of_verb(main_clause(tokens));
                Ok((Self { action, key: Vec::new(), overwritten: Vec::new() }, None))
            }
        }
    }

    fn of_clause(tokens: &[Token<'_>]) -> Option<Self> {
        let (mut key, mut rest) = (Vec::new(), tokens);
        if tokens.first()?.text == "(" {
            let end = closing(tokens, 0)?;
            for item in items(&tokens[1..end]) {
                let [column] = item else { return None };
                key.push(column.name()?.into_owned());
            }
            rest = &tokens[end + 1..];
        }
        let (action, overwritten) = match rest {
            [then, nothing] if then.is_any(&["DO"]) && nothing.is_any(&["NOTHING"]) => {
                (Conflict::Ignore, Vec::new())
            }
            [then, update, set, list @ ..]
                if then.is_any(&["DO"]) && update.is_any(&["UPDATE"]) && set.is_any(&["SET"]) =>
            {
                let columns = items(list).into_iter().map(overwritten_column);
                (Conflict::Update, columns.collect::<Option<_>>()?)
            }
            _ => return None,
        };
        Some(Self { action, key, overwritten })
    }

    /// The columns that take the incoming row's values, the key among them.
    pub fn overwritten(&self, table: &Definition) -> Result<Vec<usize>> {
        let names = Columns::of(&table.schema)?;
        let places = |columns: &[String]| -> Result<Vec<usize>> {
            columns.iter().map(|name| names.require(name, "ON CONFLICT")).collect()
        };
        let key = places(&self.key)?;
        if !table.has_key() && (!key.is_empty() || self.action == Conflict::Update) {
            bail!(Mismatch, "SQL: ON CONFLICT needs a key, and the table has none");
        }
        let is_the_key =
            key.len() == table.key.len() && table.key.iter().all(|at| key.contains(at));
        if !key.is_empty() && !is_the_key {
            let key = hint::list(table.key.iter().map(|&at| table.column_name(at)));
            bail!(Mismatch, "SQL: ON CONFLICT must name the table's key, which is {key}");
        }
        Ok([places(&self.overwritten)?, table.key.to_vec()].concat())
    }
}

fn action_of_verb(clause: &[Token<'_>]) -> Conflict {
    match clause {
        [verb, ..] if verb.is_any(&["REPLACE"]) => Conflict::Replace,
        [_, or, action, ..] if or.is_any(&["OR"]) && action.is_any(&["REPLACE"]) => {
            Conflict::Replace
        }
        [verb, or, action, ..]
            if verb.is_any(&["INSERT"]) && or.is_any(&["OR"]) && action.is_any(&["IGNORE"]) =>
        {
            Conflict::Ignore
        }
        _ => Conflict::Refuse,
    }
}

/// The `x` of `x = excluded.x`.
fn overwritten_column(item: &[Token<'_>]) -> Option<String> {
    let [column, equals, excluded, dot, source] = item else { return None };
    let name = column.name()?;
    let is_copy = equals.text == "="
        && excluded.name()?.eq_ignore_ascii_case("excluded")
        && dot.text == "."
        && source.name()?.eq_ignore_ascii_case(&name);
    is_copy.then(|| name.into_owned())
}

fn unsupported() -> Error {
    error!(
        Invalid,
        "SQL: ON CONFLICT takes DO NOTHING, or DO UPDATE SET x = excluded.x for each column, with no WHERE: for anything else write an UPDATE and then an INSERT OR IGNORE"
    )
}
