//! A job that has finished is run again with the same checkpoint folder.

use stream_dsl::connectors::Destination;
use stream_dsl::prelude::*;
use stream_dsl::{JobError, JobOutcome, Source};

use crate::support::{Folder, append, assert_fails, text_of};

fn copy(folder: &Folder, from: impl Source, to: impl Into<Destination>) -> Result<JobOutcome, JobError> {
    let job = stream_job! { source(from) |> write_text(to) };
    Ok(job.checkpoint_dir(folder.path("saved")).execute()?.outcome)
}

#[test]
fn other_input_is_an_error_that_says_how_to_go_on() {
    let folder = Folder::new();
    let (first, second, out) = (folder.file("first", "a\n"), folder.file("second", "b\n"), folder.path("out"));
    assert_eq!(copy(&folder, text_files(&first), &out).unwrap(), JobOutcome::Finished);
    assert_eq!(copy(&folder, text_files(&first), &out).unwrap(), JobOutcome::AlreadyFinished);

    let advice = "empty checkpoint folder";
    assert_fails(copy(&folder, text_files(&second), folder.path("other")), &["had finished", "second", advice]);
    assert_fails(copy(&folder, text_files(&first).follow(), &out), &["source(history.then(live))", advice]);
    append(&first, "c\n");
    assert_fails(copy(&folder, text_files(&first), &out), &["first has unread input", advice]);
    folder.file("first", "d\n");
    assert_fails(copy(&folder, text_files(&first), &out), &["has changed", advice]);
    assert_eq!(text_of(out), "a\n");
}

#[test]
fn other_content_of_the_same_size_and_time_is_other_input() {
    let folder = Folder::new();
    let run = |content| {
        let path = folder.file("in", content);
        std::fs::File::options().write(true).open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        copy(&folder, text_files(path), folder.path("out"))
    };
    run("a\n").unwrap();
    assert_fails(run("b\n"), &["content is different"]);
}

#[cfg(unix)]
#[test]
fn a_device_may_hold_other_input() {
    let folder = Folder::new();
    copy(&folder, text_files("/dev/null"), folder.path("out")).unwrap();
    assert_fails(copy(&folder, text_files("/dev/null"), folder.path("out")), &["may hold other input"]);
}

#[test]
fn another_output_is_an_error() {
    let kinds: [fn(std::path::PathBuf) -> Destination; 2] = [Destination::from, |path| part_files(path).into()];
    for (kind, text) in kinds.into_iter().flat_map(|kind| [(kind, "a"), (kind, "")]) {
        let folder = Folder::new();
        copy(&folder, text_lines(text), kind(folder.path("out"))).unwrap();
        for other in kinds {
            let again = copy(&folder, text_lines(text), other(folder.path("other")));
            assert_fails(again, &["had finished", "is not what it wrote", "empty checkpoint folder"]);
        }
        let one_more = stream_job! {
            let lines = source(text_lines(text));
            lines |> write_text(kind(folder.path("out")));
            lines |> write_csv(folder.path("other"));
        };
        assert_fails(one_more.checkpoint_dir(folder.path("saved")).execute(), &["is new"]);
        assert!(!folder.path("other").exists());
    }
}
