//! `backup`: each table at one version, while commits go on.

use std::{path::Path, sync::Arc};

use tabledock::{
    Result,
    protocol::{Backup, BackupReport, EVERYTHING, Level},
};

use super::{Caller, Engine, table::Table};
use crate::store::{backup, disk, folder::Layout, journal::Journal};

impl Engine {
    pub fn backup(&self, caller: &Caller, request: Backup) -> Result<BackupReport> {
        caller.require(Level::Admin, EVERYTHING)?;
        backup::fill_folder(Path::new(&request.to), &self.folder.0, || self.copy_all(&request.to))
    }

    fn copy_all(&self, path: &str) -> Result<BackupReport> {
        let to = Layout(path.into());
        // The copy's list of tables decides, since more may be made meanwhile.
        let names = self.catalog.copy_to(&to.catalog())?;
        disk::make_folder(&to.tables())?;
        let (mut tables, mut damaged) = (0, Vec::new());
        for (name, folder) in names {
            let (table, to) = (self.table(&name), to.tables().join(folder));
            let copied = match (table.state(self), table.folder()) {
                (Err(_), Some(folder)) => {
                    damaged.push(name.clone());
                    backup::copy_remains(folder, &to).map(|()| false)
                }
                _ => self.copy_table(&table, &to),
            };
            tables += u64::from(copied.map_err(|error| error.within(&name))?);
        }
        let files = backup::copy_tree(&self.folder.files(), &to.files(), &|_| true)?;
        backup::copy_tree(&self.folder.credentials(), &to.credentials(), &|_| true)?;
        // Last, so that no daemon takes half a backup for a whole one.
        to.write_format().map(|()| BackupReport { to: path.to_owned(), tables, files, damaged })
    }

    /// Says whether the table exists at present. A dropped one still has its versions to keep.
    fn copy_table(&self, table: &Arc<Table>, to: &Path) -> Result<bool> {
        let _files_stand_still = table.applying.lock();
        let locked = table.lock(self)?;
        let state = locked.state.clone();
        disk::make_folder(to)?;
        let Some(folder) = table.folder() else { return Journal::create(to).map(|_| false) };
        let journal = backup::hold_journal(folder)?;
        drop(locked);
        backup::copy_table(folder, &journal, state.contents.as_ref(), to)?;
        Ok(state.contents.is_some())
    }
}
