//! Arrow values as SQLite values, and back, with nothing lost and keys in the same order.
//!
//! | Arrow | SQLite |
//! |---|---|
//! | integers, bool, duration | `INTEGER` |
//! | uint64 | an integer, or from 2^63 on 20 digits of text, which SQLite orders after them |
//! | floats | `REAL`, but for what it would lose: the text `NaN` and the blob `-0.0` |
//! | binary | `BLOB` |
//! | the rest | `TEXT`, as [`tabledock::text`] spells it |

use std::sync::Arc;

use arrow::{
    array::*,
    compute::cast,
    datatypes::{DataType, UInt64Type},
};
use rusqlite::types::ValueRef;
use tabledock::{Result, text};

use crate::rules::convert::{self, Inexact};

pub fn declared_type(data_type: &DataType) -> &'static str {
    match data_type {
        // Any declared type would turn the text back into a number, or the numbers into text.
        DataType::UInt64 => "",
        DataType::Boolean | DataType::Duration(_) => "INTEGER",
        DataType::Binary | DataType::FixedSizeBinary(_) => "BLOB",
        whole if whole.is_integer() => "INTEGER",
        float if float.is_floating() => "REAL",
        _ => "TEXT",
    }
}

/// One column, ready to hand to SQLite.
pub enum Values {
    Integer(Int64Array),
    /// The text stands in where the integer is NULL.
    Unsigned(Int64Array, StringArray),
    Real(Float64Array),
    Text(StringArray),
    Blob(BinaryArray),
}

impl Values {
    pub fn new(array: &ArrayRef) -> Result<Self> {
        let to = |wide: DataType| cast(array, &wide).map(|array| array.to_data());
        Ok(match declared_type(array.data_type()) {
            "INTEGER" => Self::Integer(to(DataType::Int64)?.into()),
            "REAL" => Self::Real(to(DataType::Float64)?.into()),
            "BLOB" => Self::Blob(to(DataType::Binary)?.into()),
            "TEXT" => Self::Text(text::to_strings(array)?),
            _ => {
                let small: Int64Array = to(DataType::Int64)?.into();
                if small.null_count() == array.null_count() {
                    return Ok(Self::Integer(small));
                }
                let all = array.as_primitive::<UInt64Type>().iter();
                Self::Unsigned(small, all.map(|value| Some(format!("{:020}", value?))).collect())
            }
        })
    }

    /// As a query sees it.
    #[inline]
    pub fn get(&self, row: usize) -> ValueRef<'_> {
        match self {
            Self::Integer(a) | Self::Unsigned(a, _) if a.is_valid(row) => {
                ValueRef::Integer(a.value(row))
            }
            Self::Text(a) | Self::Unsigned(_, a) if a.is_valid(row) => {
                ValueRef::Text(a.value(row).as_bytes())
            }
            Self::Real(a) if a.is_valid(row) && a.value(row).is_nan() => ValueRef::Text(b"NaN"),
            Self::Real(a) if a.is_valid(row) => ValueRef::Real(a.value(row)),
            Self::Blob(a) if a.is_valid(row) => ValueRef::Blob(a.value(row)),
            _ => ValueRef::Null,
        }
    }

    /// As a file holds it.
    #[inline]
    pub fn stored(&self, row: usize) -> ValueRef<'_> {
        match self.get(row) {
            ValueRef::Real(zero) if zero.to_bits() == (-0f64).to_bits() => ValueRef::Blob(b"-0.0"),
            value => value,
        }
    }
}

/// Gathers one column of SQLite values in the narrowest form that holds them all.
pub enum Collector {
    Nulls(usize),
    Integers(Int64Builder),
    Reals(Float64Builder),
    Bytes { bytes: BinaryBuilder, blobs: bool },
}

impl Default for Collector {
    fn default() -> Self {
        Self::Nulls(0)
    }
}

impl Collector {
    /// For values that will get the type `to`. In text, a number's spelling must not depend on its
    /// neighbours.
    pub fn of(to: &DataType) -> Self {
        match to {
            DataType::Utf8 => Self::Bytes { bytes: BinaryBuilder::new(), blobs: false },
            _ => Self::default(),
        }
    }

