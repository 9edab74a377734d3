//! From evidence to each column's type, decimal mark and date order.
//!
//! A type is chosen only if it holds every value exactly; otherwise the column is text. Where two
//! readings give different values and nothing in the file favours one, the user is asked.

use arrow::datatypes::{DataType, TimeUnit};
use indexmap::IndexMap;

use super::{
    DateOrder, DecimalMark, Options,
    evidence::{Digits, Evidence, Example, FEW_TEXTS, Fact},
    names::{Column, Wanted},
};
use crate::{hint, text::time::Clock};

/// How a column's text becomes values.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub data_type: DataType,
    pub mark: DecimalMark,
    pub order: DateOrder,
}

impl Reading {
    pub const TEXT: Self = Self::of(DataType::Utf8);

    const fn of(data_type: DataType) -> Self {
        Self { data_type, mark: DecimalMark::Point, order: DateOrder::Dmy }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Read(Reading),
    /// It has no name and no values.
    LeaveOut,
    /// A message that names the value and the flag that settles it.
    Ask(String),
}

/// All that a decision depends on, apart from evidence.
#[derive(Debug, Clone)]
pub struct Judge {
    pub columns: Vec<Column>,
    /// What a place in the file is called.
    pub unit: &'static str,
    mark: Option<DecimalMark>,
    order: Option<DateOrder>,
    expects_points: bool,
}

enum Choice<'a, T> {
    Clear(T),
    /// Taken from the file's other columns.
    Borrowed(T),
    /// Each way fails on some value.
    Mixed,
    Unclear(&'a Example),
}

impl Judge {
    pub fn new(
        columns: Vec<Column>,
        options: &Options,
        unit: &'static str,
        expects_points: bool,
    ) -> Self {
        Self { columns, unit, mark: options.decimal, order: options.date_order, expects_points }
    }

    /// A decision for each column, and notes on them. `evidence` is by place in the file.
    pub fn decide(&self, evidence: &[Evidence]) -> (Vec<Decision>, Vec<String>) {
        let columns = || self.columns.iter().map(|column| (column, &evidence[column.index]));
        let of_family = |wanted: Fact| columns().filter(move |(c, seen)| family(c, seen) == wanted);
        let shown_mark = unanimous(of_family(Fact::Number).map(|(_, seen)| seen.marks()));
        let shown_order = unanimous(of_family(Fact::Date).map(|(_, seen)| seen.orders()));

        let (mut decisions, mut notes) = (Vec::new(), Vec::new());
        let mut with_missing: IndexMap<&str, Vec<&str>> = IndexMap::new();
        for (column, seen) in columns() {
            let wanted = column.wanted.data_type().cloned();
            let (decision, note) = match family(column, seen) {
                _ if column.optional && seen.is_blank() => (Decision::LeaveOut, None),
                Fact::Number => self.numbers(column, seen, shown_mark),
                Fact::Date => self.dates(column, seen, shown_order),
                _ if wanted.is_some() => (read_as(wanted), None),
                Fact::Boolean => (read_as(Some(DataType::Boolean)), None),
                Fact::Binary => (read_as(Some(DataType::Binary)), None),
                Fact::Time => match time_unit(seen) {
                    unit @ (TimeUnit::Second | TimeUnit::Millisecond) => {
                        (read_as(Some(DataType::Time32(unit))), None)
                    }
                    unit => (read_as(Some(DataType::Time64(unit))), None),
                },
                Fact::Nested => match seen.shape.data_type() {
                    None => text_because("its JSON values differ in shape"),
                    nested => (read_as(nested), None),
                },
                _ => (read_as(None), self.why_text(column, seen)),
            };
            if matches!(&decision, Decision::Read(reading) if *reading != Reading::TEXT)
                && let Some(missing) = &seen.first_missing
            {
                with_missing.entry(missing.text.as_str()).or_default().push(column.source.as_str());
            }
            notes.extend(note.map(|note| format!("column {:?} {note}", column.source)));
            decisions.push(decision);
        }
        for (word, names) in with_missing {
            let names = hint::shorten(&hint::list(names), 300);
            notes.push(format!("{word:?} is read as NULL in {names}"));
        }
        (decisions, notes)
    }

