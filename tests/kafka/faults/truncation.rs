//! A leader that comes back with less of its log than a running job has read.

use std::fs::{self, File};

use stream_dsl::prelude::*;

use super::ALONE;
use super::cluster::{Cluster, Role};
use crate::broker::{Broker, folder};
use crate::jobs::{assert_mentions, eventually, next, tapped};

#[test]
#[ignore = "it kills the brokers"]
fn a_log_that_is_cut_off_under_a_running_job_fails_it() {
    let Some(broker) = Broker::real() else { return };
    let _alone = ALONE.lock();
    let topic = broker.unreplicated_topic();
    let mut cluster = Cluster::new(&broker, &topic, &topic);
    eventually("the cluster is whole", || cluster.is_whole());
    let leader = cluster.broker_with(Role::Leader, 0);
    let log = folder().join(format!("{leader}/data/{topic}-0/{:020}.log", 0));
    broker.numbers(&topic, 0, 1..=3);
    let kept = fs::metadata(&log).unwrap().len();
    broker.numbers(&topic, 0, 4..=6);

    let patient = KafkaCluster::new(&broker.address).timeout(Millis::minutes(2));
    let (job, records) = tapped(source(kafka(patient, [&topic]).json::<i64>()), 1);
    let running = job.spawn().unwrap();
    assert_eq!(next(&records, 6), [1, 2, 3, 4, 5, 6]);

    cluster.signal(leader, "KILL");
    cluster.await_end(leader);
    File::options().write(true).open(&log).unwrap().set_len(kept).unwrap();
    cluster.start(leader);
    eventually("the broker is back", || cluster.is_whole());
    broker.numbers(&topic, 0, 11..=19);
    assert_mentions(&running.wait().unwrap_err().to_string(), &[&topic, "cut off", "log truncation detected"]);
    assert_eq!(records.try_iter().count(), 0);
}
