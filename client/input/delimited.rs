//! CSV and its relatives: the dialect, what a file's quotes mean, and cutting chunks into cells.

use std::io::{self, Read};

use csv_nose::{Quote, Sniffer};
use encoding_rs::UTF_8;

use super::{
    FileFormat, Input, Options, ReadError,
    block::{BLOCK_BYTES, Block, Cell, Form, MAX_COLUMNS, MAX_ROW_BYTES, Row},
    header::{self, HEAD_ROWS, Header},
    pipeline::{Piece, Sink},
    source::{Charset, Source, read_failure, take},
    value::Value,
};
use crate::{
    Error, Result, bail, error, hint,
    text::csv::{Chunks, Dialect, RawField, Records, Shape},
};

const HEAD_BYTES: usize = 1 << 20;
const SNIFFED_BYTES: usize = 32 << 10;
/// The sniffer also offers spaces, slashes and others, which would cut up a column of text.
const DELIMITERS: [u8; 4] = *b",;\t|";

#[derive(Debug, Clone, Copy)]
pub struct Delimited {
    pub dialect: Dialect,
    /// Written as `tabledock get` writes, where a row of bare delimiters is a row of NULLs.
    pub may_be_from_get: bool,
    /// All text is quoted, so a bare `NA` or `NULL` isn't text.
    pub bare_words_are_null: bool,
    charset: Charset,
    /// The byte and the line at which records begin.
    start: (usize, u64),
    /// The form of a quoted value that holds a delimiter or a space, and of any other.
    needed_quotes: Form,
    needless_quotes: Form,
}

pub fn open(
    input: &Input,
    charset: Charset,
    notes: &mut Vec<String>,
) -> Result<(Delimited, Header)> {
    let options = &input.options;
    let all = take(input.source.text(charset.encoding), HEAD_BYTES)?;
    let complete = all.len() < HEAD_BYTES;
    let declared = declared_delimiter(&all);
    let skipped = options.skip_lines.unwrap_or(0).max(usize::from(declared.is_some()));
    let offset = match skipped.checked_sub(1) {
        Some(last) => line_ends(&all).nth(last).map_or(all.len(), |end| end + 1),
        None => 0,
    };
    let text = &all[offset..];
    if text.starts_with(b"```") {
        bail!(Invalid, "the table is inside a Markdown code fence: remove both ``` lines");
    }
    let usual = if input.format == FileFormat::Tsv { b'\t' } else { b',' };
    let given = match options.delimiter {
        Some(c) if !c.is_ascii() || "\"\r\n".contains(c) => {
            bail!(Invalid, "--delimiter {c:?} must be an ASCII character, and no quote or line end")
        }
        Some(c) => Some(c as u8),
        None if options.input_format == Some(FileFormat::Tsv) => Some(b'\t'),
        None => declared,
    };

    let sniffed = sniff(text);
    let quote = sniffed.filter(|d| text.first() == Some(&d.quote)).map_or(b'"', |d| d.quote);
    let with = |delimiter: u8| Delimited {
        dialect: Dialect { delimiter, quote },
        may_be_from_get: false,
        bare_words_are_null: false,
        charset,
        start: (offset, (skipped as u64).saturating_add(1)),
        needed_quotes: Form::Quoted,
        needless_quotes: Form::Quoted,
    };
    let head_with = |delimiter: u8| with(delimiter).head(text, complete);
    let delimiter = given.unwrap_or_else(|| {
        settle_delimiter(sniffed.map(|d| d.delimiter), usual, options, |d| head_with(d).0)
    });
    let (head, fault) = head_with(delimiter);
    if let Some(fault) = fault.filter(|_| head.rows.is_empty()) {
        return Err(fault);
    }
    let table = header::split(&head, options).1;
    if delimiter != usual && table.first().is_some_and(|row| row.width() > 1) {
        notes.push(format!("the delimiter is {:?}", char::from(delimiter)));
    }
    let header = Header::read(&head, options, "line", notes)?;
    let unix_lines = line_ends(text).next().is_some_and(|end| !text[..=end].contains(&b'\r'));
    Ok((with(delimiter).with_quoting_of(&head, table, unix_lines), header))
}

/// Excel's `sep=;` line.
fn declared_delimiter(text: &[u8]) -> Option<u8> {
    match text {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..]
        | [b'"', b's', b'e', b'p', b'=', delimiter, b'"', b'\r' | b'\n', ..] => {
            Some(*delimiter).filter(|byte| byte.is_ascii() && !b"\"\r\n".contains(byte))
        }
        _ => None,
    }
}

