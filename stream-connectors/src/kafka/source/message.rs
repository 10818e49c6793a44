//! From Kafka's messages to a job's records.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Headers};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::json::{DEFAULT_MAX_DEPTH, read_value};

/// A message from Kafka, with all that came with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KafkaMessage<V = Option<Vec<u8>>> {
    /// The topic that it was read from.
    pub topic: String,
    /// The partition that it was read from.
    pub partition: i32,
    /// Its place in the partition.
    pub offset: i64,
    /// Milliseconds since the epoch, or -1 if it has no timestamp.
    pub timestamp: i64,
    /// Its key, if it has one.
    pub key: Option<Vec<u8>>,
    /// Its headers, in order. A name may come more than once.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    /// Its value. As bytes, that of a tombstone is `None`.
    pub value: V,
}

/// Makes a record, or says why the message is none.
pub(super) type Decode<R> = fn(&BorrowedMessage<'_>) -> Result<R, String>;

pub(super) fn bytes_message(message: &BorrowedMessage<'_>) -> Result<KafkaMessage, String> {
    with_value(message, message.payload().map(<[u8]>::to_vec))
}

pub(super) fn json_message<T: DeserializeOwned>(message: &BorrowedMessage<'_>) -> Result<KafkaMessage<T>, String> {
    with_value(message, json_value(message)?)
}

pub(super) fn json_value<T: DeserializeOwned>(message: &BorrowedMessage<'_>) -> Result<T, String> {
    let Some(payload) = message.payload() else {
        return serde_json::from_str("null")
            .map_err(|_| "the message is a tombstone, with no value; read `Option<_>` to get it as `None`".to_owned());
    };
    let json = std::str::from_utf8(payload).map_err(|error| format!("the value is not UTF-8: {error}"));
    let read = |json: &str| {
        read_value(json.strip_prefix('\u{feff}').unwrap_or(json), DEFAULT_MAX_DEPTH).map_err(|error| error.to_string())
    };
    json.and_then(read).map_err(|error| {
        let help = if payload.first() == Some(&0) { " (it starts as a schema registry's messages do)" } else { "" };
        format!("{error}{help}")
    })
}

fn with_value<V>(message: &BorrowedMessage<'_>, value: V) -> Result<KafkaMessage<V>, String> {
    let headers = message.headers().into_iter().flat_map(Headers::iter);
    let headers = headers.map(|header| (header.key.to_owned(), header.value.map(<[u8]>::to_vec)));
    // rdkafka panics on such a name, and offers no way to look first.
    let headers = catch_unwind(AssertUnwindSafe(|| headers.collect())).map_err(|_| "a header's name is not UTF-8")?;
    Ok(KafkaMessage {
        topic: message.topic().to_owned(),
        partition: message.partition(),
        offset: message.offset(),
        timestamp: message.timestamp().to_millis().unwrap_or(-1),
        key: message.key().map(<[u8]>::to_vec),
        headers,
        value,
    })
}
