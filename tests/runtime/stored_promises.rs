//! Promises that are in a checkpoint but not yet committed, as each format stored them. See `samples.rs`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stream_dsl::connectors::{write_csv, write_json_lines, write_text};
use stream_dsl::prelude::*;
use stream_dsl::{Promise, Sink, SinkWriter, Subtask};

use crate::samples::{Commits, copy_folder, samples};
use crate::support::*;

/// Promises hold absolute paths, so the job must run where it ran when they were stored.
const FOLDER: &str = "/tmp/stream-dsl-stored-promises";

#[derive(Clone, Serialize, Deserialize)]
struct Row {
    text: String,
}

/// A sink that keeps lines in its promises, and publishes each as a file of that name.
#[derive(Default)]
struct FilePerLine(Vec<String>);

impl Sink<String> for FilePerLine {
    type Writer = Self;

    fn open(&self, _: Subtask) -> Result<Self, BoxError> {
        Ok(Self::default())
    }

    fn makes_promises(&self) -> bool {
        true
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        fs::create_dir_all(path("custom"))?;
        promises.iter().try_for_each(publish)
    }
}

impl SinkWriter<String> for FilePerLine {
    fn write(&mut self, mut lines: Vec<String>) -> Result<(), BoxError> {
        self.0.append(&mut lines);
        Ok(())
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        Promise::new(&std::mem::take(&mut self.0)).map(Some)
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        publish(&promise)
    }
}

fn publish(promise: &Promise) -> Result<(), BoxError> {
    for line in promise.read::<Vec<String>>()? {
        fs::write(path("custom").join(&line), line + "\n")?;
    }
    Ok(())
}

fn path(name: &str) -> PathBuf {
    Path::new(FOLDER).join(name)
}

/// Adds a file with these lines to the watched folder, runs until they have been read, and stops with a checkpoint.
fn run(new_lines: &[&str], parallelism: usize, commits: Commits) {
    fs::create_dir_all(path("in")).unwrap();
    fs::write(path("in").join(format!("{}.txt", new_lines[0])), new_lines.join("\n") + "\n").unwrap();
    let read = Counter::default();
    let counted = read.clone();
    let lines = stream! {
        source(text_files(path("in")).watch(10ms)).uid("in") |> inspect(move |_| counted.add(1)) |> rebalance() |> map(|line| line)
    };
    let rows = stream! { lines |> map(|text| Row { text }) };
    let job = Job::new()
        .add(commits.sink(&lines, write_text(path("out.txt"))).uid("text"))
        .add(commits.sink(&rows, write_csv(path("out.csv"))).uid("csv"))
        .add(commits.sink(&rows, write_json_lines(path("out.jsonl"))).uid("json"))
        .add(commits.sink(&lines, write_text(part_files(path("text-parts")))).uid("text parts"))
        .add(commits.sink(&rows, write_csv(part_files(path("csv-parts")))).uid("csv parts"))
        .add(commits.sink(&lines, FilePerLine::default()).uid("custom"));
    let job = job.checkpoint_dir(path("saved")).checkpoint_interval(Millis::hours(1)).keep_checkpoints(1);
    let running = job.parallelism(parallelism).spawn().unwrap();
    wait_until(|| running.has_ended() || read.get() >= new_lines.len());
    within_deadline(|| running.stop()).unwrap();
}

/// The letters in a file, or in the files of a folder that are not hidden, in order.
fn published(name: &str) -> String {
    let mut files = vec![path(name)];
    if let Ok(entries) = fs::read_dir(path(name)) {
        files = entries.map(|entry| entry.unwrap().path()).collect();
        files.retain(|file| !file.file_name().unwrap().to_string_lossy().starts_with('.'));
    }
    let mut letters = Vec::new();
    for text in files.iter().map(|file| fs::read_to_string(file).unwrap()) {
        let rows = if name.contains("csv") { text.strip_prefix("text\n").unwrap() } else { &text };
        letters.extend(rows.lines().map(|row| row.replace("{\"text\":\"", "").replace("\"}", "")));
    }
    sorted(letters).concat()
}

fn clear() {
    if Path::new(FOLDER).exists() {
        fs::remove_dir_all(FOLDER).unwrap();
    }
}

#[test]
fn every_sink_commits_what_was_outstanding_and_undoes_what_came_later() {
    let in_use = File::create(Path::new(FOLDER).with_extension("lock")).unwrap();
    in_use.lock().unwrap();
    clear();
    run(&["a", "b"], 2, Commits::Arrive);
    run(&["c", "d", "e"], 2, Commits::AreLost);
    let today = tempfile::tempdir().unwrap();
    copy_folder(Path::new(FOLDER), today.path());

    let (files, folders) = (["out.txt", "out.csv", "out.jsonl"], ["text-parts", "csv-parts", "custom"]);
    for (sample, parallelism) in samples("promises", today.path()).iter().flat_map(|it| [(it, 1), (it, 3)]) {
        clear();
        copy_folder(sample, Path::new(FOLDER));
        assert_eq!(folders.map(published), ["ab"; 3], "{}", sample.display());
        for file in files {
            File::options().append(true).open(path(file)).unwrap().write_all(b"after the checkpoint\n").unwrap();
        }
        run(&["f", "g"], parallelism, Commits::Arrive);
        assert_eq!([files.map(published), folders.map(published)], [["abcdefg"; 3]; 2], "{}", sample.display());
    }
    clear();
}
