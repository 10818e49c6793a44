//! A large CSV file is parsed by all subtasks, and gives what one reader does.

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

use crate::resuming::copy_some;
use crate::support::{Folder, append, eventually, read, read_at, sift, sorted};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Note {
    id: u32,
    text: String,
}

/// Cells as a file has them, with what they say.
const PLAIN: &[(&str, &str)] = &[("a plain cell that takes some room", "a plain cell that takes some room")];
const TRICKY: &[(&str, &str)] = &[
    ("5\" disk", "5\" disk"),
    ("\"\"", ""),
    ("\"\n\"", "\n"),
    (" \"x,\n7,looks like a row\n8,\"\"and another\"\"\n\" ", "x,\n7,looks like a row\n8,\"and another\"\n"),
    ("\",\"\"\r\n\"\",\"", ",\"\r\n\","),
];

/// Its title has a stray quote. One cell in `rarity` is tricky, and one is longer than a block and full of rows.
fn notes(seed: u64, rarity: u32, end: &str) -> (String, Vec<Note>) {
    let (mut random, mut notes) = (fastrand::Rng::with_seed(seed), Vec::new());
    let mut file = format!("\u{feff}Notes on 3\" disks{end}text,unused,id{end}");
    let rows = "not,a,1\n".repeat(30_000);
    let quoted = format!("\"{rows}\"");
    for id in 0..20_000 {
        let cells = if random.u32(..rarity) == 0 { TRICKY } else { PLAIN };
        let (cell, text) = if id == 9000 { (&*quoted, &*rows) } else { cells[random.usize(..cells.len())] };
        file += &format!("{cell},,{id}{end}");
        notes.push(Note { id, text: text.to_owned() });
    }
    (file, notes)
}

#[test]
fn each_row_is_read_once_wherever_a_block_ends() {
    let folder = Folder::new();
    for (seed, rarity) in (0..).zip([1, 1, 1, 3, 50, 1000, 1000, u32::MAX]) {
        let (file, notes) = notes(seed, rarity, ["\n", "\r\n", "\r"][seed as usize % 3]);
        let path = folder.file("notes.csv", file);
        assert!(sorted(read_at(2 + seed as usize % 4, csv_files::<Note>(path)).unwrap()) == notes, "seed {seed}");
    }
}

#[test]
fn all_subtasks_parse_and_one_file_gets_the_rows_in_order() {
    let (folder, (file, notes)) = (Folder::new(), notes(1, 3, "\n"));
    let job = stream_job! {
        source(csv_files::<Note>(folder.file("notes.csv", file))) |> write_json_lines(folder.path("out"))
    };
    let report = job.parallelism(3).execute().unwrap();
    let subtasks = &report.metrics.stages[0].subtasks;
    assert_eq!(subtasks.values().filter(|subtask| subtask.records_out > 1000).count(), 3);
    assert!(read(json_lines::<Note>(folder.path("out"))) == notes);
}

#[test]
fn quotes_that_are_text_end_no_search_for_a_row() {
    let folder = Folder::new();
    let notes = Vec::from_iter((0..30_000).map(|id| Note { id, text: format!("\"{id}") }));
    let rows = String::from_iter(notes.iter().map(|Note { id, text }| format!("{id}\t{text}\n")));
    let files = csv_files::<Note>(folder.file("notes.tsv", format!("id\ttext\n{rows}"))).quoting(false);
    assert!(sorted(read_at(3, files).unwrap()) == notes);
}

#[test]
fn rejects_are_those_of_one_reader() {
    let (folder, (file, _)) = (Folder::new(), notes(4, 3, "\r\n"));
    let path = folder.file("notes.csv", file.replace("000\r\n", "x\r\n"));
    let rejects = |parallelism| {
        let (notes, rejects) = sift(parallelism, csv_files::<Note>(&path)).unwrap();
        (sorted(notes), sorted(Vec::from_iter(rejects.into_iter().map(|reject| reject.to_string()))))
    };
    let alone = rejects(1);
    assert_eq!(alone.1.len(), 19);
    assert!(rejects(4) == alone);
}

/// It is cut into stripes although `copy_some` wraps it.
fn shared(path: &std::path::Path) -> impl stream_dsl::Source<Record = Note> {
    let mut files = csv_files::<Note>(path);
    stream_dsl::Source::expect_job(&mut files);
    files
}

#[test]
fn a_watch_takes_over_outside_quotes() {
    let (folder, (file, mut notes)) = (Folder::new(), notes(6, 1000, "\n"));
    let path = folder.file("notes.csv", file + "\"half\nof,,7\n");
    assert!(copy_some(&folder, shared(&path), 5000, 2).unwrap());
    let before = read(json_lines::<Note>(folder.path("out"))).len();

    let seen = Collected::new();
    let job = stream_job! {
        let notes = source(csv_files::<Note>(&path).follow()).uid("Source: Custom Source");
        notes |> write_json_lines(folder.path("out"));
        notes |> collect_into(&seen);
    };
    let running = job.parallelism(2).checkpoint_dir(folder.path("checkpoints")).spawn().unwrap();
    append(&path, "a cell\",,20000\n");
    notes.push(Note { id: 20_000, text: "half\nof,,7\na cell".to_owned() });
    let mut count = before;
    eventually(|| {
        count += seen.take().len();
        count >= notes.len() || running.has_ended()
    });
    running.stop().unwrap();
    assert!(sorted(read(json_lines::<Note>(folder.path("out")))) == notes);
}

#[test]
fn a_restored_job_goes_on_at_a_row_and_reads_what_was_added() {
    let (folder, (file, mut notes)) = (Folder::new(), notes(5, 1000, "\n"));
    let path = folder.file("notes.csv", file);
    for parallelism in [3, 1] {
        assert!(copy_some(&folder, shared(&path), 5000, parallelism).unwrap());
    }
    append(&path, "\"two\nlines\",,20000\n");
    notes.push(Note { id: 20_000, text: "two\nlines".to_owned() });
    assert!(!copy_some(&folder, shared(&path), i64::MAX, 2).unwrap());
    assert!(sorted(read(json_lines::<Note>(folder.path("out")))) == notes);
}
