//! Values for a statement's `?`s. It runs once for each row of them.

use arrow::{
    array::{ArrayRef, RecordBatch},
    datatypes::Schema,
};
use rusqlite::Statement;
use tabledock::{Result, bail, error};

use super::exposure::expose;
use crate::{rules::plain, store::sqlite::values::Values};

#[derive(Clone)]
pub struct Parameters(Vec<RecordBatch>);

impl Parameters {
    pub fn new(batches: Vec<RecordBatch>) -> Self {
        Self(batches)
    }

    pub(super) fn one_by_one(&self) -> impl Iterator<Item = Self> {
        self.0
            .iter()
            .flat_map(|batch| (0..batch.num_rows()).map(move |row| Self(vec![batch.slice(row, 1)])))
    }

    /// Calls `run` with each row bound.
    pub(super) fn bind_each(
        &self,
        statement: &mut Statement<'_>,
        mut run: impl FnMut(&mut Statement<'_>) -> Result<()>,
    ) -> Result<()> {
        for batch in &self.0 {
            let (wanted, given) = (statement.parameter_count(), batch.num_columns());
            if wanted != given {
                bail!(
                    Invalid,
                    "SQL: the statement has {wanted} parameters, and {given} were given"
                );
            }
            let mut columns = Vec::new();
            for number in 1..=wanted {
                let name = statement.parameter_name(number);
                let at = place(name, number, batch.schema_ref()).ok_or_else(|| {
                    error!(Invalid, "SQL: there is no value for {}", name.unwrap_or("?"))
                })?;
                let field = plain::field(batch.schema_ref().field(at), "parameter")?;
                columns.push(values(&plain::column(batch.column(at), &field)?)?);
            }
            for row in 0..batch.num_rows() {
                for (column, number) in columns.iter().zip(1_usize..) {
                    statement.raw_bind_parameter(number, column.get(row))?;
                }
                run(statement)?;
            }
        }
        Ok(())
    }
}

/// SQLite numbers `$2` by where it first appears, which is not what anyone means by it.
fn place(name: Option<&str>, number: usize, given: &Schema) -> Option<usize> {
    let name = name.and_then(|name| name.get(1..));
    let number = match name.map(|name| (name.parse::<usize>(), given.index_of(name))) {
        Some((Ok(own), _)) => own,
        Some((_, Ok(at))) => at + 1,
        _ => number,
    };
    number.checked_sub(1).filter(|&at| at < given.fields().len())
}

/// As SQL would see them in a table.
fn values(column: &ArrayRef) -> Result<Values> {
    match expose(column, false)? {
        Some(values) => Ok(values),
        None => expose(column, true)?.ok_or_else(|| error!(Internal, "a parameter has no text")),
    }
}
