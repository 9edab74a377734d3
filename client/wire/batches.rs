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
}

impl Decoder {
    pub fn decode(&mut self, message: &FlightData) -> Result<Piece> {
        self.read(message).map_err(|cause| error!(Invalid, "bad Arrow message: {cause}"))
    }

    fn read(&mut self, message: &FlightData) -> Result<Piece, ArrowError> {
        let bad = |why: &str| ArrowError::IpcError(why.to_owned());
        if message.data_header.is_empty() {
            return Ok(Piece::Nothing);
        }
        let header = ipc::root_as_message(&message.data_header).map_err(|e| bad(&e.to_string()))?;
        if let Some(schema) = header.header_as_schema() {
            let schema = Arc::new(ipc::convert::try_fb_to_schema(schema)?);
            return match self.schema.replace(schema.clone()) {
                None => Ok(Piece::Schema(schema)),
                Some(first) if first == schema => Ok(Piece::Nothing),
                Some(_) => Err(bad("the schema changed within the stream")),
            };
        }
        let schema = self.schema.clone().ok_or_else(|| bad("rows came before their schema"))?;
        let (body, version) = (Buffer::from(message.data_body.clone()), header.version());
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
