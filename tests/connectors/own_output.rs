//! A job removes only what it wrote, and reads nothing that it writes.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::channel;

use stream_dsl::connectors::{ChannelSender, Destination};
use stream_dsl::prelude::*;
use stream_dsl::{JobError, JobHandle};

use crate::support::{DEADLINE, Folder, assert_fails, read, sorted, text_of, write};

/// A job that has written some numbers, and waits for more.
struct Writing(JobHandle, ChannelSender<u32>);

impl Writing {
    fn start(to: impl Into<Destination>, numbers: &[u32], set: impl FnOnce(Job) -> Job) -> Result<Self, JobError> {
        let ((sender, input), (seen, has_seen)) = (channel_source(), channel());
        let job = stream_job! { source(input) |> inspect(move |_| _ = seen.send(())) |> write_text(to) };
        let running = set(job.parallelism(2).checkpoint_interval(Millis::hours(1))).spawn()?;
        for number in numbers {
            if sender.send(*number).is_err() || has_seen.recv_timeout(DEADLINE).is_err() {
                return Err(running.wait().unwrap_err());
            }
        }
        Ok(Self(running, sender))
    }

    /// Returns its last checkpoint.
    fn stop(self) -> Result<PathBuf, JobError> {
        let Self(running, _open) = self;
        Ok(running.stop()?.metrics.checkpoint_history.pop().map(|last| last.path).unwrap_or_default())
    }
}

/// Runs the job whose checkpoints are in `saved`.
fn write_parts(folder: &Folder, saved: &str, numbers: &[u32], restore: Option<&PathBuf>) -> Result<PathBuf, JobError> {
    let set = |job: Job| restore.into_iter().fold(job.checkpoint_dir(folder.path(saved)), Job::restore);
    Writing::start(part_files(folder.path("parts")), numbers, set)?.stop()
}

fn published(folder: &Folder) -> Vec<u32> {
    sorted(read(json_lines(folder.path("parts"))))
}

fn take_parts_away(folder: &Folder) {
    let parts = fs::read_dir(folder.path("parts")).unwrap().map(|entry| entry.unwrap().path());
    parts.filter(|path| path.extension().is_some()).for_each(|part| fs::remove_file(part).unwrap());
}

#[test]
fn a_job_does_not_resume_into_a_folder_that_another_has_taken_over() {
    let folder = Folder::new();
    let first = write_parts(&folder, "first", &[1], None).unwrap();
    take_parts_away(&folder);
    write_parts(&folder, "second", &[2], None).unwrap();
    for restore in [None, Some(&first)] {
        assert_fails(write_parts(&folder, "first", &[3], restore), &["another job has taken it over"]);
    }
    write_parts(&folder, "second", &[4], None).unwrap();
    assert_eq!(published(&folder), [2, 4]);
}

fn failing(to: impl Into<Destination>) -> Job {
    stream_job! { source(text_lines("bad")) |> try_map(|line| Ok(line.parse::<u32>()?)) |> write_text(to) }
}

#[test]
fn a_job_that_starts_over_does_not_remove_the_parts_of_another() {
    let folder = Folder::new();
    let first = failing(part_files(folder.path("parts"))).checkpoint_dir(folder.path("first"));
    assert_fails(first.execute(), &["invalid digit"]);
    write_parts(&folder, "second", &[2], None).unwrap();
    assert_fails(first.execute(), &["already holds parts"]);
    assert_eq!(published(&folder), [2]);
}

#[cfg(unix)]
#[test]
fn a_folder_that_a_running_job_writes_is_refused() {
    let folder = Folder::new();
    let parts = || part_files(folder.path("parts")).overwrite();
    let first = Writing::start(parts(), &[1], |job| job).unwrap();
    first.0.savepoint(folder.path("savepoint")).unwrap();
    assert_fails(write([2], stream_dsl::connectors::write_text(parts())), &["another running job"]);
    assert_fails(write_parts(&folder, "second", &[2], Some(&folder.path("savepoint"))), &["another running job"]);
    first.stop().unwrap();
    assert_eq!(published(&folder), [1]);
}

#[test]
fn a_running_job_fails_if_its_folder_gets_another_owner() {
    let folder = Folder::new();
    let first = Writing::start(part_files(folder.path("parts")), &[1], |job| job).unwrap();
    first.0.savepoint(folder.path("savepoint")).unwrap();
    // The commit follows the savepoint.
    crate::support::eventually(|| published(&folder) == [1]);
    fs::remove_dir_all(folder.path("parts")).unwrap();
    write_parts(&folder, "second", &[2], None).unwrap();
    assert_fails(first.stop(), &["taken over by another job"]);
    assert_eq!(published(&folder), [2]);
}

