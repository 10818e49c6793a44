//! Builds the examples, and runs them as programs.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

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
fn build(example: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--example", example, "--message-format=json-render-diagnostics"]);
    cargo.args(FEATURES.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| format!("--features={name}")));
    // Cargo sets these for a test. `ring` watches them, and would be built again with all that depends on it.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    let built = cargo.output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let executable =
        |line| Some(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?.to_owned());
    String::from_utf8(built.stdout).unwrap().lines().find_map(executable).unwrap()
}

#[derive(Clone, Copy)]
pub struct Example(pub &'static str);

/// The command for a program of `docs/recipes.md`, which reads and writes in `folder`.
pub fn recipe(name: &str, folder: &Path, parallelism: usize) -> Command {
    let mut command = Example("recipes").command();
    command.env("RECIPE", name).current_dir(folder).arg(format!("--parallelism={parallelism}"));
    command
}

impl Example {
    fn command(self) -> Command {
        static EXECUTABLES: Mutex<BTreeMap<&str, String>> = Mutex::new(BTreeMap::new());
        let mut executables = EXECUTABLES.lock().unwrap_or_else(PoisonError::into_inner);
        Command::new(executables.entry(self.0).or_insert_with(|| build(self.0)))
    }

    pub fn start(self, arguments: &[&str]) -> Running {
        Running::start(self.command().args(arguments))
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
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (output, errors) = (lines_of(process.stdout.take().unwrap()), lines_of(process.stderr.take().unwrap()));
        Self { process, output, errors }
    }

    /// Waits until `holds`, and shows what the program said if it ends first.
    #[track_caller]
    pub fn wait_until(&mut self, mut holds: impl FnMut() -> bool) {
        let began = Instant::now();
        while !holds() {
            assert!(!self.has_ended(), "it has ended: {:#?}", Vec::from_iter(&self.errors));
            assert!(began.elapsed() < DEADLINE, "it hangs: {:#?}", Vec::from_iter(self.errors.try_iter()));
            std::thread::sleep(Duration::from_millis(20));
        }
    }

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
