//! What a job does when it is told to stop, or when one of its processes freezes.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use libtest_mimic::Trial;
use tempfile::tempdir;

use crate::child::{Child, command, entries, output, signal, trials_of, under, undisturbed};
use crate::ports::hosts;
use crate::tools::{has_noted_its_input, installed};

const LINGER: &str = "STREAM_DSL_TEST_LINGER";

pub fn trials() -> Vec<Trial> {
    let tests: [(&str, fn()); _] = [
        ("a_signal_takes_a_last_checkpoint_and_the_same_command_goes_on", stop_and_go_on),
        ("a_pipe_that_the_same_signal_closes_is_not_the_end_of_the_input", signal_to_a_pipeline),
        ("a_later_signal_exits_at_once", later_signal),
        ("the_two_signals_of_timeout_are_one_clean_stop", echoed_signal),
        ("without_checkpoints_a_signal_is_no_success", signal_without_checkpoints),
        ("a_drained_job_fires_its_open_windows_and_succeeds", drained),
        ("process_1_of_a_container_stops_as_any_other", first_process),
        ("a_cluster_that_stops_leaves_no_thread_behind", stopped_cluster),
        ("the_others_name_a_process_that_has_gone_silent", silent_process),
    ];
    trials_of("signals", &tests)
}

fn stop_and_go_on() {
    let folder = tempdir().unwrap();
    let start = || Child::spawn(&mut command("windows", folder.path(), "--parallelism 1 --checkpoint-dir saved"), 0);
    let written = || folder.path().join("out.txt").metadata().map_or(0, |file| file.len());
    for signal in ["INT", "TERM"] {
        let (before, mut child) = (written(), start());
        child.wait_unless(|| written() > before);
        child.signal(signal);
        assert!(child.wait().success() && child.log().contains("stopped at"), "{}", child.log());
        let [lines, parts] = output(folder.path());
        assert_eq!(lines, parts, "the last checkpoint is committed");
    }
    for says in ["resuming from", "already finished"] {
        let mut child = start();
        assert!(child.wait().success() && child.log().contains(says), "{}", child.log());
        assert!(output(folder.path()) == undisturbed("windows"));
    }
}

fn drained() {
    let folder = tempdir().unwrap();
    let mut child = Child::spawn(&mut command("piped", folder.path(), "--drain-on-stop"), 0);
    let mut input = child.take_input();
    input.write_all(b"a line\n").unwrap();
    child.wait_for_output();
    child.signal("TERM");
    assert!(child.wait().success(), "{}", child.log());
    assert!(std::fs::read_to_string(folder.path().join("out.txt")).unwrap().ends_with("\"value\":1}\n"));
}

fn signal_to_a_pipeline() {
    let folder = tempdir().unwrap();
    for (is_interrupted, output) in [(true, ""), (false, "{\"key\":null,\"start\":0,\"end\":3600000,\"value\":2}\n")] {
        let mut child = Child::spawn(&mut command("piped", folder.path(), "--checkpoint-dir saved"), 0);
        let mut input = child.take_input();
        input.write_all(b"a line\n").unwrap();
        child.wait_for_output();
        if is_interrupted {
            child.signal("INT");
        }
        drop(input);
        assert!(child.wait().success(), "{}", child.log());
        assert_eq!(std::fs::read_to_string(folder.path().join("out.txt")).unwrap(), output);
    }
}