#[test]
fn only_a_restore_removes_what_a_later_run_has_published() {
    let folder = Folder::new();
    let first = write_parts(&folder, "first", &[1], None).unwrap();
    write_parts(&folder, "second", &[2], Some(&first)).unwrap();
    assert_fails(write_parts(&folder, "first", &[3], None), &["another run has published", "--restore"]);
    assert_eq!(published(&folder), [1, 2]);
    write_parts(&folder, "first", &[3], Some(&first)).unwrap();
    assert_eq!(published(&folder), [1, 3]);
}

#[test]
fn a_part_from_elsewhere_is_not_removed() {
    let folder = Folder::new();
    write_parts(&folder, "saved", &[1], None).unwrap();
    folder.file("parts/part-007-000-000000.txt", "2\n");
    assert_fails(write_parts(&folder, "saved", &[3], None), &["did not write", "part-007"]);
    assert_eq!(published(&folder), [1, 2]);
}

#[test]
fn a_checkpoint_whose_parts_an_earlier_restore_removed_is_refused() {
    let folder = Folder::new();
    let [older, newer] = ["older", "newer"].map(|name| folder.path(name));
    let first = Writing::start(part_files(folder.path("parts")), &[1], |job| job).unwrap();
    first.0.savepoint(&older).unwrap();
    first.1.send(2).unwrap();
    while published(&folder) != [1, 2] {
        _ = fs::remove_dir_all(&newer);
        first.0.savepoint(&newer).unwrap();
    }
    first.stop().unwrap();
    let newest = write_parts(&folder, "second", &[3], Some(&newer)).unwrap();

    write_parts(&folder, "third", &[4], Some(&older)).unwrap();
    for gone in [newer, newest] {
        assert_fails(write_parts(&folder, "fourth", &[5], Some(&gone)), &["an older checkpoint was restored"]);
    }
    assert_eq!(published(&folder), [1, 4]);
    write_parts(&folder, "fifth", &[6], Some(&older)).unwrap();
    assert_eq!(published(&folder), [1, 6]);
}

#[test]
fn old_output_stays_until_there_is_new_output_or_the_input_has_ended() {
    let kinds: [fn(&PathBuf) -> Destination; 2] =
        [|path| file(path).overwrite().into(), |path| part_files(path).overwrite().into()];
    for kind in kinds {
        let folder = Folder::new();
        let (out, saved) = (folder.path("out"), |job: Job| job.checkpoint_dir(folder.path("saved")));
        let copy = |text| stream_job! { source(text_lines(text)) |> write_text(kind(&out)) }.execute().unwrap();
        copy("old");
        assert_fails(failing(kind(&out)).execute(), &["invalid digit"]);
        Writing::start(kind(&out), &[], saved).unwrap().stop().unwrap();
        assert_eq!(read(text_files(&out)), ["old"]);
        for number in [1, 2] {
            Writing::start(kind(&out), &[number], saved).unwrap().stop().unwrap();
        }
        assert_eq!(read(text_files(&out)), ["1", "2"]);
        copy("");
        assert_eq!(read(text_files(&out)), [""; 0]);
    }
}

#[test]
fn a_job_that_starts_over_replaces_only_the_file_that_it_had_begun() {
    let changes: [fn(&Folder); 4] = [
        |folder| fs::rename(folder.file("other", "precious\n"), folder.path("out")).unwrap(),
        |folder| fs::remove_file(folder.path("out")).map(|()| drop(folder.file("out", "precious\n"))).unwrap(),
        |folder| drop(folder.file("out", "precious\n")),
        |folder| {
            write(["precious".to_owned()], stream_dsl::connectors::write_text(file(folder.path("out")).overwrite()))
                .unwrap()
        },
    ];
    for change in changes {
        let folder = Folder::new();
        let run = |fails: bool| {
            let job = stream_job! {
                source(sequence(0..200_000))
                    |> try_map(move |n| if fails && n == 199_999 { Err("bad".into()) } else { Ok(n) })
                    |> write_text(folder.path("out"))
            };
            job.parallelism(1).checkpoint_dir(folder.path("saved")).checkpoint_interval(Millis::hours(1)).execute()
        };
        for _ in 0..2 {
            assert_fails(run(true), &["bad"]);
            assert!(text_of(folder.path("out")).starts_with("0\n1\n"));
        }
        change(&folder);
        assert_fails(run(false), &["not the file that this job had begun", "remove it"]);
        assert_eq!(text_of(folder.path("out")), "precious\n");
        fs::remove_file(folder.path("out")).unwrap();
        run(false).unwrap();
        assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
    }
}

