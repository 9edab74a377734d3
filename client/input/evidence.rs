//! What a column's values have shown so far. Blocks are looked at apart, and their evidence merged.

use std::mem;

use super::{
    DateOrder, DecimalMark,
    block::{Block, Cell, Form},
    moment::Moment,
    nested::Shape,
    number::{Number, plain_integer},
    value::Value,
};
use crate::text::time::Clock;

/// A column with more text values than this is plainly text, and isn't looked at further.
pub const FEW_TEXTS: u64 = 3;

/// Something that at least one value was.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fact {
    // The families. A column of more than one is text.
    Text,
    Boolean,
    Number,
    Date,
    Time,
    Binary,
    Nested,

    // How the file marked it.
    /// In quotes that make it text.
    Declared,
    /// Typed, and not in a string.
    Unmarked,

    // Booleans
    Truth,
    Yes,
    No,

    // Numbers
    NotANumber,
    Infinite,
    ZeroPadded,
    Currency,
    Plus,
    Negative,
    /// Not spelled like a code.
    Quantity,

    // Dates
    TimeOfDay,
    Zoned,
    Unzoned,
    ShortYear,
    BeyondNanoseconds,
}

const FAMILIES: [Fact; 7] =
    [Fact::Text, Fact::Boolean, Fact::Number, Fact::Date, Fact::Time, Fact::Binary, Fact::Nested];

/// A value to name in a message.
#[derive(Debug, Clone)]
pub struct Example {
    pub line: u64,
    pub text: String,
}

/// A column's numbers, if they are read with one decimal mark.
#[derive(Debug, Clone, Copy, Default)]
pub struct Digits {
    /// Some number can't be read with this mark.
    pub refuted: bool,
    pub fractional: bool,
    pub beyond_integer: bool,
    pub beyond_float: bool,
    pub whole: i32,
    pub scale: i32,
}

#[derive(Debug, Clone, Default)]
pub struct Evidence {
    facts: u32,
    /// For each [`DecimalMark`].
    pub digits: [Digits; 2],
    refuted_orders: [bool; 3],
    pub fraction_digits: u32,
    pub shape: Shape,
    pub typed: u64,
    pub texts: u64,
    pub first_text: Option<Example>,
    pub first_missing: Option<Example>,
    /// The first values that can be read in two ways: like `1,234`, `1.234` and `01/02/2026`.
    pub unclear_comma: Option<Example>,
    pub unclear_point: Option<Example>,
    pub unclear_date: Option<Example>,
    scratch: String,
}

impl Evidence {
    pub fn of_column(block: &Block, column: usize) -> Self {
        let mut evidence = Self::default();
        for &row in &block.rows {
            let cell = block.cell(row, column);
            // Once one short integer has been seen, another shows only its length.
            let repeats = cell.form == Form::Bare
                && (1..=9).contains(&cell.bytes.len())
                && cell.bytes.len() as i32
                    <= evidence.digits[0].whole.min(evidence.digits[1].whole)
                && evidence.has(Fact::Unmarked)
                && evidence.has(Fact::Quantity)
                && plain_integer(cell.bytes).is_some_and(|integer| integer >= 0);
            if repeats {
                evidence.typed += 1;
            } else if evidence.texts > FEW_TEXTS {
                break;
            } else {
                evidence.observe(cell, row.line);
            }
        }
        evidence
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.facts & (1 << fact as u32) != 0
    }

    fn add(&mut self, fact: Fact, holds: bool) {
        self.facts |= u32::from(holds) << fact as u32;
    }

    /// Whether there was nothing but NULL and empty text.
    pub fn is_blank(&self) -> bool {
        self.facts == 0 && self.first_missing.is_none()
    }

    /// The one family of all values, or text.
    pub fn family(&self) -> Fact {
        let mut present = FAMILIES.into_iter().filter(|&family| self.has(family));
        match (present.next(), present.next()) {
            (Some(only), None) => only,
            (None, _) if self.has(Fact::NotANumber) => Fact::Number,
            _ => Fact::Text,
        }
    }

    /// Whether the column is text whatever else it holds.
    pub fn is_text_for_good(&self) -> bool {
        [Fact::Text, Fact::Declared, Fact::ZeroPadded, Fact::Currency]
            .into_iter()
            .any(|fact| self.has(fact))
    }

    /// The decimal marks that read all numbers.
    pub fn marks(&self) -> Vec<DecimalMark> {
        DecimalMark::ALL.into_iter().filter(|&mark| !self.digits[mark as usize].refuted).collect()
    }

    /// The orders that read all dates.
    pub fn orders(&self) -> Vec<DateOrder> {
        DateOrder::ALL.into_iter().filter(|&order| !self.refuted_orders[order as usize]).collect()
    }