fn sniff(text: &[u8]) -> Option<Dialect> {
    let whole_lines = line_ends(text).find(|&end| end >= SNIFFED_BYTES).unwrap_or(text.len());
    let found = Sniffer::new().sniff_bytes(&text[..whole_lines]).ok()?.dialect;
    let quote = if found.quote == Quote::Some(b'\'') { b'\'' } else { b'"' };
    DELIMITERS.contains(&found.delimiter).then_some(Dialect { delimiter: found.delimiter, quote })
}

/// The sniffer scores all rows alike, so decimal commas can outvote the header. A delimiter must
/// cut the header too, and one that needs no title to explain the first line is preferred.
fn settle_delimiter(
    sniffed: Option<u8>,
    usual: u8,
    options: &Options,
    head_with: impl Fn(u8) -> Block,
) -> u8 {
    let lines_above_header = |delimiter: u8| {
        let head = head_with(delimiter);
        let (above, table) = header::split(&head, options);
        let mut rows = table.iter().filter(|&&row| !head.is_blank(row));
        let cut = rows.next()?.width() > 1 && rows.next().is_none_or(|row| row.width() > 1);
        cut.then_some((above.len(), delimiter))
    };
    let candidates = sniffed.into_iter().chain([usual]).chain(DELIMITERS);
    let cutting: Vec<(usize, u8)> = candidates.filter_map(lines_above_header).collect();
    if let Some(&(_, found)) = cutting.iter().find(|(above, _)| *above == 0).or(cutting.first()) {
        return found;
    }
    // One column, then. Commas between digits are part of its numbers.
    let uncut = head_with(b'\t');
    let below = header::split(&uncut, options).1.get(1..).unwrap_or_default();
    let values = || below.iter().flat_map(|&row| uncut.filled(row));
    let in_number = |cell: Cell| matches!(Value::of(cell), Value::Number(_));
    let mut with_comma =
        values().filter(|c| c.form == Form::Bare && c.bytes.contains(&b',')).peekable();
    if with_comma.peek().is_some() && with_comma.all(in_number) {
        return b'\t';
    }
    // A delimiter in every other row is no accident. The error about widths will say so.
    sniffed.filter(|byte| values().all(|cell| cell.bytes.contains(byte))).unwrap_or(usual)
}

/// Where each LF, CRLF or CR has its last byte.
fn line_ends(text: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(move |&at| !text[at..].starts_with(b"\r\n"))
}

