//! A message on its way out, and the form in which many of them wait in a checkpoint.

use serde::{Deserialize, Serialize};
use stream_operators::codec::Bytes;
use stream_operators::{BoxError, Rejected};

/// The most that Kafka's format adds to a record, and to each of its headers.
const RECORD_OVERHEAD: usize = 36;
const HEADER_OVERHEAD: usize = 10;

/// A message that is ready to be sent. Older checkpoints hold lists of these.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(super) struct Outgoing {
    pub value: Option<Bytes>,
    #[serde(default)]
    pub key: Option<Bytes>,
    #[serde(default)]
    pub timestamp: Option<i64>,
    #[serde(default)]
    pub headers: Vec<(String, Option<Bytes>)>,
}

pub(super) fn slice(bytes: &Option<Bytes>) -> Option<&[u8]> {
    bytes.as_ref().map(|bytes| bytes.0.as_slice())
}

/// Empties a field, and keeps its memory for the next message.
pub(super) fn emptied(field: &mut Option<Bytes>) -> &mut Vec<u8> {
    let bytes = &mut field.get_or_insert_default().0;
    bytes.clear();
    bytes
}

impl Outgoing {
    /// Its size on the wire, at most.
    pub fn size(&self) -> usize {
        let length = |bytes: &Option<Bytes>| slice(bytes).map_or(0, <[u8]>::len);
        let headers = self.headers.iter().map(|(name, value)| HEADER_OVERHEAD + name.len() + length(value));
        RECORD_OVERHEAD + length(&self.key) + length(&self.value) + headers.sum::<usize>()
    }

    /// The whole value goes along, as it may be the only copy.
    pub fn rejected(&self, topic: &str, reason: impl Into<String>) -> Rejected {
        Rejected::new(format!("topic {topic}"), String::from_utf8_lossy(slice(&self.value).unwrap_or_default()), reason)
    }
}

/// Messages in one buffer. Checkpoints hold it, so its layout never changes.
///
/// A message is its value, its key, its timestamp, and then a name and a value for each header, up to an absent name.
/// Each of these fields is its length plus 1, or 0 if it is absent, in LEB128; and then its bytes.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Packed {
    count: i64,
    bytes: Bytes,
}

impl Packed {
    pub fn count(&self) -> i64 {
        self.count
    }

    pub fn size(&self) -> usize {
        self.bytes.0.len()
    }

    pub fn push(&mut self, message: &Outgoing) {
        self.field(slice(&message.value));
        self.field(slice(&message.key));
        self.field(message.timestamp.map(i64::to_le_bytes).as_ref().map(|bytes| bytes.as_slice()));
        for (name, value) in &message.headers {
            self.field(Some(name.as_bytes()));
            self.field(slice(value));
        }
        self.field(None);
        self.count += 1;
    }

    fn field(&mut self, field: Option<&[u8]>) {
        let mut number = field.map_or(0, |bytes| bytes.len() + 1);
        while number >= 0x80 {
            self.bytes.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.0.push(number as u8);
        self.bytes.0.extend_from_slice(field.unwrap_or_default());
    }

    pub fn unpack(&self) -> Unpacker<'_> {
        Unpacker(&self.bytes.0)
    }
}

/// The messages of a [`Packed`] that are not read yet.
#[derive(Clone, Copy)]
pub(super) struct Unpacker<'a>(&'a [u8]);

impl<'a> Unpacker<'a> {
    pub fn read(&mut self, message: &mut Outgoing) -> Result<(), BoxError> {
        for target in [&mut message.value, &mut message.key] {
            match self.field()? {
                Some(bytes) => emptied(target).extend_from_slice(bytes),
                None => *target = None,
            }
        }
        message.timestamp = self.field()?.map(<[u8; 8]>::try_from).transpose()?.map(i64::from_le_bytes);
        message.headers.clear();
        while let Some(name) = self.field()? {
            message.headers.push((str::from_utf8(name)?.to_owned(), self.field()?.map(|value| Bytes(value.to_vec()))));
        }
        Ok(())
    }

    fn field(&mut self) -> Result<Option<&'a [u8]>, BoxError> {
        const CUT_SHORT: &str = "the messages in the checkpoint are cut short";
        let last = self.0.iter().position(|byte| *byte < 0x80).ok_or(CUT_SHORT)?;
        let (digits, rest) = self.0.split_at(last + 1);
        let number = digits.iter().rev().fold(0, |number: usize, digit| number << 7 | usize::from(digit & 0x7f));
        let (field, rest) = rest.split_at_checked(number.saturating_sub(1)).ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok((number > 0).then_some(field))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_packed_layout_stays_what_checkpoints_hold() {
        let (value, headers) = (Some(Bytes(vec![7; 127])), vec![("h".to_owned(), None)]);
        let message = Outgoing { value, key: None, timestamp: Some(258), headers };
        let stored = [&[0x80, 1][..], &[7; 127], &[0], &[9, 2, 1, 0, 0, 0, 0, 0, 0], &[2, b'h', 0], &[0]].concat();
        let (mut packed, mut read) = (Packed::default(), Outgoing::default());
        packed.push(&message);
        assert_eq!(packed.bytes.0, stored);
        Unpacker(&stored).read(&mut read).unwrap();
        assert_eq!(read, message);
    }
}
