//! What each format can hold exactly. It is checked before the commit, since files may be written
//! after it.

use arrow::{
    array::{Array, ArrayRef},
    datatypes::{DataType, Field, TimeUnit},
};
use tabledock::{
    Result, bail,
    protocol::{Format, type_name},
    text::time::{Clock, to_ticks},
};

use super::{convert, definition::ROW_NUMBER, plain::children};

/// Names that begin so belong to the daemon, in SQLite files.
pub const RESERVED_PREFIX: &str = "_tabledock";

/// SQLite stops at a thousand million.
pub const MAX_SQLITE_ROW_BYTES: usize = 900_000_000;

pub fn check_field(field: &Field, format: Format) -> Result<()> {
    let (name, data_type) = (field.name(), field.data_type());
    let folded = name.to_ascii_lowercase();
    if format == Format::Sqlite && (folded == ROW_NUMBER || folded.starts_with(RESERVED_PREFIX)) {
        bail!(
            Invalid,
            "the column name {name:?} is reserved in SQLite tables: rename it with mapping"
        );
    }
    let fits = match format {
        Format::Parquet => fits_parquet(data_type),
        _ => !data_type.is_nested() && !matches!(data_type, DataType::Interval(_)),
    };
    if !fits {
        let home = if fits_parquet(data_type) { "a Parquet dataset or a file" } else { "a file" };
        bail!(
            Invalid,
            "column {name:?} is {}, which {format} can't hold: save it in {home}, or leave it out",
            type_name(data_type)
        );
    }
    Ok(())
}

fn fits_parquet(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Union(..) | Interval(_) | FixedSizeBinary(0) | FixedSizeList(_, 0) => false,
        Struct(fields) if fields.is_empty() => false,
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            *scale >= 0
        }
        other => children(other).iter().all(|child| fits_parquet(child.data_type())),
    }
}

/// Parquet has no seconds and no 64-bit dates: other tools would see bare integers.
pub fn parquet_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Date64 => DataType::Date32,
        other => other.clone(),
    }
}

/// The first row whose value the format can't hold.
pub fn first_unstorable(column: &ArrayRef, format: Format) -> Result<Option<usize>> {
    let Some(clock) = Clock::of(column.data_type()) else { return Ok(None) };
    if format == Format::Parquet {
        return Ok(convert::exactly(column, &parquet_type(column.data_type()))
            .err()
            .map(|bad| bad.row));
    }
    let ticks = to_ticks(column)?;
    Ok(ticks
        .values()
        .iter()
        .enumerate()
        .position(|(row, &t)| !clock.can_write(t) && ticks.is_valid(row)))
}
