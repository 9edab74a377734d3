//! Tables by name, the path of a save, reads, events and background work.
//!
//! Everything here blocks, except for waiting on events. The doors in `api` call it from blocking
//! threads, so a commit runs to its end whatever becomes of its caller.

mod access;
mod apply;
mod backup;
mod browse;
mod changes;
mod commit;
mod dataset;
mod describe;
mod design;
mod draft;
mod entry;
mod feed;
mod file;
mod metrics;
mod pins;
mod read;
mod resultset;
mod scripts;
mod session;
mod staging;
mod subscription;
mod table;
mod upkeep;
mod upload;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

pub use access::Caller;
use parking_lot::RwLock;
pub use read::{Read, Reading};
pub use session::Session;
pub use subscription::Subscription;
use tabledock::{
    Error, ErrorKind, Result, error, hint,
    protocol::{Format, Mode, SaveRequest, TableName},
};

use self::{
    access::Tokens, feed::Feed, metrics::Metrics, pins::Pins, table::Table, upkeep::Upkeep,
};
use crate::{
    rules::{marketing, request::Save},
    store::{
        catalog::Catalog,
        certificate::{self, Certificate},
        folder::Folder,
        janitor,
        recovery::{self, State},
        scratch::Scratch,
    },
};

pub struct Settings {
    pub data_dir: PathBuf,
    /// Half is for copies of tables, and half for rows in flight.
    pub memory: usize,
    pub retention: Duration,
    pub journal_bytes: u64,
    pub apply_delay: Duration,
    pub sql_timeout: Duration,
    pub needs_tokens: bool,
    pub limits: Limits,
}

/// What the doors hold their callers to.
#[derive(Clone, Copy)]
pub struct Limits {
    pub message_bytes: usize,
    pub streams: usize,
    pub idle: Duration,
}

pub struct Engine {
    settings: Settings,
    folder: Folder,
    catalog: Catalog,
    scratch: Arc<Scratch>,
    /// By folded name. It also has dropped tables, and names that are being saved to for the first time.
    tables: RwLock<BTreeMap<String, Arc<Table>>>,
    open_journals: Arc<AtomicUsize>,
    feed: Feed,
    upkeep: Upkeep,
    tokens: Tokens,
    pins: Pins,
    metrics: Metrics,
    /// Each commit holds it for reading.
    stopping: RwLock<bool>,
}

impl Engine {
    /// Tables recover when they are first used, or when the background work reaches them.
    pub fn open(settings: Settings) -> Result<Arc<Self>> {
        let folder = Folder::open(&settings.data_dir)?;
        crate::sql::configure(&folder.temporary())?;
        let (catalog, start) = Catalog::open(&folder.catalog())?;
        let tables = catalog.tables()?;
        recovery::remove_unborn(
            &folder.tables(),
            &tables.iter().map(|(_, home)| home.as_str()).collect(),
        )?;
        let tables = tables.into_iter();
        let tables = tables
            .map(|(name, home)| (name.folded(), Table::stored(name, folder.tables().join(home))));
        let engine = Arc::new(Self {
            tables: RwLock::new(tables.collect()),
            scratch: Scratch::new(folder.temporary(), settings.memory / 2),
            feed: Feed::new(start.identity, start.number),
            open_journals: Arc::default(),
            upkeep: Upkeep::default(),
            tokens: Tokens::load(&catalog)?,
            pins: Pins::default(),
            metrics: Metrics::default(),
            stopping: false.into(),
            settings,
            folder,
            catalog,
        });
        if !start.seeded {
            engine.seed()?;
        }
        upkeep::start(&engine);
        Ok(engine)
    }

    pub fn limits(&self) -> Limits {
        self.settings.limits
    }

    pub fn needs_tokens(&self) -> bool {
        self.settings.needs_tokens
    }

    /// For a door's temporary files.
    pub fn scratch_folder(&self) -> &Path {
        self.scratch.folder()
    }

    pub fn certificate(
        &self,
        usual_names: Vec<String>,
        required_names: &[String],
    ) -> Result<Certificate> {
        certificate::find_or_make(&self.folder, usual_names, required_names)
    }

    /// Waits for the commits that are under way, and refuses later ones.
    pub fn finish_commits(&self) {
        *self.stopping.write() = true;
    }

    fn seed(self: &Arc<Self>) -> Result<()> {
        let rows = marketing::rows()?;
        let request = SaveRequest {
            format: Some(Format::Csv),
            rows: Some(rows.num_rows() as u64),
            ..SaveRequest::dataset(marketing::NAME.parse()?, Mode::Create)
        };
        let mut session = Session::new(self, &Caller::OWNER, Save::new(request)?)?;
        session.begin(&rows.schema())?;
        session.push(&rows)?;
        match session.end() {
            Err(error) if error.kind != ErrorKind::AlreadyExists => Err(error),
            _ => self.catalog.mark_seeded(),
        }
    }

    /// The table of this name, which need not exist yet.
    fn table(&self, name: &TableName) -> Arc<Table> {
        self.find(name).unwrap_or_else(|| {
            self.tables
                .write()
                .entry(name.folded())
                .or_insert_with(|| Table::unborn(name.clone()))
                .clone()
        })
    }

    fn find(&self, name: &TableName) -> Option<Arc<Table>> {
        self.tables.read().get(&name.folded()).cloned()
    }

    /// In order of name.
    fn tables_where(&self, wanted: impl Fn(&TableName) -> bool) -> Vec<Arc<Table>> {
        self.tables.read().values().filter(|table| wanted(&table.name)).cloned().collect()
    }

    /// A table that exists, and its present state.
    fn existing(&self, name: &TableName) -> Result<(Arc<Table>, Arc<State>)> {
        let table = self.find(name).ok_or_else(|| self.not_found(name))?;
        let state = table.state(self)?;
        if state.contents.is_none() { Err(self.not_found(name)) } else { Ok((table, state)) }
    }

    fn not_found(&self, name: &TableName) -> Error {
        // A token may not be allowed to know of other collections.
        let others = self.tables_where(|other| {
            other != name && (!self.needs_tokens() || other.is_in(name.collection()))
        });
        let others = || others.iter().filter(|table| table.may_exist()).map(|table| &table.name);
        let near = match others().find(|other| other.name().eq_ignore_ascii_case(name.name())) {
            Some(elsewhere) => format!("; did you mean {:?}?", elsewhere.to_string()),
            None => hint::near(&name.to_string(), others().map(TableName::to_string)),
        };
        error!(NotFound, "there is no table {name}{near}")
    }
}

/// Names the table or file that an error is about, and acts on trouble with the disk.
fn failed(what: &impl ToString, error: Error) -> Error {
    let what = what.to_string();
    match error.kind {
        ErrorKind::DiskFull => janitor::hurry(),
        ErrorKind::Internal => tracing::error!(table = what, %error, "a save failed"),
        _ => {}
    }
    if error.message.contains(&what) { error } else { error.within(what) }
}
