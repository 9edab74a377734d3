//! Random requests, each beside its meaning for the map. Few keys and values make many collisions.

use rand::prelude::*;
use serde_json::{Value, json};
use tabledock::protocol::{Mode, OnDuplicate};

use super::table::{Column, Key, Save, Table};

const KEYS: usize = 12;
/// In byte order, with some that only differ as text.
const CODES: [&str; KEYS] =
    ["007", "10", "7", "7.0", "A", "B", "a", "a b", "ab", "it's", "é", "二"];

#[derive(Debug, Clone, Copy)]
pub enum Keying {
    Integer,
    Text,
    Composite,
}

impl Keying {
    /// The names and types of the key's columns.
    pub fn columns(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Integer => &[("id", "int64")],
            Self::Text => &[("code", "string")],
            Self::Composite => &[("code", "string"), ("id", "int64")],
        }
    }

    pub fn names(self) -> Vec<&'static str> {
        self.columns().iter().map(|(name, _)| *name).collect()
    }

    pub fn cells(self, key: Key) -> Vec<String> {
        let number = |place: usize| (place as i64 * 7 - 14).to_string();
        match self {
            Self::Integer => vec![number(key)],
            Self::Text => vec![CODES[key].to_owned()],
            Self::Composite => vec![CODES[6 + key / 4].to_owned(), number(key % 4)],
        }
    }

    pub fn key_of(self, cells: &[String]) -> Key {
        (0..KEYS).find(|key| self.cells(*key) == cells).expect("a key that was never saved")
    }

    fn literals(self, key: Key) -> String {
        let cells = self.cells(key).into_iter().zip(self.columns());
        cells.map(|(cell, (_, spelling))| quoted(&cell, spelling)).collect::<Vec<_>>().join(", ")
    }
}

fn quoted(value: &str, spelling: &str) -> String {
    match spelling {
        "string" if value != "NULL" => format!("'{}'", value.replace('\'', "''")),
        _ => value.to_owned(),
    }
}

/// The first column stays as it is. The others are altered, and written by SQL.
pub fn first_columns() -> Vec<Column> {
    let columns = [("score", "float64"), ("amount", "int64"), ("label", "string")];
    columns.map(|(name, spelling)| Column { name: name.to_owned(), spelling }).into()
}

fn value(rng: &mut StdRng, column: &Column) -> String {
    let choices: &[&str] = match column.spelling {
        "float64" => &["NULL", "NaN", "-0.0", "0.0"],
        _ => &["NULL", "1", "2"],
    };
    (*choices.choose(rng).unwrap()).to_owned()
}

/// With `whole`, it maps every column.
pub fn save(rng: &mut StdRng, table: &Table, whole: bool) -> Save {
    use Mode::{Delete, Except, Insert, Replace, Sync, Update, Upsert};
    let modes = [Replace, Insert, Update, Upsert, Upsert, Upsert, Delete, Except, Sync];
    let mode = *modes.choose(rng).unwrap();
    let whole = whole || rng.random_bool(0.6);
    let mapped: Vec<usize> =
        (0..table.columns.len()).filter(|_| whole || rng.random_bool(0.5)).collect();

    // Some saves repeat what is stored, since chance alone would rarely leave the data unchanged.
    let echo = rng.random_bool(0.25);
    let share = *[0.0, 0.2, 0.5, 0.5, 0.8, 0.8].choose(rng).unwrap();
    let mut keys: Vec<Key> = (0..KEYS)
        .filter(|key| if echo { table.rows.contains_key(key) } else { rng.random_bool(share) })
        .collect();
    if rng.random_bool(0.25) {
        keys.extend(keys.first().copied());
    }
    keys.shuffle(rng);
    let mut rows = Vec::new();
    for key in keys {
        let values = mapped.iter().map(|column| match table.rows.get(&key) {
            Some(row) if echo => row.values[*column].clone(),
            _ => value(rng, &table.columns[*column]),
        });
        rows.push((key, values.collect()));
    }

    let keep = *[None, Some(OnDuplicate::First), Some(OnDuplicate::Last)].choose(rng).unwrap();
    Save {
        on_duplicate: keep.filter(|_| matches!(mode, Replace | Update | Upsert | Sync)),
        only_changed: matches!(mode, Update | Upsert) && rng.random_bool(0.4),
        allow_empty: matches!(mode, Replace | Except | Sync) && rng.random_bool(0.5),
        ..Save::plain(mode, mapped, rows)
    }
}

/// One SQL write to the table `t`, and the save that does the same.
pub fn statement(rng: &mut StdRng, table: &Table, keying: Keying) -> (String, Save) {
    let index = rng.random_range(1..table.columns.len());
    let Column { name, spelling } = &table.columns[index];
    let new = value(rng, &table.columns[index]);
    let literal = quoted(&new, spelling);
    let key = rng.random_range(0..KEYS);
    let (key_names, key_values) = (keying.names().join(", "), keying.literals(key));
    let keys_where = |test: &dyn Fn(Key, &str) -> bool| -> Vec<Key> {
        table
            .rows
            .iter()
            .filter(|(k, row)| test(**k, &row.values[index]))
            .map(|(k, _)| *k)
            .collect()
    };
    let (sql, mode, keys) = match rng.random_range(0..4) {
        0 | 1 if !table.rows.contains_key(&key) => (
            format!("INSERT INTO t ({key_names}, {name}) VALUES ({key_values}, {literal})"),
            Mode::Insert,
            vec![key],
        ),
        0 => {
            (format!("DELETE FROM t WHERE ({key_names}) = ({key_values})"), Mode::Delete, vec![key])
        }
        2 => (
            format!("DELETE FROM t WHERE {name} IS {literal}"),
            Mode::Delete,
            keys_where(&|_, stored| stored == new),
        ),
        _ => (
            format!(
                "UPDATE t SET {name} = {literal} \
                 WHERE ({key_names}) >= ({key_values}) AND {name} IS NOT {literal}"
            ),
            Mode::Update,
            keys_where(&|other, stored| other >= key && stored != new),
        ),
    };
    let rows = keys.into_iter().map(|key| (key, vec![new.clone()])).collect();
    (sql, Save::plain(mode, vec![index], rows))
}

/// Alters `table`, and gives the steps that do the same. `fresh` is an unused name.
pub fn alter(rng: &mut StdRng, table: &mut Table, fresh: String) -> Value {
    let index = rng.random_range(1..table.columns.len());
    let name = table.columns[index].name.clone();
    match rng.random_range(0..4) {
        0 if table.columns.len() > 2 => {
            table.columns.remove(index);
            for row in table.rows.values_mut() {
                row.values.remove(index);
            }
            json!({"drop": [name]})
        }
        1 => {
            table.columns[index].name.clone_from(&fresh);
            json!({"rename": {name: fresh}})
        }
        2 => {
            let spelling = &mut table.columns[index].spelling;
            *spelling = if *spelling == "int64" { "string" } else { "int64" };
            json!({"retype": {name: *spelling}})
        }
        _ => {
            table.columns.push(Column { name: fresh.clone(), spelling: "int64" });
            for row in table.rows.values_mut() {
                row.values.push("NULL".to_owned());
            }
            json!({"add": [{"name": fresh, "type": "int64"}]})
        }
    }
}
