//! The data folder as a whole: its format, its lock and its layout.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io,
    ops::Deref,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tabledock::{Result, bail};

use super::{
    disk::{self, at},
    reserve,
};

/// Raised whenever an older daemon could misread what a newer one wrote.
const FORMAT: u32 = 1;
const PRIVATE: u32 = 0o700;

/// Where things are in a data folder.
pub struct Layout(pub PathBuf);

impl Layout {
    pub fn catalog(&self) -> PathBuf {
        self.0.join("catalog.sqlite")
    }

    pub fn tables(&self) -> PathBuf {
        self.0.join("tables")
    }

    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    pub fn staged(&self) -> PathBuf {
        self.0.join("staged")
    }

    pub fn credentials(&self) -> PathBuf {
        self.0.join("tls")
    }

    /// Emptied at each start.
    pub fn temporary(&self) -> PathBuf {
        self.0.join("tmp")
    }

    fn format(&self) -> PathBuf {
        self.0.join("FORMAT")
    }

    fn subfolders(&self) -> [PathBuf; 5] {
        [self.temporary(), self.tables(), self.files(), self.staged(), self.credentials()]
    }

    pub fn write_format(&self) -> Result<()> {
        let path = self.format();
        fs::write(&path, format!("{FORMAT}\n")).map_err(at(&path))?;
        disk::sync(&path).and_then(|()| disk::sync(&self.0))
    }

    /// Says whether the folder is new.
    fn check_format(&self) -> Result<bool> {
        let root = self.0.display();
        let text = match fs::read_to_string(self.format()) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => String::new(),
            read => read.map_err(at(&self.format()))?,
        };
        match (text.trim(), self.subfolders().iter().find(|path| path.exists())) {
            ("", None) => Ok(true),
            // We would empty and fill these, so they must not be someone else's.
            ("", Some(taken)) => bail!(
                Mismatch,
                "{root} is not a Tabledock data folder, and has {} already: choose an empty folder",
                taken.display()
            ),
            (found, _) if found.parse() == Ok(FORMAT) => Ok(false),
            (found, _) => bail!(
                Mismatch,
                "{root} has data format {found}, and this daemon reads format {FORMAT}: use a newer tabledock-server"
            ),
        }
    }
}

/// A data folder in use. It is locked for as long as this lives.
pub struct Folder {
    layout: Layout,
    _lock: File,
}

impl Deref for Folder {
    type Target = Layout;

    fn deref(&self) -> &Layout {
        &self.layout
    }
}

impl Folder {
    /// Makes the folder, private to its owner, if it is new.
    pub fn open(path: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(PRIVATE).create(path).map_err(at(path))?;
        let layout = Layout(path.canonicalize().map_err(at(path))?);
        let (root, is_new) = (&layout.0, layout.check_format()?);
        let lock = File::create(root.join("LOCK")).map_err(at(root))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!(Unavailable, "another daemon is using {}", root.display())
            }
            Err(TryLockError::Error(cause)) => return Err(at(root)(cause)),
        }
        // Until there is a catalog, an earlier start may have failed before it synced these.
        if is_new || !layout.catalog().exists() {
            fs::set_permissions(root, Permissions::from_mode(PRIVATE)).map_err(at(root))?;
            disk::sync_parent(root)?;
            layout.write_format()?;
        }
        match fs::remove_dir_all(layout.temporary()) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                return Err(at(&layout.temporary())(cause));
            }
            _ => {}
        }
        layout.subfolders().iter().try_for_each(|path| disk::make_folder(path))?;
        reserve::set_up(root.join("RESERVE"), layout.temporary());
        Ok(Self { layout, _lock: lock })
    }
}
