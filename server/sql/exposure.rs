//! How a column's values look to SQL.
//!
//! Times are ISO text in UTC, as SQLite's own date functions write them. Decimals and uint64 are
//! numbers, unless one of the column's values is more than a SQLite number holds: see `wide`.

use arrow::{
    array::{Array, ArrayRef, Float64Array, Int64Array, StringArray},
    compute::cast,
    datatypes::DataType,
};
use tabledock::{
    Result,
    text::{self, time::Clock},
};

use super::collations::{NUMBER, Number, TIME, trim_fraction};
use crate::store::sqlite::values::{Values, declared_type};

/// A double keeps any number of this many digits apart from all others.
pub const DOUBLE_DIGITS: usize = 15;

/// Whether the type has values that no SQLite number holds.
pub fn may_be_wide(data_type: &DataType) -> bool {
    *data_type == DataType::UInt64
        || (data_type.is_numeric() && !data_type.is_integer() && !data_type.is_floating())
}

pub fn declaration(data_type: &DataType, is_wide: bool) -> String {
    match data_type {
        _ if is_wide => format!("TEXT COLLATE {NUMBER}"),
        _ if Clock::of(data_type).is_some() => format!("TEXT COLLATE {TIME}"),
        DataType::UInt64 => "INTEGER".to_owned(),
        _ if may_be_wide(data_type) => {
            if is_whole(data_type) { "INTEGER" } else { "REAL" }.to_owned()
        }
        _ => declared_type(data_type).to_owned(),
    }
}

fn is_whole(data_type: &DataType) -> bool {
    crate::rules::convert::digits(data_type).is_some_and(|(_, after_point)| after_point <= 0)
}

/// `None` if the column must be exposed as wide, and isn't yet.
pub fn expose(column: &ArrayRef, is_wide: bool) -> Result<Option<Values>> {
    let data_type = column.data_type();
    if is_wide {
        return Ok(Some(Values::Text(text::to_strings(column)?)));
    }
    if Clock::of(data_type).is_some() {
        let times = text::to_strings(column)?;
        let trimmed = times.iter().map(|time| Some(trim_fraction(time?.trim_end_matches('Z'))));
        return Ok(Some(Values::Text(trimmed.collect::<StringArray>())));
    }
    if may_be_wide(data_type) {
        let (values, nulls) = if is_whole(data_type) {
            let integers = Int64Array::from(cast(column, &DataType::Int64)?.to_data());
            (Values::Integer(integers.clone()), integers.null_count())
        } else {
            let is_short = |text: &&str| {
                text.len() <= DOUBLE_DIGITS
                    || Number::parse(text).is_some_and(|n| n.digits.len() <= DOUBLE_DIGITS)
            };
            let reals: Float64Array = text::to_strings(column)?
                .iter()
                .map(|text| text.filter(is_short)?.parse().ok())
                .collect();
            (Values::Real(reals.clone()), reals.null_count())
        };
        return Ok((nulls == column.null_count()).then_some(values));
    }
    if matches!(data_type, DataType::Float16 | DataType::Float32) {
        // By way of their shortest text, so that a stored 0.1 equals the literal 0.1.
        let doubles = cast(&text::to_strings(column)?, &DataType::Float64)?;
        return Values::new(&doubles).map(Some);
    }
    Values::new(column).map(Some)
}
