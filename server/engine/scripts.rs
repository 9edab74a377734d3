//! Users' SQL as commits and reads: `execute`, pre-actions, procedures and queries.

use arrow::datatypes::SchemaRef;
use tabledock::{
    ErrorKind, Result, bail, error, hint,
    protocol::{Execute, Level, Mode, OnDuplicate, Receipt, SetProcedure, TableName, check_name},
};

use super::{
    Caller, Engine, Reading, commit::Job, draft::Draft, read::collection, resultset::Edit,
};
use crate::{
    rules::{
        Batches,
        fit::Fit,
        request::{Script, ScriptBody, Terms},
        run::Run,
    },
    sql::{self, Conflict, Parameters, Sandbox, Shape, Writes},
    store::{contents::View, sorter::Repeats, spool::Spool},
};

/// The `mode` of a SQL write's events.
const SQL: &str = "sql";

/// One collection, as SQL sees it.
struct Collection<'a> {
    engine: &'a Engine,
    name: &'a str,
    /// The table that is being committed to, as it is so far.
    draft: Option<(&'a TableName, Option<View>)>,
}

impl<'a> Collection<'a> {
    fn during(draft: &mut Draft<'a>) -> Result<Self> {
        let view = draft.definition().map(|_| draft.view()).transpose()?;
        let name: &'a TableName = draft.name;
        Ok(Self { engine: draft.engine, name: name.collection(), draft: Some((name, view)) })
    }
}

impl sql::Tables for Collection<'_> {
    fn collection(&self) -> &str {
        self.name
    }

    fn view(&self, name: &TableName) -> Result<Option<View>> {
        match &self.draft {
            Some((target, view)) if *target == name => Ok(view.clone()),
            _ if self.engine.find(name).is_none_or(|table| !table.may_exist()) => Ok(None),
            _ => match self.engine.snapshot(name) {
                Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
                found => found.map(|snapshot| Some(snapshot.view)),
            },
        }
    }

    fn names(&self) -> Vec<String> {
        let tables = self.engine.tables_where(|table| table.is_in(self.name));
        tables
            .iter()
            .filter(|table| table.may_exist())
            .map(|table| table.name.name().to_owned())
            .collect()
    }
}

impl Engine {
    fn sandbox(&self) -> Sandbox {
        Sandbox::new(self.settings.sql_timeout, self.settings.memory, &self.scratch)
    }

    pub(super) fn query(&self, collection: &str, sql: &str) -> Result<(SchemaRef, Batches)> {
        self.sandbox().query(sql, &Collection { engine: self, name: collection, draft: None })
    }

    /// Runs a query once for each row of `parameters`, or just once if there are none.
    pub fn query_with(
        &self,
        caller: &Caller,
        collection: &str,
        sql: &str,
        parameters: Option<Parameters>,
    ) -> Result<Reading> {
        caller.require(Level::Read, collection)?;
        let tables = Collection { engine: self, name: collection, draft: None };
        let (schema, batches) = self.sandbox().with(parameters).query(sql, &tables)?;
        Ok(Reading { schema, batches })
    }

    /// What a statement takes and gives. Nothing is run.
    pub fn shape(&self, caller: &Caller, collection: &str, sql: &str) -> Result<Shape> {
        caller.require(Level::Read, collection)?;
        self.sandbox().shape(sql, &Collection { engine: self, name: collection, draft: None })
    }

    pub fn execute(&self, caller: &Caller, request: Execute) -> Result<Receipt> {
        self.execute_with(caller, request, None)
    }

    /// All rows of `parameters` make one commit.
    pub fn execute_with(
        &self,
        caller: &Caller,
        request: Execute,
        parameters: Option<Parameters>,
    ) -> Result<Receipt> {
        let Execute { sql, collection: name, if_version, idempotency_key, origin, dry_run } =
            request;
        let terms = Terms {
            if_version,
            idempotency_key,
            origin,
            dry_run: dry_run.unwrap_or(false),
            parts: None,
        };
        let collection = collection(name)?;
        caller.require(Level::Write, &collection)?;
        if parameters.is_some() && sql::statements(&sql)?.len() > 1 {
            bail!(Invalid, "SQL: parameters go with one statement, and this has several");
        }
        self.run_as_commit(&collection, sql, parameters, terms)?.ok_or_else(|| {
            error!(Invalid, "execute takes INSERT, UPDATE and DELETE: put a SELECT in a ticket")
        })
    }

    /// `None` if the script writes nothing.
    fn run_as_commit(
        &self,
        collection: &str,
        script: String,
        parameters: Option<Parameters>,
        terms: Terms,
    ) -> Result<Option<Receipt>> {
        let target = self
            .sandbox()
            .target(&script, &Collection { engine: self, name: collection, draft: None })?;
        let commit = |name| {
            self.commit(
                &name,
                Job::new(SQL, 0, terms, move |draft| {
                    run(draft, &draft.engine.sandbox().with(parameters), &script)
                }),
            )
        };
        target.map(commit).transpose()
    }

    /// Each pre-action that writes is a commit of its own. Returns the warnings.
    pub(super) fn run_before_read(
        &self,
        collection: &str,
        scripts: &[Script],
        origin: &Option<String>,
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for script in scripts {
            let ran = self.text_of(collection, script).and_then(|text| {
                let terms = Terms { origin: origin.clone(), ..Terms::default() };
                match self.run_as_commit(collection, text.clone(), None, terms)? {
                    Some(_) => Ok(()),
                    None => sql::statements(&text)?
                        .into_iter()
                        .try_for_each(|query| self.query(collection, query).map(drop)),
                }
            });
            warnings.extend(forgive(script, ran)?);
        }
        Ok(warnings)
    }

