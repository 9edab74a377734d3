//! Conversions between types. One is *exact* when converting back gives the same value.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, StringArray, new_null_array},
    compute::cast,
    datatypes::{DataType, FieldRef, Float64Type},
};
use tabledock::text::{
    self,
    time::{Clock, is_utc},
};

use super::{Batches, compare::differences, plain::children};

/// The first row that doesn't convert exactly.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Inexact {
    pub row: usize,
}

pub fn exactly(column: &ArrayRef, to: &DataType) -> Result<ArrayRef, Inexact> {
    let from = column.data_type();
    if from == to {
        return Ok(column.clone());
    }
    let nulls = column.logical_nulls();
    let has_value = |row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
    let Some(row) = (0..column.len()).find(has_value) else {
        return Ok(new_null_array(to, column.len()));
    };
    let hopeless = Inexact { row };
    let (converted, back) = match (from, to) {
        _ if fill_nulls(from, to).as_ref() == Some(to) => {
            return cast(column, to).map_err(|_| hopeless);
        }
        _ if is_related(from, to) => {
            let converted = cast(column, to).map_err(|_| hopeless)?;
            let back = cast(&converted, from).map_err(|_| hopeless)?;
            (converted, back)
        }
        (DataType::Utf8, _) => return from_text(column.as_string(), to),
        (_, DataType::Utf8) => {
            let strings = text::to_strings(column).map_err(|_| hopeless)?;
            let back = text::parse(&strings, from).map_err(|bad| Inexact { row: bad.row })?;
            (Arc::new(strings) as ArrayRef, back)
        }
        _ => return Err(hopeless),
    };
    let changed = differences(column, &back).map_err(|_| hopeless)?.set_indices().next();
    match changed.into_iter().chain(first_vague_float(column, &converted)).min() {
        Some(row) => Err(Inexact { row }),
        None => Ok(converted),
    }
}

/// Whether the column `at` of every batch converts exactly.
pub fn all_convert(batches: Batches, at: usize, to: &DataType) -> tabledock::Result<bool> {
    for batch in batches {
        if exactly(batch?.column(at), to).is_err() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The type that both are, once each takes the other's type wherever it has the null type. A batch
/// of empty lists arrives as `list<null>`, and that is no difference from `list<int64>`.
pub fn fill_nulls(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let field = |a: &FieldRef, b: &FieldRef| {
        let filled = fill_nulls(a.data_type(), b.data_type()).filter(|_| a.name() == b.name())?;
        Some(Arc::new(a.as_ref().clone().with_data_type(filled)))
    };
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (List(a), List(b)) => field(a, b).map(List),
        (FixedSizeList(a, size), FixedSizeList(b, same)) if size == same => {
            Some(FixedSizeList(field(a, b)?, *size))
        }
        (Map(a, sorted), Map(b, same)) if sorted == same => Some(Map(field(a, b)?, *sorted)),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            a.iter().zip(b).map(|(a, b)| field(a, b)).collect::<Option<_>>().map(Struct)
        }
        _ => None,
    }
}

/// Whether a cast between the types keeps the meaning. A number is not a timestamp, though it
/// would survive the trip.
fn is_related(a: &DataType, b: &DataType) -> bool {
    use DataType::*;
    let family = |data_type: &DataType| match data_type {
        number if number.is_numeric() || *number == Boolean => Some(0),
        Date32 | Date64 | Timestamp(..) => Some(1),
        Time32(_) | Time64(_) => Some(2),
        Duration(_) => Some(3),
        Utf8 | Binary | FixedSizeBinary(_) => Some(4),
        List(_) | FixedSizeList(..) => Some(5),
        Struct(_) => Some(6),
        Map(..) => Some(7),
        _ => None,
    };
    let (ours, theirs) = (children(a), children(b));
    let has_twin = |our: &FieldRef| {
        theirs.iter().any(|their| {
            let (a, b) = (our.data_type(), their.data_type());
            our.name() == their.name() && (a == b || a.is_null() || b.is_null() || is_related(a, b))
        })
    };
    family(a).is_some()
        && family(a) == family(b)
        && ours.len() == theirs.len()
        && ours.iter().all(has_twin)
}

/// Past 2^53 a float stands for several whole numbers, so it is none of them exactly.
fn first_vague_float(from: &ArrayRef, to: &ArrayRef) -> Option<usize> {
    let floats = match (from.data_type(), to.data_type()) {
        (a, b) if a.is_floating() && b.is_numeric() && !b.is_floating() => from,
        (a, b) if b.is_floating() && a.is_numeric() && !a.is_floating() => to,
        _ => return None,
    };
    let floats = cast(floats, &DataType::Float64).ok()?;
    floats
        .as_primitive::<Float64Type>()
        .iter()
        .position(|value| value.is_some_and(|v| v.abs() > 2f64.powi(53)))
}

