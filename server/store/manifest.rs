//! A table's description, as its journal keeps it.

use std::{io::Cursor, sync::Arc};

use serde::{Deserialize, Serialize};
use tabledock::{Result, error, protocol::TableName};

use super::ipc;
use crate::rules::definition::{Definition, Design};

/// What a table is, and where recovery starts.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    name: TableName,
    design: Design,
    /// An Arrow IPC stream with no batches, in hex.
    schema: String,
    pub notes: String,
    pub changes_from: u64,
    /// The commits after this version, laid over `parts`, give the rows.
    pub base_version: u64,
    pub parts: Vec<ManifestPart>,
}

#[derive(Serialize, Deserialize)]
pub struct ManifestPart {
    pub file: String,
    pub rows: u64,
}

impl Manifest {
    pub fn new(
        table: &Definition,
        notes: String,
        changes_from: u64,
        base_version: u64,
        parts: Vec<ManifestPart>,
    ) -> Result<Self> {
        let mut schema = Vec::new();
        ipc::write(&mut schema, &table.schema, [])?;
        let (name, design) = (table.name.clone(), table.design.clone());
        Ok(Self {
            name,
            design,
            schema: hex::encode(schema),
            notes,
            changes_from,
            base_version,
            parts,
        })
    }

    pub fn definition(&self) -> Result<Arc<Definition>> {
        let schema = hex::decode(&self.schema)
            .map_err(|cause| error!(Internal, "its stored schema is damaged: {cause}"))?;
        let (schema, _) = ipc::read(Cursor::new(schema))?;
        Definition::new(self.name.clone(), self.design.clone(), schema.fields().to_vec())
    }
}
