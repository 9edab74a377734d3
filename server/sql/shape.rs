//! What a query's text says about the types of its computed columns, which SQLite doesn't know.

use arrow::datatypes::DataType;

use super::tokens::{Token, closing, items, main_clause, outside};

const INTEGERS: [&str; 7] =
    ["count", "length", "instr", "row_number", "rank", "dense_rank", "ntile"];
const REALS: [&str; 3] = ["avg", "total", "round"];
const TEXTS: [&str; 10] = [
    "lower",
    "upper",
    "trim",
    "printf",
    "format",
    "group_concat",
    "strftime",
    "date",
    "time",
    "datetime",
];
const AFTER_COLUMNS: [&str; 9] =
    ["FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT"];

/// The query with each `min(x)` and `max(x)` as `(x)`, which SQLite can trace to a table's column.
/// `None` if it has neither.
pub fn without_extremes(sql: &str, tokens: &[Token<'_>]) -> Option<String> {
    let mut changed: Option<String> = None;
    for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.is_any(&["min", "max"]))
    {
        if let Some(end) = closing(tokens, at + 1)
            && tokens[at + 2..end].iter().all(|inner| inner.name().is_some() || inner.text == ".")
            && !tokens[at + 2].is_any(&["DISTINCT"])
            && !tokens.get(end + 1).is_some_and(|next| next.is_any(&["OVER", "FILTER"]))
        {
            let sql = changed.get_or_insert_with(|| sql.to_owned());
            sql.replace_range(token.start..token.end(), "   ");
        }
    }
    changed
}

/// The type of each of the `count` columns, for when it has no values to go by. Null if unknown.
pub fn expected_types(tokens: &[Token<'_>], count: usize) -> Vec<DataType> {
    let list = match main_clause(tokens) {
        [_, word, rest @ ..] if word.is_any(&["DISTINCT", "ALL"]) => rest,
        clause => clause.get(1..).unwrap_or_default(),
    };
    let end = outside(list).find(|(_, token)| token.is_any(&AFTER_COLUMNS));
    let items = items(&list[..end.map_or(list.len(), |(at, _)| at)]);
    // A `*` moves the columns after it.
    if items.len() != count {
        return vec![DataType::Null; count];
    }
    items.into_iter().map(|item| call_type(item).unwrap_or(DataType::Null)).collect()
}

fn call_type(item: &[Token<'_>]) -> Option<DataType> {
    let end = closing(item, 1)?;
    let is_whole_item = match &item[end + 1..] {
        [] => true,
        [alias] => !alias.is_any(&["ISNULL", "NOTNULL"]),
        [word, _] if word.is_any(&["AS"]) => true,
        [word, ..] => word.is_any(&["OVER"]),
    };
    let (function, last) = (item.first()?, item.get(end - 1)?);
    let is = |functions: &[&str], casts: &[&str]| {
        function.is_any(functions) || (function.is_any(&["CAST"]) && last.is_any(casts))
    };
    match is_whole_item {
        true if is(&INTEGERS, &["INTEGER", "INT", "BIGINT"]) => Some(DataType::Int64),
        true if is(&REALS, &["REAL", "DOUBLE", "FLOAT"]) => Some(DataType::Float64),
        true if is(&TEXTS, &["TEXT", "VARCHAR"]) => Some(DataType::Utf8),
        _ => None,
    }
}
