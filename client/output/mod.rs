//! Record batches to files that people open, in a form that [`crate::input`] reads back.
//!
//! Parquet and Arrow keep the types. The other formats spell values as [`crate::text`] does.

mod json;
mod xlsx;

use std::io::Write;

use arrow::{array::RecordBatch, datatypes::Schema, ipc::writer::FileWriter};
use arrow_json::LineDelimitedWriter;
use parquet::{
    arrow::ArrowWriter,
    basic::{Compression, ZstdLevel},
    file::properties::WriterProperties,
};
use rayon::prelude::*;

use crate::{
    Result,
    input::FileFormat,
    text::csv::{Dialect, Quote},
    wire,
};

/// How much of a batch one thread turns into CSV at a time.
const CSV_SLICE_BYTES: usize = 256 << 10;
/// A Parquet row group stays in memory until it is whole.
const ROW_GROUP_BYTES: usize = 64 << 20;

/// Writes one file. It blocks, and the file is whole only after [`Self::finish`].
pub struct Output<W: Write + Send>(Sink<W>);

enum Sink<W: Write + Send> {
    Delimited(Dialect, W),
    Jsonl(Box<LineDelimitedWriter<W>>),
    Parquet(Box<ArrowWriter<W>>),
    Arrow(Box<FileWriter<W>>),
    Xlsx(Box<xlsx::Sheet>, W),
}

impl<W: Write + Send> Output<W> {
    pub fn new(format: FileFormat, schema: &Schema, out: W) -> Result<Self> {
        let schema = without_read_metadata(schema);
        Ok(Self(match format {
            FileFormat::Csv => delimited(b',', &schema, out)?,
            FileFormat::Tsv => delimited(b'\t', &schema, out)?,
            FileFormat::Jsonl => Sink::Jsonl(Box::new(json::writer(out))),
            FileFormat::Parquet => {
                let properties = WriterProperties::builder()
                    .set_compression(Compression::ZSTD(ZstdLevel::default()))
                    .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
                    .build();
                Sink::Parquet(Box::new(ArrowWriter::try_new(out, schema.into(), Some(properties))?))
            }
            FileFormat::Arrow => Sink::Arrow(Box::new(FileWriter::try_new(out, &schema)?)),
            FileFormat::Xlsx => Sink::Xlsx(Box::new(xlsx::Sheet::new(&schema)?), out),
        }))
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match &mut self.0 {
            Sink::Delimited(dialect, out) => write_delimited(*dialect, batch, out)?,
            Sink::Jsonl(writer) => writer.write(batch)?,
            Sink::Parquet(writer) => writer.write(batch)?,
            Sink::Arrow(writer) => writer.write(batch)?,
            Sink::Xlsx(sheet, _) => sheet.write(batch)?,
        }
        Ok(())
    }

    /// Ends the file and flushes it. Returns warnings about what the format couldn't keep.
    pub fn finish(self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let mut out = match self.0 {
            Sink::Delimited(_, out) => out,
            Sink::Jsonl(writer) => writer.into_inner(),
            Sink::Parquet(writer) => writer.into_inner()?,
            Sink::Arrow(writer) => writer.into_inner()?,
            Sink::Xlsx(sheet, mut out) => {
                warnings = sheet.warnings();
                out.write_all(&sheet.into_bytes()?)?;
                out
            }
        };
        out.flush()?;
        Ok(warnings)
    }
}

/// A read's version and cursor say nothing true about a copy of its rows.
pub fn without_read_metadata(schema: &Schema) -> Schema {
    let mut schema = schema.clone();
    schema.metadata.retain(|key, _| !key.starts_with("tabledock."));
    schema
}

fn delimited<W: Write + Send>(delimiter: u8, schema: &Schema, mut out: W) -> Result<Sink<W>> {
    let dialect = Dialect { delimiter, ..Dialect::COMMA };
    let mut header = Vec::new();
    dialect.write_header(schema, &mut header);
    out.write_all(&header)?;
    Ok(Sink::Delimited(dialect, out))
}

/// All text is quoted, so that a reader doesn't take `"42"` for a number or `"NA"` for NULL.
fn write_delimited(dialect: Dialect, batch: &RecordBatch, out: &mut impl Write) -> Result<()> {
    let spell = |slice: RecordBatch| {
        let mut text = Vec::new();
        dialect.write_rows(&slice, Quote::AllText, &mut text).map(|()| text)
    };
    let slices = wire::split(batch, CSV_SLICE_BYTES);
    for text in slices.into_par_iter().map(spell).collect::<Result<Vec<_>>>()? {
        out.write_all(&text)?;
    }
    Ok(())
}
