//! One column of a block, as an Arrow array.
//!
//! A plainly spelled value takes a shortcut if it can't change the decision about its column.
//! Every other value becomes evidence, against which a quick guess is checked.

use std::{ops::RangeInclusive, sync::Arc};

use arrow::{
    array::{
        ArrayRef, BooleanArray, Float64Array, Int64Array, NullBufferBuilder, StringArray,
        StringBuilder,
    },
    buffer::{Buffer, NullBuffer, OffsetBuffer},
    compute::cast,
    datatypes::DataType,
};

use super::{
    block::{Block, Cell, Form},
    decide::Reading,
    evidence::Evidence,
    moment::{Moment, Time},
    names::{Column, Wanted},
    nested::Shape,
    number::{Number, plain_float, plain_integer},
    value::Value,
};
use crate::{
    Error, Result, error,
    protocol::type_name,
    text::{
        self,
        time::{Clock, from_ticks, is_utc},
    },
};

pub struct Converter<'a> {
    block: &'a Block,
    column: &'a Column,
    reading: &'a Reading,
    /// The evidence that the reading was decided on.
    known: &'a Evidence,
    unit: &'a str,
    /// What this block adds to it, up to the first value that fails.
    pub seen: Evidence,
}

impl<'a> Converter<'a> {
    pub fn new(
        block: &'a Block,
        column: &'a Column,
        reading: &'a Reading,
        known: &'a Evidence,
        unit: &'a str,
    ) -> Self {
        Self { block, column, reading, known, unit, seen: Evidence::default() }
    }

    pub fn run(&mut self) -> Result<ArrayRef> {
        let reading = self.reading;
        let to = &reading.data_type;
        match (to, Clock::of(to), integer_range(to)) {
            (DataType::Utf8, ..) => self.text(),
            (DataType::LargeUtf8 | DataType::Utf8View, ..) => Ok(cast(&self.text()?, to)?),
            (DataType::Float64, ..) => self.floats(),
            (DataType::Boolean, ..) => self.booleans(),
            (_, Some(clock), _) => from_ticks(&self.ticks(clock)?, to),
            (_, _, Some(range)) => Ok(cast(&self.integers(range)?, to)?),
            _ if to.is_nested() => self.nested(),
            _ => self.respelled(),
        }
    }

    fn text(&mut self) -> Result<ArrayRef> {
        let (block, index) = (self.block, self.column.index);
        if self.column.wanted.data_type().is_none() && !self.known.is_text_for_good() {
            self.seen = Evidence::of_column(block, index);
        }
        let size = block.rows.iter().map(|&row| block.cell(row, index).bytes.len()).sum();
        let (mut bytes, mut ends) =
            (Vec::with_capacity(size), Vec::with_capacity(block.rows.len() + 1));
        let mut nulls = NullBufferBuilder::new(block.rows.len());
        ends.push(0_i32);
        for &row in &block.rows {
            let cell = block.cell(row, index);
            bytes.extend_from_slice(cell.bytes);
            ends.push(bytes.len() as i32);
            nulls.append(!cell.is_null());
        }
        let offsets = OffsetBuffer::new(ends.into());
        Ok(Arc::new(StringArray::try_new(offsets, Buffer::from_vec::<u8>(bytes), nulls.finish())?))
    }

    fn integers(&mut self, range: RangeInclusive<i64>) -> Result<Int64Array> {
        let (number, mut scratch) = (self.number_reader(), String::new());
        let (values, nulls) = self.values(
            |bytes| plain_integer(bytes).filter(|integer| range.contains(integer)),
            |value, _| {
                number(value)?.integer(&mut scratch).filter(|integer| range.contains(integer))
            },
        )?;
        Ok(Int64Array::new(values.into(), nulls))
    }

    fn floats(&mut self) -> Result<ArrayRef> {
        let (number, mut scratch) = (self.number_reader(), String::new());
        // Until the column has shown its mark, a fraction may be what shows it.
        let mark = self.reading.mark;
        let shown_mark = (self.known.marks() == [mark]).then_some(mark.byte());
        let (values, nulls) = self.values(
            |bytes| plain_float(bytes, shown_mark),
            |value, _| non_finite(value).or_else(|| number(value)?.float(&mut scratch)),
        )?;
        Ok(Arc::new(Float64Array::new(values.into(), nulls)))
    }

