//! Write-once Arrow IPC files, under `files/`.

use std::{
    fs::{self, File},
    io::{self, BufReader},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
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
    /// The folders on the way, outermost first.
    folders: Vec<PathBuf>,
    pub has_folder: bool,
    pub exists: bool,
}

impl Location {
    pub fn find(root: &Path, name: &FileName) -> Result<Self> {
        let mut location =
            Self { path: root.to_owned(), folders: Vec::new(), has_folder: true, exists: false };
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
                Err(_) => location.has_folder = false,
            }
            location.folders.extend((!is_last).then(|| location.path.clone()));
        }
        Ok(location)
    }

    /// Puts `file` here, whole and durably. Says whether it did: without `overwrite`, another writer
    /// may have come first.
    pub fn publish(&self, file: Arc<DataFile>, overwrite: bool) -> Result<bool> {
        self.folders.iter().try_for_each(|folder| disk::make_folder(folder))?;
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
        read(&self.path)
    }
}

pub fn read(path: &Path) -> Result<(SchemaRef, Batches)> {
    let reader = FileReader::try_new(BufReader::new(File::open(path).map_err(at(path))?), None)
        .map_err(|cause| error!(Mismatch, "it is not an Arrow IPC file: {cause}"))?;
    Ok((reader.schema(), Box::new(reader.map(|batch| Ok(batch?)))))
}

pub struct Listed {
    /// Under `files/`.
    pub path: String,
    pub bytes: u64,
    pub modified: SystemTime,
}

/// Up to `limit` of the files under `root` whose path is `wanted`. Links are not followed.
pub fn list(root: &Path, wanted: impl Fn(&str) -> bool, limit: usize) -> Result<Vec<Listed>> {
    let (mut found, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        // Other programs take these files away at any time, so what can't be read is passed over.
        for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
            let (Ok(name), Ok(about)) = (entry.file_name().into_string(), entry.metadata()) else {
                continue;
            };
            let path = format!("{folder}{name}");
            if about.is_dir() {
                folders.push(path + "/");
            } else if about.is_file() && wanted(&path) {
                found.push(Listed { path, bytes: about.len(), modified: about.modified()? });
                if found.len() == limit {
                    return Ok(found);
                }
            }
        }
    }
    Ok(found)
}
