//! The file that `put` and `preview` read, and the user's choices about how to read it.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use tabledock::{
    input::{DateOrder, DecimalMark, FileFormat, Input, Options},
    protocol::{ColumnType, from_json},
};
use tokio::task::spawn_blocking;

use crate::{console, flags::pair};

#[derive(Args)]
#[command(next_help_heading = "Reading the file")]
pub struct Choices {
    /// The file's format [default: detected]
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<FileFormat>,
    /// The character between fields, or "tab" [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<char>,
    /// Such as utf-8, utf-16le or windows-1252 [default: detected]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet of an xlsx file, by name or number [default: the first with a table]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Pass over this many lines above the header
    #[arg(long, value_name = "N")]
    skip_lines: Option<usize>,
    /// The first line is data
    #[arg(long)]
    no_header: bool,
    /// Fill a row that ends early with NULLs
    #[arg(long)]
    pad_short_rows: bool,
    /// How to read a date such as 01/02/2026
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// The decimal mark, which settles a number such as 1,234
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// Text that means NULL
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true)]
    null: Vec<String>,
    /// Read a column as this type, such as zip=string or 'price=decimal(10,2)'
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = pair::<ColumnType>)]
    types: Vec<(String, ColumnType)>,
    /// Give a column another name
    #[arg(long, value_name = "OLD=NEW", value_parser = pair::<String>)]
    rename: Vec<(String, String)>,
    /// Leave a column out
    #[arg(long, value_name = "COLUMN")]
    exclude: Vec<String>,
    /// Use the choices that `preview --save-choices` kept. Flags override them
    #[arg(long, value_name = "FILE")]
    choices: Option<PathBuf>,
}

impl Choices {
    pub async fn into_options(self) -> Result<Options> {
        let options = Options {
            input_format: self.input_format,
            delimiter: self.delimiter,
            encoding: self.encoding,
            sheet: self.sheet,
            skip_lines: self.skip_lines,
            no_header: self.no_header,
            pad_short_rows: self.pad_short_rows,
            date_order: self.date_order,
            decimal: self.decimal,
            null: self.null,
            types: self.types.into_iter().collect(),
            rename: self.rename.into_iter().collect(),
            exclude: self.exclude,
        };
        let Some(path) = self.choices else { return Ok(options) };
        let failure = || format!("can't read {}", path.display());
        let json = tokio::fs::read(&path).await.with_context(failure)?;
        Ok(options.or(from_json("choices file", &json).with_context(failure)?))
    }
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        _ => text.parse().map_err(|_| "it must be one character, or \"tab\""),
    }
}

/// Whether `path` stands for standard input or output.
pub fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub async fn open(path: PathBuf, options: Options) -> Result<Input> {
    let open = move || {
        if is_dash(&path) {
            if io::stdin().is_terminal() {
                console::note("Type or paste the rows, then press Ctrl-D.");
            }
            Input::from_reader(io::stdin().lock(), options)
        } else {
            Input::open(&path, options)
        }
    };
    Ok(spawn_blocking(open).await??)
}
