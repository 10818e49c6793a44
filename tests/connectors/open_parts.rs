//! Parts that stay open across checkpoints. These call the `Sink` trait as a job does.

use std::fs;

use stream_dsl::connectors::write_text;
use stream_dsl::prelude::*;
use stream_dsl::{ResumedFrom, Sink};

use crate::file_sinks::{begin, names_in, open, promise, recover};
use crate::support::{Folder, assert_fails, read, text_of, write};

fn published(folder: &Folder) -> Vec<String> {
    let names = names_in(&folder.path("")).into_iter().filter(|name| !name.starts_with('.'));
    names.map(|name| text_of(folder.path(&name))).collect()
}

#[test]
fn a_part_stays_open_until_its_size_or_the_end_of_the_input() {
    let folder = Folder::new();
    let sink = write_text(part_files(folder.path("")).keep_open().roll_at_size(6));
    begin(&sink);
    let mut writer = open(&sink, 0);
    for (number, parts) in [(1, 0), (2, 0), (3, 1), (4, 1)] {
        let promised = promise(&mut writer, [number]);
        writer.commit(promised).unwrap();
        assert_eq!(published(&folder).len(), parts);
    }
    writer.input_ended().unwrap();
    let last = promise(&mut writer, []);
    writer.commit(last).unwrap();
    assert_eq!(published(&folder), ["1\n2\n3\n", "4\n"]);
}

#[test]
fn a_checkpoint_closes_a_part_that_has_reached_its_age() {
    for (age, parts) in [(Millis::new(0), 1), (Millis::hours(1), 0)] {
        let folder = Folder::new();
        let sink = write_text(part_files(folder.path("")).keep_open().roll_at_age(age));
        begin(&sink);
        let mut writer = open(&sink, 0);
        let promised = promise(&mut writer, [1]);
        writer.commit(promised).unwrap();
        assert_eq!(published(&folder).len(), parts);
    }
}

#[test]
fn a_restore_cuts_the_open_parts_back_and_publishes_them() {
    let folder = Folder::new();
    let sink = write_text(part_files(folder.path("")).keep_open().roll_at_size(4));
    begin(&sink);
    let [mut first, mut second] = [0, 1].map(|index| open(&sink, index));
    // The first promise is of a checkpoint that could not be written.
    let promises = [promise(&mut first, [1]), promise(&mut first, [2, 3]), promise(&mut second, [4])];
    promise(&mut first, [97, 98]);
    promise(&mut second, [99]);
    drop((first, second));
    for _ in 0..2 {
        Sink::<u32>::check_promises(&sink, &promises, ResumedFrom::Latest).unwrap();
        recover(&sink, &promises).unwrap();
        assert_eq!(published(&folder), ["1\n2\n", "3\n", "4\n"]);
        assert_eq!(names_in(&folder.path("")).len(), 4);
        promise(&mut open(&sink, 0), [5]);
    }
}

#[test]
fn an_older_checkpoint_cuts_a_published_part_and_the_later_one_is_then_refused() {
    let folder = Folder::new();
    let sink = write_text(part_files(folder.path("")).keep_open());
    begin(&sink);
    let mut writer = open(&sink, 0);
    let [older, newer] = [1, 2].map(|number| [promise(&mut writer, [number])]);
    drop(writer);
    recover(&sink, &newer).unwrap();
    assert_eq!(published(&folder), ["1\n2\n"]);
    assert_fails(Sink::<u32>::check_promises(&sink, &older, ResumedFrom::Latest), &["another run has published"]);
    recover(&sink, &older).unwrap();
    assert_eq!(published(&folder), ["1\n"]);
    fs::remove_file(folder.path("part-001-000-000000.txt")).unwrap();
    assert_fails(recover(&sink, &newer), &["an older checkpoint was restored"]);
    recover(&sink, &older).unwrap();
}

#[test]
fn an_open_part_that_is_shorter_or_gone_is_refused() {
    let folder = Folder::new();
    let sink = write_text(part_files(folder.path("")).keep_open());
    begin(&sink);
    let promises = [promise(&mut open(&sink, 0), [1, 2])];
    folder.file(".part-001-000-000000.txt.pending", "1\n");
    assert_fails(recover(&sink, &promises), &["is shorter than the checkpoint knew it"]);
    fs::remove_file(folder.path(".part-001-000-000000.txt.pending")).unwrap();
    assert_fails(Sink::<u32>::check_promises(&sink, &promises, ResumedFrom::Latest), &["pending` is gone"]);
}

#[test]
fn old_parts_make_way_only_when_an_open_part_is_published() {
    let folder = Folder::new();
    write([0], write_text(part_files(folder.path("")))).unwrap();
    let sink = write_text(part_files(folder.path("")).keep_open().overwrite());
    begin(&sink);
    let mut writer = open(&sink, 0);
    let promises = [promise(&mut writer, [1])];
    writer.commit(promises[0].clone()).unwrap();
    assert_eq!(read(text_files(folder.path(""))), ["0"]);
    recover(&sink, &promises).unwrap();
    assert_eq!(read(text_files(folder.path(""))), ["1"]);
}