    /// Returns about how many bytes the value takes.
    #[inline(always)]
    pub fn push(&mut self, value: ValueRef<'_>) -> usize {
        match (&mut *self, value) {
            (Self::Integers(all), ValueRef::Integer(value)) => all.append_value(value),
            (Self::Reals(all), ValueRef::Real(value)) => all.append_value(value),
            (Self::Bytes { bytes, blobs }, ValueRef::Text(text) | ValueRef::Blob(text)) => {
                *blobs |= matches!(value, ValueRef::Blob(_));
                bytes.append_value(text);
                return text.len() + 4;
            }
            (Self::Nulls(count), ValueRef::Null) => *count += 1,
            (Self::Integers(all), ValueRef::Null) => all.append_null(),
            (Self::Reals(all), ValueRef::Null) => all.append_null(),
            (Self::Bytes { bytes, .. }, ValueRef::Null) => bytes.append_null(),
            _ => return self.push_another_kind(value),
        }
        8
    }

    #[cold]
    fn push_another_kind(&mut self, value: ValueRef<'_>) -> usize {
        match (&mut *self, value) {
            (Self::Reals(all), ValueRef::Integer(whole)) if whole.unsigned_abs() <= 1 << 53 => {
                all.append_value(whole as f64)
            }
            (Self::Bytes { bytes, .. }, ValueRef::Integer(whole)) => {
                bytes.append_value(whole.to_string())
            }
            (Self::Bytes { bytes, .. }, ValueRef::Real(real)) => {
                bytes.append_value(zmij::Buffer::new().format(real))
            }
            _ => {
                let wider = match (&*self, value) {
                    (Self::Nulls(_), ValueRef::Integer(_)) => Self::Integers(Int64Builder::new()),
                    (Self::Nulls(_) | Self::Integers(_), ValueRef::Real(_)) => {
                        Self::Reals(Float64Builder::new())
                    }
                    _ => Self::Bytes { bytes: BinaryBuilder::new(), blobs: false },
                };
                match std::mem::replace(self, wider) {
                    Self::Nulls(count) => (0..count).for_each(|_| _ = self.push(ValueRef::Null)),
                    Self::Integers(mut all) => all
                        .finish()
                        .iter()
                        .for_each(|v| _ = self.push(v.map_or(ValueRef::Null, ValueRef::Integer))),
                    Self::Reals(mut all) => all
                        .finish()
                        .iter()
                        .for_each(|v| _ = self.push(v.map_or(ValueRef::Null, ValueRef::Real))),
                    Self::Bytes { .. } => {}
                }
                return self.push(value);
            }
        }
        8
    }

    /// A null, int64, float64, string or binary column. The collector starts afresh.
    pub fn finish(&mut self) -> ArrayRef {
        let mut array: ArrayRef = match std::mem::take(self) {
            Self::Nulls(count) => Arc::new(NullArray::new(count)),
            Self::Integers(mut all) => Arc::new(all.finish()),
            Self::Reals(mut all) => Arc::new(all.finish()),
            Self::Bytes { mut bytes, blobs } => {
                let bytes = bytes.finish();
                match (!blobs).then(|| StringArray::try_from_binary(bytes.clone())) {
                    Some(Ok(strings)) => Arc::new(strings),
                    _ => Arc::new(bytes),
                }
            }
        };
        array.shrink_to_fit();
        array
    }
}

/// Gives what a [`Collector`] gathered the type `to`.
pub fn typed(gathered: &ArrayRef, to: &DataType) -> Result<ArrayRef, Inexact> {
    let parse =
        |strings: &StringArray| text::parse(strings, to).map_err(|bad| Inexact { row: bad.row });
    let failed = |_| Inexact { row: 0 };
    match (gathered.data_type(), to) {
        (from, _) if from == to => Ok(gathered.clone()),
        (_, DataType::Binary | DataType::FixedSizeBinary(_)) => convert::exactly(gathered, to),
        (DataType::Utf8, _) => parse(gathered.as_string()),
        (DataType::Binary, _) => parse(convert::exactly(gathered, &DataType::Utf8)?.as_string()),
        (DataType::Int64, DataType::Duration(_))
        | (DataType::Float64, DataType::Float16 | DataType::Float32) => {
            cast(gathered, to).map_err(failed)
        }
        (DataType::Float64, _) if !to.is_integer() && convert::digits(to).is_some() => {
            // A double is good for 15 digits. More would show the noise in 0.1 + 0.2.
            let reals = gathered.as_primitive::<arrow::datatypes::Float64Type>().iter();
            parse(&reals.map(|real| Some(format!("{:.14e}", real?))).collect())
        }
        _ => convert::exactly(gathered, to),
    }
}