/// The number of [`line_ends`], found much faster.
fn count_lines(text: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

impl Delimited {
    /// Learns what quotes mean from the first rows of the `table`.
    fn with_quoting_of(self, head: &Block, table: &[Row], unix_lines: bool) -> Self {
        let Some((&first, data)) = table.split_first() else { return self };
        let Dialect { delimiter, quote } = self.dialect;
        let needless = |cell: Cell| {
            cell.form == Form::Quoted
                && !cell.bytes.iter().any(|byte| [delimiter, quote, b'\n', b'\r'].contains(byte))
        };
        let values = || data.iter().flat_map(|&row| head.filled(row));
        let bare = || values().filter(|cell| cell.form == Form::Bare).map(Value::of);
        let bare_text = bare().any(|value| matches!(value, Value::Text));

        if head.filled(first).all(|cell| cell.form == Form::Quoted)
            && head.filled(first).any(needless)
        {
            let quotes_everything = bare().all(|value| matches!(value, Value::Missing));
            let needless_quotes = if quotes_everything { Form::Quoted } else { Form::String };
            return Self { needless_quotes, bare_words_are_null: !bare_text, ..self };
        }
        let may_be_from_get = unix_lines
            && first.line == 1
            && matches!(delimiter, b',' | b'\t')
            && !bare_text
            && !bare().any(|value| matches!(value, Value::Missing));
        let quotes_all_text = may_be_from_get && values().any(needless);
        let needed_quotes = if quotes_all_text { Form::Text } else { Form::Quoted };
        Self { may_be_from_get, needed_quotes, needless_quotes: Form::Text, ..self }
    }

    /// The first rows, as far as they are sound.
    fn head(self, text: &[u8], complete: bool) -> (Block, Option<Error>) {
        let (mut head, fault) = self.cut(text.to_vec(), self.start.1, HEAD_ROWS);
        if !complete && fault.is_none() && (2..HEAD_ROWS).contains(&head.rows.len()) {
            head.rows.pop();
        }
        (head, fault)
    }

    pub fn read(self, source: &Source, sink: Sink) -> Result<()> {
        let (offset, mut line) = self.start;
        let mut text = source.text(self.charset.encoding);
        io::copy(&mut text.by_ref().take(offset as u64), &mut io::sink()).map_err(read_failure)?;
        for chunk in Chunks::new(text, self.dialect, BLOCK_BYTES).with_record_limit(MAX_ROW_BYTES) {
            let chunk = chunk.map_err(|cause| match cause.kind() {
                io::ErrorKind::FileTooLarge => error!(
                    Invalid,
                    "line {line} starts a row of more than {} MiB: a quote there is probably \
                     never closed",
                    MAX_ROW_BYTES >> 20
                ),
                _ => read_failure(cause),
            })?;
            let (first_line, bytes) = (line, chunk.len());
            line += count_lines(&chunk);
            if !sink(Piece { bytes, cut: Box::new(move || self.block(chunk, first_line)) }) {
                break;
            }
        }
        Ok(())
    }

    fn block(self, chunk: Vec<u8>, first_line: u64) -> Result<Block, ReadError> {
        let Charset { encoding, assumed } = self.charset;
        let undecoded = if encoding == UTF_8 {
            Some(encoding_rs::Encoding::utf8_valid_up_to(&chunk)).filter(|&at| at < chunk.len())
        } else {
            // UTF-16 can hold the replacement character itself.
            let legacy = encoding.output_encoding() == encoding;
            memchr::memmem::find(&chunk, "\u{fffd}".as_bytes()).filter(|_| legacy)
        };
        match undecoded {
            Some(_) if assumed => Err(ReadError::GuessBroken),
            Some(at) => bail!(
                Invalid,
                "line {} is not {} text: name the file's encoding with --encoding",
                first_line + count_lines(&chunk[..at]),
                encoding.name()
            ),
            None => match self.cut(chunk, first_line, usize::MAX) {
                (block, None) => Ok(block),
                (_, Some(fault)) => Err(fault.into()),
            },
        }
    }

    /// Up to `max_rows` rows, and the fault that ended them early.
    fn cut(self, mut text: Vec<u8>, mut line: u64, max_rows: usize) -> (Block, Option<Error>) {
        let mut block = Block::for_bytes(text.len());
        // Unquoted copies of escaped fields, which will follow the text.
        let mut copies = Vec::new();
        let mut fault: Option<Error> = None;
        let mut records = Records::new(&text, self.dialect);
        while block.rows.len() < max_rows {
            let first_line = line;
            let found = records.scan(|RawField { start, end, shape }| match shape {
                _ if block.open_width() > MAX_COLUMNS => {}
                Shape::Bare => push_bare(&mut block, &text, start, end),
                Shape::Quoted => block.push_span(start, end, self.form_of(&text[start..end])),
                Shape::Escaped => {
                    let (field, at) = (&text[start..end], copies.len());
                    match self.unquote(field, &mut copies) {
                        Ok(true) => {
                            let form = self.form_of(&copies[at..]);
                            block.push_span(text.len() + at, text.len() + copies.len(), form);
                        }
                        Ok(false) => push_bare(&mut block, &text, start, end),
                        Err(error) => {
                            let column = block.open_width() + 1;
                            fault =
                                Some(error.within(format_args!("line {line}, column {column}")));
                        }
                    }
                    line += count_lines(field);
                }
            });
            if block.open_width() > MAX_COLUMNS {
                fault = Some(error!(Invalid, "line {first_line} has over {MAX_COLUMNS} fields"));
            }
            if !found || fault.is_some() {
                break;
            }
            block.end_row(first_line);
            line += 1;
        }
        text.append(&mut copies);
        block.text = text;
        (block, fault)
    }

    #[inline]
    fn form_of(self, quoted: &[u8]) -> Form {
        let needed = self.needed_quotes == self.needless_quotes
            || quoted.iter().any(|&byte| byte == self.dialect.delimiter || byte == b' ');
        if needed { self.needed_quotes } else { self.needless_quotes }
    }

    /// Appends the text of a field, and says whether its quotes enclose it. In `"Big" Joe` they
    /// are part of it.
    fn unquote(self, field: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let shown = || {
            let first_line = field.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
            hint::shorten(&String::from_utf8_lossy(first_line), 60)
        };
        let Some(trailing) = self.dialect.unquote(field, out) else {
            bail!(Invalid, "the quote that opens {} is never closed", shown());
        };
        let encloses = trailing.trim_ascii().is_empty();
        let backslashed = field.windows(2).any(|pair| pair == [b'\\', self.dialect.quote]);
        if !encloses && (backslashed || count_lines(field) > 0) {
            bail!(
                Invalid,
                "the quotes of {} don't pair up: close them, and double a quote inside a value",
                shown()
            );
        }
        Ok(encloses)
    }
}

/// Adds a cell without the spaces around it.
#[inline]
fn push_bare(block: &mut Block, text: &[u8], mut start: usize, mut end: usize) {
    while start < end && text[start] == b' ' {
        start += 1;
    }
    while start < end && text[end - 1] == b' ' {
        end -= 1;
    }
    block.push_span(start, end, Form::Bare);
}
