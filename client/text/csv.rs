//! CSV in which an empty field is NULL and `""` is empty text.
//!
//! The `csv` crate hides whether a field was quoted, and copies every field, so fields are read
//! and written here.

use std::io::{self, Read};

use arrow::{array::RecordBatch, datatypes::Schema};

use super::Cells;
use crate::Result;

const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: u8,
}

/// Which text values get quotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quote {
    WhereNeeded,
    /// So that a reader without the schema can tell the text `"42"` from the number.
    AllText,
}

impl Dialect {
    pub const COMMA: Self = Self { delimiter: b',', quote: b'"' };

    pub fn write_header(self, schema: &Schema, out: &mut Vec<u8>) {
        for (index, field) in schema.fields().iter().enumerate() {
            out.extend((index > 0).then_some(self.delimiter));
            let start = out.len();
            out.extend_from_slice(field.name().as_bytes());
            self.quote_field(start, Quote::WhereNeeded, out);
        }
        out.push(b'\n');
    }

    pub fn write_rows(self, batch: &RecordBatch, quote: Quote, out: &mut Vec<u8>) -> Result<()> {
        let columns = batch.columns().iter().map(|column| {
            let cells = Cells::new(column)?;
            // One look at a whole column spares most columns a look at each value.
            let may_need_quotes = cells.is_free_text()
                && (quote == Quote::AllText
                    || cells.all_text().is_none_or(|text| {
                        self.has_special(text) || memchr::memmem::find(text, BOM).is_some()
                    }));
            Ok((cells, may_need_quotes))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            for (cells, may_need_quotes) in &columns {
                if !cells.is_null(row) {
                    let start = out.len();
                    cells.write(row, out);
                    if *may_need_quotes || out.len() == start {
                        self.quote_field(start, quote, out);
                    }
                }
                out.push(self.delimiter);
            }
            out.pop();
            out.push(b'\n');
        }
        Ok(())
    }

    fn has_special(self, text: &[u8]) -> bool {
        // With no early exit, this is vectorised.
        text.iter().fold(false, |found, &byte| {
            let line_end = (byte == b'\n') | (byte == b'\r');
            found | line_end | (byte == self.delimiter) | (byte == self.quote)
        })
    }

    /// Quotes the field that runs from `start` to the end of `out`.
    #[inline]
    fn quote_field(self, start: usize, quote: Quote, out: &mut Vec<u8>) {
        let field = &out[start..];
        if !self.has_special(field) {
            let misread = field.is_empty() || field.starts_with(BOM);
            if misread || quote == Quote::AllText {
                out.insert(start, self.quote);
                out.push(self.quote);
            }
        } else {
            let field = out.split_off(start);
            out.push(self.quote);
            for piece in field.split_inclusive(|&byte| byte == self.quote) {
                out.extend_from_slice(piece);
                out.extend(piece.last().filter(|&&last| last == self.quote));
            }
            out.push(self.quote);
        }
    }

    /// Appends the text of a [`Shape::Escaped`] field. Returns what follows its closing quote, or
    /// `None` if it has none.
    pub fn unquote<'a>(self, field: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
        let mut rest = field.get(1..).unwrap_or_default();
        while let Some(at) = memchr::memchr(self.quote, rest) {
            out.extend_from_slice(&rest[..at]);
            match rest[at + 1..].strip_prefix(&[self.quote]) {
                Some(after_pair) => rest = after_pair,
                None => return Some(&rest[at + 1..]),
            }
            out.push(self.quote);
        }
        out.extend_from_slice(rest);
        None
    }

    /// Whether only spaces lie between the start of a field and the end of `text`.
    fn starts_field(self, text: &[u8]) -> bool {
        let last = text.iter().rfind(|&&byte| byte != b' ' || byte == self.delimiter);
        last.is_none_or(|last| [self.delimiter, b'\n', b'\r'].contains(last))
    }

