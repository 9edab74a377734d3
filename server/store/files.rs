//! Write-once Arrow IPC files, under `files/`.

use std::{
    fs::{self, File},
    io::{self, BufReader},
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow::{
    array::RecordBatch,
    datatypes::{Schema, SchemaRef},
    ipc::{reader::FileReader, writer},
};
use tabledock::{Result, bail, error};

use super::disk::{self, DataFile, at};
use crate::rules::{Batches, file_name::FileName};

pub struct FileWriter(writer::FileWriter<disk::Writer>);

impl FileWriter {
    pub fn new(temporary: &Path, schema: &Schema) -> Result<Self> {
        Ok(Self(writer::FileWriter::try_new(disk::Writer::create(temporary)?, schema)?))
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.0.write(batch)?)
    }

    pub fn finish(self) -> Result<Arc<DataFile>> {
        self.0.into_inner()?.finish()
    }
}

/// A path under `files/` with no link on the way to it.
pub struct Location {
    pub path: PathBuf,
    /// The folders on the way that aren't there, outermost first.
    missing: Vec<PathBuf>,
    pub exists: bool,
}

impl Location {
    pub fn find(root: &Path, name: &FileName) -> Result<Self> {
        let mut location = Self { path: root.to_owned(), missing: Vec::new(), exists: false };
        let mut parts = name.path.split('/').peekable();
        while let Some(part) = parts.next() {
            location.path.push(part);
            let is_last = parts.peek().is_none();
            match fs::symlink_metadata(&location.path) {
                Ok(found) if found.is_symlink() => {
                    bail!(Invalid, "{part:?} is a link, which could lead out of files/")
                }
                Ok(found) if is_last && found.is_file() => location.exists = true,
                Ok(found) if !is_last && found.is_dir() => {}
                Ok(_) => bail!(
                    Mismatch,
                    "{part:?} is there already, and is not a {}",
                    if is_last { "file" } else { "folder" }
                ),
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    return Err(at(&location.path)(cause));
                }
                Err(_) if is_last => {}
                Err(_) => location.missing.push(location.path.clone()),
            }
        }
        Ok(location)
    }

    pub fn has_folder(&self) -> bool {
        self.missing.is_empty()
    }

    /// Puts `file` here, whole and durably. Says whether it did: without `overwrite`, another writer
    /// may have come first.
    pub fn publish(&self, file: Arc<DataFile>, overwrite: bool) -> Result<bool> {
        self.missing.iter().try_for_each(|folder| disk::make_folder(folder))?;
        if overwrite {
            return file.publish(self.path.clone()).map(|_| true);
        }
        // Unlike a rename, a link fails if the name is taken.
        match fs::hard_link(file.path(), &self.path) {
            Ok(()) => disk::sync_parent(&self.path).map(|()| true),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            Err(cause) => Err(at(&self.path)(cause)),
        }
    }

    pub fn read(&self) -> Result<(SchemaRef, Batches)> {
        if !self.exists {
            bail!(NotFound, "there is no such file");
        }
        let reader = FileReader::try_new(
            BufReader::new(File::open(&self.path).map_err(at(&self.path))?),
            None,
        )
        .map_err(|cause| error!(Mismatch, "it is not an Arrow IPC file: {cause}"))?;
        Ok((reader.schema(), Box::new(reader.map(|batch| Ok(batch?)))))
    }
}
