//! Aligned tables, for people. No value can steer the terminal.

use anyhow::Result;
use arrow::{
    array::{Array, RecordBatch},
    datatypes::Schema,
};
use comfy_table::{
    Attribute, Cell, CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, Table,
    TableStyle,
};
use tabledock::{hint, text::to_strings};

use crate::console::{count, printable};

const STYLE: TableStyle = TableStyle::new().header_separator(LineStyle::none().fill('─'));
const PADDING: u16 = 2;
/// A value is cut at its column's share of the screen, but never shorter than this.
const SHORTEST_CUT: usize = 40;

fn table<'a>(header: impl Iterator<Item = (&'a str, bool)>) -> Table {
    let (names, numeric): (Vec<&str>, Vec<bool>) = header.unzip();
    let bold = |name: &str| Cell::new(printable(name)).add_attribute(Attribute::Bold);
    let mut table = Table::new();
    table.load_style(STYLE).set_header(names.into_iter().map(bold).collect::<Vec<_>>());
    for (column, numeric) in table.column_iter_mut().zip(numeric) {
        column.set_padding((0, PADDING));
        column.set_cell_alignment(if numeric { CellAlignment::Right } else { CellAlignment::Left });
    }
    table
}

/// Some terminals say that their width is zero.
fn screen_width(table: &Table) -> Option<usize> {
    table.width().filter(|width| *width > 0).map(usize::from)
}

/// A few known columns, wrapped to fit the screen. Those named in `numeric` align right.
pub fn listing<const N: usize>(
    header: [&str; N],
    numeric: &[&str],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let mut table = table(header.into_iter().map(|name| (name, numeric.contains(&name))));
    if screen_width(&table).is_some() {
        table.set_content_arrangement(ContentArrangement::Dynamic);
    }
    table.add_rows(rows.map(|row| row.iter().map(|text| printable(text)).collect::<Vec<_>>()));
    table.trim_fmt()
}

/// Rows of data, one a line. Columns that don't fit the screen are named below them.
pub fn rows(schema: &Schema, batches: &[RecordBatch]) -> Result<String> {
    let fields = schema.fields();
    let mut table = table(fields.iter().map(|f| (f.name().as_str(), f.data_type().is_numeric())));
    let screen = screen_width(&table).unwrap_or(usize::MAX);
    let cut = (screen / fields.len().max(1)).saturating_sub(PADDING.into()).max(SHORTEST_CUT);
    for batch in batches {
        let columns = batch.columns().iter().map(|column| to_strings(column));
        let columns = columns.collect::<tabledock::Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            let values = columns.iter().map(|texts| texts.is_valid(row).then(|| texts.value(row)));
            table.add_row(values.map(|value| cell(value, cut)).collect::<Vec<_>>());
        }
    }

    let (mut used, mut hidden) = (0, Vec::new());
    let widths = table.column_max_content_widths();
    for ((column, width), field) in table.column_iter_mut().zip(widths).zip(fields) {
        used += usize::from(width) + usize::from(PADDING);
        if used > screen && column.index > 0 {
            column.set_constraint(ColumnConstraint::Hidden);
            hidden.push(printable(field.name()));
        }
    }
    let mut text = table.trim_fmt();
    if !hidden.is_empty() {
        let (more, names) = (count(hidden.len() as u64, "more column"), hint::list(hidden));
        text += &format!("\nNo room for {more}: {names}. Choose with --columns.");
    }
    Ok(text)
}

/// Text that would look like NULL, like nothing or like shorter text gets quotes.
fn cell(value: Option<&str>, cut: usize) -> Cell {
    let Some(text) = value else { return Cell::new("NULL").add_attribute(Attribute::Dim) };
    let shown = printable(&hint::shorten(text, cut));
    let misleads =
        text.is_empty() || text == "NULL" || text.trim() != text || text.starts_with('"');
    Cell::new(if misleads { format!("\"{shown}\"") } else { shown })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_look_alike_are_told_apart() {
        let values = [None, Some("NULL"), Some(""), Some("\"\""), Some("a "), Some("a")];
        let shown = values.map(|value| cell(value, SHORTEST_CUT).content());
        assert_eq!(shown, ["NULL", "\"NULL\"", "\"\"", "\"\"\"\"", "\"a \"", "a"]);
    }

    #[test]
    fn a_value_cannot_steer_the_terminal() {
        let shown = cell(Some("a\u{1b}[2J\r\n\u{202e}é"), SHORTEST_CUT).content();
        assert_eq!(shown, r"a\u{1b}[2J\r\n\u{202e}é");
    }
}