    fn numbers(&self, column: &Column, seen: &Evidence, shown: Option<DecimalMark>) -> Verdict {
        let presumed = self.expects_points && shown.is_none_or(|mark| mark == DecimalMark::Point);
        let unclear_point = seen.unclear_point.as_ref().filter(|_| !presumed);
        let unclear = seen.unclear_comma.as_ref().or(unclear_point);
        let (mark, note) = match choose(self.mark, &seen.marks(), unclear, shown) {
            Choice::Clear(mark) => (mark, None),
            Choice::Borrowed(mark) => (mark, Some(borrowed("--decimal", mark))),
            // The value that doesn't fit is reported when it is read.
            Choice::Mixed if column.wanted.data_type().is_some() => (DecimalMark::Point, None),
            Choice::Mixed => return text_because("it mixes decimal points and decimal commas"),
            Choice::Unclear(example) => {
                let question = "may be a fraction or have a thousands separator: pass --decimal \
                                point (as in 1,234.5) or --decimal comma (as in 1.234,5)";
                return self.ask(column, example, question);
            }
        };
        let wanted = column.wanted.data_type().cloned();
        match wanted.or_else(|| number_type(seen, seen.digits[mark as usize])) {
            Some(data_type) => (Decision::Read(Reading { mark, ..Reading::of(data_type) }), note),
            None => (read_as(None), None),
        }
    }

    fn dates(&self, column: &Column, seen: &Evidence, shown: Option<DateOrder>) -> Verdict {
        let orders = seen.orders();
        let (order, note) = match choose(self.order, &orders, seen.unclear_date.as_ref(), shown) {
            Choice::Clear(order) => (order, None),
            Choice::Borrowed(order) => (order, Some(borrowed("--date-order", order))),
            Choice::Mixed if column.wanted.data_type().is_some() => (DateOrder::Dmy, None),
            Choice::Mixed => {
                return text_because("no usual order of day and month fits all its dates");
            }
            Choice::Unclear(example) => {
                let flags: Vec<_> =
                    orders.iter().map(|order| format!("--date-order {order}")).collect();
                let question =
                    format!("doesn't show which part is the day: pass {}", flags.join(" or "));
                return self.ask(column, example, &question);
            }
        };
        let unit = time_unit(seen);
        let data_type = match column.wanted.data_type() {
            Some(wanted) => wanted.clone(),
            None if !seen.has(Fact::TimeOfDay) => DataType::Date32,
            None if seen.has(Fact::Zoned) && seen.has(Fact::Unzoned) => {
                return text_because("only some of its times have a time zone");
            }
            None if unit == TimeUnit::Nanosecond && seen.has(Fact::BeyondNanoseconds) => {
                return text_because("its years are out of range for nanosecond timestamps");
            }
            None => DataType::Timestamp(unit, seen.has(Fact::Zoned).then(|| "UTC".into())),
        };
        let century =
            seen.has(Fact::ShortYear).then(|| "has two-digit years, read as 1969 to 2068".into());
        (Decision::Read(Reading { order, ..Reading::of(data_type) }), note.or(century))
    }

    fn ask(&self, column: &Column, example: &Example, question: &str) -> Verdict {
        let (unit, name, Example { line, text }) = (self.unit, &column.source, example);
        let as_text = format!("{name}=string");
        let message = format!(
            "{unit} {line}, column {name:?}: {text:?} {question}, or keep it as text with \
             --type {as_text:?}"
        );
        (Decision::Ask(message), None)
    }