#[test]
fn a_job_that_had_written_nothing_does_not_replace_what_was_copied_into_its_file() {
    let folder = Folder::new();
    let job = failing(folder.path("out")).checkpoint_dir(folder.path("saved"));
    assert_fails(job.execute(), &["invalid digit"]);
    folder.file("out", "precious\n");
    assert_fails(job.execute(), &["not the file that this job had begun"]);
    assert_eq!(text_of(folder.path("out")), "precious\n");
}

#[test]
fn a_savepoint_from_before_the_first_line_takes_its_own_file_back_and_no_other() {
    let folder = Folder::new();
    let (out, savepoint) = (folder.path("out"), folder.path("savepoint"));
    let first = Writing::start(&out, &[], |job| job).unwrap();
    first.0.savepoint(&savepoint).unwrap();
    first.stop().unwrap();
    let restore = |number| Writing::start(&out, &[number], |job| job.restore(&savepoint))?.stop();
    restore(1).and_then(|_| restore(2)).unwrap();
    assert_eq!(text_of(&out), "2\n");
    fs::rename(folder.file("other", "precious\n"), &out).unwrap();
    assert_fails(restore(3), &["not the file that this job had begun"]);
}

#[test]
fn a_sink_that_refuses_a_restore_leaves_the_other_outputs_as_they_were() {
    let folder = Folder::new();
    let run = |line: &str, restore: Option<&PathBuf>| {
        let ((sender, input), (seen, has_seen)) = (channel_source(), channel());
        let job = stream_job! {
            let lines = source(input) |> inspect(move |_| _ = seen.send(()));
            lines |> write_text(folder.path("first")).uid("first");
            lines |> write_text(folder.path("second")).uid("second");
        };
        let running = restore.into_iter().fold(job.checkpoint_dir(folder.path("saved")), Job::restore).spawn()?;
        // A job that is refused sees nothing, and `stop` gives its error.
        _ = sender.send(line.to_owned()).map(|()| has_seen.recv_timeout(DEADLINE));
        running.stop().map(|mut report| report.metrics.checkpoint_history.pop().unwrap().path)
    };
    let older = run("a", None).unwrap();
    run("b", None).unwrap();
    for (gone, other) in [("first", "second"), ("second", "first")] {
        fs::rename(folder.path(gone), folder.path("away")).unwrap();
        assert_fails(run("c", Some(&older)), &["is gone"]);
        assert_eq!(text_of(folder.path(other)), "a\nb\n");
        fs::rename(folder.path("away"), folder.path(gone)).unwrap();
    }
}

#[test]
fn checkpoints_among_the_input_are_refused() {
    let run = |input: &str, saved: &str, watches: bool| {
        let folder = Folder::new();
        folder.file("in/a.txt", "a\n");
        let files = text_files(folder.path(input));
        let job = stream_job! { source(if watches { files.watch(Millis::hours(1)) } else { files }) |> discard() };
        job.checkpoint_dir(folder.path(saved)).spawn()?.stop()
    };
    for watches in [true, false] {
        for (input, saved) in [("in", "in/saved"), ("in", "in"), ("in/*", "in/a/b"), ("i?/**/*", "in/../in/_saved")] {
            assert_fails(run(input, saved, watches), &["would read the checkpoints", "outside"]);
        }
        for (input, saved) in [("in", "in/.saved"), ("in", "in/_saved"), ("in/**/*.txt", "in/saved"), ("in", "")] {
            run(input, saved, watches).unwrap();
        }
    }
}

#[test]
fn output_that_a_watched_glob_would_match_is_refused() {
    let folder = Folder::new();
    folder.file("in/a.txt", "a\n");
    let run = |to: Destination| {
        let input = text_files(folder.path("in/*.txt")).watch(Millis::hours(1));
        stream_job! { source(input) |> write_text(to) }.spawn()?.stop()
    };
    assert_fails(run(folder.path("in/out.txt").into()), &["out.txt", "reads"]);
    assert_fails(run(part_files(folder.path("in")).into()), &["part-", "reads"]);
    run(folder.path("in/out.log").into()).unwrap();
}

#[test]
fn drop_state_starts_an_output_afresh_only_if_it_no_longer_fits() {
    let folder = Folder::new();
    let out = folder.path("out");
    let run = |number| {
        let set = |job: Job| job.checkpoint_dir(folder.path("saved")).drop_state("Sink: Write Text");
        Writing::start(&out, &[number], set)?.stop()
    };
    run(1).and_then(|_| run(2)).unwrap();
    assert_eq!(text_of(&out), "1\n2\n");
    fs::remove_file(&out).unwrap();
    run(3).unwrap();
    assert_eq!(text_of(&out), "3\n");
}
