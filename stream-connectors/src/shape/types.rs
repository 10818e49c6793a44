//! The shapes that a type can have.

use std::fmt;

/// The type of a value, as its `Deserialize` shows it.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// `bool`.
    Bool,
    /// One of Rust's integers.
    Integer {
        /// From 8 to 128.
        bits: u8,
        /// Whether it can be negative.
        is_signed: bool,
    },
    /// `f32` or `f64`.
    Float {
        /// 32 or 64.
        bits: u8,
    },
    /// `String`, `char`, and whatever is read from text, such as an `IpAddr`.
    Text,
    /// What asks serde for bytes. A `Vec<u8>` is a list.
    Bytes,
    /// A [`Timestamp`](crate::Timestamp). A serializer that is not human-readable gets its milliseconds.
    Time,
    /// `()`.
    Unit,
    /// An enum, with the names of its variants, which may have data.
    Enum(&'static [&'static str]),
    /// An `Option`.
    Optional(Box<Shape>),
    /// A `Vec` or a set.
    List(Box<Shape>),
    /// A map's keys and values.
    Map(Box<Shape>, Box<Shape>),
    /// A tuple or an array.
    Tuple(Vec<Shape>),
    /// A struct.
    Struct(Vec<Field>),
    /// Only a value shows what it is: a JSON `Value`, an enum with a `tag`, a struct with `flatten`, or a type within itself.
    Any,
}

/// A field of a struct.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Its name and its aliases, in no particular order. There is at least one.
    pub names: Vec<String>,
    /// Its type.
    pub shape: Shape,
}

impl Field {
    pub(super) fn new(name: impl Into<String>, shape: Shape) -> Self {
        Self { names: vec![name.into()], shape }
    }

    /// Whether this is its name or an alias.
    pub fn is_called(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }
}

impl Shape {
    /// The shape inside any number of `Option`s.
    pub fn present(&self) -> &Self {
        match self {
            Self::Optional(inner) => inner.present(),
            _ => self,
        }
    }
}

/// Close to how Rust writes the type.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Integer { bits, is_signed } => write!(f, "{}{bits}", if *is_signed { 'i' } else { 'u' }),
            Self::Float { bits } => write!(f, "f{bits}"),
            Self::Text => f.write_str("String"),
            Self::Bytes => f.write_str("bytes"),
            Self::Time => f.write_str("Timestamp"),
            Self::Unit => f.write_str("()"),
            Self::Enum(_) => f.write_str("enum"),
            Self::Optional(inner) => write!(f, "Option<{inner}>"),
            Self::List(item) => write!(f, "Vec<{item}>"),
            Self::Map(key, value) => write!(f, "Map<{key}, {value}>"),
            Self::Tuple(members) => {
                write!(f, "({})", members.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Struct(_) => f.write_str("struct"),
            Self::Any => f.write_str("any value"),
        }
    }
}
