//! Makes SQLite compare times and long numbers, which it holds as text, by what they mean.

use std::{borrow::Cow, cmp::Ordering};

use rusqlite::Connection;
use tabledock::text::time::read_instant;

pub const TIME: &str = "time";
pub const NUMBER: &str = "number";

pub fn add(connection: &Connection) -> rusqlite::Result<()> {
    connection.create_collation(TIME, |a, b| canonical_time(a).cmp(&canonical_time(b)))?;
    connection.create_collation(NUMBER, compare_numbers)
}

/// Without the zeros that end a fraction of a second.
pub fn trim_fraction(time: &str) -> &str {
    if time.ends_with('0') && time.contains('.') {
        time.trim_end_matches('0').trim_end_matches('.')
    } else {
        time
    }
}

/// One spelling for each moment, which sorts as text: UTC, with no time for midnight. Text that is
/// no time stays as it is, so that `ts >= '2026-03'` still works.
fn canonical_time(text: &str) -> Cow<'_, str> {
    const DATE: usize = "2026-01-31".len();
    let bytes = text.as_bytes();
    if bytes.get(2) == Some(&b':') {
        return if bytes.len() == "10:00".len() {
            format!("{text}:00").into()
        } else {
            trim_fraction(text).into()
        };
    }
    let is_plain = |time: &[u8]| {
        time.len() >= "10:00:00".len() && time.iter().all(|byte| matches!(byte, b'0'..=b':' | b'.'))
    };
    match bytes.get(DATE..) {
        None | Some([]) => text.into(),
        Some([b' ', time @ ..]) if is_plain(time) => shortest(text).into(),
        _ => match read_instant(text) {
            Some(instant) => shortest(&instant.naive_utc().to_string()).to_owned().into(),
            None => text.into(),
        },
    }
}

fn shortest(plain: &str) -> &str {
    let text = trim_fraction(plain);
    text.strip_suffix(" 00:00:00").unwrap_or(text)
}

/// A number as `0.digits × 10^magnitude`, with no zero at either end of the digits.
pub struct Number {
    sign: i8,
    magnitude: i64,
    pub digits: String,
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = all.trim_start_matches('0');
        let magnitude = i64::from(exponent.parse::<i32>().ok()?) + significant.len() as i64
            - fraction.len() as i64;
        let sign = if significant.is_empty() {
            0
        } else if text.starts_with('-') {
            -1
        } else {
            1
        };
        Some(Self { sign, magnitude, digits: significant.trim_end_matches('0').to_owned() })
    }
}

fn compare_numbers(a: &str, b: &str) -> Ordering {
    match (Number::parse(a), Number::parse(b)) {
        (Some(a), Some(b)) if a.sign == b.sign && a.sign != 0 => {
            let by_size = (a.magnitude, &a.digits).cmp(&(b.magnitude, &b.digits));
            if a.sign < 0 { by_size.reverse() } else { by_size }
        }
        (Some(a), Some(b)) => a.sign.cmp(&b.sign),
        // As in SQLite, text comes after all numbers.
        (x, y) => (x.is_none(), a).cmp(&(y.is_none(), b)),
    }
}