    /// One bit for each of the first 64 bytes: whether it is a delimiter, quote or line end.
    #[inline]
    fn special_bits(self, text: &[u8]) -> u64 {
        let Some(window) = text.first_chunk::<64>() else {
            let special = |byte: &u8| [self.delimiter, self.quote, b'\n', b'\r'].contains(byte);
            return text.iter().rev().fold(0, |bits, byte| (bits << 1) | u64::from(special(byte)));
        };
        // This loop is vectorised, and one multiplication then gathers eight flags into a byte.
        let mut flags = [0; 64];
        for (flag, &byte) in flags.iter_mut().zip(window) {
            let line_end = (byte == b'\n') | (byte == b'\r');
            *flag = u8::from(line_end | (byte == self.delimiter) | (byte == self.quote));
        }
        flags.as_chunks::<8>().0.iter().rev().fold(0, |bits, eight| {
            (bits << 8) | (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56)
        })
    }

    /// The length of the whole records at the start of `text`, which must begin with a record.
    fn whole_records(self, text: &[u8]) -> usize {
        let (mut whole, mut unquoted_from, mut quoted) = (0, 0, false);
        let last_line_end = |from: usize, to: usize| {
            memchr::memrchr2(b'\n', b'\r', &text[from..to]).map(|at| from + at + 1)
        };
        for at in memchr::memchr_iter(self.quote, text) {
            if quoted {
                (quoted, unquoted_from) = (false, at + 1);
            } else if at == unquoted_from || self.starts_field(&text[..at]) {
                // A quote opens a field or doubles the one before it. Elsewhere it is plain text.
                whole = last_line_end(unquoted_from, at).unwrap_or(whole);
                quoted = true;
            }
        }
        // A CR at the very end may be half of a CRLF.
        let end = text.len() - usize::from(text.ends_with(b"\r"));
        if quoted { whole } else { last_line_end(unquoted_from, end).unwrap_or(whole) }
    }
}

/// Cuts a stream into chunks of whole records, so that they can be parsed in parallel.
pub struct Chunks<R> {
    source: R,
    dialect: Dialect,
    chunk_bytes: usize,
    record_limit: usize,
    rest: Vec<u8>,
}

impl<R: Read> Chunks<R> {
    pub fn new(source: R, dialect: Dialect, chunk_bytes: usize) -> Self {
        Self { source, dialect, chunk_bytes, record_limit: usize::MAX, rest: Vec::new() }
    }

    /// Fails with [`io::ErrorKind::FileTooLarge`] once this many bytes hold no whole record, so
    /// that an unclosed quote can't draw a whole file into memory.
    pub fn with_record_limit(self, record_limit: usize) -> Self {
        Self { record_limit, ..self }
    }
}

impl<R: Read> Iterator for Chunks<R> {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut chunk = std::mem::take(&mut self.rest);
        loop {
            // Doubling keeps a very long record linear.
            let wanted = self.chunk_bytes.max(chunk.len().min(self.record_limit / 8));
            chunk.reserve(wanted);
            match self.source.by_ref().take(wanted as u64).read_to_end(&mut chunk) {
                Err(error) => return Some(Err(error)),
                Ok(read) if read < wanted => return (!chunk.is_empty()).then_some(Ok(chunk)),
                Ok(_) => {}
            }
            let whole = self.dialect.whole_records(&chunk);
            if whole > 0 {
                self.rest = chunk.split_off(whole);
                return Some(Ok(chunk));
            }
            if chunk.len() > self.record_limit {
                return Some(Err(io::ErrorKind::FileTooLarge.into()));
            }
        }
    }
}

/// Where a field lies in its chunk.
#[derive(Debug, Clone, Copy)]
pub struct RawField {
    pub start: usize,
    pub end: usize,
    pub shape: Shape,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Bare,
    /// The range is the text between its quotes, and holds no quote or line end.
    Quoted,
    /// The range starts at its opening quote. [`Dialect::unquote`] gives the text.
    Escaped,
}