    pub fn observe<'a>(&mut self, cell: Cell<'a>, line: u64) -> Value<'a> {
        let value = Value::of(cell);
        let example = || Example { line, text: cell.shown() };
        self.add(Fact::Declared, cell.form == Form::Text && !cell.bytes.is_empty());
        let family = match value {
            Value::Empty => return value,
            Value::Missing => {
                self.first_missing.get_or_insert_with(example);
                return value;
            }
            Value::Text => {
                self.add(Fact::Text, true);
                self.texts += 1;
                self.first_text.get_or_insert_with(example);
                return value;
            }
            // Among dates or booleans it is a missing value, so it has no family.
            Value::NotANumber => Fact::NotANumber,
            Value::Infinity(_) => {
                self.add(Fact::Infinite, true);
                Fact::Number
            }
            Value::Truth(_) => {
                self.add(Fact::Truth, true);
                Fact::Boolean
            }
            Value::Answer(yes) => {
                self.add(if yes { Fact::Yes } else { Fact::No }, true);
                Fact::Boolean
            }
            Value::Number(readings) => {
                self.observe_number(readings);
                self.add(Fact::Quantity, cell.form == Form::Native);
                if readings.iter().all(Option::is_some) && cell.form != Form::Native {
                    if cell.bytes.contains(&b',') {
                        self.unclear_comma.get_or_insert_with(example);
                    } else if cell.bytes.contains(&b'.') {
                        self.unclear_point.get_or_insert_with(example);
                    }
                }
                Fact::Number
            }
            Value::Moment(moment) => {
                if self.observe_moment(&moment) {
                    self.unclear_date.get_or_insert_with(example);
                }
                Fact::Date
            }
            Value::Time(time) => {
                self.fraction_digits = self.fraction_digits.max(time.fraction_digits);
                Fact::Time
            }
            Value::Binary => Fact::Binary,
            Value::Nested => {
                self.shape.merge(Shape::of(cell.trimmed()));
                Fact::Nested
            }
        };
        self.add(family, true);
        self.add(Fact::Unmarked, cell.form != Form::String);
        self.typed += 1;
        value
    }

    fn observe_number(&mut self, readings: [Option<Number>; 2]) {
        for (digits, reading) in self.digits.iter_mut().zip(readings) {
            let Some(number) = reading else {
                digits.refuted = true;
                continue;
            };
            let (whole, scale) = number.decimal_digits();
            digits.merge(Digits {
                refuted: false,
                fractional: !number.is_spelled_as_integer(),
                beyond_integer: whole > 18 && number.integer(&mut self.scratch).is_none(),
                beyond_float: !number.fits_float(&mut self.scratch),
                whole,
                scale,
            });
        }
        for number in readings.into_iter().flatten() {
            self.add(Fact::ZeroPadded, number.is_zero_padded());
            self.add(Fact::Currency, number.currency);
            self.add(Fact::Plus, number.plus);
            self.add(Fact::Negative, number.negative);
            self.add(Fact::Quantity, !number.code_like);
        }
    }

    /// Returns whether the date depends on the order.
    fn observe_moment(&mut self, moment: &Moment) -> bool {
        const NANOSECONDS: Clock = Clock::Timestamp { per_second: 1_000_000_000, zoned: false };
        let (mut first_day, mut unclear) = (None, false);
        for order in DateOrder::ALL {
            let at = order as usize;
            match moment.date.days[at].filter(|_| moment.date.usual[at]) {
                Some(day) => {
                    unclear |= *first_day.get_or_insert(day) != day;
                    self.add(Fact::BeyondNanoseconds, moment.ticks(order, NANOSECONDS).is_none());
                }
                None => self.refuted_orders[at] = true,
            }
        }
        let digits = moment.time.unwrap_or_default().fraction_digits;
        self.fraction_digits = self.fraction_digits.max(digits);
        self.add(Fact::TimeOfDay, moment.time.is_some());
        self.add(if moment.offset.is_some() { Fact::Zoned } else { Fact::Unzoned }, true);
        self.add(Fact::ShortYear, moment.date.short_year);
        unclear
    }

    pub fn merge(&mut self, later: Self) {
        self.facts |= later.facts;
        for (own, later) in self.digits.iter_mut().zip(later.digits) {
            own.merge(later);
        }
        for (own, later) in self.refuted_orders.iter_mut().zip(later.refuted_orders) {
            *own |= later;
        }
        self.fraction_digits = self.fraction_digits.max(later.fraction_digits);
        self.shape.merge(later.shape);
        self.typed += later.typed;
        self.texts += later.texts;
        for (own, later) in [
            (&mut self.first_text, later.first_text),
            (&mut self.first_missing, later.first_missing),
            (&mut self.unclear_comma, later.unclear_comma),
            (&mut self.unclear_point, later.unclear_point),
            (&mut self.unclear_date, later.unclear_date),
        ] {
            *own = own.take().or(later);
        }
    }
}

impl Digits {
    fn merge(&mut self, other: Self) {
        self.refuted |= other.refuted;
        self.fractional |= other.fractional;
        self.beyond_integer |= other.beyond_integer;
        self.beyond_float |= other.beyond_float;
        self.whole = self.whole.max(other.whole);
        self.scale = self.scale.max(other.scale);
    }
}

/// The evidence of all columns.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    pub columns: Vec<Evidence>,
    /// The columns' names, in a format whose rows name them.
    keys: Vec<String>,
}

impl Survey {
    pub fn of(block: &Block) -> Self {
        let columns = (0..block.width()).map(|column| Evidence::of_column(block, column)).collect();
        Self { columns, keys: block.keys.clone() }
    }

    pub fn merge(&mut self, later: Self) {
        self.widen(later.columns.len());
        for (own, later) in self.columns.iter_mut().zip(later.columns) {
            own.merge(later);
        }
        self.keys = later.keys;
    }

    /// A name for each column, after which each name also has its evidence.
    pub fn take_names(&mut self, header: &[String]) -> Vec<String> {
        self.widen(header.len());
        let mut names = if header.is_empty() { mem::take(&mut self.keys) } else { header.to_vec() };
        names.resize(self.columns.len(), String::new());
        names
    }

    fn widen(&mut self, width: usize) {
        self.columns.resize_with(self.columns.len().max(width), Evidence::default);
    }
}
