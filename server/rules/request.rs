//! Checks a save request, and turns it into types that hold only what applies to its target.

use std::sync::Arc;

use indexmap::IndexMap;
use tabledock::{
    Result, bail, hint,
    protocol::{
        Compression, Format, MAX_NAME_BYTES, Mode, OnDuplicate, PreAction, SaveRequest, TableName,
    },
};

use super::{definition::RoleNames, file_name::FileName};

pub struct Save {
    pub target: Target,
    pub mode: Mode,
    pub vouch: Vouch,
    pub columns: Option<Vec<String>>,
    pub mapping: Option<IndexMap<String, String>>,
    pub allow_empty: bool,
    pub terms: Terms,
}

pub enum Target {
    Table(Arc<TableSave>),
    File(FileSave),
    /// A staged part for this table.
    Part(TableName),
}

pub struct TableSave {
    pub name: TableName,
    pub enforce_schema: bool,
    pub must_exist: bool,
    pub pre_actions: Vec<Script>,
    pub kind: SaveKind,
}

pub enum SaveKind {
    Dataset(DatasetSave),
    Resultset(ResultsetSave),
}

pub struct DatasetSave {
    pub format: Option<Format>,
    pub compression: Option<Compression>,
    pub content_length: bool,
}

pub struct ResultsetSave {
    pub roles: RoleNames,
    pub on_duplicate: Option<OnDuplicate>,
    pub only_changed: bool,
}

pub struct FileSave {
    pub name: FileName,
    pub create_parent_folders: bool,
    pub wait_for_first_row: bool,
    pub run: Option<String>,
}

/// How the writer says that its rows are complete.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vouch {
    Rows(u64),
    Messages,
    Close,
}

/// What any commit may be held to.
#[derive(Debug, Clone, Default)]
pub struct Terms {
    pub if_version: Option<u64>,
    pub idempotency_key: Option<String>,
    pub origin: Option<String>,
    pub dry_run: bool,
    /// The staged parts that it uses up, if that is where its rows are from.
    pub parts: Option<Vec<String>>,
}

impl Terms {
    pub fn check(&self) -> Result<()> {
        for (key, text) in [("idempotency_key", &self.idempotency_key), ("origin", &self.origin)] {
            if text.as_ref().is_some_and(|text| text.len() > MAX_NAME_BYTES) {
                bail!(Exhausted, "{key} is over the limit of {MAX_NAME_BYTES} bytes");
            }
        }
        if self.idempotency_key.as_deref() == Some("") {
            bail!(Invalid, "idempotency_key can't be empty");
        }
        Ok(())
    }
}

/// An enabled pre-action.
#[derive(Debug, Clone)]
pub struct Script {
    /// Its place in the request, from 1.
    pub number: usize,
    pub body: ScriptBody,
    pub ignore_error: bool,
}

#[derive(Debug, Clone)]
pub enum ScriptBody {
    Sql(String),
    Procedure(String),
}

pub fn scripts(actions: Option<Vec<PreAction>>) -> Result<Vec<Script>> {
    let mut scripts = Vec::new();
    for (action, number) in actions.into_iter().flatten().zip(1..) {
        let body = match (action.sql, action.procedure) {
            (Some(sql), None) => ScriptBody::Sql(sql),
            (None, Some(name)) => ScriptBody::Procedure(name),
            _ => bail!(Invalid, "pre-action {number} must have exactly one of sql and procedure"),
        };
        if action.enabled.unwrap_or(true) {
            scripts.push(Script {
                number,
                body,
                ignore_error: action.ignore_error.unwrap_or(false),
            });
        }
    }
    Ok(scripts)
}

/// Refuses the keys that are left in a request, once all that apply have been taken out of it.
pub fn refuse_leftovers(request: &impl serde::Serialize, target: &str) -> Result<()> {
    match serde_json::to_value(request) {
        Ok(serde_json::Value::Object(left)) if !left.is_empty() => {
            bail!(Invalid, "{} doesn't apply to {target}", hint::list(left.keys()))
        }
        _ => Ok(()),
    }
}

