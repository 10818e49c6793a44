//! Jobs that need a current folder or standard streams of their own. Each test starts itself again to run its job.

use std::fs;
use std::path::Path;
use std::process::Command;

use stream_dsl::connectors::write_text;
use stream_dsl::prelude::*;

use crate::support::{Folder, append, read, sorted, text_of, write};

const ARGUMENT: &str = "STREAM_DSL_TEST_ARGUMENT";

/// This test in another process, where [`argument`] gives `value`.
fn this_test(value: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env(ARGUMENT, value);
    command
}

fn argument() -> Option<String> {
    std::env::var(ARGUMENT).ok()
}

/// Returns its standard error.
#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{said}");
    said
}

/// Copies one more line, which must be `expected`: a job that went back to its savepoint would see an older one.
fn copy_next(expected: &str) {
    let (seen, has_seen) = std::sync::mpsc::channel();
    let job = stream_job! {
        let lines = source(text_files("in").follow()) |> inspect(move |line| _ = seen.send(line.clone()));
        lines |> write_text("./out").uid("file");
        lines |> write_text(part_files("parts")).uid("parts");
    };
    let is_first = !Path::new("savepoint").exists();
    let job = if is_first { job } else { job.checkpoint_dir("saved").restore("savepoint") };
    let running = job.parallelism(1).spawn().unwrap();
    let seen = has_seen.recv_timeout(crate::support::DEADLINE);
    if is_first {
        running.savepoint("savepoint").unwrap();
    }
    running.stop().unwrap();
    assert_eq!(seen.unwrap(), expected);
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}

#[test]
fn a_job_goes_on_after_its_folder_was_moved_or_copied() {
    if let Some(line) = argument() {
        return copy_next(&line);
    }
    let folder = Folder::new();
    folder.file("first/in", "");
    let run = |place: &str, line: &str| {
        append(&folder.path(place).join("in"), format!("{line}\n"));
        succeed(this_test(line).current_dir(folder.path(place)));
    };
    run("first", "a");
    run("first", "b");
    fs::rename(folder.path("first"), folder.path("moved")).unwrap();
    run("moved", "c");
    copy_folder(&folder.path("moved"), &folder.path("copy"));
    run("copy", "d");
    for (place, lines) in [("moved", "a\nb\nc\n"), ("copy", "a\nb\nc\nd\n")] {
        assert_eq!(text_of(folder.path(place).join("out")), lines);
        assert_eq!(sorted(read(text_files(folder.path(place).join("parts")))), Vec::from_iter(lines.lines()));
    }
}

#[cfg(unix)]
#[test]
fn a_standard_stream_that_is_a_socket_is_written() {
    use std::os::fd::OwnedFd;
    if let Some(path) = argument() {
        return write(["a record".to_owned()], write_text(path)).unwrap();
    }
    for (path, is_output) in [("/dev/stdout", true), ("/dev/fd/1", true), ("/dev/stderr", false), ("/dev/fd/2", false)]
    {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
        let (mut command, theirs) = (this_test(path), OwnedFd::from(theirs));
        succeed(if is_output { command.stdout(theirs) } else { command.stderr(theirs) });
        drop(command);
        assert!(std::io::read_to_string(ours).unwrap().contains("a record\n"), "{path}");
    }
}

#[cfg(unix)]
#[test]
fn control_characters_in_a_notice_are_escaped() {
    if let Some(saved) = argument() {
        let job = stream_job! { source(elements([1])) |> discard() }.checkpoint_dir(saved);
        return job.execute().and_then(|_| job.execute()).map(drop).unwrap();
    }
    let folder = Folder::new();
    let said = succeed(this_test("saved\u{1b}[2J").current_dir(folder.path("")));
    assert!(said.contains("saved\\u{1b}[2J") && !said.contains('\u{1b}'), "{said:?}");
}
