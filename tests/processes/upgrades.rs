//! Savepoints of a running job, and the manual's steps for upgrading and rescaling one.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use tempfile::tempdir;

use crate::child::{Child, command, entries, output, trials_of};
use crate::jobs::JOB;
use crate::ports::hosts;

const WORDS: usize = 50;

pub fn trials() -> Vec<Trial> {
    let tests: [(&str, fn()); _] = [
        ("the_steps_in_the_manual_upgrade_rescale_and_go_back", steps_in_the_manual),
        ("savepoints_of_a_running_job_are_whole_and_do_not_disturb_it", savepoints_of_a_running_job),
        ("a_savepoint_that_cannot_be_taken_says_why", refused_savepoints),
    ];
    trials_of("upgrades", &tests)
}

/// Adds each word to the input of the job "counts" once more.
fn feed(folder: &Path) {
    let mut input = File::options().create(true).append(true).open(folder.join("input")).unwrap();
    input.write_all(String::from_iter((0..WORDS).map(|word| format!("{word}\n"))).as_bytes()).unwrap();
}

/// Whether a checkpoint after the one that a job makes as it starts is complete.
fn has_saved_state(folder: &Path) -> bool {
    entries(&folder.join("saved")).iter().any(|it| !it.ends_with("checkpoint-0") && it.join("manifest").exists())
}

/// Waits until the output is that of so many feeds, each with its mark.
fn expect(child: &mut Child, folder: &Path, marks: &[&str]) {
    let lines = |(mark, count)| (0..WORDS).map(move |word| format!("{word} {count}{mark}"));
    let mut expected = Vec::from_iter(marks.iter().zip(1..).flat_map(lines));
    expected.sort_unstable();
    let is_there = || folder.join("out.txt").exists() && output(folder)[0] == expected;
    assert_eq!(child.wait_unless(is_there), None, "{}", child.log());
}

fn steps_in_the_manual() {
    let page = include_str!("../../docs/cluster.md");
    let section = page.split("\n## ").find(|section| section.starts_with("Upgrading and rescaling")).unwrap();
    let blocks = Vec::from_iter(section.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0.trim()));
    let [save, stop, upgrade, go_back] = blocks[..] else { panic!("the steps are now {blocks:?}") };

    let scratch = tempdir().unwrap();
    let folder = scratch.path();
    for (program, job) in [("job", "counts"), ("new-job", "new counts")] {
        let script = format!("#!/bin/sh\n{JOB}='{job}' exec \"$PROGRAM\" \"$@\"\n");
        fs::write(folder.join(program), script).unwrap();
        fs::set_permissions(folder.join(program), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let shell = |step: &str| {
        let mut shell = Command::new("bash");
        shell.args(["-uc", step]).current_dir(folder).env("PROGRAM", std::env::current_exe().unwrap());
        shell.envs([("CHECKPOINTS", "saved"), ("STREAM_DSL_SECRET", "a secret of thirty-two characters")]);
        shell
    };
    let on_hosts = |count, step| {
        let hosts = hosts(count).join(",");
        let start = |it: usize| Child::spawn(shell(step).env("HOSTS", &hosts).env("PROCESS", it.to_string()), it);
        Vec::from_iter((0..count).map(start))
    };
    let stop_all = |children: Vec<Child>| {
        assert!(shell(stop).env("PID", children[1].id().to_string()).status().unwrap().success());
        children.into_iter().for_each(|mut child| assert!(child.wait().success(), "{}", child.log()));
    };

    feed(folder);
    let mut old =
        on_hosts(2, "./job --hosts $HOSTS --process $PROCESS --checkpoint-dir saved --checkpoint-interval 20ms");
    expect(&mut old[0], folder, &[""]);
    old[0].wait_unless(|| has_saved_state(folder));
    assert!(shell(save).output().unwrap().status.success());
    feed(folder);
    expect(&mut old[0], folder, &["", ""]);
    stop_all(old);

    feed(folder);
    let mut new = on_hosts(3, upgrade);
    expect(&mut new[0], folder, &["", "", " new"]);
    stop_all(new);

    let mut back = on_hosts(2, go_back);
    expect(&mut back[0], folder, &["", "", ""]);
    stop_all(back);
}

fn savepoints_of_a_running_job() {
    const SAVEPOINTS: usize = 20;
    let scratch = tempdir().unwrap();
    let folder = scratch.path();
    feed(folder);
    // It deletes checkpoints as fast as it can.
    let mut running =
        Child::spawn(&mut command("counts", folder, "--checkpoint-dir saved --checkpoint-interval 1ms"), 0);
    running.wait_unless(|| has_saved_state(folder));
    for number in 0..SAVEPOINTS {
        feed(folder);
        let flags = format!("--checkpoint-dir saved --savepoint-to copy-{number}");
        let mut saving = Child::spawn(&mut command("counts", folder, &flags), 1);
        assert!(saving.wait().success() && saving.log().contains("saved saved/checkpoint-"), "{}", saving.log());
    }
    running.signal("TERM");
    assert!(running.wait().success() && !running.log().contains("warning"), "{}", running.log());
    fs::remove_dir_all(folder.join("saved")).unwrap();
    for (more, number) in [SAVEPOINTS - 1, SAVEPOINTS / 2].into_iter().enumerate() {
        feed(folder);
        let flags = format!("--restore copy-{number} --checkpoint-dir after-{number} --parallelism 3");
        expect(&mut Child::spawn(&mut command("counts", folder, &flags), 0), folder, &vec![""; SAVEPOINTS + 2 + more]);
    }
}

fn refused_savepoints() {
    let folder = tempdir().unwrap();
    assert!(Child::spawn(&mut command("nothing", folder.path(), "--checkpoint-dir saved"), 0).wait().success());
    fs::write(folder.path().join("taken"), "mine").unwrap();
    let mut stuck = Child::spawn(&mut command("stuck", folder.path(), "--checkpoint-dir begun"), 1);
    stuck.wait_for_output();
    for (flags, reason) in [
        ("--savepoint-to new --checkpoint-dir begun", "wait for its first checkpoint"),
        ("--savepoint-to new", "add `--checkpoint-dir`"),
        ("--savepoint-to new --checkpoint-dir misspelt", "misspelt has no checkpoint"),
        ("--savepoint-to taken --checkpoint-dir saved", "taken already exists"),
        ("--savepoint-to saved --checkpoint-dir saved", "saved already exists"),
    ] {
        let mut child = Child::spawn(&mut command("nothing", folder.path(), flags), 0);
        assert!(child.wait().code() == Some(1) && child.log().contains(reason), "{}", child.log());
    }
    assert!(!folder.path().join("new").exists() && !folder.path().join("misspelt").exists());
    assert_eq!(fs::read_to_string(folder.path().join("taken")).unwrap(), "mine");
}
