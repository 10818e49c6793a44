//! The job that the hosts run. A number that is lost or repeated shows as itself, and in its key's count.

use std::path::Path;
use std::time::Duration;

use stream_dsl::prelude::*;
use stream_dsl::{Promise, RestartPolicy, Sink, SinkWriter, Subtask};

pub const JOB: &str = "STREAM_DSL_TEST_JOB";
/// The variable that says where in S3 all hosts write their parts.
pub const PARTS: &str = "STREAM_DSL_TEST_PARTS";
/// Until a host has this file, its source is so slow that the job would take 20 s.
pub const HURRY: &str = "hurry";
/// The first host gets this file once a checkpoint has records.
pub const COMMITTED: &str = "committed";

const NUMBERS: u64 = 60_000;
const KEYS: u64 = 1_000;

pub fn named(job: &str) -> Job {
    let parts = std::env::var(PARTS).unwrap();
    let dawdle = |n: &u64| {
        if n.is_multiple_of(10) && !Path::new(HURRY).exists() {
            std::thread::sleep(Duration::from_millis(10));
        }
    };
    let written = stream_job! {
        let lines = source(sequence(0..NUMBERS))
            |> inspect(dawdle)
            |> key_by(|n| n % KEYS)
            |> process(|n, count: &mut Option<u64>, ctx| {
                let count = count.insert(count.unwrap_or(0) + 1);
                ctx.emit(format!("number {n}"));
                ctx.emit(format!("key {} has {count}", n % KEYS));
            });
        lines |> write_text("out.txt").uid("file");
        lines |> write_text(part_files(&parts)).uid("parts");
        lines |> sink(Herald(false)).parallelism(1);
    };
    let written = written.checkpoint_interval(Millis::new(50));
    match job {
        "exits" => written,
        "restarts" => written.restart_policy(RestartPolicy::attempts(5).back_off(Millis::new(50))),
        "fetch parts" => stream_job! { source(text_files(parts)) |> write_text(part_files("parts")) },
        _ => panic!("there is no job {job}"),
    }
}

/// Sorted.
pub fn expected() -> Vec<String> {
    let lines = (0..NUMBERS).flat_map(|n| [format!("number {n}"), format!("key {} has {}", n % KEYS, n / KEYS + 1)]);
    let mut lines = Vec::from_iter(lines);
    lines.sort_unstable();
    lines
}

/// Makes [`COMMITTED`]. It holds whether it has had a record.
struct Herald(bool);

impl Sink<String> for Herald {
    type Writer = Self;

    fn open(&self, _: Subtask) -> Result<Self, BoxError> {
        Ok(Self(false))
    }

    fn makes_promises(&self) -> bool {
        true
    }
}

impl SinkWriter<String> for Herald {
    fn write(&mut self, _: Vec<String>) -> Result<(), BoxError> {
        self.0 = true;
        Ok(())
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        self.0.then(|| Promise::new(&())).transpose()
    }

    fn commit(&mut self, _: Promise) -> Result<(), BoxError> {
        Ok(std::fs::write(COMMITTED, "")?)
    }
}
