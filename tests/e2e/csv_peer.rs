//! Our CSV, held against the `csv` crate on seeded text full of quotes, commas and line ends.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tabledock::text::csv::{Chunks, Dialect, Quote, Records};

#[test]
fn both_readers_find_the_fields_that_were_written() {
    let mut random = StdRng::seed_from_u64(1);
    for round in 0..200 {
        let mut field = |_| -> String {
            let letters = ['a', '"', ',', '\n', '\r', ' ', 'é'];
            (0..random.random_range(0..5)).map(|_| letters[random.random_range(0..7)]).collect()
        };
        let rows: Vec<Vec<String>> = (0..20).map(|_| (0..3).map(&mut field).collect()).collect();
        let column = |at: usize| {
            (
                "",
                Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row[at])))
                    as ArrayRef,
            )
        };
        let batch = RecordBatch::try_from_iter((0..3).map(column)).unwrap();
        let mut text = Vec::new();
        Dialect::COMMA.write_rows(&batch, Quote::WhereNeeded, &mut text).unwrap();

        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(&text[..]);
        let theirs: Vec<Vec<String>> = reader.deserialize().map(Result::unwrap).collect();
        assert_eq!(theirs, rows, "round {round}");

        let mut ours = Vec::new();
        for chunk in Chunks::new(&text[..], Dialect::COMMA, 16).map(Result::unwrap) {
            let mut records = Records::new(&chunk, Dialect::COMMA);
            while records
                .read(|_, field, _| ours.push(String::from_utf8(field.to_vec()).unwrap()))
                .is_some()
            {}
        }
        assert_eq!(ours, rows.concat(), "round {round}");
    }
}
