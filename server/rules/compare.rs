//! When data is the same: NULL equals NULL, NaN equals NaN, and -0.0 differs from 0.0.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch, make_comparator},
    buffer::BooleanBuffer,
    compute::{cast, kernels::cmp::distinct},
    datatypes::{DataType, Float64Type},
};
use tabledock::Result;
use xxhash_rust::xxh3::xxh3_128;

use super::{Batches, key, parallel, run::Run};

/// Which rows differ between two columns of one type.
pub fn differences(left: &ArrayRef, right: &ArrayRef) -> Result<BooleanBuffer> {
    let (left, right) = (one_nan(left)?, one_nan(right)?);
    if left.data_type().is_nested() {
        let compare = make_comparator(&left, &right, Default::default())?;
        return Ok(BooleanBuffer::collect_bool(left.len(), |row| compare(row, row).is_ne()));
    }
    Ok(distinct(&left, &right)?.into_parts().0)
}

/// Arrow compares floats by their bits, and NaN has many.
fn one_nan(column: &ArrayRef) -> Result<ArrayRef> {
    if !column.data_type().is_floating() {
        return Ok(column.clone());
    }
    let doubles = cast(column, &DataType::Float64)?;
    let canonical = |value: f64| if value.is_nan() { f64::NAN } else { value };
    Ok(Arc::new(doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(canonical)))
}

/// The positions at which two runs with the same keys differ in any of `columns`.
pub fn differing_rows(left: &Run, right: &Run, columns: &[usize]) -> Result<Vec<u32>> {
    if left.is_empty() {
        return Ok(Vec::new());
    }
    let (ours, theirs) = (left.gatherer(), right.gatherer());
    let mut differs = BooleanBuffer::new_unset(left.len());
    for (done, &at) in columns.iter().enumerate() {
        differs = &differs | &ours.differences(&theirs, at)?;
        if differs.count_set_bits() > left.len() / 2 {
            // Most rows are settled, so go on with only the others.
            let mut found: Vec<u32> = differs.set_indices_u32().collect();
            let open = left.other_positions(&found);
            let more = differing_rows(&left.pick(&open), &right.pick(&open), &columns[done + 1..])?;
            found.extend(more.into_iter().map(|position| open[position as usize]));
            found.sort();
            return Ok(found);
        }
    }
    Ok(differs.set_indices_u32().collect())
}

/// A 128-bit sum over rows, equal for the same rows in any order. It compares tables that have no
/// key to match their rows by.
pub fn digest(batches: Batches) -> Result<u128> {
    let of_batch = |batch: RecordBatch| {
        if batch.num_columns() == 0 {
            return Ok(batch.num_rows() as u128);
        }
        let rows = key::encode(&batch.columns().iter().map(one_nan).collect::<Result<Vec<_>>>()?)?;
        Ok(rows.iter().fold(0, |sum: u128, row| sum.wrapping_add(xxh3_128(row.data()))))
    };
    parallel::map(batches, of_batch).try_fold(0, |sum: u128, part| Ok(sum.wrapping_add(part?)))
}
