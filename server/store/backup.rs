//! Copies of a running daemon's files, as a data folder of their own.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use rusqlite::{
    Connection,
    backup::{Backup, StepResult},
};
use tabledock::{Result, bail};

use super::{
    contents::Contents,
    disk::{self, at},
    journal,
    payload::KEYS_EXTENSION,
    sqlite,
};

/// Makes the private folder `to`, and removes it again if `fill` fails.
pub fn fill_folder<T>(
    to: &Path,
    data_folder: &Path,
    fill: impl FnOnce() -> Result<T>,
) -> Result<T> {
    make_private_folder(to, data_folder)?;
    fill().inspect_err(|_| _ = fs::remove_dir_all(to))
}

fn make_private_folder(to: &Path, data_folder: &Path) -> Result<()> {
    let parent =
        to.parent().filter(|_| to.is_absolute()).and_then(|parent| parent.canonicalize().ok());
    match parent {
        None => bail!(
            Invalid,
            "{} must be an absolute path, in a folder that exists on the daemon's machine",
            to.display()
        ),
        Some(parent) if parent.starts_with(data_folder) => {
            bail!(Invalid, "a backup can't be inside the data folder")
        }
        Some(_) => {}
    }
    match DirBuilder::new().mode(0o700).create(to) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
            bail!(AlreadyExists, "{} exists: a backup needs a new folder", to.display())
        }
        made => made.map_err(at(to)).and_then(|()| disk::sync_parent(to)),
    }
}

/// A connection that goes on seeing the journal as it is now.
pub fn hold_journal(folder: &Path) -> Result<Connection> {
    let journal = sqlite::open(&folder.join(journal::FILE_NAME), false)?;
    journal.execute_batch("BEGIN; SELECT * FROM head")?;
    Ok(journal)
}

/// `contents` are those that `journal` sees.
pub fn copy_table(
    folder: &Path,
    journal: &Connection,
    contents: Option<&Contents>,
    to: &Path,
) -> Result<()> {
    let has_extension = |path: &Path, wanted| path.extension().is_some_and(|found| found == wanted);
    copy_database(journal, &to.join(journal::FILE_NAME))?;
    for file in contents.into_iter().flat_map(Contents::files) {
        match has_extension(&file.path(), "sqlite") {
            true => copy_database(&sqlite::open(&file.path(), false)?, &to.join(file.name()))?,
            false => copy_file(file.open()?, &to.join(file.name()))?,
        }
    }
    copy_tree(folder, to, &|path| has_extension(path, KEYS_EXTENSION)).map(drop)
}

/// Whatever is left of a table that can't be opened.
pub fn copy_remains(folder: &Path, to: &Path) -> Result<()> {
    if folder.exists() { copy_tree(folder, to, &|_| true).map(drop) } else { Ok(()) }
}

/// What `source` sees, which within a read transaction is one version.
pub fn copy_database(source: &Connection, to: &Path) -> Result<()> {
    // Not in WAL mode, in which it couldn't take the size of the source's pages.
    let mut copy = Connection::open(to)?;
    if Backup::new(source, &mut copy)?.step(-1)? != StepResult::Done {
        bail!(Internal, "{}: the database was busy", to.display());
    }
    copy.close().map_err(|(_, cause)| cause)?;
    disk::sync(to)
}

fn copy_file(mut source: File, to: &Path) -> Result<()> {
    File::create_new(to)
        .and_then(|mut copy| io::copy(&mut source, &mut copy).and_then(|_| copy.sync_all()))
        .map_err(at(to))
}

/// Copies the plain files that are `wanted`, in and below `from`, and counts them. Each is whole,
/// since none is ever written in place.
pub fn copy_tree(from: &Path, to: &Path, wanted: &impl Fn(&Path) -> bool) -> Result<u64> {
    disk::make_folder(to)?;
    let mut copied = 0;
    for entry in fs::read_dir(from).map_err(at(from))? {
        let entry = entry?;
        let (kind, path, target) = (entry.file_type()?, entry.path(), to.join(entry.file_name()));
        if kind.is_dir() {
            copied += copy_tree(&path, &target, wanted)?;
        } else if kind.is_file() && wanted(&path) {
            match File::open(&path) {
                Err(gone) if gone.kind() == io::ErrorKind::NotFound => continue,
                opened => copy_file(opened.map_err(at(&path))?, &target)?,
            }
            copied += 1;
        }
    }
    disk::sync(to).map(|()| copied)
}
