//! JSON Lines that lose nothing. arrow-json lays out rows, lists and structs.

use std::{io::Write, sync::Arc};

use arrow_json::{LineDelimitedWriter, WriterBuilder};

use crate::text::json::Spellings;

pub fn writer<W: Write>(out: W) -> LineDelimitedWriter<W> {
    WriterBuilder::new()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(Spellings::FloatsTimesAndBinary))
        .build(out)
}
