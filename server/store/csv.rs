//! CSV parts, with a header, written and read in parallel chunks.

use std::{fs::File, io::Write, ops::Range, sync::Arc};

use arrow::{
    array::{BinaryBuilder, RecordBatch, StringArray},
    datatypes::{Schema, SchemaRef},
};
use tabledock::{
    Result, bail, error,
    task::Task,
    text::{
        self,
        csv::{Chunks, Dialect, Quote, Records},
    },
    wire,
};

use super::disk;
use crate::rules::{Batches, parallel, sample::Picker};

const CHUNK_BYTES: usize = 1 << 20;

fn header(schema: &Schema) -> Vec<u8> {
    let mut header = Vec::new();
    Dialect::COMMA.write_header(schema, &mut header);
    header
}

/// Formats a batch's chunks in parallel, while it writes those of the batch before.
pub struct Writer {
    out: disk::Writer,
    chunks: Vec<Task<Vec<u8>>>,
}

impl Writer {
    pub fn new(mut out: disk::Writer, schema: &Schema) -> Result<Self> {
        out.write_all(&header(schema))?;
        Ok(Self { out, chunks: Vec::new() })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let format = |slice: RecordBatch| {
            Task::start(move || {
                let mut text = Vec::with_capacity(wire::bytes_of(&slice) * 3 / 2);
                Dialect::COMMA.write_rows(&slice, Quote::WhereNeeded, &mut text).map(|()| text)
            })
        };
        self.write_earlier(wire::split(batch, CHUNK_BYTES / 2).into_iter().map(format).collect())
    }

    fn write_earlier(&mut self, next: Vec<Task<Vec<u8>>>) -> Result<()> {
        let earlier = std::mem::replace(&mut self.chunks, next);
        earlier.into_iter().try_for_each(|text| Ok(self.out.write_all(&text.wait()?)?))
    }

    pub fn finish(mut self) -> Result<disk::Writer> {
        self.write_earlier(Vec::new()).map(|()| self.out)
    }
}

/// The `columns` of a file with `schema`: all rows, or those in `spans`.
pub fn read(
    mut file: File,
    schema: &Schema,
    columns: &[usize],
    spans: Option<&[Range<usize>]>,
) -> Result<Batches> {
    std::io::Seek::seek(&mut file, std::io::SeekFrom::Start(header(schema).len() as u64))?;
    let chunks = Chunks::new(file, Dialect::COMMA, CHUNK_BYTES).map(|chunk| Ok(chunk?));
    let parser = Parser {
        width: schema.fields().len(),
        columns: columns.to_vec(),
        schema: Arc::new(schema.project(columns)?),
    };
    let Some(spans) = spans else {
        return Ok(Box::new(parallel::map(chunks, move |chunk: Vec<u8>| parser.parse(&chunk))));
    };
    // Only the records that are wanted get parsed.
    let mut picker = Picker::new(spans.to_vec());
    let mut located = parallel::map(chunks, |chunk: Vec<u8>| Ok((record_ends(&chunk), chunk)));
    let picked = std::iter::from_fn(move || {
        let located = if picker.is_done() { None } else { located.next() };
        Some(located?.map(|(ends, chunk)| {
            let start = |at: usize| at.checked_sub(1).map_or(0, |before| ends[before]);
            let spans = picker.next_piece(ends.len());
            spans
                .into_iter()
                .map(|span| &chunk[start(span.start)..start(span.end)])
                .collect::<Vec<_>>()
                .concat()
        }))
    });
    let picked = picked.filter(|records| !records.as_ref().is_ok_and(Vec::is_empty));
    Ok(Box::new(parallel::map(picked, move |records: Vec<u8>| parser.parse(&records))))
}

/// In our own files quotes come in pairs, so a line ends where their count is even.
fn record_ends(chunk: &[u8]) -> Vec<usize> {
    let mut quoted = false;
    let ends = memchr::memchr2_iter(b'"', b'\n', chunk).filter(|&at| {
        quoted ^= chunk[at] == b'"';
        !quoted && chunk[at] == b'\n'
    });
    ends.map(|at| at + 1).collect()
}

struct Parser {
    width: usize,
    columns: Vec<usize>,
    schema: SchemaRef,
}

impl Parser {
    fn parse(&self, chunk: &[u8]) -> Result<RecordBatch> {
        let mut builders: Vec<Option<BinaryBuilder>> = (0..self.width).map(|_| None).collect();
        for &at in &self.columns {
            builders[at] = Some(BinaryBuilder::new());
        }
        let mut records = Records::new(chunk, Dialect::COMMA);
        while let Some(count) = records.read(|at, field, quoted| {
            if let Some(Some(builder)) = builders.get_mut(at) {
                builder.append_option((quoted || !field.is_empty()).then_some(field));
            }
        }) {
            if count != self.width {
                bail!(
                    Internal,
                    "a line has {count} fields, not {}: another program changed the file",
                    self.width
                );
            }
        }
        let fields: Vec<_> = builders
            .into_iter()
            .map(|builder| builder.map(|mut builder| builder.finish()))
            .collect();
        let columns = self.columns.iter().filter_map(|&at| fields[at].clone()).zip(self.schema.fields()).map(|(bytes, field)| {
            text::parse(&StringArray::try_from_binary(bytes)?, field.data_type())
                .map_err(|_| error!(Internal, "column {:?} has a value of another type: another program changed the file", field.name()))
        });
        Ok(RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_>>()?)?)
    }
}
