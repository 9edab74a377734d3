//! Numbers that SQLite can't hold: decimals of over 15 digits, and uint64 from 2^63 on.
//!
//! When a statement meets one, it starts again with that column *wide*: exact text, with a
//! collation that compares it as a number. Two things in the statement would still lose it, and are
//! rewritten here: a long literal, which SQLite would round, and an expression that hands the value
//! on without its column's collation. An expression loses the collation of a time in the same way.

use super::{
    collations::{NUMBER, Number, TIME},
    exposure::DOUBLE_DIGITS,
    tokens::{Kind, Token},
};

/// Functions that return one of their arguments.
const PASSING: [&str; 6] = ["min", "max", "coalesce", "ifnull", "nullif", "iif"];
const ARITHMETIC: [&str; 6] = ["+", "-", "*", "/", "%", "|"];
const COMPARISON: [&str; 4] = ["=", "<", ">", "!"];
const BEFORE_OPERAND: [&str; 10] =
    [".", "CASE", "WHEN", "THEN", "ELSE", "AND", "OR", "NOT", "IS", "BETWEEN"];
const MAKING_TIMES: [&str; 2] = ["date", "datetime"];

/// The columns whose values are text with a collation.
pub struct Collated<'a> {
    pub wide: Vec<&'a str>,
    pub times: Vec<&'a str>,
}

/// A parenthesis or `CASE` that is not closed yet.
struct Open {
    is_case: bool,
    /// Where it starts, if it hands a value on.
    start: Option<usize>,
    /// That of a value which it may return.
    collation: Option<&'static str>,
}

pub fn rewrite(
    sql: &str,
    tokens: &[Token<'_>],
    columns: &Collated<'_>,
    keep_literals: bool,
) -> String {
    let mut inserts: Vec<(usize, String)> = Vec::new();
    let is = |at: usize, texts: &[&str]| tokens.get(at).is_some_and(|token| token.is_any(texts));
    let mut open: Vec<Open> = Vec::new();
    let pass = |open: &mut [Open], collation: &'static str| {
        if let Some(inner) = open.last_mut() {
            inner.collation = inner.collation.or(Some(collation));
        }
    };
    for (at, token) in tokens.iter().enumerate() {
        let before = at.wrapping_sub(1);
        // `end` is also a common name for a column.
        let ends_case = token.is_any(&["END"])
            && open.last().is_some_and(|inner| inner.is_case)
            && ![&BEFORE_OPERAND[..], &COMPARISON[..], &ARITHMETIC[..]]
                .iter()
                .any(|texts| is(before, texts));
        if keep_literals && is_long_literal(token) {
            let first =
                if is(before, &["-"]) && starts_operand(tokens, before) { before } else { at };
            if stands_alone(tokens, first, at)
                && (first == at || tokens[first].end() == token.start)
            {
                inserts
                    .extend([(tokens[first].start, "'".to_owned()), (token.end(), "'".to_owned())]);
            }
        } else if token.is_any(&["CASE"]) {
            open.push(Open { is_case: true, start: Some(token.start), collation: None });
        } else if token.text == "(" {
            // Not a table of that name, followed by its columns.
            let is_call = !is(at.wrapping_sub(2), &["INTO", "."]);
            let collation = is(before, &MAKING_TIMES).then_some(TIME);
            let passes = is_call && (collation.is_some() || is(before, &PASSING));
            let start = passes.then(|| tokens[before].start);
            open.push(Open { is_case: false, start, collation });
        } else if token.text == ")" || ends_case {
            let defines_table = is(at + 1, &["AS"]) && is(at + 2, &["(", "NOT", "MATERIALIZED"]);
            if let Some(Open { start: Some(start), collation: Some(collation), .. }) = open.pop()
                && !is(at + 1, &["OVER", "FILTER"])
                && !defines_table
            {
                let (head, tail) =
                    if collation == NUMBER { ("(CAST(", " AS TEXT)") } else { ("(", "") };
                inserts.extend([
                    (start, head.to_owned()),
                    (token.end(), format!("{tail} COLLATE {collation})")),
                ]);
                if is(at + 1, &[",", ")"]) {
                    pass(&mut open, collation);
                }
            }
        } else if let Some(name) = token.name() {
            let before = if is(before, &["."]) { at.wrapping_sub(3) } else { before };
            let is_result = is(before, &["(", ",", "DISTINCT", "THEN", "ELSE"])
                && is(at + 1, &[")", ",", "WHEN", "ELSE", "END"]);
            for (names, collation) in [(&columns.wide, NUMBER), (&columns.times, TIME)] {
                if is_result && names.iter().any(|column| column.eq_ignore_ascii_case(&name)) {
                    pass(&mut open, collation);
                }
            }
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
