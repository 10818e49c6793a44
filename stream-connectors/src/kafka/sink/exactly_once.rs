//! Writes each record once, though librdkafka cannot take up a transaction again after a crash.
//!
//! No transaction is open at a checkpoint. The records themselves go into it, as a numbered parcel. Once the checkpoint
//! is complete, one transaction writes the parcel and sets a marker to its number. So whoever has fenced the earlier
//! producers can tell from the marker whether a parcel went through.

use std::collections::BTreeMap;
use std::mem::take;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use stream_operators::{BoxError, Promise, StateMismatch};

use super::producer::Outgoing;
use super::transactions::Transactions;

/// Brokers forget an offset that is not committed again, by default after 7 days.
pub(super) const MARKER_RENEWAL: Duration = Duration::from_secs(3600);

/// Whose marker it is. It goes with each parcel, so a job that has changed its id or topic still recovers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Owner {
    pub transactional_id: String,
    pub topic: String,
}

#[derive(Serialize, Deserialize)]
struct Parcel {
    owner: Owner,
    number: i64,
    messages: Vec<Outgoing>,
    /// Tells this job from another with the same id.
    #[serde(default)]
    job: u64,
}

impl Owner {
    /// The id that was given to `exactly_once`.
    pub fn sink_id(&self) -> &str {
        self.transactional_id.rsplit_once('-').map_or(&self.transactional_id, |(id, _subtask)| id)
    }
}

fn transact(kafka: &mut impl Transactions, messages: &[Outgoing], marker: i64) -> Result<(), BoxError> {
    kafka.begin()?;
    messages.iter().try_for_each(|message| kafka.send(message))?;
    kafka.send_marker(marker)?;
    kafka.commit()
}

/// In the other order, an earlier producer could commit after the marker was read.
fn take_over(kafka: &mut impl Transactions) -> Result<Option<i64>, BoxError> {
    kafka.fence()?;
    kafka.read_marker()
}

/// Writes those parcels of a checkpoint that did not go through.
pub(super) fn recover<K: Transactions>(
    promises: &[Promise],
    resend_if_unsure: bool,
    connect: impl Fn(&Owner) -> Result<K, BoxError>,
) -> Result<(), BoxError> {
    let mut by_owner = BTreeMap::<Owner, BTreeMap<i64, Vec<Outgoing>>>::new();
    for promise in promises {
        let Parcel { owner, number, messages, .. } = promise.read()?;
        by_owner.entry(owner).or_default().insert(number, messages);
    }
    for (owner, parcels) in by_owner {
        let mut kafka = connect(&owner)?;
        let mut marker = take_over(&mut kafka)?;
        for (number, messages) in parcels {
            match marker {
                Some(marker) if marker >= number => continue,
                Some(marker) if marker + 1 == number => {}
                _ if resend_if_unsure => {}
                _ => return Err(lost_marker(&owner, messages.len())),
            }
            transact(&mut kafka, &messages, number)?;
            marker = Some(number);
        }
    }
    Ok(())
}

fn lost_marker(Owner { transactional_id, topic }: &Owner, count: usize) -> BoxError {
    StateMismatch::new(format!(
        "cannot tell whether {count} records in the checkpoint reached the Kafka topic {topic:?}: the offset of the \
         group {transactional_id:?}, which says so, has expired or was changed; add `.resend_if_unsure()` to the sink \
         to write them, perhaps for the second time"
    ))
    .into()
}

/// The exactly-once writer of one subtask.
pub(super) struct ParcelWriter<K> {
    kafka: K,
    owner: Owner,
    pending: Vec<Outgoing>,
    pending_bytes: usize,
    max_pending_bytes: usize,
    last_parcel: i64,
    marker: i64,
    pub renew_at: Instant,
    pub job: u64,
}

impl<K: Transactions> ParcelWriter<K> {
    pub fn open(mut kafka: K, owner: Owner, max_pending_bytes: usize) -> Result<Self, BoxError> {
        // Numbers go on from those of any earlier run, whose marker would else vouch for this run's parcels.
        let marker = take_over(&mut kafka)?.unwrap_or(0);
        // From here on there is a marker, so a missing one is known to be lost.
        transact(&mut kafka, &[], marker)?;
        let (pending, renew_at) = (Vec::new(), Instant::now() + MARKER_RENEWAL);
        Ok(Self {
            kafka,
            owner,
            pending,
            pending_bytes: 0,
            max_pending_bytes,
            last_parcel: marker,
            marker,
            renew_at,
            job: 0,
        })
    }

    pub fn write(&mut self, message: Outgoing) -> Result<(), BoxError> {
        self.pending_bytes += message.size();
        if self.pending_bytes > self.max_pending_bytes {
            let (limit, topic) = (self.max_pending_bytes, &self.owner.topic);
            return Err(format!(
                "more than {limit} bytes for the Kafka topic {topic:?} are waiting for a checkpoint; run with \
                 `--checkpoint-dir` and a shorter `--checkpoint-interval`, or raise the sink's `.max_pending_bytes(..)`"
            )
            .into());
        }
        self.pending.push(message);
        Ok(())
    }

    pub fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        if Instant::now() >= self.renew_at {
            self.publish(&[], self.marker)?;
        }
        if self.pending.is_empty() {
            return Ok(None);
        }
        (self.last_parcel, self.pending_bytes) = (self.last_parcel + 1, 0);
        let parcel = Parcel {
            owner: self.owner.clone(),
            number: self.last_parcel,
            messages: take(&mut self.pending),
            job: self.job,
        };
        Promise::new(&parcel).map(Some)
    }

    pub fn commit(&mut self, promise: &Promise) -> Result<(), BoxError> {
        let parcel: Parcel = promise.read()?;
        if parcel.number > self.marker { self.publish(&parcel.messages, parcel.number) } else { Ok(()) }
    }

    fn publish(&mut self, messages: &[Outgoing], marker: i64) -> Result<(), BoxError> {
        transact(&mut self.kafka, messages, marker)?;
        (self.marker, self.renew_at) = (marker, Instant::now() + MARKER_RENEWAL);
        Ok(())
    }
}
