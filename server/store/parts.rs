//! One version of a Parquet or CSV dataset: its *segments*, in saved order.
//!
//! A large append adds a file. A small one stays in the journal and in memory, until the apply step
//! writes it out and merges small files.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow::{
    array::{RecordBatch, UInt64Array},
    compute::{concat_batches, take_record_batch},
};
use tabledock::{Result, protocol::Format, wire::bytes_of};

use super::{
    disk::random_name,
    part::Part,
    scratch::{Reservation, Scratch},
};
use crate::rules::{
    Batches,
    definition::Definition,
    sample::{Picker, Spans},
};

/// Appends up to this size go into the journal.
pub const INLINE_BYTES: usize = 512 << 10;
/// A file under this size is always merged with what follows it.
const TINY_BYTES: u64 = 1 << 20;
/// A file of this size is left alone.
const LARGE_BYTES: u64 = 32 << 20;

#[derive(Clone, Default)]
pub struct Parts {
    /// The files that hold the version of the last apply step.
    pub settled: Arc<[Part]>,
    /// What came since.
    pub recent: Vec<Segment>,
    /// So many recent segments are being applied, and must not be joined with later ones.
    pub sealed: usize,
}

#[derive(Clone)]
pub enum Segment {
    File(Part),
    Inline { batch: RecordBatch, _reservation: Arc<Reservation> },
}

impl Segment {
    pub fn inline(batch: RecordBatch, scratch: &Arc<Scratch>) -> Self {
        Self::Inline { _reservation: scratch.charge(bytes_of(&batch)).into(), batch }
    }

    pub fn rows(&self) -> u64 {
        match self {
            Self::File(part) => part.rows,
            Self::Inline { batch, .. } => batch.num_rows() as u64,
        }
    }

    fn bytes(&self) -> u64 {
        match self {
            Self::File(part) => part.bytes,
            Self::Inline { batch, .. } => bytes_of(batch) as u64,
        }
    }

    pub fn read(
        &self,
        table: &Definition,
        columns: &[usize],
        spans: Option<&[Range<usize>]>,
    ) -> Result<Batches> {
        let batch = match self {
            Self::File(part) => return part.read(table, columns, spans),
            Self::Inline { batch, .. } => batch.project(columns)?,
        };
        let batch = match spans {
            Some(spans) => take_record_batch(
                &batch,
                &UInt64Array::from_iter_values(spans.iter().cloned().flatten().map(|at| at as u64)),
            )?,
            None => batch,
        };
        Ok(Box::new(std::iter::once(Ok(batch))))
    }
}

/// Where a part of `version` belongs. The random end keeps a failed attempt's name from coming back.
pub fn part_path(folder: &Path, format: Format, version: u64) -> PathBuf {
    folder.join(format!("{version}-{}.{format}", random_name()))
}

impl Parts {
    pub fn segments(&self) -> Vec<Segment> {
        self.settled.iter().cloned().map(Segment::File).chain(self.recent.iter().cloned()).collect()
    }

    pub fn files(&self) -> impl Iterator<Item = &Part> {
        self.settled.iter().chain(self.recent.iter().filter_map(|segment| match segment {
            Segment::File(part) => Some(part),
            Segment::Inline { .. } => None,
        }))
    }

    pub fn push(&mut self, segment: Segment, scratch: &Arc<Scratch>) -> Result<()> {
        self.recent.push(segment);
        while let [.., Segment::Inline { batch: older, .. }, Segment::Inline { batch: newer, .. }] =
            &self.recent[self.sealed..]
            && older.num_rows() <= newer.num_rows()
            && bytes_of(older) + bytes_of(newer) <= 4 * INLINE_BYTES
        {
            let joined =
                Segment::inline(concat_batches(older.schema_ref(), [older, newer])?, scratch);
            self.recent.splice(self.recent.len() - 2.., [joined]);
        }
        Ok(())
    }

    /// Memory that only the apply step can free.
    pub fn backlog_bytes(&self) -> usize {
        self.recent
            .iter()
            .filter(|segment| matches!(segment, Segment::Inline { .. }))
            .map(Segment::bytes)
            .sum::<u64>() as usize
    }

    /// All rows, or those in `spans`. Files are opened as they are reached.
    pub fn read(
        &self,
        table: &Arc<Definition>,
        columns: &[usize],
        spans: Option<Spans>,
    ) -> Batches {
        read(self.segments(), table, columns, spans)
    }

    /// The apply step: a few files under `folder` that hold these rows, which are `version`.
    pub fn apply(
        &self,
        table: &Arc<Definition>,
        version: u64,
        folder: &Path,
        scratch: &Arc<Scratch>,
    ) -> Result<Vec<Part>> {
        // Each group stays over twice the size of the next. So there are few small files, and a row
        // is rewritten only a few times on its way into a large one.
        let mut groups: Vec<(u64, Vec<Segment>)> = Vec::new();
        for segment in self.segments() {
            let mut group = (segment.bytes(), vec![segment]);
            while let Some((bytes, mut earlier)) = groups.pop_if(|(earlier, _)| {
                *earlier < LARGE_BYTES
                    && group.0 < LARGE_BYTES
                    && *earlier <= TINY_BYTES.max(2 * group.0)
            }) {
                earlier.append(&mut group.1);
                group = (bytes + group.0, earlier);
            }
            groups.push(group);
        }
        let write = |(_, group): (u64, Vec<Segment>)| {
            if let [Segment::File(part)] = &group[..] {
                return Ok(part.clone());
            }
            let part = Part::write(table, read(group, table, &table.all_columns(), None), scratch)?;
            part.file.move_to(part_path(folder, table.format(), version)).map(|()| part)
        };
        groups.into_iter().map(write).collect()
    }
}

pub fn read(
    segments: Vec<Segment>,
    table: &Arc<Definition>,
    columns: &[usize],
    spans: Option<Spans>,
) -> Batches {
    let (table, columns, mut picker) = (table.clone(), columns.to_vec(), spans.map(Picker::new));
    Box::new(segments.into_iter().flat_map(move |segment| -> Batches {
        match picker.as_mut().map(|picker| picker.next_piece(segment.rows() as usize)) {
            Some(none) if none.is_empty() => Box::new(std::iter::empty()),
            spans => segment
                .read(&table, &columns, spans.as_deref())
                .unwrap_or_else(|error| Box::new(std::iter::once(Err(error)))),
        }
    }))
}
