//! Real processes are killed or stopped, and resume with another parallelism and number of processes.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::child::Child;
use crate::jobs::{job_command, records};
use crate::ports::hosts;
use crate::receiver::{Receiver, Reply, Seen, assert_no_secret, status, with_headers};
use crate::support::{assert_has, sorted};

crate::tests! {
    each_record_keeps_one_key_of_its_own,
    each_refused_record_is_set_aside_once,
    sigterm_ends_a_job_whose_receiver_is_stuck_and_nothing_is_lost,
}

/// The processes and the parallelism of a run.
const SHAPES: [(usize, usize); 5] = [(1, 1), (1, 4), (2, 2), (1, 3), (3, 5)];
const KILLS_IN_A_ROUND: u64 = 8;

fn start(job: &str, receiver: &Receiver, folder: &Path, (processes, parallelism): (usize, usize)) -> Vec<Child> {
    let hosts = hosts(processes).join(",");
    let spawn = |process| {
        let cluster = if processes > 1 { format!("--hosts {hosts} --process {process}") } else { String::new() };
        let flags = format!("--checkpoint-dir saved --parallelism {parallelism} {cluster}");
        Child::spawn(&mut job_command(job, &receiver.url(), folder, &flags), process)
    };
    (0..processes).map(spawn).collect()
}

fn assert_all_succeed(children: &mut [Child]) {
    for child in children {
        assert!(child.wait().success(), "{}", child.log());
        assert_no_secret(&child.log());
    }
}

fn is_refused(record: u32) -> bool {
    record % 7 == 4
}

fn picky(seen: &Seen) -> Reply {
    status(if is_refused(seen.body.parse().unwrap()) { 400 } else { 200 })
}

fn assert_set_aside_once(folder: &Path) {
    let text = fs::read_to_string(folder.join("refused.txt")).unwrap();
    let refused: Vec<u32> = sorted(text.lines().map(|line| line.parse().unwrap()).collect());
    assert!(refused == Vec::from_iter(records().into_iter().filter(|&record| is_refused(record))));
}

fn survives(job: &str, answer: fn(&Seen) -> Reply, check: fn(&Path)) {
    let setting = |name, default: u64| std::env::var(name).map_or(default, |value| value.parse().expect("a number"));
    let (mut random, mut repeats) = (Rng::with_seed(setting("SEED", 1) + job.len() as u64), 0);
    for _ in 0..setting("KILLS", 32).div_ceil(2 * KILLS_IN_A_ROUND) {
        let (receiver, folder) = (Receiver::new(answer), tempfile::tempdir().unwrap());
        for _ in 0..KILLS_IN_A_ROUND {
            let mut children = start(job, &receiver, folder.path(), SHAPES[random.usize(..SHAPES.len())]);
            // Most kills come among requests, and the others around the first checkpoints of a run.
            let (requests, began) = (receiver.count.get() + random.usize(1..2500), Instant::now());
            let patience = if random.u8(..4) == 0 { Duration::from_millis(random.u64(..80)) } else { Duration::MAX };
            let exit = children[0].wait_unless(|| receiver.count.get() >= requests || began.elapsed() > patience);
            assert!(exit.is_none_or(|exit| exit.success()), "{}", children[0].log());
            let victim = random.usize(..children.len());
            children[victim].kill();
        }
        assert_all_succeed(&mut start(job, &receiver, folder.path(), SHAPES[random.usize(..SHAPES.len())]));
        assert!(receiver.once_per_key() == records(), "a record has no key of its own, or two");
        check(folder.path());
        repeats += receiver.count.get() - records().len();
    }
    assert!(repeats > 0, "no kill made the job repeat a request");
}

fn each_record_keeps_one_key_of_its_own() {
    survives("plain", |_| status(200), |_| {});
}

fn each_refused_record_is_set_aside_once() {
    survives("rejects", picky, assert_set_aside_once);
}

fn sigterm_ends_a_job_whose_receiver_is_stuck_and_nothing_is_lost() {
    let troubles: [(fn() -> Reply, _); 2] =
        [(|| Reply::Silence, (1, 2)), (|| with_headers(429, "Retry-After: 500"), (2, 2))];
    std::thread::scope(|scope| {
        for (trouble, shape) in troubles {
            scope.spawn(move || stop_and_resume(trouble, shape));
        }
    });
}

fn stop_and_resume(trouble: fn() -> Reply, shape: (usize, usize)) {
    let (is_stuck, folder) = (Arc::new(AtomicBool::new(true)), tempfile::tempdir().unwrap());
    let stuck = is_stuck.clone();
    let receiver = Receiver::new(move |seen| if stuck.load(SeqCst) { trouble() } else { picky(seen) });
    let mut children = start("rejects", &receiver, folder.path(), shape);
    receiver.count.wait_for(1);
    // In a cluster, this is not the process that waits for the receiver.
    children.last().unwrap().signal("TERM");
    assert_all_succeed(&mut children);
    assert_has(&children[0].log(), &["stays in the checkpoint", "stopped at"]);
    is_stuck.store(false, SeqCst);
    assert_all_succeed(&mut start("rejects", &receiver, folder.path(), (1, 3)));
    assert!(receiver.once_per_key() == records());
    assert_set_aside_once(folder.path());
}
