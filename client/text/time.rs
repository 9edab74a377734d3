//! Dates, times and timestamps as ISO 8601 text, which sorts as they do.

use arrow::{
    array::{Array, Int64Array},
    compute::{
        cast,
        kernels::cast_utils::{string_to_datetime, string_to_time_nanoseconds},
    },
    datatypes::{DataType, TimeUnit},
};
use chrono::{DateTime, Datelike, NaiveDate, Utc};

use crate::Result;

const DAY_SECONDS: i64 = 86_400;
const BILLION: i64 = 1_000_000_000;
/// The years 1 to 9999, as days since 1970.
const DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

/// How a temporal type counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Date { per_day: i64 },
    Time { per_second: i64 },
    Timestamp { per_second: i64, zoned: bool },
}

impl Clock {
    pub fn of(data_type: &DataType) -> Option<Self> {
        let per_second = |unit: &TimeUnit| match unit {
            TimeUnit::Second => 1,
            TimeUnit::Millisecond => 1_000,
            TimeUnit::Microsecond => 1_000_000,
            TimeUnit::Nanosecond => BILLION,
        };
        Some(match data_type {
            DataType::Date32 => Self::Date { per_day: 1 },
            DataType::Date64 => Self::Date { per_day: DAY_SECONDS * 1_000 },
            DataType::Time32(u) | DataType::Time64(u) => Self::Time { per_second: per_second(u) },
            DataType::Timestamp(u, zone) => {
                Self::Timestamp { per_second: per_second(u), zoned: zone.is_some() }
            }
            _ => return None,
        })
    }

    /// Whether `ticks` has a spelling: a whole day, a time within a day, a year from 1 to 9999.
    #[inline]
    pub fn can_write(self, ticks: i64) -> bool {
        match self {
            Self::Date { per_day } => ticks % per_day == 0 && DAYS.contains(&(ticks / per_day)),
            Self::Time { per_second } => (0..DAY_SECONDS * per_second).contains(&ticks),
            Self::Timestamp { per_second, .. } => {
                let at_day = |day: i64| day.saturating_mul(per_second * DAY_SECONDS);
                ticks >= at_day(*DAYS.start())
                    && (ticks < at_day(DAYS.end() + 1) || per_second == BILLION)
            }
        }
    }

    /// A value with no spelling is written as its count.
    pub fn write(self, ticks: i64, out: &mut Vec<u8>) {
        match self {
            _ if !self.can_write(ticks) => out.extend(itoa::Buffer::new().format(ticks).bytes()),
            Self::Date { per_day } => write_date(ticks / per_day, out),
            Self::Time { per_second } => write_time(ticks, per_second, out),
            Self::Timestamp { per_second, zoned } => {
                // With its unit a constant, each division becomes a multiplication.
                match per_second {
                    1_000 => write_timestamp(ticks, 1_000, out),
                    1_000_000 => write_timestamp(ticks, 1_000_000, out),
                    BILLION => write_timestamp(ticks, BILLION, out),
                    _ => write_timestamp(ticks, per_second, out),
                }
                out.extend(zoned.then_some(b'Z'));
            }
        }
    }

    /// Reads any ISO 8601 spelling that this clock holds without rounding. No offset means UTC.
    pub fn read(self, text: &str) -> Option<i64> {
        // arrow drops the digits past nanoseconds.
        let fraction = text
            .get("10:00:00.123456789".len()..)
            .and(text.split_once('.'))
            .map_or("", |(_, fraction)| fraction);
        if fraction.bytes().take_while(u8::is_ascii_digit).skip(9).any(|digit| digit != b'0') {
            return None;
        }
        match self {
            Self::Time { per_second } => {
                let nanos = string_to_time_nanoseconds(text).ok()?;
                ticks(nanos / BILLION, nanos % BILLION, per_second)
            }
            _ => {
                // No count of seconds has a place for a leap second.
                let time = read_instant(text)
                    .filter(|time| i64::from(time.timestamp_subsec_nanos()) < BILLION)?;
                self.at(time).filter(|_| match self {
                    Self::Timestamp { per_second, .. } => {
                        i64::from(time.timestamp_subsec_nanos()) % (BILLION / per_second) == 0
                    }
                    _ => time.time() == chrono::NaiveTime::MIN,
                })
            }
        }
    }

