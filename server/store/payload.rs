//! The rows or keys of one commit, as the journal holds them: an Arrow IPC stream, in the journal's
//! row if it is small, and otherwise in a synced file that the row names.

use std::{
    io::{self, Cursor, Write},
    path::Path,
    sync::Arc,
};

use rusqlite::types::ValueRef;
use tabledock::Result;

use super::{
    disk::{self, DataFile},
    ipc,
};
use crate::rules::{Batches, coalesce::coalesced};

const INLINE_BYTES: usize = 1 << 20;

/// Rows that the apply step has yet to write. The file goes once it has.
pub const ROWS_EXTENSION: &str = "rows";
/// What happened to each key. The file goes with the commit's row.
pub const KEYS_EXTENSION: &str = "keys";

#[derive(Default)]
pub enum Payload {
    #[default]
    None,
    Inline(Vec<u8>),
    File(Arc<DataFile>),
}

impl Payload {
    /// A file stays in `temporary` until it is [placed](Self::place).
    pub fn write(batches: Batches, temporary: &Path) -> Result<Self> {
        let mut batches = coalesced(batches).peekable();
        let schema = match batches.peek() {
            None => return Ok(Self::None),
            Some(first) => first.as_ref().map_err(Clone::clone)?.schema(),
        };
        let mut out =
            Overflowing { small: Vec::with_capacity(4 << 10), large: None, folder: temporary };
        ipc::write(&mut out, &schema, batches)?;
        Ok(match out.large {
            Some(file) => Self::File(file.finish()?),
            None => Self::Inline(out.small),
        })
    }

    /// Moves a file into the table's folder, durably, under a name that begins with `version`.
    pub fn place(&self, folder: &Path, version: u64, extension: &str) -> Result<()> {
        let name = || format!("{version}-{}.{extension}", disk::random_name());
        self.file().map_or(Ok(()), |file| file.move_to(folder.join(name())))
    }

    pub fn file(&self) -> Option<&Arc<DataFile>> {
        match self {
            Self::File(file) => Some(file),
            _ => None,
        }
    }

    pub fn from_sql(value: ValueRef<'_>, folder: &Path) -> Self {
        match value {
            ValueRef::Blob(bytes) => Self::Inline(bytes.to_vec()),
            ValueRef::Text(name) => {
                Self::File(DataFile::existing(folder.join(&*String::from_utf8_lossy(name))))
            }
            _ => Self::None,
        }
    }

    pub fn bind(
        &self,
        statement: &mut rusqlite::Statement<'_>,
        parameter: usize,
    ) -> rusqlite::Result<()> {
        match self {
            Self::None => statement.raw_bind_parameter(parameter, ValueRef::Null),
            Self::Inline(bytes) => statement.raw_bind_parameter(parameter, ValueRef::Blob(bytes)),
            Self::File(file) => statement.raw_bind_parameter(parameter, file.name()),
        }
    }

    pub fn inline_bytes(&self) -> u64 {
        match self {
            Self::Inline(bytes) => bytes.len() as u64,
            _ => 0,
        }
    }

    pub fn read(self) -> Result<Batches> {
        Ok(match self {
            Self::None => Box::new(std::iter::empty()),
            Self::Inline(bytes) => ipc::read(Cursor::new(bytes))?.1,
            Self::File(file) => ipc::read(file.open()?)?.1,
        })
    }
}

struct Overflowing<'a> {
    small: Vec<u8>,
    large: Option<disk::Writer>,
    folder: &'a Path,
}

impl Write for Overflowing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.large.is_none() && self.small.len() + bytes.len() > INLINE_BYTES {
            self.large.insert(disk::Writer::create(self.folder)?).write_all(&self.small)?;
        }
        match &mut self.large {
            Some(file) => file.write(bytes),
            None => self.small.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
