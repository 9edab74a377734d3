//! What a save's columns mean for the table's: the same table, a changed one, or a refusal.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use tabledock::{
    Result, bail, error, hint,
    protocol::{Format, Mode, Role, TableName, type_name},
};

use super::{
    convert::{fill_nulls, wider_types},
    definition::{Columns, Definition, Design, RoleNames},
    request::{DatasetSave, ResultsetSave},
};

/// The table as it must be to take the save.
pub struct Match {
    pub table: Arc<Definition>,
    pub warnings: Vec<String>,
}

/// What matching needs to know of the values behind the schemas.
pub trait Values {
    /// Whether an incoming column has rows, all of them NULL.
    fn is_all_null(&self, incoming: usize) -> bool;
    fn incoming_converts(&self, incoming: usize, to: &DataType) -> Result<bool>;
    fn stored_converts(&self, stored: usize, to: &DataType) -> Result<bool>;
}

pub fn dataset(
    name: &TableName,
    stored: Option<&Arc<Definition>>,
    save: &DatasetSave,
    (mode, enforce): (Mode, bool),
    incoming: &Schema,
    values: &impl Values,
) -> Result<Match> {
    let design = dataset_design(stored.map(Arc::as_ref), save, mode)?;
    let Some(stored) = stored else {
        return Ok(Match {
            table: Definition::new(name.clone(), design, incoming.fields().to_vec())?,
            warnings: Vec::new(),
        });
    };
    let (ours, theirs) = (Columns::of(&stored.schema)?, Columns::of(incoming)?);
    let widens = mode == Mode::Append && !enforce;
    let mut differences = Vec::new();
    let mut fields = stored.schema.fields().to_vec();
    for (at, field) in fields.iter_mut().enumerate() {
        let name = stored.column_name(at);
        let Some(source) = theirs.find(name) else {
            differences.push(format!(
                "column {name:?} is missing{}",
                if widens { ": it is NULL in these rows" } else { "" }
            ));
            continue;
        };
        let (held, given) = (field.data_type().clone(), incoming.field(source).data_type());
        match fill_nulls(&held, given) {
            Some(filled) if filled == held => continue,
            Some(filled) => {
                *field =
                    incoming.field(source).clone().with_name(name).with_data_type(filled).into();
                continue;
            }
            None if values.is_all_null(source) => continue,
            None => {}
        }
        let mut difference =
            format!("column {name:?} is {}, but stored as {}", type_name(given), type_name(&held));
        if widens && values.incoming_converts(source, &held)? {
            difference += ": its values were converted";
        } else if widens {
            let wider = widen(&held, given, |to| {
                Ok(values.incoming_converts(source, to)? && values.stored_converts(at, to)?)
            })?;
            let wider = wider.ok_or_else(|| {
                error!(Mismatch, "{difference}, and no type holds the values of both")
            })?;
            difference += &format!(": it is now {}", type_name(&wider));
            *field = Field::new(name, wider, true).into();
        }
        differences.push(difference);
    }
    for new in incoming.fields().iter().filter(|field| ours.find(field.name()).is_none()) {
        differences.push(format!(
            "column {:?} is new{}",
            new.name(),
            if widens { ": it is NULL in earlier rows" } else { "" }
        ));
        fields.push(new.clone());
    }
    if enforce && !differences.is_empty() {
        bail!(
            Mismatch,
            "the columns differ from the stored ones: {}. Mend them, or set enforce_schema to false",
            differences.join("; ")
        );
    }
    if mode == Mode::Replace && !differences.is_empty() {
        fields = incoming.fields().to_vec();
    }
    let table = match design == stored.design && fields[..] == stored.schema.fields()[..] {
        true => stored.clone(),
        false => Definition::new(stored.name.clone(), design, fields)?,
    };
    Ok(Match { table, warnings: differences })
}

