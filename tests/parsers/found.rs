//! Inputs on which the checks have failed, cut down to their cause.

use serde::Deserialize;
use serde::de::IgnoredAny;
use stream_connectors::{csv_files, text_files};
use stream_operators::codec::from_bytes;

use crate::checks::reading::{REJECTS, file_of, read, stored_member};
use crate::on_a_workers_stack;

/// The text whole, and then in two reads for each place where it can be cut.
fn each_cut(text: &str) -> impl Iterator<Item = tempfile::NamedTempFile> {
    let halves = (0..text.len()).map(|at| text.as_bytes().split_at(at));
    halves.map(|(first, second)| file_of(&[stored_member(first), stored_member(second)].concat()))
}

fn lines(text: &str, limit: usize, records: &[&str], rejects: usize) {
    for file in each_cut(text) {
        let found = read::<String>(&text_files(file.path()).max_record_size(limit).rejects_to(REJECTS), 1, None);
        assert_eq!(found.records, records);
        assert_eq!((found.rejects.len(), found.error), (rejects, None));
    }
}

#[test]
fn many_returns_before_a_line_end_are_no_part_of_the_line() {
    lines("abc\r\r\r\r\nd\r\r\r", 3, &["abc", "d"], 0);
}

#[test]
fn a_return_does_not_end_a_first_line_that_is_too_long() {
    lines("too long\rab\ncd\n", 3, &["cd"], 1);
}

#[test]
fn the_lines_of_a_cell_beyond_the_size_limit_are_never_rows() {
    let rows = |file: tempfile::NamedTempFile| {
        read::<(String, String)>(
            &csv_files::<(String, String)>(file.path()).max_record_size(5).rejects_to(REJECTS),
            1,
            None,
        )
    };
    for found in each_cut("a,b\ntoo long,\"one\nc,d\nthree\"\ne,f\n").map(rows) {
        assert_eq!(found.records, [("a".to_owned(), "b".to_owned())]);
        assert!(found.error.is_some_and(|error| error.contains(":2:1: a quote is still open")));
    }
    for found in each_cut("a,b\ntoo long, \"\"\"one\"\", two\"\ne,f\n").map(rows) {
        assert_eq!((found.records.len(), found.rejects.len(), found.error), (2, 1, None));
    }
}

#[test]
fn nesting_without_end_is_refused_before_the_stack_runs_out() {
    #[derive(Debug, Deserialize)]
    struct Chain(#[expect(dead_code)] Option<Box<Chain>>);

    // `Some`, a list and a map.
    let tags = on_a_workers_stack(|| {
        [0x8b, 0x8e, 0x8f].map(|tag| from_bytes::<IgnoredAny>(&vec![tag; 1_000_000]).unwrap_err())
    });
    for error in tags.into_iter().chain([on_a_workers_stack(|| from_bytes::<Chain>(&[0]).unwrap_err())]) {
        assert!(error.to_string().contains("nested deeper"), "{error}");
    }
}