    fn booleans(&mut self) -> Result<ArrayRef> {
        let (values, nulls) = self.values(
            |bytes| matches!(bytes, b"true" | b"false").then_some(bytes.len() == 4),
            |value, cell| match (value, cell.trimmed()) {
                (Value::Truth(truth) | Value::Answer(truth), _) => Some(truth),
                (_, digit @ ("0" | "1")) => Some(digit == "1"),
                _ => None,
            },
        )?;
        Ok(Arc::new(BooleanArray::new(values.into(), nulls)))
    }

    fn ticks(&mut self, clock: Clock) -> Result<Int64Array> {
        let (column, Reading { data_type: to, order, .. }) = (self.column, self.reading);
        let order = *order;
        let is_plain = |moment: &Moment| {
            moment.date.is_fixed()
                && match (clock, moment.time) {
                    (Clock::Timestamp { per_second, zoned }, Some(time)) => {
                        zoned == moment.offset.is_some()
                            && 10_i64.pow(time.fraction_digits) <= per_second
                    }
                    (Clock::Date { .. }, None) => true,
                    _ => false,
                }
        };
        let (values, nulls) = self.values(
            |bytes| Moment::read(bytes).filter(is_plain)?.ticks(order, clock),
            |value, cell| match (value, clock) {
                (Value::Moment(moment), _) if zone_trouble(&moment, column, to).is_none() => {
                    moment.ticks(order, clock)
                }
                (_, Clock::Time { per_second }) => {
                    Time::read(cell.trimmed().as_bytes())?.ticks(per_second)
                }
                _ => None,
            },
        )?;
        Ok(Int64Array::new(values.into(), nulls))
    }

    /// Rarer types are put in Tabledock's own spelling, and parsed from that.
    fn respelled(&mut self) -> Result<ArrayRef> {
        let reading = self.reading;
        let (number, mut scratch) = (self.number_reader(), String::new());
        let mut spelled = StringBuilder::new();
        for at in 0..self.block.rows.len() {
            match self.observe(at) {
                None => spelled.append_null(),
                Some((value @ Value::Number(_), _)) if reading.data_type.is_numeric() => {
                    let number = number(value).ok_or_else(|| self.unreadable(at))?;
                    spelled.append_value(number.spell(&mut scratch));
                }
                Some((_, cell)) => spelled.append_value(cell.trimmed()),
            }
        }
        text::parse(&spelled.finish(), &reading.data_type).map_err(|bad| self.unreadable(bad.row))
    }

    fn nested(&mut self) -> Result<ArrayRef> {
        let (rows, reading) = (self.block.rows.len(), self.reading);
        let to = &reading.data_type;
        let json: StringArray =
            (0..rows).map(|at| self.observe(at).map(|(_, cell)| cell.trimmed())).collect();
        let guessed = self.column.wanted.data_type().is_none();
        let read = |json: &StringArray| {
            let exact =
                guessed || !json.iter().flatten().any(|value| Shape::of(value).is_cut_by(to));
            text::parse(json, to).ok().filter(|_| exact)
        };
        // The decoder doesn't say which row it failed on.
        let failing_row = || (0..rows).find(|&at| read(&json.slice(at, 1)).is_none());
        read(&json).ok_or_else(|| self.unreadable(failing_row().unwrap_or(0)))
    }

    /// Reads each cell with `plain`, or failing that with `other`.
    #[inline]
    fn values<T: Default>(
        &mut self,
        plain: impl Fn(&[u8]) -> Option<T>,
        mut other: impl FnMut(Value<'a>, Cell<'a>) -> Option<T>,
    ) -> Result<(Vec<T>, Option<NullBuffer>)> {
        let (block, index) = (self.block, self.column.index);
        let mut values = Vec::with_capacity(block.rows.len());
        let mut nulls = NullBufferBuilder::new(block.rows.len());
        for (at, &row) in block.rows.iter().enumerate() {
            let cell = block.cell(row, index);
            let value = match plain(cell.bytes) {
                Some(value) if cell.form != Form::Text => Some(value),
                _ if cell.is_null() => None,
                _ => match self.observe(at) {
                    Some((value, cell)) => {
                        Some(other(value, cell).ok_or_else(|| self.unreadable(at))?)
                    }
                    None => None,
                },
            };
            nulls.append(value.is_some());
            values.push(value.unwrap_or_default());
        }
        Ok((values, nulls.finish()))
    }

