//! `sample`: a few rows of a table, shown or kept as a dataset.

use anyhow::Result;
use clap::Args;
use tabledock::{
    output::without_read_metadata,
    protocol::{self, Mode, SaveRequest, TableName, Ticket},
};

use crate::{
    connection::Connection,
    console::Console,
    destination::OutputFlags,
    flags::{CommitFlags, SampleFlags, listed},
    receipt,
};

/// Take the first rows of a table, or random ones
#[derive(Args)]
#[command(after_help = "Examples:
  tabledock sample samples/marketing --rows 10
  tabledock sample sales/orders --method random --seed 1 --save-as sales/orders_sample")]
pub struct Sample {
    /// The table, as COLLECTION/NAME
    table: TableName,
    #[command(flatten)]
    sample: SampleFlags,
    /// Wait this long before looking at the table
    #[arg(long, value_name = "SECONDS", default_value_t = 0.0)]
    wait_seconds: f64,
    /// Take only these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    #[command(flatten)]
    output: OutputFlags,

    /// Keep the sample as this dataset
    #[arg(long, value_name = "TABLE", conflicts_with_all = ["output", "output_format"])]
    #[arg(help_heading = "Keeping the sample")]
    save_as: Option<TableName>,
    /// create, append or replace [default: create]
    #[arg(long, requires = "save_as", hide_possible_values = true)]
    #[arg(help_heading = "Keeping the sample")]
    mode: Option<Mode>,
    #[command(flatten, next_help_heading = "Keeping the sample")]
    commit: CommitFlags,
}

impl Sample {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let sample = protocol::Sample { wait_seconds: self.wait_seconds, ..self.sample.sample() };
        let destination = self.output.destination(console, Some(sample.rows))?;
        let ticket = Ticket {
            sample: Some(sample),
            columns: listed(self.columns),
            ..Ticket::table(self.table)
        };
        let client = connection.connect().await?;
        let rows = client.read(&ticket).await?;
        let Some(dataset) = self.save_as else { return destination.receive(rows, console).await };

        let request = SaveRequest {
            origin: self.commit.origin(),
            dry_run: self.commit.dry_run(),
            ..SaveRequest::dataset(dataset, self.mode.unwrap_or(Mode::Create))
        };
        let schema = without_read_metadata(&rows.schema());
        let receipt = client.save(&request, schema.into(), rows.into_stream()).await?;
        receipt::show(connection, console, &receipt).await
    }
}
