//! What a statement may do: an allow-list, a deadline, and limits on size.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
    time::Instant,
};

use parking_lot::Mutex;
use rusqlite::{
    Connection,
    config::DbConfig,
    functions::FunctionFlags,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
};
use tabledock::Result;

pub const JSON_TABLES: [&str; 2] = ["json_each", "json_tree"];

type Unary = fn(f64) -> f64;

/// The bundled SQLite has no mathematics.
const MATHS: [(&str, Unary); 8] = [
    ("floor", f64::floor),
    ("ceil", f64::ceil),
    ("ceiling", f64::ceil),
    ("trunc", f64::trunc),
    ("sqrt", f64::sqrt),
    ("exp", f64::exp),
    ("ln", f64::ln),
    ("log10", f64::log10),
];
const POWERS: [&str; 2] = ["pow", "power"];

/// SQLite's core functions, without those of its extensions or those that reach outside.
static FUNCTIONS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let core = Connection::open_in_memory().and_then(|connection| {
        let sql = "SELECT name FROM pragma_function_list WHERE builtin AND name != 'load_extension' AND name NOT GLOB 'sqlite_*'";
        connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()
    });
    let added = MATHS.iter().map(|(name, _)| *name).chain(POWERS).map(str::to_owned);
    core.unwrap_or_default().into_iter().chain(added).collect()
});

/// What the authorizer saw while a statement was prepared.
#[derive(Default)]
pub struct Seen {
    pub written: Option<String>,
    /// The columns that an `UPDATE` sets.
    pub set: Vec<String>,
    /// Each table and column that is read.
    pub read: HashSet<(String, String)>,
    /// What was refused.
    pub refused: Option<String>,
}

/// From here on the connection reaches only `tables`.
pub fn confine(
    connection: &mut Connection,
    tables: Vec<String>,
    deadline: Option<Instant>,
    value_bytes: usize,
) -> Result<Arc<Mutex<Seen>>> {
    let pure = FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    for (name, function) in MATHS {
        connection.create_scalar_function(name, 1, pure, move |call| {
            Ok(call.get::<Option<f64>>(0)?.map(function))
        })?;
    }
    for name in POWERS {
        connection.create_scalar_function(name, 2, pure, |call| {
            Ok(call.get::<Option<f64>>(0)?.zip(call.get(1)?).map(|(x, y)| x.powf(y)))
        })?;
    }
    // Otherwise a misspelt "column" would be read as a string.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, value_bytes.try_into().unwrap_or(i32::MAX))?;
    connection.progress_handler(
        1_000,
        Some(move || deadline.is_some_and(|deadline| Instant::now() > deadline)),
    )?;

    let (seen, functions) = (Arc::new(Mutex::new(Seen::default())), &*FUNCTIONS);
    let noted = seen.clone();
    connection.authorizer(Some(move |context: AuthContext<'_>| {
        let mut seen = noted.lock();
        let is_ours = |name: &str| tables.iter().any(|table| table.eq_ignore_ascii_case(name));
        let refused = match context.action {
            AuthAction::Select | AuthAction::Recursive => None,
            AuthAction::Function { function_name } => (!functions
                .contains(&function_name.to_ascii_lowercase()))
            .then(|| format!("the function {function_name}")),
            AuthAction::Read { table_name, column_name } => {
                seen.read.insert((table_name.to_owned(), column_name.to_owned()));
                // Counting the rows of a WITH table looks like a read of no column.
                let folded = table_name.to_ascii_lowercase();
                let is_counted = column_name.is_empty()
                    && !["sqlite_", "pragma_", "dbstat"].iter().any(|own| folded.starts_with(own));
                (!is_ours(table_name) && !JSON_TABLES.contains(&&*folded) && !is_counted)
                    .then(|| format!("the table {table_name}"))
            }
            AuthAction::Insert { table_name }
            | AuthAction::Delete { table_name }
            | AuthAction::Update { table_name, .. }
                if is_ours(table_name) =>
            {
                seen.written = Some(table_name.to_owned());
                if let AuthAction::Update { column_name, .. } = context.action {
                    seen.set.push(column_name.to_owned());
                }
                None
            }
            _ => Some("writing anything but a table's rows".to_owned()),
        };
        let verdict = if refused.is_some() { Authorization::Deny } else { Authorization::Allow };
        seen.refused = seen.refused.take().or(refused);
        verdict
    }))?;
    Ok(seen)
}
