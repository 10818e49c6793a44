//! Writes each record once, though librdkafka cannot take up a transaction again after a crash.
//!
//! No transaction is open at a checkpoint. The messages themselves go into it, numbered, as a parcel. Once the checkpoint
//! is complete, transactions write the parcel, and each sets a marker to the number of its last message. So whoever has
//! fenced the earlier producers can tell from the marker which messages went through.

use std::collections::BTreeMap;
use std::mem::take;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use stream_operators::{BoxError, Promise, Rejected, StateMismatch, log};

use super::message::{Outgoing, Packed, Unpacker};
use super::producer::Abortable;
use super::transactions::{Marker, Transactions};

/// Brokers forget an offset that is not committed again, by default after 7 days.
pub(super) const MARKER_RENEWAL: Duration = Duration::from_secs(3600);
/// So many numbers fit into the 4,096 bytes that brokers keep beside an offset.
const MAX_REFUSED: usize = 200;

/// Whose marker it is. It goes with each parcel, so a job that has changed its id or topic still recovers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Owner {
    pub transactional_id: String,
    pub topic: String,
}

impl Owner {
    /// The id that was given to `exactly_once`.
    pub fn sink_id(&self) -> &str {
        self.transactional_id.rsplit_once('-').map_or(&self.transactional_id, |(id, _subtask)| id)
    }
}

#[derive(Serialize, Deserialize)]
struct Parcel {
    owner: Owner,
    /// The number of its last message.
    number: i64,
    #[serde(default)]
    packed: Packed,
    /// What an older checkpoint has in place of `packed`. These share one number, so one transaction writes them all.
    #[serde(default, skip_serializing)]
    messages: Vec<Outgoing>,
    /// Tells this job from another with the same id.
    #[serde(default)]
    job: u64,
}

impl Parcel {
    /// Where the marker stands while none of it is written.
    fn start(&self) -> i64 {
        self.number - self.packed.count().max(1)
    }
}

/// What the user has allowed.
#[derive(Clone, Copy, Default)]
pub(super) struct Leeway {
    pub resends_if_unsure: bool,
    pub sets_aside: bool,
}

/// A producer that has taken over an id, and writes parcels with it.
struct Courier<K> {
    kafka: K,
    marker: Marker,
    sets_aside: bool,
    rejects: Vec<Rejected>,
}

impl<K: Transactions> Courier<K> {
    /// Also returns whether there is a marker.
    fn take_over(mut kafka: K, leeway: Leeway) -> Result<(Self, bool), BoxError> {
        // In the other order, an earlier producer could commit after the marker was read.
        kafka.fence()?;
        let marker = kafka.read_marker()?;
        let has_marker = marker.is_some();
        let marker = marker.unwrap_or_default();
        Ok((Self { kafka, marker, sets_aside: leeway.sets_aside, rejects: Vec::new() }, has_marker))
    }

    /// One transaction. `send` gives the number of the last message that it has dealt with.
    fn transact(&mut self, send: impl FnOnce(&mut K) -> Result<i64, BoxError>) -> Result<(), BoxError> {
        self.kafka.begin()?;
        let marker = Marker { number: send(&mut self.kafka)?, refused: self.marker.refused.clone() };
        self.kafka.send_marker(&marker)?;
        self.kafka.commit()?;
        self.marker = marker;
        Ok(())
    }

    fn mark(&mut self, number: i64) -> Result<(), BoxError> {
        self.transact(|_| Ok(number))
    }

    /// Writes what the marker has not passed of `parcel`.
    fn deliver(&mut self, parcel: &Parcel) -> Result<(), BoxError> {
        if !parcel.messages.is_empty() && self.marker.number < parcel.number {
            return self
                .transact(|kafka| parcel.messages.iter().try_for_each(|it| kafka.send(it)).map(|()| parcel.number));
        }
        let (mut rest, mut message, mut most) = (self.pass_written(parcel)?, Outgoing::default(), i64::MAX);
        let mut is_second_try = false;
        while self.marker.number < parcel.number {
            let (first, mut unsent, mut sent) = (self.marker.number + 1, rest, 0);
            let count = most.min(parcel.number - self.marker.number);
            let outcome = self.transact(|kafka| {
                while sent == 0 || (sent < count && !kafka.is_old()) {
                    unsent.read(&mut message)?;
                    sent += 1;
                    kafka.send(&message)?;
                }
                Ok(first + sent - 1)
            });
            let is_abortable = outcome.as_ref().is_err_and(|error| error.is::<Abortable>());
            is_second_try = is_abortable && !is_second_try;
            if is_second_try {
                self.kafka.abort()?;
                // A commit that librdkafka had to repeat may have gone through all the same.
                if self.kafka.read_marker()?.is_none_or(|marker| marker.number < first) {
                    continue;
                }
            }
            let Err(error) = outcome else {
                (rest, most) = (unsent, most.saturating_mul(2));
                continue;
            };
            if !error.is::<StateMismatch>() || (sent == 1 && !self.sets_aside) {
                return Err(error);
            }
            // The brokers refuse a whole batch. Halving finds the message at fault, or a batch that is small enough.
            self.kafka.abort()?;
            most = (sent / 2).max(1);
            if sent == 1 {
                self.set_aside(first, message.rejected(&parcel.owner.topic, error.to_string()))?;
                rest = unsent;
            }
        }
        Ok(())
    }

