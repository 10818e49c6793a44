//! A job is killed again and again, at other parallelisms, until it finishes.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use fastrand::Rng;

use crate::child::{Child, output, undisturbed};
use crate::ports::hosts;
use crate::proxy::{Action, Proxy};
use crate::server::{command, new_prefix, proxy, tests};

tests![
    a_killed_job_resumes_at_another_parallelism,
    faults_and_kills_leave_the_output_exact,
    listings_may_come_in_pages_and_backwards,
    a_cluster_needs_no_shared_folder,
];

fn a_killed_job_resumes_at_another_parallelism() {
    survives(&proxy(|_| Action::Pass), 1, 4);
}

fn faults_and_kills_leave_the_output_exact() {
    survives(&faulty(), 1, 20);
}

fn listings_may_come_in_pages_and_backwards() {
    survives(&proxy(|_| Action::Page), 1, 4);
}

fn a_cluster_needs_no_shared_folder() {
    survives(&faulty(), 2, 6);
}

pub fn seed() -> u64 {
    std::env::var("SEED").map_or(1, |seed| seed.parse().expect("a number"))
}

/// It spoils one request in six.
pub fn faulty() -> Proxy {
    let random = Mutex::new(Rng::with_seed(seed()));
    proxy(move |_| {
        let mut random = random.lock().unwrap();
        match random.u8(..30) {
            0 => Action::Answer(503, "<Error><Code>SlowDown</Code></Error>".to_owned()),
            1 => Action::HangUp,
            2 => Action::CutAnswer(0),
            3 => Action::CutAnswer(random.u8(128..)),
            4 => Action::DenySuccess,
            5 | 6 => Action::Delay(Duration::from_millis(random.u64(..100))),
            _ => Action::Pass,
        }
    })
}

/// Goes on until there have been so many kills, and two runs have resumed in mid-stream.
fn survives(proxy: &Proxy, processes: usize, wanted: usize) {
    static EXPECTED: LazyLock<[Vec<String>; 2]> = LazyLock::new(|| undisturbed("mixed"));
    let (mut random, mut kills, mut resumes) = (Rng::with_seed(seed()), 0, 0);
    for round in 0.. {
        assert!(round < 30, "only {resumes} runs have resumed after {kills} kills");
        let (prefix, folders) = (new_prefix(), Vec::from_iter((0..processes).map(|_| tempfile::tempdir().unwrap())));
        for (run, parallelism) in [2, 4, 1, 3].into_iter().cycle().enumerate() {
            let (hosts, parallelism) = (hosts(processes).join(","), parallelism * processes);
            let start = |process: usize| {
                let mut flags =
                    format!("--checkpoint-dir {prefix} --checkpoint-interval 10ms --parallelism {parallelism}");
                if processes > 1 {
                    flags += &format!(" --hosts {hosts} --process {process}");
                }
                Child::spawn(&mut command("mixed", folders[process].path(), &flags, proxy), process)
            };
            let last_request = proxy.seen.requests.load(Relaxed) + random.usize(1..80);
            let mut children: Vec<_> = (0..processes).map(start).collect();
            let ended = children[0].wait_unless(|| run < 10 && proxy.seen.requests.load(Relaxed) >= last_request);
            if ended.is_none() {
                children.iter_mut().for_each(Child::kill);
            }
            for child in &mut children {
                let (status, log) = (child.wait(), child.log());
                let lost_a_peer = ended.is_none() && log.contains("process 0 (127.0.0.1");
                assert!(status.success() || status.signal() == Some(9) || lost_a_peer, "seed {}: {log}", seed());
                assert!(!log.contains("panicked"), "seed {}: {log}", seed());
            }
            resumes += usize::from(children[0].log().contains("resuming from s3://"));
            if ended.is_some() {
                break;
            }
            kills += 1;
        }
        assert!(output(folders[0].path()) == *EXPECTED, "seed {}: the output is not an undisturbed run's", seed());
        for folder in &folders[1..] {
            assert_eq!(folder.path().read_dir().unwrap().count(), 1, "a follower has written more than its log");
        }
        if kills >= wanted && resumes >= 2 {
            break;
        }
    }
}
