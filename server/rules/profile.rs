//! What a column's values are like: a histogram for numbers and times, and otherwise the most
//! common values. It is meant for a sample, since it holds a little of each row.

use std::cmp::Reverse;

use arrow::{
    array::{Array, ArrayRef, AsArray, Float64Array},
    compute::{cast, concat, sort},
    datatypes::{DataType, Schema},
};
use indexmap::IndexMap;
use serde::Serialize;
use tabledock::{
    Result, hint,
    text::{
        time::{Clock, to_ticks},
        to_strings,
    },
};
use xxhash_rust::xxh3::xxh3_128;

use super::Batches;

const BINS: usize = 20;
const COMMON_VALUES: usize = 8;
const LABEL_BYTES: usize = 100;

#[derive(Serialize)]
pub struct Profile {
    name: String,
    rows: usize,
    nulls: usize,
    #[serde(flatten)]
    shape: Shape,
}

#[derive(Serialize)]
#[serde(tag = "shape", rename_all = "snake_case")]
enum Shape {
    /// Equal steps from `min` to `max`. NaN and the infinities are in none of them.
    Histogram { min: String, max: String, bins: Vec<usize> },
    /// `common` has the most frequent first.
    Categories { distinct: usize, common: Vec<(String, usize)> },
}

pub fn of_columns(schema: &Schema, batches: Batches) -> Result<Vec<Profile>> {
    let mut tallies: Vec<Tally> = schema.fields().iter().map(|_| Tally::default()).collect();
    for batch in batches {
        let batch = batch?;
        tallies
            .iter_mut()
            .zip(batch.columns())
            .try_for_each(|(tally, column)| tally.add(column))?;
    }
    let tallies = tallies.into_iter().zip(schema.fields());
    tallies.map(|(tally, field)| tally.finish(field.name())).collect()
}

#[derive(Default)]
struct Tally {
    rows: usize,
    nulls: usize,
    /// The values of a column that has a scale.
    measures: Vec<ArrayRef>,
    /// A label and a count for each value, by its hash, so that long values take little room.
    counts: IndexMap<u128, (String, usize)>,
}

impl Tally {
    fn add(&mut self, column: &ArrayRef) -> Result<()> {
        self.rows += column.len();
        self.nulls += column.logical_null_count();
        let data_type = column.data_type();
        if data_type.is_numeric()
            || matches!(data_type, DataType::Duration(_))
            || Clock::of(data_type).is_some()
        {
            self.measures.push(column.clone());
            return Ok(());
        }
        self.count(column.as_ref())
    }

    fn count(&mut self, column: &dyn Array) -> Result<()> {
        for value in to_strings(column)?.iter().flatten() {
            let entry = self.counts.entry(xxh3_128(value.as_bytes()));
            entry.or_insert_with(|| (hint::shorten(value, LABEL_BYTES), 0)).1 += 1;
        }
        Ok(())
    }

    fn finish(mut self, name: &str) -> Result<Profile> {
        let mut shape = None;
        if !self.measures.is_empty() {
            let values = concat(&self.measures.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            shape = histogram(sort(values.as_ref(), None)?.as_ref())?;
            if shape.is_none() {
                self.count(values.as_ref())?;
            }
        }
        let shape = shape.unwrap_or_else(|| categories(self.counts.into_values().collect()));
        Ok(Profile { name: name.to_owned(), rows: self.rows, nulls: self.nulls, shape })
    }
}

fn categories(mut common: Vec<(String, usize)>) -> Shape {
    let distinct = common.len();
    common.sort_by_key(|(_, count)| Reverse(*count));
    common.truncate(COMMON_VALUES);
    Shape::Categories { distinct, common }
}

/// `None` unless the finite values span some distance.
fn histogram(sorted: &dyn Array) -> Result<Option<Shape>> {
    let scale = on_scale(sorted)?;
    let finite: Vec<(usize, f64)> = scale
        .iter()
        .enumerate()
        .filter_map(|(row, value)| Some((row, value.filter(|value| value.is_finite())?)))
        .collect();
    let (Some(&(first, low)), Some(&(last, high))) = (finite.first(), finite.last()) else {
        return Ok(None);
    };
    // Halved, so that the distance between any two floats is finite.
    let above_low = |value: f64| value / 2.0 - low / 2.0;
    if above_low(high) <= 0.0 {
        return Ok(None);
    }
    // A few whole numbers get a bin each, which leaves no false gaps between them.
    let is_whole = finite.iter().all(|(_, value)| value.fract() == 0.0);
    let steps =
        if is_whole && high - low < 2.0 * BINS as f64 { (high - low) as usize + 1 } else { BINS };
    let mut bins = vec![0; steps];
    for (_, value) in finite {
        let step = (above_low(value) / above_low(high) * steps as f64) as usize;
        bins[step.min(steps - 1)] += 1;
    }
    let text = |row| to_strings(sorted.slice(row, 1).as_ref()).map(|text| text.value(0).to_owned());
    Ok(Some(Shape::Histogram { min: text(first)?, max: text(last)?, bins }))
}

fn on_scale(values: &dyn Array) -> Result<Float64Array> {
    let floats = match Clock::of(values.data_type()) {
        Some(_) => cast(&to_ticks(values)?, &DataType::Float64)?,
        None => cast(values, &DataType::Float64)?,
    };
    Ok(floats.as_primitive().clone())
}
