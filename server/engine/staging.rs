//! Many workers, one commit: staged parts go through the same session as one writer's stream.

use std::{collections::HashSet, sync::Arc};

use arrow::datatypes::{DataType, Schema};
use tabledock::{
    Result, bail, error,
    protocol::{AbortParts, Aborted, CommitParts, Format, Level, Mode, Receipt},
};

use super::{Caller, Engine, Session, commit::Job};
use crate::{
    rules::{
        convert::all_convert,
        definition::{Columns, Definition},
        fit::Fit,
        request::{DatasetSave, Save, SaveKind, TableSave},
        schema_match::{self, Match},
    },
    store::staged::StagedPart,
};

impl Engine {
    pub fn commit_parts(
        self: &Arc<Self>,
        caller: &Caller,
        request: CommitParts,
    ) -> Result<Receipt> {
        let (save, target) = Save::of_parts(request.0)?;
        let (mode, terms) = (save.mode, save.terms.clone());
        let mut session = Session::new(self, caller, save)?;
        let parts =
            match self.pour(&mut session, &target, terms.parts.as_deref().unwrap_or_default()) {
                Ok(poured) => poured,
                // A repeat of a commit is answered with its receipt, though its parts are used up.
                Err(error) => {
                    return self.commit(&target.name, Job::new(mode, 0, terms, |_| Err(error)));
                }
            };
        let receipt =
            session.end()?.ok_or_else(|| error!(Internal, "the parts were not committed"))?;
        for part in parts.iter().filter(|_| !receipt.replayed && !receipt.dry_run) {
            // The journal knows that it is used, so one that stays behind does no harm.
            part.remove()
                .unwrap_or_else(|error| tracing::warn!(%error, "can't remove a used part"));
        }
        Ok(receipt)
    }

    /// Sends the parts' rows into the session.
    fn pour(
        &self,
        session: &mut Session,
        target: &TableSave,
        ids: &[String],
    ) -> Result<Vec<StagedPart>> {
        let mut seen = HashSet::new();
        let find = |id: &String| match StagedPart::find(&self.folder.staged(), id)? {
            _ if !seen.insert(id.clone()) => bail!(Invalid, "parts names {id:?} twice"),
            Some(part) if part.table == target.name => Ok(part),
            Some(_) => bail!(Invalid, "the part {id:?} was staged for another table"),
            None => bail!(
                NotFound,
                "there is no part {id:?}: it was committed, aborted or never staged, or is over 24 hours old"
            ),
        };
        let parts: Vec<StagedPart> = ids.iter().map(find).collect::<Result<_>>()?;
        let state = self.find(&target.name).map(|table| table.state(self)).transpose()?;
        let stored = state.as_ref().and_then(|state| Some(&state.contents.as_ref()?.definition));
        let format = match &target.kind {
            SaveKind::Dataset(options) => options.format.or(stored.map(|table| table.format())),
            SaveKind::Resultset(_) => Some(Format::Sqlite),
        };
        let Some(Match { table, warnings }) = reconcile(target, format, &parts)? else {
            let stored = stored.ok_or_else(|| self.not_found(&target.name))?;
            session.begin(&stored.schema.project(&stored.data_columns().collect::<Vec<_>>())?)?;
            return Ok(parts);
        };
        session.begin(&table.schema)?;
        session.warn(warnings);
        for part in &parts {
            Fit::by_name(&table, &part.schema)?
                .apply_all(part.read()?)
                .try_for_each(|batch| session.push(&batch?))?;
        }
        Ok(parts)
    }

    pub fn abort_parts(&self, caller: &Caller, request: AbortParts) -> Result<Aborted> {
        let ids: HashSet<&String> = request.parts.iter().collect();
        let parts = ids
            .into_iter()
            .filter_map(|id| StagedPart::find(&self.folder.staged(), id).transpose())
            .collect::<Result<Vec<_>>>()?;
        parts.iter().try_for_each(|part| caller.require(Level::Write, part.table.collection()))?;
        parts.iter().try_for_each(StagedPart::remove)?;
        Ok(Aborted { aborted: parts.len() as u64 })
    }
}

/// The columns that a dataset would have, if the parts were appended to it in turn.
fn reconcile(
    target: &TableSave,
    format: Option<Format>,
    parts: &[StagedPart],
) -> Result<Option<Match>> {
    let plain = DatasetSave { format, compression: None, content_length: false };
    let (mut table, mut warnings) = (None::<Arc<Definition>>, Vec::new());
    for (at, part) in parts.iter().enumerate() {
        let values = Values {
            part,
            earlier: &parts[..at],
            so_far: table.as_ref().map(|table| &*table.schema),
        };
        let place = format!("part {} of {}", at + 1, parts.len());
        let matched = schema_match::dataset(
            &target.name,
            table.as_ref(),
            &plain,
            (Mode::Append, target.enforce_schema),
            &part.schema,
            &values,
        );
        let matched = matched.map_err(|error| error.within(&place))?;
        warnings.extend(matched.warnings.iter().map(|warning| format!("{place}: {warning}")));
        table = Some(matched.table);
    }
    Ok(table.map(|table| Match { table, warnings }))
}

struct Values<'a> {
    part: &'a StagedPart,
    earlier: &'a [StagedPart],
    so_far: Option<&'a Schema>,
}

impl schema_match::Values for Values<'_> {
    fn is_all_null(&self, incoming: usize) -> bool {
        self.incoming_converts(incoming, &DataType::Null).unwrap_or(false)
    }

    fn incoming_converts(&self, incoming: usize, to: &DataType) -> Result<bool> {
        all_convert(self.part.read()?, incoming, to)
    }

    fn stored_converts(&self, stored: usize, to: &DataType) -> Result<bool> {
        let name = self.so_far.map_or("", |schema| schema.field(stored).name());
        for part in self.earlier {
            if let Some(at) = Columns::of(&part.schema)?.find(name)
                && !all_convert(part.read()?, at, to)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
