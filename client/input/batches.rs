//! Reading a whole input as batches of one schema.
//!
//! Text needs its types before the first batch. They are decided on the start of the file, and
//! decided again after each block, so that a file is usually read only once.

use std::{fmt, sync::Arc};

use arrow::{
    array::RecordBatch,
    datatypes::{Field, Schema, SchemaRef},
};

use super::{
    FileFormat, Guess, Input, ReadError,
    block::Block,
    columnar::Columnar,
    convert::Converter,
    decide::{Decision, Judge},
    evidence::{Evidence, Survey},
    names,
    pipeline::Pipeline,
    source::Source,
    table::{Remarks, Table},
};
use crate::{Result, bail};

/// How many blocks a quick guess is made from.
const QUICK_BLOCKS: usize = 4;

/// The rows of an input. After an error there are no more.
pub struct Batches {
    schema: SchemaRef,
    source: Source,
    notes: Vec<String>,
    rows: Rows,
    ended: bool,
}

enum Rows {
    Columnar(Box<Columnar>),
    Text(Box<TextRows>),
}

struct TextRows {
    plan: Arc<Plan>,
    blocks: Pipeline<(Converted, Remarks)>,
    /// The evidence so far. It is `None` if the plan was made from the whole file.
    checked: Option<Vec<Evidence>>,
    /// On the rows that the plan was made from, and on those that have been read.
    surveyed: Remarks,
    read: Remarks,
}

struct Plan {
    judge: Judge,
    evidence: Vec<Evidence>,
    decisions: Vec<Decision>,
    schema: SchemaRef,
}

struct Converted {
    batch: Result<RecordBatch>,
    /// New evidence, by place in the file.
    seen: Vec<(usize, Evidence)>,
}

impl Batches {
    pub(super) fn of_columnar(input: &Input, stored: Option<&Schema>) -> Result<Self> {
        let (source, mut notes) = (input.source.metered(), Vec::new());
        let columnar = Columnar::open(input, source.clone(), stored, &mut notes)?;
        let schema = columnar.schema.clone();
        Ok(Self { schema, source, notes, rows: Rows::Columnar(Box::new(columnar)), ended: false })
    }

    pub(super) fn of_text(input: &Input, stored: Option<&Schema>, guess: Guess) -> Result<Self> {
        // In JSON and xlsx, any row may bring a new column.
        let delimited = matches!(input.format, FileFormat::Csv | FileFormat::Tsv);
        let guess = if delimited { guess } else { Guess::WholeFile };
        let from_whole_file = || Self::of_text(input, stored, Guess::WholeFile);
        let table = Table::open(input, guess)?;

        let (mut survey, mut surveyed, mut whole) = (Survey::default(), Remarks::default(), true);
        let surveys = table.blocks(input.source.clone(), |block| Ok(Survey::of(&block)))?;
        for (number, found) in surveys.enumerate() {
            if guess == Guess::Quick && number == QUICK_BLOCKS {
                (surveyed, whole) = (surveyed.unfinished(), false);
                break;
            }
            let (more, remarks) = match found {
                Ok(found) => found,
                Err(ReadError::GuessBroken) => return from_whole_file(),
                Err(ReadError::Failed(error)) => return Err(error),
            };
            survey.merge(more);
            surveyed.merge(remarks);
        }

        let mut notes = table.notes.clone();
        let names = survey.take_names(&table.header.names);
        let columns = names::choose(&names, &input.options, stored, &mut notes)?;
        let judge =
            Judge::new(columns, &input.options, table.unit(), table.expects_decimal_points());
        let plan = match Plan::new(judge, survey.columns) {
            Err(_) if !whole => return from_whole_file(),
            plan => Arc::new(plan?),
        };

        let (source, working) = (input.source.metered(), Arc::clone(&plan));
        let blocks = table.blocks(source.clone(), move |block| Ok(working.convert(&block)))?;
        let (schema, checked) = (plan.schema.clone(), (!whole).then(|| plan.evidence.clone()));
        let rows = TextRows { plan, blocks, checked, surveyed, read: Remarks::default() };
        Ok(Self { schema, source, notes, rows: Rows::Text(Box::new(rows)), ended: false })
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// How far reading has come, out of [`Input::total_bytes`].
    pub fn bytes_read(&self) -> u64 {
        if self.ended { self.source.size() } else { self.source.bytes_read() }
    }

    /// What was detected, skipped or kept as text. They are complete after the last batch.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        if let Rows::Text(rows) = &self.rows {
            let Plan { judge, evidence, .. } = &*rows.plan;
            let remarks = if self.ended { rows.read } else { rows.surveyed };
            notes.extend(remarks.notes(judge.unit));
            notes.extend(judge.decide(rows.checked.as_ref().unwrap_or(evidence)).1);
        }
        notes
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.ended {
            let next = match &mut self.rows {
                Rows::Columnar(rows) => rows.next_batch().map_err(ReadError::Failed),
                Rows::Text(rows) => rows.next_batch(),
            };
            self.ended = !matches!(next, Ok(Some(_)));
            if !matches!(&next, Ok(Some(batch)) if batch.num_rows() == 0) {
                return next.transpose();
            }
        }
        None
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("schema", &self.schema).finish_non_exhaustive()
    }
}

impl TextRows {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>, ReadError> {
        let Some((converted, remarks)) = self.blocks.next().transpose()? else { return Ok(None) };
        self.read.merge(remarks);
        if let Some(evidence) = &mut self.checked {
            for (index, seen) in converted.seen {
                evidence[index].merge(seen);
            }
            if self.plan.judge.decide(evidence).0 != self.plan.decisions {
                return Err(ReadError::GuessBroken);
            }
        }
        Ok(Some(converted.batch?))
    }
}

impl Plan {
    fn new(judge: Judge, evidence: Vec<Evidence>) -> Result<Self> {
        let (decisions, _) = judge.decide(&evidence);
        let mut fields = Vec::new();
        for (column, decision) in judge.columns.iter().zip(&decisions) {
            match decision {
                Decision::Read(reading) => {
                    fields.push(Field::new(column.name.as_str(), reading.data_type.clone(), true));
                }
                Decision::LeaveOut => {}
                Decision::Ask(question) => bail!(Invalid, "{question}"),
            }
        }
        if fields.is_empty() {
            bail!(Invalid, "there are no columns to read");
        }
        Ok(Self { judge, evidence, decisions, schema: Arc::new(Schema::new(fields)) })
    }

    fn convert(&self, block: &Block) -> Converted {
        let (mut arrays, mut seen) = (Vec::new(), Vec::new());
        for (column, decision) in self.judge.columns.iter().zip(&self.decisions) {
            let index = column.index;
            if let Decision::Read(reading) = decision {
                let known = &self.evidence[index];
                let mut converter = Converter::new(block, column, reading, known, self.judge.unit);
                arrays.push(converter.run());
                seen.push((index, converter.seen));
            } else {
                seen.push((index, Evidence::of_column(block, index)));
            }
        }
        let arrays = arrays.into_iter().collect::<Result<Vec<_>>>();
        let batch =
            arrays.and_then(|arrays| Ok(RecordBatch::try_new(self.schema.clone(), arrays)?));
        Converted { batch, seen }
    }
}
