//! Commits that bring no rows: making, altering and dropping a table. And its notes.

use tabledock::{
    Error, ErrorKind, Result, bail,
    protocol::{
        AlterResultset, CreateResultset, Description, DropTable, Kind, Level, Receipt, SetNotes,
    },
};

use super::{Caller, Engine, commit::Job, describe::description};
use crate::rules::{alter, fit::Fit, request::Terms};

/// The `mode` of these commits' events.
const ALTER: &str = "alter";
pub const DROP: &str = "drop";

const MAX_NOTES_BYTES: usize = 64 << 10;

fn terms(origin: &Option<String>, dry_run: Option<bool>) -> Terms {
    Terms { origin: origin.clone(), dry_run: dry_run.unwrap_or(false), ..Terms::default() }
}

impl Engine {
    pub fn create_resultset(&self, caller: &Caller, request: CreateResultset) -> Result<Receipt> {
        caller.require(Level::Write, request.resultset.collection())?;
        let name = request.resultset.clone();
        let job = Job::new(ALTER, 0, terms(&request.origin, request.dry_run), move |draft| {
            if draft.before.is_some() {
                bail!(AlreadyExists, "it exists already: change it with alter_resultset");
            }
            draft.rewrite(&alter::create(&request)?, Box::new(std::iter::empty()))
        });
        self.commit(&name, job)
    }

    pub fn alter_resultset(&self, caller: &Caller, request: AlterResultset) -> Result<Receipt> {
        caller.require(Level::Admin, request.resultset.collection())?;
        let name = request.resultset.clone();
        let terms =
            Terms { if_version: request.if_version, ..terms(&request.origin, request.dry_run) };
        let job = Job::new(ALTER, 0, terms, move |draft| {
            let stored = draft.require(Kind::Resultset)?;
            let altered = alter::alter(&stored, &request)?;
            if altered.table == stored {
                // Readers tell an alter by its columns, so they would miss this one.
                if altered.sources.iter().enumerate().any(|(at, source)| *source != Some(at)) {
                    bail!(
                        Invalid,
                        "this alter ends with the same columns, holding other values: do it as two alters"
                    );
                }
                return Ok(());
            }
            let rows = draft.view()?.scan(&stored.all_columns());
            let rows = Fit::new(&altered.table, |at| altered.sources[at]).apply_all(rows);
            // The rows at fault are the stored ones, not the request's.
            draft.rewrite(&altered.table, rows).map_err(|error| match error.kind {
                ErrorKind::Invalid => Error::new(ErrorKind::Mismatch, error),
                _ => error,
            })
        });
        self.commit(&name, job)
    }

    pub fn drop_table(&self, caller: &Caller, request: DropTable) -> Result<Receipt> {
        caller.require(Level::Admin, request.table.collection())?;
        self.commit(
            &request.table,
            Job::new(DROP, 0, terms(&request.origin, request.dry_run), |draft| draft.drop_table()),
        )
    }

    /// Notes are not data: they make no version and no event.
    pub fn set_notes(&self, caller: &Caller, request: SetNotes) -> Result<Description> {
        caller.require(Level::Write, request.table.collection())?;
        if request.notes.len() > MAX_NOTES_BYTES {
            bail!(
                Exhausted,
                "{}: notes are over the limit of {MAX_NOTES_BYTES} bytes",
                request.table
            );
        }
        let (table, _) = self.existing(&request.table)?;
        self.upkeep.note_use(&table, false);
        let mut locked = table.lock(self)?;
        let mut contents =
            locked.state.contents.clone().ok_or_else(|| self.not_found(&request.table))?;
        contents.notes = request.notes.into();
        locked.journal()?.1.set_manifest(&contents.manifest()?)?;
        locked.install_contents(contents);
        description(&locked.state).ok_or_else(|| self.not_found(&request.table))
    }
}
