//! What tables there are, and what they are like.

use arrow::datatypes::SchemaRef;
use tabledock::{
    Result,
    protocol::{ColumnInfo, Describe, Description, Level, TableName, time_text, type_name},
};

use super::{Caller, Engine};
use crate::{rules::definition::RoleNames, store::recovery::State};

impl Engine {
    /// First brings the table's files up to date, so that they hold the version that it reports.
    pub fn describe(&self, caller: &Caller, request: Describe) -> Result<Description> {
        caller.require(Level::Read, request.table.collection())?;
        let (table, _) = self.existing(&request.table)?;
        let state = self.apply(&table)?;
        let files = state
            .contents
            .iter()
            .flat_map(|contents| contents.data_files())
            .map(|file| file.list())
            .collect();
        Ok(Description {
            files,
            ..description(&state).ok_or_else(|| self.not_found(&request.table))?
        })
    }

    /// Like [`Self::describe`], at once and with no files.
    pub fn info(&self, caller: &Caller, name: &TableName) -> Result<(Description, SchemaRef)> {
        caller.require(Level::Read, name.collection())?;
        info(&self.existing(name)?.1).ok_or_else(|| self.not_found(name))
    }

    /// In order of name. A damaged table is left out, and logged.
    pub fn list(
        &self,
        caller: &Caller,
        wanted: impl Fn(&TableName) -> bool,
    ) -> Vec<(Description, SchemaRef)> {
        let states = self
            .tables_where(|name| caller.can(Level::Read, name.collection()) && wanted(name))
            .into_iter()
            .map(|table| table.state(self));
        states
            .filter_map(|state| info(&*state.inspect_err(|error| tracing::error!(%error)).ok()?))
            .collect()
    }
}

fn info(state: &State) -> Option<(Description, SchemaRef)> {
    Some((description(state)?, state.contents.as_ref()?.definition.schema.clone()))
}

pub fn description(state: &State) -> Option<Description> {
    let (contents, last) = (state.contents.as_ref()?, state.last.as_ref()?);
    let table = &contents.definition;
    let RoleNames { key, created, updated } = RoleNames::of(table);
    let columns = table.schema.fields().iter().enumerate();
    let columns = columns.map(|(at, field)| ColumnInfo {
        name: field.name().clone(),
        r#type: type_name(field.data_type()),
        role: table.role(at),
    });
    Some(Description {
        table: table.name.clone(),
        kind: table.kind(),
        format: table.format(),
        compression: table.compression(),
        columns: columns.collect(),
        key: key.unwrap_or_default(),
        created,
        updated,
        version: last.version,
        total_rows: contents.total_rows,
        bytes: contents.bytes(),
        content_length: contents.content_length,
        notes: contents.notes.to_string(),
        saved: time_text(last.time),
        files: Vec::new(),
    })
}
