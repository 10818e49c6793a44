use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::task::Waker;

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;
use stream_dsl::{ReadStatus, Source, SourceOutput, Split, SplitReader};

use crate::support::{DEADLINE, Folder, append, assert_fails, gzip, numbered_lines, read, read_at, sorted, utf16};

/// A source, or its reader, that stalls after some records. It says when it has stalled.
struct Rationed<S> {
    inner: S,
    left: Arc<AtomicI64>,
    stalled: Sender<()>,
}

impl<S: Source> Source for Rationed<S> {
    type Record = S::Record;
    type Position = S::Position;
    type Reader = Rationed<S::Reader>;

    fn is_bounded(&self) -> bool {
        self.inner.is_bounded()
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<Split<S::Position>>, BoxError> {
        self.inner.splits(parallelism)
    }

    fn resume(&self, saved: Vec<Split<S::Position>>, parallelism: usize) -> Result<Vec<Split<S::Position>>, BoxError> {
        self.inner.resume(saved, parallelism)
    }

    fn open(&self, split: Split<S::Position>, waker: Waker) -> Result<Self::Reader, BoxError> {
        Ok(Rationed { inner: self.inner.open(split, waker)?, left: self.left.clone(), stalled: self.stalled.clone() })
    }
}

impl<R: SplitReader> SplitReader for Rationed<R> {
    type Record = R::Record;
    type Position = R::Position;

    fn poll(&mut self, out: &mut SourceOutput<R::Record>) -> Result<ReadStatus, BoxError> {
        if self.left.load(Ordering::SeqCst) <= 0 {
            self.stalled.send(())?;
            return Ok(ReadStatus::Pending);
        }
        let room = out.room();
        let status = self.inner.poll(out);
        self.left.fetch_sub((room - out.room()) as i64, Ordering::SeqCst);
        status
    }

    fn position(&self) -> R::Position {
        self.inner.position()
    }
}

/// Copies about `records` records to the folder's output, from its checkpoint on. Returns whether more may be left.
pub fn copy_some<S: Source>(folder: &Folder, inner: S, records: i64, parallelism: usize) -> Result<bool, BoxError> {
    let (left, (stalled, has_stalled)) = (Arc::new(AtomicI64::new(records)), channel());
    let job = stream_job! {
        source(Rationed { inner, left: left.clone(), stalled }) |> write_json_lines(folder.path("out"))
    };
    let running = job.parallelism(parallelism).checkpoint_dir(folder.path("checkpoints")).spawn()?;
    // A job that ends drops the sender.
    assert_ne!(has_stalled.recv_timeout(DEADLINE), Err(RecvTimeoutError::Timeout));
    running.stop()?;
    Ok(left.load(Ordering::SeqCst) <= 0)
}

fn copy_with_stops<S: Source + Clone>(input: S) -> Vec<S::Record> {
    let folder = Folder::new();
    let runs = [3, 1, 4].into_iter().cycle();
    let stops = runs.take_while(|&parallelism| copy_some(&folder, input.clone(), 3000, parallelism).unwrap()).count();
    assert!(stops >= 2, "{stops}");
    read(json_lines(folder.path("out")))
}

#[test]
fn elements_and_sequences_go_on_where_they_stopped() {
    assert_eq!(copy_with_stops(elements(0..20_000)), Vec::from_iter(0..20_000));
    assert_eq!(sorted(copy_with_stops(sequence(-1..=20_000))), Vec::from_iter(-1..=20_000));
}

#[test]
fn another_range_or_too_few_elements_are_refused() {
    let folder = Folder::new();
    copy_some(&folder, sequence(0..50_000), 100, 2).unwrap();
    assert_fails(copy_some(&folder, sequence(0..60_000), 100, 2), &["range has changed"]);
    let folder = Folder::new();
    copy_some(&folder, elements(0..50_000), 100, 1).unwrap();
    assert_fails(copy_some(&folder, elements(0..5), 100, 1), &["now only 5"]);
}

#[test]
fn files_of_every_kind_go_on_where_they_stopped() {
    let (folder, lines) = (Folder::new(), numbered_lines(20_000));
    let text = lines.join("\r\n");
    for content in [format!("\u{feff}{text}").into_bytes(), gzip(&text), utf16(&text, u16::to_le_bytes)] {
        assert!(sorted(copy_with_stops(text_files(folder.file("in", content)))) == lines);
    }
}

#[test]
fn csv_remembers_its_header() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Row {
        id: u32,
        text: String,
    }
    let folder = Folder::new();
    let body: String = (0..20_000).map(|id| format!("\"a\nb\";{id}\n")).collect();
    let rows = copy_with_stops(csv_files::<Row>(folder.file("in", format!("Title\nTEXT;ID\n{body}"))));
    assert!(rows == Vec::from_iter((0..20_000).map(|id| Row { id, text: "a\nb".to_owned() })));
}

