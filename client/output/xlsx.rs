//! A workbook of one sheet.
//!
//! Excel keeps 15 digits of a number and the milliseconds of a time, and has no time zones. A value
//! that it would change goes as text, but a float is a number: a cell is a double too. Text goes
//! into string cells, which are never evaluated.

use std::ops::RangeInclusive;

use arrow::{
    array::{Array, AsArray, BooleanArray, Int64Array, RecordBatch},
    datatypes::{DataType, Schema},
};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use crate::{
    Error, Result, bail, error,
    text::{
        time::{Clock, to_ticks},
        to_strings,
    },
};

/// Below the header.
const MAX_ROWS: u32 = 1_048_575;
const MAX_COLUMNS: usize = 16_384;
const MAX_DIGITS: usize = 15;
const WIDEST_COLUMN: usize = 60;

const DAY_MILLIS: i128 = 86_400_000;
/// Excel's number for 1970-01-01.
const EPOCH_DAY: i128 = 25_569;
/// 1900-03-01 to 9999-12-31. Earlier days are off by one, since Excel has a 1900-02-29.
const DAYS: RangeInclusive<i128> = 61..=2_958_465;

pub struct Sheet {
    workbook: Workbook,
    worksheet: Worksheet,
    columns: Vec<Column>,
    rows: u32,
}

struct Column {
    name: String,
    format: Format,
    width: usize,
    has_empty_text: bool,
}

impl Sheet {
    pub fn new(schema: &Schema) -> Result<Self> {
        if schema.fields().len() > MAX_COLUMNS {
            bail!(Exhausted, "an xlsx sheet holds at most 16,384 columns: use CSV or Parquet");
        }
        let mut workbook = Workbook::new();
        let mut worksheet = workbook.new_worksheet_with_constant_memory()?;
        worksheet.set_freeze_panes(1, 0)?;
        let bold = Format::new().set_bold();
        let mut columns = Vec::new();
        for (field, at) in schema.fields().iter().zip(0..) {
            let name = field.name().clone();
            worksheet.write_string_with_format(0, at, &name, &bold)?;
            let format = Format::new().set_num_format(number_format(field.data_type()));
            columns.push(Column { width: name.len(), name, format, has_empty_text: false });
        }
        Ok(Self { workbook, worksheet, columns, rows: 0 })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() > (MAX_ROWS - self.rows) as usize {
            bail!(Exhausted, "an xlsx sheet holds at most 1,048,575 rows: use CSV or Parquet");
        }
        let arrays = batch.columns().iter().map(|c| Ok((to_strings(c)?, Values::of(c)?)));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            self.rows += 1;
            for ((column, (texts, values)), at) in self.columns.iter_mut().zip(&arrays).zip(0..) {
                if texts.is_null(row) {
                    continue;
                }
                let (sheet, line, text) = (&mut self.worksheet, self.rows, texts.value(row));
                column.width = column.width.max(text.len());
                column.has_empty_text |= text.is_empty();
                let written = match values.cell(row, text) {
                    Cell::Bool(value) => sheet.write_boolean(line, at, value),
                    Cell::Number(n) => sheet.write_number_with_format(line, at, n, &column.format),
                    Cell::Text => sheet.write_string(line, at, text),
                };
                written.map_err(|cause| {
                    Error::from(cause).within(format_args!("row {line}, column {:?}", column.name))
                })?;
            }
        }
        Ok(())
    }

    pub fn warnings(&self) -> Vec<String> {
        let lossy = self.columns.iter().filter(|column| column.has_empty_text);
        lossy
            .map(|Column { name, .. }| {
                format!("empty text in column {name:?} became empty cells, which read as NULL")
            })
            .collect()
    }

    /// The library panics when its writer fails, so it gets a buffer rather than the caller's.
    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        for (column, at) in self.columns.iter().zip(0..) {
            self.worksheet.set_column_width(at, column.width.min(WIDEST_COLUMN) as f64 + 2.0)?;
        }
        self.workbook.push_worksheet(self.worksheet);
        Ok(self.workbook.save_to_buffer()?)
    }
}

impl From<XlsxError> for Error {
    fn from(cause: XlsxError) -> Self {
        match cause {
            XlsxError::IoError(cause) => cause.into(),
            XlsxError::MaxStringLengthExceeded => {
                error!(
                    Exhausted,
                    "an xlsx cell holds at most 32,767 characters: use CSV or Parquet"
                )
            }
            other => error!(Internal, "can't write xlsx: {other}"),
        }
    }
}

enum Cell {
    Bool(bool),
    Number(f64),
    Text,
}

/// What one column of a batch needs, beside its text, to make cells.
enum Values {
    Bool(BooleanArray),
    Floats,
    Numbers,
    Temporal(Int64Array, Clock),
    Text,
}

