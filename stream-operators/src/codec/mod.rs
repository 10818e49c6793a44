//! The binary form of records between processes and of state in checkpoints.
//!
//! It describes itself, because `flatten`, `tag` and `skip_serializing_if` need that. It is our own because CBOR and
//! MessagePack read `Some(None)` back as `None`. Checkpoints hold it, so the tags below never change.

mod annotated;
mod decode;
mod encode;
mod json;
mod raw;
mod read_back;
mod two_forms;

pub use annotated::Annotated;
pub use decode::{Decoder, from_bytes};
pub use encode::{Encoder, to_bytes};
pub use json::JsonText;
pub use raw::{elements, pair};
pub(crate) use read_back::{StateWriter, state_to_bytes};
pub use two_forms::TwoForms;

/// A value could not be written or read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CodecError(Box<str>);

impl serde::ser::Error for CodecError {
    #[cold]
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self(message.to_string().into())
    }
}

impl serde::de::Error for CodecError {
    #[cold]
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self(message.to_string().into())
    }
}

/// The first byte of a value. A byte below `U32` is that number itself. Numbers are little-endian.
mod tag {
    pub const U32: u8 = 0x80;
    pub const U64: u8 = 0x81;
    pub const U128: u8 = 0x82;
    pub const I64: u8 = 0x83;
    pub const I128: u8 = 0x84;
    pub const F32: u8 = 0x85;
    pub const F64: u8 = 0x86;
    pub const FALSE: u8 = 0x87;
    pub const TRUE: u8 = 0x88;
    pub const UNIT: u8 = 0x89;
    pub const NONE: u8 = 0x8a;
    /// Followed by the value.
    pub const SOME: u8 = 0x8b;
    /// Followed by the length as a number, then the UTF-8.
    pub const STRING: u8 = 0x8c;
    /// Followed by the length as a number, then the bytes.
    pub const BYTES: u8 = 0x8d;
    /// Followed by values up to `END`.
    pub const LIST: u8 = 0x8e;
    /// Followed by keys and values up to `END`. A struct maps its field names; a variant with data maps its name.
    pub const MAP: u8 = 0x8f;
    pub const END: u8 = 0x90;
    /// Followed by a list of a value and its annotation.
    pub const ANNOTATED: u8 = 0x91;
    /// Followed by a name, as a string is. It gets the next number. Only packets have this tag and the next.
    pub const NEW_NAME: u8 = 0x92;
    /// Followed by a byte with the number of a name.
    pub const KNOWN_NAME: u8 = 0x93;
}

/// Bytes that serde treats as one string of bytes and not as a list of numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Bytes(#[serde(with = "serde_bytes")] pub Vec<u8>);
