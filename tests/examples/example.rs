//! Builds the examples, and runs them as programs.

use std::collections::HashMap;
use std::fmt::Debug;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

/// Turns a hang into a failure.
pub const DEADLINE: Duration = Duration::from_secs(120);

/// This test's own, so that cargo need not build the library again.
const FEATURES: [(&str, bool); 11] = [
    ("async", cfg!(feature = "async")),
    ("disk-state", cfg!(feature = "disk-state")),
    ("http", cfg!(feature = "http")),
    ("kafka", cfg!(feature = "kafka")),
    ("kafka-tls", cfg!(feature = "kafka-tls")),
    ("parquet", cfg!(feature = "parquet")),
    ("postgres", cfg!(feature = "postgres")),
    ("s3", cfg!(feature = "s3")),
    ("time-zones", cfg!(feature = "time-zones")),
    ("ui", cfg!(feature = "ui")),
    ("zstd", cfg!(feature = "zstd")),
];

/// Cargo does not build examples for a single test target.
static EXECUTABLES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let features = FEATURES.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| format!("--features={name}"));
    let arguments = ["build", "--examples", "--message-format=json-render-diagnostics"];
    let built = Command::new(env!("CARGO")).args(arguments).args(features).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let executable = |line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        Some((message["target"]["name"].as_str()?.to_owned(), message["executable"].as_str()?.to_owned()))
    };
    String::from_utf8(built.stdout).unwrap().lines().filter_map(executable).collect()
});

#[derive(Clone, Copy)]
pub struct Example(pub &'static str);

impl Example {
    pub fn start(self, arguments: &[&str]) -> Running {
        let mut command = Command::new(&EXECUTABLES[self.0]);
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let (output, errors) = (lines_of(process.stdout.take().unwrap()), lines_of(process.stderr.take().unwrap()));
        Running { process, output, errors }
    }

    pub fn start_at(self, parallelism: usize, arguments: &[&str]) -> Running {
        self.start(&[arguments, &["--parallelism", &parallelism.to_string()]].concat())
    }

    /// The lines that it prints at either parallelism, sorted.
    #[track_caller]
    pub fn sorted_lines(self, arguments: &[&str]) -> Vec<String> {
        same_at_1_and_4(|parallelism| sorted(self.start_at(parallelism, arguments).finish()))
    }
}

pub struct Running {
    process: Child,
    output: Receiver<String>,
    pub errors: Receiver<String>,
}

impl Running {
    pub fn has_ended(&mut self) -> bool {
        self.process.try_wait().unwrap().is_some()
    }

    /// Gives the lines that it printed, once it has ended well.
    pub fn finish(mut self) -> Vec<String> {
        let mut lines = Vec::new();
        loop {
            match self.output.recv_timeout(DEADLINE) {
                Ok(line) => lines.push(line),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => panic!("it hangs: {:#?}", Vec::from_iter(self.errors.try_iter())),
            }
        }
        assert!(self.process.wait().unwrap().success(), "{:#?}", Vec::from_iter(&self.errors));
        lines
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn lines_of(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = channel();
    std::thread::spawn(move || BufReader::new(pipe).lines().try_for_each(|line| sender.send(line.unwrap())));
    lines
}

#[track_caller]
pub fn same_at_1_and_4<T: PartialEq + Debug>(result_at: impl Fn(usize) -> T) -> T {
    let (alone, parallel) = (result_at(1), result_at(4));
    assert_eq!(alone, parallel, "parallelism 1 is on the left, and 4 on the right");
    alone
}

pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}
