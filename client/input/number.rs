//! Numbers as people write them: `1,234.5`, `1.234,5`, `1 234`, `(12)`, `12-`, `1.5E+03`, `$5`.
//!
//! A [`Number`] is exact digits. The `plain_` functions are shortcuts for the usual spellings.

use super::DecimalMark;

/// Every number of this many digits survives a float.
const FLOAT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; FLOAT_DIGITS + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
/// The longest text and the largest exponent of a number.
const LIMIT: usize = 400;
const GROUP_SEPARATORS: [char; 8] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

#[derive(Debug, Clone, Copy)]
pub struct Number<'a> {
    pub negative: bool,
    pub plus: bool,
    /// It has a currency sign, which a column of numbers would lose.
    pub currency: bool,
    /// Spelled as codes also are: `(1)`, `12E3`, `612 345 678`.
    pub code_like: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: Option<i32>,
    leading_zeros: usize,
    /// How many digits there are from the first to the last that isn't 0.
    significant: usize,
    /// How many of those precede the point. It is -1 for `0.05`, and 4 for `1200`.
    point: i32,
}

impl<'a> Number<'a> {
    pub fn read(written: &'a str, mark: DecimalMark) -> Option<Self> {
        // The currency may be outside the sign or inside it: $-5 and -$5.
        let text = without_currency(written);
        let in_brackets = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let ledger = in_brackets.or_else(|| text.strip_suffix('-'));
        let minus = ledger.or_else(|| text.strip_prefix(['-', '−']));
        let amount = minus.or_else(|| text.strip_prefix('+')).unwrap_or(text);
        let unsigned = without_currency(amount);
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => {
                (mantissa, Some(i32::from(exponent.parse::<i16>().ok()?)))
            }
            None => (unsigned, None),
        };
        let (whole, fraction) = match mantissa.split_once(char::from(mark.byte())) {
            Some((whole, fraction)) if is_digits(fraction) => (whole, fraction),
            None if !mantissa.is_empty() => (mantissa, ""),
            _ => return None,
        };
        let separator = whole.chars().find(|c| !c.is_ascii_digit());
        let too_large = text.len().max(exponent.unwrap_or(0).unsigned_abs() as usize) > LIMIT;
        if too_large || separator.is_some_and(|by| exponent.is_some() || !is_grouped(whole, by)) {
            return None;
        }

        let total = digits(whole, fraction).count();
        let leading_zeros = digits(whole, fraction).take_while(|&digit| digit == b'0').count();
        let trailing_zeros =
            digits(whole, fraction).rev().take_while(|&digit| digit == b'0').count();
        let significant = total.saturating_sub(leading_zeros + trailing_zeros);
        let point = (total - fraction.len()) as i32 - leading_zeros as i32 + exponent.unwrap_or(0);
        let odd_integer = ledger.is_some()
            || (matches!(separator, Some(' ' | '.')) && total >= 9)
            || (unsigned.contains('E') && !unsigned.contains(['+', '-']));
        Some(Self {
            negative: minus.is_some(),
            plus: text.starts_with('+'),
            currency: text.len() < written.len() || unsigned.len() < amount.len(),
            code_like: fraction.is_empty() && odd_integer,
            whole,
            fraction,
            exponent,
            leading_zeros,
            significant,
            point: if significant == 0 { 0 } else { point },
        })
    }

    /// Like `007`.
    pub fn is_zero_padded(&self) -> bool {
        self.whole.len() > 1 && self.whole.starts_with('0')
    }

    pub fn is_spelled_as_integer(&self) -> bool {
        self.fraction.is_empty() && self.exponent.is_none()
    }

    /// How many digits a decimal needs before and after its point.
    pub fn decimal_digits(&self) -> (i32, i32) {
        (self.point.max(0), (self.fraction.len() as i32 - self.exponent.unwrap_or(0)).max(0))
    }

    /// The shortest spelling without an exponent, such as `-1234.5`.
    pub fn spell<'s>(&self, out: &'s mut String) -> &'s str {
        out.clear();
        out.extend(self.negative.then_some('-'));
        out.extend((self.point <= 0).then_some('0'));
        let mut digits = self.significant_digits();
        for place in self.point.min(0)..self.point.max(self.significant as i32) {
            out.extend((place == self.point).then_some('.'));
            let digit = if place < 0 { None } else { digits.next() };
            out.push(digit.map_or('0', char::from));
        }
        out
    }

    pub fn integer(&self, scratch: &mut String) -> Option<i64> {
        self.spell(scratch).parse().ok()
    }

    /// The nearest float, if it is finite.
    pub fn float(&self, scratch: &mut String) -> Option<f64> {
        self.spell(scratch).parse::<f64>().ok().filter(|float| float.is_finite())
    }

    /// Whether the nearest float is written with the same digits.
    pub fn fits_float(&self, scratch: &mut String) -> bool {
        // Programs print floats with an exponent to 19 digits, of which the last mean nothing.
        let safe_digits = if self.exponent.is_some() { 19 } else { FLOAT_DIGITS };
        if self.significant <= safe_digits && self.point.abs() < 300 {
            return true;
        }
        let Some(float) = self.float(scratch) else { return false };
        Number::read(zmij::Buffer::new().format(float), DecimalMark::Point).is_some_and(|back| {
            back.point == self.point && back.significant_digits().eq(self.significant_digits())
        })
    }

    fn significant_digits(&self) -> impl Iterator<Item = u8> {
        digits(self.whole, self.fraction).skip(self.leading_zeros).take(self.significant)
    }
}

