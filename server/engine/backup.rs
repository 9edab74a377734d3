//! `backup`: each table at one version, while commits go on.

use std::{path::Path, sync::Arc};

use tabledock::{
    Result,
    protocol::{Backup, BackupReport, EVERYTHING, Level},
};

use super::{Caller, Engine, table::Table};
use crate::store::{
    backup::{self, copy_database, copy_file, copy_tree},
    contents::Contents,
    disk,
    folder::Layout,
    journal::{self, Journal},
    payload::KEYS_EXTENSION,
    sqlite,
};

impl Engine {
    pub fn backup(&self, caller: &Caller, request: Backup) -> Result<BackupReport> {
        caller.require(Level::Admin, EVERYTHING)?;
        let to = Layout(request.to.clone().into());
        backup::start(&to.0, &self.folder.0)?;
        let copied = self.copy_all(&to);
        if copied.is_err() {
            let _ = std::fs::remove_dir_all(&to.0);
        }
        copied.map(|(tables, files)| BackupReport { to: request.to, tables, files })
    }

    fn copy_all(&self, to: &Layout) -> Result<(u64, u64)> {
        // The copy's list of tables decides, since more may be made meanwhile.
        let names = self.catalog.copy_to(&to.catalog())?;
        disk::make_folder(&to.tables())?;
        let mut tables = 0;
        for (name, folder) in names {
            let exists = self
                .copy_table(&self.table(&name), &to.tables().join(folder))
                .map_err(|error| error.within(&name))?;
            tables += u64::from(exists);
        }
        let files = copy_tree(&self.folder.files(), &to.files(), &|_| true)?;
        copy_tree(&self.folder.credentials(), &to.credentials(), &|_| true)?;
        // Last, so that no daemon takes half a backup for a whole one.
        to.write_format().map(|()| (tables, files))
    }

    /// Says whether the table exists at present. A dropped one still has its versions to keep.
    fn copy_table(&self, table: &Arc<Table>, to: &Path) -> Result<bool> {
        let _files_stand_still = table.applying.lock();
        let locked = table.lock(self)?;
        let state = locked.state.clone();
        disk::make_folder(to)?;
        let Some(folder) = table.folder() else { return Journal::create(to).map(|_| false) };
        let journal = sqlite::open(&folder.join(journal::FILE_NAME), false)?;
        journal.execute_batch("BEGIN; SELECT * FROM head")?;
        drop(locked);

        copy_database(&journal, &to.join(journal::FILE_NAME))?;
        for file in state.contents.iter().flat_map(Contents::files) {
            match file.path().extension().is_some_and(|extension| extension == "sqlite") {
                true => copy_database(&sqlite::open(&file.path(), false)?, &to.join(file.name()))?,
                false => copy_file(file.open()?, &to.join(file.name()))?,
            }
        }
        copy_tree(folder, to, &|path| {
            path.extension().is_some_and(|extension| extension == KEYS_EXTENSION)
        })?;
        Ok(state.contents.is_some())
    }
}
