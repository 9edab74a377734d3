//! Room for rows in flight: memory while the budget lasts, and temporary files after that.

use std::{
    fs::File,
    io::{BufWriter, Seek},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use arrow::{array::RecordBatch, buffer::MutableBuffer};
use tabledock::Result;

use super::{disk, ipc};

/// So much is always held in memory: a file for each small save would cost more than it saves.
const FREE_BYTES: usize = 128 << 10;

pub struct Scratch {
    folder: PathBuf,
    budget: usize,
    used: AtomicUsize,
}

impl Scratch {
    pub fn new(folder: PathBuf, budget: usize) -> Arc<Self> {
        Arc::new(Self { folder, budget, used: 0.into() })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Counts memory that is in use whether it fits or not.
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Reservation {
        self.used.fetch_add(bytes, Relaxed);
        Reservation { scratch: self.clone(), bytes }
    }

    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let reservation = self.charge(bytes);
        (self.used.load(Relaxed) <= self.budget).then_some(reservation)
    }
}

/// A share of the budget, given back on drop.
pub struct Reservation {
    scratch: Arc<Scratch>,
    bytes: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.scratch.used.fetch_sub(self.bytes, Relaxed);
    }
}

/// Decides, batch by batch, whether one collection of rows stays in memory, and spills the rest to
/// one nameless file.
pub struct Shelf {
    scratch: Arc<Scratch>,
    held: usize,
    spill: Option<Arc<File>>,
}

impl Shelf {
    pub fn new(scratch: &Arc<Scratch>) -> Self {
        Self { scratch: scratch.clone(), held: 0, spill: None }
    }

    /// No one collection takes over three quarters of the budget, which leaves room for others.
    pub fn hold(&mut self, bytes: usize) -> Option<Reservation> {
        let reservation = match self.held + bytes {
            total if total <= FREE_BYTES => self.scratch.charge(bytes),
            total if total > self.scratch.budget / 4 * 3 => return None,
            _ => self.scratch.reserve(bytes)?,
        };
        self.held += bytes;
        Some(reservation)
    }

    pub fn spill(&mut self, batch: &RecordBatch) -> Result<Spilled> {
        let folder = self.scratch.folder();
        let file = match &mut self.spill {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(folder).map_err(disk::at(folder))?.into()),
        };
        let start = file.stream_position()?;
        ipc::write(BufWriter::new(&**file), batch.schema_ref(), [Ok(batch.clone())])?;
        Ok(Spilled { start, bytes: (file.stream_position()? - start) as usize, file: file.clone() })
    }
}

/// One batch in a spill file.
#[derive(Clone)]
pub struct Spilled {
    file: Arc<File>,
    start: u64,
    bytes: usize,
}

impl Spilled {
    pub fn load(&self) -> Result<RecordBatch> {
        let mut bytes = MutableBuffer::from_len_zeroed(self.bytes);
        self.file.read_exact_at(&mut bytes, self.start)?;
        ipc::read_one(bytes.into())
    }
}