fn from_text(strings: &StringArray, to: &DataType) -> Result<ArrayRef, Inexact> {
    let values = text::parse(strings, to).map_err(|bad| Inexact { row: bad.row })?;
    let back = text::to_strings(&values).map_err(|_| Inexact { row: 0 })?;
    let same = |given: &str, back: &str| match Clock::of(to) {
        // ISO 8601 has several spellings. An offset must not be lost, nor a zone guessed.
        Some(Clock::Timestamp { zoned, .. }) => {
            zoned == has_offset(given) || (!has_offset(given) && is_utc(to))
        }
        Some(_) => !has_offset(given),
        None if to.is_floating() => given == back || back.strip_suffix(".0") == Some(given),
        None if to.is_numeric() && !to.is_integer() => without_zeros(given) == without_zeros(back),
        None => given == back,
    };
    match strings
        .iter()
        .zip(&back)
        .position(|pair| matches!(pair, (Some(a), Some(b)) if !same(a, b)))
    {
        Some(row) => Err(Inexact { row }),
        None => Ok(values),
    }
}

fn has_offset(timestamp: &str) -> bool {
    timestamp.get("2026-01-31T".len()..).is_some_and(|time| time.contains(['Z', 'z', '+', '-']))
}

fn without_zeros(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

/// The digits before and after the point that a type of exact numbers may need.
pub fn digits(data_type: &DataType) -> Option<(i16, i16)> {
    use DataType::*;
    match *data_type {
        Decimal32(all, after)
        | Decimal64(all, after)
        | Decimal128(all, after)
        | Decimal256(all, after) => Some((i16::from(all) - i16::from(after), after.into())),
        _ if data_type.is_integer() => Some((data_type.primitive_width()? as i16 * 5 / 2 + 1, 0)),
        _ => None,
    }
}

/// The types to try, in order, for a column that must hold the values of both.
pub fn wider_types(stored: &DataType, incoming: &DataType) -> Vec<DataType> {
    use DataType::*;
    let mut types = Vec::new();
    match (stored, incoming) {
        _ if !is_related(stored, incoming) || *stored == Boolean => {}
        (Timestamp(_, ours), Timestamp(unit, theirs)) => {
            types.extend(
                (ours.is_some() == theirs.is_some()).then(|| Timestamp(*unit, ours.clone())),
            );
        }
        (Utf8 | Binary | FixedSizeBinary(_), _) => types.push(Binary),
        _ if stored.is_floating() || incoming.is_floating() => types.push(Float64),
        _ => match (digits(stored), digits(incoming)) {
            (Some(ours), Some(theirs)) => {
                if stored.is_integer() && incoming.is_integer() {
                    types.extend((theirs > ours).then(|| incoming.clone()));
                    types.push(Int64);
                }
                let after = ours.1.max(theirs.1);
                let all = ours.0.max(theirs.0) + after;
                types.push(Decimal128(all.clamp(1, 38) as u8, after.min(38) as i8));
                types.push(Decimal256(76, after as i8));
            }
            _ => types.push(incoming.clone()),
        },
    }
    types.push(Utf8);
    types
}

#[cfg(test)]
mod tests {
    use arrow::array::{Float64Array, Int64Array, TimestampNanosecondArray};
    use tabledock::protocol::ColumnType;

    use super::*;

    fn converts(column: impl Array + 'static, to: &str) -> bool {
        exactly(&(Arc::new(column) as ArrayRef), &to.parse::<ColumnType>().unwrap().0).is_ok()
    }

    #[test]
    fn text_converts_only_if_nothing_is_lost() {
        for (text, to, exact) in [
            ("42", "int64", true),
            ("007", "int64", false),
            ("300", "int8", false),
            ("3", "float64", true),
            ("1.10", "float64", false),
            ("1.5", "decimal(9,2)", true),
            ("1.555", "decimal(9,2)", false),
            ("2026-01-31T10:00:00Z", "timestamp[us, UTC]", true),
            ("2026-01-31 10:00:00+02:00", "timestamp[us]", false),
            ("2026-01-31 10:00:00", "timestamp[us, Europe/Oslo]", false),
            ("2026-01-31 10:00:00.5", "timestamp[s]", false),
            ("2026-01-31 10:00:00", "date", false),
            ("2026-01-31 10:00:00.1234567891", "timestamp[ns]", false),
            ("2016-12-31 23:59:60", "timestamp[s]", false),
        ] {
            assert_eq!(converts(StringArray::from(vec![text]), to), exact, "{text} as {to}");
        }
    }

    #[test]
    fn numbers_convert_only_if_nothing_is_lost() {
        assert!(converts(Float64Array::from(vec![3.0]), "int64"));
        for vague in [3.5, -0.0, f64::NAN, 2f64.powi(60)] {
            assert!(!converts(Float64Array::from(vec![vague]), "int64"), "{vague}");
        }
        assert!(!converts(Int64Array::from(vec![(1 << 53) + 1]), "float64"));
        assert!(!converts(Int64Array::from(vec![5]), "timestamp"));
        assert!(!converts(TimestampNanosecondArray::from(vec![1]), "timestamp[us]"));
    }
}
