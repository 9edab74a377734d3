//! Dates and times as people write them: `2026-01-31T10:00Z`, `31.01.2026`, `1/31/26 9:30 PM`,
//! `31 Jan 2026`.
//!
//! A date is read in every order that it allows. Its column then shows which one holds.

use chrono::NaiveDate;

use super::DateOrder;
use crate::text::time::Clock;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DAY_SECONDS: i64 = 86_400;
const BILLION: i64 = 1_000_000_000;

#[derive(Debug, Clone, Copy)]
pub struct Date {
    /// Days since 1970, for each [`DateOrder`].
    pub days: [Option<i32>; 3],
    /// The orders in which people use this spelling. Another must be asked for.
    pub usual: [bool; 3],
    pub short_year: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Time {
    seconds: i64,
    nanos: i64,
    pub fraction_digits: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub date: Date,
    pub time: Option<Time>,
    /// Seconds ahead of UTC.
    pub offset: Option<i64>,
}

impl Date {
    #[inline]
    fn fixed(year: u32, month: u32, day: u32) -> Option<Self> {
        Some(Self { days: [Some(days(year, month, day)?); 3], usual: [true; 3], short_year: false })
    }

    /// Whether it is the same day in every order.
    #[inline]
    pub fn is_fixed(&self) -> bool {
        let [dmy, mdy, ymd] = self.days;
        self.usual == [true; 3] && dmy == mdy && mdy == ymd
    }
}

impl Time {
    pub fn read(text: &[u8]) -> Option<Self> {
        let mut scan = Scan(text);
        scan.time().filter(|_| scan.0.is_empty())
    }

    /// The count since midnight, unless that would round it.
    pub fn ticks(self, per_second: i64) -> Option<i64> {
        self.ticks_after(0, per_second)
    }

    #[inline]
    fn ticks_after(self, seconds: i64, per_second: i64) -> Option<i64> {
        let scaled = self.nanos * per_second;
        let whole = i128::from(seconds + self.seconds) * i128::from(per_second);
        i64::try_from(whole + i128::from(scaled / BILLION)).ok().filter(|_| scaled % BILLION == 0)
    }
}

impl Moment {
    #[inline]
    pub fn read(text: &[u8]) -> Option<Self> {
        let mut scan = Scan(text);
        let date = scan.iso_date().or_else(|| scan.date())?;
        if scan.0.is_empty() {
            return Some(Self { date, time: None, offset: None });
        }
        scan.one_of(b"T ,")?;
        scan.skip(b" ");
        let time = Some(scan.time()?);
        scan.skip(b" ");
        let offset = if scan.0.is_empty() { None } else { Some(scan.offset()?) };
        scan.0.is_empty().then_some(Self { date, time, offset })
    }

    /// Its count on `clock`, unless that would round it. No offset means UTC.
    #[inline]
    pub fn ticks(&self, order: DateOrder, clock: Clock) -> Option<i64> {
        let days = i64::from(self.date.days[order as usize]?);
        let (time, offset) = (self.time.unwrap_or_default(), self.offset.unwrap_or(0));
        match clock {
            Clock::Date { per_day } => {
                (time.seconds == 0 && time.nanos == 0 && offset == 0).then_some(days * per_day)
            }
            Clock::Timestamp { per_second, .. } => {
                time.ticks_after(days * DAY_SECONDS - offset, per_second)
            }
            Clock::Time { .. } => None,
        }
    }
}

#[inline]
fn days(year: u32, month: u32, day: u32) -> Option<i32> {
    Some(NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| year > 0)?.to_epoch_days())
}

/// A year of two digits is from 1969 to 2068. Four far from today are more likely part of a code.
fn full_year((year, width): (u32, usize)) -> Option<u32> {
    match (width, year) {
        (2, 69..) => Some(year + 1900),
        (2, _) => Some(year + 2000),
        (4, 1500..=2999 | 9999) => Some(year),
        _ => None,
    }
}

/// The place of the name that `word` is, or starts with at least three letters of.
fn named(word: &[u8], names: &[&str]) -> Option<u32> {
    let starts = |name: &&str| {
        name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    names.iter().position(starts).filter(|_| word.len() >= 3).map(|at| at as u32 + 1)
}

/// The text that is left to read.
struct Scan<'a>(&'a [u8]);

impl<'a> Scan<'a> {
    #[inline]
    fn take_while(&mut self, wanted: fn(&u8) -> bool) -> &'a [u8] {
        let text = self.0;
        let (taken, rest) = text.split_at(text.iter().take_while(|&byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }

    #[inline]
    fn skip(&mut self, bytes: &[u8]) {
        while self.one_of(bytes).is_some() {}
    }

    #[inline]
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first()?;
        let found = bytes.iter().copied().find(|byte| byte == first)?;
        self.0 = rest;
        Some(found)
    }