/// Reads the records of one chunk, jumping from one delimiter, quote or line end to the next.
pub struct Records<'a> {
    chunk: &'a [u8],
    dialect: Dialect,
    offset: usize,
    /// The special bytes not yet visited among the 64 before `scanned`.
    special: u64,
    scanned: usize,
}

impl<'a> Records<'a> {
    pub fn new(chunk: &'a [u8], dialect: Dialect) -> Self {
        Self { chunk, dialect, offset: 0, special: 0, scanned: 0 }
    }

    /// Calls `visit(column, text, quoted)` for each field of the next record, and returns how many
    /// there were. An empty line is a record of one empty field.
    #[inline]
    pub fn read(&mut self, mut visit: impl FnMut(usize, &[u8], bool)) -> Option<usize> {
        let (chunk, dialect) = (self.chunk, self.dialect);
        let (mut column, mut unquoted) = (0, Vec::new());
        let found = self.scan(|field| {
            let raw = &chunk[field.start..field.end];
            if field.shape == Shape::Escaped {
                unquoted.clear();
                let trailing = dialect.unquote(raw, &mut unquoted).unwrap_or_default();
                unquoted.extend_from_slice(trailing);
                visit(column, &unquoted, true);
            } else {
                visit(column, raw, field.shape == Shape::Quoted);
            }
            column += 1;
        });
        found.then_some(column)
    }

    /// Like [`read`](Self::read), but copies nothing. Returns whether there was a record.
    #[inline]
    pub fn scan(&mut self, mut visit: impl FnMut(RawField)) -> bool {
        if self.offset >= self.chunk.len() {
            return false;
        }
        let mut start = self.offset;
        loop {
            let (mut end, mut ender) = self.next_special();
            let mut field = RawField { start, end, shape: Shape::Bare };
            if ender == self.dialect.quote {
                (field, end, ender) = self.field_with_quote(start, end);
            }
            visit(field);
            start = end + 1;
            if ender != self.dialect.delimiter {
                if ender == b'\r' && self.chunk.get(start) == Some(&b'\n') {
                    start = self.next_special().0 + 1;
                }
                self.offset = start.min(self.chunk.len());
                return true;
            }
        }
    }

    /// Finishes a field whose first quote is at `first`. Also returns where, and by what, it ends.
    #[inline]
    fn field_with_quote(&mut self, start: usize, first: usize) -> (RawField, usize, u8) {
        let opens = self.chunk[start..first].iter().all(|&byte| byte == b' ');
        let (mut inside, mut closed, mut simple) = (opens, None, true);
        loop {
            let (at, byte) = self.next_special();
            let just_closed = closed == Some(at - 1);
            if at == self.chunk.len() || (!inside && byte != self.dialect.quote) {
                let (start, end, shape) = match (opens, simple && just_closed) {
                    (false, _) => (start, at, Shape::Bare),
                    (true, true) => (first + 1, at - 1, Shape::Quoted),
                    (true, false) => (first, at, Shape::Escaped),
                };
                return (RawField { start, end, shape }, at, byte);
            }
            if byte != self.dialect.quote {
                simple &= byte == self.dialect.delimiter;
            } else if inside {
                (inside, closed) = (false, Some(at));
            } else {
                (inside, simple) = (just_closed, false);
            }
        }
    }

    /// The place and value of the next special byte. The end of the chunk is a line end.
    #[inline]
    fn next_special(&mut self) -> (usize, u8) {
        while self.special == 0 {
            if self.scanned >= self.chunk.len() {
                return (self.chunk.len(), b'\n');
            }
            self.special = self.dialect.special_bits(&self.chunk[self.scanned..]);
            self.scanned += 64;
        }
        let at = self.scanned - 64 + self.special.trailing_zeros() as usize;
        self.special &= self.special - 1;
        (at, self.chunk[at])
    }
}
