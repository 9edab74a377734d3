//! What one cell's text could be, taken by itself.

use super::{
    DecimalMark,
    block::{Cell, Form},
    moment::{Moment, Time},
    number::Number,
};

/// Spellings of "no value", and spreadsheets' errors. In a column of text they are text.
const MISSING: [&str; 16] = [
    "NA", "N/A", "NULL", "None", "NaT", "<NA>", "\\N", "-", "#N/A", "#NV", "#DIV/0!", "#VALUE!",
    "#REF!", "#NAME?", "#NUM!", "#NULL!",
];
/// True and false, in English and as Excel saves them in other languages.
const TRUTHS: [(&str, &str); 4] =
    [("true", "false"), ("wahr", "falsch"), ("vrai", "faux"), ("verdadero", "falso")];
/// These are booleans only where both occur: `NO` is also Norway, and `F` female.
const ANSWERS: [(&str, &str); 3] = [("yes", "no"), ("y", "n"), ("t", "f")];

#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    Empty,
    Missing,
    Truth(bool),
    Answer(bool),
    /// Its reading with each [`DecimalMark`]. It has at least one.
    Number([Option<Number<'a>>; 2]),
    NotANumber,
    Infinity(f64),
    Moment(Moment),
    Time(Time),
    Binary,
    Nested,
    Text,
}

impl<'a> Value<'a> {
    pub fn of(cell: Cell<'a>) -> Self {
        let text = cell.trimmed();
        if text.is_empty() {
            Self::Empty
        } else if cell.form == Form::Nested {
            Self::Nested
        } else if text.bytes().any(|byte| byte.is_ascii_digit()) {
            Self::with_digits(text, cell.form).unwrap_or_else(|| Self::word(text))
        } else {
            Self::word(text)
        }
    }

    fn with_digits(text: &'a str, form: Form) -> Option<Self> {
        if let Some(moment) = Moment::read(text.as_bytes()) {
            return Some(Self::Moment(moment));
        }
        let point = Number::read(text, DecimalMark::Point);
        let has_mark = form != Form::Native && text.contains(['.', ',']);
        let comma = if has_mark { Number::read(text, DecimalMark::Comma) } else { point };
        if point.is_some() || comma.is_some() {
            return Some(Self::Number([point, comma]));
        }
        // 3:45 is as often a duration or a ratio.
        Time::read(text.as_bytes()).filter(|_| text.len() > "3:45".len()).map(Self::Time)
    }

    fn word(text: &str) -> Self {
        let is = |word: &str| text.eq_ignore_ascii_case(word);
        let truth = |pairs: &[(&str, &str)]| {
            pairs.iter().find_map(|&(yes, no)| (is(yes) || is(no)).then(|| is(yes)))
        };
        let is_hex = |digits: &str| {
            digits.len().is_multiple_of(2) && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        if MISSING.into_iter().any(is) {
            Self::Missing
        } else if let Some(truth) = truth(&TRUTHS) {
            Self::Truth(truth)
        } else if let Some(answer) = truth(&ANSWERS) {
            Self::Answer(answer)
        } else if matches!(text, "NaN" | "nan" | "NAN") {
            Self::NotANumber
        } else if let Some(infinity) = text.parse::<f64>().ok().filter(|f| f.is_infinite())
            && text.ends_with(['f', 'F', 'y', 'Y'])
        {
            Self::Infinity(infinity)
        } else if text.strip_prefix("\\x").is_some_and(is_hex) {
            Self::Binary
        } else {
            Self::Text
        }
    }

    /// Whether both are numbers, dates, times or booleans.
    pub fn is_like(&self, other: &Value) -> bool {
        matches!(
            (self, other),
            (Value::Number(_), Value::Number(_))
                | (Value::Moment(_), Value::Moment(_))
                | (Value::Time(_), Value::Time(_))
                | (Value::Truth(_), Value::Truth(_))
        )
    }
}
