//! Finds the header among the first rows of a CSV file or worksheet.
//!
//! The first row is the header, unless the rows below give a positive reason to call it a title.

use super::{
    Options,
    block::{Block, Cell, Row},
    value::Value,
};
use crate::{Result, bail, hint};

/// How many rows a file's layout is judged by.
pub const HEAD_ROWS: usize = 1000;
const MAX_TITLE_ROWS: usize = 30;
/// How many rows below a would-be header are compared with it.
const COMPARED_ROWS: usize = 20;

#[derive(Debug, Default)]
pub struct Header {
    /// A column without a name has an empty one.
    pub names: Vec<String>,
    /// The first line that can hold data.
    pub data_line: u64,
}

impl Header {
    /// The header of a file that starts with `head`. `unit` is what its lines are called.
    pub fn read(
        head: &Block,
        options: &Options,
        unit: &str,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let (above, table) = split(head, options);
        let Some((&first, below)) = table.split_first() else {
            match options.skip_lines {
                Some(lines) => bail!(Invalid, "nothing follows the {lines} lines of --skip-lines"),
                None => bail!(Invalid, "the file is empty"),
            }
        };
        if head.cells(first).any(|cell| cell.bytes.contains(&0)) {
            bail!(
                Invalid,
                "this isn't text. If it is UTF-16, pass --encoding utf-16le or utf-16be"
            );
        }
        for &row in above.iter().filter(|&&row| !head.is_blank(row)) {
            notes.push(format!(
                "skipped {unit} {} above the table: {:?}",
                row.line,
                shown(head, row)
            ));
        }
        if options.no_header {
            let filled = table.iter().map(|&row| head.extent(row)).max().unwrap_or(0);
            let name =
                |column: usize| if column < filled { unnamed(column) } else { String::new() };
            return Ok(Self {
                names: (0..first.width()).map(name).collect(),
                data_line: first.line,
            });
        }
        if options.skip_lines.is_none() && looks_like_data(head, first, below) {
            bail!(
                Invalid,
                "{unit} {} ({:?}) looks like data, not column names: pass --no-header if it is \
                 data, or --skip-lines {} if it is the header",
                first.line,
                shown(head, first),
                first.line - 1
            );
        }
        let names = head.cells(first).map(|cell| cell.trimmed().to_owned()).collect();
        Ok(Self { names, data_line: first.line + 1 })
    }

    /// The width without the unnamed columns at the end.
    pub fn named_width(&self) -> usize {
        self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
    }
}

/// What a column without a name is called.
pub fn unnamed(column: usize) -> String {
    format!("column_{}", column + 1)
}

/// The rows above the table that the user didn't ask to skip, and the table from its first row.
pub fn split<'a>(head: &'a Block, options: &Options) -> (&'a [Row], &'a [Row]) {
    let skipped = options.skip_lines.unwrap_or(0) as u64;
    let rows = &head.rows[head.rows.partition_point(|row| row.line <= skipped)..];
    let search = options.skip_lines.is_none();
    let is_detail = |row: Row| {
        let text = head.cell(row, 0).trimmed();
        search && head.extent(row) == 1 && text.starts_with('#') && text.contains(": ")
    };
    let first = rows.iter().take_while(|&&row| head.is_blank(row) || is_detail(row)).count();
    let candidates = if search && !options.no_header { MAX_TITLE_ROWS } else { 0 };
    let below_title = (first + 1..rows.len())
        .take(candidates)
        .find(|&at| is_under_title(head, &rows[first..at], rows[at], &rows[at + 1..]));
    rows.split_at(below_title.unwrap_or(first))
}

fn is_under_title(head: &Block, above: &[Row], header: Row, below: &[Row]) -> bool {
    let filled = |row: Row| head.filled(row).count();
    let (names, below) = (filled(header), compared(head, below));
    let is_word = |cell: Cell| matches!(Value::of(cell), Value::Text | Value::Answer(_));
    let is_label = |cell: Cell| is_word(cell) || is_year(cell);
    let mostly_wider =
        |than: usize| below.iter().filter(|row| row.width() > than).count() * 2 > below.len();
    if names < 2 || !mostly_wider(1) || !head.filled(header).all(is_label) {
        return false;
    }
    let sparse = |&row: &Row| filled(row) * 2 <= names;
    let set_apart = above
        .last()
        .is_some_and(|&row| head.is_blank(row) || head.cell(row, 0).bytes.starts_with(b"# "));
    if set_apart {
        let narrow = |extent: usize| extent < head.extent(header) && mostly_wider(extent);
        return above.iter().all(|row| sparse(row) || narrow(head.extent(*row)));
    }
    let names_typed_column = (0..header.width()).any(|column| {
        is_word(head.cell(header, column)) && typed_value(head, &below, column).is_some()
    });
    // One word alone on its line may well be the header of a single column.
    let is_lone_title = |&row: &Row| {
        filled(row) <= 1 && (row.width() > 1 || head.cell(row, 0).bytes.contains(&b' '))
    };
    let lone_titles = names > 2 && above.iter().all(is_lone_title);
    lone_titles || (names_typed_column && above.iter().all(sparse))
}

/// Whether each column of numbers or dates has one of them in its would-be name, too.
fn looks_like_data(head: &Block, first: Row, below: &[Row]) -> bool {
    let counts_up = head.filled(first).enumerate().all(|(n, cell)| cell.trimmed() == n.to_string());
    if counts_up && head.filled(first).count() > 1 {
        // pandas names columns 0, 1, 2.
        return false;
    }
    let below = compared(head, below);
    let mut typed = (0..first.width())
        .filter_map(|column| Some((head.cell(first, column), typed_value(head, &below, column)?)))
        .filter(|(name, _)| !name.bytes.is_empty())
        .peekable();
    typed.peek().is_some()
        && typed.all(|(name, value)| {
            Value::of(name).is_like(&Value::of(value)) && (!is_year(name) || is_year(value))
        })
}

/// A value of a column that holds no text.
fn typed_value<'a>(head: &'a Block, rows: &[Row], column: usize) -> Option<Cell<'a>> {
    let values: Vec<Cell> = rows
        .iter()
        .map(|&row| head.cell(row, column))
        .filter(|&cell| !matches!(Value::of(cell), Value::Empty | Value::Missing))
        .collect();
    let has_text = values.iter().any(|&cell| matches!(Value::of(cell), Value::Text));
    values.first().copied().filter(|_| !has_text)
}

fn compared(head: &Block, rows: &[Row]) -> Vec<Row> {
    rows.iter().copied().filter(|&row| !head.is_blank(row)).take(COMPARED_ROWS).collect()
}

fn is_year(cell: Cell) -> bool {
    cell.trimmed().parse::<u16>().is_ok_and(|year| (1800..2200).contains(&year))
}

fn shown(head: &Block, row: Row) -> String {
    hint::shorten(&hint::list(head.filled(row).map(Cell::trimmed)), 80)
}
