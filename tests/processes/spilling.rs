//! The folder that state spills to: who may see and remove it, and what happens when its disk is full.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use tempfile::tempdir;

use crate::child::{Child, command, entries, output, undisturbed};
use crate::fuse::FUSE;
use crate::jobs::JOB;

pub fn trials() -> impl Iterator<Item = Trial> {
    let tests: [(&str, fn()); 4] = [
        ("a_full_disk_is_a_clear_error_and_the_last_checkpoint_restores", full_disk),
        ("a_start_removes_what_killed_jobs_left_and_nothing_else", leftovers),
        ("state_goes_to_a_private_folder_in_tmpdir_by_default", default_folder),
        ("a_source_does_not_read_spilled_state", source_in_the_same_folder),
    ];
    tests.into_iter().filter(|_| cfg!(feature = "disk-state")).map(|(name, test)| {
        Trial::test(format!("spilling::{name}"), move || {
            test();
            Ok(())
        })
    })
}

fn succeeds(command: &mut Command) -> String {
    let mut child = Child::spawn(command, 0);
    assert!(child.wait().success(), "{}", child.log());
    child.log()
}

/// A job that has spilled and now stands still.
fn spilled(folder: &Path, flags: &str) -> Child {
    let mut command = command("stuck with state", folder, &format!("--parallelism 1 --state-memory 10KB {flags}"));
    let mut child = Child::spawn(command.env("TMPDIR", folder.join("temporary")), 1);
    child.wait_for_output();
    child
}

fn full_disk() {
    let expected = undisturbed("large");
    for parallelism in [1, 2] {
        let folder = tempdir().unwrap();
        let flags = format!(
            "--parallelism {parallelism} --state-memory 100KB --state-dir scratch \
             --checkpoint-dir saved --checkpoint-interval 10ms"
        );
        let mut first = Child::spawn(command("large", folder.path(), &flags).env(FUSE, "Commit 2"), 0);
        assert_eq!(first.wait().signal(), Some(9), "{}", first.log());

        // No file may grow past a megabyte or two, by the shell's size of a block. The signal for that is ignored.
        let mut limited = Command::new("sh");
        limited.args(["-c", r#"trap "" XFSZ; ulimit -f 2048; exec "$@""#, "sh"]).arg(std::env::current_exe().unwrap());
        limited.args(flags.split_whitespace()).env(JOB, "large").current_dir(folder.path());
        let mut limited = Child::spawn(&mut limited, 0);
        let (status, log) = (limited.wait(), limited.log());
        let scratch = folder.path().canonicalize().unwrap().join("scratch");
        let error = log.lines().find(|line| line.starts_with("error: ")).unwrap_or_default();
        assert!(error.contains(&format!("no room left for state in {}", scratch.display())), "{log}");
        assert!(status.code() == Some(1) && error.contains("`--state-dir`") && !log.contains("panicked"), "{log}");

        let log = succeeds(&mut command("large", folder.path(), &flags));
        assert!(log.contains("resuming from"), "{log}");
        assert!(output(folder.path()) == expected, "the output differs from an undisturbed run's");
        assert_eq!(entries(&scratch), [] as [&Path; 0]);
    }
}

fn leftovers() {
    let folder = tempdir().unwrap();
    let scratch = folder.path().join("scratch");
    let _live = spilled(folder.path(), "--state-dir scratch");
    let of_the_live_job = entries(&scratch).remove(0);
    let its_files = entries(&of_the_live_job);

    // A user's own files, some with names like ours.
    let own = ["scratch/0.spill", "scratch/.stream-dsl-state-notes/lock", "linked/lock", "linked/0.spill"];
    for file in own.map(|file| folder.path().join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "mine").unwrap();
    }
    symlink("../linked", scratch.join(".stream-dsl-state-0123456789abcdef")).unwrap();
    let before = entries(&scratch);

    let mut killed = spilled(folder.path(), "--state-dir scratch");
    killed.kill();
    killed.wait();
    assert_eq!(entries(&scratch).len(), before.len() + 1);

    succeeds(&mut command("nothing", folder.path(), "--state-dir scratch"));
    assert_eq!(entries(&scratch), before);
    assert_eq!(entries(&of_the_live_job), its_files);
    assert!(own.iter().all(|file| folder.path().join(file).exists()));
}

fn default_folder() {
    let folder = tempdir().unwrap();
    let _job = spilled(folder.path(), "");
    let made = entries(&folder.path().join("temporary"));
    assert_eq!(Vec::from_iter(made.iter().map(|it| it.metadata().unwrap().permissions().mode() & 0o777)), [0o700]);
}

fn source_in_the_same_folder() {
    let folder = tempdir().unwrap();
    let _job = spilled(folder.path(), "--state-dir input");
    fs::write(folder.path().join("input/words.txt"), "one\ntwo\n").unwrap();
    succeeds(&mut command("copy", folder.path(), "--state-dir input"));
    assert_eq!(output(folder.path())[0], ["one", "two"]);
}
