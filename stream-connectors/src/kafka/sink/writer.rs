//! What one subtask does with its records.

use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stream_operators::{BoxError, Promise, Rejected, SinkWriter};

use super::encoding::Encoding;
use super::exactly_once::{MARKER_RENEWAL, ParcelWriter};
use super::holder::{Holder, HolderGroup, Label};
use super::limits::Limits;
use super::message::Outgoing;
use super::producer::TopicProducer;
use super::transactions::KafkaTransactions;
use crate::opaque_debug::opaque_debug;

/// A writer asks for a checkpoint once it holds this part of `max_pending_bytes`, and holds its input back at the next.
const WANTED_PART: usize = 64;
const FULL_PART: usize = 16;

/// The writer of a [`KafkaSink`](crate::KafkaSink).
pub struct KafkaWriter<T> {
    pub(super) topic: String,
    pub(super) encoding: Encoding<T>,
    pub(super) limits: Limits,
    pub(super) max_pending_bytes: usize,
    /// `None` if a bad record fails the job.
    pub(super) rejects: Option<Vec<Rejected>>,
    pub(super) delivery: Delivery,
    pub(super) holding: Option<Holding>,
}

opaque_debug!(KafkaWriter<T>);

/// Subtask 0 keeps hold of the `exactly_once` id for all, and names the job in every checkpoint.
pub(super) struct Holding {
    pub group: Arc<HolderGroup>,
    pub holder: Holder,
    pub renew_at: Instant,
}

pub(super) enum Delivery {
    AtLeastOnce(Box<TopicProducer>),
    ExactlyOnce(Box<ParcelWriter<KafkaTransactions>>),
}

impl<T> KafkaWriter<T> {
    fn reject(&mut self, message: &Outgoing, reason: String) -> Result<(), BoxError> {
        let Some(rejects) = &mut self.rejects else {
            let topic = &self.topic;
            return Err(format!(
                "cannot write a record to the Kafka topic {topic:?}: {reason}; to set such records aside, add \
                 `.rejects_to(..)` to the sink"
            )
            .into());
        };
        rejects.push(message.rejected(&self.topic, reason));
        Ok(())
    }

    fn pending_bytes(&self) -> usize {
        match &self.delivery {
            Delivery::AtLeastOnce(_) => 0,
            Delivery::ExactlyOnce(writer) => writer.pending_bytes(),
        }
    }

    fn check_room(&self) -> Result<(), BoxError> {
        let (limit, topic) = (self.max_pending_bytes, &self.topic);
        if self.pending_bytes() <= limit {
            return Ok(());
        }
        Err(format!(
            "more than {limit} bytes for the Kafka topic {topic:?} are waiting for a checkpoint; run with \
             `--checkpoint-dir`, or raise the sink's `.max_pending_bytes(..)`"
        )
        .into())
    }
}

impl<T: 'static> SinkWriter<T> for KafkaWriter<T> {
    fn write(&mut self, records: Vec<T>) -> Result<(), BoxError> {
        let mut message = Outgoing::default();
        for record in records {
            if let Err(reason) = self.encoding.fill(&mut message, &record).and_then(|()| self.limits.check(&message)) {
                self.reject(&message, reason)?;
                continue;
            }
            match &mut self.delivery {
                Delivery::AtLeastOnce(producer) => producer.send(&message)?,
                Delivery::ExactlyOnce(writer) => writer.write(&message),
            }
            self.check_room()?;
        }
        Ok(())
    }

    fn wants_checkpoint(&self) -> bool {
        self.pending_bytes() > self.max_pending_bytes / WANTED_PART
    }

    fn is_full(&self) -> bool {
        self.pending_bytes() > self.max_pending_bytes / FULL_PART
    }

    fn take_rejects(&mut self) -> Vec<Rejected> {
        let mut rejects = self.rejects.as_mut().map(take).unwrap_or_default();
        if let Delivery::ExactlyOnce(writer) = &mut self.delivery {
            rejects.extend(writer.take_rejects());
        }
        rejects
    }

    /// librdkafka sends by itself, so this only looks for failures. To wait here would cost a round trip each time.
    fn flush(&mut self) -> Result<(), BoxError> {
        match &mut self.delivery {
            Delivery::AtLeastOnce(producer) => producer.check_deliveries(Duration::ZERO),
            Delivery::ExactlyOnce(_) => Ok(()),
        }
    }

    fn is_flushing(&self) -> bool {
        matches!(&self.delivery, Delivery::AtLeastOnce(producer) if !producer.is_idle())
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        match &mut self.delivery {
            Delivery::AtLeastOnce(producer) => producer.flush().map(|()| None),
            Delivery::ExactlyOnce(writer) => {
                let Some(Holding { group, holder, renew_at }) = &mut self.holding else { return writer.prepare() };
                if Instant::now() >= *renew_at {
                    group.renew(*holder)?;
                    *renew_at = Instant::now() + MARKER_RENEWAL;
                }
                writer.prepare()?.map_or_else(|| Label::without_parcel(holder.job), Ok).map(Some)
            }
        }
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        match &mut self.delivery {
            Delivery::AtLeastOnce(_) => Ok(()),
            Delivery::ExactlyOnce(_) if promise.read::<Label>()?.owner.is_none() => Ok(()),
            Delivery::ExactlyOnce(writer) => writer.commit(promise),
        }
    }
}