    fn word(&mut self) -> &'a [u8] {
        self.take_while(u8::is_ascii_alphabetic)
    }

    /// A run of at most `max` digits, and its length.
    #[inline]
    fn number(&mut self, max: usize) -> Option<(u32, usize)> {
        let digits = self.take_while(u8::is_ascii_digit);
        let add = |value: u32, digit: &u8| value * 10 + u32::from(digit - b'0');
        (1..=max).contains(&digits.len()).then(|| (digits.iter().fold(0, add), digits.len()))
    }

    #[inline]
    fn two_digits(&mut self) -> Option<u32> {
        let &[tens @ b'0'..=b'9', ones @ b'0'..=b'9', ref rest @ ..] = self.0 else { return None };
        self.0 = rest;
        Some(u32::from(tens - b'0') * 10 + u32::from(ones - b'0'))
    }

    /// `2026-01-31`. It reads nothing of anything else.
    #[inline]
    fn iso_date(&mut self) -> Option<Date> {
        let mut ahead = Scan(self.0);
        let year = ahead.two_digits()? * 100 + ahead.two_digits()?;
        ahead.one_of(b"-")?;
        let month = ahead.two_digits()?;
        ahead.one_of(b"-")?;
        let date = Date::fixed(year, month, ahead.two_digits()?)?;
        self.0 = ahead.0;
        Some(date)
    }

    fn date(&mut self) -> Option<Date> {
        let mut word = self.word();
        if named(word, &WEEKDAYS).is_some() {
            self.skip(b", ");
            word = self.word();
        }
        if !word.is_empty() {
            let month = named(word, &MONTHS)?;
            self.skip(b" .-/");
            let (day, _) = self.number(2)?;
            if matches!(self.0, [b's', b't', ..] | [b'n' | b'r', b'd', ..] | [b't', b'h', ..]) {
                self.word();
            }
            return self.year_after(month, day);
        }
        let first = self.number(4)?;
        let separator = self.one_of(b" .-/");
        if self.0.first().is_some_and(u8::is_ascii_digit) {
            return self.numeric_date(first, separator.filter(|&byte| byte != b' ')?);
        }
        self.skip(b" ");
        let month = named(self.word(), &MONTHS)?;
        self.year_after(month, first.0)
    }

    fn year_after(&mut self, month: u32, day: u32) -> Option<Date> {
        self.skip(b" ,.-/");
        let year = self.number(4)?;
        Some(Date { short_year: year.1 == 2, ..Date::fixed(full_year(year)?, month, day)? })
    }

    fn numeric_date(&mut self, first: (u32, usize), separator: u8) -> Option<Date> {
        let second = self.number(2)?;
        self.one_of(&[separator])?;
        let third = self.number(4)?;
        // Versions and part numbers look like dates without padding: 1.2.10, 2024.1.2, 3-4-12.
        let padded = first.1.min(second.1).min(third.1) >= 2;
        if first.1 > 2 {
            let plausible = third.1 <= 2 && (padded || separator != b'.');
            return Date::fixed(full_year(first)?, second.0, third.0).filter(|_| plausible);
        }
        let (year, short_year) = (full_year(third)?, third.1 == 2);
        let year_first = full_year(first).filter(|_| short_year);
        let date = Date {
            days: [
                days(year, second.0, first.0),
                days(year, first.0, second.0),
                year_first.and_then(|year| days(year, second.0, third.0)),
            ],
            usual: [true, separator != b'.', separator == b'-'],
            short_year,
        };
        let plausible = padded || !short_year || separator == b'/';
        (plausible && date.days.iter().any(Option::is_some)).then_some(date)
    }

    #[inline]
    fn time(&mut self) -> Option<Time> {
        let (mut hour, _) = self.number(2)?;
        self.one_of(b":")?;
        let minute = self.two_digits()?;
        let (mut second, mut fraction, mut fraction_digits) = (0, 0, 0);
        if self.one_of(b":").is_some() {
            second = self.two_digits()?;
            if self.one_of(b".,").is_some() {
                (fraction, fraction_digits) = self.number(9)?;
            }
        }
        // Some programs put a narrow no-break space before AM and PM.
        let after = self.0.strip_prefix("\u{202f}".as_bytes()).unwrap_or(self.0).trim_ascii_start();
        if let [half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M', rest @ ..] = after {
            let afternoon = half.eq_ignore_ascii_case(&b'p');
            hour =
                Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + u32::from(afternoon) * 12;
            self.0 = rest;
        }
        let fraction_digits = fraction_digits as u32;
        (hour < 24 && minute < 60 && second < 60).then(|| Time {
            seconds: i64::from(hour * 3600 + minute * 60 + second),
            nanos: i64::from(fraction) * 10_i64.pow(9 - fraction_digits),
            fraction_digits,
        })
    }

    /// `Z`, `UTC`, `+01`, `+0100` or `+01:00`.
    #[inline]
    fn offset(&mut self) -> Option<i64> {
        let Some(sign) = self.one_of(b"+-") else {
            return matches!(self.word(), b"Z" | b"z" | b"UTC" | b"GMT").then_some(0);
        };
        let hours = self.two_digits()?;
        let has_minutes = self.one_of(b":").is_some() || !self.0.is_empty();
        let minutes = if has_minutes { self.two_digits()? } else { 0 };
        let seconds = i64::from(hours * 3600 + minutes * 60);
        (hours < 24 && minutes < 60).then_some(if sign == b'-' { -seconds } else { seconds })
    }
}
