//! How column types are spelled: `int64`, `decimal(38,2)`, `timestamp[us, UTC]`.

use std::{fmt, str::FromStr};

use arrow::{
    array::timezone::Tz,
    datatypes::{
        DataType, Decimal128Type, Decimal256Type, TimeUnit, validate_decimal_precision_and_scale,
    },
};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{Error, Result, error, hint};

/// An Arrow type with Tabledock's spelling. It also reads pyarrow's names and common SQL ones.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct ColumnType(pub DataType);

/// The first name of each is the one that is written.
const PLAIN: &[(&[&str], DataType)] = &[
    (&["null"], DataType::Null),
    (&["bool", "boolean"], DataType::Boolean),
    (&["int8"], DataType::Int8),
    (&["int16"], DataType::Int16),
    (&["int32"], DataType::Int32),
    (&["int64", "int", "integer", "bigint"], DataType::Int64),
    (&["uint8"], DataType::UInt8),
    (&["uint16"], DataType::UInt16),
    (&["uint32"], DataType::UInt32),
    (&["uint64"], DataType::UInt64),
    (&["float16", "halffloat"], DataType::Float16),
    (&["float32"], DataType::Float32),
    (&["float64", "float", "double", "real"], DataType::Float64),
    (&["string", "text", "utf8", "varchar", "large_string", "string_view"], DataType::Utf8),
    (&["binary", "blob", "large_binary", "binary_view"], DataType::Binary),
    (&["date32", "date", "date32[day]"], DataType::Date32),
    (&["date64", "date64[ms]"], DataType::Date64),
];

const UNITS: [(&str, TimeUnit); 4] = [
    ("s", TimeUnit::Second),
    ("ms", TimeUnit::Millisecond),
    ("us", TimeUnit::Microsecond),
    ("ns", TimeUnit::Nanosecond),
];

/// The spelling of any Arrow type. Nested ones can be written but not read back.
pub fn type_name(data_type: &DataType) -> String {
    let unit = |unit: &TimeUnit| UNITS.iter().find(|(_, u)| u == unit).map_or("", |(name, _)| name);
    match data_type {
        DataType::Timestamp(u, None) => format!("timestamp[{}]", unit(u)),
        DataType::Timestamp(u, Some(zone)) => format!("timestamp[{}, {zone}]", unit(u)),
        DataType::Time32(u) | DataType::Time64(u) => format!("time[{}]", unit(u)),
        DataType::Duration(u) => format!("duration[{}]", unit(u)),
        DataType::Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
        DataType::Decimal256(precision, scale) => format!("decimal256({precision},{scale})"),
        DataType::FixedSizeBinary(bytes) => format!("binary({bytes})"),
        DataType::List(item) => format!("list<{}>", type_name(item.data_type())),
        DataType::FixedSizeList(item, n) => format!("list<{}>[{n}]", type_name(item.data_type())),
        DataType::Map(entries, _) => format!("map<{}>", type_name(entries.data_type())),
        DataType::Struct(fields) => {
            let fields =
                fields.iter().map(|f| format!("{}: {}", f.name(), type_name(f.data_type())));
            format!("struct<{}>", hint::list(fields))
        }
        other => match PLAIN.iter().find(|(_, plain)| plain == other) {
            Some((names, _)) => names[0].to_owned(),
            None => other.to_string().to_lowercase(),
        },
    }
}

fn parse(text: &str) -> Option<DataType> {
    let named = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(text));
    if let Some((_, plain)) = PLAIN.iter().find(|(names, _)| named(names)) {
        return Some(plain.clone());
    }
    let (head, arguments) = match text.split_once(['(', '[']) {
        Some((head, rest)) => (head, rest.strip_suffix([')', ']'])?.split(',').collect()),
        None => (text, Vec::new()),
    };
    let arguments: Vec<&str> = arguments.into_iter().map(str::trim).collect();
    let unit = |name: &str| UNITS.iter().find(|(n, _)| *n == name).map(|(_, unit)| *unit);
    Some(match (head.trim().to_ascii_lowercase().as_str(), arguments.as_slice()) {
        ("timestamp" | "datetime", []) => DataType::Timestamp(TimeUnit::Microsecond, None),
        ("timestamptz", []) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        ("timestamp", [u]) => DataType::Timestamp(unit(u)?, None),
        ("timestamp", [u, zone]) => {
            let zone = zone.strip_prefix("tz=").unwrap_or(zone);
            zone.parse::<Tz>().ok()?;
            DataType::Timestamp(unit(u)?, Some(zone.into()))
        }
        ("time", []) => DataType::Time64(TimeUnit::Microsecond),
        ("time" | "time32" | "time64", [u]) => match unit(u)? {
            coarse @ (TimeUnit::Second | TimeUnit::Millisecond) => DataType::Time32(coarse),
            fine => DataType::Time64(fine),
        },
        ("duration", [u]) => DataType::Duration(unit(u)?),
        ("binary" | "fixed_size_binary", [bytes]) => {
            DataType::FixedSizeBinary(bytes.parse::<u16>().ok().filter(|n| *n > 0)?.into())
        }
        (name @ ("decimal" | "numeric" | "decimal128" | "decimal256"), [precision, scale]) => {
            let (precision, scale) = (precision.parse().ok()?, scale.parse().ok()?);
            if name == "decimal256" || precision > 38 {
                validate_decimal_precision_and_scale::<Decimal256Type>(precision, scale).ok()?;
                DataType::Decimal256(precision, scale)
            } else {
                validate_decimal_precision_and_scale::<Decimal128Type>(precision, scale).ok()?;
                DataType::Decimal128(precision, scale)
            }
        }
        _ => return None,
    })
}

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text.trim()).map(Self).ok_or_else(|| {
            error!(
                Invalid,
                "{text:?} is not a type: use one such as string, bool, int64, float64, \
                 decimal(18,2), date, time, timestamp[us], timestamp[us, UTC] or binary"
            )
        })
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&type_name(&self.0))
    }
}