/// Signals the job "stuck", whose process is `target`, until `child` has exited.
fn insist(child: &mut Child, target: u32, folder: &Path) -> ExitStatus {
    signal(target, "TERM");
    // The last checkpoint has begun, and will wait for the stuck sink for ever.
    assert_eq!(child.wait_unless(|| folder.join("saved/.checkpoint-1.pending").exists()), None);
    let again = || {
        // It may just have gone.
        Command::new("sh").args(["-c", r#"kill "$0" && sleep 0.1"#, &target.to_string()]).output().unwrap();
        false
    };
    child.wait_unless(again).unwrap()
}

fn later_signal() {
    let folder = tempdir().unwrap();
    let mut child = Child::spawn(&mut command("stuck", folder.path(), "--checkpoint-dir saved"), 0);
    child.wait_for_output();
    let target = child.id();
    assert_eq!(insist(&mut child, target, folder.path()).signal(), Some(15));
}

fn echoed_signal() {
    let Some(_) = installed("timeout") else { return };
    let folder = tempdir().unwrap();
    let job = || command("endless", folder.path(), "--parallelism 1 --checkpoint-dir saved");
    for _ in 0..5 {
        let mut timeout = Child::spawn(&mut under(&["timeout", "--preserve-status", "2m"], &job()), 0);
        timeout.wait_for_output();
        // Its time is up.
        timeout.signal("ALRM");
        assert!(timeout.wait().success() && timeout.log().contains("stopped at"), "{}", timeout.log());
        // Its two signals often arrive as one. These do not.
        let mut child = Child::spawn(&mut job(), 0);
        child.wait_for_output();
        let twice = ["-c", r#"kill "$0"; sleep 0.001; kill "$0""#, &child.id().to_string()];
        assert!(Command::new("sh").args(twice).status().unwrap().success());
        assert!(child.wait().success() && child.log().contains("stopped at"), "{}", child.log());
    }
}

fn first_process() {
    let Some(_) = installed("unshare") else { return };
    let container = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"];
    if !Command::new(container[0]).args(&container[1..]).arg("true").status().unwrap().success() {
        assert!(std::env::var_os("STREAM_DSL_NEEDS_TOOLS").is_none(), "this user cannot make namespaces");
        return eprintln!("skipped: this user cannot make namespaces");
    }
    let start = |job, flags| {
        let folder = tempdir().unwrap();
        let mut child = Child::spawn(&mut under(&container, &command(job, folder.path(), flags)), 0);
        child.wait_for_output();
        let inside = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", child.id())).unwrap();
        (child, inside.trim().parse().unwrap(), folder)
    };
    for (flags, name, code) in [("", "TERM", 143), ("", "INT", 130), ("--checkpoint-dir saved", "TERM", 0)] {
        let (mut child, inside, _folder) = start("endless", flags);
        signal(inside, name);
        assert_eq!(child.wait().code(), Some(code), "{}", child.log());
    }
    let (mut child, inside, folder) = start("stuck", "--checkpoint-dir saved");
    assert_eq!(insist(&mut child, inside, folder.path()).code(), Some(143));
}

/// In a job's process, waits until no other thread is left. A program would else exit before it saw how they end.
pub fn linger_if_asked() {
    while std::env::var_os(LINGER).is_some() && entries(Path::new("/proc/self/task")).len() > 1 {
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// `.ci/abort` runs this in a program that cannot unwind.
fn stopped_cluster() {
    for secret in ["", "a secret of thirty-two characters"] {
        let (folder, hosts) = (tempdir().unwrap(), hosts(2).join(","));
        let flags =
            |process| format!("--checkpoint-dir saved --checkpoint-interval 20ms --hosts {hosts} --process {process}");
        let mut children = [0, 1].map(|process| {
            let mut job = command("endless", folder.path(), &flags(process));
            Child::spawn(job.env("STREAM_DSL_SECRET", secret).env(LINGER, "1"), process)
        });
        children[0].wait_unless(|| has_noted_its_input(&folder.path().join("saved")));
        children[1].signal("TERM");
        for child in &mut children {
            let status = child.wait();
            assert!(status.success() && !child.log().contains("panicked"), "{status}: {}", child.log());
        }
    }
}

fn signal_without_checkpoints() {
    let folder = tempdir().unwrap();
    let mut child = Child::spawn(&mut command("endless", folder.path(), ""), 0);
    child.wait_for_output();
    child.signal("TERM");
    assert_eq!(child.wait().signal(), Some(15));
}

fn silent_process() {
    let (folder, hosts) = (tempdir().unwrap(), hosts(3));
    let flags = |process| format!("--parallelism 3 --hosts {} --process {process}", hosts.join(","));
    let mut children =
        [0, 1, 2].map(|process| Child::spawn(&mut command("endless", folder.path(), &flags(process)), process));
    children.iter_mut().for_each(Child::wait_for_output);
    children[1].signal("STOP");
    for survivor in [0, 2].map(|process| {
        children[process].wait().code() == Some(1)
            && children[process].log().contains(&format!("process 1 ({}) has been silent", hosts[1]))
    }) {
        assert!(survivor, "{}\n{}", children[0].log(), children[2].log());
    }
}
