//! Parquet and Arrow IPC, whose columns pass through as they are unless the user retypes them.

use std::{
    fmt::Display,
    io::{BufReader, Read},
    sync::Arc,
};

use arrow::{
    array::{Array, ArrayRef, RecordBatch, RecordBatchReader},
    datatypes::{Field, Schema, SchemaRef},
    ipc::reader::{FileReader, StreamReader},
};
use bytes::Bytes;
use parquet::{
    arrow::arrow_reader::ParquetRecordBatchReaderBuilder,
    errors::ParquetError,
    file::reader::{ChunkReader, Length},
};

use super::{
    DecimalMark, FileFormat, Input, Options,
    block::{Block, Cell, Form},
    convert::Converter,
    decide::{Decision, Judge},
    evidence::Evidence,
    names::{self, Column, Wanted},
    source::{Cursor, Source, take},
};
use crate::{Error, Result, bail, error, text::to_strings};

/// About how much a batch of Parquet holds.
const BATCH_BYTES: i64 = 2 << 20;

type Reader = Box<dyn RecordBatchReader + Send>;

pub struct Columnar {
    pub schema: SchemaRef,
    pub columns: Vec<Column>,
    reader: Reader,
    format: FileFormat,
    options: Options,
    rows_read: u64,
    /// One for each of `columns`.
    retypers: Vec<Retyper>,
}

/// Reads one column in the same way in all batches.
#[derive(Default)]
struct Retyper {
    seen: Evidence,
    /// The mark with which values that have two readings were read.
    presumed: Option<DecimalMark>,
}

impl Columnar {
    pub fn open(
        input: &Input,
        source: Source,
        stored: Option<&Schema>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let (format, options) = (input.format, input.options.clone());
        let reader = if format == FileFormat::Parquet {
            open_parquet(source)?
        } else {
            open_arrow(&source)?
        };
        let in_file = reader.schema();
        let names: Vec<String> =
            in_file.fields().iter().map(|field| field.name().clone()).collect();
        let columns = names::choose(&names, &options, stored, notes)?;
        let field = |column: &Column| {
            let field = in_file.field(column.index);
            match &column.wanted {
                Wanted::Chosen(chosen) => Field::new(column.name.as_str(), chosen.clone(), true),
                Wanted::Guessed | Wanted::Stored(_) => {
                    field.clone().with_name(column.name.as_str())
                }
            }
        };
        let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
        let retypers = columns.iter().map(|_| Retyper::default()).collect();
        Ok(Self { schema, columns, reader, format, options, rows_read: 0, retypers })
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.reader.next() else { return Ok(None) };
        let batch = batch.map_err(|cause| damaged(self.format, cause))?;
        let array = |(column, retyper): (&Column, &mut Retyper)| {
            let array = batch.column(column.index);
            match &column.wanted {
                Wanted::Chosen(chosen) if chosen != array.data_type() => {
                    retyper.retype(array, column, self.rows_read + 1, &self.options)
                }
                _ => Ok(array.clone()),
            }
        };
        let arrays =
            self.columns.iter().zip(&mut self.retypers).map(array).collect::<Result<Vec<_>>>()?;
        self.rows_read += batch.num_rows() as u64;
        Ok(Some(RecordBatch::try_new(self.schema.clone(), arrays)?))
    }
}

impl Retyper {
    /// By way of text, so that it is as exact, and knows as many spellings, as for CSV.
    fn retype(
        &mut self,
        array: &ArrayRef,
        column: &Column,
        first_row: u64,
        options: &Options,
    ) -> Result<ArrayRef> {
        let form = if array.data_type().is_numeric() { Form::Native } else { Form::Quoted };
        let mut block = Block::default();
        for (text, row) in to_strings(array.as_ref())?.iter().zip(first_row..) {
            block.push(text.map_or(Cell::NULL, |text| Cell { bytes: text.as_bytes(), form }));
            block.end_row(row);
        }
        let column = Column { index: 0, ..column.clone() };
        self.seen.merge(Evidence::of_column(&block, 0));
        let judge = Judge::new(vec![column.clone()], options, "row", true);
        match judge.decide(std::slice::from_ref(&self.seen)).0.pop() {
            Some(Decision::Read(reading))
                if self.presumed.is_some_and(|mark| mark != reading.mark) =>
            {
                bail!(
                    Invalid,
                    "column {:?} shows its decimal mark only after values that have two readings: pass --decimal {}",
                    column.source,
                    reading.mark
                )
            }
            Some(Decision::Read(reading)) => {
                self.presumed = self.seen.unclear_point.is_some().then_some(reading.mark);
                Converter::new(&block, &column, &reading, &self.seen, judge.unit).run()
            }
            Some(Decision::Ask(question)) => bail!(Invalid, "{question}"),
            Some(Decision::LeaveOut) | None => {
                bail!(Internal, "column {:?} was lost", column.source)
            }
        }
    }
}

fn damaged(format: FileFormat, cause: impl Display) -> Error {
    error!(Invalid, "this is not a readable {format} file: {cause}")
}

fn open_parquet(source: Source) -> Result<Reader> {
    let damaged = |cause: ParquetError| damaged(FileFormat::Parquet, cause);
    let builder = ParquetRecordBatchReaderBuilder::try_new(source).map_err(damaged)?;
    let groups = builder.metadata().row_groups().iter();
    let row_bytes = groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max();
    let rows = (BATCH_BYTES / row_bytes.unwrap_or(1).max(1)).clamp(1, 16_384);
    Ok(Box::new(builder.with_batch_size(rows as usize).build().map_err(damaged)?))
}

/// Arrow IPC comes as a file, with a signature and a footer, or as a stream.
fn open_arrow(source: &Source) -> Result<Reader> {
    let damaged = |cause: arrow::error::ArrowError| damaged(FileFormat::Arrow, cause);
    match take(source.at(0), 6)?.as_slice() {
        b"ARROW1" => {
            Ok(Box::new(FileReader::try_new_buffered(source.at(0), None).map_err(damaged)?))
        }
        [0xff, 0xff, 0xff, 0xff, ..] => {
            Ok(Box::new(StreamReader::try_new_buffered(source.at(0), None).map_err(damaged)?))
        }
        _ => bail!(Invalid, "this is not a readable arrow file: it lacks the format's signature"),
    }
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for Source {
    type T = BufReader<Cursor>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(self.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.size() {
            return Err(ParquetError::EOF("it is cut short".into()));
        }
        let mut bytes = vec![0; length];
        self.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