    /// The tick in which `time` falls.
    pub fn at(self, time: DateTime<Utc>) -> Option<i64> {
        match self {
            Self::Date { per_day } => Some(time.timestamp().div_euclid(DAY_SECONDS) * per_day),
            Self::Time { .. } => None,
            Self::Timestamp { per_second, .. } => {
                let nanos = i64::from(time.timestamp_subsec_nanos());
                ticks(time.timestamp(), nanos - nanos % (BILLION / per_second), per_second)
            }
        }
    }
}

/// Reads a date or timestamp in any ISO 8601 spelling. No offset means UTC.
pub fn read_instant(text: &str) -> Option<DateTime<Utc>> {
    string_to_datetime(&Utc, text).ok().or_else(|| {
        // People leave out the seconds, which arrow insists on.
        let (minutes, offset) = text.split_at_checked("2026-01-31 10:00".len())?;
        string_to_datetime(&Utc, &format!("{minutes}:00{offset}")).ok()
    })
}

/// Whether it is a timestamp in UTC, the one zone in which a time with no offset has one meaning.
pub fn is_utc(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(zone)) if matches!(&**zone, "UTC" | "+00:00"))
}

/// The counts behind a temporal column.
pub fn to_ticks(array: &dyn Array) -> Result<Int64Array> {
    let narrow = array.data_type().primitive_width() == Some(4);
    let counts = cast(array, if narrow { &DataType::Int32 } else { &DataType::Int64 })?;
    Ok(cast(&counts, &DataType::Int64)?.to_data().into())
}

/// The reverse of [`to_ticks`]. It shifts nothing for a time zone.
pub fn from_ticks(ticks: &Int64Array, to: &DataType) -> Result<arrow::array::ArrayRef> {
    let narrow = to.primitive_width() == Some(4);
    let counts = cast(ticks, if narrow { &DataType::Int32 } else { &DataType::Int64 })?;
    Ok(arrow::array::make_array(counts.to_data().into_builder().data_type(to.clone()).build()?))
}

fn ticks(seconds: i64, nanos: i64, per_second: i64) -> Option<i64> {
    let nanos_each = BILLION / per_second;
    let ticks = i128::from(seconds) * i128::from(per_second) + i128::from(nanos / nanos_each);
    ticks.try_into().ok().filter(|_| nanos % nanos_each == 0)
}

fn two_digits(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}

#[inline(always)]
fn write_timestamp(ticks: i64, per_second: i64, out: &mut Vec<u8>) {
    write_date(ticks.div_euclid(per_second * DAY_SECONDS), out);
    out.push(b' ');
    write_time(ticks.rem_euclid(per_second * DAY_SECONDS), per_second, out);
}

fn write_date(days: i64, out: &mut Vec<u8>) {
    let date = NaiveDate::from_epoch_days(days as i32).unwrap_or_default();
    let year = date.year() as u32;
    let ([a, b], [c, d]) = (two_digits(year / 100), two_digits(year % 100));
    let ([e, f], [g, h]) = (two_digits(date.month()), two_digits(date.day()));
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

#[inline(always)]
fn write_time(ticks: i64, per_second: i64, out: &mut Vec<u8>) {
    let seconds = (ticks / per_second) as u32;
    let ([a, b], [c, d]) = (two_digits(seconds / 3600), two_digits(seconds / 60 % 60));
    let [e, f] = two_digits(seconds % 60);
    let mut text = *b"00:00:00.000000000";
    text[..8].copy_from_slice(&[a, b, b':', c, d, b':', e, f]);
    let (digits, mut fraction) = (per_second.ilog10() as usize, (ticks % per_second) as u32);
    for digit in text[9..9 + digits].iter_mut().rev() {
        (*digit, fraction) = (b'0' + (fraction % 10) as u8, fraction / 10);
    }
    out.extend_from_slice(&text[..if digits == 0 { 8 } else { 9 + digits }]);
}
