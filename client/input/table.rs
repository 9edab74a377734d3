//! A CSV, JSON or xlsx file once its layout is known: the header, and the data rows below it.

use std::sync::Arc;

use super::{
    FileFormat, Guess, Input, ReadError,
    block::{Block, Cell, Form, Row},
    delimited::{self, Delimited},
    header::Header,
    json,
    pipeline::{Pipeline, Sink},
    source::{Charset, Source},
    workbook,
};
use crate::{Result, bail};

const TOTALS: [&str; 6] = ["total", "totals", "grand total", "sum", "summe", "gesamt"];

pub enum Layout {
    Delimited(Delimited),
    Json(Charset),
    Sheet(String),
}

pub struct Table {
    pub layout: Layout,
    pub header: Header,
    /// Values that the user declared to be NULL.
    pub nulls: Vec<String>,
    pub notes: Vec<String>,
    pad_short_rows: bool,
}

/// What is worth telling about a file's rows.
#[derive(Debug, Default, Clone, Copy)]
pub struct Remarks {
    skipped: u64,
    all_null: u64,
    /// The line of the last row, and whether it looks like totals.
    last: Option<(u64, bool)>,
}

impl Table {
    pub fn open(input: &Input, guess: Guess) -> Result<Arc<Self>> {
        let Input { source, format, options } = input;
        let mut notes = Vec::new();
        let (layout, header) = if *format == FileFormat::Xlsx {
            let (sheet, header) = workbook::open(source, options, &mut notes)?;
            (Layout::Sheet(sheet), header)
        } else {
            let charset = source.charset(options, guess)?;
            notes.extend(charset.note());
            if *format == FileFormat::Jsonl {
                (Layout::Json(charset), Header::default())
            } else {
                let (delimited, header) = delimited::open(input, charset, &mut notes)?;
                (Layout::Delimited(delimited), header)
            }
        };
        let (nulls, pad_short_rows) = (options.null.clone(), options.pad_short_rows);
        Ok(Arc::new(Self { layout, header, nulls, notes, pad_short_rows }))
    }

    /// What a place in the file is called.
    pub fn unit(&self) -> &'static str {
        if matches!(self.layout, Layout::Sheet(_)) { "row" } else { "line" }
    }

    /// Whether `1.234` is a fraction unless the file shows otherwise. Where semicolons separate
    /// fields, and in a worksheet's text, it is as likely a thousand.
    pub fn expects_decimal_points(&self) -> bool {
        match &self.layout {
            Layout::Delimited(delimited) => delimited.dialect.delimiter != b';',
            Layout::Json(_) => true,
            Layout::Sheet(_) => false,
        }
    }

    /// Runs `work` on each block of data rows.
    pub fn blocks<T: Send + 'static>(
        self: &Arc<Self>,
        source: Source,
        work: impl Fn(Block) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Pipeline<(T, Remarks)>> {
        let (reading, working) = (Arc::clone(self), Arc::clone(self));
        Pipeline::start(
            move |sink: Sink| match &reading.layout {
                Layout::Delimited(delimited) => delimited.read(&source, sink),
                Layout::Json(charset) => json::read(source.text(charset.encoding), sink),
                Layout::Sheet(name) => workbook::read(&source, name, sink),
            },
            move |mut block: Block| -> Result<(T, Remarks), ReadError> {
                let remarks = working.keep_data(&mut block)?;
                Ok((work(block)?, remarks))
            },
        )
    }

    /// Drops the header and empty rows, and checks the others.
    fn keep_data(&self, block: &mut Block) -> Result<Remarks> {
        let (mut remarks, named) = (Remarks::default(), self.header.named_width());
        let mut kept = Vec::with_capacity(block.rows.len());
        for &row in block.rows.iter().filter(|row| row.line >= self.header.data_line) {
            if !block.is_blank(row) {
                self.check_width(block, row, named)?;
            } else if !self.blank_is_data(row) {
                remarks.skipped += 1;
                continue;
            } else if block.cells(row).all(Cell::is_null) {
                remarks.all_null += 1;
            }
            kept.push(row);
        }
        remarks.last = kept.last().map(|&row| {
            let label = block.cell(row, 0).trimmed().trim_end_matches(':');
            (row.line, TOTALS.iter().any(|total| total.eq_ignore_ascii_case(label)))
        });
        block.rows = kept;

        let bare_words = matches!(&self.layout, Layout::Delimited(d) if d.bare_words_are_null);
        if bare_words || !self.nulls.is_empty() {
            block.set_null_where(|cell| match (cell.form, cell.bytes) {
                (Form::Text, _) => false,
                (Form::Bare, b"NA" | b"NULL" | b"\\N") if bare_words => true,
                (_, bytes) => self.nulls.iter().any(|null| null.as_bytes() == bytes),
            });
        }
        Ok(remarks)
    }

    fn blank_is_data(&self, row: Row) -> bool {
        let columns = self.header.names.len();
        match &self.layout {
            Layout::Json(_) => true,
            Layout::Delimited(d) if d.may_be_from_get => columns == 1 || row.width() == columns,
            Layout::Delimited(_) | Layout::Sheet(_) => columns == 1,
        }
    }

    /// In CSV, a row of another width means that its values are under the wrong names.
    fn check_width(&self, block: &Block, row: Row, named: usize) -> Result<()> {
        let (columns, line, width) = (self.header.names.len(), row.line, row.width());
        if width == columns || !matches!(self.layout, Layout::Delimited(_)) {
            return Ok(());
        }
        if let Some(extra) = block.cells(row).skip(columns).find(|cell| !cell.bytes.is_empty()) {
            bail!(
                Invalid,
                "line {line} has {width} fields where {columns} are expected, so {:?} has no \
                 column: put quotes around a value that holds the delimiter, or set --delimiter, \
                 or --skip-lines if the header is further down",
                extra.shown()
            );
        }
        let too_short = width < named && !self.pad_short_rows;
        if let Some(lacking) = self.header.names.get(width).filter(|_| too_short) {
            bail!(
                Invalid,
                "line {line} has {width} of {named} fields: it starts with {:?} and ends before \
                 column {lacking:?}. The file may be cut short. If its rows leave out empty \
                 fields at their end, pass --pad-short-rows",
                block.cell(row, 0).shown()
            );
        }
        Ok(())
    }
}

impl Remarks {
    pub fn merge(&mut self, later: Self) {
        self.skipped += later.skipped;
        self.all_null += later.all_null;
        self.last = later.last.or(self.last);
    }

    /// Forgets what only holds at the end of the file.
    pub fn unfinished(self) -> Self {
        Self { last: None, ..self }
    }

    pub fn notes(self, unit: &str) -> Vec<String> {
        let rows = |count: u64| format!("{count} empty row{}", if count == 1 { "" } else { "s" });
        let mut notes = Vec::new();
        if self.skipped > 0 {
            notes.push(format!("skipped {}", rows(self.skipped)));
        }
        if self.all_null > 0 {
            notes.push(format!("read {} as NULL", rows(self.all_null)));
        }
        if let Some((line, true)) = self.last {
            notes.push(format!("{unit} {line} looks like a row of totals, and is read as data"));
        }
        notes
    }
}
