//! Nested values as JSON text.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, StringArray, new_empty_array},
    datatypes::{DataType, Field},
};
use arrow_json::{EncoderOptions, ReaderBuilder, writer::make_encoder};

use crate::{Result, bail};

/// `None` if JSON has no form for the type.
pub fn write(array: &dyn Array) -> Option<StringArray> {
    let field = Arc::new(Field::new("", array.data_type().clone(), true));
    let options = EncoderOptions::default().with_explicit_nulls(true);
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
