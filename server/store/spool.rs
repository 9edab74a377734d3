//! Batches in the order that they came, however many there are.

use std::sync::Arc;

use arrow::array::RecordBatch;
use tabledock::{Result, wire::bytes_of};

use super::scratch::{Reservation, Scratch, Shelf, Spilled};
use crate::rules::Batches;

pub struct Spool {
    shelf: Shelf,
    pieces: Vec<Piece>,
    rows: u64,
    bytes: usize,
}

#[derive(Clone)]
enum Piece {
    Memory { batch: RecordBatch, _reservation: Arc<Reservation> },
    Disk(Spilled),
}

impl Spool {
    pub fn new(scratch: &Arc<Scratch>) -> Self {
        Self { shelf: Shelf::new(scratch), pieces: Vec::new(), rows: 0, bytes: 0 }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let bytes = bytes_of(&batch);
        self.rows += batch.num_rows() as u64;
        self.bytes += bytes;
        self.pieces.push(match self.shelf.hold(bytes) {
            Some(reservation) => Piece::Memory { batch, _reservation: reservation.into() },
            None => Piece::Disk(self.shelf.spill(&batch)?),
        });
        Ok(())
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn scan(&self) -> Batches {
        read(self.pieces.clone())
    }

    /// Gives each batch's memory back to the budget as it goes.
    pub fn drain(self) -> Batches {
        read(self.pieces)
    }
}

fn read(pieces: Vec<Piece>) -> Batches {
    Box::new(pieces.into_iter().map(|piece| match piece {
        Piece::Memory { batch, .. } => Ok(batch),
        Piece::Disk(spilled) => spilled.load(),
    }))
}
