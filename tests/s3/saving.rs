//! Savepoints, the removal of old checkpoints, fencing, and a store that fails while a job runs.

use std::collections::HashSet;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex};

use crate::child::Child;
use crate::proxy::{Action, Message, Proxy};
use crate::server::{command, new_prefix, proxy, succeeds, tests, wait_until_it_says};

tests![
    savepoints_go_between_buckets_and_folders,
    a_failed_savepoint_spares_an_object_of_its_name,
    a_savepoint_that_has_been_copied_is_not_asked_for_again,
    a_prefix_is_taken_as_it_is_written,
    a_large_key_comes_back_whole,
    a_put_whose_answer_is_lost_counts_as_made,
    inspecting_only_reads,
    old_segments_go,
    the_older_of_two_jobs_commits_nothing_more,
    the_late_claim_of_a_killed_job_does_not_keep_the_next_one_out,
    a_job_outlasts_an_outage,
    a_store_that_falls_silent_does_not_hang_a_stop,
];

/// Runs the job "words" with these variables, and returns its counts.
fn counts(proxy: &Proxy, variables: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let log = succeeds(command("words", folder.path(), "", proxy).envs(variables.iter().copied()));
    log.lines().filter(|line| !line.contains(' ')).collect::<Vec<_>>().join(" ")
}

fn savepoints_go_between_buckets_and_folders() {
    let (proxy, folder) = (proxy(|_| Action::Pass), tempfile::tempdir().unwrap());
    let local = |name| folder.path().join(name).display().to_string();
    let (first, second, third, fourth) = (new_prefix(), local("second"), new_prefix(), new_prefix());
    assert_eq!(counts(&proxy, &[("WORDS", "a b a"), ("SAVEPOINT", &first)]), "a=1 b=1 a=2");
    let steps = [(&first, new_prefix(), &second), (&second, local("saved"), &third), (&third, new_prefix(), &fourth)];
    for ((from, dir, to), expected) in steps.into_iter().zip(["a=3 b=2", "a=4 b=3", "a=5 b=4"]) {
        let variables = [("WORDS", "a b"), ("RESTORE", from), ("CHECKPOINT_DIR", &dir), ("SAVEPOINT", to)];
        assert_eq!(counts(&proxy, &variables), expected);
    }
    // The same command, run again, goes on and does not go back.
    let variables = [("WORDS", "a"), ("RESTORE", &fourth), ("CHECKPOINT_DIR", &new_prefix())];
    assert_eq!([counts(&proxy, &variables), counts(&proxy, &variables)], ["a=6", "a=7"]);

    let mut again = Child::spawn(command("words", folder.path(), "", &proxy).env("SAVEPOINT", &first), 0);
    assert!(!again.wait().success() && again.log().contains("already exists"), "{}", again.log());
    assert_eq!(counts(&proxy, &[("WORDS", "a"), ("RESTORE", &first)]), "a=3");
}

fn a_failed_savepoint_spares_an_object_of_its_name() {
    let (store, folder, first) = (proxy(|_| Action::Pass), tempfile::tempdir().unwrap(), new_prefix());
    assert_eq!(counts(&store, &[("WORDS", "a"), ("SAVEPOINT", &first)]), "a=1");
    let full = proxy(|request| match request.word(0) {
        "PUT" if request.word(1).ends_with(".seg") => Action::Answer(403, String::new()),
        _ => Action::Pass,
    });
    let mut job = command("words", folder.path(), "", &full);
    let mut failing = Child::spawn(job.env("SAVEPOINT", format!("{first}/manifest")), 0);
    assert!(!failing.wait().success() && failing.log().contains("answered 403"), "{}", failing.log());
    assert_eq!(counts(&store, &[("WORDS", "a"), ("RESTORE", &first)]), "a=2");
}

fn a_savepoint_that_has_been_copied_is_not_asked_for_again() {
    let (store, folder, savepoint) = (proxy(|_| Action::Pass), tempfile::tempdir().unwrap(), new_prefix());
    assert_eq!(counts(&store, &[("WORDS", "a"), ("SAVEPOINT", &savepoint)]), "a=1");
    let variables = [("WORDS", "a"), ("RESTORE", &savepoint), ("CHECKPOINT_DIR", folder.path().to_str().unwrap())];
    assert_eq!(counts(&store, &variables), "a=2");
    assert_eq!(counts(&proxy(|_| Action::Answer(403, String::new())), &variables), "a=3");
}

