//! The column type of each Rust type.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::extension::Json;
use arrow_schema::{DataType, Field, Fields, TimeUnit};
use serde::{Deserialize, Serialize};

use crate::shape::{self, Shape};

/// The most digits of a decimal that other programs read.
pub(super) const WIDE_DIGITS: u8 = 38;

/// Drafts in checkpoints hold it, so its variants keep their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Kind {
    Bool,
    Integer {
        bits: u8,
        is_signed: bool,
    },
    Float {
        bits: u8,
    },
    Text,
    /// A variant's name, or JSON if it has data.
    Enum,
    Json,
    Bytes,
    Time,
    List(Box<Kind>),
    Map(Box<Kind>, Box<Kind>),
    Struct(Vec<Column>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Column {
    pub name: String,
    #[serde(skip)]
    pub aliases: Vec<String>,
    /// `None` if the name of the file's folder has the value.
    pub kind: Option<Kind>,
}

impl Kind {
    pub fn of_record(shape: Shape, in_path: &[String]) -> Result<Self, String> {
        if matches!(shape, Shape::Any | Shape::Map(..)) {
            return Err("a Parquet file has fixed columns, which a map, a JSON value, a tagged enum or a struct with \
                        `#[serde(flatten)]` does not show; map the records to a plain struct first"
                .to_owned());
        }
        let mut kind = Self::of(&shape)?;
        // Spark and pyarrow refuse a column that is both in the files and in their paths.
        if let Self::Struct(columns) = &mut kind
            && columns.len() > in_path.len()
        {
            let is_in_path = |column: &&mut Column| column.aliases.iter().any(|name| in_path.contains(name));
            columns.iter_mut().filter(is_in_path).for_each(|column| column.kind = None);
        }
        Ok(kind)
    }

    fn of(shape: &Shape) -> Result<Self, String> {
        Ok(match *shape {
            Shape::Bool => Self::Bool,
            Shape::Integer { bits, is_signed } => Self::Integer { bits, is_signed },
            Shape::Float { bits } => Self::Float { bits },
            Shape::Text | Shape::Unit => Self::Text,
            Shape::Bytes => Self::Bytes,
            Shape::Time => Self::Time,
            Shape::Enum(_) => Self::Enum,
            Shape::Optional(ref inner) => Self::of(inner)?,
            Shape::List(ref item) => Self::List(Self::of(item)?.into()),
            Shape::Map(ref key, ref value) => Self::Map(Self::of(key)?.into(), Self::of(value)?.into()),
            Shape::Tuple(ref members) if !members.is_empty() => {
                let field = |(index, shape): (_, &Shape)| shape::Field {
                    names: vec![format!("field_{index}")],
                    shape: shape.clone(),
                };
                Self::of_struct(&Vec::from_iter(members.iter().enumerate().map(field)))?
            }
            Shape::Struct(ref fields) if !fields.is_empty() => Self::of_struct(fields)?,
            Shape::Any | Shape::Tuple(_) | Shape::Struct(_) => Self::Json,
        })
    }

    fn of_struct(fields: &[shape::Field]) -> Result<Self, String> {
        let mut seen = HashSet::new();
        let column = |field: &shape::Field| {
            let name = field.names[0].clone();
            if !seen.insert(name.clone()) {
                return Err(format!("a Parquet file would have two columns called {name:?}; rename one field"));
            }
            Ok(Column { name, aliases: field.names.clone(), kind: Some(Self::of(&field.shape)?) })
        };
        fields.iter().map(column).collect::<Result<_, _>>().map(Self::Struct)
    }

    pub fn field(&self, name: &str) -> Field {
        let data_type = match *self {
            Self::Bool => DataType::Boolean,
            Self::Integer { bits, is_signed } => match (bits, is_signed) {
                (8, true) => DataType::Int8,
                (16, true) => DataType::Int16,
                (32, true) => DataType::Int32,
                (64, true) => DataType::Int64,
                (8, false) => DataType::UInt8,
                (16, false) => DataType::UInt16,
                (32, false) => DataType::UInt32,
                (64, false) => DataType::UInt64,
                _ => DataType::Decimal128(WIDE_DIGITS, 0),
            },
            Self::Float { bits: 32 } => DataType::Float32,
            Self::Float { .. } => DataType::Float64,
            Self::Text | Self::Enum => DataType::Utf8,
            Self::Json => return Field::new(name, DataType::Utf8, true).with_extension_type(Json::default()),
            Self::Bytes => DataType::Binary,
            Self::Time => DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into())),
            Self::List(ref item) => DataType::List(Arc::new(item.field("element"))),
            Self::Map(ref key, ref value) => {
                let pair = Fields::from(vec![key.field("key").with_nullable(false), value.field("value")]);
                DataType::Map(Arc::new(Field::new("key_value", DataType::Struct(pair), false)), false)
            }
            Self::Struct(ref columns) => {
                DataType::Struct(columns.iter().filter_map(|it| Some(it.kind.as_ref()?.field(&it.name))).collect())
            }
        };
        Field::new(name, data_type, true)
    }
}
