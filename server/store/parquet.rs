//! Parquet parts, written and read with their columns in parallel.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufReader, Read},
    ops::Range,
    os::unix::fs::FileExt,
    sync::Arc,
};

use arrow::{
    array::{ArrayRef, RecordBatch, RecordBatchOptions},
    compute::cast,
    datatypes::{DataType, Schema, SchemaRef},
};
use bytes::Bytes;
use parquet::{
    arrow::{
        ArrowWriter, ProjectionMask,
        arrow_reader::{
            ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
        },
        arrow_writer::{
            ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
        },
    },
    basic::{self, Encoding, ZstdLevel},
    file::{
        metadata::PageIndexPolicy,
        properties::{EnabledStatistics, WriterProperties},
        reader::{ChunkReader, Length},
        writer::SerializedFileWriter,
    },
    schema::types::ColumnPath,
};
use rayon::prelude::*;
use tabledock::{Result, protocol::Compression, task::Task, wire::bytes_of};

use super::{
    disk,
    scratch::{Reservation, Scratch},
};
use crate::rules::{Batches, key, storable::parquet_type};

/// A row group is held in memory until it is full, or the budget runs out.
const ROW_GROUP_ROWS: usize = 1 << 20;
const ROW_GROUP_BYTES: usize = 128 << 20;
const SMALLEST_ROW_GROUP_BYTES: usize = 4 << 20;
/// A sample decodes one page of each column for each row that it takes.
const PAGE_ROWS: usize = 8_192;

/// Each column is encoded by a task of its own, which waits only for that column's last batch.
pub struct Writer {
    file: SerializedFileWriter<disk::Writer>,
    factory: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    /// One for each leaf column of the open row group, if there is one.
    columns: Vec<Task<ArrowColumnWriter>>,
    /// The row group before, which is written once the next is under way.
    ended: Vec<Task<ArrowColumnChunk>>,
    group_rows: usize,
    scratch: Arc<Scratch>,
    /// For the open row group.
    reservation: Option<Reservation>,
}

impl Writer {
    /// It chooses encodings by `first`, without writing it.
    pub fn new(
        out: disk::Writer,
        first: &RecordBatch,
        compression: Compression,
        scratch: &Arc<Scratch>,
    ) -> Result<Self> {
        let fields = first.schema_ref().fields().iter();
        let fields = fields
            .map(|field| field.as_ref().clone().with_data_type(parquet_type(field.data_type())));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let writer =
            ArrowWriter::try_new(out, schema.clone(), Some(properties(first, compression)?))?;
        let (file, factory) = writer.into_serialized_writer()?;
        Ok(Self {
            file,
            factory,
            schema,
            columns: Vec::new(),
            ended: Vec::new(),
            group_rows: 0,
            scratch: scratch.clone(),
            reservation: None,
        })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut leaves = Vec::new();
        for (field, column) in self.schema.fields().iter().zip(batch.columns()) {
            leaves.extend(compute_leaves(field, &cast(column, field.data_type())?)?);
        }
        let mut fresh = Vec::new();
        if self.columns.is_empty() {
            let earlier =
                self.file.flushed_row_groups().len() + usize::from(!self.ended.is_empty());
            fresh = self.factory.create_column_writers(earlier)?;
        }
        let open = std::mem::take(&mut self.columns).into_iter().map(Task::wait);
        let mut bytes = bytes_of(batch);
        for (column, leaf) in fresh.into_iter().map(Ok).chain(open).zip(leaves) {
            let mut column = column?;
            bytes += column.memory_size();
            self.columns.push(Task::start(move || Ok(column.write(&leaf).map(|()| column)?)));
        }
        self.write_ended()?;

        self.group_rows += batch.num_rows();
        self.reservation = None;
        self.reservation = self
            .scratch
            .reserve(bytes)
            .filter(|_| bytes < ROW_GROUP_BYTES.min(self.scratch.budget() / 4));
        match self.reservation {
            None if bytes >= SMALLEST_ROW_GROUP_BYTES => {
                self.end_row_group().and_then(|()| self.write_ended())
            }
            _ if self.group_rows >= ROW_GROUP_ROWS => self.end_row_group(),
            _ => Ok(()),
        }
    }

    fn end_row_group(&mut self) -> Result<()> {
        for column in std::mem::take(&mut self.columns) {
            let column = column.wait()?;
            self.ended.push(Task::start(move || Ok(column.close()?)));
        }
        self.group_rows = 0;
        Ok(())
    }

