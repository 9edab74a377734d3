//! One table: its present state, and the lock under which that changes.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::{Mutex, MutexGuard, RwLock};
use tabledock::{Result, protocol::TableName};

use super::{Engine, commit::Queue, upkeep::Activity};
use crate::store::{
    contents::Contents,
    disk,
    journal::Journal,
    recovery::{self, State, recover},
};

/// Each takes three file descriptors. Past this many, a journal is closed after each use.
const MAX_OPEN_JOURNALS: usize = 64;

pub struct Table {
    pub name: TableName,
    /// Set at the first commit.
    folder: OnceLock<PathBuf>,
    /// `None` until recovered. Readers take it without waiting for any commit.
    state: RwLock<Option<Arc<State>>>,
    /// The table's lock.
    journal: Mutex<Option<OpenJournal>>,
    pub queue: Queue,
    /// Held by the apply step, and whatever else needs the data files to stand still.
    pub applying: Mutex<()>,
    pub activity: Mutex<Activity>,
}

struct OpenJournal(Journal, Arc<AtomicUsize>);

impl Drop for OpenJournal {
    fn drop(&mut self) {
        self.1.fetch_sub(1, Relaxed);
    }
}

impl Table {
    pub fn stored(name: TableName, folder: PathBuf) -> Arc<Self> {
        Self::new(name, folder.into(), None)
    }

    /// Nothing of it is on disk until it has a commit.
    pub fn unborn(name: TableName) -> Arc<Self> {
        Self::new(name, OnceLock::new(), Some(Arc::default()))
    }

    fn new(name: TableName, folder: OnceLock<PathBuf>, state: Option<Arc<State>>) -> Arc<Self> {
        Arc::new(Self {
            name,
            folder,
            state: state.into(),
            journal: Mutex::default(),
            queue: Queue::default(),
            applying: Mutex::default(),
            activity: Mutex::default(),
        })
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.get().map(PathBuf::as_path)
    }

    /// The state, unless the table has yet to be recovered.
    pub fn loaded(&self) -> Option<Arc<State>> {
        self.state.read().clone()
    }

    pub fn may_exist(&self) -> bool {
        self.loaded().is_none_or(|state| state.contents.is_some())
    }

    pub fn state(self: &Arc<Self>, engine: &Engine) -> Result<Arc<State>> {
        self.loaded().map_or_else(|| Ok(self.lock(engine)?.state.clone()), Ok)
    }

    /// A connection of its own, which holds up no commit.
    pub fn read_journal(&self) -> Result<Option<Journal>> {
        self.folder().map(Journal::open).transpose().map_err(|error| error.within(&self.name))
    }

    pub fn lock<'a>(self: &'a Arc<Self>, engine: &'a Engine) -> Result<Locked<'a>> {
        self.locked(engine, self.journal.lock())
    }

    /// For a table that can't be recovered: its versions without its rows, which is enough to drop
    /// it. `None` if its journal doesn't give even that.
    pub fn lock_damaged<'a>(&'a self, engine: &'a Engine) -> Option<Locked<'a>> {
        let journal = self.journal.lock();
        let state =
            recovery::versions_only(self.folder().filter(|_| self.loaded().is_none())?).ok()??;
        Some(Locked { table: self, engine, journal, state: state.into() })
    }

    /// For background work that can as well be done later.
    pub fn try_lock<'a>(self: &'a Arc<Self>, engine: &'a Engine) -> Result<Option<Locked<'a>>> {
        self.journal.try_lock().map(|journal| self.locked(engine, journal)).transpose()
    }

    fn locked<'a>(
        self: &'a Arc<Self>,
        engine: &'a Engine,
        journal: MutexGuard<'a, Option<OpenJournal>>,
    ) -> Result<Locked<'a>> {
        let state = match (self.loaded(), self.folder()) {
            (None, Some(folder)) => {
                let recovered = recover(folder, &engine.scratch);
                let state = Arc::new(recovered.map_err(|error| {
                    error.within(format_args!("table {} can't be opened", self.name))
                })?);
                *self.state.write() = Some(state.clone());
                if state
                    .contents
                    .as_ref()
                    .is_some_and(|contents| contents.applied < state.version())
                {
                    engine.upkeep.note_backlog(self);
                }
                state
            }
            (state, _) => state.unwrap_or_default(),
        };
        Ok(Locked { table: self, engine, journal, state })
    }
}

/// The table's lock, held.
pub struct Locked<'a> {
    table: &'a Table,
    engine: &'a Engine,
    journal: MutexGuard<'a, Option<OpenJournal>>,
    pub state: Arc<State>,
}

impl Locked<'_> {
    /// The table's folder and journal, which are made if this is its first commit.
    pub fn journal(&mut self) -> Result<(&Path, &Journal)> {
        let Self { table, engine, .. } = *self;
        let counted = |journal| {
            engine.open_journals.fetch_add(1, Relaxed);
            OpenJournal(journal, engine.open_journals.clone())
        };
        let folder = match table.folder() {
            Some(folder) => folder,
            None => {
                // The catalog learns of it last, so every table that it names has a journal.
                let name = disk::random_name();
                let folder = engine.folder.tables().join(&name);
                disk::make_folder(&folder)?;
                let journal = Journal::create(&folder)?;
                engine.catalog.add_table(&table.name, &name)?;
                *self.journal = Some(counted(journal));
                table.folder.get_or_init(|| folder)
            }
        };
        let open = match &mut *self.journal {
            Some(open) => open,
            closed => closed.insert(counted(Journal::open_for_writing(folder)?)),
        };
        Ok((folder, &open.0))
    }

    pub fn close_journal(&mut self) {
        *self.journal = None;
    }

    /// Shows `next` to readers. The files that only the old state needed go when its readers do.
    pub fn install(&mut self, next: State) {
        let needed = next.contents.iter().flat_map(Contents::files).inspect(|file| file.keep());
        let needed: HashSet<_> = needed.map(Arc::as_ptr).collect();
        let held = self.state.contents.iter().flat_map(Contents::files);
        held.filter(|file| !needed.contains(&Arc::as_ptr(file))).for_each(|file| file.retire());
        let next = Arc::new(next);
        *self.table.state.write() = Some(next.clone());
        self.state = next;
    }

    /// Installs the same version, held in another way.
    pub fn install_contents(&mut self, contents: Contents) {
        self.install(State {
            first: self.state.first.clone(),
            last: self.state.last.clone(),
            contents: Some(contents),
        });
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        if self.engine.open_journals.load(Relaxed) > MAX_OPEN_JOURNALS {
            self.close_journal();
        }
    }
}
