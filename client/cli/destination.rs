//! Where the rows of a read go: a table on a terminal, or a file format into a pipe or a file.

use std::{
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use flate2::{Compression, write::GzEncoder};
use indicatif::ProgressBar;
use serde_json::json;
use tabledock::{Rows, input::FileFormat, output::Output};
use tokio::{runtime::Handle, task::spawn_blocking};

use crate::{
    console::{self, Console, Stdout, count},
    draft::Draft,
    grid, source,
};

/// How many rows a terminal shows when no number was asked for, and at most.
const SCREEN_ROWS: u64 = 40;
const MAX_SCREEN_ROWS: u64 = 10_000;
const PROGRESS: &str = "{spinner} {human_pos} rows, {elapsed}";

#[derive(Args)]
pub struct OutputFlags {
    /// Write the rows to this file, in the format that its name ends in
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format to write [default: a table on a terminal, and CSV into a pipe]
    #[arg(long, alias = "format", value_name = "FORMAT")]
    output_format: Option<FileFormat>,
}

impl OutputFlags {
    /// `rows_asked` is the number of rows that the user named, if any.
    pub fn destination(self, console: Console, rows_asked: Option<u64>) -> Result<Destination> {
        let text_format = if console.json { FileFormat::Jsonl } else { FileFormat::Csv };
        if let Some(path) = self.output.filter(|path| !source::is_dash(path)) {
            let format = self.output_format.or(FileFormat::of_path(&path));
            let format = format.or(path.extension().is_none().then_some(text_format));
            let format = format.with_context(|| {
                format!("the name {} gives no format: add --output-format", path.display())
            })?;
            return Ok(Destination::File(path, format));
        }
        let terminal = io::stdout().is_terminal();
        if terminal && self.output_format.is_none() && !console.json {
            let rows = rows_asked.unwrap_or(SCREEN_ROWS).min(MAX_SCREEN_ROWS);
            return Ok(Destination::Screen { rows: rows as usize });
        }
        let format = self.output_format.unwrap_or(text_format);
        let binary = matches!(format, FileFormat::Parquet | FileFormat::Arrow | FileFormat::Xlsx);
        ensure!(!(terminal && binary), "{format} is not for a terminal: add --output FILE");
        Ok(Destination::Stdout(format))
    }
}

pub enum Destination {
    Screen { rows: usize },
    Stdout(FileFormat),
    File(PathBuf, FileFormat),
}

impl Destination {
    pub async fn receive(self, rows: Rows, console: Console) -> Result<()> {
        console::warn(&rows.warnings());
        match self {
            Self::Screen { rows: room } => to_screen(rows, room).await,
            Self::Stdout(format) => to_stdout(rows, format).await,
            Self::File(path, format) => to_file(rows, format, &path, console).await,
        }
    }
}

/// Reads only as far as it shows.
async fn to_screen(mut rows: Rows, room: usize) -> Result<()> {
    let (mut batches, mut shown, mut more) = (Vec::new(), 0, false);
    while !more && let Some(batch) = rows.next().await? {
        let taken = batch.num_rows().min(room - shown);
        more = taken < batch.num_rows();
        shown += taken;
        batches.push(batch.slice(0, taken));
    }
    let table = grid::rows(&rows.schema(), &batches)?;
    let shown = count(shown as u64, "row");
    let version = rows.version().map(|v| format!(" of version {v}")).unwrap_or_default();
    let footer = if more {
        format!("The first {shown}{version}. For all of them, use --output FILE or a pipe.")
    } else {
        format!("{shown}{version}")
    };
    console::print(format!("{table}\n{footer}")).await
}

async fn to_stdout(rows: Rows, format: FileFormat) -> Result<()> {
    let write = move || {
        // A pipe may lead to the same screen, which a progress line would garble.
        let to_disk = Path::new("/dev/stdout").is_file();
        let bar = if to_disk { console::progress(PROGRESS) } else { ProgressBar::hidden() };
        copy(rows, format, Stdout, bar)
    };
    spawn_blocking(write).await??;
    Ok(())
}

async fn to_file(rows: Rows, format: FileFormat, path: &Path, console: Console) -> Result<()> {
    let (version, cursor) = (rows.version(), rows.cursor().map(str::to_owned));
    let gzip = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let (draft, file) = Draft::begin(path).await?;
    let write = move || {
        let bar = console::progress(PROGRESS);
        if gzip {
            let mut encoder = GzEncoder::new(file, Compression::default());
            anyhow::Ok((copy(rows, format, &mut encoder, bar)?, encoder.finish()?))
        } else {
            anyhow::Ok((copy(rows, format, &file, bar)?, file))
        }
    };
    let (written, file) = spawn_blocking(write).await??;
    draft.keep(file).await?;
    let path = path.display().to_string();
    let words = format!("{} written to {path}", count(written, "row"));
    if console.json {
        let summary =
            json!({"output": path, "rows": written, "version": version, "cursor": cursor});
        return console::print(summary.to_string()).await;
    }
    // Not a result: the file may be standard output under another name.
    console::note(words);
    Ok(())
}

/// Writes all rows, and counts them. It blocks.
fn copy(
    mut rows: Rows,
    format: FileFormat,
    out: impl Write + Send,
    bar: ProgressBar,
) -> Result<u64> {
    let mut output = Output::new(format, &rows.schema(), BufWriter::with_capacity(1 << 16, out))?;
    let mut written = 0;
    while let Some(batch) = Handle::current().block_on(rows.next())? {
        output.write(&batch)?;
        written += batch.num_rows() as u64;
        bar.set_position(written);
    }
    let warnings = output.finish()?;
    bar.finish_and_clear();
    console::warn(&warnings);
    Ok(written)
}
