//! An exactly-once job from topic to topic, under seeded random faults of its own process and of the brokers.
//!
//! It breaks the brokers, so it runs alone:
//! `FAULTS=200 SEED=1 .ci/kafka --three cargo test --features kafka --test kafka -- --ignored --nocapture`.

mod cluster;
mod job;
mod traffic;
mod truncation;

use std::collections::BTreeMap;
use std::env;
use std::process::Command;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::cluster::{Cluster, Role};
use self::job::{KEYS, Supervisor};
use self::traffic::Traffic;
use crate::broker::Broker;
use crate::jobs::sorted;

/// Held by the test that has the brokers.
static ALONE: Mutex<()> = Mutex::new(());

/// Turns a hang into a failure.
const DEADLINE: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillJob,
    /// With SIGTERM.
    StopJob,
    Kill(Role),
    Pause(Role),
}

const FAULTS: [Fault; 10] = [
    Fault::KillJob,
    Fault::KillJob,
    Fault::KillJob,
    Fault::StopJob,
    Fault::StopJob,
    Fault::Kill(Role::Leader),
    Fault::Kill(Role::TransactionCoordinator),
    Fault::Pause(Role::Leader),
    Fault::Pause(Role::TransactionCoordinator),
    Fault::Pause(Role::GroupCoordinator),
];

fn signal(process: &str, name: &str) {
    let sent = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, process]).status();
    assert!(sent.unwrap().success(), "cannot send {name} to {process}");
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

struct Trial {
    random: Rng,
    cluster: Cluster,
    traffic: Traffic,
    job: Supervisor,
    slowest_recovery: Duration,
}

impl Trial {
    fn inflict(&mut self, fault: Fault) {
        sleep(Duration::from_millis(self.random.u64(..600)));
        let parallelism = self.random.usize(1..=4);
        match fault {
            Fault::KillJob => self.job.restart("KILL", parallelism),
            Fault::StopJob => self.job.restart("TERM", parallelism),
            Fault::Kill(role) | Fault::Pause(role) => {
                self.job.keep_up_until("every replica is in sync", || self.cluster.is_whole());
                let broker = self.cluster.broker_with(role, self.random.usize(..12) % self.job.parallelism);
                let is_killed = fault == Fault::Kill(role);
                self.cluster.signal(broker, if is_killed { "KILL" } else { "STOP" });
                // Shorter or longer than the brokers take to notice, and than the job's timeout.
                let end =
                    Instant::now() + Duration::from_millis(self.random.u64(..if is_killed { 4000 } else { 12_000 }));
                self.job.keep_up_until("the outage is over", || Instant::now() > end);
                match self.random.u8(..5) {
                    0 => self.job.restart("TERM", parallelism),
                    1 if self.cluster.has_replicas() => self.await_recovery(),
                    _ => {}
                }
                if is_killed { self.cluster.start(broker) } else { self.cluster.signal(broker, "CONT") }
            }
        }
        // The next fault may also come while the job recovers.
        if self.random.u8(..4) > 0 {
            self.await_recovery();
        }
    }

    fn await_recovery(&mut self) {
        let (began, sent) = (Instant::now(), self.traffic.sent());
        self.job.keep_up_until("the job has caught up", || self.traffic.committed() > sent);
        self.slowest_recovery = self.slowest_recovery.max(began.elapsed());
    }
}

#[test]
#[ignore = "it kills and pauses the brokers"]
fn each_record_is_committed_once() {
    job::run_if_child();
    let Some(broker) = Broker::real() else { return };
    let _alone = ALONE.lock();
    let (seed, faults, began) = (setting("SEED", 1), setting("FAULTS", 10), Instant::now());
    let (from, to) = (broker.topic(4), broker.topic(4));
    let mut trial = Trial {
        random: Rng::with_seed(seed),
        cluster: Cluster::new(&broker, &from, &to),
        traffic: Traffic::start(&broker, &from, &to),
        job: Supervisor::start(&broker.address, &from, &to),
        slowest_recovery: Duration::ZERO,
    };
    trial.job.keep_up_until("the job has begun", || trial.traffic.committed() > 0);
    let (mut deck, mut counts) = (Vec::new(), BTreeMap::<Fault, u64>::new());
    for number in 1..=faults {
        if deck.is_empty() {
            deck = FAULTS.to_vec();
            trial.random.shuffle(&mut deck);
        }
        let fault = deck.pop().unwrap();
        println!("seed {seed}, fault {number} at {:.0?}: {fault:?}", began.elapsed());
        *counts.entry(fault).or_default() += 1;
        trial.inflict(fault);
    }
    let sent = trial.traffic.finish_input();
    trial.job.keep_up_until("all is committed", || trial.traffic.committed() >= sent && trial.cluster.is_whole());
    trial.job.end("TERM");
    trial.job.assert_no_false_alarm();

    let read = format!("--topic {to} --from-beginning --isolation-level read_committed --timeout-ms 15000");
    let lines = broker.tool("org.apache.kafka.tools.consumer.ConsoleConsumer", &read);
    let results = Vec::from_iter(lines.lines().map(|line| serde_json::from_str::<(u64, u64)>(line).expect(line)));
    let numbers = sorted(results.iter().map(|(number, _)| *number));
    let first_wrong = numbers.iter().zip(0..).find(|(number, right)| *number != right);
    assert_eq!((numbers.len() as u64, first_wrong), (sent, None), "records are lost or repeated");
    let places = sorted(results.iter().map(|(number, place)| place * KEYS + number % KEYS));
    assert!(places == numbers, "the job's state has not counted each record once");
    println!("each of {sent} records is committed once, after {counts:?}");
    println!("{}; the slowest recovery took {:.1?}", trial.job.summary(), trial.slowest_recovery);
}