fn digits(whole: &str, fraction: &str) -> impl DoubleEndedIterator<Item = u8> {
    whole.bytes().filter(u8::is_ascii_digit).chain(fraction.bytes())
}

fn without_currency(text: &str) -> &str {
    text.strip_prefix(CURRENCIES).or_else(|| text.strip_suffix(CURRENCIES)).map_or(text, str::trim)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Groups of three, or of two before the last as in India's `12,34,567`.
fn is_grouped(whole: &str, separator: char) -> bool {
    let mut groups = whole.split(separator);
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else { return false };
    let grouped_by = |size: usize| first.len() <= size && groups.clone().all(|g| g.len() == size);
    GROUP_SEPARATORS.contains(&separator)
        && whole.split(separator).all(is_digits)
        && !first.starts_with('0')
        && last.len() == 3
        && (grouped_by(3) || (separator == ',' && grouped_by(2)))
}

#[inline]
fn split_minus(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        _ => (false, text),
    }
}

/// Up to 18 digits, with no padding and at most a minus sign.
#[inline]
pub fn plain_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_minus(text);
    if matches!(digits, [] | [b'0', _, ..]) || digits.len() > 18 {
        return None;
    }
    let mut value = 0;
    for byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        value = value * 10 + i64::from(digit);
    }
    Some(if negative { -value } else { value })
}

/// Digits around at most one `mark`, if a float holds them all. Without a mark, only integers.
#[inline]
pub fn plain_float(text: &[u8], mark: Option<u8>) -> Option<f64> {
    let (negative, body) = split_minus(text);
    let (mut mantissa, mut mark_at) = (0_u64, None);
    for (at, &byte) in body.iter().enumerate() {
        let digit = byte.wrapping_sub(b'0');
        if digit <= 9 {
            mantissa = mantissa.wrapping_mul(10).wrapping_add(u64::from(digit));
        } else if Some(byte) != mark || mark_at.replace(at).is_some() {
            return None;
        }
    }
    let whole = mark_at.unwrap_or(body.len());
    let scale = body.len().saturating_sub(whole + 1);
    if whole == 0 || (whole > 1 && body.starts_with(b"0")) || (mark_at.is_some() && scale == 0) {
        return None;
    }
    if whole + scale <= FLOAT_DIGITS {
        // Both operands are exact, so the quotient is correctly rounded.
        let value = mantissa as f64 / POWERS_OF_TEN[scale];
        return Some(if negative { -value } else { value });
    }
    let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    (zmij::Buffer::new().format(value).as_bytes() == text).then_some(value)
}