fn a_prefix_is_taken_as_it_is_written() {
    let (proxy, prefix) = (proxy(|_| Action::Pass), format!("{}/50%25 größer+#?", new_prefix()));
    assert_eq!(counts(&proxy, &[("WORDS", "a"), ("CHECKPOINT_DIR", &prefix)]), "a=1");
    assert_eq!(counts(&proxy, &[("WORDS", "a"), ("CHECKPOINT_DIR", &format!("{prefix}/"))]), "a=2");
    let objects = proxy.seen.objects.lock().unwrap();
    assert!(objects.iter().all(|url| url.contains("/50%2525%20gr%C3%B6%C3%9Fer%2B%23%3F/")), "{objects:?}");
}

fn a_large_key_comes_back_whole() {
    let (proxy, prefix) = (proxy(|_| Action::Pass), new_prefix());
    assert_eq!(counts(&proxy, &[("WORDS", "a"), ("WIDTH", "20000000"), ("SAVEPOINT", &prefix)]), "a=1");
    assert_eq!(counts(&proxy, &[("WORDS", "a"), ("WIDTH", "20000000"), ("RESTORE", &prefix)]), "a=2");
}

fn a_put_whose_answer_is_lost_counts_as_made() {
    let (tried, prefix, savepoint) = (Mutex::new(HashSet::new()), new_prefix(), new_prefix());
    let proxy = proxy(move |request| {
        let is_first_try = request.word(0) == "PUT" && tried.lock().unwrap().insert(request.first_line.clone());
        if is_first_try { Action::CutAnswer(0) } else { Action::Pass }
    });
    assert_eq!(counts(&proxy, &[("WORDS", "a"), ("CHECKPOINT_DIR", &prefix), ("SAVEPOINT", &savepoint)]), "a=1");
    assert_eq!(counts(&proxy, &[("WORDS", "a"), ("CHECKPOINT_DIR", &prefix)]), "a=2");
    assert_eq!(counts(&proxy, &[("WORDS", "a"), ("RESTORE", &savepoint)]), "a=2");
}

fn inspecting_only_reads() {
    let (prefix, folder) = (new_prefix(), tempfile::tempdir().unwrap());
    counts(&proxy(|_| Action::Pass), &[("WORDS", "a a"), ("CHECKPOINT_DIR", &prefix)]);
    let store =
        proxy(|request| if request.word(0) == "GET" { Action::Pass } else { Action::Answer(403, String::new()) });
    let flags = format!("--inspect-checkpoint {prefix} --inspect-stage counts");
    let output = command("endless", folder.path(), &flags, &store).output().unwrap();
    let expected = r#"{"table":"values","key":"a","value":2}"#;
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim_end(), expected, "{output:?}");
}

fn old_segments_go() {
    let (proxy, folder) = (proxy(|_| Action::Pass), tempfile::tempdir().unwrap());
    let flags = format!("--checkpoint-dir {} --checkpoint-interval 1ms --parallelism 1", new_prefix());
    // What the killed runs leave half done must go too.
    for puts in [101, 202, 303, 400] {
        let mut child = Child::spawn(&mut command("endless", folder.path(), &flags, &proxy), 0);
        assert!(child.wait_unless(|| proxy.seen.puts.load(Relaxed) >= puts).is_none(), "{}", child.log());
        if puts == 400 {
            child.signal("TERM");
            assert!(child.wait().success() && child.log().contains("resuming from"), "{}", child.log());
        }
    }
    let objects = proxy.seen.objects.lock().unwrap();
    assert!(objects.len() < 25, "{objects:#?}");
}