    /// Adds a row's value to the evidence, and returns it unless it means NULL.
    fn observe(&mut self, at: usize) -> Option<(Value<'a>, Cell<'a>)> {
        let (block, row) = (self.block, self.block.rows[at]);
        let cell = block.cell(row, self.column.index);
        match self.seen.observe(cell, row.line) {
            Value::Empty | Value::Missing => None,
            Value::NotANumber if !self.reading.data_type.is_numeric() => None,
            value => Some((value, cell)),
        }
    }

    /// Only the user's own choice of type may drop the zeros of `007`, or the sign of `$5`.
    fn number_reader(&self) -> impl Fn(Value<'a>) -> Option<Number<'a>> + use<'a> {
        let (mark, chosen) = (self.reading.mark, matches!(self.column.wanted, Wanted::Chosen(_)));
        move |value: Value<'a>| match value {
            Value::Number(readings) => {
                readings[mark as usize].filter(|n| chosen || !(n.is_zero_padded() || n.currency))
            }
            _ => None,
        }
    }

    fn unreadable(&self, at: usize) -> Error {
        let Reading { data_type, mark, order } = self.reading;
        let Some(&row) = self.block.rows.get(at) else {
            return error!(Invalid, "text can't be read as {}", type_name(data_type));
        };
        let cell = self.block.cell(row, self.column.index);
        let stored = matches!(self.column.wanted, Wanted::Stored(_));
        let advice = match Value::of(cell) {
            Value::Number(readings) if data_type.is_numeric() => match readings[*mark as usize] {
                None => format!(" with --decimal {mark}"),
                Some(number) if stored && number.is_zero_padded() => {
                    " without losing its leading zeros; naming the type with --type allows that"
                        .into()
                }
                Some(number) if stored && number.currency => {
                    " without losing its currency; naming the type with --type allows that".into()
                }
                Some(_) => " exactly".into(),
            },
            Value::Moment(moment) if moment.date.days[*order as usize].is_none() => {
                format!(" with --date-order {order}")
            }
            Value::Moment(moment) => {
                zone_trouble(&moment, self.column, data_type).unwrap_or_default().into()
            }
            Value::Text => "; if it means no value, name it with --null".into(),
            _ => String::new(),
        };
        error!(
            Invalid,
            "{} {}, column {:?}: {:?} can't be read as {}{}{advice}",
            self.unit,
            row.line,
            self.column.source,
            cell.shown(),
            if stored { "the stored type " } else { "" },
            type_name(data_type)
        )
    }
}

/// Advice, if a time's offset would be lost or its zone guessed.
fn zone_trouble(moment: &Moment, column: &Column, to: &DataType) -> Option<&'static str> {
    match (to, moment.offset) {
        (DataType::Timestamp(_, None), Some(_)) if matches!(column.wanted, Wanted::Stored(_)) => {
            Some(" without losing its offset; naming the type with --type converts it to UTC")
        }
        (DataType::Timestamp(_, Some(_)), None) if !is_utc(to) => {
            Some(" without guessing its offset; add one, such as +01:00")
        }
        _ => None,
    }
}

fn non_finite(value: Value) -> Option<f64> {
    match value {
        Value::NotANumber => Some(f64::NAN),
        Value::Infinity(infinity) => Some(infinity),
        _ => None,
    }
}

/// The values of an integer type that fits in `int64`.
fn integer_range(data_type: &DataType) -> Option<RangeInclusive<i64>> {
    let unused_bits = 64_usize.checked_sub(data_type.primitive_width()? * 8)?;
    if data_type.is_signed_integer() {
        Some((i64::MIN >> unused_bits)..=(i64::MAX >> unused_bits))
    } else if data_type.is_unsigned_integer() && unused_bits > 0 {
        Some(0..=(u64::MAX >> unused_bits) as i64)
    } else {
        None
    }
}
