//! Files that go on after the part that a quick guess is made from.

use std::io::{self, Read};

use tabledock::input::{Guess, Input, Options, ReadError};

use super::{assert_mentions, input, read, render};

/// Over 2 MiB for each `size`, of rows with `early` in the column `v`, and then one with `late`.
fn file(size: usize, early: &str, late: &[u8]) -> Vec<u8> {
    let row = format!("\"{}\n\",{early}\n", "padding ".repeat(125));
    [b"s,v\n".as_slice(), row.repeat(2400 * size).as_bytes(), b"end,", late, b"\n"].concat()
}

fn last_row(input: &Input, guess: Guess) -> Result<String, ReadError> {
    let (batch, _) = read(input, None, guess)?;
    Ok(render(&batch.project(&[1]).unwrap().slice(batch.num_rows() - 1, 1)))
}

#[test]
fn a_late_row_breaks_a_quick_guess_and_is_kept_by_the_next() {
    for (early, late, expected) in [
        ("1", "1.5", "v float64 / 1.5"),
        ("1", "007", "v string / 007"),
        ("1", "\"2\"", "v string / 2"),
        ("", "1", "v int64 / 1"),
        ("1.5", "0.1234567890123456789", "v decimal(38,19) / 0.1234567890123456789"),
        ("1.234", "\"1,5\"", "v float64 / 1.5"),
        ("2026-01-31", "2026-01-31 10:00", "v timestamp[s] / 2026-01-31 10:00:00"),
        (
            "2026-01-31 10:00",
            "2026-01-31 10:00:00.000",
            "v timestamp[ms] / 2026-01-31 10:00:00.000",
        ),
    ] {
        let input = input(file(1, early, late.as_bytes()), "{}");
        let quick = last_row(&input, Guess::Quick);
        assert!(matches!(quick, Err(ReadError::GuessBroken)), "{late}: {quick:?}");
        assert_eq!(last_row(&input, Guess::WholeFile).unwrap(), expected);
    }
}

#[test]
fn a_quick_guess_that_holds_reads_to_the_end() {
    for (early, late, expected) in [
        ("1", "NA", "v int64 / ∅"),
        ("1.5", "2", "v float64 / 2.0"),
        ("x", "1", "v string / 1"),
        ("01/02/2024", "02/13/2024", "v date32 / 2024-02-13"),
    ] {
        let input = input(file(1, early, late.as_bytes()), "{}");
        assert_eq!(last_row(&input, Guess::Quick).unwrap(), expected);
    }
}

#[test]
fn a_late_byte_shows_the_encoding() {
    let input = input(file(2, "x", b"Ren\xe9e M\xfcller habite \xe0 Besan\xe7on"), "{}");
    assert!(matches!(last_row(&input, Guess::Quick), Err(ReadError::GuessBroken)));
    let expected = "v string / Renée Müller habite à Besançon";
    assert_eq!(last_row(&input, Guess::WholeFile).unwrap(), expected);
}

#[test]
fn a_late_error_has_its_line() {
    let input = input(file(1, "1", b"x"), r#"{"types": {"v": "int64"}}"#);
    let error = last_row(&input, Guess::Quick).unwrap_err();
    assert_mentions(&error.to_string(), &["line 4802, column \"v\": \"x\""]);
}

#[test]
fn an_unclosed_quote_is_given_up_on() {
    let file = io::Cursor::new("a,b\n1,x\n2,\"open\n").chain(io::repeat(b'x').take(40 << 20));
    let input = Input::from_reader(file, Options::default()).unwrap();
    let error = last_row(&input, Guess::Quick).unwrap_err();
    assert_mentions(&error.to_string(), &["line 3", "32 MiB", "never closed"]);
}
