//! Seeded properties: what is written reads back the same, and damage never causes a panic.

use std::sync::Arc;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use tabledock::{
    ErrorKind,
    arrow::array::{
        ArrayRef, BinaryArray, BooleanArray, Date32Array, Float64Array, Int64Array, RecordBatch,
        StringArray, TimestampMicrosecondArray,
    },
    input::{FileFormat, Guess, Input, Options},
    output::Output,
};

use super::{assert_loads, read, render};

const PIECES: [&str; 14] =
    ["", " ", ",", ";", "\"", "\n", "\r\n", "\t", "42", "NA", "true", "1,234", "2026-01-31", "é表"];

pub fn written(batch: &RecordBatch, format: FileFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut output = Output::new(format, &batch.schema(), &mut bytes).unwrap();
    output.write(batch).unwrap();
    output.finish().unwrap();
    bytes
}

/// The first value is never NULL, so that it shows the type.
fn values<T>(random: &mut StdRng, rows: usize, value: fn(&mut StdRng) -> T) -> Vec<Option<T>> {
    (0..rows).map(|row| (row == 0 || random.random_bool(0.7)).then(|| value(random))).collect()
}

fn column(random: &mut StdRng, rows: usize) -> ArrayRef {
    match random.random_range(0..8) {
        0 => Arc::new(Int64Array::from(values(random, rows, |r| {
            r.random::<i64>() >> r.random_range(0..64_u32)
        }))),
        1 => Arc::new(Float64Array::from(values(random, rows, |r| f64::from_bits(r.random())))),
        2 => Arc::new(Float64Array::from(values(random, rows, |r| {
            f64::from(r.random_range(-9999..9999_i32)) / 1000.0
        }))),
        3 => Arc::new(BooleanArray::from(values(random, rows, |r| r.random_bool(0.5)))),
        4 => Arc::new(Date32Array::from(values(random, rows, |r| {
            r.random_range(-700_000..2_900_000_i32)
        }))),
        5 => {
            let ticks = values(random, rows, |r| r.random::<i64>() >> 10);
            Arc::new(TimestampMicrosecondArray::from(ticks).with_timezone("UTC"))
        }
        6 => Arc::new(BinaryArray::from_iter(values(random, rows, |r| {
            r.random::<u32>().to_le_bytes()
        }))),
        _ => {
            let mut texts = values(random, rows, |r| {
                (0..r.random_range(1..4_u32))
                    .map(|_| PIECES[r.random_range(0..PIECES.len())])
                    .collect::<String>()
            });
            texts[0] = Some("7".to_owned());
            Arc::new(StringArray::from(texts))
        }
    }
}

fn table(random: &mut StdRng) -> RecordBatch {
    let (rows, columns) = (random.random_range(1..30_usize), random.random_range(1..6_usize));
    RecordBatch::try_from_iter((0..columns).map(|at| (format!("c{at}"), column(random, rows))))
        .unwrap()
}

#[test]
fn written_csv_and_tsv_read_back_as_the_same_table() {
    for seed in 0..100 {
        let batch = table(&mut StdRng::seed_from_u64(seed));
        let format = if seed % 2 == 0 { FileFormat::Csv } else { FileFormat::Tsv };
        assert_loads(written(&batch, format), "{}", &render(&batch));
    }
}

#[test]
fn damaged_text_is_read_or_refused_as_bad_input() {
    for seed in 0..100 {
        let mut random = StdRng::seed_from_u64(seed);
        let format = if seed % 2 == 0 { FileFormat::Csv } else { FileFormat::Jsonl };
        let mut file = written(&table(&mut random), format);
        for _ in 0..4 {
            let at = random.random_range(0..file.len());
            file[at] = b"\",;\r\n{]\\\0\xff-e"[random.random_range(0..12_usize)];
        }
        let input = Input::from_reader(file.as_slice(), Options::default()).unwrap();
        if let Err(error) = read(&input, None, Guess::Quick) {
            assert_eq!(tabledock::Error::from(error).kind, ErrorKind::Invalid, "seed {seed}");
        }
    }
}
