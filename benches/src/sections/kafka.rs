//! Kafka from topic to topic beside Flink, and the default sink beside a plain producer.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use workloads::Outcome;

use crate::Bench;
use crate::figures::{Samples, Target, report};
use crate::options::Allocator;
use crate::programs::{self, root, target};

const ORDERS: u64 = 4_000_000;
const DISTANT_ORDERS: u64 = 10_000_000;

pub fn topic_to_topic(bench: &Bench) -> Result<()> {
    let (ours, orders) = (build(bench)?, bench.scaled(ORDERS));
    let flink = bench.contestants.flink.as_ref().map(|flink| flink.with_kafka()).transpose()?;
    let mut script = Command::new(root().join("../.ci/kafka"));
    script.args(["sh", "-c", "echo $KAFKA_BROKERS; cat"]).env("TMPDIR", bench.scratch.path());
    let (_broker, brokers) = Waiting::start(script.env("KAFKA_JAVA_OPTIONS", "-Xms1g -Xmx1g -XX:+UseParallelGC"))?;
    let helper = |task: &str, topic: &str, orders: u64| {
        let status = programs::command(&ours, "kafka").args([task, &brokers, topic, &orders.to_string()]).status()?;
        ensure!(status.success(), "cannot {task} the topic {topic}");
        Ok(())
    };
    helper("create", "orders", orders)?;
    helper("create", "warm-up", orders / 4)?;
    helper("create", "warm-up-copy", 0)?;

    println!("\n{orders} orders from topic to topic, exactly once, a checkpoint each second, 2 workers");
    let mut runs = [Runs::default(), Runs::default()];
    for (round, turn) in turns(bench, 2) {
        let mut command = match (turn, &flink) {
            (0, _) => programs::command(&ours, "kafka"),
            (_, Some(flink)) => flink.kafka_copy(),
            (_, None) => continue,
        };
        let (to, folder) = (format!("copy-{round}-{turn}"), TempDir::new_in(&bench.scratch)?);
        helper("create", &to, 0)?;
        runs[turn].add(command.args(["copy", &brokers, "orders", &to]).arg(folder.path()))?;
        helper("check", &to, orders)?;
    }
    let [ours, flink] = runs;
    println!("  each copy has every order once");
    for (name, runs) in [("our", &ours), ("Flink's", &flink)] {
        report(&format!("{name} seconds"), &runs.seconds(), Target::None);
        report(&format!("{name} peak resident MB"), &runs.resident(), Target::None);
    }
    report("Flink's heap in use after a collection, MB", &flink.heap(), Target::None);
    report("Flink's time / ours", &flink.seconds().over(&ours.seconds()), Target::AtLeast(2.0));
    report("Flink's resident memory / ours", &flink.resident().over(&ours.resident()), Target::AtLeast(10.0));
    Ok(())
}

pub fn distant(bench: &Bench) -> Result<()> {
    const WRITERS: [&str; 3] = ["ours", "plain", "idempotent"];
    let (folder, orders) = (build(bench)?, bench.scaled(DISTANT_ORDERS).to_string());
    println!("\n{orders} orders from one thread to librdkafka's mock, with a round trip of 80 ms");
    let mut runs = WRITERS.map(|_| Runs::default());
    for (_, turn) in turns(bench, WRITERS.len()) {
        runs[turn].add(programs::command(&folder, "kafka").args(["distant", WRITERS[turn], &orders]))?;
    }
    let [ours, plain, idempotent] = runs.map(|runs| runs.seconds());
    report("the default sink's seconds", &ours, Target::None);
    report("its rate / a plain producer's", &plain.over(&ours), Target::AtLeast(0.8));
    report("its rate / a plain, idempotent producer's", &idempotent.over(&ours), Target::AtLeast(0.8));
    Ok(())
}

/// Gives the folder of the program `kafka`. It is built alone, or cargo would give librdkafka to all.
fn build(bench: &Bench) -> Result<PathBuf> {
    let mut build = programs::cargo_build(root(), &target(), !bench.options.quick);
    build.args(["--package", "kafka"]);
    build.args(matches!(bench.options.allocator, Allocator::Mimalloc).then_some("--features=kafka/mimalloc"));
    ensure!(build.status().context("cannot run cargo")?.success(), "the Kafka contestants do not build");
    Ok(programs::built(&target(), !bench.options.quick))
}

/// Each round starts one further on, so that nobody is always first.
fn turns(bench: &Bench, count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..bench.rounds).flat_map(move |round| (0..count).map(move |turn| (round, (round + turn) % count)))
}

/// A process that has printed a line, and ends when its standard input does.
struct Waiting(Child);

impl Waiting {
    fn start(command: &mut Command) -> Result<(Self, String)> {
        let mut waiting = Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let line = BufReader::new(waiting.0.stdout.as_mut().context("it has no output")?).lines().next();
        let line = line.with_context(|| format!("{command:?} has failed"))??;
        Ok((waiting, line))
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        // This closes its input.
        let _ = self.0.wait();
    }
}

/// A contestant's outcomes, each with its peak resident bytes.
#[derive(Default)]
struct Runs(Vec<(Outcome, Option<u64>)>);

impl Runs {
    fn add(&mut self, command: &mut Command) -> Result<()> {
        let (process, line) = Waiting::start(command)?;
        let outcome = serde_json::from_str(&line).with_context(|| format!("{command:?} printed {line:?}"))?;
        self.0.push((outcome, workloads::peak_bytes_of(process.0.id())));
        Ok(())
    }

    fn seconds(&self) -> Samples {
        self.0.iter().map(|(outcome, _)| outcome.elapsed.as_secs_f64()).collect()
    }

    fn resident(&self) -> Samples {
        self.0.iter().filter_map(|(_, bytes)| Some((*bytes)? as f64 / 1e6)).collect()
    }

    fn heap(&self) -> Samples {
        self.0.iter().filter_map(|(outcome, _)| Some(outcome.peak_bytes? as f64 / 1e6)).collect()
    }
}
