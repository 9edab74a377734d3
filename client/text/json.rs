//! Nested values as JSON text.
//!
//! Left alone, arrow-json would write NaN and infinity as `null`, so floats are spelled here.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, StringArray, new_empty_array},
    datatypes::{DataType, Field, FieldRef},
    error::ArrowError,
};
use arrow_json::{
    Encoder, EncoderFactory, EncoderOptions, ReaderBuilder,
    writer::{NullableEncoder, make_encoder},
};

use super::Cells;
use crate::{Result, bail};

/// `None` if JSON has no form for the type.
pub fn write(array: &dyn Array) -> Option<StringArray> {
    let field = Arc::new(Field::new("", array.data_type().clone(), true));
    let options = EncoderOptions::default()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(Spellings::Floats));
    let mut encoder = make_encoder(&field, array, &options).ok()?;
    let values = (0..array.len()).map(|row| {
        let mut json = Vec::new();
        (!encoder.is_null(row)).then(|| encoder.encode(row, &mut json))?;
        String::from_utf8(json).ok()
    });
    Some(values.collect())
}

pub fn read(text: &StringArray, to: &DataType) -> Result<ArrayRef> {
    let mut decoder = ReaderBuilder::new_with_field(Field::new("", to.clone(), true))
        .with_strict_mode(true)
        .with_batch_size(text.len() + 1)
        .build_decoder()?;
    for (row, json) in text.iter().enumerate() {
        decoder.decode(json.unwrap_or("null").as_bytes())?;
        decoder.decode(b"\n")?;
        if decoder.len() != row + 1 || decoder.has_partial_record() {
            bail!(Invalid, "the text is not one JSON value");
        }
    }
    Ok(decoder.flush()?.map_or_else(|| new_empty_array(to), |batch| batch.column(0).clone()))
}

/// The values that get the spelling of [`Cells`], at any depth.
#[derive(Debug, PartialEq)]
pub enum Spellings {
    Floats,
    #[cfg(feature = "files")]
    FloatsTimesAndBinary,
}

impl EncoderFactory for Spellings {
    fn make_default_encoder<'a>(
        &self,
        _field: &'a FieldRef,
        array: &'a dyn Array,
        _options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let numeric = match array.data_type() {
            other if other.is_floating() => true,
            _ if *self == Self::Floats => return Ok(None),
            DataType::Duration(_) => true,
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
