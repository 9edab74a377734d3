//! Record batches to Flight messages and back.
//!
//! arrow-flight's own decoders refuse messages that carry only metadata, which is how a writer
//! commits, and its encoder sizes a slice by the whole buffer behind it.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, OffsetSizeTrait, RecordBatch},
    buffer::{Buffer, OffsetBuffer},
    datatypes::{DataType, Schema, SchemaRef},
    error::ArrowError,
    ipc::{self, writer},
};
use arrow_flight::FlightData;

use crate::{Result, error};

/// Well under the 4 MiB that gRPC clients accept by default.
const MESSAGE_BYTES: usize = 2 << 20;

/// About how many bytes the rows of `batch` take, even if it is a slice of a larger one.
pub fn bytes_of(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| array_bytes(column)).sum()
}

fn array_bytes(array: &dyn Array) -> usize {
    fn spanned<O: OffsetSizeTrait>(offsets: &OffsetBuffer<O>, values: &dyn Array) -> usize {
        let (start, end) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
        size_of_val(&offsets[..]) + array_bytes(&values.slice(start, end - start))
    }
    let text = |offsets: &[i32]| (offsets[array.len()] - offsets[0]) as usize + 4 * array.len();
    let values = match array.data_type() {
        DataType::Utf8 => text(array.as_string::<i32>().offsets()),
        DataType::Binary => text(array.as_binary::<i32>().offsets()),
        DataType::List(_) => {
            spanned(array.as_list::<i32>().offsets(), array.as_list::<i32>().values())
        }
        DataType::LargeList(_) => {
            spanned(array.as_list::<i64>().offsets(), array.as_list::<i64>().values())
        }
        DataType::Map(..) => spanned(array.as_map().offsets(), array.as_map().entries()),
        DataType::FixedSizeList(..) => array_bytes(array.as_fixed_size_list().values()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|c| array_bytes(c)).sum(),
        // Slices of these share their values, so halving them gains nothing: count the rows.
        DataType::Dictionary(..)
        | DataType::RunEndEncoded(..)
        | DataType::Utf8View
        | DataType::BinaryView
        | DataType::ListView(_)
        | DataType::LargeListView(_)
        | DataType::Union(..) => array.len() * 16,
        other => match other.primitive_width() {
            Some(width) => width * array.len(),
            None => array.to_data().get_slice_memory_size().unwrap_or_default(),
        },
    };
    values + array.len().div_ceil(8)
}

/// `batch` as slices of at most `bytes`, unless one row is larger. None of them is empty.
pub fn split(batch: &RecordBatch, bytes: usize) -> Vec<RecordBatch> {
    let (rows, size) = (batch.num_rows(), bytes_of(batch));
    match rows {
        0 => Vec::new(),
        _ if rows == 1 || size <= bytes => vec![batch.clone()],
        _ => {
            let step = rows.div_ceil(size.div_ceil(bytes));
            (0..rows)
                .step_by(step)
                .flat_map(|start| split(&batch.slice(start, step.min(rows - start)), bytes))
                .collect()
        }
    }
}

pub struct Encoder {
    options: writer::IpcWriteOptions,
    dictionaries: writer::DictionaryTracker,
    context: writer::IpcWriteContext,
}

impl Encoder {
    /// Also gives the stream's first message.
    pub fn new(schema: &Schema) -> (Self, FlightData) {
        let options = writer::IpcWriteOptions::default();
        let mut dictionaries = writer::DictionaryTracker::new(false);
        let first = writer::IpcDataGenerator::default().schema_to_bytes_with_dictionary_tracker(
            schema,
            &mut dictionaries,
            &options,
        );
        (Self { options, dictionaries, context: Default::default() }, first.into())
    }

    pub fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<FlightData>> {
        let mut messages = Vec::new();
        for slice in split(batch, MESSAGE_BYTES) {
            let (dictionaries, rows) = writer::IpcDataGenerator::default().encode(
                &compact_views(slice)?,
                &mut self.dictionaries,
                &self.options,
                &mut self.context,
            )?;
            messages.extend(dictionaries.into_iter().chain([rows]).map(FlightData::from));
        }
        Ok(messages)
    }
}

