//! JSON arrays and objects as Arrow lists and structs, where all of a column's agree in shape.

use std::mem;

use arrow::datatypes::{DataType, Field, Fields};
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{DecimalMark, number::Number};

const MAX_DEPTH: usize = 16;
/// Objects with more keys than this are maps rather than records.
const MAX_FIELDS: usize = 256;
const NON_FINITE: [&str; 5] = ["NaN", "inf", "-inf", "Infinity", "-Infinity"];

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Shape {
    #[default]
    Null,
    Bool,
    /// An integer that a float also holds.
    SmallInteger,
    LargeInteger,
    Float,
    /// A string such as `"NaN"`: text among text, and otherwise a float.
    NonFinite,
    Text,
    List(Box<Shape>),
    Struct(IndexMap<String, Shape>),
    /// No Arrow type holds these values exactly.
    Mixed,
}

impl Shape {
    pub fn of(json: &str) -> Self {
        Self::at_depth(json, 0).unwrap_or(Self::Mixed)
    }

    fn at_depth(json: &str, depth: usize) -> Option<Self> {
        let inner = |value: &RawValue| Self::at_depth(value.get(), depth + 1);
        Some(match json.bytes().next().filter(|_| depth < MAX_DEPTH)? {
            b'n' => Self::Null,
            b't' | b'f' => Self::Bool,
            b'"' if NON_FINITE.contains(&json.trim_matches('"')) => Self::NonFinite,
            b'"' => Self::Text,
            b'[' => {
                let mut item = Self::Null;
                for value in serde_json::from_str::<Vec<&RawValue>>(json).ok()? {
                    item.merge(inner(value)?);
                }
                Self::List(Box::new(item))
            }
            b'{' => {
                let members: IndexMap<String, &RawValue> = serde_json::from_str(json).ok()?;
                let fields = members.into_iter().map(|(name, value)| Some((name, inner(value)?)));
                Self::Struct(fields.collect::<Option<_>>()?)
            }
            _ => match json.parse::<i64>() {
                Ok(integer) if integer.unsigned_abs() <= 1 << 53 => Self::SmallInteger,
                Ok(_) => Self::LargeInteger,
                Err(_)
                    if Number::read(json, DecimalMark::Point)?.fits_float(&mut String::new()) =>
                {
                    Self::Float
                }
                Err(_) => Self::Mixed,
            },
        })
    }

    pub fn merge(&mut self, other: Self) {
        *self = match (mem::take(self), other) {
            (Self::Null, shape) | (shape, Self::Null) => shape,
            (Self::SmallInteger, wide @ (Self::LargeInteger | Self::Float))
            | (wide @ (Self::LargeInteger | Self::Float), Self::SmallInteger) => wide,
            (Self::NonFinite, Self::SmallInteger | Self::Float)
            | (Self::SmallInteger | Self::Float, Self::NonFinite) => Self::Float,
            (Self::NonFinite, Self::Text) | (Self::Text, Self::NonFinite) => Self::Text,
            (Self::List(mut item), Self::List(other)) => {
                item.merge(*other);
                Self::List(item)
            }
            (Self::Struct(mut fields), Self::Struct(others)) => {
                for (name, shape) in others {
                    fields.entry(name).or_default().merge(shape);
                }
                if fields.len() > MAX_FIELDS { Self::Mixed } else { Self::Struct(fields) }
            }
            (one, other) if one == other => one,
            _ => Self::Mixed,
        };
    }

    pub fn data_type(&self) -> Option<DataType> {
        Some(match self {
            Self::Bool => DataType::Boolean,
            Self::SmallInteger | Self::LargeInteger => DataType::Int64,
            Self::Float | Self::NonFinite => DataType::Float64,
            Self::Null | Self::Text => DataType::Utf8,
            Self::List(item) => DataType::new_list(item.data_type()?, true),
            Self::Struct(fields) if (1..=MAX_FIELDS).contains(&fields.len()) => {
                let field = |(name, shape): (&String, &Shape)| {
                    Some(Field::new(name.as_str(), shape.data_type()?, true))
                };
                DataType::Struct(fields.iter().map(field).collect::<Option<Fields>>()?)
            }
            Self::Struct(_) | Self::Mixed => return None,
        })
    }

    /// Whether a fraction would land in an integer, which Arrow's decoder cuts off.
    pub fn is_cut_by(&self, to: &DataType) -> bool {
        match (self, to) {
            (Self::Float | Self::Mixed, _) => to.is_integer(),
            (Self::List(item), DataType::List(to) | DataType::FixedSizeList(to, _)) => {
                item.is_cut_by(to.data_type())
            }
            (Self::Struct(fields), DataType::Struct(to)) => to.iter().any(|to| {
                fields.get(to.name()).is_some_and(|shape| shape.is_cut_by(to.data_type()))
            }),
            _ => false,
        }
    }
}
