//! Reads one partition.

use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};
use stream_operators::{BoxError, Millis, ReadStatus, Record, Rejected, SourceOutput, SplitReader};

use super::consumer::{SharedConsumer, is_passing};
use super::message::Decode;
use super::position::KafkaPosition;
use super::witness::Witness;
use crate::kafka::reports::Reports;
use crate::opaque_debug::opaque_debug;

/// How much of a bad message a reject shows.
const SHOWN_BYTES: usize = 1024;
/// librdkafka fetches again half a second after an error, so a pause this long means that the trouble has passed.
const CALM: Duration = Duration::from_secs(5);

/// The reader of a [`KafkaSource`](super::KafkaSource).
pub struct KafkaReader<R> {
    /// `None` once the partition has ended. Before `consumer`, so that it is dropped first.
    queue: Option<PartitionQueue<Reports>>,
    consumer: Arc<SharedConsumer>,
    position: KafkaPosition,
    decode: Decode<R>,
    has_group: bool,
    /// Since when the partition has had nothing more.
    dry_since: Option<Instant>,
    /// From the first to the last of the fetches that have failed in a row.
    trouble: Option<Range<Instant>>,
}

opaque_debug!(KafkaReader<R>);

/// Why a reader has stopped taking messages from its queue.
enum Pause {
    Full,
    Empty,
    Ended,
    Event(KafkaError),
}

impl<R: Record> KafkaReader<R> {
    pub(super) fn open(
        consumer: Arc<SharedConsumer>,
        position: KafkaPosition,
        decode: Decode<R>,
        has_group: bool,
        waker: Waker,
    ) -> Result<Self, BoxError> {
        let start = Offset::Offset(position.offset());
        let queue = (!position.has_ended()).then(|| consumer.assign(&position.partition, start, waker)).transpose()?;
        Ok(Self { queue, consumer, position, decode, has_group, dry_since: None, trouble: None })
    }

    fn take_messages(&mut self, out: &mut SourceOutput<R>) -> Result<Pause, BoxError> {
        let (Some(queue), position) = (&self.queue, &mut self.position) else { return Ok(Pause::Ended) };
        let mut last = None;
        let pause = loop {
            if position.has_ended() {
                break Pause::Ended;
            }
            if out.room() == 0 {
                break Pause::Full;
            }
            match queue.poll(Duration::ZERO) {
                None => break Pause::Empty,
                Some(Err(error)) => break Pause::Event(error),
                Some(Ok(message)) if position.end.is_some_and(|end| message.offset() >= end) => {
                    position.next = position.end;
                }
                Some(Ok(message)) => {
                    match (self.decode)(&message) {
                        Ok(record) => out.emit(record),
                        Err(reason) => out.reject(rejected(position, &message, reason))?,
                    }
                    position.next = Some(message.offset() + 1);
                    last = Some(message);
                }
            }
        };
        if let Some(last) = last {
            (position.witness, self.dry_since, self.trouble) = (Some(Witness::of(&last)), None, None);
        }
        Ok(pause)
    }

    /// A replica that lags can end too early for a while, but a log that was cut off stays so.
    fn check_end_is_coming(&self) -> Result<(), BoxError> {
        let (Some(end), Some(since)) = (self.position.end, self.dry_since) else { return Ok(()) };
        if since.elapsed() < self.consumer.patience() {
            return Ok(());
        }
        Err(self.consumer.error(&format!(
            "{} ends at offset {}, but the job is to read it up to {end}: the topic was made again, or a new leader \
             has cut off the end of its log",
            self.position.partition,
            self.position.offset()
        )))
    }

    fn fail_unless_passing(&mut self, error: &KafkaError) -> Result<(), BoxError> {
        let now = Instant::now();
        let began = self.trouble.take().filter(|trouble| now - trouble.end < CALM).map_or(now, |trouble| trouble.start);
        self.trouble = Some(began..now);
        let patience = self.consumer.patience();
        if is_passing(error) && now - began < patience {
            return Ok(());
        }
        let (partition, at) = (&self.position.partition, self.position.offset());
        let reason = self.consumer.reports().explain(error);
        Err(self.consumer.error(&match error.rdkafka_error_code() {
            Some(Code::AutoOffsetReset) => format!(
                "{partition} no longer has offset {at}: messages were deleted before they were read, the topic was \
                 made again, or a new leader has cut off the end of its log; to go on with what it has, set the \
                 property `auto.offset.reset` to `earliest` ({reason})"
            ),
            Some(Code::BadMessage) => format!("{partition} has a damaged message at or after offset {at}: {reason}"),
            Some(Code::TopicAuthorizationFailed) => {
                format!("cannot read {partition}: access is refused; the job needs the right Read on the topic")
            }
            _ if is_passing(error) => {
                format!("cannot read {partition} at offset {at} within {}: {reason}", Millis::from(patience))
            }
            _ => format!("cannot read {partition} at offset {at}: {reason}"),
        }))
    }
}

impl<R> KafkaReader<R> {
    fn stop_fetching(&mut self) {
        if self.queue.take().is_some() {
            self.consumer.unassign(&self.position.partition);
        }
    }
}

fn rejected(position: &KafkaPosition, message: &BorrowedMessage<'_>, reason: String) -> Rejected {
    let value = message.payload().unwrap_or_default();
    let text = String::from_utf8_lossy(&value[..value.len().min(SHOWN_BYTES)]);
    Rejected::new(format!("{} offset {}", position.partition, message.offset()), text, reason)
}

impl<R: Record> SplitReader for KafkaReader<R> {
    type Record = R;
    type Position = KafkaPosition;

    fn poll(&mut self, out: &mut SourceOutput<R>) -> Result<ReadStatus, BoxError> {
        self.consumer.note_poll();
        loop {
            match self.take_messages(out)? {
                Pause::Full => return Ok(ReadStatus::More),
                Pause::Empty => {
                    self.consumer.check()?;
                    return self.check_end_is_coming().map(|()| ReadStatus::Pending);
                }
                Pause::Ended => {
                    self.stop_fetching();
                    return Ok(ReadStatus::Ended);
                }
                Pause::Event(KafkaError::PartitionEOF(_)) => {
                    self.consumer.reports().take_end_reached().into_iter().for_each(|end| self.position.pass_to(end));
                    self.dry_since = Some(Instant::now());
                }
                Pause::Event(error) => self.fail_unless_passing(&error)?,
            }
        }
    }

    /// It lies after the transactions' marks that were read, or their removal would look like lost messages.
    fn position(&self) -> KafkaPosition {
        let mut position = self.position.clone();
        self.consumer.passed(&position.partition).into_iter().for_each(|passed| position.pass_to(passed));
        position
    }

    fn is_caught_up(&self) -> bool {
        self.dry_since.is_some() && self.position.end.is_none()
    }

    fn lag(&self) -> Option<u64> {
        let end = self.position.end.or_else(|| self.consumer.probed_end(&self.position.partition))?;
        Some(self.position.distance_to(end))
    }

    fn awaits_commit(&self) -> bool {
        self.has_group
    }

    fn committed(&mut self, position: KafkaPosition) -> Result<(), BoxError> {
        if let Some(offset) = position.next.filter(|_| self.has_group) {
            self.consumer.mirror(position.partition, offset);
        }
        Ok(())
    }
}

impl<R> Drop for KafkaReader<R> {
    fn drop(&mut self) {
        self.stop_fetching();
    }
}