fn the_older_of_two_jobs_commits_nothing_more() {
    let (proxy, folder) = (proxy(|_| Action::Pass), tempfile::tempdir().unwrap());
    let flags = format!("--checkpoint-dir {} --checkpoint-interval 10ms --parallelism 1", new_prefix());
    let start = |index: usize, line: &str| {
        let mut child = Child::spawn(&mut command("lines", folder.path(), &flags, &proxy), index);
        let mut input = child.take_input();
        writeln!(input, "{line}").unwrap();
        wait_until_it_says(&mut child, &folder.path().join(format!("log-{index}")), &format!("committed {line}"));
        (child, input)
    };
    let (mut older, mut old_input) = start(0, "one");
    // Frozen, it cannot notice the newer job before it has a line to commit.
    older.signal("STOP");
    let (mut newer, mut new_input) = start(1, "two");
    writeln!(old_input, "three").unwrap();
    older.signal("CONT");
    let (status, log) = (older.wait(), older.log());
    assert!(status.code() == Some(1) && log.contains("taken over") && !log.contains("committed three"), "{log}");

    writeln!(new_input, "four").unwrap();
    drop(new_input);
    assert!(newer.wait().success() && newer.log().contains("committed four"), "{}", newer.log());
}

fn the_late_claim_of_a_killed_job_does_not_keep_the_next_one_out() {
    let is_claim = |request: &Message| request.word(0) == "PUT" && request.word(1).ends_with(".attempt-1");
    let (folder, prefix) = (tempfile::tempdir().unwrap(), new_prefix());
    let [is_sent, may_arrive] = [(); 2].map(|()| Arc::new(Barrier::new(2)));
    let waits = [is_sent.clone(), may_arrive.clone()];
    let slow = proxy(move |request| {
        waits.iter().filter(|_| is_claim(request)).for_each(|moment| _ = moment.wait());
        Action::Pass
    });
    let mut killed = Child::spawn(command("words", folder.path(), "", &slow).env("CHECKPOINT_DIR", &prefix), 0);
    is_sent.wait();
    killed.kill();
    killed.wait();

    let next = proxy(move |request| {
        if is_claim(request) {
            may_arrive.wait();
            while !slow.seen.objects.lock().unwrap().contains(request.word(1)) {
                std::thread::yield_now();
            }
        }
        Action::Pass
    });
    assert_eq!(counts(&next, &[("WORDS", "a b a"), ("CHECKPOINT_DIR", &prefix)]), "a=1 b=1 a=2");
}

/// A job that has committed a line, after which the store does `action` until the flag is cleared.
fn in_an_outage(
    folder: &std::path::Path,
    action: fn() -> Action,
) -> (Child, std::process::ChildStdin, Arc<AtomicBool>) {
    let is_down = Arc::new(AtomicBool::new(false));
    let seen_down = is_down.clone();
    let proxy = proxy(move |_| if seen_down.load(Relaxed) { action() } else { Action::Pass });
    let flags = format!("--checkpoint-dir {} --checkpoint-interval 10ms --parallelism 1", new_prefix());
    let mut child = Child::spawn(command("lines", folder, &flags, &proxy).env("AWS_TIMEOUT", "1s"), 0);
    let mut input = child.take_input();
    writeln!(input, "one").unwrap();
    wait_until_it_says(&mut child, &folder.join("log-0"), "committed one");
    is_down.store(true, Relaxed);
    writeln!(input, "two").unwrap();
    (child, input, is_down)
}

fn a_job_outlasts_an_outage() {
    let folder = tempfile::tempdir().unwrap();
    let (mut child, _input, is_down) = in_an_outage(folder.path(), || Action::Answer(503, String::new()));
    wait_until_it_says(&mut child, &folder.path().join("log-0"), "answered 503");
    assert!(!child.log().contains("committed two"), "{}", child.log());
    is_down.store(false, Relaxed);
    wait_until_it_says(&mut child, &folder.path().join("log-0"), "committed two");
}

fn a_store_that_falls_silent_does_not_hang_a_stop() {
    let folder = tempfile::tempdir().unwrap();
    let (mut child, _input, _) = in_an_outage(folder.path(), || Action::Ignore);
    child.signal("TERM");
    let (status, log) = (child.wait(), child.log());
    assert!(
        status.code() == Some(1) && log.contains("did not answer in time") && !log.contains("committed two"),
        "{log}"
    );
}
