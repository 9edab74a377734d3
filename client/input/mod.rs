//! Files as people save them, read as Arrow batches. `docs/input.md` has the rules.
//!
//! Parquet and Arrow files carry their types (`columnar`). CSV, JSON and xlsx take one path:
//!
//! 1. `table` finds the header and yields `block`s of text cells, several at a time.
//! 2. `evidence` sums up what each column's values could be.
//! 3. `decide` turns that into a type and a reading, or into a question for the user.
//! 4. `convert` makes the arrays.
//!
//! Everything here blocks, and streams in bounded memory.

mod batches;
mod block;
mod columnar;
mod convert;
mod decide;
mod delimited;
mod evidence;
mod header;
mod json;
mod moment;
mod names;
mod nested;
mod number;
mod options;
mod pipeline;
mod preview;
mod source;
mod table;
mod value;
mod workbook;

use std::{fs::File, io::Read, path::Path};

use arrow::datatypes::Schema;
pub use batches::Batches;
pub use options::{DateOrder, DecimalMark, FileFormat, Options};
pub use preview::{ColumnPreview, Preview};
use source::Source;

use crate::{Error, ErrorKind, Result, error, protocol::Sample};

/// A file, which can be read any number of times.
#[derive(Debug)]
pub struct Input {
    source: Source,
    format: FileFormat,
    options: Options,
}

/// How much of a file is looked at before its first batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guess {
    /// Guess from the start, and check while reading. It ends with exactly what `WholeFile` gives,
    /// or with [`ReadError::GuessBroken`].
    Quick,
    WholeFile,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum ReadError {
    /// Discard the batches so far, and read again with [`Guess::WholeFile`].
    #[error("a later row doesn't fit what was guessed from the start of the file")]
    GuessBroken,
    #[error(transparent)]
    Failed(#[from] Error),
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Failed(error) => error,
            ReadError::GuessBroken => Self::new(ErrorKind::Invalid, ReadError::GuessBroken),
        }
    }
}

impl Input {
    /// A pipe is first copied to a temporary file.
    pub fn open(path: &Path, options: Options) -> Result<Self> {
        let file = File::open(path).map_err(|cause| {
            let missing = cause.kind() == std::io::ErrorKind::NotFound;
            let kind = if missing { ErrorKind::NotFound } else { ErrorKind::Invalid };
            Error::new(kind, format_args!("can't open {}: {cause}", path.display()))
        })?;
        let source = match file.metadata()? {
            about if about.is_dir() => Err(error!(Invalid, "{} is a folder", path.display())),
            about if about.is_file() => Source::new(file),
            _ => Source::spool(file),
        };
        Self::new(source?, FileFormat::of_path(path), options)
    }

    /// Copies `reader` to a temporary file. Its content tells its format.
    pub fn from_reader(reader: impl Read, options: Options) -> Result<Self> {
        Self::new(Source::spool(reader)?, None, options)
    }

    fn new(source: Source, named: Option<FileFormat>, options: Options) -> Result<Self> {
        let format = match options.input_format {
            Some(format) => format,
            None => source.format(named)?,
        };
        let source = match format {
            FileFormat::Csv | FileFormat::Tsv | FileFormat::Jsonl => source,
            FileFormat::Parquet | FileFormat::Arrow | FileFormat::Xlsx => source.unpacked()?,
        };
        Ok(Self { source, format, options })
    }

    pub fn total_bytes(&self) -> u64 {
        self.source.size()
    }

    /// Each column's type and some values, guessed from the sample alone.
    pub fn preview(&self, sample: &Sample) -> Result<Preview> {
        if self.is_columnar() {
            preview::of_columnar(self, sample)
        } else {
            preview::of_text(self, sample)
        }
    }

    /// Text is parsed with the types of the `stored` columns of the same name. The other columns'
    /// types are guessed.
    pub fn read(&self, stored: Option<&Schema>, guess: Guess) -> Result<Batches> {
        if self.is_columnar() {
            Batches::of_columnar(self, stored)
        } else {
            Batches::of_text(self, stored, guess)
        }
    }

    fn is_columnar(&self) -> bool {
        matches!(self.format, FileFormat::Parquet | FileFormat::Arrow)
    }
}
