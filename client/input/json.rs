//! JSON objects as rows: one a line, spread over lines, or in one array.
//!
//! Values keep their own text, so that a long number is never rounded on the way.

use std::{
    borrow::Cow,
    io::{BufReader, Bytes, Read},
    mem,
};

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    block::{Block, Cell, Form, MAX_COLUMNS, MAX_ROW_BYTES},
    pipeline::Sink,
    source::read_failure,
};
use crate::{Error, Result, bail, error};

/// A string that is copied only if it has escapes.
#[derive(Deserialize, PartialEq, Eq, Hash)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub fn read(text: impl Read, sink: Sink) -> Result<()> {
    let mut objects = Objects { bytes: BufReader::new(text).bytes(), line: 1, in_array: false };
    let (mut keys, mut block, mut object) = (IndexSet::new(), Block::default(), Vec::new());
    loop {
        let line = objects.read(&mut object)?;
        if let Some(line) = line {
            add_row(&mut block, &mut keys, &object, line)?;
        }
        if line.is_none() || block.is_full() {
            block.keys = keys.iter().cloned().collect();
            if !sink(mem::take(&mut block).into()) || line.is_none() {
                return Ok(());
            }
        }
    }
}

fn add_row(block: &mut Block, keys: &mut IndexSet<String>, object: &[u8], line: u64) -> Result<()> {
    let invalid = |cause: serde_json::Error| not_json(line, &cause);
    let members: IndexMap<Text, &RawValue> = serde_json::from_slice(object).map_err(invalid)?;
    for (Text(key), value) in members {
        let column =
            keys.get_index_of(&*key).unwrap_or_else(|| keys.insert_full(key.to_string()).0);
        if column >= MAX_COLUMNS {
            bail!(Invalid, "line {line}: the objects have over {MAX_COLUMNS} different keys");
        }
        let bytes = value.get().as_bytes();
        match bytes.first() {
            Some(b'"') => {
                let Text(text) = serde_json::from_slice(bytes).map_err(invalid)?;
                block.set(column, Cell { bytes: text.as_bytes(), form: Form::String });
            }
            Some(b'[' | b'{') => block.set(column, Cell { bytes, form: Form::Nested }),
            Some(b'n') => block.set(column, Cell::NULL),
            _ => block.set(column, Cell { bytes, form: Form::Native }),
        }
    }
    block.end_row(line);
    Ok(())
}

/// serde counts lines from the start of the object.
fn not_json(first_line: u64, cause: &serde_json::Error) -> Error {
    let (line, message) = (first_line + (cause.line() as u64).saturating_sub(1), cause.to_string());
    let reason = message.rsplit_once(" at line ").map_or(message.as_str(), |(reason, _)| reason);
    error!(Invalid, "line {line} is not valid JSON: {reason}")
}

/// Cuts a stream into its outermost objects, so that even an array is read a row at a time.
struct Objects<R> {
    bytes: Bytes<BufReader<R>>,
    line: u64,
    in_array: bool,
}

impl<R: Read> Objects<R> {
    #[inline]
    fn next_byte(&mut self) -> Result<Option<u8>> {
        let byte = self.bytes.next().transpose().map_err(read_failure)?;
        self.line += u64::from(byte == Some(b'\n'));
        Ok(byte)
    }

    /// Puts the next object in `out`, and returns its line.
    fn read(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>> {
        loop {
            match (self.next_byte()?, self.in_array) {
                (Some(b'{'), _) => break,
                (Some(b' ' | b'\t' | b'\r' | b'\n' | b','), _) => {}
                (Some(b'['), false) | (Some(b']'), true) => self.in_array = !self.in_array,
                (None, false) => return Ok(None),
                (None, true) => {
                    bail!(Invalid, "the JSON array is never closed: the file is cut short")
                }
                (Some(other), _) => bail!(
                    Invalid,
                    "line {} has {:?} where a JSON object should start: each row must be one \
                     {{...}}, with no comment or code fence around it",
                    self.line,
                    char::from(other)
                ),
            }
        }
        let line = self.line;
        out.clear();
        out.push(b'{');
        let (mut depth, mut in_string, mut escaped, mut in_word) = (1, false, false, false);
        while depth > 0 {
            let Some(byte) = self.next_byte()?.filter(|_| out.len() < MAX_ROW_BYTES) else {
                let limit = MAX_ROW_BYTES >> 20;
                bail!(
                    Invalid,
                    "the JSON object at line {line} is never closed, or is over {limit} MiB"
                );
            };
            if in_word && !byte.is_ascii_alphabetic() {
                out.push(b'"');
                in_word = false;
            }
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = in_string,
                b'"' => in_string = !in_string,
                _ if in_string || in_word => {}
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                // Python writes NaN and -Infinity bare, which JSON forbids. They get quotes.
                b'N' | b'I' if !out.last().is_some_and(u8::is_ascii_alphabetic) => {
                    out.insert(out.len() - usize::from(out.ends_with(b"-")), b'"');
                    in_word = true;
                }
                _ => {}
            }
            out.push(byte);
        }
        Ok(Some(line))
    }
}
