//! From a finished draft to what the journal stores.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use tabledock::{
    Result,
    protocol::{Format, Receipt, TableName},
};

use super::draft::Outcome;
use crate::store::{
    contents::Contents,
    journal::{Commit, Entry, Summary},
    parts::Segment,
    payload::Payload,
    recovery::State,
    rows::Base,
    scratch::Scratch,
};

/// A commit that nothing but the disk can refuse any more.
pub struct Planned {
    pub receipt: Receipt,
    pub table: TableName,
    pub time: DateTime<Utc>,
    pub outcome: Outcome,
}

impl Planned {
    /// The table after the commit, and the journal's entry for it.
    pub fn into_entry(
        self,
        mode: String,
        origin: String,
        before: &State,
        scratch: &Arc<Scratch>,
    ) -> Result<(Option<Contents>, Entry)> {
        let Outcome { mut contents, rewritten, layers, segment, log, .. } = self.outcome;
        let write = |batches| Payload::write(batches, scratch.folder());
        let stored = contents.as_ref().and_then(Contents::rows);
        let next_number = stored.map_or(0, |stored| stored.next_number);
        let rows = match (segment, layers.first(), stored.map(|stored| &stored.base)) {
            (Some(Segment::File(part)), ..) => Payload::File(part.file),
            (Some(Segment::Inline { batch, .. }), ..) => {
                write(Box::new(std::iter::once(Ok(batch))))?
            }
            (_, Some(layer), _) => write(layer.puts.batches())?,
            (.., Some(Base::Unwritten(all))) if rewritten => write(all.batches())?,
            _ => Payload::None,
        };
        if let Some(contents) = contents.as_mut().filter(|contents| contents.rows().is_some()) {
            contents.journaled.extend(rows.file().cloned());
        }
        let keys = log.map_or(Ok(Payload::None), |log| write(log.scan()))?;

        let Receipt { version, changed, counts, total_rows, content_length, .. } = self.receipt;
        let kind = contents.as_ref().map(|contents| contents.definition.kind());
        let bytes = 256
            + rows.inline_bytes()
            + keys.inline_bytes()
            + keys.file().map_or(0, |file| file.bytes());
        let commit = Commit {
            version,
            sequence: 0,
            time: self.time,
            bytes_so_far: bytes + before.last.as_ref().map_or(0, |last| last.bytes_so_far),
            summary: Summary {
                table: self.table,
                kind,
                mode,
                origin,
                changed,
                counts,
                total_rows,
                content_length,
                next_number,
                warnings: self.receipt.warnings,
            },
        };
        let manifest =
            contents.as_ref().filter(|_| rewritten).map(Contents::manifest).transpose()?;
        let part_format = contents
            .as_ref()
            .map(|contents| contents.definition.format())
            .filter(|format| *format != Format::Sqlite);
        Ok((
            contents,
            Entry { commit, rows, keys, part_format, manifest, replay: None, parts: Vec::new() },
        ))
    }
}
