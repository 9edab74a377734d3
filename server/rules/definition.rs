//! What a table is: its name, kind, columns and their roles.

use std::{collections::HashMap, sync::Arc};

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use tabledock::{
    Result, bail, error, hint,
    protocol::{Compression, Format, Kind, MAX_NAME_BYTES, Role, TableName, type_name},
};

use super::storable;

/// SQLite allows 2,000, and a table's hidden columns count.
pub const MAX_COLUMNS: usize = 1_900;

/// The hidden key that keeps the rows of a SQLite table without a key in saved order.
pub const ROW_NUMBER: &str = "_rowid_";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Design {
    Dataset { format: Format, compression: Compression },
    Resultset(Roles),
}

/// Positions of columns.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Roles {
    pub key: Vec<usize>,
    pub created: Option<usize>,
    pub updated: Option<usize>,
}

/// Only [`Definition::new`] makes one, so each is valid.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Definition {
    pub name: TableName,
    pub design: Design,
    /// The columns that users see.
    pub schema: SchemaRef,
    /// Those, and then [`ROW_NUMBER`] if there is no key.
    pub row_schema: SchemaRef,
    /// The columns of `row_schema` that rows are sorted by.
    pub key: Arc<[usize]>,
    /// Those columns, and then what happened to the key.
    pub log_schema: SchemaRef,
}

impl Definition {
    pub fn new(name: TableName, design: Design, fields: Vec<FieldRef>) -> Result<Arc<Self>> {
        let schema = Arc::new(Schema::new(fields.clone()));
        Columns::of(&schema)?;
        let (mut row_fields, mut key) = (fields, Vec::new());
        if let Design::Resultset(roles) = &design {
            check_roles(roles, &schema)?;
            key.clone_from(&roles.key);
        }
        if key.is_empty() {
            key.push(row_fields.len());
            row_fields.push(Field::new(ROW_NUMBER, DataType::Int64, true).into());
        }
        let change = Field::new("change", DataType::UInt8, false).into();
        let log_fields: Vec<_> =
            key.iter().map(|&at| row_fields[at].clone()).chain([change]).collect();
        let (row_schema, log_schema) =
            (Schema::new(row_fields).into(), Schema::new(log_fields).into());
        let table = Self { name, design, schema, row_schema, key: key.into(), log_schema };
        table
            .schema
            .fields()
            .iter()
            .try_for_each(|field| storable::check_field(field, table.format()))?;
        Ok(Arc::new(table))
    }

    /// The same table with other columns. Those that have roles must keep their places.
    pub fn with_fields(&self, fields: Vec<FieldRef>) -> Result<Arc<Self>> {
        Self::new(self.name.clone(), self.design.clone(), fields)
    }

    pub fn kind(&self) -> Kind {
        if self.roles().is_some() { Kind::Resultset } else { Kind::Dataset }
    }

    pub fn format(&self) -> Format {
        match self.design {
            Design::Dataset { format, .. } => format,
            Design::Resultset(_) => Format::Sqlite,
        }
    }

    pub fn compression(&self) -> Option<Compression> {
        match self.design {
            Design::Dataset { format: Format::Parquet, compression } => Some(compression),
            _ => None,
        }
    }

    pub fn roles(&self) -> Option<&Roles> {
        match &self.design {
            Design::Resultset(roles) => Some(roles),
            Design::Dataset { .. } => None,
        }
    }

    pub fn has_key(&self) -> bool {
        self.roles().is_some_and(|roles| !roles.key.is_empty())
    }

    pub fn role(&self, at: usize) -> Option<Role> {
        let roles = self.roles()?;
        [
            (roles.key.contains(&at), Role::Key),
            (roles.created == Some(at), Role::Created),
            (roles.updated == Some(at), Role::Updated),
        ]
        .into_iter()
        .find_map(|(has, role)| has.then_some(role))
    }

    pub fn is_stamp(&self, at: usize) -> bool {
        matches!(self.role(at), Some(Role::Created | Role::Updated))
    }

    pub fn all_columns(&self) -> Vec<usize> {
        (0..self.schema.fields().len()).collect()
    }

    /// All columns but the created and updated ones.
    pub fn data_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.schema.fields().len()).filter(|&at| !self.is_stamp(at))
    }

    pub fn column_name(&self, at: usize) -> &str {
        self.row_schema.field(at).name()
    }

    /// The key's place in a batch that starts with the key columns.
    pub fn leading_key(&self) -> Arc<[usize]> {
        (0..self.key.len()).collect()
    }
}

