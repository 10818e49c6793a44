//! The types of columns.

use serde::{Deserialize, Serialize};
use stream_operators::BoxError;

use crate::client::Connection;

/// A column's type, as far as the form of its values goes. A domain is its base type, and an enum is text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Text,
    Uuid,
    Json,
    Jsonb,
    Timestamp,
    TimestampTz,
    Date,
    Bytea,
    /// With the OID of the items' type.
    Array(u32, Box<Kind>),
    /// Any other, which travels in the server's own spelling.
    Other,
}

impl Kind {
    pub fn of(oid: u32, connection: &mut Connection) -> Result<Self, BoxError> {
        Ok(match oid {
            16 => Self::Bool,
            17 => Self::Bytea,
            20 => Self::Int8,
            21 => Self::Int2,
            23 => Self::Int4,
            25 | 1042 | 1043 => Self::Text,
            114 => Self::Json,
            700 => Self::Float4,
            701 => Self::Float8,
            1082 => Self::Date,
            1114 => Self::Timestamp,
            1184 => Self::TimestampTz,
            1700 => Self::Numeric,
            2950 => Self::Uuid,
            3802 => Self::Jsonb,
            _ => return Self::look_up(oid, connection),
        })
    }

    fn look_up(oid: u32, connection: &mut Connection) -> Result<Self, BoxError> {
        const TYPE: &str = "SELECT typtype, typbasetype, typelem, typinput = 'array_in'::regproc AND typdelim = ',' \
                            FROM pg_type WHERE oid = $1";
        let Some(row) = connection.query(TYPE, &[&oid.to_string()])?.pop() else { return Ok(Self::Other) };
        match row.text(0) {
            "d" => Self::of(row.parse(1)?, connection),
            "e" => Ok(Self::Text),
            _ if row.is(3) => Ok(Self::Array(row.parse(2)?, Self::of(row.parse(2)?, connection)?.into())),
            _ => Ok(Self::Other),
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int2 | Self::Int4 | Self::Int8)
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Self::Timestamp | Self::TimestampTz | Self::Date)
    }

    pub fn is_json(&self) -> bool {
        matches!(self, Self::Json | Self::Jsonb)
    }

    /// Whether the sink knows its binary form.
    pub fn is_binary(&self) -> bool {
        match self {
            Self::Array(_, item) => item.is_binary(),
            kind => *kind != Self::Other,
        }
    }
}
