//! What a sample of a file's rows would be read as.

use arrow::{
    array::{Array, UInt64Array},
    compute::{concat_batches, take_record_batch},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde::Serialize;

use super::{
    FileFormat, Guess, Input,
    block::Block,
    columnar::Columnar,
    convert::Converter,
    decide::{Decision, Judge, Reading},
    evidence::Survey,
    names::{self, Column},
    table::{Remarks, Table},
};
use crate::{
    Result, bail, hint,
    protocol::{ColumnType, Sample, SampleMethod},
    text::to_strings,
};

const EXAMPLES: usize = 3;
const MAX_SAMPLE_BYTES: usize = 1 << 30;

#[derive(Debug, Clone, Serialize)]
pub struct Preview {
    pub format: FileFormat,
    /// What was detected or skipped: the delimiter, encoding, title, sheet.
    pub notes: Vec<String>,
    /// How many rows were sampled.
    pub rows: u64,
    pub columns: Vec<ColumnPreview>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ColumnPreview {
    /// The name in the file.
    pub source: String,
    pub name: String,
    pub r#type: ColumnType,
    pub nulls: u64,
    /// The first few different values, as they would be stored.
    pub examples: Vec<String>,
    /// Why the sample can't be read, and the flag that helps. The column is then shown as text.
    pub problem: Option<String>,
}

pub(super) fn of_text(input: &Input, sample: &Sample) -> Result<Preview> {
    let top = sample.method == SampleMethod::Top;
    let table = Table::open(input, if top { Guess::Quick } else { Guess::WholeFile })?;
    let (mut reservoir, mut remarks) = (Reservoir::new(sample), Remarks::default());
    let mut block = Block::default();
    for found in table.blocks(input.source.clone(), Ok)? {
        let (found, more) = found?;
        remarks.merge(more);
        for &row in &found.rows {
            reservoir.offer(|| {
                let mut copy = Block::default();
                copy.copy_row(&found, row);
                copy
            });
        }
        block.keys = found.keys;
        if reservoir.is_done() {
            remarks = remarks.unfinished();
            break;
        }
    }
    for copy in reservoir.into_items() {
        if block.text.len() > MAX_SAMPLE_BYTES {
            bail!(
                Exhausted,
                "the sample is over {} GiB: ask for fewer rows",
                MAX_SAMPLE_BYTES >> 30
            );
        }
        copy.rows.iter().for_each(|&row| block.copy_row(&copy, row));
    }

    let (mut survey, mut notes) = (Survey::of(&block), table.notes.clone());
    let names = survey.take_names(&table.header.names);
    let columns = names::choose(&names, &input.options, None, &mut notes)?;
    let judge = Judge::new(columns, &input.options, table.unit(), table.expects_decimal_points());
    let (decisions, on_columns) = judge.decide(&survey.columns);
    notes.extend(remarks.notes(judge.unit).into_iter().chain(on_columns));

    let mut columns = Vec::new();
    for (column, decision) in judge.columns.iter().zip(decisions) {
        let known = &survey.columns[column.index];
        let read =
            |reading: &Reading| Converter::new(&block, column, reading, known, judge.unit).run();
        let array = match decision {
            Decision::Read(reading) => read(&reading).map_err(|error| error.message),
            Decision::Ask(question) => Err(question),
            Decision::LeaveOut => continue,
        };
        columns.push(match array {
            Ok(array) => describe(column, array.as_ref(), None)?,
            Err(problem) => describe(column, read(&Reading::TEXT)?.as_ref(), Some(problem))?,
        });
    }
    Ok(Preview { format: input.format, notes, rows: block.rows.len() as u64, columns })
}

pub(super) fn of_columnar(input: &Input, sample: &Sample) -> Result<Preview> {
    let (mut reservoir, mut notes) = (Reservoir::new(sample), Vec::new());
    let mut file = Columnar::open(input, input.source.clone(), None, &mut notes)?;
    while !reservoir.is_done()
        && let Some(batch) = file.next_batch()?
    {
        for row in 0..batch.num_rows() as u64 {
            reservoir.offer(|| take_record_batch(&batch, &UInt64Array::from(vec![row])));
        }
    }
    let rows = reservoir.into_items().collect::<Result<Vec<_>, _>>()?;
    let batch = concat_batches(&file.schema, &rows)?;
    let arrays = file.columns.iter().zip(batch.columns());
    let columns = arrays.map(|(column, array)| describe(column, array.as_ref(), None));
    let columns = columns.collect::<Result<_>>()?;
    Ok(Preview { format: input.format, notes, rows: rows.len() as u64, columns })
}

fn describe(column: &Column, array: &dyn Array, problem: Option<String>) -> Result<ColumnPreview> {
    let mut examples = Vec::new();
    for value in to_strings(array)?.iter().flatten().map(|value| hint::shorten(value, 200)) {
        if examples.len() == EXAMPLES {
            break;
        }
        if !examples.contains(&value) {
            examples.push(value);
        }
    }
    Ok(ColumnPreview {
        source: column.source.clone(),
        name: column.name.clone(),
        r#type: ColumnType(array.data_type().clone()),
        nulls: array.logical_null_count() as u64,
        examples,
        problem,
    })
}

/// Keeps the first rows that it is offered, or a uniform choice of them all.
struct Reservoir<T> {
    size: u64,
    random: Option<StdRng>,
    offered: u64,
    /// Each with its row number.
    kept: Vec<(u64, T)>,
}

impl<T> Reservoir<T> {
    fn new(sample: &Sample) -> Self {
        let random = (sample.method == SampleMethod::Random)
            .then(|| StdRng::seed_from_u64(sample.seed.unwrap_or_else(rand::random)));
        Self { size: sample.rows, random, offered: 0, kept: Vec::new() }
    }

    fn offer(&mut self, copy: impl FnOnce() -> T) {
        if self.offered < self.size {
            self.kept.push((self.offered, copy()));
        } else if let Some(random) = &mut self.random
            && let Some(replaced) =
                self.kept.get_mut(random.random_range(0..=self.offered) as usize)
        {
            *replaced = (self.offered, copy());
        }
        self.offered += 1;
    }

    fn is_done(&self) -> bool {
        self.random.is_none() && self.offered >= self.size
    }

    /// In the file's order.
    fn into_items(mut self) -> impl Iterator<Item = T> {
        self.kept.sort_by_key(|(row, _)| *row);
        self.kept.into_iter().map(|(_, item)| item)
    }
}
