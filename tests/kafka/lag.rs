//! The lag, as Prometheus reads it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use stream_dsl::JobHandle;
use stream_dsl::prelude::*;

use crate::broker::{Broker, unique};
use crate::jobs::{eventually, writing};

/// The lag of each subtask that knows it.
fn lags(running: &JobHandle) -> Vec<u64> {
    let (mut stream, mut reply) = (TcpStream::connect(running.ui_address().unwrap()).unwrap(), String::new());
    stream.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    let lines = reply.lines().filter(|line| line.starts_with("stream_dsl_lag_records{"));
    lines.map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap()).collect()
}

#[test]
fn a_slow_job_shows_its_backlog_and_has_none_once_it_is_past_the_last_commit_marker() {
    let Some(broker) = Broker::real() else { return };
    let topic = broker.topic(4);
    let output = kafka_sink(&broker.address, &topic).key(|number: &i64| number.to_string());
    writing(0..40_000, output.exactly_once(unique("lag"))).execute().unwrap();

    let is_slow = Arc::new(AtomicBool::new(true));
    let own_is_slow = is_slow.clone();
    let work = move |_: i64| {
        if own_is_slow.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    let job = Job::new().add(source(kafka(&broker.address, [&topic]).json::<i64>()).for_each(work).name("Work"));
    let running = job.parallelism(2).ui("127.0.0.1:0").spawn().unwrap();
    // Each subtask has two partitions, and one of them alone has too few for this.
    eventually("the backlog shows", || matches!(lags(&running)[..], [15_000..21_000, 15_000..21_000]));
    is_slow.store(false, Relaxed);
    eventually("all is read", || running.metrics().stage("Work").unwrap().total.records_in == 40_000);
    eventually("no lag is left", || lags(&running) == [0, 0]);
    running.stop().unwrap();
}