#[test]
fn a_file_that_changed_since_the_checkpoint_is_refused() {
    let (folder, text) = (Folder::new(), numbered_lines(20_000).join("\n"));
    let resume = || copy_some(&folder, text_files(folder.path("in.txt")), 3000, 1);
    folder.file("in.txt", &text);
    resume().unwrap();

    let changes = [
        (text[..text.len() - 1].to_owned(), "it had"),
        (text.replace("020000", "XXXXXX"), "content is different"),
        (text.replace("001000", "XXXXXX") + "\nmore", "already read is different"),
    ];
    for (changed, reason) in changes {
        folder.file("in.txt", changed);
        assert_fails(resume(), &["in.txt", "changed since the checkpoint", reason]);
    }
    std::fs::remove_file(folder.path("in.txt")).unwrap();
    assert_fails(resume(), &["in.txt"]);
    folder.file("in.txt", &text);
    assert!(resume().unwrap());
}

#[test]
fn files_that_only_grew_are_read_on() {
    let (folder, lines) = (Folder::new(), numbered_lines(20_000));
    let paths = [folder.file("finished", &lines[0]), folder.file("begun", lines[2..19_999].join("\n") + "\n")];
    assert!(copy_some(&folder, text_files(&paths), 3000, 1).unwrap());
    append(&paths[0], format!("\r\n{}", lines[1]));
    append(&paths[1], &lines[19_999]);
    assert!(!copy_some(&folder, text_files(&paths), i64::MAX, 2).unwrap());
    assert!(sorted(read(json_lines::<String>(folder.path("out")))) == lines);
}

#[test]
fn a_last_line_that_grew_after_it_was_read_is_refused() {
    let folder = Folder::new();
    let paths = [folder.file("finished", "one\ntw"), folder.file("begun", numbered_lines(20_000).join("\n"))];
    copy_some(&folder, text_files(&paths), 3000, 1).unwrap();
    append(&paths[0], "o\n");
    assert_fails(copy_some(&folder, text_files(&paths), i64::MAX, 1), &["finished:2:1", ".follow()"]);
}

#[test]
fn elements_in_another_order_are_refused() {
    let (folder, set) = (Folder::new(), || HashSet::<u32>::from_iter(0..50_000));
    copy_some(&folder, elements(set()), 100, 1).unwrap();
    assert_fails(copy_some(&folder, elements(set()), 100, 1), &["others now come first", "HashSet", "--drop-state"]);

    let (folder, pairs) = (Folder::new(), |first| [first].into_iter().chain(std::iter::repeat_n((0, 0), 50_000)));
    copy_some(&folder, elements(pairs((1, 2))), 100, 1).unwrap();
    assert_fails(copy_some(&folder, elements(pairs((2, 1))), 100, 1), &["others now come first"]);
}

#[test]
fn the_order_within_an_elements_own_sets_and_maps_does_not_count() {
    let element = |id: u32| (id, HashSet::<u32>::from_iter(0..5), HashMap::from([('a', 1), ('b', 2), ('c', 3)]));
    let folder = Folder::new();
    assert!(copy_some(&folder, elements((0..20_000).map(element)), 100, 1).unwrap());
    copy_some(&folder, elements((0..20_000).map(element)), i64::MAX, 1).unwrap();
    let ids = read(json_lines::<(u32, Vec<u32>, HashMap<char, u32>)>(folder.path("out"))).into_iter().map(|it| it.0);
    assert!(ids.eq(0..20_000));
}

#[test]
fn a_reader_refuses_another_file_than_the_one_that_was_listed() {
    /// Lists one file and reads another at its path, as two hosts of a cluster may.
    struct Swapped<S>(S, std::path::PathBuf);

    impl<S: Source> Source for Swapped<S> {
        type Record = S::Record;
        type Position = S::Position;
        type Reader = S::Reader;

        fn is_bounded(&self) -> bool {
            true
        }

        fn splits(&self, parallelism: usize) -> Result<Vec<Split<S::Position>>, BoxError> {
            self.0.splits(parallelism).inspect(|_| std::fs::write(&self.1, "another file\n").unwrap())
        }

        fn open(&self, split: Split<S::Position>, waker: Waker) -> Result<S::Reader, BoxError> {
            self.0.open(split, waker)
        }
    }

    let folder = Folder::new();
    let path = folder.file("in", "listed\n");
    assert_fails(read_at(1, Swapped(text_files(&path), path)), &["not the file that the job found", "cluster"]);
}

#[test]
fn positions_of_the_first_release_are_still_read() {
    fn is_read<S: Source>(_: S, saved: &impl Serialize) -> bool {
        stream_dsl::Promise::new(saved).unwrap().read::<S::Position>().is_ok()
    }
    assert!(is_read(stdin_lines(), &()) && is_read(elements([1]), &1usize));
}