    fn write_ended(&mut self) -> Result<()> {
        if !self.ended.is_empty() {
            let mut group = self.file.next_row_group()?;
            for chunk in self.ended.drain(..) {
                chunk.wait()?.append_to_row_group(&mut group)?;
            }
            group.close()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<disk::Writer> {
        self.end_row_group()?;
        self.write_ended()?;
        Ok(self.file.into_inner()?)
    }
}

fn properties(first: &RecordBatch, compression: Compression) -> Result<WriterProperties> {
    let mut properties = WriterProperties::builder()
        .set_compression(match compression {
            Compression::Zstd => basic::Compression::ZSTD(ZstdLevel::try_new(1)?),
            Compression::Snappy => basic::Compression::SNAPPY,
            Compression::None => basic::Compression::UNCOMPRESSED,
        })
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_dictionary_page_size_limit(2 << 20);
    for (field, column) in first.schema_ref().fields().iter().zip(first.columns()) {
        if field.data_type().is_nested() || repeats_often(column)? {
            continue;
        }
        let path = ColumnPath::new(vec![field.name().clone()]);
        properties = properties.set_column_dictionary_enabled(path.clone(), false);
        properties = match field.data_type() {
            DataType::Utf8 | DataType::Binary => {
                properties.set_column_encoding(path, Encoding::DELTA_LENGTH_BYTE_ARRAY)
            }
            DataType::Int32 | DataType::Int64 | DataType::Timestamp(..) => {
                properties.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED)
            }
            _ => properties,
        };
    }
    Ok(properties.build())
}

/// Whether a dictionary will pay. One repeat in 32 among 8,192 values points to at most about
/// 130,000 different ones.
fn repeats_often(column: &ArrayRef) -> Result<bool> {
    let values = key::encode(&[column.slice(0, column.len().min(8_192))])?;
    let different = values.iter().map(|value| value.data()).collect::<HashSet<_>>().len();
    Ok((values.num_rows() - different) * 32 >= values.num_rows())
}

/// The `columns` of a file with `schema`: all rows, or those in `spans`.
pub fn read(
    file: File,
    schema: &Schema,
    columns: &[usize],
    spans: Option<&[Range<usize>]>,
) -> Result<Batches> {
    let file = SharedFile { bytes: file.metadata()?.len(), file: file.into(), position: 0 };
    let pages = if spans.is_some() { PageIndexPolicy::Optional } else { PageIndexPolicy::Skip };
    let metadata = ArrowReaderMetadata::load(
        &file,
        ArrowReaderOptions::new().with_offset_index_policy(pages),
    )?;
    let groups = metadata.metadata().row_groups();
    let rows = groups.iter().map(|group| group.num_rows() as usize).sum::<usize>();
    let row_bytes =
        groups.iter().map(|group| decoded_bytes(group) / (group.num_rows() as usize).max(1)).max();
    let batch_rows = ((8 << 20) / row_bytes.unwrap_or(1).max(1)).clamp(1, 1 << 15);

    // Each reader takes a few neighbouring columns, and all step together.
    let mut needed = columns.to_vec();
    needed.sort_unstable();
    needed.dedup();
    let mut readers = Vec::new();
    for share in needed.chunks(needed.len().div_ceil(16).max(1)) {
        let mask = ProjectionMask::roots(metadata.parquet_schema(), share.iter().copied());
        let mut reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
                .with_projection(mask)
                .with_batch_size(batch_rows);
        if let Some(spans) = spans {
            reader = reader.with_row_selection(RowSelection::from_consecutive_ranges(
                spans.iter().cloned(),
                rows,
            ));
        }
        readers.push(reader.build()?);
    }
    let order: Vec<usize> =
        columns.iter().map(|at| needed.partition_point(|other| other < at)).collect();
    let schema: SchemaRef = schema.project(columns)?.into();
    Ok(Box::new(std::iter::from_fn(move || {
        let shares: Option<Vec<_>> =
            readers.par_iter_mut().with_max_len(1).map(Iterator::next).collect();
        let shares = shares?.into_iter().collect::<Result<Vec<RecordBatch>, _>>();
        Some(shares.map_err(Into::into).and_then(|shares| join(&shares, &order, &schema)))
    })))
}

/// Dictionaries make the encoded size a poor guide, so the writer's count of text is added.
fn decoded_bytes(group: &parquet::file::metadata::RowGroupMetaData) -> usize {
    let columns = group.columns().iter();
    columns
        .map(|c| (c.num_values() * 8 + c.unencoded_byte_array_data_bytes().unwrap_or(0)) as usize)
        .sum()
}

fn join(shares: &[RecordBatch], order: &[usize], schema: &SchemaRef) -> Result<RecordBatch> {
    let read: Vec<&ArrayRef> = shares.iter().flat_map(RecordBatch::columns).collect();
    let columns =
        order.iter().zip(schema.fields()).map(|(&at, field)| cast(read[at], field.data_type()));
    let options =
        RecordBatchOptions::new().with_row_count(shares.first().map(RecordBatch::num_rows));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns.collect::<Result<_, _>>()?,
        &options,
    )?)
}

/// A file that several threads read at once. Clones of a `File` would share one position.
#[derive(Clone)]
struct SharedFile {
    file: Arc<File>,
    bytes: u64,
    position: u64,
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|&count| self.position += count as u64)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.bytes
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(512, Self { position, ..self.clone() }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        // A damaged file may claim any length.
        let mut bytes = vec![0; length.min(self.bytes as usize)];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}
