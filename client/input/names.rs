//! Which of a file's columns are read, under which names, and which already have a type.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::{DataType, Field, Schema};

use super::{Options, header};
use crate::{Result, bail, error, hint};

#[derive(Debug, Clone)]
pub struct Column {
    /// Its place in the file.
    pub index: usize,
    /// Its name in the file, by which options know it.
    pub source: String,
    pub name: String,
    pub wanted: Wanted,
    /// It has no name, and is left out unless it has values.
    pub optional: bool,
}

#[derive(Debug, Clone)]
pub enum Wanted {
    Guessed,
    Chosen(DataType),
    Stored(DataType),
}

impl Wanted {
    pub fn data_type(&self) -> Option<&DataType> {
        match self {
            Self::Guessed => None,
            Self::Chosen(data_type) | Self::Stored(data_type) => Some(data_type),
        }
    }
}

pub fn choose(
    names: &[String],
    options: &Options,
    stored: Option<&Schema>,
    notes: &mut Vec<String>,
) -> Result<Vec<Column>> {
    let mut columns = distinct(names, notes);
    for (name, data_type) in &options.types {
        let column = find(&mut columns, name, "--type")?;
        (column.wanted, column.optional) = (Wanted::Chosen(data_type.0.clone()), false);
    }
    for (name, new_name) in &options.rename {
        let column = find(&mut columns, name, "--rename")?;
        (column.name, column.optional) = (new_name.clone(), false);
    }
    let excluded =
        options.exclude.iter().map(|name| Ok(find(&mut columns, name, "--exclude")?.index));
    let excluded = excluded.collect::<Result<HashSet<usize>>>()?;
    columns.retain(|column| !excluded.contains(&column.index));
    if columns.is_empty() {
        let reason = if names.is_empty() { "the file is empty" } else { "all are excluded" };
        bail!(Invalid, "there are no columns to read: {reason}");
    }

    let mut taken = HashSet::new();
    if let Some(twice) =
        columns.iter().find(|column| !taken.insert(column.name.to_ascii_lowercase()))
    {
        bail!(Invalid, "--rename gives two columns the name {:?}", twice.name);
    }
    if let Some(stored) = stored {
        match_stored(&mut columns, stored, &taken, notes);
    }
    Ok(columns)
}

/// Gives unnamed and repeated columns names of their own.
fn distinct(names: &[String], notes: &mut Vec<String>) -> Vec<Column> {
    let in_file: HashSet<String> = names.iter().map(|name| name.to_ascii_lowercase()).collect();
    let mut uses: HashMap<String, usize> = HashMap::new();
    let mut columns = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let base = if name.is_empty() { header::unnamed(index) } else { name.clone() };
        let count = uses.entry(base.to_ascii_lowercase()).or_default();
        *count += 1;
        let mut source = base.clone();
        if *count > 1 || (name.is_empty() && in_file.contains(&base)) {
            *count = (*count).max(2);
            while in_file.contains(&format!("{base}_{count}").to_ascii_lowercase()) {
                *count += 1;
            }
            source = format!("{base}_{count}");
            notes
                .push(format!("column {} repeats the name {base:?}, and is {source:?}", index + 1));
        }
        let (wanted, optional) = (Wanted::Guessed, name.is_empty());
        columns.push(Column { index, name: source.clone(), source, wanted, optional });
    }
    columns
}

fn find<'a>(columns: &'a mut [Column], name: &str, flag: &str) -> Result<&'a mut Column> {
    match columns.iter().position(|column| column.source.eq_ignore_ascii_case(name)) {
        Some(at) => Ok(&mut columns[at]),
        None => {
            let known = || columns.iter().map(|column| &column.source);
            let (all, near) = (hint::shorten(&hint::list(known()), 400), hint::near(name, known()));
            Err(error!(Invalid, "{flag}: there is no column {name:?} among {all}{near}"))
        }
    }
}

/// `Order ID` finds the stored `order_id`, unless another column has that very name.
fn match_stored(
    columns: &mut [Column],
    stored: &Schema,
    taken: &HashSet<String>,
    notes: &mut Vec<String>,
) {
    let mut exact: HashMap<String, &Field> = HashMap::new();
    let mut loose: HashMap<String, Vec<&Field>> = HashMap::new();
    for field in stored.fields() {
        let field: &Field = field;
        let folded = field.name().to_ascii_lowercase();
        if taken.contains(&folded) {
            exact.insert(folded, field);
        } else {
            loose.entry(letters(field.name())).or_default().push(field);
        }
    }
    for column in columns {
        let mut field = exact.get(&column.name.to_ascii_lowercase()).copied();
        if field.is_none()
            && let Some(&[only]) = loose.remove(&letters(&column.name)).as_deref()
        {
            notes.push(format!("column {:?} is the stored {:?}", column.name, only.name()));
            column.name.clone_from(only.name());
            field = Some(only);
        }
        if let (Some(field), Wanted::Guessed) = (field, &column.wanted) {
            column.optional = false;
            if !field.data_type().is_null() {
                column.wanted = Wanted::Stored(field.data_type().clone());
            }
        }
    }
}

/// A name without its case and spacing.
fn letters(name: &str) -> String {
    name.to_lowercase().replace(|c: char| c.is_whitespace() || c == '_' || c == '-', "")
}
