//! Staged parts: Arrow IPC files under `staged/`, each of which names the table that it is for.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use arrow::datatypes::{Schema, SchemaRef};
use tabledock::{Result, error, protocol::TableName};

use super::{
    disk::{self, at},
    files::{self, FileWriter},
};
use crate::rules::Batches;

const TABLE_KEY: &str = "tabledock.table";
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);

pub struct StagedPart {
    pub table: TableName,
    pub schema: SchemaRef,
    path: PathBuf,
}

pub fn writer(temporary: &Path, table: &TableName, schema: &Schema) -> Result<FileWriter> {
    FileWriter::new(
        temporary,
        &schema.clone().with_metadata(HashMap::from([(TABLE_KEY.to_owned(), table.to_string())])),
    )
}

/// Stores the part durably, and returns its ID.
pub fn publish(folder: &Path, written: FileWriter) -> Result<String> {
    let (id, file) = (disk::random_name() + &disk::random_name(), written.finish()?);
    file.move_to(folder.join(&id))?;
    file.keep();
    Ok(id)
}

impl StagedPart {
    pub fn find(folder: &Path, id: &str) -> Result<Option<Self>> {
        let path = folder.join(id);
        if id.len() != 32
            || !id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
            || !path.try_exists().map_err(at(&path))?
        {
            return Ok(None);
        }
        let (schema, _) = files::read(&path)?;
        let table = schema
            .metadata()
            .get(TABLE_KEY)
            .ok_or_else(|| error!(Internal, "the part {id} is damaged"))?
            .parse()?;
        Ok(Some(Self { table, schema, path }))
    }

    pub fn read(&self) -> Result<Batches> {
        Ok(files::read(&self.path)?.1)
    }

    pub fn remove(&self) -> Result<()> {
        match fs::remove_file(&self.path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(at(&self.path)(cause)),
            _ => Ok(()),
        }
    }
}

/// Removes the parts that nobody committed in time.
pub fn expire(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder).map_err(at(folder))? {
        let entry = entry?;
        if entry
            .metadata()
            .and_then(|found| found.modified())
            .is_ok_and(|made| made.elapsed().is_ok_and(|age| age > LIFE))
        {
            super::janitor::remove(entry.path(), false);
        }
    }
    Ok(())
}