    /// A remark on a column of text that the user may have expected to be typed.
    fn why_text(&self, column: &Column, seen: &Evidence) -> Option<String> {
        let all_numbers = seen.family() == Fact::Number;
        let converts = || {
            let fractional = seen.digits.iter().any(|digits| digits.fractional);
            let pair =
                format!("{}={}", column.source, if fractional { "float64" } else { "int64" });
            format!("--type {pair:?} reads them as numbers")
        };
        match &seen.first_text {
            Some(Example { line, text }) if seen.texts <= FEW_TEXTS && seen.typed > seen.texts => {
                let reason = format!("is text because {} {line} has {text:?}", self.unit);
                // With a digit, it is a value to correct rather than a word for none.
                Some(if text.contains(char::is_numeric) {
                    reason
                } else {
                    format!("{reason}; --null {text:?} would read that as NULL")
                })
            }
            None if all_numbers && seen.has(Fact::Currency) => {
                Some(format!("is text because its amounts have a currency sign; {}", converts()))
            }
            None if all_numbers && is_marked_as_text(seen) && !seen.has(Fact::ZeroPadded) => {
                Some(format!("is text because the file has its numbers as text; {}", converts()))
            }
            _ => None,
        }
    }
}

/// A decision, and what to remark after the column's name.
type Verdict = (Decision, Option<String>);

/// With no type, as text.
fn read_as(data_type: Option<DataType>) -> Decision {
    Decision::Read(data_type.map_or(Reading::TEXT, Reading::of))
}

fn text_because(reason: &str) -> Verdict {
    (read_as(None), Some(format!("is text because {reason}")))
}

fn borrowed(flag: &str, word: impl std::fmt::Display) -> String {
    format!("is read with {flag} {word}, like the other columns")
}

fn is_marked_as_text(seen: &Evidence) -> bool {
    seen.has(Fact::Declared) || !seen.has(Fact::Unmarked)
}

/// The family that a column is read as.
fn family(column: &Column, seen: &Evidence) -> Fact {
    if let Wanted::Chosen(wanted) | Wanted::Stored(wanted) = &column.wanted {
        return match Clock::of(wanted) {
            Some(Clock::Date { .. } | Clock::Timestamp { .. }) => Fact::Date,
            None if wanted.is_numeric() => Fact::Number,
            _ => Fact::Text,
        };
    }
    let both_answers = seen.has(Fact::Yes) && seen.has(Fact::No);
    match seen.family() {
        _ if seen.is_text_for_good() => Fact::Text,
        Fact::Number | Fact::Boolean if is_marked_as_text(seen) => Fact::Text,
        Fact::Boolean if !(seen.has(Fact::Truth) || both_answers) => Fact::Text,
        family => family,
    }
}

/// The one way that all columns which leave no choice agree on.
fn unanimous<T: Copy + PartialEq>(possible: impl Iterator<Item = Vec<T>>) -> Option<T> {
    let mut shown = possible.filter(|ways| ways.len() == 1).flatten();
    let first = shown.next()?;
    shown.all(|other| other == first).then_some(first)
}

fn choose<'a, T: Copy + PartialEq>(
    given: Option<T>,
    possible: &[T],
    unclear: Option<&'a Example>,
    shown: Option<T>,
) -> Choice<'a, T> {
    match (given, possible, unclear) {
        (Some(way), ..) | (None, &[way], _) | (None, &[way, ..], None) => Choice::Clear(way),
        (None, [], _) => Choice::Mixed,
        (None, _, Some(example)) => shown
            .filter(|way| possible.contains(way))
            .map_or(Choice::Unclear(example), Choice::Borrowed),
    }
}

/// The plainest type that holds these numbers. Ids and phone numbers have none.
fn number_type(seen: &Evidence, digits: Digits) -> Option<DataType> {
    let non_finite = seen.has(Fact::NotANumber) || seen.has(Fact::Infinite);
    let integers = !digits.fractional && !non_finite;
    let all_codes = !seen.has(Fact::Quantity) && !non_finite;
    let phone_numbers = integers && seen.has(Fact::Plus) && !seen.has(Fact::Negative);
    match (digits.whole + digits.scale, i8::try_from(digits.scale)) {
        _ if all_codes || phone_numbers => None,
        _ if integers => (!digits.beyond_integer).then_some(DataType::Int64),
        _ if !digits.beyond_float => Some(DataType::Float64),
        (..=38, Ok(scale)) if !non_finite => Some(DataType::Decimal128(38, scale)),
        (..=76, Ok(scale)) if !non_finite => Some(DataType::Decimal256(76, scale)),
        _ => None,
    }
}

fn time_unit(seen: &Evidence) -> TimeUnit {
    match seen.fraction_digits {
        0 => TimeUnit::Second,
        1..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}
