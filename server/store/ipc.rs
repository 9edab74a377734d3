//! Batches and schemas as Arrow IPC streams.

use std::io::{Read, Write};

use arrow::{
    array::RecordBatch,
    buffer::Buffer,
    datatypes::{Schema, SchemaRef},
    ipc::{
        MetadataVersion,
        reader::{StreamDecoder, StreamReader},
        writer::{IpcWriteOptions, StreamWriter},
    },
};
use tabledock::{Result, error};

use crate::rules::Batches;

pub fn write(
    out: impl Write,
    schema: &Schema,
    batches: impl IntoIterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    // The default alignment of 64 would double the size of a small commit.
    let options = IpcWriteOptions::try_new(16, false, MetadataVersion::V5)?;
    let mut writer = StreamWriter::try_new_with_options(out, schema, options)?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    Ok(writer.finish()?)
}

pub fn read(source: impl Read + Send + 'static) -> Result<(SchemaRef, Batches)> {
    let reader = StreamReader::try_new_buffered(source, None)?;
    Ok((reader.schema(), Box::new(reader.map(|batch| Ok(batch?)))))
}

/// The first batch of a stream, without copying it.
pub fn read_one(mut stream: Buffer) -> Result<RecordBatch> {
    StreamDecoder::new()
        .decode(&mut stream)?
        .ok_or_else(|| error!(Internal, "a spilled batch is cut short"))
}
