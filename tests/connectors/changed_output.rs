//! An output, or the job that writes it, changes along the way.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::channel;

use stream_dsl::connectors::{Destination, write_csv, write_json_lines, write_text};
use stream_dsl::prelude::*;
use stream_dsl::{JobError, Record, Sink};

use crate::file_sinks::{begin, open, promise};
use crate::support::{DEADLINE, Folder, assert_fails, read, text_of, write};

const KINDS: [fn(PathBuf) -> Destination; 2] = [|path| path.into(), |path| part_files(path).into()];

/// Runs an endless job until it has written one record, and stops it.
fn write_one<T: Record>(record: T, to: impl Sink<T>, set: impl FnOnce(Job) -> Job) -> Result<PathBuf, JobError> {
    let ((sender, input), (seen, has_seen)) = (channel_source(), channel());
    let job = Job::new().add(source(input).inspect(move |_| _ = seen.send(())).sink(to).uid("out"));
    let running = set(job.parallelism(1)).spawn()?;
    // A job that is refused sees nothing, and `stop` gives its error.
    _ = sender.send(record).map(|()| has_seen.recv_timeout(DEADLINE));
    Ok(running.stop()?.metrics.checkpoint_history.pop().unwrap().path)
}

#[cfg(unix)]
#[test]
fn an_endless_job_without_checkpoints_fails_when_its_output_is_deleted_or_replaced() {
    const PART: &str = "out/.part-001-000-000000.txt.pending";
    type Change = fn(&Path);
    let fails_after = |kind: fn(PathBuf) -> Destination, name, change: Change, reason| {
        let folder = Folder::new();
        let changed = folder.path(name);
        let numbers = source(sequence(0u64..)).inspect(move |&number| {
            assert!(number < 1_000_000, "the job goes on");
            if number == 100_000 {
                change(&changed);
            }
        });
        let job = Job::new().add(numbers.sink(write_text(kind(folder.path("out")))));
        assert_fails(job.parallelism(1).execute(), &[name, reason]);
    };
    let changes: [(Change, _); 3] = [
        (|path| fs::remove_file(path).unwrap(), "was deleted or moved"),
        (|path| fs::remove_file(path).and_then(|()| fs::write(path, "")).unwrap(), "another file has taken its place"),
        (|path| fs::write(path, "").unwrap(), "something else has changed it"),
    ];
    for (kind, name) in KINDS.into_iter().zip(["out", PART]) {
        changes.into_iter().for_each(|(change, reason)| fails_after(kind, name, change, reason));
    }
    fails_after(KINDS[1], "out", |path| fs::remove_dir_all(path).unwrap(), "was deleted or moved");
}

#[cfg(unix)]
#[test]
fn no_checkpoint_is_taken_of_output_that_is_gone() {
    let folder = Folder::new();
    let parts = |name| part_files(folder.path(name));
    let outputs: [(Destination, _); 3] = [
        (folder.path("out").into(), "out"),
        (parts("open").keep_open().into(), "open/.part-001-000-000000.txt.pending"),
        (parts("closed").roll_at_size(1).into(), "closed/.part-001-000-000000.txt.pending"),
    ];
    for (to, name) in outputs {
        let sink = write_text(to);
        begin(&sink);
        let mut writer = open(&sink, 0);
        writer.write(vec![1]).and_then(|()| writer.flush()).unwrap();
        fs::remove_file(folder.path(name)).unwrap();
        assert_fails(writer.prepare(), &[name, "deleted or moved"]);
    }

    let sink = write_text(parts("replaced"));
    begin(&sink);
    let mut writer = open(&sink, 0);
    promise(&mut writer, [1]);
    fs::remove_dir_all(folder.path("replaced")).and_then(|()| fs::create_dir(folder.path("replaced"))).unwrap();
    assert_fails(writer.write(vec![2]), &["it was emptied"]);
}

#[test]
fn another_format_is_refused_with_a_way_out() {
    for kind in KINDS {
        let folder = Folder::new();
        let (to, saved) = (|name| kind(folder.path(name)), |job: Job| job.checkpoint_dir(folder.path("saved")));
        write_one((1, 2), write_csv(to("out")), saved).unwrap();
        let refused = write_one((3, 4), write_json_lines(to("out")), saved);
        assert_fails(refused, &["so far is csv", "now writes jsonl", "a new output", "--drop-state \"out\""]);
        write_one((3, 4), write_json_lines(to("new")), |job| saved(job).drop_state("out")).unwrap();
        write_one((5, 6), write_json_lines(to("new")), saved).unwrap();
        assert_eq!(read(text_files([folder.path("out"), folder.path("new")])), ["1,2", "[3,4]", "[5,6]"]);
    }
}

#[test]
fn new_columns_are_refused_with_a_way_out() {
    let folder = Folder::new();
    let (to, saved) = (|name| write_csv(folder.path(name)), |job: Job| job.checkpoint_dir(folder.path("saved")));
    let wider = || BTreeMap::from([('a', 2), ('b', 3)]);
    write_one(BTreeMap::from([('a', 1)]), to("out"), saved).unwrap();
    assert_fails(write_one(wider(), to("out"), saved), &["\"a,b\"", "a new output", "--drop-state"]);
    write_one(wider(), to("new"), |job| saved(job).drop_state("out")).unwrap();
    assert_eq!(["out", "new"].map(|name| text_of(folder.path(name))), ["a\n1\n", "a,b\n2,3\n"]);
}

#[test]
fn two_stages_with_one_uid_are_refused_before_anything_is_written() {
    let folder = Folder::new();
    for [input, first, second] in [["x", "x", "y"], ["y", "x", "x"]] {
        let job = stream_job! {
            let numbers = source(elements([1])).uid(input);
            numbers |> write_text(folder.path("first")).uid(first);
            numbers |> write_text(folder.path("second")).uid(second);
        };
        assert_fails(job.execute(), &["the uid \"x\" is already"]);
        assert_fails(job.checkpoint_dir(folder.path("saved")).execute(), &["the uid \"x\" is already"]);
        assert_eq!(folder.path("").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_uid_that_is_the_name_of_another_stage_does_not_take_its_state() {
    let folder = Folder::new();
    let job = stream_job! {
        let numbers = source(elements([1]));
        numbers |> write_text(folder.path("first"));
        numbers |> write_csv(folder.path("second")).uid("Sink: Write Text");
    };
    let job = job.checkpoint_dir(folder.path("saved"));
    job.execute().and_then(|_| job.execute()).unwrap();
    assert_eq!(["first", "second"].map(|name| text_of(folder.path(name))), ["1\n", "1\n"]);
}

#[test]
fn control_characters_in_an_error_are_escaped() {
    let folder = Folder::new();
    let path = folder.path("no\u{1b}[2J\u{9b}\r/out");
    let restore = stream_job! { source(elements([1])) |> discard() }.restore(&path);
    let errors = [
        write([1], write_text(&path)).unwrap_err(),
        Sink::<u8>::begin(&write_text(&path)).unwrap_err().to_string(),
        crate::support::read_at(1, text_files(&path)).unwrap_err(),
        format!("{:?}", restore.execute().unwrap_err()),
    ];
    for error in errors {
        assert!(error.contains("no\\u{1b}[2J\\u{9b}\\r") && !error.contains(char::is_control), "{error:?}");
    }
}
