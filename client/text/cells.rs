//! Arrow values to text.

use std::io::Write;

use arrow::{
    array::{
        Array, AsArray, BinaryArray, BooleanArray, Float32Array, Float64Array, Int64Array,
        StringArray, StringBuilder, UInt64Array,
    },
    buffer::NullBuffer,
    compute::cast,
    datatypes::DataType,
    util::display::{ArrayFormatter, FormatOptions},
};

use super::time::{Clock, to_ticks};
use crate::Result;

/// Writes the values of one column.
pub struct Cells<'a> {
    nulls: Option<NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Text(StringArray),
    Bool(BooleanArray),
    Signed(Int64Array),
    Unsigned(UInt64Array),
    Single(Float32Array),
    Double(Float64Array),
    Temporal(Int64Array, Clock),
    Binary(BinaryArray),
    Decimal(ArrayFormatter<'a>),
    /// One that JSON can't hold.
    Nested(ArrayFormatter<'a>),
}

impl<'a> Cells<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        use DataType::*;
        const DISPLAY: FormatOptions = FormatOptions::new().with_null("null");
        let to = |wide: DataType| cast(array, &wide).map(|array| array.to_data());
        let values = match array.data_type() {
            Null | Utf8 | LargeUtf8 | Utf8View => Values::Text(to(Utf8)?.into()),
            Boolean => Values::Bool(array.as_boolean().clone()),
            UInt64 => Values::Unsigned(array.as_primitive().clone()),
            Float16 | Float32 => Values::Single(to(Float32)?.into()),
            Float64 => Values::Double(array.as_primitive().clone()),
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
                Values::Binary(to(Binary)?.into())
            }
            whole if whole.is_integer() || matches!(whole, Duration(_)) => {
                Values::Signed(to(Int64)?.into())
            }
            other => match Clock::of(other) {
                Some(clock) => Values::Temporal(to_ticks(array)?, clock),
                None if other.is_numeric() => {
                    Values::Decimal(ArrayFormatter::try_new(array, &DISPLAY)?)
                }
                None => match super::json::write(array) {
                    Some(json) => Values::Text(json),
                    None => Values::Nested(ArrayFormatter::try_new(array, &DISPLAY)?),
                },
            },
        };
        Ok(Self { nulls: array.logical_nulls(), values })
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Whether values may hold any character, and so may need quoting.
    pub fn is_free_text(&self) -> bool {
        matches!(self.values, Values::Text(_) | Values::Nested(_))
    }

    /// The bytes of all values of a text column.
    pub fn all_text(&self) -> Option<&[u8]> {
        let Values::Text(array) = &self.values else { return None };
        let offsets = array.value_offsets();
        Some(&array.value_data()[offsets[0] as usize..offsets[array.len()] as usize])
    }

    /// Appends the value, as UTF-8. It must not be NULL.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        let mut put = |text: &str| out.extend_from_slice(text.as_bytes());
        match &self.values {
            Values::Text(array) => {
                let (start, length) = (array.value_offsets()[row], array.value_length(row));
                put_prefix::<64>(&array.value_data()[start as usize..], length as usize, out);
            }
            Values::Bool(array) => {
                let truth = usize::from(array.value(row));
                put_prefix::<5>([b"false", b"true "][truth], 5 - truth, out);
            }
            Values::Signed(array) => put(itoa::Buffer::new().format(array.value(row))),
            Values::Unsigned(array) => put(itoa::Buffer::new().format(array.value(row))),
            Values::Single(array) => put(zmij::Buffer::new().format(array.value(row))),
            Values::Double(array) => put(zmij::Buffer::new().format(array.value(row))),
            Values::Temporal(array, clock) => clock.write(array.value(row), out),
            Values::Binary(array) => {
                put("\\x");
                put(&hex::encode(array.value(row)));
            }
            Values::Decimal(formatter) | Values::Nested(formatter) => {
                // A Vec takes every write, and the formatter prints its own errors as text.
                let _ = write!(out, "{}", formatter.value(row));
            }
        }
    }
}

/// Appends the first `length` bytes. Copying `N` and cutting back has no branch to mispredict.
#[inline]
fn put_prefix<const N: usize>(bytes: &[u8], length: usize, out: &mut Vec<u8>) {
    let end = out.len() + length;
    match bytes.first_chunk::<N>().filter(|_| length <= N) {
        Some(window) => out.extend_from_slice(window),
        None => out.extend_from_slice(&bytes[..length]),
    }
    out.truncate(end);
}

/// A whole column as text. NULL stays NULL.
pub fn to_strings(array: &dyn Array) -> Result<StringArray> {
    if let Some(strings) = array.as_string_opt::<i32>() {
        return Ok(strings.clone());
    }
    let cells = Cells::new(array)?;
    let mut strings = StringBuilder::with_capacity(array.len(), array.len() * 8);
    let mut text = Vec::new();
    for row in 0..array.len() {
        if cells.is_null(row) {
            strings.append_null();
        } else {
            text.clear();
            cells.write(row, &mut text);
            strings.append_value(str::from_utf8(&text).unwrap_or_default());
        }
    }
    Ok(strings.finish())
}

/// One value, for a message: text is quoted, and long values are cut.
pub fn value_text(array: &dyn Array, row: usize) -> String {
    let value = array.slice(row, 1);
    match to_strings(&value) {
        Ok(text) if text.is_null(0) => "NULL".to_owned(),
        Ok(text) if array.data_type().is_string() => {
            format!("{:?}", crate::hint::shorten(text.value(0), 80))
        }
        Ok(text) => crate::hint::shorten(text.value(0), 80),
        Err(error) => error.message,
    }
}
