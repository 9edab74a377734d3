//! Files as people save them, read through `tabledock::input`.
//!
//! A table is compared as text: `id int64|name string / 1|Ann / 2|∅`, where ∅ is NULL.

mod choices;
mod formats;
mod large;
mod layouts;
mod put;
mod round_trip;
mod values;

use tabledock::{
    arrow::{array::RecordBatch, compute::concat_batches, datatypes::Schema},
    input::{Guess, Input, Options, ReadError},
    protocol::{from_json, type_name},
    text::to_strings,
};

/// Options as a choices file has them.
fn options(json: &str) -> Options {
    from_json("choices", json.as_bytes()).unwrap()
}

fn input(file: impl AsRef<[u8]>, choices: &str) -> Input {
    Input::from_reader(file.as_ref(), options(choices)).unwrap()
}

/// All rows, and the notes.
fn read(
    input: &Input,
    stored: Option<&Schema>,
    guess: Guess,
) -> Result<(RecordBatch, String), ReadError> {
    let mut batches = input.read(stored, guess)?;
    let all = batches.by_ref().collect::<Result<Vec<_>, _>>()?;
    assert_eq!(batches.bytes_read(), input.total_bytes());
    Ok((concat_batches(&batches.schema(), &all).unwrap(), batches.notes().join("\n")))
}

fn render(batch: &RecordBatch) -> String {
    let schema = batch.schema();
    let header =
        schema.fields().iter().map(|f| format!("{} {}", f.name(), type_name(f.data_type())));
    let mut lines = vec![header.collect::<Vec<_>>().join("|")];
    let texts: Vec<_> = batch.columns().iter().map(|column| to_strings(column).unwrap()).collect();
    let columns: Vec<Vec<_>> = texts.iter().map(|text| text.iter().collect()).collect();
    for row in 0..batch.num_rows() {
        let cells: Vec<_> = columns.iter().map(|column| column[row].unwrap_or("∅")).collect();
        lines.push(cells.join("|"));
    }
    lines.join(" / ")
}

/// The table and the notes, or the error's message.
fn load(file: impl AsRef<[u8]>, choices: &str) -> Result<(String, String), String> {
    let input = Input::from_reader(file.as_ref(), options(choices)).map_err(|e| e.message)?;
    let (batch, notes) = read(&input, None, Guess::Quick).map_err(|e| e.to_string())?;
    Ok((render(&batch), notes))
}

#[track_caller]
fn assert_loads(file: impl AsRef<[u8]>, choices: &str, expected: &str) {
    let found = load(&file, choices).map(|(table, _)| table);
    assert_eq!(found.as_deref(), Ok(expected), "{:?}", String::from_utf8_lossy(file.as_ref()));
}

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, choices: &str, parts: &[&str]) {
    assert_mentions(&load(file, choices).unwrap_err(), parts);
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}
