//! What a client has reported in the background. A failed call says little more than "timed out"; the cause is here.

use std::sync::Mutex;

use rdkafka::ClientContext;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};

use crate::lock;

#[derive(Default)]
pub(super) struct Reports {
    last_error: Mutex<Option<(Option<Code>, String)>>,
    undelivered: Mutex<Option<KafkaError>>,
    end_reached: Mutex<Option<i64>>,
}

impl Reports {
    /// `error`, with the cause that was last reported.
    pub fn explain(&self, error: &KafkaError) -> String {
        let summary = match (error, error.rdkafka_error_code()) {
            (KafkaError::Transaction(error), _) => error.to_string(),
            (_, Some(code)) => code.to_string(),
            (_, None) => error.to_string(),
        };
        match &*lock(&self.last_error) {
            Some((_, cause)) => format!("{summary}; the last report was: {cause}"),
            None => summary,
        }
    }

    /// Why the brokers have turned the client away, if they have.
    pub fn refusal(&self) -> Option<Code> {
        let code = lock(&self.last_error).as_ref().and_then(|(code, _)| *code);
        code.filter(|code| matches!(code, Code::Authentication | Code::GroupAuthorizationFailed))
    }

    /// Called after a success, so that trouble which has passed is not blamed for the next failure.
    pub fn clear(&self) {
        *lock(&self.last_error) = None;
    }

    /// Why a message was not delivered, if any was not.
    pub fn undelivered(&self) -> Option<KafkaError> {
        lock(&self.undelivered).clone()
    }

    /// Called once the transaction with the undelivered messages is aborted.
    pub fn forget_undelivered(&self) {
        *lock(&self.undelivered) = None;
    }

    /// The offset of the `PartitionEOF` that a poll has just given. rdkafka passes it on only in the report's text.
    pub fn take_end_reached(&self) -> Option<i64> {
        lock(&self.end_reached).take()
    }
}

impl ClientContext for Reports {
    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(Code::PartitionEOF) => {
                let offset = reason.split_once("at offset ").and_then(|(_, rest)| rest.split(' ').next());
                *lock(&self.end_reached) = offset.and_then(|offset| offset.parse().ok());
            }
            // It would hide the report that gives a cause.
            Some(Code::AllBrokersDown) => {}
            code => *lock(&self.last_error) = Some((code, reason.to_owned())),
        }
    }
}

impl ConsumerContext for Reports {}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let Err((error, _)) = result else { return };
        // One failure brings others about, which can be reported before it.
        let weight = |error: &KafkaError| match error.rdkafka_error_code() {
            Some(Code::PurgeQueue | Code::PurgeInflight) => 0,
            Some(Code::OutOfOrderSequenceNumber) => 1,
            Some(Code::InvalidDifferentRecord) => 2,
            _ => 3,
        };
        let mut undelivered = lock(&self.undelivered);
        if undelivered.as_ref().is_none_or(|known| weight(known) < weight(error)) {
            *undelivered = Some(error.clone());
        }
    }
}
