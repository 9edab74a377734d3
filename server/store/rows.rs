//! One version of a SQLite-backed table: a *base*, under the *layers* of later commits.
//!
//! A commit only adds a layer. The apply step later folds the layers into the table's file and its
//! copy in memory. Layers hold whole rows, so laying them over a file that already has some of them
//! changes nothing: that is why the file may be written while it is being read.

use std::{panic::resume_unwind, path::Path, sync::Arc};

use tabledock::{Error, Result};

use super::{
    disk::DataFile,
    scratch::Scratch,
    sorted::{Sink, Sorted},
    sqlite,
};
use crate::rules::{
    align::{Delta, align},
    definition::Definition,
    run::{Run, Runs},
};

/// Layers up to this size are merged as they pile up, so that a look-up has few to search.
const SMALL_LAYER_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Rows {
    /// The version that last rewrote the table. It names the file.
    pub generation: u64,
    pub base: Base,
    /// Oldest first.
    pub layers: Vec<Layer>,
    /// So many layers are being applied, and must not be merged with later ones.
    pub sealed: usize,
    /// For the hidden key of the next appended row.
    pub next_number: i64,
}

#[derive(Clone)]
pub enum Base {
    /// The rows of a rewrite, which so far only the journal has on disk.
    Unwritten(Sorted),
    Cached {
        copy: Sorted,
        file: Arc<DataFile>,
    },
    Cold(Arc<DataFile>),
}

/// The effect of one or more commits. No key is in both halves.
#[derive(Clone, Default)]
pub struct Layer {
    pub puts: Sorted,
    /// Only key columns.
    pub deletes: Sorted,
}

impl Layer {
    pub fn bytes(&self) -> usize {
        self.puts.bytes() + self.deletes.bytes()
    }

    pub fn is_spilled(&self) -> bool {
        self.puts.is_spilled() || self.deletes.is_spilled()
    }

    /// One layer with the effect of all, oldest first.
    pub fn merge(layers: &[Self], scratch: &Arc<Scratch>) -> Result<Self> {
        let (mut puts, mut deletes) = (Sink::new(scratch), Sink::new(scratch));
        if layers.iter().map(Self::bytes).sum::<usize>() <= 2 * SMALL_LAYER_BYTES {
            // In one piece each, or merging again and again would leave crumbs.
            let whole =
                |sorted: &Sorted| Ok(Run::concat(&sorted.scan().collect::<Result<Vec<_>>>()?));
            let runs = layers.iter().flat_map(|layer| [&layer.puts, &layer.deletes]).map(whole);
            let delta = Delta::sum(&runs.collect::<Result<Vec<_>>>()?);
            puts.push(delta.puts.compacted()?)?;
            deletes.push(delta.deletes.compacted()?)?;
        } else {
            for delta in deltas(layers) {
                let delta = delta?;
                puts.push(delta.puts.compacted()?)?;
                deletes.push(delta.deletes.compacted()?)?;
            }
        }
        Ok(Self { puts: puts.finish(), deletes: deletes.finish() })
    }
}

fn streams(layers: &[Layer]) -> Vec<Runs> {
    layers.iter().flat_map(|layer| [layer.puts.scan(), layer.deletes.scan()]).collect()
}

fn deltas(layers: &[Layer]) -> impl Iterator<Item = Result<Delta>> + use<> {
    align(streams(layers)).map(|window| Ok(Delta::sum(&window?)))
}

impl Rows {
    pub fn rewritten(rows: Sorted, generation: u64) -> Self {
        let next_number = rows.rows() as i64 + 1;
        Self { generation, base: Base::Unwritten(rows), layers: Vec::new(), sealed: 0, next_number }
    }

    pub fn file_name(generation: u64) -> String {
        format!("{generation}.sqlite")
    }

    pub fn file(&self) -> Option<&Arc<DataFile>> {
        match &self.base {
            Base::Unwritten(_) => None,
            Base::Cached { file, .. } | Base::Cold(file) => Some(file),
        }
    }

    pub fn push(&mut self, layer: Layer, scratch: &Arc<Scratch>) -> Result<()> {
        if layer.bytes() > 0 {
            self.layers.push(layer);
        }
        // Merge four layers of about one size, as a counter carries: each row is copied a few times
        // in all, and most commits merge nothing.
        while let [.., oldest, _, _, newest] = &self.layers[self.sealed..]
            && oldest.bytes() < 3 * newest.bytes()
            && let start = self.layers.len() - 4
            && self.layers[start..].iter().all(|layer| layer.bytes() <= SMALL_LAYER_BYTES)
        {
            let merged = Layer::merge(&self.layers[start..], scratch)?;
            self.layers.splice(start.., [merged]);
        }
        Ok(())
    }

