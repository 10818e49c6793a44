//! Keeps an `exactly_once` id to one job. A second job would move the markers by which the first finds its lost parcels.
//!
//! A job draws a number when it starts from nothing, and keeps it in its promises. The offset of one more consumer
//! group names the job that used the id last, and says whether that job may still resume.

use std::slice;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stream_operators::{BoxError, Promise, Rejected, StateMismatch};

use super::exactly_once::Owner;
use crate::kafka::KafkaCluster;
use crate::kafka::lookup::{Lookup, Partition};

/// What every promise says, with a parcel or without.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Label {
    /// Only subtask 0 gives it; else it is 0, as it is for a job that 0.1.0 started.
    #[serde(default)]
    pub job: u64,
    /// `None` without a parcel.
    #[serde(default)]
    pub owner: Option<Owner>,
}

impl Label {
    pub fn without_parcel(job: u64) -> Result<Promise, BoxError> {
        Promise::new(&Self { job, owner: None })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Holder {
    pub job: u64,
    pub may_resume: bool,
}

/// What one step of the start leaves for the next. Only the first process has it, and that runs subtask 0.
#[derive(Default)]
pub(super) struct Handover {
    /// The job whose promises are being checked. If they are dropped, it goes on as the same job.
    pub resumed_job: Option<u64>,
    /// What `recover` has noted in Kafka.
    pub holder: Option<Holder>,
    /// The connection for that, which is slow to close.
    pub group: Option<Arc<HolderGroup>>,
    pub rejects: Vec<Rejected>,
}

/// Where the holder of one id is noted.
pub(super) struct HolderGroup {
    id: String,
    name: String,
    lookup: Lookup,
    partition: Partition,
}

impl HolderGroup {
    pub fn connect(cluster: &KafkaCluster, topic: &str, id: &str) -> Result<Self, BoxError> {
        let (name, partition) = (format!("{id}-holder"), Partition { topic: topic.to_owned(), index: 0 });
        Ok(Self { id: id.to_owned(), lookup: Lookup::new(cluster, Some(&name))?, name, partition })
    }

    /// The holder, unless that is `job`.
    fn other_than(&self, job: u64) -> Result<Option<Holder>, BoxError> {
        let offset = self.lookup.committed(slice::from_ref(&self.partition))?.pop().flatten();
        let holder = offset.map(|offset| Holder { job: offset as u64 / 2, may_resume: offset % 2 == 1 });
        Ok(holder.filter(|holder| holder.job != job))
    }

    pub fn set(&self, Holder { job, may_resume }: Holder) -> Result<(), BoxError> {
        self.lookup.commit(&self.partition, (job * 2 + u64::from(may_resume)) as i64)
    }

    /// Fails if another job is running with the id, or may resume.
    pub fn check_free_for(&self, job: u64) -> Result<(), BoxError> {
        if !self.other_than(job)?.is_some_and(|holder| holder.may_resume) {
            return Ok(());
        }
        Err(self.lookup.cluster.error(format_args!(
            "the `exactly_once` id {:?} belongs to another job, which has not finished; give this one an id of its own, \
             or, if the other will never resume, delete the consumer group {:?}",
            self.id, self.name
        )))
    }

    /// Fails if the markers may not be those that `job` has left.
    pub fn check_unused_since(&self, job: u64) -> Result<(), BoxError> {
        let Some(_) = self.other_than(job)? else { return Ok(()) };
        let reason = format!(
            "another job has used the `exactly_once` id {:?} since the checkpoint, so it is not known whether the \
             records in the checkpoint reached Kafka",
            self.id
        );
        Err(StateMismatch::new(reason).into())
    }

    /// Notes `holder` again, so that the brokers do not forget it. Of two jobs that start at once, one fails here.
    pub fn renew(&self, holder: Holder) -> Result<(), BoxError> {
        if self.other_than(holder.job)?.is_none() {
            return self.set(holder);
        }
        Err(self.lookup.cluster.error("another job or sink has the same `exactly_once` id, and has taken over"))
    }
}
