//! What a user can say about a file. As JSON, this is the choices file.

use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::protocol::{ColumnType, words};

words! {
    FileFormat {
        Csv = "csv",
        Tsv = "tsv",
        Jsonl = "jsonl",
        Parquet = "parquet",
        Arrow = "arrow",
        Xlsx = "xlsx",
    }
}

words! {
    DateOrder {
        /// Day first: 31/01/2026
        Dmy = "dmy",
        /// Month first: 01/31/2026
        Mdy = "mdy",
        /// Year first: 26/01/31
        Ymd = "ymd",
    }
}

words! {
    DecimalMark {
        /// 1,234.5
        Point = "point",
        /// 1.234,5
        Comma = "comma",
    }
}

impl FileFormat {
    /// The format that a file's extension names. A final `.gz` is passed over.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        Some(match name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.')?.1 {
            "csv" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "jsonl" | "ndjson" | "json" => Self::Jsonl,
            "parquet" | "pq" => Self::Parquet,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Arrow,
            "xlsx" | "xlsm" => Self::Xlsx,
            _ => return None,
        })
    }
}

impl DateOrder {
    pub(super) const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];
}

impl DecimalMark {
    pub(super) const ALL: [Self; 2] = [Self::Point, Self::Comma];

    pub(super) fn byte(self) -> u8 {
        match self {
            Self::Point => b'.',
            Self::Comma => b',',
        }
    }
}

/// Whatever is left unset is detected.
#[skip_serializing_none]
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub input_format: Option<FileFormat>,
    pub delimiter: Option<char>,
    /// A label such as `windows-1252`. A byte order mark overrules it.
    pub encoding: Option<String>,
    /// A worksheet's name, or its number from 1.
    pub sheet: Option<String>,
    /// How many lines precede the header. With it, even at 0, the header isn't searched for.
    pub skip_lines: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_header: bool,
    /// A CSV row that ends early has NULL in its last columns, and is no error.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pad_short_rows: bool,
    pub date_order: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    /// Values that mean NULL in every column.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub null: Vec<String>,
    /// This and the next two name columns as the file does.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub types: IndexMap<String, ColumnType>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub rename: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
}

impl Options {
    /// These choices, and those of `fallback` where these are silent. Lists are joined.
    pub fn or(self, fallback: Options) -> Options {
        Options {
            input_format: self.input_format.or(fallback.input_format),
            delimiter: self.delimiter.or(fallback.delimiter),
            encoding: self.encoding.or(fallback.encoding),
            sheet: self.sheet.or(fallback.sheet),
            skip_lines: self.skip_lines.or(fallback.skip_lines),
            no_header: self.no_header || fallback.no_header,
            pad_short_rows: self.pad_short_rows || fallback.pad_short_rows,
            date_order: self.date_order.or(fallback.date_order),
            decimal: self.decimal.or(fallback.decimal),
            null: join(self.null, fallback.null),
            types: overlay(self.types, fallback.types),
            rename: overlay(self.rename, fallback.rename),
            exclude: join(self.exclude, fallback.exclude),
        }
    }
}

fn join(own: Vec<String>, mut fallback: Vec<String>) -> Vec<String> {
    fallback.retain(|item| !own.contains(item));
    fallback.extend(own);
    fallback
}

fn overlay<T>(own: IndexMap<String, T>, mut fallback: IndexMap<String, T>) -> IndexMap<String, T> {
    fallback.retain(|name, _| !own.keys().any(|other| other.eq_ignore_ascii_case(name)));
    fallback.extend(own);
    fallback
}
