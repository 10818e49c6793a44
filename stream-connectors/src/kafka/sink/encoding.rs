//! How a record becomes a message.

use std::sync::Arc;

use stream_operators::codec::Bytes;

use super::message::Outgoing;

pub(super) type Value<T> = Arc<dyn Fn(&T, &mut Option<Bytes>) -> Result<(), String> + Send + Sync>;
/// Adds a key, a timestamp or headers to a message.
type Detail<T> = Arc<dyn Fn(&T, &mut Outgoing) + Send + Sync>;

pub(super) struct Encoding<T> {
    pub value: Value<T>,
    pub details: Vec<Detail<T>>,
}

impl<T> Encoding<T> {
    /// `message` may still hold the record before, whose memory is used again.
    pub fn fill(&self, message: &mut Outgoing, record: &T) -> Result<(), String> {
        message.headers.clear();
        self.details.iter().for_each(|detail| detail(record, message));
        (self.value)(record, &mut message.value)
    }
}

impl<T> Clone for Encoding<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), details: self.details.clone() }
    }
}
