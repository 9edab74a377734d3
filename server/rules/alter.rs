//! What `create_resultset` and `alter_resultset` make of a resultset's columns.

use std::sync::Arc;

use arrow::datatypes::{Field, FieldRef, Schema};
use tabledock::{
    Result, bail,
    protocol::{AlterResultset, CreateResultset, NewColumn},
};

use super::definition::{Columns, Definition, RoleNames};

pub struct Altered {
    pub table: Arc<Definition>,
    /// For each column, its former position. Added columns have none.
    pub sources: Vec<Option<usize>>,
}

fn field(column: &NewColumn) -> FieldRef {
    Field::new(&column.name, column.r#type.0.clone(), true).into()
}

pub fn create(request: &CreateResultset) -> Result<Arc<Definition>> {
    let CreateResultset { key, created, updated, .. } = request.clone();
    RoleNames { key, created, updated }
        .define(request.resultset.clone(), request.columns.iter().map(field).collect())
}

pub fn alter(table: &Definition, request: &AlterResultset) -> Result<Altered> {
    let AlterResultset { drop, rename, retype, add, key, created, updated, .. } = request;
    let no_steps = drop.is_empty() && rename.is_empty() && retype.is_empty() && add.is_empty();
    if no_steps && key.is_none() && created.is_none() && updated.is_none() {
        bail!(
            Invalid,
            "an alter needs at least one of add, drop, rename, retype, key, created and updated"
        );
    }

    let before = Columns::of(&table.schema)?;
    let mut kept: Vec<Option<Field>> =
        table.schema.fields().iter().map(|field| Some(field.as_ref().clone())).collect();
    for name in drop {
        kept[before.require(name, "drop")?] = None;
    }
    for (old, new) in rename {
        match &mut kept[before.require(old, "rename")?] {
            Some(field) => field.set_name(new),
            None => bail!(Invalid, "column {old:?} can't be both dropped and renamed"),
        }
    }

    // Roles follow their columns. A stamp's role goes with its column, but a key doesn't vanish
    // unasked.
    let roles = table.roles().cloned().unwrap_or_default();
    let new_name = |at: usize| kept[at].as_ref().map(|field| field.name().clone());
    if let Some(&lost) = roles.key.iter().find(|&&at| key.is_none() && kept[at].is_none()) {
        bail!(
            Mismatch,
            "column {:?} is part of the key: give a new key to drop it",
            table.column_name(lost)
        );
    }
    let roles = RoleNames {
        key: key.clone().or_else(|| roles.key.iter().map(|&at| new_name(at)).collect()),
        created: created.clone().unwrap_or_else(|| roles.created.and_then(new_name)),
        updated: updated.clone().unwrap_or_else(|| roles.updated.and_then(new_name)),
    };

    let kept =
        kept.into_iter().enumerate().filter_map(|(at, field)| Some((Some(at), Arc::new(field?))));
    let (sources, mut fields): (Vec<_>, Vec<_>) =
        kept.chain(add.iter().map(|column| (None, field(column)))).unzip();
    let renamed = Schema::new(fields.clone());
    let after = Columns::of(&renamed)?;
    for (name, to) in retype {
        let at = after.require(name, "retype")?;
        fields[at] = Field::new(renamed.field(at).name(), to.0.clone(), true).into();
    }
    Ok(Altered { table: roles.define(table.name.clone(), fields)?, sources })
}
