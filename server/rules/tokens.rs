//! Content length: the words of each text value, and one for each other value that isn't NULL.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use tabledock::Result;

use super::{Batches, parallel};

pub fn count(batches: Batches) -> Result<u64> {
    parallel::map(batches, |batch: RecordBatch| {
        Ok(batch.columns().iter().map(of_column).sum::<u64>())
    })
    .sum()
}

fn of_column(column: &ArrayRef) -> u64 {
    match column.as_string_opt::<i32>() {
        Some(texts) => texts.iter().flatten().map(words).sum::<usize>() as u64,
        None => (column.len() - column.logical_null_count()) as u64,
    }
}

fn words(text: &str) -> usize {
    if !text.is_ascii() {
        return text.split_whitespace().count();
    }
    // Counting the starts of words has no branches, and is several times as quick.
    let blank = |byte: u8| (byte == b' ') | (byte.wrapping_sub(b'\t') < 5);
    let bytes = text.as_bytes();
    let later = bytes.iter().zip(bytes.iter().skip(1)).filter(|&(&a, &b)| blank(a) & !blank(b));
    later.count() + usize::from(bytes.first().is_some_and(|&first| !blank(first)))
}
