//! xlsx: picks the sheet, and streams its cells as text that keeps their kind.

use std::{io::BufReader, mem};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use chrono::NaiveTime;

use super::{
    Options,
    block::{Block, Cell, Form, MAX_COLUMNS},
    header::{self, Header},
    pipeline::Sink,
    source::{Cursor, Source},
};
use crate::{Error, Result, bail, error, hint};

type Workbook = Xlsx<BufReader<Cursor>>;

const MAX_ROWS: u64 = 1 << 20;
/// The day after the year 9999, as Excel counts.
const END_OF_DATES: f64 = 2_958_466.0;

/// The sheet to read, and its header.
pub fn open(
    source: &Source,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<(String, Header)> {
    let mut workbook = load(source)?;
    let sheets: Vec<_> = workbook
        .sheets_metadata()
        .iter()
        .filter(|s| s.typ == SheetType::WorkSheet)
        .cloned()
        .collect();
    let names: Vec<&str> = sheets.iter().map(|sheet| sheet.name.as_str()).collect();
    let candidates: Vec<&str> = match &options.sheet {
        Some(wanted) => vec![find(&names, wanted)?],
        None => {
            let visible = sheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
            visible.map(|sheet| sheet.name.as_str()).collect()
        }
    };

    // The first sheet with several columns, since notes have one. Failing that, the first in use.
    let mut chosen: Option<(&str, Block)> = None;
    for name in candidates {
        let mut head = Block::default();
        read_blocks(&mut workbook, name, |block| {
            head = block;
            false
        })?;
        let columns =
            header::split(&head, options).1.first().map_or(0, |&r| head.filled(r).count());
        if columns > 1 || (columns == 1 && chosen.is_none()) {
            chosen = Some((name, head));
        }
        if columns > 1 {
            break;
        }
    }
    let Some((name, head)) = chosen else {
        bail!(Invalid, "the sheet is empty; the workbook's sheets are {}", hint::list(&names));
    };
    if options.sheet.is_none() && names.len() > 1 {
        let all = hint::list(&names);
        notes.push(format!("read the sheet {name:?}; --sheet picks another of {all}"));
    }
    Ok((name.to_owned(), Header::read(&head, options, "row", notes)?))
}

fn find<'a>(names: &[&'a str], wanted: &str) -> Result<&'a str> {
    let by_number = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
    let found = names.iter().find(|name| name.eq_ignore_ascii_case(wanted)).or_else(by_number);
    found.copied().ok_or_else(|| {
        let (all, near) = (hint::list(names), hint::near(wanted, names));
        error!(Invalid, "there is no sheet {wanted:?} among {all}{near}")
    })
}

pub fn read(source: &Source, sheet: &str, sink: Sink) -> Result<()> {
    read_blocks(&mut load(source)?, sheet, |block| sink(block.into()))
}

fn load(source: &Source) -> Result<Workbook> {
    Xlsx::new(BufReader::new(source.at(0))).map_err(damaged)
}

fn damaged(cause: XlsxError) -> Error {
    error!(Invalid, "this is not a readable xlsx workbook: {cause}")
}

/// Hands on blocks while `take` wants more. Empty rows count only if a value follows them.
fn read_blocks(
    workbook: &mut Workbook,
    sheet: &str,
    mut take: impl FnMut(Block) -> bool,
) -> Result<()> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut block, mut open_row, mut spelled) = (Block::default(), None, String::new());
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let Some(form) = spell(cell.get_value(), &mut spelled) else { continue };
        let (row, column) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
        let previous = open_row.replace(row).unwrap_or(row);
        if row < previous || row > MAX_ROWS || column >= MAX_COLUMNS {
            bail!(
                Invalid,
                "this is not a readable xlsx workbook: a cell of row {row} is out of place"
            );
        }
        for ended in previous..row {
            block.end_row(ended);
            if block.is_full() && !take(mem::take(&mut block)) {
                return Ok(());
            }
        }
        block.set(column, Cell { bytes: spelled.as_bytes(), form });
    }
    if let Some(last) = open_row {
        block.end_row(last);
    }
    take(block);
    Ok(())
}

/// Puts a cell's text in `out`, unless it is empty.
fn spell(value: &DataRef, out: &mut String) -> Option<Form> {
    out.clear();
    let mut put = |text: &str, form: Form| {
        out.push_str(text);
        Some(form)
    };
    match value {
        DataRef::Empty => None,
        DataRef::SharedString(text) => put(text, Form::String),
        DataRef::String(text) | DataRef::DurationIso(text) => put(text, Form::String),
        DataRef::DateTimeIso(text) => put(text, Form::Native),
        DataRef::Bool(truth) => put(if *truth { "true" } else { "false" }, Form::Native),
        DataRef::Int(number) => put(itoa::Buffer::new().format(*number), Form::Native),
        DataRef::Float(number) if number.fract() == 0.0 && number.abs() < 9e15 => {
            put(itoa::Buffer::new().format(*number as i64), Form::Native)
        }
        DataRef::Float(number) => put(zmij::Buffer::new().format(*number), Form::Native),
        DataRef::DateTime(serial) => {
            put(&spell_serial(serial).unwrap_or_else(|| serial.as_f64().to_string()), Form::Native)
        }
        DataRef::Error(error) => put(&error.to_string(), Form::Bare),
    }
}

/// A date, a time of day, both, or elapsed hours.
fn spell_serial(serial: &ExcelDateTime) -> Option<String> {
    let days = Some(serial.as_f64()).filter(|days| (0.0..END_OF_DATES).contains(days))?;
    let moment = serial.as_datetime()?;
    Some(if days < 1.0 {
        moment.time().to_string()
    } else if serial.is_duration() {
        let seconds = serial.as_duration()?.num_seconds();
        format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    } else if moment.time() == NaiveTime::MIN {
        moment.date().to_string()
    } else {
        moment.to_string()
    })
}
