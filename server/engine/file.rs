//! Saves and reads of write-once files.

use arrow::datatypes::{Schema, SchemaRef};
use tabledock::{
    Error, Result, bail, error, hint,
    protocol::{Counts, Level, Mode, Receipt, ResultFiles, RunFiles, type_name},
};

use super::{Caller, Engine};
use crate::{
    rules::{
        Batches,
        file_name::{FileName, collection_of},
        request::{FileSave, Save},
    },
    store::files::{FileWriter, Location},
};

impl Engine {
    pub(super) fn save_file(
        &self,
        save: &Save,
        file: &FileSave,
        schema: &Schema,
        written: Option<FileWriter>,
        rows: u64,
    ) -> Result<Receipt> {
        let taken = || {
            error!(
                AlreadyExists,
                "it exists already: use the mode replace, or give each copy its own name with include_copy_number"
            )
        };
        let mut receipt = Receipt {
            table: file.name.path.clone(),
            counts: Counts { received: rows, inserted: rows, ..Counts::default() },
            total_rows: rows,
            warnings: file.name.warning.iter().cloned().collect(),
            files: Some(Vec::new()),
            dry_run: save.terms.dry_run,
            ..Receipt::default()
        };
        let location = Location::find(&self.folder.files(), &file.name)?;
        if rows == 0 && file.wait_for_first_row {
            return Ok(receipt);
        }
        if !location.has_folder && !file.create_parent_folders {
            bail!(NotFound, "its folder doesn't exist, and create_parent_folders is false");
        }
        if location.exists && save.mode == Mode::Create {
            return Err(taken());
        }
        if location.exists && rows == 0 && !save.allow_empty {
            let stored = location
                .read()?
                .1
                .map(|batch| Ok(batch?.num_rows() as u64))
                .sum::<Result<u64>>()?;
            save.check_not_emptying(rows, stored)?;
        }
        if !save.terms.dry_run {
            let written =
                written.map_or_else(|| FileWriter::new(self.scratch.folder(), schema), Ok)?;
            if !location.publish(written.finish()?, save.mode == Mode::Replace)? {
                return Err(taken());
            }
            if let Some(run) = &file.run {
                self.catalog.add_result_file(run, &file.name.path)?;
            }
        }
        receipt.files = Some(vec![location.path.to_string_lossy().into_owned()]);
        Ok(Receipt { version: 1, created: !location.exists, changed: true, ..receipt })
    }

    /// The files' rows, one file after another. All are checked before any row is read.
    pub(super) fn read_files(&self, names: Vec<FileName>) -> Result<(SchemaRef, Batches)> {
        let root = self.folder.files();
        let open = move |name: &FileName, expected: Option<&Schema>| {
            let (schema, batches) = Location::find(&root, name)?.read()?;
            if let Some(expected) =
                expected.filter(|expected| columns(expected) != columns(&schema))
            {
                bail!(
                    Mismatch,
                    "its schema has the columns {}, but the first copy's has {}",
                    columns(&schema),
                    columns(expected)
                );
            }
            Ok((schema, batches))
        };
        let open = move |name: &FileName, expected: Option<&Schema>| {
            open(name, expected)
                .map_err(|error: Error| error.within(format_args!("file {:?}", name.path)))
        };
        let (first, others) =
            names.split_first().ok_or_else(|| error!(Invalid, "copies must be at least 1"))?;
        let (schema, batches) = open(first, None)?;
        others.iter().try_for_each(|name| open(name, Some(&schema)).map(drop))?;
        let expected = schema.clone();
        let others =
            names.into_iter().skip(1).flat_map(move |name| match open(&name, Some(&expected)) {
                Ok((_, batches)) => batches,
                Err(error) => Box::new(std::iter::once(Err(error))),
            });
        Ok((schema, Box::new(batches.chain(others))))
    }

    pub fn result_files(&self, caller: &Caller, request: ResultFiles) -> Result<RunFiles> {
        let paths = self.catalog.result_files(&request.run)?.into_iter();
        let paths = paths.filter(|path| caller.can(Level::Read, collection_of(path)));
        let files = paths.map(|path| self.folder.files().join(path).to_string_lossy().into_owned());
        Ok(RunFiles { run: request.run, files: files.collect() })
    }
}

fn columns(schema: &Schema) -> String {
    hint::list(
        schema
            .fields()
            .iter()
            .map(|field| format!("{:?} {}", field.name(), type_name(field.data_type()))),
    )
}