/// Without this, each slice of a view column would carry the text of all slices.
fn compact_views(batch: RecordBatch) -> Result<RecordBatch> {
    let is_view = |c: &ArrayRef| matches!(c.data_type(), DataType::Utf8View | DataType::BinaryView);
    if !batch.columns().iter().any(is_view) {
        return Ok(batch);
    }
    let columns = batch.columns().iter().map(|column| match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()) as ArrayRef,
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        _ => column.clone(),
    });
    Ok(RecordBatch::try_new(batch.schema(), columns.collect())?)
}

/// What one message held.
pub enum Piece {
    Schema(SchemaRef),
    Batch(RecordBatch),
    /// A dictionary, or only metadata.
    Nothing,
}

#[derive(Default)]
pub struct Decoder {
    schema: Option<SchemaRef>,
    dictionaries: HashMap<i64, ArrayRef>,
    /// The most that one message may unpack to.
    max_bytes: Option<usize>,
    has_union: bool,
}

impl Decoder {
    pub fn with_limit(max_bytes: usize) -> Self {
        Self { max_bytes: Some(max_bytes), ..Self::default() }
    }

    pub fn decode(&mut self, message: &FlightData) -> Result<Piece> {
        self.read(message).map_err(|cause| match cause {
            ArrowError::MemoryError(why) => {
                error!(Exhausted, "{why}: send the rows in smaller batches")
            }
            _ => error!(Invalid, "bad Arrow message: {cause}"),
        })
    }

    fn read(&mut self, message: &FlightData) -> Result<Piece, ArrowError> {
        let bad = |why: &str| ArrowError::IpcError(why.to_owned());
        if message.data_header.is_empty() {
            return Ok(Piece::Nothing);
        }
        let header = ipc::root_as_message(&message.data_header).map_err(|e| bad(&e.to_string()))?;
        if let Some(schema) = header.header_as_schema() {
            let schema = Arc::new(ipc::convert::try_fb_to_schema(schema)?);
            self.has_union = schema
                .flattened_fields()
                .iter()
                .any(|field| matches!(field.data_type(), DataType::Union(..)));
            return match self.schema.replace(schema.clone()) {
                None => Ok(Piece::Schema(schema)),
                Some(first) if first == schema => Ok(Piece::Nothing),
                Some(_) => Err(bad("the schema changed within the stream")),
            };
        }
        let schema = self.schema.clone().ok_or_else(|| bad("rows came before their schema"))?;
        // arrow realigns the buffers that it borrows, except for those of a union.
        let body = match self.has_union {
            true => Buffer::from_slice_ref(&message.data_body),
            false => Buffer::from(message.data_body.clone()),
        };
        let version = header.version();
        if let Some(batch) =
            header.header_as_record_batch().or_else(|| header.header_as_dictionary_batch()?.data())
        {
            let bytes =
                unpacked_bytes(batch, &body).ok_or_else(|| bad("its buffers lie outside it"))?;
            if let Some(limit) = self.max_bytes.filter(|&limit| bytes > limit) {
                return Err(ArrowError::MemoryError(format!(
                    "a message unpacks to {bytes} bytes, over the limit of {limit}"
                )));
            }
        }
        if let Some(batch) = header.header_as_record_batch() {
            ipc::reader::read_record_batch(&body, batch, schema, &self.dictionaries, None, &version)
                .map(Piece::Batch)
        } else if let Some(batch) = header.header_as_dictionary_batch() {
            ipc::reader::read_dictionary(&body, batch, &schema, &mut self.dictionaries, &version)
                .map(|()| Piece::Nothing)
        } else {
            Err(bad("it is neither a schema, a dictionary nor a record batch"))
        }
    }
}

/// The size that a batch claims, before anything is decompressed. Values that take no room, such as
/// those of the null type, count a bit each. `None` if the claims can't be true.
fn unpacked_bytes(batch: ipc::RecordBatch<'_>, body: &[u8]) -> Option<usize> {
    let size = |claimed: i64| usize::try_from(claimed).ok();
    let mut bytes: usize = 0;
    for buffer in batch.buffers()? {
        let packed = body.get(size(buffer.offset())?..)?.get(..size(buffer.length())?)?;
        let claimed = batch
            .compression()
            .and(packed.first_chunk())
            .and_then(|prefix| size(i64::from_le_bytes(*prefix)));
        bytes = bytes.saturating_add(claimed.unwrap_or(packed.len()));
    }
    let mut values = size(batch.length())?;
    for node in batch.nodes()? {
        values = values
            .max(size(node.length()).filter(|_| (0..=node.length()).contains(&node.null_count()))?);
    }
    Some(bytes.max(values / 8))
}
