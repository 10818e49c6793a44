//! The job, and what starts it again as a service manager would.

use std::env;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Child, Command, ExitCode};
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::Parser;
use stream_dsl::prelude::*;
use tempfile::TempDir;

use super::{DEADLINE, signal};

pub const KEYS: u64 = 16;
const TEST: &str = "faults::each_record_is_committed_once";
const SETTINGS: &str = "STREAM_DSL_TEST_FAULTY_JOB";

#[derive(Parser)]
struct Arguments {
    brokers: String,
    from: String,
    to: String,
    #[command(flatten)]
    flags: stream_dsl::Flags,
}

/// Gives each number with how many of its key came before it.
pub fn run_if_child() {
    let Ok(settings) = env::var(SETTINGS) else { return };
    let Arguments { brokers, from, to, flags } = Arguments::parse_from(settings.split(' '));
    let cluster = KafkaCluster::new(brokers).timeout(Millis::seconds(8));
    let job = stream_job! {
        source(kafka(cluster.clone(), [&from]).json::<u64>().group(&from))
            |> key_by(|number| number % KEYS)
            |> process(|number, count: &mut Option<u64>, ctx| {
                let before = count.unwrap_or(0);
                *count = Some(before + 1);
                ctx.emit((number, before));
            })
            |> sink(kafka_sink(cluster, &to).exactly_once(&to))
    };
    let job = job.restart_policy(stream_dsl::RestartPolicy::attempts(3).back_off(Millis::new(200)));
    process::exit(i32::from(job.checkpoint_interval(Millis::new(200)).main_with(flags) != ExitCode::SUCCESS));
}

pub struct Supervisor {
    pub parallelism: usize,
    arguments: String,
    folder: TempDir,
    child: Option<Child>,
    failures: u32,
    stops: u32,
    slowest_stop: Duration,
}

impl Supervisor {
    pub fn start(brokers: &str, from: &str, to: &str) -> Self {
        let (arguments, folder) = (format!("job {brokers} {from} {to}"), tempfile::tempdir().unwrap());
        let mut supervisor = Self {
            parallelism: 2,
            arguments,
            folder,
            child: None,
            failures: 0,
            stops: 0,
            slowest_stop: Duration::ZERO,
        };
        supervisor.spawn();
        supervisor
    }

    fn spawn(&mut self) {
        let settings = format!("{} --checkpoint-dir checkpoints --parallelism {}", self.arguments, self.parallelism);
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", TEST, "--ignored", "--nocapture"]).env(SETTINGS, settings).current_dir(&self.folder);
        self.child = Some(command.stdout(process::Stdio::null()).stderr(log).spawn().unwrap());
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    #[track_caller]
    fn assert_in_time(&self, began: Instant, what: &str) {
        assert!(began.elapsed() < DEADLINE, "{}\nwaited in vain until {what}", self.log());
    }

    /// Whether the process has ended. It may fail, but it may not crash.
    fn has_ended(&mut self, signals: &[i32]) -> bool {
        let Some(status) = self.child.as_mut().unwrap().try_wait().unwrap() else { return false };
        let is_orderly =
            matches!(status.code(), Some(0 | 1)) || status.signal().is_some_and(|it| signals.contains(&it));
        assert!(is_orderly, "{}\nthe job ended with {status}", self.log());
        true
    }

    pub fn keep_up_until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        let began = Instant::now();
        while !holds() {
            self.assert_in_time(began, what);
            if self.has_ended(&[]) {
                self.failures += 1;
                self.spawn();
            }
            sleep(Duration::from_millis(50));
        }
    }

    pub fn end(&mut self, name: &str) {
        let began = Instant::now();
        if !self.has_ended(&[]) {
            signal(&self.child.as_ref().unwrap().id().to_string(), name);
        }
        while !self.has_ended(&[9, 15]) {
            self.assert_in_time(began, "the signal has ended the job");
            sleep(Duration::from_millis(10));
        }
        if name == "TERM" {
            (self.stops, self.slowest_stop) = (self.stops + 1, self.slowest_stop.max(began.elapsed()));
        }
    }

    pub fn restart(&mut self, signal: &str, parallelism: usize) {
        self.end(signal);
        self.parallelism = parallelism;
        self.spawn();
    }

    /// No fault here loses a message or a marker, so the job must never have said so.
    pub fn assert_no_false_alarm(&self) {
        let log = self.log();
        for alarm in ["no longer has", "cannot tell whether", "belongs to another job", "another job has used"] {
            assert_eq!(log.lines().find(|line| line.contains(alarm)), None);
        }
    }

    pub fn summary(&self) -> String {
        let (Self { failures, stops, slowest_stop, .. }, log) = (self, self.log());
        let errors = Vec::from_iter(log.lines().filter(|line| line.contains("Kafka at"))).join("\n");
        format!(
            "{errors}\nit exited {failures} times by itself; of {stops} SIGTERMs the slowest took {slowest_stop:.1?}"
        )
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = (child.kill(), child.wait());
        }
    }
}
