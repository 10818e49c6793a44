//! Where each partition starts and ends, for a new job and for a restored one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::thread::sleep;
use std::time::{Duration, Instant};

use stream_operators::{BoxError, Millis, Split, StateMismatch, log};

use super::options::{KafkaOffset, Options};
use super::position::KafkaPosition;
use super::witness::{self, Witness};
use crate::kafka::lookup::{Lookup, Partition};
use crate::kafka::topic_settings::TopicSettings;

type Splits = Vec<Split<KafkaPosition>>;

const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// The splits with which a restored job goes on.
///
/// A broker that wakes from a pause still answers as the leader for a moment, with a log that lacks the newest
/// messages. So a log that seems too short is believed only once it has been so for the cluster's timeout.
pub(super) fn resume(options: &Options, saved: &Splits) -> Result<Splits, BoxError> {
    let (began, patience, mut has_told) = (Instant::now(), options.cluster.patience(), false);
    loop {
        let may_wait = began.elapsed() < patience;
        match Survey::take(options)?.resumed(saved.clone(), may_wait) {
            Err(error) if error.is::<Lagging>() => {
                if !std::mem::replace(&mut has_told, true) {
                    log::tell(&format!("{error}; waiting up to {} for its leader", Millis::from(patience)));
                }
                sleep(RETRY_PAUSE);
            }
            outcome => return outcome,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("Kafka's {0} lacks messages that the checkpoint had read")]
struct Lagging(Partition);

/// What the brokers have now.
pub(super) struct Survey<'a> {
    options: &'a Options,
    /// The offsets that each partition holds.
    held: BTreeMap<Partition, Range<i64>>,
    /// Where a job without a checkpoint would read.
    listed: BTreeMap<Partition, KafkaPosition>,
}

impl<'a> Survey<'a> {
    pub fn take(options: &'a Options) -> Result<Self, BoxError> {
        if options.topics.is_empty() {
            return Err("the list of Kafka topics is empty".into());
        }
        if options.group().is_none() && [Some(options.start), options.end].contains(&Some(KafkaOffset::Committed)) {
            return Err("`KafkaOffset::Committed` needs a consumer group; add `.group(\"name\")`".into());
        }
        let lookup = Lookup::new(&options.cluster, None)?;
        let partitions = lookup.partitions(&options.topics)?;
        let (earliest, latest) = (lookup.starts(&partitions)?, lookup.ends(&partitions)?);
        let or_else = |found: Vec<Option<i64>>, others: &[i64]| {
            Vec::from_iter(found.into_iter().zip(others).map(|(found, other)| found.unwrap_or(*other)))
        };
        let resolve = |place| -> Result<Vec<i64>, BoxError> {
            Ok(match place {
                KafkaOffset::Earliest => earliest.clone(),
                KafkaOffset::Latest => latest.clone(),
                KafkaOffset::Committed => {
                    or_else(Lookup::new(&options.cluster, options.group())?.committed(&partitions)?, &earliest)
                }
                KafkaOffset::Time(time) => or_else(lookup.first_at(&partitions, time)?, &latest),
            })
        };
        let (starts, ends) = (resolve(options.start)?, options.end.map(resolve).transpose()?);
        let mut survey = Self { options, held: BTreeMap::new(), listed: BTreeMap::new() };
        for (index, partition) in partitions.iter().enumerate() {
            let (next, end) = (Some(starts[index]), ends.as_ref().map(|ends| ends[index]));
            let position = KafkaPosition { partition: partition.clone(), next, end, witness: None };
            survey.listed.insert(partition.clone(), position);
            survey.held.insert(partition.clone(), earliest[index]..latest[index]);
        }
        Ok(survey)
    }

    pub fn fresh(self) -> Result<Splits, BoxError> {
        self.with_witnesses(self.listed.values().cloned().map(KafkaPosition::into_split).collect())
    }

    fn resumed(self, mut splits: Splits, may_wait: bool) -> Result<Splits, BoxError> {
        let mut listed = self.listed.clone();
        let known_topics: BTreeSet<_> = splits.iter().map(|split| split.position.partition.topic.clone()).collect();
        let keeps_its_end = self.options.end.is_some() && splits.iter().any(|split| split.position.end.is_some());
        for split in &mut splits {
            match listed.remove(&split.position.partition) {
                Some(today) => {
                    split.position.next.get_or_insert(self.held[&today.partition].start);
                    if !keeps_its_end {
                        (split.position.end, split.ended) = (today.end, false);
                    }
                }
                None if split.ended => {}
                None => {
                    let reason =
                        format!("the checkpoint was reading {}, which is gone or no longer in the job", split.name);
                    return Err(StateMismatch::new(reason).into());
                }
            }
        }
        self.check_unchanged(&mut splits, may_wait)?;
        for mut position in listed.into_values() {
            if known_topics.contains(&position.partition.topic) {
                if keeps_its_end {
                    continue;
                }
                // All that a new partition has held came after the job started.
                position.next = Some(0);
            }
            splits.push(position.into_split());
        }
        self.with_witnesses(splits)
    }

    /// Refuses positions whose offsets no longer mean what they did, unless the user has said where to go on then.
    fn check_unchanged(&self, splits: &mut Splits, may_wait: bool) -> Result<(), BoxError> {
        let mut unfinished = Vec::from_iter(splits.iter_mut().filter(|it| !it.ended).map(|it| &mut it.position));
        for position in &mut unfinished {
            position.witness.take_if(|witness| witness.offset < self.held[&position.partition].start);
        }
        let found = self.fetch(unfinished.iter().filter_map(|it| Some((&it.partition, it.witness?.offset))))?;
        let mut is_compacted = BTreeMap::new();
        for position in unfinished {
            let (held, topic) = (&self.held[&position.partition], &position.partition.topic);
            let found = found.get(&position.partition);
            let is_replaced =
                position.witness.zip(found).is_some_and(|(saved, it)| it.offset == saved.offset && *it != saved);
            let has_changed = match (position.witness, found) {
                _ if position.offset() > held.end => true,
                (None, _) => false,
                (Some(saved), Some(found)) if found.offset == saved.offset => is_replaced,
                (Some(saved), _) => {
                    if !is_compacted.contains_key(topic) {
                        let settings = TopicSettings::ask(&self.options.cluster, topic)?;
                        is_compacted.insert(topic.clone(), settings.cleans_by("compact"));
                    }
                    position.witness = None;
                    is_compacted[topic] == Some(false) && !self.has_expired(&position.partition, saved)?
                }
            };
            if has_changed && !is_replaced && may_wait {
                return Err(Lagging(position.partition.clone()).into());
            }
            if has_changed {
                (position.next, position.witness) = (Some(self.reset(position, held)?), None);
            }
        }
        Ok(())
    }

    /// Whether retention has removed the message since the survey.
    fn has_expired(&self, partition: &Partition, witness: Witness) -> Result<bool, BoxError> {
        let starts = Lookup::new(&self.options.cluster, None)?.starts(std::slice::from_ref(partition))?;
        Ok(starts.iter().any(|start| *start > witness.offset))
    }

    fn reset(&self, position: &KafkaPosition, held: &Range<i64>) -> Result<i64, BoxError> {
        match self.options.cluster.property("auto.offset.reset") {
            Some("earliest" | "smallest" | "beginning") => Ok(held.start),
            Some("latest" | "largest" | "end") => Ok(held.end),
            _ => Err(StateMismatch::new(self.options.cluster.error(format_args!(
                "{} no longer has the messages that the checkpoint had read up to offset {}: the topic was deleted and \
                 made again, or a new leader has cut off the end of its log; to read all that it has now, set the \
                 property `auto.offset.reset` to `earliest`",
                position.partition,
                position.offset()
            )))
            .into()),
        }
    }

    /// A partition may stay silent for long, so one that starts in its middle gets a witness now.
    fn with_witnesses(&self, mut splits: Splits) -> Result<Splits, BoxError> {
        let lacking = splits.iter_mut().filter(|split| !split.ended).map(|split| &mut split.position);
        let is_past_start = |position: &KafkaPosition| position.offset() > self.held[&position.partition].start;
        let lacking = Vec::from_iter(lacking.filter(|it| it.witness.is_none() && is_past_start(it)));
        // The last offset may be a transaction's mark.
        let shortly_before = |it: &KafkaPosition| (it.offset() - 2).max(self.held[&it.partition].start);
        let found = self.fetch(lacking.iter().map(|position| (&position.partition, shortly_before(position))))?;
        for position in lacking {
            position.witness = found.get(&position.partition).copied().filter(|it| it.offset < position.offset());
        }
        Ok(splits)
    }

    fn fetch<'p>(
        &self,
        offsets: impl Iterator<Item = (&'p Partition, i64)>,
    ) -> Result<BTreeMap<Partition, Witness>, BoxError> {
        let held = offsets.filter(|(partition, offset)| self.held[*partition].contains(offset));
        witness::fetch(&self.options.cluster, &held.map(|(partition, offset)| (partition.clone(), offset)).collect())
    }
}
