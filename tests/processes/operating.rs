//! What only shows from outside a job's process: its help, its system calls, its use of the processor, and its stack.

use std::fs;
use std::path::Path;
use std::time::Duration;

use libtest_mimic::Trial;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tempfile::tempdir;

use crate::child::{Child, command, entries, trials_of, under};
use crate::ports::hosts;
use crate::tools::installed;

pub fn trials() -> Vec<Trial> {
    let tests: [(&str, fn()); _] = [
        ("the_help_is_grouped_and_has_only_what_is_built_in", help),
        ("state_nested_200_000_deep_is_refused_when_it_is_saved", nested_state),
        ("every_new_folder_of_checkpoints_is_synced_into_its_parent", || new_folders("nothing")),
        ("every_new_folder_of_parts_is_synced_into_its_parent", || new_folders("deep folders")),
        ("nothing_spins_while_a_restore_is_slow", slow_restore),
    ];
    trials_of("operating", &tests)
}

fn help() {
    let help = command("nothing", Path::new("."), "--help").output().unwrap().stdout;
    let help = String::from_utf8(help).unwrap();
    let is_under =
        |heading: &str, flag: &str| help.split("\n\n").any(|it| it.starts_with(heading) && it.contains(flag));
    assert!(is_under("Job options:", "--parallelism") && is_under("Checkpoints:", "--savepoint-to"), "{help}");
    assert!(is_under("Cluster:", "--cluster-listen"), "{help}");
    assert_eq!(is_under("State on disk:", "--state-memory"), cfg!(feature = "disk-state"), "{help}");
    let built_in = [cfg!(feature = "disk-state"), cfg!(feature = "ui"), cfg!(feature = "s3")];
    assert_eq!(["--state-", "--ui", "s3://"].map(|text| help.contains(text)), built_in, "{help}");
}

/// Is written as so many lists, one inside the other.
#[derive(Clone)]
pub struct Nested(pub u32);

impl Serialize for Nested {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.checked_sub(1).map(Self))
    }
}

impl<'de> Deserialize<'de> for Nested {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<Self>::deserialize(deserializer).map(|inner| Self(inner.first().map_or(0, |it| it.0 + 1)))
    }
}

fn nested_state() {
    let folder = tempdir().unwrap();
    // The second run would restore what the first has saved.
    for _ in 0..2 {
        let mut child = Child::spawn(&mut command("nested", folder.path(), "--checkpoint-dir saved"), 0);
        assert!(child.wait().code() == Some(1) && child.log().contains("more than 1000 levels"), "{}", child.log());
    }
}

fn new_folders(job: &str) {
    let Some(_) = installed("strace") else { return };
    let folder = tempdir().unwrap();
    let here = folder.path().canonicalize().unwrap();
    let strace = ["strace", "-f", "-y", "-z", "-qq", "-e", "trace=/^(mkdir|mkdirat|fsync)$", "-o", "calls"];
    for flags in ["--checkpoint-dir a/b/saved", "--checkpoint-dir a/b/saved --savepoint-to c/d/copy"] {
        let mut child = Child::spawn(&mut under(&strace, &command(job, &here, flags)), 0);
        assert!(child.wait().success(), "{}", child.log());
        let calls = fs::read_to_string(here.join("calls")).unwrap();
        let (mut made, mut unsynced) = (0, Vec::new());
        for call in calls.lines() {
            if call.contains("mkdir") {
                made += 1;
                unsynced.push(here.join(call.split('"').nth(1).unwrap()));
            } else if let Some(synced) = call.split(['<', '>']).nth(1) {
                unsynced.retain(|new| new.parent() != Some(Path::new(synced)));
            }
        }
        unsynced.retain(|new| new.exists());
        assert!(made >= 3 && unsynced.is_empty(), "{unsynced:?} could be lost:\n{calls}");
    }
}

const HOLD: &str = "STREAM_DSL_TEST_HOLD";

/// A worker that reads one back says so, and never goes on, if its process has the variable [`HOLD`].
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct SlowKey(pub String);

impl<'de> Deserialize<'de> for SlowKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if std::env::var_os(HOLD).is_some() && std::thread::current().name().is_some_and(|it| it.starts_with("worker"))
        {
            println!("restoring");
            std::thread::sleep(Duration::from_secs(3600));
        }
        String::deserialize(deserializer).map(Self)
    }
}

/// The milliseconds that its threads have had on a processor, and how often they were put on one.
fn activity(child: &Child) -> [u64; 2] {
    let mut total = [0, 0];
    for thread in entries(Path::new(&format!("/proc/{}/task", child.id()))) {
        // A thread may end meanwhile.
        let figures = fs::read_to_string(thread.join("schedstat")).unwrap_or_default();
        if let [nanoseconds, _, turns] = Vec::from_iter(figures.split_whitespace().flat_map(str::parse::<u64>))[..] {
            total = [total[0] + nanoseconds / 1_000_000, total[1] + turns];
        }
    }
    total
}

fn assert_idle(children: &[&Child]) {
    let before = Vec::from_iter(children.iter().map(|child| activity(child)));
    std::thread::sleep(Duration::from_secs(1));
    for (child, before) in children.iter().zip(before) {
        let now = activity(child);
        let [busy, turns] = [0, 1].map(|at| now[at].saturating_sub(before[at]));
        assert!(now[1] > 0 && busy < 200 && turns < 2_500, "{busy} ms in {turns} turns: {}", child.log());
    }
}

fn slow_restore() {
    if !Path::new("/proc/self/schedstat").exists() {
        return eprintln!("skipped: this system does not tell how busy a thread is");
    }
    let (folder, hosts) = (tempdir().unwrap(), hosts(2).join(","));
    let words = String::from_iter((0..100).map(|n| format!("{n}\n")));
    fs::write(folder.path().join("input"), &words).unwrap();
    let job = |more: &str| {
        let flags = format!("--parallelism 2 --checkpoint-dir saved --checkpoint-interval 10ms {more}");
        command("slow restore", folder.path(), &flags)
    };
    let mut saving = Child::spawn(&mut job(""), 0);
    saving.wait_unless(|| folder.path().join("out.txt").metadata().is_ok_and(|it| it.len() == words.len() as u64));
    saving.signal("TERM");
    assert!(saving.wait().success(), "{}", saving.log());

    let mut alone = Child::spawn(job("").env(HOLD, "1"), 0);
    alone.wait_for_output();
    assert_idle(&[&alone]);
    drop(alone);

    let member = |process| job(&format!("--hosts {hosts} --process {process}"));
    let (mut first, mut second) = (Child::spawn(&mut member(0), 0), Child::spawn(member(1).env(HOLD, "1"), 1));
    second.wait_for_output();
    assert_idle(&[&first, &second]);
    // Before its restart, the second now waits for its worker.
    first.kill();
    let log = folder.path().join("log-1");
    assert_eq!(second.wait_unless(|| fs::read_to_string(&log).unwrap().contains("restart 1 of 1")), None);
    assert_idle(&[&second]);
}
