//! What the sink does as an attempt starts and as the job ends.

use std::collections::BTreeSet;
use std::mem::take;
use std::slice;
use std::sync::Arc;
use std::time::Instant;

use stream_operators::{BoxError, OutputTag, Promise, Rejected, ResumedFrom, Sink, Subtask};

use super::exactly_once::{self, Leeway, Owner, ParcelWriter};
use super::holder::{Holder, HolderGroup, Label};
use super::limits::Limits;
use super::options::KafkaSink;
use super::producer::TopicProducer;
use super::transactions::KafkaTransactions;
use super::writer::{Delivery, Holding, KafkaWriter};
use crate::kafka::lookup::Lookup;
use crate::kafka::topic_settings::TopicSettings;
use crate::{lock, new_owner};

impl<T> KafkaSink<T> {
    fn check(&self) -> Result<(), BoxError> {
        if self.id.as_deref() == Some("") {
            return Err("the id in `exactly_once` is empty; give one that no other sink uses".into());
        }
        // The connection of a failed attempt may still be waiting for a broker that is gone.
        lock(&self.handover).group = None;
        let lookup = Lookup::new(&self.cluster, None)?;
        lookup.partitions(slice::from_ref(&self.topic)).map(drop)
    }

    fn holder_group(&self) -> Result<Option<Arc<HolderGroup>>, BoxError> {
        let Some(id) = &self.id else { return Ok(None) };
        let group = &mut lock(&self.handover).group;
        if group.is_none() {
            *group = Some(Arc::new(HolderGroup::connect(&self.cluster, &self.topic, id)?));
        }
        Ok(group.clone())
    }

    /// Refuses promises whose ids another job has, or has had. Returns the job that made them, and those with parcels.
    fn check_holders(&self, promises: &[Promise]) -> Result<(u64, Vec<Promise>), BoxError> {
        let labels = promises.iter().map(Promise::read).collect::<Result<Vec<Label>, _>>()?;
        let job = labels.iter().map(|label| label.job).max().unwrap_or(0);
        lock(&self.handover).resumed_job = Some(job);
        let own = self.holder_group()?;
        own.as_ref().map_or(Ok(()), |group| group.check_free_for(job))?;
        let owners = labels.iter().filter_map(|label| label.owner.as_ref());
        for (topic, id) in BTreeSet::from_iter(owners.map(|owner| (&owner.topic, owner.sink_id()))) {
            match own.as_ref().filter(|_| *topic == self.topic && Some(id) == self.id.as_deref()) {
                Some(own) => own.check_unused_since(job)?,
                None => HolderGroup::connect(&self.cluster, topic, id)?.check_unused_since(job)?,
            }
        }
        let parcels = promises.iter().zip(&labels).filter(|(_, label)| label.owner.is_some());
        Ok((job, parcels.map(|(promise, _)| promise.clone()).collect()))
    }

    fn transactions(&self, owner: &Owner, settings: &TopicSettings) -> Result<KafkaTransactions, BoxError> {
        KafkaTransactions::connect(&self.cluster, &owner.topic, settings, &owner.transactional_id)
    }

    fn leeway(&self) -> Leeway {
        Leeway { resends_if_unsure: self.resend_if_unsure, sets_aside: self.rejects.is_some() }
    }
}

impl<T: 'static> Sink<T> for KafkaSink<T> {
    type Writer = KafkaWriter<T>;

    fn name(&self) -> String {
        format!("Kafka {}", self.topic)
    }

    fn withholds_output(&self) -> bool {
        self.id.is_some()
    }

    fn makes_promises(&self) -> bool {
        self.id.is_some()
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.rejects
    }

    fn begin(&self) -> Result<Option<Promise>, BoxError> {
        self.check()?;
        let Some(group) = self.holder_group()? else { return Ok(None) };
        let job = lock(&self.handover).resumed_job.take().unwrap_or_else(new_owner);
        group.check_free_for(job)?;
        Label::without_parcel(job).map(Some)
    }

    fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Result<(), BoxError> {
        if from != ResumedFrom::Finished {
            self.check()?;
            self.check_holders(promises)?;
            lock(&self.handover).resumed_job = None;
        }
        Ok(())
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        self.check()?;
        let (job, parcels) = self.check_holders(promises)?;
        if let Some(group) = self.holder_group()? {
            let holder = Holder { job, may_resume: !promises.iter().any(Promise::is_unsaved) };
            group.set(holder)?;
            lock(&self.handover).holder = Some(holder);
        }
        let connect = |owner: &Owner| self.transactions(owner, &TopicSettings::ask(&self.cluster, &owner.topic)?);
        let rejects = exactly_once::recover(&parcels, self.leeway(), connect)?;
        let mut handover = lock(&self.handover);
        (handover.resumed_job, handover.rejects) = (None, rejects);
        Ok(())
    }

    fn job_finished(&self) -> Result<(), BoxError> {
        let Some(holder) = lock(&self.handover).holder.take().filter(|holder| holder.may_resume) else { return Ok(()) };
        self.holder_group()?.map_or(Ok(()), |group| group.renew(Holder { may_resume: false, ..holder }))
    }

    fn open(&self, subtask: Subtask) -> Result<KafkaWriter<T>, BoxError> {
        let (mut holding, mut rejects) = (None, Vec::new());
        if subtask.index() == 0 {
            let mut handover = lock(&self.handover);
            let held = handover.group.clone().zip(handover.holder);
            holding = held.map(|(group, holder)| Holding { group, holder, renew_at: Instant::now() });
            rejects = take(&mut handover.rejects);
        }
        let (topic, settings) = (self.topic.clone(), TopicSettings::ask(&self.cluster, &self.topic)?);
        let delivery = match &self.id {
            None => Delivery::AtLeastOnce(Box::new(TopicProducer::connect(&self.cluster, &topic, &settings, None)?)),
            Some(id) => {
                let owner = Owner { transactional_id: format!("{id}-{}", subtask.index()), topic: topic.clone() };
                let mut writer = ParcelWriter::open(self.transactions(&owner, &settings)?, owner, self.leeway())?;
                writer.job = holding.as_ref().map_or(0, |holding| holding.holder.job);
                Delivery::ExactlyOnce(Box::new(writer))
            }
        };
        Ok(KafkaWriter {
            limits: Limits::new(&self.cluster, &topic, &settings),
            topic,
            encoding: self.encoding.clone(),
            max_pending_bytes: self.max_pending_bytes,
            rejects: self.rejects.map(|_| rejects),
            delivery,
            holding,
        })
    }
}