fn check_roles(roles: &Roles, schema: &Schema) -> Result<()> {
    let all: Vec<usize> =
        roles.key.iter().copied().chain(roles.created).chain(roles.updated).collect();
    for (position, &at) in all.iter().enumerate() {
        let (name, data_type) = (schema.field(at).name(), schema.field(at).data_type());
        let found = type_name(data_type);
        if all[..position].contains(&at) {
            bail!(Invalid, "column {name:?} is named twice among key, created and updated");
        }
        if position < roles.key.len() {
            if data_type.is_floating() || data_type.is_null() {
                bail!(
                    Invalid,
                    "key column {name:?} is {found}: a key can't be a float or NULL, so use integers, decimals or text"
                );
            }
        } else if !matches!(
            data_type,
            DataType::Date32 | DataType::Date64 | DataType::Timestamp(..)
        ) {
            bail!(
                Invalid,
                "column {name:?} is {found}, but a created or updated column must be a date or a timestamp"
            );
        }
    }
    Ok(())
}

/// Finds columns by name, whatever their ASCII case.
pub struct Columns<'a> {
    schema: &'a Schema,
    positions: HashMap<String, usize>,
}

impl<'a> Columns<'a> {
    /// Refuses a schema whose columns can't be told apart or stored.
    pub fn of(schema: &'a Schema) -> Result<Self> {
        match schema.fields().len() {
            0 => bail!(Invalid, "there are no columns: a table needs at least one"),
            count if count > MAX_COLUMNS => {
                bail!(Exhausted, "{count} columns are over the limit of {MAX_COLUMNS}")
            }
            _ => {}
        }
        let mut positions = HashMap::with_capacity(schema.fields().len());
        for (at, name) in schema.fields().iter().map(|field| field.name()).enumerate() {
            if name.len() > MAX_NAME_BYTES {
                let name = hint::shorten(name, 60);
                bail!(
                    Exhausted,
                    "the column name {name:?} is over the limit of {MAX_NAME_BYTES} bytes"
                );
            }
            if name.contains('\0') {
                bail!(Invalid, "the column name {name:?} can't hold a NUL character");
            }
            if let Some(first) = positions.insert(name.to_ascii_lowercase(), at) {
                let first = schema.field(first).name();
                bail!(
                    Invalid,
                    "columns {first:?} and {name:?} have the same name, letter case aside: rename one"
                );
            }
        }
        Ok(Self { schema, positions })
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.positions.get(&name.to_ascii_lowercase()).copied()
    }

    /// `asker` is the request key that gave the name.
    pub fn require(&self, name: &str, asker: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| {
            error!(
                Invalid,
                "{asker} names {name:?}, but there is no such column{}",
                self.hint(name)
            )
        })
    }

    pub fn hint(&self, name: &str) -> String {
        let names = || self.schema.fields().iter().map(|field| field.name());
        match hint::near(name, names()) {
            near if near.is_empty() => {
                format!("; the columns are {}", hint::shorten(&hint::list(names()), 400))
            }
            near => near,
        }
    }
}

/// Roles by column name, as requests give them.
#[derive(Debug, Clone, Default)]
pub struct RoleNames {
    pub key: Option<Vec<String>>,
    pub created: Option<String>,
    pub updated: Option<String>,
}

impl RoleNames {
    pub fn of(table: &Definition) -> Self {
        let roles = table.roles().cloned().unwrap_or_default();
        let name = |at| table.column_name(at).to_owned();
        Self {
            key: Some(roles.key.into_iter().map(name).collect()),
            created: roles.created.map(name),
            updated: roles.updated.map(name),
        }
    }

    /// A resultset with these roles.
    pub fn define(&self, name: TableName, fields: Vec<FieldRef>) -> Result<Arc<Definition>> {
        let schema = Schema::new(fields.clone());
        let columns = Columns::of(&schema)?;
        let one = |name: &Option<String>, role| {
            name.as_ref().map(|n| columns.require(n, role)).transpose()
        };
        let roles = Roles {
            key: self
                .key
                .iter()
                .flatten()
                .map(|name| columns.require(name, "key"))
                .collect::<Result<_>>()?,
            created: one(&self.created, "created")?,
            updated: one(&self.updated, "updated")?,
        };
        Definition::new(name, Design::Resultset(roles), fields)
    }
}
