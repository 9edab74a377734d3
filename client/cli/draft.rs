//! A file that appears whole or not at all: it is written beside its place, and then renamed.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::TempPath;
use tokio::task::spawn_blocking;

/// Dropping it removes what was written.
pub struct Draft {
    /// The temporary file and its place. A device or a named pipe is written directly.
    rename: Option<(TempPath, PathBuf)>,
}

impl Draft {
    pub async fn begin(path: &Path) -> Result<(Self, File)> {
        let place = path.to_owned();
        spawn_blocking(move || Self::open(&place)).await?.with_context(|| cannot_write(path))
    }

    fn open(path: &Path) -> io::Result<(Self, File)> {
        let old = fs::metadata(path).ok();
        let place = match &old {
            Some(old) if !old.is_file() => return Ok((Self { rename: None }, File::create(path)?)),
            // A link keeps pointing at the file.
            Some(_) => fs::canonicalize(path)?,
            None => std::path::absolute(path)?,
        };
        // `create_new` gives the usual permissions, where tempfile's own are private.
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".tabledock-")
            .make_in(folder_of(&place), |path| File::create_new(path))?
            .into_parts();
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        Ok((Self { rename: Some((temporary, place)) }, file))
    }

    /// Puts the written `file` in its place. It is on disk when this returns.
    pub async fn keep(self, file: File) -> Result<()> {
        let Some((temporary, place)) = self.rename else { return Ok(()) };
        let failure = cannot_write(&place);
        let keep = move || -> io::Result<()> {
            file.sync_all()?;
            temporary.persist(&place)?;
            if cfg!(unix) {
                File::open(folder_of(&place))?.sync_all()?;
            }
            Ok(())
        };
        spawn_blocking(keep).await?.context(failure)
    }
}

/// Makes `text` and a line end the whole content of `path`.
pub async fn write_line(path: &Path, text: String) -> Result<()> {
    let (draft, mut file) = Draft::begin(path).await?;
    let written = spawn_blocking(move || writeln!(file, "{text}").map(|()| file)).await?;
    draft.keep(written.with_context(|| cannot_write(path))?).await
}

fn folder_of(absolute: &Path) -> &Path {
    absolute.parent().unwrap_or(absolute)
}

fn cannot_write(path: &Path) -> String {
    format!("can't write {}", path.display())
}