fn widen(
    stored: &DataType,
    incoming: &DataType,
    holds_both: impl Fn(&DataType) -> Result<bool>,
) -> Result<Option<DataType>> {
    for candidate in wider_types(stored, incoming) {
        if holds_both(&candidate)? {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

fn dataset_design(stored: Option<&Definition>, save: &DatasetSave, mode: Mode) -> Result<Design> {
    let held = stored.map(Definition::format);
    let format = save.format.or(held).unwrap_or_default();
    if let Some(held) = held.filter(|held| mode == Mode::Append && *held != format) {
        bail!(
            Mismatch,
            "it is stored as {held}, so an append can't be {format}: leave format out, or replace it"
        );
    }
    if save.compression.is_some() && format != Format::Parquet {
        bail!(Invalid, "compression applies only to Parquet, and this dataset is {format}");
    }
    // An append's compression is for its own rows: the dataset keeps its setting.
    let kept = stored.and_then(Definition::compression);
    let compression =
        if mode == Mode::Append { kept.or(save.compression) } else { save.compression.or(kept) };
    Ok(Design::Dataset {
        format,
        compression: compression.filter(|_| format == Format::Parquet).unwrap_or_default(),
    })
}

pub fn resultset(
    name: &TableName,
    stored: Option<&Arc<Definition>>,
    save: &ResultsetSave,
    (mode, enforce): (Mode, bool),
    incoming: &Schema,
) -> Result<Match> {
    let stored = match stored {
        Some(stored) => check_roles_agree(&save.roles, stored).map(|()| stored.clone())?,
        None => new_resultset(name, &save.roles, incoming)?,
    };
    if mode != Mode::Replace && !stored.has_key() {
        bail!(
            Mismatch,
            "{mode} needs a key, and the resultset has none: give key when you make it, or set one with alter_resultset"
        );
    }
    let (ours, theirs) = (Columns::of(&stored.schema)?, Columns::of(incoming)?);
    for &at in stored.key.iter().filter(|&&at| stored.role(at) == Some(Role::Key)) {
        let name = stored.column_name(at);
        if theirs.find(name).is_none() {
            bail!(Mismatch, "the incoming rows lack the key column {name:?}{}", theirs.hint(name));
        }
    }
    if mode.reads_only_key() {
        return Ok(Match { table: stored.clone(), warnings: Vec::new() });
    }

    let (mut fields, mut warnings, mut unknown) =
        (stored.schema.fields().to_vec(), Vec::new(), Vec::new());
    for field in incoming.fields() {
        let name = field.name();
        match ours.find(name) {
            Some(at) if stored.is_stamp(at) => {
                warnings.push(format!("column {name:?} was passed over: the daemon sets it"))
            }
            Some(at) if fields[at].data_type().is_null() => {
                fields[at] = field.as_ref().clone().with_name(stored.column_name(at)).into();
            }
            Some(_) => {}
            None if enforce => unknown.push(name),
            None => {
                warnings.push(format!("column {name:?} is new: it was added"));
                fields.push(field.clone());
            }
        }
    }
    if let Some(first) = unknown.first() {
        bail!(
            Mismatch,
            "it has no column {} (map it, leave it out with columns, or set enforce_schema to false to add it){}",
            hint::list(unknown.iter().map(|name| format!("{name:?}"))),
            ours.hint(first)
        );
    }
    let same = fields[..] == stored.schema.fields()[..];
    Ok(Match { table: if same { stored.clone() } else { stored.with_fields(fields)? }, warnings })
}

/// A resultset of these columns, plus any created or updated column that they lack.
fn new_resultset(name: &TableName, roles: &RoleNames, columns: &Schema) -> Result<Arc<Definition>> {
    let mut fields: Vec<FieldRef> = columns.fields().to_vec();
    for name in roles.created.iter().chain(&roles.updated) {
        let stamp = |name: &str| {
            Field::new(name, DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())), true)
                .into()
        };
        match fields.iter_mut().find(|field| field.name().eq_ignore_ascii_case(name)) {
            Some(untyped) if untyped.data_type().is_null() => *untyped = stamp(untyped.name()),
            Some(_) => {}
            None => fields.push(stamp(name)),
        }
    }
    roles.define(name.clone(), fields)
}

fn check_roles_agree(asked: &RoleNames, stored: &Definition) -> Result<()> {
    let held = RoleNames::of(stored);
    let one = |name: &Option<String>| name.clone().map(|name| vec![name]);
    let folded = |names: &[String]| {
        let mut names: Vec<_> = names.iter().map(|name| name.to_ascii_lowercase()).collect();
        names.sort();
        names
    };
    for (role, asked, held) in [
        (Role::Key, asked.key.clone(), held.key.clone()),
        (Role::Created, one(&asked.created), one(&held.created)),
        (Role::Updated, one(&asked.updated), one(&held.updated)),
    ] {
        let held = held.unwrap_or_default();
        if let Some(asked) = asked.filter(|asked| folded(asked) != folded(&held)) {
            bail!(
                Mismatch,
                "{role} is {asked:?} in the request, but {held:?} in the resultset: leave it out, or change it with alter_resultset"
            );
        }
    }
    Ok(())
}
