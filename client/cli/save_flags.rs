//! The keys of a save request, as the flags of `put`.

use clap::Args;
use tabledock::protocol::{Compression, Format, Mode, OnDuplicate, SaveRequest, TableName};

use crate::flags::{CommitFlags, PreActions, listed, pair, switch, variables};

#[derive(Args)]
pub struct SaveFlags {
    /// Save into this dataset [default: one named after the file]
    #[arg(long, value_name = "TABLE", group = "target")]
    dataset: Option<TableName>,
    /// Save into this resultset, with a --mode
    #[arg(long, value_name = "TABLE", group = "target", requires = "mode")]
    resultset: Option<TableName>,
    /// Save as this Arrow file, under the daemon's files folder
    #[arg(long, value_name = "PATH", group = "target")]
    file: Option<String>,
    /// What to do with the rows [default for datasets and files: create]
    #[arg(long)]
    mode: Option<Mode>,
    /// Save only these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Save an incoming column as a stored one. Only mapped columns are saved
    #[arg(long, value_name = "STORED=INCOMING", value_parser = pair::<String>)]
    mapping: Vec<(String, String)>,
    /// Refuse the save unless it has exactly this many rows
    #[arg(long, value_name = "N")]
    rows: Option<u64>,
    /// Let zero rows empty a table
    #[arg(long)]
    allow_empty: bool,
    #[command(flatten)]
    commit: CommitFlags,
    #[command(flatten)]
    pre_actions: PreActions,

    /// Refuse columns that differ from the table's; false only warns [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    #[arg(help_heading = "Datasets and resultsets")]
    enforce_schema: Option<bool>,
    /// Refuse to make the table
    #[arg(long, help_heading = "Datasets and resultsets")]
    must_exist: bool,
    /// Commit only onto this version
    #[arg(long, value_name = "VERSION", help_heading = "Datasets and resultsets")]
    if_version: Option<u64>,
    /// Name this commit, so that repeating the command does nothing
    #[arg(long, value_name = "KEY", help_heading = "Datasets and resultsets")]
    idempotency_key: Option<String>,

    /// How the dataset is stored [default: parquet]
    #[arg(long, help_heading = "Datasets")]
    format: Option<Format>,
    /// For Parquet [default: zstd]
    #[arg(long, help_heading = "Datasets")]
    compression: Option<Compression>,
    /// Also count the dataset's tokens
    #[arg(long, help_heading = "Datasets")]
    content_length: bool,

    /// The columns that identify a row
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Resultsets")]
    key: Vec<String>,
    /// The column that gets the time when a row is inserted
    #[arg(long, value_name = "COLUMN", help_heading = "Resultsets")]
    created: Option<String>,
    /// The column that gets the time when a row is inserted or updated
    #[arg(long, value_name = "COLUMN", help_heading = "Resultsets")]
    updated: Option<String>,
    /// Which row to keep when a key comes twice
    #[arg(long, value_name = "WHICH", help_heading = "Resultsets")]
    on_duplicate: Option<OnDuplicate>,
    /// Leave a row and its updated column alone when its data is the same
    #[arg(long, help_heading = "Resultsets")]
    only_changed: bool,

    /// A value for a variable in the file's path
    #[arg(long, alias = "variable", value_name = "NAME=VALUE", value_parser = pair::<String>)]
    #[arg(help_heading = "Files")]
    variables: Vec<(String, String)>,
    /// This writer's number among parallel ones, from 0
    #[arg(long, value_name = "N", help_heading = "Files")]
    copy: Option<u32>,
    /// Put the copy's number in the name: data_0.arrow
    #[arg(long, help_heading = "Files")]
    include_copy_number: bool,
    /// Make missing folders [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    #[arg(help_heading = "Files")]
    create_parent_folders: Option<bool>,
    /// Make no file when there are no rows
    #[arg(long, help_heading = "Files")]
    wait_for_first_row: bool,
    /// List the file among this run's result files
    #[arg(long, value_name = "RUN", help_heading = "Files")]
    add_to_result: Option<String>,
}

impl From<SaveFlags> for SaveRequest {
    fn from(flags: SaveFlags) -> Self {
        Self {
            dataset: flags.dataset,
            resultset: flags.resultset,
            file: flags.file,
            mode: flags.mode,
            rows: flags.rows,
            columns: listed(flags.columns),
            mapping: listed(flags.mapping).map(|pairs| pairs.into_iter().collect()),
            allow_empty: switch(flags.allow_empty),
            dry_run: flags.commit.dry_run(),
            origin: flags.commit.origin(),
            enforce_schema: flags.enforce_schema,
            must_exist: switch(flags.must_exist),
            if_version: flags.if_version,
            idempotency_key: flags.idempotency_key,
            pre_actions: flags.pre_actions.0,
            format: flags.format,
            compression: flags.compression,
            content_length: switch(flags.content_length),
            key: listed(flags.key),
            created: flags.created,
            updated: flags.updated,
            on_duplicate: flags.on_duplicate,
            only_changed: switch(flags.only_changed),
            variables: variables(flags.variables),
            copy: flags.copy,
            include_copy_number: switch(flags.include_copy_number),
            create_parent_folders: flags.create_parent_folders,
            wait_for_first_row: switch(flags.wait_for_first_row),
            add_to_result: flags.add_to_result,
            ..Self::default()
        }
    }
}
