//! What a keyed resultset should hold, as a plain map that is changed one row at a time.

use std::collections::BTreeMap;

use tabledock::protocol::{Counts, Mode, OnDuplicate};

/// A key is its place in key order.
pub type Key = usize;
/// The values beside the key, as text.
pub type Values = Vec<String>;
pub type Data = BTreeMap<Key, Values>;

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub spelling: &'static str,
}

/// Its stamps are the versions whose time they hold.
#[derive(Debug, Clone)]
pub struct Row {
    pub values: Values,
    pub created: u64,
    pub updated: u64,
}

#[derive(Debug, Clone)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: BTreeMap<Key, Row>,
}

#[derive(Debug)]
pub struct Save {
    pub mode: Mode,
    /// The columns that the values of `rows` go to.
    pub mapped: Vec<usize>,
    pub rows: Vec<(Key, Values)>,
    pub on_duplicate: Option<OnDuplicate>,
    pub only_changed: bool,
    pub allow_empty: bool,
}

impl Save {
    pub fn plain(mode: Mode, mapped: Vec<usize>, rows: Vec<(Key, Values)>) -> Self {
        Self { mode, mapped, rows, on_duplicate: None, only_changed: false, allow_empty: false }
    }
}

#[derive(Debug)]
pub enum Refusal {
    RepeatedKey,
    WouldEmpty,
}

impl Table {
    pub fn data(&self) -> Data {
        self.rows.iter().map(|(key, row)| (*key, row.values.clone())).collect()
    }

    pub fn apply(&mut self, save: &Save, version: u64) -> Result<Counts, Refusal> {
        let mode = save.mode;
        let empties = matches!(mode, Mode::Replace | Mode::Except | Mode::Sync);
        if empties && save.rows.is_empty() && !self.rows.is_empty() && !save.allow_empty {
            return Err(Refusal::WouldEmpty);
        }
        let mut counts = Counts { received: save.rows.len() as u64, ..Counts::default() };
        let mut incoming = BTreeMap::new();
        for (key, values) in &save.rows {
            let kept = incoming.entry(*key).or_insert(values);
            if save.on_duplicate == Some(OnDuplicate::Last) {
                *kept = values;
            }
        }
        counts.ignored = (save.rows.len() - incoming.len()) as u64;
        let minds = !matches!(mode, Mode::Insert | Mode::Delete | Mode::Except);
        if counts.ignored > 0 && minds && save.on_duplicate.is_none() {
            return Err(Refusal::RepeatedKey);
        }

        let stored = self.rows.len();
        self.rows.retain(|key, _| match mode {
            Mode::Replace => false,
            Mode::Except | Mode::Sync => incoming.contains_key(key),
            _ => true,
        });
        counts.deleted = (stored - self.rows.len()) as u64;

        let blank = vec!["NULL".to_owned(); self.columns.len()];
        for (key, given) in incoming {
            let old = self.rows.get(&key).cloned();
            let mut values = old.as_ref().map_or(&blank, |row| &row.values).clone();
            for (column, value) in save.mapped.iter().zip(given) {
                values[*column].clone_from(value);
            }
            match (mode, old) {
                (Mode::Update | Mode::Delete | Mode::Except, None) | (Mode::Insert, Some(_)) => {
                    counts.ignored += 1;
                }
                (_, None) => {
                    counts.inserted += 1;
                    self.rows.insert(key, Row { values, created: version, updated: version });
                }
                (Mode::Delete, Some(_)) => {
                    counts.deleted += 1;
                    self.rows.remove(&key);
                }
                (Mode::Except, Some(_)) => counts.unchanged += 1,
                (_, Some(old)) => {
                    let differs = values != old.values;
                    counts.updated += u64::from(differs);
                    counts.unchanged += u64::from(!differs);
                    if differs || !(save.only_changed || mode == Mode::Sync) {
                        self.rows.insert(key, Row { values, updated: version, ..old });
                    }
                }
            }
        }
        Ok(counts)
    }
}