impl Save {
    pub fn new(mut request: SaveRequest) -> Result<Self> {
        use Mode::*;
        let r = &mut request;
        let staged = r.file.is_none() && r.stage.take().unwrap_or(false);
        let (what, modes, target): (_, &[Mode], _) =
            match (r.dataset.take(), r.resultset.take(), r.file.take()) {
                (Some(name), None, None) => {
                    let content_length = r.content_length.take().unwrap_or(false);
                    let save = DatasetSave {
                        format: r.format.take(),
                        compression: r.compression.take(),
                        content_length,
                    };
                    (
                        "a dataset",
                        &[Create, Append, Replace],
                        table(name, SaveKind::Dataset(save), r)?,
                    )
                }
                (None, Some(name), None) => {
                    let roles = RoleNames {
                        key: r.key.take(),
                        created: r.created.take(),
                        updated: r.updated.take(),
                    };
                    let only_changed = r.only_changed.take().unwrap_or(false);
                    let save =
                        ResultsetSave { roles, on_duplicate: r.on_duplicate.take(), only_changed };
                    let modes = &[Replace, Insert, Update, Upsert, Delete, Except, Sync];
                    ("a resultset", modes, table(name, SaveKind::Resultset(save), r)?)
                }
                (None, None, Some(pattern)) => ("a file", &[Create, Replace], file(&pattern, r)?),
                _ => bail!(Invalid, "a save must name exactly one of dataset, resultset and file"),
            };
        let (what, target) = match target {
            Target::Table(table) if staged => {
                // The commit says again how the rows are to be saved.
                r.mode.get_or_insert(Replace);
                if !table.pre_actions.is_empty() || r.dry_run == Some(true) {
                    bail!(
                        Invalid,
                        "pre_actions and dry_run don't apply to a save with stage: give them in the commit"
                    );
                }
                ("a save with stage: give it in the commit", Target::Part(table.name.clone()))
            }
            target => (what, target),
        };
        let mode = match r.mode.take() {
            Some(mode) if modes.contains(&mode) => mode,
            None if modes.contains(&Create) => Create,
            Some(mode) => {
                bail!(Invalid, "{what} has no mode {mode}: use one of {}", hint::list(modes))
            }
            None => bail!(Invalid, "a save to {what} needs a mode: one of {}", hint::list(modes)),
        };
        let vouch = match (r.rows.take(), r.commit_on_close.take().unwrap_or(false)) {
            (Some(_), true) => bail!(Invalid, "give rows or commit_on_close, not both"),
            (Some(rows), false) => Vouch::Rows(rows),
            (None, true) => Vouch::Close,
            (None, false) => Vouch::Messages,
        };
        let mut terms = Terms {
            origin: r.origin.take(),
            dry_run: r.dry_run.take().unwrap_or(false),
            ..Terms::default()
        };
        if matches!(target, Target::Table(_)) {
            (terms.if_version, terms.idempotency_key) =
                (r.if_version.take(), r.idempotency_key.take());
        }
        terms.check()?;
        let (columns, mapping, allow_empty) =
            (r.columns.take(), r.mapping.take(), r.allow_empty.take().unwrap_or(false));
        refuse_leftovers(&request, what)?;
        Ok(Self { target, mode, vouch, columns, mapping, allow_empty, terms })
    }

    /// The request of the action `commit`.
    pub fn of_parts(mut request: SaveRequest) -> Result<(Self, Arc<TableSave>)> {
        let Some(parts) = request.parts.take() else {
            bail!(Invalid, "commit needs parts: a list of the IDs that staging gave");
        };
        if request.columns.is_some() || request.mapping.is_some() {
            bail!(Invalid, "columns and mapping don't apply to commit: give them when staging");
        }
        request.commit_on_close = Some(request.rows.is_none());
        let mut save = Self::new(request)?;
        save.terms.parts = Some(parts);
        let Target::Table(table) = &save.target else {
            bail!(Invalid, "commit takes a dataset or a resultset, and no stage");
        };
        let table = table.clone();
        Ok((save, table))
    }

    /// The collection whose access rules apply.
    pub fn collection(&self) -> &str {
        match &self.target {
            Target::Table(table) => table.name.collection(),
            Target::Part(name) => name.collection(),
            Target::File(file) => file.name.collection(),
        }
    }

    /// The target, for messages.
    pub fn label(&self) -> String {
        match &self.target {
            Target::Table(table) => table.name.to_string(),
            Target::Part(name) => name.to_string(),
            Target::File(file) => format!("file {:?}", file.name.path),
        }
    }

    /// Zero rows more often mean a broken source than a wish for an empty table.
    pub fn check_not_emptying(&self, received: u64, stored: u64) -> Result<()> {
        if received == 0 && stored > 0 && self.mode.is_whole_table() && !self.allow_empty {
            bail!(
                Mismatch,
                "a {} with no rows would delete all {stored} stored rows: set allow_empty if you mean it",
                self.mode
            );
        }
        Ok(())
    }
}

fn table(name: TableName, kind: SaveKind, request: &mut SaveRequest) -> Result<Target> {
    Ok(Target::Table(Arc::new(TableSave {
        name,
        kind,
        enforce_schema: request.enforce_schema.take().unwrap_or(true),
        must_exist: request.must_exist.take().unwrap_or(false),
        pre_actions: scripts(request.pre_actions.take())?,
    })))
}

fn file(pattern: &str, request: &mut SaveRequest) -> Result<Target> {
    let variables = request.variables.take().unwrap_or_default();
    let numbered = request.include_copy_number.take().unwrap_or(false);
    let run = request.add_to_result.take();
    if run.as_ref().is_some_and(|run| run.is_empty() || run.len() > MAX_NAME_BYTES) {
        bail!(Invalid, "add_to_result must be a run's name, of 1 to {MAX_NAME_BYTES} bytes");
    }
    Ok(Target::File(FileSave {
        name: FileName::resolve(pattern, &variables, request.copy.take().unwrap_or(0), numbered)?,
        create_parent_folders: request.create_parent_folders.take().unwrap_or(true),
        wait_for_first_row: request.wait_for_first_row.take().unwrap_or(false),
        run,
    }))
}
