//! Text to Arrow values.

use std::sync::Arc;

use arrow::{
    array::{
        Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Int64Array, StringArray,
        new_null_array,
    },
    compute::cast,
    datatypes::{DataType, Float64Type},
};

use super::time::{Clock, from_ticks};

/// The first row whose text is not a value of the type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unreadable {
    pub row: usize,
}

/// Reads text as `to`. It never drops a digit of an integer, decimal or time; a float becomes the
/// nearest one.
pub fn parse(text: &StringArray, to: &DataType) -> Result<ArrayRef, Unreadable> {
    let values = read_or_null(text, to).unwrap_or_else(|_| new_null_array(to, text.len()));
    let nulls = values.logical_nulls().filter(|nulls| nulls.null_count() > text.null_count());
    let lost = |row: &usize| match &nulls {
        Some(nulls) if nulls.is_null(*row) => text.is_valid(*row),
        _ => false,
    };
    let first_lost = if nulls.is_some() { (0..text.len()).find(lost) } else { None };
    match first_lost.into_iter().chain(first_distorted(text, &values)).min() {
        Some(row) => Err(Unreadable { row }),
        None => Ok(values),
    }
}

fn read_or_null(text: &StringArray, to: &DataType) -> crate::Result<ArrayRef> {
    Ok(match (to, Clock::of(to)) {
        (_, Some(clock)) => {
            from_ticks(&text.iter().map(|value| clock.read(value?)).collect::<Int64Array>(), to)?
        }
        (DataType::Null, _) => new_null_array(to, text.len()),
        (DataType::Boolean, _) => {
            let read = |value: &str| {
                let truth = value.eq_ignore_ascii_case("true");
                (truth || value.eq_ignore_ascii_case("false")).then_some(truth)
            };
            Arc::new(text.iter().map(|value| read(value?)).collect::<BooleanArray>())
        }
        (DataType::Binary | DataType::FixedSizeBinary(_), _) => {
            let read = |value: &str| hex::decode(value.strip_prefix("\\x")?).ok();
            cast(&text.iter().map(|value| read(value?)).collect::<BinaryArray>(), to)?
        }
        (DataType::Duration(_), _) => cast(&cast(text, &DataType::Int64)?, to)?,
        _ if to.is_nested() => super::json::read(text, to)?,
        _ => cast(text, to)?,
    })
}

/// Arrow rounds a decimal to its scale, and turns a float that is too large into infinity.
fn first_distorted(text: &StringArray, values: &ArrayRef) -> Option<usize> {
    match values.data_type() {
        DataType::Decimal32(_, scale)
        | DataType::Decimal64(_, scale)
        | DataType::Decimal128(_, scale)
        | DataType::Decimal256(_, scale) => text
            .iter()
            .position(|value| value.is_some_and(|v| decimal_places(v) > i64::from(*scale))),
        float if float.is_floating() => {
            let wide = cast(values, &DataType::Float64).ok()?;
            wide.as_primitive::<Float64Type>().values().iter().enumerate().position(
                |(row, value)| {
                    value.is_infinite() && text.value(row).contains(|c: char| c.is_ascii_digit())
                },
            )
        }
        _ => None,
    }
}

/// How many digits after the point a number needs: 1 for `2.50`, and -2 for `3e2`.
fn decimal_places(number: &str) -> i64 {
    let (digits, exponent) = number.trim().split_once(['e', 'E']).unwrap_or((number.trim(), "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let places = match fraction.trim_end_matches('0').len() {
        0 if !whole.contains(|c| ('1'..='9').contains(&c)) => return i64::MIN,
        0 => whole.trim_end_matches('0').len() as i64 - whole.len() as i64,
        places => places as i64,
    };
    places.saturating_sub(exponent.parse().unwrap_or(0))
}
