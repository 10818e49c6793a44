//! Starts this binary as a job, and watches it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::jobs::JOB;

const DEADLINE: Duration = Duration::from_secs(120);

pub struct Child {
    process: process::Child,
    log: PathBuf,
}

/// A job that runs in `folder`.
pub fn command(job: &str, folder: &Path, flags: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(JOB, job).env_remove("STREAM_DSL_SECRET").current_dir(folder).args(flags.split_whitespace());
    command
}

/// The same job, run by another program, as `timeout` would.
pub fn under(wrapper: &[&str], job: &Command) -> Command {
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).arg(job.get_program()).args(job.get_args()).current_dir(job.get_current_dir().unwrap());
    for (name, value) in job.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

pub fn signal(process: u32, name: &str) {
    let sent = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &process.to_string()]).status();
    assert!(sent.unwrap().success());
}

/// Makes tests of functions, with their module's name before their own.
pub fn trials_of(module: &str, tests: &[(&str, fn())]) -> Vec<libtest_mimic::Trial> {
    let trial = |&(name, test): &(&str, fn())| {
        libtest_mimic::Trial::test(format!("{module}::{name}"), move || {
            test();
            Ok(())
        })
    };
    tests.iter().map(trial).collect()
}

impl Child {
    pub fn spawn(command: &mut Command, process: usize) -> Self {
        let log = command.get_current_dir().unwrap().join(format!("log-{process}"));
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log).unwrap()).spawn();
        Self { process: process.unwrap(), log }
    }

    /// Waits for its first line of output, and reads the rest in the background.
    pub fn wait_for_output(&mut self) {
        let mut lines = BufReader::new(self.process.stdout.take().unwrap()).lines();
        assert!(lines.next().is_some(), "{}", self.log());
        std::thread::spawn(move || lines.count());
    }

    pub fn signal(&self, name: &str) {
        signal(self.id(), name);
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn take_input(&mut self) -> process::ChildStdin {
        self.process.stdin.take().unwrap()
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
    }

    /// Waits until it has exited or `condition` holds.
    pub fn wait_unless(&mut self, mut condition: impl FnMut() -> bool) -> Option<ExitStatus> {
        let began = Instant::now();
        loop {
            let status = self.process.try_wait().unwrap();
            if status.is_some() || condition() {
                return status;
            }
            assert!(began.elapsed() < DEADLINE, "the job hangs: {}", self.log());
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.wait_unless(|| false).unwrap()
    }

    /// Its standard error.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// What is in a folder, sorted. One that is missing has nothing.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()));
    paths.sort_unstable();
    paths
}

/// The lines of `out.txt` and those of the published part files, each sorted.
pub fn output(folder: &Path) -> [Vec<String>; 2] {
    let parts = fs::read_dir(folder.join("parts")).into_iter().flatten().map(|entry| entry.unwrap());
    let parts = parts.filter(|part| !part.file_name().to_string_lossy().starts_with('.')).map(|part| part.path());
    [vec![folder.join("out.txt")], parts.collect()].map(|files| {
        let text: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        lines.sort_unstable();
        lines
    })
}

pub fn undisturbed(job: &str) -> [Vec<String>; 2] {
    let folder = tempfile::tempdir().unwrap();
    let mut child = Child::spawn(&mut command(job, folder.path(), "--parallelism 1"), 0);
    assert!(child.wait().success(), "{}", child.log());
    let output = output(folder.path());
    assert!(output[0].len() > 1000);
    output
}
