//! The SQL shape of a table's file: one table with the table's own name, and its version beside it.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, BinaryArray, RecordBatch},
    datatypes::DataType,
};
use tabledock::{Result, hint};

use super::{
    quote,
    values::{Values, declared_type},
};
use crate::rules::{definition::Definition, storable::RESERVED_PREFIX};

pub const VERSION_TABLE: &str = "_tabledock_version";

/// All names are quoted.
#[derive(Clone)]
pub struct Layout {
    pub table: String,
    /// The columns of the definition's `row_schema`, and then the hidden order columns.
    pub columns: Vec<String>,
    /// The columns of the primary key.
    pub key: Vec<String>,
    pub definition: Arc<Definition>,
}

/// Decimals are stored as text, which doesn't sort as they do. In a key, each gets a hidden twin
/// that does.
fn needs_order_column(data_type: &DataType) -> bool {
    data_type.is_numeric() && declared_type(data_type) == "TEXT"
}

impl Layout {
    pub fn new(definition: &Arc<Definition>) -> Self {
        let name = definition.name.name();
        let reserved = ["sqlite_", RESERVED_PREFIX]
            .iter()
            .any(|prefix| name.to_ascii_lowercase().starts_with(prefix));
        let fields = definition.row_schema.fields();
        let mut columns: Vec<String> = fields.iter().map(|field| quote(field.name())).collect();
        let key = definition.key.iter().map(|&at| {
            if !needs_order_column(fields[at].data_type()) {
                return columns[at].clone();
            }
            columns.push(format!("{RESERVED_PREFIX}_order_{at}"));
            columns[columns.len() - 1].clone()
        });
        let key = key.collect();
        let table = quote(&if reserved { format!("t_{name}") } else { name.to_owned() });
        Self { table, columns, key, definition: definition.clone() }
    }

    pub fn create_table(&self) -> String {
        let Definition { schema, row_schema, key, .. } = &*self.definition;
        let types = row_schema.fields().iter().map(|field| declared_type(field.data_type()));
        let mut columns: Vec<String> = self
            .columns
            .iter()
            .zip(types.chain(std::iter::repeat("BLOB")))
            .map(|(name, kind)| format!("{name} {kind}"))
            .collect();
        if !self.definition.has_key() {
            // SQLite's own row number is the hidden key.
            columns.truncate(schema.fields().len());
            return format!("CREATE TABLE {} ({})", self.table, hint::list(columns));
        }
        let one_integer =
            matches!(key[..], [only] if declared_type(schema.field(only).data_type()) == "INTEGER");
        let option = if one_integer { "" } else { " WITHOUT ROWID" };
        format!(
            "CREATE TABLE {} ({}, PRIMARY KEY ({})){option}",
            self.table,
            hint::list(columns),
            hint::list(&self.key)
        )
    }

    /// `(a, b) > (?, ?)`, to be bound with [`Self::key_values`].
    pub fn key_is(&self, operator: &str) -> String {
        format!(
            "({}) {operator} ({})",
            hint::list(&self.key),
            hint::list(self.key.iter().map(|_| '?'))
        )
    }

    /// For [`Self::columns`].
    pub fn row_values(&self, rows: &RecordBatch) -> Result<Vec<Values>> {
        let decimals = self
            .definition
            .key
            .iter()
            .map(|&at| rows.column(at))
            .filter(|c| needs_order_column(c.data_type()));
        rows.columns()
            .iter()
            .map(Values::new)
            .chain(decimals.map(|column| Ok(ordered(column))))
            .collect()
    }

    /// For [`Self::key`], from a batch of key columns.
    pub fn key_values(keys: &RecordBatch) -> Result<Vec<Values>> {
        let values = |c: &ArrayRef| {
            if needs_order_column(c.data_type()) { Ok(ordered(c)) } else { Values::new(c) }
        };
        keys.columns().iter().map(values).collect()
    }
}

/// Decimals as bytes that sort as they do: most significant first, with the sign flipped.
fn ordered(decimals: &ArrayRef) -> Values {
    let (data, width) = (decimals.to_data(), decimals.data_type().primitive_width().unwrap_or(16));
    let values = data.buffers()[0].chunks_exact(width).skip(data.offset()).take(data.len());
    Values::Blob(BinaryArray::from_iter_values(values.map(|little_endian| {
        let mut bytes: Vec<u8> = little_endian.iter().rev().copied().collect();
        bytes[0] ^= 0x80;
        bytes
    })))
}
