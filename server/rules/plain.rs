//! Encodings are not types: large, view, dictionary and run-end columns become plain ones on
//! arrival, so nothing further in needs to know them.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayData, ArrayRef, AsArray, RecordBatch, UInt64Array, make_array},
    compute::{CastOptions, cast_with_options, kernels::length::length, max, take_record_batch},
    datatypes::*,
};
use tabledock::{Result, bail, error, wire::bytes_of};

/// How deep lists and structs may nest.
const MAX_DEPTH: usize = 32;

pub fn children(data_type: &DataType) -> Vec<FieldRef> {
    use DataType::*;
    match data_type {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _) => vec![item.clone()],
        Struct(fields) => fields.to_vec(),
        _ => Vec::new(),
    }
}

/// A plain, nullable field. Of its metadata, it keeps only what makes an extension type.
pub fn field(incoming: &Field, name: &str) -> Result<FieldRef> {
    plain_field(incoming, name, 0).map_err(|error| error.within(format_args!("column {name:?}")))
}

fn plain_field(incoming: &Field, name: &str, depth: usize) -> Result<FieldRef> {
    let plain = Field::new(name, plain_type(incoming.data_type(), depth)?, true);
    let same_storage =
        std::mem::discriminant(plain.data_type()) == std::mem::discriminant(incoming.data_type());
    let metadata = incoming
        .metadata()
        .iter()
        .filter(|(key, _)| same_storage && key.starts_with("ARROW:extension:"));
    let metadata: std::collections::HashMap<_, _> =
        metadata.map(|(k, v)| (k.clone(), v.clone())).collect();
    Ok(plain.with_metadata(metadata).into())
}

fn plain_type(incoming: &DataType, depth: usize) -> Result<DataType> {
    use DataType::*;
    if depth > MAX_DEPTH {
        bail!(Exhausted, "it nests deeper than the limit of {MAX_DEPTH}");
    }
    let inner = |field: &Field, name: &str| plain_field(field, name, depth + 1);
    Ok(match incoming {
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView => Binary,
        Dictionary(_, values) => plain_type(values, depth + 1)?,
        RunEndEncoded(_, values) => plain_type(values.data_type(), depth + 1)?,
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            List(inner(item, "item")?)
        }
        FixedSizeList(item, size) => FixedSizeList(inner(item, "item")?, *size),
        Struct(fields) => Struct(fields.iter().map(|f| inner(f, f.name())).collect::<Result<_>>()?),
        Map(entries, sorted) => match children(entries.data_type()).as_slice() {
            [key, value] => {
                let key = Arc::new(inner(key, "key")?.as_ref().clone().with_nullable(false));
                Map(
                    Field::new_struct("entries", vec![key, inner(value, "value")?], false).into(),
                    *sorted,
                )
            }
            _ => bail!(Invalid, "a map must hold keys and values"),
        },
        Timestamp(unit, Some(zone)) if zone.is_empty() => Timestamp(*unit, None),
        Time32(TimeUnit::Microsecond | TimeUnit::Nanosecond)
        | Time64(TimeUnit::Second | TimeUnit::Millisecond)
        | FixedSizeBinary(..0) => {
            bail!(Invalid, "{incoming} is not a valid type")
        }
        other => other.clone(),
    })
}

/// `column` in the plain type of `field`.
pub fn column(column: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let plain = match column.data_type() == field.data_type() {
        true => Ok(column.clone()),
        false => cast_with_options(column, field.data_type(), &strict),
    };
    plain
        .and_then(|plain| check_decimals(&plain).map(|()| plain))
        .map_err(|cause| error!(Invalid, "column {:?}: {cause}", field.name()))
}

/// A decimal with more digits than its type says would be cut short in Parquet.
fn check_decimals(column: &ArrayRef) -> Result<(), arrow::error::ArrowError> {
    match *column.data_type() {
        DataType::Decimal32(digits, _) => {
            column.as_primitive::<Decimal32Type>().validate_decimal_precision(digits)
        }
        DataType::Decimal64(digits, _) => {
            column.as_primitive::<Decimal64Type>().validate_decimal_precision(digits)
        }
        DataType::Decimal128(digits, _) => {
            column.as_primitive::<Decimal128Type>().validate_decimal_precision(digits)
        }
        DataType::Decimal256(digits, _) => {
            column.as_primitive::<Decimal256Type>().validate_decimal_precision(digits)
        }
        _ if column.data_type().is_nested() => column
            .to_data()
            .child_data()
            .iter()
            .try_for_each(|child| check_decimals(&make_array(child.clone()))),
        _ => Ok(()),
    }
}

/// At most how many bytes one row gains when its shared values are written out.
pub fn growth_per_row(column: &ArrayRef) -> usize {
    let longest = |values: &dyn Array| {
        let lengths = arrow::compute::cast(&length(values).ok()?, &DataType::Int64).ok()?;
        max(lengths.as_primitive::<Int64Type>()).map(|longest| longest as usize)
    };
    let shared: Option<ArrayData> = match column.data_type() {
        DataType::Dictionary(..) | DataType::RunEndEncoded(..) => {
            column.to_data().child_data().last().cloned()
        }
        DataType::Utf8View | DataType::BinaryView => Some(column.to_data()),
        _ => None,
    };
    shared.map_or(0, |values| longest(&make_array(values)).unwrap_or(0) + 32)
}

/// `narrow` was taken from `wide`, whose columns may all share one message's buffer. If it is the
/// smaller part, it is copied, so that holding it doesn't hold the rest.
pub fn detached(narrow: RecordBatch, wide: &RecordBatch) -> Result<RecordBatch> {
    if narrow.num_columns() >= wide.num_columns() || bytes_of(&narrow) * 5 > bytes_of(wide) * 4 {
        return Ok(narrow);
    }
    Ok(take_record_batch(&narrow, &UInt64Array::from_iter_values(0..narrow.num_rows() as u64))?)
}
