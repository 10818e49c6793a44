//! The positions and promises of the file connectors, as each format stored them. See `samples.rs`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

use crate::samples::{copy_folder, new_format, stored};
use crate::support::*;

/// Promises hold absolute paths, so the job must run where it ran when they were stored.
const FOLDER: &str = "/tmp/stream-dsl-stored-files";

#[derive(Clone, Serialize, Deserialize)]
struct Row {
    text: String,
}

/// Runs until `count` more lines have been read, and stops with a checkpoint.
fn run(count: usize) {
    let (path, read) = (|name| Path::new(FOLDER).join(name), Counter::default());
    let counted = read.clone();
    let job = stream_job! {
        let rows = source(csv_files::<Row>(path("in.csv")).follow()).uid("csv")
            |> union(source(json_lines::<Row>(path("in.jsonl")).follow()).uid("json"))
            |> map(|row| row.text);
        let lines = source(text_files(path("in.txt"))).uid("text") |> union(rows) |> inspect(move |_| counted.add(1));
        lines |> write_text(path("out.txt")).uid("file");
        lines |> write_text(part_files(path("parts"))).uid("parts");
    };
    let running = job.parallelism(2).checkpoint_dir(path("saved")).keep_checkpoints(1).spawn().unwrap();
    wait_until(|| running.has_ended() || read.get() >= count);
    within_deadline(|| running.stop()).unwrap();
}

fn append(name: &str, text: &str) {
    File::options()
        .create(true)
        .append(true)
        .open(Path::new(FOLDER).join(name))
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

fn lines_of(files: impl Iterator<Item = PathBuf>) -> String {
    let text: String = files.map(|file| fs::read_to_string(file).unwrap()).collect();
    sorted(text.lines().collect()).concat()
}

#[test]
fn every_stored_format_goes_on_reading_and_writing_its_files() {
    let (folder, stored) = (Path::new(FOLDER), stored());
    let in_use = File::create(folder.with_extension("lock")).unwrap();
    in_use.lock().unwrap();
    let clear =
        || fs::remove_dir_all(folder).or_else(|error| if folder.exists() { Err(error) } else { Ok(()) }).unwrap();
    if let Some(new) = new_format() {
        clear();
        fs::create_dir(folder).unwrap();
        append("in.txt", "a\nb\n");
        append("in.csv", "Text;Other\nc;1\n");
        append("in.jsonl", "{\"text\":\"d\"}\n");
        run(4);
        copy_folder(folder, &new.join("files"));
    }
    // In format 2, a followed file's position names either a path or the files that have had it.
    let samples =
        stored.flat_map(|format| ["files", "live-files"].map(|name| format.join(name))).filter(|it| it.exists());
    for (sample, rotates) in samples.flat_map(|sample| [(sample.clone(), false), (sample, true)]) {
        clear();
        copy_folder(&sample, folder);
        append("in.csv", "e;2\n");
        if rotates {
            fs::rename(folder.join("in.csv"), folder.join("in.csv.1")).unwrap();
            append("in.csv", "");
            fs::rename(folder.join("in.jsonl"), folder.join("in.jsonl.1")).unwrap();
        }
        append("in.jsonl", "{\"text\":\"f\"}\n");
        append("out.txt", "uncommitted\n");
        run(2);
        let parts = fs::read_dir(folder.join("parts")).unwrap().map(|entry| entry.unwrap().path());
        assert_eq!(
            lines_of(parts.filter(|part| !part.file_name().unwrap().to_string_lossy().starts_with('.'))),
            "abcdef"
        );
        assert_eq!(lines_of([folder.join("out.txt")].into_iter()), "abcdef");
    }
    clear();
}
