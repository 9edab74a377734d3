//! JSON Lines that lose nothing.
//!
//! arrow-json lays out rows, lists and structs. Left alone, it would write NaN and infinity as
//! `null`, so floats, times and binary values are spelled here, at any depth.

use std::{io::Write, sync::Arc};

use arrow::{
    array::Array,
    datatypes::{DataType, FieldRef},
    error::ArrowError,
};
use arrow_json::{
    Encoder, EncoderFactory, EncoderOptions, LineDelimitedWriter, WriterBuilder,
    writer::NullableEncoder,
};

use crate::text::Cells;

pub fn writer<W: Write>(out: W) -> LineDelimitedWriter<W> {
    WriterBuilder::new()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(Spellings))
        .build(out)
}

#[derive(Debug)]
struct Spellings;

impl EncoderFactory for Spellings {
    fn make_default_encoder<'a>(
        &self,
        _field: &'a FieldRef,
        array: &'a dyn Array,
        _options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let numeric = match array.data_type() {
            DataType::Duration(_) => true,
            other if other.is_floating() => true,
            other if other.is_temporal() || other.is_binary() => false,
            _ => return Ok(None),
        };
        let cells = Cells::new(array).map_err(|error| ArrowError::JsonError(error.message))?;
        let encoder = Spelled { cells, numeric, text: Vec::new() };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.logical_nulls())))
    }
}

struct Spelled<'a> {
    cells: Cells<'a>,
    numeric: bool,
    text: Vec<u8>,
}

impl Encoder for Spelled<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        self.text.clear();
        self.cells.write(row, &mut self.text);
        // `NaN` and `inf` are not JSON numbers, so they go as strings.
        if self.numeric && self.text.last().is_some_and(u8::is_ascii_digit) {
            out.extend_from_slice(&self.text);
        } else {
            // A Vec takes every write.
            let _ = serde_json::to_writer(out, &String::from_utf8_lossy(&self.text));
        }
    }
}
