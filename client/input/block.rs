//! Some rows of text cells: what CSV, JSON and xlsx all become before they get types.
//!
//! Cells are ranges of one buffer, so that cutting up a chunk of CSV copies nothing.

use crate::hint;

/// About how much text a block holds. With its cells it fits a core's cache.
pub const BLOCK_BYTES: usize = 512 << 10;
pub const MAX_ROW_BYTES: usize = 32 << 20;
/// As many as a worksheet has.
pub const MAX_COLUMNS: usize = 16_384;

/// What a file says about a value, beyond its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Nothing. If empty, it is NULL.
    Bare,
    /// In quotes that say nothing about its type.
    Quoted,
    /// In quotes that make it text.
    Text,
    /// Text in a format that has numbers and booleans of its own, but may spell dates this way.
    String,
    /// A real number, boolean or date, in Tabledock's spelling whatever the file's locale.
    Native,
    /// A JSON array or object.
    Nested,
}

#[derive(Debug, Clone, Copy)]
pub struct Cell<'a> {
    pub bytes: &'a [u8],
    pub form: Form,
}

impl<'a> Cell<'a> {
    pub const NULL: Self = Self { bytes: &[], form: Form::Bare };

    #[inline]
    pub fn is_null(self) -> bool {
        self.bytes.is_empty() && self.form == Form::Bare
    }

    /// The text, without white space around it.
    pub fn trimmed(self) -> &'a str {
        str::from_utf8(self.bytes).map_or("\u{fffd}", str::trim)
    }

    /// For a message.
    pub fn shown(self) -> String {
        hint::shorten(self.trimmed(), 80)
    }
}

#[derive(Debug, Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
    form: Form,
}

#[derive(Debug, Clone, Copy)]
pub struct Row {
    /// Where it starts in the file, from 1.
    pub line: u64,
    first: u32,
    width: u32,
}

impl Row {
    /// How many cells it has, empty ones included.
    pub fn width(self) -> usize {
        self.width as usize
    }
}

/// Its text must stay under 2 GiB.
#[derive(Debug, Default)]
pub struct Block {
    pub text: Vec<u8>,
    pub rows: Vec<Row>,
    /// The columns' names so far, in a format whose rows name them.
    pub keys: Vec<String>,
    spans: Vec<Span>,
    /// The first span of the unfinished row.
    open: usize,
}

impl Block {
    /// A block with room for the cells of this much CSV.
    pub fn for_bytes(bytes: usize) -> Self {
        Self { spans: Vec::with_capacity(bytes.min(BLOCK_BYTES) / 4), ..Self::default() }
    }

    /// Adds a cell that is, or will be, at `start..end` of the text.
    #[inline]
    pub fn push_span(&mut self, start: usize, end: usize, form: Form) {
        self.spans.push(Span { start: start as u32, end: end as u32, form });
    }

    pub fn push(&mut self, cell: Cell) {
        self.set(self.open_width(), cell);
    }

    /// Sets any cell of the unfinished row. Those before it are NULL until set.
    pub fn set(&mut self, column: usize, cell: Cell) {
        while self.open_width() <= column {
            self.push_span(0, 0, Form::Bare);
        }
        let start = self.text.len() as u32;
        self.text.extend_from_slice(cell.bytes);
        self.spans[self.open + column] =
            Span { start, end: self.text.len() as u32, form: cell.form };
    }

    /// How many cells the unfinished row has.
    #[inline]
    pub fn open_width(&self) -> usize {
        self.spans.len() - self.open
    }

    #[inline]
    pub fn end_row(&mut self, line: u64) {
        self.rows.push(Row { line, first: self.open as u32, width: self.open_width() as u32 });
        self.open = self.spans.len();
    }

    pub fn copy_row(&mut self, from: &Block, row: Row) {
        from.cells(row).for_each(|cell| self.push(cell));
        self.end_row(row.line);
    }

    /// Whether a block that is built cell by cell is large enough to hand on.
    pub fn is_full(&self) -> bool {
        self.rows.len() >= 4096 || self.text.len() + self.spans.len() >= BLOCK_BYTES
    }

    /// The width of the widest row.
    pub fn width(&self) -> usize {
        self.rows.iter().map(|row| row.width()).max().unwrap_or(0)
    }

    /// Beyond the end of a row, cells are NULL.
    #[inline]
    pub fn cell(&self, row: Row, column: usize) -> Cell<'_> {
        if column >= row.width() {
            return Cell::NULL;
        }
        let Span { start, end, form } = self.spans[row.first as usize + column];
        Cell { bytes: &self.text[start as usize..end as usize], form }
    }

    pub fn cells(&self, row: Row) -> impl Iterator<Item = Cell<'_>> {
        (0..row.width()).map(move |column| self.cell(row, column))
    }

    /// The cells that aren't empty.
    pub fn filled(&self, row: Row) -> impl Iterator<Item = Cell<'_>> {
        self.cells(row).filter(|cell| !cell.bytes.is_empty())
    }

    #[inline]
    pub fn is_blank(&self, row: Row) -> bool {
        self.filled(row).next().is_none()
    }

    /// The width of a row without the empty cells at its end.
    pub fn extent(&self, row: Row) -> usize {
        let last = (0..row.width()).rfind(|&column| !self.cell(row, column).bytes.is_empty());
        last.map_or(0, |column| column + 1)
    }

    pub fn set_null_where(&mut self, means_null: impl Fn(Cell) -> bool) {
        for span in &mut self.spans {
            let bytes = &self.text[span.start as usize..span.end as usize];
            if means_null(Cell { bytes, form: span.form }) {
                *span = Span { start: 0, end: 0, form: Form::Bare };
            }
        }
    }
}