    fn text_of(&self, collection: &str, script: &Script) -> Result<String> {
        match &script.body {
            ScriptBody::Sql(sql) => Ok(sql.clone()),
            ScriptBody::Procedure(name) => match self.catalog.procedure(collection, name)? {
                Some(sql) => Ok(sql),
                None => bail!(
                    NotFound,
                    "there is no procedure {name:?} in {collection}{}",
                    hint::near(name, self.catalog.procedures(collection)?)
                ),
            },
        }
    }

    pub fn set_procedure(&self, caller: &Caller, request: SetProcedure) -> Result<SetProcedure> {
        let collection = collection(request.collection.clone())?;
        caller.require(Level::Admin, &collection)?;
        check_name("procedure", &request.name)?;
        request.sql.as_deref().map(sql::statements).transpose()?;
        if request.sql.is_none() {
            let body = ScriptBody::Procedure(request.name.clone());
            self.text_of(&collection, &Script { number: 1, body, ignore_error: false })?;
        }
        self.catalog.set_procedure(&collection, &request.name, request.sql.as_deref())?;
        Ok(SetProcedure { collection: Some(collection), ..request })
    }
}

/// Runs a save's pre-actions inside its commit.
pub fn run_before_save(draft: &mut Draft<'_>, scripts: &[Script]) -> Result<()> {
    let sandbox = draft.engine.sandbox();
    for script in scripts {
        let savepoint = draft.outcome.clone();
        let ran = draft
            .engine
            .text_of(draft.name.collection(), script)
            .and_then(|text| run(draft, &sandbox, &text));
        if let Some(warning) = forgive(script, ran)? {
            draft.outcome = savepoint;
            draft.outcome.warnings.push(warning);
        }
    }
    Ok(())
}

/// A warning in place of the error, if the pre-action asks for that.
fn forgive(script: &Script, ran: Result<()>) -> Result<Option<String>> {
    match ran.map_err(|error| error.within(format_args!("pre-action {} failed", script.number))) {
        Err(error) if script.ignore_error => Ok(Some(error.message)),
        ran => ran.map(|()| None),
    }
}

/// Runs statements that may write only the draft's table.
fn run(draft: &mut Draft<'_>, sandbox: &Sandbox, script: &str) -> Result<()> {
    for statement in sql::statements(script)? {
        let rows = sandbox.one_by_one(statement, &Collection::during(draft)?)?;
        let mut run_in = |sandbox: &Sandbox| -> Result<()> {
            let writes = sandbox.run(statement, &Collection::during(draft)?, draft.name)?;
            writes.map_or(Ok(()), |writes| apply(draft, writes))
        };
        match rows {
            Some(mut rows) => rows.try_for_each(|row| run_in(&row))?,
            None => run_in(sandbox)?,
        }
    }
    Ok(())
}

/// A statement's writes go through the same modes as a save's rows.
fn apply(draft: &mut Draft<'_>, writes: Writes) -> Result<()> {
    let Writes { deleted, updated, inserted, overwritten, conflict, warnings } = writes;
    for warning in warnings {
        if !draft.outcome.warnings.contains(&warning) {
            draft.outcome.warnings.push(warning);
        }
    }
    let keep_last = Repeats::Keep(OnDuplicate::Last);
    edit(draft, Mode::Delete, keep_last, &deleted)?;
    edit(draft, Mode::Update, keep_last, &updated)?;
    match conflict {
        Conflict::Replace => edit(draft, Mode::Upsert, keep_last, &inserted),
        Conflict::Ignore => edit(draft, Mode::Insert, Repeats::Keep(OnDuplicate::First), &inserted),
        Conflict::Update => {
            let before = draft.outcome.counts;
            edit(draft, Mode::Insert, Repeats::Keep(OnDuplicate::First), &inserted)?;
            edit(draft, Mode::Update, keep_last, &overwritten)?;
            // Each step has counted the other's rows as ones that it left alone.
            let counts = &mut draft.outcome.counts;
            let new = counts.inserted - before.inserted;
            counts.unchanged = counts.unchanged.saturating_sub(new).max(before.unchanged);
            counts.ignored = before.ignored;
            Ok(())
        }
        Conflict::Refuse => {
            check_keys_are_new(draft, &inserted)?;
            edit(draft, Mode::Insert, Repeats::Refuse("each row needs its own"), &inserted)
        }
    }
}

fn edit(draft: &mut Draft<'_>, mode: Mode, repeats: Repeats, rows: &Spool) -> Result<()> {
    let Some(first) = rows.scan().next().transpose()? else { return Ok(()) };
    let (table, schema) = (draft.contents()?.definition.clone(), first.schema());
    let fit = Fit::by_name(&table, &schema)?
        .with_row_numbers(&table, &schema)
        .stamped(&table, draft.time);
    if mode.adds_rows() && !table.has_key() {
        return draft.append_rows(fit.apply_all(rows.scan()));
    }
    Edit { mode, repeats, only_changed: false }.run(draft, fit, rows.rows(), rows.scan())
}

fn check_keys_are_new(draft: &mut Draft<'_>, rows: &Spool) -> Result<()> {
    let view = draft.view()?;
    let table = &view.definition;
    for batch in rows.scan().take_while(|_| table.has_key()) {
        let batch = batch?;
        let keys = Fit::by_name(table, batch.schema_ref())?.keys_only(table)?.apply(&batch)?;
        let keys = Run::sort(vec![keys], &table.leading_key())?.deduplicated(OnDuplicate::First);
        if let Some(key) = view.rows()?.lookup(&keys, &[])?.last_key() {
            bail!(
                Mismatch,
                "the key {} is stored already: use UPDATE, INSERT OR REPLACE or INSERT OR IGNORE",
                key.describe()
            );
        }
    }
    Ok(())
}