impl Values {
    fn of(array: &dyn Array) -> Result<Self> {
        Ok(match (array.data_type(), Clock::of(array.data_type())) {
            (_, Some(clock)) => Self::Temporal(to_ticks(array)?, clock),
            (DataType::Boolean, _) => Self::Bool(array.as_boolean().clone()),
            (DataType::Duration(_), _) => Self::Numbers,
            (other, _) if other.is_floating() => Self::Floats,
            (other, _) if other.is_numeric() => Self::Numbers,
            _ => Self::Text,
        })
    }

    fn cell(&self, row: usize, text: &str) -> Cell {
        let number = match self {
            Self::Bool(values) => return Cell::Bool(values.value(row)),
            Self::Floats => double(text),
            Self::Numbers => exact_number(text),
            Self::Temporal(ticks, clock) => exact_days(*clock, ticks.value(row)),
            Self::Text => None,
        };
        number.map_or(Cell::Text, Cell::Number)
    }
}

/// The nearest double, if it is of a kind that Excel has.
fn double(text: &str) -> Option<f64> {
    text.parse().ok().filter(|n: &f64| n.is_normal() || (*n == 0.0 && n.is_sign_positive()))
}

/// The integer or decimal that `text` spells, if Excel keeps all of it.
fn exact_number(text: &str) -> Option<f64> {
    let mantissa = text.split_once('e').map_or(text, |(mantissa, _)| mantissa);
    let mantissa = if mantissa.contains('.') { mantissa.trim_end_matches('0') } else { mantissa };
    let digits = mantissa.bytes().filter(u8::is_ascii_digit).skip_while(|&d| d == b'0').count();
    double(text).filter(|_| digits <= MAX_DIGITS)
}

/// A date or time as Excel's count of days, if that keeps all of it.
fn exact_days(clock: Clock, ticks: i64) -> Option<f64> {
    let (per_day, epoch, days) = match clock {
        Clock::Timestamp { zoned: true, .. } => return None,
        Clock::Timestamp { per_second, .. } => (per_second * 86_400, EPOCH_DAY, DAYS),
        Clock::Date { per_day } => (per_day, EPOCH_DAY, DAYS),
        Clock::Time { per_second } => (per_second * 86_400, 0, 0..=0),
    };
    let (scaled, per_day) = (i128::from(ticks) * DAY_MILLIS, i128::from(per_day));
    let millis = scaled / per_day + epoch * DAY_MILLIS;
    let held = scaled % per_day == 0 && days.contains(&millis.div_euclid(DAY_MILLIS));
    held.then_some(millis as f64 / DAY_MILLIS as f64)
}

fn number_format(data_type: &DataType) -> String {
    let fraction = |per_second: i64| if per_second > 1 { ".000" } else { "" };
    match (data_type, Clock::of(data_type)) {
        (_, Some(Clock::Date { .. })) => "yyyy-mm-dd".to_owned(),
        (_, Some(Clock::Time { per_second })) => format!("hh:mm:ss{}", fraction(per_second)),
        (_, Some(Clock::Timestamp { per_second, .. })) => {
            format!("yyyy-mm-dd hh:mm:ss{}", fraction(per_second))
        }
        (DataType::Decimal128(_, scale @ 1..=30) | DataType::Decimal256(_, scale @ 1..=30), _) => {
            format!("0.{}", "0".repeat(scale.unsigned_abs().into()))
        }
        // The general format would show a long id as 1.23457E+11.
        (other, _) if other.is_integer() => "0".to_owned(),
        _ => "General".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_excel_would_change_are_not_numbers() {
        for held in ["0", "0.0", "-999999999999999", "12.500000000000000000", "1.5e-300"] {
            assert_eq!(exact_number(held), held.parse().ok(), "{held}");
        }
        for changed in ["1234567890123456", "0.30000000000000004", "-0.0", "NaN", "inf", "5e-324"] {
            assert_eq!(exact_number(changed), None, "{changed}");
        }
    }

    #[test]
    fn times_that_excel_would_change_are_not_numbers() {
        let micros = Clock::Timestamp { per_second: 1_000_000, zoned: false };
        assert_eq!(exact_days(micros, 43_200_000_000), Some(25_569.5));
        assert_eq!(exact_days(micros, 43_200_000_001), None);
        assert_eq!(exact_days(Clock::Timestamp { per_second: 1, zoned: true }, 0), None);
        assert_eq!(exact_days(Clock::Time { per_second: 1 }, 21_600), Some(0.25));
        assert_eq!(exact_days(Clock::Date { per_day: 1 }, -25_508), Some(61.0));
        assert_eq!(exact_days(Clock::Date { per_day: 1 }, -25_509), None);
    }
}
