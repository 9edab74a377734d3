//! Numbers that SQLite can't hold: decimals of over 15 digits, and uint64 from 2^63 on.
//!
//! When a statement meets one, it starts again with that column *wide*: exact text, with a
//! collation that compares it as a number. Two things in the statement would still lose it, and are
//! rewritten here: a long literal, which SQLite would round, and an expression that hands the value
//! on without its column's collation.

use super::{
    collations::{NUMBER, Number},
    exposure::DOUBLE_DIGITS,
    tokens::{Kind, Token},
};

/// Functions that return one of their arguments.
const PASSING: [&str; 6] = ["min", "max", "coalesce", "ifnull", "nullif", "iif"];
const ARITHMETIC: [&str; 6] = ["+", "-", "*", "/", "%", "|"];
const COMPARISON: [&str; 4] = ["=", "<", ">", "!"];

/// `wide` has the names of the wide columns.
pub fn rewrite(sql: &str, tokens: &[Token<'_>], wide: &[&str]) -> String {
    let mut inserts: Vec<(usize, String)> = Vec::new();
    let is = |at: usize, texts: &[&str]| tokens.get(at).is_some_and(|token| token.is_any(texts));
    // For each open call or CASE: where it starts, and whether it may return a wide value.
    let mut open: Vec<(Option<usize>, bool)> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let before = at.wrapping_sub(1);
        if is_long_literal(token) {
            let first =
                if is(before, &["-"]) && starts_operand(tokens, before) { before } else { at };
            if stands_alone(tokens, first, at)
                && (first == at || tokens[first].end() == token.start)
            {
                inserts
                    .extend([(tokens[first].start, "'".to_owned()), (token.end(), "'".to_owned())]);
            }
        } else if token.is_any(&["(", "CASE"]) {
            let start = if token.text == "(" {
                is(before, &PASSING).then(|| tokens[before].start)
            } else {
                Some(token.start)
            };
            open.push((start, false));
        } else if token.is_any(&[")", "END"]) {
            if let Some((Some(start), true)) =
                open.pop().filter(|_| !is(at + 1, &["OVER", "FILTER"]))
            {
                inserts.extend([
                    (start, "(CAST(".to_owned()),
                    (token.end(), format!(" AS TEXT) COLLATE {NUMBER})")),
                ]);
                open.last_mut()
                    .into_iter()
                    .for_each(|(_, passes)| *passes |= is(at + 1, &[",", ")"]));
            }
        } else if token
            .name()
            .is_some_and(|name| wide.iter().any(|column| column.eq_ignore_ascii_case(&name)))
        {
            let before = if is(before, &["."]) { at.wrapping_sub(3) } else { before };
            let is_result = is(before, &["(", ",", "DISTINCT", "THEN", "ELSE"])
                && is(at + 1, &[")", ",", "WHEN", "ELSE", "END"]);
            open.last_mut().into_iter().for_each(|(_, passes)| *passes |= is_result);
        }
    }
    inserts.sort_by_key(|(at, _)| *at);
    let (mut rewritten, mut copied) = (String::new(), 0);
    for (at, text) in inserts {
        rewritten.extend([&sql[copied..at], &text]);
        copied = at;
    }
    rewritten + &sql[copied..]
}

fn is_long_literal(token: &Token<'_>) -> bool {
    token.kind == Kind::Number
        && token.text.parse::<i64>().is_err()
        && Number::parse(token.text).is_some_and(|number| number.digits.len() > DOUBLE_DIGITS)
}

fn starts_operand(tokens: &[Token<'_>], at: usize) -> bool {
    tokens[..at].last().is_some_and(|before| {
        before.is_any(&COMPARISON)
            || before.is_any(&["(", ",", "BETWEEN", "AND", "SELECT", "WHERE", "OR"])
    })
}

/// Whether the literal in `first..=last` is a whole value, and is compared with nothing but a
/// column. A column turns the text back into a number if it needs one; an expression would not.
fn stands_alone(tokens: &[Token<'_>], first: usize, last: usize) -> bool {
    fn faces_column<'a>(mut beyond: impl Iterator<Item = &'a Token<'a>> + Clone) -> bool {
        if !beyond.clone().next().is_some_and(|next| next.is_any(&COMPARISON)) {
            return !beyond.next().is_some_and(|next| next.is_any(&ARITHMETIC));
        }
        let mut operand = beyond.skip_while(|token| token.is_any(&COMPARISON));
        operand.next().is_some_and(|token| token.name().is_some())
            && !operand.next().is_some_and(|next| next.is_any(&ARITHMETIC))
    }
    starts_operand(tokens, first)
        && faces_column(tokens[..first].iter().rev())
        && faces_column(tokens[last + 1..].iter())
}
