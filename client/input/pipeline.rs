//! Works on a file's blocks in parallel, and yields the results in order.
//!
//! One thread reads. Each piece becomes a task of rayon's pool and a slot in a short queue, which
//! bounds the memory in use.

use std::{
    sync::{
        Arc,
        mpsc::{self, Receiver},
    },
    thread::{self, JoinHandle},
};

use super::{
    ReadError,
    block::{BLOCK_BYTES, Block},
};
use crate::{Result, error, task::Task};

/// A block, or the work that is left to make one.
pub struct Piece {
    pub bytes: usize,
    pub cut: Box<dyn FnOnce() -> Result<Block, ReadError> + Send>,
}

impl From<Block> for Piece {
    fn from(block: Block) -> Self {
        Self { bytes: block.text.len(), cut: Box::new(move || Ok(block)) }
    }
}

/// Takes a piece, and says whether more are wanted.
pub type Sink<'a> = &'a mut dyn FnMut(Piece) -> bool;

/// An empty slot only takes up room, behind a piece that is much larger than usual.
type Slot<T> = Option<Task<T, ReadError>>;

pub struct Pipeline<T> {
    slots: Receiver<Slot<T>>,
    reader: Option<JoinHandle<Result<()>>>,
}

impl<T: Send + 'static> Pipeline<T> {
    pub fn start(
        read: impl FnOnce(Sink) -> Result<()> + Send + 'static,
        work: impl Fn(Block) -> Result<T, ReadError> + Send + Sync + 'static,
    ) -> Result<Self> {
        let depth = (rayon::current_num_threads() * 4).min(24);
        let (queue, slots) = mpsc::sync_channel::<Slot<T>>(depth);
        let work = Arc::new(work);
        let reader = thread::Builder::new().name("input".into()).spawn(move || {
            read(&mut |piece: Piece| {
                let Piece { bytes, cut } = piece;
                let work = Arc::clone(&work);
                let slot = Task::start(move || cut().and_then(&*work));
                let extra_slots = (bytes / (2 * BLOCK_BYTES)).min(depth);
                queue.send(Some(slot)).is_ok() && (0..extra_slots).all(|_| queue.send(None).is_ok())
            })
        })?;
        Ok(Self { slots, reader: Some(reader) })
    }
}

impl<T: Send + 'static> Iterator for Pipeline<T> {
    type Item = Result<T, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        let died = || error!(Internal, "reading the file stopped unexpectedly");
        if let Some(slot) = self.slots.iter().flatten().next() {
            return Some(slot.wait());
        }
        // The queue closes on failure too, which must never pass for the end of the file.
        let ending = self.reader.take()?.join().unwrap_or_else(|_| Err(died()));
        ending.err().map(|error| Err(error.into()))
    }
}