    fn set_aside(&mut self, number: i64, rejected: Rejected) -> Result<(), BoxError> {
        let refused = &mut self.marker.refused;
        refused.drain(..refused.len().saturating_sub(MAX_REFUSED - 1));
        refused.push(number);
        self.rejects.push(rejected);
        self.mark(number)
    }

    /// Gives the messages after the marker. Earlier ones that were refused go to the side output again, since that has
    /// also gone back to the parcel's checkpoint.
    fn pass_written<'a>(&mut self, parcel: &'a Parcel) -> Result<Unpacker<'a>, BoxError> {
        let (mut rest, mut message, refused) = (parcel.packed.unpack(), Outgoing::default(), &self.marker.refused);
        let (topic, first) = (&parcel.owner.topic, parcel.number - parcel.packed.count() + 1);
        for number in first..=self.marker.number.min(parcel.number) {
            rest.read(&mut message)?;
            if self.sets_aside && refused.contains(&number) {
                self.rejects.push(message.rejected(topic, "the broker refused it before the job was restored"));
            }
        }
        if refused.len() == MAX_REFUSED && refused[0] > first {
            log::warn(&format!(
                "Kafka has refused {MAX_REFUSED} records for the topic {topic:?} since the checkpoint, or more; only \
                 the last {MAX_REFUSED} go to the side output again"
            ));
        }
        Ok(rest)
    }
}

/// Writes what did not go through of a checkpoint's parcels. Returns what the brokers have refused of them.
pub(super) fn recover<K: Transactions>(
    promises: &[Promise],
    leeway: Leeway,
    connect: impl Fn(&Owner) -> Result<K, BoxError>,
) -> Result<Vec<Rejected>, BoxError> {
    let mut by_owner = BTreeMap::<Owner, BTreeMap<i64, Parcel>>::new();
    for promise in promises {
        let parcel: Parcel = promise.read()?;
        by_owner.entry(parcel.owner.clone()).or_default().insert(parcel.number, parcel);
    }
    let mut rejects = Vec::new();
    for (owner, parcels) in by_owner {
        let (mut courier, mut has_marker) = Courier::take_over(connect(&owner)?, leeway)?;
        for parcel in parcels.values() {
            if !has_marker || courier.marker.number < parcel.start() {
                if !leeway.resends_if_unsure {
                    return Err(lost_marker(parcel));
                }
                (courier.marker, has_marker) = (Marker { number: parcel.start(), refused: Vec::new() }, true);
            }
            courier.deliver(parcel)?;
        }
        rejects.append(&mut courier.rejects);
    }
    Ok(rejects)
}

fn lost_marker(Parcel { owner: Owner { transactional_id, topic }, packed, messages, .. }: &Parcel) -> BoxError {
    let count = packed.count() + messages.len() as i64;
    StateMismatch::new(format!(
        "cannot tell whether {count} records in the checkpoint reached the Kafka topic {topic:?}: the offset of the \
         group {transactional_id:?}, which says so, has expired or was changed; add `.resend_if_unsure()` to the sink \
         to write them, perhaps for the second time"
    ))
    .into()
}

/// The exactly-once writer of one subtask.
pub(super) struct ParcelWriter<K> {
    courier: Courier<K>,
    owner: Owner,
    pending: Packed,
    last_number: i64,
    pub renew_at: Instant,
    pub job: u64,
}

impl<K: Transactions> ParcelWriter<K> {
    pub fn open(kafka: K, owner: Owner, leeway: Leeway) -> Result<Self, BoxError> {
        let (mut courier, _) = Courier::take_over(kafka, leeway)?;
        // Numbers go on from those of any earlier run, whose marker would else vouch for this run's parcels.
        let last_number = courier.marker.number;
        // From here on there is a marker, so a missing one is known to be lost.
        courier.mark(last_number)?;
        Ok(Self {
            courier,
            owner,
            pending: Packed::default(),
            last_number,
            renew_at: Instant::now() + MARKER_RENEWAL,
            job: 0,
        })
    }

    pub fn write(&mut self, message: &Outgoing) {
        self.pending.push(message);
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending.size()
    }

    pub fn take_rejects(&mut self) -> Vec<Rejected> {
        take(&mut self.courier.rejects)
    }

    pub fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        if Instant::now() >= self.renew_at {
            self.courier.mark(self.courier.marker.number)?;
            self.renew_at = Instant::now() + MARKER_RENEWAL;
        }
        if self.pending.count() == 0 {
            return Ok(None);
        }
        self.last_number += self.pending.count();
        let (owner, number, packed) = (self.owner.clone(), self.last_number, take(&mut self.pending));
        Promise::new(&Parcel { owner, number, packed, messages: Vec::new(), job: self.job }).map(Some)
    }

    pub fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        let parcel: Parcel = promise.read()?;
        drop(promise);
        if parcel.number <= self.courier.marker.number { Ok(()) } else { self.courier.deliver(&parcel) }
    }
}
