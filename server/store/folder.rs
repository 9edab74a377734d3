//! The data folder as a whole: its format, its lock and its layout.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use tabledock::{Result, bail};

use super::disk::{self, at};

/// Raised whenever an older daemon could misread what a newer one wrote.
const FORMAT: u32 = 1;
const FORMAT_FILE: &str = "FORMAT";
const LOCK_FILE: &str = "LOCK";
const TEMPORARY: &str = "tmp";

/// Holds the folder's lock for as long as it lives.
pub struct Folder {
    root: PathBuf,
    _lock: File,
}

impl Folder {
    /// Makes the folder, private to its owner, if it is new.
    pub fn open(path: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(at(path))?;
        let root = path.canonicalize().map_err(at(path))?;
        let is_new = check_format(&root)?;
        let lock = File::create(root.join(LOCK_FILE)).map_err(at(&root))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!(Unavailable, "another daemon is using {}", root.display())
            }
            Err(TryLockError::Error(cause)) => return Err(at(&root)(cause)),
        }
        let folder = Self { root, _lock: lock };
        if is_new {
            let mut format = disk::Writer::create(&folder.root).map_err(at(&folder.root))?;
            writeln!(format, "{FORMAT}")?;
            format.finish()?.publish(folder.root.join(FORMAT_FILE))?;
            disk::sync_parent(&folder.root)?;
        }
        match fs::remove_dir_all(folder.temporary()) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                return Err(at(&folder.temporary())(cause));
            }
            _ => {}
        }
        [folder.temporary(), folder.tables(), folder.files()]
            .iter()
            .try_for_each(|path| disk::make_folder(path))?;
        Ok(folder)
    }

    pub fn catalog(&self) -> PathBuf {
        self.root.join("catalog.sqlite")
    }

    pub fn tables(&self) -> PathBuf {
        self.root.join("tables")
    }

    pub fn files(&self) -> PathBuf {
        self.root.join("files")
    }

    /// Emptied at each start.
    pub fn temporary(&self) -> PathBuf {
        self.root.join(TEMPORARY)
    }
}

/// Says whether the folder is new.
fn check_format(root: &Path) -> Result<bool> {
    let path = root.join(FORMAT_FILE);
    match fs::read_to_string(&path) {
        Ok(text) if text.trim().parse() == Ok(FORMAT) => Ok(false),
        Ok(text) => bail!(
            Mismatch,
            "{} has data format {}, and this daemon reads format {FORMAT}: use a newer tabledock-server",
            root.display(),
            text.trim()
        ),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            // We empty `tmp` and make others, so they must not be someone else's.
            if let Some(taken) =
                [TEMPORARY, "tables", "files"].iter().find(|name| root.join(name).exists())
            {
                bail!(
                    Mismatch,
                    "{} holds {taken:?} but is not a Tabledock data folder: choose an empty one",
                    root.display()
                );
            }
            Ok(true)
        }
        Err(cause) => Err(at(&path)(cause)),
    }
}