    /// Memory that only the apply step can free.
    pub fn backlog_bytes(&self) -> usize {
        self.layers.iter().map(Layer::bytes).sum()
    }

    pub fn copy_bytes(&self) -> usize {
        match &self.base {
            Base::Cached { copy, .. } => copy.bytes(),
            _ => 0,
        }
    }

    /// About what the rows would take in memory.
    pub fn estimated_bytes(&self) -> usize {
        self.backlog_bytes()
            + match &self.base {
                Base::Unwritten(copy) | Base::Cached { copy, .. } => copy.bytes(),
                Base::Cold(file) => file.bytes() as usize * 5 / 4,
            }
    }

    /// `None` if the file has moved past `version`, so that a newer version must be read instead.
    pub fn reader(&self, table: &Arc<Definition>, version: u64) -> Result<Option<Reader>> {
        let base = match &self.base {
            Base::Unwritten(rows) | Base::Cached { copy: rows, .. } => Source::Sorted(rows.clone()),
            Base::Cold(file) => match sqlite::Reader::open(file, table)? {
                ahead if ahead.version() > version => return Ok(None),
                reader => Source::Sqlite(reader),
            },
        };
        Ok(Some(Reader { base, layers: self.layers.clone() }))
    }

    /// The apply step: a base that holds these rows, which are `version`, with its file on disk.
    pub fn apply(
        &self,
        table: &Arc<Definition>,
        version: u64,
        folder: &Path,
        scratch: &Scratch,
        keep_copy: bool,
    ) -> Result<Base> {
        let under_layers = |rows: &Sorted| {
            Reader { base: Source::Sorted(rows.clone()), layers: self.layers.clone() }.scan(&[])
        };
        let copy_of =
            |rows: &Sorted| keep_copy.then(|| Sorted::copy_of(under_layers(rows))).transpose();
        let update = |file: &Arc<DataFile>| {
            sqlite::update(file, table, deltas(&self.layers), version).map(|()| file.clone())
        };
        let (copy, file) = match &self.base {
            Base::Cold(file) => (None, update(file)?),
            Base::Cached { copy, file } => std::thread::scope(|scope| {
                let copy = scope.spawn(|| copy_of(copy));
                let file = update(file)?;
                Ok::<_, Error>((copy.join().unwrap_or_else(|panic| resume_unwind(panic))?, file))
            })?,
            Base::Unwritten(rows) => {
                let copy = copy_of(rows)?;
                let runs = copy.as_ref().map_or_else(|| under_layers(rows), Sorted::scan);
                let file = sqlite::create(scratch.folder(), table, runs, version)?;
                (copy, file.publish(folder.join(Self::file_name(self.generation)))?)
            }
        };
        Ok(match copy {
            Some(copy) => Base::Cached { copy, file },
            None => Base::Cold(file),
        })
    }
}

/// Reads one version, for as long as it is held.
#[derive(Clone)]
pub struct Reader {
    base: Source,
    layers: Vec<Layer>,
}

#[derive(Clone)]
enum Source {
    Sorted(Sorted),
    Sqlite(Arc<sqlite::Reader>),
}

impl Reader {
    /// All rows, in key order. Columns other than the key and `wanted` may be left NULL.
    pub fn scan(&self, wanted: &[usize]) -> Runs {
        let base = match &self.base {
            Source::Sorted(rows) => rows.scan(),
            Source::Sqlite(file) => file.scan(wanted, 0),
        };
        if self.layers.is_empty() {
            return base;
        }
        let mut streams = streams(&self.layers);
        streams.insert(0, base);
        Box::new(
            align(streams)
                .map(|window| window.map(|runs| Delta::sum(&runs[1..]).applied_to(&runs[0]))),
        )
    }

    /// Like [`Self::scan`], but it may skip up to `rows` rows. Says how many it did.
    pub fn scan_near(&self, wanted: &[usize], rows: usize) -> (usize, Runs) {
        match &self.base {
            Source::Sqlite(file) if self.layers.is_empty() => (rows, file.scan(wanted, rows)),
            _ => (0, self.scan(wanted)),
        }
    }

    /// The rows that have these keys. Columns other than the key and `wanted` may be left NULL.
    pub fn lookup(&self, keys: &Run, wanted: &[usize]) -> Result<Run> {
        let mut found = match &self.base {
            Source::Sorted(rows) => rows.lookup(keys)?,
            Source::Sqlite(file) => file.lookup(keys, wanted)?,
        };
        for layer in &self.layers {
            found = Delta { puts: layer.puts.lookup(keys)?, deletes: layer.deletes.lookup(keys)? }
                .applied_to(&found);
        }
        Ok(found)
    }
}
