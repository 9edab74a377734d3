//! `preview`: how a file would be read, from a sample of it and with no daemon.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use tabledock::{hint, input};
use tokio::task::spawn_blocking;

use crate::{
    console::{Console, count, printable, printable_lines},
    draft,
    flags::SampleFlags,
    grid,
    source::{self, Choices},
};

/// Show the columns and types that a file holds, without saving it
#[derive(Args)]
#[command(after_help = "Examples:
  tabledock preview orders.csv --method random --rows 1000
  tabledock preview orders.csv --type zip=string --exclude notes --save-choices orders.json
  tabledock put orders.csv --choices orders.json")]
pub struct Preview {
    /// Any file that `put` reads; - for standard input
    #[arg(value_name = "FILE")]
    path: PathBuf,
    #[command(flatten)]
    sample: SampleFlags,
    /// Keep the flags for reading the file, for --choices
    #[arg(long, value_name = "FILE")]
    save_choices: Option<PathBuf>,
    #[command(flatten)]
    choices: Choices,
}

impl Preview {
    pub async fn run(self, console: Console) -> Result<()> {
        let options = self.choices.into_options().await?;
        let input = source::open(self.path, options.clone()).await?;
        let sample = self.sample.sample();
        let preview = spawn_blocking(move || input.preview(&sample)).await??;
        if let Some(path) = &self.save_choices {
            draft::write_line(path, serde_json::to_string_pretty(&options)?).await?;
        }
        console.answer(&preview, words(&preview)).await
    }
}

fn words(preview: &input::Preview) -> String {
    let rows = preview.columns.iter().map(|column| {
        let name = if column.source == column.name {
            column.name.clone()
        } else {
            format!("{} (from {})", column.name, column.source)
        };
        // Values often hold commas.
        let examples: Vec<_> = column.examples.iter().map(|text| hint::shorten(text, 40)).collect();
        [name, column.r#type.to_string(), column.nulls.to_string(), examples.join(" | ")]
    });
    let mut lines = vec![
        grid::listing(["column", "type", "nulls", "examples"], &["nulls"], rows),
        format!("Read as {}, from a sample of {}.", preview.format, count(preview.rows, "row")),
    ];
    lines.extend(preview.notes.iter().map(|note| printable(note)));
    let problems = preview.columns.iter().filter_map(|column| column.problem.as_ref());
    lines.extend(problems.map(|problem| format!("problem: {}", printable_lines(problem))));
    lines.join("\n")
}
