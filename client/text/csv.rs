//! CSV in which an empty field is NULL and `""` is empty text.
//!
//! The `csv` crate hides whether a field was quoted, so fields are read with its core and written
//! here.

use std::io::{self, Read};

use arrow::{array::RecordBatch, datatypes::Schema};
use csv_core::ReadFieldResult;

use super::Cells;
use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: u8,
}

impl Dialect {
    pub const COMMA: Self = Self { delimiter: b',', quote: b'"' };

    pub fn write_header(self, schema: &Schema, out: &mut Vec<u8>) {
        for (index, field) in schema.fields().iter().enumerate() {
            out.extend((index > 0).then_some(self.delimiter));
            let start = out.len();
            out.extend_from_slice(field.name().as_bytes());
            self.quote_if_needed(start, out);
        }
        out.push(b'\n');
    }

    pub fn write_rows(self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let columns = batch.columns().iter().map(|c| Cells::new(c)).collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            for cells in &columns {
                if !cells.is_null(row) {
                    let start = out.len();
                    cells.write(row, out);
                    if cells.is_free_text() {
                        self.quote_if_needed(start, out);
                    }
                }
                out.push(self.delimiter);
            }
            out.pop();
            out.push(b'\n');
        }
        Ok(())
    }

    /// Quotes the field that runs from `start` to the end of `out`.
    #[inline]
    fn quote_if_needed(self, start: usize, out: &mut Vec<u8>) {
        let field = &out[start..];
        // With no early exit, this is vectorised.
        let special = field.iter().fold(false, |found, &byte| {
            found | (byte == self.delimiter) | (byte == self.quote) | (byte == b'\n') | (byte == b'\r')
        });
        if special || field.is_empty() || field.starts_with("\u{feff}".as_bytes()) {
            let field = out.split_off(start);
            out.push(self.quote);
            for piece in field.split_inclusive(|&byte| byte == self.quote) {
                out.extend_from_slice(piece);
                out.extend(piece.last().filter(|&&last| last == self.quote));
            }
            out.push(self.quote);
        }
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
            } else if at == unquoted_from || [self.delimiter, b'\n', b'\r'].contains(&text[at - 1]) {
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
    rest: Vec<u8>,
}

impl<R: Read> Chunks<R> {
    pub fn new(source: R, dialect: Dialect, chunk_bytes: usize) -> Self {
        Self { source, dialect, chunk_bytes, rest: Vec::new() }
    }
}

impl<R: Read> Iterator for Chunks<R> {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut chunk = std::mem::take(&mut self.rest);
        loop {
            // Doubling keeps a very long record linear.
            let wanted = self.chunk_bytes.max(chunk.len());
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
        }
    }
}

/// Reads the records of one chunk.
pub struct Records<'a> {
    chunk: &'a [u8],
    offset: usize,
    quote: u8,
    reader: csv_core::Reader,
    field: Vec<u8>,
}

impl<'a> Records<'a> {
    pub fn new(chunk: &'a [u8], dialect: Dialect) -> Self {
        let Dialect { delimiter, quote } = dialect;
        let reader = csv_core::ReaderBuilder::new().delimiter(delimiter).quote(quote).build();
        Self { chunk, offset: 0, quote, reader, field: vec![0; 1024] }
    }

    /// Where in the chunk the next record starts.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Calls `visit(column, text, quoted)` for each field of the next record, and returns how many
    /// there were. An empty line is a record of one empty field.
    #[inline]
    pub fn read(&mut self, mut visit: impl FnMut(usize, &[u8], bool)) -> Option<usize> {
        if matches!(self.chunk.get(self.offset)?, b'\n' | b'\r') {
            self.offset += 1;
            self.finish_crlf();
            visit(0, &[], false);
            return Some(1);
        }
        let mut column = 0;
        loop {
            let quoted = self.chunk.get(self.offset) == Some(&self.quote);
            let (length, last) = self.read_field();
            visit(column, &self.field[..length], quoted);
            column += 1;
            if last {
                self.finish_crlf();
                return Some(column);
            }
        }
    }

    #[inline]
    fn read_field(&mut self) -> (usize, bool) {
        let mut length = 0;
        loop {
            let (result, read, written) =
                self.reader.read_field(&self.chunk[self.offset..], &mut self.field[length..]);
            self.offset += read;
            length += written;
            match result {
                ReadFieldResult::Field { record_end } => return (length, record_end),
                ReadFieldResult::End => return (length, true),
                ReadFieldResult::OutputFull => self.field.resize(self.field.len() * 2, 0),
                // The next call, with no input, ends the last field.
                ReadFieldResult::InputEmpty => {}
            }
        }
    }

    fn finish_crlf(&mut self) {
        self.offset += usize::from(self.chunk[self.offset - 1..].starts_with(b"\r\n"));
    }
}
